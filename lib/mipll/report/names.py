"""Readable names for what the records abbreviate."""

from typing import Any

_NAMES = {
    # Losses
    "semantic": "exact loss",
    "top_3": "top-3 proofs",
    "top1_bce": "top-1 BCE",
    "godel": "Gödel logic",
    "lukasiewicz": "Łukasiewicz logic",
    "em": "soft EM",
    "hard_em": "hard EM",
    "annealed_em": "annealed EM",
    "straight_through": "straight-through",
    "spigot": "SPIGOT",
    "unbiased": "unbiased loss",
    "supervised": "every label",
    "recipe": "our recipe",
    # Training methods
    "SL": "baseline (SL)",
    "SL(control)": "baseline (SL), 2× epochs",
    "exact": "exact loss",
    "exact(control)": "exact loss, 2× epochs",
    "augmented": "exact loss, two views",
    "oversampled": "two views, oversampled",
    "informed": "our recipe without renaming",
    "recommended": "our recipe",
}


def readable(choice: Any) -> str:
    """Return the name to show for a loss or a training method, which may be one's own and have hyperparameters.

    >>> readable("SL"), readable({"use": "own/example.py:focal", "gamma": 2})
    ('baseline (SL)', 'focal (gamma = 2)')
    """
    if isinstance(choice, list):
        return ", ".join(map(readable, choice))
    if not isinstance(choice, dict):
        return _NAMES.get(str(choice), str(choice).rpartition(".py:")[2])
    options = ", ".join(f"{name} = {value}" for name, value in choice.items() if name != "use")
    return f"{readable(choice['use'])} ({options})".removesuffix(" ()") if "use" in choice else options
