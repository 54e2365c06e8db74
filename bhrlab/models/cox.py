"""The ordinary Cox model, as an estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from bhrlab.columns import Floats
from bhrlab.metrics.cox import fit_cox
from bhrlab.models.features import read_features
from bhrlab.models.linear import RiskScore, weighted_sum
from bhrlab.outcome import Hazard, Outcome
from bhrlab.risk_sets import RiskSets
from bhrlab.terms import Terms


class CoxRegression(RiskScore):
    """The Cox model with no penalty: hazard ratios, their intervals, and absolute risks.

    Text and categorical columns become indicators, against the first category of a pandas
    categorical or else the commonest word. Ties, strata and late entry are those of `y`.

    Parameters
    ----------
    hazard
        With a competing event, which hazard to model, as in `hazard_ratio`.

    Attributes
    ----------
    coef_ : numpy.ndarray
        Each term's log hazard ratio per unit. It is infinite if the likelihood has no peak, as for
        a category without events; `predict` then uses a value so large that it acts as infinite.
        It is nan for a term that is constant within the risk sets, or that follows from the terms
        before it; `predict` leaves that term out.
    covariance_ : numpy.ndarray
        The coefficients' covariance, the inverse of the information.
    log_likelihood_ : float
        The log partial likelihood at its peak.
    ph_pvalue_ : float
        The global test of proportional hazards, as in R's ``cox.zph``.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> model = bl.CoxRegression().fit(gbsg.X[["age", "nodes"]], gbsg.y)
    >>> model.summary()[["hr", "ci_low", "ci_high"]].round(3)
              hr  ci_low  ci_high
    term
    age    0.995   0.984    1.007
    nodes  1.060   1.047    1.075
    >>> model.predict_risk(gbsg.X[["age", "nodes"]].head(2), horizon=5).round(2)
    array([0.46, 0.74])
    """

    def __init__(self, hazard: Hazard = "cause-specific") -> None:
        self.hazard = hazard

    def fit(self, X: Any, y: Outcome) -> Self:
        """Maximise the partial likelihood."""
        self.terms_ = Terms.learn(X) if hasattr(X, "columns") else None
        values, y, self.names_ = self._read(X, y)
        sets = RiskSets(y, self.hazard)
        self.fit_ = fit = fit_cox(sets, values)
        self.coef_ = fit.coef
        self.covariance_, self.log_likelihood_ = fit.covariance, fit.peak.value
        self._keep_baselines(
            sets, values, fit.weights, lambda rival: fit_cox(rival, values).weights
        )
        return self

    @property
    def ph_pvalue_(self) -> float:
        check_is_fitted(self)
        return self.fit_.ph_pvalue

    def summary(self, confidence_level: float = 0.95) -> pd.DataFrame:
        """Return a row for each term: ``hr ci_low ci_high pvalue ph_pvalue``.

        The interval and p-value are Wald's. A small ``ph_pvalue`` says that the term's hazard ratio
        changes over time (Grambsch and Therneau's test, on the Kaplan-Meier time scale).
        """
        check_is_fitted(self)
        return self.fit_.summary(self.names_, confidence_level).drop(columns="drift")

    def _features(self, X: Any, *, fitting: bool) -> tuple[Floats, pd.Index]:
        if not fitting:
            check_is_fitted(self)
        if self.terms_ is None:
            return read_features(self, X, fitting=fitting)
        columns = list(self.terms_.categories)
        if fitting:
            self.n_features_in_ = len(columns)
            self.feature_names_in_ = np.array(list(map(str, columns)), object)
        elif not hasattr(X, "columns"):
            raise ValueError("The model was fitted on named columns. Give X as a DataFrame too.")
        return self.terms_.matrix(X), pd.Index(self.terms_.names)

    def _linear_score(self, X: Any) -> Floats:
        return weighted_sum(self._features(X, fitting=False)[0], self.fit_.weights)
