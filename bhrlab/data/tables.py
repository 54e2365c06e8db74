"""Read a table of patients as people really save it, and account for every line."""

import io
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import compress, count, islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bhrlab.data import rows as files
from bhrlab.data.cells import IN_DOUBT, as_floats, convert, readings
from bhrlab.data.names import require_columns
from bhrlab.data.rows import MAX_MB, SAMPLED_LINES, FilePath, Rows
from bhrlab.options import Refusal, concerning
from bhrlab.statuses import spelling

STATISTICS = ["sum", "mean", "median", "std", "min", "max", "count"]
SUMMARY = re.compile(r"(grand )?(totals?|average|sd|n|sum|mean|median|m(in|ax)(imum)?|count)\W*")
UNCOMPUTED = "Some formulas have no stored value, and read as missing. Open and save it in Excel."


@dataclass(frozen=True)
class Table:
    """A file's values, its cells as they were typed, and the lines that are no part of either.

    `joined` names any columns that came from a file of markers, and `matched` the rows found there.
    """

    values: pd.DataFrame
    cells: pd.DataFrame
    sheet: str | None = None
    left_out: dict[str, list[int]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    joined: list[str] = field(default_factory=list)
    matched: Any = True


def read_table(
    path: FilePath,
    *,
    decimal: str | None = None,
    missing: Iterable[object] = (),
    sheet: str | None = None,
    header: int | None = None,
    max_mb: float = MAX_MB,
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel, Stata or SPSS file with one row for each patient.

    The separator, encoding, header row and decimal mark are worked out from the contents. Titles,
    footnotes and a closing total are left out, and ``NA``, ``null``, ``[Not Available]`` and the
    like become missing values.

    A faulty column raises an error only when it is used. That goes for a word among numbers, a
    name that two columns share, and a number such as ``1,234`` that nothing in the file settles.

    Parameters
    ----------
    path
        The file.
    decimal
        The decimal mark, ``"."`` or ``","``, for columns whose own values do not show it.
    missing
        Further codes for a missing value, in any column or in one: ``[-999, "grade=9"]``.
    sheet
        The name of a workbook's sheet. It is needed if several hold a table.
    header
        The line that holds the column names, counting from 1.
    max_mb
        Refuse a file that holds more than this many megabytes once uncompressed.

    Returns
    -------
    DataFrame
        Its index is each row's line number in the file, so that an error names a row you can find.
        ``attrs["left_out"]`` gives the other lines' numbers, under the reason for each.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "cohort.csv")
    ...     _ = path.write_text("My cohort\\n\\nmonths;status\\n12,5;Dead\\nNA;Alive\\n")
    ...     read_table(path)
          months status
    line
    4       12.5   Dead
    5        NaN  Alive
    """
    with concerning("data", f"Cannot read {path}: "):
        table = open_table(path, decimal, missing, sheet, header, max_mb)
    table.values.attrs["left_out"] = table.left_out
    return table.values


def open_table(
    path: FilePath,
    decimal: str | None = None,
    missing: Any = (),
    sheet: str | None = None,
    header: int | None = None,
    max_mb: float = MAX_MB,
    most_rows: float = np.inf,
) -> Table:
    """Do the work of `read_table`, and keep all that a report says about the file."""
    data, separator, uncomputed = files.read_bytes(path, max_mb), "", False
    suffixes = {*Path(str(path).lower()).suffixes}
    if data.startswith((files.XLSX, files.XLS)) or suffixes & {files.STATA, files.SPSS}:
        sheets, uncomputed = files.binary_sheets(path, data, max_mb)
    else:
        lines = io.StringIO(files.decode(data), newline=None).readlines()
        if (size := sum(bool(line.strip()) for line in lines) - 1) > most_rows:
            raise ValueError(f"it has {size:,} rows; the limit is {most_rows:,}.")
        separator = files.find_separator(lines)
        sheets = {"": files.text_rows(lines, separator)}
    sheet = files.choose_sheet(sheets, sheet)
    if not (rows := {line: row for line, row in sheets[sheet].items() if any(row)}):
        raise ValueError("it is empty.")
    header = _find_header(rows) if header is None else header
    if header not in rows:
        raise Refusal(f"line {header!r} is blank, so it cannot be the `header`.")
    # Short rows are padded, which must not make a small file into a huge table.
    files.check_size(len(rows) * max(map(len, rows.values())), max_mb)
    left_out = _other_lines(rows, header)
    other = {header}.union(*left_out.values())
    if len(rows[header]) == 1:  # With only one column, a blank line is a patient who has a gap.
        rows = {line: rows.get(line, [""]) for line in range(header, max(rows) + 1)}
    cells = _grid(rows[header], {k: row for k, row in rows.items() if k not in other}, separator)
    columns = convert(_mark_gaps(cells, missing).to_numpy().T, decimal, separator == ";")
    values = pd.DataFrame(dict(enumerate(columns)), cells.index).set_axis(cells.columns, axis=1)
    left_out = {reason: lines for reason, lines in left_out.items() if lines}
    return Table(values, cells, sheet or None, left_out, [UNCOMPUTED] * uncomputed)


def _find_header(rows: Rows) -> int:
    """Return the line of the column names: a row that, unlike a title, spans the table."""
    filled = {k: {*compress(count(), row)} for k, row in islice(rows.items(), SAMPLED_LINES)}
    counts = Counter(place for places in filled.values() for place in places)
    often = max(sum(len(places) > 1 for places in filled.values()) / 3, 1)
    # The first column is left out: a title sits there, and a column of row names has no name.
    used = set(sorted(place for place in counts if counts[place] > often)[1:])
    wide = [line for line in filled if len(filled[line] & used) >= len(used) / 2] or [*filled]
    plain = [line for line in wide if not rows[line][0].startswith("#")]
    labels = list(takewhile(lambda line: not any(map(readings, rows[line])), plain))
    if labels:
        # Take the fullest row of words above the data. A title that its own commas have split
        # may be as full, but a blank line then tends to follow it.
        fullest = max(labels, key=lambda line: (len(filled[line]), line + 1 in rows))
        return labels[0] if labels == plain else fullest
    # Either some names are numbers, as probes' often are, or the header itself begins with "#".
    line = wide[0] if not plain or not any(map(readings, rows[wide[0]])) else plain[0]
    if all(readings(cell) for cell in rows[line] if cell):
        raise Refusal(f"line {line} holds no column names. Add them, or give the `header` line.")
    return line


def _other_lines(rows: Rows, header: int) -> dict[str, list[int]]:
    """Return the lines that cannot be patients, under the reason for each."""
    repeats = [line for line in rows if line > header and rows[line] == rows[header]]
    body = [line for line in rows if line > header and rows[line] != rows[header]]

    def is_lone(line: int) -> bool:
        return not any(rows[line][1:]) and not readings(rows[line][0]) and any(rows[header][1:])

    # A lone word among the patients is one of them, without data. Under a gap it is a footnote.
    gap = min((k for k in takewhile(is_lone, body[::-1]) if k - 1 not in rows), default=np.inf)
    notes = {k for k in body if is_lone(k) and (k >= gap or not rows[k][0][0].isalnum())}
    return {
        "above the column names": [line for line in rows if line < header],
        "repeats the column names": repeats,
        "holds only a note": sorted(notes),
        "sums up the rows above": _summaries({k: rows[k] for k in body if k not in notes}),
    }


def _summaries(body: Rows) -> list[int]:
    """Find closing rows, labelled or set apart, whose numbers prove to sum up the rows above."""
    last = list(body)[:-10:-1]
    named = [*takewhile(lambda k: SUMMARY.fullmatch(next(filter(None, body[k])).lower()), last)]
    start = min(named + [k for k in last[:-1] if k - 1 not in body][:1], default=None)
    if start is None:
        return []
    columns = convert(pd.DataFrame(body.values()).fillna("").to_numpy().T)
    numbers = pd.DataFrame(dict(enumerate(columns)), list(body)).apply(as_floats)
    above = numbers.loc[: start - 1].dropna(axis=1, how="all")
    rows, truth = numbers.loc[start:, above.columns], [above.agg(name) for name in STATISTICS]
    # Without a label it takes every number, and at least three, to tell a summary from a patient.
    needed = np.where(rows.index.isin(named), 0.75 * rows.count(axis=1), rows.count(axis=1).clip(3))
    agree = np.max([np.isclose(rows, values, 0.01, 0.05).sum(axis=1) for values in truth], axis=0)
    return rows.index[agree >= needed].tolist()


def _grid(names: list[str], body: Rows, separator: str) -> pd.DataFrame:
    """Put the cells under their names. Refuse a row whose values would be in the wrong columns."""
    if not body:
        raise ValueError("it has no rows under the column names.")
    ((usual, _),) = Counter(map(len, body.values())).most_common(1)
    labelled = {row[0] for row in body.values() if len(row) == len(names) + 1 and row[-1]}
    if len(labelled) == len(body):
        names = ["", *names]  # R writes no name above its row names.
    for line, row in body.items():
        if len(row) > max(len(names), usual) or any(row[len(names) :]):
            raise ValueError(
                f"line {line} has {len(row)} cells, but the header has {len(names)}. Put quotes "
                f"around any value that contains {separator!r}, and give every column a name."
            )
    padded = np.array([(row + [""] * len(names))[: len(names)] for row in body.values()], object)
    labels = [name.replace("\n", " ") or f"column {place}" for place, name in enumerate(names, 1)]
    cells = pd.DataFrame(padded, pd.Index(list(body), name="line"), labels, dtype=object)
    return cells.loc[:, np.array(names, object).astype(bool) | padded.astype(bool).any(axis=0)]


def _mark_gaps(cells: pd.DataFrame, missing: Any) -> pd.DataFrame:
    """Blank the user's codes. A number that lies among a column's values must name the column."""
    cells = cells.copy()
    entries = (str(entry).rpartition("=") for entry in np.ravel(np.array(missing, object)))
    for name, _, code in sorted(entries, reverse=True):
        with concerning("missing"):
            require_columns(cells, [name] if name else [], "column for `missing`")
        for place in np.flatnonzero((cells.columns == name) | (not name)):
            text = cells.iloc[:, place].str.replace(",", ".")
            numbers, coded = as_floats(text), text.map(spelling) == spelling(code.replace(",", "."))
            value = numbers[coded.argmax()]
            among = not name and (numbers < value).any() and (numbers > value).any()
            doubt = f"{code}{IN_DOUBT}a value or a gap? Give `missing` as COLUMN={code})"
            cells.iloc[coded.to_numpy(), place] = doubt if among else ""
    return cells
