from itertools import product

import pytest

from mipll.tasks import families


@pytest.mark.parametrize("choices", list(product(range(3), repeat=3)))
def test_a_thresholded_sum_is_its_clause(choices):
    clause = families.member(families.clauses(3), choices)
    for bits in product(range(2), repeat=3):
        literals = [(not bit, False, bool(bit))[choice] for choice, bit in zip(choices, bits, strict=True)]
        assert clause(*bits) == any(literals)


def test_a_member_of_the_weighted_sums_has_its_weights():
    family = families.weighted_sums(3, [1, 2, 5], classes=3)
    sigma = families.member(family, [2, 0, 1])
    assert all(sigma(a, b, c) == 5 * a + b + 2 * c for a, b, c in product(range(3), repeat=3))
    assert family.classifiers == (1, 0) * 3
    with pytest.raises(ValueError, match="3 unknowns"):
        families.member(family, [0])
    with pytest.raises(ValueError, match="from 0 to 2"):
        families.member(family, [0, 0, -1])
