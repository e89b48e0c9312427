"""Files to bytes and text, whatever their compression and encoding."""

import lzma
import zipfile
import zlib
from pathlib import Path

import charset_normalizer
import fsspec

from graphgpt.errors import InputError

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz"}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # UTF-16 needs its mark: without one, any even run of ASCII could be it
MAX_BYTES = 4 * 2**30
UNREADABLE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def format_of(path: Path) -> str:
    """The file's extension, in lower case and without that of its compression."""
    return (Path(path.stem) if path.suffix.lower() in _COMPRESSIONS else path).suffix.lower()


def read_bytes(path: Path) -> bytes:
    content = bytearray()
    try:
        with fsspec.filesystem("file").open(path, compression=_COMPRESSIONS.get(path.suffix.lower())) as stream:
            while len(content) <= MAX_BYTES and (piece := stream.read(2**24)):
                content += piece
    except UNREADABLE as error:
        raise InputError(f"Cannot read {path}: {error}. If it was cut short, copy it again.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} holds more than {MAX_BYTES >> 30} GiB. Split it into several files.")
    return bytes(content)


def read_text(path: Path) -> str:
    # SMILES look like noise to the detector, so no amount of noise may rule an encoding out.
    match = charset_normalizer.from_bytes(read_bytes(path), cp_isolation=_ENCODINGS, threshold=10.0).best()
    if match is None or "\0" in str(match):
        raise InputError(f"{path} is not text in UTF-8, UTF-16 with its mark, or Windows-1252. Save it as UTF-8.")
    return str(match)


def read_lines(path: Path) -> str:
    """The text, with every line ending in `\\n` alone."""
    return read_text(path).replace("\r\n", "\n").replace("\r", "\n")


def bare_name(path: Path) -> str:
    """The file's name without its extension and that of its compression."""
    return (Path(path.stem) if path.suffix.lower() in _COMPRESSIONS else path).stem
