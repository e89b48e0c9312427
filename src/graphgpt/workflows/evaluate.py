from dataclasses import replace
from typing import Any

import numpy as np
import torch

from graphgpt.console import say, warn
from graphgpt.data.links import hold_out_links, link_split_defaults
from graphgpt.data.records import Records
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.sources import Source, read_source
from graphgpt.data.splits import TRAIN, UNUSED, members, own_split
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target, read_labels
from graphgpt.errors import InputError, quoted
from graphgpt.evaluation.plots import check_picture_format
from graphgpt.files import PathLike
from graphgpt.generation.expansion.objective import Refinement
from graphgpt.objectives.coordinates import MaskedPositions
from graphgpt.options import EvaluateOptions, SplitOptions
from graphgpt.training import ranks
from graphgpt.workflows.blueprints.expansion import plain_graphs
from graphgpt.workflows.generators import require_generator
from graphgpt.workflows.inputs import read_graphs, require_coordinates
from graphgpt.workflows.loading import load
from graphgpt.workflows.model import Model
from graphgpt.workflows.pretrained_scores import pretrained_scores
from graphgpt.workflows.provenance import match_nodes, saw_held_out_links
from graphgpt.workflows.tasks.base import Task, require_node_table
from graphgpt.workflows.tasks.graphs import GraphTask
from graphgpt.workflows.tasks.kind import task_kind
from graphgpt.workflows.tasks.links import LinkTask
from graphgpt.workflows.tasks.nodes import NodeTask


def _link_task(model: Model, sampler: SubgraphSampler, store: GraphStore, options: EvaluateOptions) -> Task:
    """The run's own held-out edges, or for another graph those of its default split."""
    if not model.provenance.is_of(store):
        known, sampler = (
            sampler,
            sampler.for_graph(hold_out_links(store, SplitOptions.parse(link_split_defaults(store)))),
        )
        if saw_held_out_links(known, sampler):
            raise InputError(
                f"The model was trained on edges that {store.records.origin} would test. Evaluate it on its own data, "
                "read with the same options, or score new pairs with `predict`."
            )
    return LinkTask(store, sampler, model.targets, options.candidates)


def _label_columns(targets: list[Target], records: Records, names: list[str]) -> list[Target]:
    """The targets, each named as the column that holds its labels."""
    if names and len(names) != len(targets):
        raise InputError(f"--target needs a column for each of the model's {len(targets)} targets, not {len(names)}.")
    names = names or [target.name for target in targets]
    if missing := [name for name in names if records.find(name) is None]:
        raise InputError(
            f"{records.origin} has no column {quoted(missing[0])}. "
            f"Name the labels with --target. {records.describe_columns()}"
        )
    return [replace(target, name=name) for target, name in zip(targets, names, strict=True)]


def labelled_task(model: Model, store: GraphStore, options: EvaluateOptions) -> Task:
    """With the run's split if these are its data, else the data's own; without either, all is one part."""
    parts = None
    if options.part != "all":
        parts = model.provenance.parts if model.provenance.is_of(store) else own_split(store)
    if parts is None and options.part not in (None, "all"):
        raise InputError(f"{store.records.origin} has no split and did not train this model. Leave out --part.")
    parts = np.full(len(store.source_rows), TRAIN, np.int8) if parts is None else parts.copy()
    if model.targets:
        require_node_table(store)
    labels, columns = None, _label_columns(model.targets, store.records, options.target)
    if columns:
        labels = read_labels(store.records, columns, options.decimal)[store.source_rows]
        parts[np.isnan(labels).all(axis=1)] = UNUSED
    if model.sampler is None:
        return GraphTask(store, model.targets, labels, parts)
    sampler = model.sampler if model.provenance.is_of(store) else model.sampler.for_graph(store)
    return NodeTask(store, sampler, model.targets, labels, parts)


def _count_trained_on(model: Model, task: Task, part: str) -> int:
    seen = model.provenance
    if not isinstance(task, NodeTask) or not model.sampler or not model.targets or seen.parts is None:
        return int(np.isin(task.graph_hashes(part), seen.trained_on(target.name for target in model.targets)).sum())
    numbers, scored = match_nodes(model.sampler, task.store), members(task.parts, part)
    return 0 if numbers is None else int(np.isin(numbers[scored], members(seen.parts, "train")).sum())


def evaluate(model: PathLike | Model, data: Source, **options: Any) -> dict[str, Any]:
    """Scores a model on data. The options are those of `EvaluateOptions`."""
    chosen = EvaluateOptions.parse(options)
    loaded = load(model, chosen.device)
    chosen = loaded.provenance.reading(data, chosen)
    if chosen.num or chosen.plot or chosen.family:
        require_generator(loaded)
    if (chosen.num == 0 and (chosen.plot or chosen.family)) or (chosen.family and loaded.tokenizer.schema.is_molecules):
        raise InputError("--plot and --family need samples (--num), and --family graphs that are not molecules.")
    if chosen.plot:
        check_picture_format(chosen.plot)
    sampler = loaded.sampler
    if loaded.network.objective.find(Refinement):
        store = plain_graphs(read_source(data, chosen))
    else:
        store = read_source(data, chosen, large=True) if sampler else read_graphs(data, chosen, loaded.tokenizer)
    if loaded.network.objective.find(MaskedPositions):
        require_coordinates(store)
    if sampler and task_kind(store, sampler.options) == "edge":
        task = _link_task(loaded, sampler, store, chosen)
    else:
        task = labelled_task(loaded, store, chosen)
    task.fit_limits(loaded.tokenizer, loaded.config.row_limit)
    part = chosen.part or [*filter(task.count, ("test", "valid")), "all"][0]
    if not task.count(part):
        raise InputError(f"{store.records.origin} has nothing to score in the part {part!r}.")
    say(f"Scoring {task.count(part):,} examples (--part {part})")
    if part != "train" and (seen := _count_trained_on(loaded, task, part)):
        warn(f"The model was trained on {seen:,} of them, so the scores are better than on new data.")
    with ranks.together(loaded.network.device):
        inference = loaded.inference(chosen)
        with torch.inference_mode():
            metrics = task.score(inference, part).metrics | {"part": part}
        if isinstance(task, GraphTask) and not loaded.targets:
            metrics |= pretrained_scores(loaded, task, part, chosen)
    return metrics
