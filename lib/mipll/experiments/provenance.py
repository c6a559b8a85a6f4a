"""Which code, libraries and commit made a run."""

import hashlib
import os
import platform
import subprocess
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import mipll
from mipll.records import digest

PACKAGE = Path(mipll.__file__).parent
_UNREACHED = ("cli", "compare.py", "diagnostics", "recheck.py", "report", "py.typed", "__pycache__")


def training_sources() -> list[Path]:
    """Return the package's files and folders that training can reach, on which DVC's training stage depends too."""
    return sorted(path for path in PACKAGE.iterdir() if path.name not in _UNREACHED and not path.name.startswith("."))


def library_code() -> str:
    """Return a hash that changes with any file that training can reach."""
    found = (file for source in training_sources() for file in (source, *source.rglob("*")))
    return _hash(file for file in found if file.suffix in (".py", ".lark", ".pl"))


def own_code(files: Iterable[Path]) -> str:
    """Return a hash of the Python files in these files' folders and in the packages there, or "" if there are none."""
    folders = {file.parent for file in files}
    packages = {marker.parent for folder in folders for marker in folder.glob("*/__init__.py")}
    found = [*(folder.glob("*.py") for folder in folders), *(package.rglob("*.py") for package in packages)]
    return _hash(file for group in found for file in group) if folders else ""


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "numpy", "scipy")}
    return {"python": platform.python_version(), "mipll": mipll.__version__, **libraries}


def environment(root: Path) -> str:
    """Return a hash that changes with the main libraries' versions, and with the pins of all."""
    return digest([versions(), _hash(root.glob("constraints.txt"))])[:8]


def commit() -> str | None:
    """Return the checked-out commit, with "+changes" if the training sources differ from it.

    In a copy of the tree without git, it is what MIPLL_COMMIT says, or else None.
    """
    try:
        head = _git("rev-parse", "--short=12", "HEAD")
        return head + ("+changes" if _git("status", "--porcelain", "--", *map(str, training_sources())) else "")
    except (OSError, subprocess.CalledProcessError):
        return os.environ.get("MIPLL_COMMIT") or None


def _hash(files: Iterable[Path]) -> str:
    content = b"\0".join(file.name.encode() + file.read_bytes() for file in sorted(set(files)))
    return hashlib.sha256(content).hexdigest()[:16]


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True, check=True).stdout.strip()
