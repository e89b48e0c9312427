"""The labelled graphs of a study, each made only when it is asked for."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from graphgpt.data.graphons import FourierGraphon, Graphon, fourier_family
from graphgpt.data.graphs import Graphs, offsets
from graphgpt.data.integrity import read_arrays
from graphgpt.data.splits import TEST, TRAIN, VALID
from graphgpt.data.structure import skeleton_of
from graphgpt.errors import InputError
from graphgpt.files import atomically
from graphgpt.graphons.estimation import estimate_graphon
from graphgpt.graphons.operators import Edges, LowRank, Operator
from graphgpt.options import DatasetOptions

VALID_SHARE = 0.2
_FAMILY, _TRAINING, _TESTING, _MERGING, _PERTURBING = range(5)  # streams of the seed


@dataclass(frozen=True, eq=False)
class Population:
    sizes: np.ndarray
    labels: np.ndarray
    parts: np.ndarray
    graph: Callable[[int], Operator]
    graphon: Callable[[int], Graphon | None] = lambda number: None  # that it was drawn from, if that is known

    def __len__(self) -> int:
        return len(self.sizes)

    def __add__(self, other: "Population") -> "Population":
        def home(number: int) -> tuple[Population, int]:
            return (self, number) if number < len(self) else (other, number - len(self))

        return Population(
            np.r_[self.sizes, other.sizes],
            np.r_[self.labels, other.labels],
            np.r_[self.parts, other.parts],
            graph=lambda number: home(number)[0].graph(home(number)[1]),
            graphon=lambda number: home(number)[0].graphon(home(number)[1]),
        )


def observed(graphs: Graphs, labels: np.ndarray, parts: np.ndarray) -> Population:
    return Population(graphs.node_counts, labels, parts, lambda number: Edges(skeleton_of(graphs, number)))


def allocate(budget: int, sizes: Sequence[int], large_share: float) -> list[int]:
    """The sizes of one class's training graphs. Each half of `sizes` takes turns until the next would not fit."""
    small, chosen = round((1 - large_share) * budget), []
    for left, group in (small, sizes[:2]), (budget - small, sizes[2:4]):
        for size in cycle(group):
            if size > left:
                break
            chosen.append(size)
            left -= size
    return chosen


def draw_latents(sizes: np.ndarray, sampling: str, rng: np.random.Generator) -> np.ndarray:
    if sampling == "bin_value":
        return np.concatenate([np.empty(0, np.float32), *(np.arange(n, dtype=np.float32) / n for n in sizes.tolist())])
    return rng.random(sizes.sum(), np.float32)


def drawn(
    graphons: Sequence[Graphon], labels: np.ndarray, sizes: np.ndarray, part: int, latents: np.ndarray, sampling: str
) -> Population:
    """Graphs of these classes' graphons, at these positions."""
    ptr = offsets(sizes)

    def graph(number: int) -> Operator:
        graphon, own = graphons[labels[number]], latents[ptr[number] : ptr[number + 1]]
        if sampling != "uniform_bernoulli":
            return LowRank(graphon.eigenfunctions(own), graphon.eigenvalues)
        edges = graphon.draw_edges(own, np.random.default_rng(own.view(np.uint32)))
        return Edges(csr_array((np.ones(edges.size), (edges.ravel(), edges[:, ::-1].ravel())), (len(own),) * 2))

    return Population(sizes, labels, np.full(len(sizes), part, np.int8), graph, lambda number: graphons[labels[number]])


