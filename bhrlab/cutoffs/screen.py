"""Search many markers for a cut-off, allowing both for each search and for their number."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from bhrlab.checks import check_choice, check_count
from bhrlab.columns import Booleans, Floats, Integers, Seed, as_frame, as_numbers, check_aligned
from bhrlab.cutoffs.search import allowed_splits, min_share_for
from bhrlab.engines.adjusted import best_joint_split
from bhrlab.engines.criteria import make_criterion
from bhrlab.engines.crossed import crossed_null
from bhrlab.engines.exact import SIGNS, best_splits
from bhrlab.engines.permutation import PermutationTest, permutation_pvalue, sequential_test
from bhrlab.engines.univariate import one_by_one
from bhrlab.groups import CannotCut
from bhrlab.metrics.factors import Factors, as_factors
from bhrlab.outcome import Hazard, Outcome, as_outcome, with_hazard
from bhrlab.repeat import repeat
from bhrlab.risk_sets import comparable_risk_sets

# Markers times patients in one task, which bounds the memory that the search needs.
CELLS = 60_000
# A lone true marker among m needs p <= 0.05 / m, so 20 shuffles a marker would only just do.
DRAWS_PER_MARKER = 30
# Once this many shuffles match a marker, its p-value is known to about a fifth.
ENOUGH = 25
FIELDS = ["cutoff", "sign", "log_bhr", "log_hr", "n_high", "statistic", "patients", "tied"]


def screen_markers(
    y: Outcome,
    X: Any,
    *,
    adjust: Any = None,
    direction: Literal["either", "higher", "lower"] = "either",
    min_share: float | None = None,
    hazard: Hazard = "cause-specific",
    n_permutations: int | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Find each marker's best cut-off by BHR, with a corrected p-value and a q-value.

    A shuffled marker is just a random order of the patients, so all the complete markers share one
    set of shuffles. That is cautious for a marker with many equal values, which has fewer cut-offs
    to try. A marker with gaps is judged on the patients who have it, against shuffles of its own,
    which is slower; so is every marker under strata, late entry or `adjust`. No marker may have
    been fitted or chosen with these outcomes, and the test assumes that censoring is unrelated to
    the markers.

    Parameters
    ----------
    y
        The outcome, from `surv`.
    X
        A DataFrame or array, with a row for each patient and a column for each marker.
    adjust, direction, min_share, hazard
        As in `best_cutoff`.
    n_permutations, rng
        How many shuffles to draw, and the seed. The default is 30 a marker and at least 9,999,
        so that a single strong marker can reach a q-value of 0.033.
    n_jobs, progress
        Worker processes, as in joblib, and whether long work shows a bar.

    Returns
    -------
    pandas.DataFrame
        A row for each marker, smallest p-value first: ``cutoff direction bhr pvalue qvalue n_low
        n_high hr_per_sd note``. ``hr_per_sd`` is the HR for a standard deviation of the uncut
        marker, and like ``bhr`` is adjusted if `adjust` is given. ``bhr`` is optimistic.
        ``pvalue`` allows for the search over cut-offs, and ``qvalue`` is Benjamini and Hochberg's:
        keeping the markers with q <= 0.05 holds the expected share of false discoveries to 5%, if
        the markers are independent or positively related. A marker that cannot be cut has only a
        note. With a competing event, ``attrs["hazard"]`` names the hazard.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> screen = bl.screen_markers(gbsg.y, gbsg.X[["age", "nodes", "pgr"]])
    >>> screen.loc[screen["qvalue"] < 0.01, "direction"].to_dict()
    {'nodes': 'higher', 'pgr': 'lower'}
    """
    y = as_outcome(y)
    check_choice("direction", direction, SIGNS)
    min_share = min_share_for("bhr", min_share)
    if n_permutations is not None:
        check_count("n_permutations", n_permutations, at_least=1)
    markers, names = _as_markers(as_frame(X), y)
    everyone = Factors(comparable_risk_sets(y, hazard), as_factors(adjust, y))
    screen = _Screen(everyone, direction, min_share)
    run = partial(repeat, n_jobs=n_jobs, progress=progress)
    rows = max(CELLS // len(y), 1)
    blocks = [markers[start : start + rows] for start in range(0, len(markers), rows)]
    found = pd.DataFrame(np.vstack(run(screen.search, blocks, label="Searching")), columns=FIELDS)

    cut, statistic = found["cutoff"].notna().to_numpy(), found["statistic"].to_numpy()
    most = max(9999, DRAWS_PER_MARKER * cut.sum()) if n_permutations is None else n_permutations
    sharing = [same[cut[same]] for _, same in _by_patients(markers) if cut[same].any()]
    if not everyone.shuffles_freely:
        sharing = list(np.flatnonzero(cut)[:, None])
    seeds = np.random.default_rng(rng).spawn(len(sharing))
    tasks = [(markers[s[0]], statistic[s], seed) for s, seed in zip(sharing, seeds, strict=True)]
    # The workers share out the shuffles of the commonest set of patients, and then the other sets.
    answers = [screen.test(most, task, n_jobs, progress) for task in tasks[:1]]
    answers += run(partial(screen.test, most), tasks[1:], label="Markers with their own shuffles")
    pvalue, qvalue = np.full((2, len(markers)), np.nan)
    for same, answer in zip(sharing, answers, strict=True):
        pvalue[same] = answer
    qvalue[cut] = false_discovery_control(pvalue[cut])

    table = pd.DataFrame(
        {
            "cutoff": found["cutoff"],
            "direction": found["sign"].map({1: "higher", -1: "lower"}),
            "bhr": np.exp(found["log_bhr"]),
            "pvalue": pvalue,
            "qvalue": qvalue,
            "n_low": (found["patients"] - found["n_high"]).astype("Int64"),
            "n_high": found["n_high"].astype("Int64"),
            "hr_per_sd": np.exp(found["log_hr"]),
            "note": list(map(partial(_note, len(y)), found["patients"], found["tied"], cut)),
        }
    ).set_axis(names.to_flat_index().rename("marker"))
    return with_hazard(
        table.sort_values(["pvalue", "bhr"], ascending=[True, False]), everyone.sets.hazard
    )


def _as_markers(X: Any, y: Outcome) -> tuple[Floats, pd.Index]:
    """Return a row of numbers for each marker, with nan for a gap, and the markers' names."""
    if np.ndim(X) != 2 or not np.shape(X)[1]:
        raise ValueError(
            "X needs a row for each patient and a column for each marker, but its shape is "
            f"{np.shape(X)}. For one marker, use best_cutoff."
        )
    check_aligned(y=y, X=X)
    table = pd.DataFrame(X, copy=False)
    if all(dtype.kind in "biuf" for dtype in set(table.dtypes)):
        markers = table.to_numpy(float, na_value=np.nan).T
        if not np.isinf(markers).any():
            return markers, table.columns
    markers = np.full(table.shape[::-1], np.nan)
    for marker, (_, column) in zip(markers, table.items(), strict=True):
        marker[column.notna()] = as_numbers(column.dropna(), "X")
    return markers, table.columns


def _by_patients(markers: Floats) -> list[tuple[Booleans, Integers]]:
    """Return each set of patients that have a marker, with its markers, the commonest first."""
    sharing: dict[bytes, list[int]] = {}
    for number, present in enumerate(np.isfinite(markers).copy(order="C")):
        sharing.setdefault(present.tobytes(), []).append(number)
    sets = [(np.frombuffer(has, bool), np.array(same)) for has, same in sharing.items()]
    return sorted(sets, key=lambda pair: -len(pair[1]))


@dataclass(frozen=True)
class _Screen:
    """What is the same for every marker."""

    everyone: Factors
    direction: str
    min_share: float

    def among(self, has: Booleans) -> Factors:
        """Return the risk sets and known factors of the patients who have a marker."""
        return self.everyone if has.all() else self.everyone.among(has)

    def search(self, markers: Floats) -> Floats:
        """Return the `FIELDS` of each marker. All but the last two are nan if it cannot be cut."""
        found = np.full((len(markers), len(FIELDS)), np.nan)
        for has, same in _by_patients(markers):
            values = markers[np.ix_(same, has)]
            order = np.argsort(values)
            ranked = np.take_along_axis(values, order, axis=1)
            allowed = allowed_splits(ranked, self.min_share)
            found[same, -2], found[same, -1] = has.sum(), (np.diff(ranked) == 0).sum(axis=1)
            try:
                factors = self.among(has)
            except CannotCut:
                continue
            criterion = make_criterion("bhr", factors.sets)
            size, sign, log_bhr = best_splits(criterion, order, allowed, self.direction)
            for row in np.flatnonzero(size) if factors else ():
                held = order[row], allowed[row], self.direction, size[row], sign[row]
                size[row], sign[row] = best_joint_split(factors, *held)
            test = PermutationTest(factors.sets, "bhr", self.direction)
            cutoff = ranked[np.arange(len(same)), size]
            high = (values >= cutoff[:, None]) == (sign[:, None] > 0)
            if factors:
                log_bhr = np.ravel(
                    [factors.log_ratios(own, [True]) if own.std() else [np.nan] for own in high]
                )
                log_hr = np.array([factors.coefficient(own) for own in values])
            else:
                log_hr = one_by_one(factors.sets, values)
            log_hr *= values.std(axis=1, ddof=1)
            statistic = test.statistic(order, allowed)
            best = np.column_stack([cutoff, sign, log_bhr, log_hr, high.sum(axis=1), statistic])
            found[same[size > 0], :-2] = best[size > 0]
        return found

    def test(
        self,
        most: int,
        task: tuple[Floats, Floats, np.random.Generator],
        n_jobs: int | None = 1,
        progress: bool = False,
    ) -> Floats:
        """Return the p-values of markers that can share the shuffles of the first of them."""
        marker, statistic, rng = task
        has = np.isfinite(marker)
        factors, values = self.among(has), marker[has]
        test = PermutationTest(factors.sets, "bhr", self.direction)
        running: dict[str, Any] = {"rng": rng, "n_jobs": n_jobs, "progress": progress}
        draw: Callable[[int], Floats]
        if self.everyone.shuffles_freely:
            allowed = allowed_splits(np.arange(len(values), dtype=float), self.min_share)
            draw = partial(crossed_null, test, allowed, **running)
        else:
            allowed = allowed_splits(np.sort(values), self.min_share)
            draw = partial(test.null, allowed, within=(factors.alike(values), values), **running)
        if has.all() and self.everyone.shuffles_freely:
            return permutation_pvalue(statistic, draw(most))
        # There may be a null for each marker, so each grows only while a marker stands out.
        first = 2 * ENOUGH * len(statistic)
        return sequential_test(draw, statistic, most=most, enough=ENOUGH, first=first)[0]


def _note(n: int, patients: float, tied: float, cut: bool) -> str:
    """Say what is unusual about a marker. `tied` counts the values that repeat another."""
    notes = [f"missing for {n - patients:.0f} of {n} patients"] if patients < n else []
    if patients - tied == 1:
        notes.append("constant, so it cannot be cut")
    elif patients and not cut:
        notes.append("no cut-off leaves enough patients and events to compare")
    elif tied > patients / 2:
        notes.append(f"only {patients - tied:.0f} distinct values, so the p-value is cautious")
    return "; ".join(notes)
