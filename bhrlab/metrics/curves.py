"""Kaplan-Meier curves, cumulative incidence, medians and numbers at risk."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bhrlab.columns import Floats, Integers, as_numbers
from bhrlab.distributions import normal_quantile
from bhrlab.groups import as_groups
from bhrlab.outcome import Outcome, as_outcome, hazard_of, refuse, with_hazard
from bhrlab.risk_sets import number_at_risk, strata_of

Curve = dict[str, Any]


def kaplan_meier(
    y: Outcome,
    groups: ArrayLike | None = None,
    *,
    times: ArrayLike | None = None,
    confidence_level: float = 0.95,
) -> pd.DataFrame:
    """Estimate the share of each group that is still free of the event, over time.

    A competing event counts as censoring, and ``attrs["hazard"]`` then says ``"cause-specific"``.
    One minus such a curve overstates the risk: use `cumulative_incidence`.

    Parameters
    ----------
    y
        The outcome, from `surv`.
    groups
        Risk groups, or words such as a trial's arms. Without them there is one group,
        ``"everyone"``.
    times
        Read the curves at these times only. Past a group's follow-up its survival is nan,
        unless it had already reached 0.
    confidence_level
        The coverage of the pointwise band: Greenwood's variance on the log(-log) scale. The
        band is nan where survival is 0.

    Returns
    -------
    pandas.DataFrame
        The columns ``group time at_risk events censored survival ci_low ci_high``, with a row
        for time 0 and for each time at which a patient of the group leaves. With `times`, a row
        for each of those, and no ``events`` or ``censored``. If `y` has strata, each has its own
        curves, and a ``stratum`` column names it; ``y.pooled()`` gives one curve a group.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> bl.kaplan_meier(y, times=5).round(3)
          group  time  at_risk  survival  ci_low  ci_high
    0  everyone   5.0        5     0.625   0.229    0.861
    """
    table = _by_group(y, groups, partial(_columns, _survival, confidence_level, times))
    return with_hazard(table, hazard_of(as_outcome(y, need_events=False)))


def cumulative_incidence(
    y: Outcome,
    groups: ArrayLike | None = None,
    *,
    times: ArrayLike | None = None,
    confidence_level: float = 0.95,
) -> pd.DataFrame:
    """Estimate the share of each group that has had the event, allowing for competing events.

    This is Aalen and Johansen's estimate: each time adds the share still free of both events,
    times the share of those at risk who have the event then. If nothing competes, the curve and
    its band are one minus those of `kaplan_meier`.

    Parameters
    ----------
    y, groups
        The outcome, and groups if there are any.
    times
        Read the curves at these times only. Past a group's follow-up its incidence is nan,
        unless nobody was left free of both events.
    confidence_level
        The coverage of the pointwise band: the delta method's variance, as in R's ``survfit``,
        on the scale log(-log(1 - incidence)).

    Returns
    -------
    pandas.DataFrame
        The columns ``group time at_risk events competing censored incidence ci_low ci_high``,
        with rows as in `kaplan_meier`.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([1, 2, 3, 4], [2, 1, 0, 1], event_value=1, competing_value=2)
    >>> bl.cumulative_incidence(y)["incidence"].round(2).tolist()
    [0.0, 0.0, 0.25, 0.25, 0.75]
    """
    return _by_group(y, groups, partial(_columns, _incidence, confidence_level, times))


def median_survival(
    y: Outcome, groups: ArrayLike | None = None, *, confidence_level: float = 0.95
) -> pd.DataFrame:
    """Find when half of each group have had the event: ``inf`` if that time is not reached.

    The interval runs between the times at which the two edges of the curve's band reach a half, as
    in R's ``survfit`` with ``conf.type="log-log"``. If another event competes, the curve is the
    cumulative incidence.

    Returns
    -------
    pandas.DataFrame
        The columns ``median ci_low ci_high``, by group, and by stratum if `y` has strata.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([2, 3, 3, 5, 7, 8, 8, 11], [1, 1, 1, 0, 1, 1, 0, 0])
    >>> bl.median_survival(y).loc["everyone"].tolist()
    [7.0, 2.0, inf]
    """
    z, competes = normal_quantile(confidence_level), hazard_of(as_outcome(y, need_events=False))

    def medians(own: Outcome) -> Curve:
        if competes:
            curve = _incidence(own, z)
            free = [1 - curve[name] for name in ("incidence", "ci_high", "ci_low")]
        else:
            curve = _survival(own, z)
            free = [curve[name] for name in ("survival", "ci_low", "ci_high")]
        median, low, high = (_half_time(curve["time"], share) for share in free)
        return {"median": [median], "ci_low": [min(low, median)], "ci_high": [high]}

    return _indexed(_by_group(y, groups, medians))


def at_risk(y: Outcome, groups: ArrayLike | None, times: ArrayLike) -> pd.DataFrame:
    """Count each group's patients who have entered and are still followed at each of `times`.

    Examples
    --------
    >>> import bhrlab as bl
    >>> y = bl.surv([1, 1, 2, 2, 3, 3], [1, 0, 1, 0, 1, 0])
    >>> bl.at_risk(y, None, [0, 1, 2, 3]).loc["everyone"].tolist()
    [6, 6, 4, 2]
    """
    wanted = as_numbers(np.atleast_1d(times), "times", at_least=0)
    table = _by_group(y, groups, lambda own: dict(enumerate(number_at_risk(own, wanted)[:, None])))
    return _indexed(table).set_axis(pd.Index(wanted, name="time"), axis="columns")


def survival_curves(
    y: Outcome, groups: ArrayLike | None, confidence_level: float = 0.95
) -> dict[Any, Curve]:
    """Return each group's curve to draw: its incidence if events compete, or else its survival."""
    y, z = as_outcome(y, need_events=False), normal_quantile(confidence_level)
    refuse(y, "A plot of survival curves", "stratum")
    (group, labels), estimate = _numbered(y, groups), _incidence if hazard_of(y) else _survival
    parts = {label: y[group == number] for number, label in enumerate(labels)}
    return {label: estimate(own, z) | {"y": own} for label, own in parts.items()}


