import itertools
import math
import random

import pytest

from mipll.datalog import BudgetError, Program
from mipll.datalog.parser import read_goal
from mipll.datalog.reasoning import Options, Reasoning

BASE = "path(X, Y) :- edge(X, Y). "
LEFT = BASE + "path(X, Y) :- path(X, Z), edge(Z, Y)."
RIGHT = BASE + "path(X, Y) :- edge(X, Z), path(Z, Y)."
DOUBLY = BASE + "path(X, Y) :- path(X, Z), path(Z, Y)."


def graph(rules, edges, probability=0.5):
    return Program.parse(rules).extend(independent={("edge", *edge): probability for edge in edges})


def diamonds(count):
    return [(3 * i + a, 3 * i + b) for i in range(count) for a, b in ((0, 1), (0, 2), (1, 3), (2, 3))]


def derivations(program, goal, **options):
    return Reasoning(program._database, [read_goal(goal)], Options(**options)).graph.size


def reachability(edges, probability):
    totals = {}
    for present in itertools.product([False, True], repeat=len(edges)):
        paths = set(itertools.compress(edges, present))
        while new := {(a, d) for a, b in paths for c, d in paths if b == c} - paths:
            paths |= new
        for a, b in paths:
            weight = math.prod(probability if there else 1 - probability for there in present)
            totals[f"path({a},{b})"] = totals.get(f"path({a},{b})", 0) + weight
    return totals


@pytest.mark.parametrize("seed", range(4))
def test_cyclic_graphs_match_enumeration_under_each_kind_of_recursion(seed):
    edges = random.Random(seed).sample(list(itertools.product(range(4), repeat=2)), 8)
    expected = reachability(edges, 0.3)
    for rules, collapse in itertools.product([LEFT, RIGHT, DOUBLY], [True, False]):
        program = graph(rules, edges, 0.3)
        assert program.query("path(X, Y)", collapse=collapse) == pytest.approx(expected)
        from_zero = {answer: p for answer, p in expected.items() if answer.startswith("path(0")}
        assert program.query("path(0, Y)", collapse=collapse) == pytest.approx(from_zero)


@pytest.mark.parametrize("rules", [LEFT, RIGHT])
def test_work_on_2_to_the_50_proofs_is_linear(rules):
    found = graph(rules, diamonds(50), 0.9).query("path(0, 150)", max_facts=1000, max_circuit_size=10_000)
    assert found["path(0,150)"] == pytest.approx((1 - (1 - 0.81) ** 2) ** 50)


def test_without_collapsing_there_is_a_row_for_each_loop_free_tree():
    assert derivations(graph(LEFT, diamonds(8)), "path(0, X)", collapse=False) > 2**8
    assert derivations(graph(LEFT, diamonds(8)), "path(0, X)") < 40
    # Each start has 3 + 6 + 6 simple paths and 3 + 6 + 6 simple cycles. More rows are tried, and found redundant.
    complete = graph(LEFT, itertools.permutations(range(4), 2))
    reasoning = Reasoning(complete._database, [read_goal("path(0, X)")], Options(collapse=False))
    walks = [walk for n in range(1, 5) for walk in itertools.permutations(range(4), n) if walk[0] != 0]
    assert sum(map(len, reasoning.graph.tables[reasoning.calls[0].predicate].facts.values())) == len(walks)


def test_magic_sets_leave_out_what_the_query_cannot_use():
    program = graph(LEFT, itertools.pairwise(range(41)))
    assert derivations(program, "path(35, X)") < 15
    assert derivations(program, "path(35, X)", magic_sets=False) == 40 * 41 // 2


def test_magic_sets_do_not_chase_computed_values():
    text = "d(1). d(2). 0.5::p(3). p(X) :- d(X), Y is X + 1, p(Y)."
    assert Program.parse(text).query("p(1)", max_facts=100) == {"p(1)": 0.5}


def test_double_recursion_on_a_complete_graph_stays_small():
    edges = list(itertools.permutations(range(5), 2))
    found = graph(DOUBLY, edges).query("path(0, 4)", max_facts=2000)
    assert found == pytest.approx(graph(LEFT, edges).query("path(0, 4)"))


def test_deep_derivations_need_no_stack():
    chain = graph(LEFT, itertools.pairwise(range(3001)), 0.999)
    assert chain.query("path(0, 3000)")["path(0,3000)"] == pytest.approx(0.999**3000)
    assert len(chain.explain("path(0, 3000)")[0].facts) == 3000
    ring = graph(LEFT, [(i, (i + 1) % 1200) for i in range(1200)], 0.999)
    assert ring.query("path(0, 0)")["path(0,0)"] == pytest.approx(0.999**1200)
    negations = "0.3::p0." + "".join(f"p{i + 1} :- \\+p{i}." for i in range(1201))
    assert Program.parse(negations).query("p1201") == pytest.approx({"p1201": 0.7})


def test_a_round_limit_bounds_the_length_of_paths():
    program = graph(LEFT, [(0, 3), (0, 1), (1, 2), (2, 3)])
    short, full = (program.query("path(0, 3)", max_rounds=rounds) for rounds in (2, 3))
    assert (short, short.exact) == ({"path(0,3)": 0.5}, False)
    assert (full, full.exact) == ({"path(0,3)": 0.5625}, True)
    assert repr(short).startswith("LowerBounds")


@pytest.mark.parametrize(
    "text", ["n(0). n(Y) :- n(X), Y is X + 1.", "n(X) :- between(1, 1000000000000, X).", "n(X) :- d(X), d(_), d(_)."]
)
def test_too_many_facts_name_their_budget(text):
    with pytest.raises(BudgetError, match="max_facts=500"):
        Program.parse(text).extend(facts=[("d", i) for i in range(10)]).query("n(X)", max_facts=500)


def test_too_large_a_circuit_names_its_budget():
    with pytest.raises(BudgetError, match="max_circuit_size=10,000"):
        graph(LEFT, itertools.permutations(range(12), 2)).query("path(0, 1)", max_circuit_size=10_000)


@pytest.mark.parametrize("limit", ["sdd.MAX_VARIABLES", "formulas.MAX_CHOICES"])
def test_too_many_variables_name_their_limit(monkeypatch, limit):
    monkeypatch.setattr(f"mipll.datalog.{limit}", 10)
    with pytest.raises(BudgetError, match="more than 10 "):
        graph(LEFT, itertools.permutations(range(5), 2)).query("path(0, 1)")
