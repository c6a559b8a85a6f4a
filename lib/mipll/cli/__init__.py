"""The `mipll` command. Each command imports what it needs when it runs, so that --help never waits for torch."""

import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence

from mipll.cli.app import app
from mipll.cli.output import notices_on_stderr

__all__ = ["main"]


def main() -> int:
    """Run the command line, and return its exit status."""
    # Being stopped then unwinds like Ctrl-C, which removes scratch files and keeps a training run's weights.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    # Searching torch's long-lived objects for garbage, while they load and again at exit, slows every short command.
    gc.set_threshold(100_000)
    status = run(sys.argv[1:])
    gc.freeze()
    try:
        sys.stdout.flush()
    except OSError as error:
        if not status and not isinstance(error, BrokenPipeError):
            print(f"error: {_describe(error)}", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python would try again as it exits.
        return status or 1
    return status


def run(arguments: Sequence[str]) -> int:
    """Run one command. A failure becomes a line on stderr, unless MIPLL_TRACEBACK is set."""
    try:
        with notices_on_stderr():
            app(list(arguments), prog_name="mipll")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception as error:
        if isinstance(error, SystemError) and _interrupted(error):
            return 130
        if os.environ.get("MIPLL_TRACEBACK"):
            raise
        print(f"error: {_describe(error)}", file=sys.stderr)
        return 1
    return 0


def _interrupted(error: BaseException | None) -> bool:
    """Inside a Numba kernel, an interrupt comes out as the cause of a SystemError."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _interrupted(error.__cause__ or error.__context__)
    )


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:  # An output file would have been named.
        return f"the standard output, or a cache: {error.strerror}"
    if isinstance(error, ValueError | OSError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}. Set MIPLL_TRACEBACK=1 to see where."
