"""What one cohort says about a set of risk groups, with only the uncertainty that is valid."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bhrlab.analysis import cox
from bhrlab.analysis.comparison import Comparison, compare
from bhrlab.analysis.cox import CoxModel, Interval, Period, Term
from bhrlab.analysis.patients import Ledger, Patients
from bhrlab.analysis.rule import Rule
from bhrlab.columns import Floats
from bhrlab.groups import CannotCut, Direction
from bhrlab.metrics.added import added_value
from bhrlab.metrics.curves import cumulative_incidence, kaplan_meier, median_survival
from bhrlab.metrics.discrimination import concordance
from bhrlab.metrics.risk import assess_risk
from bhrlab.outcome import Outcome

FEW_EVENTS, MOST_CODES = 5, 5


@dataclass(frozen=True)
class Group:
    """One risk group. `at_horizon` is its survival, or its incidence if another event competes."""

    name: str
    patients: int
    events: int = 0
    competing_events: int = 0
    at_risk: int = 0
    at_horizon: float = np.nan
    interval: Interval | None = None
    corrected: float | None = None
    median: float | None = None
    median_interval: Interval | None = None


@dataclass(frozen=True)
class Measure:
    """An estimate and its 95% interval."""

    estimate: float
    interval: Interval


@dataclass(frozen=True, kw_only=True)
class Evidence(Comparison, Ledger):
    """One cohort's results. Its comparison is beyond the columns in `adjusted_for`, if any."""

    # These have a value for each patient, so neither the repr nor the JSON includes them.
    rows: Patients = field(repr=False)
    score: Floats = field(repr=False)
    assigned: pd.Categorical = field(repr=False)
    risk: Floats | None = field(default=None, repr=False)
    # For cross-validated groups, how many percentiles each score lies above its fold's cut-off.
    margin: Floats | None = field(default=None, repr=False)
    # Whether the groups were fixed without these outcomes.
    tested: bool = field(repr=False)
    patients: int
    events: int
    competing_events: int
    excluded: int
    median_follow_up: float
    horizon_measure: str
    groups: list[Group]
    characteristics: dict[str, list[str]]
    adjusted_for: list[str]
    unadjusted: Comparison | None = None
    hr_corrected: float | None = None
    bhr_corrected: float | None = None
    subdistribution_hr: float | None = None
    periods: list[Period] = field(default_factory=list)
    optimistic: bool = False
    concordance: float = np.nan
    uncut_pvalue: float | None = None
    score_models: list[CoxModel] = field(default_factory=list)
    group_models: list[CoxModel] = field(default_factory=list)
    calibration: dict[str, Measure] | None = None

    @property
    def comparable(self) -> bool:
        """Whether every group has a patient."""
        return all(group.patients for group in self.groups)

    def uncut(self, model: int = -1) -> Term | None:
        """Return the uncut score's term: by default adjusted, and with 0 unadjusted."""
        terms = self.score_models[model].terms if self.score_models else []
        return terms[0] if terms and not np.isnan(terms[0].hr) else None


def weigh_groups(
    patients: Patients,
    score: Floats,
    assigned: pd.Categorical,
    horizon: float,
    tested: bool,
    ranked: bool = True,
) -> Evidence:
    """Describe and compare the groups. Test them only if they were fixed without these outcomes.

    Unless `ranked`, these outcomes put the groups in their order, so the test ignores it.
    """
    y, pooled = patients.y, patients.y.pooled()
    competing = bool(y["competing"].any())
    evidence = Evidence(
        rows=patients,
        score=score,
        assigned=assigned,
        tested=tested,
        **_counts(y),
        **vars(patients.ledger),
        excluded=sum(patients.ledger.exclusions.values()),
        median_follow_up=_median_follow_up(pooled),
        horizon_measure="incidence" if competing else "survival",
        groups=[
            _group(name, pooled[assigned == name], horizon, competing, tested)
            for name in assigned.categories
        ],
        characteristics=_characteristics(patients, assigned),
        adjusted_for=[*patients.adjusters, *patients.strata],
    )
    if not evidence.comparable:
        return evidence
    adjust, effect = patients.known, pd.Series(assigned, name="Risk group")
    found: dict[str, Any] = vars(compare(y, effect, adjust, tested, ranked)).copy()
    if evidence.adjusted_for:
        found["unadjusted"] = compare(pooled, effect, None, tested, ranked)
    if competing:
        with suppress(CannotCut):  # Late entry can leave this hazard undefined.
            found["subdistribution_hr"] = cox.last_term(y, effect, adjust, "subdistribution").hr
    return replace(evidence, periods=cox.drift_by_period(y, effect, adjust), **found)


