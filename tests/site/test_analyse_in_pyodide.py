"""The page "Analyse your cohort" with real Python in the browser: see `python_page`."""

import json
import shlex
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from bhrlab import cli
from scripts.analyse import MEGABYTES, run_in_worker
from scripts.lab import CDN
from tests.site import analysing as her

pytestmark = [pytest.mark.browser, pytest.mark.pyodide]
# Counts of pairs, and products of numbers at risk, pass 2**31 in a cohort of this size.
STATISTICS = """
import json
import numpy as np, pandas as pd, bhrlab as bl

rng = np.random.default_rng(0)
score, age, centre = rng.normal(size=(3, 80_000))
failure, end = rng.exponential(np.exp(-0.5 * score - 0.3 * age)), rng.exponential(1, 80_000)
time, event = np.minimum(failure, end).round(3) + 0.001, failure <= end
y, X = bl.surv(time, event), pd.DataFrame({"score": score, "age": age})
curve = bl.kaplan_meier(y)
model = bl.CoxRegression().fit(X, bl.surv(time, event, strata=centre > 0))
few = slice(200)
found = bl.best_cutoff(
    y[few], score[few] + 3 * centre[few], adjust=X[["age"]][few], prespecified=True,
    n_permutations=199, rng=0)
results = {
    "concordance": bl.concordance(y, score),
    "bands": curve[["at_risk", "survival", "ci_low", "ci_high"]],
    "cox": model.summary(),
    "cut-off": [*found.cutoffs, found.value, found.pvalue],
    "risk": bl.assess_risk(y, 1 - np.exp(-0.5 * np.exp(0.5 * score)), 0.5).summary(),
}
results = {name: np.asarray(value, float).tolist() for name, value in results.items()}
json.dumps(results | {"bits": np.iinfo(np.intp).bits})
"""


@pytest.fixture
def page(python_page, site):
    python_page.goto(f"{site}/analyse/index.html")
    return python_page


def fetches(page):
    """Start to list the addresses that the page and its worker ask for."""
    asked = []
    page.on("request", lambda r: r.url.startswith("http") and asked.append(r))
    return asked


def words(path):
    """Return all that a report says, in its text and in its figures, but for the versions."""
    report = BeautifulSoup(path.read_text("utf-8"), "html.parser")
    return [text for text in report.stripped_strings if "Python 3." not in text]


def test_a_workbook_becomes_the_commands_report_and_nothing_leaves(
    page, site, tmp_path, monkeypatch
):
    asked = fetches(page)
    her.choose_file(page, her.write_cohort(tmp_path / "our clinic.xlsx"))
    her.choose_columns(page)
    page.select_option("#adjust", "Age")
    page.set_input_files("#validate", her.write_cohort(tmp_path / "other.csv", slice(200, None)))
    her.make_report(page)
    names = "the report", "the frozen rule", "its figures and tables"
    report, rule, figures = (her.download(page, her.button(page, f"Download {n}")) for n in names)

    monkeypatch.chdir(tmp_path)
    assert cli.main(shlex.split(page.text_content("#command"))[1:]) == 0
    assert words(report) == words(Path("report.html"))
    ours, theirs = (
        json.loads(path.read_bytes(), parse_float=lambda text: f"{float(text):.8g}")
        for path in (rule, Path("rule.json"))
    )
    assert ours == theirs
    with ZipFile(figures) as archive:
        assert sorted(archive.namelist()) == sorted(p.as_posix() for p in Path("figures").iterdir())
        for table in Path("figures").glob("*.csv"):
            assert archive.read(table.as_posix()) == table.read_bytes()

    own = f"{site}/lite/", f"{site}/analyse/", CDN.removesuffix("pyodide.js")
    assert asked and all(r.method == "GET" and r.url.startswith(own) for r in asked)
    assert [r.url for r in asked if "?" in r.url or not r.response().ok] == []
    assert not any(page.evaluate(her.STORED))


def test_the_page_survives_mishaps_and_loads_only_what_it_needs(page, tmp_path):
    asked = fetches(page)
    for content in b"", b"\x89PNG\r\n\x1a\n" + bytes(range(256)):
        page.set_input_files("#data", {"name": "scipy.py", "mimeType": "", "buffer": content})
        refusal = page.locator("#refusal")
        expect(refusal).to_contain_text("Cannot read scipy.py", timeout=300_000)
    her.choose_file(page, cohort := her.write_cohort(tmp_path / "cohort.csv"))
    her.choose_columns(page, "It and its cut-offs")
    page.fill("#cutoff", "4")
    expect(her.make_report(page).locator("#verdict")).to_contain_text("Nodes is 4 or more")
    unneeded = "scipy", "scikit", "lifelines", "ipy", "openpyxl", "xlrd", "fonttools"
    assert [r.url for r in asked if any(name in r.url for name in unneeded)] == []
    assert 0.7 < sum(r.sizes()["responseBodySize"] for r in asked) / (MEGABYTES * 1e6) < 1.1

    # By keyboard, since a click straight after a scroll can land where the report's frame was.
    page.get_by_label("It was fixed").press("Space")
    page.get_by_text("More options").press("Enter")
    page.fill("#permutations", "9999999")
    her.button(page, "Make the report").click()
    expect(page.locator("#doing")).to_contain_text("%, about", timeout=300_000)
    her.button(page, "Cancel").click()
    expect(page.locator("#cancelled")).to_be_visible()

    page.fill("#permutations", "19")
    page.get_by_label("You have many markers").check()
    page.fill("#markers", "Nodes")
    page.get_by_label("Markers, number 2").fill("Pg*")
    expect(her.make_report(page).locator("h1")).to_contain_text("a lasso score of 2 markers")

    page.reload()
    expect(page.locator("#table")).to_be_hidden()
    her.choose_file(page, cohort)
    expect(page.locator("#time")).to_have_value("")


def test_statistics_in_32_bits_equal_those_of_ordinary_python(page):
    found = json.loads(run_in_worker(page, STATISTICS, ["scikit-learn"]))
    exec(STATISTICS, desktop := {})
    assert found.pop("bits") == 32 and found.keys() == desktop["results"].keys()
    for name, values in found.items():
        np.testing.assert_allclose(values, desktop["results"][name], 1e-7, 1e-12, err_msg=name)
