"""Whether predicted risks are right, and whether they put patients in the right order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bhrlab.checks import check_number
from bhrlab.columns import Floats, Integers
from bhrlab.distributions import normal_quantile
from bhrlab.engines.concordance import count_from
from bhrlab.groups import as_score
from bhrlab.metrics.calibration import Calibration
from bhrlab.metrics.horizon import Estimate, Horizon
from bhrlab.outcome import Outcome
from bhrlab.results import Result, format_pvalue

MEASURES = {
    "observed_over_expected": "observed / expected",
    "slope": "calibration slope",
    "ici": "ICI",
    "auc": "AUC",
    "uno_c": "Uno's C",
    "brier": "Brier score",
    "scaled_brier": "scaled Brier score",
}


@dataclass(frozen=True, repr=False)
class RiskAssessment(Result):
    """How well predicted risks match what happened by a horizon.

    Attributes
    ----------
    observed, expected : float
        The share of patients who had the event, allowing for censoring, and the mean prediction.
    observed_over_expected : float
        Their ratio. Above 1, the predictions are too low on the whole.
    slope : float
        The coefficient of log(-log(1 - risk)) in a Cox model. Below 1, the predictions are too
        far apart.
    ici : float
        The integrated calibration index: the mean distance of a prediction from the calibration
        curve (Austin and others, 2020).
    calibration_pvalue : float
        The Wald test of whether that curve is the diagonal. Noise alone gives an ICI above 0, so
        the ICI's interval starts at 0 unless this test rejects.
    auc : float
        How often a patient with the event by the horizon had a higher risk than one without.
    uno_c : float
        How often the patient whose event came first had the higher risk (Uno and others, 2011).
    brier, scaled_brier : float
        The mean squared error of the risks (Graf and others, 1999), and the share by which it is
        below that of giving everyone the observed risk.
    """

    horizon: float
    observed: float
    expected: float
    observed_over_expected: float
    slope: float
    ici: float
    calibration_pvalue: float
    auc: float
    uno_c: float
    brier: float
    scaled_brier: float
    standard_errors: dict[str, float]
    confidence_level: float

    def summary(self) -> pd.DataFrame:
        """Return a row for each measure, with the columns ``estimate se ci_low ci_high``."""
        rows = {
            name: (getattr(self, name), self.standard_errors[name], *self._interval(name))
            for name in MEASURES
        }
        return pd.DataFrame(rows, index=["estimate", "se", "ci_low", "ci_high"]).T

    def _interval(self, name: str) -> Floats:
        value, z = getattr(self, name), normal_quantile(self.confidence_level)
        reach = np.array([-z, z]) * self.standard_errors[name]
        if name == "observed_over_expected":
            return np.asarray(value * np.exp(reach / value))
        if name in ("auc", "uno_c", "brier"):
            # On the log-odds scale the limits stay within 0 and 1. At 0 or 1 they are undefined.
            tilt = np.tanh(reach / (2 * value * (1 - value) or np.nan))
            return np.asarray(value * (1 + tilt) / (1 + (2 * value - 1) * tilt))
        if name == "ici":
            rejected = self.calibration_pvalue < 1 - self.confidence_level
            return np.asarray(np.maximum((value + reach) * [rejected, 1], 0))
        return np.asarray(value + reach)

    def _summary(self) -> tuple[str, dict[str, str]]:
        rows = {"risk": f"{self.observed:.1%} observed, {self.expected:.1%} expected"}
        for name, label in MEASURES.items():
            text = "{:.3f} ({:.3f} to {:.3f})".format(getattr(self, name), *self._interval(name))
            rows[label] = text.replace("nan", "undefined").replace("inf", "infinite")
        rows["test of calibration"] = f"p-value {format_pvalue(self.calibration_pvalue)}"
        level = f"{100 * self.confidence_level:g}%"
        return f"Predicted risks by time {self.horizon:g}, with {level} intervals", rows


def assess_risk(
    y: Outcome, risk: ArrayLike, horizon: float, *, confidence_level: float = 0.95
) -> RiskAssessment:
    """Measure the calibration and discrimination of predicted risks (McLernon and others, 2023).

    Give it patients who had no part in fitting the model, or every measure will be optimistic.
    Censoring must be independent of the outcome and of the risk. If events compete, risk means
    cumulative incidence: a patient with a competing event has been spared, and the slope and the
    curve come from Fine and Gray's model. Late entry and strata are refused.

    Parameters
    ----------
    y
        The outcome, from `surv`.
    risk
        Each patient's predicted chance of the event by `horizon`, from 0 to 1.
    horizon
        The time for which the risks were predicted. A patient censored at that very time has
        reached it. Ten patients must reach it, or as many as were censored before, if fewer.
    confidence_level
        The coverage of the intervals, which allow for the estimated censoring weights.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> result = bl.assess_risk(y, [0.8, 0.3, 0.6, 0.5, 0.5, 0.2, 0.3, 0.1], horizon=6)
    >>> round(result.observed_over_expected, 3), round(result.auc, 3)
    (0.909, 0.875)
    """
    at = Horizon(y, horizon)
    risk = as_score(at.read(risk), at.y)
    check_number("confidence_level", confidence_level, above=0, below=1)
    cases = at.weight * at.case / len(risk)
    observed, expected = at.observed, float(risk.mean())
    # Each `parts` below is a measure's derivative with respect to each patient's presence.
    parts = (cases - observed * risk / risk.sum()) / expected
    ratio = observed / expected, at.standard_error(parts, cases / expected)
    curve, rank = Calibration(at, risk), np.unique(risk, return_inverse=True)[1]
    estimates = {"observed_over_expected": ratio, "slope": curve.slope(), "ici": curve.ici()}
    estimates |= {"auc": _auc(at, rank), "uno_c": _uno_c(at, rank)} | _brier_scores(at, risk, cases)
    return RiskAssessment(
        horizon=horizon,
        observed=observed,
        expected=expected,
        calibration_pvalue=curve.pvalue(),
        standard_errors={name: float(error) for name, (_, error) in estimates.items()},
        confidence_level=confidence_level,
        **{name: float(value) for name, (value, _) in estimates.items()},
    )


def _brier_scores(at: Horizon, risk: Floats, cases: Floats) -> dict[str, Estimate]:
    errors = at.weight * (at.case - risk) ** 2 / len(risk)
    brier, observed = errors.sum(), at.observed
    null = observed * (1 - observed)
    parts = (brier / null * (1 - 2 * observed) * cases - errors) / null
    return {
        "brier": (brier, at.standard_error(errors)),
        "scaled_brier": (1 - brier / null, at.standard_error(parts)),
    }


def _auc(at: Horizon, rank: Integers) -> Estimate:
    """Set each case against each control. A pair weighs the product of their weights."""
    cases, controls = at.weight * at.case, at.weight * ~at.case

    def below(weights: Floats) -> Floats:
        equal = np.bincount(rank, weights)
        return (np.cumsum(equal) - equal / 2)[rank]

    won = cases * below(controls) + controls * (cases.sum() - below(cases))
    totals = np.array([won, cases * controls.sum() + controls * cases.sum()])
    return _share_won(at, totals, totals)


def _uno_c(at: Horizon, rank: Integers) -> Estimate:
    """Set each case against all who outlast her, and all whom a competing event had spared."""
    cases = at.weight * at.case
    key = 2 * np.unique(at.y["time"], return_inverse=True)[1] + ~at.case

    def pairs(key: Integers, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        return _wins(rank, key, first, second), _wins(rank.max() - rank, -key, second, first)

    # Both of a pair had to be followed up to the case's time, hence the square.
    first, later = pairs(key, cases**2, np.ones(len(rank)))
    spared = np.add(*pairs(-key, cases, at.weight * at.y["competing"]))
    return _share_won(at, first + later + spared, 2 * first + spared)


def _wins(rank: Integers, key: Integers, own: Floats, other: Floats) -> Floats:
    """Pair each patient with all who have a higher `key`, weighing `own` times their `other`.

    Return two rows: the weight of the pairs in which she ranks higher, and that of all her pairs.
    """
    totals, mine, others = np.zeros((2, len(rank))), np.flatnonzero(own), np.flatnonzero(other)
    if len(mine) and len(others):
        others = others[np.argsort(key[others])]
        start = np.searchsorted(key[others], key[mine], side="right")
        lower, equal = count_from(rank[others], start, rank[mine], other[others])
        remaining = np.append(np.cumsum(other[others][::-1])[::-1], 0)
        totals[:, mine] = own[mine] * [lower + equal / 2, remaining[start]]
    return totals


def _share_won(at: Horizon, totals: Floats, through_weights: Floats) -> Estimate:
    """Return the share of pairs won by the case, from each patient's pairs won and pairs in all."""
    won, weight = totals.sum(axis=1)
    # Each pair has been counted twice, once for each of its patients.
    slopes = np.array([1, -won / weight]) / (weight / 2)
    return won / weight, at.standard_error(slopes @ totals, slopes @ through_weights)