def incidence_by(y: Outcome, horizon: Any) -> float:
    """Return these patients' chance of the event by the horizon, or nan if that is unknown."""
    return float(_read_at(_incidence(y, z=None), np.array([horizon]))["incidence"][0])


def _numbered(y: Outcome, groups: Any) -> tuple[Integers, list[Any]]:
    if groups is None:
        return np.zeros(len(y), np.intp), ["everyone"]
    return as_groups(groups, y, at_least=1, ordered=False)


def _by_group(y: Any, groups: Any, tabulate: Callable[[Outcome], dict[Any, Any]]) -> pd.DataFrame:
    """Stack the columns that `tabulate` gives for each group's patients, within each stratum."""
    y = as_outcome(y, need_events=False)
    (group, labels), (strata, stratum) = _numbered(y, groups), strata_of(y)
    cell = group * len(strata) + stratum
    cells = np.flatnonzero(np.bincount(cell))
    parts = [tabulate(y[np.flatnonzero(cell == one)]) for one in cells]
    lengths = [len(next(iter(part.values()), [0])) for part in parts]
    group, stratum = np.divmod(cells.repeat(lengths), len(strata))
    keys = {"group": pd.Categorical.from_codes(group, labels, ordered=True)}
    keys |= {"stratum": np.take(strata, stratum)} if y.has("stratum") else {}
    return pd.DataFrame(keys | {k: np.concatenate([part[k] for part in parts]) for k in parts[0]})


def _indexed(table: pd.DataFrame) -> pd.DataFrame:
    keys = [name for name in ("group", "stratum") if name in table]
    return table.assign(group=table["group"].tolist()).set_index(keys)


