import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest

from mipll.datalog import DatalogError, Program

HERBIVORES = """
is_a(giraffe, herbivore). is_a(deer, herbivore).
herbivore :- n(X), is_a(X, herbivore).
both :- n(giraffe), n(deer).
query(herbivore). query(both).
"""
PATHS = "path(X, Y) :- edge(X, Y). path(X, Y) :- path(X, Z), edge(Z, Y)."


def answers(text, *goals, **options):
    return Program.parse(text).query(*goals, **options)


def test_the_members_of_a_choice_exclude_each_other():
    found = answers("0.2::n(giraffe); 0.5::n(deer); 0.3::n(tiger)." + HERBIVORES)
    assert found == pytest.approx({"herbivore": 0.7, "both": 0})
    assert found.exact


def test_the_same_names_as_independent_facts():
    found = answers("0.2::n(giraffe). 0.5::n(deer). 0.3::n(tiger)." + HERBIVORES)
    assert found == pytest.approx({"herbivore": 0.6, "both": 0.1})


@pytest.mark.parametrize("transitivity", ["", "is_a(A, C) :- is_a(A, B), is_a(B, C)."])
def test_a_second_proof_from_the_same_fact_adds_nothing(transitivity):
    text = "0.6::name(giraffe). is_a(giraffe, herbivore). is_a(herbivore, animal). name(B) :- name(A), is_a(A, B)."
    assert answers(text + transitivity, "name(animal)") == pytest.approx({"name(animal)": 0.6})


def test_a_cycle_halts():
    found = answers("0.5::edge(a, b). 0.5::edge(b, a). 0.4::edge(b, c)." + PATHS, "path(a, c)", "path(a, a)")
    assert found == pytest.approx({"path(a,c)": 0.2, "path(a,a)": 0.25})


@pytest.mark.parametrize("count", [14, 17, 20, 400])
def test_unlikely_negative_evidence_does_not_cancel(count):
    text = f"0.5::a. 0.9::hit(I) :- between(1,{count},I). 0.5::hit(0) :- a. some :- hit(_). evidence(some,false)."
    assert answers(text + "query(a).") == pytest.approx({"a": 1 / 3}, rel=1e-12)


@pytest.mark.parametrize("options", [{}, {"magic_sets": False}, {"collapse": False}, {"top_k": 5}])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.3::frost. 0.5::fog. late :- frost ; fog. query(late).", {"late": 0.65}),
        ("lamp(a). lamp(b). 0.4::lit(L) :- lamp(L). query(lit(L)) :- lamp(L).", {"lit(a)": 0.4, "lit(b)": 0.4}),
        ("0.5::up(0). 0.5::up(T) :- T > 0, S is T-1, up(S). query(up(3)).", {"up(3)": 0.0625}),
        ("0.5::up(0). 0.5::up(T) :- between(1,2,T), S is T-1, \\+up(S). query(up(2)).", {"up(2)": 0.375}),
        ("0.5::up(0). 0.5::up(T) :- T > 0, S is T-1, \\+up(S). query(up(2)).", {"up(2)": 0.375}),
        ("0.3::a. query(\\+a). query(a).", {"\\+a": 0.7, "a": 0.3}),
        ("n(1). n(2). 0.3::a(1). query(\\+a(X)) :- n(X).", {"\\+a(1)": 0.7, "\\+a(2)": 1}),
        ("0.5::c(X). o(1). o(2). two :- c(1), c(2), c(3). evidence(c(X), true) :- o(X). query(two).", {"two": 0.5}),
        ("0.5::c(X). n(1). p(X) :- c(X), n(X). query(p(_)).", {"p(1)": 0.5}),
        ("n(0). n(2). p(Y) :- Y is 4 // X, X > 0, n(X). query(p(_)).", {"p(2)": 1}),
        ("e(1, 2). p(Y) :- Y is X + 1, e(X, _). query(p(Y)) :- e(_, 2) ; e(5, 5).", {"p(2)": 1}),
    ],
)
def test_the_plain_datalog_of_problogs_users(text, expected, options):
    assert answers(text, **options) == pytest.approx(expected)
    assert Program.parse(text).materialise().query(**options) == pytest.approx(expected)


def test_a_body_may_come_in_any_order():
    for body in itertools.permutations(["X \\= Y", "n(X)", "n(Y)", "e(X,Y)", "\\+e(Y,X)"]):
        text = f"0.3::e(a,b). n(a). n(b). link(X,Y) :- {', '.join(body)}."
        assert answers(text, "link(X, Y)") == {"link(a,b)": 0.3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.5::a. 0.5::b. evidence(a) :- b. query(a).", "may or may not hold"),
        ("0.5::a(1). query(\\+a(X)).", "must be ground"),
        ("n(0). n(Y) :- n(X), Y is X + 1. query(n(_)).", "2,000 rounds deep"),
        ("u(T) :- S is T - 1, u(S). query(u(3)).", "2,000 rounds deep"),
    ],
)
def test_a_question_without_an_answer_is_refused(text, message):
    with pytest.raises(DatalogError, match=message):
        answers(text, max_facts=20_000)


def test_only_an_answer_asked_by_name_is_listed_at_zero():
    text = "0.5::p(1); 0.5::p(2). q(X) :- p(X), p(1)."
    assert answers(text, "q(X)") == {"q(1)": 0.5}
    assert answers(text, "q(2)", ("q", 7)) == {"q(2)": 0, "q(7)": 0}
    assert answers(text + "r(X) :- p(X), X > 2.", "r(X)") == {}


