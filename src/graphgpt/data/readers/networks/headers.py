"""Which row of a table of nodes or edges is its header, and which columns hold the nodes."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.readers.tables.cells import (
    INTEGER,
    NUMBER,
    Cells,
    cells_of,
    is_blank,
    joined,
    matching,
    places_in,
    trimmed,
)
from graphgpt.data.readers.tables.table import Clues, numbered_names
from graphgpt.data.records import Records, fold

_NODE = "(?:node|vertex|entity|n?id|name)*"
_ENDS = (
    ("source|src", "target|destination|dest|dst|tgt"),
    ("from", "to"),
    ("head", "tail"),
    ("subject", "object"),
    ("origin", "destination|dest"),
    ("u", "v"),
)
_RELATION = "relation|predicate|rel"
# Too common among attributes to choose columns by, but telling in the first two.
_TWINS = re.compile(r"([a-z]{2,})[10a],\1[21b]|i,j|start\w*,end\w*|user(id)?,item(id)?|(source|src|from)\w*,\w+")
_ROW_NUMBER = re.compile(r"|unnamed:0|#|index|idx|row(id|number)?|n[or]\.?|rank|(edge|link|pair)(id)?")
_SAMPLE = 100_000  # rows


def _find(names: list[str], usual: str) -> int | None:
    pattern = re.compile(f"{_NODE}(?:{usual}){_NODE}")
    return next((i for i, name in enumerate(names) if pattern.fullmatch(fold(name))), None)


def named_ends(names: list[str]) -> list[int] | None:
    """The columns of an edge's two nodes, and then of its relation if it has one, where their names tell."""
    for first, second in _ENDS:
        source, target, relation = _find(names, first), _find(names, second), _find(names, _RELATION)
        if source is not None and target is not None:
            return [source, target] if relation is None else [source, target, relation]
    if len(names) == 3 and _find(names, _RELATION) in (1, 2):
        return [0, 2, 1] if _find(names, _RELATION) == 1 else [0, 1, 2]
    return None


def _are_twins(names: list[str]) -> bool:
    return bool(_TWINS.fullmatch(",".join(map(fold, names[:2]))))


def first_named(names: list[str]) -> int:
    """The first column after the rows' own numbers, as pandas, R and people write them."""
    if len(names) < 3 or not names[1] or _are_twins(names) or names == numbered_names(len(names)):
        return 0
    return int(bool(_ROW_NUMBER.fullmatch(fold(names[0]))) or _are_twins(names[1:]))


def _counts_rows(records: Records, column: int) -> bool:
    cells = trimmed(records.table.column(column)[:1000]).to_pylist()
    return any(cells == list(map(str, range(first, first + len(cells)))) for first in (0, 1))


def has_header(records: Records) -> bool:
    return records.names != numbered_names(len(records.names))


def names_edges(names: list[str]) -> bool:
    if names == numbered_names(len(names)):
        return False
    return bool(named_ends(names)) or _are_twins(names[first_named(names) :])


def is_id_name(name: str) -> bool:
    """Of a node, or of a file in a table of labels."""
    return bool(name and re.fullmatch(f"(?:file|path)?{_NODE}", fold(name)))


def names_nodes(names: list[str]) -> bool:
    return any(map(is_id_name, names[: 1 + bool(_ROW_NUMBER.fullmatch(fold(names[0])))]))


def id_column(records: Records, ids: Cells) -> int:
    """Of the columns that may hold nodes and have about the most of these `ids`, the one least like a row number."""
    names, has_index = records.names, _ROW_NUMBER.fullmatch(fold(records.names[0]))
    candidates = [column for column, name in enumerate(names) if column <= bool(has_index) or is_id_name(name)]
    if len(candidates) == 1:
        return 0
    found = {column: int((places_in(ids, pc.unique(cells_of(records, column))) >= 0).sum()) for column in candidates}

    def merit(column: int) -> tuple[bool, bool, bool, int]:
        says_node = is_id_name(names[column]) and bool(re.search("node|vertex|entity", fold(names[column])))
        return says_node, not _counts_rows(records, column), is_id_name(names[column]), found[column]

    plausible = [column for column in candidates if 2 * found[column] > max(found.values())]
    return max(plausible, key=merit, default=0)


def holds(column: Cells, cell: str) -> bool:
    return bool(pc.any(pc.equal(column, cell)).as_py())


def _mostly(cells: Cells, pattern: str) -> bool:
    return 2 * matching(cells, pattern).sum() > (~is_blank(cells)).sum()


def heads_numbers(cells: list[str], others: pa.Table) -> bool:
    """Whether a cell of this row is a word over a column of numbers."""
    is_word = re.compile(r"(?!(n/?a|nan|null|none)$).*[^\W\d]", re.IGNORECASE).match
    columns = zip(cells, others[:1000].columns, strict=False)
    return any(
        is_word(cell) and not re.match(NUMBER, cell) and _mostly(trimmed(rest), NUMBER) for cell, rest in columns
    )


