"""What objectives, the loop and run folders know of a model that turns batches into states."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import TypeAdapter
from torch import Tensor, nn

from graphgpt.models.batch import Batch, Collator
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.tokenization.vocabulary import Vocabulary

_PARAMETER_OVERHEAD = 1000  # in numbers
RowNames = dict[str, list[Hashable]]  # for some parameters, a name for each row, by which weights are carried over


class States(NamedTuple):
    rows: Tensor
    outputs: Tensor  # the state of each graph, link or node that is asked about


def initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.normal_(module.weight, std=0.02)
    if isinstance(module, nn.Linear) and module.bias is not None:
        nn.init.zeros_(module.bias)


def _take_room(_: nn.Module, name: str, parameter: Tensor) -> None:
    if (room := _room.get()) < math.inf:
        _room.set(room - parameter.numel() - _PARAMETER_OVERHEAD)
        if _room.get() < 0:
            raise ValueError("its configuration describes a larger model than its weights")


_room = ContextVar("room", default=math.inf)  # of this thread, since torch's hooks are the whole process's
nn.modules.module.register_module_parameter_registration_hook(_take_room)


@contextmanager
def no_larger_than(weights: Iterable[Tensor]) -> Iterator[None]:
    """For building what a file describes, so that a few bytes cannot ask for far more memory than its weights take."""
    token = _room.set(4 * sum(tensor.numel() + _PARAMETER_OVERHEAD for tensor in weights))
    try:
        yield
    finally:
        _room.reset(token)


@dataclass(frozen=True)
class EncoderConfig:
    """An architecture, as `config.json` holds it."""

    model_type: ClassVar[str]
    hidden_size: int

    @property
    def row_limit(self) -> int | None:
        """The longest sequence that the encoder takes, if it reads graphs as sequences."""
        return None

    def to_json(self) -> dict[str, Any]:
        return {"model_type": self.model_type, **asdict(self)}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        return TypeAdapter(cls).validate_python(content)

    def check(self, tokenizer: GraphTokenizer) -> None:
        """Raises `ValueError` unless an encoder of this architecture can read that tokenizer's rows."""


class Encoder(nn.Module, ABC):
    config: EncoderConfig
    recomputes = False  # whether activations are computed again in the backward pass, to save memory

    @abstractmethod
    def forward(self, batch: Batch) -> States: ...

    @abstractmethod
    def collator(self, tokenizer: GraphTokenizer) -> Collator:
        """Makes batches for this encoder, on the device where it now is."""

    def block_matrices(self) -> list[Tensor]:
        """The weights that Muon is meant for."""
        return []

    def first_layers(self, count: int) -> list[nn.Module]:
        """What `--freeze` holds still: the embeddings, and this many layers after them."""
        return []

    def row_names(self, vocabulary: Vocabulary) -> RowNames:
        return {}
