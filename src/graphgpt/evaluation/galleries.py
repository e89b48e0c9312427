"""Pictures of molecules and graphs, side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from scipy.sparse.csgraph import dijkstra

from graphgpt.evaluation.plots import figure

Item: TypeAlias = str | nx.Graph | None  # a SMILES, a graph, or an invalid sample
COLUMNS = 4
_STRESS_LAYOUT_UP_TO = 300  # nodes; it is quadratic
_PIVOTS = 50


def layout(graph: nx.Graph) -> dict[int, np.ndarray]:
    """By stress or, for a large or disconnected graph, by classical scaling of the hops from a few pivots."""
    if len(graph) <= _STRESS_LAYOUT_UP_TO and nx.is_connected(graph):
        return nx.kamada_kawai_layout(graph, weight=None)
    adjacency = nx.to_scipy_sparse_array(graph, weight=None)
    pivots = np.random.default_rng(0).permutation(len(graph))[:_PIVOTS]
    hops = dijkstra(adjacency, indices=pivots, unweighted=True).T
    squares = np.square(np.minimum(hops, 1 + hops[np.isfinite(hops)].max()))
    vectors, weights, _ = np.linalg.svd(squares - squares.mean(0) - squares.mean(1)[:, None] + squares.mean(), False)
    return nx.rescale_layout_dict(dict(zip(graph, vectors[:, :2] * weights[:2] ** 0.5, strict=True)))


def _draw(axes: Axes, item: Item) -> None:
    if item is None:
        axes.text(0.5, 0.5, "invalid", ha="center", color="grey")
    elif isinstance(item, str):
        from rdkit.Chem import Draw

        from graphgpt.data.molecules.parsing import parse_smiles_leniently

        axes.imshow(Draw.MolToImage(parse_smiles_leniently(item), size=(400, 400)))
    else:
        graph = nx.Graph(item)
        style = {"node_size": min(60, 1200 / len(graph)), "width": 0.7, "edge_color": "grey", "with_labels": False}
        nx.draw_networkx(graph, layout(graph), ax=axes, **style)


def draw_gallery(path: Path, groups: Mapping[str, Sequence[Item]]) -> None:
    """Each group begins a row, under its title."""
    cells: list[tuple[str, Item] | None] = []
    for title, items in groups.items():
        cells += [("" if number else title, item) for number, item in enumerate(items)]
        cells += [None] * (-len(items) % COLUMNS)
    with figure(path, len(cells), 2.6, COLUMNS) as panels:
        for axes, cell in zip(panels, cells, strict=True):
            axes.axis("off")
            if cell:
                axes.set_title(cell[0], loc="left")
                _draw(axes, cell[1])
