"""What `validate` reports."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

Rule = Literal[
    "unreadable",
    "missing_file",
    "missing_metadata",
    "missing_column",
    "unexpected_column",
    "malformed",
    "type",
    "length",
    "key_null",
    "key_duplicate",
]
_GRAVITY: dict[Rule, int] = {"unreadable": 2, "missing_column": 1}
_FILE_RULES = ("unreadable", "missing_file", "missing_metadata")
_ROW_RULES = ("malformed", "type", "length", "key_null", "key_duplicate")


@dataclass(frozen=True)
class Finding:
    rule: Rule
    column: str | None
    count: int = 1
    lines: tuple[int, ...] = ()
    examples: tuple[str, ...] = ()
    message: str = ""
    on_lines: tuple[str, ...] = ()  # the example of each of `lines`, for a page

    @property
    def is_about_rows(self) -> bool:
        return self.rule in _ROW_RULES


@dataclass
class FileFindings:
    file: str | None  # None for a table that has no file
    table: str | None  # None for a file that has no metadata
    rows: int = 0
    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.file or self.table or ""

    @property
    def count(self) -> int:
        return sum(finding.count for finding in self.findings)

    @property
    def gravity(self) -> int:
        """Above 0 where a load would fail the whole file."""
        return max((_GRAVITY.get(finding.rule, 0) for finding in self.findings), default=0)

    @property
    def is_read(self) -> bool:
        return not any(finding.rule in _FILE_RULES for finding in self.findings)

    def as_json(self) -> dict[str, Any]:
        data = asdict(self)
        for finding in data["findings"]:
            del finding["on_lines"]
        return data


@dataclass(frozen=True)
class RuleTotal:
    rule: Rule
    files: int
    count: int
    file: FileFindings  # the first that breaks the rule
    example: Finding


def worst_first(files: Iterable[FileFindings]) -> list[FileFindings]:
    return sorted(files, key=lambda file: (-file.gravity, -file.count))


def rule_totals(files: Iterable[FileFindings]) -> list[RuleTotal]:
    """The rule that most files break comes first."""
    affected: Counter[Rule] = Counter()
    counts: Counter[Rule] = Counter()
    firsts: dict[Rule, tuple[FileFindings, Finding]] = {}
    for file in files:
        affected.update(list(dict.fromkeys(finding.rule for finding in file.findings)))
        for finding in file.findings:
            counts[finding.rule] += finding.count
            firsts.setdefault(finding.rule, (file, finding))
    return [RuleTotal(rule, number, counts[rule], *firsts[rule]) for rule, number in affected.most_common()]
