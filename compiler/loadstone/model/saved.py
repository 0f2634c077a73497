"""The columns that a job inherits, as `infer` saves them and people edit them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from loadstone.core.datatypes import DataType, JsonKind
from loadstone.core.names import SourcePath, spell_path

UNKNOWN = "unknown"


@dataclass(frozen=True)
class SavedColumn:
    name: str
    type: DataType
    # The source column, exactly as the source spells it, then the steps into a variant.
    path: SourcePath
    kind: JsonKind | None = None  # filled only where the value is of this kind
    is_index: bool = False  # the position of the element that `path` ends in
    formats: tuple[str, ...] = ()
    skip: bool = False  # known, and left out on purpose
    seen: Mapping[JsonKind, int] = field(default_factory=dict, compare=False)  # counts in the sample
    is_untyped: bool = False  # it has had no value, and is text only until one comes
    untyped_in: tuple[str, ...] = ()  # in the ledger: the keys of the tables where Loadstone made it so
    is_guessed: bool = False  # so that, as a number, it rejects codes such as `007`
    was_nested: bool = False  # in the ledger: a file has had an object or an array in it

    @property
    def spelled_type(self) -> str:
        return UNKNOWN if self.is_untyped else str(self.type)

    @property
    def entry(self) -> dict[str, Any]:
        """Its keys in a schema file, without those that have their default."""
        keys = {
            "type": self.spelled_type,
            "from": self.path != (self.name,) and spell_path(self.path),
            "kind": self.kind and self.kind.value,
            "index": self.is_index,
            "format": list(self.formats),
            "skip": self.skip,
            "seen": {kind.value: count for kind, count in self.seen.items()},
        }
        return {key: value for key, value in keys.items() if value}
