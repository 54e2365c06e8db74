"""Known prognostic factors, and what two risk groups say beyond them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bhrlab.columns import Booleans, Floats, Integers, check_aligned
from bhrlab.engines.ratios import odds_against, two_group_log_ratios
from bhrlab.metrics.cox import CoxFit, Likelihood, fit_cox
from bhrlab.outcome import Outcome
from bhrlab.risk_sets import RiskSets, comparable_risk_sets
from bhrlab.terms import Terms


def as_factors(adjust: Any, y: Outcome) -> Floats:
    """Return the terms of a table of known factors, a column each. None has no columns."""
    if adjust is None or np.shape(adjust) == (len(y), 0):
        return np.empty((len(y), 0))
    if isinstance(adjust, str) or (isinstance(adjust, list) and len(adjust) != len(y)):
        raise ValueError("adjust takes the factors themselves, such as table[['age', 'stage']].")
    Z = Terms.learn(adjust, "adjust").matrix(adjust, "adjust")
    check_aligned(y=y, adjust=adjust if isinstance(adjust, pd.Series | pd.DataFrame) else Z)
    return Z


class Factors:
    """A cohort's known factors, the columns of `Z`, and the Cox model of those alone.

    `sets` weights each patient by that model's hazard. With no factors it is the cohort's own.
    `fitting` goes to `fit_cox`.
    """

    def __init__(self, cohort: RiskSets, Z: Floats, **fitting: Any) -> None:
        self.cohort = self.sets = cohort
        self.Z, self.start, self.fitting = Z, np.zeros(0), fitting
        if Z.shape[1]:
            self.fit = fit_cox(cohort, Z, **fitting)
            self.Z, self.start = Z[:, self.fit.used], self.fit.start[self.fit.used]
            self.sets = cohort.given(self.fit.peak.hazards.score)

    def __bool__(self) -> bool:
        return bool(self.Z.shape[1])

    def among(self, rows: Any, **fitting: Any) -> "Factors":
        """Refit the factors to some of the patients, or to a resample."""
        sets = comparable_risk_sets(self.cohort.y[rows], self.cohort.hazard or "cause-specific")
        return Factors(sets, self.Z[rows], **fitting)

    def joint(self, term: Any, *, balanced: bool = False, start: float = 0) -> CoxFit:
        """Fit a group or a score, as the first term, and the factors together."""
        fitting: dict[str, Any] = self.fitting | {"start": np.append(start, self.start)}
        return fit_cox(self.cohort, np.column_stack([term, self.Z]), balanced=balanced, **fitting)

    def coefficient(self, term: Any, *, balanced: bool = False, start: float = 0) -> float:
        """Return that term's coefficient: nan if it follows from the factors."""
        fit = self.joint(term, balanced=balanced, start=start)
        return float(fit.coef[0]) if fit.used.all() else np.nan

    def log_ratios(self, high: Booleans, balanced: Sequence[bool] = (False, True)) -> list[float]:
        """Return the group's log HR and log BHR. The HR is nan if the factors imply the group."""
        odds = odds_against(self.sets.at_risk(high[None] * 1.0), self.sets.total)
        observed = np.array([high[self.sets.cases].sum()], float)
        alone = [float(two_group_log_ratios(observed, odds, balanced=one)[0]) for one in balanced]
        if not self:
            return alone
        # The ratio with the factors' coefficients held still is a good start, if it is finite.
        return [
            self.coefficient(high, balanced=one, start=beta) if np.isfinite(beta) else beta
            for one, beta in zip(balanced, alone, strict=True)
        ]

    def excess(self, high: Booleans) -> tuple[float, float]:
        """Return the group's events beyond those that the factors predict, and their variance."""
        x = np.vstack([high, self.fit.peak.x])
        null = Likelihood(self.cohort, x, np.append(0, self.fit.peak.beta))
        # The more the group resembles the factors, the less of its excess is left to chance.
        variance = 1 / null.inverse[0, 0]
        return float(null.score[0]), float(variance if variance > 1e-9 * null.squares[0, 0] else 0)

    def alike(self, score: Floats) -> Integers:
        """Number the blocks of patients among whom a score that adds nothing could be swapped.

        They share a stratum, and are neighbours in the score's rank as the factors and the time of
        entry predict it. A free shuffle would part the score from the factors, and lose power.
        """
        if not self._predictors.shape[1]:
            return self.cohort.alike()
        rank = self._within_strata(pd.DataFrame(score).rank())[:, 0]
        slopes = np.linalg.lstsq(self._predictors, rank)[0]
        return self.cohort.alike(self._predictors @ slopes)

    def alike_in_outlook(self) -> Integers:
        """Number the blocks for a table of markers: by the factors' score, or else by entry."""
        if self:
            return self.cohort.alike(self.fit.peak.hazards.score)
        return self.cohort.alike(self._predictors[:, 0] if self._predictors.shape[1] else None)

    @property
    def shuffles_freely(self) -> bool:
        """Whether all patients are alike, so that one set of shuffles serves any score."""
        return not self._predictors.shape[1] and len(self.cohort.strata) == 1

    @cached_property
    def _predictors(self) -> Floats:
        y = self.cohort.y
        late = [y["entry"]] if y.has("entry") and y["entry"].any() else []
        known = np.column_stack([self.Z, *late])
        if not known.shape[1]:
            return known
        centred = self._within_strata(pd.DataFrame(known))
        return centred / (centred.std(axis=0) + 1e-300)

    def _within_strata(self, table: pd.DataFrame) -> Floats:
        return (table - table.groupby(self.cohort.stratum).transform("mean")).to_numpy()
