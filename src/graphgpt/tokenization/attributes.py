"""A dataset's attributes to tokens and dense vectors, and back. Columns and values are matched by name."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from graphgpt.data.graphs import Graphs, offsets
from graphgpt.data.schema import LEVELS, Column, Level, Schema
from graphgpt.errors import InputError, some
from graphgpt.jit import kernel
from graphgpt.tokenization import digits
from graphgpt.tokenization.vocabulary import FIRST_VALUE, UNKNOWN, Slot


class _Lookup(NamedTuple):
    """For slot `s`, the sorted stored values `keys[ptr[s]:ptr[s + 1]]` and their places in the slot's run."""

    source: np.ndarray  # the slot's column in the stored matrix
    ptr: np.ndarray
    keys: np.ndarray
    places: np.ndarray


@kernel
def _look_up(values: np.ndarray, lookup: _Lookup, first_ids: np.ndarray) -> np.ndarray:
    source, ptr, keys, places = lookup
    tokens = np.empty((len(values), len(source)), np.int32)
    for slot in range(len(source)):
        start, stop, column, first_id = ptr[slot], ptr[slot + 1], np.uint64(source[slot]), first_ids[slot]
        if start < stop and keys[stop - 1] - keys[start] == stop - start - 1:  # no gaps, so no search
            lowest, count = keys[start], np.uint64(stop - start)
            for item in range(len(values)):
                offset = np.uint64(values[item, column] - lowest)
                tokens[item, slot] = first_id + (places[np.uint64(start) + offset] if offset < count else UNKNOWN)
        else:
            for item in range(len(values)):
                at, beyond = start, stop
                while at < beyond:  # np.searchsorted would take a second to compile
                    middle = (at + beyond) >> 1
                    at, beyond = (middle + 1, beyond) if keys[middle] < values[item, column] else (at, middle)
                is_known = at < stop and keys[at] == values[item, column]
                tokens[item, slot] = first_id + (places[at] if is_known else UNKNOWN)
    return tokens


