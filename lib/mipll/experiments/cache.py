"""Work that several runs share, such as a warm start or a model's scores."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from mipll.experiments import user_files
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

        The result may hold tensors and plain values, and comes back on the CPU. It is computed again once a file of the
        user's that it may depend on has changed.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{digest(key)}.pt"
        with FileLock(path.with_suffix(".lock")):
            entry = _load(path) if path.is_file() else None
            if not (entry and user_files.unchanged(entry[-1])):
                with repeatably(default_device()) as lacking:
                    result = compute()
                with replacing(path) as scratch:  # `compute` may itself have built on a cached result
                    torch.save((result, sorted(lacking | self.unrepeatable), user_files.read_so_far()), scratch)
                entry = _load(path)
        result, unrepeatable, files = entry
        self.unrepeatable.update(unrepeatable)
        user_files.depend_on(files)
        return result


def _load(path: Path) -> tuple[Any, list[str], user_files.Hashes]:
    return torch.load(path, map_location="cpu", weights_only=True)
