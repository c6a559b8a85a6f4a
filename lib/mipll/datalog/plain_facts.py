"""Ground facts and choices among them, which make up most of a large program, read without the grammar."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mipll.datalog.errors import at_line
from mipll.datalog.syntax import SUM_TOLERANCE, Fact

_QUOTED = r"""[^'\\\n]*(?:(?:''|\\['"\\nt])[^'\\\n]*)*"""
_CONSTANT = re.compile(rf"(-?[0-9]{{1,100}})|([a-z]\w*)|'({_QUOTED})'")
_ARGUMENT = rf" *(?:-?[0-9]{{1,100}}|[a-z]\w*|'{_QUOTED}') *"
_ATOM = rf"(?!(?:query|evidence|true|fail|false|between|not)\b)([a-z]\w*)(?:\(({_ARGUMENT}(?:,{_ARGUMENT})*)\))?"
_PROBABILITY = (
    r"(?:(0?\.[0-9]+|[0-9](?:\.[0-9]+)?[eE]-0*[1-9][0-9]*|1\.0+|[0-9]{1,15})(?: */ *([1-9][0-9]{0,15}))? *:: *)"
)
_GAP = r"\s*(?:%[^\n]*\s*)*"
_MEMBER = re.compile(rf"{_PROBABILITY}?{_ATOM}\s*([;.]){_GAP}")
PATTERN = rf"(?:(?:{_PROBABILITY}{_ATOM}(?:\s*;\s*{_PROBABILITY}{_ATOM})*|{_ATOM})\.{_GAP}){{1,1000}}"
_ESCAPE = re.compile(r"''|\\.")
_UNESCAPED = {"''": "'", "\\'": "'", '\\"': '"', "\\\\": "\\", "\\n": "\n", "\\t": "\t"}


class PlainFacts(NamedTuple):
    """A run of statements. Each is a certain fact, or a choice: a list of facts with their probabilities."""

    statements: list[Fact | list[tuple[Fact, float]]]


def read_facts(text: str, line: int) -> PlainFacts:
    """Read a text that matches `PATTERN`, and begins on this line."""
    statements: list[Fact | list[tuple[Fact, float]]] = []
    members, total = [], 0.0
    for place, (number, divisor, name, arguments, end) in enumerate(_MEMBER.findall(text)):
        if not number:
            statements.append((name, *_constants(arguments)))
            continue
        total += (probability := float(number) / float(divisor or 1))
        members.append(((name, *_constants(arguments)), probability))
        if end == ".":
            if total > 1 + SUM_TOLERANCE or (total > 1 and any(each > 1 for _, each in members)):
                found = list(_MEMBER.finditer(text))[place + 1 - len(members) : place + 1]
                source = " ".join(text[found[0].start() : found[-1].end(5)].split())
                check_probabilities([each for _, each in members], source, line + text.count("\n", 0, found[0].start()))
            statements.append(members)
            members, total = [], 0.0
    return PlainFacts(statements)


def check_probabilities(probabilities: Sequence[float], source: str, line: int) -> None:
    """Raise unless these can be the probabilities of a choice."""
    if outside := [probability for probability in probabilities if not 0 <= probability <= 1]:
        raise at_line(line, f"the probability {outside[0]:g} in `{source}` is not between 0 and 1")
    if (total := sum(probabilities)) > 1 + SUM_TOLERANCE:
        raise at_line(line, f"the probabilities of the choice `{source}` sum to {total:g}, more than 1")


def unescaped(text: str) -> str:
    """Return the name that stands between two quotes. An unknown escape is a KeyError."""
    return _ESCAPE.sub(lambda escape: _UNESCAPED[escape[0]], text) if "'" in text or "\\" in text else text


def _constants(text: str) -> list[str | int]:
    if text and "'" not in text:  # the usual case, in half the time
        return [int(word) if word < "a" else word for word in text.replace(" ", "").split(",")]
    return [int(number) if number else name or unescaped(quoted) for number, name, quoted in _CONSTANT.findall(text)]
