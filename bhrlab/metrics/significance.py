"""The p-value of risk groups that were fixed in advance: the log-rank test and its relatives."""

import numpy as np

from bhrlab.columns import Floats
from bhrlab.distributions import chi_square_tail, hypergeometric
from bhrlab.metrics.counts import CountTable

NO_COMPARISON = "no event sets one group against another, so there is nothing to test"
# A group is tiny if it expects fewer events than this, and a smaller share of them than this.
FEW_EVENTS, SMALL_SHARE = 10, 0.2


def score_test(table: CountTable, statistic: float, name: str, df: int = 1) -> tuple[float, str]:
    """Return the p-value of a chi-square `statistic`, and the test's name.

    The chi-square fails when one of two groups is tiny, so the p-value is then exact.
    """
    expected = table.at_risk @ (1 / table.sets.unfaded.total)
    small = int(expected.argmin())
    tiny = expected[small] < min(FEW_EVENTS, SMALL_SHARE * table.sets.n_events)
    if len(table.labels) > 2 or not tiny or np.isnan(statistic):
        return chi_square_tail(statistic, df), name
    observed, share = table.observed[small], table.at_risk[small] / table.sets.unfaded.total
    chances = _event_chances(table, share.clip(0, 1), most=observed + 60)
    tail = min(chances[: observed + 1].sum(), chances[observed:].sum())
    return min(2 * float(tail), 1.0), f"exact {name}"


def chi_square(excess: float, variance: float) -> float:
    """Return excess^2 / variance, or nan if nothing varies."""
    return excess**2 / variance if variance > 1e-10 else np.nan


def _event_chances(table: CountTable, share: Floats, most: int) -> Floats:
    """Return the chance of 0, 1, ... `most` events in a group with this share of each risk set.

    Each event time is a draw from those at risk, and the draws add up.
    """
    sets, chances = table.sets, np.append(1.0, np.zeros(most))
    total, step = sets.unfaded.total, 0
    while step < sets.n_events:
        # Tied events fall on different patients. With weights there is no urn to empty.
        drawn = 1 if sets.weighted else sets.tied[step]
        if drawn > 1:
            draw = hypergeometric(round(share[step] * total[step]), round(total[step]), drawn)
        else:
            draw = np.array([1 - share[step], share[step]])
        chances = np.convolve(chances, draw)[: most + 1]
        step += drawn
    return chances
