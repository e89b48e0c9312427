"""Encoding a weighted graph from its low rank, and streaming the largest preset.

python benchmarks/graphons.py encode
python benchmarks/graphons.py stream [--seconds 60]
"""

import argparse
import resource
import time

import numpy as np
from timing import seconds_per_call

from graphgpt.data.splits import TRAIN, members
from graphgpt.graphons.encodings import encode
from graphgpt.graphons.examples import EncodedPopulation, StudyExamples
from graphgpt.graphons.models import StudyConfig
from graphgpt.graphons.populations import Design, drawn
from graphgpt.options import TransferOptions
from graphgpt.training.feed import Feed

NODES = 4096


def encoding():
    for preset, kind in ("toy", "controlled_fourier"), ("fm", "controlled_fourier"), ("fm", "fourier"):
        options = TransferOptions.parse({"preset": preset, "graphon_type": kind})
        latents = np.random.default_rng(0).random(NODES, np.float32)
        graph = drawn(Design(options, 0.2, 0).graphons(), [0], [NODES], TRAIN, latents, "uniform_value").graph(0)
        matrix, started = graph @ np.eye(NODES) / NODES, time.perf_counter()
        exact = np.linalg.eigh(matrix)[0][: options.k]
        slow = time.perf_counter() - started
        (fast,) = seconds_per_call({"": lambda graph=graph, options=options: encode(graph, options)}, 3, 0.2).values()
        error = np.abs(graph.eigenpairs(options.k, "smallest")[0] - exact).max()
        print(
            f"{preset} {kind}: {fast:.4f} s, dense {slow:.1f} s ({slow / fast:,.0f}x); eigenvalues within {error:.0e}"
        )


def streaming(seconds):
    """Batches as training draws them, for long enough to fill the cache of encodings."""
    options = TransferOptions.parse({"preset": "fm"})
    population = Design(options, 0.2, 0).population()
    config = StudyConfig(options.hidden, options.model, options.input_width, 1 + 2 * options.num_terms)
    examples = StudyExamples(EncodedPopulation(population, options, config), members(population.parts, "train"))
    feed = Feed(examples, lambda sample: int(sample.graphs.node_ptr[-1]), options.batch_size, seed=0)
    started, nodes = time.perf_counter(), []
    while time.perf_counter() - started < seconds:
        nodes += feed(len(nodes))
        if len(nodes) % 100 == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            print(f"{len(nodes) * options.batch_size:,} graphs, {sum(nodes):,} nodes, peak {peak:.2f} GB", flush=True)
    dense = 4 * np.square(population.sizes.astype(float)).sum() / 1e12
    print(f"Of {len(population):,} graphs with {population.sizes.sum():,} nodes, {dense:.1f} TB as float32 matrices")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["encode", "stream"])
    parser.add_argument("--seconds", type=float, default=60)
    arguments = parser.parse_args()
    encoding() if arguments.experiment == "encode" else streaming(arguments.seconds)
