"""Clauses in the DIMACS CNF format, as constraints."""

import re

from mipll.transitions.compile import TooLargeError
from mipll.transitions.constraints import Constraint, as_clause, compile_constraints
from mipll.transitions.diagram import Diagram

MAX_VARIABLES = 10_000


def compile_dimacs(text: str) -> tuple[Diagram, list[int]]:
    """Return what `compile_constraints` does."""
    if not isinstance(text, str):
        raise ValueError(f"DIMACS must be given as text, as in Path(...).read_text(), not as a {type(text).__name__}")
    # SATLIB's files end with a line "%" and a stray 0.
    body = re.split(r"(?m)^\s*%", text.removeprefix("\ufeff"))[0]
    lines = [(number, line.split()) for number, line in enumerate(body.splitlines(), 1)]
    lines = [(number, words) for number, words in lines if words and not words[0].startswith("c")]
    if not lines or not (header := re.fullmatch(r"p cnf ([1-9]\d{0,17}) (\d{1,18})", " ".join(lines[0][1]))):
        raise ValueError("DIMACS must begin, after any comments, with the line `p cnf VARIABLES CLAUSES`")
    variables, promised = map(int, header.groups())
    if variables > MAX_VARIABLES:
        raise TooLargeError(f"a formula may have {MAX_VARIABLES:,} variables, not {variables:,}")
    clauses: list[set[int]] = [set()]
    for number, word in ((number, word) for number, words in lines[1:] for word in words):
        if not re.fullmatch(r"[-+]?\d{1,18}", word) or abs(int(word)) > variables:
            raise ValueError(f"line {number} holds {word!r}, which is no literal from -{variables} to {variables}")
        if int(word):
            clauses[-1].add(int(word))
        elif clauses[-1]:
            clauses.append(set())
        else:
            raise ValueError(f"no label vector satisfies the empty clause on line {number}")
    if len(clauses := [clause for clause in clauses if clause]) != promised:
        raise ValueError(f"the header promises {promised} clauses, but there are {len(clauses)}")
    constraints = [_as_constraint(each) for each in clauses if not any(-literal in each for literal in each)]
    return compile_constraints(constraints, (2,) * variables, _shown(body, variables))


def _shown(text: str, variables: int) -> list[int] | None:
    """Return the positions of the variables that model counters would project on, if the comments list any."""
    if not (lines := re.findall(r"(?m)^[ \t]*c[ \t]+(?:p[ \t]+show|ind)[ \t]+(-?\d.*)$", text)):
        return None
    words = set(" ".join(lines).split()) - {"0"}
    if not words or not all(re.fullmatch(r"[1-9]\d{0,17}", word) and int(word) <= variables for word in words):
        raise ValueError(f"the lines `c p show` and `c ind` must list some of the variables 1 to {variables}")
    return sorted(int(word) - 1 for word in words)


def _as_constraint(clause: set[int]) -> Constraint:
    return as_clause(frozenset((abs(literal) - 1, int(literal > 0)) for literal in clause))
