"""Formulas as sentential decision diagrams (Darwiche, IJCAI 2011).

A choice is written in binary: each member gets a code from 1, and any other code means that none was picked. So members
exclude each other with no added constraint. The vtree is right-linear and keeps a choice's bits together, which lets
an SDD be read as a diagram with one decision for each choice.
"""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from mipll.datalog.errors import BudgetError
from mipll.datalog.formulas import AND, NOT, PICK, Formula
from mipll.datalog.syntax import Choice
from mipll.datalog.tables import fold
from mipll.extras import needing

Sdd = Any  # pysdd.sdd.SddNode
MAX_VARIABLES = 20_000  # the SDD library recurses once for each, on the C stack
FALSE, TRUE = 0, 1


class Decision(NamedTuple):
    """A choice's `members[child]` lead to each child, a node or a formula. Any other outcome leads to `otherwise`."""

    choice: Choice
    members: dict[Any, list[int]]
    otherwise: Any


class Diagrams:
    """Compiles formulas in one order of the choices, sharing all work. Equivalent formulas get the same node.

    The choices of the events in `order` are placed first, from the bottom up. Others are placed as they are met.
    Of an `exhaustive` choice, one member always holds: codes run from 0, and the last member has the rest.
    `watch` is called after each formula.

    Attributes:
        placed: The support of the choices placed so far.
    """

    def __init__(
        self,
        max_size: int,
        order: Sequence[Formula] = (),
        *,
        exhaustive: Collection[Choice] = (),
        watch: Callable[[], object] | None = None,
    ) -> None:
        self._exhaustive, self._watch = set(exhaustive), watch
        self.placed = 0
        self._max_size = max_size
        self._sdds: dict[Formula, Sdd] = {}
        self._bits: dict[Choice, range] = {}  # from the top down
        self._codes: dict[Choice, dict[int, int]] = {}
        self._owners: dict[int, Choice] = {}
        self._anchor = 1  # the variable that the next choice goes above; variable 1 stays unused, at the bottom
        self._nodes: dict[int, Sdd] = {}
        self._splits: dict[int, tuple[int, int, int]] = {}
        self._decisions: dict[int, Decision] = {}
        for event in order:
            self._claim(event)
            self._anchor = len(self._owners) + 1

    @cached_property
    def _manager(self) -> Any:
        with needing("pysdd", "datalog", "queries with entangled proofs"):
            from pysdd.sdd import SddManager, Vtree
        count = len(self._owners) + 1
        return SddManager(vtree=Vtree(count, list(range(count, 0, -1)), "right"))

    def node(self, formula: Formula) -> int:
        """Return the number of a formula's diagram. The constants are FALSE and TRUE."""
        return self._number(fold(formula, self._in_order, self._compile, self._sdds))

    def decision(self, node: int) -> Decision:
        """Read the bits of a node's first choice as one decision."""
        if node not in self._decisions:
            choice = self._owners[self._split(node)[0]]
            bits, members = self._bits[choice], [-1, *self._codes[choice]]
            if choice in self._exhaustive:
                members = list(range(choice.size))
            branches: dict[int, list[int]] = {}
            pending = [(node, 0, 0)]  # a node, how many bits lead to it, and the lowest code that they start
            while pending:
                child, read, code = pending.pop()
                variable, low, high = self._split(child) if child > TRUE else (0, child, child)
                count = 1 << (len(bits) - read)
                if variable not in bits:
                    branches.setdefault(child, []).extend(members[code : code + count])
                    continue
                if variable != bits[read]:
                    low = high = child
                if code + count // 2 < len(members):
                    pending.append((high, read + 1, code + count // 2))
                pending.append((low, read + 1, code))
            otherwise = next(iter(branches))  # code 0 is met first
            del branches[otherwise]
            self._decisions[node] = Decision(choice, branches, otherwise)
        return self._decisions[node]

    def children(self, node: int) -> Sequence[int]:
        """Return the nodes that a node's decision leads to."""
        _, members, otherwise = self.decision(node)
        return [*members, otherwise]

    def _number(self, sdd: Sdd) -> int:
        if sdd.is_false():
            return FALSE
        if sdd.is_true():
            return TRUE
        self._nodes[number := sdd.id + 2] = sdd
        return number

    def _split(self, node: int) -> tuple[int, int, int]:
        """Return a node's first variable, and where it leads if that is false and if it is true."""
        if node not in self._splits:
            sdd = self._nodes[node]
            if sdd.is_literal():
                literal, matching, other = sdd.literal, TRUE, FALSE
            else:
                (prime, first), (_, second) = sdd.elements()
                literal, matching, other = prime.literal, self._number(first), self._number(second)
            self._splits[node] = (literal, other, matching) if literal > 0 else (-literal, matching, other)
        return self._splits[node]

    def _in_order(self, formula: Formula) -> Iterator[Formula]:
        """Yield a formula's parts so that new choices land just above their siblings, which keeps diagrams narrow."""
        if not formula.support & ~self.placed:
            yield from formula.parts
            return
        siblings: list[Sdd] = []
        for part in sorted(formula.parts, key=lambda part: (not part.support & self.placed, -part.height)):
            if siblings and not part.support & self.placed:
                siblings = [min(siblings, key=lambda sdd: sdd.vtree().position())]
                self._anchor = self._bits[self._owners[self._split(self._number(siblings[0]))[0]]][0]
            yield part
            if self._number(self._sdds[part]) > TRUE:
                siblings.append(self._sdds[part])

    def _compile(self, formula: Formula) -> Sdd:
        if formula.kind == PICK:
            if formula.choice not in self._bits:
                manager = self._manager
                for variable in reversed(self._claim(formula)):
                    manager.add_var_before_lca(array("q", [self._anchor, 1]))
                    self._anchor = variable
            return self._among(self._picked(formula), self._bits[formula.choice], 0)
        if formula.kind == NOT:
            return ~self._sdds[formula.parts[0]]
        manager, conjunction = self._manager, formula.kind == AND
        result = manager.true() if conjunction else manager.false()
        for part in formula.parts:
            result = result & self._sdds[part] if conjunction else result | self._sdds[part]
            if manager.size() > self._max_size:
                raise too_large(self._max_size)
        if self._watch:
            self._watch()
        return result

    def _picked(self, event: Formula) -> list[int]:
        size, codes = event.choice.size, self._codes[event.choice]
        if event.choice not in self._exhaustive:
            return sorted(codes.setdefault(member, len(codes) + 1) for member in event.members)
        spare = range(size, 1 << len(self._bits[event.choice])) if size - 1 in event.members else ()
        return [*sorted(event.members), *spare]

    def _among(self, codes: list[int], bits: range, start: int) -> Sdd:
        """Return the event that these bits, added to `start`, spell one of some sorted codes."""
        if len(codes) == 1 << len(bits):
            return self._manager.true()
        middle = start + (1 << len(bits) - 1)
        cut, literal = bisect_left(codes, middle), self._manager.literal
        low = literal(-bits[0]) & self._among(codes[:cut], bits[1:], start) if cut else None
        if cut == len(codes):
            return low
        high = literal(bits[0]) & self._among(codes[cut:], bits[1:], middle)
        return high if low is None else low | high

    def _claim(self, event: Formula) -> range:
        """Give the next variables to an event's choice."""
        last = len(self._owners) + 1
        width = max(event.choice.size - (event.choice in self._exhaustive), 1).bit_length()
        bits = self._bits[event.choice] = range(last + width, last, -1)
        if bits[0] - 1 > MAX_VARIABLES:
            raise BudgetError(
                f"the lineage needs more than {MAX_VARIABLES:,} Boolean variables, the most that a diagram may have. "
                "Ask for a lower bound with top_k."
            )
        self._owners.update(dict.fromkeys(bits, event.choice))
        self._codes[event.choice] = {}
        self.placed |= event.support
        return bits


def too_large(max_size: int) -> BudgetError:
    """Return the error for a diagram or a circuit past its budget."""
    return BudgetError(
        f"the lineage's circuit grew past max_circuit_size={max_size:,}. "
        "Ask for a lower bound with top_k or max_rounds, or raise max_circuit_size."
    )
