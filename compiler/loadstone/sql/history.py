"""Keeps each version of each key. Those of a key that a run touches are worked out anew from its events.

An event is a row, or a delete, at a moment. With `order_by`, the change log has all earlier ones, and so the
order of arrival cannot matter. Without it no event comes late, and the current version is enough.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from loadstone.core.datatypes import BIGINT, INTEGER, TEXT
from loadstone.plan.model import DELETES, FILE, FILE_NUMBER, HISTORY_COLUMNS, LINE, RANK, PlannedColumn, Write
from loadstone.schema.model import ADOPTED, PRESENT, PROVENANCE, VALID_FROM, VALID_TO
from loadstone.sql.changes import ChangeSql
from loadstone.sql.generator import Cte, Query
from loadstone.sql.landing import spell_lacks
from loadstone.sql.lots import APART
from loadstone.sql.statement import Statement
from loadstone.sql.trees import (
    STAR,
    Node,
    all_of,
    any_of,
    binary,
    call,
    case,
    cast,
    flag,
    is_null,
    is_present,
    negate,
    number,
    over,
    select,
    when,
)
from loadstone.sql.writes import SOURCE, TARGET, TargetWrites, WriteSql

_MISSING = 2  # in DELETES: a snapshot lacked the key
_IS_NEW, _STARTS, _DIFFERS, _CLOSES, _VERSION, _IS_HELD, _IS_WRITTEN = HISTORY_COLUMNS


class HistorySql(ChangeSql):
    def __init__(self, writes: WriteSql, write: Write) -> None:
        super().__init__(writes, write)
        plan, log = self.plan, self.layout.log
        self._types = {column.name: column.type for column in write.columns}
        self._moment = self.layout.columns[VALID_FROM].type
        self._values = [name for name in self._types if name not in (*plan.key, plan.moment)]
        # In the table's types, which may be wider than the job's: no earlier version may lose by a cast.
        self._types |= {name: self.layout.columns[name].type for name in self._values}
        self._untracked = [name for name in self._values if name not in write.tracked]
        self._lines = {FILE: PROVENANCE[FILE], LINE: BIGINT} if plan.keeps_lines else {}
        lacked = {column.name for column in write.columns if column.lacked_as}
        if not self.is_fresh:
            lacked.update(self.layout.added)
            if log and log.complete is not None and self.layout.exists:
                lacked.update(set(self._values) - log.complete)
        self._partial = [name for name in self._values if name in lacked]  # some event says nothing of them
        is_begun = self.layout.exists and not self.is_fresh
        self._has_adopted = bool(log and is_begun and (log.has_adopted or log.complete is None))
        own = {VALID_FROM: self._moment, DELETES: INTEGER}
        texts = {name: TEXT for name in self._values if self._types[name].is_text}
        self._log = self.log_write(self._types | texts | own) if log else None

    def writes(self) -> TargetWrites:
        sql, write, column = self.sql, self.write, self.sql.column
        events, versions = self.work_table("events"), self.work_table("versions")
        key, create = (*self.plan.key, VALID_FROM), self.own.landing.create
        planned = (PlannedColumn(name, datatype, None) for name, datatype in self._types.items())
        ends = (PlannedColumn(name, self._moment, None) for name in (VALID_FROM, VALID_TO))
        rows = sql.subquery(select([STAR], versions, _is(column(_IS_WRITTEN))))
        writes, settled = self.settled(replace(write, columns=(*planned, *ends)), key, rows)
        writes.unchanged = (_is(column(_IS_HELD, SOURCE)), self._values) if self._values else None
        merged = writes.completed(settled, writes.merged(settled))
        void = select(
            map(column, key), versions, any_of(_is(column(_STARTS), 0), binary(column(DELETES), ">", 0))
        )
        clear = [writes.remove(settled, sql.subquery(void), "Delete the versions that no longer start one.")]
        closes = all_of(_is(column(_CLOSES, SOURCE)), self._is_news())
        deleted = self.own.count_rows(f"{versions} AS {SOURCE}", closes, "The versions that a delete closes.")
        if self.is_fresh:
            clear, deleted = (
                self.emptying(),
                self.own.count_rows(self.own.name(write), None, "The rows to delete."),
            )
        is_change = any_of(
            binary(column(DELETES), ">", 0), all_of(_is(column(_DIFFERS)), _is(column(_IS_HELD), 0))
        )
        new = select([STAR], events, binary(column(_IS_NEW), ">", 0))
        first, *others = merged.write
        return replace(
            merged,
            count=self.count(versions, all_of(_is(column(_IS_NEW)), is_change), _is(column(_IS_WRITTEN))),
            clear=[*merged.clear, *(clear if self._log or self.is_fresh else ())],
            write=[replace(first, comment="Write the versions that are new, or have changed."), *others],
            count_deleted=deleted,
            log=self.log_writes(log, key, new, "Remember each event.", self._adopt(log))
            if (log := self._log)
            else None,
            stage=[
                create(events, self._events(), "What is known of each key that this run touches, by moment."),
                create(versions, self._versions(events), ""),
            ],
            work_tables=[events, versions],
        )

    def _is_news(self) -> Node | None:
        """The log has no delete of this key at this moment."""
        if self._log is None or not (self.has_deletes or self.closes_missing):
            return None
        own, log = self.own, self._log
        is_same = binary(own.in_target(log, VALID_FROM), "=", self.sql.column(VALID_FROM, SOURCE))
        is_delete = binary(own.in_target(log, DELETES), ">", 0)
        return self.sql.no_row(own.aliased(log), all_of(own.same_key(log), is_same, is_delete))

    def _event(self, values: Mapping[str, Node], is_new: int, source: str, where: Node | None) -> Node:
        """What is not given is NULL. `is_new` is 1 for a row of this run, and 2 for a key that it lacks."""
        types = self._types | {VALID_FROM: self._moment, DELETES: INTEGER, PRESENT: TEXT} | self._lines
        types |= {FILE_NUMBER: INTEGER} if self.plan.source.has_deliveries else {}
        columns = [
            self.named(self.alike(values[name], datatype) if name in values else self.null(datatype), name)
            for name, datatype in types.items()
        ]
        own, alias = len(self._types), self.sql.alias
        parts = (columns[:own], columns[own : own + 3], [*columns[own + 3 :], alias(number(is_new), _IS_NEW)])
        rows = [*map(self.sql.row, parts)]
        return select(rows, source, where, stacked=True)

    def _events(self) -> Query:
        sql, own, write, column = self.sql, self.own, self.write, self.sql.column
        names = [*self._types, *self._lines, *([FILE_NUMBER] if self.plan.source.has_deliveries else [])]
        arrived = {name: column(name, SOURCE) for name in names}
        arrived |= {
            each.name: own.as_planned(write, each.name, own.stored(write, each))
            for each in write.columns
            if each.type != self._types[each.name]
            or (each.type.is_text and self.layout.columns[each.name].is_narrower)
        }
        arrived |= {VALID_FROM: self._start(), PRESENT: self._present()}
        arrived[DELETES] = column(DELETES, SOURCE) if self.has_deletes else number(0)
        selects = [self._event(arrived, 1, own.source, own.is_incoming(write))]
        is_current = is_null(own.in_target(write, VALID_TO))
        if self.closes_missing:
            now, since = own.now(self._moment), own.in_target(write, VALID_FROM)
            gone = {name: value for name, value in self._held().items() if name in self.plan.key}
            gone |= {
                VALID_FROM: case((binary(since, ">", now), since), default=now),
                DELETES: number(_MISSING),
            }
            gone[PRESENT] = sql.text(spell_lacks([*self._types]))
            selects.append(
                self._event(gone, _MISSING, own.aliased(write), all_of(is_current, self.is_missing()))
            )
        ctes = [
            Cte(
                "arrived",
                "This run's rows" + ", and the keys that it lacks" * self.closes_missing + ".",
                self.sql.union(selects),
            )
        ]
        if self.is_fresh:
            known = "arrived"
        else:
            table = self._log or write
            values = self._logged(self._log) if self._log else self._held()
            is_touched = sql.exists(select([number(1)], f"arrived AS {SOURCE}", own.same_key(table)))
            earlier = self._event(
                values, 0, own.aliased(table), all_of(None if self._log else is_current, is_touched)
            )
            ctes.append(
                Cte(
                    known := "known",
                    "And what came before.",
                    self.sql.union([select([STAR], "arrived"), earlier]),
                )
            )
        rank = over(call("ROW_NUMBER"), [*self._key(), column(VALID_FROM)], self._precedence())
        ctes.append(
            Cte(
                "ranked",
                "Of two at one moment, the later wins.",
                select([STAR, sql.alias(rank, RANK)], known),
            )
        )
        return sql.query(ctes, select([STAR], "ranked", _is(column(RANK))))

    def _start(self) -> Node:
        sql, own, now = self.sql, self.own, self.own.now(self._moment)
        if (name := self.plan.moment) is None:
            return now
        start = sql.column(name, SOURCE)
        start = start if self.plan.types[name] == self._moment else cast(start, sql.type_name(self._moment))
        if not (self._log and self.closes_missing):
            return start
        # Its own moment may lie before the run that closed it, which would keep it closed.
        was_missing = all_of(own.same_key(self._log), _is(own.in_target(self._log, DELETES), _MISSING))
        has_returned = sql.exists(select([number(1)], own.aliased(self._log), was_missing))
        return case((all_of(binary(start, "<", now), has_returned), now), default=start)

    def _present(self) -> Node:
        """The columns that the row's file has."""
        sql, lacked = self.sql, [column for column in self.write.columns if column.lacked_as]
        always = sql.text(spell_lacks([column.name for column in self.write.columns if not column.lacked_as]))
        others = (
            case((self.own.lacks(c.lacked_as or ""), sql.text("")), default=sql.text(f"{c.name}|"))
            for c in lacked
        )
        return self.functions.concat(always, *others)

    def _held(self, *marks: str) -> dict[str, Node]:
        """A version in the target, as an event."""
        own, write, added = self.own, self.write, self.layout.added
        values = {c.name: self.read(c) for c in write.columns if c.name not in self._values}
        values |= {
            name: own.as_planned(write, name)
            for name in (*self._values, VALID_FROM, *self._lines)
            if name in self.layout.columns
        }
        present = spell_lacks([*(name for name in self._types if name not in added), *marks])
        return values | {DELETES: number(0), PRESENT: self.sql.text(present)}

    def _logged(self, log: Write) -> dict[str, Node]:
        return {
            name: self.own.in_target(log, name)
            for name in (*self._types, VALID_FROM, DELETES, PRESENT, *self._lines)
        }

    def _precedence(self) -> list[Node]:
        sql, plan, order = self.sql, self.plan, []
        if plan.orders_by_file:
            file = self.functions.concat(sql.text(APART), sql.column(FILE), sql.text(APART))
            place = call("COALESCE", self.functions.position(sql.placeholder("file_order"), file), 0)
            order += [place, *([call("COALESCE", sql.column(LINE), 0)] if plan.is_replay else [])]
        order.append(sql.column(_IS_NEW))
        descending = [sql.phrase("{} DESC", each) for each in order]
        if plan.moment and self.closes_missing:  # Each row of a key that returns starts now.
            descending += self.functions.nulls_last(sql.column(plan.moment), descending=True)
        return descending

    def _adopt(self, log: Write) -> list[Statement]:
        """Versions that came another way become events, and so does each end that no version follows."""
        sql, own, write = self.sql, self.own, self.write
        start, end = self._held(ADOPTED), own.in_target(write, VALID_TO)
        closing = {name: start[name] for name in (*self.plan.key, PRESENT)} | {
            VALID_FROM: end,
            DELETES: number(1),
        }
        same = (
            self.functions.same(
                own.in_target(write, name, "later"),
                own.in_target(write, name),
                self.layout.columns[name].type,
            )
            for name in self.plan.key
        )
        follows = all_of(*same, binary(own.in_target(write, VALID_FROM, "later"), "=", end))
        is_gap = all_of(is_present(end), sql.no_row(f"{own.name(write)} AS later", follows))
        rows = self.sql.union(
            [
                self._event(start, 0, own.aliased(write), None),
                self._event(closing, 0, own.aliased(write), is_gap),
            ]
        )
        writes, settled = self.settled(log, self.plan.key, sql.subquery(rows))
        return [writes.insert_rows(settled, "Start the change log from the versions that the table has.")]

    def _key(self) -> list[Node]:
        return [
            part
            for name in self.plan.key
            for part in self.functions.identity(self.sql.column(name), self._types[name])
        ]

    def _along(self, function: Node, *within: Node, descending: bool = False) -> Node:
        """Over the events of one key, in the order of time."""
        moment = self.sql.column(VALID_FROM)
        return over(
            function, [*self._key(), *within], [self.sql.phrase("{} DESC", moment) if descending else moment]
        )

    def _versions(self, events: str) -> Query:
        sql, column = self.sql, self.sql.column
        steps = _Steps(self, events)
        values, known = self._filled(steps)
        before = {name: f"{name}__before" for name in (*self._values, DELETES)}
        lags = {before[name]: self._along(call("LAG", column(values.get(name, name)))) for name in before}
        lags |= {
            f"{name}__was_known": self._along(call("LAG", column(count))) for name, count in known.items()
        }
        steps.add("compared", "Each event beside the one before it.", lags)

        def is_same(name: str) -> Node:
            same = self.functions.same_or_both_null(
                column(values[name]), column(before[name]), self._types[name]
            )
            return any_of(_is(column(f"{name}__was_known"), 0), same) if name in known else same

        def differs(names: Sequence[str]) -> Node:
            is_still_deleted = all_of(
                binary(column(DELETES), ">", 0), binary(column(before[DELETES]), ">", 0)
            )
            is_repeat = all_of(_is(column(DELETES), 0), _is(column(before[DELETES]), 0), *map(is_same, names))
            if self._has_adopted:  # It may differ in a column that the job does not write.
                is_adopted = self.functions.contains(column(PRESENT), sql.text(spell_lacks([ADOPTED])))
                is_repeat = all_of(is_repeat, negate(is_adopted))
            return case((any_of(is_still_deleted, is_repeat), 0), default=1)

        closes = all_of(
            binary(column(_IS_NEW), ">", 0), binary(column(DELETES), ">", 0), _is(column(before[DELETES]), 0)
        )
        marks = {
            _STARTS: differs(self.write.tracked),
            _DIFFERS: differs(self._values) if self._untracked else None,
        }
        marks[_CLOSES] = flag(closes)
        steps.add(
            "marked",
            "An event starts a version unless it repeats the one before.",
            {k: v for k, v in marks.items() if v is not None},
        )
        ends = {VALID_TO: self._along(call("LEAD", column(VALID_FROM)), column(_STARTS))}
        since = column(VALID_FROM)
        if in_place := [name for name in self._values if name in self._untracked or name in known]:
            start = self._along(call("MAX", when(_is(column(_STARTS)), column(VALID_FROM))))
            steps.add("grouped", "Each event's version, by its start.", {_VERSION: start})
            since = column(_VERSION)
            for name in in_place:
                ends[f"{name}__last"] = self._along(
                    call("FIRST_VALUE", column(values[name])), since, descending=True
                )
                values[name] = f"{name}__last"
        comment = "A version ends where the next starts" + ", and has its last event's other values" * bool(
            in_place
        )
        steps.add("ended", f"{comment}.", ends)
        return sql.query(
            steps.ctes, self._against_target(steps.last, values, _VERSION if in_place else VALID_FROM)
        )

    def _filled(self, steps: "_Steps") -> tuple[dict[str, str], dict[str, str]]:
        """The column of each value; and where it may be lacked, of how many events so far have had it."""
        sql, column = self.sql, self.sql.column
        values, known = (
            {name: name for name in self._types},
            {name: f"{name}__known" for name in self._partial},
        )
        counts = {}
        for name in self._partial:
            has_it = self.functions.contains(column(PRESENT), sql.text(spell_lacks([name])))
            counts[known[name]] = self._along(call("COUNT", when(all_of(has_it, _is(column(DELETES), 0)), 1)))
        steps.add("counted", "Not every file had these columns.", counts)
        values |= {name: f"{name}__filled" for name in self._partial}
        filled = {
            values[name]: self._along(call("FIRST_VALUE", column(name)), column(known[name]))
            for name in known
        }
        steps.add("filled", "So a value holds until an event has another.", filled)
        return values, known

    def _against_target(self, source: str, values: Mapping[str, str], start: str) -> Node:
        """Each event with its version's values, and whether the target has that version already."""
        sql, own, write, functions = self.sql, self.own, self.write, self.functions

        def given(name: str) -> Node:
            return sql.column(name, SOURCE)

        is_version = all_of(_is(given(_STARTS)), _is(given(DELETES), 0))
        source, is_held, is_written = f"{source} AS {SOURCE}", number(0), flag(is_version)
        closes = given(_CLOSES)
        if not self.is_fresh:
            is_same_start = binary(own.in_target(write, VALID_FROM), "=", given(start))
            is_touched = sql.exists(select([number(1)], own.source, own.same_key(write)))
            # The lesser side of the join, which is then the one to be held in memory.
            touched = select([STAR], own.aliased(write), is_touched)
            table = own.name(write) if self.closes_missing else sql.subquery(touched)
            on = sql.print(all_of(own.same_key(write), is_same_start))
            source += f"\nLEFT JOIN {table} AS {TARGET}\n  ON {on}"
            same = [
                functions.same_or_both_null(
                    own.as_planned(write, name), given(values[name]), self._types[name]
                )
                for name in self._values
            ]
            if self.has_deletes or self.closes_missing:  # A delete may also take a version's own moment.
                is_delete = all_of(binary(given(_IS_NEW), ">", 0), binary(given(DELETES), ">", 0))
                takes = all_of(is_delete, _is(given(_STARTS)), is_present(own.in_target(write, VALID_FROM)))
                closes = case((takes, 1), default=closes)
            held = all_of(is_present(own.in_target(write, VALID_FROM)), *same)
            has_same_end = functions.same_or_both_null(
                own.in_target(write, VALID_TO), given(VALID_TO), self._moment
            )
            is_held, is_written = (
                flag(held),
                case((all_of(held, has_same_end), 0), (is_version, 1), default=0),
            )
        files = [FILE_NUMBER] if self.plan.source.has_deliveries else []
        lines = self._lines if write.target.provenance else ()
        kept = (VALID_FROM, VALID_TO, DELETES, *lines, *files, _IS_NEW, _STARTS)
        columns = [
            sql.row(self.named(given(values[name]), name) for name in self._types),
            sql.row(
                [*map(given, kept), self.named(given(_DIFFERS if self._untracked else _STARTS), _DIFFERS)]
            ),
            self.named(closes, _CLOSES),
            sql.alias(is_held, _IS_HELD),
            sql.alias(is_written, _IS_WRITTEN),
        ]
        return select(columns, source, stacked=True)


class _Steps:
    """CTEs, each of which adds columns to the one before it."""

    def __init__(self, history: HistorySql, first: str) -> None:
        self._sql, self.last = history.sql, first
        self.ctes: list[Cte] = []

    def add(self, name: str, comment: str, columns: Mapping[str, Node]) -> None:
        if columns:
            added = (self._sql.alias(value, column) for column, value in columns.items())
            self.ctes.append(Cte(name, comment, select([STAR, *added], self.last, stacked=True)))
            self.last = self._sql.name(name)


def _is(value: Node, wanted: int = 1) -> Node:
    return binary(value, "=", wanted)
