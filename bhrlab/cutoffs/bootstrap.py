"""How far a chosen cut-off would move in another cohort, and how much it flatters its ratios."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bhrlab.checks import check_count, check_number
from bhrlab.columns import Floats, Seed
from bhrlab.cutoffs.search import allowed_splits, best_cutoff, two_groups
from bhrlab.groups import CannotCut, Direction, as_score
from bhrlab.metrics.cox import ROUGH
from bhrlab.metrics.curves import incidence_by
from bhrlab.metrics.factors import Factors, as_factors
from bhrlab.outcome import Hazard, Outcome, as_outcome
from bhrlab.repeat import repeat
from bhrlab.results import Bounded, format_ratio
from bhrlab.risk_sets import RiskSets

COLUMNS = ["cutoff", "below", "direction", "low_share", "hr", "bhr", "hr_original", "bhr_original"]
# A mean settles sooner than an interval's limits do, so the horizon uses only this many resamples.
HORIZON_RESAMPLES = 200


@dataclass(frozen=True, repr=False, eq=False)
class CutoffBootstrap(Bounded):
    """The stability of a cut-off, and its ratios with the gain from the search taken out.

    Attributes
    ----------
    cutoff, direction : float, str
        The rule that `best_cutoff` finds on the whole cohort.
    printed : str
        That cut-off as text, with enough digits to give the same split.
    ci_low, ci_high : float
        An interval for the cut-off that would be best in the whole population.
    flipped : float
        The share of resamples in which the other side of the cut-off had the higher risk.
    hr, bhr : float
        The ratios at `cutoff`, on the patients who chose it.
    hr_optimism, bhr_optimism : float
        The factor by which a resample's ratio exceeds that of its rule on the whole cohort,
        as a geometric mean. 1 means no optimism.
    hr_corrected, bhr_corrected : float
        Each ratio divided by its optimism.
    horizon_optimism : tuple of float or None
        With a `horizon`: how far the search shifts the low-risk and the high-risk group's chance
        of the event by then. Subtract it to correct them.
    draws : pandas.DataFrame
        A row for each resample that could be cut: its ``cutoff``, the highest score ``below``
        that, its ``direction low_share hr bhr``, and its rule's ``hr_original bhr_original``.
    hazard : str or None
        ``"cause-specific"`` or ``"subdistribution"``; None if no event competes.
    note : str
        What was done about infinite ratios and resamples that could not be cut, if any.
    """

    cutoff: float
    printed: str
    direction: Direction
    flipped: float
    hr: float
    hr_optimism: float
    hr_corrected: float
    bhr: float
    bhr_optimism: float
    bhr_corrected: float
    horizon_optimism: tuple[float, ...] | None
    draws: pd.DataFrame

    def _summary(self) -> tuple[str, dict[str, str]]:
        def ratios(found: float, corrected: float) -> str:
            return f"{format_ratio(corrected)} after correction, {format_ratio(found)} as found"

        return f"Bootstrap of the cut-off, {len(self.draws)} resamples", {
            "cut-off": f"{self.printed} ({self.direction} scores at high risk)",
            **self._interval("{:.6g}".format),
            "direction": f"reversed in {self.flipped:.1%} of resamples",
            "HR": ratios(self.hr, self.hr_corrected),
            "BHR": ratios(self.bhr, self.bhr_corrected),
            "allows for": "choosing the cut-off, but not for fitting the score",
        }


def bootstrap_cutoff(
    y: Outcome,
    score: ArrayLike,
    *,
    adjust: Any = None,
    criterion: Literal["bhr", "hr", "logrank"] | None = None,
    direction: Literal["either", "higher", "lower"] = "either",
    min_share: float | None = None,
    hazard: Hazard = "cause-specific",
    horizon: float | None = None,
    n_resamples: int = 1000,
    confidence_level: float = 0.95,
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> CutoffBootstrap:
    """Repeat the search for a cut-off on patients drawn with replacement, within their strata.

    The interval holds the middle share of the resamples' cut-offs. A resample cannot tell its
    cut-off from any other in the gap below it, so the lower limit comes from the gaps' lower
    ends. The bootstrap is not exact for a cut-off: in simulations of 200 to 20,000 patients,
    the 95% interval covered the best one 96% of the time or more.

    The optimism is Harrell's. The score stays fixed, so if it was fitted to these outcomes the
    corrected ratios are still too large: use `cross_validate_groups`.

    Parameters
    ----------
    y, score, adjust, criterion, direction, min_share, hazard
        As in `best_cutoff`. With `adjust`, each resample refits the known factors, and the ratios
        are adjusted for them.
    horizon
        Also find the optimism of each group's risk by this time, with any strata pooled.
    n_resamples, rng
        How many resamples to draw, and the seed.
    confidence_level
        The coverage of the interval.
    n_jobs, progress
        Worker processes, as in joblib, and whether long work shows a bar.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> result = bl.bootstrap_cutoff(gbsg.y, gbsg.X["nodes"], n_resamples=200)
    >>> result.cutoff, result.flipped, result.hr_corrected < result.hr
    (4.0, 0.0, True)
    """
    check_number("confidence_level", confidence_level, above=0, below=1)
    check_count("n_resamples", n_resamples, at_least=1)
    if horizon is not None:
        check_number("horizon", horizon, at_least=0, below=np.inf)
    options = {"criterion": criterion, "direction": direction, "min_share": min_share}
    found = best_cutoff(y, score, adjust=adjust, hazard=hazard, **options)  # type: ignore[arg-type]
    y = as_outcome(y)
    values, Z = as_score(score, y), as_factors(adjust, y)
    # Sorted, so that the order of the cohort's rows does not change the draws.
    order = y.sorting(values, *Z.T)
    cohort = _Cohort(Factors(RiskSets(y[order], hazard), Z[order]), values[order], horizon)
    hr, bhr, *_ = cohort.judge(found.cutoffs[0], found.direction)

    draw = partial(cohort.resample, found.criterion, direction, found.min_share)
    tasks = list(enumerate(np.random.default_rng(rng).spawn(n_resamples)))
    rows = repeat(draw, tasks, label="Resampling", n_jobs=n_jobs, progress=progress)
    table = pd.DataFrame([row for row in rows if row], columns=[*COLUMNS, "low", "high"])
    draws, shifts = table[COLUMNS], table[["low", "high"]].astype(float).mean()
    if draws.empty:
        raise ValueError(
            f"None of the {n_resamples} resamples of these {len(y)} patients could be cut. "
            "Raise n_resamples, or lower min_share."
        )
    hr_optimism, bhr_optimism = (_optimism(draws, name) for name in ("hr", "bhr"))
    tail = (1 - confidence_level) / 2
    below = np.quantile(draws["below"], tail, method="lower")
    # A direction that was imposed shows its reversal as a ratio below 1.
    same_side = (draws["direction"] == found.direction) == ((draws["bhr"] >= 1) == (bhr >= 1))
    return CutoffBootstrap(
        cutoff=found.cutoffs[0],
        printed=found.printed[0],
        direction=found.direction,
        ci_low=float(values[values > below].min()),
        ci_high=float(np.quantile(draws["cutoff"], 1 - tail, method="higher")),
        flipped=float(1 - same_side.mean()),
        hr=hr,
        hr_optimism=hr_optimism,
        hr_corrected=hr / hr_optimism if 0 < hr < np.inf else np.nan,
        bhr=bhr,
        bhr_optimism=bhr_optimism,
        bhr_corrected=bhr / bhr_optimism,
        horizon_optimism=None if horizon is None else tuple(shifts),
        draws=draws,
        confidence_level=confidence_level,
        note=_note(draws, n_resamples, hr),
        hazard=found.hazard,
    )


class _Cohort:
    """Patients in order of rising score, who remember how each rule fared on them."""

    def __init__(self, factors: Factors, score: Floats, horizon: float | None) -> None:
        self.factors, self.score, self.horizon = factors, score, horizon
        self._judged: dict[Any, list[float]] = {}

    def judge(self, cutoff: float, direction: str, risks: bool = False) -> list[float]:
        """Return the HR, the BHR, and each group's risk by the horizon if that is asked for."""
        if (key := (cutoff, direction, risks)) not in self._judged:
            y, high = self.factors.cohort.y, (self.score >= cutoff) == (direction == "higher")
            groups = np.flatnonzero(~high), np.flatnonzero(high)
            chances = (incidence_by(y[own], self.horizon) if risks else np.nan for own in groups)
            self._judged[key] = [*np.exp(self.factors.log_ratios(high)).tolist(), *chances]
        return self._judged[key]

    def resample(self, criterion: str, direction: str, min_share: float, task: Any) -> list[Any]:
        """Return one row of the draws, which is empty if the resample cannot be cut."""
        (number, rng), known = task, self.factors
        rows = known.cohort.resample(rng)
        score = self.score[rows]
        try:
            factors = known.among(rows, start=known.start, tolerance=ROUGH)
            allowed = allowed_splits(score, min_share)
            found = two_groups(criterion, factors, np.arange(len(rows)), allowed, direction)
        except CannotCut:
            return []
        (size,), side = found.sizes, "higher" if found.sign > 0 else "lower"
        risks = self.horizon is not None and number < HORIZON_RESAMPLES
        own = _Cohort(factors, score, self.horizon).judge(score[size], side, risks)
        whole, low = (
            self.judge(score[size], side, risks),
            size if found.sign > 0 else len(rows) - size,
        )
        where = [score[size], score[size - 1], side, low / len(rows)]
        return [*where, *own[:2], *whole[:2], *np.subtract(own[2:], whole[2:])]


def _optimism(draws: pd.DataFrame, ratio: str) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        gain = np.log(draws[ratio].to_numpy() / draws[f"{ratio}_original"].to_numpy())
    finite = gain[np.isfinite(gain)]
    if len(finite) <= len(gain) / 2:
        return np.nan
    # Dropping the infinite gains would drop the most optimistic resamples.
    return float(np.exp(np.nanmean(gain.clip(finite.min(), finite.max()))))


def _note(draws: pd.DataFrame, n_resamples: int, hr: float) -> str:
    notes = []
    if len(draws) < n_resamples:
        notes.append(f"{n_resamples - len(draws)} resamples could not be cut and are left out")
    extreme = (~draws["hr"].between(0, np.inf, inclusive="neither")).sum()
    if not 0 < hr < np.inf or np.isnan(_optimism(draws, "hr")):
        notes.append("the HR cannot be corrected, because one group so often has no events")
    elif extreme:
        notes.append(
            f"{extreme} resamples had no finite HR, and count as the most extreme that did"
        )
    return "; ".join(notes)
