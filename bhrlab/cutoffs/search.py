"""Choose the best cut-off of a score, or the best two."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from bhrlab.checks import check_choice, check_number
from bhrlab.columns import Booleans, Floats, Integers, Seed
from bhrlab.cutoffs.rule import CutoffSearch
from bhrlab.engines.adjusted import best_joint_split
from bhrlab.engines.criteria import NAMES, make_criterion
from bhrlab.engines.exact import SIGNS, best_splits
from bhrlab.engines.pairs import SEARCH_GRID, Found, PairTest, allowed_pairs, best_pair
from bhrlab.engines.permutation import PermutationTest, permutation_pvalue
from bhrlab.groups import CannotCut, Direction, as_score
from bhrlab.metrics.factors import Factors, as_factors
from bhrlab.metrics.significance import chi_square
from bhrlab.outcome import Hazard, Outcome, as_outcome
from bhrlab.results import format_cutoff
from bhrlab.risk_sets import comparable_risk_sets


def best_cutoff(
    y: Outcome,
    score: ArrayLike,
    *,
    adjust: Any = None,
    criterion: Literal["bhr", "hr", "logrank"] | None = None,
    n_groups: Literal[2, 3] = 2,
    direction: Literal["either", "higher", "lower"] = "either",
    min_share: float | None = None,
    hazard: Hazard = "cause-specific",
    prespecified: bool = False,
    n_permutations: int = 9999,
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> CutoffSearch:
    """Find the cut-off that best splits a score into risk groups (Branders and Dupont, section 8).

    Without `adjust`, the search for two groups is exact at any size. Among equally good cut-offs
    it returns the lowest.

    Parameters
    ----------
    y
        The outcome, from `surv`.
    score
        One number for each patient.
    adjust
        A table of known factors, numbers or categories: find the cut-off that adds most to them.
        The search weights each patient by a Cox model of the factors alone. The groups and the
        factors are then fitted together, at its best cut-off and, for the BHR, at the likeliest
        rivals. That nearly always finds the best joint fit, but is not exact. Two groups only.
    criterion
        What to maximise: the BHR (the default), the largest finite HR, or the log-rank statistic.
    n_groups
        With 3, find the two cut-offs with the largest log-rank statistic among those whose groups
        are in order of risk. Every pair of up to 1,000 cut-offs is tried; a score with more is
        searched on a grid, and the result says so. Its p-value repeats a search of 60 cut-offs on
        real and shuffled scores alike. A small one shows that the score matters, but not that it
        needs three groups.
    direction
        Which scores may carry the higher risk. ``"either"`` also finds a protective marker; the
        paper's method is ``"higher"``.
    min_share
        The smallest share of patients in a group: by default none for the BHR, otherwise 0.1.
    hazard
        With a competing event, which hazard to compare, as in `hazard_ratio`.
    prespecified
        Declare that the score was fixed without looking at these outcomes, and get a p-value
        that allows for the search. For a score fitted to them that p-value would be far too
        small: use `cross_validate_groups`. The test also assumes that censoring is unrelated
        to the score. It shuffles within strata, and with known factors or late entry, among
        patients for whom those predict much the same score.
    n_permutations, rng
        How many times to shuffle the score, and the seed.
    n_jobs, progress
        Worker processes for the shuffles, as in joblib, and whether long work shows a bar.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> search = bl.best_cutoff(y, [2.1, 0.4, 1.6, 1.2, 1.2, -0.3, 0.7, -1.0])
    >>> search.cutoffs, search.direction, round(search.value, 2)
    ((1.6,), 'higher', 2.49)
    >>> list(search.assign([0.0, 1.6]))
    ['low', 'high']
    >>> gbsg = bl.load("gbsg")
    >>> bl.best_cutoff(gbsg.y, gbsg.table["nodes"], n_groups=3).cutoffs
    (4.0, 11.0)
    """
    y = as_outcome(y)
    values = as_score(score, y)
    check_choice("direction", direction, SIGNS)
    check_choice("prespecified", prespecified, [True, False])
    name = _criterion_for(n_groups, criterion)
    share = min_share_for(name, min_share)
    if adjust is not None and n_groups == 3:
        raise ValueError("adjust finds one cut-off, not two. Leave n_groups at 2.")
    factors = Factors(comparable_risk_sets(y, hazard), as_factors(adjust, y))
    risk_sets = factors.sets
    order = np.argsort(values)
    ranked = values[order]
    allowed = allowed_splits(ranked, share)
    pairs = allowed_pairs(allowed, share, SEARCH_GRID) if n_groups == 3 else None
    if not (allowed if pairs is None else pairs).any():
        raise CannotCut(
            f"No cut-off leaves min_share={share:g} of the {len(y)} patients in each of {n_groups} "
            f"groups; the score has {len(np.unique(ranked))} distinct values. Lower min_share."
        )
    if pairs is None:
        found = two_groups(name, factors, order, allowed, direction)
        if factors:
            high = (values >= ranked[found.sizes[0]]) == (found.sign > 0)
            found = found._replace(value=_joint_value(name, factors, high))
    else:
        found = best_pair(risk_sets, order, ranked, pairs, direction)
    pvalue = None
    if prespecified:
        test = (
            PermutationTest(risk_sets, name, direction)
            if pairs is None
            else PairTest(risk_sets, direction, allowed, share)
        )
        within = factors.alike(values), values
        null = test.null(allowed, n_permutations, rng, n_jobs, progress, within)
        pvalue = float(permutation_pvalue(test.statistic(order[None], allowed), null)[0])

    by_risk = np.split(risk_sets.event[order], found.sizes)[:: found.sign]
    risky: Direction = "higher" if found.sign > 0 else "lower"
    printed = [format_cutoff(ranked[size], below=ranked[size - 1]) for size in found.sizes]
    candidates = ranked[1:][allowed]
    return CutoffSearch(
        cutoffs=tuple(ranked[found.sizes].tolist()),
        direction=risky,
        criterion=name,
        value=found.value,
        pvalue=pvalue,
        sizes=tuple(len(group) for group in by_risk),
        events=tuple(int(group.sum()) for group in by_risk),
        searched=(float(candidates[0]), float(candidates[-1])),
        min_share=share,
        n_permutations=n_permutations if prespecified else 0,
        printed=tuple(printed),
        against_direction=not found.ordered,
        hazard=risk_sets.hazard,
        adjusted=bool(factors),
        grid=SEARCH_GRID if n_groups == 3 and len(candidates) > SEARCH_GRID else None,
        pairs=found.pairs,
    )


def _criterion_for(n_groups: int, criterion: str | None) -> str:
    check_choice("n_groups", n_groups, [2, 3])
    name = criterion or ("bhr" if n_groups == 2 else "logrank")
    check_choice("criterion", name, NAMES)
    if n_groups == 3 and name != "logrank":
        raise ValueError(
            f"With three groups the {NAMES[name]} rewards a nearly empty outer group, so it cannot "
            "choose cut-offs. Use criterion='logrank', and judge the groups on other patients."
        )
    return name


def _joint_value(name: str, factors: Factors, high: Booleans) -> float:
    if name == "logrank":
        return chi_square(*factors.excess(high))
    return float(np.exp(factors.log_ratios(high, [name == "bhr"])[0]))


def two_groups(
    name: str, factors: Factors, order: Integers, allowed: Booleans, direction: str
) -> Found:
    """Return the best allowed split of the patients, who stand in `order` of rising score."""
    sets = factors.sets
    measure = make_criterion(name, sets)
    size, sign, value = (
        field[0] for field in best_splits(measure, order[None], allowed, direction)
    )
    if not size:
        raise CannotCut(
            f"No cut-off has a finite {NAMES[name]}, with {sets.event.sum()} events among "
            f"{len(order)} patients. The default criterion, 'bhr', is always finite."
        )
    if factors and name == "bhr":
        size, sign = best_joint_split(factors, order, allowed, direction, size, sign)
    return Found([size], sign, float(measure.report(value)), ordered=bool(value > 0))


def min_share_for(criterion: str, min_share: float | None) -> float:
    """Check `min_share`. By default the HR and log-rank, erratic in tiny groups, get a tenth."""
    if min_share is None:
        return 0.0 if criterion == "bhr" else 0.1
    check_number("min_share", min_share, at_least=0, at_most=0.5)
    return min_share


def allowed_splits(ranked: Floats, min_share: float) -> Booleans:
    """Mark the gaps between sorted scores that part unequal scores and leave enough each side."""
    count = ranked.shape[-1]
    below = np.arange(1, count)
    enough = np.minimum(below, count - below) >= min_share * count - 1e-9
    return enough & (ranked[..., 1:] > ranked[..., :-1])
