import functools
import itertools
import math
import operator

import pytest

from mipll import tasks


@pytest.mark.parametrize(
    ("sigma", "function"),
    [
        (tasks.sum_of(3), sum),
        (tasks.max_of(3, classes=4), max),
        (tasks.product_of(3), math.prod),
        (tasks.xor_of(4), lambda y: sum(y) % 2),
        (tasks.xor_of(2, classes=5), lambda y: functools.reduce(operator.xor, y)),
        (tasks.weighted_sum([3, -1, 2]), lambda y: 3 * y[0] - y[1] + 2 * y[2]),
        (tasks.boolean_system(["y1 | ~y2 & y3", " y1 ^ y3"], 3), lambda y: (y[0] or y[2] > y[1], y[0] != y[2])),
    ],
)
def test_a_task_is_its_formula(sigma, function):
    for labels in itertools.product(*map(range, sigma.classes)):
        assert sigma(*labels) == function(labels)


def test_decimal_weights_do_not_split_a_target():
    sigma = tasks.weighted_sum([0.1, 0.2])
    assert len(sigma.values) == 28
    assert sigma.decode(sigma.encode([0.3])) == [sigma(1, 1)] == [sigma(3, 0)]


@pytest.mark.parametrize("equation", ["y3", "y0", "y1 + y2", "print(y1)", "y1 &", "y1 & " * 100 + "y1"])
def test_an_equation_outside_the_language_is_refused(equation):
    with pytest.raises(ValueError, match=r"y1 to y2|not a formula|400 characters"):
        tasks.boolean_system([equation], 2)
