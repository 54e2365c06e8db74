"""Who is at risk when: the one object behind every curve, ratio, test, search and Cox model."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from bhrlab.columns import Floats, Integers
from bhrlab.groups import CannotCut
from bhrlab.outcome import Hazard, Outcome, hazard_of

Patients = Integers | slice
EVERYONE = slice(None)
BLOCK = 10


class RiskSets:
    """A cohort's events in order of time, one *step* each, and the patients at risk at each step.

    A patient is at risk over a run of steps, from entry to the end of follow-up. Strata are laid
    end to end, so nobody's run reaches another stratum's steps. Tied events share one risk set.
    Under Efron's rule, each of d tied patients fades out of it by 1/d a step.

    For the subdistribution hazard, a patient stays at risk after a competing event at time s, with
    Fine and Gray's weight G(t-) / G(s-): the chance of still being under observation at time t.

    All of that is linear, so two methods suffice: `at_risk` adds patients up for each step, and
    `accumulate` adds steps up for each patient. They take one row of values or several. To work on
    groups, give some `patients` and the `group` of each, which picks that patient's row.
    """

    def __init__(self, y: Outcome, hazard: Hazard = "cause-specific") -> None:
        self.y, self.hazard = y, hazard_of(y, hazard)
        self.event = np.ascontiguousarray(y["event"])
        self.strata, self.stratum = strata_of(y)
        enter, self._leave = _clock(y, self.stratum)
        order = np.argsort(self._leave)
        leave, ended = self._leave.take(order), self.event.take(order)
        places = np.flatnonzero(ended)
        # The patient who has the event at each step.
        self.cases: Integers = order[places]
        self.n_events, self._steps = len(places), leave[places]
        self.times = y["time"][self.cases] if y.has("stratum") else self._steps
        # A patient censored at an event time is still at risk at that time.
        last = np.cumsum(ended, dtype=np.intp)
        shared = np.flatnonzero(leave[:-1] == leave[1:])
        last[shared] = self._steps_by(leave[shared])
        self._last = np.empty(len(y), np.intp)
        self._last[order] = last
        self._first = None if enter is None else self._steps_by(enter)
        self._own_tie, self._tie_end = self._last * self.event, last[places]
        # The number of events that share each step's time, and how many of them come before it.
        self.tied: Integers = np.bincount(self._tie_end)[self._tie_end]
        self.before = np.arange(self.n_events) - (self._tie_end - self.tied)
        self.fades = bool(self.before.any()) and not y.has("breslow")
        self._weight: Floats | None = None
        self._stays: Floats | None = None
        if self.hazard == "subdistribution":
            self._keep_competing()

    @cached_property
    def total(self) -> Floats:
        """The number at risk at each step."""
        if self.fades and not self.weighted:
            return self.unfaded.total - self.before
        return self.at_risk()

    @cached_property
    def unfaded(self) -> Self:
        """These sets with tied patients counted in full, as curves and the log-rank test need."""
        return self._changed(fades=False) if self.fades else self

    @property
    def nested(self) -> bool:
        """Whether patients only ever leave, so that no sum is found by subtracting another."""
        return self._first is None and self._stays is None

    @property
    def weighted(self) -> bool:
        """Whether some patients count as more or less than one."""
        return self._weight is not None or self._stays is not None

    def given(self, score: Floats) -> Self:
        """Return sets in which a patient counts exp(score) times, as known factors predict."""
        # Beyond these limits a patient is all or nothing anyway, and sums would lose their digits.
        return self._changed(_weight=np.exp(np.clip(score - np.median(score), -10, 10)))

    def at_risk(
        self, values: Any = None, patients: Patients = EVERYONE, group: Any = None, count: int = 1
    ) -> Floats:
        """Add up the `values` of the patients at risk at each step. By default, count them."""
        if self._weight is not None:
            values = self._weight[patients] * (1 if values is None else values)
        sums = self._over_runs(self._first, self._last, values, patients, group, count)
        if self._stays is not None:
            stays = self._stays[patients] * (1 if values is None else values)
            later = self._over_runs(self._last, self._end, stays, patients, group, count)
            sums += self._followed * later
        if self.fades:
            sums -= self.before * self.events(values, patients, group, count)
        return sums

    def accumulate(self, rates: Floats, patients: Patients = EVERYONE, group: Any = None) -> Floats:
        """Add up, for each patient, the `rates` of the steps at which that patient is at risk."""
        running = _running(rates)
        sums = _read(running, self._last[patients], group)
        if self._first is not None:
            sums -= _read(running, self._first[patients], group)
        if self._stays is not None:
            running = _running(rates * self._followed)
            end, last = (_read(running, at[patients], group) for at in (self._end, self._last))
            sums += self._stays[patients] * (end - last)
        if self.fades:
            # Only the later steps of a tie are touched, and a large cohort may have few of them.
            late = self.before.nonzero()[0]
            faded = rates.take(late, axis=-1) * (self.before[late] / self.tied[late])
            faded = self._tally(self._tie_end[late], faded, None, 1)
            sums -= _read(faded, self._own_tie[patients], group)
        return sums if self._weight is None else sums * self._weight[patients]

    def events(
        self, values: Any = None, patients: Patients = EVERYONE, group: Any = None, count: int = 1
    ) -> Floats:
        """Add up the `values` of those with the event at each step. Ties share out their steps."""
        ending = self._tally(self._own_tie[patients], values, group, count)
        return ending.take(self._tie_end, axis=-1) / self.tied

    def at_event(self, rates: Floats, patients: Patients = EVERYONE, group: Any = None) -> Floats:
        """Return the mean of the `rates` at each patient's own event time, or else 0."""
        means = self._tally(self._tie_end, rates / self.tied, None, 1)
        return _read(means, self._own_tie[patients], group)

    def fade(self, at_risk: Floats, events: Floats) -> Floats:
        """Apply the rule for ties to numbers at risk that were counted in full."""
        return at_risk - self.before * events if self.fades else at_risk

    @cached_property
    def outliving(self) -> Self:
        """The sets of those who are followed beyond each step's time, and not merely up to it."""
        before = np.searchsorted(self._steps, self._leave)
        if self._stays is not None:
            before = np.where(self.y["competing"], self._last, before)
        return self._changed(
            fades=False, _last=before if self._first is None else np.maximum(before, self._first)
        )

    def runs(self) -> tuple[Integers, Integers]:
        """Return each patient's first step at risk, and the step after the last."""
        first = np.zeros_like(self._last) if self._first is None else self._first
        stays = self._stays is not None
        return first, np.where(self.y["competing"], self._end, self._last) if stays else self._last

    def highest(self, values: Integers) -> Integers:
        """Return the highest of the patients' `values` in each risk set."""
        first, last = self.runs()
        highest = np.full(self.n_events + 1, values.min())
        if not first.any():
            np.maximum.at(highest, last, values)
            return np.maximum.accumulate(highest[::-1])[-2::-1]
        # Two stretches of 2^k steps cover each run. Longer stretches hand their values to shorter.
        level = np.frexp(last - first)[1] - 1
        for k in range(level.max(), -1, -1):
            highest[2**k :] = np.maximum(highest[2**k :], highest[: -(2**k)])
            for start in first[level == k], last[level == k] - 2**k:
                np.maximum.at(highest, start, values[level == k])
        return highest[:-1]

    def expected(self) -> Floats:
        """Return the events expected of each patient if the score or group made no difference."""
        return self.accumulate(1 / self.total)

    def spread(self) -> Floats:
        """Return (n - d) / (n - 1), by which d ties among n at risk shrink a step's variance."""
        n = (self if self._weight is None else self._changed(_weight=None)).unfaded.total
        return np.where(n > self.tied + 1e-9, (n - self.tied) / np.maximum(n - 1, 1e-9), 0)

    def resample(self, rng: np.random.Generator) -> Integers:
        """Draw each stratum's patients with replacement, and return their rows in rising order."""
        sizes, members = np.bincount(self.stratum), np.argsort(self.stratum, kind="stable")
        draws = (rng.integers(size, size=size) for size in sizes)
        starts = np.repeat(np.cumsum(sizes) - sizes, sizes)
        return np.sort(members[starts + np.concatenate(list(draws))])

    def alike(self, trait: Floats | None = None) -> Integers:
        """Number the blocks within which to shuffle: strata, cut into neighbours on a `trait`.

        A block has `BLOCK` patients, or more where they have the same value.
        """
        if trait is None:
            return self.stratum
        order = np.lexsort([trait, self.stratum])
        stratum, place = self.stratum[order], np.arange(len(order))
        start = np.searchsorted(stratum, stratum)
        new = (np.diff(trait[order], prepend=-np.inf) > 1e-9 * np.ptp(trait)) | (place == start)
        rank = np.maximum.accumulate(place * new) - start
        blocks = np.empty_like(order)
        blocks[order] = start + rank // BLOCK
        return blocks

    def _changed(self, **parts: Any) -> Self:
        twin = copy(self)
        for cached in "total", "unfaded", "outliving":
            vars(twin).pop(cached, None)
        vars(twin).update(parts)
        return twin

    def _steps_by(self, clock: Floats) -> Integers:
        return np.searchsorted(self._steps, clock, side="right")

    def _tally(self, column: Integers, values: Any, group: Any, count: int) -> Floats:
        """Add the `values` into their columns. Column s + 1 belongs to step s."""
        width = self.n_events + 1
        if group is None and np.ndim(values) < 2:
            return np.bincount(column, values, width).astype(float, copy=False)
        if group is None:
            group, count, values = np.arange(len(values))[:, None], len(values), values.ravel()
        sums = np.bincount((group * width + column).ravel(), values, count * width)
        return sums.reshape(count, width).astype(float, copy=False)

    def _over_runs(
        self, first: Any, last: Integers, values: Any, patients: Patients, group: Any, count: int
    ) -> Floats:
        """Going back in time, add each patient at the `last` step and remove at the `first`."""
        change = self._tally(last[patients], values, group, count)
        if first is not None:
            change -= self._tally(first[patients], values, group, count)
        sums = np.empty((*change.shape[:-1], self.n_events))
        np.cumsum(change[..., :0:-1], axis=-1, out=sums[..., ::-1])
        return sums

    def _keep_competing(self) -> None:
        """Work out Fine and Gray's weights, in each stratum by itself."""
        followed = np.empty(len(self.y))
        for number in range(len(self.strata)):
            own = self.y[self.stratum == number]
            followed[self.stratum == number] = still_followed(own, own["time"])
        if not followed[self.event | self.y["competing"]].all():
            raise CannotCut(
                "With this late entry, everyone at risk has had an event before others enter, so "
                "the subdistribution hazard is undefined. Make the earliest entries later."
            )
        self._followed = followed[self.cases]
        self._stays = self.y["competing"] / np.where(self.y["competing"], followed, 1)
        self._end = np.searchsorted(self.stratum[self.cases], self.stratum, side="right")


