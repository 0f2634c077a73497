"""An action's JSON while it is lowered: its mistakes, its unread keys, and where each job key came from."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from loadstone.core.advice import FLAGS
from loadstone.core.errors import Diagnostic, KeyPath, Place, spell_key, suggest
from loadstone.project.parsing.json_file import JsonFile

_IN_YAML = "remove it, or write this load as a YAML job"
_AS_QUERY = "write this load as a YAML job with `source.query`"
_AS_FILTER = "write it as a rule with a `condition`, or as `filter` in a YAML job"

# Keys that Loadstone does not run, and that would pick, combine, reshape or replace rows.
_ROW_CHANGING = {
    **dict.fromkeys(("joins", "join", "scale", "group_by", "having", "distinct", "query", "sql"), _AS_QUERY),
    **dict.fromkeys(("condition", "conditions", "where", "filter", "filters"), _AS_FILTER),
    **dict.fromkeys(("limit", "offset", "rules", "source_rules", "perimeter", "segmentation"), _IN_YAML),
    **dict.fromkeys(("mode", "write_mode", "truncate", "overwrite", "delete", "upsert", "pivot"), _IN_YAML),
}


@dataclass
class Document:
    file: JsonFile
    diagnostics: list[Diagnostic] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    homes: dict[KeyPath, KeyPath] = field(default_factory=dict)

    def locate(self, key: KeyPath) -> Place:
        """The line that a key of the lowered job came from."""
        while key and key not in self.homes:
            key = key[:-1]
        return self.file.place(self.homes.get(key, ("params",)))


@dataclass(frozen=True)
class Node:
    """A value of the JSON. One that is not written is None."""

    document: Document
    path: KeyPath
    value: Any
    is_written: bool = True

    def __getitem__(self, key: str) -> "Node":
        is_written = isinstance(self.value, dict) and key in self.value
        return Node(self.document, (*self.path, key), self.value[key] if is_written else None, is_written)

    def __bool__(self) -> bool:
        # Forms save what was left blank as null, "", [] or {}.
        return self.value not in (None, "", [], {})

    @property
    def title(self) -> str:
        return spell_key(self.path[1:] if self.path[1:] and self.path[0] == "params" else self.path)

    def refuse(self, message: str, fix: str) -> None:
        self.document.diagnostics.append(Diagnostic(message, self.document.file.place(self.path), fix))

    def becomes(self, *key: str | int) -> None:
        self.document.homes[key] = self.path

    def ignore(self) -> None:
        self.document.ignored.append(self.title)

    def items(self) -> list["Node"]:
        """One value stands for a list of one."""
        if isinstance(self.value, list):
            return [Node(self.document, (*self.path, at), item) for at, item in enumerate(self.value)]
        return [] if self.value is None else [self]

    def objects(self) -> list["Node"]:
        return [item for item in self.items() if item.is_object()] if self else []

    def is_object(self) -> bool:
        if not isinstance(self.value, dict):
            self.refuse(f"{self.title} must be a JSON object", 'write it as {"key": value}')
        return isinstance(self.value, dict)

    def text(self) -> str:
        """Empty where there is no value."""
        if isinstance(self.value, dict | list):
            self.refuse(f"{self.title} takes one value", "write a text or a number")
        elif isinstance(self.value, bool):
            return str(self.value).lower()
        return self.value if isinstance(self.value, str) else ""

    def required_text(self, example: str) -> str:
        text = self.text()
        if not text.strip() and not isinstance(self.value, dict | list):
            self.refuse(f"{self.title} is missing", f'add "{self.path[-1]}": "{example}"')
        return text.strip()

    def flag(self, *, default: bool) -> bool:
        word = self.text().strip().lower()
        flags = FLAGS | {"1": True, "0": False, "": default}
        if word not in flags:
            self.refuse(f"{self.title} cannot be `{self.value}`", "write true or false")
        return flags.get(word, False)

    def choice(self, choices: Collection[str], default: str) -> str | None:
        """The choice that is meant, in any case and spacing, or None after a mistake."""
        by_form = {_form(choice): choice for choice in choices}
        word = _form(self.text())
        if word and word not in by_form:
            fix = suggest(word if next(iter(choices)).islower() else word.upper(), choices)
            self.refuse(f"{self.title} cannot be `{self.value}`", fix)
        return by_form.get(word) if word else default

    def pass_over(self, *, besides: Collection[str]) -> None:
        """Refuses each other key that would change the rows, and notes the rest for the warning."""
        for key in self.value:
            child = self[key]
            if key in besides or not child or child.value is False:
                continue
            is_appending = (key.lower(), child.value) == ("mode", "append")
            if (fix := _ROW_CHANGING.get(key.lower())) and not is_appending:
                child.refuse(f"{child.title} would change the rows, and is not supported", fix)
            elif meant := next((known for known in besides if _is_misspelling(key, known)), None):
                child.refuse(f"unknown key {child.title}", f"did you mean `{meant}`?")
            else:
                child.ignore()


def _form(word: str) -> str:
    return "_".join(word.lower().replace("_", " ").split())


def _is_misspelling(key: str, known: str) -> bool:
    """Another letter case, or one letter more, fewer or other: ignoring such a key would lose its effect."""
    key, known = key.lower(), known.lower()
    shorter = [{word, *(word[:at] + word[at + 1 :] for at in range(len(word)))} for word in (key[:40], known)]
    return key == known or (len(known) > 4 and not shorter[0].isdisjoint(shorter[1]))
