"""From the SIGMA argument to a transition and its class names."""

import inspect
import re
import runpy
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from mipll import tasks
from mipll.io.cells import listed
from mipll.io.class_names import MAX_CLASSES
from mipll.io.labels import RULES
from mipll.io.sigma_table import read_sigma_table
from mipll.tasks.formulas import SYMBOLS
from mipll.tasks.hierarchy import CIFAR10_CLASSES
from mipll.tasks.named import TASKS
from mipll.transitions import Aggregate, Transition
from mipll.transitions.bags.rule import BagRule
from mipll.transitions.positions import Names, as_names

MAX_ARITY = 256
_FORMS = (
    "max:M, sum:M, product:M, xor:M, weighted:10,1, formula:3, parent, "
    "a function as task.py:sigma, a table (.csv, .tsv, .xlsx) or a Datalog program (.pl, .dl)"
)


class UnknownArityError(ValueError):
    """σ takes any number of labels, and nothing says how many."""


class Task(NamedTuple):
    """σ, each classifier's class names, the files that they were read from, and the positions' names if any."""

    sigma: Transition
    names: Names
    files: tuple[Path, ...] = ()
    positions: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Layout:
    """What the options say about σ's positions. Whatever they leave open is empty."""

    counts: list[int]
    names: list[list[str]]
    classifiers: list[int] | None

    @property
    def stated(self) -> list[int]:
        return self.counts or [len(self.names[owner]) for owner in self.classifiers or [0] if owner < len(self.names)]

    def classes(self, arity: int | None) -> list[int]:
        """Return one count per position. A single count stands for all of them, so their number must be known."""
        counts, arity = self.stated, arity or len(self.classifiers or ()) or None
        if arity is None and len(counts) == 1:
            raise UnknownArityError(
                "σ does not say how many labels it reads. Give a class count for each position, "
                f"as --classes {counts[0]},{counts[0]}, or --classifiers 0 if it reads only one"
            )
        if not counts:
            raise ValueError("say how many classes σ reads, as --classes 10, or for each position as --classes 10,2,10")
        if arity is not None and len(counts) not in (1, arity):
            raise ValueError(f"σ has {arity} positions, but the class counts {counts} are for {len(counts)}")
        return counts * arity if arity and len(counts) == 1 else counts


def load_task(spec: str, classes: str | None, names: Sequence[str] | None, classifiers: str | None) -> Task:
    """Build σ from the SIGMA argument and the options --classes, --names and --classifiers."""
    layout = _Layout(
        _whole_numbers(classes, "--classes", 1, MAX_CLASSES) if classes else [],
        name_groups(names),
        _whole_numbers(classifiers, "--classifiers", 0, MAX_ARITY) if classifiers else None,
    )
    path, files = Path(spec), [Path(spec)]
    positions: list[str] = []
    if python := re.fullmatch(r"(.+\.py)(?::(\w+))?", spec):
        files = [Path(python[1])]
        sigma, found, positions = _from_python(files[0], python[2] or "sigma", layout)
    elif path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx"):
        table, found, owners, positions = read_sigma_table(path, layout.classifiers, layout.names)
        sigma = Transition.from_table(table, [len(found[owner]) for owner in owners], classifiers=owners)
    elif path.suffix.lower() in (".pl", ".dl", ".datalog", ".problog"):
        sigma, found = _from_datalog(path, layout), []
    else:
        (sigma, found), files = _built_in(spec, layout), []
    values = sigma.values  # This refuses a σ whose results are too many to list, which every command needs.
    if layout.counts and layout.classes(sigma.arity) != list(sigma.classes):
        raise ValueError(f"--classes is {classes}, but {spec} sets its own class counts, {list(sigma.classes)}")
    if layout.classifiers:
        sigma = Transition(sigma.diagram, values, layout.classifiers)
    return Task(sigma, as_names(layout.names or found or None, sigma), tuple(files), tuple(positions))


def name_groups(names: Sequence[Any] | None) -> list[list[str]]:
    return [[name.strip() for name in group.split(",")] if isinstance(group, str) else group for group in names or ()]


def load_bag_rule(
    spec: str, classes: str | None, names: Sequence[str] | None, size: int
) -> tuple[Aggregate, list[str]]:
    """Return any σ as a rule for bags, and its classes. One of no fixed arity is compiled for each size."""

    @cache
    def at(size: int) -> Task:
        try:
            task = load_task(spec, classes, names, None)
        except UnknownArityError:
            task = load_task(spec, classes, names, ",".join("0" * size))
        if task.sigma.arity != size:
            raise ValueError(f"{spec} reads {task.sigma.arity} rows, but a bag has {size:,}")
        if len(task.names) > 1:
            raise ValueError(f"one classifier reads all the rows of a bag, but {spec} has {len(task.names)}")
        return task

    found = list(at(size).names[0])
    return Aggregate(BagRule("own", len(found), lambda counts: at(len(counts)).sigma)), found


