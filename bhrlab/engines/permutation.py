"""A p-value that allows for the search: repeat the search on shuffled scores.

The plain version is this::

    observed = best_value(score)
    null = [best_value(shuffled(score)) for _ in range(count)]
    pvalue = (1 + sum(value >= observed for value in null)) / (1 + count)

An exact search for each shuffle would be slow. Replacing a group's share of the patients at risk,
which changes over time, by its share of all expected events gives each criterion a closed form
in two running sums. Applied alike to the real and the shuffled scores, that is a valid test.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bhrlab.checks import check_count
from bhrlab.columns import Booleans, Floats, Integers, Seed
from bhrlab.engines.exact import SIGNS, TIE
from bhrlab.repeat import repeat
from bhrlab.risk_sets import RiskSets, Shuffler

Shares = NDArray[np.complex128]

# Patients times shuffles: in one array that stays in the processor's cache, and in one task.
BATCH, TASK = 16_000, 4_000_000


class PermutationTest:
    """The test of one criterion and direction, on one cohort's outcomes."""

    def __init__(self, sets: RiskSets, criterion: str, direction: str) -> None:
        self.criterion, self.signs = criterion, SIGNS[direction]
        expected = (sets.unfaded if criterion == "logrank" else sets).expected()
        # As one complex number, a patient's observed and expected events are shuffled and summed
        # in a single pass.
        self.shares = (sets.event + 1j * expected) / sets.n_events

    def statistic(self, order: Integers, allowed: Booleans) -> Floats:
        """Return the best value over the allowed splits of each row of `order`."""
        return self._best(self.shares[order], allowed, np.empty((6, *order.shape)))

    def null(
        self,
        allowed: Booleans,
        n_permutations: int,
        rng: Seed,
        n_jobs: int | None = None,
        progress: bool = True,
        within: tuple[Integers, Floats] | None = None,
    ) -> Floats:
        """Return the statistics of shuffled scores that have these allowed splits.

        `within` gives each patient's block and score, if scores may move only inside blocks.
        """
        check_count("n_permutations", n_permutations, at_least=1)
        counts = _portions(n_permutations, TASK // len(self.shares))
        tasks = list(zip(counts, np.random.default_rng(rng).spawn(len(counts)), strict=True))
        # Sorted, so that the order of the cohort's rows does not change the draws.
        shares, blocks = np.sort(self.shares), None
        if within is not None and within[0].any():
            block, score = within
            order = np.lexsort([self.shares.imag, self.shares.real, block, score])
            shares, blocks = self.shares[order], block[order]
        work = partial(self._shuffle, Shuffler(shares, blocks), allowed)
        return np.concatenate(
            repeat(work, tasks, label="Permuting", n_jobs=n_jobs, progress=progress)
        )

    def _shuffle(
        self,
        shuffler: Shuffler,
        allowed: Booleans,
        task: tuple[int, np.random.Generator],
    ) -> Floats:
        count, rng = task
        portions, best = _portions(count, BATCH // len(self.shares)), []
        # Every batch reuses this memory, because fresh pages would cost as much as the sums do.
        batch = np.empty((portions[0], len(self.shares)), complex)
        scratch = np.empty((6, *batch.shape))
        for rows in portions:
            dealt = shuffler.deal(rng, out=batch[:rows])
            best.append(self._best(dealt, allowed, scratch[:, :rows]))
        return np.concatenate(best)

    def _best(self, shares: Shares, allowed: Booleans, scratch: Floats) -> Floats:
        running = np.cumsum(shares, axis=1, out=shares)
        if allowed.ndim == 1 and allowed.mean() < 0.5:  # Ties leave few splits worth judging.
            running, allowed = running.compress(np.append(allowed, True), axis=1), allowed[allowed]
            scratch = np.empty((6, *running.shape))
        observed, expected = scratch[:2]
        observed[:] = running.real
        np.clip(running.imag, 1e-9, 1 - 1e-9, out=expected)
        # These are the lower scores' values, so the higher scores' are their negatives.
        value = pooled_value(self.criterion, observed, expected, scratch[2:])[:, :-1]
        if self.signs[1:]:
            np.abs(value, out=value)
        else:
            value *= -self.signs[0]
        if not allowed.all():
            value += np.where(allowed, 0, -np.inf)
        return value.max(axis=1, initial=-np.inf)


def pooled_value(
    criterion: str, observed: Floats, expected: Floats, scratch: Floats | None = None
) -> Floats:
    """Approximate a criterion from a group's shares of the observed and the expected events.

    The value is 0 for no effect, and changes sign when the groups swap. For a ratio r it is
    (r - 1) / (r + 1), which ranks splits as log r does; for the log-rank test, a multiple of z.
    It is worked out in `scratch`, four arrays of the same shape.
    """
    excess, first, second, third = np.empty((4, *observed.shape)) if scratch is None else scratch
    np.subtract(observed, expected, out=excess)
    if criterion == "logrank":
        np.multiply(expected, np.subtract(1, expected, out=first), out=first)
        return np.divide(excess, np.sqrt(first, out=first), out=excess)
    if criterion == "hr":
        finite = (observed > 1e-9) & (observed < 1 - 1e-9)
        return finite * excess / (observed + expected - 2 * observed * expected)
    # In u = (r - 1) / (r + 1) the BHR's score equation is tilt u^2 + 2 middle u = excess, where
    # tilt = expected - 1/2 and middle = 1/2 - tilt^2 - tilt excess.
    tilt = np.subtract(expected, 0.5, out=first)
    product = np.multiply(tilt, excess, out=second)
    middle = np.subtract(0.5, np.add(np.square(tilt, out=first), product, out=first), out=first)
    root = np.sqrt(np.add(product, np.square(middle, out=third), out=second), out=second)
    return np.divide(excess, np.add(middle, root, out=first), out=excess)


def permutation_pvalue(statistic: Floats, null: Floats, *, stopped: bool = False) -> Floats:
    """Return (1 + draws at least as large) / (1 + draws), or their plain share if `stopped`."""
    # Equal statistics differ in their last digits when their terms were added in another order.
    as_large = len(null) - np.searchsorted(np.sort(null), statistic - TIE)
    return (as_large + (not stopped)) / (len(null) + (not stopped))


def sequential_test(
    draw: Callable[[int], Floats], statistic: Floats, *, most: int, enough: int, first: int
) -> tuple[Floats, Floats]:
    """Draw until `enough` match the largest statistic, or `most` are drawn. Return p and the draws.

    A weak result is then dismissed quickly, and its p-value is still valid (Besag and Clifford,
    1991). ``draw(count)`` gives more draws, `first` of them to begin with.
    """
    null = np.empty(0)
    while len(null) < most:
        null = np.append(null, draw(min(max(first, len(null) // 2), most - len(null))))
        matches = np.flatnonzero(null >= statistic.max() - TIE)
        if len(matches) >= enough:
            null = null[: matches[enough - 1] + 1]
            return permutation_pvalue(statistic, null, stopped=True), null
    return permutation_pvalue(statistic, null), null


def _portions(total: int, most: int) -> list[int]:
    most = max(most, 1)
    return [min(most, total - start) for start in range(0, total, most)]
