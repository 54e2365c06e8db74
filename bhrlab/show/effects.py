"""Pictures of an effect: risk against the uncut score, and a Cox model's forest plot."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from bhrlab.columns import Floats
from bhrlab.distributions import normal_quantile
from bhrlab.groups import as_groups, as_score
from bhrlab.metrics.baseline import chance
from bhrlab.metrics.cox import fit_cox
from bhrlab.metrics.curves import incidence_by
from bhrlab.outcome import Outcome, as_outcome, refuse
from bhrlab.results import format_ratio
from bhrlab.risk_sets import RiskSets
from bhrlab.show import style
from bhrlab.terms import rank_spline

# The events that pay for one more knot of the curve, and for one more dot.
EVENTS_A_KNOT, EVENTS_A_DOT = 50, 15


def plot_risk(
    y: Outcome,
    score: ArrayLike,
    horizon: float,
    *,
    groups: ArrayLike | None = None,
    bands: bool = True,
    xlabel: str = "Score",
    ylabel: str | None = None,
    confidence_level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw the chance of the event by a horizon against the uncut score, to look for a threshold.

    The curve is a Cox model, or Fine and Gray's if an event competes, of a spline of the score's
    normal scores, with three to five knots by the number of events. A smooth curve blurs a true
    jump, so dots give the risk observed in up to ten slices of equal size. Ticks beneath show the
    patients. A very skewed score gets a logarithmic axis.

    Parameters
    ----------
    y, score, horizon
        The outcome, one number for each patient, and the time by which the risk is read.
    groups
        Risk groups cut from this score. Each one's observed risk is drawn as a step.
    bands, confidence_level
        Draw the curve's pointwise band, which holds for a score fixed without these outcomes.
    xlabel, ylabel, ax
        The axis labels, as plain text, and the axes to draw on.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> ax = bl.plot_risk(gbsg.y, gbsg.X["pgr"], 5, groups=gbsg.X["pgr"] < 20, xlabel="PgR")
    """
    y, z = as_outcome(y), normal_quantile(confidence_level)
    refuse(y, "A curve of risk", "stratum")
    values, sets = as_score(score, y), RiskSets(y, "subdistribution")
    X = rank_spline(values, knots=int(np.clip(2 + sets.n_events // EVENTS_A_KNOT, 3, 5)))
    shown = np.unique(values, return_index=True)[1]
    shown = shown[np.unique(np.linspace(0, len(shown) - 1, 300).astype(np.intp))]
    log_hazard, se = fit_cox(sets, X).log_hazard(X[shown], horizon)
    low, risk, high = chance(log_hazard + np.outer([-z, 0, z], se))
    ax = style.axes(ax, 3.8)
    if bands:
        ax.fill_between(values[shown], low, high, color=style.GREY, alpha=0.2, linewidth=0)
    ax.plot(values[shown], risk, color=style.INK, linewidth=1.7, label="uncut score")
    count = int(np.clip(sets.n_events // EVENTS_A_DOT, 2, 10))
    piece = (pd.Series(values).rank(pct=True).to_numpy() * count - 1e-9).astype(int)
    slices = [piece == number for number in np.unique(piece)]
    dots = [(np.median(values[own]), incidence_by(y[own], horizon)) for own in slices]
    ax.plot(*np.transpose(dots), "o", color=style.INK, mfc="white", zorder=3, label="observed")
    if groups is not None:
        _draw_steps(ax, y, values, groups, horizon)
    _draw_patients(ax, values)
    ax.set(ylim=(-0.07, 1.02), xlabel=style.plain(xlabel))
    ax.set_ylabel(f"Risk by time {horizon:g}" if ylabel is None else style.plain(ylabel))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(ncols=2, **style.LEGEND_ABOVE)
    return ax


def _draw_steps(ax: Axes, y: Outcome, values: Floats, groups: ArrayLike, horizon: float) -> None:
    group, labels = as_groups(groups, y)
    for number, look in enumerate(style.group_styles(len(labels))):
        own, name = values[group == number], {0: "low risk", len(labels) - 1: "high risk"}
        # A step reaches the next group's lowest score, which is the cut-off.
        end = values[values > own.max()].min(initial=values.max())
        height = incidence_by(y[group == number], horizon)
        ax.plot([own.min(), end], [height] * 2, linewidth=2.2, label=name.get(number), **look)


def _draw_patients(ax: Axes, values: Floats) -> None:
    """Tick up to 500 patients, evenly spaced in rank, on a scale that spreads them out."""
    ticks = np.quantile(values, np.linspace(0, 1, min(len(values), 500)), method="nearest")
    heights = np.tile([-0.06, -0.02, np.nan], len(ticks))
    ax.plot(np.repeat(ticks, 3), heights, color=style.GREY, linewidth=0.5)
    lowest, middle, highest = np.quantile(values, [0, 0.5, 1])
    if lowest >= 0 and highest > 15 * middle > 0:
        if lowest:
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(values[values > 0].min())))
        ax.autoscale_view()
        style.plain_ticks(ax.xaxis)


def plot_forest(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each term of a Cox model: its hazard ratio and interval, on a logarithmic axis.

    `model` is a fitted `CoxRegression`, or a table with its summary's ``hr ci_low ci_high``.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> ax = bl.plot_forest(bl.CoxRegression().fit(gbsg.X[["age", "nodes"]], gbsg.y))
    """
    table = model if isinstance(model, pd.DataFrame) else model.summary()
    hr, low, high = table[["hr", "ci_low", "ci_high"]].to_numpy(float).T
    rows, drawn = np.arange(len(table)), (low > 0) & (high < np.inf)
    ax = style.axes(ax, 0.8 + 0.42 * len(table))
    ax.hlines(rows[drawn], low[drawn], high[drawn], color=style.INK, linewidth=1.4)
    ax.plot(hr[drawn], rows[drawn], "s", color=style.INK, markersize=5)
    ax.axvline(1, **style.GUIDE)
    names = [fill(style.plain(name), 18) for name in table.index]
    ax.set(xscale="log", xlabel="Hazard ratio", ylim=(len(table) - 0.5, -0.5))
    ax.set_yticks(rows, names)
    # The axis is short, so it has few ticks, unless that would leave only the one at 1.
    left, right = ax.get_xlim()
    style.ratio_ticks(ax.xaxis, crowding=2 if right > 5 * left else 1)
    texts = [
        format_ratio(ratio) + (f"\n{format_ratio(a)} to {format_ratio(b)}" if known else "")
        for ratio, a, b, known in zip(hr, low, high, drawn, strict=True)
    ]
    numbers = ax.secondary_yaxis("right")
    numbers.set_yticks(rows, texts)
    for side in ax, numbers:
        side.tick_params(axis="y", length=0)
        side.spines[["left", "right", "top"]].set_visible(False)
    return ax
