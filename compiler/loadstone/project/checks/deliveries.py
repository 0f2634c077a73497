"""Mistakes in the keys that say how files arrive: their paths, control totals, archive and freshness."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from loadstone.core.addresses import SCHEMES, address_of
from loadstone.core.errors import KeyPath, Mistake, spell_key
from loadstone.core.names import normalize
from loadstone.model.job import Control, Job, SourceConfig

_CONTROL = ("source", "control")


def delivery_mistakes(job: Job) -> Iterator[Mistake]:
    source = job.source
    if source.path_pattern is not None:
        yield from _pattern_mistakes(("source", "path_pattern"), source.path_pattern)
    if source.control:
        yield from _control_mistakes(source.control)
        if source.limit is not None:
            message = "`limit` reads a part of each file, and `control` is about the whole"
            yield Mistake(("source", "limit"), message, "keep one")
    if source.archive is not None and not PurePath(source.archive.strip()).parts:
        fix = "name a folder of its own, as in `archive: done`"
        yield Mistake(("source", "archive"), "`archive` names no folder but the project's", fix)
    yield from _remote_mistakes(source)
    if freshness := source.freshness:
        path = ("source", "freshness")
        if not (freshness.warn_after or freshness.error_after):
            fix = "add one, as in `warn_after: {count: 1, period: day}`"
            yield Mistake(path, "`freshness` needs `warn_after` or `error_after`", fix)
        elif not source.files and source.watermark is None:
            fix = "set `watermark` to a date or time column, or remove `freshness`"
            yield Mistake(path, "the `freshness` of a table or query is that of its `watermark`", fix)


def _remote_mistakes(source: SourceConfig) -> Iterator[Mistake]:
    addresses = [*map(address_of, source.files)]
    origins = {address and address.origin for address in addresses}
    if source.stage is not None and addresses:
        stage = ("source", "stage")
        if (
            addresses[1:]
            or not addresses[0]
            or SCHEMES.get(addresses[0].scheme) not in ("s3", "azure", "gcs")
        ):
            fix = "write one, as in `files: s3://bucket/orders/*.parquet`"
            yield Mistake(stage, "`stage` stands for the folder of one URL in a bucket", fix)
        for key in (key for key in ("archive", "limit") if getattr(source, key) is not None):
            yield Mistake(stage, f"`stage` does not go with `{key}`", "keep one")
    if source.archive is None or not addresses or not PurePath(source.archive.strip()).parts:
        return
    path, kept = ("source", "archive"), address_of(source.archive)
    if any(address and SCHEMES.get(address.scheme) == "https" for address in addresses):
        yield Mistake(path, "a web server moves no file", "remove `archive`")
    elif len(origins | ({kept.origin} if kept else set())) > 1:
        message = "files move to their archive within one disk, bucket or server"
        yield Mistake(path, message, "give `files` and `archive` the same start, or write a job for each")
    elif addresses[0] and not set(PurePath(kept.key if kept else source.archive).parts) - {"/", "~"}:
        yield Mistake(path, "`archive` names no folder", "name one of its own, as in `archive: done`")
    elif addresses[0] and ".." in source.archive.split("/"):
        yield Mistake(
            path, "a remote `archive` starts at the top, so `..` leads nowhere", "write its path from there"
        )
    elif addresses[0] and addresses[0].scheme == "sftp":
        starts = {address.is_from_login for address in (*addresses, kept) if address}
        if not kept and source.archive.startswith(("/", "~")):
            starts.add(source.archive.lstrip("/").startswith("~"))
        if len(starts) > 1:  # Or a glob could find the archive's files under another name.
            yield Mistake(path, "`files` and `archive` must all start at `~`, or none", "write them alike")


def provenance_mistakes(job: Job) -> Iterator[Mistake]:
    target, path = job.target, ("source", "on_change")
    if job.replaces_files and not target.write_mode.doubles_rows:
        message = f"`on_change: replace` is for append, and `mode: {target.mode}` reads a changed file anyway"
        yield Mistake(path, message, "remove `on_change`")
    elif job.replaces_files and not target.provenance:
        message = "`on_change: replace` must know which file each row came from"
        yield Mistake(path, message, "add `provenance: true` to the target")
    for name in job.columns if target.provenance else ():
        if name.lower() == "_loaded_at":
            yield Mistake(("columns", name), f"`provenance` adds `{name}` itself", "remove it, or rename it")


def _control_mistakes(control: Control) -> Iterator[Mistake]:
    given = [key for key in ("trailer", "suffix", "pattern") if getattr(control, key) is not None]
    if given not in (["trailer"], ["suffix", "pattern"]):
        fix = "write `{trailer: REGEX}` for a last line, or `{suffix: .ctl, pattern: REGEX}` for a file"
        yield Mistake(_CONTROL, "`control` takes `trailer`, or else both `suffix` and `pattern`", fix)
        return
    if control.suffix is not None and not re.fullmatch(r"[^/\\]*[^/\\.\s]", control.suffix):
        yield Mistake((*_CONTROL, "suffix"), f"`{control.suffix}` ends no file's name", "write it as in .ctl")
    yield from _pattern_mistakes((*_CONTROL, given[-1]), control.regex)


def _pattern_mistakes(path: KeyPath, pattern: str) -> Iterator[Mistake]:
    """Python matches these, and no engine."""
    try:
        names = [*map(normalize, re.compile(pattern).groupindex)]
    except (re.error, OverflowError, RecursionError) as error:
        fix = "name a group as in (?P<name>\\d+), and put the whole in single quotes"
        yield Mistake(path, f"`{pattern}` is no regular expression: {getattr(error, 'msg', error)}", fix)
        return
    if not all(names) or len(set(names)) < len(names):
        yield Mistake(path, f"the groups of {spell_key(path)} do not each name a column", "rename one")
