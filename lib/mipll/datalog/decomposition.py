"""Ways to take apart a formula whose parts read the same choices."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from mipll.datalog.formulas import AND, OR, PICK, Formula, Formulas
from mipll.datalog.sdd import Decision
from mipll.datalog.tables import fold

SHORT_LIST = 100


def separate(formula: Formula, formulas: Formulas) -> Formula | None:
    """Return an equal formula of independent groups, or one with common conjuncts factored out, if there is any."""
    join = formulas.join
    if len(groups := _independent_groups(formula.parts)) > 1:
        return join(formula.kind, [join(formula.kind, group) for group in groups])
    if formula.kind != OR:
        return None
    terms = _terms(formula)
    if not (common := set(terms[0]).intersection(*terms[1:])):
        return None
    rest = join(OR, [join(AND, [part for part in term if part not in common]) for term in terms])
    return join(AND, [*(part for part in terms[0] if part in common), rest])


def is_short_list(formula: Formula) -> bool:
    """Return whether a formula is a disjunction of a few conjunctions of events, as a beam of proofs is."""
    few = formula.kind == OR and len(formula.parts) <= SHORT_LIST
    return few and all(part.kind == PICK for term in _terms(formula) for part in term)


def split_cases(formula: Formula, formulas: Formulas) -> Decision:
    """Return what remains of a short list for each outcome of its most frequent choice."""
    terms = _terms(formula)
    ((choice, _),) = Counter(event.choice for term in terms for event in term).most_common(1)
    # Each term needs one of some members, or none, and then its other events.
    remains: list[tuple[frozenset[int] | None, Formula]] = []
    for whole, term in zip(formula.parts, terms, strict=True):
        needed = next((event for event in term if event.choice == choice), None)
        others = formulas.join(AND, [event for event in term if event is not needed]) if needed else whole
        remains.append((needed.members if needed else None, others))
    branches: dict[Formula, list[int]] = {}
    for member in sorted(frozenset().union(*(members for members, _ in remains if members))):
        alive = [others for members, others in remains if members is None or member in members]
        branches.setdefault(formulas.join(OR, _without_implied(alive)), []).append(member)
    return Decision(choice, branches, formulas.join(OR, [others for members, others in remains if members is None]))


def clustered(formula: Formula) -> list[Formula]:
    """Return one event for each choice that a formula reads, ordered so that small subformulas stay together."""
    events: dict[Formula, Formula] = {}  # for each subformula, any event in it
    fold(formula, lambda part: part.parts, lambda part: events[part.parts[0]] if part.parts else part, events)
    clusters = {event.choice: [event] for event in events.values()}
    for part in sorted(events, key=lambda part: part.support.bit_count()):
        linked = {id(cluster := clusters[events[child].choice]): cluster for child in part.parts}
        if len(linked) > 1:
            largest, *others = sorted(linked.values(), key=len, reverse=True)
            for event in chain.from_iterable(others):
                largest.append(event)
                clusters[event.choice] = largest
    return clusters[events[formula].choice]


def _terms(formula: Formula) -> list[tuple[Formula, ...]]:
    return [part.parts if part.kind == AND else (part,) for part in formula.parts]


def _without_implied(terms: list[Formula]) -> list[Formula]:
    """Drop the conjunctions that have all the events of a shorter one."""
    events = {term: set(term.parts if term.kind == AND else (term,)) for term in terms}
    return [term for term, own in events.items() if not any(map(own.__gt__, events.values()))]


def _independent_groups(parts: Sequence[Formula]) -> list[list[Formula]]:
    """Split formulas into as many groups as can be, so that no two groups read the same choice."""
    groups: list[tuple[int, list[Formula]]] = []
    seen = 0
    for part in parts:
        support, group = part.support, [part]
        if support & seen:
            linked = [other for other in groups if other[0] & support]
            groups = [other for other in groups if not other[0] & support]
            group = linked[0][1]
            for other_support, other in linked:
                support |= other_support
                group += other if other is not group else ()
            group.append(part)
        groups.append((support, group))
        seen |= support
    return [group for _, group in groups]
