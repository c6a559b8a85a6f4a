"""The record of one run: a small JSON file with a format version."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from mipll.files import write_text

FORMAT = 1
NO_DATA = "no data"  # the checksum of a run that reads none


class Outcome(NamedTuple):
    """What an experiment returns: plain JSON values, and the checksum of the data that it read."""

    measurements: dict[str, Any]
    data_checksum: str


@dataclass(frozen=True, kw_only=True)
class Record:
    """One finished run. `settings` includes the seed, and `code` is the hash of the source that ran.

    A run of a user's own code also has `files`, with a hash of each of the user's files that it read.
    """

    format: int = field(default=FORMAT)
    experiment: str
    tier: str
    settings: dict[str, Any]
    data_checksum: str
    code: str
    files: dict[str, str] = field(default_factory=dict)
    commit: str | None
    versions: dict[str, str]
    device: str
    finished: str
    seconds: float
    measurements: dict[str, Any]

    def with_settings(self, settings: dict[str, Any]) -> "Record":
        return replace(self, settings=settings)

    def write(self, path: Path) -> None:
        entries = {name: value for name, value in asdict(self).items() if name != "files" or value}
        lines = (f"  {json.dumps(name)}: {json.dumps(value, allow_nan=False)}" for name, value in entries.items())
        write_text(path, "{\n" + ",\n".join(lines) + "\n}\n")

    @staticmethod
    def read(path: Path) -> "Record":
        try:
            content = json.loads(path.read_bytes())
            if content["format"] == FORMAT:
                return Record(**content)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is not a run record ({error}). Delete it to train that run again.") from error
        raise ValueError(f"{path} has record format {content['format']}, and this mipll reads up to {FORMAT}")


def read_folder(folder: Path) -> dict[Path, Record]:
    return {path: Record.read(path) for path in sorted(folder.glob("*.json"))}


def digest(value: Any) -> str:
    """Return a short name for plain settings, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def plain(value: Any) -> Any:
    """Return JSON values, with tensors and arrays as lists, floats to 7 digits, and NaN as None."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return None if value != value else float(f"{value:.7g}")
    return value
