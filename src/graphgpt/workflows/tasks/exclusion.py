"""`--exclude`: keeping another dataset's held-out graphs out of this run's training."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from graphgpt.console import say
from graphgpt.data.colours import isomorphism_keys
from graphgpt.data.sources import read_source
from graphgpt.data.splits import TRAIN, UNUSED, members, own_split
from graphgpt.data.store import GraphStore
from graphgpt.data.structure import largest_components
from graphgpt.errors import InputError


def exclude(store: GraphStore, parts: np.ndarray, sources: Sequence[Path], plain: bool = False) -> None:
    """Changes `parts`. Of a source without a split of its own, any graph may be held out later, so all are.

    With `plain`, the store holds bare largest components, and theirs are compared.
    """
    if not sources:
        return
    used = members(parts, "all")
    keys = isomorphism_keys(store.graphs, used)
    for source in sources:
        other = read_source(source, like=None if plain else store.graphs.schema)
        graphs = largest_components(other.graphs) if plain else other.graphs
        if other.is_large_graph or graphs.schema != store.graphs.schema:
            raise InputError(f"--exclude {source} is not a collection with the attributes of {store.records.origin}.")
        theirs = own_split(other)
        held_out = None if theirs is None else np.flatnonzero(theirs != TRAIN)
        shared = used[np.isin(keys, isomorphism_keys(graphs, held_out))]
        parts[shared] = UNUSED
        say(f"Leaving out {len(shared):,} graphs that {source} {'has' if theirs is None else 'holds out'}")
