"""Climb a concave log-likelihood to its peak, or find that it has none.

The plain version is Newton's method::

    for _ in range(10):
        here = at(beta)
        beta = beta + solve(here.information, here.score)

A skewed marker sends such a step far past the peak, so here a step is halved until it climbs. Near
a peak the steps shrink at once to nothing. If they stay long while the likelihood levels off, it
has no peak, and the coefficients that keep moving are infinite.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bhrlab.columns import Booleans, Floats

MOST_STEPS, MOST_HALVINGS = 200, 60
# No step may move two patients' scores further apart than this, plus their distance so far.
STRIDE = 10
# The likelihood has levelled off when a step would add less than this to twice its logarithm.
LEVEL = 1e-10
# A log hazard ratio beyond this, between the quartiles of a term, is too large for a float.
ENDLESS = 710


def maximise(
    at: Callable[[Floats], Any], here: Any, span: Floats, tolerance: float
) -> tuple[Any, Floats]:
    """Return the likelihood at the highest point reached, and the coefficients of its peak.

    `span` is the range of each term. ``at(beta)``, like `here`, has the attributes ``beta``,
    ``value``, ``score``, the information's ``inverse``, and the terms ``x``.
    """
    if not len(span):
        return here, here.beta
    gain = np.inf
    for _ in range(MOST_STEPS):
        step = here.inverse @ here.score
        gain, before = step @ here.score, gain
        moving = np.abs(step) > np.maximum(1e-3 * np.abs(here.beta), 1e-2 / span)
        # Once the gains stop shrinking, they are rounding error.
        if gain < tolerance or (gain < LEVEL and (gain > before / 2 or moving.any())):
            infinite = (moving & (gain < LEVEL)) | _flat(here)
            return here, np.where(infinite, np.copysign(np.inf, here.beta), here.beta + step)
        reach = (STRIDE + np.abs(here.beta) @ span) / (np.abs(step) @ span)
        if (higher := _climb(at, here, step * min(reach, 1))) is None:
            break
        here = higher
        if np.abs(here.beta) @ span > ENDLESS and _bulk_effect(here).max() > ENDLESS:
            break
    return here, _ran_off(here)


def _flat(here: Any) -> Booleans:
    """Mark the coefficients that have run so far that the likelihood no longer feels them."""
    error = np.sqrt(here.inverse.diagonal())
    flat = error > 100 * np.abs(here.beta)
    for j in np.flatnonzero(flat):
        flat[j] = abs(here.beta[j]) * np.median(np.abs(here.x[j][here.x[j] != 0])) > 5
    return flat


def _climb(at: Callable[[Floats], Any], here: Any, step: Floats) -> Any:
    """Return the first point along the step, halving it, that is no lower but for rounding."""
    for halvings in range(MOST_HALVINGS):
        try:
            there = at(here.beta + step / 2**halvings)
        except OverflowError:
            return None
        if there.value >= here.value - 1e-9 * (1 + abs(here.value)):
            return there
    return None


def _bulk_effect(here: Any) -> Floats:
    """Return each term's log hazard ratio between its quartiles, which no outlier inflates."""
    return np.abs(here.beta) * np.ptp(np.quantile(here.x, [0.25, 0.75], axis=1), axis=0)


def _ran_off(here: Any) -> Floats:
    """Name the coefficients that put the patients in perfect order. No other has a value then."""
    effect = _bulk_effect(here)
    if effect.max() < 20:
        raise ValueError(
            "The Cox model did not converge. Leave out terms that nearly repeat each other."
        )
    return np.where(effect > effect.max() / 10, np.copysign(np.inf, here.beta), np.nan)
