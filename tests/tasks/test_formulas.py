import re
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mipll.tasks.formulas import SYMBOLS, formula_of

SIGMA = formula_of(5)


@settings(deadline=None, derandomize=True)
@given(st.from_regex(r"[1-9]([-+*/][1-9]){2}", fullmatch=True))
def test_agrees_with_python_on_fractions(formula):
    assert SIGMA(*map(SYMBOLS.index, formula)) == eval(re.sub(r"\d", r"F(\g<0>)", formula), {"F": Fraction})


def test_equal_results_are_one_target():
    assert SIGMA.encode([SIGMA(*map(SYMBOLS.index, "1/3*3"))]) == SIGMA.encode([1])


def test_only_well_formed_formulas_have_a_value():
    assert sum(SIGMA.counts().values()) == 9**3 * 4**2
    assert SIGMA(*map(SYMBOLS.index, "12+34")) is None


@pytest.mark.parametrize("length", [0, 2, 9])
def test_a_bad_length_is_refused(length):
    with pytest.raises(ValueError, match="length"):
        formula_of(length)
