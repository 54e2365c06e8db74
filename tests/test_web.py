"""The Python behind the page "Analyse your cohort", run as the page runs it."""

import io
import json
import shlex
import shutil
import subprocess
import sys
from base64 import b64decode
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
import xlwt

from bhrlab import cli, web

FAULTS = Path(__file__).with_name("faults")
FORM = {"data": ["cohort.csv"], "time": ["months"], "event": ["status"], "score": ["marker"]}


def ask(request, form):
    return json.loads(web.answer(request, json.dumps(form)))


@pytest.fixture(autouse=True)
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"months": range(1, 41), "status": ["Dead", "-1", "Dead", "Dead"] * 10})
    table["marker"] = [(7 * row) % 11 - row / 4 for row in range(40)]
    table.to_csv("cohort.csv", index=False)
    return table


def test_a_preview_gives_cells_as_typed_the_lines_left_out_and_each_status_with_its_count():
    Path("a.csv").write_text("Title\n\nt;s\n1,5;2\n2;1\n3;\n4;2,0\n5;NA\n6;9\n")
    table = ask("preview", {"data": ["a.csv"], "missing": ["s=9"]})
    assert (table["columns"], table["count"]) == (["t", "s"], 6)
    assert table["rows"][:2] == [["4", "1,5", "2"], ["5", "2", "1"]] and len(table["rows"]) == 5
    assert table["left_out"] == {"above the column names": [1]}
    statuses = {one["value"]: (one["n"], one["gap"]) for one in dict(table["statuses"])["s"]}
    assert statuses == {"1": (1, False), "2": (2, False)} | dict.fromkeys(
        ["", "NA", "9"], (1, True)
    )


def test_a_column_of_many_values_is_not_offered_as_a_status():
    assert [name for name, _ in ask("preview", {"data": FORM["data"]})["statuses"]] == ["status"]


@pytest.mark.parametrize("path", sorted(FAULTS.iterdir()), ids=lambda path: path.name)
def test_an_awkward_file_gives_a_preview_or_a_refusal_with_its_field(path):
    reply = ask("preview", {"data": [shutil.copy(path, path.name)]})
    assert reply.get("rows") or reply["option"] in ("data", "sheet")


def test_the_command_that_is_shown_writes_the_same_page_rule_and_figures(cohort):
    cohort.rename(columns={"marker": "-it's $(a, b)"}).to_csv("my cohort.csv", index=False)
    form = FORM | {"data": ["my cohort.csv"], "score": ["-it's $(a, b)"], "cutoff": ["-1e-3"]}
    form |= {"event_value": ["Dead"], "censored_value": ["-1", ""], "id": [""], "horizon": ["12"]}
    form |= {"fitted_here": [], "direction": ["lower"], "seed": ["3"], "decimal": ["."]}
    reply = ask("analyse", form)
    archive = ZipFile(io.BytesIO(b64decode(ask("figures", form)["zip"])))
    assert cli.main(shlex.split(reply["command"])[1:]) == 0
    assert Path("report.html").read_text("utf-8") == reply["page"]
    assert Path("rule.json").read_text("utf-8") == reply["rule"]
    written = {path.as_posix(): path.read_bytes() for path in Path("figures").iterdir()}
    assert written and written == {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(
    ("change", "option", "words"),
    [
        ({}, "event_value", "--event-value"),
        ({"seed": ["1.5"]}, "seed", "--seed must be a number"),
        ({"event_value": ["Dead"], "cutoff": ["99"]}, "cutoff", "A risk group is empty"),
        ({"horizon": ["-1"]}, "horizon", "horizon"),
        ({"adjust": ["marker"]}, "adjust", "both --adjust and --score"),
        ({"validate": ["absent.csv"]}, "validate", "absent.csv"),
    ],
)
def test_a_refusal_is_the_commands_and_names_its_field(change, option, words):
    reply = ask("analyse", FORM | change)
    assert reply["option"] == option and words in reply["refusal"]


def test_a_file_that_changes_under_the_same_name_is_analysed_afresh(cohort):
    form = FORM | {"event_value": ["Dead"], "cutoff": ["0"]}
    first = ask("analyse", form)["rule"]
    cohort[:30].to_csv("cohort.csv", index=False)
    assert ask("analyse", form)["rule"] != first


def test_a_package_is_asked_for_only_when_a_files_contents_or_the_analysis_need_it(cohort):
    cohort.to_excel("new.xlsx")
    book = xlwt.Workbook()
    book.add_sheet("a")
    book.save("old.csv")
    assert ask("packages", FORM) == []
    assert ask("packages", FORM | {"validate": ["new.xlsx"]}) == ["openpyxl"]
    assert ask("packages", {"data": ["old.csv"], "markers": ["a"]}) == ["scikit-learn", "xlrd"]


def test_a_preview_and_one_score_import_none_of_what_the_page_has_not_loaded():
    form = json.dumps(FORM | {"event_value": ["Dead"], "permutations": ["99"]})
    code = f"""
import sys
from bhrlab.web import answer
assert "rows" in answer("preview", '{{"data": ["cohort.csv"]}}')
print(*{{"scipy", "matplotlib", "jinja2", "joblib", "tqdm"}} & set(sys.modules))
assert '"page"' in answer("analyse", {form!r})
print(*{{"sklearn", "lifelines", "ipywidgets", "openpyxl", "scipy"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
