"""Whether data is for a graph, edge or node task."""

from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.options import SamplerOptions


def task_kind(store: GraphStore, options: SamplerOptions, has_target: bool = False) -> str:
    usual = (
        "graph" if not store.is_large_graph else "node" if has_target or (store.labels and not store.links) else "edge"
    )
    kind, origin = options.task or usual, store.records.origin
    if store.is_large_graph and kind == "graph":
        raise InputError(f"{origin} is one large graph. Choose --task edge or --task node.")
    if not store.is_large_graph and kind != "graph":
        raise InputError(f"--task {kind} needs one large graph, and {origin} is a collection of {len(store):,}.")
    return kind
