"""XML: each element at the `records` path is a record, and its attributes and children are the columns."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice

from lxml import etree

from loadstone.core.errors import ReadError, closest, listing
from loadstone.readers.base import (
    MAX_NESTING,
    DocumentReader,
    Head,
    Record,
    TooDeepError,
    TooLongError,
    one_record_warnings,
)
from loadstone.readers.streams import UNDECODED, Encoding, find_encoding, open_bytes, open_text
from loadstone.readers.xml.records import SPACE, RecordStore, Shape, as_json, columns
from loadstone.readers.xml.stream import BLOCK, Element, ElementPath, ElementStream, PullParser, local_name

# A declared UTF form is often untrue, and the bytes tell it better.
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["'](?!utf)([\w.-]+)""", re.IGNORECASE)
# Carries `UNDECODED` through the parser: XML allows this code point, and Unicode keeps it out of texts.
_UNDECODED_IN_XML = "\ufdd0"
_ELEMENTS_TO_CHOOSE_BY = 1000
_ELEMENTS_TO_ADVISE_BY = 100_000


class _RecordPath:
    def __init__(self, records: str | None, blocks: Callable[[], Iterator[str]]) -> None:
        self._records = records
        self._blocks = blocks
        self._start = self._count_paths(_ELEMENTS_TO_CHOOSE_BY)
        self.path = self._stated(records) if records else self._root_children()

    def ambiguous(self) -> ReadError:
        return ReadError(f"it is not clear which elements are the records; {self.advice()}")

    def check_nothing_is_there(self) -> None:
        """Where no record was found: refuses the path, unless it leads into an empty list."""
        parents = {path[:-1] for path in self._start}
        if not any(path == self.path[: len(path)] and path not in parents for path in self._start):
            raise ReadError(f"there is no element at `{self._records}`; {self.advice()}")

    def advice(self) -> str:
        counts = self._count_paths(_ELEMENTS_TO_ADVISE_BY)
        parents = {path[:-1] for path in counts}
        # Records are most often what repeats and has children.
        ranked = sorted(counts, key=lambda path: (path not in parents, counts[path] == 1, len(path)))
        choices = [_spelled(path) for path in ranked]
        near = closest(self._records, choices) if self._records else None
        guess = f"did you mean `{near}`? " if near else ""
        return f"{guess}`records` can be: {listing(choices)}"

    def _stated(self, records: str) -> ElementPath:
        names = records.split("/" if "/" in records else ".")
        steps = tuple(name.strip().rpartition(":")[2] for name in names if name.strip() not in ("", "."))
        (root,) = next(iter(self._start))
        if not all(steps) or any(character in "{}*" for character in records):
            raise ReadError(f"`records: {records}` is no path of element names; {self.advice()}")
        return steps if steps[:1] == (root,) and (root, root) not in self._start else (root, *steps)

    def _root_children(self) -> ElementPath:
        root, *below = self._start
        children = [path for path in below if len(path) == 2]
        if len(children) > 1:
            raise self.ambiguous()
        return children[0] if children else (*root, "record")

    def _count_paths(self, most: int) -> Counter[ElementPath]:
        counts: Counter[ElementPath] = Counter()
        path: ElementPath = ()
        feed = PullParser("", events=("start", "end"))
        for _, events in feed.events(self._blocks()):
            for event, element in events:
                if event == "end":
                    path = path[:-1]
                    element.clear()
                    continue
                path = (*path, local_name(element.tag))
                counts[path] += 1
                most -= 1
                if len(path) > 2 * MAX_NESTING:
                    raise TooDeepError(f"the element at line {element.sourceline}")
            if most <= 0:
                break
        return counts


def _spelled(path: ElementPath) -> str:
    """The path as `records` takes it: from below the root, whose own name stands for the root."""
    steps = path[1:] or path
    return "/" + "/".join(steps) if any("." in step for step in steps) else ".".join(steps)


