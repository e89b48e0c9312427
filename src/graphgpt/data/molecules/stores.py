"""Many molecules at once, on every core."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from graphgpt.console import progress
from graphgpt.data.graphs import Graphs
from graphgpt.data.molecules.features import Featurised, featurise, scaffolds
from graphgpt.data.molecules.parsing import Parser
from graphgpt.data.records import Records
from graphgpt.data.schema import MOLECULES
from graphgpt.data.store import GraphStore

T = TypeVar("T")
_CHUNK = 250
_PARALLEL_FROM = 2500  # below this, starting workers costs more than it saves


def _in_chunks(description: str, work: Callable[..., T], items: Sequence[Any], *arguments: Any) -> Iterator[T]:
    chunks = (items[start : start + _CHUNK] for start in range(0, len(items), _CHUNK))
    results = (work(chunk, *arguments) for chunk in chunks)
    if len(items) >= _PARALLEL_FROM:
        from joblib import Parallel, delayed

        results = Parallel(n_jobs=-1, return_as="generator")(delayed(work)(chunk, *arguments) for chunk in chunks)
    with progress(description, len(items)) as advance:
        for result in results:
            yield result
            advance(_CHUNK)


def _graphs(molecules: Featurised) -> Graphs:
    return Graphs.build(
        MOLECULES,
        molecules.atom_counts,
        molecules.bond_counts,
        molecules.ends,
        discrete={"node": molecules.atoms, "edge": molecules.bonds},
        positions=molecules.positions,
    )


def molecule_store(items: Sequence[Any], parse: Parser, records: Records, as_written: bool = False) -> GraphStore:
    """The graphs of `items`, one for each record that can be read. `as_written` keeps the order of the atoms."""
    graphs, smiles, errors = [], [], {}
    for number, chunk in enumerate(_in_chunks("Reading molecules", featurise, items, parse, as_written)):
        graphs.append(_graphs(chunk))
        smiles.append(pa.array(chunk.smiles, pa.string()))
        errors.update({number * _CHUNK + item: reason for item, reason in chunk.errors.items()})
    source_rows = np.delete(np.arange(len(items)), list(errors))
    return GraphStore(Graphs.concatenate(graphs), records, source_rows, errors, smiles=pa.chunked_array(smiles))


def murcko_scaffolds(smiles: Sequence[str]) -> list[str]:
    return [scaffold for chunk in _in_chunks("Finding scaffolds", scaffolds, smiles) for scaffold in chunk]
