import numpy as np
import pytest
from lifelines.statistics import multivariate_logrank_test
from scipy.stats import chi2, hypergeom, norm

import bhrlab as bl


def test_the_logrank_test_worked_by_hand(eight):
    # time      2    3    7    8
    # at risk   8    7    4    3
    # high      4    3    1    0
    # events    1    2    1    1
    expected = 4 / 8 + 2 * 3 / 7 + 1 / 4
    variance = 1 / 4 + 2 * (3 / 7) * (4 / 7) * (5 / 6) + 3 / 16
    result = bl.logrank(eight[0], eight[2])
    assert result.observed == (2, 3)
    assert result.expected == pytest.approx((5 - expected, expected))
    assert result.statistic == pytest.approx((3 - expected) ** 2 / variance)


@pytest.mark.parametrize("seed", range(10))
def test_the_logrank_test_matches_lifelines_for_several_groups(seed):
    rng = np.random.default_rng(seed)
    time, event, groups = rng.integers(0, 12, 80), rng.random(80) < 0.7, rng.integers(0, 4, 80)
    theirs = multivariate_logrank_test(time, groups, event)
    ours = bl.logrank(bl.surv(time, event), groups)
    assert ours.statistic == pytest.approx(theirs.test_statistic)
    # lifelines always uses the plain chi-square. A tiny group's own share of it is replaced.
    statistic = theirs.test_statistic
    for group in np.flatnonzero(np.array(ours.expected) < min(10, event.sum() / 5)):
        own, chances = groups == group, [1]
        for t in np.unique(time[event]):
            deaths, at_risk = (event & (time == t)).sum(), time >= t
            draw = hypergeom.pmf(range(deaths + 1), at_risk.sum(), own[at_risk].sum(), deaths)
            chances = np.convolve(chances, draw)
        below = chances[: event[own].sum()].sum() + chances[event[own].sum()] / 2
        alone = multivariate_logrank_test(time, own, event).test_statistic
        statistic += norm.ppf(below) ** 2 - alone
    assert ours.pvalue == pytest.approx(chi2.sf(statistic, theirs.degrees_of_freedom))


def test_a_group_that_was_never_at_risk_costs_no_degree_of_freedom():
    y, groups = bl.surv([0, 1, 2, 3, 4], [0, 1, 1, 1, 0]), np.array([0, 2, 1, 2, 1])
    assert bl.logrank(y, groups).pvalue == pytest.approx(bl.logrank(y[1:], groups[1:]).pvalue)


def test_logrank_and_sep_ignore_the_order_of_groups(eight):
    y, _, high = eight
    assert bl.sep(y, high) == pytest.approx(bl.sep(y, ~high))
    assert bl.logrank(y, high).statistic == pytest.approx(bl.logrank(y, ~high).statistic)
