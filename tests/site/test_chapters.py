"""Run each notebook for the second and last time, with nbmake.

The build ran it in this environment. Here the instructor's copy runs at Pyodide's package versions,
with no processes or threads, and each blank is first put to the students' sealed check.
test_notebooks.py shows that no cell of the students' needs one that they lack.
"""

import json
import os
import subprocess
import sys

import nbformat
import pytest
from jupyter_cache import get_cache
from nbmake.nb_run import NotebookRun

from bhrlab.course.notebooks import BOOK, course_files
from tests.site.runs import assert_every_check_says, assert_ran_cleanly, tagged

CHAPTERS = sorted(path.name for path in BOOK.glob("*.ipynb"))
UV = [sys.executable, "-m", "uv", "--quiet"]
LIKE_A_BROWSER = """
import os, subprocess, sys, threading, zmq.utils.garbage

# This kernel, unlike Pyodide's, needs a thread of its own to send a large output.
zmq.utils.garbage.gc.start()

def refuse(error):
    def call(*arguments, **options):
        raise error
    return call

threading.Thread.start = refuse(RuntimeError("can't start new thread"))
os.fork = subprocess.Popen.__init__ = refuse(OSError("emscripten does not support processes"))
for name in [name for name in sys.modules if name.startswith("multiprocessing")]:
    del sys.modules[name]
sys.modules["_multiprocessing"] = None
"""


@pytest.fixture(scope="session")
def pyodide_kernels(lab_packages, tmp_path_factory):
    """Install the lab's own wheels and Pyodide's versions of the rest, under ordinary Python."""
    folder = tmp_path_factory.mktemp("pyodide")
    python = folder / "bin" / "python"
    # Pyodide's matplotlib has no wheel for a later Python.
    # uv fetches this one if need be. pyenv hides it unless it is asked for by name.
    older = os.environ | {"PYENV_VERSION": "3.12"}
    subprocess.check_call([*UV, "venv", "--no-project", "--python", "3.12", folder], env=older)
    wanted = [package.requirement for package in lab_packages.values() if package.requirement]
    subprocess.check_call([*UV, "pip", "install", "--python", python, "ipykernel", *wanted])
    # Pyodide's matplotlib comes with its list of fonts. Making that list takes a thread.
    subprocess.check_call([python, "-c", "import matplotlib.pyplot"])
    kernel = folder / "kernels" / "like-pyodide" / "kernel.json"
    kernel.parent.mkdir(parents=True)
    command = [str(python), "-I", "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel.write_text(json.dumps({"argv": command, "display_name": "", "language": "python"}))
    return folder


def with_students_checks(name):
    """Return the instructor's notebook, with the students' self-check just after each blank."""
    notebook = nbformat.reads(course_files(instructor=True)[name], 4)
    checks = tagged(nbformat.reads(course_files()[name], 4), "self-check")
    # A problem set has blanks, but no checks.
    for blank, check in zip(tagged(notebook, "exercise"), checks, strict=bool(checks)):
        sealed = nbformat.v4.new_code_cell(check.source, metadata={"tags": ["sealed"]})
        notebook.cells.insert(notebook.cells.index(blank) + 1, sealed)
    return notebook


@pytest.mark.parametrize("name", CHAPTERS)
def test_the_self_checks_passed_when_the_book_was_built(name, built):
    caches = built.parent.glob(".jupyter_cache/*/global.db")
    latest = get_cache(max(caches, key=lambda path: path.stat().st_mtime).parent)
    _, notebook = latest.merge_match_into_notebook(nbformat.read(BOOK / name, 4))
    assert_every_check_says("Correct", notebook)


@pytest.mark.chapters
@pytest.mark.parametrize("name", CHAPTERS)
def test_at_pyodides_versions_a_blank_is_not_yet_and_a_solution_is_correct(
    name, pyodide_kernels, tmp_path, monkeypatch
):
    monkeypatch.setenv("JUPYTER_PATH", str(pyodide_kernels))
    notebook = with_students_checks(name)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(LIKE_A_BROWSER))
    nbformat.write(notebook, tmp_path / name)
    result = NotebookRun(tmp_path / name, default_timeout=300, kernel="like-pyodide").execute()
    if result.error:
        pytest.fail(f"{result.error.summary}\n{result.error.trace}", pytrace=False)
    assert_ran_cleanly(result.nb)
    assert_every_check_says("Not yet", result.nb, "sealed")
    assert_every_check_says("Correct", result.nb)
