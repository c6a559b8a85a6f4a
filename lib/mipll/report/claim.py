"""An entry of the claims ledger."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import ParamSpec

import pandas as pd

VERDICTS = ("reproduced", "partly", "not reproduced", "inconclusive", "not testable")
LEARNED = 0.9  # the accuracy from which a classifier counts as learned
_SIZES = (
    "samples",
    "scenes",
    "training_queries",
    "epochs",
    "batch_size",
    "test_images",
    "test_samples",
    "test_queries",
)

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A claim of the talk, and the verdict that a fixed rule gives on the records.

    Attributes:
        id: Its name in the ledger.
        claim: What the talk says, in one sentence.
        published: The quoted evidence.
        measured: Ours, as the reason for the verdict, in one or two plain sentences.
        rule: How the verdict follows from the measurements, and which control must fail.
        evidence: Paths from the project's root, the executed notebook first.
        number: The one measurement that stands for it in the README and in DVC's metrics.
        unit: The words that follow that number.
    """

    id: str
    claim: str
    published: str
    measured: str
    rule: str
    verdict: str
    evidence: Sequence[str]
    number: float | None = None
    unit: str = ""

    def __post_init__(self) -> None:
        if self.verdict not in VERDICTS:
            raise ValueError(f"claim {self.id}: the verdict must be one of {VERDICTS}, not {self.verdict!r}")

    @property
    def headline(self) -> str:
        return "" if self.number is None else f"{self.number:g}{self.unit}"

    def _repr_markdown_(self) -> str:
        return (
            f"**Verdict: {self.verdict}.** {self.claim}\n\n"
            f"- *Published:* {self.published}\n- *Measured:* {self.measured}\n- *Rule:* {self.rule}"
        )


def verdict_of(*checks: bool, control_passes: bool = False) -> str:
    """Return "reproduced" if every check holds, "partly" if some do, and otherwise "not reproduced".

    A rule that its control passes too shows little, so it gives "partly" at most.
    """
    return "reproduced" if all(checks) and not control_passes else "partly" if any(checks) else "not reproduced"


def verdict_of_effect(low: float, high: float, claimed: float) -> str:
    """Judge the 95% interval of an effect that is claimed to be positive, and of about this size.

    >>> verdict_of_effect(1, 3, 10), verdict_of_effect(-1, 3, 10), verdict_of_effect(-1, 12, 10)
    ('reproduced', 'not reproduced', 'inconclusive')
    """
    return "reproduced" if low > 0 else "inconclusive" if high >= claimed > 0 else "not reproduced"


def between_equal_sizes(rule: Callable[Arguments, Claim]) -> Callable[Arguments, Claim]:
    """Make a rule withhold its verdict where the runs that it is given differ in their data's size or their epochs."""

    @wraps(rule)
    def judge(*arguments: Arguments.args, **options: Arguments.kwargs) -> Claim:
        claim = rule(*arguments, **options)
        tables = [each for each in (*arguments, *options.values()) if isinstance(each, pd.DataFrame) and "grid" in each]
        runs = pd.concat(tables) if tables else pd.DataFrame()
        for size in _SIZES:
            if size in runs and runs[size].nunique() > 1:
                values = runs[["grid", size]].dropna().drop_duplicates().itertuples(index=False)
                listed = ", ".join(f"{value:,.0f} in {grid}" for grid, value in values)
                reason = f"The runs cannot be compared, since their setting {size} differs: {listed}. Make these equal."
                return replace(claim, verdict="not testable", measured=reason, number=None)
        return claim

    return judge


def evidence(notebook: str, *figures: str) -> list[str]:
    return [f"results/notebooks/{notebook}.ipynb", *(f"results/figures/{name}.png" for name in figures)]