class Shuffler:
    """Deals `values` anew among the patients of each block, or among all if there are no blocks."""

    def __init__(self, values: Any, blocks: Integers | None) -> None:
        self.values, self.free = values, blocks is None
        if blocks is not None:
            home = np.argsort(blocks, kind="stable")
            self.values, self.blocks, self.back = values[home], blocks[home] * 1.0, home.argsort()

    def deal(self, rng: np.random.Generator, out: Any) -> Any:
        """Fill each row of `out` with one shuffle."""
        if self.free:
            out[:] = self.values
            return rng.permuted(out, axis=1, out=out)
        # Random fractions put each block's patients in a new order, and cannot mix two blocks.
        keys = (self.blocks + rng.random(out.shape)).view(np.int64)
        # With each patient's place in the last bits of its key, a plain sort does argsort's work.
        place = (1 << len(self.values).bit_length()) - 1
        keys &= ~place
        keys |= np.arange(len(self.values))
        keys.sort(axis=1)
        return self.values.take((keys.take(self.back, axis=1) & place).astype(np.intp), out=out)


def comparable_risk_sets(y: Outcome, hazard: Hazard = "cause-specific") -> RiskSets:
    """Return the risk sets, unless no patient outlives any event."""
    risk_sets = RiskSets(y, hazard) if y["event"].any() else None
    if risk_sets is None or not risk_sets.spread().any():
        raise CannotCut(
            f"None of the {len(y)} patients is followed beyond an event (there are "
            f"{y['event'].sum()}), so no cut-off can be judged. Check the times."
        )
    return risk_sets


