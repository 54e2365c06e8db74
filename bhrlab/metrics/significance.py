"""The p-value of risk groups that were fixed in advance: the log-rank test and its relatives."""

from collections.abc import Callable

import numpy as np

from bhrlab.columns import Floats
from bhrlab.distributions import chi_square_tail, hypergeometric, normal_score
from bhrlab.metrics.counts import CountTable

NO_COMPARISON = "no event sets one group against another, so there is nothing to test"
# A group is tiny if it expects fewer events than this, and a smaller share of them than this.
FEW_EVENTS, SMALL_SHARE = 10, 0.2


def score_test(
    table: CountTable, statistic: Callable[[Floats], float], name: str, df: int = 1
) -> tuple[float, str]:
    """Return the p-value of a chi-square `statistic` of the table's events, and the test's name.

    The chi-square fails when a group is tiny, so that group's exact chances are used instead.
    """
    shares, value = (table.at_risk / table.sets.unfaded.total).clip(0, 1), statistic(table.events)
    tiny = np.flatnonzero(shares.sum(axis=1) < min(FEW_EVENTS, SMALL_SHARE * table.sets.n_events))
    if not len(tiny) or np.isnan(value):
        return chi_square_tail(value, df), name
    if len(table.labels) == 2:
        fewer, same, more = _event_chances(table, shares[tiny[0]], table.observed[tiny[0]])
        return min(2 * float(same + min(fewer, more)), 1.0), f"exact {name}"
    events = sum((_correction(table, shares, group) for group in tiny.tolist()), table.events)
    return chi_square_tail(statistic(events), df), f"{name}, corrected for a tiny group"


def chi_square(excess: float, variance: float) -> float:
    """Return excess^2 / variance, or nan if nothing varies."""
    return excess**2 / variance if variance > 1e-10 else np.nan


def _correction(table: CountTable, shares: Floats, group: int) -> Floats:
    """Move events until a group's excess is just as surprising to the chi-square as it truly is.

    One death where 0.003 were expected lies 17 standard deviations out, but is only as rare as a
    normal variable is at 2.9. The other groups make up the difference, by their shares at risk.
    """
    share, observed = shares[group], table.observed[group]
    covariance = (np.eye(len(shares))[:, [group]] - shares) * share * table.sets.spread()
    if (variance := covariance[group].sum()) < 1e-10:
        return 0 * covariance
    fewer, same, more = _event_chances(table, share, observed)
    # Half of the observed count's own chance goes to each tail, which keeps the mean near 0.
    z = normal_score(max(min(fewer, more) + same / 2, 1e-300)) * np.sign(more - fewer)
    return covariance / variance * (z * variance**0.5 - (observed - share.sum()))


def _event_chances(table: CountTable, share: Floats, observed: int) -> tuple[float, float, float]:
    """Return a group's chances of fewer events than `observed`, of just as many, and of more.

    Each event time is a draw from those at risk, of whom the group has this `share`.
    """
    sets, chances = table.sets, np.append(1.0, np.zeros(observed + 60))
    total, step = sets.unfaded.total, 0
    while step < sets.n_events:
        # Tied events fall on different patients. With weights there is no urn to empty.
        drawn = 1 if sets.weighted else sets.tied[step]
        if drawn > 1:
            draw = hypergeometric(round(share[step] * total[step]), round(total[step]), drawn)
        else:
            draw = np.array([1 - share[step], share[step]])
        chances = np.convolve(chances, draw)[: len(chances)]
        step += drawn
    return chances[:observed].sum(), chances[observed], chances[observed + 1 :].sum()
