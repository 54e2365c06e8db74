"""Every metric at every cut-off of a score."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bhrlab.checks import check_choice, check_count
from bhrlab.columns import Booleans, Floats, Integers, as_numbers
from bhrlab.cutoffs.search import allowed_splits
from bhrlab.engines.criteria import NAMES, make_criterion
from bhrlab.engines.exact import SIGNS, best_splits
from bhrlab.engines.scan import judge_splits
from bhrlab.groups import Direction, as_score
from bhrlab.metrics.discrimination import rates
from bhrlab.outcome import Hazard, Outcome, as_outcome, refuse, with_hazard
from bhrlab.risk_sets import RiskSets, comparable_risk_sets


def scan_cutoffs(
    y: Outcome,
    score: ArrayLike,
    *,
    horizon: float | None = None,
    direction: Direction = "higher",
    hazard: Hazard = "cause-specific",
    max_cutoffs: int = 5000,
) -> pd.DataFrame:
    """Judge the two risk groups at every cut-off of a score (Branders and Dupont, figs 3, 4, 6).

    Parameters
    ----------
    y
        The outcome, from `surv`.
    score
        One number for each patient.
    horizon
        Also give the balanced classification rate at this time.
    direction
        Which scores count as high risk.
    hazard
        With a competing event, which hazard to compare, as in `hazard_ratio`. Under
        ``"subdistribution"``, the C-index and the BCR count it as never having the event.
    max_cutoffs
        The most rows to return. With more splits than this, the rows are evenly spaced in rank,
        and include both extremes and the exact optimum of the BHR, HR and log-rank statistic.

    Returns
    -------
    pandas.DataFrame
        One row for each distinct split, cut-offs rising: ``cutoff n_low n_high low_share hr bhr
        logrank sep group_concordance pvalue_uncorrected bhr_pvalue_paper``, and ``bcr`` with a
        horizon. Neither p-value allows for having looked at many cut-offs: `best_cutoff` does.
        Both come from the chi-square, and are far too small when a group is tiny.
        With a competing event, ``attrs["hazard"]`` names the hazard.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> scan = bl.scan_cutoffs(y, [2.1, 0.4, 1.6, 1.2, 1.2, -0.3, 0.7, -1.0])
    >>> scan[["cutoff", "n_high", "hr", "bhr"]].tail(3).round(2)
       cutoff  n_high     hr   bhr
    3     1.2       4   4.80  1.92
    4     1.6       2  12.22  2.49
    5     2.1       1    inf  1.92
    """
    y = as_outcome(y)
    values = as_score(score, y)
    check_choice("direction", direction, ["higher", "lower"])
    risk_sets = comparable_risk_sets(y, hazard)
    order = np.argsort(values)
    sizes = _choose_sizes(risk_sets, order, allowed_splits(values[order], 0), max_cutoffs)
    columns = judge_splits(risk_sets, order, sizes, SIGNS[direction][0])
    if horizon is not None:
        columns["bcr"] = _bcr(risk_sets, order, sizes, horizon, direction)
    scan = pd.DataFrame({"cutoff": values[order[sizes]]} | columns, copy=False)
    return with_hazard(scan, risk_sets.hazard)


def _choose_sizes(sets: RiskSets, order: Integers, allowed: Booleans, most: int) -> Integers:
    """Return how many patients fall below each cut-off of the scan."""
    check_count("max_cutoffs", most, at_least=10)
    sizes = np.flatnonzero(allowed) + 1
    if len(sizes) <= most:
        return sizes
    optima = [
        best_splits(make_criterion(name, sets), order[None], allowed, direction).size[0]
        for name in NAMES
        for direction in ("higher", "lower")
    ]
    spaced = sizes[np.linspace(0, len(sizes) - 1, most - len(optima)).round().astype(int)]
    return np.union1d(spaced, [size for size in optima if size]).astype(np.intp)


def _bcr(
    sets: RiskSets, order: Integers, sizes: Integers, horizon: float, direction: Direction
) -> Floats:
    refuse(sets.y, "The balanced classification rate at a horizon", "entry", "stratum")
    ended = sets.y["time"] <= as_numbers([horizon], "horizon", at_least=0)[0]
    ended = (ended & ~(sets.y["competing"] & (sets.hazard == "subdistribution")))[order]
    cases, controls = np.cumsum(ended & sets.event[order]), np.cumsum(~ended)
    *_, bcr = rates(cases[-1] - cases[sizes - 1], cases[-1], controls[sizes - 1], controls[-1])
    return bcr if direction == "higher" else 1 - bcr
