"""The survival outcome: a follow-up time and what ended it, validated once."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bhrlab.checks import check_choice, check_number
from bhrlab.columns import (
    ROW,
    Floats,
    Integers,
    as_column,
    as_frame,
    as_numbers,
    check_aligned,
    is_shuffle,
    merge_close,
    rows_of,
)
from bhrlab.messages import listing
from bhrlab.results import HAZARDS, Hazard
from bhrlab.statuses import decode

FIELDS = "event", "time", "competing", "entry", "stratum", "breslow", "row", "rows"
DESIGNS = {
    "entry": "late entry. CoxRegression, the ratios, the curves and the search can",
    "stratum": "strata. Pool them with y.pooled(), or select the patients of one stratum",
}
# Times that differ by less than this share of their size differ only by rounding, as in R.
ROUNDING = 1.5e-8


class Outcome(np.ndarray):
    """A structured array with the fields ``event``, ``time`` and ``competing``.

    Made by `surv`, which adds ``entry``, ``stratum`` and ``breslow`` if they apply. It is sliced
    like any array, so all of that passes through scikit-learn's splitters.

    When made from pandas columns, its fields ``row`` and ``rows`` record where each patient came
    from, so that a score whose rows are in another order is refused. Shuffling or resampling the
    whole outcome by position, as in ``y[rng.permutation(len(y))]``, drops that record.
    """

    @property
    def table_rows(self) -> Any:
        """The table's rows that these patients came from, or None if that is not known."""
        return self if len(self) and self["rows"].all() else None

    def has(self, field: str) -> bool:
        """Whether the outcome has a field such as ``"entry"`` or ``"stratum"``."""
        return field in (self.dtype.names or ())

    def replace(self, **fields: Any) -> "Outcome":
        """Return a copy with new values in some fields. A field set to None is left out."""
        return _pack({name: self[name] for name in FIELDS if self.has(name)} | fields)

    def pooled(self) -> "Outcome":
        """Return the same patients without their strata."""
        return self.replace(stratum=None)

    def sorting(self, *keys: Floats) -> Integers:
        """Return an order by `keys` and then by outcome, whatever order the rows are in."""
        own = [
            self[name]
            for name in ("competing", "entry", "stratum", "event", "time")
            if self.has(name)
        ]
        return np.lexsort([*own, *keys[::-1]])

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return np.asarray(self)[key]
        if isinstance(key, pd.Series) and key.dtype.kind == "b":
            check_aligned(y=self, mask=key)
        # On a structured array, take is several times as fast as indexing.
        by_position = isinstance(key, np.ndarray) and key.dtype.kind == "i" and key.ndim == 1
        chosen = self.take(key.astype(np.intp)) if by_position else super().__getitem__(key)
        if self.has("rows") and is_shuffle(key, self.size):
            chosen["rows"] = 0
        return chosen

    def __repr__(self) -> str:
        if not all(map(self.has, FIELDS[:3])):
            return repr(np.asarray(self))
        events, competing = int(self["event"].sum()), int(self["competing"].sum())
        parts = [f"{self.size} patients", f"{events} events"]
        parts += [f"{competing} competing events"] if competing else []
        parts += [f"{self.size - events - competing} censored"]
        parts += [f"{(self['entry'] > 0).sum()} entered late"] if self.has("entry") else []
        parts += [f"{len(np.unique(self['stratum']))} strata"] if self.has("stratum") else []
        parts += ["Breslow's ties"] if self.has("breslow") else []
        return f"Outcome: {', '.join(parts)}"

    __str__ = __repr__


def surv(
    time: ArrayLike,
    event: ArrayLike,
    *,
    entry: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    ties: Literal["efron", "breslow"] = "efron",
    event_value: object = None,
    competing_value: object = None,
    censored_value: object = None,
    censor_at: float | None = None,
) -> Outcome:
    """Combine follow-up times and statuses into the outcome ``y`` that every function takes.

    Parameters
    ----------
    time
        Time to the event or to the last contact, zero or more, in any one unit. Times that differ
        only by rounding error are made equal.
    event
        Each patient's status. 0/1, booleans, yes/no, dead/alive and ``1:DECEASED``/``0:LIVING``
        are understood, in any letter case. Other codings, and columns with several kinds of
        event, need `event_value`.
    event_value
        The status, or list of statuses, that marks the event.
    competing_value
        The status, or list of statuses, that marks an event which rules the event of interest
        out. Once both are named, one status at most may be left over, and it means censored.
    censored_value
        The status, or list of statuses, that means censored. ``""`` stands for a missing status.
    entry
        When each patient came under observation, on the clock of `time`. A patient is at risk
        after that, and not before. 0 means from the start.
    strata
        A column of labels, such as hospitals, or a table of several. Patients are then compared
        only with others of their stratum.
    ties
        The partial likelihood's rule for events at the same time. Breslow's gives the values of
        Branders and Dupont, but pulls ratios towards 1 when ties are many.
    censor_at
        End follow-up at this time. An event at exactly this time still counts.

    Examples
    --------
    >>> surv([2, 3, 5], ["Dead", "alive", "DEAD"])
    Outcome: 3 patients, 2 events, 1 censored
    >>> surv([2, 3, 5], [2, 1, 2], event_value=2, censor_at=4)["time"]
    array([2., 3., 4.])
    >>> surv([2, 3, 5], [1, 0, 1], entry=[0, 1, 4], strata=["Leeds", "York", "York"])
    Outcome: 3 patients, 2 events, 1 censored, 2 entered late, 2 strata
    """
    check_choice("ties", ties, ["efron", "breslow"])
    times = as_numbers(time, "time", at_least=0)
    entries = None if entry is None else as_numbers(entry, "entry", at_least=0)
    labels = None if strata is None else as_strata(strata)
    given = {"time": time, "status": event, "entry": entry, "strata": strata}
    check_aligned(**{role: column for role, column in given.items() if column is not None})
    if not len(times):
        raise ValueError("time and status are empty: there are no patients.")
    events, competing = decode(event, event_value, competing_value, censored_value)
    if entries is None:
        times = _tie_close(times)
    else:
        times, entries = np.split(_tie_close(np.append(times, entries)), 2)
        _check_entry(entries, times, getattr(entry, "index", None))
    if censor_at is not None:
        check_number("censor_at", censor_at, above=0)
        seen = times <= censor_at * (1 + ROUNDING)
        times, events, competing = np.minimum(times, censor_at), events & seen, competing & seen
        entries = None if entries is None else np.minimum(entries, censor_at)
    known = (rows for rows in map(rows_of, given.values()) if rows is not None)
    rows = next(known, np.zeros(1, ROW))
    return _pack(
        {
            "event": events,
            "time": times,
            "competing": competing,
            "entry": entries,
            "stratum": labels,
            "breslow": np.True_ if ties == "breslow" else None,
            "row": rows["row"],
            "rows": rows["rows"],
        }
    )


