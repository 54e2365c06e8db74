"""Survival or incidence curves, with confidence bands, censoring ticks and numbers at risk."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from bhrlab.checks import check_number
from bhrlab.columns import Booleans, Floats
from bhrlab.groups import LABELS, in_order
from bhrlab.metrics.curves import Curve, survival_curves
from bhrlab.outcome import Outcome
from bhrlab.risk_sets import number_at_risk
from bhrlab.show import style


def plot_survival(
    y: Outcome,
    groups: ArrayLike | None = None,
    *,
    everyone: bool = False,
    bands: bool = True,
    ticks: bool = True,
    at_risk: bool = True,
    until: float | None = None,
    xlabel: str = "Time",
    ylabel: str | None = None,
    confidence_level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw each risk group's Kaplan-Meier curve, or its cumulative incidence if events compete.

    Parameters
    ----------
    y, groups
        The outcome, and any groups: ordered ones get the colours of low and high risk, and words,
        such as a trial's arms, get neutral ones. For an outcome with strata, pass ``y.pooled()``.
    everyone
        Add the whole cohort's curve, against which the BHR sets each group (Branders and Dupont,
        fig. 5).
    bands, ticks, at_risk
        Draw pointwise confidence bands, a tick at each censoring, and the numbers at risk.
    until
        Where the time axis ends. Set it here, so that the numbers at risk follow.
    xlabel, ylabel
        The axis labels, as plain text. By default `ylabel` names the kind of curve.
    confidence_level
        The coverage of the bands.
    ax
        The axes to draw on. By default, those of a new figure.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> ax = bl.plot_survival(y, [1, 0, 1, 1, 1, 0, 0, 0], xlabel="Years")
    """
    curves = survival_curves(y, groups, confidence_level)
    ax = style.axes(ax, 3.6 + 0.17 * len(curves) * at_risk)
    set_up_axes(ax, curves, until, xlabel, ylabel)
    ordered = groups is None or in_order(groups)
    handles = draw_curves(ax, curves, bands=bands, ticks=ticks, ordered=ordered)
    names = [group_name(label, ordered) for label in curves]
    if groups is not None:
        if everyone:
            handles.append(draw_steps(ax, survival_curves(y, None)["everyone"], style.EVERYONE))
        legend_names = [*names, "everyone"][: len(handles)]
        style.named_legend(ax, handles, legend_names, frameon=False, handlelength=2.6, loc="best")
    if at_risk:
        label_at_risk(ax, names)
        draw_at_risk(ax, curves)
    return ax


def set_up_axes(
    ax: Axes,
    curves: dict[Any, Curve],
    until: float | None,
    xlabel: str,
    ylabel: str | None,
    room: float = 1.5,
) -> None:
    """Fix the limits, ticks and labels. An incidence axis reaches `room` times the top curve."""
    if until is not None:
        check_number("until", until, above=0, below=np.inf)
    end = until or max(curve["time"][-1] for curve in curves.values()) or 1
    top, name = 1.0, "Share free of the event"
    if all("incidence" in curve for curve in curves.values()):
        highest = max(curve["incidence"][curve["time"] <= end].max() for curve in curves.values())
        top, name = min(room * highest, 1) or 1, "Cumulative incidence"
    # On a clock such as age, nothing is known before the first patient enters.
    begin = min(c["y"]["entry"].min() if c["y"].has("entry") else 0 for c in curves.values())
    begin = begin if end / 10 < begin < end else 0
    times = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(begin, end))
    # The margin at the left keeps the first number at risk clear of the row names.
    ax.set_xticks(times[(times >= begin) & (times <= end)])
    ax.set_xlim(begin - 0.03 * (end - begin), end + 0.01 * (end - begin))
    ax.set(ylim=(-0.02 * top, 1.03 * top), xlabel=style.plain(xlabel))
    ax.set_ylabel(name if ylabel is None else style.plain(ylabel))
    ax.spines[["top", "right"]].set_visible(False)


