"""Measures of whether the patients at higher risk have their events first."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bhrlab.columns import Booleans, Floats, Integers, as_numbers
from bhrlab.engines.concordance import count_from
from bhrlab.groups import as_groups, as_score
from bhrlab.metrics.counts import CountTable
from bhrlab.outcome import Outcome, as_outcome, hazard_of, refuse
from bhrlab.results import Finding
from bhrlab.risk_sets import RiskSets


def concordance(y: Outcome, score: ArrayLike) -> float:
    """Return Harrell's C: how often the patient whose event comes first has the higher score.

    A pair counts if one patient's event is known to come first; a patient censored at that very
    time is taken to have outlived it. Equal scores count a half. With no such pair, it is nan.
    Both must be in one stratum, and under observation when the event comes. It is
    cause-specific: a competing event counts as censoring.

    Examples
    --------
    >>> import bhrlab as bl
    >>> bl.concordance(bl.surv([1, 2, 3, 4], [1, 1, 0, 1]), [9, 5, 6, 1])
    0.8
    """
    y = as_outcome(y)
    return harrell_c(RiskSets(y), as_score(score, y))


def harrell_c(sets: RiskSets, score: Floats) -> float:
    """Compare each event with the others in its risk set, except those with a tied event."""
    rank = np.unique(score, return_inverse=True)[1]
    first, last = sets.runs()
    # An event's run ends before its own tie.
    last = last.copy()
    last[sets.cases] -= sets.tied

    def beyond(edge: Integers) -> Floats:
        """Count the patients whose `edge` lies after each event's step: all, lower, and equal."""
        start = np.cumsum(np.bincount(edge, minlength=sets.n_events))[: sets.n_events]
        counts = len(edge) - start, *count_from(rank[np.argsort(edge)], start, rank[sets.cases])
        return np.sum(counts, axis=1, dtype=float)

    # Those at risk have not yet left, less those who have not yet entered.
    pairs, lower, equal = beyond(last) - (beyond(first) if first.any() else 0)
    return float((lower + equal / 2) / pairs) if pairs else np.nan


def group_concordance(y: Outcome, groups: ArrayLike) -> float:
    """Return the C-index of risk groups (Branders and Dupont, eq. 5).

    Among pairs from different groups in which one event comes strictly first, this is the share
    in which that patient is in the higher group; nan if there is no such pair. Dropping the
    pairs within a group puts it well above Harrell's `concordance`: do not compare the two.
    It is cause-specific: a competing event counts as censoring.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> round(bl.group_concordance(y, [1, 0, 1, 1, 1, 0, 0, 0]), 3)
    0.833
    """
    table = CountTable.of(y, groups)
    later = table.sets.outliving.at_risk(group=table.group, count=len(table.labels))
    pairs = (table.group[table.sets.cases] == np.c_[: len(later)]) @ later.T
    concordant, discordant = np.tril(pairs, -1).sum(), np.triu(pairs, 1).sum()
    return float(concordant / (concordant + discordant)) if concordant + discordant else np.nan


@dataclass(frozen=True, repr=False)
class Rates(Finding):
    """How well two risk groups tell who has the event by a horizon.

    Each attribute is an array if the horizon was one.

    Attributes
    ----------
    sensitivity : float
        The high-risk share of the patients with an event by the horizon; nan if there are none.
    specificity : float
        The low-risk share of the patients followed beyond it; nan if there are none.
    bcr : float
        The balanced classification rate, the mean of the two.
    cases, controls, ignored : int
        Patients with an event by the horizon, followed beyond it, and censored before.
    hazard : str or None
        ``"cause-specific"`` if there are competing events, which count as censoring.
    """

    horizon: float | Floats
    sensitivity: float | Floats
    specificity: float | Floats
    bcr: float | Floats
    cases: int | Integers
    controls: int | Integers
    ignored: int | Integers

    def _summary(self) -> tuple[str, dict[str, str]]:
        def text(values: ArrayLike, style: str) -> str:
            shown = [format(value, style).replace("nan", "undefined") for value in np.ravel(values)]
            return ", ".join(shown if len(shown) <= 8 else [*shown[:4], "...", *shown[-2:]])

        return f"Classification at time {text(self.horizon, 'g')}", {
            "sensitivity": f"{text(self.sensitivity, '.3f')} of {text(self.cases, 'd')} events",
            "specificity": f"{text(self.specificity, '.3f')} of {text(self.controls, 'd')} "
            "followed for longer",
            "BCR": text(self.bcr, ".3f"),
            "ignored": f"{text(self.ignored, 'd')} censored by then",
        }


def classification_rates(y: Outcome, groups: ArrayLike, horizon: ArrayLike) -> Rates:
    """Return the sensitivity, specificity and BCR of two groups (Branders and Dupont, eq. 7).

    Patients censored by the horizon are ignored. An array of horizons gives the curve over time.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> bl.classification_rates(y, [1, 0, 1, 1, 1, 0, 0, 0], horizon=6).specificity
    0.75
    """
    y = as_outcome(y)
    refuse(y, "Sensitivity and specificity at a horizon", "entry", "stratum")
    group, labels = as_groups(groups, y)
    if len(labels) != 2:
        raise ValueError(f"Sensitivity and specificity need two groups, not {len(labels)}.")
    horizons = as_numbers(np.atleast_1d(horizon), "horizon", at_least=0)

    def ended(patients: Booleans) -> Integers:
        return np.searchsorted(np.sort(y["time"][patients]), horizons, side="right")

    high = group == 1
    caught, cases = ended(y["event"] & high), ended(y["event"])
    spared = (~high).sum() - ended(~high)
    controls = spared + high.sum() - ended(high)
    sensitivity, specificity, bcr = rates(caught, cases, spared, controls)
    fields: dict[str, Any] = {
        "horizon": horizons,
        "sensitivity": sensitivity,
        "specificity": specificity,
        "bcr": bcr,
        "cases": cases,
        "controls": controls,
        "ignored": len(y) - cases - controls,
    }
    if not np.ndim(horizon):
        fields = {name: values.item() for name, values in fields.items()}
    return Rates(**fields, hazard=hazard_of(y))


def rates(
    caught: Integers, cases: Integers, spared: Integers, controls: Integers
) -> tuple[Floats, Floats, Floats]:
    """Return sensitivity, specificity and BCR from the counts of eq. 7."""
    with np.errstate(invalid="ignore"):
        sensitivity, specificity = caught / cases, spared / controls
    return sensitivity, specificity, (sensitivity + specificity) / 2
