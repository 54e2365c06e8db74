"""The report's Cox models: an effect beside the known factors, over time, and as a risk."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pandas as pd

from bhrlab.analysis.patients import Patients
from bhrlab.analysis.rule import RiskModel
from bhrlab.columns import Floats
from bhrlab.cutoffs.rule import LEVEL
from bhrlab.distributions import chi_square_tail
from bhrlab.engines.hazards import Hazards
from bhrlab.groups import CannotCut
from bhrlab.metrics.baseline import Baseline
from bhrlab.metrics.cox import CoxFit, fit_cox
from bhrlab.outcome import Hazard, Outcome
from bhrlab.risk_sets import RiskSets
from bhrlab.terms import Terms

Interval = tuple[float, float]
EVENTS_PER_TERM = 10


@dataclass(frozen=True)
class Term:
    """One row of a model. `drift` is the correlation of its Schoenfeld residuals with time."""

    name: str
    hr: float
    interval: Interval | None = None
    pvalue: float | None = None
    drift: float = np.nan
    ph_pvalue: float | None = None


@dataclass(frozen=True)
class CoxModel:
    """A fitted model, whose first terms are the effect of interest."""

    title: str
    patients: int
    events: int
    terms: list[Term]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Period:
    """The HR of the highest group against the lowest, between two times."""

    start: float
    end: float
    hr: float
    # Whether the HR is further from 1 than noise would put it.
    clear: bool = field(repr=False)


def cox_model(
    title: str, y: Outcome, effect: pd.Series, adjust: pd.DataFrame | None, tested: bool
) -> CoxModel:
    """Fit `effect` beside any adjusters. Give intervals and p-values only if `tested`."""
    names, fit = _fit(y, effect, adjust)
    own, terms, notes = _width(effect), [], []
    for place, (name, row) in enumerate(fit.summary(names).iterrows()):
        if np.isnan(row.hr):
            notes.append(f"{name} is left out: it is constant, or follows from the other terms.")
        elif np.isinf(fit.coef[place]):
            notes.append(f"{name} has no finite estimate, as when a category has no events.")
        if tested and np.isfinite(fit.coef[place]):
            limits, ph_pvalue = (row.ci_low, row.ci_high), row.ph_pvalue
            terms.append(Term(name, row.hr, limits, row.pvalue, row.drift, ph_pvalue))
        elif place < own or not np.isnan(row.hr):
            terms.append(Term(name, row.hr, drift=row.drift))
    notes += [
        f"{name} is left out: it is the same for all these patients."
        for name, column in ({} if adjust is None else adjust).items()
        if not _width(column)
    ]
    if (events := int(y["event"].sum())) < EVENTS_PER_TERM * len(terms):
        notes.append(f"With under {EVENTS_PER_TERM} events a term, these estimates are unstable.")
    return CoxModel(title, len(y), events, terms, notes)


def last_term(
    y: Outcome, effect: pd.Series, adjust: pd.DataFrame | None, hazard: Hazard = "cause-specific"
) -> Term:
    """Return the effect's last term, which for groups is the highest against the lowest."""
    row = _fit(y, effect, adjust, hazard)[1].summary().iloc[_width(effect) - 1]
    limits = (row.ci_low, row.ci_high) if 0 < row.hr < np.inf else None
    return Term("", row.hr, limits, row.pvalue, row.drift, row.ph_pvalue)


def likelihood_ratio_pvalue(y: Outcome, effect: pd.Series, adjust: pd.DataFrame) -> float:
    """Test whether the effect adds to the adjusters."""
    return chi_square_tail(*_fit(y, effect, adjust)[1].against(_fit(y, None, adjust)[1]))


def drift_by_period(y: Outcome, groups: pd.Series, adjust: pd.DataFrame | None) -> list[Period]:
    """If the groups' hazards are not proportional, give their HR for each third of the events."""
    statistics = _fit(y, groups, adjust)[1].ph_statistics[: _width(groups)]
    if not (chi_square_tail(statistics) <= LEVEL).any():
        return []
    times = y["time"][y["event"]]
    ends = np.unique(np.quantile(times, [1 / 3, 2 / 3, 1], method="lower"))
    periods = []
    for start, end in pairwise([-np.inf, *ends]):
        # Without the other periods' events, the likelihood is that of this period's risk sets.
        part = y.replace(event=y["event"] & (y["time"] > start) & (y["time"] <= end))
        term = last_term(part, groups, adjust)
        clear = term.hr in (0, np.inf) or (term.pvalue or 0) <= LEVEL
        periods.append(Period(max(start, 0), end, term.hr, clear))
    return periods


def risk_model(
    patients: Patients, score: Floats, horizon: float, unit: str, steepest: float
) -> RiskModel | None:
    """Relate the uncut score to the chance of the event, in each stratum that reaches `horizon`."""
    y, centre = patients.y, float(np.median(score))
    try:
        sets = RiskSets(y, "subdistribution")
    except CannotCut:  # Late entry can leave this hazard undefined.
        return None
    slope = float(fit_cox(sets, score[:, None]).coef[0])
    if not np.isfinite(slope):
        return None
    slope = min(slope, steepest)
    fitted = Baseline.of(Hazards(sets, slope * (score - centre)))
    totals, reached = np.exp(fitted.log_totals(horizon)).tolist(), horizon <= fitted.followed_until
    numbers = dict(zip(patients.stratum, sets.stratum, strict=True))
    baseline = {label: totals[number] for label, number in numbers.items() if reached[number]}
    strata = tuple(patients.strata)
    return RiskModel(horizon, unit, slope, centre, baseline, strata) if baseline else None


def _fit(
    y: Outcome,
    effect: pd.Series | None,
    adjust: pd.DataFrame | None,
    hazard: Hazard = "cause-specific",
) -> tuple[list[str], CoxFit]:
    """Code the two apart, since an adjuster may bear the effect's name."""
    parts = [(Terms.learn(part), part) for part in (effect, adjust) if part is not None]
    X = np.hstack([terms.matrix(part) for terms, part in parts])
    return [name for terms, _ in parts for name in terms.names], fit_cox(RiskSets(y, hazard), X)


def _width(column: pd.Series) -> int:
    """Count a column's terms."""
    return column.nunique() - 1 if column.dtype == "category" else 1
