"""`encode_batch` on one core beside the NetworkX walk alone, and its growth with the size of a graph.

python benchmarks/tokenizer.py [DATA ...]
"""

import argparse
from functools import partial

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


def grow(edge_counts):
    for edges in edge_counts:
        pairs = torch.randint(edges // 5, (2, edges), generator=torch.Generator().manual_seed(0))
        store = graphgpt.load_dataset([Data(edge_index=torch.cat([pairs, pairs.flip(0)], 1), num_nodes=edges // 5)])
        encode = partial(graphgpt.GraphTokenizer.fit(store).encode_batch, store)
        print(f"Random graph of {edges:,} edges: {seconds_per_call({'': encode}, rounds=3)['']:.3f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*")
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--edges", type=int, nargs="*", default=[10**5, 10**6, 10**7])
    arguments = parser.parse_args()
    for source in arguments.data:
        compare(source, arguments.batch_size)
    grow(arguments.edges)
