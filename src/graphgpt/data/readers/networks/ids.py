"""The ids of nodes: their cells, their numbers, and the spellings that are likely to be mistakes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphgpt.data.readers.notes import note
from graphgpt.data.readers.tables.cells import INTEGER, Cells, cells_of, is_blank, joined, matching, places_in
from graphgpt.data.records import Records
from graphgpt.errors import InputError, quoted, some

MISSING = r"(?i)^(#?n/?a|nan|null|none|<na>)$"


def filled_cells(records: Records, column: int, what: str) -> Cells:
    cells = cells_of(records, column)
    if blank := np.flatnonzero(is_blank(cells)).tolist():
        raise InputError(f"{records.origin}: no {what} in {some(map(records.place, blank))}. Fill in or delete them.")
    return cells


class Ends:
    """The two ids of each edge. They are hashed once, which is most of the work on a long edge list."""

    def __init__(self, edges: Records) -> None:
        self.edges = edges
        chunks = joined([filled_cells(edges, side, "node") for side in (0, 1)]).dictionary_encode().chunks
        self.ids = chunks[-1].dictionary if chunks else pa.array([], pa.string())
        self.which = np.concatenate([np.empty(0, np.int32), *(chunk.indices for chunk in chunks)]).reshape(2, -1).T

    def describe(self, is_chosen: np.ndarray) -> str:
        """Where the chosen ones of `ids` occur."""
        cells = np.argwhere(is_chosen[self.which])
        places = [
            f"{self.edges.place(row)} ({quoted(self.ids[self.which[row, side]].as_py())})" for row, side in cells[:5]
        ]
        return some(places) + (f", and {len(cells) - len(places):,} more" if len(cells) > len(places) else "")

    def check_spellings(self) -> None:
        """Among numbered nodes, `NA` and `7.0` are what a spreadsheet or pandas made of a gap and of 7."""
        origin, is_integer = self.edges.origin, matching(self.ids, INTEGER)
        if is_integer.all() or 2 * is_integer[self.which].sum() < self.which.size:
            return
        if (is_missing := matching(self.ids, MISSING)).any():
            raise InputError(f"{origin}: no node in {self.describe(is_missing)}. Fill in or delete them.")
        whole = pc.replace_substring_regex(self.ids, r"^([+-]?\d+)[.,]0+$", r"\1")
        if (is_twin := ~is_integer & (places_in(whole, self.ids.filter(is_integer)) >= 0)).any():
            raise InputError(
                f"{origin}: {self.describe(is_twin)} name nodes that other cells write without decimals. "
                "Write each node in one way."
            )

    def numbers(self, nodes: Records) -> np.ndarray:
        places = places_in(self.ids, nodes.table.column(0))
        if (places < 0).any():
            raise InputError(
                f"{self.edges.origin} has nodes that are not in {nodes.origin}: {self.describe(places < 0)}. "
                "Add them there, or delete those edges."
            )
        return places[self.which]


def _listed(cells: Cells, is_chosen: np.ndarray) -> str:
    return some(map(quoted, cells.filter(is_chosen).to_pylist()))


def note_lookalikes(where: str, distinct: Cells, what: str) -> None:
    """Tells which differ only in letter case, width, spaces, underscores or a final full stop."""
    plain = pc.utf8_lower(pc.utf8_normalize(distinct, "NFKC"))
    plain = pc.replace_substring_regex(plain, r"[\s_]+|\.$", "")
    first = places_in(plain, plain)
    if (is_alike := np.bincount(first, minlength=1)[first] > 1).any():
        note(f"{where}: {_listed(distinct, is_alike)} look alike, and are different {what}")


def note_odd_ids(origin: str, ids: Cells) -> None:
    """A row of totals or a stray word would else become a node unnoticed."""
    is_text = ~matching(ids, INTEGER)
    if 2 * is_text.sum() >= len(ids):
        note_lookalikes(origin, ids, "nodes")
    elif is_text.any():
        note(f"{origin}: most ids are whole numbers, but these are read as nodes too: {_listed(ids, is_text)}")
