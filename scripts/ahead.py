"""Run in Pyodide while the site is built: pack the bytecode of a report's modules and templates.

Pyodide comes as source, and compiling that is much of a reader's wait. Each file carries the
hash of its source, so Python ignores any that no longer fits.
"""

import io
import json
import py_compile
import site
import sys
import tempfile
import zipfile
from base64 import b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PACKAGES = Path(site.getsitepackages()[0])


def bytecode(source: bytes, name: str) -> bytes:
    (path := Path(tempfile.gettempdir(), "source.py")).write_bytes(source)
    checked = py_compile.PycInvalidationMode.CHECKED_HASH
    return Path(py_compile.compile(path, dfile=name, invalidation_mode=checked)).read_bytes()


def imported(folder: Path | str) -> Iterator[Any]:
    """Yield the specification of each module that came from a source file under a folder."""
    for module in list(sys.modules.values()):
        spec = getattr(module, "__spec__", None)
        if spec and str(spec.origin).startswith(str(folder)) and spec.origin.endswith(".py"):
            yield spec


def packages() -> dict[str, bytes]:
    return {
        str(Path(spec.cached).relative_to(PACKAGES)): bytecode(
            Path(spec.origin).read_bytes(), spec.origin
        )
        for spec in imported(PACKAGES)
    }


def library() -> dict[str, bytes]:
    """Return the standard library's archive, with bytecode beside the sources that were used."""
    path = next(entry for entry in sys.path if entry.endswith(".zip"))
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    used = {spec.origin.removeprefix(f"{path}/") for spec in imported(path)}
    return files | {f"{name}c": bytecode(files[name], f"{path}/{name}") for name in used}


def written(pattern: str) -> dict[str, bytes]:
    return {str(path.relative_to(PACKAGES)): path.read_bytes() for path in PACKAGES.glob(pattern)}


def packed(files: dict[str, bytes]) -> str:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in sorted(files):
            archive.writestr(name, files[name])
    return b64encode(content.getvalue()).decode()


def archives() -> str:
    """Make a report, and return the zip files of what that needed."""
    import bhrlab as bl

    table = bl.load("gbsg").table
    bl.report(table, time="time", event="event", score="nodes", cutoff=4).to_html()
    # The list of fonts that comes with matplotlib is out of date, so it has just made a new one.
    fonts, templates = written("matplotlib/fontlist*.json"), written(".templates/*")
    parts = {"bytecode": packages() | templates, "library": library(), "fonts": fonts}
    return json.dumps({name: packed(files) for name, files in parts.items()})


archives()
