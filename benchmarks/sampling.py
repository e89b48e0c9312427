"""Edge ego nets of a graph the size of ogbl-ppa, beside the NetworkX walk alone; and a store of 3.7M molecules.

python benchmarks/sampling.py links FOLDER
python benchmarks/sampling.py molecules FOLDER --repeat DATA

The first call builds the store in FOLDER. Each later one measures, so that building is not in its peak memory.
"""

import argparse
import resource
import sys
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
from timing import seconds_per_call
from walks import walk

import graphgpt
from graphgpt.data.graphs import Graphs
from graphgpt.data.records import Records
from graphgpt.data.sampling.examples import TrainingLinks
from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.schema import Schema
from graphgpt.hashing import derive_keys
from graphgpt.options import SamplerOptions, TokenizerOptions

NODES, EDGES, MOLECULES = 576_000, 30_000_000, 3_700_000


def peak_memory():
    """Mapped pages of the store included."""
    return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == 'darwin' else 1e6):.2f} GB"


def build_links():
    """Four in five edges join nearby nodes, so that ego nets have triangles; the numbering is then shuffled."""
    rng = np.random.default_rng(0)
    u = rng.integers(NODES, size=int(1.15 * EDGES))
    v = (u + np.where(rng.random(len(u)) < 0.8, rng.integers(1, 200, len(u)), rng.integers(1, NODES, len(u)))) % NODES
    codes = np.sort(np.minimum(u, v) * NODES + np.maximum(u, v))
    codes = rng.permutation(codes[np.diff(codes, prepend=-1) > 0])[:EDGES]
    edges = rng.permutation(NODES).astype(np.int32)[np.column_stack(np.divmod(codes, NODES))]
    records = Records("synthetic", pa.table({"id": np.arange(NODES)}), np.arange(NODES))
    return graphgpt.GraphStore.of_large_graph(Graphs.build(Schema(), [NODES], [len(edges)], edges), records)


def measure_links(store):
    sampler = SubgraphSampler(store, SamplerOptions(task="edge", depth=[1], fan_out=[14], identity=True))
    tokenizer = graphgpt.GraphTokenizer.from_graphs(sampler.vocabulary_source(), TokenizerOptions())
    examples = TrainingLinks(sampler, np.arange(len(store.graphs.edges), dtype=np.int32), "global", 1)
    rng = np.random.default_rng(0)

    def batch(size=256):
        numbers = rng.integers(len(examples), size=size)
        sample = examples.draw(numbers, derive_keys(0, numbers))
        return sample.graphs, tokenizer.encode_graphs(sample.graphs, sample.keys, sample.anchors)

    graphs, sequences = batch(500)
    plain = [nx.Graph(edges.tolist()) for edges in np.split(graphs.edges, graphs.edge_ptr[1:-1])]
    times = seconds_per_call({"ours": batch, "baseline": lambda: list(map(walk, plain))}, rounds=3, seconds=2)
    ours, theirs = 256 / times["ours"], len(plain) / times["baseline"]
    print(f"{graphs.node_counts.mean():.0f} nodes and {sequences.lengths.mean():.0f} rows in a subgraph")
    print(f"{ours:,.0f} subgraphs/s, NetworkX walk alone {theirs:,.0f}: {ours / theirs:,.0f}x; peak {peak_memory()}")


def build_molecules(source):
    store = graphgpt.load_dataset(source)
    chosen = np.arange(MOLECULES) % len(store)
    graphs = Graphs.concatenate(list(store.graphs.chunks(chosen)))
    records = Records(
        "repeated", pa.table({"y": np.random.default_rng(0).normal(size=MOLECULES)}), np.arange(MOLECULES)
    )
    return graphgpt.GraphStore(graphs, records, np.arange(MOLECULES))


def measure_molecules(folder):
    held_out = {"valid_fraction": 0.001, "test_fraction": 0.001}
    graphgpt.finetune(folder, f"{folder}-run", target="y", size="tiny", steps=100, overwrite=True, **held_out)
    print(f"100 steps of fine-tuning: peak {peak_memory()}, torch and the model included")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["links", "molecules"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeat", help="molecules to fill the store with")
    arguments = parser.parse_args()
    if not arguments.folder.exists():
        (build_links() if arguments.experiment == "links" else build_molecules(arguments.repeat)).save(arguments.folder)
        sys.exit("Built the store. Run the command again to measure.")
    load, start = graphgpt.load_dataset, time.perf_counter()
    store = load(arguments.folder)
    print(f"{store}; opened in {time.perf_counter() - start:.3f} s")
    measure_links(store) if arguments.experiment == "links" else measure_molecules(arguments.folder)
