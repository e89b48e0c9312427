from pathlib import Path
from typing import Any

import numpy as np

from graphgpt.console import say
from graphgpt.data.sources import Source
from graphgpt.data.splits import PARTS, UNUSED, own_split
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import read_labels
from graphgpt.errors import InputError
from graphgpt.files import PathLike, read_json
from graphgpt.options import EvaluateOptions
from graphgpt.workflows.graph_task import GraphTask
from graphgpt.workflows.model import Model, accept, load
from graphgpt.workflows.scoring import RUN, SPLIT


def _known_split(folder: Path | None, store: GraphStore) -> np.ndarray | None:
    """The split of the run, if these are its graphs; else the data's own, if it has one."""
    if folder and (folder / SPLIT).exists() and read_json(folder / RUN)["data"]["graphs"] == store.fingerprint:
        return np.load(folder / SPLIT)
    return own_split(store)


def evaluate(model: PathLike | Model, data: Source, **options: Any) -> dict[str, Any]:
    """Scores a model on data. The options are those of `EvaluateOptions`."""
    chosen = EvaluateOptions.parse(options)
    loaded = load(model, chosen.device)
    store = loaded.read(data, chosen)
    usable, _ = accept(store, loaded.tokenizer, loaded.config.max_rows, "are not scored")
    labels = None
    if loaded.targets:
        labels = read_labels(store.records, loaded.targets, chosen.decimal)[store.source_rows]
        usable = usable[~np.isnan(labels[usable]).all(axis=1)]

    known = None if chosen.part == "all" else _known_split(loaded.folder, store)
    held_out = [part for part in ("test", "valid") if known is not None and (known == PARTS[part]).any()]
    part = chosen.part or [*held_out, "all"][0]
    if known is None and part != "all":
        raise InputError(f"{store.records.origin} has no split and did not train this model. Leave out --part.")
    parts = np.full(len(store), UNUSED, np.int8)
    parts[usable] = 0 if known is None or part == "all" else known[usable]
    examples = GraphTask(store, parts, loaded.targets, labels).held_out(part, seed=chosen.seed)
    if not len(examples.keys):
        raise InputError(f"{store.records.origin} has nothing to score in the part {part!r}.")
    say(f"Scoring {len(examples.keys):,} of {len(store):,} graphs (--part {part})")
    return examples.score(loaded, chosen.walks or loaded.walks, chosen.precision)[0] | {"part": part}
