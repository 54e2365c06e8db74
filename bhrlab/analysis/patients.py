"""From a table and its column names to the patients who can be analysed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bhrlab.analysis import identity, measures
from bhrlab.analysis.request import Columns
from bhrlab.analysis.rule import Rule
from bhrlab.columns import Booleans, check_scale
from bhrlab.data.cells import as_floats
from bhrlab.data.names import require_columns
from bhrlab.data.tables import Table
from bhrlab.messages import listing
from bhrlab.options import Refusal, concerning
from bhrlab.outcome import Outcome, as_outcome, surv
from bhrlab.statuses import decode, spelling, spellings

MOST_NOTES, REPEAT = 12, "repeats a patient"
ROLES = {"score": "score", "markers": "marker", "adjust": "adjuster", "strata": "stratum"}


@dataclass(frozen=True)
class Ledger:
    """What became of a file's lines.

    `left_out` gives their numbers under each reason, `exclusions` counts those that were patients,
    and `notes` says how the file was read and what is in doubt.
    """

    sheet: str | None
    left_out: dict[str, list[int]]
    exclusions: dict[str, int]
    notes: list[str]


@dataclass(frozen=True)
class Patients:
    """The rows with a value in every column that is used. They carry no identifier.

    A column of `X` or `adjusters` holds numbers, or is a Categorical whose first category is the
    reference.
    """

    y: Outcome
    X: pd.DataFrame
    adjusters: pd.DataFrame
    strata: pd.DataFrame
    ledger: Ledger

    @property
    def known(self) -> pd.DataFrame | None:
        """The adjusters, as the library's ``adjust=`` takes them."""
        return None if self.adjusters.empty else self.adjusters

    @property
    def table(self) -> pd.DataFrame:
        """Every column that a rule may need."""
        return pd.concat([self.X, self.strata], axis=1)

    @property
    def stratum(self) -> pd.Series:
        """Each patient's stratum, under the label that a `RiskModel` gives it."""
        return pd.Series(self.y["stratum"] if len(self.strata.columns) else "all", self.X.index)


def select_patients(
    table: Table, columns: Columns, rule: Rule | None, first: Patients | None = None
) -> Patients:
    """List the incomplete rows, and refuse any value that is present but wrong.

    Any `rule` that is already fixed must give each of them a group. A validation cohort takes
    its categories from the `first`.
    """
    parts, notes = columns.parts, list(table.notes)
    for option, names in parts.items():
        with concerning(option):
            require_columns(table.values, names)
    outcome = _outcome(table, columns)
    kept, dropped = _complete_rows(table, columns, outcome)
    rows, outcome = table.values[kept], outcome[kept]
    if not first and (unseen := spellings(columns.competing_value) - spellings(outcome["status"])):
        raise Refusal(f"No patient has the `competing_value` {listing(sorted(unseen))}.")
    X, adjusters, strata = (
        pd.DataFrame(
            {name: _measure(rows[name], option, columns, first, notes) for name in parts[option]},
            rows.index,
        )
        for option in (columns.kind, "adjust", "strata")
    )
    if rule and any(reasons := rule.reasons(rows)):
        fault = f"In row {rows.index[reasons.argmax()]}, {reasons.max()}"
        raise Refusal(f"{fault}. Correct it, or declare it in `missing`.", columns.kind)
    check_scale(X.select_dtypes("number").to_numpy(), X.columns)
    notes += measures.gap_codes(columns.time, outcome["time"].to_numpy())
    with concerning("entry" if columns.entry else "event"):
        time, status = outcome["time"].rename(columns.time), outcome["status"].rename(columns.event)
        design = {"entry": outcome.get("entry"), "strata": strata if columns.strata else None}
        y = surv(time, status, **design, ties=columns.ties, **columns.codes)
    # Sorted, so that the order of the file's rows does not change the folds.
    keys = pd.concat([outcome.filter(["entry"]), X.iloc[:, :10], adjusters, strata], axis=1)
    ranks = (key.factorize(sort=True)[0] for _, key in keys.items())
    order = np.lexsort([*ranks, y["competing"], y["event"], y["time"]])
    X, adjusters, strata = (p.iloc[order].reset_index(drop=True) for p in (X, adjusters, strata))
    counts = {reason: len(lines) for reason, lines in dropped.items()}
    y = as_outcome(y[order].replace(row=None, rows=None))
    ledger = Ledger(table.sheet, table.left_out | dropped, counts, notes[:MOST_NOTES])
    return Patients(y, X, adjusters, strata, ledger)


def new_patients(
    table: Table, old: Table, columns: Columns, first: Patients, rule: Rule
) -> Patients:
    """Read the validation cohort, which needs only the markers in use and may lack adjusters."""
    absent = [name for name in columns.adjust if name not in table.values]
    adjust = [name for name in columns.adjust if name in table.values]
    with concerning("validate", "In the validation cohort: "):
        columns = replace(columns, features=[*rule.weights], adjust=adjust)
        fresh = select_patients(table, columns, rule, first)
        used = [*columns.parts["time"], columns.event, *rule.weights]
        identity.refuse_overlap(old, table, columns.id, used)
    fresh.ledger.notes.extend(f"This cohort has no column {n!r} to adjust for." for n in absent)
    return fresh


