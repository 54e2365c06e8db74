"""The result of a search: cut-offs frozen as a rule for new patients."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd
from numpy.typing import ArrayLike

from bhrlab.engines.criteria import NAMES
from bhrlab.groups import LABELS, Direction, risk_groups
from bhrlab.results import Finding, format_pvalue, format_ratio

# With fewer permutations than this, no p-value can reach the level.
LEVEL, FEWEST_PERMUTATIONS = 0.05, 19
# The title names the criterion in full. A row's label must leave room for its text on a phone.
ROW_LABELS = {"bhr": "BHR", "hr": "HR", "logrank": "log-rank"}


@dataclass(frozen=True, repr=False)
class CutoffSearch(Finding):
    """The best cut-off or cut-offs of a score, as a rule that can be applied to new patients.

    Attributes
    ----------
    cutoffs : tuple of float
        The lowest score of each group but the lowest-scoring one, rising.
    direction : str
        ``"higher"`` or ``"lower"``: which scores carry the higher risk.
    criterion : str
        ``"bhr"``, ``"hr"`` or ``"logrank"``.
    value : float
        The criterion at the cut-off, high risk against low; for the log-rank, chi-square. It is
        optimistic, because these same patients chose the cut-off. With three groups it is the sum
        of (O - E)^2 / E, which lies a little below the statistic of `logrank`.
    pvalue : float or None
        Corrected for the search. None unless the score was declared prespecified.
    sizes, events : tuple of int
        The patients and the events in each group, lowest risk first.
    searched : tuple of float
        The lowest and the highest cut-off that `min_share` allowed.
    printed : tuple of str
        The cut-offs as text, with enough digits to give the same split.
    hazard : str or None
        ``"cause-specific"`` or ``"subdistribution"``; None if no event competes.
    adjusted : bool
        Whether `value` and `pvalue` are about what the score adds to known factors.
    grid : int or None
        How many cut-offs were paired up, if there were too many to try them all.
    pairs : pandas.DataFrame or None
        With three groups, a row for each pair of cut-offs tried: ``lower upper low_share
        high_share logrank ordered``. `plot_cutoff_map` draws it.
    """

    cutoffs: tuple[float, ...]
    direction: Direction
    criterion: str
    value: float
    pvalue: float | None
    sizes: tuple[int, ...]
    events: tuple[int, ...]
    searched: tuple[float, float]
    min_share: float
    n_permutations: int
    printed: tuple[str, ...]
    against_direction: bool
    adjusted: bool
    grid: int | None
    pairs: pd.DataFrame | None = field(compare=False)

    def assign(self, score: ArrayLike) -> pd.Categorical:
        """Put patients into risk groups by this rule. The cut-off is never refitted."""
        return risk_groups(score, self.cutoffs, direction=self.direction)

    @property
    def rule(self) -> str:
        """The rule in words."""
        return describe_rule(self.printed, self.direction)

    @property
    def supported(self) -> bool | None:
        """Whether the data support a cut-off at the 5% level; None if that was not tested."""
        if self.against_direction:
            return False
        if self.pvalue is None or self.n_permutations < FEWEST_PERMUTATIONS:
            return None
        return self.pvalue <= LEVEL

    def _summary(self) -> tuple[str, dict[str, str]]:
        rows, three = {}, len(self.cutoffs) == 2
        if self.against_direction and three:
            rows["verdict"] = "these data support no three groups: no pair puts them in order"
        elif self.supported is False:
            rows["verdict"] = "these data support no cut-off: " + (
                f"{self.direction} scores do worse at none of them"
                if self.against_direction
                else "shuffled scores often do as well"
            )
        rows["rule"] = self.rule
        rows["p-value"] = (
            "none. If the score was fixed without these outcomes, pass prespecified=True; if it "
            "was fitted to them, use cross_validate_groups or another cohort"
            if self.pvalue is None
            else f"{format_pvalue(self.pvalue)}, corrected for the search "
            f"({self.n_permutations} permutations)"
        )
        adjusted = "adjusted " * self.adjusted
        label = adjusted + ROW_LABELS[self.criterion]
        rows[label] = f"{format_ratio(self.value)} (optimistic: it was maximised)"
        rows["patients"] = f"{_counts(self.sizes)}; events: {_counts(self.events)}"
        limit = f"{100 * self.min_share:g}% of patients" if self.min_share else "one patient"
        rows["searched"] = (
            "{:.6g} to {:.6g}".format(*self.searched) + f" (at least {limit} a group)"
        )
        if self.grid:
            rows["grid"] = f"only {self.grid} cut-offs, evenly spaced in rank, were paired up"
        if three and self.supported:
            rows["note"] = "the p-value sets three groups against one, not against two"
        title = (
            f"Best {'two cut-offs' if three else 'cut-off'} by {adjusted}{NAMES[self.criterion]}"
        )
        return title, rows


def describe_rule(cutoffs: Sequence[str], direction: Direction, score: str = "the score") -> str:
    """Put printed cut-offs into words."""
    top, bottom = f"{cutoffs[-1]} or more", f"below {cutoffs[0]}"
    high, low = (top, bottom) if direction == "higher" else (bottom, top)
    rest = f", low risk if it is {low}" if len(cutoffs) > 1 else ""
    return f"high risk if {score} is {high}{rest}"


def _counts(counts: tuple[int, ...]) -> str:
    names = LABELS[len(counts)]
    return ", ".join(f"{count} {name} risk" for count, name in zip(counts, names, strict=True))
