"""Which of two ways of grouping the same patients has the higher balanced hazard ratio?"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bhrlab.columns import Floats, check_aligned
from bhrlab.distributions import chi_square_tail, normal_quantile
from bhrlab.metrics.counts import CountTable
from bhrlab.metrics.likelihood import GroupCox
from bhrlab.metrics.significance import NO_COMPARISON
from bhrlab.outcome import Outcome
from bhrlab.results import Bounded, format_pvalue, format_ratio

FAVOURS_SMALL = (
    "with three or more groups the BHR favours a small outer group, so compare only groupings of "
    "similar sizes"
)


@dataclass(frozen=True, repr=False)
class Comparison(Bounded):
    """The ratio of two balanced hazard ratios, measured on the same patients.

    Attributes
    ----------
    estimate, ci_low, ci_high : float
        The first BHR over the second, and its confidence interval. Above 1 favours the first.
    log_se : float
        The standard error of that ratio's logarithm.
    pvalue : float
        Two-sided, against equal BHRs.
    first, second : float
        The two BHRs.
    reclassified : int
        The patients whom the two groupings place differently.
    hazard : str or None
        ``"cause-specific"`` if there are competing events, which count as censoring.
    note : str
        Why there is no interval or p-value, if there is none; or else a caution.
    """

    estimate: float
    log_se: float
    pvalue: float
    first: float
    second: float
    reclassified: int
    n_patients: int

    def _summary(self) -> tuple[str, dict[str, str]]:
        return "Two groupings compared", {
            "BHRs": f"{format_ratio(self.first)} first, {format_ratio(self.second)} second",
            "first / second": format_ratio(self.estimate),
            **self._interval(),
            "p-value": f"{format_pvalue(self.pvalue)} (for two groupings fixed in advance)",
            "reclassified": f"{self.reclassified} of {self.n_patients} patients",
        }


def compare_groupings(
    y: Outcome, first: ArrayLike, second: ArrayLike, *, confidence_level: float = 0.95
) -> Comparison:
    """Test whether two groupings of the same patients have the same balanced hazard ratio.

    The two BHRs rise and fall together, so their separate intervals cannot settle this. The
    variance here is that of their difference, patient by patient. As in `balanced_hazard_ratio`,
    it is the larger of the sandwich estimate and the variance if no group differed.

    With three or more groups the BHR favours a small outer group, so compare only groupings of
    similar sizes.

    Parameters
    ----------
    y
        The outcome, from `surv`.
    first, second
        Ordered risk groups, equally many in each, both fixed without these outcomes.
    confidence_level
        The coverage of the interval.

    Examples
    --------
    >>> import bhrlab as bl
    >>> gbsg = bl.load("gbsg")
    >>> result = bl.compare_groupings(gbsg.y, gbsg.X["nodes"] >= 4, gbsg.table["size_mm"] > 20)
    >>> round(result.first, 2), round(result.second, 2), result.pvalue < 0.001
    (1.6, 1.19, True)
    """
    z = normal_quantile(confidence_level)
    check_aligned(first=first, second=second)
    tables = [CountTable.of(y, groups) for groups in (first, second)]
    counts = [len(table.labels) for table in tables]
    if counts[0] != counts[1]:
        raise ValueError(
            f"first has {counts[0]} groups and second has {counts[1]}. A BHR is a ratio per "
            "step, and more groups make smaller steps: merge groups until the numbers agree."
        )
    models = [GroupCox.balanced(table) for table in tables]
    betas = [model.fit() for model in models]
    reclassified = int((tables[0].group != tables[1].group).sum())
    log_se, note = np.nan, FAVOURS_SMALL if counts[0] > 2 else ""
    if min(model.table.null_variance(model.gains()) for model in models) < 1e-10:
        note = f"in one of the groupings, {NO_COMPARISON}"
    elif (variance := _variance(models, betas)) < 1e-20:
        note = "the groupings agree on everyone at risk of an event, so there is nothing to test"
    else:
        log_se = variance**0.5
    gap = betas[0] - betas[1]
    return Comparison(
        estimate=float(np.exp(gap)),
        ci_low=float(np.exp(gap - z * log_se)),
        ci_high=float(np.exp(gap + z * log_se)),
        log_se=log_se,
        pvalue=chi_square_tail((gap / log_se) ** 2),
        first=float(np.exp(betas[0])),
        second=float(np.exp(betas[1])),
        reclassified=reclassified,
        n_patients=len(tables[0].group),
        confidence_level=confidence_level,
        note=note,
        hazard=tables[0].sets.hazard,
    )


def _variance(models: list[GroupCox], betas: list[float]) -> float:
    """Return the variance of the difference between the two log BHRs."""
    both = np.array([model.table.group for model in models])
    pairs, pair = np.unique(both, axis=1, return_inverse=True)
    crossed = replace(models[0].table, group=pair.ravel(), labels=pairs.T.tolist())
    influences: list[Floats] = []
    gains: list[Floats] = []
    for model, beta, group in zip(models, betas, pairs, strict=True):
        information = model.derivatives(beta)[1]
        influences.append(model.residuals(beta) / information)
        # How far one event would move the estimate, for each pair of groups and each time.
        gains.append(model.gains()[group] / information)
    # The sandwich alone is too small when the reclassified patients have few events.
    if_no_effect = crossed.null_variance(gains[0] - gains[1])
    return float(max(((influences[0] - influences[1]) ** 2).sum(), if_no_effect))
