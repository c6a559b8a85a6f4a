"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

# The advice names the packages themselves: mipll is on no index, and may run from a source tree.
_TOGETHER = {"vision": "imagecodecs timm torchvision transformers"}


@contextmanager
def needing(package: str, extra: str, purpose: str) -> Iterator[None]:
    """Turn a failure to import an optional package into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ImportError(f"{purpose} need {package}: pip install {_TOGETHER.get(extra, package)}") from error
