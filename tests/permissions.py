"""Folder permissions that also hold for root."""

import errno
import os


def close_folder(monkeypatch, folder, keeps=""):
    """`keeps` is "r" for a folder that can still be listed, or "x" for one that can still be entered."""

    def guard(name):
        real = getattr(os, name)

        def guarded(path=".", *args, **options):
            place = "" if isinstance(path, int) else os.path.normpath(path)
            is_inside = "x" not in keeps and place.startswith(f"{folder}/")
            if is_inside or (name == "scandir" and "r" not in keeps and place == str(folder)):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)
            return real(path, *args, **options)

        monkeypatch.setattr(os, name, guarded)

    for name in ("scandir", "stat", "lstat", "readlink"):
        guard(name)
