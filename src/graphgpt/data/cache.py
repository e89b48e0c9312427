"""Stores that were made from files, kept under a key of the files' content and the reader's settings."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

from platformdirs import user_cache_path

from graphgpt.console import warn
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError


def cache_folder() -> Path:
    return Path(os.getenv("GRAPHGPT_CACHE") or user_cache_path("graphgpt"))


def _digest(files: Iterable[Path]) -> str:
    digests = hashlib.sha256()
    for file in files:
        with file.open("rb") as stream:
            digests.update(hashlib.file_digest(stream, "sha256").digest())
    return digests.hexdigest()


@cache
def _reader_version() -> str:
    """Changes with our readers and with RDKit, so that no stale store is ever served."""
    return _digest(sorted(Path(__file__).parent.rglob("*.py"))) + "".join(
        package.version for package in distributions(name="rdkit")
    )


def cached(files: list[Path], settings: object, read: Callable[[], GraphStore]) -> GraphStore:
    """What `read` gives, from the cache if these files were read with these settings before."""
    key = repr((_digest(files), [file.name for file in files], settings, _reader_version()))
    folder = cache_folder() / "stores" / hashlib.sha256(key.encode()).hexdigest()[:32]
    if folder.exists():
        try:
            return GraphStore.open(folder)
        except InputError:  # as after a cleaner of old files has been through
            shutil.rmtree(folder, ignore_errors=True)
    store = read()
    try:
        store.save(folder)
    except OSError as error:
        if not folder.exists():  # if it does, another process was faster
            warn(f"Cannot write to the cache ({error}). Set GRAPHGPT_CACHE to a writable folder.")
            return store
    return GraphStore.open(folder)
