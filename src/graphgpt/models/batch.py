"""A batch as the model takes it, and the way to it from graphs."""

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
    """The encoder reads `tokens`, `position`, `outputs` and `dense`. An objective adds what it needs."""

    tensors: dict[str, Tensor]
    blocks: Blocks
    count: float = 0.0  # how many targets the loss is to be averaged over

    def __getitem__(self, name: str) -> Tensor:
        return self.tensors[name]

    def with_targets(self, count: float, **arrays: np.ndarray) -> "Batch":
        return Batch(self.tensors | {name: torch.from_numpy(a) for name, a in arrays.items()}, self.blocks, count)

    def map(self, change: Callable[[Tensor], Tensor]) -> "Batch":
        return replace(self, tensors={name: change(tensor) for name, tensor in self.tensors.items()})

    def to(self, device: torch.device) -> "Batch":
        return self.map(lambda tensor: tensor.to(device, non_blocking=True))

    @property
    def shape(self) -> tuple[object, ...]:
        return self.blocks, *(tensor.shape for tensor in self.tensors.values())


@dataclass(frozen=True)
class Collator:
    tokenizer: GraphTokenizer
    widths: Sequence[int] = (128,)  # from which that of a batch's narrowest lines is chosen
    static: bool = False  # pad to a few shapes, for CUDA graphs

    def __call__(self, sample: Sample) -> Batch:
        return self.pack(self.encode(sample), sample.asked)[0]

    def encode(self, sample: Sample) -> Sequences:
        return self.tokenizer.encode_graphs(sample.graphs, sample.keys, sample.anchors)

    def pack(self, sequences: Sequences, asked: np.ndarray | None = None) -> tuple[Batch, Packing]:
        """An output is read from each sequence's last row, or from the first row of each node that is `asked`."""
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
        return Batch({name: torch.from_numpy(array) for name, array in arrays.items()}, packing.blocks), packing
