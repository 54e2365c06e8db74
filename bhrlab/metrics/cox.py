"""The Cox model: Newton's method on the partial likelihood, and what is read from its peak."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bhrlab.columns import Booleans, Floats
from bhrlab.distributions import chi_square_tail, normal_quantile
from bhrlab.engines.hazards import Hazards
from bhrlab.engines.maximise import maximise
from bhrlab.metrics.baseline import Baseline
from bhrlab.risk_sets import RiskSets, still_free

# A tolerance for resamples, whose fits start near their peaks. It leaves them within about a
# hundredth of a standard error.
ROUGH = 0.1


class Likelihood:
    """The log partial likelihood at `beta`, and its derivatives. `x` has a row for each term.

    With D events, the BHR's likelihood is the HR's less D log(2 cosh(beta / 2)). If `balanced`,
    the first term bears that penalty.
    """

    def __init__(self, sets: RiskSets, x: Floats, beta: Floats, balanced: bool = False) -> None:
        self.sets, self.x, self.beta = sets, x, beta
        self.hazards = Hazards(sets, beta @ x)
        self.value = float(self.hazards.log_likelihood)
        # The penalty's slope and curvature for each event.
        self.pull = self.stiffness = np.zeros(len(beta))
        if balanced:
            first, tanh = np.arange(len(beta)) == 0, np.tanh(beta[0] / 2)
            self.value -= sets.n_events * np.logaddexp(beta[0] / 2, -beta[0] / 2)
            self.pull, self.stiffness = first * tanh / 2, first * (1 - tanh**2) / 4

    @cached_property
    def mean(self) -> Floats:
        """Each term's mean in each risk set, with patients weighted by their hazards."""
        return self.hazards.mean(self.x)

    @cached_property
    def score(self) -> Floats:
        """The slope: each term's total over the events, less the total that the model expects."""
        return self.x @ (self.sets.event - self.hazards.expected) - self.sets.n_events * self.pull

    @cached_property
    def squares(self) -> Floats:
        """The terms' mean squares and products in each risk set, added up."""
        return (self.x * self.hazards.expected) @ self.x.T

    @cached_property
    def information(self) -> Floats:
        """The curvature: the terms' covariance in each risk set, added up."""
        covariance = self.squares - self.mean @ self.mean.T
        return covariance + np.diag(self.sets.n_events * self.stiffness)

    @cached_property
    def inverse(self) -> Floats:
        """The inverse of the information, which is taken to be at least its rounding error."""
        floor = np.diag(1e-14 * np.abs(self.squares.diagonal()) + 1e-300)
        for power in range(60):
            with suppress(np.linalg.LinAlgError):
                root = np.linalg.inv(np.linalg.cholesky(self.information + floor * 10.0**power))
                return root.T @ root
        return floor * np.nan

    def residuals(self) -> Floats:
        """Return each patient's share of the score, with a row for each term."""
        at_event = (self.x - self.pull[:, None]) * self.sets.event - self.sets.at_event(self.mean)
        return at_event - self.x * self.hazards.expected + self.hazards.accumulate(self.mean)


