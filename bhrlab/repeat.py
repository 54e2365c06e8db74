"""Repeated work: deal it into folds, run it through joblib, and show its progress."""

from collections.abc import Callable, Sequence

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

from bhrlab.columns import Integers, Seed


class _Bar(tqdm):
    # Otherwise tqdm starts a thread, and warns in the browser, which has none.
    monitor_interval = 0


def deal_folds(labels: np.ndarray, count: int, rng: Seed) -> Integers:
    """Return each patient's fold, dealing them like cards, one label after the other.

    Unlike scikit-learn's ``StratifiedKFold``, this also serves for three events in ten folds.
    """
    order = np.random.default_rng(rng).permutation(len(labels))
    return np.argsort(order[np.argsort(labels[order], kind="stable")]) % count


def repeat[Task, Answer](
    work: Callable[[Task], Answer],
    tasks: Sequence[Task],
    *,
    label: str,
    n_jobs: int | None = None,
    progress: bool = True,
) -> list[Answer]:
    """Return ``work(task)`` for each task, in order. The bar appears after two seconds.

    A task that draws random numbers must carry its own generator, so that the answers do not
    depend on `n_jobs`.
    """
    if len(tasks) == 1:
        return [work(tasks[0])]
    answers = Parallel(n_jobs, return_as="generator")(delayed(work)(task) for task in tasks)
    return list(_Bar(answers, label, len(tasks), leave=False, delay=2, disable=not progress))
