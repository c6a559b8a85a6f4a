"""A grid with its experiment's code: each run's complete settings, and the hash of what would train it."""

import json
from contextlib import AbstractContextManager, nullcontext
from dataclasses import MISSING, asdict, fields
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from mipll.experiments import own, provenance, user_files
from mipll.files import project_root
from mipll.grids import Grid, Settings
from mipll.records import digest

Runs = dict[str, Settings]


def experiment(grid: Grid) -> ModuleType:
    name = grid.experiment
    try:
        module = (
            own.load(name) if name.endswith(".py") else import_module(name if "." in name else f"{__package__}.{name}")
        )
    except ModuleNotFoundError as error:
        raise ValueError(f"grid {grid.name}: cannot load experiment {name!r}: {error}") from error
    if not (hasattr(module, "Settings") and hasattr(module, "run")):
        raise ValueError(f"grid {grid.name}: {name} is no experiment, since it lacks `Settings` or `run`")
    return module


def defaults(grid: Grid) -> Settings:
    """Return the settings that a grid of this experiment need not give."""
    values = {
        setting.name: setting.default if setting.default_factory is MISSING else setting.default_factory()
        for setting in fields(experiment(grid).Settings)
    }
    return _plain({name: value for name, value in values.items() if value is not MISSING})


def runs(grid: Grid) -> Runs:
    """Check every run's settings, and return them with the defaults filled in, by the name of their record."""
    schema, named = experiment(grid).Settings, grid.named()
    try:
        with watching(grid, named):
            complete = [_plain(asdict(schema(**settings))) for settings in named]
    except (TypeError, ValueError) as error:
        raise ValueError(f"grid {grid.name}: {error}") from error
    check_dvc_watches(grid, _own_files(grid, complete))
    return {digest(settings): settings for settings in complete}


def check_dvc_watches(grid: Grid, files: list[Path]) -> None:
    """Refuse a stage of the pipeline that depends on a file of the user's outside own/."""
    watched = (project_root() / user_files.FOLDER).resolve()
    for file in files if grid.staged else ():
        if not file.resolve().is_relative_to(watched):
            raise ValueError(f"grid {grid.name} is a stage, and DVC would miss an edit to {file}. Move it to {watched}")


def watching(grid: Grid, settings: Any) -> AbstractContextManager[None]:
    """Return a context that notes the files that are read, if these runs use any code of the user's."""
    return user_files.watching() if _own_files(grid, settings) else nullcontext()


def code(grid: Grid, settings: Settings, library: str) -> str:
    """Return the library's hash, followed by that of the user's own code if the run has any."""
    return f"{library}-{provenance.own_code(_own_files(grid, settings))}".removesuffix("-")


def _own_files(grid: Grid, settings: Any) -> list[Path]:
    module = experiment(grid)
    # A module in a package may import from anywhere in that package.
    top = module if grid.experiment.endswith(".py") else import_module(module.__name__.partition(".")[0])
    outside = [Path(each.__file__).resolve() for each in (module, top) if each.__file__]
    return [*own.files(settings), *(file for file in outside if not file.is_relative_to(provenance.PACKAGE.resolve()))]


def _plain(settings: Settings) -> Settings:
    return json.loads(json.dumps(settings))