def _built_in(spec: str, layout: _Layout) -> tuple[Transition, list[list[str]]]:
    name, _, argument = spec.lower().partition(":")
    if spec.lower() == "parent":
        return tasks.smallest_parent(), [list(CIFAR10_CLASSES)]
    if spec.lower() in RULES:
        raise ValueError(f"{spec} is a rule for the rows of a table. This needs a σ of fixed size, such as max:2")
    if name not in (*TASKS, "weighted", "formula") or not argument:
        raise ValueError(f"{spec!r} is not a σ. Give {_FORMS}; or for a table of rows, {', '.join(RULES)}")
    count = layout.stated[:1]
    if name == "weighted":
        if not re.fullmatch(rf"-?\d+(\.\d+)?(,-?\d+(\.\d+)?){{0,{MAX_ARITY - 1}}}", argument):
            raise ValueError(f"{spec!r} must list one weight per position, as in weighted:10,1")
        return tasks.weighted_sum([Fraction(weight) for weight in argument.split(",")], *count), []
    if not argument.isdecimal() or not 1 <= int(argument) <= MAX_ARITY:
        raise ValueError(f"in {spec!r}, the number of positions must be from 1 to {MAX_ARITY}, as in {name}:3")
    if name == "formula":
        return tasks.formula_of(int(argument)), [list(SYMBOLS)]
    return TASKS[name](int(argument), *count), []


def _from_python(path: Path, name: str, layout: _Layout) -> tuple[Transition, list[list[str]], list[str]]:
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    sys.path.insert(0, folder := str(path.resolve().parent))
    try:
        # What the user's code prints must not mix with the result.
        with redirect_stdout(sys.stderr):
            module = _run(path)
            if not callable(function := module.get(name)):
                defined = [key for key, value in module.items() if inspect.isfunction(value)]
                raise ValueError(f"{path} has no function or Transition {name!r}. It has {listed(defined) or 'none'}")
            names, counts = module.get("names", []), module.get("classes", [])
            names = [list(names)] if len(names) and isinstance(names[0], str) else list(names)
            if isinstance(function, Transition):
                return function, names, []
            if isinstance(function, Aggregate):
                return function.at(len(replace(layout, counts=[function.classes]).classes(None))), names, []
            positions = _positions(function)
            arity = len(positions) or (None if isinstance(counts, Integral) or layout.counts[1:] else len(counts))
            counts = [int(counts)] if isinstance(counts, Integral) else list(counts)
            layout = replace(layout, counts=layout.counts or counts, names=layout.names or names)
            return Transition.from_function(function, layout.classes(arity)), names, positions
    except SystemExit as stop:
        raise ValueError(f"{path}: {name} called exit({stop.code!r}). Return None where σ is undefined") from stop
    finally:
        sys.path.remove(folder)


def _run(path: Path) -> dict[str, Any]:
    try:
        return runpy.run_path(str(path), run_name=path.stem)
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise ValueError(f"{where}: {type(error).__name__}: {error}") from error


def _positions(function: Callable[..., Any]) -> list[str]:
    """Return the names of the labels that a function takes, or none if it takes any number of them."""
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return []
    return [each.name for each in parameters if each.default is each.empty and each.kind is not each.VAR_KEYWORD]


def _from_datalog(path: Path, layout: _Layout) -> Transition:
    from mipll.datalog import Program

    program = Program.read(path)
    text = re.sub(r"%.*", "", path.read_text(encoding="utf-8-sig"))
    positions = re.findall(r"\blabel\s*\(\s*(\w+)", text)
    # A program that numbers every position it reads has said how many there are.
    numbered = positions and all(position.isdecimal() and int(position) < MAX_ARITY for position in positions)
    arity = max(map(int, positions)) + 1 if numbered and len(layout.stated) == 1 else None
    return Transition.from_datalog(program, layout.classes(arity))


def _whole_numbers(text: str, option: str, least: int, most: int) -> list[int]:
    cells = [cell.strip() for cell in text.split(",")]
    if len(cells) > MAX_ARITY or not all(cell.isdecimal() and least <= int(cell) <= most for cell in cells):
        raise ValueError(f"{option} takes whole numbers from {least} to {most:,}, separated by commas, not {text!r}")
    return [int(cell) for cell in cells]
