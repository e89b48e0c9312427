"""Decoding with and without the key-value cache, and whole samples a second.

python benchmarks/generation.py NTP_RUN
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import torch

import graphgpt
from graphgpt.generation.token_sampler import TokenSampler
from graphgpt.models.prefixes import CachedReader, PrefixReader
from graphgpt.options import DecodingOptions

ROWS, SAMPLES = 128, 128


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def reading(model):
    """The model alone, over walks of exactly 128 rows."""
    walk = torch.tensor(model.tokenizer.encode("CC(C)c1ccccc1" * 14)[:ROWS], device=model.network.device)
    tokens, seconds = walk.long().expand(SAMPLES, -1, -1), []
    for read in PrefixReader(model.network.encoder), CachedReader(model.network.encoder):
        seconds.append(timed(lambda read=read: [read(tokens[:, : row + 1]).cpu() for row in range(ROWS)])[1])
    print(f"Reading {ROWS} rows: {seconds[0]:.2f} s, cached {seconds[1]:.2f} s ({seconds[0] / seconds[1]:.1f}x)")


def sampling(model):
    """With the grammar and RDKit, for as many nodes as take about 128 rows."""
    encoder, outlines = model.network.encoder, model.outlines
    sampler = TokenSampler(encoder, model.network.objective.head, model.tokenizer, outlines, DecodingOptions())
    nodes = np.full(SAMPLES, round(ROWS * outlines.nodes.sum() / outlines.rows.sum()))
    (plain, slow), (cached, fast) = (
        timed(lambda reader=reader: list(replace(sampler, reader=reader).batches(nodes, seed=0)))
        for reader in (PrefixReader, CachedReader)
    )
    hashes = [np.concatenate([batch.graphs.content_hashes() for batch in run]) for run in (plain, cached)]
    print(f"{SAMPLES} samples of {nodes[0]} nodes: {slow:.2f} s, cached {fast:.2f} s ({slow / fast:.1f}x)")
    print(f"{np.equal(*hashes).sum()} of them are the same either way")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    model = graphgpt.load(parser.parse_args().run)
    model.generate(2000)  # enough to have the kernels compiled
    count = 100_000 if model.network.device.type == "cuda" else 5000
    print(f"{count / timed(lambda: model.generate(count))[1]:,.0f} samples a second")
    with torch.no_grad():
        reading(model)
        sampling(model)
