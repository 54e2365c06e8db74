"""The terms of a regression: numbers as they are, categories as indicators, and curves."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bhrlab.columns import Floats, as_column, as_frame, as_numbers, check_scale
from bhrlab.distributions import normal_score
from bhrlab.messages import listing, suggest

MOST_CATEGORIES = 100
# The quantiles at which Harrell (2015) puts three, four and five knots.
KNOTS = {3: [0.1, 0.5, 0.9], 4: [0.05, 0.35, 0.65, 0.95], 5: [0.05, 0.275, 0.5, 0.725, 0.95]}


@dataclass(frozen=True)
class Terms:
    """A table's columns, each with its categories, the reference first, or None for numbers.

    The reference is the first category of a pandas categorical, and the commonest of plain words.

    Examples
    --------
    >>> table = pd.DataFrame({"age": [61, 70, 55], "site": ["York", "Hull", "York"]})
    >>> Terms.learn(table).names
    ['age', 'site: Hull against York']
    """

    categories: dict[Any, list[Any] | None]

    @classmethod
    def learn(cls, table: Any, role: str = "X") -> Self:
        """Find out which columns hold categories, and what those are."""
        table = as_terms_table(table, role)
        return cls({name: _categories(column, role) for name, column in table.items()})

    @property
    def names(self) -> list[Any]:
        """The name of each term."""
        names: list[Any] = []
        for name, levels in self.categories.items():
            others = levels[1:] if levels else []
            names += [f"{name}: {one} against {levels[0]}" for one in others] if levels else [name]
        return names

    def matrix(self, table: Any, role: str = "X") -> Floats:
        """Return a row for each patient and a column for each term. Columns are found by name."""
        table, rows = as_terms_table(table, role), []
        for name, levels in self.categories.items():
            if name not in table:
                raise ValueError(f"{role} has no column {name!r}. {suggest(name, table.columns)}")
            if levels is None:
                rows.append(as_numbers(table[name], role))
                continue
            column = as_column(table[name], role)
            codes = pd.Index(levels, dtype=object).get_indexer(column.astype(object))
            if (codes < 0).any():
                raise ValueError(
                    f"{column.name} holds {listing(column[codes < 0].unique())}, but the model "
                    f"knows only {listing(levels)}. Recode it to match."
                )
            rows += [(codes == code) * 1.0 for code in range(1, len(levels))]
        values = np.array(rows).reshape(len(rows), len(table)).T
        check_scale(values, self.names)
        return values


def as_terms_table(table: Any, role: str) -> pd.DataFrame:
    """Return a DataFrame with distinct names. An array's columns are called x0, x1 and so on."""
    table = as_frame(table)
    if not isinstance(table, pd.DataFrame | pd.Series | dict):
        return pd.DataFrame(table).infer_objects().add_prefix("x")
    table = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()]
        raise ValueError(f"{role} has several columns named {listing(repeated)}. Keep one of each.")
    return table


def spline(values: Floats, knots: Any = 3) -> Floats:
    """Return the columns of a restricted cubic spline: the values, then a bend for each inner knot.

    The curve is cubic between its `knots`, and straight beyond them. Give their places, or their
    number. If ties put two at one place, they are spread over the distinct values instead.
    """
    if isinstance(knots, int):
        usual = np.quantile(values, KNOTS[knots])
        knots = usual if np.diff(usual).all() else np.quantile(np.unique(values), KNOTS[knots])
    *early, late, last = knots
    *cubes, late_cube, last_cube = (np.maximum(values - knot, 0) ** 3 for knot in knots)
    # These multiples of the last two cubes cancel an earlier one's curvature beyond the last knot.
    bends = (
        cube - (late_cube * (last - knot) - last_cube * (late - knot)) / (last - late or 1)
        for knot, cube in zip(early, cubes, strict=True)
    )
    return np.column_stack([values, *(bend / (last - early[0] or 1) ** 2 for bend in bends)])


def rank_spline(values: Floats, knots: int = 3) -> Floats:
    """Return a spline of the values' normal scores, which are the same for x and for log x."""
    return spline(normal_score((pd.Series(values).rank().to_numpy() - 0.5) / len(values)), knots)


def _categories(column: pd.Series, role: str) -> list[Any] | None:
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.remove_unused_categories().cat.categories.tolist()
    elif column.dtype.kind != "O":
        return None
    elif pd.to_numeric(column.astype(object), errors="coerce").notna().mean() > 0.5:
        return None  # Mostly numbers: a word among them is a mistake, which will be named.
    else:
        counts = column.value_counts()
        levels = sorted(counts.index, key=str)
        levels.insert(0, levels.pop(int(counts[levels].argmax())) if levels else None)
    if len(levels) > MOST_CATEGORIES:
        raise ValueError(
            f"{role} column {column.name!r} has {len(levels)} categories; the limit is "
            f"{MOST_CATEGORIES}. Leave out an identifier, and give centres as strata in surv."
        )
    return levels
