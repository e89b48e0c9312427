"""One classifier of the graphon study: trained on a population, and measured."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from graphgpt.data.examples import evenly
from graphgpt.data.splits import TEST, UNUSED, members
from graphgpt.errors import InputError
from graphgpt.graphons.distances import pool_tokens, sliced_wasserstein, spectral_distance
from graphgpt.graphons.encodings import eigengaps
from graphgpt.graphons.examples import EncodedPopulation, StudyExamples
from graphgpt.graphons.models import StudyConfig, StudyEncoder
from graphgpt.graphons.operators import Edges
from graphgpt.graphons.populations import Population
from graphgpt.models.config import SIZES, TransformerConfig
from graphgpt.models.encoder import Encoder
from graphgpt.models.transformer import Transformer
from graphgpt.options import LoopOptions, ModelOptions, TokenizerOptions, TransferOptions
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.training.hardware import choose_device
from graphgpt.training.loop import Score, Trainer
from graphgpt.training.ranks import start_accelerator
from graphgpt.workflows.inference import Inference, predictions
from graphgpt.workflows.networks import build_network

_MOST_SCORED = 5000  # of the training and validation graphs; the test graphs all count
_MOST_SPECTRA = 48


def _rank(population: Population) -> int:
    """Graphons change only with the class and, from one appended population to the next, with the part."""
    if isinstance(population.graph(0), Edges):
        return 0
    firsts = np.flatnonzero(np.diff(population.labels, prepend=-1) | np.diff(population.parts, prepend=-1))
    return max(len(graphon.eigenvalues) for graphon in map(population.graphon, firsts.tolist()) if graphon)


def _encoder(encoded: EncodedPopulation, tokenizer: GraphTokenizer) -> Encoder:
    if encoded.config.kind != "graphgpt":
        return StudyEncoder(encoded.config)
    largest, options = encoded.inputs(int(encoded.population.sizes.argmax())), ModelOptions()
    if (rows := tokenizer.most_rows(largest.node_counts, largest.edge_counts)[0]) > options.max_rows:
        raise InputError(
            f"A graph of {largest.node_ptr[1]:,} nodes is a walk of {rows:,} rows, and --model graphgpt takes "
            f"{options.max_rows:,}. Choose smaller sizes, as `--config transfer-graphgpt` does."
        )
    if encoded.config.hidden_size % 8:
        raise InputError("--model graphgpt needs a --hidden that 8 divides.")
    shape = SIZES["micro"]._replace(width=encoded.config.hidden_size)
    return Transformer(TransformerConfig.create(tokenizer, options, shape=shape))


def _loop_options(options: TransferOptions, examples: int, seed: int) -> LoopOptions:
    """Adam at a constant rate, as published. The transformer keeps its own optimiser and schedule."""
    batch_size = min(options.batch_size, examples)
    epoch = math.ceil(examples / batch_size)
    plain = {"optimizer": "adamw", "schedule": "constant", "warmup": 0.0, "clip": 0.0, "beta2": 0.999}
    return LoopOptions.parse(
        {"steps": options.epochs * epoch, "eval_every": epoch, "save_every": max(epoch, 2000), "batch_size": batch_size}
        | {"lr": options.lr, "weight_decay": options.weight_decay, "seed": seed}
        | {"strategy": "ddp", "precision": "fp32", "compile": False}
        | ({} if options.model == "graphgpt" else plain)
    )


def mean_or_none(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


@dataclass(frozen=True)
class Study:
    encoded: EncodedPopulation
    inference: Inference
    options: TransferOptions
    seed: int

    @classmethod
    def train(cls, population: Population, options: TransferOptions, seed: int, folder: Path) -> Self:
        """`folder` keeps the checkpoints from which an interrupted training goes on."""
        config = StudyConfig(options.hidden, options.model, options.input_width, _rank(population))
        encoded = EncodedPopulation(population, options, config)
        training = StudyExamples(encoded, members(population.parts, "train"))
        valid = StudyExamples(encoded, evenly(members(population.parts, "valid"), _MOST_SCORED))
        tokenizer = GraphTokenizer.from_graphs(encoded.inputs(int(population.sizes.argmax())), TokenizerOptions())
        accelerator = start_accelerator(choose_device(options.device))
        torch.manual_seed(seed)
        target = {"name": "class", "classes": list(map(str, range(population.labels.max() + 1)))}
        network = build_network(_encoder(encoded, tokenizer), tokenizer, "supervised", targets=[target])
        inference = Inference(network.to(accelerator.device), network.encoder.collator(tokenizer))
        trainer = Trainer(network, inference.collator, _loop_options(options, len(training), seed), accelerator)
        trainer.fit(training, lambda: Score("loss", inference.losses(valid)["supervised"]), folder)
        return cls(encoded, inference, options, seed)

    def tested_on(self, test: Population) -> Self:
        """The same classifier and training graphs, with other test graphs."""
        own = self.encoded.population
        untested = replace(own, parts=np.where(own.parts == TEST, UNUSED, own.parts))
        return replace(self, encoded=self.encoded.extended(untested + test))

    def is_wrong(self, graphs: np.ndarray) -> np.ndarray:
        chances = self.inference.average(predictions, StudyExamples(self.encoded, graphs))
        chosen = chances.argmax(1) if chances.shape[1] > 1 else chances[:, 0] > 0.5
        return chosen != self.encoded.population.labels[graphs]

    def _error_terms(self, training: np.ndarray, test: np.ndarray) -> dict[str, float | None]:
        """Proxies for the three terms of the transfer bound."""
        population, options = self.encoded.population, self.options
        training, test = evenly(training, _MOST_SPECTRA), evenly(test, _MOST_SPECTRA)
        least, last = np.mean([eigengaps(population.graph(number), options) for number in test], axis=0).tolist()
        spectra = {n: graphon.eigenvalues for n in (*training, *test) if (graphon := population.graphon(n))}
        errors = {
            n: spectral_distance(population.graph(n).eigenpairs(len(own), "magnitude")[0], own)
            for n, own in spectra.items()
        }
        pairs = [(a, b) for a in training for b in test if population.labels[a] == population.labels[b]]
        sampling_error = mismatch = None
        if pairs and len(spectra) == len(training) + len(test):
            sampling_error = float(np.mean([errors[a] + errors[b] for a, b in pairs]))
            mismatch = float(np.mean([spectral_distance(spectra[a], spectra[b]) for a, b in pairs]))
        scale, gap = (options.k**0.5, least) if options.pe == "eig" else (1, last)
        return {
            "eigengap_min": least,
            "eigengap_k": last,
            "sampling_error": sampling_error,
            "graphon_mismatch": mismatch,
            "encoding_constant": scale / max(gap, 1e-12),
        }

    def measure(self, known_sizes: list[int]) -> dict[str, Any]:
        """The errors in and out of distribution are means over the test sizes among `known_sizes`, and the others."""
        population, mode, rng = self.encoded.population, self.options.discrepancy_mode, np.random.default_rng(self.seed)
        training, test = members(population.parts, "train"), members(population.parts, "test")
        is_wrong, (sizes, size_of) = self.is_wrong(test), np.unique(population.sizes[test], return_inverse=True)
        by_size, is_known = np.bincount(size_of, is_wrong) / np.bincount(size_of), np.isin(sizes, known_sizes)
        pools = [pool_tokens(self.encoded.encoding, own, population.sizes[own], mode, rng) for own in (training, test)]
        return {
            "train_error": float(self.is_wrong(evenly(training, _MOST_SCORED)).mean()),
            "test_error": float(is_wrong.mean()),
            "id_error": mean_or_none(by_size[is_known]),
            "ood_error": mean_or_none(by_size[~is_known]),
            "test_error_by_size": dict(zip(map(str, sizes), by_size.tolist(), strict=True)),
            "discrepancy_set": sliced_wasserstein(pools[0], pools[1], rng),
            "discrepancy_mode": mode,
            "ordering": self.options.ordering,
        } | self._error_terms(training, test)
