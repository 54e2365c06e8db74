"""Judge a fitted score without a second cohort (Simon, Subramanian, Li and Menezes, 2011)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from bhrlab.checks import check_choice, check_count
from bhrlab.columns import Floats, Integers, Seed, as_frame, as_numbers, check_aligned
from bhrlab.cutoffs.search import best_cutoff, min_share_for
from bhrlab.engines.criteria import NAMES
from bhrlab.engines.permutation import sequential_test
from bhrlab.groups import LABELS, CannotCut
from bhrlab.metrics.factors import Factors, as_factors
from bhrlab.metrics.ratios import balanced_hazard_ratio, hazard_ratio
from bhrlab.models.lasso import CoxLassoCV
from bhrlab.models.linear import weighted_sum
from bhrlab.outcome import Outcome, as_outcome
from bhrlab.repeat import deal_folds, repeat
from bhrlab.results import Finding, format_pvalue, format_ratio
from bhrlab.risk_sets import RiskSets, Shuffler

# Takes the training features, outcomes and known factors, and returns the function that scores.
Fit = Callable[[Any, Outcome, Floats], Callable[[Any], Any]]


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidatedGroups(Finding):
    """Risk groups given to each patient by a model and a cut-off that never saw that patient.

    The folds learn from each other's outcomes, so the ordinary p-values and intervals of
    `logrank` and `hazard_ratio` do not hold for these groups.

    Attributes
    ----------
    groups : pandas.Categorical
        Each patient's risk group, in the order of the rows.
    hr, bhr : float
        The ratios of the pooled groups, adjusted for any known factors; nan if everyone is in
        one group.
    pvalue : float or None
        One-sided, from permuting the whole procedure. It is 1 unless the high-risk group does
        worse, and None if the test was skipped.
    null : numpy.ndarray
        The pooled BHR of each permutation, in the order drawn; 1 if everyone was in one group.
    folds, scores : numpy.ndarray
        Each patient's fold, from 0, and held-out score. Each fold's scores have their own scale.
    cutoffs : tuple of float
        Each fold's cut-off; nan if it found none, in which case it calls nobody high risk.
    hazard : str or None
        ``"cause-specific"`` if there are competing events, which count as censoring.
    note : str
        How many folds found no cut-off, if any.
    """

    groups: pd.Categorical
    hr: float
    bhr: float
    pvalue: float | None
    null: Floats
    folds: Integers
    scores: Floats
    cutoffs: tuple[float, ...]

    def _summary(self) -> tuple[str, dict[str, str]]:
        if self.pvalue is None:
            test = "not tested; an ordinary log-rank test of these groups is not valid"
        elif self.bhr > 1:
            test = f"{format_pvalue(self.pvalue)} ({len(self.null)} permutations of every step)"
        else:
            test = "1 (the procedure found no high-risk group that does worse)"
        rows = {
            "p-value": test,
            "HR": format_ratio(self.hr),
            "BHR": format_ratio(self.bhr),
            "patients": "{} low risk, {} high risk".format(*self.groups.value_counts()),
        }
        return f"Cross-validated risk groups, {len(self.cutoffs)} folds", rows


def cross_validate_groups(
    estimator: BaseEstimator,
    X: Any,
    y: Outcome,
    *,
    adjust: Any = None,
    cv: int = 5,
    criterion: Literal["bhr", "hr", "logrank"] | None = None,
    min_share: float | None = None,
    n_permutations: int = 199,
    stop_after: int | None = 20,
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> CrossValidatedGroups:
    """Refit a model and its cut-off in each fold, pool the held-out groups, and test them.

    The test deals the rows of `X` to other patients and repeats every step. The outcomes and
    the folds stay in place, so each permutation is stratified exactly as the real run is. It
    asks whether the features say anything about survival, and assumes that they are unrelated
    to censoring. Rows are dealt within strata, and with known factors among patients to whom
    those give much the same outlook.

    Parameters
    ----------
    estimator
        A scikit-learn estimator or pipeline whose ``fit`` takes `y` and whose ``predict`` rises
        with risk. Every step that looks at outcomes, such as choosing genes, must be inside it.
        It is cloned, and a ``random_state`` left at None is seeded from `rng`.
    X, y
        The features, and the outcome from `surv`.
    adjust
        Known factors, as in `best_cutoff`. The cut-offs, the ratios and the test are then about
        what `X` adds to them. A lasso is fitted with them in the model and unpenalised, and the
        score is the part that comes from `X`.
    cv
        The number of folds. They are stratified by event.
    criterion, min_share
        How each fold chooses its cut-off, as in `best_cutoff` with ``direction="higher"``.
    n_permutations
        The most permutations to run, at `cv` fits each. 0 skips the test.
    stop_after
        Stop once this many permutations have done as well as the real data. The p-value is then
        their share of those run, which is still valid (Besag and Clifford, 1991). None runs all.
    rng, n_jobs, progress
        The seed; worker processes, as in joblib; and whether long work shows a bar.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> bl.cross_validate_groups(bl.UnivariateCoxScore(), gbsg.X, gbsg.y, n_permutations=19).pvalue
    0.05
    """
    y = as_outcome(y)
    check_aligned(X=X, y=y)
    check_choice("criterion", criterion or "bhr", NAMES)
    min_share = min_share_for(criterion or "bhr", min_share)
    check_count("cv", cv, at_least=2)
    check_count("n_permutations", n_permutations, at_least=0)
    enough = n_permutations + 1 if stop_after is None else stop_after
    check_count("stop_after", enough, at_least=1)
    if cv > len(y) or y["event"].sum() < 2:
        raise ValueError(
            f"Cross-validation needs at least two events and a patient for each of its {cv} "
            f"folds, but there are {y['event'].sum()} events among {len(y)} patients."
        )
    random = np.random.default_rng(rng)
    folds = deal_folds(y["event"], cv, random)
    search = {"criterion": criterion, "min_share": min_share, "direction": "higher"}
    X, factors = as_frame(X), Factors(RiskSets(y), as_factors(adjust, y))
    # Permuted features are meant to be other patients', so the outcome forgets its rows.
    y = y.replace(rows=np.int32(0))
    fit, features = _fitter(_prepared(estimator, random), X, y, factors.Z)
    procedure = _Procedure(fit, features, y, factors, folds, search)
    run = partial(repeat, n_jobs=n_jobs, progress=progress)

    fits = run(partial(procedure.fit_fold, np.arange(len(y))), range(cv), label="Folds")
    scores, groups = procedure.pool(fits)
    hr, bhr = (
        ratio(y, groups, adjust=factors.Z).estimate if np.ptp(groups.codes) else np.nan
        for ratio in (hazard_ratio, balanced_hazard_ratio)
    )

    def draw(count: int) -> Floats:
        return np.array(run(procedure.permuted_bhr, random.spawn(count), label="Permutations"))

    # Groups in the wrong order are no success: every permutation counts as matching them.
    bar = np.array([bhr if bhr > 1 else 0])
    (pvalue,), null = sequential_test(draw, bar, most=n_permutations, enough=enough, first=enough)
    cutoffs = tuple(cutoff for _, cutoff in fits)
    uncut = np.isnan(cutoffs).sum()
    note = (
        f"{uncut} of {cv} folds found no cut-off, as when a model selects no feature, and so "
        "call nobody high risk"
    )
    return CrossValidatedGroups(
        groups=groups,
        hr=hr,
        bhr=bhr,
        pvalue=float(pvalue) if n_permutations else None,
        null=null,
        folds=folds,
        scores=scores,
        cutoffs=cutoffs,
        note=note if uncut else "",
        hazard=factors.sets.hazard,
    )


def _fitter(model: BaseEstimator, X: Any, y: Outcome, Z: Floats) -> tuple[Fit, Any]:
    """Return the function that fits one fold, and the features in the form that it takes."""
    if not isinstance(model, CoxLassoCV):
        features = X if isinstance(X, pd.DataFrame) else np.asanyarray(X)
        return lambda train, own, _: clone(model).fit(train, own).predict, features
    # A lasso is fitted a thousand times, so its data are checked once, and it keeps no more than
    # its weights.
    whole, known = model.checked(X, y), Z.shape[1]
    if known and len(whole.unpenalised):
        raise ValueError("Give the known factors either as adjust or as unpenalised, not both.")
    names = pd.RangeIndex(known).append(whole.names)
    problem = replace(whole, X=Z, names=names, unpenalised=np.r_[:known, whole.unpenalised])

    def fit(train: Floats, own: Outcome, factors: Floats) -> Any:
        fold = replace(problem, X=np.hstack([factors, train]) if known else train, y=own)
        return partial(weighted_sum, weights=clone(model).coefficients(fold)[known:])

    return fit, np.ascontiguousarray(whole.X)


@dataclass(frozen=True)
class _Procedure:
    """Everything that stays the same from one permutation to the next."""

    fit: Fit
    X: Any
    y: Outcome
    factors: Factors
    folds: Integers
    search: dict[str, Any]

    def fit_fold(self, rows: Integers, fold: int) -> tuple[Floats, float]:
        """Return a fold's held-out scores and cut-off, if patient i has the features rows[i]."""
        held_out = self.folds == fold
        train, test = (self.X.take(rows[part], axis=0) for part in (~held_out, held_out))
        y, Z = self.y[~held_out], self.factors.Z[~held_out]
        predict = self.fit(train, y, Z)
        fitted, scores = (as_numbers(predict(X), "The prediction") for X in (train, test))
        try:
            found = best_cutoff(y, fitted, adjust=Z if self.factors else None, **self.search)
        except CannotCut:
            return scores, np.nan
        return scores, np.nan if found.against_direction else found.cutoffs[0]

    def pool(self, fits: list[tuple[Floats, float]]) -> tuple[Floats, pd.Categorical]:
        """Return everyone's held-out score and risk group."""
        scores, high = np.empty(len(self.y)), np.empty(len(self.y), int)
        for fold, (held_out, cutoff) in enumerate(fits):
            scores[self.folds == fold], high[self.folds == fold] = held_out, held_out >= cutoff
        return scores, pd.Categorical.from_codes(high, LABELS[2], ordered=True)

    def permuted_bhr(self, rng: np.random.Generator) -> float:
        """Run the whole procedure on shuffled features."""
        everyone, blocks = np.arange(len(self.y)), self.factors.alike_in_outlook()
        (rows,) = Shuffler(everyone, blocks).deal(rng, out=np.empty((1, len(everyone)), np.intp))
        _, groups = self.pool([self.fit_fold(rows, fold) for fold in range(self.folds.max() + 1)])
        if not np.ptp(groups.codes):
            return 1.0
        return float(np.exp(self.factors.log_ratios(groups.codes == 1, [True])[0]))


def _prepared(estimator: BaseEstimator, rng: np.random.Generator) -> BaseEstimator:
    """Return a clone that gives the same answer in any worker, and draws no bars of its own."""
    model, seed = clone(estimator), int(rng.integers(2**31))
    for name, value in model.get_params().items():
        option = name.rpartition("__")[2]
        if option == "random_state" and value is None:
            model.set_params(**{name: seed})
        elif option == "progress" and value is True:
            model.set_params(**{name: False})
    return model
