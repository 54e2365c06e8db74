"""Time the page "Analyse your cohort" on GBSG, beside the first edition's report in that Pyodide.

Build the site first, with ``make book PYODIDE=DIR``. Each run has a new browser and no cache.
"""

import argparse
import subprocess
import time
from base64 import b64encode
from collections.abc import Callable
from statistics import median

import numpy as np
from playwright.sync_api import Page

from benchmarks.timing import show
from scripts.browser import ROOT, SITE, chromium, serve

FIRST_EDITION = "7a6b28e"
WORKER = """
const { loadPyodide } = await import(`${location.origin}/html/lite/pyodide/pyodide.mjs`);
const python = await loadPyodide();
onmessage = ({ data }) => python.runPythonAsync(data).then(postMessage, e => postMessage(`${e}`));
postMessage("ready");
"""
START = """source => new Promise(resolve => {
    const blob = new Blob([source], { type: "text/javascript" });
    window.worker = new Worker(URL.createObjectURL(blob), { type: "module" });
    worker.onmessage = resolve;
}).then(() => {})"""
RUN = """code => new Promise(resolve => {
    worker.onmessage = ({ data }) => resolve(data);
    worker.postMessage(code);
})"""
PACKAGES = """numpy scipy pandas matplotlib scikit-learn jinja2 joblib tqdm lazy-loader
charset-normalizer autograd narwhals wrapt typing-extensions ipython"""
INSTALL = """
import base64, io, os, zipfile, pyodide_js
os.environ["MPLBACKEND"] = "agg"
for name in {packages!r}:
    await pyodide_js.loadPackage(name)
zipfile.ZipFile(io.BytesIO(base64.b64decode({archive!r}))).extractall()
"installed"
"""
REPORT = """
import bhrlab as bl
options = dict(time="time", event="event", score="nodes", adjust={adjust})
bl.report(bl.load("gbsg").table, time_unit="years", **options).to_html()
"""
RULE = "nodes is 4 or more"
Mark = Callable[[str], None]


def first_edition(page: Page, site: str, adjust: list[str], mark: Mark) -> None:
    """Start Python, load the packages, and then make the report."""
    archive = subprocess.check_output(
        ["git", "archive", "--format=zip", FIRST_EDITION, "bhrlab"], cwd=ROOT
    )
    wheels = [w.name for w in SITE.glob("lite/pypi/*.whl") if not w.name.startswith("bhrlab")]
    packages = PACKAGES.split() + [f"{site}/lite/pypi/{name}" for name in wheels]
    page.goto(f"{site}/lite/pypi/")
    page.evaluate(START, WORKER)
    said = page.evaluate(RUN, INSTALL.format(packages=packages, archive=b64encode(archive)))
    assert said == "installed", said
    mark("first edition: starting Python and loading its packages")
    said = page.evaluate(RUN, REPORT.format(adjust=adjust))
    assert RULE in said, said
    mark("first edition: bl.report, with its imports and its HTML")


def the_page(page: Page, site: str, adjust: list[str], mark: Mark) -> None:
    """Open the page, take the example, and ask for the report at once."""
    page.goto(f"{site}/analyse/index.html")
    page.get_by_role("button", name="GBSG").click()
    page.locator("#choices").wait_for()
    for place in () if adjust else (0, 1):
        page.locator("[data-option=adjust] select").nth(place).select_option("")
    page.get_by_role("button", name="Make the report").click()
    page.frame_locator("#report").get_by_text(RULE).first.wait_for()
    mark("the page: from opening it to the report")


def measure(work: Callable[..., None], *arguments: object) -> dict[str, tuple[float, float]]:
    """Return each stage's CPU time, over all of the browser's processes, and its elapsed time."""
    with chromium() as browser:
        session, page, stages = browser.new_browser_cdp_session(), browser.new_page(), {}
        page.set_default_timeout(600_000)

        def clocks() -> tuple[float, float]:
            processes = session.send("SystemInfo.getProcessInfo")["processInfo"]
            return sum(process["cpuTime"] for process in processes), time.perf_counter()

        def mark(stage: str) -> None:
            readings.append(clocks())
            stages[stage] = tuple(now - then for then, now in zip(*readings[-2:], strict=True))

        readings = [clocks()]
        work(page, *arguments, mark)
    return stages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how often to alternate the two")
    parser.add_argument("--adjust", action="store_true", help="adjust for age and grade")
    given = parser.parse_args()
    with serve() as site:
        case = site, ["age", "grade"] * given.adjust
        runs = [
            measure(first_edition, *case) | measure(the_page, *case) for _ in range(given.rounds)
        ]
    rows = []
    for stage in runs[0]:
        cpu, elapsed = zip(*(run[stage] for run in runs), strict=True)
        times = {"CPU s": median(cpu), "least": min(cpu), "most": max(cpu)}
        rows.append({"stage": stage, **times, "elapsed s": median(elapsed)})
    show(rows)
    # Each round's two runs are neighbours in time, so a slow spell of the machine touches both.
    shares = np.array([np.divide(page, old) for _, old, page in map(dict.values, runs)])
    for clock, share in zip(("CPU", "elapsed"), shares.T, strict=True):
        print(f"The page over bl.report, {clock}: {median(share):.2f}; by round {share.round(2)}")


if __name__ == "__main__":
    main()
