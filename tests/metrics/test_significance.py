import numpy as np
import pytest
from scipy.stats import chi2, hypergeom

import bhrlab as bl
from benchmarks.calibrate_designs import tiny_group, whole_years


@pytest.mark.parametrize("call", [bl.logrank, bl.hazard_ratio, bl.balanced_hazard_ratio])
def test_one_early_death_has_the_chance_of_being_first(call):
    result = call(bl.surv(np.arange(297), np.ones(297)), np.arange(297) == 0)
    assert result.pvalue == pytest.approx(2 / 297) and "xact" in repr(result)


def test_an_interval_that_the_exact_test_contradicts_says_so():
    result = bl.hazard_ratio(bl.surv(np.arange(200), np.ones(200)), np.arange(200) == 12)
    assert result.ci_low > 1 and result.pvalue > 0.05 and "trust the exact" in result.note


def test_with_one_event_time_the_exact_test_is_fishers():
    y = bl.surv(np.ones(300), np.arange(300) < 30)
    small = (np.arange(300) >= 26) & (np.arange(300) < 32)
    assert bl.logrank(y, small).pvalue == pytest.approx(2 * hypergeom.sf(3, 300, 30, 6))


@pytest.mark.parametrize("sizes", [(1, 99), (3, 97)])
def test_a_tiny_group_holds_its_level_where_the_chi_square_does_not(sizes):
    rates = tiny_group(sizes, 600, np.random.default_rng(0))
    assert rates["default rejects %"] <= 5.5 < rates["chi-square rejects %"]


@pytest.mark.parametrize("sizes", [(1, 49, 50), (2, 2, 96), (6,) * 5])
def test_tiny_groups_among_several_hold_their_level(sizes):
    rates = tiny_group(sizes, 600, np.random.default_rng(0))
    # Three standard errors of a 5% rate in 600 runs are 2.7%.
    assert max(rates["default rejects %"], rates["trend rejects %"]) < 7.7
    assert rates["chi-square rejects %"] > 7.7


def test_one_early_death_beside_two_large_groups_adds_only_what_its_chance_is_worth():
    y, groups = bl.surv(np.arange(297), np.ones(297)), np.append(2, np.arange(296) % 2)
    # Half of the chance of being first lies in each tail, and the other two groups add their own.
    statistic = chi2.isf(1 / 297, 1) + bl.logrank(y[1:], groups[1:]).statistic
    result = bl.logrank(y, groups)
    assert result.pvalue == pytest.approx(chi2.sf(statistic, 2), rel=1e-3)
    assert result.statistic > 290 and result.test.endswith("corrected for a tiny group")


def test_a_tiny_group_does_not_hide_a_difference_between_the_others():
    gbsg = bl.load("gbsg")
    groups = np.where(np.arange(686) < 2, 2, gbsg.X["nodes"] >= 4)
    assert bl.logrank(gbsg.y, groups).pvalue < 1e-12


def test_efrons_rule_covers_the_truth_in_whole_years_and_breslows_does_not():
    efron, breslow = (
        whole_years(True, ties, 100, np.random.default_rng(0)) for ties in ("efron", "breslow")
    )
    # Three standard errors of a 95% rate in 100 runs are 6.5%.
    assert efron["covers %"] > 88.5 and breslow["covers %"] < 20
