"""The book's colours and line styles. No two series differ by colour alone."""

import os
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

# The palette of Okabe and Ito, which stays distinct under colour blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"
GREY, INK = "#767676", "#222222"

# In inches and points. On a phone 390 pixels wide, such text in such a figure is 9 pixels high.
WIDTH, SMALL = 5.2, 9.5

LOW: dict[str, Any] = {"color": BLUE, "linestyle": "-"}
HIGH: dict[str, Any] = {"color": VERMILION, "linestyle": (0, (4, 1.2))}
EVERYONE: dict[str, Any] = {"color": GREY, "linestyle": ":"}
HR: dict[str, Any] = {"color": INK, "linestyle": "-", "linewidth": 1.1}
BHR: dict[str, Any] = {"color": GREEN, "linestyle": "-", "linewidth": 2.6}
LOGRANK: dict[str, Any] = {"color": PURPLE, "linestyle": "--"}
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "-", "linewidth": 0.7}
LEGEND_ABOVE: dict[str, Any] = {
    "loc": "lower left",
    "bbox_to_anchor": (0, 1),
    "borderaxespad": 0.1,
    "columnspacing": 0.8,
    "handlelength": 1.5,
    "handletextpad": 0.4,
    "fontsize": SMALL,
    "frameon": False,
}

SETTINGS: dict[Any, Any] = {
    "figure.figsize": (WIDTH, 3.5),
    "figure.dpi": 110,
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "axes.prop_cycle": cycler(color=[INK, GREEN, PURPLE, ORANGE, BLUE, VERMILION]),
    "axes.formatter.min_exponent": 6,  # Write 0.001 on a log axis: an exponent is too small.
    "legend.frameon": False,
    "legend.fontsize": SMALL,
    "xtick.labelsize": SMALL,
    "ytick.labelsize": SMALL,
}


def use() -> None:
    """Give every later matplotlib figure the book's size, colours and open frame."""
    if "inline" in mpl.get_backend():
        from matplotlib_inline.backend_inline import set_matplotlib_formats

        set_matplotlib_formats("svg" if building_book() else "retina", bbox_inches=None)
    mpl.rcParams.update(SETTINGS)


def building_book() -> bool:
    """Say whether this notebook is being run to make a page of the book's site."""
    return bool(os.environ.get("BHRLAB_STATIC_SLIDERS"))


def group_styles(count: int) -> list[dict[str, Any]]:
    """Return a colour and a line style for each of `count` risk groups, lowest risk first."""
    if count == 1:
        return [{"color": INK, "linestyle": "-"}]
    colours = [PURPLE, GREEN, ORANGE, INK]
    middle = [
        {"color": colours[step % 4], "linestyle": (0, (4, 1.2) + (1, 1.2) * (step + 1))}
        for step in range(count - 2)
    ]
    return [LOW, *middle, HIGH]


def arm_styles(count: int) -> list[dict[str, Any]]:
    """Return styles for groups that have no order of risk, and so neither blue nor vermilion."""
    colours, lines = [INK, GREEN, PURPLE, ORANGE, GREY], ["-", "--", "-.", ":"]
    return [{"color": colours[arm % 5], "linestyle": lines[arm % 4]} for arm in range(count)]


def axes(ax: Axes | None, height: float | None = None) -> Axes:
    """Return the axes that were given, or else those of a new figure, `height` inches high."""
    return ax or plt.subplots(figsize=height and (WIDTH, height), layout="constrained")[1]


def ratio_axis(ax: Axes) -> None:
    """Put the y-axis of a drawn plot on a log scale, with plain tick labels and a line at 1."""
    ax.set_yscale("log")
    ax.axhline(1, **GUIDE)
    ratio_ticks(ax.yaxis)


def ratio_ticks(axis: Axis, crowding: float = 1) -> None:
    """Give a logarithmic axis round ticks with plain labels. More `crowding` leaves fewer."""
    decades = np.ptp(np.log10(axis.get_view_interval()))
    busy = decades * crowding
    steps = [1] if busy > 3 else [1, 2, 5] if busy > 0.8 else [1, 1.5, 2, 3, 4, 5, 7]
    few = MaxNLocator(round(5 / crowding**0.5))
    axis.set_major_locator(LogLocator(subs=steps) if decades > 0.35 else few)
    plain_ticks(axis)


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis with 0.1 and 10, and not with powers."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def plain(text: object) -> str:
    """Escape a user's text so that matplotlib does not read it as mathematics."""
    return str(text).replace("$", r"\$")


def named_legend(ax: Axes, handles: Sequence[Any], names: Sequence[str], **look: Any) -> None:
    """Add a legend of users' names. Before 3.10, matplotlib would drop one that starts with _."""
    legend = ax.legend(handles, [""] * len(names), **look)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
