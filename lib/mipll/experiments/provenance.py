"""Which code, libraries and commit made a run."""

import ast
import hashlib
import platform
import subprocess
from importlib.metadata import version
from pathlib import Path

import mipll

PACKAGE = Path(mipll.__file__).parent
_LAZY_NAMES = {f"mipll.{name}": f"mipll.{home}" for name, home in mipll._HOMES.items()}


def sources(*modules: str) -> set[Path]:
    """Return the files of these mipll modules and of all that they import when loaded or name in a function.

    `Transition.from_datalog` loads the Datalog engine only for those who call it, so that import is not followed.
    """
    found: set[Path] = set()
    pending = [*modules]
    while pending:
        name = pending.pop()
        name = _LAZY_NAMES.get(name, name)
        stem = PACKAGE.joinpath(*name.split(".")[1:])
        path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
        if not name.startswith("mipll.") or path in found or not path.is_file():
            continue
        found.add(path)
        if path.name == "__init__.py":
            found.update(file for pattern in ("*.lark", "*.pl", "*.mplstyle") for file in stem.glob(pattern))
        imported = imports(ast.parse(path.read_bytes()))
        pending += [name.rpartition(".")[0], *(other for other in imported if not _is_optional(name, other))]
    return found


def imports(tree: ast.AST) -> list[str]:
    """Return every dotted name that code imports, which may be a module or a name in one."""
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


def fingerprint(*modules: str) -> str:
    """Return a hash that changes with any of the modules' `sources`."""
    content = b"\0".join(path.read_bytes() for path in sorted(sources(*modules)))
    return hashlib.sha256(content).hexdigest()[:16]


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "numpy", "scipy")}
    return {"python": platform.python_version(), "mipll": mipll.__version__, **libraries}


def commit(*modules: str) -> str | None:
    """Return the checked-out commit, with "+changes" if the modules' sources differ from it. None outside git."""
    try:
        head = _git("rev-parse", "--short=12", "HEAD")
        return head + ("+changes" if _git("status", "--porcelain", "--", *map(str, sources(*modules))) else "")
    except (OSError, subprocess.CalledProcessError):
        return None


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True, check=True).stdout.strip()


def _is_optional(importer: str, imported: str) -> bool:
    return importer.startswith("mipll.transitions") and imported.startswith("mipll.datalog")
