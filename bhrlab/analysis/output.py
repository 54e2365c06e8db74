"""Writing a result without harming any other file."""

import os
from collections.abc import Iterable
from pathlib import Path

from bhrlab.data.rows import FilePath
from bhrlab.options import Refusal

HTML = ".html", ".htm"


def writable(
    path: FilePath, inputs: Iterable[Path], suffixes: tuple[str, ...], option: str = "output"
) -> Path:
    """Return where a file would go, after following links, unless it must not go there.

    With no `suffixes` it is a folder, which need not exist yet.
    """
    target = Path(path).expanduser().resolve()
    if target.exists() and any(other.exists() and target.samefile(other) for other in inputs):
        fault = "it is an input. Choose another name"
    elif target.exists() and not (target.is_file() if suffixes else target.is_dir()):
        fault = "it is a folder or a device. Name a file" if suffixes else "it is not a folder"
    elif suffixes and target.suffix.lower() not in suffixes:
        fault = f"`{option}` must name a file that ends in {suffixes[0]}"
        fault += ". For the figures, use `figures`" * (suffixes == HTML)
    elif not os.access(target if target.is_dir() else target.parent, os.W_OK):
        fault = "its folder is missing or read-only"
    else:
        return target
    raise Refusal(f"Cannot write {path}: {fault}.", option)


def write_whole(target: Path, content: str | bytes) -> None:
    """Replace an earlier file only by a whole one."""
    draft = target.with_name(f".bhrlab-{os.getpid()}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(target)
    except OSError as error:
        raise ValueError(f"Cannot write {target}: {str(error.strerror).lower()}.") from None
    finally:
        draft.unlink(missing_ok=True)
