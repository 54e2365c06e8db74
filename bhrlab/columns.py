"""Columns with a value for each patient: their types, their checks, and whether they line up."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bhrlab.messages import listing

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Booleans = NDArray[np.bool_]
Seed = int | np.random.Generator | None

# How people write a gap, in lower case.
MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "missing", "unknown", "?"}
MISSING |= {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]", "[pending]"}
MISSING |= {"[discrepancy]", "not available", "not reported", "'--", "\\n"}
MISSING |= {"[null]", "[completed]", "blank(s)", "#null!"}
# Which row of a table a value came from: its pandas label or a hash of that, and their number.
ROW = np.dtype([("row", np.uint64), ("rows", np.int32)])


def as_column(values: Any, role: str) -> pd.Series:
    """Return `values` as a Series named for error messages, refusing missing entries."""
    if np.ndim(values) != 1:
        raise ValueError(
            f"{role} must be one column with a value for each patient, "
            f"but its shape is {np.shape(values)}. Take one from a table with table['name']."
        )
    if isinstance(values, np.ndarray) and values.dtype.names:
        raise ValueError(
            f"{role} must be one plain column, but it is a survival outcome. Check the order of "
            "the arguments; among the lassos, only the Cox model takes such an outcome."
        )
    column = pd.Series(values, copy=False)
    column.name = role if column.name in (None, role) else f"{role} column {column.name!r}"
    missing = pd.isna(column.array)
    if missing.any():
        raise ValueError(
            f"{column.name} is missing for {missing.sum()} of {len(column)} patients, first in "
            f"row {column.index[missing.argmax()]}. Drop those patients or fill the values in."
        )
    return column


def as_numbers(values: ArrayLike, role: str, *, at_least: float = -np.inf) -> Floats:
    """Return a column of finite numbers, or name the first row that holds anything else."""
    plain = values.to_numpy() if isinstance(values, pd.Series) else values
    plain = np.asarray(plain) if hasattr(plain, "to_numpy") else plain
    if type(plain) is np.ndarray and plain.dtype == np.float32:
        plain = as_printed(plain)
    # Clean numbers skip pandas, which would take longer than most of the statistics do.
    if type(plain) is np.ndarray and plain.dtype.kind in "biuf" and plain.ndim == 1:
        clean = plain.astype(float, copy=False)
        if (np.isfinite(clean) & (clean >= at_least)).all():
            return clean
    column = as_column(values, role)
    if column.dtype.kind in "mM":
        raise ValueError(
            f"{column.name} holds dates or durations. Give plain numbers, "
            "such as (last_seen - diagnosed).dt.days."
        )
    numeric = column if column.dtype.kind in "biuf" else column.astype(object)
    numbers = pd.to_numeric(numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    bad = ~np.isfinite(numbers) | (numbers < at_least)
    if bad.any():
        row = int(bad.argmax())
        wanted = "a finite number" + (f", {at_least:g} or more" if at_least > -np.inf else "")
        raise ValueError(
            f"{column.name} holds {listing([column.iloc[row]])} in row {column.index[row]}. "
            f"Each value must be {wanted}: correct or drop {bad.sum()} of {len(bad)} rows."
        )
    return numbers


def as_printed(single: Any) -> Any:
    """Widen single-precision values to the decimals that they print as.

    In single precision 0.7 is 0.699999988, which would fall under a cut-off of 0.7.
    """
    return single.astype(str).astype(float)


def merge_close(values: Floats, share: float = 1e-14, *, of_median: bool = False) -> Floats:
    """Lower each value to the least that equals it but for rounding, so no cut falls between.

    Neighbours are equal within a `share` of their size, or if `of_median`, of the median's too.
    """
    ranked, values = np.sort(values), values.copy()
    gap = np.diff(ranked)
    apart = gap > share * np.maximum(np.abs(ranked[1:]), of_median * ranked[len(ranked) // 2])
    moved = np.flatnonzero(~apart & (gap > 0)) + 1
    if len(moved):
        # Each takes the first value of its run. Looking them up is quicker than a second sort.
        which, starts = (
            pd.Index(ranked[moved]).get_indexer(values),
            np.r_[0, apart.nonzero()[0] + 1],
        )
        values[which >= 0] = ranked[starts[starts.searchsorted(moved) - 1]][which[which >= 0]]
    return values


def as_frame(X: Any) -> Any:
    """Return another library's table as a DataFrame with the same names, and all else as it is."""
    if isinstance(X, pd.DataFrame) or not hasattr(X, "columns"):
        return X
    return pd.DataFrame(
        {name: np.asarray(X[name]) for name in getattr(X, "column_names", X.columns)}
    )


def rows_of(column: Any) -> Any:
    """Return the `ROW` of each value in a pandas column, an outcome or risk groups, if known."""
    if isinstance(index := getattr(column, "index", None), pd.Index):
        rows = np.empty(len(index), ROW)
        rows["row"] = index if index.dtype.kind in "iu" else pd.util.hash_pandas_object(index)
        rows["rows"] = len(index)
        return rows
    return getattr(column, "table_rows", None)


def is_shuffle(key: Any, count: int) -> bool:
    """Whether `key` deals all `count` rows anew by position, so that they leave their labels."""
    positions = np.asarray(key[0] if isinstance(key, tuple) else key)
    return positions.dtype.kind in "iu" and positions.shape == (count,)


def check_aligned(**columns: Any) -> None:
    """Refuse columns that differ in length, or that come from different rows of a table."""
    lengths = {role: len(column) for role, column in columns.items()}
    if len(set(lengths.values())) > 1:
        seen = ", ".join(f"{role} has {length}" for role, length in lengths.items())
        raise ValueError(f"Each input needs one row for each patient, but {seen}.")
    for (first, one), (second, other) in combinations(columns.items(), 2):
        if not _same_rows(one, other):
            raise ValueError(
                f"The indexes of {first} and {second} disagree, so their rows may be "
                "different patients. Take both from one table, or use .to_numpy() if the rows "
                "are already in the same order."
            )


def _same_rows(one: Any, other: Any) -> bool:
    if isinstance(one, pd.Series | pd.DataFrame) and isinstance(other, pd.Series | pd.DataFrame):
        return bool(one.index.equals(other.index))
    if (ours := rows_of(one)) is None or (theirs := rows_of(other)) is None:
        return True
    if np.array_equal(ours["row"], theirs["row"]):
        return True
    # A selection of patients may stand beside a table of them that was numbered afresh.
    return any(
        part["rows"][0] != len(part) and np.array_equal(rest["row"], np.arange(len(rest)))
        for part, rest in [(ours, theirs), (theirs, ours)]
    )


def check_scale(values: Floats, names: Any) -> None:
    """Refuse a column whose squares would overflow or vanish, for it has no standard deviation."""
    squares = np.einsum("ij,ij->j", values, values)
    for column in np.flatnonzero((squares > 1e300) | (squares < 1e-300)):
        if size := np.abs(values[:, column]).max():
            raise ValueError(
                f"The values of column {listing([names[column]])} reach a size of {size:.0e}, "
                "which cannot be squared. Rescale it, or take logarithms."
            )
