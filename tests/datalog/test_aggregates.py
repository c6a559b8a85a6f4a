"""Aggregates against enumeration of the worlds, in each of which plain Python gives the answers."""

import itertools
import math
import random
import re
from collections import Counter
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from mipll import Transition, tasks
from mipll.datalog import BudgetError, DatalogError, Program
from mipll.datalog.syntax import format_fact
from tests.datalog.oracle import worlds

NODES = range(3)
PRELUDE = """
:- use_module(library(aggregate)).
n(0). n(1). n(2). e(_, _) :- fail. u(_) :- fail. v(_, _) :- fail.
path(X, Y) :- e(X, Y). path(X, Y) :- path(X, Z), e(Z, Y).
"""


def out(world, x):
    return [b for a, b in world.e if a == x]


def reached(step, start):
    found = set(start)
    while new := {y for x in found for y in step(x)} - found:
        found |= new
    return found


def values(world):
    return [value for _, value in world.v]


def above(world, x):
    return sum(y > x for (y,) in world.u)


CASES = {
    "q(N) :- N = count(X: u(X)).": lambda w: [len(w.u)],
    "q(N) :- N := count(X, Y: e(X, Y)).": lambda w: [len(w.e)],
    "q(N) :- count(X: e(X, _)) = N.": lambda w: [len({x for x, _ in w.e})],
    "q(N) :- aggregate_all(count, e(_, _), N).": lambda w: [len(w.e)],
    "q(S) :- S = sum(V: v(_, V)).": lambda w: [sum(set(values(w)))],
    "q(S) :- S := sum[I](V: v(I, V)).": lambda w: [sum(values(w))],
    "q(S) :- aggregate_all(sum(V), v(_, V), S).": lambda w: [sum(values(w))],
    "q(S) :- aggregate_all(sum(V * I + 1), (v(I, V), u(I)), S).": lambda w: [
        sum(v * i + 1 for i, v in w.v if (i,) in w.u)
    ],
    "q(M) :- M is max(V: v(_, V)).": lambda w: sorted(values(w))[-1:],
    "q(M) :- aggregate_all(min(V), v(_, V), M).": lambda w: sorted(values(w))[:1],
    "q(I) :- M = max(V: v(_, V)), v(I, M).": lambda w: [i for i, v in w.v if v == max(values(w))],
    "q(X, N) :- N = count(Y: e(X, Y)).": lambda w: [(x, len(out(w, x))) for x, _ in w.e],
    "q(X, S) :- S = sum(V: v(X, V)).": lambda w: [(x, sum(v for i, v in w.v if i == x)) for x, _ in w.v],
    "q(X, N) :- N = count(Y: e(X, Y) where X: n(X)).": lambda w: [(x, len(out(w, x))) for x in NODES],
    "q(N) :- N = count(Y: e(X, Y) where X: e(_, X)).": lambda w: [len(out(w, x)) for _, x in w.e],
    "q(X, N) :- aggregate_all(count, e(X, _), N), u(X).": lambda w: [(x, len(out(w, x))) for (x,) in w.u],
    "q(X, M) :- n(X), M = min(Y: e(X, Y)).": lambda w: [(x, min(out(w, x))) for x, _ in w.e],
    "q(X, Y, N) :- n(X), N = count(Z: e(X, Z), e(Z, Y)).": lambda w: [
        (*pair, n) for pair, n in Counter((x, y) for x, z in w.e for y in out(w, z)).items()
    ],
    "q(X, N) :- n(X), N = count(Y: u(Y), Y > X).": lambda w: [(x, above(w, x)) for x in NODES],
    "r(X, N) :- N = count(Y: u(Y), Y > X). q(M) :- r(0, N), r(N, M).": lambda w: [above(w, above(w, 0))],
    "d(X, N) :- aggregate_all(count, e(X, _), N). q(N) :- d(1, N).": lambda w: [len(out(w, 1))],
    "q(X) :- n(X), 0 = count(Y: e(X, Y)).": lambda w: [x for x in NODES if not out(w, x)],
    "q(N) :- aggregate_all(count, (n(X), \\+ e(X, _)), N).": lambda w: [sum(not out(w, x) for x in NODES)],
    "big(X) :- N = count(Y: e(X, Y)), N > 1. q(X) :- n(X), \\+big(X).": lambda w: [
        x for x in NODES if len(out(w, x)) < 2
    ],
    "q(N) :- N = count(X: u(X) ; e(X, X)).": lambda w: [sum((x,) in w.u or (x, x) in w.e for x in NODES)],
    "q(X, N) :- n(X), (N = count(Y: e(X, Y)) ; u(X), N = 7).": lambda w: [
        *((x, len(out(w, x))) for x in NODES),
        *((x, 7) for (x,) in w.u),
    ],
    "q(A, B) :- A = count(X: u(X)), B = count(X: e(X, A)).": lambda w: [(len(w.u), sum(y == len(w.u) for _, y in w.e))],
    "q(X, N) :- n(X), N = count(Y: path(X, Y)).": lambda w: [
        (x, len(reached(lambda y: out(w, y), out(w, x)))) for x in NODES
    ],
    "q(M) :- M = max(N: n(X), N = count(Y: e(X, Y))).": lambda w: [max(len(out(w, x)) for x in NODES)],
    "q(0). q(N) :- q(X), N = count(Y: e(X, Y)).": lambda w: reached(lambda x: [len(out(w, x))], [0]),
    "q(X) :- n(X), N = count(Y: u(Y)), N > 0, Z is X - 1, \\+q(Z).": lambda w: [0, 2] if w.u else [],
}