def is_edge_header(cells: list[str], others: pa.Table) -> bool:
    ends = (named_ends(cells) or [first_named(cells), first_named(cells) + 1])[:2]
    if len(cells) < 2 or any(re.match(INTEGER, cells[end]) for end in ends):
        return False
    if named_ends(cells) and len(cells[ends[0]]) > 1:
        return True
    if not names_edges(cells) and not heads_numbers(cells, others):
        return False
    # `gene1,gene2` is an edge if either is a node, or if the nodes are named like that.
    nodes = trimmed(joined([others.column(end) for end in ends]))
    numbered = pc.starts_with(nodes[:1000], cells[ends[0]].rstrip("0123456789")).to_numpy()
    return not any(holds(nodes, cells[end]) for end in ends) and 2 * numbered.sum() <= len(numbered)


def is_numbered_row(cells: list[str]) -> bool:
    return all(re.match(NUMBER, cell) for cell in cells[:2])


EDGE_CLUES = Clues(names_edges, is_edge_header, is_numbered_row)


def is_node_header(cells: list[str], others: pa.Table, ids: Cells) -> bool:
    """`ids` are those of the nodes that have edges."""
    if holds(ids, cells[0]) or re.match(INTEGER, cells[0]):
        return False
    recurs = any(cell and holds(rest, cell) for cell, rest in zip(cells, others.columns, strict=False))
    return names_nodes(cells) or heads_numbers(cells, others) or not recurs


def _overlap(first: pa.Array, second: pa.Array) -> float:
    return (pc.sum(pc.is_in(first, second)).as_py() or 0) / max(len(first), len(second), 1)


def _distinct(records: Records, column: int) -> pa.Array:
    return pc.unique(trimmed(records.table.column(column)[:_SAMPLE]))


def _are_triples(records: Records) -> bool:
    """Whether the middle one of three columns holds a few words that are not nodes."""
    if len(records.names) != 3:
        return False
    heads, relations, tails = (_distinct(records, column) for column in range(3))
    if _mostly(relations, NUMBER) or len(relations) > len(tails) or _overlap(heads, relations) > _overlap(heads, tails):
        return False
    return not _mostly(tails, NUMBER) or bool(matching(heads, INTEGER).all() and matching(tails, INTEGER).all())


def starts_with_counter(records: Records) -> bool:
    """Whether the first column numbers the rows, and the next two share more nodes than it does with the second."""
    if len(records.names) < 3 or len(records) < 10 or names_edges(records.names) or not _counts_rows(records, 0):
        return False
    counter, first, second = (_distinct(records, column) for column in range(3))
    return _overlap(first, second) > max(0.25, _overlap(counter, first)) and min(len(first), len(second)) > 5


def is_adjacency_matrix(records: Records) -> bool:
    """Square, and with the zeros that no list of edges has so many of."""
    size = len(records)
    if size < 4 or len(records.names) not in (size, size + 1):
        return False
    cells = trimmed(joined([column.cast(pa.string()) for column in records.table.columns[-size:]]))
    return bool(matching(cells, NUMBER).all()) and _mostly(cells, r"^[01](\.0*)?$")


def find_ends(records: Records) -> list[int]:
    """As `named_ends`, for any table of two or more columns."""
    start = first_named(records.names) or int(starts_with_counter(records))
    is_triples = not start and not names_edges(records.names) and _are_triples(records)
    return named_ends(records.names) or ([0, 2, 1] if is_triples else [start, start + 1])


def is_split_at_decimal_commas(records: Records) -> bool:
    """`a b 0,5` also reads as the two cells `a b 0` and `5`."""
    if len(records.names) != 2:
        return False
    before, after = (_distinct(records, column) for column in range(2))
    return _mostly(before, r"^\S+\s+\S+\s+[+-]?\d+$") and _mostly(after, r"^\d+$")


def starts_with_sizes(records: Records) -> bool:
    """Matrix Market's first row counts the rows, the columns and the entries."""
    if has_header(records) or len(records.names) != 3 or records.text("column3")[0].as_py() != str(len(records) - 1):
        return False
    ends = [cells_of(records, column) for column in range(2)]
    if not all(matching(cells, INTEGER).all() for cells in ends):
        return False
    return all(np.argmax(cells.cast(pa.float64())) == 0 for cells in ends)


def looks_like_edges(records: Records) -> bool:
    if len(records.names) < 2:
        return False
    ends = find_ends(records)[:2]
    if names_edges(records.names) or is_split_at_decimal_commas(records):
        return True
    if _overlap(*(_distinct(records, end) for end in ends)) >= 0.25:
        return True
    return not has_header(records) and all(matching(_distinct(records, end), INTEGER).all() for end in ends)
