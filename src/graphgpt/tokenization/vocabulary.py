"""Token ids. After five shared ones, each slot owns a run of ids: `<none>`, `<unk>`, then its values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from graphgpt.data.graphs import offsets

SPECIALS = ("<pad>", "<mask>", "<eos>", "<new>", "<graph>")
PAD, MASK, EOS, NEW, GRAPH = range(5)
NONE, UNKNOWN, FIRST_VALUE = range(3)  # counted from the start of a slot's run

Role = Literal["index", "node", "step", "edge", "graph"]  # in the order of the slots in a row
ROLES: tuple[Role, ...] = ("index", "node", "step", "edge", "graph")


@dataclass(frozen=True)
class Slot:
    role: Role
    name: str
    values: Sequence[int | str]

    @property
    def key(self) -> str:
        return f"{self.role}.{self.name}"

    @property
    def token_names(self) -> list[str]:
        return ["<none>", "<unk>", *map(str, self.values)]


class Vocabulary:
    def __init__(self, slots: Sequence[Slot]) -> None:
        self.slots = sorted(slots, key=lambda slot: ROLES.index(slot.role))
        self.sizes = [FIRST_VALUE + len(slot.values) for slot in self.slots]
        self.starts = len(SPECIALS) + offsets(self.sizes)
        self.slot_of = np.repeat(np.arange(-1, len(slots)), [len(SPECIALS), *self.sizes])  # -1: shared
        bounds = offsets([sum(slot.role == role for slot in slots) for role in ROLES]).tolist()
        self.columns = {role: slice(bounds[i], bounds[i + 1]) for i, role in enumerate(ROLES)}

    def __len__(self) -> int:
        return int(self.starts[-1])

    def of_role(self, role: Role) -> list[Slot]:
        return self.slots[self.columns[role]]

    def first_ids(self, role: Role) -> np.ndarray:
        return self.starts[self.columns[role]]

    def tokens_of(self, *roles: Role) -> range:
        """Of these consecutive roles."""
        return range(self.starts[self.columns[roles[0]].start], self.starts[self.columns[roles[-1]].stop])

    @cached_property
    def keys(self) -> list[tuple[str, int | str]]:
        """A name for each token that stays the same when the vocabulary grows."""
        own = ((slot.key, value) for slot in self.slots for value in ("\0none", "\0unk", *map(str, slot.values)))
        return [*(("", special) for special in SPECIALS), *own]

    @cached_property
    def names(self) -> list[str]:
        """Each token's text within its slot."""
        return [*SPECIALS, *(name for slot in self.slots for name in slot.token_names)]
