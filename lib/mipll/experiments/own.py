"""Code from outside the package, which a grid names as `FILE.py:NAME`."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from mipll.experiments import user_files
from mipll.files import project_root
from mipll.validation import check_choice

_REFERENCE = re.compile(r"(.+\.py)(?::(\w+))?")
_folders: set[Path] = set()  # those of the files that have been run

Item = TypeVar("Item")
Choice = str | dict[str, Any]
"""A name, or {use: NAME, …} where the other entries are its hyperparameters."""


def split(choice: Choice) -> tuple[str, dict[str, Any]]:
    """Return a choice's name and hyperparameters."""
    options = dict(choice) if isinstance(choice, dict) else {"use": choice}
    if not isinstance(name := options.pop("use", None), str):
        raise ValueError(f"{choice!r} must be a name, or hold one under `use` beside its hyperparameters")
    return name, options


def resolve(choice: Choice, built_in: Callable[[str], Callable[..., Any]] | None = None) -> Callable[..., Any]:
    """Return the function that a choice names, in a file or else among the built-in ones, with its hyperparameters."""
    name, options = split(choice)
    if not (match := _REFERENCE.fullmatch(name)):
        if not built_in:
            raise ValueError(f"{choice!r} must name your own function, as FILE.py:NAME")
        function = built_in(name)
    elif not callable(function := getattr(load(match[1]), match[2] or "", None)):  # type: ignore[assignment]
        raise ValueError(f"{name} names no function or class. Write {match[1]}:NAME")
    try:
        inspect.signature(function).bind_partial(**options)
    except TypeError as error:
        raise ValueError(f"{name} {error}") from error
    return partial(function, **options)


def one_of(table: Mapping[str, Item], name: Any, kind: str) -> Item:
    """Return the entry of a table that a setting names."""
    check_choice(name, table, kind)
    return table[name]


def is_own(choice: Choice) -> bool:
    return bool(_REFERENCE.fullmatch(split(choice)[0]))


def files(value: Any) -> Iterator[Path]:
    """Yield the Python files that plain settings name."""
    if isinstance(value, str) and (match := _REFERENCE.fullmatch(value)):
        yield _path(match[1])
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from files(item)


def load(file: str) -> ModuleType:
    """Run a file, which may import the modules beside it."""
    path = _path(file)
    with user_files.watching():
        return _module(path, path.read_bytes())


def unload_if_edited() -> None:
    """Drop the user's modules once a file that they read has changed, since they may hold its old content."""
    if not user_files.forget_if_edited():
        return
    _module.cache_clear()
    places = [f"{folder}{os.sep}" for folder in _folders]
    for name, module in list(sys.modules.items()):
        file, top = getattr(module, "__dict__", {}).get("__file__"), name.partition(".")[0]
        if isinstance(file, str) and top != "mipll" and file.startswith(tuple(f"{at}{top}" for at in places)):
            del sys.modules[name]
    importlib.invalidate_caches()


def _path(file: str) -> Path:
    if not (path := project_root() / file).is_file():
        raise ValueError(f"there is no file {path}")
    return path.resolve()


@cache
def _module(path: Path, source: bytes) -> ModuleType:
    # Not imported, as Python's own caches would miss an edit within the process or within the second.
    module = sys.modules[f"own_{path.stem}"] = ModuleType(f"own_{path.stem}")
    module.__file__ = str(path)
    _folders.add(path.parent)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(source, path, "exec"), vars(module))
    return module
