"""The three pages. Each is one HTML file that loads nothing, and in which every value is escaped."""

import base64
import hashlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files as package_files
from typing import Any

import jinja2
from markupsafe import Markup, escape

from loadstone.core.errors import listing, plural
from loadstone.core.secrets import mask
from loadstone.quality import findings, profile
from loadstone.quality.across import across_files
from loadstone.report.drawing import draw
from loadstone.report.overview import Overview

_MOST_RUNS = 1000
# A page may go to someone who has never seen a job.
_IN_WORDS = {
    "type": "wrong type",
    "length": "too long",
    "malformed": "broken row",
    "key_null": "empty key",
    "key_duplicate": "repeated key",
    "missing_metadata": "unknown table",
}
_HISTOGRAM_HEIGHT, _HISTOGRAM_STEP = 36, 7
# A browser would drop or hide these, or let them turn the text around.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Each group is named after its tag. A quoted name has none, and is matched so that nothing in it is marked.
_TOKEN = re.compile(
    r"""(?P<i>--.*|/\*(?s:.*?)\*/)
      | (?P<q>N?'(?:[^']|'')*')
      | "(?:[^"]|"")*" | `[^`]*`
      | (?P<var>\b[0-9]+(?:\.[0-9]+)?\b)
      | (?P<b>\b[A-Z][A-Z_0-9]+(?:\ [A-Z][A-Z_0-9]+)*\b)""",
    re.VERBOSE,
)


def profile_page(files: Sequence[profile.FileProfile], subject: str) -> str:
    return _render(
        "profile",
        files=profile.least_complete_first(files),
        shared=across_files(files),
        completeness=profile.completeness(files),
        subject=subject,
    )


def validation_page(files: Sequence[findings.FileFindings], subject: str) -> str:
    ordered = findings.worst_first(files)
    return _render("validate", files=ordered, totals=findings.rule_totals(ordered), subject=subject)


def project_page(overview: Overview) -> str:
    jobs = overview.jobs
    return _render(
        "report",
        overview=overview,
        jobs=list(jobs.values()),
        uncompiled=[name for name, entry in jobs.items() if entry.problem],
        drawing=draw(
            {name: [each for each in entry.parents if each in jobs] for name, entry in jobs.items()},
            max(
                (len(str(label)) for name in jobs for label in (name, jobs[name].job.target.table)), default=0
            ),
        ),
        runs=overview.runs,
        most_runs=_MOST_RUNS,
    )


def _render(command: str, **context: Any) -> str:
    folder = package_files("loadstone.templates") / "report"
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(str(folder)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    environment.filters.update(
        grouped=lambda count: f"{count:,}",
        counted=plural,
        moment=lambda moment: str(moment)[: len("2024-01-31 13:45:00")],
        width=_bar_width,
        histogram=_histogram_path,
        listing=listing,
        in_words=lambda name: _IN_WORDS.get(name, name.replace("_", " ")),
        prose=_prose,
        highlighted=lambda sql: highlighted(_shown(sql)),
    )
    style, script = ((folder / name).read_text("utf-8") for name in ("page.css", "page.js"))
    return environment.get_template(f"{command}.html.j2").render(
        context,
        command=command,
        written_at=datetime.now(UTC),
        style=Markup(style),
        script=Markup(script),
        # The page's policy lets only this script run.
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def _shown(value: Any) -> Any:
    if isinstance(value, Markup | int | float | jinja2.Undefined):
        return value
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], mask(str(value)))


def highlighted(sql: str) -> Markup:
    """For SQL that Loadstone printed, in which keywords are upper case and names are quoted."""
    pieces, end = list[str](), 0
    for token in _TOKEN.finditer(sql):
        if tag := token.lastgroup:
            pieces += [escape(sql[end : token.start()]), f"<{tag}>{escape(token[0])}</{tag}>"]
            end = token.end()
    return Markup("".join([*pieces, escape(sql[end:])]))


def _prose(message: str) -> Markup:
    """What a message quotes in backticks becomes code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(_shown(message)))))


def _bar_width(part: float, whole: float) -> int:
    """In percent. One row in a million still shows, as a sliver or as a gap."""
    if part in (0, whole):
        return 100 if part else 0
    return min(max(round(100 * part / whole), 2), 98)


def _histogram_path(counts: Sequence[int]) -> str:
    tallest = max(counts)
    return "".join(
        f"M{at * _HISTOGRAM_STEP + 3} {_HISTOGRAM_HEIGHT}v-{max(_HISTOGRAM_HEIGHT * count // tallest, 1)}"
        for at, count in enumerate(counts)
        if count
    )
