"""The two plots that judge predicted risks: calibration, and the decision curve."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from bhrlab.checks import check_count
from bhrlab.distributions import normal_quantile
from bhrlab.groups import as_score
from bhrlab.metrics.benefit import net_benefit
from bhrlab.metrics.calibration import Calibration
from bhrlab.metrics.curves import cumulative_incidence
from bhrlab.metrics.horizon import Horizon
from bhrlab.outcome import Outcome
from bhrlab.show import style


def plot_calibration(
    y: Outcome,
    risk: ArrayLike,
    horizon: float,
    *,
    confidence_level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw observed against predicted risk: a smooth curve, and up to five groups of patients.

    The arguments are those of `assess_risk`, and `ax`, the axes to draw on. A group's point is its
    cumulative incidence, and is left out if none of the group was followed to the horizon. The
    bars at the foot are a histogram of the predictions.

    Examples
    --------
    >>> import bhrlab as bl
    >>> old, new = bl.load("rotterdam"), bl.load("gbsg")
    >>> risk = bl.CoxRegression().fit(old.X, old.y).predict_risk(new.X, 5)
    >>> ax = bl.plot_calibration(new.y, risk, 5)
    """
    at, z = Horizon(y, horizon), normal_quantile(confidence_level)
    risk = as_score(at.read(risk), at.y)
    curve, ranks = Calibration(at, risk), pd.Series(risk).rank(pct=True).to_numpy()
    # Patients with the same prediction share a rank, and so a group.
    fifth = np.unique(np.ceil(5 * ranks), return_inverse=True)[1]
    seen = cumulative_incidence(at.y, fifth, times=horizon, confidence_level=confidence_level)
    ax = style.axes(ax, 4.4)
    shown = np.argsort(risk)[np.linspace(0, len(risk) - 1, 400).astype(int)]
    low, middle, high = (curve.observed(k * z)[shown] for k in (-1, 0, 1))
    ax.plot([0, 1], [0, 1], label="perfect", **style.GUIDE)
    ax.plot(risk[shown], middle, color=style.GREEN, linewidth=2, label="smooth curve")
    ax.fill_between(risk[shown], low, high, color=style.GREEN, alpha=0.15, linewidth=0)
    means = np.bincount(fifth, risk) / np.bincount(fifth)
    ax.vlines(means, seen["ci_low"], seen["ci_high"], color=style.INK, linewidth=0.9)
    ax.plot(means, seen["incidence"], "o", color=style.INK, ms=5, label="groups of patients")
    top = min(1.1 * np.nanmax([risk.max(), *middle, *seen["ci_high"]]), 1)
    counts, edges = np.histogram(risk, 50, (0, top))
    ax.stairs(0.08 * top * counts / counts.max(), edges, fill=True, color=style.GREY, alpha=0.5)
    ax.set(xlim=(0, top), ylim=(0, top), xlabel="Predicted risk", ylabel="Observed risk")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="upper left", frameon=False)
    return ax


def plot_decision_curve(
    y: Outcome,
    risk: ArrayLike | Mapping[str, ArrayLike],
    horizon: float,
    thresholds: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw net benefit against the risk threshold, beside treating everyone and treating nobody.

    The arguments are those of `net_benefit`, and `ax`, the axes to draw on. To compare several
    models or groupings, give `risk` as a dict of them by name. By default the thresholds run up
    to three times the cohort's risk, or to 80%.

    Examples
    --------
    >>> import bhrlab as bl
    >>> old, new = bl.load("rotterdam"), bl.load("gbsg")
    >>> risk = bl.CoxRegression().fit(old.X, old.y).predict_risk(new.X, 5)
    >>> ax = bl.plot_decision_curve(new.y, {"model": risk, "4 nodes": new.X["nodes"] >= 4}, 5)
    """
    overall = Horizon(y, horizon).observed
    if thresholds is None:
        thresholds = np.linspace(0, min(3 * overall, 0.8), 81)[1:]
    named = risk if isinstance(risk, Mapping) else {"model": risk}
    check_count("The number of models", len(named), at_least=1)
    tables = [net_benefit(y, one, horizon, thresholds) for one in named.values()]
    tables = [table.sort_values("threshold") for table in tables]
    ax = style.axes(ax)
    looks = [{"color": style.INK}, *style.group_styles(len(tables) + 1)[1:-1]]
    lines = [
        ax.plot(table["threshold"], table["model"], linewidth=1.7, **look)[0]
        for table, look in zip(tables, looks, strict=True)
    ]
    lines += ax.plot(tables[0]["threshold"], tables[0]["everyone"], **style.EVERYONE)
    lines.append(ax.axhline(0, **style.GUIDE))
    ax.set(ylim=(-0.15 * overall, 1.05 * overall), xlabel="Risk threshold", ylabel="Net benefit")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    names = [*map(style.plain, named), "treat everyone", "treat nobody"]
    style.named_legend(ax, lines, names, frameon=False, handlelength=2.6, loc="upper right")
    return ax
