"""The recipe behind Gene76: weight each marker by its own Cox model, and add them up."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bhrlab.engines.univariate import one_by_one
from bhrlab.messages import listing
from bhrlab.models.linear import SurvivalScore
from bhrlab.outcome import Outcome
from bhrlab.risk_sets import RiskSets


class UnivariateCoxScore(SurvivalScore):
    """A sum of markers, each weighted by its coefficient in a Cox model of that marker alone.

    This is a simplified form of the Gene76 recipe (Branders and Dupont, section 3), with one
    set of weights for all patients.

    Attributes
    ----------
    weights_ : pandas.Series
        Each marker's log hazard ratio per unit. A constant marker gets 0.

    Examples
    --------
    >>> import bhrlab as bl
    >>> tbg = bl.load("tbg")
    >>> model = bl.UnivariateCoxScore().fit(tbg.X, tbg.y)
    >>> bl.best_cutoff(tbg.y, model.predict(tbg.X)).sizes
    (111, 87)
    """

    def fit(self, X: ArrayLike, y: Outcome) -> Self:
        """Fit one Cox model for each column of `X`."""
        markers, y, names = self._read(X, y)
        weights = one_by_one(RiskSets(y), markers.T)
        self.weights_ = pd.Series(weights, names, name="weight").fillna(0)
        infinite = self.weights_.index[np.isinf(self.weights_)]
        if len(infinite):
            raise ValueError(
                f"Every event falls on a patient with the most extreme value of {listing(infinite)}"
                ", so the weight would be infinite. Leave such markers out, or use CoxLassoCV."
            )
        self._keep(self.weights_.to_numpy(), 0, names)
        return self
