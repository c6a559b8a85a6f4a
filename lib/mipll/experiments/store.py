"""What a grid has already done: the resume store, and for the full tier its committed records."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from mipll.datasets import DataError
from mipll.experiments import plan, provenance, user_files
from mipll.grids import Grid, write_defaults
from mipll.records import Record, read_folder


class Store:
    """A finished run counts only for the code, libraries, kind of device, settings, data and files that it had.

    A full-tier record outlives changes to the library and the device, since it cost hours, and names its commit.
    """

    def __init__(self, grid: Grid, results: Path, device: str | None = None) -> None:
        self.grid, self.results, self.runs = grid, results, plan.runs(grid)
        self.records, self._environment = results / "records" / grid.name, provenance.environment(results.parent)
        if (kind := (device or "cpu").partition(":")[0]) != "cpu":
            self._environment += f".{kind}"
        library = provenance.library_code()
        self.codes = {name: plan.code(grid, settings, library) for name, settings in self.runs.items()}
        self._defaults, self._trusts_records = plan.defaults(grid), True
        stored = read_folder(self.records).items() if grid.tier == "full" else ()
        # Completing the settings again lets a record outlive the addition of a setting with a default.
        self._recorded = {
            name: (path, record)
            for path, record in stored
            for name, settings in self.runs.items()
            if self._defaults | record.settings == settings
        }

    def folder(self, name: str) -> Path:
        """Return where a run is stored, along with the work that it shares with others."""
        experiment = Path(self.grid.experiment).name.removesuffix(".py")
        return self.results / "store" / experiment / f"{self.codes[name]}.{self._environment}"

    def forget(self, since: float) -> None:
        """Drop the runs and the shared work from up to this time. A committed record stays until a run replaces it."""
        shared = {path for folder in set(map(self.folder, self.runs)) for path in folder.glob("cache/*.pt")}
        for path in (*shared, *(self.folder(name) / f"{name}.json" for name in self.runs)):
            if path.is_file() and path.stat().st_mtime <= since:
                path.unlink()
        self._trusts_records = False

    def done(self, train: Callable[[str], Record]) -> dict[str, Record]:
        """Return the runs that need no training.

        Where the experiment cannot say what data it would read, `train` repeats one run of each data set to find out.
        """
        found = {
            name: Record.read(path) for name in self.runs if (path := self.folder(name) / f"{name}.json").is_file()
        }
        for name, (_, record) in self._recorded.items() if self._trusts_records else ():
            same_code = record.code.partition("-")[2] == self.codes[name].partition("-")[2]
            if same_code and user_files.unchanged(record.files):
                found[name] = record
        found = {
            name: replace(record, tier=self.grid.tier)
            for name, record in found.items()
            if user_files.unchanged(record.files)
        }
        if hasattr(plan.experiment(self.grid), "data_checksum"):
            return {name: record for name, record in found.items() if self._has_same_data(name, record)}
        firsts = {record.data_checksum: name for name, record in reversed(found.items())}
        repeated = {name: train(name) for name in firsts.values()}
        same = {
            found[name].data_checksum
            for name, again in repeated.items()
            if again.data_checksum == found[name].data_checksum
        }
        return {name: record for name, record in found.items() if record.data_checksum in same} | repeated

    def keep(self, name: str, record: Record) -> None:
        record.write(self.folder(name) / f"{name}.json")
        if self.grid.tier == "full":
            self._publish(name, record)

    def publish(self, done: dict[str, Record]) -> None:
        """Write the grid's records. The full tier's others stay, since they cost hours, and no report reads them."""
        for name, record in done.items():
            self._publish(name, record)
        for path in self.records.glob("*.json") if self.grid.tier == "core" else ():
            if path.stem not in done:
                path.unlink()

    def _has_same_data(self, name: str, record: Record) -> bool:
        module = plan.experiment(self.grid)
        try:
            with plan.watching(self.grid, self.runs[name]):
                return module.data_checksum(module.Settings(**self.runs[name])) == record.data_checksum
        except DataError:  # Without the data there is nothing newer to mix with.
            return True

    def _publish(self, name: str, record: Record) -> None:
        write_defaults(self.records, self._defaults)
        record.write(self._recorded[name][0] if name in self._recorded else self.records / f"{name}.json")
