from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import torch

from graphgpt.data.examples import Examples
from graphgpt.data.schema import Schema
from graphgpt.data.store import GraphStore
from graphgpt.data.targets import Target
from graphgpt.errors import InputError, some
from graphgpt.models.encoder import Encoder
from graphgpt.options import RunOptions, flag
from graphgpt.tokenization.tokenizer import GraphTokenizer
from graphgpt.workflows.model import Model

Options = TypeVar("Options", bound=RunOptions)


@dataclass
class Blueprint(ABC):
    """A run calls these in order."""

    model_type: ClassVar[str]
    parent: Model | None
    device: torch.device
    ranks: int
    mean_rows: float = 0.0  # of an example, once settled

    @abstractmethod
    def inherit(self, options: Options, parent: Model) -> Options:
        """The options, with the architecture of the `--init` model."""

    def parent_schema(self) -> Schema | None:
        """What Python objects and graph files are read like."""
        return self.parent.tokenizer.schema if self.parent and not self.parent.sampler else None

    @abstractmethod
    def adapt(self, store: GraphStore, options: Options) -> tuple[GraphStore, Options]:
        """The data as this encoder takes it, and the defaults that the task is set up with."""

    def row_limit(self, options: RunOptions) -> int | None:
        """As `EncoderConfig.row_limit`."""
        return None

    @abstractmethod
    def settle(
        self, options: Options, tokenizer: GraphTokenizer, examples: Examples, targets: Sequence[Target] = ()
    ) -> Options:
        """With the size of the encoder and every option of the loop filled in."""

    @abstractmethod
    def build(self, options: RunOptions, tokenizer: GraphTokenizer) -> Encoder: ...

    @abstractmethod
    def describe(self, options: RunOptions, tokenizer: GraphTokenizer) -> str: ...


def refuse_options(options: RunOptions, names: Iterable[str], owner: str) -> None:
    """Those of another kind of encoder would change nothing, unknown to the user."""
    if unfit := options.changed(names):
        raise InputError(f"Only {owner} takes {some(unfit)}. Leave that out, or choose another --model.")


def with_fixed(options: Options, fixed: dict[str, Any]) -> Options:
    """With the values that the `--init` model's weights depend on. Other ones are refused."""
    for name, value in fixed.items():
        if name in options.model_fields_set and getattr(options, name) not in (None, value):
            raise InputError(
                f"The model in {options.init} has {flag(name)} {value or 'of its own'}, which cannot become "
                f"{getattr(options, name)}. Leave out that option (or the preset that sets it), or --init."
            )
    return options.model_copy(update=fixed)