@dataclass(frozen=True)
class Design:
    """One synthetic dataset. Its graphons and test graphs do not depend on `large_share`."""

    options: DatasetOptions
    large_share: float
    seed: int

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])

    def graphons(self) -> list[FourierGraphon]:
        own = self.options
        shape = own.num_classes, own.num_terms, own.rho, own.coeff_scale
        return fourier_family(own.graphon_type, *shape, self._rng(_FAMILY))

    def class_sizes(self) -> tuple[list[int], list[int]]:
        """Of one class: the training and validation graphs, and the test graphs."""
        own = self.options
        training = allocate(own.total_budget, own.train_sizes, self.large_share)
        if len(training) < 2:
            raise InputError(
                f"--total-budget {own.total_budget:,} gives a class {len(training)} graph(s) at --lambda-mix "
                f"{self.large_share:g}, and training and validation need two. Raise it, or lower --train-sizes."
            )
        return training, np.repeat(sorted({*own.train_sizes, *own.test_sizes}), own.per_class_test).tolist()

    def cache_file(self, folder: Path) -> Path:
        settings = json.dumps(self.options.only(DatasetOptions) | {"lambda_mix": self.large_share}, sort_keys=True)
        count = sum(map(len, self.class_sizes())) * self.options.num_classes
        digest = hashlib.sha1(settings.encode()).hexdigest()[:10]
        return folder / f"graphs{count}_lambda_{decimal(self.large_share)}_seed{self.seed}_{digest}.npz"

    def _read_latents(self, path: Path) -> list[np.ndarray]:
        remedy = "Fill it again with `transfer cache --overwrite`."
        saved = list(read_arrays(path, {"training": ("f", 1), "test": ("f", 1)}, remedy).values())
        for latents, sizes in zip(saved, self.class_sizes(), strict=True):
            count = sum(sizes) * self.options.num_classes
            if latents.dtype != np.float32 or len(latents) != count or not 0 <= latents.min() <= latents.max() < 1:
                raise InputError(f"{path} is damaged: it lacks {count:,} float32 positions in [0, 1). {remedy}")
        return saved

    def latents(self, cache: Path | None, overwrite: bool = False) -> list[np.ndarray]:
        """Of the training and the test graphs. With a `cache` folder they are read from it, or else put there."""
        path = cache and self.cache_file(cache.expanduser())
        if path and path.exists() and not overwrite:
            return self._read_latents(path)
        training, test = (
            draw_latents(np.tile(sizes, self.options.num_classes), self.options.sampling_mode, self._rng(stream))
            for sizes, stream in zip(self.class_sizes(), (_TRAINING, _TESTING), strict=True)
        )
        if path:
            with atomically(path) as scratch, scratch.open("wb") as stream:
                np.savez(stream, training=training, test=test)
        return [training, test]

    def _classes(self, graphons: Sequence[Graphon], sizes: list[int], part: int, latents: np.ndarray) -> Population:
        labels = np.arange(len(graphons)).repeat(len(sizes))
        return drawn(graphons, labels, np.tile(sizes, len(graphons)), part, latents, self.options.sampling_mode)

    def population(self, cache: Path | None = None) -> Population:
        halves = zip(self.class_sizes(), (TRAIN, TEST), self.latents(cache), strict=True)
        training, test = (self._classes(self.graphons(), *half) for half in halves)
        # Validation takes its share of every class, so that none is left without a training graph.
        each, rng = len(training) // self.options.num_classes, self._rng(_TRAINING)
        turn = np.concatenate([rng.permutation(each) for _ in range(self.options.num_classes)])
        return replace(training, parts=np.where(turn < max(round(VALID_SHARE * each), 1), VALID, TRAIN)) + test

    def perturbed_test(self, level: float, most_distance: float) -> tuple[Population, np.ndarray]:
        """The test graphs, of which a random half comes from moved graphons, and each one's L2 distance from its own.

        Level 1 is as far as `most_distance` and the range of W allow.
        """
        graphons, sizes, rng = self.graphons(), self.class_sizes()[1], self._rng(_PERTURBING)
        directions = rng.normal(size=(len(graphons), 2 * self.options.num_terms))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        headroom = np.array([graphon.headroom for graphon in graphons])
        reach = level * np.minimum(most_distance, headroom / np.abs(directions).sum(1))
        steps = np.pad(reach[:, None] * directions, ((0, 0), (1, 0)))  # the density stays
        moved = [FourierGraphon(graphon.eigenvalues + step) for graphon, step in zip(graphons, steps, strict=True)]
        latents = draw_latents(np.tile(sizes, len(graphons)), self.options.sampling_mode, self._rng(_TESTING))
        plain, other = (self._classes(own, sizes, TEST, latents) for own in (graphons, moved))
        is_moved = rng.permutation(len(plain)) < len(plain) / 2
        mixed = replace(
            plain,
            graph=lambda number: (other if is_moved[number] else plain).graph(number),
            graphon=lambda number: (other if is_moved[number] else plain).graphon(number),
        )
        return mixed, np.where(is_moved, reach[plain.labels], np.nan)


def merged(
    population: Population, method: str, counts: np.ndarray, sizes: Sequence[int], sampling: str, seed: int
) -> Population:
    """For each class, that many new training graphs from the graphon that its own suggest, of these sizes in turn."""
    is_needed = (population.parts == TRAIN) & (counts[population.labels] > 0)
    classes = (np.flatnonzero(is_needed & (population.labels == label)).tolist() for label in range(len(counts)))
    graphons = [estimate_graphon(map(population.graph, graphs), method) for graphs in classes]
    new_sizes = np.concatenate([np.resize(sizes, count) for count in counts])
    latents = draw_latents(new_sizes, sampling, np.random.default_rng([seed, _MERGING]))
    return drawn(graphons, np.arange(len(counts)).repeat(counts), new_sizes, TRAIN, latents, sampling)


def decimal(number: float, places: int = 2) -> str:
    """As file names have it: 0p30, with more places only where the number needs them."""
    return np.format_float_positional(number, min_digits=places).replace(".", "p")
