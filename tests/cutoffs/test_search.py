import re

import numpy as np
import pytest

import bhrlab as bl
from bhrlab.cutoffs.search import allowed_splits
from bhrlab.engines.criteria import make_criterion
from bhrlab.engines.exact import best_splits
from bhrlab.risk_sets import RiskSets


def brute_force(y, score, criterion, direction, min_share, hazard):
    """Return the best cut-off and its signed strength, from a fit at every split."""
    scan = bl.scan_cutoffs(y, score, hazard=hazard)
    with np.errstate(divide="ignore"):
        value = np.log(scan["bhr" if criterion == "logrank" else criterion])
    if criterion == "logrank":
        value = np.sign(value) * np.sqrt(scan["logrank"])
    value = {"higher": value, "lower": -value, "either": value.abs()}[direction]
    enough = scan[["n_low", "n_high"]].min(axis=1) >= min_share * len(y) - 1e-9
    value = value[enough & np.isfinite(value)]
    if value.empty:
        return None
    return scan["cutoff"][(value >= value.max() - 1e-9).idxmax()], value.max()


@pytest.mark.parametrize("direction", ["either", "higher", "lower"])
@pytest.mark.parametrize("criterion", ["bhr", "hr", "logrank"])
@pytest.mark.parametrize("hazard", ["cause-specific", "subdistribution"])
@pytest.mark.parametrize("few", [0, np.inf], ids=["bounding", "fitting all"])
def test_the_search_equals_brute_force(few, hazard, criterion, direction, awkward, monkeypatch):
    monkeypatch.setattr("bhrlab.engines.exact.FEW", few)
    negative = 0
    for seed in range(150):
        y, score = awkward(
            seed,
            most=400 if seed % 10 == 0 else 80,
            competing=hazard == "subdistribution",
            designs=seed > 30,
        )
        options = {"criterion": criterion, "direction": direction, "min_share": seed % 3 / 8}
        options["hazard"] = hazard
        best = brute_force(y, score, **options)
        if best is None:
            with pytest.raises(ValueError, match="No cut-off"):
                bl.best_cutoff(y, score, **options)
            continue
        found = bl.best_cutoff(y, score, **options)
        assert found.cutoffs == (best[0],), seed
        assert found.value == pytest.approx(
            best[1] ** 2 if criterion == "logrank" else np.exp(best[1])
        )
        assert found.sizes == tuple(found.assign(score).value_counts())
        negative += best[1] < -0.01
    assert negative > 10 or direction == "either"


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("criterion", ["bhr", "hr", "logrank"])
def test_the_search_fits_few_splits_even_in_the_wrong_direction(criterion, direction):
    rng, fitted = np.random.default_rng(0), []
    score = np.sort(rng.normal(size=4000))
    sets = RiskSets(bl.surv(rng.exponential(np.exp(-score / 2)), np.ones(4000)))
    measure = make_criterion(criterion, sets)
    value = measure.value
    measure.value = lambda gain, exposed: fitted.append(len(gain)) or value(gain, exposed)
    best_splits(measure, np.arange(4000)[None], allowed_splits(score, 0), direction)
    assert 0 < sum(fitted) < 200


def test_scores_searched_together_get_their_own_answers():
    rng = np.random.default_rng(0)
    y, scores = bl.simulate_cohort(90, rng=rng).y, rng.normal(size=(40, 90)).round(1)
    scores[7] = 0
    allowed = allowed_splits(np.sort(scores), 0)
    found = best_splits(make_criterion("bhr", RiskSets(y)), scores.argsort(), allowed, "either")
    assert found.size[7] == 0
    for row in set(range(40)) - {7}:
        assert (np.sort(scores[row])[found.size[row]],) == bl.best_cutoff(y, scores[row]).cutoffs


def test_a_protective_marker_is_found_and_named():
    gbsg = bl.load("gbsg")
    search = bl.best_cutoff(gbsg.y, gbsg.table["pgr"])
    assert (search.direction, search.rule) == ("lower", "high risk if the score is below 22")
    assert list(search.assign([0, 21.9, 22, 500])) == ["high", "high", "low", "low"]
    groups = search.assign(gbsg.table["pgr"])
    assert search.value == pytest.approx(bl.balanced_hazard_ratio(gbsg.y, groups).estimate)
    assert search.events == bl.logrank(gbsg.y, groups).observed


def test_the_wrong_direction_supports_no_cutoff():
    time = np.arange(40.0)
    search = bl.best_cutoff(bl.surv(time, np.ones(40)), time, direction="higher")
    assert search.value < 1 and "support no cut-off: higher scores do worse at none" in repr(search)


def test_the_printed_rule_gives_the_same_groups():
    cohort = bl.simulate_cohort(5000, rng=0)
    score = cohort.X["score"] / 1000 + 7
    search = bl.best_cutoff(cohort.y, score)
    printed = float(re.search(r"score is (\S+) or more", repr(search))[1])
    assert (bl.risk_groups(score, printed) == search.assign(score)).all()


def test_only_the_bhr_searches_every_split_by_default():
    cohort = bl.simulate_cohort(100, rng=0)
    ranks = cohort.X["score"].rank()
    assert bl.best_cutoff(cohort.y, ranks).searched == (2, 100)
    for criterion in "hr", "logrank":
        assert bl.best_cutoff(cohort.y, ranks, criterion=criterion).searched == (11, 91)


def test_too_few_patients_for_min_share_gives_the_counts():
    with pytest.raises(ValueError, match=r"min_share=0\.4 of the 5 patients.*3 distinct"):
        bl.best_cutoff(bl.surv([1, 2, 3, 4, 5], [1] * 5), [1, 2, 2, 2, 3], min_share=0.4)


def test_one_early_death_does_not_make_a_group():
    rng = np.random.default_rng(0)
    time, score = rng.exponential(size=297), rng.normal(size=297)
    time[score.argmax()] = np.sort(time)[:2].mean()
    y = bl.surv(time, np.ones(297))
    assert bl.best_cutoff(y, score, criterion="hr", min_share=0).sizes == (296, 1)
    assert min(bl.best_cutoff(y, score).sizes) > 10


def test_the_bhr_recovers_an_uneven_true_split_and_the_hr_does_not():
    rng, errors = np.random.default_rng(0), {"bhr": [], "hr": []}
    for _ in range(200):
        cohort = bl.simulate_cohort(200, low_share=0.8, rng=rng)
        for name, found in errors.items():
            options = {"criterion": name, "direction": "higher", "min_share": 0}
            found.append(
                abs(bl.best_cutoff(cohort.y, cohort.X["score"], **options).sizes[0] / 200 - 0.8)
            )
    assert np.mean(errors["bhr"]) < 0.05 and np.mean(errors["hr"]) > 0.12
