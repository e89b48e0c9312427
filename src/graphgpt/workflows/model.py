"""A network with its tokenizer: what a run folder holds, and what `graphgpt.load` returns."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from graphgpt.console import progress
from graphgpt.data.examples import Examples, WholeGraphs
from graphgpt.data.sources import Source, read_source
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target
from graphgpt.errors import InputError
from graphgpt.files import PathLike, atomically, check_format_version, read_json, write_json
from graphgpt.hashing import derive_keys
from graphgpt.models.batch import Collator
from graphgpt.models.config import MODEL_TYPE, TransformerConfig
from graphgpt.models.transformer import States, Transformer
from graphgpt.objectives.base import Network, Objective
from graphgpt.objectives.ntp import NextTokens
from graphgpt.objectives.smtp import MaskedTokens
from graphgpt.objectives.supervised import Supervised
from graphgpt.options import DeviceOptions, PredictOptions
from graphgpt.tokenization.tokenizer import FILE_NAME, GraphTokenizer
from graphgpt.training.feed import ahead
from graphgpt.training.hardware import autocast, choose_device

FORMAT_VERSION = 1
CONFIG, WEIGHTS, OBJECTIVE = "config.json", "model.safetensors", "objective.json"
MODEL_FILES = (CONFIG, WEIGHTS, OBJECTIVE, FILE_NAME)
OBJECTIVES: dict[str, Callable[..., Objective]] = {cls.name: cls for cls in (NextTokens, MaskedTokens, Supervised)}
_LINE_WIDTHS = {"cpu": range(32, 129, 8), "cuda": (128,)}
_ROWS_AT_ONCE = {"cpu": 4096, "cuda": 65536}


def refusals(store: GraphStore, tokenizer: GraphTokenizer, max_rows: int) -> dict[int, str]:
    """The graphs beyond a model's limits, each with the reason."""
    nodes = store.graphs.node_counts
    rows = tokenizer.most_rows(nodes, store.graphs.edge_counts)
    return {
        int(graph): f"graph of {nodes[graph]:,} nodes; the model's limit (--scope) is {tokenizer.scope:,}"
        if nodes[graph] > tokenizer.scope
        else f"graph of up to {rows[graph]:,} rows; the model's limit (--max-rows) is {max_rows:,}"
        for graph in np.flatnonzero((nodes > tokenizer.scope) | (rows > max_rows))
    }


def accept(store: GraphStore, tokenizer: GraphTokenizer, max_rows: int, fate: str) -> tuple[np.ndarray, dict[int, str]]:
    """The graphs that a model can take, and why each other source row is left out. Tells the user."""
    refused = refusals(store, tokenizer, max_rows)
    problems = {**store.errors, **{int(store.source_rows[graph]): reason for graph, reason in refused.items()}}
    store.report(problems, f"cannot be used and {fate}")
    return np.delete(np.arange(len(store)), list(refused)), problems


