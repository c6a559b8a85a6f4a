"""The order in which predicates, or single facts, can be computed."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from typing import TypeVar

from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from mipll.datalog.errors import DatalogError
from mipll.datalog.syntax import Aggregation, Predicate, Rule

Rules = Mapping[Predicate, Sequence[Rule]]
Node = TypeVar("Node", bound=Hashable)


def groups(reads: Mapping[Node, Iterable[Node]]) -> list[list[Node]]:
    """Group the keys that read each other. Each group comes after those that it reads."""
    numbers = {node: number for number, node in enumerate(reads)}
    if not numbers:
        return []
    callees: list[int] = []
    starts = [0]
    for others in reads.values():
        callees += {numbers[callee] for callee in others if callee in numbers}
        starts.append(len(callees))
    graph = csr_array(([1.0] * len(callees), callees, starts), shape=(len(numbers), len(numbers)))
    labels = connected_components(graph, connection="strong")[1].tolist()
    members: dict[int, list[Node]] = {}
    order: TopologicalSorter[int] = TopologicalSorter()
    for (node, number), label in zip(numbers.items(), labels, strict=True):
        members.setdefault(label, []).append(node)
        order.add(label, *{labels[callee] for callee in callees[starts[number] : starts[number + 1]]} - {label})
    return [members[label] for label in order.static_order()]


def components(rules: Rules) -> list[list[Predicate]]:
    """Group the derived predicates that depend on each other. Each group comes after those that it reads."""
    return groups({predicate: called(own) for predicate, own in rules.items()})


def called(rules: Iterable[Rule]) -> list[Predicate]:
    """Return the predicates that these rules read."""
    return [atom.predicate for rule in rules for atom, _ in rule.calls()]


def recursive_predicates(rules: Rules) -> frozenset[Predicate]:
    """Return the predicates that depend on themselves.

    Raise if they do so through an aggregate or, having no arguments, through a negation.
    """
    recursive: set[Predicate] = set()
    for component in components(rules):
        reads = {
            predicate: [(atom.predicate, negated, rule) for rule in rules[predicate] for atom, negated in rule.calls()]
            for predicate in component
        }
        recursive.update(callee for own in reads.values() for callee, _, _ in own if callee in reads)
        _check_aggregates(reads)
        if not any(predicate.arity for predicate in component):
            check_stratified(reads, {predicate: predicate.name for predicate in component})
    return frozenset(recursive)


def goal_bound_predicates(rules: Rules) -> frozenset[Predicate]:
    """Return the predicates that have a rule with a variable that only a goal binds, and all that read them."""
    found = {predicate for predicate, own in rules.items() if any(rule.goal_bound for rule in own)}
    for component in components(rules) if found else ():
        if any(predicate in found or not found.isdisjoint(called(rules[predicate])) for predicate in component):
            found.update(component)
    return frozenset(found)


def check_stratified(reads: Mapping[Node, Sequence[tuple[Node, bool, Rule]]], names: Mapping[Node, str]) -> None:
    """Raise, showing a cycle's rules, if one of a group negates another. Each reads (a node, if negated, by a rule)."""
    for head, own in reads.items():
        for source, negated, rule in own:
            if negated and source in reads:
                listing = _listing([rule, *_path(reads, source, head)])
                raise DatalogError(
                    f"{names[source]} depends on its own negation, so the program is not stratified:{listing}"
                )


def _check_aggregates(reads: Mapping[Predicate, Sequence[tuple[Predicate, bool, Rule]]]) -> None:
    for head, own in reads.items():
        for source, needs_all, rule in own:
            aggregated = (part.items.predicate for part in rule.body if isinstance(part, Aggregation))
            if needs_all and source in reads and source in aggregated:
                listing = _listing([rule, *_path(reads, source, head)])
                raise DatalogError(
                    f"{head} depends on an aggregate over itself, so the program is not stratified:{listing}"
                )


def _listing(cycle: Sequence[Rule]) -> str:
    lines = dict.fromkeys((rule.head.line, rule.text) for rule in cycle)
    return "".join(f"\n  line {line}: {text}" for line, text in lines if text)


def _path(reads: Mapping[Node, Sequence[tuple[Node, bool, Rule]]], source: Node, target: Node) -> list[Rule]:
    """Return the fewest rules through which one node reads another."""
    reached_by: dict[Node, tuple[Node, Rule]] = {}
    queue = [source]
    for node in queue:
        for callee, _, rule in reads.get(node, ()):
            if callee != source and callee not in reached_by:
                reached_by[callee] = node, rule
                queue.append(callee)
    path = []
    while target != source:
        target, rule = reached_by[target]
        path.append(rule)
    return path[::-1]
