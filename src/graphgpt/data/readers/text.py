"""Files to bytes and text, whatever their compression and encoding, and within the limits on size."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from graphgpt.data.readers.notes import note
from graphgpt.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_LINE = 2**22  # characters in a line or a cell of a table
_MOST_GROWTH, _ANY_GROWTH_UP_TO = 500, 2**27  # in unpacking; tables grow about fivefold, and zeros a thousandfold
_BLOCK = 2**21
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # UTF-16 needs its mark: without one, any even run of ASCII could be it
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def _unpacked_name(path: Path) -> Path:
    return Path(path.stem) if path.suffix.lower() in _OPENERS else path


def format_of(path: Path) -> str:
    """The file's extension, in lower case and without that of its compression."""
    return _unpacked_name(path).suffix.lower()


def bare_name(path: Path) -> str:
    """The file's name without its extension and that of its compression."""
    return _unpacked_name(path).stem


def check_size(path: object, size: int, packed_size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES >> 30} GiB. Split it into several files.")
    if size > max(_ANY_GROWTH_UP_TO, _MOST_GROWTH * packed_size):
        raise InputError(
            f"{path} unpacks to more than {_ANY_GROWTH_UP_TO >> 20} MiB and {_MOST_GROWTH} times its size, as no real "
            "data does. If it is real, save it without compression."
        )


@contextmanager
def _open(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The unpacked stream, and the file under it."""
    try:
        with path.open("rb") as file, _OPENERS.get(path.suffix.lower(), nullcontext)(file) as stream:
            check_size(path, *[path.stat().st_size] * 2)
            yield stream, file
    except UNREADABLE as error:
        raise InputError(f"Cannot read {path}: {error}. If it was cut short, copy it again.") from error


def _survey(path: Path) -> bytes:
    """Checks the size before any memory is spent. Returns the first block that is not all ASCII, if there is one."""
    telling = b""
    with _open(path) as (stream, file):
        while block := stream.read(_BLOCK):
            check_size(path, stream.tell(), file.tell())
            if not telling and not block.isascii():
                telling = block + stream.readline(4 * MAX_LINE)  # so that it does not end inside a character
                telling = telling.removesuffix(b"\n" if len(telling) % 2 else b"")  # which in UTF-16 has two bytes
    return telling


def read_bytes(path: Path) -> bytes:
    if path.suffix.lower() in _OPENERS:
        _survey(path)
    with _open(path) as (stream, _):
        return stream.read()


def _not_text(path: Path) -> InputError:
    return InputError(f"{path} is not text in UTF-8, UTF-16 with its mark, or Windows-1252. Save it as UTF-8.")


def _pieces(path: Path, longest_line: int) -> Iterator[str]:
    # SMILES look like noise to the detector, so no amount of noise may rule an encoding out.
    matches = charset_normalizer.from_bytes(
        _survey(path), cp_isolation=_ENCODINGS, threshold=10.0, preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)  # valid UTF-8 is UTF-8
    if match is None:
        raise _not_text(path)
    if match.encoding == "cp1252":
        note(f"{path.name} is not UTF-8, and is read as Windows-1252")
    with _open(path) as (stream, _):
        text = io.TextIOWrapper(stream, "utf_8_sig" if match.encoding == "utf_8" else match.encoding)
        try:
            while piece := text.read(_BLOCK) + text.readline(longest_line + 1):
                if "\0" in piece:
                    raise _not_text(path)
                yield piece
        except UnicodeError:
            raise _not_text(path) from None


def read_text(path: Path) -> str:
    """The text, with every line ending in `\\n` alone."""
    return "".join(_pieces(path, 0))


def text_pieces(path: Path) -> Iterator[str]:
    """As `read_text`, a few megabytes of whole lines at a time."""
    for piece in _pieces(path, MAX_LINE):
        if len(piece.removesuffix("\n")) - piece.rfind("\n", 0, _BLOCK) - 1 > MAX_LINE:
            raise InputError(
                f"{path} has a line of more than {MAX_LINE:,} characters. It should have one for each row."
            )
        yield piece


def text_lines(path: Path) -> Iterator[str]:
    return (line for piece in text_pieces(path) for line in piece.removesuffix("\n").split("\n"))
