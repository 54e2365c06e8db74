"""What the user asked for: open the tables, and refuse options that contradict each other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from bhrlab.analysis.markers import Reasons, match_markers
from bhrlab.analysis.measures import DATE_ORDERS
from bhrlab.checks import check_choice, check_count, check_number
from bhrlab.cutoffs.rule import FEWEST_PERMUTATIONS
from bhrlab.data.geo import read_geo
from bhrlab.data.tables import Table, open_table
from bhrlab.messages import listing
from bhrlab.options import Refusal, concerning

type Source = pd.DataFrame | str | PathLike[str]
Names = str | Sequence[str]

MOST_PATIENTS = 1_000_000
READING = re.compile("`(decimal|missing|sheet|header)`")


@dataclass(frozen=True)
class Columns:
    """The part that each column plays, and how to read it. `features` is the score or markers."""

    time: str
    later_times: list[str]
    event: str
    kind: str
    features: list[str]
    adjust: list[str]
    strata: list[str]
    categorical: dict[str, str]
    start: str | None
    entry: str | None
    id: str | None
    event_value: Any
    competing_value: Any
    censored_value: Any
    ties: Any
    date_order: str | None
    time_unit: str
    drop_incomplete: bool

    @property
    def codes(self) -> dict[str, Any]:
        """What the statuses mean, as keywords of `surv`."""
        return {name: value for name, value in vars(self).items() if name.endswith("_value")}

    @property
    def parts(self) -> dict[str, list[str]]:
        """The columns that are analysed, under the option that names them."""
        single = {"event": self.event, "start": self.start, "entry": self.entry}
        parts = {option: [name] if name else [] for option, name in single.items()}
        parts |= {"time": [self.time, *self.later_times], self.kind: self.features}
        return parts | {"adjust": self.adjust, "strata": self.strata}


@dataclass(frozen=True)
class Plan:
    """What was decided before the outcomes were seen."""

    columns: Columns
    mode: Literal["prespecified", "fitted here", "lasso"]
    cutoffs: tuple[float, ...]
    direction: Any
    horizon: float | None
    time_unit: str
    seed: int
    permutations: int
    skipped: dict[str, str]
    outcome_name: str
    categorical: bool = False

    @property
    def searched(self) -> bool:
        """Whether the data choose the cut-off. A categorical marker has none."""
        return not self.cutoffs and not self.categorical


def as_table(source: Source, reading: dict[str, Any], option: str = "data") -> Table:
    """Open the file that `option` names. A GEO series matrix is known by its name."""
    try:
        if isinstance(source, pd.DataFrame):
            return Table(values := source.rename(columns=str), values)
        if not isinstance(source, str | PathLike):
            raise ValueError(f"it must be a DataFrame or a path, not {type(source).__name__}.")
        if "series_matrix" not in Path(source).name:
            return open_table(source, **reading, most_rows=MOST_PATIENTS)
        if unused := set(reading) - {"decimal", "max_mb"}:
            raise Refusal(f"`{min(unused)}` does not apply to a GEO file. Leave it out.")
        series = read_geo(source, **reading)
        values = pd.concat([series.samples, series.expression], axis=1)
        values.insert(0, "geo_accession", values.index)
        return Table(values, values)
    except ValueError as error:
        lead = f"Cannot read {source if isinstance(source, str | PathLike) else 'the table'}: "
        message = lead + str(error).removeprefix(lead)
        # The other files have options of their own, such as `validate_sheet`.
        if option != "data":
            message = READING.sub(rf"`{option.removesuffix('_file')}_\1`", message)
        raise Refusal(message, Refusal(message).option or option) from None


def make_plan(table: Table, given: dict[str, Any]) -> Plan:
    """Check the options of `report`, fill in their defaults and find the columns that they name."""
    if not 0 < (size := len(table.values)) <= MOST_PATIENTS:
        limit = f"; the limit is {MOST_PATIENTS:,}" if size else ""
        raise Refusal(f"The table has {size:,} rows{limit}.", "data")
    with concerning("cutoff", "Each `cutoff` must be a number: "):
        cutoffs = tuple(np.unique(np.asarray(given["cutoff"], float)).tolist())
    if not np.isfinite(cutoffs).all():
        raise Refusal(f"Each `cutoff` must be a finite number, not {listing(cutoffs)}.")
    lasso, direction = len(given["markers"]) > 0, given["direction"]
    if lasso == (given["score"] is not None):
        raise Refusal("Give either one `score`, or several `markers` to fit a score from.")
    if lasso and (cutoffs or given["fitted_here"] or direction not in (None, "higher")):
        raise Refusal(
            "A lasso score is fitted and cut here, rises with risk and is cross-validated, so "
            "`markers` go with none of `cutoff`, `direction` and `fitted_here`. Leave those out."
        )
    direction = direction or ("higher" if cutoffs or lasso else "either")
    _check(check_choice, "direction", direction, ["higher", "lower"] + ["either"] * (not cutoffs))
    _check(check_choice, "date_order", given["date_order"], [None, *DATE_ORDERS])
    if (permutations := given["permutations"]) is None:
        permutations = 199 if lasso else 9999
    _check(check_count, "permutations", permutations, at_least=FEWEST_PERMUTATIONS)
    _check(check_count, "seed", given["seed"], at_least=0)
    if (horizon := given["horizon"]) is not None:
        _check(check_number, "horizon", horizon, above=0, below=np.inf)
    columns, skipped = _find_columns(table, given, lasso)
    mode: Any = "lasso" if lasso else "fitted here" if given["fitted_here"] else "prespecified"
    rest = horizon, columns.time_unit, given["seed"], permutations, skipped, given["outcome_name"]
    return Plan(columns, mode, cutoffs, direction, *rest)


def _check(check: Any, option: str, *value: Any, **bounds: float) -> None:
    with concerning(option):
        check(option, *value, **bounds)


def _find_columns(table: Table, given: dict[str, Any], lasso: bool) -> tuple[Columns, Reasons]:
    """Return the columns' parts, and those that a pattern matched in vain, with the reason."""
    lists = "time", "adjust", "strata", "categorical", "markers", "exclude"
    named = {option: column_names(table.values, given[option]) for option in lists}
    if not named["time"]:
        raise Refusal("Name the column of the follow-up `time`.")
    codes = [(n, "", "") if n in table.values else n.partition("=") for n in named["categorical"]]
    settled = {
        "time": named["time"][0],
        "later_times": named["time"][1:],
        "event": str(given["event"]),
        "kind": "markers" if lasso else "score",
        "features": [] if lasso else [str(given["score"])],
        "categorical": {name: reference for name, _, reference in codes},
        "time_unit": given["time_unit"] or ("days" if given["start"] else ""),
    }
    options: dict[str, Any] = given | named | settled
    columns = Columns(**{name: options[name] for name in Columns.__annotations__})
    skipped: dict[str, str] = {}
    if lasso:
        excluded = None if given["exclude"] is None else named["exclude"]
        taken = columns.parts | {"id": [columns.id] if columns.id else []}
        markers, skipped = match_markers(table, named["markers"], excluded, taken)
        columns = replace(columns, features=markers)
    parts: dict[str, str] = {}
    for option, names in columns.parts.items():
        for name in names:
            if parts.setdefault(name, option) != option:
                both = f"both `{option}` and `{parts[name]}`"
                raise Refusal(f"Column {name!r} is {both}. Give each part a column of its own.")
    if idle := columns.categorical.keys() - {given["score"], *columns.adjust, *columns.strata}:
        raise Refusal(f"`categorical` names {listing(idle)}, which must be in `adjust` or `score`.")
    return columns, skipped


def column_names(table: pd.DataFrame, names: Names | None) -> list[str]:
    """Return a list of names, in which "age,sex" is two unless one column is called that."""
    given = [] if names is None else [str(name) for name in np.ravel(np.array(names, object))]
    parts = ([n] if {n, n.partition("=")[0]} & {*table} else n.split(",") for n in given)
    return list(dict.fromkeys(n if n in table else n.strip() for part in parts for n in part))
