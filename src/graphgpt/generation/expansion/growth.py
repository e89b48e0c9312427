"""Sampling: expand, denoise, keep the positive edges and split the highest nodes, until the size is reached."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from graphgpt.data.examples import chunks_by_size
from graphgpt.data.graphs import Graphs
from graphgpt.data.schema import Schema
from graphgpt.errors import InputError
from graphgpt.generation.expansion.candidates import Expansion
from graphgpt.generation.expansion.coarsening import draw_reduction
from graphgpt.generation.expansion.network import Denoiser, ExpansionConfig
from graphgpt.generation.samples import Samples
from graphgpt.hashing import derive_keys
from graphgpt.models.batch import Batch
from graphgpt.options import DecodingOptions, GenerateOptions

Estimator = Callable[[Tensor, float], Tensor]  # clean values from noisy ones and their noise level
Refiner = Callable[[Expansion, np.ndarray, np.ndarray], np.ndarray]  # values, given reductions and final sizes

MAX_NODES = 20_000
_STEPS, _TEMPERATURE = 16, 0.7
_NODES_AT_ONCE = {"cpu": 1024, "cuda": 65_536}
# In spreads from the mean log noise of training. With the published noise, these are EDM's 80 and 0.002.
_HIGHEST_NOISE, _LOWEST_NOISE = 4.6517, -4.1788
_CHURN, _CHURNED, _CHURN_EXCESS = 40, (0.05, 50), 1.003


def noise_levels(config: ExpansionConfig, steps: int) -> list[float]:
    ends = np.exp(config.noise_mean + config.noise_spread * np.array([_HIGHEST_NOISE, _LOWEST_NOISE]))
    return [*(np.linspace(ends[0] ** (1 / 7), ends[1] ** (1 / 7), steps) ** 7).tolist(), 0.0]


def denoise(estimate: Estimator, noise: Callable[[int], Tensor], sigmas: list[float]) -> Tensor:
    """EDM's stochastic Heun sampler (Karras et al. 2022)."""
    values, churn = sigmas[0] * noise(0), min(_CHURN / (len(sigmas) - 1), 2**0.5 - 1)
    for step, (sigma, lower) in enumerate(pairwise(sigmas), 1):
        raised = sigma * (1 + churn * (_CHURNED[0] <= sigma <= _CHURNED[1]))
        values = values + _CHURN_EXCESS * (raised**2 - sigma**2) ** 0.5 * noise(step)
        slope = (values - estimate(values, raised)) / raised
        if lower:
            ahead = values + (lower - raised) * slope
            slope = (slope + (ahead - estimate(ahead, lower)) / lower) / 2
        values = values + (lower - raised) * slope
    return values


def network_refiner(network: Denoiser, options: DecodingOptions) -> Refiner:
    config, device = network.config, network.node_head.weight.device
    if options.temperature == 0 or (options.temperature and config.denoiser == "edm"):
        raise InputError("For an expansion model, --temperature must be above 0, and needs --denoiser binary.")
    sigmas, temperature = noise_levels(config, options.steps or _STEPS), options.temperature or _TEMPERATURE

    def refine(expansion: Expansion, reductions: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        batch = Batch.of(expansion.inputs(reductions, sizes, config.eigenvectors, config.input_width)).to(device)
        nodes, latest = network.embed_nodes(batch), None

        def estimate(noisy: Tensor, sigma: float) -> Tensor:
            nonlocal latest
            outputs = network.outputs(batch, nodes, noisy, noisy.new_full((len(sizes),), sigma), latest, temperature)
            latest = network.estimate(outputs)
            return latest

        return denoise(estimate, lambda draw: torch.from_numpy(expansion.noise(draw)).to(device), sigmas).cpu().numpy()

    return refine


def plan_sizes(size: int, key: int) -> list[int]:
    """The nodes at each level. Planned from the end, as coarsening would, so that the last step is a usual one."""
    sizes = [size]
    while sizes[-1] > 1:
        sizes.append(sizes[-1] - math.ceil(sizes[-1] * draw_reduction(sizes[-1], derive_keys(key, sizes[-1])[0])))
    return sizes[::-1]


def _highest(values: np.ndarray, owner: np.ndarray, counts: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Whether each value is among that many highest of its graph. `keys` break ties."""
    order, rank = np.lexsort((keys, -values, owner)), np.empty(len(values), np.int64)
    rank[order] = np.arange(len(order)) - np.searchsorted(owner, owner)
    return rank < counts[owner]


def grow(
    plans: Sequence[Sequence[int]], keys: np.ndarray, refine: Refiner, config: ExpansionConfig
) -> Iterator[tuple[np.ndarray, Graphs]]:
    """For each level, the numbers of the graphs that were still growing, and what they became."""
    sizes, growing, children = np.array([plan[-1] for plan in plans]), np.arange(len(plans)), np.ones(len(plans), int)
    graphs = Graphs.build(Schema(), children, 0 * children, np.empty(0, int))
    for level in range(max(map(len, plans))):
        parent = np.repeat(np.arange(len(children)), children)
        expansion = Expansion.of(graphs, parent, derive_keys(keys[growing], level), config.perturbation)
        nodes, owner, count = np.diff(expansion.node_ptr), expansion.owner, len(parent)
        following = np.array([plans[number][: level + 2][-1] for number in growing.tolist()])
        values, ties = refine(expansion, 1 - nodes / following, sizes[growing]), expansion.noise(-1)
        # The candidates multiply with each level, and a poor model that kept them all would exhaust the memory.
        most_edges = 2 * config.most_edges_a_node * sizes[growing]
        is_kept = (values[count:] > 0) & _highest(values[count:], owner[count:], most_edges, ties[count:])
        edges, their_graph = expansion.edges[is_kept], owner[count:][is_kept]
        edge_counts = np.bincount(their_graph, minlength=len(nodes))
        graphs = Graphs.build(Schema(), nodes, edge_counts, edges - expansion.node_ptr[their_graph, None])
        yield growing, graphs

        goes_on = following > nodes
        children = 1 + _highest(values[:count], owner[:count], following - nodes, ties[:count])[goes_on[owner[:count]]]
        growing, graphs = growing[goes_on], graphs.take(np.flatnonzero(goes_on))


def grow_samples(network: Denoiser, sizes: np.ndarray, options: GenerateOptions) -> Iterator[Samples]:
    """A graph of each size, a few at a time. Each depends on the seed and its number alone."""
    if sizes.max() > MAX_NODES:
        raise InputError(f"--nodes {sizes.max():,} is too many: the limit is {MAX_NODES:,}.")
    refine, at_once = network_refiner(network, options), _NODES_AT_ONCE[network.node_head.weight.device.type]
    for numbers in chunks_by_size(sizes, at_once):
        finished, growth, keys = {}, [], derive_keys(options.seed, numbers)
        for growing, graphs in grow(list(map(plan_sizes, sizes[numbers], keys)), keys, refine, network.config):
            if numbers[growing[0]] == 0:
                growth.append(graphs.take(np.arange(1)))
            for place in np.flatnonzero(graphs.node_counts == sizes[numbers[growing]]):
                finished[growing[place]] = graphs.take(np.array([place]))
        yield Samples(Graphs.concatenate([finished[number] for number in range(len(numbers))]), {}, growth=growth)