class AttributeCoder:
    """Knows a schema, and the values that each of its discrete columns has taken."""

    def __init__(
        self, schema: Schema, integers: Mapping[str, list[int]], continuous: Sequence[str], digit_count: int
    ) -> None:
        self.schema, self.integers, self.digit_count = schema, integers, digit_count
        real = [column.name for column in schema.columns if column.real]
        if unknown := set(continuous) - set(real):
            raise InputError(
                f"--continuous names {some(unknown)}, but the real attributes are: {some(real) or 'none'}."
            )
        self.spelled = {level: [c for c in schema.real(level) if c.name in continuous] for level in LEVELS}
        self.dense = {level: [c for c in schema.real(level) if c.name not in continuous] for level in LEVELS}
        self.dense_widths = {level: sum(column.width for column in self.dense[level]) for level in LEVELS}
        self.slots = {
            level: [Slot(level, column.name, self._values(column)) for column in self._token_columns(schema, level)]
            for level in LEVELS
        }
        self._lookups: dict[Schema, dict[Level, _Lookup]] = {}

    @classmethod
    def fit(cls, graphs: Graphs, continuous: Sequence[str], digit_count: int, known: Self | None = None) -> Self:
        """A coder for these graphs. Columns that a `known` coder has too keep all of its values."""
        earlier = {(c.level, c.name): c for c in known.schema.columns} if known else {}
        columns, integers = [], {}
        for column in graphs.schema.columns:
            old = earlier.get((column.level, column.name))
            if old and (old.real, old.width) != (column.real, column.width):
                raise InputError(f"The model was trained with {old}, and the data has {column}.")
            if column.categories is not None and old and old.categories:
                column = replace(column, categories=tuple(dict.fromkeys(old.categories + column.categories)))
            elif column.categories is None and not column.real:
                seen = np.unique(graphs.discrete[column.level][:, graphs.schema.span(column)]).tolist()
                integers[str(column)] = sorted({*seen, *(known.integers.get(str(column), ()) if known else ())})
            columns.append(column)
        if earlier and not earlier.keys() & {(column.level, column.name) for column in columns}:
            raise InputError(
                f"The model was trained with the attributes {some(earlier.values())}, and the data has none of "
                f"them. It has: {some(columns) or 'no attributes'}."
            )
        return cls(Schema(tuple(columns)), integers, continuous, digit_count)

    def _values(self, column: Column) -> Sequence[int | str]:
        return self.integers[str(column)] if column.categories is None else column.categories

    def _token_columns(self, schema: Schema, level: Level) -> list[Column]:
        spelled = (part for c in self.spelled[level] for part in digits.digit_columns(c, self.digit_count))
        return [*schema.discrete(level), *spelled]

    def check(self, schema: Schema) -> None:
        ours, theirs = ({str(column) for column in s.columns} for s in (self.schema, schema))
        if ours != theirs:
            raise InputError(
                "The data's attributes are not those that the tokenizer was fitted on. "
                f"Missing: {some(sorted(ours - theirs)) or 'none'}. "
                f"Unexpected: {some(sorted(theirs - ours)) or 'none'}."
            )

    def _bind(self, schema: Schema, level: Level) -> _Lookup:
        stored = {column.name: (i, column) for i, column in enumerate(self._token_columns(schema, level))}
        tables = []
        for slot in self.slots[level]:
            places = {str(value): FIRST_VALUE + i for i, value in enumerate(slot.values)}
            categories = stored[slot.name][1].categories
            if categories is None:
                tables.append(sorted((int(v), at) for v, at in places.items() if v.removeprefix("-").isdecimal()))
            else:
                tables.append([(code, places.get(name, UNKNOWN)) for code, name in enumerate(categories)])
        keys, found = np.array([pair for table in tables for pair in table], np.int64).reshape(-1, 2).T.copy()
        source = np.array([stored[slot.name][0] for slot in self.slots[level]], np.int64)
        return _Lookup(source, offsets([len(table) for table in tables]), keys, found)

    def tokens(self, graphs: Graphs, first_ids: Mapping[Level, np.ndarray]) -> dict[Level, np.ndarray]:
        """For each level of a batch, a token for every item and slot."""
        lookups = self._lookups.get(graphs.schema)
        if lookups is None:
            self.check(graphs.schema)
            lookups = self._lookups[graphs.schema] = {level: self._bind(graphs.schema, level) for level in LEVELS}
        tokens = {}
        for level in LEVELS:
            values = graphs.discrete[level]
            if self.spelled[level]:
                numbers = self._gather(graphs, level, self.spelled[level])
                values = np.hstack([values, digits.spell(numbers, self.digit_count)])
            tokens[level] = _look_up(values, lookups[level], first_ids[level])
        return tokens

    def dense_values(self, graphs: Graphs, level: Level) -> np.ndarray:
        return self._gather(graphs, level, self.dense[level])

    @staticmethod
    def _gather(graphs: Graphs, level: Level, columns: list[Column]) -> np.ndarray:
        matrix = graphs.real[level]
        if columns == graphs.schema.real(level):
            return matrix
        return np.hstack([matrix[:, :0], *(matrix[:, graphs.schema.span(column)] for column in columns)])

    def decode(self, level: Level, places: np.ndarray, dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Discrete and real attributes from places in the slots' runs. An unknown value becomes -1."""
        codes, columns = np.maximum(places - FIRST_VALUE, -1).astype(np.int64), self.schema.discrete(level)
        for i, column in enumerate(columns):
            if column.categories is None:
                codes[:, i] = np.array([*self.integers[str(column)], -1])[codes[:, i]]
        real = np.empty((len(codes), sum(column.width for column in self.schema.real(level))), np.float32)
        spelled = digits.read(codes[:, len(columns) :], self.digit_count)
        for group, matrix in (self.spelled[level], spelled), (self.dense[level], dense):
            for column in group:
                real[:, self.schema.span(column)] = matrix[:, Schema(tuple(group)).span(column)]
        return codes[:, : len(columns)], real
