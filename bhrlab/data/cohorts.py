"""The bundled cohorts. scripts/build_data.py makes their files; the datasets page credits them."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from bhrlab.outcome import Outcome, surv
from bhrlab.results import Result

_FOLDER = files("bhrlab.data") / "files"
_CATALOGUE = tomllib.loads((_FOLDER / "catalogue.toml").read_text("utf-8"))


@dataclass(frozen=True, repr=False, eq=False)
class Cohort(Result):
    """A group of patients: their features, their outcome, and all else that is known of them.

    Attributes
    ----------
    name
        The name that `load` takes.
    X
        The features: a numeric DataFrame without gaps, one row a patient.
    y
        The outcome, as `surv` makes it. For ``diabetes`` it is a Series of numbers.
    table
        Every column, with any gaps left as they are, in the same rows as `X`.
    description
        Who the patients are, what the event is, and the original study.
    time_unit
        The unit of ``y["time"]``, or None when the outcome is not a time.

    Examples
    --------
    >>> load("gbsg").X.shape
    (686, 9)
    """

    name: str
    X: pd.DataFrame
    y: Any
    table: pd.DataFrame
    description: str
    time_unit: str | None

    def _summary(self) -> tuple[str, dict[str, str]]:
        rows = {"patients": str(len(self.X)), "features": str(self.X.shape[1])}
        if isinstance(self.y, Outcome):
            rows["events"] = str(self.y["event"].sum())
            if self.y["competing"].any():
                rows["competing events"] = str(self.y["competing"].sum())
            rows["follow-up"] = f"up to {np.max(self.y['time']):.3g} {self.time_unit}"
        else:
            rows["outcome"] = str(self.y.name)
        gaps = self.table.filter(self.X.columns).isna().sum()
        if gaps.any():
            rows["medians filled in"] = ", ".join(f"{n} in {name}" for name, n in gaps.items() if n)
        return f"Cohort {self.name}", rows


def load(name: str) -> Cohort:
    """Return a fresh copy of a bundled cohort. Nothing is downloaded.

    Survival times are in years. ``table`` holds them as ``time``, beside a 0/1 ``event`` and the
    source's own ``days`` or ``months``.

    Parameters
    ----------
    name
        One of the names in `list_datasets`.

    Examples
    --------
    >>> load("tbg")
    Cohort tbg
      patients   198
      features   76
      events     51
      follow-up  up to 24.9 years
    """
    if name not in _CATALOGUE:
        raise ValueError(f"There is no cohort {name!r}. Choose from {', '.join(_CATALOGUE)}.")
    entry, table = _CATALOGUE[name], _read(name).copy()
    table.index, table.columns = table.index.copy(deep=True), table.columns.copy(deep=True)
    X = table.loc[:, entry["first_feature"] :].astype(float)
    if X.isna().any(axis=None):
        X = X.fillna(X.median())
    if "time" not in table:
        return Cohort(name, X, table["progression"].copy(), table, entry["description"], None)
    if "status" in table:
        y = surv(table["time"], table["status"], event_value="progression", competing_value="death")
    else:
        y = surv(table["time"], table["event"])
    return Cohort(name, X, y, table, entry["description"], "years")


def list_datasets() -> pd.DataFrame:
    """List the cohorts that `load` knows, with their sizes and outcomes.

    Examples
    --------
    >>> list_datasets().loc[["tbg", "gbsg"]]
          patients  features  events              outcome
    name
    tbg        198        76      51   distant metastasis
    gbsg       686         9     299  recurrence or death
    """
    rows = []
    for name, entry in _CATALOGUE.items():
        cohort = load(name)
        events = cohort.y["event"].sum() if cohort.time_unit else None
        rows.append((name, *cohort.X.shape, events, entry["outcome"]))
    table = pd.DataFrame(rows, columns=["name", "patients", "features", "events", "outcome"])
    return table.astype({"events": "Int64"}).set_index("name")


@cache
def _read(name: str) -> pd.DataFrame:
    with (_FOLDER / f"{name}.csv.gz").open("rb") as file:
        # Times have 17 digits, the last of which pandas' own parser may get wrong.
        table = pd.read_csv(file, compression="gzip", converters={"time": float})
    return table.set_index("patient") if "patient" in table else table
