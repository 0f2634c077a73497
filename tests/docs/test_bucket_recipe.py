import re
import shutil
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/recipes/bucket.md").read_text("utf-8")


@pytest.mark.engines
def test_the_demo_prints_what_its_recipe_shows(tmp_path, capfd):
    from tests import bucket_demo

    bucket_demo.main(shutil.copytree(bucket_demo.PROJECT, tmp_path / "bucket"))
    printed = capfd.readouterr().out
    for shown in re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL):
        assert all(line in printed for line in shown.splitlines()), printed
    for file in ("profiles.yml", "jobs/orders.yml"):
        assert (bucket_demo.PROJECT / file).read_text() in PAGE
