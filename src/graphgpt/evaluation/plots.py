"""The pictures: a run's report, and a walk over its graph."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice, pairwise
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.legend import Legend

from graphgpt.data.targets import Target
from graphgpt.errors import InputError
from graphgpt.evaluation.metrics import by_target
from graphgpt.files import atomically

Curve = Sequence[tuple[int, float]]
_MOST_PANELS = 4


def check_picture_format(path: Path) -> None:
    if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot draw into {path}. Give a name that ends in .png, .svg or .pdf.")


@contextmanager
def figure(path: Path, panels: int, size: float, columns: int = 3) -> Iterator[list[Axes]]:
    """A grid of panels, which is saved when the block ends."""
    check_picture_format(path)
    with matplotlib.rc_context({"text.parse_math": False}):  # users' names may hold a $
        columns = min(panels, columns)
        rows = -(-panels // columns)
        canvas = Figure((size * 1.1 * columns, size * rows), layout="constrained")
        yield [canvas.add_subplot(rows, columns, i + 1) for i in range(panels)]
        for legend in canvas.findobj(Legend):  # else a long name in one would squeeze its panel to nothing
            legend.set_in_layout(False)
        with atomically(path.expanduser()) as scratch:
            canvas.savefig(scratch, dpi=110)


def _fitting(name: str, most: int) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}\N{HORIZONTAL ELLIPSIS}"


def _draw_outcome(axes: Axes, target: Target, labels: np.ndarray, predicted: np.ndarray) -> None:
    from sklearn.metrics import confusion_matrix, roc_curve

    if target.kind == "regression":
        axes.scatter(labels, predicted, s=8, alpha=0.5, linewidths=0)
        axes.axline((labels.mean(), labels.mean()), slope=1, color="grey", linewidth=1)
        axes.set(xlabel="label", ylabel="prediction")
    elif target.kind == "binary" and labels.min() < labels.max():
        axes.plot(*roc_curve(labels, predicted)[:2])
        axes.axline((0, 0), slope=1, color="grey", linewidth=1)
        axes.set(xlabel="false positive rate", ylabel="true positive rate")
    else:
        chosen = predicted.argmax(1) if predicted.ndim == 2 else predicted > 0.5
        axes.imshow(confusion_matrix(labels, chosen, labels=range(len(target.classes))), cmap="Blues")
        axes.set(xlabel="predicted class", ylabel="true class")
        if len(target.classes) <= 12:
            names = [_fitting(name, 20) for name in target.classes]
            axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
            axes.set_yticks(range(len(names)), names)


def draw_report(
    path: Path,
    curves: Mapping[str, Curve],
    part: str = "",
    outcome: tuple[Sequence[Target], np.ndarray, np.ndarray] | None = None,
) -> None:
    """Training curves, and for the first few targets a parity plot, ROC curve or confusion matrix."""
    curves = {name: curve for name, curve in curves.items() if curve}
    outcomes = list(islice(by_target(*outcome), _MOST_PANELS)) if outcome else []
    with figure(path, len(curves) + len(outcomes), 3.8) as panels:
        for axes, (name, curve) in zip(panels, curves.items(), strict=False):
            axes.plot(*zip(*curve, strict=True), marker="." if len(curve) < 30 else None)
            axes.set(title=name, xlabel="step")
        for axes, (target, labels, predicted) in zip(panels[len(curves) :], outcomes, strict=True):
            _draw_outcome(axes, target, labels, predicted)
            axes.set_title(f"{part}: {_fitting(target.name, 32)}")


def draw_comparison(path: Path, scores: Mapping[str, Mapping[str, Sequence[float]]]) -> None:
    """For each metric and model, the seeds' scores, their mean and their deviation."""
    with figure(path, len(scores), 3.8) as panels:
        for axes, (name, by_model) in zip(panels, scores.items(), strict=True):
            for model, values in by_model.items():
                axes.scatter([model] * len(values), values, color="grey", s=14)
                axes.errorbar([model], np.mean(values), np.std(values, ddof=len(values) > 1), fmt="D", capsize=5)
            axes.set_title(name)
            axes.margins(x=0.25)


def draw_walk(path: Path, edges: np.ndarray, visits: np.ndarray, names: Sequence[str]) -> None:
    """The graph in grey, and over it a numbered arrow for each step. Jumps are dotted."""
    import networkx as nx

    graph = nx.Graph(edges.tolist())
    graph.add_nodes_from(range(len(names)))
    with_jumps = nx.compose(graph, nx.Graph(pairwise(visits.tolist())))
    place = nx.kamada_kawai_layout(with_jumps)
    with figure(path, 1, 6.0) as (axes,):
        nx.draw_networkx_edges(graph, place, ax=axes, width=5, edge_color="#e3e3e3")
        colours = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(visits)))
        for step, (u, v) in enumerate(pairwise(visits.tolist()), 1):
            arrow = {"arrowstyle": "-|>", "connectionstyle": "arc3,rad=0.25", "shrinkA": 14, "shrinkB": 14}
            style = {"color": colours[step], "linestyle": "-" if graph.has_edge(u, v) else ":", "linewidth": 1.6}
            axes.annotate("", place[v], place[u], arrowprops=arrow | style)
            dx, dy = place[v] - place[u]
            x, y = (place[u] + place[v]) / 2 + 0.24 * np.array([dy, -dx])
            axes.text(x, y, str(step), color=colours[step], fontsize=9, ha="center", va="center")
        nx.draw_networkx_nodes(graph, place, ax=axes, node_size=620, node_color="white", edgecolors="#555555")
        nx.draw_networkx_labels(graph, place, dict(enumerate(names)), ax=axes, font_size=8)
        axes.set(aspect="equal")
        axes.margins(0.08)
        axes.axis("off")
