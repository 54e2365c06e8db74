"""A score and its cut-off fitted together for the BHR, as Branders and Dupont propose."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import expit

from bhrlab.checks import check_number
from bhrlab.columns import Floats, check_aligned
from bhrlab.engines.criteria import RatioCriterion
from bhrlab.engines.ratios import expected_events, odds_against
from bhrlab.groups import risk_groups
from bhrlab.metrics.ratios import balanced_hazard_ratio
from bhrlab.models.linear import SurvivalScore
from bhrlab.outcome import Outcome
from bhrlab.risk_sets import comparable_risk_sets


class BHRScore(SurvivalScore):
    """A linear score that is fitted for the BHR of its two groups. High risk starts at 0.

    The BHR moves in jumps as patients change sides, so the fit counts each patient as high risk
    to the degree ``1 / (1 + exp(-score))``. It maximises the log BHR of these soft groups, less
    ``penalty * sum(b**2) / 2`` for the coefficients b of the standardised features.

    On new patients it beats a Cox model followed by `best_cutoff` when the hazard truly jumps at
    a threshold and the features are few. It does worse when the hazard rises steadily, and worse
    than `CoxLassoCV` when most features are noise. The peak that it finds may be a local one. A
    competing event counts as censoring.

    Parameters
    ----------
    penalty
        Above 0. A larger penalty blurs the boundary between the groups, which steadies the fit.

    Attributes
    ----------
    coef_, intercept_
        The score is ``X @ coef_ + intercept_``, in X's units. It is not a log hazard ratio.

    Examples
    --------
    >>> import bhrlab as bl
    >>> train, test = bl.load("rotterdam"), bl.load("gbsg")
    >>> groups = bl.BHRScore().fit(train.X, train.y).assign(test.X)
    >>> round(bl.balanced_hazard_ratio(test.y, groups).estimate, 1)
    1.6
    """

    def __init__(self, penalty: float = 0.003) -> None:
        self.penalty = penalty

    def fit(self, X: ArrayLike, y: Outcome) -> Self:
        """Fit the coefficients and the cut-off."""
        check_number("penalty", self.penalty, above=0, below=np.inf)
        values, y, names = self._read(X, y)
        mean = values.mean(axis=0)
        scale = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), np.inf)
        design = np.column_stack([np.ones(len(y)), (values - mean) / scale])
        criterion = RatioCriterion(comparable_risk_sets(y), balanced=True)

        def loss(weights: Floats, penalty: float) -> tuple[float, Floats]:
            degree, pull = expit(design @ weights), penalty * np.append(0, weights[1:])
            value, slope = soft_log_bhr(criterion, degree)
            return pull @ weights / 2 - value, pull - (slope * degree * (1 - degree)) @ design

        weights = np.zeros(design.shape[1])
        # A blurred boundary has few local peaks, so start with one and sharpen it by stages.
        for penalty in self.penalty * np.array([30, 10, 3, 1]):
            weights = minimize(loss, weights, (penalty,), method="L-BFGS-B", jac=True).x
        coef = weights[1:] / scale
        self._keep(coef, weights[0] - mean @ coef, names)
        return self

    def assign(self, X: ArrayLike) -> pd.Categorical:
        """Put patients into risk groups: high risk if the score is 0 or more."""
        return risk_groups(self.predict(X), 0)

    def score(self, X: ArrayLike, y: Outcome) -> float:
        """Return the BHR of these patients' groups, or 1 if they all fall into one."""
        check_aligned(X=X, y=y)
        groups = self.assign(X)
        return balanced_hazard_ratio(y, groups).estimate if np.ptp(groups.codes) else 1.0


def soft_log_bhr(criterion: RatioCriterion, degree: Floats) -> tuple[float, Floats]:
    """Return the log BHR of patients who are high risk to some degree, and its slope in each.

    The log BHR makes observed and expected events equal. Raising a patient's degree adds to both,
    and the log BHR makes up the difference at the rate of one over the information.
    """
    sets = criterion.sets
    exposed = sets.at_risk(degree[None])
    beta = criterion.value(np.array([degree @ sets.event]), exposed)
    _, information = expected_events(beta, odds_against(exposed, sets.total), True)
    _, rates = criterion.line(beta, exposed, exposed)
    return beta[0], (sets.event - sets.accumulate(rates[0])) / information
