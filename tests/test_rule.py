import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bhrlab as bl
from bhrlab.cli import main

# Stored by release 0.2.0. Every later release must read it, so never edit it.
VERSION_1 = Path(__file__).with_name("reference") / "rule-version-1.json"
SAVED = json.loads(VERSION_1.read_text())
NEW = (
    "site;note;grade;nodes;score\n"
    "Leeds;=1+1;1;2;a\nYORK;007;3;4,0;b\nHull;;2;1;c\nLeeds;;4;1;d\nLeeds;;1;;e\nLeeds;;1;many;f\n"
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("new.csv").write_text(NEW)


def apply(rule, data="new.csv", output="out.csv"):
    return main(["apply", str(rule), data, "-o", output])


def test_version_1_gives_the_values_worked_by_hand_and_a_reason_for_each_gap(capsys):
    assert apply(VERSION_1) == 0
    said = capsys.readouterr().out
    assert "3 of 6 rows were scored" in said and "Group low: 2\nGroup high: 1" in said
    out = pd.read_csv("out.csv", dtype={"note": str})
    # 0.25 × 2 + 0, 0.25 × 4 + 1, and 0.25 × 1 + 0.5; the cut-off is 2.
    assert out["score"][:3].tolist() == [0.5, 2, 0.75]
    assert out["group"].fillna("").tolist() == ["low", "high", "low", "", "", ""]
    risks = 1 - np.exp([-0.2 * np.exp(0.8 * (0.5 - 1)), -0.4 * np.exp(0.8 * (2 - 1))])
    assert out["risk"].dropna().tolist() == pytest.approx(risks.tolist())
    assert out["reason"][2:].tolist() == [
        "its stratum has no baseline risk",
        "grade is not one of the rule's categories",
        "nodes is missing",
        "nodes is not a number",
    ]
    assert out["note"][:2].tolist() == ["'=1+1", "007"] and out["score (given)"][0] == "a"


def test_a_limit_gets_a_group_only_if_it_lies_on_one_side_of_the_cutoff():
    table = pd.DataFrame({"crp": ["<5", "<3", "≤5", "<6", ">5", ">4", 5]})
    groups = bl.Rule({"crp": 1.0}, (5.0,)).assign(table)
    assert groups.codes.tolist() == [0, 0, -1, -1, 1, -1, 1]
    single = pd.DataFrame({"x": np.float32([0.7])})
    assert list(bl.Rule({"x": 1.0}, (0.7,)).assign(single)) == ["high"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VERSION_1.read_text()[:-20], "damaged"),
        ("[1]", "damaged"),
        ("{}", "lacks 'format'"),
        (json.dumps(SAVED | {"version": 2}), "version 2, needs a newer"),
        (json.dumps(SAVED | {"weights": {}}), "no weights"),
        (json.dumps(SAVED | {"weights": {"nodes": "__import__('os')"}}), "damaged"),
        (json.dumps(SAVED | {"cutoffs": [3, 2]}), "rising order"),
        (json.dumps(SAVED | {"cutoffs": [float("nan")]}), "damaged"),
        (json.dumps(SAVED | {"cutoffs": []}), "damaged"),
        (json.dumps(SAVED | {"direction": "up"}), "direction"),
        (json.dumps(SAVED | {"risk": SAVED["risk"] | {"baseline": {"all": -1}}}), "baseline"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_damaged_or_newer_rule_is_refused_with_its_cause(capsys, text, cause):
    Path("rule.json").write_text(text)
    assert apply("rule.json") == 2 and cause in capsys.readouterr().err
    assert not Path("out.csv").exists()


def test_a_blank_line_among_the_values_of_one_column_keeps_its_place():
    Path("rule.json").write_text(bl.Rule({"nodes": 1.0}, (4,)).to_json())
    Path("new.csv").write_text("nodes\n1\n\n7\n\n")
    assert apply("rule.json") == 0
    out = pd.read_csv("out.csv", keep_default_na=False)
    assert out["group"].tolist() == ["low", "", "high"] and out["reason"][1] == "nodes is missing"


def test_apply_replaces_only_its_own_earlier_output():
    Path("master.csv").write_text("precious")
    outputs = "out.csv", "out.csv", "master.csv", "new.csv", "out.xlsx"
    assert [apply(VERSION_1, output=output) for output in outputs] == [0, 0, 2, 2, 2]
    assert (Path("master.csv").read_text(), Path("new.csv").read_text()) == ("precious", NEW)


@pytest.mark.parametrize(
    "options",
    [
        "--score nodes --cutoff 2 4 --strata grade",
        "--score grade --categorical grade=3",
        "--markers nodes pgr age --permutations 19 --jobs 1",
    ],
)
def test_a_saved_rule_gives_exactly_the_validation_reports_groups_and_risks(monkeypatch, options):
    table = bl.load("gbsg").table
    table[::2].to_csv("first.csv", index=False)
    table[1::2].to_csv("second.csv", index=False)
    table[1::2][["pgr", "grade", "age", "nodes"]].to_excel("no_outcome.xlsx", index=False)
    reports, report = [], bl.report
    monkeypatch.setattr(bl, "report", lambda **k: reports.append(report(**k)) or reports[0])
    command = "report first.csv --time time --event event --validate second.csv --json --quiet"
    assert main(f"{command} {options} --save-rule rule.json".split()) == 0
    assert apply("rule.json", "no_outcome.xlsx") == 0
    out = pd.read_csv("out.csv", dtype={"group": str}, float_precision="round_trip")
    seen = reports[0].analysis.validation
    expected = zip(seen.assigned, seen.risk, strict=True)
    assert sorted(zip(out["group"], out["risk"], strict=True)) == sorted(expected)
    assert (
        out["risk"].between(0, 1).all() and Path("rule.json").read_text() == reports[0].rule_json()
    )
