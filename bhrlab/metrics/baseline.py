"""From a Cox score to a probability: the baseline hazard, and the risk by a horizon."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bhrlab.checks import check_number
from bhrlab.columns import Floats, Integers
from bhrlab.engines.hazards import Hazards
from bhrlab.messages import listing
from bhrlab.outcome import as_strata

# Patients times event times in one chunk, which bounds the memory.
CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Baseline:
    """The hazard at a score of 0: at each step, one over the sum of exp(score) among those at risk.

    That is Breslow's estimate, or with Efron's ties its counterpart, as in R's ``survfit``.
    """

    strata: list[str]
    followed_until: Floats
    stratum: Integers
    times: Floats
    log_jumps: Floats

    @classmethod
    def of(cls, hazards: Hazards) -> Self:
        """Estimate the baseline under a score."""
        sets = hazards.sets
        until = np.zeros(len(sets.strata))
        np.maximum.at(until, sets.stratum, np.ascontiguousarray(sets.y["time"]))
        return cls(sets.strata, until, sets.stratum[sets.cases], sets.times, -hazards.log_total)

    def steps(self, horizon: float) -> list[Integers]:
        """Return each stratum's steps up to the horizon."""
        early = np.flatnonzero(self.times <= horizon)
        return np.split(early, np.searchsorted(self.stratum[early], range(1, len(self.strata))))

    def log_totals(self, horizon: float) -> Floats:
        """Return the log of each stratum's H, the sum of its baseline up to the horizon."""
        return np.array([np.logaddexp.reduce(self.log_jumps[own]) for own in self.steps(horizon)])

    def place(self, horizon: float, strata: Any, count: int) -> Integers:
        """Return each of `count` patients' stratum, which must have been followed that long."""
        check_number("horizon", horizon, at_least=0, below=np.inf)
        number = self._numbers(strata, count)
        shortest = number[self.followed_until[number].argmin()]
        if horizon > self.followed_until[shortest]:
            where = f" in stratum {self.strata[shortest]!r}" if self.strata[1:] else ""
            raise ValueError(
                f"Nobody{where} was followed beyond {self.followed_until[shortest]:g}, so the risk "
                f"by {horizon:g} is unknown. Check the unit, or choose an earlier horizon."
            )
        return number

    def risk(self, score: Floats, horizon: float, strata: Any = None) -> Floats:
        """Return 1 - exp(-H exp(score))."""
        number = self.place(horizon, strata, len(score))
        return chance(score + self.log_totals(horizon)[number])

    def incidence(
        self, score: Floats, rival: Self, rival_score: Floats, horizon: float, strata: Any = None
    ) -> Floats:
        """Return the chance of the event by the horizon, when the `rival` event rules it out.

        Each time adds the chance of being free of both until then, times the event's hazard.
        """
        number, steps = self.place(horizon, strata, len(score)), self.steps(horizon)
        rival_steps, risk = rival.steps(horizon), np.zeros(len(score))
        for stratum in np.unique(number):
            own, other = steps[stratum], rival_steps[stratum]
            times = np.union1d(self.times[own], rival.times[other])
            jumps, rival_jumps = self._on(times, own), rival._on(times, other)
            patients = np.flatnonzero(number == stratum)
            for part in np.array_split(patients, len(patients) * len(times) // CELLS + 1):
                event = _hazard(score[part, None] + jumps)
                either = event + _hazard(rival_score[part, None] + rival_jumps)
                free = np.ones_like(event)
                np.cumprod(1 - np.minimum(either[:, :-1], 1), axis=1, out=free[:, 1:])
                # An extreme patient's hazards may add up to over 1, and then share a certainty.
                risk[part] = (free * event / np.maximum(either, 1)).sum(axis=1)
        return risk

    def _on(self, times: Floats, steps: Integers) -> Floats:
        """Return the log of the baseline's jump at each of `times`."""
        jumps = np.full(len(times), -np.inf)
        np.logaddexp.at(jumps, np.searchsorted(times, self.times[steps]), self.log_jumps[steps])
        return jumps

    def _numbers(self, strata: Any, count: int) -> Integers:
        if strata is None and not self.strata[1:]:
            return np.zeros(count, np.intp)
        if self.strata == [""]:
            raise ValueError("This model was fitted without strata. Leave strata out.")
        if strata is None:
            raise ValueError(
                f"Each of the strata {listing(self.strata)} has its own baseline hazard. "
                "Say which is each patient's with strata=."
            )
        labels = as_strata([strata] * count if np.isscalar(strata) else strata)
        if unknown := sorted(set(labels.tolist()) - set(self.strata)):
            raise ValueError(
                f"strata holds {listing(unknown)}, but there is a baseline hazard only for "
                f"{listing(self.strata)}. Recode it to match."
            )
        return np.searchsorted(self.strata, labels)


def chance(log_hazard: Floats) -> Floats:
    """Turn the log of a cumulative hazard H into the chance of the event, 1 - exp(-H)."""
    return -np.expm1(-_hazard(log_hazard))


def _hazard(log_hazard: Floats) -> Floats:
    """Beyond exp(100) an event is certain all the same, and the exponential could overflow."""
    return np.exp(np.minimum(log_hazard, 100))
