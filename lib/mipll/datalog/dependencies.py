"""The order in which predicates can be computed."""

from collections.abc import Iterable, Mapping, Sequence
from graphlib import TopologicalSorter

from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from mipll.datalog.errors import DatalogError
from mipll.datalog.syntax import Predicate, Rule

Rules = Mapping[Predicate, Sequence[Rule]]


def components(rules: Rules) -> list[list[Predicate]]:
    """Group the derived predicates that depend on each other. Each group comes after those that it reads."""
    numbers = {predicate: number for number, predicate in enumerate(rules)}
    if not numbers:
        return []
    callees: list[int] = []
    starts = [0]
    for predicate in rules:
        callees += {numbers[callee] for callee in called(rules[predicate]) if callee in numbers}
        starts.append(len(callees))
    graph = csr_array(([1.0] * len(callees), callees, starts), shape=(len(numbers), len(numbers)))
    labels = connected_components(graph, connection="strong")[1].tolist()
    groups: dict[int, list[Predicate]] = {}
    order: TopologicalSorter[int] = TopologicalSorter()
    for (predicate, number), label in zip(numbers.items(), labels, strict=True):
        groups.setdefault(label, []).append(predicate)
        order.add(label, *{labels[callee] for callee in callees[starts[number] : starts[number + 1]]} - {label})
    return [groups[label] for label in order.static_order()]


def called(rules: Iterable[Rule]) -> list[Predicate]:
    """Return the predicates that these rules read."""
    return [atom.predicate for rule in rules for atom, _ in rule.calls()]


def recursive_predicates(rules: Rules) -> frozenset[Predicate]:
    """Return the predicates that depend on themselves, and raise if one does so through a negation."""
    recursive: set[Predicate] = set()
    for component in components(rules):
        members = set(component)
        for rule in (rule for predicate in component for rule in rules[predicate]):
            for atom, negated in rule.calls():
                if atom.predicate not in members:
                    continue
                recursive.add(atom.predicate)
                if negated:
                    cycle = [rule, *_path(rules, atom.predicate, rule.head.predicate)]
                    listing = "".join(f"\n  line {step.head.line}: {step.text}" for step in cycle)
                    raise DatalogError(
                        f"{atom.predicate} depends on its own negation, so the program is not stratified:{listing}"
                    )
    return frozenset(recursive)


def _path(rules: Rules, source: Predicate, target: Predicate) -> list[Rule]:
    """Return the fewest rules through which one predicate reads another."""
    reached_by: dict[Predicate, Rule] = {}
    queue = [source]
    for predicate in queue:
        for rule in rules.get(predicate, ()):
            for callee in called([rule]):
                if callee != source and callee not in reached_by:
                    reached_by[callee] = rule
                    queue.append(callee)
    path = []
    while target != source:
        path.append(reached_by[target])
        target = path[-1].head.predicate
    return path[::-1]
