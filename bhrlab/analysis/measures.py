"""From one column to what it measures: numbers, categories or a follow-up time."""

import re

import numpy as np
import pandas as pd

from bhrlab.columns import Floats, as_printed
from bhrlab.data.cells import as_floats
from bhrlab.messages import listing
from bhrlab.options import Refusal
from bhrlab.statuses import spelling

MOST_CATEGORIES = 20
GAP_CODES = -9999, -999, -99, -9, 99, 999, 9999
DAYS_IN = {"day": 1, "week": 7, "month": 365.25 / 12, "year": 365.25}
LIMIT = re.compile(r"^\s*([<>≤≥]=?)\s*(.+)$")
PLAIN_DATES = "%Y/%m/%d", "%Y%m%d", "%d/%b/%Y", "%d/%B/%Y", "%d/%b/%y", "%d%b%Y", "%b/%d/%Y"
DATE_ORDERS = {"day-first": "%d/%m/", "month-first": "%m/%d/"}


def with_limits(column: pd.Series) -> tuple[Floats, np.ndarray]:
    """Return the numbers, taking a value such as <0.5 at its limit, and the side that it lies on.

    >>> with_limits(pd.Series([7, ">100", "≤2", "x"]))
    (array([  7., 100.,   2.,  nan]), array([ 0,  1, -1,  0]))
    """
    if column.dtype.kind in "biuf":
        # Written out, a single-precision 0.7 is 0.7 again, and so reaches a cut-off of 0.7.
        exact = as_printed(column) if column.dtype == np.float32 else column
        return as_floats(exact), np.zeros(len(column), int)
    parts = column.astype(str).str.extract(LIMIT)
    signs, limits = parts[0].fillna(""), as_floats(parts[1])
    # Just under the limit, so that a cut-off at the limit leaves these patients below it.
    limits = np.where(signs == "<", np.nextafter(limits, -np.inf), limits)
    sides = np.where(signs == "", 0, np.where(signs.str[:1].isin([">", "≥"]), 1, -1))
    return np.where(sides, limits, as_floats(column)), sides


def check_cells(column: pd.Series, bad: np.ndarray, remedy: str) -> None:
    """Refuse a column by its first `bad` cell."""
    if bad.any():
        first = column[bad][:1]
        more = f", and {bad.sum() - 1} more like it" if bad.sum() > 1 else ""
        where = f"{listing(first)} in row {first.index[0]}{more}"
        raise Refusal(f"Column {column.name!r} holds {where}. {remedy}")


def numbers(column: pd.Series, notes: list[str], hint: str = "") -> Floats:
    """Return a complete column's numbers, and add to `notes` how any limits were used."""
    values, sides = with_limits(column)
    remedy = f"Correct it to a number, or declare it in `missing`.{hint}"
    check_cells(column, ~np.isfinite(values), remedy)
    for side, word in ((-1, "lowest"), (1, "highest")):
        if (beyond := sides == side).any():
            remedy = "Its rank is not known, since other values lie beyond that limit. Give them "
            remedy += "all the same limit, or replace it with your best estimate."
            check_cells(column, beyond & (side * values < (side * values).max()), remedy)
            notes.append(
                f"Column {column.name!r} holds {listing(column[beyond].unique())} in "
                f"{beyond.sum()} rows. They rank {word}; where a number is needed, it is the limit."
            )
    notes.extend(gap_codes(column.name, values))
    return values


def gap_codes(name: object, values: Floats) -> list[str]:
    """Point out a value such as -999, if no real value comes even halfway from zero to it."""
    coded = np.isin(values, GAP_CODES)
    return [
        f"Column {name!r} holds {code:g} in {count} rows, far from its other values. If "
        "that stands for a gap, declare it as missing and run again."
        for code, count in zip(*np.unique(values[coded], return_counts=True), strict=True)
        if not (np.sign(code) * values[~coded] >= abs(code) / 2).any()
    ]


def holds_words(column: pd.Series) -> bool:
    """Whether a complete column is one of categories, without being declared so."""
    return column.dtype == "category" or bool(np.isnan(with_limits(column)[0]).mean() > 0.5)


def categories(column: pd.Series, first: list[str]) -> pd.Categorical:
    """Return a complete column's categories, with those in `first` before the others.

    Failing that the reference is a Categorical's own, "no", the lowest code or the commonest word.
    """
    text = column.astype(str).str.strip().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    # "Male" and "male" are one category, under whichever spelling sorts first.
    labels = {spelling(word): word for word in [*sorted(set(text), reverse=True), *first]}
    text = text.map({word: labels[spelling(word)] for word in set(text)})
    found = text.value_counts().sort_index()
    if column.dtype == "category":
        order = list(column.cat.categories)
    elif np.isnan(as_floats(column)).any():
        order = ["no", found.idxmax()]
    else:
        order = sorted(found.index, key=float)
    ranked = (labels.get(spelling(word)) for word in [*first, *order, *found.index])
    return pd.Categorical(text, [word for word in dict.fromkeys(ranked) if word in found])


def elapsed(dates: pd.DataFrame, order: str | None, unit: str) -> pd.DataFrame:
    """Count the time to each column's dates from the first column's."""
    days = DAYS_IN.get(unit.lower().partition(" ")[0].removesuffix("s"))
    if days is None:
        raise Refusal(f"With dates, `time_unit` must be days, weeks, months or years: {unit!r}.")
    text = pd.Series(dates.astype(str).to_numpy().ravel()).str.replace(
        r"[ T]\d+:\d\d.*", "", regex=True
    )
    text = text.str.replace(r"[-./, ]+", "/", regex=True)
    ways = []
    for lead in [DATE_ORDERS[order]] if order else DATE_ORDERS.values():
        forms = *PLAIN_DATES, lead + "%Y", lead + "%y"
        tried = (pd.to_datetime(text, format=form, errors="coerce") for form in forms)
        ways.append(pd.concat(tried, axis=1).max(axis=1))
    best, other = sorted(ways, key=pd.Series.count, reverse=True)[0], ways[-1]
    if other.count() == best.count() and not other.equals(best):
        example = text[best.notna() & (best != other)].iloc[0]
        raise Refusal(f"Dates such as {example} could be day or month first. Give `date_order`.")
    moments = best.to_numpy().reshape(dates.shape)
    for (_, column), read in zip(dates.items(), moments.T, strict=True):
        remedy = "With `start`, it must be a date such as 2021-03-25, written like the others."
        check_cells(column, np.isnat(read) & column.notna().to_numpy(), remedy)
    counted = (moments - moments[:, :1]) / np.timedelta64(1, "D") / days
    return pd.DataFrame(counted, dates.index, dates.columns)
