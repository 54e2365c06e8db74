"""The exact best split of a score, by branch and bound.

The plain version is this::

    values = [sign * criterion(score >= cutoff) for cutoff in allowed for sign in signs]
    best = max(values)

Fitting every split costs patients times event times. But "does any split in this block beat the
best so far?" can be answered with one running sum: each criterion depends on the numbers at risk
through a concave or convex function, which a straight line bounds. Blocks that cannot win are
dropped, and the others are divided at their most promising split, until none is left.
Several scores for the same patients are searched together, one in each row. A single score with
few distinct values is quicker done the plain way.
"""

from typing import NamedTuple

import numpy as np

from bhrlab.columns import Booleans, Floats, Integers
from bhrlab.engines.criteria import Criterion

SIGNS = {"higher": [1], "lower": [-1], "either": [1, -1]}
TIE = 1e-9
# Up to this many splits times events, fitting them all costs less than bounding them.
FEW = 20_000


class Splits(NamedTuple):
    """For each row: the patients below the split, its sign (see `SIGNS`) and its value.

    A row with no usable split has ``size`` 0.
    """

    size: Integers
    sign: Integers
    value: Floats


class Blocks(NamedTuple):
    """Runs of splits, strictly between the sizes `start` and `stop`.

    `first` and `last` count the patients at risk below those two ends, at each step.
    """

    row: Integers
    sign: Integers
    start: Integers
    stop: Integers
    first: Floats
    last: Floats

    def take(self, keep: Booleans) -> "Blocks":
        """Return some of the blocks."""
        return Blocks._make(field[keep] for field in self)

    def divide(self, middle: Integers, exposed: Floats) -> "Blocks":
        """Cut each block in two at the size `middle`, and drop the halves that hold no split."""
        lower = self._replace(stop=middle, last=exposed)
        upper = self._replace(start=middle, first=exposed)
        halves = Blocks._make(map(np.concatenate, zip(lower, upper, strict=True)))
        return halves.take(halves.stop - halves.start > 1)


def best_splits(criterion: Criterion, order: Integers, allowed: Booleans, direction: str) -> Splits:
    """Find the best allowed split of each row. Among equals, the lowest cut-off wins.

    Each row of `order` lists the patients by rising score, and ``allowed[row, i]`` permits a
    split after the first i + 1 of them.
    """
    # The criteria describe the lower scores, so their values change sign throughout.
    search = _Search(criterion, order, allowed)
    if len(order) == 1 and 0 < search.allowed.sum() * search.sets.n_events <= FEW:
        return search.fit_all(SIGNS[direction])
    blocks, middle = search.start(SIGNS[direction])
    best = np.full(len(order), -np.inf)
    tried = []
    while len(middle):
        exposed = blocks.first + search.at_risk(blocks, middle)
        value = -blocks.sign * criterion.value(search.gain[blocks.row, middle - 1], exposed)
        np.maximum.at(best, blocks.row, value)
        tried.append((blocks.row, middle, blocks.sign, value))
        blocks, middle = search.promising(blocks.divide(middle, exposed), best - TIE)

    found = Splits(np.zeros(len(order), np.intp), np.full(len(order), 1), best)
    if tried:
        row, size, sign, value = map(np.concatenate, zip(*tried, strict=True))
        ranked = np.lexsort([-sign, size, value < best[row] - TIE, row])
        winner = ranked[np.unique(row[ranked], return_index=True)[1]]
        found.size[row[winner]], found.sign[row[winner]] = size[winner], sign[winner]
    return found


