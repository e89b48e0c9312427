"""GIN training in graphs a second: fed from the store, by PyG's DataLoader, and with batches ready-made.

python benchmarks/gnn.py MOLECULES
"""

import argparse
from itertools import cycle, islice

import numpy as np
import torch
from timing import seconds_per_call
from torch_geometric.loader import DataLoader

import graphgpt
from graphgpt.data.examples import Sample, WholeGraphs
from graphgpt.data.graphs import Graphs
from graphgpt.options import FinetuneOptions
from graphgpt.training.hardware import choose_device
from graphgpt.training.loop import Trainer
from graphgpt.training.ranks import start_accelerator
from graphgpt.workflows.blueprints.gnn import GnnBlueprint
from graphgpt.workflows.networks import build_network


def pyg_batches(store, trainer, batch_size):
    """The same model's inputs, from what the DataLoader collates out of a list of `Data`."""
    loader = DataLoader(list(store), batch_size, shuffle=True, drop_last=True)
    while True:
        for data in loader:
            ends, owner = data.edge_index.T[::2], data.batch[data.edge_index[0, ::2]]
            discrete = {"node": data.x.numpy(), "edge": data.edge_attr[::2].numpy()}
            counts = data.ptr.diff().numpy(), owner.bincount(minlength=batch_size).numpy()
            graphs = Graphs.build(
                store.graphs.schema, *counts, (ends - data.ptr[owner, None]).numpy(), discrete=discrete
            )
            sample = Sample(graphs, np.zeros(batch_size, np.uint64), np.zeros((batch_size, 1)))
            yield [trainer.network.objective.collate(trainer.collator, sample)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--batch-size", type=int, default=64)
    arguments = parser.parse_args()
    store, device = graphgpt.load_dataset(arguments.data), choose_device(None)
    blueprint, tokenizer = GnnBlueprint(None, device, 1), graphgpt.GraphTokenizer.fit(store)
    examples = WholeGraphs(store.graphs, np.arange(len(store)), np.zeros((len(store), 1)))
    options = blueprint.adapt(store, FinetuneOptions(model="gin", steps=10**6, batch_size=arguments.batch_size))[1]
    options = blueprint.settle(options, tokenizer, examples)
    network = build_network(blueprint.build(options, tokenizer), tokenizer, "supervised", targets=[{"name": "y"}])
    trainer = Trainer(network.to(device), network.encoder.collator(tokenizer), options, start_accelerator(device))
    feeds = {
        "from the store": trainer.batches(examples),
        "PyG's DataLoader": pyg_batches(store, trainer, options.batch_size),
        "ready-made": cycle(list(islice(trainer.batches(examples), 200))),
    }
    steps = {name: lambda feed=feed: trainer.step(next(feed)) for name, feed in feeds.items()}
    wait = torch.cuda.synchronize if device.type == "cuda" else torch.cpu.synchronize
    for name, seconds in seconds_per_call(steps, seconds=2.0, warm_up=5, wait=wait).items():
        print(f"{name:18} {options.batch_size / seconds:8,.0f} graphs/s")