def random_choices(seed):
    generator = random.Random(seed)

    def fact(name):
        last = {"u": [], "e": [generator.choice(NODES)], "v": [generator.randint(-2, 3)]}[name]
        return (name, generator.choice(NODES), *last)

    sizes = [(names, generator.choice([1, 1, 2])) for names in ("e", "e", "eu", "u", "v", "v", "euv")]
    choices = [{fact(generator.choice(names)): generator.uniform(0.1, 0.5) for _ in range(n)} for names, n in sizes]
    return [fact(name) for name in "euv" if generator.random() < 0.3], choices


def by_enumeration(answers, facts, choices, allowed=lambda world: True):
    totals, evidence = Counter(), 0
    for weight, picked in worlds(choices):
        true = {*facts, *picked}
        world = SimpleNamespace(**{name: {fact[1:] for fact in true if fact[0] == name} for name in "euv"})
        if allowed(world):
            evidence += weight
            for answer in set(answers(world)):
                totals[format_fact(("q", *answer) if isinstance(answer, tuple) else ("q", answer))] += weight
    return {answer: total / evidence for answer, total in totals.items()}


def goal_of(rules):
    return "q({})".format(",".join("_" for _ in re.search(r"q\((.*?)\)", rules)[1].split(",")))


@pytest.mark.parametrize("rules", CASES)
@settings(max_examples=4, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32))
def test_every_mode_matches_enumeration(rules, seed):
    facts, choices = random_choices(f"{seed} {rules}")
    program, goal = Program.parse(PRELUDE + rules).extend(facts=facts, choices=choices), goal_of(rules)
    expected = by_enumeration(CASES[rules], facts, choices)
    for options in ({}, {"magic_sets": False}, {"collapse": False}, {"top_k": 10_000}):
        assert program.query(goal, **options) == pytest.approx(expected)
    assert program.materialise().query(goal) == pytest.approx(expected)
    for answer, probability in list(expected.items())[:2]:
        assert program.query(answer) == pytest.approx({answer: probability})
    for options in ({"top_k": 1}, {"max_rounds": 1}):
        assert all(p <= expected.get(answer, 0) + 1e-12 for answer, p in program.query(goal, **options).items())
    observed = program.extend("seen :- N = count(X, Y: v(X, Y)), N > 0. evidence(seen).")
    assert observed.query(goal) == pytest.approx(by_enumeration(CASES[rules], facts, choices, lambda world: world.v))


@pytest.mark.parametrize("rules", CASES)
def test_certain_facts_are_materialised_and_reopened(rules):
    facts, more = [("e", 0, 1), ("e", 0, 2), ("u", 1), ("v", 1, 2), ("v", 2, 2)], [("e", 1, 0), ("u", 2), ("v", 0, 5)]
    closed = Program.parse(PRELUDE + rules).extend(facts=facts).materialise()
    assert closed.query(goal_of(rules)) == by_enumeration(CASES[rules], facts, [])
    assert closed.extend(facts=more).query(goal_of(rules)) == by_enumeration(CASES[rules], facts + more, [])


def test_a_count_of_100_instances_of_a_probabilistic_rule_is_binomial():
    program = Program.parse("0.3::on(X) :- between(1, 100, X). q(N) :- N = count(X: on(X)).")
    circuit = program.compile("q(N)")
    assert circuit([0.3]) == pytest.approx(binom.pmf(range(101), 100, 0.3), rel=1e-9, abs=0)
    assert circuit.size < 2 * 100**2


def test_a_probabilistic_rule_may_read_an_aggregate():
    program = Program.parse("0.5::u(1). 0.5::u(2). 0.4::q(N) :- N = count(X: u(X)).")
    assert program.query("q(N)") == pytest.approx({"q(0)": 0.1, "q(1)": 0.2, "q(2)": 0.1})


