"""Error rates with skewed columns, times in whole years, tiny groups and known factors."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import chi2

import bhrlab as bl
from benchmarks.calibrate_tests import outcome
from benchmarks.timing import show
from bhrlab.columns import Floats
from bhrlab.outcome import Outcome
from tests.plain import membership

Row = dict[str, Any]
Random = np.random.Generator
# The size of a squared term in the log hazard, which the model of the factors leaves out.
CURVES = {"curved": 0.12, "strongly curved": 0.3}


def skewed(rng: Random) -> tuple[Floats, Outcome]:
    """Draw log-normal columns, often with a wild outlier, and at times strata or late entry."""
    n, p = rng.choice([60, 150, 300]), rng.integers(1, 4)
    logs = rng.normal(size=(n, p))
    X = np.exp(logs * rng.choice([1, 1.5, 2, 3]))
    # The hazard follows either the logarithms or, which is harder, the skewed values themselves.
    effect = logs if rng.random() < 0.5 else X.clip(max=60)
    failure = rng.exponential(np.exp(-effect @ rng.normal(0, 0.4, p))).argsort().argsort() + 1.0
    X[rng.integers(n), 0] *= 10.0 ** rng.choice([0, 0, 2, 4])
    end = rng.uniform(0.3, 2, n) * n
    time = np.ceil(np.minimum(failure, end) / rng.choice([1, 10]))
    entry = np.floor(time * rng.random(n) / 2) if rng.random() < 0.3 else None
    strata = rng.integers(3, size=n) if rng.random() < 0.3 else None
    return X, bl.surv(time, failure <= end, entry=entry, strata=strata)


def shortfall(X: Floats, y: Outcome) -> float:
    """Return how much higher SciPy can climb from our fit, on the likelihood's plain definition."""
    model = bl.CoxRegression().fit(X, y)
    if not np.isfinite(model.coef_).all():
        return np.inf
    with np.errstate(divide="ignore"):
        log_weight = np.log(membership(y))
    root = np.linalg.cholesky(model.covariance_)

    def loss(away: Floats) -> float:
        score = X @ (model.coef_ + root @ away)
        return float(logsumexp(log_weight + score, axis=1).sum() - score[y["event"]].sum())

    return float(loss(np.zeros(len(root))) - minimize(loss, np.zeros(len(root))).fun)


def whole_years(rounded: bool, ties: Any, runs: int, rng: Random) -> Row:
    """A true HR of 3, a median of three years at low risk, and 2,000 patients."""
    high, found = np.arange(2000) % 2, []
    for _ in range(runs):
        failure, end = rng.exponential(3 / np.log(2) / 3.0**high), rng.integers(3, 13, 2000)
        time = np.minimum(np.ceil(failure) if rounded else failure, end)
        y = bl.surv(time, failure <= end, ties=ties)
        hr = bl.hazard_ratio(y, high)
        bhr = bl.balanced_hazard_ratio(y, high).estimate
        found.append([hr.estimate, 100 * (hr.ci_low <= 3 <= hr.ci_high), bhr])
    means = dict(zip(["mean HR", "covers %", "mean BHR"], np.mean(found, axis=0), strict=True))
    return {"times": "whole years" if rounded else "exact", "ties": ties, **means}


def tiny_group(sizes: tuple[int, ...], runs: int, rng: Random) -> Row:
    """No effect, and two thirds with an event. From 30 of 200 the group is often not tiny."""
    groups = np.repeat(range(len(sizes)), sizes)
    cohorts = [outcome(np.ones(len(groups)), 0.67, rng) for _ in range(runs)]
    tests = [bl.logrank(y, groups) for y in cohorts]
    pvalues = {
        "chi-square": [chi2.sf(test.statistic, test.df) for test in tests],
        "default": [test.pvalue for test in tests],
        "trend": [bl.hazard_ratio(y, groups, trend=True).pvalue for y in cohorts],
    }
    rates = {f"{name} rejects %": 100 * np.mean(np.array(p) <= 0.05) for name, p in pvalues.items()}
    return {"groups": ", ".join(map(str, sizes)), **rates}


