"""Which row of a table of nodes or edges is its header, and which columns hold the nodes."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.readers.tables.cells import INTEGER, NUMBER, Cells, cells_of, is_blank, joined, matching, trimmed
from graphgpt.data.readers.tables.table import numbered_names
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


def first_named(names: list[str]) -> int:
    """The first column after the row numbers that pandas and R write under no name."""
    return int(len(names) > 2 and not names[0] and bool(names[1]))


def has_header(records: Records) -> bool:
    return records.names != numbered_names(len(records.names))


def names_edges(names: list[str]) -> bool:
    if names == numbered_names(len(names)):
        return False
    return bool(named_ends(names) or _TWINS.fullmatch(",".join(map(fold, names[first_named(names) :][:2]))))


def is_id_name(name: str) -> bool:
    """Of a node, or of a file in a table of labels."""
    return bool(name and re.fullmatch(f"(?:file|path)?{_NODE}", fold(name)))


def id_column(names: list[str]) -> int:
    return int(len(names) > 1 and not names[0] and names_nodes(names[1:]))


def names_nodes(names: list[str]) -> bool:
    return is_id_name(names[0]) or bool(id_column(names))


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


def find_ends(records: Records) -> list[int]:
    """As `named_ends`, for any table of two or more columns."""
    start = first_named(records.names)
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
