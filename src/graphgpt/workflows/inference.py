"""Running a network over examples without training it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from graphgpt.console import progress
from graphgpt.data.examples import Examples, Sample
from graphgpt.data.records import Tally
from graphgpt.errors import InputError
from graphgpt.hashing import derive_keys
from graphgpt.jit import expect_graphs
from graphgpt.models.batch import Batch, Collator
from graphgpt.models.encoder import States
from graphgpt.models.ensemble import Ensemble
from graphgpt.objectives.base import Network, Objective
from graphgpt.objectives.supervised import Supervised
from graphgpt.training import ranks
from graphgpt.training.feed import ahead, side_by_side
from graphgpt.training.hardware import autocast, keep_freed_memory
from graphgpt.workflows.inputs import Inputs

Output = Callable[[Network, States], np.ndarray]
_ROWS_AT_ONCE = {"cpu": 8192, "cuda": 65536}
_NARROW, _MOST_BATCHES_AT_ONCE = 128, 4


def embeddings(network: Network, states: States) -> np.ndarray:
    return network.objective.embed(states).float().cpu().numpy()


def predictions(network: Network, states: States) -> np.ndarray:
    return supervised(network).predict(states)


def supervised(network: Network) -> Supervised:
    if not (head := network.objective.find(Supervised)):
        raise InputError("This model is only pre-trained. Teach it a target with `finetune --init`, or use `embed`.")
    return head


@dataclass(frozen=True)
class Inference:
    """An example's walks follow from `seed` and its content, so its result does not depend on its company."""

    network: Network
    collator: Collator
    walks: int = 1
    precision: str | None = None
    seed: int = 0
    others: Sequence[Network] = ()  # the further members of an ensemble
    ensemble: Ensemble | None = None  # of all their encoders

    def first_member(self) -> "Inference":
        """For states, which cannot be averaged over members, since each has a space of its own."""
        return replace(self, others=(), ensemble=None)

    def average(
        self, output: Output, examples: Examples, with_spread: bool = False, description: str = "Predicting"
    ) -> np.ndarray:
        """The examples' outputs, averaged over walks and members. `with_spread` appends the standard deviations."""
        networks, device = (self.network, *self.others), self.network.device
        is_inference = torch.is_inference_mode_enabled()

        def collate(numbers: np.ndarray) -> tuple[int, Batch]:
            return len(numbers), self.collator(self._draw(examples, numbers, self.walks))

        def summarise(values: np.ndarray) -> np.ndarray:
            return np.hstack([values.mean(0), values.std(0, ddof=1)]) if with_spread else values.mean(0)

        def compute(collated: tuple[int, Batch]) -> tuple[int, np.ndarray]:
            count, batch = collated[0], collated[1].to(device)
            # Each thread has its own of these modes.
            with torch.inference_mode(is_inference), torch.no_grad(), autocast(device, self.precision):
                states = self.ensemble(batch) if self.ensemble else [self.network.encoder(batch)]
                values = np.stack([output(*pair) for pair in zip(networks, states, strict=True)])
            return count, summarise(values.reshape(len(networks) * self.walks, -1, values.shape[2]))

        with self.evaluating(), progress(description, len(examples)) as advance:
            results, batches = [], ahead(collate, self._chunks(examples, self.walks))
            for count, values in side_by_side(compute, batches, self._batches_at_once):
                results.append(values)
                advance(count * ranks.share()[1])
            if not len(examples):  # the width is still needed
                nothing = torch.empty(0, self.network.encoder.config.hidden_size, device=device)
                return summarise(np.stack([output(self.network, States(nothing, nothing))] * 2))
            return examples.in_order(np.concatenate(ranks.interleave(results)))

    def losses(self, examples: Examples, objective: Objective | None = None) -> dict[str, float]:
        """The mean of each term of the network's objective or of a part of it, over one walk of each example.

        A term without any target is left out.
        """
        objective = objective or self.network.objective
        sums = [
            (objective(states, batch).reshape(-1).tolist(), batch.counts)
            for states, batch in self.states(examples, objective)
        ]
        totals, counts = np.reshape(ranks.interleave(sums), (-1, 2, len(objective.terms))).sum(axis=0)
        return {term: float(total / n) for term, total, n in zip(objective.terms, totals, counts, strict=True) if n}

    def states(self, examples: Examples, objective: Objective) -> Iterator[tuple[States, Batch]]:
        """This process's share of the objective's batches, each with what the encoder makes of it."""

        def collate(numbers: np.ndarray) -> Batch:
            return objective.collate(self.collator, self._draw(examples, numbers, 1))

        with self.evaluating():
            for batch in ahead(collate, self._chunks(examples, 1)):
                batch = batch.to(self.network.device)
                yield self.network.encoder(batch), batch

    @property
    def _batches_at_once(self) -> int:
        """A narrow model's operations are too short to share among cores.

        Training stays out of inference mode, and so on one thread: others could not reuse the memory that it freed.
        """
        is_narrow = self.network.device.type == "cpu" and self.network.encoder.config.hidden_size <= _NARROW
        return _MOST_BATCHES_AT_ONCE if is_narrow and torch.is_inference_mode_enabled() else 1

    def _draw(self, examples: Examples, numbers: np.ndarray, walks: int) -> Sample:
        keys = np.tile(derive_keys(examples.content_keys(numbers), self.seed), walks)
        return examples.draw(np.tile(numbers, walks), derive_keys(keys, np.arange(walks).repeat(len(numbers))))

    def _chunks(self, examples: Examples, walks: int) -> Iterator[np.ndarray]:
        expect_graphs(len(examples) * walks)
        rows_an_item = self.collator.tokenizer.most_rows(np.array(50), np.array(50)) / 100
        chunks = examples.chunks(max(1, int(_ROWS_AT_ONCE[self.network.device.type] / walks / rows_an_item)))
        rank, count = ranks.share()
        return islice(chunks, rank, None, count)

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        keep_freed_memory()
        for network in self.network, *self.others:
            if network.training:
                network.eval()
        with torch.no_grad(), autocast(self.network.device, self.precision), self.network.uncompiled():
            yield


class Answers(NamedTuple):
    inputs: Inputs
    values: np.ndarray  # a row for each record; NaN where it has a problem


def answer(
    inference: Inference, output: Output, pieces: Iterable[Inputs], with_spread: bool = False
) -> Iterator[Answers]:
    """The outputs for each piece of a source. The rows that get none are reported after the last."""
    tally = Tally()
    for inputs in pieces:
        description = f"Predicting from {inputs.records.place(0)} on" if tally.rows else "Predicting"
        tally.add(inputs.records, inputs.problems)
        try:
            with torch.inference_mode():
                values = inference.average(output, inputs.examples, with_spread, description)
        except torch.OutOfMemoryError as error:
            raise MemoryError("Try --precision bf16, fewer --walks, or --device cpu.") from error
        by_row = np.full((len(inputs.records), values.shape[1]), np.nan, values.dtype)
        by_row[inputs.rows] = values
        yield Answers(inputs, by_row)
    tally.report("cannot be used and get no result")
