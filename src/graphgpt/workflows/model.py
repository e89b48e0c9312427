"""A network with all that it needs to predict: what a run folder holds, and what `graphgpt.load` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file

from graphgpt.data.sampling.sampler import SubgraphSampler
from graphgpt.data.sources import Source
from graphgpt.data.store import MANIFEST
from graphgpt.data.targets import Target
from graphgpt.errors import InputError
from graphgpt.files import PathLike, atomically, write_json
from graphgpt.generation import outlines
from graphgpt.generation.outlines import Outlines
from graphgpt.jit import note_request
from graphgpt.models.batch import Collator
from graphgpt.models.encoder import EncoderConfig
from graphgpt.models.ensemble import Ensemble
from graphgpt.objectives.base import Network
from graphgpt.objectives.supervised import Supervised
from graphgpt.options import GenerateOptions, PredictOptions, SamplerOptions
from graphgpt.tokenization.tokenizer import FILE_NAME, GraphTokenizer
from graphgpt.training.hardware import choose_device
from graphgpt.workflows import provenance
from graphgpt.workflows.hubs import CONFIG
from graphgpt.workflows.inference import Answers, Inference, answer, embeddings, predictions, supervised
from graphgpt.workflows.inputs import Inputs, link_inputs, node_inputs, streamed_graph_inputs
from graphgpt.workflows.provenance import Provenance

FORMAT_VERSION = 1
WEIGHTS, MEMBERS, OBJECTIVE = "model.safetensors", "members.safetensors", "objective.json"
SAMPLER, GRAPH, PARTITION = "sampler.json", "graph", "partition.npy"
MODEL_FILES = (
    CONFIG,
    WEIGHTS,
    MEMBERS,
    OBJECTIVE,
    FILE_NAME,
    SAMPLER,
    GRAPH,
    PARTITION,
    outlines.FILE_NAME,
    *provenance.FILES,
)


@dataclass(eq=False, repr=False)
class Model:
    network: Network
    tokenizer: GraphTokenizer
    walks: int = 1
    sampler: SubgraphSampler | None = None  # with the graph whose nodes or links the model knows
    provenance: Provenance = field(default_factory=Provenance)
    outlines: Outlines | None = None
    others: list[Network] = field(default_factory=list)  # the further members of an ensemble

    @property
    def config(self) -> EncoderConfig:
        return self.network.encoder.config

    @property
    def targets(self) -> list[Target]:
        """What the model predicts; empty if it is only pre-trained."""
        head = self.network.objective.find(Supervised)
        return head.targets if head else []

    def predict(self, data: Source, **options: Any) -> np.ndarray:
        """A row for each graph, node id or pair of ids; NaN where that cannot be read.

        Each target has one column: its value or, if it is binary, the probability of its second class.
        A multi-class target has the probability of each of its `classes`.
        The options are those of `PredictOptions`.
        """
        return self._predict(data, PredictOptions.parse(options), with_spread=False)

    def predict_with_spread(self, data: Source, **options: Any) -> tuple[np.ndarray, np.ndarray]:
        """What `predict` gives, and its standard deviation over the walks and the members of an ensemble."""
        mean, spread = np.hsplit(self._predict(data, PredictOptions.parse(options), with_spread=True), 2)
        return mean, spread

    def _predict(self, data: Source, options: PredictOptions, with_spread: bool) -> np.ndarray:
        return np.concatenate([values for _, values in self.predict_pieces(data, options, with_spread)])

    def embed(self, data: Source, **options: Any) -> np.ndarray:
        """The state of each graph or node, as float32; NaN where that cannot be read. Of an ensemble, the first's."""
        return np.concatenate([values for _, values in self.embed_pieces(data, PredictOptions.parse(options))])

    def predict_pieces(self, data: Source, options: PredictOptions, with_spread: bool = False) -> Iterator[Answers]:
        supervised(self.network)
        draws_at_random = self.config.row_limit or (self.sampler and not self.sampler.is_whole)
        if with_spread and not self.others and not (draws_at_random and (options.walks or self.walks) > 1):
            raise InputError("A spread needs several predictions: more --walks of a transformer, or several --members.")
        return answer(self.inference(options), predictions, self._inputs(data, options), with_spread)

    def embed_pieces(self, data: Source, options: PredictOptions) -> Iterator[Answers]:
        if self.network.objective.name == "expansion":
            raise InputError("An expansion model has no states of graphs or nodes. Use it with `generate`.")
        first = self.inference(options).first_member()
        return answer(first, embeddings, self._inputs(data, options, to_embed=True))

    def generate(self, num: int = 1, **options: Any) -> list[Any]:
        """New molecules as SMILES, or graphs as NetworkX graphs; None for an invalid one.

        The options are those of `GenerateOptions`, whose `scaffold` may here be a graph or molecule too.
        """
        from graphgpt.workflows.generators import draw_samples

        if of_files := [name for name in ("plot", "overwrite") if options.get(name)]:
            raise InputError(f"`{of_files[0]}` is an option of graphgpt.generate, which writes files.")
        return draw_samples(self, GenerateOptions.parse(options | {"num": num})).objects()

    def _inputs(self, data: Source, options: PredictOptions, to_embed: bool = False) -> Iterator[Inputs]:
        note_request()
        options = self.provenance.reading(data, options)
        if self.sampler is None:
            return streamed_graph_inputs(data, options, self.tokenizer, self.config.row_limit)
        if to_embed or self.sampler.options.task == "node":
            return node_inputs(data, options, self.sampler, self.provenance)
        return link_inputs(data, self.sampler)

    def inference(self, options: PredictOptions) -> Inference:
        device = choose_device(options.device) if options.device else self.network.device
        for network in self.network, *self.others:
            if network.device != device:
                network.to(device)
        walks = options.walks or self.walks
        return Inference(
            self.network, self.collator(), walks, options.precision, options.seed, self.others, self._ensemble
        )

    @cached_property
    def _ensemble(self) -> Ensemble | None:
        return Ensemble([network.encoder for network in (self.network, *self.others)]) if self.others else None

    def collator(self) -> Collator:
        return self.network.encoder.collator(self.tokenizer)

    def save(self, folder: PathLike) -> None:
        folder, objective = Path(folder).expanduser(), self.network.objective
        with atomically(folder / WEIGHTS) as scratch:
            save_file(self.network.state_dict(), scratch, {"format": "pt"})
        self.tokenizer.save(folder)
        self.provenance.save(folder)
        for optional in SAMPLER, MEMBERS, outlines.FILE_NAME:
            (folder / optional).unlink(missing_ok=True)
        if self.others:
            with atomically(folder / MEMBERS) as scratch:
                save_file(torch.nn.ModuleList(self.others).state_dict(), scratch)
        if self.outlines:
            self.outlines.save(folder)
        if self.sampler:
            self.sampler.store.save(folder / GRAPH, overwrite=(folder / GRAPH / MANIFEST).exists())
            np.save(folder / PARTITION, self.sampler.partition.part_of)
            write_json(folder / SAMPLER, self.sampler.options.only(SamplerOptions))
        averaged = {"walks": self.walks, "members": 1 + len(self.others)}
        write_json(folder / OBJECTIVE, {"name": objective.name, **averaged, "settings": objective.settings()})
        write_json(folder / CONFIG, {"format_version": FORMAT_VERSION, **self.config.to_json()})