def group_name(label: object, ordered: bool = True) -> str:
    """Return a group's label as plain text on one line."""
    return (
        f"{label} risk" if ordered and label in LABELS[3] else " ".join(style.plain(label).split())
    )


def draw_curves(
    ax: Axes,
    curves: dict[Any, Curve],
    *,
    bands: bool,
    ticks: bool,
    detail: int = 4000,
    ordered: bool = True,
) -> list[Line2D]:
    """Draw one curve for each group, resolving `detail` positions along the time axis."""
    lines, looks = [], style.group_styles(len(curves)) if ordered else style.arm_styles(len(curves))
    for curve, look in zip(curves.values(), looks, strict=True):
        lines.append(draw_steps(ax, curve, look, detail))
        if bands:
            shown = _corners(ax, curve, detail)
            time, low, high = (curve[name][shown] for name in ("time", "ci_low", "ci_high"))
            ax.fill_between(
                time, low, high, step="post", color=look["color"], alpha=0.13, linewidth=0
            )
        if ticks:
            shown = _thin(ax, curve["time"], curve["censored"] > 0, detail)
            # One broken line is much lighter than a marker for each patient.
            tick = np.array([-0.0136, 0.0136, np.nan]) * ax.get_ylim()[1]
            heights = _heights(curve)[1:][shown, None] + tick
            times = np.repeat(curve["time"][shown], 3)
            ax.plot(times, heights.ravel(), color=look["color"], linewidth=0.7)
    return lines


def draw_steps(ax: Axes, curve: Curve, look: dict[str, Any], detail: int = 4000) -> Line2D:
    """Draw a curve as steps. Events at time 0 make a step too."""
    shown = _corners(ax, curve, detail)
    time, heights = np.append(0, curve["time"][shown]), _heights(curve)[np.append(True, shown)]
    return ax.plot(time, heights, drawstyle="steps-post", linewidth=1.7, **look)[0]


def label_at_risk(ax: Axes, names: list[str]) -> None:
    """Write the heading and the row names of the at-risk table."""
    _under(ax, ["At risk", *names], len(names), 0, "axes fraction", shift=-10, ha="right")


def draw_at_risk(ax: Axes, curves: dict[Any, Curve]) -> None:
    """Write each group's number at risk under each tick of the time axis."""
    times = np.asarray(ax.get_xticks())
    counts = np.array([number_at_risk(curve["y"], times) for curve in curves.values()])
    for time, column in zip(times, counts.T, strict=True):
        _under(ax, list(map(str, column)), len(column), time, "data", shift=0, ha="center")


def _under(
    ax: Axes, lines: list[str], rows: int, x: float, system: str, shift: float, ha: str
) -> None:
    size = plt.rcParams["font.size"]
    place = {"xycoords": (system, "axes fraction"), "textcoords": "offset points"}
    look = {"ha": ha, "va": "baseline", "fontsize": 0.95 * size, "linespacing": 1.3}
    # Columns share the baseline of their last row, whatever letters stand above it.
    offset = shift, -(3.5 + 1.25 * rows) * size
    ax.annotate("\n".join(lines), (x, 0), offset, **place, **look)  # type: ignore[arg-type]


def _heights(curve: Curve) -> Floats:
    """Return where a curve starts, then its value at each time."""
    name, start = ("incidence", 0) if "incidence" in curve else ("survival", 1)
    return np.append(start, curve[name])


def _corners(ax: Axes, curve: Curve, detail: int) -> Booleans:
    shown = _thin(ax, curve["time"], curve["events"] > 0, detail)
    shown[[0, -1]] = True
    return shown


def _thin(ax: Axes, time: Floats, wanted: Booleans, detail: int) -> Booleans:
    """Of the wanted times that fall at one position on the axis, keep the last."""
    rows = np.flatnonzero(wanted)
    position = np.floor(time[rows] / ax.get_xlim()[1] * detail)
    shown = np.zeros_like(wanted)
    shown[rows[np.diff(position, append=np.inf) > 0]] = True
    return shown
