"""`--init`: starting a run from another model, whose vocabulary or targets may differ."""

from typing import Any, TypeVar

import torch

from graphgpt.console import say
from graphgpt.data.links import HELD_OUT
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.splits import TEST, TRAIN
from graphgpt.errors import InputError
from graphgpt.models.config import SIZES
from graphgpt.models.token_heads import RowNames
from graphgpt.objectives.tokens import TokenObjective
from graphgpt.options import PretrainOptions, RunOptions, flag
from graphgpt.workflows.model import Model
from graphgpt.workflows.run_folder import saved_split, trained_on
from graphgpt.workflows.task import Task

Options = TypeVar("Options", bound=RunOptions)


def inherit_options(options: Options, parent: Model) -> Options:
    """The options, with the parent's wherever its weights depend on them."""
    config, tokenizer = parent.config, parent.tokenizer.options
    fixed: dict[str, Any] = {
        "size": next((size for size, shape in SIZES.items() if shape == config.shape), None),
        **{name: getattr(config, name) for name in ("stacking", "neighbourhood", "dense_norm")},
        **tokenizer.model_dump(include={"layout", "digits"}),
    }
    for name, value in fixed.items():
        if name in options.model_fields_set and getattr(options, name) not in (None, value):
            has = config.shape if value is None else f"{flag(name)} {value}"
            raise InputError(
                f"The model in {options.init} has {has}, which cannot become "
                f"{getattr(options, name)}. Leave out that option (or the preset that sets it), or --init."
            )
    usual = {
        **{name: getattr(config, name) for name in ("readout", "layer_scale", "max_rows")},
        **tokenizer.model_dump(include={"reindex", "walk", "continuous"}),
    }
    if isinstance(options, PretrainOptions) and isinstance(parent.network.objective, TokenObjective):
        usual["head"] = parent.network.objective.head_kind
    if parent.sampler:
        same_task = (
            {"sampler", "depth", "fan_out", "subgraph_size", "smooth", "components"}
            if options.task in (None, parent.sampler.options.task)
            else set()
        )
        usual |= parent.sampler.options.model_dump(include={"identity", "hints", "ignore", *same_task})
    kept = {name: value for name, value in usual.items() if name not in options.model_fields_set}
    return options.model_copy(update=fixed | kept)


def _saw_held_out_links(theirs: SubgraphSampler, ours: SubgraphSampler) -> bool:
    held_out = [links[:, : max(theirs.link_width, 2)] for name, links in ours.store.links.items() if name in HELD_OUT]
    return any((theirs.find_edges(links) >= 0).any() for links in held_out)


def refuse_leaks(parent: Model, task: Task) -> None:
    """A model that has seen what this task holds out would score too well."""
    names, parts = {target.name for target in task.targets}, saved_split(parent.folder)
    if task.parts is not None and parts is not None and trained_on(parent.folder, task.store):
        same_labels = names & {target.name for target in parent.targets}
        if same_labels and ((parts == TRAIN) & (task.parts == TEST)).any():
            raise InputError("The --init model was trained on labels that are tested here. Use its split options.")
    if parent.sampler is None or task.sampler is None or not parent.sampler.ids.equals(task.sampler.ids):
        return
    if task.sampler.options.task == "edge":
        if _saw_held_out_links(parent.sampler, task.sampler):
            raise InputError(
                "The --init model was trained on edges that are held out here. "
                "Train it with --task edge, and with this run's --split-seed and fractions."
            )
    elif seen := names & {part for c in parent.sampler.schema.columns for part in (c.name, *c.name.split("+"))}:
        raise InputError(
            f"The --init model had every node's {min(seen)!r} as an input. Train it with --ignore {min(seen)}."
        )


def _row_names(model: Model) -> RowNames:
    vocabulary = model.tokenizer.vocabulary

    return {
        "encoder.embedding.tokens.weight": list(vocabulary.keys),
        "encoder.embedding.gates": [slot.key for slot in vocabulary.slots] if model.config.slots > 1 else [""],
        **{f"objective.{name}": rows for name, rows in model.network.objective.row_names().items()},
    }


@torch.no_grad()
def carry_weights(parent: Model, model: Model) -> None:
    """Copies the parent's weights. Rows for tokens, slots and targets are matched by name; new ones stay fresh."""
    old_dense, new_dense = (m.tokenizer.coder.dense for m in (parent, model))
    if parent.config.dense_width and old_dense != new_dense:
        old, new = ([str(c) for columns in dense.values() for c in columns] for dense in (old_dense, new_dense))
        raise InputError(f"The --init model takes the dense attributes {old}, and the data has {new}.")
    weights, old_names, new_names = parent.network.state_dict(), _row_names(parent), _row_names(model)
    for name, tensor in model.network.state_dict().items():
        if name in weights and name in new_names:
            place = {row: i for i, row in enumerate(old_names[name])}
            shared = [(i, place[row]) for i, row in enumerate(new_names[name]) if row in place]
            tensor[[i for i, _ in shared]] = weights[name][[i for _, i in shared]]
        elif name in weights:
            tensor.copy_(weights[name])
    tokens = set(model.tokenizer.vocabulary.keys)
    known = len(tokens & set(parent.tokenizer.vocabulary.keys))
    say(f"Starting from the --init model, which knows {known:,} of the {len(tokens):,} tokens")
