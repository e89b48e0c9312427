"""The study's pictures, from the results that a sweep has written."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from graphgpt.errors import InputError
from graphgpt.evaluation.plots import figure
from graphgpt.graphons.populations import decimal

Results = Sequence[Mapping[str, Any]]
_MERGE_FIELDS = ("test_error", "train_error", "id_error", "ood_error", "discrepancy_set", "num_merged")
_PE_FIELDS = ("test_error", "discrepancy_set", "eigengap_min")


def _values(results: Results, name: str) -> np.ndarray:
    return np.array([result.get(name) for result in results], float)


def _line(axes: Axes, results: Results, x: str, y: str, **style: Any) -> None:
    """With the deviation over seeds, if there were several."""
    results = sorted(results, key=lambda result: result[x])
    spread = [result.get("std", {}).get(y, 0) for result in results]
    axes.errorbar(_values(results, x), _values(results, y), spread, marker="o", capsize=3, **style)
    axes.set_xlabel(x)


def _lines_by(axes: Axes, results: Results, x: str, y: str, group: str) -> None:
    for value in sorted({result[group] for result in results}):
        _line(axes, [result for result in results if result[group] == value], x, y, label=f"{group} {value:g}")
    axes.set_title(y)
    axes.legend(fontsize=8)


def _heatmap(axes: Axes, results: Results, rows: str, columns: str, name: str) -> None:
    if not results:
        raise InputError(f"The sweep lacks the results by {rows} and {columns}. Repeat the experiment's command.")
    (ys, row), (xs, column) = (np.unique(_values(results, key), return_inverse=True) for key in (rows, columns))
    sums, counts = np.zeros((2, len(ys), len(xs)))
    np.add.at(sums, (row, column), _values(results, name))
    np.add.at(counts, (row, column), 1)
    means = sums / np.where(counts, counts, np.nan)
    axes.imshow(means, cmap="YlOrRd", alpha=0.6, aspect="auto")
    for (i, j), mean in np.ndenumerate(means):
        axes.text(j, i, f"{mean:.3g}", ha="center", va="center")
    axes.set_xticks(range(len(xs)), [f"{x:g}" for x in xs])
    axes.set_yticks(range(len(ys)), [f"{y:g}" for y in ys])
    axes.set(title=name, xlabel=columns, ylabel=rows)


def draw_size_shift(folder: Path, sweeps: Mapping[str, Results]) -> None:
    with figure(folder / "single_plot.png", 2, 4.6) as (errors, terms):
        discrepancies = errors.twinx()
        for (name, results), dashes in zip(sweeps.items(), ("-", "--"), strict=False):
            suffix = f" ({name})" if len(sweeps) > 1 else ""
            for axes, y, colour in (
                (errors, "test_error", "C3"),
                (errors, "train_error", "C1"),
                (discrepancies, "discrepancy_set", "C0"),
            ):
                _line(axes, results, "lambda_mix", y, label=y + suffix, color=colour, linestyle=dashes)
            for y, colour in ("sampling_error", "C2"), ("graphon_mismatch", "C4"), ("encoding_constant", "C5"):
                _line(terms, results, "lambda_mix", y, label=y + suffix, color=colour, linestyle=dashes)
        errors.set(ylabel="error")
        discrepancies.set(ylabel="sliced W1")
        terms.set(title="The bound's three terms")
        terms.set_yscale("symlog", linthresh=1e-3)
        terms.yaxis.set_major_formatter("{x:g}")
        errors.legend(fontsize=8, loc="center left")
        discrepancies.legend(fontsize=8, loc="upper right")
        terms.legend(fontsize=8)


def _draw_merging(stem: Path, suffix: str, baseline: Mapping[str, Any], results: Results) -> None:
    with figure(Path(f"{stem}{suffix}.png"), len(_MERGE_FIELDS), 3.4) as panels:
        for axes, name in zip(panels, _MERGE_FIELDS, strict=True):
            _heatmap(axes, results, "merging_ratio", "merging_size", name)
    for file, x, group in ("lines", "merging_size", "merging_ratio"), ("by_ratio", "merging_ratio", "merging_size"):
        with figure(Path(f"{stem}_{file}{suffix}.png"), len(_MERGE_FIELDS), 3.4) as panels:
            for axes, name in zip(panels, _MERGE_FIELDS, strict=True):
                axes.axhline(baseline[name] or 0, color="grey", linestyle=":", label="no merging")
                _lines_by(axes, results, x, name, group)


def draw_merge_graph(folder: Path, sweeps: Mapping[str, Results]) -> None:
    (results,) = sweeps.values()
    shares = {result["lambda_mix"] for result in results}
    for share in shares:
        baseline, *merged = (result for result in results if result["lambda_mix"] == share)
        suffix = f"_lambda_{decimal(share)}" if len(shares) > 1 else ""
        _draw_merging(folder / "merge_graph_heatmap", suffix, baseline, merged)


def draw_pe_sweep(folder: Path, sweeps: Mapping[str, Results]) -> None:
    results = [{**result, **result["pe"]} for result in next(iter(sweeps.values()))]
    eig, proj = ([result for result in results if result["kind"] == kind] for kind in ("eig", "proj"))
    with (
        figure(folder / "pe_sweep_eig.png", len(_PE_FIELDS), 3.4) as eig_panels,
        figure(folder / "pe_sweep_proj_heatmap.png", len(_PE_FIELDS), 3.4) as heatmaps,
        figure(folder / "pe_sweep_proj_lines.png", len(_PE_FIELDS), 3.4) as lines,
    ):
        for name, of_eig, heatmap, of_proj in zip(_PE_FIELDS, eig_panels, heatmaps, lines, strict=True):
            _line(of_eig, eig, "k", name)
            of_eig.set_title(name)
            _heatmap(heatmap, proj, "k", "m", name)
            _lines_by(of_proj, proj, "k", name, "m")


def draw_errors(path: Path, sweeps: Mapping[str, Results], x: str, names: Mapping[str, str]) -> None:
    with figure(path, 1, 4.6) as (axes,):
        for sweep, results in sweeps.items():
            for y, label in names.items():
                _line(axes, results, x, y, label=label + (f" ({sweep})" if len(sweeps) > 1 else ""))
        axes.set(ylabel="error")
        axes.legend()


def draw_shift_report(path: Path, sizes: Mapping[str, np.ndarray], report: Mapping[str, Any]) -> None:
    with figure(path, 3 if report["by_size"] else 2, 3.8) as (histograms, bars, *rest):
        histograms.hist(list(sizes.values()), 20, density=True, histtype="stepfilled", alpha=0.5, label=list(sizes))
        refused = sum(own["too_large_for_the_model"] for own in report["sizes"].values())
        note = f" ({refused:,} too large for the model)" if refused else ""
        histograms.set(title=f"Graph sizes{note}", xlabel="nodes")
        histograms.legend()
        bars.bar(list(report["discrepancy"]), [scores["ratio"] or 0 for scores in report["discrepancy"].values()])
        bars.axhline(1, color="grey", linestyle=":")
        bars.set(title="Sliced W1, over that within the source")
        for axes in rest:
            for name, bins in report["by_size"].items():
                _line(axes, bins, "mean_nodes", report["metric"], label=name)
            axes.set(title=f"{report['metric']} by size")
            axes.legend()
