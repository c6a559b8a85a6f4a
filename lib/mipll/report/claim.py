"""An entry of the claims ledger."""

from collections.abc import Sequence
from dataclasses import dataclass

VERDICTS = ("reproduced", "partly", "not reproduced", "not testable")


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A claim of the talk, and the verdict that a fixed rule gives on the records.

    Attributes:
        id: Its name in the ledger.
        claim: What the talk says, in one sentence.
        published: The quoted evidence.
        measured: Ours, in a sentence or two that fit a table's cell.
        rule: How the verdict follows from the measurements.
        evidence: Paths from the project's root, the executed notebook first.
    """

    id: str
    claim: str
    published: str
    measured: str
    rule: str
    verdict: str
    evidence: Sequence[str]

    def __post_init__(self) -> None:
        if self.verdict not in VERDICTS:
            raise ValueError(f"claim {self.id}: the verdict must be one of {VERDICTS}, not {self.verdict!r}")

    def _repr_markdown_(self) -> str:
        return (
            f"**`{self.id}`: {self.verdict}.** {self.claim}\n\n"
            f"- *Published:* {self.published}\n- *Measured:* {self.measured}\n- *Rule:* {self.rule}"
        )


def verdict_of(*checks: bool) -> str:
    """Return "reproduced" if every check holds, "partly" if some do, and otherwise "not reproduced"."""
    return "reproduced" if all(checks) else "partly" if any(checks) else "not reproduced"
