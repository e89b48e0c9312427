"""From data and options to a task, with the defaults that depend on the data."""

from typing import TypeVar

from graphgpt.data.links import hold_out_links, link_split_defaults
from graphgpt.data.sampling.defaults import sampler_defaults
from graphgpt.data.sampling.features import model_inputs
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.splits import TRAIN, split_defaults, split_graphs
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError
from graphgpt.options import FinetuneOptions, RunOptions
from graphgpt.workflows.tasks.base import Task, label_and_split
from graphgpt.workflows.tasks.exclusion import exclude
from graphgpt.workflows.tasks.graphs import GraphTask
from graphgpt.workflows.tasks.kind import task_kind
from graphgpt.workflows.tasks.links import LINK, LinkTask
from graphgpt.workflows.tasks.nodes import NodeTask
from graphgpt.workflows.tasks.teacher import find_teacher

Options = TypeVar("Options", bound=RunOptions)


def set_up_task(store: GraphStore, options: Options, device: str) -> tuple[Task, Options]:
    labelled = options if isinstance(options, FinetuneOptions) else None
    kind = task_kind(store, options, bool(labelled and labelled.target))
    options = options.with_defaults(task=kind)
    if options.all_nodes and kind != "node":
        raise InputError("--all-nodes is for --task node.")
    if "whole" in options.sampler and (kind != "node" or not labelled or len(options.sampler) > 1):
        raise InputError("--sampler whole is for fine-tuning on nodes, and cannot be mixed with another.")
    if kind != "graph" and (options.exclude or (labelled and labelled.folds)):
        raise InputError("--exclude and --folds are for collections of graphs.")
    if kind == "edge":
        if labelled and labelled.target:
            raise InputError("--task edge predicts whether two nodes are linked, and takes no --target.")
        if labelled and "metis" in options.sampler:
            raise InputError(
                "METIS parts are cut with the training edges in view, and would give them away. Use --sampler ego."
            )
        options = options.with_defaults(**link_split_defaults(store))
        training = hold_out_links(store, options)
        options = sampler_defaults(training, options, device)
        sampler = SubgraphSampler(model_inputs(training, options), options)
        if labelled:
            return LinkTask(store, sampler, [LINK], labelled.candidates, labelled.balance), options
        return LinkTask(store, sampler, ()), options

    items = len(store.source_rows)
    fractions = (0.1, 0.1) if labelled else (min(0.05, 5000 / items), 0.0)
    if kind == "node" and not labelled:  # the labels' split says nothing about which nodes to pre-train on
        options = options.with_defaults(split="random")
    options = options.with_defaults(**split_defaults(store, options, *fractions))
    targets, labels, parts = (
        label_and_split(store, options)
        if isinstance(options, FinetuneOptions)
        else ([], None, split_graphs(store, options))
    )
    if kind == "graph":
        exclude(store, parts, options.exclude, plain="expansion" in getattr(options, "objective", ()))
        return GraphTask(store, targets, labels, parts), options
    ignore = list(
        dict.fromkeys([*options.ignore, *(target.name for target in targets), *filter(None, [options.split_column])])
    )
    options, teacher = options.model_copy(update={"ignore": ignore}), None
    if labelled and labelled.teacher and labels is not None:
        teacher = find_teacher(store, options, targets, labels, parts)
    if teacher:
        options = options.with_defaults(smooth=teacher.smooth, components=teacher.components)
    if "whole" in options.sampler:
        options = options.with_defaults(batch_size=len(parts) if teacher else int((parts == TRAIN).sum()))
    options = sampler_defaults(store, options, device)
    sampler = SubgraphSampler(model_inputs(store, options), options)
    return NodeTask(store, sampler, targets, labels, parts, teacher), options
