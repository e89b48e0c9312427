"""The rows of a user's source, kept as typed: ids, labels, split and any other column."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from graphgpt.console import warn
from graphgpt.errors import InputError, quoted, some

_MOST_REPORTED = 20


def fold(name: str) -> str:
    """A name without the differences that people do not mean: letter case, spaces and underscores."""
    return re.sub(r"[\s_]+", "", name).casefold()


def distinct_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """The names, with `.1`, `.2`, ... after those that repeat or are taken."""
    used, result, copies = set(taken), [], Counter[str]()
    for name in names:
        candidate = name
        while candidate in used:
            copies[name] += 1
            candidate = f"{name}.{copies[name]}"
        used.add(candidate)
        result.append(candidate)
    return result


@dataclass(frozen=True, eq=False)
class Records:
    origin: str  # the file's name, for messages
    table: pa.Table
    numbers: np.ndarray  # what the user's editor or program calls each row
    unit: str = "row"

    @classmethod
    def from_dicts(cls, origin: str, rows: Sequence[Mapping[str, object]], unit: str, first: int) -> Self:
        names = dict.fromkeys(name for row in rows for name in row)
        columns = {
            name: pa.array(["" if row.get(name) is None else str(row[name]) for row in rows], pa.string())
            for name in names
        }
        return cls(origin, pa.table(columns), np.arange(first, first + len(rows)), unit)

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        """Pieces of one source, end to end."""
        table = pa.concat_tables(piece.table for piece in pieces)
        return replace(pieces[0], table=table, numbers=np.concatenate([piece.numbers for piece in pieces]))

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray | slice) -> Self:
        table = self.table[rows] if isinstance(rows, slice) else self.table.take(rows)
        return replace(self, table=table, numbers=self.numbers[rows])

    @property
    def names(self) -> list[str]:
        return self.table.column_names

    def place(self, record: int) -> str:
        return f"{self.unit} {self.numbers[record]}"

    def report(self, problems: Mapping[int, str], consequence: str) -> None:
        """Tells the user which rows have a problem."""
        tally = Tally()
        tally.add(self, problems)
        tally.report(consequence)

    def find(self, name: str) -> str | None:
        """The column that a user means by `name`, if there is one."""
        if self.names.count(name) == 1:
            return name
        matches = [candidate for candidate in self.names if fold(candidate) == fold(name)]
        if len(matches) > 1:
            raise InputError(f"{self.origin} has {len(matches)} columns named {quoted(name)}. Rename all but one.")
        return matches[0] if matches else None

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise InputError(f"{self.origin} has no column {quoted(name)}. {self.describe_columns()}")
        return found

    def describe_columns(self) -> str:
        return f"Its columns are: {some(map(quoted, self.names), 40) or 'none'}."

    def text(self, name: str) -> pa.ChunkedArray:
        """A column as text, with "" for a null."""
        return self.table.column(self.require(name)).cast(pa.string()).fill_null("")

    def distinct(self, name: str) -> tuple[list[str], np.ndarray]:
        """A column's distinct cells without outer spaces, and which of them each row holds."""
        encoded = self.text(name).combine_chunks().dictionary_encode()
        return [cell.strip() for cell in encoded.dictionary.to_pylist()], encoded.indices.to_numpy()

    def describe_cells(self, name: str, records: np.ndarray) -> str:
        cells = self.text(name)
        return some(f"{self.place(record)} ({quoted(cells[record].as_py())})" for record in records)


def regrouped(pieces: Iterable[Records], rows: int) -> Iterator[Records]:
    """The same records, that many at a time."""
    held: list[Records] = []
    for piece in pieces:
        held.append(piece)
        while sum(map(len, held)) >= rows:
            joined = Records.concatenate(held)
            yield joined.take(slice(rows))
            held = [joined.take(slice(rows, None))]
    if any(map(len, held)):
        yield Records.concatenate(held)


@dataclass
class Tally:
    """The rows with a problem in a source that is read piece by piece: the first few, and how many there are."""

    origin: str = ""
    unit: str = ""
    rows: int = 0
    count: int = 0
    lines: list[str] = field(default_factory=list)

    def add(self, records: Records, problems: Mapping[int, str]) -> None:
        self.origin, self.unit = records.origin, records.unit
        self.rows, self.count = self.rows + len(records), self.count + len(problems)
        shown = sorted(problems)[: _MOST_REPORTED - len(self.lines)]
        self.lines += (f"{records.place(record)}: {problems[record]}" for record in shown)

    def report(self, consequence: str) -> None:
        if self.count:
            more = [f"and {self.count - len(self.lines):,} more"] if self.count > len(self.lines) else []
            summary = f"{self.origin}: {self.count:,} of {self.rows:,} {self.unit}s {consequence}"
            warn("\n  ".join([summary, *self.lines, *more]))
