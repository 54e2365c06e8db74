"""Ratios, searches and tests beyond known factors. R's coxph is in test_designs.py."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import ndtri
from scipy.stats import chi2

import bhrlab as bl
from benchmarks.calibrate_designs import known_factors
from bhrlab.metrics.factors import Factors
from bhrlab.risk_sets import RiskSets
from tests.plain import log_likelihood, membership


@pytest.fixture
def gbsg():
    cohort = bl.load("gbsg")
    known = cohort.table[["age", "nodes"]].assign(grade=cohort.table["grade"].astype("category"))
    return cohort.y, cohort.table["pgr"], known


@pytest.mark.parametrize("seed", range(16))
def test_the_adjusted_bhr_maximises_the_penalised_likelihood(seed, awkward):
    y, score = awkward(seed, most=200, designs=True)
    X = np.c_[score > 0, score + np.random.default_rng(seed).normal(size=len(y))]
    weight, events = membership(y), y["event"].sum()

    def loss(beta):
        hazard = weight * np.exp(X @ beta)
        slope = X[y["event"]].sum(axis=0) - (hazard @ X / hazard.sum(axis=1)[:, None]).sum(axis=0)
        penalty = events * np.log(2 * np.cosh(beta[0] / 2))
        return penalty - log_likelihood(y, X @ beta), [events * np.tanh(beta[0] / 2) / 2, 0] - slope

    direct = minimize(loss, [0, 0], jac=True, tol=1e-10).x[0]
    found = bl.balanced_hazard_ratio(y, X[:, 0], adjust=X[:, 1:])
    assert np.log(found.estimate) == pytest.approx(direct, abs=1e-6)


def test_a_factor_without_any_effect_leaves_both_ratios_and_their_errors_alone():
    cohort = bl.simulate_cohort(100, rng=0)
    # Each patient has a twin with the opposite value, so the factor's coefficient is exactly 0.
    y = bl.surv(np.tile(cohort.y["time"], 2), np.tile(cohort.y["event"], 2))
    high, factor = np.tile(cohort.X["score"] > 0, 2), np.repeat([-1, 1], 100)
    for ratio in bl.hazard_ratio, bl.balanced_hazard_ratio:
        plain, adjusted = ratio(y, high), ratio(y, high, adjust=factor)
        assert adjusted.estimate == pytest.approx(plain.estimate)
        # Twins are ties, for which the two score tests' variances allow in slightly different ways.
        assert adjusted.log_se == pytest.approx(plain.log_se, rel=0.01)


def test_groups_that_follow_from_the_factors_add_nothing(gbsg):
    y, _, known = gbsg
    high = known["grade"] == 3
    assert np.isnan(bl.hazard_ratio(y, high, adjust=known).estimate)
    bhr = bl.balanced_hazard_ratio(y, high, adjust=known)
    assert bhr.estimate == pytest.approx(1) and np.isnan(bhr.pvalue)
    assert np.isnan(bl.added_value(y, high, known, n_resamples=2).pvalue)


def test_a_reference_category_without_events_only_sets_its_patients_aside(gbsg):
    y, score, known = gbsg
    rest = (known["grade"] != 1) | y["event"]
    y, score, known = (part[(known["grade"] != 1) | ~rest] for part in gbsg)
    kept = known["grade"] != 1
    for ratio in bl.hazard_ratio, bl.balanced_hazard_ratio:
        everyone = ratio(y, score < 20, adjust=known)
        others = ratio(y[kept], score[kept] < 20, adjust=known[kept])
        for name in "estimate", "log_se", "pvalue":
            assert getattr(everyone, name) == pytest.approx(getattr(others, name), rel=1e-4, abs=0)
    assert 1 < bl.bootstrap_cutoff(y, score, adjust=known, n_resamples=9).hr_corrected < 3
    assert 0 < bl.added_value(y, score, known, n_resamples=9).concordance_gain < 0.1


def test_an_infinite_adjusted_hr_has_a_finite_lower_limit(gbsg):
    y, _, known = gbsg
    result = bl.hazard_ratio(y, y["event"] | (np.arange(len(y)) % 2 == 0), adjust=known)
    assert result.estimate == np.inf and 1 < result.ci_low < np.inf and result.pvalue < 1e-10


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("few", [0, np.inf], ids=["bounding", "fitting all"])
def test_the_adjusted_search_does_as_well_as_brute_force_on_the_factors_weights(
    few, seed, awkward, monkeypatch
):
    monkeypatch.setattr("bhrlab.engines.exact.FEW", few)
    y, score = awkward(seed, most=80, designs=True)
    Z = (score + np.random.default_rng(seed).normal(size=len(y)))[:, None]
    weighted = Factors(Factors(RiskSets(y), Z).sets, Z[:, :0])
    cutoffs = np.unique(score)[1:]
    values = np.abs([weighted.log_ratios(score >= cutoff, [True])[0] for cutoff in cutoffs])
    found = bl.best_cutoff(y, score, adjust=Z)
    held = cutoffs[np.argmax(values >= values.max() - 1e-9)]
    bar = abs(np.log(bl.balanced_hazard_ratio(y, score >= held, adjust=Z).estimate))
    assert found.cutoffs == (held,) or np.log(found.value) > bar
    joint = bl.balanced_hazard_ratio(y, found.assign(score), adjust=Z)
    assert found.value == pytest.approx(joint.estimate) and "adjusted" in repr(found)


def test_a_cutoff_that_the_factors_predict_is_not_handicapped():
    table, y = bl.load("gbsg").table, bl.load("gbsg").y
    known, cutoffs = np.log1p(table[["er"]]), np.unique(table["pgr"])[1:]
    joint = [bl.balanced_hazard_ratio(y, table["pgr"] < c, adjust=known).estimate for c in cutoffs]
    found = bl.best_cutoff(y, table["pgr"], adjust=known)
    assert (*found.cutoffs, found.value) == pytest.approx((cutoffs[np.argmax(joint)], max(joint)))


@pytest.mark.parametrize("design", ["centres", "correlation 0.8", "late entry"])
def test_the_adjusted_search_holds_its_level(design):
    rng, rejected = np.random.default_rng(0), []
    for _ in range(300):
        y, score, Z = known_factors(design, 0, 100, rng)
        test = {"prespecified": True, "n_permutations": 39, "rng": rng}
        rejected.append(bl.best_cutoff(y, score, adjust=Z, **test).pvalue <= 0.05)
    # Three standard errors of a 5% rate in 300 runs are 3.8%.
    assert abs(np.mean(rejected) - 0.05) < 0.038


def test_a_stand_in_is_significant_only_until_it_is_adjusted():
    y, score, Z = known_factors("correlation 0.8", 0, 600, np.random.default_rng(0))
    test = {"prespecified": True, "n_permutations": 199}
    assert bl.best_cutoff(y, score, **test).supported
    assert not bl.best_cutoff(y, score, adjust=Z, **test).supported
    assert bl.added_value(y, score, None, n_resamples=2).pvalue < 1e-6
    assert bl.added_value(y, score, Z, n_resamples=2).pvalue > 0.05


def test_row_order_changes_no_adjusted_result(gbsg):
    y, score, known = gbsg

    def results(rows):
        own = y[rows], score[rows]
        search = bl.best_cutoff(*own, adjust=known[rows], prespecified=True, n_permutations=99)
        spread = bl.bootstrap_cutoff(*own, adjust=known[rows], n_resamples=10)
        return (
            search.pvalue,
            spread.hr_corrected,
            bl.added_value(*own, known[rows], n_resamples=5).ci_low,
        )

    assert results(slice(None)) == pytest.approx(results(slice(None, None, -1)))


@pytest.mark.parametrize("hazard", ["cause-specific", "subdistribution"])
@pytest.mark.parametrize("adjusted", [False, True])
def test_the_screen_and_the_bootstrap_agree_with_single_fits(hazard, adjusted):
    mgus = bl.load("mgus2")
    y, X = mgus.y, mgus.X[["m_spike", "age"]]
    known = mgus.X.drop(columns=X.columns) if adjusted else None
    options = {"adjust": known, "hazard": hazard}
    screen = bl.screen_markers(y, X, n_permutations=19, **options)
    for name, row in screen.iterrows():
        search = bl.best_cutoff(y, X[name], **options)
        assert (row["cutoff"], row["n_low"], row["n_high"]) == (*search.cutoffs, *search.sizes)
        terms = pd.concat([X[name] / X[name].std(), known], axis=1)
        uncut = np.exp(bl.CoxRegression(hazard).fit(terms, y).coef_[0])
        assert (row["bhr"], row["hr_per_sd"]) == pytest.approx((search.value, uncut))
    spread = bl.bootstrap_cutoff(y, X["m_spike"], n_resamples=5, horizon=10, **options)
    for draw in spread.draws.itertuples():
        groups = bl.risk_groups(X["m_spike"], draw.cutoff, direction=draw.direction)
        single = bl.hazard_ratio(y, groups, **options)
        assert draw.hr_original == pytest.approx(single.estimate, rel=single.log_se / 100)
    assert spread.hazard == hazard and np.abs(spread.horizon_optimism).max() < 0.1


def test_a_search_flatters_the_groups_risks_at_the_horizon():
    cohort = bl.simulate_cohort(100, hazard_ratio=1, rng=0)
    options = {"direction": "higher", "horizon": np.median(cohort.y["time"]), "n_resamples": 100}
    low, high = bl.bootstrap_cutoff(cohort.y, cohort.X["score"], **options).horizon_optimism
    assert low < -0.01 and high > 0.01


def test_added_value_is_two_likelihood_ratios_whatever_the_scale(gbsg):
    y, score, known = gbsg
    result = bl.added_value(y, score, known, n_resamples=30)
    assert bl.added_value(y, np.log1p(score), known, n_resamples=30) == result
    z = ndtri((score.rank() - 0.5) / len(y))
    a, b, c = knots = z.quantile([0.1, 0.5, 0.9])
    cubes = [(z - knot).clip(lower=0) ** 3 for knot in knots]
    bend = cubes[0] - cubes[1] * (c - a) / (c - b) + cubes[2] * (b - a) / (c - b)
    tables = known, known.assign(z=z), known.assign(z=z, bend=bend)
    none, line, curve = (bl.CoxRegression().fit(table, y).log_likelihood_ for table in tables)
    assert result.pvalue == pytest.approx(chi2.sf(2 * (curve - none), 2), rel=1e-12, abs=0)
    assert result.nonlinear_pvalue == pytest.approx(chi2.sf(2 * (curve - line), 1))
    assert 0 < result.ci_low < result.concordance_gain < result.ci_high


def test_the_correction_takes_out_the_gain_of_noise():
    rng, apparent, corrected = np.random.default_rng(0), [], []
    for _ in range(25):
        y, _, Z = known_factors("unrelated", 0, 60, rng)
        result = bl.added_value(y, rng.normal(size=60), Z, n_resamples=20, rng=rng)
        apparent.append(result.concordance_after - result.concordance_before)
        corrected.append(result.concordance_gain)
    assert np.mean(corrected) < 0.002 < np.mean(apparent)


def test_a_lasso_gets_no_credit_for_echoing_the_factors():
    rng = np.random.default_rng(0)
    y, _, Z = known_factors("unrelated", 0, 150, rng)
    X = np.repeat(Z, 2, axis=1) + rng.normal(scale=0.3, size=(150, 6))
    lasso, options = bl.CoxLassoCV(cv=3, n_lambdas=8), {"n_permutations": 19, "stop_after": 2}
    assert bl.cross_validate_groups(lasso, X, y, cv=3, **options).pvalue == 0.05
    assert bl.cross_validate_groups(lasso, X, y, cv=3, adjust=Z, **options).pvalue > 0.05


@pytest.mark.parametrize("call", [bl.hazard_ratio, bl.best_cutoff, bl.added_value])
def test_bad_factors_are_refused_with_the_cause(call, gbsg):
    y, score, known = gbsg
    for adjust, message in [
        (["age", "nodes"], r"the factors themselves"),
        (known.sort_values("age"), "indexes of y and adjust disagree"),
        (known.assign(age=known["age"].mask(score == 0)), "'age' is missing for 88"),
        (known.assign(name=[f"p{row}" for row in range(len(y))]), "686 categories"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(y, score > 20, adjust=adjust)


def test_three_groups_cannot_be_adjusted(gbsg):
    y, score, known = gbsg
    with pytest.raises(ValueError, match="adjust needs two groups"):
        bl.balanced_hazard_ratio(y, bl.risk_groups(score, [10, 100]), adjust=known)
    with pytest.raises(ValueError, match="adjust finds one cut-off"):
        bl.best_cutoff(y, score, n_groups=3, adjust=known)
