"""The cut-off slider: survival curves beside the profile of the metrics."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from bhrlab.checks import check_count
from bhrlab.columns import Floats, as_numbers
from bhrlab.cutoffs.scan import scan_cutoffs
from bhrlab.groups import LABELS, Direction, risk_groups
from bhrlab.metrics.curves import survival_curves
from bhrlab.outcome import Hazard, Outcome, as_outcome
from bhrlab.results import format_cutoff, format_exactly, format_pvalue, format_ratio
from bhrlab.show import style, survival
from bhrlab.show.frames import Frames, Slider
from bhrlab.show.scan import METRICS, heights, plot_scan

if TYPE_CHECKING:
    from bhrlab.show.slider import Explorer

SIZE, RATIOS = (4.3, 3.2), ("hr", "bhr")


def explore_cutoff(
    y: Outcome,
    score: ArrayLike,
    *,
    start: float | None = None,
    direction: Direction = "higher",
    hazard: Hazard = "cause-specific",
    metrics: Sequence[str] = ("hr", "bhr"),
    test: bool = True,
    everyone: bool = False,
    until: float | None = None,
    xlabel: str = "Time",
    ylabel: str | None = None,
    label: str = "Cut-off",
    max_positions: int = 200,
) -> "Explorer":
    """Drag a cut-off along a score, and watch the curves, the HR and the BHR respond.

    Parameters
    ----------
    y, score
        The outcome, and one number for each patient. The ratios allow for any strata, and the
        curves pool them.
    start
        The cut-off to begin at, shown as given. By default, the one with the largest BHR.
    direction
        Which scores count as high risk.
    hazard
        With a competing event, which hazard to compare, as in `hazard_ratio`. The curves are
        then cumulative incidences, on an axis that reaches three times the whole cohort's.
    metrics
        The profiles to draw, as in `plot_scan`.
    test
        Show the log-rank statistic and its uncorrected p-value among the numbers.
    everyone, until, xlabel, ylabel
        As in `plot_survival`.
    label
        The slider's name.
    max_positions
        With more splits than this, the slider stops at this many, evenly spaced in rank from one
        extreme to the other, at each metric's optimum, and at `start`.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> bl.explore_cutoff(gbsg.y, gbsg.table["nodes"], label="Nodes").slider.value
    4.0
    """
    from bhrlab.show.slider import Explorer  # Here, so that a report loads no ipywidgets.

    scan = scan_cutoffs(y, score, direction=direction, hazard=hazard)
    y, values = as_outcome(y), as_numbers(score, "score")
    metrics = [metrics] if isinstance(metrics, str) else metrics
    curves = curves_figure(y, everyone, until=until, xlabel=xlabel, ylabel=ylabel)
    figures = curves, profiles_figure(scan, metrics, direction)
    slider = cutoff_slider(scan, values, start, label, max_positions, metrics)
    return Explorer(cutoff_frames(y, values, direction, scan, slider, figures, metrics, test))


def cutoff_slider(
    scan: pd.DataFrame,
    score: Floats,
    start: float | None,
    label: str,
    most: int,
    metrics: Sequence[str] = RATIOS,
) -> Slider:
    """Choose the cut-offs of a scan at which the slider stops, and how each is written."""
    check_count("max_positions", most, at_least=2)
    cutoffs, distinct = scan["cutoff"].to_numpy(), np.unique(score)
    wanted = cutoffs[scan["bhr"].argmax()] if start is None else as_numbers([start], "start")[0]
    # A cut-off between two scores makes the split of the next score up.
    first = min(int(np.searchsorted(cutoffs, wanted)), len(cutoffs) - 1)
    spaced = np.linspace(0, len(scan) - 1, min(most, len(scan))).round().astype(np.intp)
    profiles = [heights(scan, name) for name in {"hr", "bhr", "logrank", *metrics}]
    optima = [
        extreme(profile)
        for profile in profiles
        if not np.isnan(profile).all()
        for extreme in (np.nanargmax, np.nanargmin)
    ]

    def text(cutoff: float) -> str:
        below = distinct[np.searchsorted(distinct, cutoff) - 1]
        return format_exactly(wanted) if below < wanted < cutoff else format_cutoff(cutoff, below)

    stops = cutoffs[np.union1d(spaced, [first, *optima])]
    return Slider(label, stops.tolist(), start=cutoffs[first], text=text)


def curves_figure(y: Outcome, everyone: bool = False, **axes: Any) -> Figure:
    """Set up the axes, legend and at-risk table on which each position draws its two curves."""
    figure, cohort = Figure(SIZE, layout="constrained"), survival_curves(y.pooled(), None)
    ax = figure.subplots()
    survival.set_up_axes(ax, cohort, room=3, **axes)
    if y.has("stratum"):
        ax.set_xlabel(f"{ax.get_xlabel()} (strata pooled)")
    names = [survival.group_name(name) for name in LABELS[2]]
    survival.label_at_risk(ax, names)
    keys = [Line2D([], [], **look) for look in style.group_styles(2)]
    if everyone:
        keys.append(survival.draw_steps(ax, cohort["everyone"], style.EVERYONE))
    ax.legend(keys, [*names, "everyone"][: len(keys)], ncols=3, **style.LEGEND_ABOVE)
    return figure


def profiles_figure(scan: pd.DataFrame, metrics: Sequence[str], direction: Direction) -> Figure:
    """Draw the metrics at every cut-off, with rising cut-offs from left to right."""
    figure = Figure(SIZE, layout="constrained")
    panels = figure.subplots(len(_scales(metrics)) or 1, sharex=True, squeeze=False)[:, 0]
    plot_scan(scan, metrics, ax=list(panels))
    if direction == "lower":
        panels[0].invert_xaxis()
    return figure


def cutoff_frames(
    y: Outcome,
    score: Floats,
    direction: Direction,
    scan: pd.DataFrame,
    slider: Slider,
    figures: Sequence[Figure],
    metrics: Sequence[str] = RATIOS,
    test: bool = False,
) -> Frames:
    """Draw the two groups' curves, and a mark on each profile, at each stop of the slider."""
    (left,), right = (figure.axes for figure in figures)
    pooled, marked = y.pooled(), {name: heights(scan, name) for name in metrics}

    def draw(cutoff: float) -> dict[str, str]:
        row = int(np.searchsorted(scan["cutoff"], cutoff))
        groups = survival_curves(pooled, risk_groups(score, cutoff, direction=direction))
        survival.draw_curves(left, groups, bands=False, ticks=True, detail=240)
        survival.draw_at_risk(left, groups)
        share = scan["low_share"].iloc[row]
        for ax in right:
            ax.axvline(share, color=style.GREY, linewidth=1)
        for name, height in marked.items():
            ax = right[_scales(metrics).index(METRICS[name].scale)]
            ax.plot(share, height[row], "o", color=METRICS[name].look["color"], mec="white", ms=7)
        return _numbers(scan.iloc[row], with_bhr="bhr" in metrics, with_test=test)

    alt = (
        f"{'Cumulative incidence' if scan.attrs else 'Survival'} curves of the low-risk and "
        "high-risk groups at this cut-off, beside "
        f"{' and '.join(METRICS[name].name for name in metrics)} at every cut-off."
    )
    return Frames(draw, [slider], figures, alt)


def _scales(metrics: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(METRICS[name].scale for name in metrics if name in METRICS))


def _numbers(row: pd.Series, with_bhr: bool, with_test: bool) -> dict[str, str]:
    test = {
        "Log-rank χ²": f"{row['logrank']:.1f}".replace("nan", "undefined"),
        "Uncorrected p": format_pvalue(row["pvalue_uncorrected"]),
    }
    return {
        "Low risk": f"{row['n_low']:.0f}",
        "High risk": f"{row['n_high']:.0f}",
        "HR": format_ratio(row["hr"]),
        **({"BHR": format_ratio(row["bhr"])} if with_bhr else {}),
        **(test if with_test else {}),
        **({"Hazard": row.attrs["hazard"]} if row.attrs else {}),
    }
