"""The whole analysis: fix a rule on one cohort, judge it honestly, and freeze it for another."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

import bhrlab as bl
from bhrlab.analysis import evidence
from bhrlab.analysis.cox import cox_model, risk_model
from bhrlab.analysis.evidence import Evidence
from bhrlab.analysis.patients import Patients
from bhrlab.analysis.request import Plan
from bhrlab.analysis.rule import Rule, Weights
from bhrlab.columns import merge_close
from bhrlab.cutoffs.bootstrap import bootstrap_cutoff
from bhrlab.cutoffs.rule import LEVEL
from bhrlab.cutoffs.search import best_cutoff
from bhrlab.groups import as_groups
from bhrlab.metrics.factors import as_factors
from bhrlab.options import concerning
from bhrlab.outcome import Outcome
from bhrlab.results import format_cutoff, format_exactly
from bhrlab.risk_sets import number_at_risk

RESAMPLES, SIDE_PERMUTATIONS, FOLDS, LAMBDAS, PATIENCE = 1000, 999, 5, 50, 6
FIVE_YEARS = {"year": 5.0, "month": 60.0, "week": 260.0, "day": 1826.0}
# Work is long beyond this many seconds. A shuffle costs about this share of a search.
LONG, SHUFFLE = 20, 0.05


@dataclass(frozen=True)
class Analysis:
    """Everything that a report shows."""

    plan: Plan
    rule: Rule
    horizon: float
    score_sd: float
    cohort: Evidence
    validation: Evidence | None = None


def analyse(
    patients: Patients, other: Callable[[Rule], Patients] | None, plan: Plan, **running: Any
) -> Analysis:
    """Run the plan, and validate on those whom `other` reads. `running` is n_jobs and progress."""
    horizon = plan.horizon or _default_horizon(patients.y, plan.time_unit)
    lasso, fixed = plan.mode == "lasso", plan.mode == "prespecified"
    rule, seconds = _fit_lasso(patients, plan) if lasso else _cut(patients, plan)
    score = rule.score(patients.table)
    if rule.weights:
        # Refitting a lasso score on its own patients must not undo the shrinkage.
        risk = risk_model(patients, score, horizon, plan.time_unit, 1 if lasso else np.inf)
        rule = replace(rule, risk=risk)
    # A fault in the second table should show before the long work on the first.
    fresh = other(rule) if other and rule.weights else None
    running, sd = _pace(seconds, **running), float(score.std(ddof=1))
    if lasso:
        cohort = _cross_validate(patients, plan, rule, horizon, running)
    else:
        cohort = _apply(patients, rule, horizon, sd, fixed, fixed and not plan.searched, first=True)
        if fixed and plan.searched:
            rule, cohort = _correct(rule, cohort, plan, horizon, running)
    later = (
        evidence.with_calibration(_apply(fresh, rule, horizon, sd, True, True), rule)
        if fresh
        else None
    )
    return Analysis(plan, rule, horizon, sd, cohort, later)


def resamples(patients: int) -> int:
    """Return the size of the bootstrap, which falls to a fifth as cohorts grow from 400 to 2,000.

    A correction's Monte Carlo error is its standard error over the root of this number, and in a
    large cohort both the correction and that standard error are small.
    """
    return int(RESAMPLES * np.clip(round(400 / patients, 1), 0.2, 1))


def _default_horizon(y: Outcome, unit: str) -> float:
    """Take five years if a quarter are followed then, and otherwise the median time."""
    five_years = FIVE_YEARS.get(unit.lower().removesuffix("s"), np.inf)
    if 4 * number_at_risk(y, np.array([five_years]))[0] >= len(y):
        return five_years
    return float(f"{np.median(y['time']) or y['time'].mean():.2g}")


def _pace(seconds: float, n_jobs: int | None, progress: bool) -> dict[str, Any]:
    """Spread long work over every core, unless told otherwise, and say how long it should take."""
    if seconds > LONG:
        n_jobs = n_jobs or -1
        minutes = max(round(seconds / effective_n_jobs(n_jobs) / 60), 1)
        if progress:
            print(f"This should take up to about {minutes} min.", file=sys.stderr, flush=True)
    return {"n_jobs": n_jobs, "progress": progress}


def _cut(patients: Patients, plan: Plan) -> tuple[Rule, float]:
    """Return the rule of a single score, and about how many seconds it will take to judge."""
    name, start = plan.columns.features[0], process_time()
    if (column := patients.X[name]).dtype == "category":
        if column.nunique() < 2:
            raise ValueError(
                f"Column {name!r} is {column[0]!r} for everyone, so it makes no groups."
            )
        terms = cox_model("", patients.y, column, patients.known, tested=False).terms
        # A category without events still needs a finite score.
        logs = np.log(np.clip(np.nan_to_num([1, *(t.hr for t in terms)], nan=1), 1e-4, 1e4))
        return Rule({name: dict(zip(column.cat.categories, logs.tolist(), strict=False))}), 0
    rule = Rule({name: 1.0}, plan.cutoffs, plan.direction, tuple(map(format_exactly, plan.cutoffs)))
    if not plan.searched:
        with concerning("cutoff"):
            as_groups(rule.assign(patients.table), patients.y)
        return rule, 0
    rule = _search(patients, rule, plan.direction)
    repeats = (
        resamples(len(patients.y)) + SHUFFLE * plan.permutations
        if plan.mode == "prespecified"
        else 0
    )
    return rule, repeats * (process_time() - start)


def _search(patients: Patients, rule: Rule, direction: Any) -> Rule:
    score, adjust = rule.score(patients.table), patients.known
    found = best_cutoff(patients.y, merge_close(score), direction=direction, adjust=adjust)
    # The printed cut-off makes the same split, and is the one that new patients must meet.
    printed = format_cutoff(found.cutoffs[0], below=score[score < found.cutoffs[0]].max())
    return replace(rule, cutoffs=(float(printed),), direction=found.direction, printed=(printed,))


def _apply(
    patients: Patients,
    rule: Rule,
    horizon: float,
    sd: float,
    new_score: bool,
    new_groups: bool,
    first: bool = False,
) -> Evidence:
    """Judge a rule, given whether its score and its groups were made without these outcomes."""
    score, groups = rule.score(patients.table), rule.assign(patients.table)
    if rule.categories:
        name, points = next(iter(rule.weights.items()))
        by_risk = groups.reorder_categories(pd.Series(points).sort_values(kind="stable").index)
        cohort = evidence.weigh_groups(
            patients, score, by_risk, horizon, new_groups, ranked=not first
        )
        cohort = replace(cohort, optimistic=not new_groups)
        return evidence.with_group_models(cohort, pd.Series(groups, name=name))
    score = score if new_groups else merge_close(score)
    cohort = evidence.weigh_groups(patients, score, groups, horizon, new_groups)
    effect = pd.Series(score / sd, name="Score, per standard deviation")
    cohort = evidence.with_score_models(cohort, effect, rule.direction, new_score)
    return evidence.with_group_models(cohort) if new_groups else replace(cohort, optimistic=True)


def _correct(
    rule: Rule, cohort: Evidence, plan: Plan, horizon: float, running: dict[str, Any]
) -> tuple[Rule, Evidence]:
    """Allow for the search: a permutation test, the cut-off's interval and corrected estimates."""
    y, score, adjust = cohort.rows.y, cohort.score, cohort.rows.known
    options = {"direction": plan.direction, "rng": plan.seed, **running}

    def test(y: Outcome, adjust: pd.DataFrame | None, shuffles: int) -> dict[str, Any]:
        found = best_cutoff(
            y, score, adjust=adjust, prespecified=True, n_permutations=shuffles, **options
        )
        return {"pvalue": found.pvalue, "supported": found.supported, "test": "permutation test"}

    if cohort.unadjusted:
        plain = test(y.pooled(), None, min(plan.permutations, SIDE_PERMUTATIONS))
        cohort = replace(cohort, unadjusted=replace(cohort.unadjusted, **plain))
    spread = bootstrap_cutoff(
        y, score, adjust=adjust, horizon=horizon, n_resamples=resamples(len(y)), **options
    )
    # The optimism is that of each group's risk, which is one minus its survival.
    shifts = np.array(spread.horizon_optimism) * (1 if cohort.competing_events else -1)
    groups = [
        replace(group, corrected=float(np.clip(group.at_horizon - shift, 0, 1)))
        for group, shift in zip(cohort.groups, shifts, strict=True)
    ]
    rule = replace(rule, cutoff_interval=(spread.ci_low, spread.ci_high), flipped=spread.flipped)
    return rule, replace(
        cohort,
        **test(y, adjust, plan.permutations),
        groups=groups,
        hr_corrected=spread.hr_corrected,
        bhr_corrected=spread.bhr_corrected,
        notes=cohort.notes + ([f"In the bootstrap, {spread.note}."] if spread.note else []),
    )


