"""Several collections as one, to pre-train on them all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from graphgpt.console import say
from graphgpt.data.graphs import Graphs, offsets
from graphgpt.data.readers.attributes import side_by_side
from graphgpt.data.readers.tables.cells import joined
from graphgpt.data.records import Records
from graphgpt.data.schema import Column, Level
from graphgpt.data.splits import TRAIN, UNUSED, VALID, own_split, random_parts
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError

MISSING = ""  # the category of an item whose source has no such column; a real value is NaN instead
_VALID_SHARE, _MOST_VALID = 0.02, 2000  # of a source without a split, when others have one


def _find(graphs: Graphs, level: Level, name: str) -> Column | None:
    return next((column for column in graphs.schema.columns if (column.level, column.name) == (level, name)), None)


def _values(graphs: Graphs, column: Column) -> np.ndarray:
    return (graphs.real if column.real else graphs.discrete)[column.level][:, graphs.schema.span(column)]


def _coded(graphs: Graphs, level: Level, column: Column | None) -> tuple[Sequence[str], np.ndarray]:
    """Any discrete column as categories and their codes."""
    if column is None:
        return [MISSING], np.zeros((graphs.ptr(level)[-1], 1), np.uint8)
    if column.categories is not None:
        return column.categories, _values(graphs, column)
    numbers, codes = np.unique(_values(graphs, column), return_inverse=True)
    return list(map(str, numbers)), codes.reshape(-1, 1)


def _merge_column(stores: Sequence[GraphStore], level: Level, name: str) -> tuple[Column, list[np.ndarray]]:
    """One column for all the sources, and each source's values in it."""
    found = [(store.graphs, _find(store.graphs, level, name)) for store in stores]
    present = {store.records.origin: column for store, (_, column) in zip(stores, found, strict=True) if column}
    if len({(column.real, column.width) for _, column in found if column}) > 1:
        kinds = ", ".join(f"{column} in {origin}" for origin, column in present.items())
        raise InputError(f"The sources use one name for different attributes: {kinds}. Rename one of them.")
    first = next(iter(present.values()))
    if first.real or all(column == first for _, column in found):
        return first, [
            _values(graphs, column) if column else np.full((graphs.ptr(level)[-1], first.width), np.nan, np.float32)
            for graphs, column in found
        ]
    coded = [_coded(graphs, level, column) for graphs, column in found]
    places = {category: i for i, category in enumerate(dict.fromkeys(c for names, _ in coded for c in names))}
    narrow = np.uint8 if len(places) <= 256 else np.int32
    values = [np.array([places[category] for category in names], narrow)[codes] for names, codes in coded]
    return Column(level, name, categories=tuple(places)), values


def _merge_graphs(stores: Sequence[GraphStore]) -> Graphs:
    names = dict.fromkeys((column.level, column.name) for store in stores for column in store.graphs.schema.columns)
    columns = [_merge_column(stores, level, name) for level, name in names]
    parts = []
    for number, graphs in enumerate(store.graphs for store in stores):
        schema, discrete, real = side_by_side([(column, values[number]) for column, values in columns])
        parts.append(
            replace(graphs, schema=schema, discrete={**graphs.discrete, **discrete}, real={**graphs.real, **real})
        )
    return Graphs.concatenate(parts)


def _merge_parts(stores: Sequence[GraphStore]) -> np.ndarray | None:
    """Each source's own split. Without any, the combination is split as one dataset is."""
    own = [own_split(store) for store in stores]
    if all(parts is None for parts in own):
        return None
    merged = np.concatenate([_small_split(s) if parts is None else parts for s, parts in zip(stores, own, strict=True)])
    if all(store.graphs.schema.is_molecules for store in stores):
        # A molecule that one source holds out must not be learnt from another.
        hashes = np.concatenate([store.content_hashes for store in stores])
        source = np.repeat(np.arange(len(stores)), [len(store) for store in stores])
        before = int((merged == TRAIN).sum())
        for number in range(len(stores)):
            held_out = hashes[(source == number) & (merged >= VALID)]
            merged[(source != number) & (merged == TRAIN) & np.isin(hashes, held_out)] = UNUSED
        if dropped := before - int((merged == TRAIN).sum()):
            say(f"{dropped:,} molecules are not trained on, because another source holds them out")
    return merged


def _small_split(store: GraphStore) -> np.ndarray:
    return random_parts(store.content_hashes, min(_VALID_SHARE, _MOST_VALID / max(len(store), 1)), 0, seed=0)


def _label_table(store: GraphStore, targets: Sequence[str]) -> pa.Table:
    """Named targets are shared between sources. A dataset's own labels stay apart, since many are just `label`."""
    records = store.records
    names = {name: name for name in targets} or {f"{records.origin}: {name}": name for name in store.labels}
    labels = {name: records.text(column) for name, column in names.items() if records.find(column)}
    return pa.table({"source": pa.repeat(records.origin, len(records)), **labels})


def combine(stores: Sequence[GraphStore], targets: Sequence[str] = ()) -> GraphStore:
    """The sources' graphs end to end, with attributes matched by name. A label that a source lacks is a gap."""
    if not stores:
        raise InputError("There is no source to combine.")
    if len(stores) == 1:
        return stores[0]
    for store in stores:
        if store.is_large_graph:
            raise InputError(
                f"{store.records.origin} is one large graph, and only collections of graphs can be combined. "
                "Pre-train on it alone, with --init to go on from another run."
            )
    origins, sizes = [store.records.origin for store in stores], [len(store.records) for store in stores]
    table = pa.concat_tables([_label_table(store, targets) for store in stores], promote_options="default")
    starts = offsets(sizes)[:-1].tolist()
    smiles = [store.smiles for store in stores if store.smiles is not None]
    return GraphStore(
        _merge_graphs(stores),
        Records(" + ".join(origins), table, np.concatenate([store.records.numbers for store in stores])),
        np.concatenate(
            [start + store.source_rows.astype(np.int64) for start, store in zip(starts, stores, strict=True)]
        ),
        {
            start + record: f"in {store.records.origin}, {reason}"
            for start, store in zip(starts, stores, strict=True)
            for record, reason in store.errors.items()
        },
        labels=tuple(table.column_names[1:]),
        parts=_merge_parts(stores),
        smiles=joined(smiles) if len(smiles) == len(stores) else None,
    )