class XmlReader(DocumentReader):
    _has_undecoded = False

    @cached_property
    def _own_head(self) -> Head:
        store, path = self._store, self._record_path.path
        found = columns(store.shape, path[-1]) if store.count else ()
        lists = list(_lists(store.shape, path)) if self._is_one_record(store) else []
        return Head(found, self.encoding.warnings + one_record_warnings("file", "a list", lists))

    def records(self) -> Iterator[Record]:
        records = islice(self._store.replay(self.options), self.options.limit)
        variants = self._variants
        quoted = {at for at, column in enumerate(self.head.columns) if column.name in variants}
        return (_with_strings(record, quoted) for record in records) if quoted else records

    @cached_property
    def encoding(self) -> Encoding:
        with open_bytes(self.path) as stream:
            declared = _DECLARED_ENCODING.match(stream.read(200))
        if self.options.encoding or not declared:
            return find_encoding(self.path, self.options.encoding)
        try:
            return find_encoding(self.path, name := declared[1].decode())
        except ReadError:
            raise ReadError(f"it declares the unknown encoding {name}; set `source.encoding`") from None

    def _blocks(self) -> Iterator[str]:
        with open_text(self.path, self.encoding) as stream:
            stream.reconfigure(newline=None)  # type: ignore[attr-defined]  # XML takes any line end for LF.
            block = stream.read(BLOCK).lstrip("\ufeff")
            # Nothing may stand before the declaration, so what does goes after it, where it counts as lines.
            block = re.sub(rf"\A([{SPACE}]+)(<\?xml\s.*?\?>)", r"\2\1", block)
            while block:
                if UNDECODED in block:
                    self._has_undecoded = True
                    block = block.replace(UNDECODED, _UNDECODED_IN_XML)
                yield block
                block = stream.read(BLOCK)

    @cached_property
    def _record_path(self) -> _RecordPath:
        return _RecordPath(self.options.records, self._blocks)

    @cached_property
    def _store(self) -> RecordStore:
        store = RecordStore()
        try:
            self._fill(store)
        except TooLongError as error:
            if store.count:
                raise
            raise ReadError(f"{error}; {self._record_path.advice()}") from None
        if not store.count:
            self._record_path.check_nothing_is_there()
        is_told = self.options.records or self.expected.arrays
        if self._is_one_record(store) and store.shape.is_only_a_list and not is_told:
            raise self._record_path.ambiguous()
        for keys, is_certain in self.expected.arrays.items():
            store.shape.expect_array(keys, is_certain=is_certain)
        return store

    def _fill(self, store: RecordStore) -> None:
        path, limit = self._record_path.path, self.head_limit

        def pattern(_: Element) -> re.Pattern[str] | None:
            is_usual = limit is None and not self._has_undecoded
            return store.run_pattern(path[-1], indented=self.options.trim) if is_usual else None

        stream = ElementStream(path, pattern)
        for batch in stream.batches(self._blocks()):
            if stream.root is not None and not self.options.records:
                tags = {child.tag for child in stream.root}
                if any(local_name(tag) != path[-1] for tag in tags):
                    raise self._record_path.ambiguous()
            if limit is not None:
                del batch[limit - store.count :]
            if len(batch) > 1 and not self._has_undecoded:
                store.add_batch(batch)
            else:
                self._add_each(store, batch)
            store.flush()
            if limit is not None and store.count >= limit:
                break

    def _add_each(self, store: RecordStore, batch: Sequence[tuple[int, Element]]) -> None:
        for line, element in batch:
            raw = etree.tostring(element, encoding="unicode", with_tail=False) if self._has_undecoded else ""
            if _UNDECODED_IN_XML in raw:
                store.add_malformed(line, raw.replace(_UNDECODED_IN_XML, "\ufffd"), self.encoding.problem)
            else:
                store.add(line, element)

    def _is_one_record(self, store: RecordStore) -> bool:
        return store.count == 1 and self.options.limit not in (0, 1)


def _with_strings(record: Record, places: Collection[int]) -> Record:
    values = [
        as_json(value) if at in places and value is not None else value
        for at, value in enumerate(record.values)
    ]
    return record._replace(values=values)


def _lists(shape: Shape, path: ElementPath) -> Iterator[str]:
    """The paths of repeated elements that could be records."""
    for name, child in shape.children.items():
        if not child.repeats:
            yield from _lists(child, (*path, name))
        elif child.children or child.attributes:
            yield _spelled((*path, name))