def _count(y: Outcome, competing: bool) -> Curve:
    """Count who is at risk at each time, and who leaves for each reason."""
    times, row = np.unique(np.append(y["time"], 0), return_inverse=True)
    reasons = {"events": y["event"]} | ({"competing": y["competing"]} if competing else {})
    ended = {
        name: np.bincount(row[:-1][had], minlength=len(times)) for name, had in reasons.items()
    }
    censored = np.bincount(row[:-1], minlength=len(times)) - sum(ended.values())
    return {"time": times, "at_risk": number_at_risk(y, times), **ended, "censored": censored}


def _half_time(time: Floats, share: Floats) -> float:
    """Return when a falling share reaches a half. If it rests there, take the rest's middle."""
    reached, passed = time[share < 0.5 + 1e-9], time[share < 0.5 - 1e-9]
    if not len(reached):
        return np.inf
    return float(reached[0] + passed[0]) / 2 if len(passed) else float(reached[0])


def _divisor(curve: Curve) -> Floats:
    """Return the numbers at risk as floats, whose products cannot overflow. Nobody counts as 1."""
    return np.maximum(curve["at_risk"], 1.0)


def _product_limit(ended: Floats, remaining: Floats) -> tuple[Any, Floats]:
    """Return the Kaplan-Meier curve, and each time's term of Greenwood's sum."""
    # Where nobody is left, the term only ever multiplies a curve that is 0.
    return np.cumprod(1 - ended / remaining), ended / (remaining * np.maximum(remaining - ended, 1))


def _band(share: Floats, log_variance: Floats, z: float) -> tuple[Floats, Floats]:
    """Return the band of a share that is free of the event, from the variance of its logarithm."""
    with np.errstate(divide="ignore", invalid="ignore"):
        power = np.where(share > 0, np.exp(z * np.sqrt(log_variance) / -np.log(share)), np.nan)
        return share**power, share ** (1 / power)


def _survival(y: Outcome, z: float) -> Curve:
    curve = _count(y, competing=False)
    survival, greenwood = _product_limit(curve["events"], _divisor(curve))
    ci_low, ci_high = _band(survival, np.cumsum(greenwood), z)
    return curve | {"survival": survival, "ci_low": ci_low, "ci_high": ci_high}


def _incidence(y: Outcome, z: float | None) -> Curve:
    curve = _count(y, competing=True)
    events, remaining = curve["events"], _divisor(curve)
    free, greenwood = _product_limit(events + curve["competing"], remaining)
    each = np.append(1, free[:-1]) / remaining
    # Those spared the event are free of both, or had the competing one. Counted so, they are
    # exactly 0 if everyone has the event, whereas steps may add up to a hair over 1.
    spared = np.where(np.cumsum(events) > 0, free + np.cumsum(each * curve["competing"]), 1)
    curve["incidence"] = 1 - spared
    if z is None:
        return curve
    # The variance at t adds, over times s <= t, gap^2 greenwood - 2 gap cross + own, where gap is
    # the incidence between s and t. Expanding it in powers of `spared` leaves running sums.
    cross = each * events / remaining
    own = each * cross * (remaining - events)
    variance = (
        np.cumsum(spared**2 * greenwood - 2 * spared * cross + own)
        - 2 * spared * np.cumsum(spared * greenwood - cross)
        + spared**2 * np.cumsum(greenwood)
    )
    low, high = _band(spared, np.maximum(variance, 0) / np.maximum(spared**2, 1e-100), z)
    return curve | {"ci_low": 1 - high, "ci_high": 1 - low}


def _columns(estimate: Callable[..., Curve], level: float, times: Any, y: Outcome) -> Curve:
    """Return the whole of a curve, or else its values at some `times`."""
    curve = estimate(y, normal_quantile(level))
    if times is None:
        return curve
    times = as_numbers(np.atleast_1d(times), "times", at_least=0)
    return {"time": times, "at_risk": number_at_risk(y, times)} | _read_at(curve, times)


def _read_at(curve: Curve, times: Floats) -> Curve:
    row = np.searchsorted(curve["time"], times, side="right") - 1
    known = (times <= curve["time"][-1]) | (curve["censored"][-1] == 0)
    names = [name for name in ("survival", "incidence", "ci_low", "ci_high") if name in curve]
    return {name: np.where(known, curve[name][row], np.nan) for name in names}
