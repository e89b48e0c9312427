"""How to sample a large graph, for whatever the user left open."""

from typing import TypeVar

from graphgpt.data.links import relation_column
from graphgpt.data.records import fold
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.store import GraphStore
from graphgpt.errors import InputError, quoted, some
from graphgpt.options import SamplerOptions

Sampling = TypeVar("Sampling", bound=SamplerOptions)

_EDGES_IN_A_SUBGRAPH = {"cpu": 30, "cuda": 100}
_LARGEST_FAN_OUT = 14
_EDGES_TO_LEARN_AN_ID = 25  # for each node


def sampler_defaults(store: GraphStore, options: Sampling, device: str) -> Sampling:
    """Sparse graphs are sampled deep and dense ones shallow, as wide as a budget of edges allows."""
    graph, is_edge_task = store.graphs, options.task == "edge"
    names = {fold(name) for name in (*store.records.names, *(column.name for column in graph.schema.columns))}
    if unknown := [name for name in options.ignore if fold(name) not in names and not getattr(options, "init", None)]:
        raise InputError(
            f"--ignore names {quoted(unknown[0])}, but the attributes are: {some(graph.schema.columns, 20)}."
        )
    degree = 2 * len(graph.edges) / len(store.records)
    is_typed = is_edge_task and relation_column(graph) is not None
    only_tails = "test_tails" in store.links and "test_heads" not in store.links
    options = options.with_defaults(
        depth=[1 if degree >= 8 else 2 if degree >= 3.5 else 3],
        identity=is_edge_task and degree >= 2 * _EDGES_TO_LEARN_AN_ID,
        smooth=0,
        components=0,
        negatives="tail" if only_tails else "local" if is_typed else "global",
        negative_ratio=3 if is_typed else 1,
    )
    if is_edge_task and options.smooth:
        raise InputError("--smooth would carry the edge in question into the features. It is for node tasks only.")
    if options.fan_out or "whole" in options.sampler:
        return options
    if options.identity and is_edge_task and device == "cpu":  # learning ids takes all the examples a CPU can manage
        return options.with_defaults(fan_out=[0])
    fan_out = 1
    while fan_out < _LARGEST_FAN_OUT:
        wider = {"fan_out": [fan_out + 1], "sampler": ["ego"], "identity": False}
        graphs = SubgraphSampler(store, options.model_copy(update=wider)).typical()
        if graphs.edge_counts.mean() > _EDGES_IN_A_SUBGRAPH[device] or (fan_out + 1) ** max(options.depth) > 250:
            break
        fan_out += 1
    return options.with_defaults(fan_out=[fan_out])
