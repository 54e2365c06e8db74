"""Plots of a lasso: the coefficients along the path, and the cross-validation curve."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import LogLocator, NullLocator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from bhrlab.models.lasso import LassoCV
from bhrlab.models.path import LassoPath
from bhrlab.models.validation import MEASURES
from bhrlab.show import style

COLOURS = [style.INK, style.GREEN, style.PURPLE, style.ORANGE, style.BLUE, style.VERMILION]
DASHES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]


def plot_path(
    path: LassoPath | LassoCV | Pipeline,
    *,
    n_labels: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Draw each coefficient against lambda. Features drop out from left to right, as it rises.

    Each is shown as the effect of one standard deviation, so that features compare.

    Parameters
    ----------
    path
        The result of `lasso_path`, or a fitted lasso, whose chosen lambda is then marked.
    n_labels
        How many features to colour and name, in order of entry. The rest are grey.
    ax
        The axes to draw on; new ones by default.

    Examples
    --------
    >>> import bhrlab as bl
    >>> cohort = bl.load("diabetes")
    >>> ax = plot_path(bl.lasso_path(cohort.X, cohort.y, family="gaussian"))
    """
    model = None if isinstance(path, LassoPath) else _fitted(path)
    fit: Any = path if model is None else model.path_
    ax = _lambda_axes(fit, ax)
    used = np.flatnonzero(fit.coef.any(axis=0))
    used = used[np.argsort((fit.coef[:, used] != 0).argmax(axis=0), kind="stable")]
    curves = (fit.coef[:, used] * fit.feature_sd[used]).T
    rest = [np.column_stack([fit.lambdas, curve]) for curve in curves[n_labels:]]
    ax.add_collection(LineCollection(rest, colors=style.GREY, linewidths=0.6, alpha=0.5))
    ax.axhline(0, **style.GUIDE)
    lines = [
        ax.plot(fit.lambdas, curve, color=COLOURS[rank % 6], linestyle=DASHES[rank % 5])[0]
        for rank, curve in enumerate(curves[:n_labels])
    ]
    labels = [style.plain(name) for name in fit.feature_names[used[:n_labels]]]
    if model is not None:
        lines.append(ax.axvline(model.lambda_, color=style.GREY, linestyle=":"))
        labels.append("chosen λ")
    if lines:
        beside: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
        style.named_legend(ax, lines, labels, **style.LEGEND_ABOVE | beside)
    ax.autoscale_view()
    ax.set_ylabel("Coefficient per standard deviation")
    return ax


def plot_cv(model: LassoCV | Pipeline, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out error against lambda, with one standard error and both rules' choices.

    Parameters
    ----------
    model
        A fitted `LinearLassoCV`, `LogisticLassoCV` or `CoxLassoCV`, or a pipeline ending in one.
    ax
        The axes to draw on; new ones by default.

    Examples
    --------
    >>> import bhrlab as bl
    >>> cohort = bl.load("diabetes")
    >>> ax = plot_cv(bl.LinearLassoCV().fit(cohort.X, cohort.y))
    """
    model = _fitted(model)
    if not model.splits_:
        raise ValueError("This model was fitted with cv=None, so it has no curve. Give it folds.")
    ax = _lambda_axes(model.path_, ax)
    lambdas, error, se = (model.cv_curve_[column] for column in ("lambda", "error", "se"))
    ax.plot(lambdas, error, color=style.INK, marker=".", markersize=3, linewidth=1)
    if se.notna().any():
        band: dict[str, Any] = {"color": style.GREY, "alpha": 0.25, "linewidth": 0}
        ax.fill_between(lambdas, error - se, error + se, label="± 1 standard error", **band)
    ax.axvline(model.lambda_min_, color=style.GREEN, linestyle="--", label="minimum")
    if np.isfinite(model.lambda_1se_):
        ax.axvline(model.lambda_1se_, color=style.PURPLE, linestyle=":", label="1-SE rule")
    ax.set_ylabel(MEASURES[model.family][model.measure_])
    ax.legend(fontsize=style.SMALL, frameon=True, edgecolor="none", framealpha=0.9)
    return ax


def _fitted(model: Any) -> LassoCV:
    model = model[-1] if isinstance(model, Pipeline) else model
    if not isinstance(model, LassoCV):
        raise ValueError(f"Give a fitted lasso, such as CoxLassoCV, not a {type(model).__name__}.")
    check_is_fitted(model)
    return model


def _lambda_axes(path: Any, ax: Axes | None) -> Axes:
    """Put rising lambdas along the bottom, and the number of features selected along the top."""
    shown = np.flatnonzero(path.lambdas > 0)
    if len(shown) < 2:
        raise ValueError(f"A curve needs at least two lambdas above 0, but there are {len(shown)}.")
    ax = style.axes(ax, 3.7)
    ax.set_xscale("log", nonpositive="mask")
    decades = np.ptp(np.log10(path.lambdas[shown]))
    ax.xaxis.set_major_locator(LogLocator(subs=[1] if decades > 2.5 else [1, 2, 5]))
    style.plain_ticks(ax.xaxis)
    ax.set_xlabel("Penalty λ")
    ticks = shown[np.unique(np.linspace(0, len(shown) - 1, 8).round().astype(int))]
    top = ax.secondary_xaxis("top")
    top.set_xticks(path.lambdas[ticks], map(str, path.n_selected[ticks]))
    top.xaxis.set_minor_locator(NullLocator())
    top.set_xlabel("Features selected")
    return ax
