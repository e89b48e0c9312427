"""The columns of a node or edge table as attributes: numbers are real, and other text is categorical."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.readers.attributes import Attribute, are_names
from graphgpt.data.readers.networks.ids import MISSING, note_lookalikes
from graphgpt.data.readers.notes import note
from graphgpt.data.readers.tables.cells import (
    INTEGER,
    NUMBER,
    Cells,
    is_blank,
    matching,
    places_in,
    sorted_distinct,
    trimmed,
)
from graphgpt.data.records import Records, fold
from graphgpt.data.schema import Column, Level
from graphgpt.data.targets import Target, read_labels
from graphgpt.errors import InputError, quoted, some

_NO_FEATURE = re.compile(r"id|name|indexlevel\d+|unnamed:\d+|(\.\d+)?")  # the last three come from pandas and R


def _numbers(records: Records, name: str, cells: Cells, decimal: str | None) -> np.ndarray | None:
    """The column's values, with NaN for the missing ones, if it holds numbers."""
    if decimal != ",":
        with suppress(pa.ArrowInvalid):  # plain numbers, however many, need no closer look
            values = pc.if_else(is_blank(cells), None, cells).cast(pa.float64()).to_numpy(zero_copy_only=False)
            if not np.isinf(values).any():
                return values
    is_number = matching(cells, NUMBER)
    if not is_number.any():
        return None
    try:
        return read_labels(records, [Target(name)], decimal)[:, 0]
    except InputError:
        is_text = ~is_number & ~is_blank(cells)
        if not is_text.any():  # the decimal mark is in doubt
            raise
    if is_text.sum() < is_number.sum():
        where = f"{records.origin}, column {quoted(name)}"
        problem = f"{where}: no number in {records.describe_cells(name, np.flatnonzero(is_text))}"
        if not matching(cells, INTEGER)[is_number].all():
            raise InputError(f"{problem}. Correct or empty those cells.")
        note(f"{problem}, so the column is read as text")
    return None


def _attribute(records: Records, level: Level, name: str, decimal: str | None) -> Attribute | str:
    """One column as an attribute, or why it cannot be one."""
    cells, where = trimmed(records.text(name)), f"{records.origin}, column {quoted(name)}"
    filled = int((~is_blank(cells)).sum())
    if not filled:
        return "empty"
    if _NO_FEATURE.fullmatch(fold(name)):
        return "names or row numbers"
    if level == "edge" and pc.all(pc.equal(cells, cells[0])).as_py():
        return "the same on every edge"
    if (values := _numbers(records, name, cells, decimal)) is not None:
        if len(huge := np.flatnonzero(np.abs(values) > np.finfo(np.float32).max)):
            raise InputError(f"{where}: {records.describe_cells(name, huge)} exceed 3.4e38. Scale the column down.")
        return Column(level, name, real=True), values.astype(np.float32)[:, None]
    is_missing = matching(cells, MISSING) | is_blank(cells)
    if is_missing.all():
        return "empty"
    if (matching(cells, "(?i)^(true|false)$") | is_missing).all():
        cells = pc.if_else(is_missing, "", pc.ascii_lower(cells))
    categories = sorted_distinct(cells)
    if are_names(len(categories) - (filled < len(cells)), filled):
        return "names"
    note_lookalikes(where, categories, "categories")
    return Column(level, name, categories=tuple(categories.to_pylist())), places_in(cells, categories)[:, None]


def read_attributes(records: Records, level: Level, names: Iterable[str], decimal: str | None) -> list[Attribute]:
    """These columns as attributes. Tells the user which they are, and which are left out."""
    results = {name: _attribute(records, level, name, decimal) for name in names}
    attributes = [result for result in results.values() if not isinstance(result, str)]
    if attributes:
        kinds = (f"{c.name} ({'real' if c.real else f'{len(c.categories or ())} categories'})" for c, _ in attributes)
        note(f"{records.origin}: the {level} attributes are {some(kinds, 10)}")
    if reasons := [f"{quoted(name)} ({why})" for name, why in results.items() if isinstance(why, str)]:
        note(f"{records.origin}: left out of the {level} attributes: {some(reasons, 10)}")
    return attributes
