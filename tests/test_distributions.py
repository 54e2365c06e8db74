import numpy as np
import pytest
from scipy import stats

from bhrlab.distributions import chi_square_tail, hypergeometric, normal_score


@pytest.mark.parametrize("df", [1, 2, 3, 4, 9, 10, 99, 500])
def test_the_chi_square_tail_equals_scipys_down_to_the_smallest_p_values(df):
    statistic = np.append(0, np.geomspace(1e-12, 1300, 400))
    assert chi_square_tail(statistic, df) == pytest.approx(stats.chi2.sf(statistic, df), 1e-11, 0)


@pytest.mark.parametrize("df", [1, 2, 5])
def test_the_chi_square_tail_at_its_edges(df):
    assert [chi_square_tail(x, df) for x in (0.0, np.inf)] == [1, 0]
    assert np.isnan(chi_square_tail(np.nan, df))
    assert type(chi_square_tail(np.float64(2), df)) is float


def test_no_degrees_of_freedom_give_no_p_value():
    assert np.isnan([chi_square_tail(x, 0) for x in (0.0, 3.0)]).all()


@pytest.mark.parametrize(
    ("group", "total", "drawn"), [(0, 9, 3), (3, 9, 9), (7, 9, 5), (4, 300, 2), (20, 10**6, 10**5)]
)
def test_hypergeometric_chances_equal_scipys(group, total, drawn):
    expected = stats.hypergeom.pmf(range(min(group, drawn) + 1), total, group, drawn)
    assert hypergeometric(group, total, drawn) == pytest.approx(expected, 1e-7, 0)


def test_normal_scores_equal_scipys():
    shares = np.array([1e-300, 1e-7, 0.025, 0.5, 0.9, 1 - 1e-7])
    assert normal_score(shares) == pytest.approx(stats.norm.ppf(shares), 1e-13)
