"""Records a release: `python -m tests.releases.record PATH/TO/bin/loadstone COMMIT`.

The command is that of an editable install of the commit. This writes tests/releases/COMMIT/, which the tests
here then find. Nothing in that folder is edited afterwards.
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.releases import shop
from tests.releases.stored import HERE, WAREHOUSE, contents, dump, restore, write


def record(command, folder):
    with TemporaryDirectory() as scratch:
        root = Path(scratch)

        def loadstone(line, exits=0):
            done = subprocess.run([command, *shlex.split(line)], cwd=root, capture_output=True, text=True)
            assert done.returncode == exits, f"{line}: {done.stdout}{done.stderr}"
            return done.stdout

        for files, lines in shop.HISTORY:
            write(root, files)
            for line, exits in lines.items():
                loadstone(line, exits)
        # No later command reads the transcripts in target/run.
        shutil.copytree(root, folder / "project", ignore=shutil.ignore_patterns(WAREHOUSE, "run"))
        write(folder, {"warehouse.sql": dump(root / WAREHOUSE)})
        restore(folder, root / "again")
        assert contents(root / "again" / WAREHOUSE) == contents(root / WAREHOUSE), "the dump is not faithful"
        record_interface(command, folder, root / "again")


def record_interface(command, folder, project):
    line = [command.with_name("python"), HERE / "interface.py"]
    write(folder, {"interface.txt": subprocess.check_output(line, cwd=project, text=True)})


if __name__ == "__main__":
    command, commit = sys.argv[1:]
    record(Path(command).absolute(), HERE / commit)
