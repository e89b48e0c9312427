from dataclasses import replace
from pathlib import Path
from typing import Any

from graphgpt.console import say
from graphgpt.data.links import hold_out_links, link_split_defaults
from graphgpt.data.sources import Source, read_source
from graphgpt.data.splits import split_defaults, split_graphs
from graphgpt.data.store import MANIFEST, GraphStore
from graphgpt.errors import InputError
from graphgpt.files import PathLike
from graphgpt.options import PrepareOptions, SamplerOptions, SplitOptions
from graphgpt.workflows.tasks.kind import task_kind


def prepare(data: Source, out: PathLike, **options: Any) -> GraphStore:
    """Reads data once into a store that every verb takes, and that needs no RDKit.

    The options are those of `PrepareOptions`. If any concerns the split, the store keeps that split as its own.
    """
    chosen, folder = PrepareOptions.parse(options), Path(out).expanduser()
    is_store = (folder / MANIFEST).exists()
    if is_store and not chosen.overwrite:
        raise InputError(f"{folder} holds a store. Choose another --out, or pass --overwrite.")
    ours = GraphStore.files(folder) if is_store else set()
    if folder.is_file() or set(folder.glob("*")) - ours:
        raise InputError(f"{folder} holds files that are not a store's. Choose another --out.")
    store = read_source(data, chosen, large=chosen.task in ("edge", "node"))
    store.records.report(store.errors, "cannot be read and are skipped")
    if not len(store):
        raise InputError(f"{store.records.origin} has no graph that can be read.")
    splits = chosen.model_fields_set & set(SplitOptions.model_fields)
    if splits and task_kind(store, SamplerOptions(task=chosen.task)) == "edge":
        store = hold_out_links(store, chosen.with_defaults(**link_split_defaults(store)))
    elif splits:
        store = replace(store, parts=split_graphs(store, chosen.with_defaults(**split_defaults(store, chosen))))
    store.save(folder, chosen.overwrite)
    say(f"{store}\nSaved the store in {folder}")
    return GraphStore.open(folder)
