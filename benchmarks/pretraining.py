"""SMTP steps beside the baseline's, tokenizing included, on a GPU if there is one.

python benchmarks/pretraining.py DATA --size tiny mini
"""

import argparse

import baseline
import numpy as np
import torch
from timing import seconds_per_call

import graphgpt
from graphgpt.data.examples import WholeGraphs
from graphgpt.options import PretrainOptions
from graphgpt.training.hardware import choose_device
from graphgpt.training.loop import Trainer
from graphgpt.training.ranks import start_accelerator
from graphgpt.workflows.blueprints.transformer import TransformerBlueprint
from graphgpt.workflows.networks import build_network

VARIANTS = {
    "same method": {"neighbourhood": False, "optimizer": "adamw", "compile": True},
    "same method, eager": {"neighbourhood": False, "optimizer": "adamw", "compile": False},
    "same method, zero2": {"neighbourhood": False, "optimizer": "adamw", "compile": True, "strategy": "zero2"},
    "defaults": {"compile": True, "attention_dropout": 0.0},
    "defaults, eager": {"compile": False, "attention_dropout": 0.0},
}


def training_step(store, device, **given):
    options, blueprint = PretrainOptions.parse({"steps": 10**6} | given), TransformerBlueprint(None, device, 1)
    tokenizer = graphgpt.GraphTokenizer.from_graphs(store.graphs, options)
    examples = WholeGraphs(store.graphs, np.arange(len(store)))
    options = blueprint.settle(options, tokenizer, examples)
    network = build_network(blueprint.build(options, tokenizer), tokenizer, "smtp").to(device)
    trainer = Trainer(network, network.encoder.collator(tokenizer), options, start_accelerator(device))
    batches = trainer.batches(examples)
    return lambda: trainer.step(next(batches))


if __name__ == "__main__":
    device = choose_device(None)
    on_gpu = device.type == "cuda"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--size", nargs="+", default=["mini", "base"] if on_gpu else ["tiny", "mini"])
    parser.add_argument("--batch-size", type=int, default=256 if on_gpu else 128)
    parser.add_argument("--attention-dropout", type=float, default=0.1)
    parser.add_argument(
        "--variant", nargs="+", choices=VARIANTS, default=[name for name in VARIANTS if "zero" not in name]
    )
    parser.add_argument("--seconds", type=float, default=2.0, help="of each of the three rounds")
    arguments = parser.parse_args()
    store = graphgpt.load_dataset(arguments.data)
    for size in arguments.size:
        torch.compiler.reset()
        common = {"size": size, "batch_size": arguments.batch_size, "attention_dropout": arguments.attention_dropout}
        steps = {"baseline": baseline.training_step(store, **common, device=device)}
        steps |= {name: training_step(store, device, **common | VARIANTS[name]) for name in arguments.variant}
        wait = torch.cuda.synchronize if on_gpu else torch.cpu.synchronize
        times = seconds_per_call(steps, 3, arguments.seconds, warm_up=30 if on_gpu else 2, wait=wait)
        for name, seconds in times.items():
            rate, ratio = arguments.batch_size / seconds, times["baseline"] / seconds
            print(f"{size:6} {name:20} {rate:9,.0f} graphs/s {ratio:5.1f}x")
