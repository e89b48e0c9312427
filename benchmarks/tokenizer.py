"""`encode_batch` on one core beside the NetworkX walk alone, and its growth with the size of a graph.

python benchmarks/tokenizer.py [DATA ...]
"""

import argparse
from functools import partial
from itertools import product

import baseline
import numpy as np
import torch
from timing import seconds_per_call
from torch_geometric.data import Data
from walks import walk

import graphgpt


def compare(source, batch_size):
    store = graphgpt.load_dataset(source)
    tokenizer, rng = graphgpt.GraphTokenizer.fit(store), np.random.default_rng(0)
    graphs = [baseline.to_networkx(store[i]) for i in rng.permutation(len(store))[:2000]]
    times = seconds_per_call(
        {
            "ours": lambda: tokenizer.encode_batch(store, rng.integers(len(store), size=batch_size), seed=1),
            "baseline": lambda: [walk(graph) for graph in graphs],
        },
        rounds=3,
    )
    ours, theirs = batch_size / times["ours"], len(graphs) / times["baseline"]
    rows = tokenizer.encode_batch(store).lengths.mean()
    print(f"{store}\n  {ours:,.0f} graphs/s, NetworkX {theirs:,.0f}: {ours / theirs:,.0f}x; mean rows {rows:.2f}")


def random_graph(edges):
    return torch.randint(edges // 5, (2, edges), generator=torch.Generator().manual_seed(0))


def grid(edges):
    """Nearby nodes have nearby numbers, so that the walk misses the cache less."""
    side = round((edges / 2) ** 0.5)
    nodes = torch.arange(side * side).view(side, side)
    return torch.cat([torch.stack([lines[:-1], lines[1:]]).flatten(1) for lines in (nodes, nodes.T)], 1)


def grow(edge_counts):
    for shape, edges in product((random_graph, grid), edge_counts):
        pairs = shape(edges)
        graph = Data(edge_index=torch.cat([pairs, pairs.flip(0)], 1), num_nodes=int(pairs.max()) + 1)
        store = graphgpt.load_dataset([graph])
        encode = partial(graphgpt.GraphTokenizer.fit(store).encode_batch, store)
        print(f"{shape.__name__} of {edges:,} edges: {seconds_per_call({'': encode}, rounds=3)['']:.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--edges", type=int, nargs="*", default=[10**5, 10**6, 10**7])
    arguments = parser.parse_args()
    for source in arguments.data:
        compare(source, arguments.batch_size)
    grow(arguments.edges)
