"""Label columns: what kind each is, and its cells as numbers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.records import Records
from graphgpt.errors import InputError, quoted, some

_MISSING = {"", "na", "n/a", "#n/a", "n.a.", "nan", "null", "<na>", "nd", "n.d.", "?"}
_MISSING_AMONG_NUMBERS = {"-", "--", "\N{EN DASH}", "\N{EM DASH}", "none"}  # elsewhere these are classes
_NEGATING = r"(in|im|un|non|not|no)[-_ ]?"
_NEGATIVES = re.compile(r"(non|not\b|no\b|un|neg|inact|insol|absent|fail|decoy|control|low|weak|miss).*|false|.*-")
_POSITIVES = re.compile(r"(pos|active|high|strong|hit|pass|present).*|.*\+")
_NUMBER = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?$",
}
_SPACED_THOUSANDS = r"^[+-]?\d{1,3}(\pZ\d{3})+([.,]\d*)?$"
_MEASUREMENT = r"^[<>=~≤≥ ]*[+-]?[.,]?\d"
_BOUND = r"^[<>≤≥]=? *[+-]?[.,]?\d"
MAX_NUMBERED_CLASSES = 10  # more whole numbers than this are taken as a quantity


@dataclass(frozen=True)
class Target:
    """A quantity, which the model sees as `(value - mean) / scale`, or a choice among `classes`."""

    name: str
    classes: Sequence[str] = ()
    mean: float = 0.0
    scale: float = 1.0

    @property
    def kind(self) -> str:
        return "regression" if not self.classes else "binary" if len(self.classes) == 2 else "multi-class"

    @property
    def outputs(self) -> int:
        return len(self.classes) if len(self.classes) > 2 else 1

    def __str__(self) -> str:
        if self.kind == "binary":
            return f"{self.name} (binary, the probability of {self.classes[1]})"
        return f"{self.name} ({self.kind}" + (f": {some(self.classes)})" if self.classes else ")")

    def standardised(self, values: np.ndarray) -> "Target":
        if self.classes:
            return self
        return replace(self, mean=float(np.nanmean(values)), scale=float(np.nanstd(values)) or 1.0)


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def _is_among(cells: pa.Array, words: Collection[str]) -> np.ndarray:
    return pc.is_in(cells, pa.array(words, cells.type)).to_numpy(zero_copy_only=False)


class _Cells:
    """The distinct cells of one column, read as numbers where they are numbers. There may be millions."""

    def __init__(self, records: Records, name: str, decimal: str | None) -> None:
        self.records, self.name = records, records.require(name)
        encoded = records.text(name).combine_chunks().dictionary_encode()
        self.written, self.which = pc.utf8_trim_whitespace(encoded.dictionary), encoded.indices.to_numpy()
        folded = pc.replace_substring(pc.utf8_lower(self.written), "\N{MINUS SIGN}", "-")
        is_grouped = pa.array(_matches(folded, _SPACED_THOUSANDS))
        self.folded = pc.if_else(is_grouped, pc.replace_substring_regex(folded, r"\pZ", ""), folded)
        self.numbers = self._as_numbers(decimal or self._decimal_mark())
        missing = _MISSING | (_MISSING_AMONG_NUMBERS if np.isfinite(self.numbers).any() else set())
        self.present = ~_is_among(self.folded, missing)

    def _as_numbers(self, mark: str) -> np.ndarray:
        is_number, numbers = _matches(self.folded, _NUMBER[mark]), np.full(len(self.folded), np.nan)
        ungrouped = pc.replace_substring(self.folded.filter(is_number), "," if mark == "." else ".", "")
        numbers[is_number] = pc.replace_substring(ungrouped, ",", ".").cast(pa.float64())
        numbers[_is_among(self.folded, ("false", "no"))], numbers[_is_among(self.folded, ("true", "yes"))] = 0, 1
        return numbers

    def _decimal_mark(self) -> str:
        if not _matches(self.folded, ",").any():
            return "."
        point, comma = self._as_numbers("."), self._as_numbers(",")
        points, commas = np.isfinite(point).sum(), np.isfinite(comma).sum()
        if points == commas and (differ := np.isfinite(point + comma) & (point != comma)).any():
            raise self.error(differ, "a comma may mark decimals or thousands", "Say which with --decimal.")
        return "," if commas > points else "."

    def error(self, chosen: np.ndarray, problem: str, fix: str) -> InputError:
        cells = self.records.describe_cells(self.name, np.flatnonzero(chosen[self.which]))
        return InputError(f"{self.records.origin}, column {quoted(self.name)}: {problem} in {cells}. {fix}")

    def quantities(self) -> np.ndarray:
        if (unreadable := self.present & ~np.isfinite(self.numbers)).any():
            fix = "Correct or empty those cells; if the column holds classes, pass --problem classification."
            raise self.error(unreadable, "no number", fix)
        return self.numbers

    def class_keys(self) -> list[str | float]:
        """Equal for cells that mean the same class, such as 1, 1.0 and TRUE."""
        return [
            text if np.isnan(number) else number
            for text, number in zip(self.folded.to_pylist(), self.numbers, strict=True)
        ]

    def are_measurements(self) -> bool:
        """Whether most rows hold a number or something like `5 nM`, or any holds a fraction or a bound like `>10`."""
        numeric = np.isfinite(self.numbers) | _matches(self.folded, _MEASUREMENT)
        if (np.floor(self.numbers) < self.numbers).any() or _matches(self.folded, _BOUND).any():
            return True
        return 2 * numeric[self.which].sum() >= self.present[self.which].sum()


def _are_class_numbers(values: np.ndarray, rows: int) -> bool:
    if len(values) == 2 and set(values) in ({0, 1}, {-1, 1}, {1, 2}):
        return True
    counted = values[0] in (-1, 0, 1) and np.array_equal(values, values[0] + np.arange(len(values)))
    return bool(counted) and len(values) <= min(MAX_NUMBERED_CLASSES, rows // 2)


def _positivity(word: str, both: Collection[str | float]) -> int:
    """Of two words, the one like `inactive` is the negative class, and the one like `high` the positive."""
    if any(re.fullmatch(_NEGATING + re.escape(str(other)), word) for other in both):
        return -2
    return bool(_POSITIVES.fullmatch(word)) - bool(_NEGATIVES.fullmatch(word))


def infer_target(
    records: Records, name: str, problem: str | None = None, decimal: str | None = None, one_of_many: bool = False
) -> Target:
    """Text, and a few whole numbers that count up from 0 or 1, are classes. Other numbers are a quantity."""
    cells = _Cells(records, name, decimal)
    where, rows = f"{records.origin}, column {quoted(cells.name)}", int(cells.present[cells.which].sum())
    if not rows:
        raise InputError(f"{where}: there are no labels.")
    if problem == "regression":
        return Target(cells.name)
    if problem is None and cells.are_measurements():
        values = np.unique(cells.quantities()[cells.present])
        if not _are_class_numbers(values, rows):
            return Target(cells.name)
    names: dict[str | float, str] = {}
    for key, written, present in zip(cells.class_keys(), cells.written.to_pylist(), cells.present, strict=True):
        if present:
            names.setdefault(key, written.removesuffix(".0"))
    if one_of_many and set(names) in ({0}, {1}):  # one assay of many may have no active molecule
        return Target(cells.name, ["0", "1"])
    if len(names) == 1:
        raise InputError(f"{where}: every label is {quoted(min(names.values()))}, so there is nothing to learn.")
    if problem is None and len(names) > max(2, rows // 2):
        raise InputError(
            f"{where}: {len(names):,} different texts in {rows:,} rows look like names, not labels. "
            "If they are classes, pass --problem classification."
        )

    def order(key: str | float) -> tuple[bool, int, str | float]:
        """Numbers, then text."""
        return (
            (True, _positivity(key, names) if len(names) == 2 else 0, key) if isinstance(key, str) else (False, 0, key)
        )

    return Target(cells.name, [names[key] for key in sorted(names, key=order)])


def read_labels(records: Records, targets: Sequence[Target], decimal: str | None = None) -> np.ndarray:
    """For each record and target, the quantity or the number of the class; NaN where the label is missing."""
    labels = np.empty((len(records), len(targets)))
    for column, target in enumerate(targets):
        cells = _Cells(records, target.name, decimal)
        if target.classes:
            known = Records.from_dicts("", [{"class": name} for name in target.classes], "class", 0)
            codes = {key: code for code, key in enumerate(_Cells(known, "class", decimal).class_keys())}
            values = np.array([codes.get(key, np.nan) for key in cells.class_keys()])
            if (unknown := cells.present & np.isnan(values)).any():
                raise cells.error(unknown, "an unknown class", f"The model knows {some(target.classes, 20)}.")
        else:
            values = cells.quantities()
        labels[:, column] = values[cells.which]
    return labels