def _lasso(patients: Patients, plan: Plan) -> Any:
    events = patients.y["event"].sum()
    if events < 2 * FOLDS:
        raise ValueError(
            f"A cross-validated lasso needs at least {2 * FOLDS} events, but there are {events} "
            f"among {len(patients.y)} patients. Judge one score that was fixed beforehand."
        )
    # Reached through the package, so that only markers load scikit-learn.
    return bl.CoxLassoCV(cv=FOLDS, n_lambdas=LAMBDAS, patience=PATIENCE, random_state=plan.seed)


def _fit_lasso(patients: Patients, plan: Plan) -> tuple[Rule, float]:
    """Return the lasso's rule, and about how many seconds its folds and permutations may take."""
    model, start = _lasso(patients, plan), process_time()
    Z = as_factors(patients.known, patients.y)
    model.set_params(unpenalised=range(Z.shape[1])).fit(np.hstack([Z, patients.X]), patients.y)
    seconds = (process_time() - start) * FOLDS * (1 + plan.permutations)
    # Rounded before the cut-off is sought, so that the printed model is the model.
    fitted = zip(patients.X, model.coef_[Z.shape[1] :], strict=True)
    weights: Weights = {name: float(f"{weight:.6g}") for name, weight in fitted if weight}
    rule = Rule(weights, penalty=model.lambda_)
    return _search(patients, rule, "higher") if weights else rule, seconds


