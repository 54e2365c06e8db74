"""Calibration: Cox models of what happened, in which the only feature is the predicted risk."""

import numpy as np

from bhrlab.columns import Floats
from bhrlab.distributions import chi_square_tail
from bhrlab.metrics.baseline import chance
from bhrlab.metrics.cox import fit_cox
from bhrlab.metrics.horizon import Estimate, Horizon
from bhrlab.risk_sets import RiskSets
from bhrlab.terms import spline


class Calibration:
    """The calibration slope and curve (Austin and others, 2020).

    A risk's log cumulative hazard, log(-log(1 - risk)), is a Cox model's score plus a constant.
    If the risks are right, a model of the outcome on it gives that same log hazard back.
    """

    def __init__(self, at: Horizon, risk: Floats) -> None:
        self._horizon, self._risk = at.time, risk
        # A risk of exactly 0 or 1 has no finite log hazard.
        self._terms = spline(np.log(-np.log1p(-risk.clip(1e-9, 1 - 1e-16))))
        sets = RiskSets(at.y, "subdistribution")
        self._line = fit_cox(sets, self._terms[:, :1])
        bent = fit_cox(sets, self._terms, start=np.append(self._line.weights, 0))
        self._curve = bent if np.isfinite(bent.coef).all() else self._line
        self._terms = self._terms[:, : len(self._curve.coef)]
        self._log_hazard, self._se = self._curve.log_hazard(self._terms, at.time)
        if not np.isfinite(self._curve.coef).all():
            self._log_hazard = np.full(len(risk), np.nan)

    def slope(self) -> Estimate:
        """Return the coefficient of the predicted log hazard."""
        return self._line.coef[0], np.sqrt(self._line.covariance[0, 0])

    def observed(self, z: float = 0) -> Floats:
        """Return the curve at each patient's prediction, or the limit `z` standard errors away."""
        return chance(self._log_hazard + z * self._se)

    def ici(self) -> Estimate:
        """Return the mean distance between the curve and the predictions."""
        observed = self.observed()
        gap = observed - self._risk
        # The distance moves with a weighted sum of log hazards, which is one imagined patient's.
        pull = np.sign(gap) * (1 - observed) * np.exp(np.minimum(self._log_hazard, 5)) / len(gap)
        se = self._curve.log_hazard(pull[None] @ self._terms / pull.sum(), self._horizon)[1][0]
        return np.abs(gap).mean(), np.hypot(pull.sum() * se, np.abs(gap).std() / len(gap) ** 0.5)

    def pvalue(self) -> float:
        """Test that the curve is the diagonal: its slope 1, its bend 0, and its level right."""
        fit = self._curve
        if not np.isfinite(fit.coef).all():
            return np.nan
        # At the risk sets' mean, the error in the level is independent of the coefficients'.
        jumps = fit.baseline.log_jumps
        middle = fit.centre + fit.peak.mean @ np.exp(jumps - np.logaddexp.reduce(jumps))
        (level,), (se,) = fit.log_hazard(middle[None], self._horizon)
        shape = fit.coef - [1, 0][: len(fit.coef)]
        statistic = ((level - middle[0]) / se) ** 2 + shape @ fit.peak.information @ shape
        return chi_square_tail(statistic, len(shape) + 1)
