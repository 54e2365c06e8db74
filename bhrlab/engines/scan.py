"""Count the patients on each side of many cut-offs, and read every metric from the counts.

The plain version is this::

    for cutoff in cutoffs:
        groups = risk_groups(score, cutoff)
        row = hazard_ratio(y, groups), balanced_hazard_ratio(y, groups), logrank(y, groups), ...

Here each cut-off's counts are those of the one before plus a few patients, and a chunk of
cut-offs is solved together.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bhrlab.columns import Floats, Integers
from bhrlab.distributions import chi_square_tail
from bhrlab.engines.criteria import LogRankCriterion
from bhrlab.engines.permutation import pooled_value
from bhrlab.engines.ratios import odds_against, two_group_log_ratios
from bhrlab.metrics.separation import distance_from_everyone
from bhrlab.risk_sets import RiskSets

# Cut-offs times event times in one chunk. This bounds the memory, and keeps the work in cache.
CELLS = 60_000


class Side(NamedTuple):
    """The patients on one side of some cut-offs: a row for each cut-off, a column for each step."""

    size: Integers
    at_risk: Floats
    events: Floats
    outliving: Floats


def judge_splits(sets: RiskSets, order: Integers, sizes: Integers, sign: int) -> dict[str, Floats]:
    """Return each metric of the splits after the first `sizes` patients in `order`."""
    logrank = LogRankCriterion(sets)
    chunks = [_judge(sets, logrank, *sides[::sign]) for sides in _sides(sets, order, sizes)]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def _sides(sets: RiskSets, order: Integers, sizes: Integers) -> Iterator[tuple[Side, Side]]:
    """Yield the counts below and above a chunk of cut-offs. Each chunk overwrites the last."""
    counters = sets.unfaded.at_risk, sets.events, sets.outliving.at_risk
    everyone = np.stack([count() for count in counters])
    running, done = np.zeros_like(everyone), 0
    rows = min(max(CELLS // sets.n_events, 1), len(sizes))
    # Every chunk reuses one block, because fresh memory costs as much as the sums do.
    block = np.empty((2, rows, *everyone.shape))
    for start in range(0, len(sizes), rows):
        chunk = sizes[start : start + rows]
        below, above = block[:, : len(chunk)]
        # Each cut-off adds one slice of patients to those below the cut-off before it.
        slices = np.repeat(np.arange(len(chunk)), np.diff(chunk, prepend=done))
        patients, done = order[done : chunk[-1]], chunk[-1]
        for table, count in zip(below.swapaxes(0, 1), counters, strict=True):
            table[:] = count(None, patients, slices, len(chunk))
        # NumPy's cumsum is several times slower than this, down the rows of a wide table.
        for row in below:
            row += running
            running = row
        running = running.copy()
        np.subtract(everyone, below, out=above)
        yield Side(chunk, *below.swapaxes(0, 1)), Side(len(order) - chunk, *above.swapaxes(0, 1))


def _judge(
    sets: RiskSets, logrank: LogRankCriterion, low: Side, high: Side
) -> dict[str, Floats | Integers]:
    """Read each metric from the counts."""
    few, many = (sets.fade(side.at_risk, side.events) for side in (low, high))
    far_low = distance_from_everyone(sets.total, few, low.events)
    far_high = distance_from_everyone(sets.total, many, high.events)
    observed, odds = high.events.sum(axis=1), odds_against(many, sets.total)
    expected, total = many @ (1 / sets.total), sets.n_events
    chi_square = (
        logrank.value(observed - high.at_risk @ (1 / logrank.sets.total), high.at_risk) ** 2
    )
    ratios = {}
    for name in "hr", "bhr":
        rough = pooled_value(name, observed / total, np.clip(expected / total, 1e-9, 1 - 1e-9))
        guess = 2 * np.arctanh(np.clip(rough, -0.99, 0.99))
        beta = two_group_log_ratios(observed, odds, balanced=name == "bhr", guess=guess)
        ratios[name] = np.exp(beta)
    # At a BHR of 1 the paper's score is twice the excess, and this is half its information.
    information = (few * many) @ sets.total**-2 + total / 4
    low_share = low.size / (low.size + high.size)
    concordant = np.vecdot(high.events, low.outliving)
    comparable = concordant + np.vecdot(low.events, high.outliving)
    return {
        "n_low": low.size,
        "n_high": high.size,
        "low_share": low_share,
        **ratios,
        "logrank": chi_square,
        "sep": np.exp(low_share * far_low + (1 - low_share) * far_high),
        "group_concordance": concordant / np.where(comparable > 1e-9, comparable, np.nan),
        "pvalue_uncorrected": chi_square_tail(chi_square),
        "bhr_pvalue_paper": chi_square_tail(2 * (observed - expected) ** 2 / information),
    }