def _outcome(table: Table, columns: Columns) -> pd.DataFrame:
    """Return each row's time, status and any entry, with NaN where one is not known."""
    parts = columns.parts
    times = table.values[parts["start"] + parts["time"] + parts["entry"]]
    if columns.start:
        counted = measures.elapsed(times, columns.date_order, columns.time_unit)
        remedy = (
            f"It comes before the date in {columns.start!r}. Correct it, or give years in full."
        )
    else:
        counted = times.apply(as_floats)
        remedy = "A time must be a number, 0 or more. For dates, name the first one with `start`."
    known = times[parts["start"]].notna().all(axis=1)
    for name, column in times.items():
        wrong = ~counted[name].between(0, np.inf, inclusive="left") & column.notna() & known
        with concerning("time"):
            measures.check_cells(column, wrong.to_numpy(), remedy)
    # A blank or "NA" is a gap, unless the user has said that it is a status.
    status, typed = table.values[columns.event], table.cells[columns.event].astype(object)
    named = spellings(columns.event_value) | spellings(columns.censored_value)
    typed = typed.where(typed.notna(), "")
    if (meant := status.isna() & typed.map(spelling).isin(named)).any():
        status = status.astype(object).mask(meant, typed)
    time = counted[parts["time"]].bfill(axis=1).iloc[:, 0]
    outcome = pd.DataFrame({"time": time, "status": status})
    return outcome.assign(entry=counted[columns.entry]) if columns.entry else outcome


def _complete_rows(
    table: Table, columns: Columns, outcome: pd.DataFrame
) -> tuple[Booleans, dict[str, list[int]]]:
    """Return which rows can be analysed, and the others' line numbers under their first reason."""
    values, parts = table.values, columns.parts
    used = values[[name for names in parts.values() for name in names]]
    faults: dict[str, Any] = {}
    if columns.id:
        faults[REPEAT] = identity.repeats(identity.identifiers(table, columns.id), used)
    elif columns.id is None:
        identity.refuse_repeats(values.drop(columns=used.columns), used.iloc[:, :20])
    faults |= {f"missing {role}": column.isna() for role, column in outcome.items()}
    faults["not in the marker file"] = np.logical_not(table.matched)
    for option in columns.kind, "adjust", "strata":
        faults[f"missing {ROLES[option]}"] = values[parts[option]].isna().any(axis=1)
    reasons = np.select([np.asarray(fault, bool) for fault in faults.values()], list(faults), "")
    if not (kept := reasons == "").any():
        gaps = used.isna().sum()
        raise ValueError(
            f"None of the {len(values)} rows is complete; column {gaps.idxmax()!r} alone is "
            f"missing in {gaps.max()}. {' '.join(table.notes) or 'Fill it in or leave it out.'}"
        )
    if not columns.drop_incomplete:
        once = reasons != REPEAT
        _refuse_lopsided(outcome["status"][once], reasons[once], columns)
    # A DataFrame's index may be an identifier, so its rows are counted instead.
    lines = values.index if values.index.name == "line" else np.arange(1, len(values) + 1)
    return kept, {why: lines[reasons == why].tolist() for why in faults if why in reasons}


def _refuse_lopsided(status: pd.Series, reasons: np.ndarray, columns: Columns) -> None:
    """Refuse to leave out rows if most of the events, or of the other patients, go with them."""
    anyway = "If the gaps have nothing to do with the outcome, add `drop_incomplete`."
    known, blank = status.notna().to_numpy(), (reasons == "missing status").sum()
    event, _ = decode(status[known].rename(columns.event), **columns.codes)
    for name, among in {"patients without the event": ~event, "events": event}.items():
        lost = pd.Series([why for why in reasons[known][among] if why])
        if blank > among.sum():
            raise Refusal(
                f"{blank} patients have a time but no status, and may be most of the {name}. If "
                f"a blank means censored, give '' as the `censored_value`. {anyway}"
            )
        if 2 * len(lost) > among.sum():
            why = lost.mode()[0]
            hint = "If it is in another column, add that to `time`. " * (why == "missing time")
            fault = f"{len(lost)} of the {among.sum()} {name} would be left out ({why})"
            raise Refusal(f"{fault}. {hint}{anyway}")


def _measure(
    column: pd.Series, option: str, columns: Columns, first: Patients | None, notes: list[str]
) -> Any:
    """Read a score, a marker, an adjuster or a stratum as numbers or as categories."""
    name = str(column.name)
    tables = (first.X, first.adjusters, first.strata) if first else ()
    earlier = next((table[name] for table in tables if name in table), None)
    if earlier is not None:
        worded = earlier.dtype == "category"
        order = list(earlier.cat.categories) if worded else []
    else:
        worded = option == "strata" or name in columns.categorical
        worded = worded or (option != "markers" and measures.holds_words(column))
        order = [reference] if (reference := columns.categorical.get(name)) else []
    with concerning(option):
        if not worded:
            way = "leave it out with `exclude`" if option == "markers" else "make it `categorical`"
            return measures.numbers(column, notes, f" Or {way}.")
        values = measures.categories(column, order)
        found = values.categories
        if not first and order and order[0] not in found:
            raise Refusal(f"`categorical`: {name!r} has no {order[0]!r}, only {listing(found)}.")
        if option != "strata" and len(found) > min(measures.MOST_CATEGORIES, len(column) / 2):
            raise Refusal(
                f"Column {name!r} holds {listing(found, 3)} for {len(column)} patients, as an "
                f"identifier would. Give numbers, or at most {measures.MOST_CATEGORIES} categories."
            )
        return values
