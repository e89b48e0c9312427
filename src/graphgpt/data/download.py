"""Named datasets, fetched once into the cache. A dataset's folder appears whole or not at all."""

import os
import urllib.request
import zipfile
from collections.abc import Callable, Sequence
from http.client import HTTPException
from pathlib import Path

from graphgpt.console import progress, say
from graphgpt.data.cache import cache_folder
from graphgpt.data.readers.limits import MAX_UNPACKED_BYTES, check_archive, check_count
from graphgpt.data.readers.text import UNREADABLE
from graphgpt.errors import InputError, quoted
from graphgpt.files import atomically

_TIMEOUT = 60  # seconds of silence
_WRONG_FILE = "No known dataset is that large, so check the address."


def _fetch(url: str, file: Path) -> None:
    say(f"Downloading {url}")
    with urllib.request.urlopen(url, timeout=_TIMEOUT) as response, file.open("wb") as stream:
        size = int(response.headers.get("Content-Length", 0))
        check_count(url, size, MAX_UNPACKED_BYTES, "bytes", _WRONG_FILE)
        with progress(file.name, size) as advance:
            while piece := response.read(2**20):
                advance(stream.write(piece))
                check_count(url, stream.tell(), MAX_UNPACKED_BYTES, "bytes or more", _WRONG_FILE)
        if stream.tell() < size:
            raise EOFError(f"only {stream.tell():,} of {size:,} bytes arrived")


def _unpack(file: Path) -> None:
    folder = file.parent.resolve()
    with zipfile.ZipFile(file) as archive:
        check_archive(file.name, archive)
        for member in archive.namelist():
            if not (folder / member).resolve().is_relative_to(folder):
                raise zipfile.BadZipFile(f"its member {quoted(member)} lies outside its folder")
        archive.extractall(folder)
    file.unlink()


def _download(url: str, folder: Path) -> None:
    file = folder / url.rpartition("/")[2]
    if mirror := os.getenv("GRAPHGPT_MIRROR"):
        url = f"{mirror.rstrip('/')}/{file.name}"
    try:
        _fetch(url, file)
        if file.suffix == ".zip":
            _unpack(file)
    except InputError:
        raise
    except (*UNREADABLE, HTTPException, ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot download {url}: {error}. Try again, set GRAPHGPT_MIRROR to another address, "
            "or fetch the dataset yourself and name its folder."
        ) from error


def downloaded(name: str, urls: Sequence[str], check: Callable[[Path], object]) -> Path:
    """The folder with these files, zips unpacked. A new one is kept only if `check` accepts it."""
    folder = cache_folder() / "downloads" / name
    if folder.exists():
        return folder
    try:
        with atomically(folder) as scratch:
            scratch.mkdir()
            for url in urls:
                _download(url, scratch)
            check(scratch)
    except OSError as error:
        if not folder.exists():  # if it does, another process was faster
            raise InputError(f"Cannot write {folder} ({error}). Set GRAPHGPT_CACHE to a writable folder.") from error
    return folder
