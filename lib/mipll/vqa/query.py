"""VQAR's query language (Huang et al., NeurIPS 2021): a list of clauses whose answer is a set of objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

MAX_CLAUSES = 64
FUNCTIONS = ("Initial", "Find_Name", "Hypernym_Find", "KG_Find", "Find_Attr", "Relate", "Relate_Reverse", "And", "Or")

Concept = str | tuple[str, str]
"""A set of names: those that are a "herbivore", or those with the triple ("has", "long neck")."""


class Clause(NamedTuple):
    """A function and its argument: a word, (relation, value) for KG_Find, or None for Initial, And and Or."""

    function: str
    argument: Concept | None = None

    def __str__(self) -> str:
        if self.argument is None:
            return self.function
        return f"{self.function}({self.argument if isinstance(self.argument, str) else ' '.join(self.argument)})"


@dataclass(frozen=True)
class Selection:
    """The objects from a source (all objects, if None) that have all these concepts and attributes."""

    source: Hop | Junction | None = None
    concepts: tuple[Concept, ...] = ()
    attributes: tuple[str, ...] = ()

    def walk(self) -> Iterator[Selection]:
        """Yield this selection and all that it is made from."""
        yield self
        if isinstance(self.source, Hop):
            yield from self.source.start.walk()
        elif isinstance(self.source, Junction):
            yield from self.source.left.walk()
            yield from self.source.right.walk()


@dataclass(frozen=True)
class Hop:
    """The objects that one of `start` stands in the relation to or, if `reverse`, the subjects."""

    start: Selection
    relation: str
    reverse: bool


@dataclass(frozen=True)
class Junction:
    """The union or the intersection of two branches."""

    left: Selection
    right: Selection
    union: bool


class Query:
    """A checked list of at most 64 clauses.

    Attributes:
        tree: The query with the filters on each variable gathered.
        hops: Its Relate and Relate_Reverse steps.

    >>> query = Query([("Initial",), ("Hypernym_Find", "herbivore"), ("Relate", "near"), ("Find_Attr", "green")])
    >>> len(query), str(query)
    (4, 'Initial → Hypernym_Find(herbivore) → Relate(near) → Find_Attr(green)')
    """

    def __init__(self, clauses: Iterable[tuple[Any, ...]]) -> None:
        self.clauses = tuple(_checked(clause) for clause in clauses)
        if len(self.clauses) > MAX_CLAUSES:
            raise ValueError(f"A query may have {MAX_CLAUSES} clauses, but this one has {len(self.clauses)}")
        self.tree = _tree(self.clauses)
        self.hops = tuple(part.source for part in self.tree.walk() if isinstance(part.source, Hop))

    @classmethod
    def from_vqar(cls, clauses: Iterable[Mapping[str, Any]]) -> Query:
        """Read clauses as the release stores them, with a `function` and a `text_input`."""
        read = []
        for clause in clauses:
            function, argument = clause.get("function"), clause.get("text_input")
            if function == "KG_Find" and isinstance(argument, list | tuple):
                argument = [word for word in argument if word not in ("BLANK", "")]
            read.append((function, None if function in ("Initial", "And", "Or") else argument))
        return cls(read)

    def __len__(self) -> int:
        return len(self.clauses)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Query) and self.clauses == other.clauses

    def __hash__(self) -> int:
        return hash(self.clauses)

    def __str__(self) -> str:
        return " → ".join(map(str, self.clauses))

    def __repr__(self) -> str:
        return f"Query({[tuple(clause) for clause in self.clauses]})"


def _checked(clause: tuple[Any, ...]) -> Clause:
    if isinstance(clause, str) or len(clause) not in (1, 2):
        raise ValueError(f"A clause is a tuple (function,) or (function, argument), not {clause!r}")
    function, argument = Clause(*clause)
    if function not in FUNCTIONS:
        raise ValueError(f"Unknown function {function!r}; VQAR has {', '.join(FUNCTIONS)}")
    if function == "KG_Find":
        if not (isinstance(argument, list | tuple) and [isinstance(word, str) for word in argument] == [True, True]):
            raise ValueError(f"KG_Find takes (relation, value), not {argument!r}")
        return Clause(function, (argument[0], argument[1]))
    if function in ("Initial", "And", "Or"):
        if argument is not None:
            raise ValueError(f"{function} takes no argument, but got {argument!r}")
    elif not isinstance(argument, str):
        raise ValueError(f"{function} takes a word, not {argument!r}")
    return Clause(function, argument)


def _tree(clauses: tuple[Clause, ...]) -> Selection:
    branches: list[Selection] = []
    for number, (function, argument) in enumerate(clauses, start=1):
        if function == "Initial":
            branches.append(Selection())
            continue
        needed = 2 if argument is None else 1
        if len(branches) < needed:
            raise ValueError(f"Clause {number}, {function}, needs {needed} open branch(es); Initial opens one")
        last = branches.pop()
        if argument is None:
            last = Selection(Junction(branches.pop(), last, union=function == "Or"))
        elif function in ("Relate", "Relate_Reverse"):
            last = Selection(Hop(last, str(argument), reverse=function == "Relate_Reverse"))
        elif function == "Find_Attr":
            last = replace(last, attributes=tuple(dict.fromkeys((*last.attributes, str(argument)))))
        else:
            last = replace(last, concepts=tuple(dict.fromkeys((*last.concepts, argument))))
        branches.append(last)
    if len(branches) != 1:
        raise ValueError(f"A query must end with one open branch, not {len(branches)}; And and Or join two")
    return branches[0]
