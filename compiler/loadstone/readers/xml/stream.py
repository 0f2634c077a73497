"""Streams the elements at one path of an XML text, holding little more than one block of it.

The `xml` benchmark justifies the pattern for tags with no prefix, and remembering the last parent.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate, repeat
from typing import Any

from lxml import etree

from loadstone.core.errors import ReadError
from loadstone.readers.base import MAX_NESTING, MAX_RECORD_BYTES, TooDeepError, TooLongError
from loadstone.readers.xml.runs import Run, read_run

BLOCK = 1 << 16

Element = Any  # lxml's stubs leave out much of what an element does
ElementPath = tuple[str, ...]  # names from the root's own down, with no namespaces
Batch = list[tuple[int, Element | Run]]  # each with the line where it starts
RunPattern = Callable[[Element], re.Pattern[str] | None]  # for the next records, given the root

_OPENING = re.compile(r"<(!--|!\[CDATA\[|\?|!ENTITY)")
_CLOSINGS = {"!--": "-->", "![CDATA[": "]]>", "?": "?>"}


def local_name(tag: str) -> str:
    return tag.rpartition("}")[2]


def path_of(element: Element) -> ElementPath:
    return tuple(local_name(node.tag) for node in (*reversed(list(element.iterancestors())), element))


class PullParser:
    """A parser that expands no entity and loads nothing, and the lines where the tags called `name` start.

    The lines are counted here because libxml2 keeps only 16 bits of one, and takes it at the tag's end.
    """

    def __init__(self, name: str, **options: Any) -> None:
        self.lines: deque[int] = deque()
        self.line = 1
        self._parser: Any = etree.XMLPullParser(
            encoding="utf-8",
            # Declarations are refused before the parser sees them, so any use of an entity is an error.
            resolve_entities="internal",  # type: ignore[arg-type]
            no_network=True,
            load_dtd=False,  # `collect_ids=False` would undo this.
            huge_tree=True,  # Our own limits apply instead.
            remove_comments=True,
            remove_pis=True,
            **options,
        )
        self._name = name
        self._plain_tag = re.compile(rf"<{re.escape(name)}(?=[\s/>])")
        self._prefixed_tag = re.compile(rf"<(?:[^\s<>/:]++:)?{re.escape(name)}(?=[\s/>])")
        self._closing = ""
        self._unclosed = 0  # the length so far of what `_closing` will end, which the parser holds whole

    def events(
        self, blocks: Iterable[str], read: Callable[[str], str] = str
    ) -> Iterator[tuple[int, Iterator[tuple[str, Element]]]]:
        """For each block, its size in bytes and the parser's events.

        `read` sees each block first. It may `push` or `skip` its start, and returns the rest.
        """
        try:
            for text in self._whole_tags(blocks):
                yield len(text.encode()), self.push(read(text))
            self._parser.close()
        except etree.XMLSyntaxError as error:
            raise _refusal(error) from None
        yield 0, self._parser.read_events()

    def push(self, text: str) -> Iterator[tuple[str, Element]]:
        self._scan(text)
        if self._unclosed > MAX_RECORD_BYTES:
            raise TooLongError(f"the comment or text that reaches line {self.line}")
        self._parser.feed(text.encode())
        return self._parser.read_events()  # type: ignore[no-any-return]

    def skip(self, text: str) -> None:
        """Gives the parser space in its place, so that a later message has the true line and column."""
        lines = text.count("\n")
        self.line += lines
        self._parser.feed(b"\n" * lines + b" " * (len(text) - text.rfind("\n") - 1))

    @property
    def is_between_tags(self) -> bool:
        """Whether the text so far ends outside a comment or the like, with each of `lines` taken."""
        return not (self._closing or self.lines)

    def _whole_tags(self, blocks: Iterable[str]) -> Iterator[str]:
        """The text in pieces that each end before a `<`, so that no piece cuts a tag."""
        held: list[str] = []
        for block in blocks:
            cut = block.rfind("<")
            if cut < 0:
                held.append(block)
                if sum(map(len, held)) > MAX_RECORD_BYTES:
                    raise TooLongError(f"the text at line {self.line}")
            else:
                yield "".join([*held, block[:cut]])
                held = [block[cut:]]
        yield "".join(held)

    def _scan(self, text: str) -> None:
        """Counts lines, and passes over the comments and the like in which a tag is only text."""
        position = 0
        while position < len(text):
            if self._closing:
                end = text.find(self._closing, position)
                end, self._closing = (len(text), self._closing) if end < 0 else (end, "")
                self.line += text.count("\n", position, end)
                self._unclosed = self._unclosed + end - position if self._closing else 0
            else:
                opening = _OPENING.search(text, position)
                end = opening.end() if opening else len(text)
                self._note_tags(text[position:end])
                if opening and opening[1] not in _CLOSINGS:
                    raise ReadError(f"line {self.line} declares an XML entity, which is not allowed")
                self._closing = _CLOSINGS[opening[1]] if opening else ""
            position = end

    def _note_tags(self, markup: str) -> None:
        tag = self._prefixed_tag if f":{self._name}" in markup else self._plain_tag
        pieces = tag.split(markup) if self._name else [markup]
        _, *lines, self.line = accumulate(map(str.count, pieces, repeat("\n")), initial=self.line)
        self.lines += lines


def _refusal(error: etree.XMLSyntaxError) -> ReadError:
    line, column = error.position
    reason = error.msg.removesuffix(f", line {line}, column {column}").partition("\n")[0]
    if "Excessive depth" in reason:
        return TooDeepError(f"the element at line {line}")
    return ReadError(f"not valid XML at line {line}, column {column}: {reason}")


class ElementStream:
    """The whole elements at `path`, a batch at a time. A batch is emptied when the next is asked for.

    Records that `pattern` matches may come as a `Run` instead.
    """

    def __init__(self, path: ElementPath, pattern: RunPattern) -> None:
        self._path = path
        self._pattern = pattern
        tags = [f"{{*}}{name}" for name in (path[0], path[-1])]
        self._feed = PullParser(path[-1], events=("start",), tag=tags)
        self.root: Element = None

    def batches(self, blocks: Iterable[str]) -> Iterator[Batch]:
        batch: Batch = []
        before = unfinished_bytes = 0
        for size, events in self._feed.events(blocks, lambda text: self._take_run(text, batch)):
            self._collect(events, batch)
            unfinished_bytes = unfinished_bytes + size if len(batch) == before else 0
            spine = self._spine()
            unfinished = [batch.pop()] if batch and batch[-1][1] in spine else []
            if unfinished and unfinished_bytes > MAX_RECORD_BYTES:
                raise TooLongError(f"the record at line {unfinished[0][0]}")
            yield batch
            # Elements are freed fastest once Python holds none of them.
            batch[:] = unfinished
            before = len(batch)
            for node in spine[: len(self._path) - 1] if unfinished else spine:
                del node[:-1]
        yield batch

    def _take_run(self, text: str, batch: Batch) -> str:
        """Parses up to the end of the first match. If that is a record, so are the matches that follow it."""
        feed = self._feed
        # A DTD may change attributes. And a declared entity is refused before any other fault in its block.
        if self.root is None or self._has_dtd or "<!ENTITY" in text or not feed.is_between_tags:
            return text
        pattern = self._pattern(self.root)
        if not (pattern and (first := pattern.search(text))):
            return text
        record = self._collect(feed.push(text[: first.end()]), batch)
        rest = text[first.end() :]
        is_sure = record is not None and feed.is_between_tags and record.nsmap == self.root.nsmap
        if not (is_sure and (found := read_run(pattern, rest, feed.line))):
            return rest
        run, spelled = found
        batch.append((feed.line, run))
        feed.skip(spelled)
        return rest[len(spelled) :]

    @cached_property
    def _has_dtd(self) -> bool:
        return bool(self.root.getroottree().docinfo.doctype)

    def _collect(self, events: Iterator[tuple[str, Element]], batch: Batch) -> Element:
        """Returns the last element that has the records' name, if it is a record."""
        known_parent: Element = False
        last = None
        name, lines = self._path[-1], self._feed.lines
        for _, element in events:
            if self.root is None:
                self.root = element.getroottree().getroot()
            if local_name(element.tag) != name:
                continue
            line = lines.popleft()
            parent, last = element.getparent(), None
            if parent is known_parent or path_of(element) == self._path:
                known_parent, last = parent, element
                batch.append((line, element))
        return last

    def _spine(self) -> list[Element]:
        """The root and each last child below it: all that the parser may still be adding to."""
        spine = []
        node = self.root
        while node is not None:
            spine.append(node)
            node = next(node.iterchildren(reversed=True), None)
        if len(spine) > MAX_NESTING + len(self._path):
            raise TooDeepError(f"the element near line {self._feed.line}")
        return spine
