"""Run in Pyodide while the site is built: pack a report's Python, installed and compiled.

Pyodide comes as zipped source. Unzipping and compiling that would be much of a reader's wait.
"""

import gzip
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
    # It travels in one file with its source, so the two cannot fall out of step.
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    return Path(py_compile.compile(path, dfile=name, invalidation_mode=mode)).read_bytes()


def imported(folder: Path | str) -> Iterator[Any]:
    """Yield the specification of each module that came from a source file under a folder."""
    for module in list(sys.modules.values()):
        spec = getattr(module, "__spec__", None)
        if spec and str(spec.origin).startswith(str(folder)) and spec.origin.endswith(".py"):
            yield spec


def packages() -> bytes:
    """Return a line that gives each installed file's size, and then their contents, gzipped."""
    files = {str(path): path.read_bytes() for path in PACKAGES.rglob("*") if path.is_file()}
    for spec in imported(PACKAGES):
        files[spec.cached] = bytecode(files[spec.origin], spec.origin)
    sizes = json.dumps({path: len(content) for path, content in files.items()})
    return gzip.compress(b"".join([sizes.encode(), b"\n", *files.values()]), 6, mtime=0)


def library() -> bytes:
    """Return the standard library's archive, with bytecode beside the sources that were used."""
    path = next(entry for entry in sys.path if entry.endswith(".zip"))
    content = io.BytesIO(Path(path).read_bytes())
    with zipfile.ZipFile(content, "a", zipfile.ZIP_DEFLATED) as archive:
        for origin in sorted({spec.origin for spec in imported(path)}):
            name = origin.removeprefix(f"{path}/")
            archive.writestr(f"{name}c", bytecode(archive.read(name), origin))
    return content.getvalue()


def archives() -> str:
    """Make a report, which also compiles its templates and lists the fonts. Return the files."""
    import bhrlab as bl

    table = bl.load("gbsg").table
    bl.report(table, time="time", event="event", score="nodes", cutoff=4).to_html()
    files = {"packages.bin": packages(), "library.zip": library()}
    return json.dumps({name: b64encode(content).decode() for name, content in files.items()})


archives()
