"""The ``bhrlab`` command: arguments in, one call, output."""

import argparse
import json
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import bhrlab as bl
from bhrlab.options import COMMANDS, GROUPS, OPTIONS, Refusal, flag, with_flags

BAD_INPUT, INTERRUPTED = 2, 130
DEMO = {"time": "time", "event": "event", "time_unit": "years"}
TYPES = {"NUMBER": float, "N": int}


class Parser(argparse.ArgumentParser):
    """Reports a mistake in one line, without the whole usage above it."""

    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT, f"{self.prog}: {message}. See {self.prog} --help.\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    parser = Parser(prog="bhrlab", description="Risk groups and the balanced hazard ratio.")
    parser.add_argument("--version", action="version", version=f"bhrlab {bl.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, run in {"report": run_report, "apply": run_apply, "notebooks": run_notebooks}.items():
        about = dict(COMMANDS[name])
        own, groups = about.pop("options", {}), about.pop("groups", GROUPS)
        command = commands.add_parser(name, **about)
        command.set_defaults(run=run)
        add_options(command, own)
        for title in groups:
            add_options(command.add_argument_group(title), GROUPS[title])
    options = vars(parser.parse_args(argv))
    try:
        options.pop("run")(**options)
    except (ValueError, OSError) as error:
        print(f"bhrlab: {with_flags(error)}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def add_options(parser: Any, options: dict[str, dict[str, Any]]) -> None:
    """Declare options. One that is not given keeps the library's default."""
    for name, option in options.items():
        how = {key: option[key] for key in option.keys() & {"help", "nargs", "choices", "required"}}
        how |= {"default": argparse.SUPPRESS}
        if "sets" in option:
            how |= {"action": "store_const", "const": option["sets"]}
        else:
            how |= {"metavar": option.get("takes"), "type": TYPES.get(option.get("takes", ""))}
        if option.get("nargs") in ("+", "*"):
            # Numbers are converted later, since the last may turn out to be the FILE.
            how |= {"action": "extend", "type": None}
        flags = [] if name == "data" else option["flags"] if "flags" in option else [flag(name)]
        parser.add_argument(*flags, dest=name, **how)


def report_keywords(*, demo: bool = False, **options: Any) -> dict[str, Any]:
    """Turn options, under their names in `OPTIONS`, into the keywords of `report`."""
    # An option that takes several values also takes a FILE that follows them.
    for values in [values for values in options.values() if isinstance(values, list) and values]:
        if not demo and "data" not in options and Path(str(values[-1])).is_file():
            options["data"] = values.pop()
    if demo == ("data" in options):
        raise Refusal("Give either a `data` or `demo`. See bhrlab report --help.")
    if demo:
        score = {} if "markers" in options else {"score": "nodes"}
        options = {"data": bl.load("gbsg").table} | DEMO | score | options
        used = options.get("score"), *options.get("markers", ()), *options.get("strata", ())
        options.setdefault("adjust", [name for name in ("age", "grade") if name not in used])
    lacking = [name for name in ("time", "event") if name not in options]
    if lacking or ("score" in options) == ("markers" in options):
        message = "Name the columns with `time`, `event`, and either `score` or `markers`."
        raise Refusal(message, [*lacking, "score"][0])
    for name in [name for name in options if "within" in OPTIONS[name]]:
        key = OPTIONS[name].get("key", name)
        options.setdefault(OPTIONS[name]["within"], {})[key] = options.pop(name)
    return options


def run_report(*, as_json: bool = False, **options: Any) -> None:
    """Make the report, and print its verdict or its figures."""
    if as_json:
        result = bl.report(**report_keywords(**options))
        print(json.dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        options.setdefault("output", "report.html")
        lines = repr(bl.report(**report_keywords(**options))).splitlines()
        verdict = "\n".join(textwrap.fill(line, 88) for line in lines)
        _say(f"{verdict}\n\nThe report is in {options['output']}")


def run_apply(rule: str, data: str, output: str, **reading: Any) -> None:
    """Score the patients, and say how many could not be."""
    from bhrlab.commands import apply_rule  # Here, so that --help loads no NumPy.

    _say(apply_rule(rule, data, output, reading))


def run_notebooks(folder: str, instructor: bool = False) -> None:
    """Write the course, and say how much of it was there already."""
    from bhrlab.course.notebooks import write_notebooks  # Here, so that --help loads no NumPy.

    written = write_notebooks(folder, instructor=instructor)
    new = sum(written.values())
    print(f"Files written: {new}. Already there, and left as they were: {len(written) - new}.")
    print("Start with intro.ipynb, in JupyterLab or any other notebook editor.")


def _say(text: str) -> None:
    # A column's name may hold letters that this terminal cannot show.
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding))