def with_score_models(
    cohort: Evidence, effect: pd.Series, direction: Direction, tested: bool
) -> Evidence:
    """Add the uncut score's concordance and Cox models. `effect` is that score, rescaled."""
    if not np.ptp(cohort.score):
        return cohort
    y, score, adjust = cohort.rows.y, cohort.score, cohort.rows.known
    if tested:
        # A straight line can miss a skewed marker. Only the test is wanted, not the bootstrap.
        curved = added_value(y, score, adjust, n_resamples=2, progress=False)
        cohort = replace(cohort, uncut_pvalue=curved.pvalue)
    ranking = concordance(y, score if direction == "higher" else -score)
    return replace(cohort, concordance=ranking, score_models=_models(cohort, effect, tested))


def with_group_models(cohort: Evidence, effect: pd.Series | None = None) -> Evidence:
    """Add the groups' Cox models, against the first category of `effect` or the lowest risk."""
    if not cohort.comparable:
        return cohort
    effect = pd.Series(cohort.assigned, name="Risk group") if effect is None else effect
    models = _models(cohort, effect, cohort.tested)
    if cohort.tested and len(cohort.groups) == 2:
        # Wald's test would give a second answer to the question that the verdict has answered.
        for model, found in zip(models, filter(None, [cohort.unadjusted, cohort]), strict=True):
            term = model.terms[0]
            limits = found.hr_interval if term.hr == found.hr else term.interval
            model.terms[0] = replace(term, interval=limits, pvalue=found.pvalue)
    return replace(cohort, group_models=models)


def with_calibration(cohort: Evidence, rule: Rule) -> Evidence:
    """Set the rule's own risks against what happened, or say why that cannot be done."""
    risk = rule.predict_risk(cohort.rows.table)
    reason = "The first cohort gives no baseline risk at the horizon for some of these patients."
    if rule.risk and not np.isnan(risk).any():
        try:
            rows = assess_risk(cohort.rows.y.pooled(), risk, rule.risk.horizon).summary().iterrows()
            found = {name: Measure(row.estimate, (row.ci_low, row.ci_high)) for name, row in rows}
            return replace(cohort, risk=risk, calibration=found)
        except ValueError as error:  # Late entry, or a horizon that hardly anyone reaches.
            reason = str(error)
    note = f"The rule's risks could not be checked. {reason}"
    return replace(cohort, notes=[*cohort.notes, note])


def _models(cohort: Evidence, effect: pd.Series, tested: bool) -> list[CoxModel]:
    y, adjust = cohort.rows.y, cohort.rows.known
    plain = cox.cox_model("Unadjusted", y.pooled(), effect, None, tested)
    beyond = [cox.cox_model("Adjusted", y, effect, adjust, tested)] if cohort.adjusted_for else []
    return [plain, *beyond]


def _counts(y: Outcome) -> dict[str, Any]:
    events, competing = int(y["event"].sum()), int(y["competing"].sum())
    return {"patients": len(y), "events": events, "competing_events": competing}


def _group(name: str, y: Outcome, horizon: float, competing: bool, tested: bool) -> Group:
    if not len(y):
        return Group(name, 0)
    at = (cumulative_incidence if competing else kaplan_meier)(y, times=horizon).iloc[0]
    group = Group(
        name,
        **_counts(y),
        at_risk=int(at["at_risk"]),
        at_horizon=float(at["incidence" if competing else "survival"]),
        interval=(at["ci_low"], at["ci_high"]) if tested and at["ci_low"] < at["ci_high"] else None,
    )
    if competing:  # A Kaplan-Meier median would pretend that the other event cannot happen.
        return group
    median, low, high = median_survival(y)[["median", "ci_low", "ci_high"]].iloc[0]
    return replace(group, median=median, median_interval=(low, high) if tested else None)


def _median_follow_up(y: Outcome) -> float:
    """Return the median of the Kaplan-Meier curve in which censoring is the event."""
    reverse = y.replace(event=~(y["event"] | y["competing"]), competing=np.False_)
    median = float(median_survival(reverse)["median"].iloc[0])
    return median if np.isfinite(median) else np.nan


def _characteristics(patients: Patients, assigned: pd.Categorical) -> dict[str, list[str]]:
    """Describe each known factor in each group: counts for categories and codes, or quartiles."""
    rows = {}
    for name, column in [*patients.adjusters.items(), *patients.strata.items()]:
        parts = [column[assigned == group] for group in assigned.categories]
        if name in patients.strata or column.dtype == "category" or column.nunique() <= MOST_CODES:
            for level in pd.Categorical(column).categories:
                label = f"{level:g}" if isinstance(level, float) else level
                rows[f"{name}: {label}"] = [str((part == level).sum()) for part in parts]
        else:
            form = "{:.4g} ({:.4g} to {:.4g})".format
            cells = [form(*part.quantile([0.5, 0.25, 0.75])) if len(part) else "" for part in parts]
            rows[f"{name}, median (quartiles)"] = cells
    return rows
