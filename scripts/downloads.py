"""The course as files: the wheel, the zips, and the folder that Binder and Colab open.

The problem sets' marking keys are in the instructor's zip alone, which is kept out of the site.
"""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from hatchling.builders.wheel import WheelBuilder
from jinja2 import Template

from bhrlab.course.notebooks import BOOK, course_files, without
from scripts.browser import ROOT

TEMPLATES = ROOT / "book" / "downloads"
EDITIONS = {
    "student": ("the students' notebooks", "Each exercise has a blank, and a self-check."),
    "solutions": ("notebooks with solutions", "Each exercise is followed by its solution."),
    "instructor": (
        "the instructor's notebooks",
        "They have the solutions and the problem sets' marking keys, so keep them from students.",
    ),
}
COLAB = """\
# On Colab, run this cell first. It installs bhrlab.
import sys

if "google.colab" in sys.modules:
    %pip install --quiet https://raw.githubusercontent.com/{repository}/notebooks/{wheel}"""


def edition_files(edition: str) -> dict[str, str]:
    """Return the notebooks and pages of one of the `EDITIONS`."""
    return course_files(instructor=edition != "student", keys=edition == "instructor")


def build_wheel(folder: Path) -> Path:
    """Build the wheel that the site hands out. It carries the chapters, less the marking keys."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in "bhrlab", "book":
            shutil.copytree(ROOT / name, Path(scratch, name))
        for name in "pyproject.toml", "README.md", "LICENSE", ".gitignore":
            shutil.copy(ROOT / name, scratch)
        for path in BOOK.glob("*.ipynb"):
            public = without(json.loads(path.read_bytes()), {"key"})
            Path(scratch, "book", path.name).write_text(json.dumps(public))
        (wheel,) = WheelBuilder(scratch).build(directory=str(folder), versions=["standard"])
    return Path(wheel)


def installer(edition: str, wheel: Path) -> dict[str, bytes]:
    """Return what a folder of notebooks needs in order to run on a new machine."""
    title, contents = EDITIONS[edition]
    readme = Template((TEMPLATES / "README.md").read_text("utf-8"), keep_trailing_newline=True)
    return {
        "README.md": readme.render(title=title, contents=contents).encode(),
        "requirements.txt": f"./{wheel.name}\njupyterlab>=4.2\n".encode(),
        wheel.name: wheel.read_bytes(),
    }


def build_zip(edition: str, wheel: Path, folder: Path) -> Path:
    """Pack one edition, with the wheel and a README that says how to start."""
    path = folder / f"bhrlab-{edition}.zip"
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in (edition_files(edition) | installer(edition, wheel)).items():
            archive.writestr(f"{path.stem}/{name}", content)
    return path


def write_course(folder: Path, edition: str, setup: str, metadata: Mapping[str, object]) -> None:
    """Write one edition into a new folder, with `setup` as the first cell of each notebook."""
    folder.mkdir()
    cell = {"cell_type": "code", "id": "setup", "metadata": {}, "source": setup}
    for name, text in edition_files(edition).items():
        if name.endswith(".ipynb"):
            notebook = json.loads(text)
            notebook["cells"].insert(0, cell | {"outputs": [], "execution_count": None})
            notebook["metadata"] |= metadata
            text = json.dumps(notebook)
        (folder / name).write_text(text, "utf-8")


def build_branch(repository: str, wheel: Path, folder: Path) -> None:
    """Write what the workflow pushes to the branch `notebooks`.

    Binder and Colab open files of a repository, and those in book/ hold the solutions.
    """
    write_course(folder, "student", COLAB.format(repository=repository, wheel=wheel.name), {})
    for name, content in installer("student", wheel).items():
        (folder / name).write_bytes(content)
    (folder / "runtime.txt").write_text(f"python-{(ROOT / '.python-version').read_text()}")
