"""Pictures of molecules and graphs, side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import networkx as nx
import numpy as np
from matplotlib.axes import Axes

from graphgpt.evaluation.plots import figure

Item: TypeAlias = str | nx.Graph | None  # a SMILES, a graph, or an invalid sample
COLUMNS = 4
_STRESS_LAYOUT_UP_TO = 300  # nodes; it is quadratic


def _layout(graph: nx.Graph) -> dict[int, np.ndarray]:
    if len(graph) <= _STRESS_LAYOUT_UP_TO:
        return nx.kamada_kawai_layout(graph) if nx.is_connected(graph) else nx.spring_layout(graph, seed=0)
    return nx.spectral_layout(graph)


def _draw(axes: Axes, item: Item) -> None:
    if item is None:
        axes.text(0.5, 0.5, "invalid", ha="center", color="grey")
    elif isinstance(item, str):
        from rdkit.Chem import Draw

        from graphgpt.data.molecules import parse_smiles_leniently

        axes.imshow(Draw.MolToImage(parse_smiles_leniently(item), size=(400, 400)))
    else:
        graph = nx.Graph(item)
        style = {"node_size": min(60, 1200 / len(graph)), "width": 0.7, "edge_color": "grey", "with_labels": False}
        nx.draw_networkx(graph, _layout(graph), ax=axes, **style)


def draw_gallery(path: Path, groups: Mapping[str, Sequence[Item]]) -> None:
    """Each group begins a row, under its title."""
    cells: list[tuple[str, Item] | None] = []
    for title, items in groups.items():
        cells += [("" if number else title, item) for number, item in enumerate(items)] + [None] * (
            -len(items) % COLUMNS
        )
    with figure(path, len(cells), 2.6, COLUMNS) as panels:
        for axes, cell in zip(panels, cells, strict=True):
            axes.axis("off")
            if cell:
                axes.set_title(cell[0], loc="left")
                _draw(axes, cell[1])
