"""Which graphs are for training, validation and the test."""

import numpy as np
import pyarrow as pa

from graphgpt.data.records import fold
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.options import SplitOptions

TRAIN, VALID, TEST, UNUSED = 0, 1, 2, -1
PARTS = {"train": TRAIN, "valid": VALID, "test": TEST}
_SPELLINGS = {**PARTS, "training": TRAIN, "val": VALID, "validation": VALID, "dev": VALID, "testing": TEST}


def members(parts: np.ndarray, part: str) -> np.ndarray:
    """The graphs or nodes of a part, or of "all"."""
    return np.flatnonzero(parts != UNUSED if part == "all" else parts == PARTS[part])


def own_split(store: GraphStore, column: str | None = None) -> np.ndarray | None:
    """The split that came with the data, if there is one."""
    if column is None and store.parts is not None:
        return np.array(store.parts)
    column = column or store.records.find("split")
    if column is None:
        return None
    cells, which = store.records.distinct(column)
    parts = np.array([_SPELLINGS.get(fold(cell), UNUSED) for cell in cells], np.int8)[which[store.source_rows]]
    if (parts == UNUSED).any():
        unknown = store.records.describe_cells(column, store.source_rows[parts == UNUSED])
        raise InputError(
            f"{store.records.origin}: column {column!r} must say train, valid or test, unlike {unknown}. "
            "Correct it, or pass over it with --split random (in evaluate: --part all)."
        )
    return parts


def split_defaults(
    store: GraphStore, options: SplitOptions, valid: float = 0.1, test: float = 0.1
) -> dict[str, object]:
    has_own = options.split_column or store.parts is not None or store.records.find("split")
    split = "official" if has_own else "random"
    return {"split": split, "valid_fraction": valid, "test_fraction": test}


def split_graphs(store: GraphStore, options: SplitOptions, eligible: np.ndarray | None = None) -> np.ndarray:
    """A part for each graph, and `UNUSED` for all but the `eligible` ones. The fractions must be set."""
    parts = _split(store, options, eligible)
    valid = np.random.default_rng(options.split_seed).permutation(members(parts, "valid"))
    parts[valid[: round(options.train_on_valid * len(valid))]] = TRAIN
    return parts


def _split(store: GraphStore, options: SplitOptions, eligible: np.ndarray | None) -> np.ndarray:
    eligible = np.arange(len(store.source_rows)) if eligible is None else eligible
    parts = np.full(len(store.source_rows), UNUSED, np.int8)
    if options.split == "official":
        own = own_split(store, options.split_column)
        if own is None:
            raise InputError(f"{store.records.origin} has no split. Use --split-column, or another --split.")
        parts[eligible] = own[eligible]
        return parts
    if options.split_column:
        raise InputError(f"--split-column and --split {options.split} contradict each other. Give only one.")
    valid, test = options.valid_fraction or 0.0, options.test_fraction or 0.0
    if options.split == "scaffold":
        parts[eligible] = _largest_groups_first(_scaffolds(store, eligible), valid, test)
    else:
        parts[eligible] = random_parts(_copies(store, eligible), valid, test, options.split_seed)
    return parts


def _copies(store: GraphStore, graphs: np.ndarray) -> np.ndarray:
    """Copies of a molecule stay together: one in training would give away another in the test."""
    return store.content_hashes[graphs] if store.graphs.schema.is_molecules else graphs


def cross_validation(store: GraphStore, parts: np.ndarray, folds: int, options: SplitOptions) -> list[np.ndarray]:
    """That many splits with the same test part, in which each other graph validates once."""
    from sklearn.model_selection import GroupKFold

    pool = np.flatnonzero((parts == TRAIN) | (parts == VALID))
    groups = _scaffolds(store, pool) if options.split == "scaffold" else _copies(store, pool)
    if (count := len(np.unique(groups))) < folds:
        raise InputError(f"--folds {folds} is more than the {count} distinct graphs or scaffolds that there are.")
    # Without shuffling, the largest groups are dealt first, which evens out the folds of scaffolds.
    seed = {} if options.split == "scaffold" else {"shuffle": True, "random_state": options.split_seed % 2**32}
    splits = []
    for training, validating in GroupKFold(folds, **seed).split(pool, groups=groups):
        splits.append(parts.copy())
        splits[-1][pool[training]], splits[-1][pool[validating]] = TRAIN, VALID
    return splits


def random_parts(groups: np.ndarray, valid: float, test: float, seed: int) -> np.ndarray:
    """Holds out those shares of the distinct values in `groups`."""
    distinct, group = np.unique(groups, return_inverse=True)
    place = np.random.default_rng(seed).permutation(len(distinct))[group]
    tests, valids = round(test * len(distinct)), round(valid * len(distinct))
    return np.select([place < tests, place < tests + valids], [TEST, VALID], TRAIN).astype(np.int8)


def _scaffolds(store: GraphStore, graphs: np.ndarray) -> np.ndarray:
    if store.smiles is None:
        raise InputError(f"--split scaffold needs molecules with SMILES, and {store.records.origin} has none.")
    from graphgpt.data.molecules.stores import murcko_scaffolds

    return pa.array(murcko_scaffolds(store.smiles.take(graphs).to_pylist())).dictionary_encode().indices.to_numpy()


def _largest_groups_first(group: np.ndarray, valid: float, test: float) -> np.ndarray:
    """OGB's rule: each group goes to the first part with room for it, so rare scaffolds are held out."""
    _, first, sizes = np.unique(group, return_index=True, return_counts=True)
    part = np.empty(len(sizes), np.int8)
    trains = valids = 0
    for candidate in np.lexsort((-first, -sizes)):
        size = sizes[candidate]
        if trains + size <= round((1 - valid - test) * len(group), 6):
            part[candidate], trains = TRAIN, trains + size
        elif trains + valids + size <= round((1 - test) * len(group), 6):
            part[candidate], valids = VALID, valids + size
        else:
            part[candidate] = TEST
    return part[group]
