"""A batch as the model takes it, and the way to it from graphs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from graphgpt.data.examples import Sample
from graphgpt.tokenization.layouts import first_rows
from graphgpt.tokenization.packing import Blocks, Packing, pack
from graphgpt.tokenization.sequences import Sequences
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import PAD


@dataclass(frozen=True)
class Batch:
    """The encoder's inputs, among which `outputs` has an entry for each output, and the objective's targets."""

    tensors: dict[str, Tensor]
    blocks: Blocks = ()
    counts: tuple[float, ...] = ()  # for each term of the loss, how many targets it is to be averaged over

    @classmethod
    def of(cls, arrays: dict[str, np.ndarray], blocks: Blocks = ()) -> "Batch":
        return cls({name: torch.from_numpy(array) for name, array in arrays.items()}, blocks)

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]

    def with_targets(self, count: float, **arrays: np.ndarray) -> "Batch":
        """With what one more term of the loss needs."""
        return Batch(self.tensors | Batch.of(arrays).tensors, self.blocks, (*self.counts, count))

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return replace(self, tensors={name: change(tensor) for name, tensor in self.tensors.items()})

    def to(self, device: torch.device) -> "Batch":
        return self.map(lambda tensor: tensor.to(device, non_blocking=True))

    @property
    def shape(self) -> tuple[object, ...]:
        return self.blocks, *(tensor.shape for tensor in self.tensors.values())


@dataclass(frozen=True)
class Collator(ABC):
    """Graphs become rows, which an objective may alter, and rows a batch."""

    tokenizer: GraphTokenizer

    def __call__(self, sample: Sample) -> Batch:
        return self.pack(self.encode(sample), sample.asked)[0]

    @abstractmethod
    def encode(self, sample: Sample) -> Sequences: ...

    @abstractmethod
    def pack(self, sequences: Sequences, asked: np.ndarray | None = None) -> tuple[Batch, Packing]:
        """There is an output for each graph, or else for each node that is `asked`."""

    def with_few_shapes(self) -> "Collator | None":
        """One whose batches are padded to a few shapes, as CUDA graphs need, if there is such a one."""
        return None


@dataclass(frozen=True)
class WalkCollator(Collator):
    widths: Sequence[int] = (128,)  # from which that of a batch's narrowest lines is chosen
    static: bool = False

    def encode(self, sample: Sample) -> Sequences:
        return self.tokenizer.encode_graphs(sample.graphs, sample.keys, sample.anchors)

    def pack(self, sequences: Sequences, asked: np.ndarray | None = None) -> tuple[Batch, Packing]:
        """An output is read from a sequence's last row, or from a node's first."""
        packing = pack(sequences.ptr, self.widths, self.static)
        outputs = packing.place[sequences.ptr[1:] - 1 if asked is None else first_rows(sequences, asked)]
        if asked is not None and self.static:
            outputs = np.pad(outputs, (0, len(packing.position) - len(outputs)))
        arrays = {
            "tokens": packing.spread(sequences.tokens.astype(np.int64), PAD),
            "position": packing.position,
            "outputs": outputs,
        }
        if sequences.dense is not None:
            arrays["dense"] = packing.spread(sequences.dense)
        if sequences.coordinates is not None:
            arrays["coordinates"] = packing.spread(sequences.coordinates, np.nan)
        return Batch.of(arrays, packing.blocks), packing

    def with_few_shapes(self) -> Collator:
        return replace(self, static=True)