def test_a_repeated_probabilistic_fact_is_a_second_chance():
    assert answers("0.5::a. 0.5::a. 0.5::b. b. 0.25::c; 0.5::c.", "a", "b", "c") == {"a": 0.75, "b": 1, "c": 0.75}


def test_evidence_conditions_every_answer():
    text = "0.1::burglary. 0.2::quake. alarm :- burglary. alarm :- quake. query(burglary). query(alarm)."
    assert answers(text + "evidence(alarm).") == pytest.approx({"burglary": 0.1 / 0.28, "alarm": 1})
    assert answers(text + "evidence(alarm). evidence(\\+quake).") == pytest.approx({"burglary": 1, "alarm": 1})


@pytest.mark.parametrize(
    "text",
    [
        "0.5::a. evidence(a). evidence(a, false).",
        "0.0::a. evidence(a).",
        "0.7::a; 0.2::b; 0.1::c. evidence(\\+a). evidence(\\+b). evidence(\\+c).",
        "0.1::a; 0.2::b; 0.7::c. evidence(\\+a). evidence(\\+b). evidence(\\+c).",
    ],
)
def test_impossible_evidence_is_an_error(text):
    with pytest.raises(DatalogError, match="evidence"):
        answers(text, "a")


def test_extending_leaves_the_original_alone():
    base = Program.parse("0.5::edge(a, b)." + PATHS)
    before = base.query("path(a, X)")
    longer = base.extend(facts=[("edge", "b", "c")], independent={("edge", "a", "b"): 0.5})
    assert longer.query("path(a, X)") == {"path(a,b)": 0.75, "path(a,c)": 0.75}
    assert base.query("path(a, X)") == before == {"path(a,b)": 0.5}


def test_inputs_follow_the_order_of_addition():
    program = Program.parse("0.1::a. 0.2::r(X) :- b(X).").extend(
        "0.3::c.", independent=[("d",)], choices=[[("b", 1), ("b", np.int64(2))]]
    )
    assert [fact[0] for fact in program.inputs] == ["a", "r", "c", "b", "b", "d"]
    assert program.query("r(X)", probabilities=[0, 0.5, 0, 0.2, 0.4, 0]) == pytest.approx({"r(1)": 0.1, "r(2)": 0.2})
    with pytest.raises(DatalogError, match=r"b\(1\) was added without a probability"):
        program.query("r(X)")


def test_a_materialised_closure_is_reused_until_it_changes():
    base = Program.parse(PATHS + "far(X) :- path(0, X), seen(X). loop :- path(X, X).")
    base = base.extend(facts=[("edge", *pair) for pair in itertools.pairwise(range(30))]).materialise()
    scene = base.extend(independent={("seen", 29): 0.5})
    assert scene.query("far(X)", "loop", max_facts=1) == {"far(29)": 0.5, "loop": 0}
    assert scene.extend(independent={("edge", 29, 0): 0.25}).query("loop") == {"loop": 0.25}
    assert scene.extend("path(5, 5).").query("loop") == {"loop": 1}


def test_a_program_pickles():
    program = Program.parse("edge(a, b). 0.5::on. lit(X) :- path(a, X), on." + PATHS).materialise()
    assert program.query("lit(X)") == pickle.loads(pickle.dumps(program)).query("lit(X)") == {"lit(b)": 0.5}


@pytest.mark.parametrize(
    ("additions", "message"),
    [
        ({"facts": ("edge", "a", "b")}, "must be a tuple"),
        ({"facts": [("size", 1.5)]}, "strings or integers"),
        ({"facts": [("on", True)]}, "strings or integers"),
        ({"facts": [("between", 1, 2, 3)]}, "built-in"),
        ({"independent": {("a",): 1.5}}, "from 0 to 1"),
        ({"independent": {("a",): float("nan")}}, "from 0 to 1"),
        ({"choices": [{("a",): 0.6, ("b",): 0.5}]}, "sums to 1.1"),
    ],
)
def test_bad_additions_are_refused(additions, message):
    with pytest.raises(DatalogError, match=message):
        Program().extend(**additions)


@pytest.mark.parametrize(
    ("goals", "options", "message"),
    [
        ((), {}, "nothing to answer"),
        (("a(1)",), {}, "a/1 has no fact or rule.*There is a/0"),
        ((["a", "b"],), {}, "one by one"),
        (("a, b",), {}, "conjunction"),
        (("a",), {"top_k": 0}, "top_k must be"),
        (("a",), {"max_rounds": 1.5}, "max_rounds must be"),
        (("a",), {"probabilities": [0.5]}, r"shape \[\.\.\., 2\]"),
        (("a",), {"probabilities": [0.5, -1]}, "probability of b is -1"),
        (("a",), {"probabilities": [0.5, 0.6]}, "sums to 1.1"),
    ],
)
def test_bad_queries_are_refused(goals, options, message):
    with pytest.raises(DatalogError, match=message):
        answers("0.5::a; 0.5::b.", *goals, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_however_it_was_saved(tmp_path, encoding, newline):
    (path := tmp_path / "model.pl").write_text("% café\n0.5::'café'.\nquery('café').", encoding, newline=newline)
    assert Program.read(path).query() == {"'café'": 0.5}


def test_a_file_in_another_encoding_is_named(tmp_path):
    (path := tmp_path / "model.pl").write_text("0.5::a.", "utf-16")
    with pytest.raises(DatalogError, match=r"model\.pl is not UTF-8"):
        Program.read(path)


def test_querying_does_not_load_torch():
    script = "import sys, mipll.datalog as d; d.Program.parse('0.5::a.').query('a'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
