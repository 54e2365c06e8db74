"""The report: one self-contained HTML page, and its figures and tables as files."""

import platform
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bhrlab import __version__
from bhrlab.analysis import study
from bhrlab.analysis.comparison import ratios_at
from bhrlab.analysis.evidence import Evidence
from bhrlab.analysis.output import HTML, writable, write_whole
from bhrlab.analysis.verdict import bookkeeping, summary, verdict, vocabulary
from bhrlab.columns import Floats
from bhrlab.cutoffs.scan import scan_cutoffs
from bhrlab.data.rows import FilePath
from bhrlab.groups import Direction
from bhrlab.messages import listing
from bhrlab.show import cutoff_slider, style
from bhrlab.show.effects import plot_risk
from bhrlab.show.exhibits import Exhibits
from bhrlab.show.pages import TEMPLATES
from bhrlab.show.risk import plot_calibration, plot_decision_curve
from bhrlab.show.survival import plot_survival

POSITIONS = 25
FRAME = (
    '<iframe title="Risk group report" sandbox="allow-scripts allow-downloads" srcdoc="{{ page }}" '
    'style="width:100%;height:42rem;border:1px solid #888;background:#fff"></iframe>'
)
# The page must look the same whatever style the notebook around it has set.
LOOK: Any = ["default", style.SETTINGS]


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` returns. In a notebook it shows itself, in a frame of its own."""

    analysis: study.Analysis
    _inputs: list[Path] = field(default_factory=list)

    def __repr__(self) -> str:
        return "\n\n".join([*verdict(self.analysis), *bookkeeping(self.analysis)])

    def _repr_html_(self) -> str:
        return TEMPLATES.from_string(FRAME).render(page=self.to_html())

    def to_dict(self) -> dict[str, Any]:
        """Return the figures that ``bhrlab report --json`` prints."""
        return summary(self.analysis)

    def to_html(self) -> str:
        """Return the page. It needs no other file, and holds no identifier or path."""
        with matplotlib.style.context(LOOK):
            return _page(self.analysis, Exhibits())

    def save(self, path: FilePath) -> None:
        """Write the page. An earlier file is replaced only by a whole one, and never an input."""
        write_whole(writable(path, self._inputs, HTML), self.to_html())

    def save_figures(self, folder: FilePath) -> list[Path]:
        """Write each figure of the page as SVG, PDF and PNG, and each table as CSV.

        The folder is made if need be. The files' names begin with ``figure-`` or ``table-``, and
        are returned. Text in an SVG or a PDF can still be edited, and a PNG has 300 dots an inch.
        """
        exhibits, folder = Exhibits(), writable(folder, self._inputs, (), "figures")
        with matplotlib.style.context(LOOK):
            _page(self.analysis, exhibits)
            files = exhibits.files()
        folder.mkdir(exist_ok=True)
        targets = [writable(folder / name, self._inputs, (name[-4:],), "figures") for name in files]
        for target, content in zip(targets, files.values(), strict=True):
            write_whole(target, content)
        return sorted(targets)

    def rule_json(self) -> str:
        """Return the frozen rule, as the text of the file that `load_rule` reads."""
        return self.analysis.rule.to_json()


def _page(analysis: study.Analysis, exhibits: Exhibits) -> str:
    figures = _figures(analysis)
    slider = _slider(analysis, figures)
    libraries = ["numpy", "pandas"] + ["scipy", "scikit-learn"] * (analysis.plan.mode == "lasso")
    versions = {"bhrlab": __version__, "Python": platform.python_version()}
    name = "{}".format if analysis.rule.categories else lambda name: f"{name.capitalize()} risk"
    return TEMPLATES.get_template("report.html").render(
        vocabulary(analysis),
        verdict=verdict(analysis),
        figures=figures,
        slider=slider,
        exhibits=exhibits,
        versions=versions | {library: version(library) for library in libraries},
        study=study,
        codes=lambda values: listing(np.ravel(values)),
        group_names=lambda cohort: [name(group.name) for group in cohort.groups],
    )


def _figures(analysis: study.Analysis) -> dict[str, Figure]:
    """Draw each still figure, under the name by which the page asks for it."""
    plan, horizon = analysis.plan, analysis.horizon
    cohort, later = analysis.cohort, analysis.validation
    figures: dict[str, Figure] = {}

    def axes(name: str, height: float = 3.5) -> Axes:
        figures[name] = Figure((style.WIDTH, height))
        return figures[name].subplots()

    for name, part in ("survival", cohort), ("validation-survival", later):
        if part:
            y, groups = part.rows.y.pooled(), part.assigned if part.comparable else None
            ax = axes(name, 3.4 + 0.2 * len(part.groups))
            plot_survival(y, groups, bands=part.tested, ax=ax, **_labels(analysis))
    # A rule lacks risks if none can be estimated, as when nobody is followed to the horizon.
    if analysis.rule.risk and cohort.score_models:
        lasso = plan.mode == "lasso"
        plot_risk(
            cohort.rows.y.pooled(),
            cohort.score,
            horizon,
            groups=None if lasso else cohort.assigned,
            bands=plan.mode == "prespecified",
            xlabel="Percentile of the held-out score" if lasso else plan.columns.features[0],
            ylabel=f"Risk by {vocabulary(analysis)['when'](horizon)}",
            ax=axes("risk"),
        )
    if later and later.risk is not None:
        y = later.rows.y.pooled()
        plot_calibration(y, later.risk, horizon, ax=axes("validation-calibration", 4))
        choices: dict[str, Any] = {"the rule's risks": later.risk}
        if later.comparable and len(later.groups) == 2:
            choices["the high-risk group"] = later.assigned
        plot_decision_curve(y, choices, horizon, ax=axes("validation-decision"))
    return figures


def _labels(analysis: study.Analysis) -> dict[str, Any]:
    plan = analysis.plan
    unit = plan.time_unit[:1].upper() + plan.time_unit[1:]
    return {"xlabel": unit or plan.columns.time, "ylabel": plan.outcome_name or None}


def _scan(cohort: Evidence, score: Floats, start: float, direction: Direction) -> pd.DataFrame:
    """Return the ratios at every cut-off; adjusted ones, which take a fit each, only at a few."""
    y, adjust = cohort.rows.y, cohort.rows.known
    if adjust is None:
        return scan_cutoffs(y, score, direction=direction)
    distinct = np.unique(score)
    spaced = np.quantile(distinct[1:], np.linspace(0, 1, POSITIONS - 1), method="nearest")
    stops = np.union1d(spaced, [distinct[0], distinct[distinct >= start][0]])
    coarse = stops[np.searchsorted(stops, score, side="right") - 1]
    scan = scan_cutoffs(y, coarse, direction=direction)
    scan[["hr", "bhr"]] = ratios_at(y, score, scan["cutoff"].tolist(), direction, adjust)
    return scan


def _slider(analysis: study.Analysis, figures: dict[str, Figure]) -> str:
    """Return a slider that opens at the page's own two groups, and add its profile to `figures`."""
    cohort, rule = analysis.cohort, analysis.rule
    if len(cohort.groups) > 2 or rule.categories or np.isnan(cohort.hr):
        return ""
    y, score, direction = cohort.rows.y, cohort.score, rule.direction
    if cohort.margin is None:
        start, label = rule.cutoffs[0], "Cut-off"
    else:
        score, start, label = cohort.margin, 0, "Shift of the cut-offs, in percentiles"
    scan = _scan(cohort, score, start, direction)
    slider = cutoff_slider.cutoff_slider(scan, score, start, label, POSITIONS)
    curves = cutoff_slider.curves_figure(y, until=None, **_labels(analysis))
    figures["profile"] = cutoff_slider.profiles_figure(scan, cutoff_slider.RATIOS, direction)
    both = curves, figures["profile"]
    return cutoff_slider.cutoff_frames(y, score, direction, scan, slider, both).to_html()
