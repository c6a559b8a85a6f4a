"""What a learnability check returns."""

import html
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether a condition holds, and why. It is true or false in an `if`, and prints as a sentence.

    Attributes:
        holds: Whether the condition holds.
        witness: A counter-example, in the form that the check describes, or None if the condition holds.
        headline: The verdict in a few words.
        reason: What it means for learning.
    """

    holds: bool
    witness: Any
    headline: str
    reason: str

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        return f"{self.headline}: {self.reason}"

    def _repr_html_(self) -> str:
        colour, mark = ("#009e73", "✓") if self.holds else ("#d55e00", "✗")
        return (
            f'<div style="border-left: 4px solid {colour}; padding: 0.3em 0.8em">'
            f"<b>{mark} {html.escape(self.headline)}:</b> {html.escape(self.reason)}</div>"
        )


@dataclass(frozen=True, repr=False)
class Ambiguity(Verdict):
    """A verdict on whether an ambiguity degree is below 1.

    Attributes:
        degree: The ambiguity degree γ, from 0 to 1.
    """

    degree: float
