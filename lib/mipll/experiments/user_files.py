"""The user's files that this process has read, so that a result is reused only while they stay the same.

The list is kept for the whole process and not for one run, since a user's module may read a table once and keep it.
"""

import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any, NamedTuple

from mipll.datasets import data_folder
from mipll.experiments.provenance import PACKAGE
from mipll.files import project_root
from mipll.records import digest

FOLDER = "own"  # the one place outside lib/ that DVC watches
_SYSTEM = ("/dev", "/etc", "/proc", "/sys", "/usr", "~/.cache", "~/.config")
_INSTALLED = ("site-packages", "dist-packages", ".egg-info", ".dist-info")

Hashes = dict[str, str]
"""A hash of each file's content, by its path from the project's root, or its full path if it lies elsewhere.

The folder own/ has one entry for all that it holds, which covers the files that compiled libraries open.
"""


class _Places(NamedTuple):
    root: Path
    own: Path
    ignored: list[Path]


_read: Hashes = {}
_opened: set[str] = set()
_watches: list[_Places] = []


@contextmanager
def watching() -> Iterator[None]:
    """Note own/, and each other file of the user's that Python opens for reading within the block."""
    _install_hook()
    root = project_root().resolve()
    # Data sets have checksums of their own, and libraries have versions.
    ignored = [PACKAGE, data_folder(), root / "results" / "store", Path(sysconfig.get_path("stdlib"))]
    ignored += [folder for name in _SYSTEM if not root.is_relative_to(folder := Path(name).expanduser())]
    _watches.append(_Places(root, (root / FOLDER).resolve(), [folder.resolve() for folder in ignored]))
    try:
        _note(str(root / FOLDER), os.O_RDONLY)  # The user's code may lie elsewhere, and read there unseen.
        yield
    finally:
        _watches.pop()


def read_so_far() -> Hashes:
    """Return the files on which the current work may depend: none, unless it is being watched."""
    return dict(sorted(_read.items())) if _watches else {}


def depend_on(hashes: Mapping[str, str]) -> None:
    """Add the files behind a result that was computed earlier."""
    _read.update({name: value for name, value in hashes.items() if name not in _read})


def unchanged(hashes: Mapping[str, str]) -> bool:
    """Return whether the files are as they were. One that only another machine has cannot be checked, and passes."""
    paths = {name: project_root() / name for name in hashes}
    return all(
        _hash(path) == hashes[name] for name, path in paths.items() if path.exists() or not Path(name).is_absolute()
    )


def forget_if_edited() -> bool:
    """Start a new list if a file on it has changed, and return whether one had."""
    if edited := not unchanged(_read):
        _read.clear()
        _opened.clear()
    return edited


@cache
def _install_hook() -> None:
    sys.addaudithook(_on_event)  # Python cannot remove a hook, so there is one, which is idle outside `watching`.


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watches or event not in ("open", "sqlite3.connect") or isinstance(arguments[0], int):
        return
    try:
        _note(os.fsdecode(arguments[0]), arguments[2] if event == "open" else os.O_RDONLY)
    except (OSError, ValueError):  # The call that is being watched reports a bad path itself.
        return


def _note(given: str, flags: int) -> None:
    # Python reads only the bytecode of a module that it has compiled before.
    path = Path(source_from_cache(given) if given.endswith(".pyc") else given).absolute()
    if str(path) in _opened:
        return
    _opened.add(str(path))
    if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):  # What a run writes first is no input of it.
        return
    (root, own, ignored), path = _watches[-1], path.resolve()
    if path.is_relative_to(own):
        name, path = FOLDER, own
    elif any(map(path.is_relative_to, ignored)) or any(part.endswith(_INSTALLED) for part in path.parts):
        return
    elif path.is_file():
        name = path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
    else:
        return
    if name not in _read:
        _read[name] = _hash(path)


def _hash(path: Path) -> str:
    watches, _watches[:] = list(_watches), []  # Hashing a file is not reading it for a run.
    try:
        if not path.is_dir():
            return _file_hash(path)
        return digest({file.relative_to(path).as_posix(): _file_hash(file) for file in _files_in(path)})
    finally:
        _watches[:] = watches


def _files_in(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if not path.name.startswith(".") and path.name != "__pycache__":
            yield from _files_in(path) if path.is_dir() else [path]


def _file_hash(path: Path) -> str:
    if not path.is_file():
        return "missing"
    status = path.stat()
    return _content_hash(path, status.st_size, status.st_ctime_ns)


@cache
def _content_hash(path: Path, size: int, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
