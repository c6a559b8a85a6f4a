"""Random programs, and their meaning by enumeration of possible worlds. Nothing here uses the engine."""

import itertools
import math
import operator
import random
from typing import NamedTuple

DOMAIN = (0, 1, 2)
TESTS = {"<": operator.lt, "\\=": operator.ne, "=<": operator.le}


class Clause(NamedTuple):
    """An atom is a tuple of a name and terms, a variable a string, and a head (probability or None, atom)."""

    heads: list
    positive: tuple = ()
    negative: tuple = ()
    tests: tuple = ()
    stratum: int = 0


class Case(NamedTuple):
    clauses: list
    queries: list
    evidence: list

    @property
    def text(self):
        lines = []
        for heads, positive, negative, tests, _ in self.clauses:
            head = "; ".join(show(atom) if p is None else f"{p}::{show(atom)}" for p, atom in heads)
            body = [*map(show, positive), *(f"{a} {test} {b}" for test, a, b in tests)]
            body += [f"\\+{show(atom)}" for atom in negative]
            lines.append(f"{head} :- {', '.join(body)}." if body else f"{head}.")
        lines += [f"evidence({show(atom)}, {str(truth).lower()})." for atom, truth in self.evidence]
        return "\n".join([*lines, *(f"query({show(atom)})." for atom in self.queries)])


def show(atom):
    return f"{atom[0]}({','.join(map(str, atom[1:]))})" if atom[1:] else atom[0]


def random_case(seed, max_worlds=400):
    """Draw a program with cycles, repeated variables, negation, choices, probabilistic rules and evidence."""
    generator = random.Random(seed)
    while True:
        case = _draw(generator)
        if math.prod(len(options) for options in _ground(case.clauses)) <= max_worlds:
            return case


def _draw(generator):
    pick, chance = generator.choice, generator.random
    arities = {"e": 2, "u": 1, "p": 2, "q": 1, "r": pick([1, 2]), "s": pick([0, 1])}
    strata = {"e": 0, "u": 0, "p": 1, "q": pick([1, 1, 2]), "r": 2, "s": pick([2, 3])}

    def atom(names, terms):
        name = pick(names)
        return (name, *(pick(terms) if terms and chance() < 0.88 else pick(DOMAIN) for _ in range(arities[name])))

    clauses = []
    for names in ["e", "e", "e", "e", "u", "u", *(pick(["e", "eu", "pq"]) for _ in range(pick([1, 2, 3])))]:
        size = pick([0, 1, 1, 1, 2, 3])
        heads = [(pick([0.1, 0.2, 0.3]) if size > 1 else pick([0.3, 0.6, 0.9]), atom(names, ())) for _ in range(size)]
        clauses.append(Clause(heads or [(None, atom(names, ()))]))
    for place, name in enumerate([*"pqrs", *(pick("pppqqrs") for _ in range(pick([2, 3, 4, 5])))]):
        lower = [other for other in strata if strata[other] < strata[name]]
        level = [other for other in strata if strata[other] == strata[name]]
        positive = [atom(lower if place < 4 or chance() < 0.4 else level, "XYZ") for _ in range(pick([1, 1, 2, 2, 3]))]
        heads = [name, pick(level)] if chance() < 0.06 else [name]
        if place >= 4 and name == "p" and chance() < 0.6:
            positive = [(pick("pe"), "X", "Z"), (pick("pe"), "Z", "Y")]
        bound = sorted({term for part in positive for term in part[1:] if isinstance(term, str)})
        negative = [atom(lower, [*bound, "W"])] if chance() < 0.3 else []
        tests = [(pick(list(TESTS)), pick(bound), pick([*bound, 1]))] if len(bound) > 1 and chance() < 0.2 else []
        probability = 0.4 if len(heads) > 1 or chance() < 0.08 else None
        clauses.append(
            Clause([(probability, atom([h], bound)) for h in heads], positive, negative, tests, strata[name])
        )
    queries = [atom([name], pick(["XY", "XY", "X", (0, "X"), ()])) for name in "pqrs"]
    evidence = [(atom("epqr", ()), chance() < 0.4) for _ in range(pick([0, 0, 0, 1, 2]))]
    return Case(clauses, queries, evidence)


def _instances(atoms, fixed):
    free = sorted({term for atom in atoms for term in atom[1:] if isinstance(term, str)} - set(fixed))
    return [fixed | dict(zip(free, values, strict=True)) for values in itertools.product(DOMAIN, repeat=len(free))]


def _substitute(atom, binding):
    return (atom[0], *(binding.get(term, term) for term in atom[1:]))


def _ground(clauses):
    """Return, for each ground clause, its options: a probability, and a ground rule or None."""
    ground = []
    for heads, positive, negative, tests, stratum in clauses:
        for binding in _instances(positive, {}):
            if not all(TESTS[test](binding.get(a, a), binding.get(b, b)) for test, a, b in tests):
                continue
            needs = {_substitute(atom, binding) for atom in positive}
            bars = {_substitute(atom, full) for atom in negative for full in _instances([atom], binding)}
            options = [(p or 1, (stratum, _substitute(atom, binding), needs, bars, bool(p))) for p, atom in heads]
            rest = 1 - sum(p for p, _ in options)
            ground.append([*options, (rest, None)] if rest > 1e-12 else options)
    return ground


def _model(rules):
    true = set()
    for stratum in range(4):
        active = [rule for rule in rules if rule[0] == stratum and true.isdisjoint(rule[3])]
        while new := {head for _, head, needs, *_ in active if needs <= true} - true:
            true |= new
    return true


def allowed_worlds(case):
    """Yield the probability, the picked heads and the true atoms of each world in which the evidence holds."""
    for world in itertools.product(*_ground(case.clauses)):
        true = _model(rules := [rule for _, rule in world if rule])
        if all((atom in true) == truth for atom, truth in case.evidence):
            yield math.prod(p for p, _ in world), [head for _, head, *_, uncertain in rules if uncertain], true


def by_enumeration(case):
    """Return P(answer | evidence) for the answers that can hold, or None if the evidence cannot."""
    asked = {_substitute(query, binding) for query in case.queries for binding in _instances([query], {})}
    totals, evidence = {}, 0
    for weight, _, true in allowed_worlds(case):
        evidence += weight
        for atom in true & asked:
            totals[show(atom)] = totals.get(show(atom), 0) + weight
    return {answer: total / evidence for answer, total in totals.items()} if evidence else None


def by_problog(text):
    from problog import get_evaluatable
    from problog.program import PrologString

    return {str(atom): p for atom, p in get_evaluatable("sdd").create_from(PrologString(text)).evaluate().items()}


def possible(answers):
    return {answer: probability for answer, probability in answers.items() if probability > 1e-12}


def worlds(choices):
    """Yield the probability and the true facts of each world of some choices, which map facts to probabilities."""
    for world in itertools.product(*([*choice.items(), (None, 1 - sum(choice.values()))] for choice in choices)):
        yield math.prod(p for _, p in world), [fact for fact, _ in world if fact]