class _Search:
    """The arrays that stay fixed during one search."""

    def __init__(self, criterion: Criterion, order: Integers, allowed: Booleans) -> None:
        self.criterion, self.sets, self.order = criterion, criterion.sets, order
        self.gain = np.cumsum(criterion.gain[order], axis=1)
        self.allowed = np.zeros(order.shape, bool)
        self.allowed[:, :-1] = allowed & criterion.defined(order)
        first, last = self.sets.runs()
        if (first == last).any():
            # Moving a patient who is at risk at no event changes nothing: try the first only.
            counted = np.cumsum((last > first)[order], axis=1)
            highest = np.maximum.accumulate(np.where(self.allowed, counted, -1), axis=1)
            self.allowed &= np.diff(highest, prepend=-1) > 0

    def fit_all(self, signs: list[int]) -> Splits:
        """Find the best split of the only row by fitting every one."""
        size = np.flatnonzero(self.allowed[0]) + 1
        slices = np.arange(len(size)).repeat(np.diff(size, prepend=0))
        exposed = self.sets.at_risk(None, self.order[0, : size[-1]], slices, len(size)).cumsum(0)
        value = -np.outer(self.criterion.value(self.gain[0, size - 1], exposed), signs)
        split, side = np.divmod([np.argmax(value >= value.max() - TIE)], len(signs))
        return Splits(size[split], np.take(signs, side), value[split, side])

    def start(self, signs: list[int]) -> tuple[Blocks, Integers]:
        """Return one block for each row and sign, and the split with the most excess events."""
        rows = np.flatnonzero(self.allowed.any(axis=1))
        excess = np.cumsum((self.sets.expected() - self.sets.event)[self.order], axis=1)
        middle = [np.where(self.allowed, sign * excess, -np.inf).argmax(1)[rows] for sign in signs]
        row, sign = np.tile(rows, len(signs)), np.repeat(signs, len(rows))
        everyone = np.tile(self.sets.total, (len(row), 1))
        start, stop = np.zeros_like(row), np.full_like(row, self.order.shape[1])
        return Blocks(row, sign, start, stop, 0 * everyone, everyone), np.concatenate(middle) + 1

    def at_risk(self, blocks: Blocks, stop: Integers) -> Floats:
        """Count the patients at risk between each block's start and `stop`."""
        position, block, _ = self._spell_out(blocks, stop)
        return self.sets.at_risk(None, self.order.take(position), block, len(stop))

    def promising(self, blocks: Blocks, level: Floats) -> tuple[Blocks, Integers]:
        """Return the blocks that may hold a split above `level`, and where to divide each."""
        if not len(blocks.row):
            return blocks, blocks.row
        position, block, offsets = self._spell_out(blocks, blocks.stop - 1)
        target = -blocks.sign * level[blocks.row]
        # The chord is a bound while the level is positive. Below 0, the tangent is.
        last = np.where(level[blocks.row, None] >= 0, blocks.last, blocks.first)
        height, slope = self.criterion.line(target, blocks.first, last)
        rise = self.sets.accumulate(slope, self.order.take(position), block)
        line = np.cumsum(rise)
        line += (height + rise[offsets] - line[offsets])[block]
        margin = self.criterion.margin(target[block], self.gain.take(position), line)
        bound = np.where(self.allowed.take(position), -blocks.sign[block] * margin, -np.inf)
        keep = np.maximum.reduceat(bound, offsets) >= 0
        appeal = bound
        if (level[blocks.row] < 0).any():
            # A tangent flatters the far end of its block most, so divide near the centre instead.
            centre = offsets + (blocks.stop - blocks.start) // 2
            nearness = np.where(bound > -np.inf, -abs(np.arange(len(block)) - centre[block]), bound)
            appeal = np.where(level[blocks.row][block] < 0, nearness, bound)
        peaks = np.flatnonzero(appeal == np.maximum.reduceat(appeal, offsets)[block])
        middle = blocks.start + 1 + peaks[np.searchsorted(peaks, offsets)] - offsets
        return blocks.take(keep), middle[keep]

    def _spell_out(self, blocks: Blocks, stop: Integers) -> tuple[Integers, Integers, Integers]:
        """List the positions from each start to `stop`, their blocks, and where each begins."""
        lengths = stop - blocks.start
        offsets = np.cumsum(lengths) - lengths
        shift = blocks.row * self.order.shape[1] + blocks.start - offsets
        position = np.arange(lengths.sum()) + np.repeat(shift, lengths)
        return position, np.repeat(np.arange(len(lengths)), lengths), offsets
