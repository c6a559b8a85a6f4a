"""The lineage of rows as sentential decision diagrams (Darwiche, IJCAI 2011).

A choice is written in binary: each member gets a code from 1, and any other code means that none was picked. So members
exclude each other with no added constraint. The vtree is right-linear and keeps a choice's bits together, which lets
an SDD be read as a diagram with one decision for each choice.
"""

from array import array
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from mipll.datalog.errors import BudgetError
from mipll.datalog.syntax import Choice, Outcome
from mipll.datalog.tables import Row, fold

Sdd = Any  # pysdd.sdd.SddNode
MAX_VARIABLES = 20_000  # the SDD library recurses once for each, on the C stack
FALSE, TRUE = 0, 1


class Decision(NamedTuple):
    """A node that follows `members[child]` to each child, and any other outcome of its choice to `otherwise`."""

    choice: Choice
    members: dict[int, list[int]]
    otherwise: int


class Lineage:
    """Compiles rows when they are asked for, sharing all work between them."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._sdds: dict[Row, Sdd] = {}
        self._outcomes: dict[Outcome, Sdd] = {}
        self._bits: dict[Choice, range] = {}
        self._members: dict[Choice, list[int]] = {}  # in the order of their codes
        self._owners: dict[int, Choice] = {}
        self._top = 1  # variable 1 stays unused, at the bottom
        self._nodes: dict[int, Sdd] = {}
        self._splits: dict[int, tuple[int, int, int]] = {}
        self._decisions: dict[int, Decision] = {}

    @cached_property
    def _manager(self) -> Any:
        try:
            from pysdd.sdd import SddManager
        except ImportError as error:
            raise ImportError("Datalog queries need PySDD: pip install 'mipll[datalog]'") from error
        return SddManager(var_count=1, auto_gc_and_minimize=False)

    def of(self, row: Row) -> Sdd:
        """Return the worlds in which a row holds."""
        return fold(row, self._uncompiled, self._compile, self._sdds)

    def changes(self, before: Row, after: Row) -> bool:
        """Return whether two rows hold in different worlds."""
        return self.of(before).id != self.of(after).id

    def all_of(self, parts: Iterable[Sdd], outcomes: Iterable[Outcome] = ()) -> Sdd:
        """Return the conjunction of diagrams and outcomes."""
        result = self._manager.true()
        for part in parts:
            result = self._within_budget(result & part)
        for outcome in outcomes:
            result = self._within_budget(result & self._outcome(outcome, result))
        return result

    def any_of(self, parts: Iterable[Sdd]) -> Sdd:
        """Return the disjunction of diagrams."""
        result = self._manager.false()
        for part in parts:
            result = self._within_budget(result | part)
        return result

    def declare(self, choices: Iterable[Choice]) -> None:
        """Fix the order of some choices: the last is decided first."""
        for choice in choices:
            self._place(choice, self._top)

    def number(self, sdd: Sdd) -> int:
        """Return the number by which `decision` knows a diagram. Constants are FALSE and TRUE."""
        if sdd.is_false():
            return FALSE
        if sdd.is_true():
            return TRUE
        self._nodes[number := sdd.id + 2] = sdd
        return number

    def decision(self, node: int) -> Decision:
        """Read the bits of a node's first choice as one decision."""
        if node not in self._decisions:
            choice = self._owners[self._split(node)[0]]
            bits, members = self._bits[choice], self._members[choice]
            reached = [(node, 0)]  # a node, and the lowest code that leads to it
            for place, bit in enumerate(bits):
                half = 1 << (len(bits) - 1 - place)
                parents, reached = reached, []
                for parent, code in parents:
                    variable, low, high = self._split(parent) if parent > TRUE else (0, parent, parent)
                    reached.append((low if variable == bit else parent, code))
                    if code + half <= len(members):
                        reached.append((high if variable == bit else parent, code + half))
            otherwise = reached[0][0]
            branches: dict[int, list[int]] = {}
            for child, code in reached:
                if child != otherwise:
                    branches.setdefault(child, []).append(members[code - 1])
            self._decisions[node] = Decision(choice, branches, otherwise)
        return self._decisions[node]

    def children(self, node: int) -> Sequence[int]:
        """Return the nodes that a node's decision leads to."""
        _, members, otherwise = self.decision(node)
        return [*members, otherwise]

    def _split(self, node: int) -> tuple[int, int, int]:
        """Return a node's first variable, and where it leads if that is false and if it is true."""
        if node not in self._splits:
            sdd = self._nodes[node]
            if sdd.is_literal():
                literal, matching, other = sdd.literal, TRUE, FALSE
            else:
                (prime, first), (_, second) = sdd.elements()
                literal, matching, other = prime.literal, self.number(first), self.number(second)
            self._splits[node] = (literal, other, matching) if literal > 0 else (-literal, matching, other)
        return self._splits[node]

    @staticmethod
    def _uncompiled(row: Row) -> Sequence[Row]:
        # A derivation's stored facts wait for `_compile`, which knows where their variables are best placed.
        if row.certain or row.collapsed:
            return () if row.certain else row.parents
        return [parent for parent in (*row.negated, *row.parents) if parent.round and not parent.certain]

    def _compile(self, row: Row) -> Sdd:
        if row.certain:
            return self._manager.true()
        if row.collapsed:
            return self.any_of(self._sdds[parent] for parent in row.parents)
        parts, outcomes = [~self.of(negated) for negated in row.negated], []
        for parent in row.parents:
            if parent.outcome and not parent.round:
                outcomes.append(parent.outcome)
            elif not parent.certain:
                parts.append(self.of(parent))
        return self.all_of(parts, [*outcomes, row.outcome] if row.outcome else outcomes)

    def _outcome(self, outcome: Outcome, partner: Sdd) -> Sdd:
        if outcome not in self._outcomes:
            choice, member = outcome
            if choice not in self._bits:
                # Just above the formula that it is first conjoined with, so that a sum of products stays narrow.
                node = self.number(partner)
                self._place(choice, self._bits[self._owners[self._split(node)[0]]][0] if node > TRUE else self._top)
            self._members[choice].append(member)
            code, cube = len(self._members[choice]), None
            for place, bit in enumerate(reversed(self._bits[choice])):
                literal = self._manager.literal(bit if code >> place & 1 else -bit)
                cube = literal if cube is None else literal & cube
            self._outcomes[outcome] = cube
        return self._outcomes[outcome]

    def _place(self, choice: Choice, below: int) -> None:
        """Add a choice's variables, just above the variable `below`."""
        first, count = self._manager.var_count() + 1, choice.size.bit_length()
        if first + count - 2 > MAX_VARIABLES:
            raise BudgetError(
                f"the lineage needs more than {MAX_VARIABLES:,} Boolean variables, the most that a circuit may have. "
                "Ask for a lower bound with top_k."
            )
        on_top = below == self._top
        for variable in range(first, first + count):
            self._manager.add_var_before_lca(array("q", [below, 1]))
            self._owners[variable] = choice
            below = variable
        self._top = below if on_top else self._top
        self._bits[choice] = range(first + count - 1, first - 1, -1)
        self._members[choice] = []

    def _within_budget(self, sdd: Sdd) -> Sdd:
        if self._manager.size() > self._max_size:
            raise BudgetError(
                f"the lineage's diagrams grew past max_circuit_size={self._max_size:,} elements. "
                "Ask for a lower bound with top_k or max_rounds, or raise max_circuit_size."
            )
        return sdd