def known_factors(design: str, log_hr: float, n: int, rng: Random) -> tuple[Outcome, Floats, Any]:
    """Draw a cohort whose hazard jumps by `log_hr` where the score passes 0, beyond the factors."""
    Z, noise = rng.normal(size=(n, 3)), rng.normal(size=n)
    correlation = {"unrelated": 0, "correlation 0.5": 0.5}.get(design, 0.8)
    score = correlation * Z[:, 0] + (1 - correlation**2) ** 0.5 * noise
    known = Z @ [0.7, 0.4, 0.3] + CURVES.get(design, 0) * (Z[:, 0] ** 2 - 1)
    end, options = rng.exponential(0.1 if design == "few events" else 2, n), {}
    if design == "centres":
        centre = np.arange(n) % 4
        score, known, Z = noise + (centre - 1.5) * 0.6, (centre - 1.5) * 0.5, None
        end, options = rng.exponential(np.array([0.4, 1, 2, 0.7])[centre]), {"strata": centre}
    if design == "late entry":
        age = 60 + 8 * Z[:, 0].clip(-4, 4)
        score, Z = 0.7 * Z[:, 0] + 0.51**0.5 * noise, None
        # The hazard doubles every eight years, and patients are followed for up to 25.
        draw = rng.exponential(np.exp(-log_hr * (score >= 0)))
        failure = 70 + np.log(np.exp((age - 70) / 11.5) + draw / 0.5) * 11.5
        end = age + rng.uniform(5, 25, n)
        return bl.surv(np.minimum(failure, end), failure <= end, entry=age), score, None
    failure = rng.exponential(np.exp(-known - log_hr * (score >= 0)))
    return bl.surv(np.minimum(failure, end), failure <= end, **options), score, Z


def adjusted_search(design: str, runs: int, rng: Random) -> Row:
    """200 patients and 199 shuffles: the search's level and power, and the BHR's interval."""

    def supported(log_hr: float) -> tuple[bool, Any]:
        y, score, Z = known_factors(design, log_hr, 200, rng)
        test = {"prespecified": True, "n_permutations": 199, "rng": rng}
        fixed = bl.balanced_hazard_ratio(y, score >= 0, adjust=Z)
        return bl.best_cutoff(y, score, adjust=Z, **test).pvalue <= 0.05, fixed

    def summarise(log_hr: float, count: int) -> list[float]:
        y, score, Z = known_factors(design, log_hr, 200_000, rng)
        truth = bl.balanced_hazard_ratio(y, score >= 0, adjust=Z).estimate
        found = [supported(log_hr) for _ in range(count)]
        wrong = [(hit, not fixed.ci_low <= truth <= fixed.ci_high) for hit, fixed in found]
        return (100 * np.mean(wrong, axis=0)).tolist()

    (level, null_misses), (power, misses) = summarise(0, runs), summarise(0.7, runs // 2)
    rates = {"rejects %": level, "power %": power, "misses, no effect %": null_misses}
    return {"design": design, **rates, "misses, HR 2 %": misses}


DESIGNS = ["centres", "unrelated", "correlation 0.5", "correlation 0.8", *CURVES, "few events"]
DESIGNS += ["late entry"]
TINY = [(1, 99), (3, 97), (10, 190), (17, 183), (30, 170)]
TINY += [(1, 49, 50), (3, 47, 50), (2, 2, 96), (6,) * 5]
YEARS = [(False, "efron"), (True, "breslow"), (True, "efron")]
PARTS: dict[str, Callable[[Random], list[Row]]] = {
    "skewed": lambda rng: [{"worst shortfall": max(shortfall(*skewed(rng)) for _ in range(1000))}],
    "years": lambda rng: [whole_years(*design, 1000, rng) for design in YEARS],
    "tiny": lambda rng: [tiny_group(sizes, 5000, rng) for sizes in TINY],
    "adjusted": lambda rng: [adjusted_search(design, 2000, rng) for design in DESIGNS],
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        show(PARTS[part](np.random.default_rng(0)))
