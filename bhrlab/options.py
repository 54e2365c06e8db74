"""The commands' options, and refusals that name the option which mends them. Loads no NumPy."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# The options by group and then by keyword, and the commands. Each file explains its fields.
GROUPS, COMMANDS = (
    tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))
    for name in ("options.toml", "commands.toml")
)
OPTIONS = {name: option for group in GROUPS.values() for name, option in group.items()}
MENTION = re.compile(f"`({'|'.join(OPTIONS)})`")


class Refusal(ValueError):
    """Bad input. `option` can mend it: by default the first that the message has in backticks.

    >>> Refusal("Say which marks the event with `event_value`.").option
    'event_value'
    """

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option or next(iter(MENTION.findall(message)), None)


@contextmanager
def concerning(option: str, prefix: str = "") -> Iterator[None]:
    """Blame `option` for any bad input within that does not name another."""
    try:
        yield
    except ValueError as error:
        own = getattr(error, "option", None)
        raise Refusal(f"{prefix}{error}", own or option) from None


def flag(name: str) -> str:
    """Return an option's name on the command line."""
    return str(OPTIONS[name].get("flags", ["--" + name.replace("_", "-")])[-1])


def with_flags(error: Exception) -> str:
    """Word an error as the command does: on one line, with its options spelt as flags."""
    return MENTION.sub(lambda mention: flag(mention[1]), " ".join(str(error).splitlines()))
