import csv
import re
import shutil
import subprocess
import sys
from base64 import b64decode
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import bhrlab as bl
from bhrlab.analysis import study
from bhrlab.show import report

GBSG = bl.load("gbsg").table
FIRST, SECOND = GBSG[::4], GBSG[1::4]


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    monkeypatch.setattr(study, "RESAMPLES", 30)
    monkeypatch.setattr(study, "LAMBDAS", 5)
    monkeypatch.setattr(report, "POSITIONS", 3)


def make(table=FIRST, **options):
    defaults = {"time": "time", "event": "event", "permutations": 19, "progress": False}
    return bl.report(table, **defaults | options)


def sections(page):
    parts = re.findall(r'<section id="(\w+)">(.*?)</section>', page, re.DOTALL)
    return {name: " ".join(unescape(re.sub("<[^>]*>", " ", body)).split()) for name, body in parts}


def test_the_page_opens_with_the_verdict_and_sets_corrected_beside_optimistic_figures():
    result = make(score="nodes", adjust="age", validate=SECOND)
    text, figures = sections(result.to_html()), result.to_dict()
    order = ["verdict", "patients", "groups", "cutoff", "models", "validation", "model", "methods"]
    assert list(text) == order and text["verdict"].startswith(figures["verdict"])
    assert f"HR, adjusted {figures['hr']:.2f} {figures['hr_corrected']:.2f}" in text["groups"]
    assert f"HR, unadjusted {figures['unadjusted']['hr']:.2f}" in text["groups"]
    assert "As found (optimistic) Corrected" in text["groups"] and "95%" not in text["groups"]
    assert "Uncorrected" not in text["cutoff"] and "95% interval" in text["validation"]
    assert f"The seed was 0, and the software was bhrlab {bl.__version__}" in text["methods"]


def test_a_score_fitted_here_has_no_test_or_interval_anywhere_on_the_page():
    naive = re.compile(r"p = |p-value</th>|95%|Uncorrected|χ|Log-rank|opacity: 0.13")
    options = {"score": "nodes", "cutoff": 4, "adjust": "age"}
    assert len(set(naive.findall(make(**options).to_html()))) == 4
    assert naive.findall(make(**options, fitted_here=True).to_html()) == []


