"""The hazard ratio and the balanced hazard ratio of risk groups."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bhrlab.checks import check_choice
from bhrlab.columns import Floats
from bhrlab.distributions import chi_square_tail, normal_quantile
from bhrlab.groups import as_groups
from bhrlab.messages import listing
from bhrlab.metrics.counts import CountTable
from bhrlab.metrics.factors import Factors, as_factors
from bhrlab.metrics.likelihood import GroupCox
from bhrlab.metrics.significance import NO_COMPARISON, chi_square, score_test
from bhrlab.outcome import Hazard, Outcome, as_outcome
from bhrlab.results import Bounded, format_pvalue, format_ratio

TRUST_THE_TEST = "one group has too few events for the interval, so trust the exact p-value"


@dataclass(frozen=True, repr=False)
class Ratio(Bounded):
    """A hazard ratio or a balanced hazard ratio, with its uncertainty.

    The interval and the p-value hold for groups that were fixed without these outcomes.

    Attributes
    ----------
    estimate, ci_low, ci_high : float
        The ratio and its confidence interval.
    log_se : float
        The standard error of the ratio's logarithm.
    pvalue : float
        Two-sided, against a ratio of 1.
    test : str
        The test's name. If a group expects under ten events, and under a fifth of them all, the
        test is exact for two groups and corrected for more, as in `LogRank`.
    hazard : str or None
        ``"cause-specific"`` or ``"subdistribution"``; None if no event competes.
    note : str
        Why a value is infinite or undefined, or why the interval and the p-value disagree.
    """

    estimate: float
    log_se: float
    pvalue: float
    title: str
    test: str
    patients: str

    def _summary(self) -> tuple[str, dict[str, str]]:
        return self.title, {
            "estimate": format_ratio(self.estimate),
            **self._interval(),
            "p-value": f"{format_pvalue(self.pvalue)} ({self.test}; for groups fixed in advance)",
            "patients": self.patients,
        }


def hazard_ratio(
    y: Outcome,
    groups: ArrayLike,
    *,
    adjust: Any = None,
    contrast: tuple[Any, Any] | None = None,
    trend: bool = False,
    hazard: Hazard = "cause-specific",
    confidence_level: float = 0.95,
) -> Ratio:
    """Estimate the hazard ratio of the high-risk against the low-risk group.

    This is the Cox model with the group as its only covariate (Branders and Dupont, eq. 3).
    The p-value is the log-rank test's. The interval is Wald's;
    when the ratio is infinite or 0, its other end is where such an outcome becomes implausible,
    as in Clopper and Pearson's interval for a proportion.

    Parameters
    ----------
    y
        The outcome, from `surv`.
    groups
        An ordered categorical, integers or booleans, rising with risk.
    adjust
        A table of known factors, numbers or categories, to hold in the model beside two groups.
        The p-value is then that of the group's score test.
    contrast
        Two group labels ``(a, b)``: compare a against b, on their patients alone.
    trend
        Fit one ratio for each step up the groups. More than two groups need this or `contrast`.
    hazard
        This matters only if `y` has a competing event. ``"cause-specific"`` compares the rates
        of the event among the patients who are still free of both events. ``"subdistribution"``
        (Fine and Gray) compares the cumulative incidences, and assumes that censoring is alike
        in all groups. Its weights are those of R's ``finegray``; its test and interval use the
        model's own variance (Geskus), which errs a little on the side of caution.
    confidence_level
        The coverage of the interval.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> bl.hazard_ratio(y, [1, 0, 1, 1, 1, 0, 0, 0])
    Hazard ratio, 1 against 0
      estimate      4.80
      95% interval  0.48 to 48.04
      p-value       0.13 (log-rank test; for groups fixed in advance)
      patients      0: 4 (2 events); 1: 4 (3 events)
    """
    z = normal_quantile(confidence_level)
    if contrast is not None and trend:
        raise ValueError("Give contrast or trend=True, not both.")
    y = as_outcome(y)
    Z = as_factors(adjust, y)
    if contrast is not None:
        y, groups, Z = _pair(y, groups, Z, contrast)
    table = CountTable.of(y, groups, hazard)
    if len(table.labels) > 2 and not trend:
        raise ValueError(
            f"There are {len(table.labels)} groups. Compare two of them with contrast="
            f"({listing([table.labels[-1], table.labels[0]])}), or fit one ratio for each "
            "step with trend=True."
        )
    if factors := _factors(table, Z):
        fit = factors.joint(table.group == 1, balanced=False)
        beta = fit.coef[0] if fit.used.all() else np.nan
        log_se, test = fit.covariance[0, 0] ** 0.5, _adjusted_test(table, factors)[:2]
        model = GroupCox.ordinary(
            replace(table, sets=table.sets.given(factors.Z @ fit.weights[1:]))
        )
    else:
        model = GroupCox.ordinary(table)
        beta = model.fit()
        log_se = model.derivatives(beta)[1] ** -0.5 if np.isfinite(beta) else np.nan
        name = "log-rank test" if len(table.labels) == 2 else "log-rank test for trend"
        test = _patient_test(model, name)[:2]
    limits, note = [beta - z * log_se, beta + z * log_se], ""
    if np.isinf(beta):
        limit = _exact_limit(model, np.sign(beta), tail=(1 - confidence_level) / 2)
        log_se, limits = np.inf, sorted([limit, beta])
        note = f"the {'lower' if beta > 0 else 'higher'} group has no event while both are at risk"
    title = "Adjusted hazard ratio" if factors else "Hazard ratio"
    return _ratio(title, table, beta, log_se, limits, test, confidence_level, note)


def balanced_hazard_ratio(
    y: Outcome,
    groups: ArrayLike,
    *,
    adjust: Any = None,
    variance: Literal["patient", "paper"] = "patient",
    test: Literal["score", "wald", "likelihood-ratio"] = "score",
    hazard: Hazard = "cause-specific",
    confidence_level: float = 0.95,
) -> Ratio:
    """Estimate the balanced hazard ratio (BHR) of two or more ordered risk groups.

    With two groups, the BHR is the factor from the low-risk hazard to the whole cohort's, and
    again from there to the high-risk hazard (Branders and Dupont, eq. 8 and 9; eq. 11 for more
    groups). It is always finite, and lies closer to 1 than the hazard ratio: near its square
    root for an even split, and nearer to 1 for a lopsided one. Under Efron's rule for ties a
    patient's copies fade together; ``surv(..., ties="breslow")`` gives the paper's own value.

    Parameters
    ----------
    y
        The outcome, from `surv`.
    groups
        An ordered categorical, integers or booleans, rising with risk.
    adjust
        Known factors, as in `hazard_ratio`. The BHR of two groups is their HR under a penalty of
        log(2 cosh(beta / 2)) for each event; the factors' coefficients bear no penalty.
    variance
        ``"patient"`` counts each patient once. Its p-value is a score test, which for two groups
        is the log-rank test; its interval uses the larger of the sandwich standard error and
        the one that the score test implies. ``"paper"`` is eq. 10, which treats a patient's
        copies as independent: too cautious for two uneven groups, and too bold for three or more
        even ones.
    test
        The test to use with ``variance="paper"``.
    hazard
        With a competing event, which hazard to compare, as in `hazard_ratio`.
    confidence_level
        The coverage of the interval.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0], ties="breslow")
    >>> round(bl.balanced_hazard_ratio(y, [1, 0, 1, 1, 1, 0, 0, 0]).estimate, 3)
    1.905
    """
    z = normal_quantile(confidence_level)
    check_choice("variance", variance, ["patient", "paper"])
    check_choice("test", test, ["score", "wald", "likelihood-ratio"])
    if variance == "patient" and test != "score":
        raise ValueError(f"test={test!r} needs variance='paper'; the default has a score test.")
    if variance == "paper" and adjust is not None:
        raise ValueError("The paper's variance has no adjusted form. Leave variance out.")
    table = CountTable.of(y, groups, hazard)
    if factors := _factors(table, as_factors(adjust, table.sets.y)):
        beta, log_se, tested = _adjusted_bhr(table, factors)
    else:
        model = GroupCox.balanced(table)  # eq. 8 and 9
        beta = model.fit()
        information = model.derivatives(beta)[1]
        if variance == "patient":
            *tested, null_variance = _patient_test(model, "score test")
            # The sandwich alone is too narrow when a group has few events.
            log_se = max((model.residuals(beta) ** 2).sum(), null_variance) ** 0.5 / information
        else:
            log_se, tested = information**-0.5, _paper_test(model, beta, information, test)
    log_se = np.nan if np.isnan(tested[0]) else log_se
    title = "Adjusted balanced hazard ratio" if factors else "Balanced hazard ratio"
    limits = [beta - z * log_se, beta + z * log_se]
    return _ratio(title, table, beta, log_se, limits, tested, confidence_level)


def _adjusted_bhr(table: CountTable, factors: Factors) -> tuple[float, float, Any]:
    """Return the log BHR beside the factors, its standard error, and its test."""
    fit = factors.joint(table.group == 1, balanced=True)
    *test, null_variance = _adjusted_test(table, factors)
    # How far the estimate moves for a change in each term's score.
    response = fit.peak.inverse[0]
    sandwich = ((response @ fit.peak.residuals()) ** 2).sum()
    return fit.coef[0], max(sandwich, null_variance * response[0] ** 2) ** 0.5, test


def _factors(table: CountTable, Z: Floats) -> Factors:
    if Z.shape[1] and len(table.labels) > 2:
        raise ValueError(
            f"adjust needs two groups, not {len(table.labels)}. Compare two of them, or put the "
            "groups and the factors into CoxRegression."
        )
    return Factors(table.sets, Z)


def _ratio(
    kind: str,
    table: CountTable,
    beta: float,
    log_se: float,
    limits: list[float],
    test: Any,
    confidence_level: float,
    note: str = "",
) -> Ratio:
    low, high = table.labels[0], table.labels[-1]
    which = f"{high} against {low}" if len(table.labels) == 2 else f"by step from {low} to {high}"
    pvalue, name = test
    if not note and pvalue > 1 - confidence_level and name.startswith("exact"):
        note = "" if limits[0] <= 0 <= limits[1] else TRUST_THE_TEST
    # When the factors leave next to no information, a limit can pass the largest float.
    with np.errstate(over="ignore"):
        estimate, ci_low, ci_high = np.exp([beta, *limits]).tolist()
    return Ratio(
        estimate=estimate,
        ci_low=ci_low,
        ci_high=ci_high,
        log_se=float(log_se),
        pvalue=pvalue,
        confidence_level=confidence_level,
        title=f"{kind}, {which}",
        test=name,
        patients=table.describe(),
        hazard=table.sets.hazard,
        note=note or (NO_COMPARISON if np.isnan(pvalue) else ""),
    )


def _pair(
    y: Outcome, groups: ArrayLike, Z: Floats, contrast: tuple[Any, Any]
) -> tuple[Outcome, Any, Floats]:
    """Keep only the two groups of a contrast, with the second as the reference."""
    group, labels = as_groups(groups, y)
    if len(contrast) != 2 or contrast[0] == contrast[1] or not set(contrast) <= set(labels):
        raise ValueError(f"contrast must name two of {listing(labels)}, not {contrast!r}.")
    first, second = (group == labels.index(label) for label in contrast)
    both = first | second
    pair = pd.Categorical.from_codes(first[both].astype(int), contrast[::-1], ordered=True)
    return y[both], pair, Z[both]


def _patient_test(model: GroupCox, name: str) -> tuple[float, str, float]:
    """Return the p-value, name and variance of the score test that counts each patient once."""
    table, gains = model.table, model.gains()
    variance = table.null_variance(gains)
    test = score_test(table, lambda events: chi_square((gains * events).sum(), variance), name)
    return *test, variance


def _adjusted_test(table: CountTable, factors: Factors) -> tuple[float, str, float]:
    excess, variance = factors.excess(table.group == 1)
    weighted = replace(table, sets=factors.sets)
    return *score_test(weighted, lambda _: chi_square(excess, variance), "score test"), variance


def _paper_test(model: GroupCox, beta: float, information: float, test: str) -> Any:
    if test == "score":
        statistic = chi_square(*model.derivatives(0))
    elif test == "wald":
        statistic = beta**2 * information
    else:
        statistic = max(2 * (model.log_likelihood(beta) - model.log_likelihood(0)), 0)
    return chi_square_tail(statistic), f"{test} test with the paper's variance"


def _exact_limit(model: GroupCox, sign: float, tail: float) -> float:
    """Return the finite end of the interval for a likelihood that rises towards sign * inf."""
    far = sign * min(40, 600 / len(model.g))
    # Relative to its ceiling, the likelihood is the chance that every event falls as it did.
    floor = model.log_likelihood(far) + np.log(tail)
    beta, step = -far, sign
    if model.log_likelihood(beta) > floor:
        return -sign * np.inf
    # The likelihood is concave, so Newton's steps reach the floor from below without overshooting.
    while sign * step > 1e-10:
        step = (floor - model.log_likelihood(beta)) / model.derivatives(beta)[0]
        beta += step
    return beta
