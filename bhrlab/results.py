"""How results print: one list of labelled rows gives both the plain and the HTML repr."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from html import escape
from typing import Literal

import numpy as np

Hazard = Literal["cause-specific", "subdistribution"]
HAZARDS = {
    "cause-specific": "a competing event counts as censoring",
    "subdistribution": "Fine-Gray: patients stay at risk after a competing event",
}


class Result:
    """The base of every result class. Subclasses are frozen dataclasses with ``repr=False``."""

    def _summary(self) -> tuple[str, dict[str, str]]:
        """Return a title and the rows to show under it."""
        raise NotImplementedError

    def _table(self) -> tuple[str, dict[str, str]]:
        return self._summary()

    def __repr__(self) -> str:
        title, rows = self._table()
        width = max(map(len, rows))
        return "\n".join([title, *(f"  {name:<{width}}  {text}" for name, text in rows.items())])

    def _repr_html_(self) -> str:
        title, rows = self._table()
        left = 'style="text-align:left"'
        body = "".join(
            f'<tr><th scope="row" {left}>{escape(name)}</th><td {left}>{escape(text)}</td></tr>'
            for name, text in rows.items()
        )
        heading = f'<thead><tr><th colspan="2" {left}>{escape(title)}</th></tr></thead>'
        return f'<table class="bhrlab-result">{heading}<tbody>{body}</tbody></table>'


def format_pvalue(pvalue: float | None) -> str:
    """Print a p-value briefly, but never as 0 and never rounded onto or across 0.05.

    >>> [format_pvalue(p) for p in (0.3172, 0.0499, 0.0504, 3e-24, 0.0)]
    ['0.32', '0.0499', '0.0504', '3e-24', '< 1e-300']
    """
    if pvalue is None or np.isnan(pvalue):
        return "undefined"
    if pvalue < 1e-300:
        return "< 1e-300"
    texts = (f"{pvalue:.{digits}g}" for digits in range(2, 18))
    return next(text for text in texts if np.sign(float(text) - 0.05) == np.sign(pvalue - 0.05))


def format_ratio(ratio: float) -> str:
    """Print a ratio to two decimals, or to two significant digits if it is small.

    >>> [format_ratio(ratio) for ratio in (4.7458, 0.00312, np.inf)]
    ['4.75', '0.0031', 'infinite']
    """
    if not np.isfinite(ratio):
        return "undefined" if np.isnan(ratio) else "infinite"
    return f"{ratio:.2f}" if ratio >= 0.1 else f"{ratio:.2g}"


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Finding(Result):
    """A result about an outcome. Its summary closes with any `note`, and with its `hazard`."""

    hazard: Hazard | None
    note: str = ""

    def _table(self) -> tuple[str, dict[str, str]]:
        title, rows = self._summary()
        hazard = self.hazard and f"{self.hazard} ({HAZARDS[self.hazard]})"
        return title, rows | {
            k: text for k, text in [("note", self.note), ("hazard", hazard)] if text
        }


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Bounded(Finding):
    """A finding with a confidence interval."""

    ci_low: float
    ci_high: float
    confidence_level: float

    def _interval(self, form: Callable[[float], str] = format_ratio) -> dict[str, str]:
        label = f"{100 * self.confidence_level:g}% interval"
        return {label: f"{form(self.ci_low)} to {form(self.ci_high)}"}


def format_cutoff(cutoff: float, below: float) -> str:
    """Print a cut-off with few digits, such that the text makes the same split.

    `below` is the highest score under the cut-off. The text lies above it, and at or under
    the cut-off.

    >>> format_cutoff(1.23456, below=1.2341), format_cutoff(22.0, below=21.0)
    ('1.2345', '22')
    """
    exact = Decimal(repr(float(cutoff)))
    shortened = (Context(digits, ROUND_FLOOR).create_decimal(exact) for digits in range(4, 18))
    enough = next((number for number in shortened if float(number) > below), exact)
    return format_exactly(float(enough))


def format_exactly(number: float) -> str:
    """Print the shortest text that reads back as this very number."""
    return repr(float(number)).removesuffix(".0")
