"""What a reader changed or left out. The notes are kept with a cached store, so every run tells them."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path

from graphgpt.console import say
from graphgpt.data.cache import cached
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError

_held: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def note(message: str) -> None:
    held = _held.get()
    (say if held is None else held.append)(message)


@contextmanager
def held_notes() -> Iterator[list[str]]:
    """Collects the notes instead of telling them."""
    notes: list[str] = []
    token = _held.set(notes)
    try:
        yield notes
    finally:
        _held.reset(token)


def cached_with_notes(files: list[Path], settings: object, read: Callable[[], GraphStore]) -> GraphStore:
    def read_and_keep_notes() -> GraphStore:
        try:
            with held_notes() as notes:
                store = read()
        except InputError:
            for message in dict.fromkeys(notes):  # they may explain it
                say(message)
            raise
        table = store.records.table.replace_schema_metadata({"notes": json.dumps(list(dict.fromkeys(notes)))})
        return replace(store, records=replace(store.records, table=table))

    store = cached(files, settings, read_and_keep_notes)
    for message in json.loads((store.records.table.schema.metadata or {}).get(b"notes", "[]")):
        say(message)
    return store
