import itertools
import random

import pytest
import torch

from mipll import Transition, semantic_loss, tasks
from mipll.datalog import BudgetError, DatalogError, Program
from tests.datalog.cnf import as_programs, random_cnf

RUNNING_SUM = """
total(0, D) :- label(0, D).
total(J, T) :- total(I, S), J is I + 1, label(J, D), T is S + D.
result(S) :- total({last}, S).
"""
CASES = [
    ("result(S) :- label(0, A), label(1, B), S is A * B.", [4, 5], lambda a, b: a * b),
    ("result(A) :- label(_, A), \\+beaten(A). beaten(A) :- label(_, A), label(_, B), B > A.", [4, 3, 4], max),
    ("result(Q) :- label(0, A), label(1, B), B > 0, Q is A // B.", [5, 3], lambda a, b: a // b if b else None),
    ("result(B, A) :- label(0, A), label(2, B).", [2, 3, 2], lambda a, _, c: (c, a)),
    ("result(always).", [2, 1], lambda a, b: "always"),
    (
        "next(0, A) :- label(0, A). next(0, B) :- next(0, A), label(A, B). result(yes) :- next(0, 3). "
        "result(no) :- \\+next(0, 3).",
        [4, 4, 4],
        lambda *y: "yes" if 3 in (y[0], (*y, 3)[y[0]], (*y, 3)[(*y, 3)[y[0]]]) else "no",
    ),
]


@pytest.mark.parametrize(("text", "classes", "function"), CASES)
def test_a_program_is_the_function_that_it_computes(text, classes, function):
    sigma = Transition.from_datalog(text, classes)
    assert all(sigma(*labels) == function(*labels) for labels in itertools.product(*map(range, classes)))
    assert sigma.diagram.widths == Transition.from_function(function, classes).diagram.widths


@pytest.mark.parametrize("seed", range(5))
def test_a_random_table_survives(seed):
    generator = random.Random(seed)
    vectors = list(itertools.product(range(3), range(2), range(4)))
    table = {labels: generator.randrange(3) for labels in generator.sample(vectors, 15)}
    program = Program.parse("out(S) :- digit(0, A), digit(1, B), digit(2, C), row(A, B, C, S).")
    program = program.extend(facts=[("row", *labels, value) for labels, value in table.items()])
    sigma = Transition.from_datalog(program, [3, 2, 4], label="digit", result="out")
    assert [sigma(*labels) for labels in vectors] == [table.get(labels) for labels in vectors]


def test_a_sum_of_10_to_the_12_vectors_is_found_by_reasoning():
    sigma, fold = Transition.from_datalog(RUNNING_SUM.format(last=11), [10] * 12), tasks.sum_of(12)
    assert sigma.counts() == fold.counts()
    logits = torch.randn(2, 12, 10, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(*(semantic_loss(logits, each.encode([3, 60]), each) for each in (sigma, fold)))


@pytest.mark.parametrize("style", as_programs([], 0))
def test_a_3_cnf_matches_enumeration(style):
    clauses = random_cnf(12, 24, seed=1)
    sigma = Transition.from_datalog(as_programs(clauses, 12)[style], [2] * 12)
    vectors = list(itertools.product((0, 1), repeat=12))
    expected = [all(any(labels[i] == value for i, value in clause) for clause in clauses) for labels in vectors]
    assert [sigma(*labels) == 1 for labels in vectors] == expected


def test_a_refusal_advises_only_what_a_transition_can_do():
    with pytest.raises(BudgetError, match=r"too large for a transition.*from_fold") as error:
        Transition.from_datalog("result(X) :- label(0, _), between(1, 2000000, X).", [2])
    assert not any(option in str(error.value) for option in ("top_k", "max_"))


def test_classifiers_are_passed_on():
    assert Transition.from_datalog(RUNNING_SUM.format(last=1), [3, 3], classifiers=[0, 1]).classifiers == (0, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("result(a) :- label(0, 1). result(b) :- label(1, 0).", r"\(1, 0\).*both result\(a\) and result\(b\)"),
        ("result(a) :- label(2, 0).", "count from 0"),
        ("0.5::noise. result(A) :- label(0, A). result(7) :- noise.", r"both result.*entries \[2\].*not labels"),
        ("nn(net, [X]) :: p(X). result(A) :- label(0, A).", "p/1 is neural"),
        ("label(0, 0). result(A) :- label(0, A).", "must not define"),
        ("answer(A) :- label(0, A).", "the program has none"),
        ("result(1). result(1, 2).", "result/1 and result/2"),
        ("result(A) :- label(A).", "label/1 has no fact or rule"),
        ("result(1). evidence(label(0, 0)).", "no evidence"),
    ],
)
def test_a_program_that_is_no_function_is_refused(text, message):
    with pytest.raises(ValueError, match=message) as error:
        Transition.from_datalog(text, [2, 2])
    assert message == "undefined" or error.type is DatalogError
