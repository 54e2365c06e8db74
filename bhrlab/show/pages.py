"""The HTML templates. Whatever is put into them is escaped unless marked as safe."""

import os
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined

# A folder for the compiled templates. The site's build fills one for the browser.
COMPILED = os.environ.get("BHRLAB_TEMPLATES")
TEMPLATES = Environment(
    loader=PackageLoader("bhrlab.show"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    bytecode_cache=FileSystemBytecodeCache(COMPILED) if COMPILED else None,
)


def macros(name: str) -> Any:
    """Return the macros of one template, to be called like functions."""
    return TEMPLATES.get_template(f"{name}.html").module
