"""`--init`: starting a run from another model, whose vocabulary or targets may differ."""

import re

import numpy as np
import torch

from graphgpt.console import say
from graphgpt.data.splits import TEST, TRAIN, own_split
from graphgpt.errors import InputError
from graphgpt.models.encoder import RowNames
from graphgpt.workflows.blueprints.base import Options, with_fixed
from graphgpt.workflows.model import Model
from graphgpt.workflows.provenance import match_nodes, saw_held_out_links
from graphgpt.workflows.tasks.base import Task


def inherit_inputs(options: Options, parent: Model) -> Options:
    """The options, with the parent's way of sampling and tokenizing graphs."""
    tokenizer = parent.tokenizer.options
    usual = tokenizer.model_dump(include={"reindex", "walk", "continuous"})
    if parent.sampler:
        same_task = (
            {"sampler", "depth", "fan_out", "subgraph_size", "smooth", "components"}
            if options.task in (None, parent.sampler.options.task) and not parent.sampler.is_whole
            else set()
        )
        usual |= parent.sampler.options.model_dump(include={"identity", "hints", "ignore", *same_task})
    return with_fixed(options, {"digits": tokenizer.digits}).unless_given(**usual)


def _saw_test_labels(parent: Model, task: Task, nodes: np.ndarray | None, names: set[str]) -> bool:
    if nodes is not None and parent.provenance.parts is not None and task.parts is not None:
        return bool((parent.provenance.parts[nodes[(task.parts == TEST) & (nodes >= 0)]] == TRAIN).any())
    tested = np.setdiff1d(task.graph_hashes("test"), task.graph_hashes("train"))  # a dataset may repeat a graph
    return bool(np.isin(tested, parent.provenance.trained_on(names)).any())


def refuse_leaks(parent: Model, task: Task) -> None:
    """A model that has seen what this task holds out would score too well."""
    theirs, ours, names = parent.sampler, task.sampler, {target.name for target in task.targets}
    nodes = match_nodes(theirs, task.store) if theirs and ours else None
    # Combined sources have their labels named after them, and those without a split were split anew.
    was_combined = {f"{task.store.records.origin}: {name}" for name in names} & parent.provenance.labels
    shown = was_combined | (names & parent.provenance.labels)
    saw_these = bool(shown) and _saw_test_labels(parent, task, nodes, shown)
    if saw_these or (was_combined and own_split(task.store) is None and task.count("test")):
        raise InputError("The --init model was trained on labels that are tested here. Use its data and split options.")
    if theirs is None or ours is None:
        return
    if theirs.options.identity and ours.options.identity and not theirs.store.node_ids.equals(task.store.node_ids):
        raise InputError("The --init model knows other nodes by id than this graph has. Pass --no-identity.")
    if ours.options.task == "edge" and saw_held_out_links(theirs, ours):
        raise InputError(
            "The --init model was trained on edges that are held out here. "
            "Train it on this data with --task edge, and with this run's --split-seed and fractions."
        )
    seen = names & {part for column in theirs.schema.columns for part in (column.name, *column.name.split("+"))}
    if ours.options.task == "node" and nodes is not None and seen:
        raise InputError(
            f"The --init model had every node's {min(seen)!r} as an input. Train it with --ignore {min(seen)}."
        )


def _own_name(name: str) -> str:
    """The same for an objective's parameter whether the objective stands alone or is a part."""
    return re.sub(r"^objective\.parts\.\w+\.", "objective.", name)


def _row_names(model: Model) -> RowNames:
    network = model.network
    owners = {
        "encoder": network.encoder.row_names(model.tokenizer.vocabulary),
        "objective": network.objective.row_names(),
    }
    return {_own_name(f"{owner}.{name}"): rows for owner, names in owners.items() for name, rows in names.items()}


@torch.no_grad()
def carry_weights(parent: Model, model: Model) -> None:
    """Copies the parent's weights. Rows for tokens, slots and targets are matched by name; new ones stay fresh."""
    old_dense, new_dense = (m.tokenizer.coder.dense for m in (parent, model))
    if parent.tokenizer.dense_width and old_dense != new_dense:
        old, new = ([str(c) for columns in dense.values() for c in columns] for dense in (old_dense, new_dense))
        raise InputError(f"The --init model takes the dense attributes {old}, and the data has {new}.")
    weights, fresh = ({_own_name(name): t for name, t in m.network.state_dict().items()} for m in (parent, model))
    old_names, new_names = _row_names(parent), _row_names(model)
    for name, tensor in fresh.items():
        if name in weights and name in new_names:
            place = {row: i for i, row in enumerate(old_names[name])}
            shared = [(i, place[row]) for i, row in enumerate(new_names[name]) if row in place]
            tensor[[i for i, _ in shared]] = weights[name][[i for _, i in shared]]
        elif name in weights and weights[name].shape == tensor.shape:
            tensor.copy_(weights[name])
    tokens = set(model.tokenizer.vocabulary.keys)
    known = len(tokens & set(parent.tokenizer.vocabulary.keys))
    start = "first member of the --init ensemble" if parent.others else "--init model"
    say(f"Starting from the {start}, which knows {known:,} of the {len(tokens):,} tokens")
