"""Profiles of the metrics across cut-offs, and the map of two cut-offs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import PercentFormatter

from bhrlab.checks import check_choice
from bhrlab.columns import Floats
from bhrlab.cutoffs.rule import CutoffSearch
from bhrlab.show import style


class Metric(NamedTuple):
    """How one column of a scan is drawn. Metrics with the same `scale` share a panel."""

    name: str
    scale: str
    look: dict[str, Any]


RATIO, RATE, EVIDENCE = "Ratio", "Rate", "−log₁₀ p, uncorrected"
METRICS = {
    "hr": Metric("HR", RATIO, style.HR),
    "bhr": Metric("BHR", RATIO, style.BHR),
    "sep": Metric("SEP", RATIO, {"color": style.ORANGE, "linestyle": "-."}),
    "logrank": Metric("Log-rank χ²", "χ²", style.LOGRANK),
    "group_concordance": Metric("Group C-index", RATE, style.HR),
    "bcr": Metric("BCR", RATE, {"color": style.ORANGE, "linestyle": "--"}),
    "pvalue_uncorrected": Metric("Log-rank test", EVIDENCE, style.LOGRANK),
    "bhr_pvalue_paper": Metric("Paper's BHR test", EVIDENCE, style.BHR),
}


def plot_scan(
    scan: pd.DataFrame,
    metrics: str | Sequence[str] = ("hr", "bhr"),
    *,
    peaks: bool = True,
    ax: Axes | Sequence[Axes] | None = None,
) -> Any:
    """Draw metrics against the share of patients at low risk (Branders and Dupont, figs 3, 4, 6).

    Metrics on one scale share a panel, and other scales get panels beneath. Ratios are on a log
    axis, where a triangle at the edge marks a ratio that is infinite or 0.

    Parameters
    ----------
    scan
        The result of `scan_cutoffs`.
    metrics
        The columns to draw.
    peaks
        Ring each metric's highest finite value.
    ax
        The axes to draw on, one for each panel.

    Returns
    -------
    matplotlib.axes.Axes or list of Axes
        A list if there are several panels.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> ax = bl.plot_scan(bl.scan_cutoffs(gbsg.y, gbsg.table["nodes"]))
    """
    panels: dict[str, list[str]] = {}
    for column in [metrics] if isinstance(metrics, str) else metrics:
        if column == "bcr" and column not in scan:
            raise ValueError("The scan has no bcr column: give scan_cutoffs a horizon.")
        check_choice("Each metric", column, METRICS)
        panels.setdefault(METRICS[column].scale, []).append(column)
    if ax is None:
        size = style.WIDTH, 1.7 + 1.7 * len(panels)
        _, ax = plt.subplots(len(panels), sharex=True, figsize=size, layout="constrained")
    axes = list(np.ravel(np.array(ax, object)))
    if len(axes) != len(panels):
        raise ValueError(f"These metrics need {len(panels)} axes, but ax holds {len(axes)}.")
    for panel, (scale, columns) in zip(axes, panels.items(), strict=True):
        for column in columns:
            _draw_profile(panel, scan, column, peaks)
        if scale == RATIO:
            style.ratio_axis(panel)
        alone = len(columns) == 1 and scale != EVIDENCE
        name = METRICS[columns[0]].name if alone else scale
        panel.set(xlim=(-0.02, 1.02), ylabel=_with_hazard(name, scan.attrs.get("hazard")))
        panel.xaxis.set_major_formatter(PercentFormatter(1))
        panel.spines[["top", "right"]].set_visible(False)
        if not alone or len(panel.get_legend_handles_labels()[0]) > 1:
            panel.legend(ncols=3, **style.LEGEND_ABOVE)
    axes[-1].set_xlabel("Patients in the low-risk group")
    return axes[0] if len(axes) == 1 else axes


def plot_cutoff_map(search: CutoffSearch, *, ax: Axes | None = None) -> Axes:
    """Map the log-rank statistic over both cut-offs of a three-group search, and ring the best.

    Each pair is placed by the shares of patients in its outer groups. It is grey if its groups
    are not in order of risk. A broad bright patch means that many pairs are about as good.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> ax = bl.plot_cutoff_map(bl.best_cutoff(gbsg.y, gbsg.table["pgr"], n_groups=3))
    """
    if search.pairs is None:
        raise ValueError("This search has one cut-off. Use n_groups=3, or draw it with plot_scan.")
    ax = style.axes(ax, 4.2)
    pairs = search.pairs.assign(height=search.pairs["logrank"].where(search.pairs["ordered"], -1))
    table = pairs.pivot(index="high_share", columns="low_share", values="height")
    colours = plt.get_cmap("viridis").with_extremes(under="lightgrey")
    edges = _edges(table.columns.to_numpy()), _edges(table.index.to_numpy())
    ordered = pairs.query("ordered")["logrank"]
    scale = Normalize(min(ordered, default=0), max(ordered, default=1))
    mesh = ax.pcolormesh(*edges, table, cmap=colours, norm=scale, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=_with_hazard(METRICS["logrank"].name, search.hazard))
    best = np.divide(search.sizes, sum(search.sizes))
    ax.plot(best[0], best[-1], "o", color=style.INK, fillstyle="none", markersize=10, clip_on=False)
    ax.set(xlabel="Patients in the low-risk group", ylabel="Patients in the high-risk group")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def _edges(shares: Floats) -> Floats:
    """Return cell edges halfway between the shares, with room for a cell that stands alone."""
    return np.concatenate([shares[:1] - 0.005, (shares[1:] + shares[:-1]) / 2, shares[-1:] + 0.005])


def _with_hazard(name: str, hazard: str | None) -> str:
    return f"{name}\n({hazard})" if hazard else name


def heights(scan: pd.DataFrame, column: str) -> Floats:
    """Return a metric as it is drawn: nan where it has no place on its axis."""
    values = scan[column].to_numpy()
    if METRICS[column].scale == EVIDENCE:
        return -np.log10(np.maximum(values, 1e-300))
    if METRICS[column].scale == RATIO:
        return np.where((values > 0) & (values < np.inf), values, np.nan)
    return values


def _draw_profile(ax: Axes, scan: pd.DataFrame, column: str, peak: bool) -> None:
    name, scale, look = METRICS[column]
    share, values, colour = scan["low_share"].to_numpy(), heights(scan, column), look["color"]
    # With few cut-offs, dots show where they are.
    ax.plot(share, values, label=name, marker="." if len(scan) < 40 else "", **look)
    if peak and not np.isnan(values).all():
        top = np.nanargmax(values)
        ax.plot(share[top], values[top], "o", color=colour, fillstyle="none", markersize=10)
    for limit, edge, marker, word in (np.inf, 0.98, "^", "infinite"), (0, 0.02, "v", "0"):
        beyond = share[scan[column] == limit]
        if scale == RATIO and len(beyond):
            where: dict[str, Any] = {
                "transform": ax.get_xaxis_transform(),
                "label": f"{name} {word}",
            }
            ax.plot(beyond, np.full(len(beyond), edge), marker, color=colour, ms=3.5, **where)
            ax.set_ymargin(0.12)
