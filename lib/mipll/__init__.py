"""Multi-instance partial label learning: train classifiers when only s = σ(y_1, …, y_M) is observed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mipll import (
        datalog,
        datasets,
        diagnostics,
        estimators,
        io,
        losses,
        mitigation,
        models,
        tasks,
        theory,
        training,
    )
    from mipll.losses import semantic_loss
    from mipll.losses.bags import bag_loss
    from mipll.transitions import Aggregate, Transition

__version__ = "0.3.0"
__all__ = [
    "Aggregate",
    "Transition",
    "bag_loss",
    "datalog",
    "datasets",
    "diagnostics",
    "estimators",
    "io",
    "losses",
    "mitigation",
    "models",
    "semantic_loss",
    "tasks",
    "theory",
    "training",
]

_HOMES = {"Aggregate": "transitions", "Transition": "transitions", "bag_loss": "losses.bags", "semantic_loss": "losses"}


def __getattr__(name: str) -> Any:
    # Importing torch takes seconds, so nothing loads before it is asked for.
    if name in _HOMES:
        return getattr(import_module(f"mipll.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"mipll.{name}")
    raise AttributeError(f"module 'mipll' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
