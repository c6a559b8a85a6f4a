"""Keeping a training run's weights, however it ends."""

import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from mipll.models.saved import SavedModel
from mipll.notices import note
from mipll.training import NonFiniteLossError
from mipll.training.interrupts import held_interrupts

INTERVAL = 30.0  # seconds


@contextmanager
def checkpointed(model: SavedModel, output: Path) -> Iterator[Callable[[], None]]:
    """Yield a function for the end of each step, which saves the model beside `output` at intervals.

    If the block fails, the model is saved there once more. If it succeeds, that file is removed.
    """
    path: Path | None = None
    saved_at, stepped = time.monotonic(), False

    def save() -> Path:
        nonlocal path, saved_at
        model.save(chosen := path or interrupted_name(output))
        path, saved_at = chosen, time.monotonic()
        return chosen

    def after_step() -> None:
        nonlocal stepped
        stepped = True
        if time.monotonic() - saved_at >= INTERVAL:
            save()

    try:
        yield after_step
    except BaseException as error:
        with held_interrupts():
            try:
                if stepped and not isinstance(error, NonFiniteLossError):
                    save()
            finally:
                if path:
                    note(f"Stopped. To go on from the weights so far, add --start-from {shlex.quote(str(path))}")
        raise
    if path:
        path.unlink(missing_ok=True)


def interrupted_name(output: Path) -> Path:
    names = (output.with_suffix(f".interrupted{f'-{n}' * (n > 1)}.safetensors") for n in count(1))
    return next(name for name in names if not name.exists())
