"""The `mipll` command. Each command imports what it needs when it runs, so that --help never waits for torch."""

import os
import signal
import sys
from collections.abc import Sequence

from mipll.cli.app import app

__all__ = ["main"]


def main() -> int:
    """Run the command line, and return its exit status."""
    # Being stopped then unwinds like Ctrl-C, which removes scratch files and keeps a training run's weights.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return run(sys.argv[1:])


def run(arguments: Sequence[str]) -> int:
    """Run one command. A failure becomes a line on stderr, unless MIPLL_TRACEBACK is set."""
    try:
        app(list(arguments), prog_name="mipll")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        if os.environ.get("MIPLL_TRACEBACK"):
            raise
        print(f"error: {_describe(error)}", file=sys.stderr)
        return 1
    return 0


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, ValueError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}. Set MIPLL_TRACEBACK=1 to see where."