@dataclass(frozen=True, eq=False)
class CoxFit:
    """A Cox model at the peak of its likelihood.

    A coefficient is infinite if the likelihood has no peak in its direction, and nan if its term
    is constant within the risk sets or follows from the terms before it.
    """

    coef: Floats
    centre: Floats
    used: Booleans
    peak: Likelihood

    @cached_property
    def weights(self) -> Floats:
        """The coefficients to predict with: 0 for nan, and for infinity one that acts as such."""
        weights = np.zeros(len(self.coef))
        weights[self.used] = self.peak.beta
        return np.where(np.isfinite(self.coef), self.coef, weights)

    @property
    def start(self) -> Floats:
        """Where a fit to similar data should start: at the finite coefficients, and else at 0."""
        return np.nan_to_num(self.coef, posinf=0, neginf=0)

    @cached_property
    def covariance(self) -> Floats:
        """The inverse of the information, with nan for the coefficients that are not finite."""
        covariance, finite = np.full((len(self.coef),) * 2, np.nan), np.isfinite(self.coef)
        among = np.ix_(finite[self.used], finite[self.used])
        if finite.any():
            covariance[np.ix_(finite, finite)] = self.peak.inverse[among]
        return covariance

    def summary(self, names: Any = None, confidence_level: float = 0.95) -> pd.DataFrame:
        """Return each term's HR, Wald interval and p-value, and check of proportional hazards."""
        z, se = normal_quantile(confidence_level), np.sqrt(self.covariance.diagonal())
        # The HR for one unit of a term that spans a millionth of a unit may pass the largest float.
        with np.errstate(over="ignore"):
            hr, low, high = np.exp([self.coef, self.coef - z * se, self.coef + z * se])
        columns = {
            "hr": hr,
            "ci_low": low,
            "ci_high": high,
            "pvalue": chi_square_tail((self.coef / se) ** 2),
            "ph_pvalue": chi_square_tail(self.ph_statistics[:-1]),
            "drift": self._drift(),
        }
        return pd.DataFrame(columns, names).rename_axis("term")

    @property
    def ph_pvalue(self) -> float:
        """The p-value of the test that every term's hazard ratio is constant over time."""
        return chi_square_tail(self.ph_statistics[-1], int(np.isfinite(self.coef).sum()))

    @cached_property
    def ph_statistics(self) -> Floats:
        """The chi-squares of R's ``cox.zph``: one for each term, and then one for all together.

        Each is the score test of adding x g(t) to the model (Grambsch and Therneau, 1994).
        """
        finite, statistics = np.isfinite(self.coef), np.full(len(self.coef) + 1, np.nan)
        x, mean = (part[finite[self.used]] for part in (self.peak.x, self.peak.mean))
        g, hazards = self._time_scale, self.peak.hazards
        if not finite.any() or not np.ptp(g):
            return statistics
        plain, mixed, square = (
            (x * hazards.accumulate(g**k)) @ x.T - (mean * g**k) @ mean.T for k in range(3)
        )
        score = (x[:, hazards.sets.cases] - mean) @ g
        # Part of what x g(t) could tell is already told by x.
        left = square - mixed @ np.linalg.solve(plain, mixed)
        # A term that varies at only one event time cannot be seen to change.
        told = left.diagonal() > 1e-9 * plain.diagonal()
        statistics[np.flatnonzero(finite)[told]] = score[told] ** 2 / left.diagonal()[told]
        if told.all():
            scale = np.sqrt(left.diagonal())
            inverse = np.linalg.pinv(left / scale / scale[:, None], hermitian=True)
            statistics[-1] = (score / scale) @ inverse @ (score / scale)
        return statistics

    @cached_property
    def baseline(self) -> Baseline:
        """The hazard of a patient whose terms are at their `centre`."""
        return Baseline.of(self.peak.hazards)

    def against(self, smaller: "CoxFit") -> tuple[float, int]:
        """Return the likelihood-ratio chi-square, and its df, against a model of fewer terms."""
        statistic = max(2 * (self.peak.value - smaller.peak.value), 0)
        return statistic, int(self.used.sum() - smaller.used.sum())

    def log_hazard(self, X: Floats, horizon: float) -> tuple[Floats, Floats]:
        """Return each row's log cumulative hazard, without strata, and its standard error."""
        self.baseline.place(horizon, None, len(X))
        (steps,) = self.baseline.steps(horizon)
        jumps = self.baseline.log_jumps[steps]
        log_total = np.logaddexp.reduce(jumps)
        share = np.exp(jumps - log_total)
        # The baseline is uncertain in itself, and more so the further a patient is from the mean.
        away = X - self.centre
        away[:, self.used] -= self.peak.mean[:, steps] @ share
        variance = share @ share + ((away @ np.nan_to_num(self.covariance)) * away).sum(axis=1)
        return (X - self.centre) @ self.weights + log_total, np.sqrt(variance)

    @cached_property
    def _time_scale(self) -> Floats:
        """g(t) at each step: one minus the pooled Kaplan-Meier curve just before it, centred."""
        sets, y = self.peak.sets, self.peak.sets.y
        if sets.hazard == "subdistribution":
            y = y.replace(time=np.where(y["competing"], np.inf, y["time"]))
        g = 1 - still_free(y, sets.event, sets.times)
        # With late entry the curve can fall to 0 at once, and then only the ranks are left.
        g = np.searchsorted(np.sort(sets.times), sets.times) / len(g) if g.max() == 1 else g
        return g - g.mean()

    def _drift(self) -> Floats:
        """Return the correlation of each term's scaled Schoenfeld residuals with g(t)."""
        sets, g = self.peak.sets, self._time_scale
        residuals = (self.peak.x - sets.at_event(self.peak.mean))[:, sets.cases]
        scaled = np.nan_to_num(self.covariance[:, self.used]) @ residuals
        spread = np.sqrt((scaled**2).sum(axis=1) * (g @ g))
        return scaled @ g / np.where(spread > 0, spread, np.nan)


def fit_cox(
    sets: RiskSets,
    X: Floats,
    *,
    balanced: bool = False,
    start: Floats | None = None,
    tolerance: float = 1e-15,
) -> CoxFit:
    """Fit the columns of `X`. If `balanced`, the first marks a group, and its ratio is the BHR.

    A good `start` saves steps. The fit ends when a step would add under `tolerance` to twice the
    log-likelihood.
    """
    # Centring keeps the digits of a covariance, and a median stays among the bulk of the patients.
    sample = np.sort(X[:: max(len(X) // 101, 1)], axis=0)
    centre = sample[len(sample) // 2]
    x = np.subtract(X.T, centre[:, None], order="C")
    first = Likelihood(sets, x, np.zeros(len(x)) if start is None else start, balanced)
    used = _informative(first)
    if not used.all():
        x = x[used]
        first = Likelihood(sets, x, first.beta[used], balanced)
    peak, found = maximise(
        lambda beta: Likelihood(sets, x, beta, balanced), first, np.ptp(x, axis=1), tolerance
    )
    coef = np.full(len(used), np.nan)
    coef[used] = found
    return CoxFit(coef, centre, used, peak)


def _informative(likelihood: Likelihood) -> Booleans:
    """Mark the terms that vary within the risk sets, beyond what the terms before them explain."""
    left = likelihood.information.copy()
    size = likelihood.squares.diagonal()
    used = np.zeros(len(left), bool)
    for j in range(len(left)):
        used[j] = left[j, j] > 1e-11 * size[j] + 1e-300
        if used[j]:
            left -= np.outer(left[j], left[j] / left[j, j])
    return used
