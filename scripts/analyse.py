"""Build the page on which a reader analyses her own cohort, with Python running in her browser."""

import json
import os
import shutil
from base64 import b64decode, b64encode
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from jinja2 import FileSystemLoader
from playwright.sync_api import Error, Page

import bhrlab as bl
from bhrlab.cli import DEMO
from bhrlab.data.rows import MAX_MB
from bhrlab.options import OPTIONS, flag
from bhrlab.show.pages import TEMPLATES
from scripts.browser import ROOT, chromium, find_chromium, serve
from scripts.lab import CDN

SOURCES = ROOT / "book" / "analyse"
# What one score in a CSV file fetches, uncompressed. A test holds it to the runtime.
MEGABYTES = 45
# The lab's wheels that the page may need, each with those that it needs in turn.
WHEELS = {"bhrlab": [], "openpyxl": ["et-xmlfile"], "et-xmlfile": []}
# The rows of the last chapter's table.
ORIGINS = {
    "published": "It and its cut-offs were published before",
    "fixed": "It was fixed, and the cut-off is open",
    "markers": "You have many markers and no score yet",
    "fitted": "You fitted it to these outcomes, or picked it as the best of several",
}
EXAMPLES = {
    "gbsg": {
        "title": "Breast cancer (GBSG)",
        "origin": "fixed",
        "options": DEMO | {"score": "nodes", "adjust": ["age", "grade"]},
        "meanings": {"1": "event_value", "0": "censored_value"},
    },
    "mgus2": {
        "title": "Competing risks (MGUS)",
        "origin": "fixed",
        "options": {"time": "months", "event": "status", "time_unit": "months", "score": "m_spike"},
        "meanings": {
            "progression": "event_value",
            "censored": "censored_value",
            "death": "competing_value",
        },
    },
}
# Added to the report in its frame, which can then be as tall as the report and need not scroll.
FIT = """
const fit = () => parent.postMessage(document.documentElement.offsetHeight + 1, "*");
new ResizeObserver(fit).observe(document.documentElement);
fit();
"""
# Added to the worker by the build and the tests. A reader's worker runs no code that it is sent.
DOOR = """
self.evaluate = async (code, packages) => {
  enqueue(() => install([...ANALYSIS, ...packages]));
  await queue;
  return python.runPython(code);
};"""


def security_policy(runtime: str) -> str:
    """Let the page, its worker and the report reach only this site and the runtime's folder."""
    sources = f"'self' {runtime}" if urlsplit(runtime).netloc else "'self'"
    inline = TEMPLATES.get_template("slider.js").render(), FIT
    hashes = (f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'" for text in inline)
    directives = {
        "default-src": "'none'",
        "connect-src": sources,
        "script-src": f"{sources} 'wasm-unsafe-eval' {' '.join(hashes)}",
        # Only a worker made from a blob inherits this policy.
        "worker-src": "blob:",
        "style-src": "'self' 'unsafe-inline'",
        "img-src": "data:",
        "form-action": "'none'",
        "base-uri": "'none'",
    }
    return "; ".join(f"{name} {value}" for name, value in directives.items())


def write_page(site: Path) -> None:
    """Write the page. It shares the lab's wheels and runtime, and uses what has been compiled."""
    output, local = site / "analyse", (site / "lite" / "pyodide").exists()
    runtime = "../lite/pyodide/" if local else CDN.removesuffix("pyodide.js")
    wheels = []
    for name, depends in WHEELS.items():
        (wheel,) = (site / "lite" / "pypi").glob(f"{name.replace('-', '_')}-*.whl")
        wheels.append({"name": name, "depends": depends, "address": f"../lite/pypi/{wheel.name}"})
    compiled = (output / "library.zip").exists()
    settings = {
        "runtime": runtime,
        "library": "library.zip" if compiled else f"{runtime}python_stdlib.zip",
        "packed": compiled and "packages.bin",
        "wheels": wheels,
        "megabytes": MEGABYTES,
        "limit": MAX_MB * 10**6,
        "fit": FIT,
        "examples": {
            f"{name}.csv": example | {"text": bl.load(name).table.to_csv(index=False)}
            for name, example in EXAMPLES.items()
        },
    }
    template = TEMPLATES.overlay(loader=FileSystemLoader(SOURCES)).get_template("index.html")
    page = template.render(
        settings=settings,
        policy=security_policy(runtime),
        origin=urlsplit(runtime).netloc or "this site",
        origins=ORIGINS,
        options=OPTIONS,
        flag=flag,
    )
    shutil.copytree(SOURCES, output, ignore=shutil.ignore_patterns("worker.js"), dirs_exist_ok=True)
    (output / "index.html").write_text(page, "utf-8")


def run_in_worker(page: Page, code: str, packages: Sequence[str] = ()) -> Any:
    """Run code in the Python of a page that has just opened, and return its last expression."""
    page.evaluate("door => document.getElementById('worker').append(door)", DOOR)
    page.locator("[data-example]").first.click()
    page.locator("#choices:visible, #news .fault:visible").wait_for(timeout=600_000)
    if not page.workers:
        raise Error(page.inner_text("#news"))
    return page.workers[0].evaluate("given => self.evaluate(...given)", [code, list(packages)])


def build_analyse(site: Path) -> None:
    """Add the page to a site that has its lab. If its Python can be run here, compile ahead."""
    shutil.rmtree(site / "analyse", ignore_errors=True)
    write_page(site)
    if find_chromium() and (
        (site / "lite" / "pyodide").exists() or os.environ.get("BHRLAB_ONLINE")
    ):
        with chromium() as browser, serve(site) as address:
            page = browser.new_page()
            page.goto(f"{address}/analyse/index.html")
            archives = run_in_worker(page, Path(__file__).with_name("ahead.py").read_text("utf-8"))
        for name, content in json.loads(archives).items():
            (site / "analyse" / name).write_bytes(b64decode(content))
        write_page(site)