def _cross_validate(
    patients: Patients, plan: Plan, rule: Rule, horizon: float, running: dict[str, Any]
) -> Evidence:
    """Judge the recipe by patients whom each fold's lasso and cut-off never saw."""
    options = {"cv": FOLDS, "n_permutations": plan.permutations, "rng": plan.seed, **running}
    model, adjust = _lasso(patients, plan), patients.known
    held = bl.cross_validate_groups(model, patients.X, patients.y, adjust=adjust, **options)
    # Each fold's model has a scale of its own, so only ranks within a fold can be pooled.
    by_fold = pd.Series(held.scores).groupby(held.folds)
    rank = 100 * (by_fold.rank() - 0.5) / by_fold.transform("size")
    cut = rank.where(held.groups == "high", 100).groupby(held.folds).transform("min")
    cohort = evidence.weigh_groups(
        patients, rank.round(1).to_numpy(), held.groups, horizon, tested=False
    )
    effect = pd.Series(cohort.score / 25, name="Score, per 25 percentiles")
    return replace(
        evidence.with_group_models(
            evidence.with_score_models(cohort, effect, "higher", tested=False)
        ),
        margin=np.floor(10 * (rank - cut).to_numpy()) / 10,
        pvalue=held.pvalue,
        test="permutation test",
        supported=bool(rule.cutoffs and held.pvalue is not None and held.pvalue <= LEVEL),
        notes=cohort.notes + ([f"{held.note}."] if held.note else []),
    )
