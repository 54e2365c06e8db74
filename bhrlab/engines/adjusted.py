"""The split with the largest BHR beyond known factors, from a few joint fits.

The plain version refits the factors at every cut-off::

    values = [balanced_hazard_ratio(y, score >= cutoff, adjust=Z).estimate for cutoff in allowed]

The exact search is far quicker, but holds the factors' coefficients still. That handicaps a split
which the factors predict well, since they keep the credit for it. So the joint BHR of every split
is estimated from running sums, and those that seem to beat the search's own are fitted too.
"""

import numpy as np

from bhrlab.columns import Booleans, Integers
from bhrlab.engines.permutation import pooled_value
from bhrlab.metrics.factors import Factors

RIVALS = 3


def best_joint_split(
    factors: Factors, order: Integers, allowed: Booleans, direction: str, size: int, sign: int
) -> tuple[int, int]:
    """Return the size and sign of the best split, given those that the exact search found."""
    peak, events = factors.fit.peak, factors.cohort.n_events
    observed, expected = (
        np.cumsum(own[order])[:-1] / events for own in (factors.cohort.event, peak.hazards.expected)
    )
    held = 2 * np.arctanh(pooled_value("bhr", observed, expected.clip(1e-9, 1 - 1e-9)))
    # The information on each split that the factors also carry, and so give up in a joint fit.
    overlap = peak.x * peak.hazards.expected - peak.hazards.accumulate(peak.mean)
    shared = np.cumsum(overlap[:, order], axis=1)[:, :-1]
    explained = (shared * (peak.inverse @ shared)).sum(axis=0)
    information = events * np.abs(observed - expected) / (np.abs(held) + 1e-12)
    # These are the lower scores' values, so the higher scores' are their negatives.
    joint = -held / (1 - np.minimum(explained / (information + 1e-12), 0.5))
    signs = np.where(joint > 0, 1, -1) if direction == "either" else np.full(len(joint), sign)
    hoped = np.where(allowed, signs * joint, -np.inf)
    better = np.flatnonzero(hoped > hoped[size - 1] + 1e-9)
    rivals = better[np.argsort(-hoped[better], kind="stable")[:RIVALS]]
    if not len(rivals):
        return size, sign
    splits, place = [(size, sign), *zip(rivals + 1, signs[rivals], strict=True)], order.argsort()
    values = [
        way * factors.coefficient(place >= below, balanced=True, start=joint[below - 1])
        for below, way in splits
    ]
    return splits[int(np.argmax(values))]