def strata_of(y: Outcome) -> tuple[list[str], Integers]:
    """Return the names of the strata, and the number of each patient's."""
    if not y.has("stratum"):
        return [""], np.zeros(len(y), np.intp)
    names, numbers = np.unique(y["stratum"], return_inverse=True)
    return names.tolist(), numbers


def number_at_risk(y: Outcome, times: Floats) -> Integers:
    """Count those who entered before each time and were followed up to it, whatever the stratum."""
    entered = np.searchsorted(np.sort(_entry(y)), times) if y.has("entry") else len(y)
    return entered - np.searchsorted(np.sort(y["time"]), times)


def still_free(y: Outcome, ended: Any, times: Floats) -> Floats:
    """Return S(t-), the Kaplan-Meier chance of nothing marked as `ended` before each time."""
    moments, count = np.unique(y["time"][ended], return_counts=True)
    curve = np.cumprod(1 - count / number_at_risk(y, moments))
    return np.append(1, curve)[np.searchsorted(moments, times)]


def still_followed(y: Outcome, times: Floats) -> Floats:
    """Return G(t-), the chance of being under observation just before each time.

    The share at risk is that chance times the chance of being free of both events. As in R's
    ``finegray``, events thus leave before the patients who are censored at the same time.
    """
    free = still_free(y, y["event"] | y["competing"], times)
    return number_at_risk(y, times) / len(y) / np.where(free > 0, free, np.inf)


def _entry(y: Outcome) -> Floats:
    """Those who enter at 0 are at risk of an event at 0."""
    return np.where(y["entry"] > 0, y["entry"], -1) if y.has("entry") else np.full(len(y), -1.0)


def _clock(y: Outcome, stratum: Integers) -> tuple[Floats | None, Floats]:
    """Return when each patient enters and leaves, on a clock that runs through the strata."""
    if not y.has("stratum"):
        return _entry(y) if y.has("entry") else None, np.ascontiguousarray(y["time"])
    times, rank = np.unique([_entry(y), y["time"]], return_inverse=True)
    enter, leave = rank.reshape(2, -1) + stratum * float(len(times))
    return enter, leave


def _running(rates: Floats) -> Floats:
    running = np.zeros((*rates.shape[:-1], rates.shape[-1] + 1))
    np.cumsum(rates, axis=-1, out=running[..., 1:])
    return running


def _read(table: Floats, column: Integers, group: Any) -> Floats:
    return (
        table.take(column, axis=-1)
        if group is None
        else table.take(group * table.shape[1] + column)
    )
