"""Chooses how a lot of rejects becomes rows again: from its values, from its file, or not at all."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

from loadstone.core.errors import ReadError, listing
from loadstone.core.names import normalize
from loadstone.planning.planner import prior_schema
from loadstone.runner.scope import JobRun
from loadstone.schema.matching import later_names, listed_name
from loadstone.schema.model import system_columns
from loadstone.schema.targets import ExistingTable, new_column_policy
from loadstone.sources.declared import source_words
from loadstone.sources.files import FileSource
from loadstone.sources.rejects import Rebuilt, Reject, from_file, from_values
from loadstone.sql.lots import Lot
from loadstone.state.deliveries import Deliveries
from loadstone.state.hashes import Fingerprints
from loadstone.state.reject_layout import RejectLayout, mapping_digest, reading_digest

_MEND = "Mend their columns in a `rejects --export`, and use `replay --from`"


class Rebuilder:
    def __init__(
        self,
        run: JobRun,
        deliveries: Deliveries,
        positions: Mapping[str, int],
        leave: Callable[[str, Lot, int], None],
        *,
        is_mended: bool,
    ) -> None:
        """`leave` is told why so many rows of a lot stay open."""
        self._run, self._job, self._deliveries = run, run.job, deliveries
        self._positions, self._leave, self._is_mended = positions, leave, is_mended
        self._mapping, self._reading = mapping_digest(run.job), reading_digest(run.job)
        self._prior = prior_schema(run.scope.workspace, run.job, run.feed.records)
        self._open: dict[str, FileSource] = {}  # the last file, whose members come one after another

    def rebuild(self, lot: Lot, layout: RejectLayout, rejects: Sequence[Reject]) -> Iterator[Rebuilt]:
        def without(is_held: Callable[[Reject], bool], why: str, way_on: str = _MEND) -> list[Reject]:
            left = [reject for reject in rejects if not is_held(reject)]
            self._leave(f"{why}, and {no_file}. {way_on}", lot, len(rejects) - len(left))
            return left

        def has_no_values(reject: Reject) -> bool:
            return not reject.is_mended and reject.breaks("malformed")

        lacked = [name for name in layout.unread if name in layout.roots or self._reads(name)]
        # A mended leaf is not in the document that it was taken from.
        is_mapped = not layout.is_raw or bool(lacked) or (self._is_mended and bool(layout.roots))
        is_enough = (
            not is_mapped and layout.reading in (None, self._reading) and not any(map(has_no_values, rejects))
        )
        no_file = (
            "`--from` reads no file again" if self._is_mended else "other rows of their record are loaded"
        )
        again = [reject for reject in rejects if not layout.multiplies or has_no_values(reject)]
        if again and not (is_enough or self._is_mended):
            try:
                yield (rebuilt := self._from_file(lot, layout, again))
                why = "under today's job, their line starts no record, or not only theirs"
                self._leave(why, lot, len(again) - len(rebuilt.records))
                rejects = [reject for reject in rejects if layout.multiplies and not has_no_values(reject)]
            except ReadError as error:
                no_file = str(error)
        rejects = without(has_no_values, "they are malformed, so no value is kept")
        if missing := [name for name in lacked if name not in layout.roots]:
            rejects = without(bool, f"the reject table lacks {listing(missing, 5)}", "Load their file again")
        if is_mapped:
            if layout.mapping != self._mapping and not self._is_mended:
                rejects = without(bool, "their values are from other rules than today's")
            rejects = without(
                lambda each: each.breaks("rule") and not each.is_mended,
                "they failed halfway through the rules",
            )
            rejects = without(
                lambda each: self._is_misshapen(each, layout),
                "their document has another shape than the job expects",
            )
        if rejects:
            yield from_values(self._job, lot, layout, rejects, self._positions, is_mapped=is_mapped)

    def _reads(self, name: str) -> bool:
        """Whether today's job reads this source column."""
        job = self._job
        is_added = any(new_column_policy(job, target) != "ignore" for target in job.targets)
        is_inherited = job.inherit != "none" and (is_added or self._target.find(name) is not None)
        return is_inherited or normalize(name) in self._named

    def _is_misshapen(self, reject: Reject, layout: RejectLayout) -> bool:
        """Only the document shows that, unless it is about a leaf that now has another type."""
        for failure in reject.failures if layout.roots and not reject.is_mended else ():
            name, kept = failure["column"], layout.columns.get(failure["column"])
            is_of_a_path = re.split(r"[.\[ ]", failure["message"])[0] in layout.roots
            is_retyped = kept and kept.part_as and self._types.get(name, kept.part_as) != kept.part_as
            if failure["rule"] == "type" and (is_of_a_path or name not in self._positions) and not is_retyped:
                return True
        return False

    def _from_file(self, lot: Lot, layout: RejectLayout, rejects: Sequence[Reject]) -> Rebuilt:
        owners, storage = self._deliveries.of(lot), self._run.feed.storage
        if len(owners) != 1:
            raise ReadError(
                "their file came more than once" if owners else "a table cannot be read as it was"
            )
        (delivery,) = owners
        if delivery.content_hash + delivery.name not in self._open:
            prints = Fingerprints(storage, delivery.paths, self._run.feed.records)
            path = next((path for path in delivery.paths if prints.hash(path) == delivery.content_hash), None)
            if path is None:
                raise ReadError("their file is gone or has changed")
            self._open = {
                delivery.content_hash + delivery.name: FileSource(
                    self._job, storage, [path], self._prior.columns
                )
            }
        (source,) = self._open.values()
        name = next(iter(source.containers.values())) + lot.file.removeprefix(delivery.name)
        try:
            return from_file(lot, layout, rejects, source, name)
        except ReadError as error:
            raise ReadError(f"their file cannot be read again ({error})") from error

    @cached_property
    def _types(self) -> dict[str, str]:
        """Those that the job or its schema file gives."""
        listed = {listed_name(word): column.type for word, column in self._job.columns.items() if column.type}
        return {
            name: str(datatype)
            for name, datatype in ({c.name: c.type for c in self._prior.saved} | listed).items()
        }

    @cached_property
    def _named(self) -> set[str]:
        return set(map(normalize, source_words(self._job))) | later_names(self._job.alternatives)

    @cached_property
    def _target(self) -> ExistingTable:
        target = self._job.target
        return ExistingTable(
            self._run.session.connection.describe(target.table) or (), system=system_columns(target)
        )