class Model:
    def __init__(self, network: Network, tokenizer: GraphTokenizer, walks: int = 1) -> None:
        self.network, self.tokenizer, self.walks = network, tokenizer, walks
        self.config = network.encoder.config
        self.folder: Path | None = None  # that it was loaded from

    @classmethod
    def create(
        cls, config: TransformerConfig, tokenizer: GraphTokenizer, objective: str, settings: dict[str, Any], walks: int
    ) -> Self:
        network = Network(Transformer(config), OBJECTIVES[objective](config, tokenizer.vocabulary, **settings))
        return cls(network, tokenizer, walks)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    @property
    def supervised(self) -> Supervised:
        if not isinstance(self.network.objective, Supervised):
            raise InputError(
                "This model is only pre-trained. Teach it a target with `finetune --init`, or use `embed`."
            )
        return self.network.objective

    @property
    def targets(self) -> list[Target]:
        """What the model predicts; empty if it is only pre-trained."""
        return self.supervised.targets if isinstance(self.network.objective, Supervised) else []

    def predict(self, data: Source, **options: Any) -> np.ndarray:
        """A row for each input; NaN where it cannot be read. The options are those of `PredictOptions`.

        Each target has one column: its value or, if it is binary, the probability of its second class.
        A multi-class target has the probability of each of its `classes`.
        """
        return self.read_out(self.supervised.predict, data, PredictOptions.parse(options))[0]

    def embed(self, data: Source, **options: Any) -> np.ndarray:
        """Each input's graph state, as float32; NaN where it cannot be read."""
        return self.read_out(graph_states, data, PredictOptions.parse(options))[0]

    def read(self, data: Source, options: PredictOptions) -> GraphStore:
        store = read_source(data, options, like=self.tokenizer.schema)
        self.tokenizer.report_unknown(store.graphs)
        return store

    def read_out(
        self, output: Callable[[States], np.ndarray], data: Source, options: PredictOptions
    ) -> tuple[np.ndarray, GraphStore, dict[int, str]]:
        """An output for each source row, the data, and why some rows have no output."""
        if options.device:
            self.network.to(choose_device(options.device))
        store = self.read(data, options)
        accepted, problems = accept(store, self.tokenizer, self.config.max_rows, "get no result")
        keys = derive_keys(store.content_hashes[accepted], options.seed)
        examples = WholeGraphs(store.graphs, accepted)
        values = self.average(output, examples, keys, options.walks or self.walks, options.precision)
        by_row = np.full((len(store.records), values.shape[1]), np.nan, values.dtype)
        by_row[store.source_rows[accepted]] = values
        return by_row, store, problems

    def average(
        self,
        output: Callable[[States], np.ndarray],
        examples: Examples,
        keys: np.ndarray,
        walks: int,
        precision: str | None = None,
    ) -> np.ndarray:
        """An output for each example, averaged over walks that its key fixes."""
        collator = self.collator()

        def collate(numbers: np.ndarray) -> Any:
            walk_keys = derive_keys(keys[numbers].repeat(walks), np.tile(np.arange(walks), len(numbers)))
            return collator(examples.draw(numbers.repeat(walks), walk_keys))

        with self._inference(precision), progress("Predicting", len(examples)) as advance:
            nothing = torch.empty(0, self.config.hidden_size, device=self.device)
            results = [output(States(nothing, nothing))]
            for batch in ahead(collate, self._chunks(examples, walks)):
                values = output(self.network.encoder(batch.to(self.device)))
                results.append(values.reshape(-1, walks, values.shape[1]).mean(1))
                advance(len(results[-1]))
        return np.concatenate(results)

    def loss(self, examples: Examples, keys: np.ndarray, precision: str | None = None) -> float:
        """The objective's mean loss, with walks and masks that the keys fix."""
        collator, objective, total, count = self.collator(), self.network.objective, 0.0, 0.0
        samples = (examples.draw(numbers, keys[numbers]) for numbers in self._chunks(examples, 1))
        with self._inference(precision):
            for batch in ahead(lambda sample: objective.collate(collator, sample), samples):
                total, count = total + float(self.network(batch.to(self.device))), count + batch.count
        return total / max(count, 1)

    def collator(self) -> Collator:
        return Collator(self.tokenizer, _LINE_WIDTHS[self.device.type])

    def _chunks(self, examples: Examples, walks: int) -> list[np.ndarray]:
        rows = np.cumsum(self.tokenizer.most_rows(*examples.sizes())) * walks
        ends = np.flatnonzero(np.diff(rows // _ROWS_AT_ONCE[self.device.type])) + 1
        return np.split(np.arange(len(examples)), ends) if len(examples) else []

    @contextmanager
    def _inference(self, precision: str | None) -> Iterator[None]:
        self.network.eval()
        with torch.no_grad(), autocast(self.device, precision), self.network.uncompiled():
            yield

    def save(self, folder: PathLike) -> None:
        folder, objective = Path(folder), self.network.objective
        with atomically(folder / WEIGHTS) as scratch:
            save_file(self.network.state_dict(), scratch, {"format": "pt"})
        self.tokenizer.save(folder)
        write_json(folder / OBJECTIVE, {"name": objective.name, "walks": self.walks, "settings": objective.settings()})
        write_json(folder / CONFIG, {"format_version": FORMAT_VERSION, **self.config.to_json()})


def graph_states(states: States) -> np.ndarray:
    return states.graphs.float().cpu().numpy()


def load(model: "PathLike | Model", device: str | None = None) -> Model:
    """Opens the model in a run folder."""
    if isinstance(model, Model):
        return model
    folder = Path(model).expanduser()
    if not (folder / CONFIG).is_file():
        hint = "If its training was interrupted, run that command again." if folder.is_dir() else "No such folder."
        raise InputError(f"{folder} holds no trained model. {hint}")
    config = read_json(folder / CONFIG)
    if config.get("model_type") != MODEL_TYPE:
        raise InputError(f"{folder} holds a model of type {config.get('model_type')!r}, not one of ours.")
    check_format_version(folder, config.get("format_version"), FORMAT_VERSION)
    objective = read_json(folder / OBJECTIVE)
    try:
        with torch.random.fork_rng(devices=[]):
            parts = TransformerConfig.from_json(config), GraphTokenizer.load(folder)
            loaded = Model.create(*parts, objective["name"], objective["settings"], objective["walks"])
        loaded.network.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, KeyError, RuntimeError, SafetensorError) as error:
        raise InputError(f"The model in {folder} is damaged ({error}). Restore it or train it again.") from error
    loaded.network.to(choose_device(DeviceOptions.parse({"device": device}).device))
    loaded.folder = folder
    return loaded
