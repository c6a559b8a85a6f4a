import itertools
import operator
import pickle
from fractions import Fraction

import numpy as np
import pytest
import torch
from hypothesis import given

from mipll import Transition, tasks
from mipll.transitions import TooLargeError, compile
from tests.enumeration import cases


@given(cases())
def test_every_constructor_gives_back_the_table(case):
    vectors = list(itertools.product(*map(range, case.sigma.classes)))
    expected = [case.table.get(labels) for labels in vectors]
    assert [case.sigma(*labels) for labels in vectors] == expected
    assert case.sigma.decode(case.sigma.apply(vectors)) == expected
    assert set(case.sigma.values) == set(case.table.values())


def test_equal_suffixes_are_merged():
    assert Transition.from_function(max, [10] * 4).diagram.widths == [1, 10, 10, 10, 10]


def test_a_fold_may_change_its_class_count_and_be_undefined():
    def step(total, label):
        return None if total + label > 4 else total + label

    sigma = Transition.from_fold(step, 0, [2, 5, 3])
    for labels in itertools.product(range(2), range(5), range(3)):
        assert sigma(*labels) == (sum(labels) if sum(labels) <= 4 else None)


@pytest.mark.parametrize("convert", [list, np.array, torch.tensor])
def test_a_table_may_be_an_array(convert):
    sigma = Transition.from_table(convert([[5, 7, 5], [7, 9, 5]]))
    assert (sigma.classes, sigma.counts()) == ((2, 3), {5: 3, 7: 2, 9: 1})


def test_exact_fractions_are_one_target_and_rounded_floats_are_refused():
    assert Transition.from_function(lambda a, b: Fraction(a, b + 1) * (b + 1), [10, 49]).values == tuple(range(10))
    with pytest.raises(ValueError, match="Fraction"):
        Transition.from_function(lambda a, b: a / (b + 1) * (b + 1), [10, 49])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Transition.from_function(lambda a, b: a // (b - 2), [3, 3]), r"\(0, 2\).*ZeroDivisionError"),
        (
            lambda: Transition.from_fold(lambda s, y: s + y + 0 // (s + y - 4), 0, [3, 3]),
            r"\(2, 2\).*ZeroDivisionError",
        ),
        (lambda: Transition.from_fold(operator.add, 0, [3, 3], finish=lambda s: 1 // (s - 4)), r"\(2, 2\)"),
        (lambda: Transition.from_function(lambda a: [a], [2]), r"\(0,\).*unhashable"),
        (lambda: Transition.from_function(lambda a: float("nan"), [2]), "NaN"),
        (lambda: Transition.from_function(lambda a: None, [2]), "undefined"),
        (lambda: Transition.from_fold(lambda s, y: None, 0, [2, 2, 2]), "undefined"),
        (lambda: Transition.from_function(max, 10), "one class count per position"),
        (lambda: Transition.from_function(max, [2, 0]), "at least 1"),
        (lambda: Transition.from_function(max, [2, 3], classifiers=[0, 0]), "same class count"),
        (lambda: Transition.from_function(max, [2, 2], classifiers=[0, 2]), "without gaps"),
        (lambda: Transition.from_table({}), "empty"),
        (lambda: Transition.from_table({(0, 1): 1, (0,): 2}), "one length"),
        (lambda: Transition.from_table({(0, 5): 1}, [2, 2]), "position 1"),
    ],
)
def test_a_faulty_sigma_is_explained(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_too_many_vectors_are_refused_before_any_call():
    with pytest.raises(TooLargeError, match="from_fold"):
        Transition.from_function(pytest.fail, [10] * 400)


@pytest.mark.parametrize("limit", ["MAX_STEPS", "MAX_EDGES"])
def test_a_fold_that_remembers_too_much_is_refused(limit, monkeypatch):
    monkeypatch.setattr(compile, limit, 5_000)
    with pytest.raises(TooLargeError, match=r"5,000.*from_fold"):
        Transition.from_fold(lambda number, digit: 10 * number + digit, 0, [10] * 30)


def test_positions_share_a_classifier_by_class_count_unless_told():
    assert Transition.from_function(max, [3, 2, 3]).classifiers == (0, 1, 0)
    assert Transition.from_function(max, [3, 3], classifiers=[1, 0]).classifiers == (1, 0)


def test_a_transition_built_from_a_lambda_can_be_pickled():
    assert pickle.loads(pickle.dumps(tasks.weighted_sum([10, 1])))(4, 2) == 42


def test_equal_tensors_are_one_result():
    assert Transition.from_function(lambda a, b: torch.tensor(a) + b, [10, 10]).values == tuple(range(19))
    assert len(Transition.from_function(lambda a, b: ("max", torch.tensor([a, b]).max()), [3, 3]).values) == 3
    sigma = Transition.from_fold(operator.add, torch.tensor(0), [10] * 3)
    assert sigma.decode(sigma.encode([torch.tensor(5)])) == [sigma(*torch.tensor([1, 2, 2]))] == [5]


@pytest.mark.parametrize("tenth", [0.1, np.float32(0.1), torch.tensor(0.1)])
@pytest.mark.parametrize("wrap", [lambda value: value, lambda value: ("total", value)])
def test_rounding_is_caught_in_any_float_type_and_inside_tuples(tenth, wrap):
    with pytest.raises(ValueError, match="rounding"):
        Transition.from_function(lambda a, b: wrap(tenth * a + tenth * b), [10, 10])


@pytest.mark.parametrize("build", [lambda: tasks.sum_of(2, 10**10), lambda: tasks.addition_of(2, 10**5)])
def test_huge_class_counts_are_refused_before_allocating(build):
    with pytest.raises(TooLargeError):
        build()