def as_strata(strata: Any) -> np.ndarray:
    """Return each patient's stratum as text. Several columns are joined, as in "York, male"."""
    table = as_frame(strata)
    columns = (
        [column for _, column in table.items()] if isinstance(table, pd.DataFrame) else [table]
    )
    codes, found = pd.MultiIndex.from_arrays([as_column(c, "strata") for c in columns]).factorize()
    # 2 and 2.0 are one hospital, however each file stored it.
    names = (", ".join(str(part).removesuffix(".0") for part in parts) for parts in found)
    return np.array(list(names), str)[codes]


def as_outcome(y: Any, *, need_events: bool = True) -> Outcome:
    """Accept the result of `surv`, also after a library has turned it into a plain array."""
    names = getattr(getattr(y, "dtype", None), "names", None) or ()
    if not {"time", "event"} <= set(names) or y.dtype["event"].kind != "b" or y.ndim != 1:
        raise ValueError("y must be a survival outcome: make it with bhrlab.surv(time, event).")
    if unknown := [name for name in names if name not in FIELDS]:
        raise ValueError(
            f"y has the unknown fields {listing(unknown)}. Make it with bhrlab.surv(time, event, "
            "entry=..., strata=...); case weights are not supported."
        )
    if not len(y):
        raise ValueError("y has no patients. Check how they were selected.")
    if "rows" not in names:
        given = {name: y[name] for name in names}
        design = {"entry": given.pop("entry", None), "strata": given.pop("stratum", None)}
        y = surv(given.pop("time"), given.pop("event"), **design).replace(**given)
    if need_events and not y["event"].any():
        raise ValueError(
            f"There are 0 events among {len(y)} patients, so risks cannot be compared. "
            "Check how the status is coded."
        )
    return y.view(Outcome)


def refuse(y: Outcome, what: str, *fields: str) -> None:
    """Refuse late entry or strata, among `fields`, on behalf of a method that cannot use them."""
    for field in filter(y.has, fields):
        if (y[field] != (0 if field == "entry" else y[field][0])).any():
            raise ValueError(f"{what} cannot allow for {DESIGNS[field]}.")


def hazard_of(y: Outcome, hazard: Hazard = "cause-specific") -> Hazard | None:
    """Return the hazard that a result is about: None if nothing competes, so there is only one."""
    check_choice("hazard", hazard, HAZARDS)
    return hazard if y["competing"].any() else None


def with_hazard(table: pd.DataFrame, hazard: Hazard | None) -> pd.DataFrame:
    """Name a table's hazard in its ``attrs``, if it needs naming."""
    if hazard:
        table.attrs["hazard"] = hazard
    return table


def _pack(fields: dict[str, Any]) -> Outcome:
    kept = {name: np.asarray(fields[name]) for name in FIELDS if fields.get(name) is not None}
    y = np.empty(len(kept["time"]), [(name, values.dtype) for name, values in kept.items()])
    for name, values in kept.items():
        y[name] = values
    return y.view(Outcome)


def _tie_close(times: Floats) -> Floats:
    """Give one value to times that differ only by rounding error."""
    # A time that was worked out as 4.999999999999993 must also count as reaching a horizon of 5.
    rounded = times.round(6)
    times = np.where(np.abs(times - rounded) < 1e-11 * times, rounded, times)
    return merge_close(times, ROUNDING, of_median=True)


def _check_entry(entry: Floats, time: Floats, index: Any) -> None:
    never = (entry >= time) & (entry > 0)
    if never.any():
        first = int(never.argmax())
        raise ValueError(
            f"entry is not before time for {never.sum()} of {len(time)} patients, first in row "
            f"{index[first] if isinstance(index, pd.Index) else first} (entry {entry[first]:g}, "
            f"time {time[first]:g}). Put both on one clock, such as age. If follow-up ended on "
            "the day of entry, add half a day to that time."
        )
