"""What an uncut score adds to the factors that are already known."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bhrlab.checks import check_count
from bhrlab.columns import Floats, Seed
from bhrlab.distributions import chi_square_tail, normal_quantile
from bhrlab.groups import as_score
from bhrlab.metrics.cox import ROUGH, fit_cox
from bhrlab.metrics.discrimination import harrell_c
from bhrlab.metrics.factors import as_factors
from bhrlab.outcome import Outcome, as_outcome
from bhrlab.repeat import repeat
from bhrlab.results import Bounded, format_pvalue
from bhrlab.risk_sets import RiskSets
from bhrlab.terms import rank_spline


@dataclass(frozen=True, repr=False)
class AddedValue(Bounded):
    """Whether a score adds to known factors, and how much.

    Attributes
    ----------
    statistic, df, pvalue : float, int, float
        The likelihood-ratio test of adding the score, as a curve, to the factors.
    nonlinear_pvalue : float
        The test of that curve against a straight line in the score's normal scores. It is nan
        if the score has only two values.
    concordance_before, concordance_after : float
        Harrell's C of the factors alone, and with the score, on the patients who fitted them.
    concordance_gain, ci_low, ci_high : float
        Their difference less its optimism, and its interval. It measures the size of the gain,
        and is a much weaker test of it than `pvalue`.
    hazard : str or None
        ``"cause-specific"`` if there are competing events, which count as censoring.
    """

    statistic: float
    df: int
    pvalue: float
    nonlinear_pvalue: float
    concordance_before: float
    concordance_after: float
    concordance_gain: float

    def _summary(self) -> tuple[str, dict[str, str]]:
        test = f"likelihood ratio {self.statistic:.1f} on {self.df} df"
        return "Added value of the uncut score", {
            "p-value": f"{format_pvalue(self.pvalue)} ({test}; for a score fixed in advance)",
            "curvature p-value": format_pvalue(self.nonlinear_pvalue),
            "concordance": f"{self.concordance_before:.3f} without the score, "
            f"{self.concordance_after:.3f} with it",
            "gain": f"{self.concordance_gain:z.3f} after correction for optimism",
            **self._interval("{:z.3f}".format),
        }


def added_value(
    y: Outcome,
    score: ArrayLike,
    adjust: Any,
    *,
    n_resamples: int = 200,
    confidence_level: float = 0.95,
    rng: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> AddedValue:
    """Test whether an uncut score improves a Cox model of the known factors, and by how much.

    The score enters as a three-knot restricted cubic spline of its normal scores, which depend only
    on its ranks. So a skewed marker gives the same answer whether or not it was logged. The score
    must have been fixed without these outcomes.

    Parameters
    ----------
    y, score
        The outcome, and one number for each patient.
    adjust
        A table of known factors, numbers or categories. None compares with no factor at all.
    n_resamples, rng
        How many bootstrap resamples refit both models, for the gain's optimism (Harrell's) and its
        standard error; and the seed.
    confidence_level, n_jobs, progress
        The interval's coverage; worker processes; and whether long work shows a bar.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> result = bl.added_value(gbsg.y, gbsg.X["pgr"], gbsg.X[["age", "nodes"]], n_resamples=50)
    >>> result.df, result.pvalue < 1e-6, result.ci_low > 0
    (2, True, True)
    """
    z = normal_quantile(confidence_level)
    check_count("n_resamples", n_resamples, at_least=2)
    y = as_outcome(y)
    values, Z = as_score(score, y), as_factors(adjust, y)
    order = y.sorting(values, *Z.T)
    sets, X = RiskSets(y[order]), np.column_stack([Z, rank_spline(values)])[order]
    without, straight, curved = (fit_cox(sets, X[:, : Z.shape[1] + extra]) for extra in range(3))
    statistic, df = curved.against(without)
    before, after = (harrell_c(sets, fit.peak.hazards.score) for fit in (without, curved))

    work = partial(_gains, sets, X, [without.start, curved.start])
    seeds = np.random.default_rng(rng).spawn(n_resamples)
    gains = np.array(repeat(work, seeds, label="Resampling", n_jobs=n_jobs, progress=progress))
    own, original = gains[~np.isnan(gains).any(axis=1)].T
    gain = spread = np.nan
    if len(own) > 1:
        gain, spread = after - before - (own - original).mean(), z * own.std(ddof=1)
    return AddedValue(
        statistic=statistic,
        df=df,
        pvalue=chi_square_tail(statistic, df),
        nonlinear_pvalue=chi_square_tail(*curved.against(straight)),
        concordance_before=before,
        concordance_after=after,
        concordance_gain=float(gain),
        ci_low=float(gain - spread),
        ci_high=float(gain + spread),
        confidence_level=confidence_level,
        hazard=sets.hazard,
        note="" if df else "the score follows from the factors or the strata, so it adds nothing",
    )


def _gains(sets: RiskSets, X: Floats, starts: list[Floats], rng: np.random.Generator) -> Any:
    """Refit both models on a resample. Return the gain there, and on the whole cohort."""
    rows = sets.resample(rng)
    if not sets.event[rows].any():
        return np.nan, np.nan
    drawn = RiskSets(sets.y[rows])
    fits = (fit_cox(drawn, X[rows, : len(b)], start=b, tolerance=ROUGH) for b in starts)
    # Summed by rows, so that equal patients get exactly equal scores.
    before, after = ((X[:, : len(fit.coef)] * fit.weights).sum(axis=1) for fit in fits)
    own = harrell_c(drawn, after[rows]) - harrell_c(drawn, before[rows])
    return own, harrell_c(sets, after) - harrell_c(sets, before)
