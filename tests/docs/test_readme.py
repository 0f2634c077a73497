import re
import shlex
from pathlib import Path

import pytest
import yaml

from tests.harness import Site

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL)


def test_the_readmes_commands_give_its_job_and_output(tmp_path):
    site, outputs = Site(tmp_path), []
    (tmp_path / "loadstone.yml").unlink()
    for line in "".join(blocks("sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            site.root /= arguments[0]
        elif program == "loadstone":
            done = site.command(*arguments)
            assert done.returncode == 0, done.stderr
            outputs.append(done.stdout)
    job = yaml.safe_load((site.root / "jobs/orders.yml").read_text())
    del job["description"]
    assert yaml.safe_load(blocks("yaml")[0]) == job
    assert re.search(r"orders +warning +4 +3 +1 ", outputs[1])
    assert "up_to_date" in site.command("run", "-s", "orders").stdout


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)\s]+))?\)", page.read_text("utf-8")):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