def test_the_page_holds_no_identifier_or_path(tmp_path):
    path = tmp_path / "ward-seven.csv"
    FIRST.assign(id=[f"NHS{row}" for row in FIRST.index]).to_csv(path, index=False)
    result = make(path, markers=["nodes", "pgr"], output=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8") + str(result.to_dict())
    assert not re.search(f"NHS|ward-seven|{tmp_path.name}", page)
    assert f"nodes {result.to_dict()['weights']['nodes']:.6g}" in sections(page)["model"]
    with pytest.raises(ValueError, match="is an input"):
        result.save(path)


@pytest.mark.parametrize("name", ["HLA-A", "IL 6", "$x_1$", "{{7*7}}", "<b>x</b>"])
def test_column_names_come_through_unchanged(name):
    table = FIRST.rename(columns={"nodes": name, "time": f"{name} t"})
    text = sections(make(table, time=f"{name} t", score=name, cutoff=4).to_html())
    assert f"high risk if {name} is 4" in text["verdict"] and f"{name} t" in text["groups"]


def test_an_empty_model_and_an_empty_validation_group_still_make_a_page():
    empty = sections(make(FIRST.assign(a=1, b=1), markers="a,b").to_html())
    assert "The model is empty" in empty["model"] and "no groups to model" in empty["models"]
    shifted = sections(make(score="nodes", cutoff=4, validate=SECOND.assign(nodes=9)).to_html())
    assert "low: 0, high: 172" in shifted["verdict"] and "BHR" not in shifted["validation"]


def test_competing_events_are_drawn_as_incidence():
    status = np.where(FIRST["age"] > 65, 2, FIRST["event"])
    result = make(FIRST.assign(event=status), score="nodes", event_value=1, competing_value=2)
    page = result.to_html()
    assert "Cumulative incidence at" in page and "Cause-specific ratio" in page
    assert "Share free of" not in page and "Survival" not in page


def test_in_a_notebook_the_page_is_sealed_in_a_frame():
    shown = make(score="nodes", cutoff=4)._repr_html_()
    assert re.findall(r"</?\w+", shown) == ["<iframe", "</iframe"]


def test_yes_no_and_coded_adjusters_are_counted():
    table = FIRST.assign(oedema=np.select([FIRST["age"] > 70, FIRST["age"] > 65], [1, 0.5], 0))
    rows = make(table, score="nodes", cutoff=4, adjust="oedema,age").to_dict()["characteristics"]
    counts = pd.crosstab(table["oedema"], table["nodes"] >= 4).astype(str).to_numpy().tolist()
    assert [rows[f"oedema: {code}"] for code in ("0", "0.5", "1")] == counts
    assert "age, median (quartiles)" in rows


def test_the_axes_name_the_outcome_and_keep_the_units_capitals():
    options = {"time_unit": "days after R-CHOP", "outcome_name": "Progression-free survival"}
    page = make(score="nodes", cutoff=4, **options).to_html()
    assert page.count(">Days after R-CHOP</text>") == page.count(">Progression-free survival<") > 0


def test_the_page_names_the_sheet_and_lists_each_line_left_out(tmp_path):
    table = FIRST.reset_index(drop=True)
    table = table.assign(nodes=table["nodes"].mask(table.index.isin([3, 10])))
    table.to_excel(tmp_path / "book.xlsx", sheet_name="Cohort <b>", index=False)
    text = sections(make(tmp_path / "book.xlsx", score="nodes", cutoff=4).to_html())["patients"]
    assert "the sheet “Cohort <b>”" in text and "missing score: 2 lines Lines 5, 12." in text


@pytest.mark.parametrize(
    "options",
    [
        {"score": "pgr", "cutoff": 20.5, "direction": "lower"},
        {"score": "pgr", "adjust": "nodes"},
        {"score": "nodes", "cutoff": 4, "strata": "grade"},
        {"markers": "nodes,pgr,age"},
    ],
)
def test_the_slider_opens_at_the_tables_groups_and_ratios(options):
    result = make(**options)
    found, text = result.to_dict(), sections(result.to_html())["cutoff"]
    low, high = (group["patients"] for group in found["groups"])
    assert f"Low risk {low} High risk {high} HR {found['hr']:.2f} BHR {found['bhr']:.2f}" in text
    assert "cutoff" not in options or f"Cut-off {options['cutoff']} " in text


def test_a_horizon_that_nobody_reaches_still_makes_a_page_without_risks():
    page = make(score="nodes", cutoff=4, horizon=99).to_html()
    assert "Survival at time 99 unknown unknown" in sections(page)["groups"]
    assert "figure-risk" not in page and "The rule's risk" not in page


def test_three_groups_get_the_risk_curve_but_no_two_group_slider():
    page = make(score="nodes", cutoff=[2, 6]).to_html()
    assert "figure-risk.svg" in page and "bhrlab-slider " not in page


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A report whose names look like formulas, its page, and the folder of its files."""
    words = {1: "=1+1", 2: "@SUM(A1)", 3: "-2+3"}
    tables = (
        part.assign(**{"=cmd": part["grade"].map(words)}).rename(columns={"nodes": "+x"})
        for part in (GBSG[::2], GBSG[1::2])
    )
    options = {"score": "+x", "cutoff": 4, "adjust": "=cmd", "outcome_name": "Relapse-free share"}
    folder = tmp_path_factory.mktemp("paper") / "new"
    result = make(next(tables), validate=next(tables), **options)
    result.save_figures(folder)
    return result.to_html(), folder


def test_each_figure_and_table_has_a_download_that_is_the_exported_file(exported):
    page, folder = exported
    links = dict(re.findall(r'download="(.*?)" href="data:.*?;base64,(.*?)"', page))
    assert len(links) == page.count("<figure>") + page.count("<table")
    assert {path.name for path in folder.iterdir() if path.suffix in (".svg", ".csv")} == set(links)
    assert all(b64decode(links[name]) == (folder / name).read_bytes() for name in links)
    drawn = {path.stem for path in folder.glob("*.svg")}
    assert {"figure-risk", "figure-validation-calibration", "figure-validation-decision"} < drawn
    assert all({path.stem for path in folder.glob(f"*.{kind}")} == drawn for kind in ("pdf", "png"))


def test_no_exported_cell_can_become_a_formula(exported):
    tables = [
        csv.reader(path.read_text("utf-8-sig").splitlines()) for path in exported[1].glob("*.csv")
    ]
    cells = [cell for table in tables for row in table for cell in row]
    assert "'=cmd: =1+1" in cells
    assert all(np.isfinite(float(cell)) for cell in cells if cell.startswith(tuple("=+-@")))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("rsvg-convert -f svg figure-survival.svg", "<path"),
        ("pdftotext figure-survival.pdf -", "Relapse-free share"),
        ("pdftoppm -png -r 20 figure-risk.pdf", "PNG"),
        ("identify -units PixelsPerInch -format %m,%x figure-survival.png", "PNG,300"),
    ],
)
def test_independent_programs_open_the_figures(exported, command, expected):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    done = subprocess.run(command.split(), cwd=exported[1], capture_output=True, check=True)
    assert expected.encode() in done.stdout and not done.stderr


def test_the_text_of_an_svg_is_text(exported):
    drawing = ElementTree.parse(exported[1] / "figure-survival.svg")
    assert "Relapse-free share" in [text.text for text in drawing.findall(".//{*}text")]


def test_figures_never_replace_an_input(tmp_path):
    FIRST.to_csv(path := tmp_path / "table-patients.csv", index=False)
    with pytest.raises(ValueError, match="is an input"):
        make(path, score="nodes", cutoff=4).save_figures(tmp_path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_report_on_one_score_loads_no_library_that_it_does_not_need():
    code = (
        "import sys, bhrlab as bl; t = bl.load('gbsg').table[::8]; bl.report(t, time='time', "
        "event='event', score='nodes', adjust='age', cutoff=4).to_html();"
        "print(*{'lifelines', 'scipy', 'sklearn', 'ipywidgets'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
