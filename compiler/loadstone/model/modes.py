"""The write modes. Other modules ask a mode what it does, and never which one it is."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from loadstone.model.job import Target

Mode = Literal["append", "overwrite", "merge", "insert_new", "history"]


class WriteMode:
    """What a load does to the rows that its target holds. `sql/modes.py` has each mode's statements."""

    name: Mode
    words: str  # what a compiled file says that it does
    settings: tuple[str, ...] = ()  # the keys of a target that go only with some modes, and with this one

    matches_keys = False  # it needs a `key`, and writes one row for each
    doubles_rows = False  # a row that is loaded twice is there twice
    keeps_earlier_rows = False  # no load changes or deletes a row
    updates_rows = False
    deletes_rows = False
    deletes_missing_keys = False
    replaces_all_rows = False
    follows_changes = False  # a row may stand for a delete, which must outlast it
    keeps_versions = False  # a key has a row for each stretch of time

    def in_words(self, source: str, target: "Target") -> str:
        names = {"key": ", ".join(target.key), "partition_by": ", ".join(target.partition_by)}
        return self.words.format(source=source, table=target.table, **names)

    def for_target(self, target: "Target") -> "WriteMode":
        """The variant of this mode that the target's settings choose."""
        return self

    def keeps_change_log(self, target: "Target") -> bool:
        return target.delete_when is not None and bool(target.order_by or target.provenance)

    def for_refresh(self) -> "WriteMode":
        """How all of a source is written to a table that starts afresh."""
        return self if self.follows_changes else Overwrite()

    def for_replay(self) -> "WriteMode":
        """How rows join a load that is over. They are only a part of it, so none is deleted."""
        return self


class Append(WriteMode):
    name = "append"
    words = "Appends {source} to {table}."
    doubles_rows = True
    keeps_earlier_rows = True


class Overwrite(WriteMode):
    name = "overwrite"
    words = "Replaces all rows of {table} with {source}."
    settings = ("partition_by", "where")
    deletes_rows = True
    replaces_all_rows = True

    def for_target(self, target: "Target") -> WriteMode:
        if target.partition_by:
            return OverwritePartitions()
        return OverwriteWhere() if target.where else self

    def for_replay(self) -> WriteMode:
        return Append()


class OverwritePartitions(Overwrite):
    words = "Replaces each {partition_by} of {table} that occurs in {source}."
    replaces_all_rows = False


class OverwriteWhere(Overwrite):
    words = "Replaces the rows of {table} that match its `where` with {source}."
    replaces_all_rows = False


class Merge(WriteMode):
    name = "merge"
    words = "Merges {source} into {table}, by {key}."
    settings = ("key", "order_by", "on_duplicate", "on_missing", "delete_when", "soft_delete")
    matches_keys = True
    updates_rows = True

    def for_target(self, target: "Target") -> WriteMode:
        if target.delete_when is not None or target.soft_delete:
            return MergeChangesAndDelete() if target.on_missing == "delete" else MergeChanges()
        return MergeAndDelete() if target.on_missing == "delete" else self

    def for_replay(self) -> WriteMode:
        return Merge()


class MergeAndDelete(Merge):
    words = "Merges {source} into {table}, by {key}, and deletes the keys that it lacks."
    deletes_rows = True
    deletes_missing_keys = True


class MergeChanges(Merge):
    follows_changes = True

    def for_replay(self) -> WriteMode:
        return MergeChanges()


class MergeChangesAndDelete(MergeChanges, MergeAndDelete):
    words = MergeAndDelete.words


class History(WriteMode):
    name = "history"
    words = "Adds to {table} each version of each {key} of {source}."
    settings = ("key", "order_by", "on_duplicate", "on_missing", "delete_when", "track")
    matches_keys = True
    updates_rows = True
    follows_changes = True
    keeps_versions = True

    def keeps_change_log(self, target: "Target") -> bool:
        return bool(target.order_by)

    def for_target(self, target: "Target") -> WriteMode:
        return HistoryAndDelete() if target.on_missing == "delete" else self

    def for_replay(self) -> WriteMode:
        return History()


class HistoryAndDelete(History):
    words = "Adds to {table} each version of each {key} of {source}, and closes the keys that it lacks."
    deletes_rows = True
    deletes_missing_keys = True


class InsertNew(WriteMode):
    name = "insert_new"
    words = "Adds to {table} the rows of {source} whose {key} it lacks."
    settings = ("key", "order_by", "on_duplicate")
    matches_keys = True
    keeps_earlier_rows = True


MODES: dict[str, WriteMode] = {
    mode.name: mode for mode in (Append(), Overwrite(), Merge(), InsertNew(), History())
}
DEFAULT_MODE: Mode = "append"
