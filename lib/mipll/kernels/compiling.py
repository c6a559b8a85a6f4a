"""Numba's compiler, with a cache on disk that no edit in this folder leaves stale."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def kernel(**options: Any) -> Callable[[Any], Any]:
    """Return `njit` with these options, for a function that Python calls."""

    def compiled(function: Any) -> Any:
        # Numba watches only a kernel's own file, but it names the cache after the function.
        function.__qualname__ += f"_{_VERSION}"
        dispatcher = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
            dispatcher.enable_caching()
        return dispatcher

    return compiled
