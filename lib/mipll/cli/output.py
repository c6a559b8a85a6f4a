"""What the commands print and write. Results go to stdout, and everything else to stderr."""

import json
import logging
import os
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mipll.notices import LOGGER, DataWarning, warn


def check_output(path: Path, suffixes: Sequence[str], inputs: Iterable[Path]) -> None:
    """Refuse, before any long work, an output that is an input or that cannot be written."""
    if path.is_dir():
        raise ValueError(f"the output {path} is a folder. Name a file in it")
    target = path.resolve()
    if target.exists() and any(os.access(source, os.F_OK) and target.samefile(source) for source in inputs):
        raise ValueError(f"the output {path} is also an input. Choose another name")
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"the output {path} must end in {' or '.join(filter(None, suffixes))}")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"the output {path} cannot be written: {folder} is not a folder that you can write to")


def require_free(output: Path, may_replace: bool, *, continuable: bool = True) -> None:
    """Refuse to replace a model."""
    if output.exists() and not may_replace:
        go_on = f" go on from it with --start-from {shlex.quote(str(output))}," if continuable else ""
        raise ValueError(f"{output} is already there. Choose another --output,{go_on} or replace it with --force")


def refuse_options(case: str, **given: Any) -> None:
    """Refuse options that would have no effect."""
    if names := [f"--{name.replace('_', '-')}" for name, value in given.items() if value]:
        raise ValueError(f"{' and '.join(names)} cannot be used with {case}")


def print_json(result: Mapping[str, Any]) -> None:
    from mipll.io.scores import JSON_FORMAT

    print(json.dumps({"format": JSON_FORMAT, **result}, indent=2, allow_nan=False))


@contextmanager
def notices_on_stderr() -> Iterator[None]:
    """Show the library's notes, and each of its warnings once."""
    handler, shown, level, show_other = logging.StreamHandler(sys.stderr), set(), LOGGER.level, warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if not issubclass(category, DataWarning):
            show_other(message, category, *where)
        elif str(message) not in shown:
            shown.add(str(message))
            print(f"warning: {message}", file=sys.stderr)

    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)
            warnings.showwarning = show  # type: ignore[assignment]
            yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)


def warn_all(messages: Iterable[str]) -> None:
    for message in messages:
        warn(message)


@contextmanager
def drawing() -> Iterator[None]:
    """Turn matplotlib's warnings about each missing glyph into one plain warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph .* missing")
        yield
    advice = "the plots' font lacks some characters of the class names, and shows boxes. Use --names to rename them"
    warn_all(dict.fromkeys(advice if str(each.message).startswith("Glyph") else str(each.message) for each in caught))


def say(text: str = "", *, style: str = "", indent: int = 0) -> None:
    """Print a wrapped paragraph. Nothing in it is read as markup."""
    from rich.console import Console
    from rich.text import Text

    console = Console()
    for line in Text(text, style).wrap(console, min(console.width, 100) - indent):
        line.rstrip()
        console.print(Text(" " * indent) + line, soft_wrap=True)


def print_table(columns: Mapping[str, Sequence[str]]) -> None:
    """Print columns of text under their headings, with the numbers aligned."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for heading, cells in columns.items():
        if heading != "class" and all(cell[:1].isdecimal() for cell in cells):
            # On a narrow screen the heading wraps, and a number never does.
            width = max(map(len, [*cells, *heading.split()]))
            table.add_column(Text(heading), justify="right", width=width)
        else:
            table.add_column(Text(heading), overflow="fold")
    for row in zip(*columns.values(), strict=True):
        table.add_row(*map(Text, row))
    Console().print(table)


def print_classes(result: dict[str, Any]) -> None:
    from mipll.report.class_table import class_table

    columns = class_table(result)
    headings = list(columns)
    if "hides as" in columns:  # One table of everything would not fit 80 columns.
        split = next(at for at, heading in enumerate(headings) if heading.startswith("telling"))
        names = headings[: headings.index("ratio")]
        print_table({heading: columns[heading] for heading in headings[:split]})
        say()
        headings = names + headings[split:]
    print_table({heading: columns[heading] for heading in headings})


def print_assumptions(result: dict[str, Any]) -> None:
    say()
    say("This assumes:")
    for assumption in result["assumptions"]:
        say(f"- {assumption}", indent=2)
