"""Finding columns by name, with help for a name that was mistyped."""

from collections.abc import Hashable, Iterable

import pandas as pd

from bhrlab.data.cells import IN_DOUBT
from bhrlab.messages import listing, suggest
from bhrlab.options import Refusal


def require_columns(table: pd.DataFrame, names: Iterable[Hashable], role: str = "column") -> None:
    """Refuse a name that `table` lacks, offering the nearest, or that it holds more than once.

    A column in which `read_table` met a doubtful cell is refused here too, when it is needed.

    >>> require_columns(pd.DataFrame(columns=["OS_MONTHS", "AGE"]), ["os_month"])
    Traceback (most recent call last):
    ValueError: The table has no column 'os_month'. The nearest names are 'OS_MONTHS'.
    """
    wanted = list(dict.fromkeys(names))
    if missing := [name for name in wanted if name not in table.columns]:
        hint = suggest(missing[0], table.columns)
        others = f" It also lacks {listing(missing[1:], most=4)}." if missing[1:] else ""
        raise ValueError(f"The table has no {role} {missing[0]!r}. {hint}{others}")
    for name in table.columns[table.columns.duplicated() & table.columns.isin(wanted)]:
        raise ValueError(
            f"The table has {list(table.columns).count(name)} columns named {name!r}. "
            "Give each its own name, or remove all but one."
        )
    kinds = table.dtypes[table.columns.isin(wanted)]
    for name in [name for name, dtype in kinds.items() if dtype.kind == "O"]:
        for line, cell in table[name].items():
            if isinstance(cell, str) and IN_DOUBT in cell:
                raise Refusal(f"In column {name!r}, line {line} holds {cell}.")
