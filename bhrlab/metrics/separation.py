"""Measures of how far apart the groups' survival is, whatever their order: log-rank and SEP."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bhrlab.columns import Floats
from bhrlab.engines.ratios import odds_against, two_group_log_ratios
from bhrlab.metrics.counts import CountTable
from bhrlab.metrics.significance import NO_COMPARISON, score_test
from bhrlab.outcome import Outcome
from bhrlab.results import Finding, format_pvalue


@dataclass(frozen=True, repr=False)
class LogRank(Finding):
    """The log-rank test. Its p-value holds for groups that were fixed without these outcomes.

    Attributes
    ----------
    statistic : float
        The chi-square statistic.
    df : int
        Its degrees of freedom.
    pvalue : float
        Against equal survival in all groups.
    test : str
        ``"exact log-rank test"`` if one of two groups expects under ten events, and under a fifth
        of them all. The chi-square fails there, so the p-value is twice the exact smaller tail.
        Among more groups, such a group's excess is first made as surprising to the chi-square as
        it truly is, and the name ends ``"corrected for a tiny group"``.
    observed, expected : tuple of float
        Each group's events, and those expected if all groups shared one hazard.
    hazard : str or None
        ``"cause-specific"`` if there are competing events, which count as censoring.
    """

    statistic: float
    df: int
    pvalue: float
    test: str
    observed: tuple[float, ...]
    expected: tuple[float, ...]
    patients: str

    def _summary(self) -> tuple[str, dict[str, str]]:
        if not self.df:
            return "Log-rank test", {"undefined": NO_COMPARISON, "patients": self.patients}
        return self.test.capitalize(), {
            "chi-square": f"{self.statistic:.2f} on {self.df} df",
            "p-value": f"{format_pvalue(self.pvalue)} (for groups fixed in advance)",
            "patients": self.patients,
            "expected events": "; ".join(f"{count:.1f}" for count in self.expected),
        }


def logrank(y: Outcome, groups: ArrayLike) -> LogRank:
    """Test whether two or more groups have the same survival (Branders and Dupont, section 5.2).

    Each group's events are compared with those expected if, at each event time, everyone at
    risk were equally likely to have the event. The groups need no order, and may be words.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> round(bl.logrank(y, [1, 0, 1, 1, 1, 0, 0, 0]).statistic, 3)
    2.294
    """
    table = CountTable.of(y, groups, ordered=False)
    share = table.at_risk / table.sets.unfaded.total
    observed, expected = table.observed * 1.0, share.sum(axis=1)
    weighted = share * table.sets.spread()
    covariance = np.diag(weighted.sum(axis=1)) - weighted @ share.T
    # The groups' excesses add up to 0, and a group that was never at risk adds nothing.
    variances, directions = np.linalg.eigh(covariance)
    free = variances > 1e-10 * max(variances.max(), 1)

    def statistic(events: Floats) -> float:
        excess = (events.sum(axis=1) - expected) @ directions[:, free]
        return float(excess**2 @ (1 / variances[free])) if free.any() else np.nan

    pvalue, test = score_test(table, statistic, "log-rank test", int(free.sum()))
    return LogRank(
        statistic=statistic(table.events),
        df=int(free.sum()),
        pvalue=pvalue,
        test=test,
        observed=tuple(observed.tolist()),
        expected=tuple(expected.tolist()),
        patients=table.describe(),
        hazard=table.sets.hazard,
    )


def sep(y: Outcome, groups: ArrayLike) -> float:
    """Measure how far the groups lie from the whole cohort (Branders and Dupont, eq. 6).

    SEP is the geometric mean, weighted by group size, of each group's hazard ratio against
    everyone, turned over if below 1. It is infinite when a group has no events, and nan when
    one is never at risk at an event time. It is cause-specific: a competing event counts as
    censoring.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> round(bl.sep(y, [1, 0, 1, 1, 1, 0, 0, 0]), 3)
    1.844
    """
    table = CountTable.of(y, groups)
    distance = distance_from_everyone(table.sets.total, table.faded, table.events)
    return float(np.exp(np.average(distance, weights=table.sizes)))


def distance_from_everyone(total: Floats, at_risk: Floats, events: Floats) -> Floats:
    """Return the absolute log hazard ratio of each row's group against the whole cohort."""
    odds = odds_against(at_risk, at_risk + total)
    observed, expected = events.sum(axis=1), at_risk @ (1 / total)
    guess = np.log((np.abs(observed) + 1e-3) / (np.abs(expected) + 1e-3))
    # The group's events count twice: once as its own, and once among everyone's.
    return np.abs(two_group_log_ratios(observed, odds, deaths=1 + events, guess=guess))
