"""The three distributions behind the p-values, from the standard library's special functions.

SciPy has them too, but would be a third of what a browser must fetch to make a report.
"""

from math import erfc, lgamma
from statistics import NormalDist
from typing import Any

import numpy as np

from bhrlab.checks import check_number
from bhrlab.columns import Floats

normal_score = np.vectorize(NormalDist().inv_cdf, [float])
_erfc, _lgamma = np.frompyfunc(erfc, 1, 1), np.vectorize(lgamma, [float])


def normal_quantile(confidence_level: float) -> float:
    """Return how many standard errors a two-sided interval reaches on each side."""
    check_number("confidence_level", confidence_level, above=0, below=1)
    return NormalDist().inv_cdf((1 + confidence_level) / 2)


def chi_square_tail(statistic: Any, df: int = 1) -> Any:
    """Return the chance of a larger chi-square (Abramowitz and Stegun, 26.4.4 and 26.4.5).

    It is nan if there are no degrees of freedom, and so nothing to test.

    >>> chi_square_tail(np.array([3.841, 5.991])).round(3), round(chi_square_tail(5.991, 2), 3)
    (array([0.05 , 0.014]), 0.05)
    """
    half = np.minimum(np.maximum(statistic / 2 if df else statistic * np.nan, 1e-300), 1e300)
    tail = np.asarray(_erfc(np.sqrt(half)), float) * (df % 2)
    # Each two more degrees of freedom add a Poisson term.
    for k in np.arange(df % 2 / 2, df / 2):
        tail = tail + np.exp(k * np.log(half) - half - lgamma(k + 1))
    return np.minimum(tail, 1) if tail.ndim else min(float(tail), 1.0)


def hypergeometric(group: int, total: int, drawn: int) -> Floats:
    """Return the chance that 0, 1, ... of those `drawn` from the `total` belong to the `group`."""

    def log_ways(n: int, k: Any) -> Floats:
        return lgamma(n + 1) - _lgamma(k + 1) - _lgamma(n - k + 1)

    k = np.arange(max(group + drawn - total, 0), min(group, drawn) + 1)
    ways = log_ways(group, k) + log_ways(total - group, drawn - k) - log_ways(total, drawn)
    return np.append(np.zeros(k[0]), np.exp(ways))
