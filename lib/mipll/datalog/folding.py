"""A Datalog program as a fold over label vectors.

Each position becomes a choice among its classes, and one run of the engine gives the lineage of every result, as
diagrams that decide the last position first. Reading them from the leaves up gives a fold over the positions in order:
its state is the set of nodes that the labels so far make true. The program's own choices, or *events*, are further
positions of the fold, each just after the labels that it first meets.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain

from tqdm.auto import tqdm

from mipll.datalog.database import Database
from mipll.datalog.errors import BudgetError, DatalogError
from mipll.datalog.formulas import PICK, Formula
from mipll.datalog.lineage import Lineage
from mipll.datalog.parser import Request
from mipll.datalog.program import Program
from mipll.datalog.reasoning import Options, Reasoning, uncollected
from mipll.datalog.sdd import FALSE, TRUE, Diagrams
from mipll.datalog.syntax import Choice, Fact, Predicate, format_fact, most_general
from mipll.datalog.tables import fold

MAX_DIAGRAM = 2_000_000
MAX_VISITS = 30_000_000
_ROUNDING = 1e-12  # what a choice such as 1/3, 1/3 and 1/3 may leave of 1
State = tuple[int, frozenset[int]]  # the next position, and the true nodes that later positions or results still read


@uncollected()
def as_fold(program: str | Program, classes: Sequence[int], label: str, result: str) -> "Fold":
    """Return the fold that maps facts `label(Position, Class)`, both counted from 0, to the arguments of `result(…)`.

    A result with several arguments is a tuple. It is None where there is no result, and two results for one label
    vector are an error.
    """
    program = program if isinstance(program, Program) else Program.parse(program)
    goal = most_general(_result_predicate(program._database, Predicate(label, 2), result))
    labels = [[(label, position, member) for member in range(count)] for position, count in enumerate(classes)]
    database = program.extend(choices=labels)._database
    starts = database.starts[-len(classes) :].tolist()
    choices = [Choice(start, count) for start, count in zip(starts, classes, strict=True)]
    with tqdm(desc="reasoning about σ", unit=" steps", leave=False, delay=1, disable=None) as bar:
        lineage = Lineage(MAX_DIAGRAM, choices, bar.update)
        answers = Reasoning(
            database, [Request(goal)], Options(), lineage=lineage, watch=lambda rows: bar.update(len(rows))
        ).answers
        formulas = {fact: lineage.formulas.of(row) for fact, row in answers.items() if row}
        order, diagrams = _with_events(choices, formulas.values()), lineage.diagrams
        if order != choices:
            picks = [lineage.formulas.outcome((choice, 0)) for choice in order]
            diagrams = Diagrams(MAX_DIAGRAM, picks, exhaustive=choices, watch=bar.update)
        roots = {fact: diagrams.node(formula) for fact, formula in formulas.items()}
    if not roots:
        raise DatalogError(f"no label vector derives `{result}`. In {label}(Position, Class) both count from 0.")
    events = [None if choice.start >= starts[0] else _outcomes(choice, database) for choice in order]
    return Fold(diagrams, order, events, roots)


def _with_events(labels: list[Choice], roots: Iterable[Formula]) -> list[Choice]:
    """Put each event after the fewest labels that cover a subformula with both it and a label."""
    positions = {choice: position for position, choice in enumerate(labels)}
    last: dict[Formula, int] = {}  # the last position that each subformula reads, or -1

    def last_read(part: Formula) -> int:
        return max((last[each] for each in part.parts), default=positions.get(part.choice, -1))

    for root in roots:
        fold(root, lambda part: part.parts, last_read, last)
    events = {part.choice: part.support for part in last if part.kind == PICK and part.choice not in positions}
    met = [0] * len(labels)
    for part, position in last.items():
        if position >= 0:
            met[position] |= part.support
    order: list[Choice] = []
    for label, support in zip(labels, met, strict=True):
        placed = [event for event, bit in events.items() if bit & support]
        order += [label, *placed]
        events = {event: bit for event, bit in events.items() if not bit & support}
    return [*order, *events]


def _outcomes(event: Choice, database: Database) -> list[float]:
    """Return the probability of each member, and last that none holds."""
    members = database.defaults[event.start : event.start + event.size].tolist()
    total = math.fsum(members)
    return [*members, 1 - total] if total < 1 - _ROUNDING else [*(member / total for member in members), 0.0]


class Fold:
    """Evaluates all results' diagrams together, one position at a time.

    Attributes:
        events: For each position, the probabilities of its event's outcomes, or None if it is a label.
        sizes: Each position's number of classes or outcomes.
    """

    start: State = (0, frozenset([TRUE]))

    def __init__(
        self, diagrams: Diagrams, choices: list[Choice], events: list[list[float] | None], roots: dict[Fact, int]
    ) -> None:
        self.events = events
        self.sizes = [len(event) if event else choice.size for choice, event in zip(choices, events, strict=True)]
        self._results: dict[int, list[Fact]] = {}
        self._parents: list[list[dict[int, list[int]]]] = [[{} for _ in range(size)] for size in self.sizes]
        self._visits = 0
        last_read = {TRUE: 0}
        positions = {choice: position for position, choice in enumerate(choices)}

        def link(node: int) -> None:
            choice, members, otherwise = diagrams.decision(node)
            position = positions[choice]
            children = {member: child for child, picked in members.items() for member in picked}
            for member in range(self.sizes[position]):
                if (child := children.get(member, otherwise)) != FALSE:
                    self._parents[position][member].setdefault(child, []).append(node)
                    last_read[child] = max(last_read.get(child, 0), position)

        linked: dict[int, None] = {FALSE: None, TRUE: None}
        for fact, root in roots.items():
            fold(root, diagrams.children, link, linked)
            self._results.setdefault(root, []).append(fact)
            last_read[root] = len(choices)
        self._spent: list[set[int]] = [set() for _ in range(len(choices) + 1)]  # the nodes last read at each position
        for node, position in last_read.items():
            self._spent[position].add(node)

    def step(self, state: State, label: int) -> State | None:
        position, true = state
        if (event := self.events[position]) and not event[label]:
            return None
        self._visits += len(true)
        if self._visits > MAX_VISITS:
            raise BudgetError(f"by position {position} its states hold more than {MAX_VISITS:,} nodes in all")
        parents = chain.from_iterable(filter(None, map(self._parents[position][label].get, true)))
        following = (true - self._spent[position]).union(parents)
        return (position + 1, following) if following else None

    def finish(self, state: State) -> Hashable:
        facts = [fact for node in state[1] for fact in self._results.get(node, ())]
        if len(facts) > 1:
            first, second, *_ = sorted(map(format_fact, facts))
            raise DatalogError(f"the program derives both {first} and {second}, but σ has one value")
        if not facts:
            return None
        return facts[0][1] if len(facts[0]) == 2 else facts[0][1:]


def _result_predicate(database: Database, label: Predicate, name: str) -> Predicate:
    if database.neural:
        raise DatalogError(f"σ reads labels and no network, but {database.neural[0].heads[0].predicate} is neural")
    for fact, probability in zip(database.inputs, database.defaults, strict=True):
        if math.isnan(probability):
            raise DatalogError(f"σ needs a probability for {format_fact(fact)}, which was added without one")
    if database.evidence:
        raise DatalogError(f"σ takes no evidence, but line {database.evidence[0].atom.line} has some")
    if label in database.rules or (label in database.stored and database.stored[label].facts):
        raise DatalogError(f"{label} holds σ's inputs, so the program must not define it")
    found = sorted({predicate for predicate in (*database.rules, *database.stored) if predicate.name == name})
    if len(found) != 1 or not found[0].arity:
        defined = " and ".join(map(str, found)) or "none"
        raise DatalogError(f"σ needs one predicate {name}(…) with its value as arguments; the program has {defined}")
    return found[0]
