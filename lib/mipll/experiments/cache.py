"""Work that several runs share, such as a warm start or a model's scores."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from mipll.files import replacing
from mipll.records import digest
from mipll.training.devices import default_device, repeatably


@dataclass(frozen=True)
class Cache:
    """A folder of results by key. It belongs to one version of the code, and losing it only costs time.

    Attributes:
        unrepeatable: Gathers the GPU operations that no seed fixes, of all the results that it has returned.
    """

    folder: Path
    unrepeatable: set[str] = field(default_factory=set)

    def get(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Return what `compute` gave for this plain key, calling it once even if several processes ask.

        The result may hold tensors and plain values, and comes back on the CPU.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{digest(key)}.pt"
        with FileLock(path.with_suffix(".lock")):
            if not path.is_file():
                with repeatably(default_device()) as lacking:
                    result = compute()
                with replacing(path) as scratch:  # `compute` may itself have built on a cached result
                    torch.save((result, sorted(lacking | self.unrepeatable)), scratch)
        result, unrepeatable = torch.load(path, map_location="cpu", weights_only=True)
        self.unrepeatable.update(unrepeatable)
        return result
