"""An analysis in plain words, and as plain data. The wording is in the template ``verdict.txt``."""

from dataclasses import fields, is_dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from bhrlab import __version__
from bhrlab.analysis.cox import Term
from bhrlab.analysis.evidence import FEW_EVENTS, Evidence
from bhrlab.analysis.study import SIDE_PERMUTATIONS, Analysis
from bhrlab.cutoffs.rule import LEVEL, describe_rule
from bhrlab.messages import listing
from bhrlab.results import format_pvalue, format_ratio
from bhrlab.show.pages import TEMPLATES

# Line breaks in a user's text must not end a paragraph.
PLAIN = TEMPLATES.overlay(autoescape=False, finalize=lambda text: str(text).replace("\n", " "))
# A large cohort shows up any flaw, so only one beyond these limits reaches the headline.
TOLERANCE = {"observed_over_expected": 0.1, "slope": 0.2}


def verdict(analysis: Analysis) -> list[str]:
    """Return a headline, and then paragraphs that give its grounds and all that is against it."""
    cohort, validation = analysis.cohort, analysis.validation
    text = PLAIN.get_template("verdict.txt").render(
        vocabulary(analysis),
        contrary=contrary(analysis, cohort),
        contrary_later=validation and contrary(analysis, validation),
        # Whether the link with the outcome, which adjustment did not leave, was there before it.
        explained=cohort.unadjusted and (cohort.unadjusted.supported or _related(cohort.uncut(0))),
    )
    paragraphs = (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
    return [paragraph for paragraph in paragraphs if paragraph]


def contrary(analysis: Analysis, cohort: Evidence) -> dict[str, Any]:
    """Gather each result that goes against a cohort's verdict, with the facts that describe it.

    Every check runs on every cohort, whatever made its groups. A new one needs a line here, and a
    sentence under the same name in the template.
    """
    found = _against_the_groups(analysis, cohort) if cohort.hr > 1 else {}
    found |= _against_one_ratio(cohort) | _against_the_score(analysis, cohort)
    found |= _against_the_risks(cohort)
    return {kind: facts for kind, facts in found.items() if facts}


def _against_the_groups(analysis: Analysis, cohort: Evidence) -> dict[str, Any]:
    """Find what contradicts a hazard ratio above 1."""
    first, later = analysis.cohort, cohort is analysis.validation
    ranked = later or not analysis.rule.categories
    pairs = combinations(cohort.groups, 2) if ranked else [(cohort.groups[0], cohort.groups[-1])]
    good = -1 if cohort.competing_events else 1
    terms = cohort.group_models[-1].terms if cohort.group_models and ranked else []
    steps = [1, *(term.hr for term in terms[: len(cohort.groups) - 1])]
    promised = first.hr_corrected or first.hr
    return {
        "horizon": [(a, b) for a, b in pairs if good * (b.at_horizon - a.at_horizon) > 0],
        "incidence": cohort.subdistribution_hr is not None and cohort.subdistribution_hr < 1,
        "steps": any(higher < lower for lower, higher in pairwise(steps)),
        "unadjusted": cohort.unadjusted and cohort.unadjusted.hr < 1,
        "corrected": cohort.hr_corrected is not None and cohort.hr_corrected <= 1,
        "flipped": not later and (analysis.rule.flipped or 0) > LEVEL,
        "weaker": later and cohort.hr_interval and cohort.hr_interval[1] < promised and promised,
    }


def _against_one_ratio(cohort: Evidence) -> dict[str, Any]:
    """Find what makes any single hazard ratio a poor summary."""
    crossing = len({period.hr > 1 for period in cohort.periods if period.clear}) == 2
    uncut = cohort.uncut()
    return {
        "crossing": crossing,
        "drift": cohort.periods and not crossing,
        "score_drift": not cohort.periods and uncut and _significant(uncut.ph_pvalue) and uncut,
        "few_events": cohort.comparable and min(g.events for g in cohort.groups) < FEW_EVENTS,
    }


def _against_the_score(analysis: Analysis, cohort: Evidence) -> dict[str, Any]:
    """Find where the uncut score tells another story than its groups."""
    if (uncut := cohort.uncut()) is None:
        return {}
    if cohort.supported is False:
        related = _related(uncut) or _significant(cohort.uncut_pvalue)
        return {"uncut_related": related and not cohort.reversed and uncut}
    agrees = (uncut.hr > 1) == (analysis.rule.direction == "higher")
    flat = uncut.pvalue is not None and not _related(uncut)
    return {
        "uncut_reversed": not agrees and not flat and uncut,
        "uncut_flat": flat and uncut,
        "concordance": cohort.concordance < 0.5,
    }


def _against_the_risks(cohort: Evidence) -> dict[str, Any]:
    """Find where the rule's risks are off by more than chance, and whether by much."""
    off = {
        name: measure
        for name, measure in (cohort.calibration or {}).items()
        if name in TOLERANCE and (measure.interval[0] > 1 or measure.interval[1] < 1)
    }
    poor = any(abs(measure.estimate - 1) > TOLERANCE[name] for name, measure in off.items())
    return {"calibration" if poor else "slight_miscalibration": off}


def _related(term: Term | None) -> bool:
    return term is not None and _significant(term.pvalue)


def _significant(pvalue: float | None) -> bool:
    return pvalue is not None and pvalue <= LEVEL


def bookkeeping(analysis: Analysis) -> list[str]:
    """Say what was counted and what was left out, for someone who has not opened the page."""
    cohorts, lines = {"Cohort": analysis.cohort, "Validation": analysis.validation}, []
    for name, cohort in cohorts.items():
        if cohort:
            dropped = ", ".join(f"{count} ({why})" for why, count in cohort.exclusions.items())
            sheet = f", from the sheet {cohort.sheet!r}" if cohort.sheet else ""
            counts = f"{cohort.patients} patients, {cohort.events} events{sheet}"
            lines += [f"{name}: {counts}. Rows dropped: {dropped or 'none'}.", *cohort.notes]
    if analysis.plan.skipped:
        lines.append(f"Matched but not used as markers: {listing(analysis.plan.skipped)}.")
    return lines


def rule_in_words(analysis: Analysis) -> str:
    """State the frozen rule, with enough digits to give the same groups."""
    rule = analysis.rule
    if not rule.weights:
        return "there is no rule"
    name = "the lasso score" if analysis.plan.mode == "lasso" else next(iter(rule.weights))
    if rule.categories:
        return f"each category of {name} is a group"
    cuts = f" (cuts at {', '.join(rule.printed)})" if rule.cutoffs[1:] else ""
    return describe_rule(rule.printed, rule.direction, name) + cuts


def vocabulary(analysis: Analysis) -> dict[str, Any]:
    """Return what the verdict and the page both draw on: the results, and how to write each."""
    unit = analysis.plan.time_unit

    def time(value: float) -> str:
        if not np.isfinite(value):
            return "not reached"
        return f"{value:.3g}" if value < 100 else f"{value:.0f}"

    def when(value: float) -> str:
        text = f"{value:.8g}" if value == analysis.horizon else time(value)
        return f"{text} {unit}" if unit else f"time {text}"

    return vars(analysis) | {
        "rule_in_words": rule_in_words(analysis),
        "level": LEVEL,
        "side_permutations": min(analysis.plan.permutations, SIDE_PERMUTATIONS),
        "few_events": FEW_EVENTS,
        "known": lambda value: value is not None and np.isfinite(value),
        "ratio": format_ratio,
        "percent": lambda share, digits=1: f"{share:.{digits}%}".replace("nan%", "unknown"),
        "span": lambda limits, form: " to ".join(map(form, limits)) if limits else "undefined",
        "pvalue": format_pvalue,
        "p": _p,
        "time": time,
        "when": when,
        "listed": lambda names: " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])),
    }


def summary(analysis: Analysis) -> dict[str, Any]:
    """Return the results as strict JSON values: infinity is "inf", and undefined is None."""
    plan, rule = analysis.plan, analysis.rule
    headline, *grounds = verdict(analysis)

    def described(cohort: Evidence) -> Any:
        return _plain(cohort) | {"contrary": list(contrary(analysis, cohort))}

    closing = {
        "rule": rule_in_words(analysis),
        "cutoffs": rule.cutoffs,
        "direction": rule.direction,
        "searched": plan.searched,
        "cutoff_interval": rule.cutoff_interval,
        "weights": rule.weights,
        "skipped_columns": plan.skipped,
        "score_sd": analysis.score_sd,
        "horizon": analysis.horizon,
        "validation": analysis.validation and described(analysis.validation),
        "seed": plan.seed,
        "version": __version__,
    }
    opening = {"verdict": headline, "grounds": grounds, "mode": plan.mode}
    return {**opening, **described(analysis.cohort), **_plain(closing)}


def _p(pvalue: float | None) -> str:
    text = format_pvalue(pvalue)
    return f"p = {text}" if text[0].isdigit() else f"p {text}"


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {part.name: _plain(getattr(value, part.name)) for part in fields(value) if part.repr}
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(float(value))
    return value.item() if isinstance(value, np.generic) else value
