"""Risk groups set against each other: their ratios, and the one test that answers for them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bhrlab.analysis import cox
from bhrlab.analysis.cox import Interval, Term
from bhrlab.columns import Floats
from bhrlab.cutoffs.rule import LEVEL
from bhrlab.groups import Direction
from bhrlab.metrics.factors import Factors, as_factors
from bhrlab.metrics.ratios import balanced_hazard_ratio, hazard_ratio
from bhrlab.metrics.separation import logrank
from bhrlab.outcome import Outcome
from bhrlab.risk_sets import RiskSets


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The groups set against each other. None marks a figure that would not be valid.

    The HR sets the highest group against the lowest, and the BHR is for each step between groups.
    """

    hr: float = np.nan
    bhr: float = np.nan
    hr_interval: Interval | None = None
    bhr_interval: Interval | None = None
    pvalue: float | None = None
    test: str | None = None
    supported: bool | None = None

    @property
    def reversed(self) -> bool:
        """Whether the high-risk group does better, by more than chance explains."""
        return self.hr < 1 and self.pvalue is not None and self.pvalue <= LEVEL


def compare(
    y: Outcome, effect: pd.Series, adjust: pd.DataFrame | None, tested: bool, ranked: bool
) -> Comparison:
    """Compare ordered groups, none of them empty. Unless `ranked`, the test ignores their order."""
    groups, two = effect.array, len(effect.cat.categories) == 2
    # The adjusted BHR is defined for two groups only.
    bhr = balanced_hazard_ratio(y, groups, adjust=adjust) if two or adjust is None else None
    if two or (ranked and adjust is None):
        step = hazard_ratio(y, groups, adjust=adjust, trend=not two)
        pvalue, test, rises = step.pvalue, step.test, step.estimate > 1
    elif adjust is None:
        overall = logrank(y, groups)
        pvalue, test, rises = overall.pvalue, overall.test, True
    else:
        steps = effect.cat.codes.rename("step")
        pvalue = cox.likelihood_ratio_pvalue(y, steps if ranked else effect, adjust)
        test = "likelihood-ratio test" + " for trend" * ranked
        rises = cox.last_term(y, steps, adjust).hr > 1
    if two:
        top = Term("", step.estimate, (step.ci_low, step.ci_high))
    else:
        top = cox.last_term(y, effect, adjust)
    found = Comparison(hr=top.hr, bhr=bhr.estimate if bhr else np.nan)
    if not tested:
        return found
    if two or ranked:
        limits = (bhr.ci_low, bhr.ci_high) if bhr else None
        found = replace(found, hr_interval=top.interval, bhr_interval=limits)
    supported = bool(pvalue <= LEVEL and (not ranked or (rises and top.hr > 1)))
    return replace(found, pvalue=pvalue, test=test, supported=supported)


def ratios_at(
    y: Outcome, score: Floats, cutoffs: list[float], direction: Direction, adjust: pd.DataFrame
) -> Floats:
    """Return the adjusted HR and BHR at each cut-off."""
    factors = Factors(RiskSets(y), as_factors(adjust, y))
    splits = ((score >= cutoff) == (direction == "higher") for cutoff in cutoffs)
    return np.exp([factors.log_ratios(high) for high in splits])
