"""Scores of generated graphs. Every share is of all samples, the invalid ones included."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np

from graphgpt.data.colours import isomorphism_keys, refine_colours
from graphgpt.data.examples import evenly
from graphgpt.data.graphs import Graphs
from graphgpt.data.structure import skeleton
from graphgpt.evaluation.families import belong, narrowest_family
from graphgpt.evaluation.graph_statistics import graph_statistics, squared_mmds

_MOST_COMPARED = 1000  # the kernel matrices are quadratic


def _coloured(graphs: Graphs, number: int) -> nx.Graph:
    one = graphs.take(np.array([number]))
    graph, (*_, colours) = nx.from_scipy_sparse_array(skeleton(one)), refine_colours(one)
    nx.set_node_attributes(graph, dict(enumerate(colours.tolist())), "colour")
    return graph


def _has_twin(samples: Graphs, number: int, others: Graphs, candidates: np.ndarray) -> bool:
    if not len(candidates):
        return False
    graph = _coloured(samples, number)
    return any(nx.vf2pp_is_isomorphic(graph, _coloured(others, other), "colour") for other in candidates)


def unique_and_novel(samples: Graphs, training: Graphs, trained_on: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each sample is isomorphic to no earlier one, and to none of the graphs `trained_on`."""
    keys, known = isomorphism_keys(samples), isomorphism_keys(training, trained_on)
    is_unique, is_novel = np.zeros((2, len(samples)), bool)
    for number in np.flatnonzero(samples.node_counts).tolist():
        is_unique[number] = not _has_twin(samples, number, samples, np.flatnonzero((keys == keys[number]) & is_unique))
        is_novel[number] = not _has_twin(samples, number, training, trained_on[known == keys[number]])
    return is_unique, is_novel


def score_graphs(
    samples: Graphs,
    data: Graphs,
    trained_on: np.ndarray,
    held_out: np.ndarray,
    family: str | None = None,
    rejected: Sequence[int] = (),
) -> dict[str, Any]:
    """V.U.N., and the squared MMDs from the held-out graphs of `data`, beside those of its training graphs."""
    training, reference = (data.take(evenly(graphs, _MOST_COMPARED)) for graphs in (trained_on, held_out))
    family = family or narrowest_family(training)
    is_valid, (is_unique, is_novel) = belong(samples, family), unique_and_novel(samples, data, trained_on)
    is_valid[list(rejected)] = False
    compared, target = samples.take(evenly(np.arange(len(samples)), _MOST_COMPARED)), graph_statistics(reference)
    mmd, floor = (squared_mmds(graph_statistics(graphs), target) for graphs in (compared, training))
    ratios = [mmd[name] / floor[name] for name in mmd if round(floor[name], 4) > 0]
    shares = {
        "validity": is_valid,
        "uniqueness": is_unique,
        "novelty": is_novel,
        "vun": is_valid & is_unique & is_novel,
    }
    return {
        "family": family,
        **{name: float(flags.mean()) for name, flags in shares.items()},
        "mmd": mmd,
        "mmd_of_training_graphs": floor,
        **({"ratio": float(np.mean(ratios))} if ratios else {}),
    }
