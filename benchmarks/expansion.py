"""An expansion model beside Erdős-Rényi graphs and at twice the size, and how its sampling scales.

python benchmarks/expansion.py quality RUN DATA             also takes a transformer's run
python benchmarks/expansion.py scaling RUN
"""

import argparse
import resource
import time
from multiprocessing import get_context
from pathlib import Path

import networkx as nx

import graphgpt
from graphgpt.data.splits import members
from graphgpt.evaluation.families import belong
from graphgpt.evaluation.graph_statistics import graph_statistics, squared_mmds


def show(name, scores):
    print(name, " ".join(f"{key} {value:.4f}" for key, value in scores.items() if isinstance(value, float)))


def quality(run, data):
    scores, store = graphgpt.evaluate(run, data), graphgpt.load_dataset(data)
    test = store.graphs.take(members(store.parts, "test"))
    sizes = zip(test.node_counts.tolist(), test.edge_counts.tolist(), strict=True)
    random = graphgpt.load_dataset([nx.gnm_random_graph(*size, seed) for seed, size in enumerate(sizes)]).graphs
    show("model:", scores | scores["mmd"])
    show("Erdős-Rényi:", squared_mmds(graph_statistics(random), graph_statistics(test)))
    larger = graphgpt.load(run).generate(len(test), nodes=2 * int(test.node_counts.max()))
    graphs = graphgpt.load_dataset([graph for graph in larger if graph is not None]).graphs
    print(f"validity at twice the size: {belong(graphs, scores['family']).sum() / len(larger):.3f}")


def sampling_cost(run, nodes):
    """Seconds, how far the peak memory rises above that of a small sample, and that peak, in MB."""
    model = graphgpt.load(run)
    model.generate(nodes=200, steps=2)
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    model.generate(nodes=nodes)
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return seconds, (peak - before) / 1e3, peak / 1e3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["quality", "scaling"])
    parser.add_argument("run", type=Path)
    parser.add_argument("data", nargs="?")
    arguments = parser.parse_args()
    if arguments.experiment == "quality":
        quality(arguments.run, arguments.data)
    for nodes in (1024, 4096) if arguments.experiment == "scaling" else ():
        with get_context("spawn").Pool(1) as fresh:
            seconds, rise, peak = fresh.apply(sampling_cost, (arguments.run, nodes))
        print(f"{nodes:,} nodes: {seconds:.1f} s, peak {peak:,.0f} MB, of which {rise:,.0f} MB for this sample")
