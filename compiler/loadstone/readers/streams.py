"""Opens a data file as bytes or text, unpacked where it is gzip, bzip2 or Zstandard."""

import codecs
import gzip
import io
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, BinaryIO, TextIO, cast

from loadstone.core.advice import assumed
from loadstone.core.errors import ReadError, is_disk_full

SAMPLE_BYTES = 64 * 1024
# Text may start with BZh, so bzip2 is known by its first block too. Zstandard may start with a frame to skip.
_PACKING = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))|(?P<Zstandard>\(\xb5/\xfd|[P-_]\*M\x18)"
)
_DETECTED = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp1252"

# Stands for bytes that do not decode. It is a lone surrogate, so no decoded text holds it.
UNDECODED = "\udcff"
_MARK_UNDECODED = "loadstone.mark"
_CTRL_Z = b"\x1a"


def _mark_undecoded(error: UnicodeError) -> tuple[str, int]:
    """`copy` ends even UTF-16 with a Ctrl-Z of one byte."""
    fault = cast(UnicodeDecodeError, error)
    return _CTRL_Z.decode() if fault.object[fault.start : fault.end] == _CTRL_Z else UNDECODED, fault.end


codecs.register_error(_MARK_UNDECODED, _mark_undecoded)


@dataclass(frozen=True)
class Encoding:
    name: str  # Python's name for the codec; UTF-8 is always `utf-8-sig`, which drops a byte-order mark
    warnings: tuple[str, ...] = ()

    @property
    def is_utf8(self) -> bool:
        return self.name == "utf-8-sig"

    @property
    def problem(self) -> str:
        """What to say about a record that holds `UNDECODED`."""
        name, other = ("UTF-8", "windows-1252") if self.is_utf8 else (self.name, "utf-8")
        return f"the text is not valid {name}; if it is {other}, set `source.encoding: {other}`"


class Part(ABC):
    """Bytes that are no file of their own, and can only be read from their start."""

    name: str
    size: int
    scratch: Callable[[], Path] | None = None  # gives the folder for a copy

    @abstractmethod
    def open(self) -> AbstractContextManager[io.BufferedReader]: ...


Content = Path | Part


def size_of(content: Content) -> int:
    return content.size if isinstance(content, Part) else content.stat().st_size


class _FirstBytes(io.RawIOBase):
    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._left = stream, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), self._left, SAMPLE_BYTES))
        buffer[: len(data)] = data
        self._left -= len(data)
        return len(data)


def first_bytes(stream: IO[bytes], size: int) -> io.BufferedReader:
    return io.BufferedReader(_FirstBytes(stream, size))


@contextmanager
def open_bytes(path: Content) -> Iterator[BinaryIO]:
    """The file's content. A failure to read it, also inside the `with` block, becomes a `ReadError`."""
    try:
        with path.open() if isinstance(path, Part) else path.open("rb") as file:
            start = file.peek(10)
            if not start and isinstance(path, Path):
                raise ReadError("the file is empty (0 bytes)")
            packing = _PACKING.match(start)
            yield _unpacking(file, str(packing.lastgroup)) if packing else file
    except EOFError as error:
        raise ReadError("the gzip file is truncated; fetch it again") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise ReadError(f"the gzip file is damaged ({error}); fetch it again") from error
    except OSError as error:
        if is_disk_full(error) or error.filename not in (None, str(path)):
            raise  # The block was writing a working copy.
        raise ReadError(f"the file cannot be read: {error.strerror or error}") from error


def _unpacking(file: BinaryIO, packing: str) -> BinaryIO:
    if packing == "gzip":
        return cast(BinaryIO, gzip.GzipFile(fileobj=file))
    from loadstone.readers.frames import Frames

    return io.BufferedReader(Frames(file, packing), SAMPLE_BYTES)


def is_packed(stream: BinaryIO) -> bool:
    """Whether a stream from `open_bytes` gives other bytes than those of a file on disk."""
    return not isinstance(getattr(stream, "raw", None), io.FileIO)


@contextmanager
def open_text(path: Content, encoding: Encoding) -> Iterator[TextIO]:
    """The file's text, with line ends as written and `UNDECODED` for bytes that do not decode."""
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding.name, _MARK_UNDECODED, "") as text:
        try:
            yield text
        except UnicodeError as error:
            raise ReadError(f"the file is not {encoding.name} ({error}); check `source.encoding`") from error


def find_encoding(path: Content, stated: str | None) -> Encoding:
    """The `source.encoding` that the job states, or else the one that the start of the file is in."""
    if stated:
        return Encoding(_codec_name(stated))
    with open_bytes(path) as stream:
        sample = stream.read(SAMPLE_BYTES)
    name = _codec_name(_detect(sample.rstrip(_CTRL_Z) or sample))
    if name == "cp1252":
        warning = assumed("read as Windows-1252, as it is not UTF-8", "encoding", "windows-1252")
        return Encoding(name, (warning,))
    return Encoding(name)


def decode(data: bytes, codec: str = "utf-8") -> str:
    """As `open_text` would read these bytes."""
    return data.decode(codec, _MARK_UNDECODED)


def printable(text: str) -> str:
    """`text` as any engine can store it."""
    return text.replace(UNDECODED, "\ufffd").replace("\0", "\ufffd")


def _codec_name(spelling: str) -> str:
    try:
        "".encode(spelling)  # Also refuses codecs that are not for text, such as base64.
        name = codecs.lookup(spelling).name
    except (LookupError, ValueError) as error:
        raise ReadError(
            f"`source.encoding: {spelling}` is unknown; try utf-8, utf-16 or windows-1252"
        ) from error
    return "utf-8-sig" if name == "utf-8" else name


def _detect(sample: bytes) -> str:
    if b"\0" not in sample[: sample.find(b"\n") + 2 if b"\n" in sample else None]:
        # Loading chardet takes 0.2 s, and for one damaged byte it would garble a whole UTF-8 file.
        if _is_mostly_utf8(sample):
            return "utf-8"
        # chardet takes a header that starts like a file signature (BMI, ID3) for that kind of file.
        sample = b"\n" + sample
    import chardet

    name = chardet.detect(sample, include_encodings=_DETECTED.split(), compat_names=False)["encoding"]
    if name is None:
        raise ReadError(
            "the file is binary, not text; check `source.format`, or set `source.encoding` if it is text"
        )
    return "utf-8" if name == "ascii" else name


def _is_mostly_utf8(sample: bytes) -> bool:
    is_whole_file = len(sample) < SAMPLE_BYTES  # Otherwise it may end inside a character.
    text, whole = codecs.utf_8_decode(sample, "ignore", is_whole_file)
    accented = len(text) - len(text.encode("ascii", "ignore"))
    return accented >= whole - len(text.encode())
