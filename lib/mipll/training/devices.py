"""Which device trains, and whether a seed fixes what it computes."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

_CHOSEN: ContextVar[torch.device | None] = ContextVar("device", default=None)


def default_device() -> torch.device:
    """Return the device of the enclosing `on_device`, or else CUDA if there is one."""
    return _CHOSEN.get() or torch.device("cuda" if torch.cuda.is_available() else "cpu")


def as_device(device: torch.device | str | None) -> torch.device:
    """Return a device that this machine has. None means the default."""
    try:
        device = default_device() if device is None else torch.device(device)
    except RuntimeError:
        raise ValueError(f"there is no device {device!r}. Name one such as cpu, cuda or cuda:1") from None
    if device.type in ("cuda", "mps", "xpu"):
        count, kind = getattr(torch, device.type).device_count(), device.type.upper()
        if (device.index or 0) >= count:
            raise ValueError(f"the device {device} was asked for, but torch finds {count or 'no'} {kind} device(s)")
    return device


@contextmanager
def on_device(device: torch.device) -> Iterator[None]:
    """Within the block, train on this device by default, and send CUDA's streams and kernels there."""
    token = _CHOSEN.set(device)
    try:
        with torch.cuda.device(device if device.type == "cuda" else -1):
            yield
    finally:
        _CHOSEN.reset(token)


@contextmanager
def repeatably(device: torch.device) -> Iterator[set[str]]:
    """Within the block, choose CUDA's deterministic kernels. The set then names the operations that have none."""
    lacking: set[str] = set()
    if device.type != "cuda":
        yield lacking
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    before = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True, warn_only=True)
    settings = torch.utils.deterministic
    filling, settings.fill_uninitialized_memory = settings.fill_uninitialized_memory, False  # type: ignore[attr-defined]
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("default", ".*deterministic")
            yield lacking
    finally:
        torch.use_deterministic_algorithms(before[0], warn_only=before[1])
        settings.fill_uninitialized_memory = filling  # type: ignore[attr-defined]
    for each in caught:
        if "deterministic" in str(each.message):
            lacking.add(str(each.message).partition(" does not have")[0].partition(". ")[0])
        else:
            warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