@pytest.mark.parametrize("function", ["count", "sum", "min", "max"])
def test_gradients_match_finite_differences(function):
    choices = [[("v", place, value) for value in (-1, 0, 2)] for place in range(3)]
    text = f"q(S) :- S = {function}[I](V: v(I, V)). low :- v(0, 0) ; v(1, -1). evidence(low)."
    circuit = Program.parse(text).extend(choices=choices).compile("q(S)")
    probabilities = 0.05 + 0.25 * torch.rand(2, 9, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(circuit.log_probability, probabilities.requires_grad_())


def test_an_aggregate_is_a_sigma():
    assert Transition.from_datalog("result(S) :- S = sum[I](D: label(I, D)).", [10] * 8).counts() == (
        tasks.sum_of(8).counts()
    )
    distinct = Transition.from_datalog("result(N) :- N = count(D: label(_, D)).", [3] * 4)
    assert all(distinct(*labels) == len(set(labels)) for labels in itertools.product(range(3), repeat=4))


def test_a_proof_names_what_was_counted_and_what_was_not():
    program = Program.parse("0.9::u(a). 0.2::u(b). 0.6::u(c). ok(a). ok(b). ok(c). q(N) :- N = count(X: u(X)).")
    proofs = program.explain("q(1)")
    assert [proof.probability for proof in proofs] == pytest.approx([0.9 * 0.8 * 0.4, 0.1 * 0.8 * 0.6, 0.1 * 0.2 * 0.4])
    assert (proofs[0].facts, set(proofs[0].absent)) == ((("u", "a"),), {("u", "b"), ("u", "c")})
    (joined,) = program.extend("r(N) :- N = count(X: u(X), ok(X)).").explain("r(0)")
    assert set(joined.absent) == {("item", name) for name in "abc"}
    assert joined.probability == pytest.approx(math.prod([0.1, 0.8, 0.4]))


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("q(N) :- N = count(X: q(X)).", "q/1 depends on an aggregate over itself"),
        ("q(N) :- N = max(X: p(X)).\np(X) :- q(X).", "not stratified:\n  line 1: q(N) :- N = max(X: p(X)).\n  line 2"),
        ("q(N) :- N = prod(X: u(X)).", "`prod` is not supported; use one of count, sum, min, max"),
        ("q(N) :- aggregate_all(bag(X), u(X), N).", "`bag(…)` is not supported in aggregate_all"),
        ("q(N) :- aggregate_all(max(X, Y), e(X, Y), N).", "takes count, sum(X)"),
        ("q(N) :- N = sum(X, Y: e(X, Y)).", "sum[I](X: …)"),
        ("q(X) :- N = max[X](Y: e(X, Y)).", "ranges over X, which is also used outside"),
        ("q(N) :- N = count(1: u(_)).", "list named variables"),
        ("q(N) :- N = count(X: u(Y)).", "nothing binds the variable X"),
        ("q(N) :- N = count(X: u(X), X > Y).", "nothing binds the variable Y"),
        ("q(N) :- aggregate_all(count, (u(X) ; e(X, Y)), N).", "nothing binds the variable Y"),
        ("q(X) :- aggregate_all(count, e(X, _), 1).", "neither the body nor the goal binds the variable X"),
        ("q(1) :- count(X: u(X)) > 1.", "give its result a name"),
        ("q(1) :- \\+ aggregate_all(count, u(_), 1).", "use it in a rule of its own"),
        ("q(N) :- N := 1 + 2.", "compute with `is`"),
        ("q(N) :- N = sum(X: u(X)).", "`sum` needs integers, but meets a"),
        ("q(N) :- N = count(X: ghost(X)).", "ghost/1 has no fact or rule"),
        ("q(N) :- N = count(X: member(X, [1, 2])).", "the list `[…]` is not supported"),
    ],
)
def test_a_bad_aggregate_is_refused_by_its_cause(rules, message):
    with pytest.raises(DatalogError, match=re.escape(message)):
        Program.parse(f"{rules} u(a). e(1, 2).").query("q(_)")


def test_sizes_past_a_limit_are_refused():
    powers = Program.parse("0.5::v(V) :- between(0, 40, I), V is 2 ** I. q(S) :- S = sum(V: v(V)).")
    with pytest.raises(BudgetError, match="aggregate on line 1 needs more than max_facts=5,000"):
        powers.query("q(S)", max_facts=5000)
    levels = Program.parse("p0(1)." + "".join(f"p{i + 1}(N) :- N = count(X: p{i}(X))." for i in range(51)))
    assert levels.query("p50(N)") == {"p50(1)": 1}
    with pytest.raises(BudgetError, match="at most 50 deep"):
        levels.query("p51(N)")
