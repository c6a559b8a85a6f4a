from itertools import permutations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mipll import Transition, tasks, theory
from tests.theory.brute_force import quick, random_sigma, seeds, sigmas, vectors


def differing_positions(first, second):
    return [position for position, (a, b) in enumerate(zip(first, second, strict=True)) if a != b]


@quick
@given(sigmas())
def test_m_unambiguity_matches_its_definition(sigma):
    results = [sigma(*[label] * sigma.arity) for label in range(sigma.classes[0])]
    verdict = theory.m_unambiguity(sigma)
    assert verdict.holds is bool(verdict) is (len(set(results)) == len(results))
    if not verdict:
        first, second = verdict.witness
        assert first != second and results[first] == results[second]


@quick
@given(sigmas())
def test_one_unambiguity_matches_its_definition(sigma):
    pairs = [pair for pair in permutations(vectors(sigma.classes), 2) if sigma(*pair[0]) == sigma(*pair[1])]
    hiding = {changed[0] for pair in pairs if len(changed := differing_positions(*pair)) == 1}
    verdict = theory.one_unambiguity(sigma)
    assert verdict.holds is (len(hiding) < sigma.arity)
    if not verdict:
        assert all(pair in pairs for pair in verdict.witness)
        assert [differing_positions(*pair) for pair in verdict.witness] == [[k] for k in range(sigma.arity)]


@quick
@given(seeds, st.booleans())
def test_multi_unambiguity_matches_its_definition(generator, partial):
    sigma = random_sigma(generator, [3, 2, 3], partial=partial)
    constant = [(digit, operator, digit) for digit, operator in product(range(3), range(2))]
    collisions = [
        (first, second)
        for first, second in permutations(constant, 2)
        if len(differing_positions(first, second)) < 3 and sigma(*first) == sigma(*second)
    ]
    verdict = theory.multi_unambiguity(sigma)
    assert verdict.holds is (not collisions)
    assert verdict.holds or verdict.witness in collisions


@quick
@given(seeds)
def test_family_unambiguity_matches_its_definition(generator):
    family = [Transition.from_table(generator.integers(0, 3, (3, 3))) for _ in range(3)]

    def failures(truth):
        return [
            (index, i, j)
            for index, member in enumerate(family)
            for i, j in permutations(range(3), 2)
            if all(member(*vector) == truth(i, i) for vector in product((i, j), repeat=2))
        ]

    verdict = theory.family_unambiguity(family, truth=family[0])
    assert verdict.witness in (failures(family[0]) or [None])
    assert theory.family_unambiguity(family).holds is (not any(map(failures, family)))


@quick
@given(seeds)
def test_a_family_is_unambiguous_exactly_when_it_exposes_every_half_misread_spike(generator):
    truth, member = (Transition.from_table(generator.integers(0, 2, (3, 3))) for _ in range(2))
    spikes = [theory.spike(truth, gold=i, read_as=j, risk=0.5) for i, j in permutations(range(3), 2)]
    exposed = all(theory.partial_risk(truth, *spike, assumed=member) > 0 for spike in spikes)
    assert theory.family_unambiguity([member], truth=truth).holds is exposed


def test_an_unambiguous_family_can_undo_a_complete_relabelling():
    truth, mirror = (tasks.boolean_system([clause], 2) for clause in ("y1 | ~y2", "~y1 | y2"))
    assert theory.family_unambiguity([truth, mirror])
    assert theory.partial_risk(truth, [0.5, 0.5], [[0, 1], [1, 0]], assumed=mirror) == 0


def test_the_examples_of_the_talk():
    assert theory.m_unambiguity(tasks.sum_of(2)) and theory.m_unambiguity(tasks.product_of(2))
    assert not theory.m_unambiguity(tasks.xor_of(2))
    assert theory.m_unambiguity(tasks.xor_of(3))
    assert theory.one_unambiguity(tasks.sum_of(3)) and not theory.one_unambiguity(tasks.max_of(3))


@pytest.mark.parametrize(("extra", "holds"), [([], True), ([1], True), ([0], False), ([2], False)])
def test_an_operator_is_identified_unless_0_or_2_is_a_digit(extra, holds):
    digits = [*extra, *range(3, 10)]
    sigma = Transition.from_function(
        lambda a, times, b: digits[a] * digits[b] if times else digits[a] + digits[b], [len(digits), 2, len(digits)]
    )
    assert theory.multi_unambiguity(sigma).holds is holds


def test_weighted_sums_are_an_unambiguous_family_and_a_symmetric_term_is_not():
    def family(term, weights):
        return [Transition.from_function(lambda a, b, u=u, v=v: u * term(a) + v * term(b), [4, 4]) for u, v in weights]

    assert theory.family_unambiguity(family(int, product([-2, -1, 1, 2], repeat=2)))
    assert theory.family_unambiguity(family(lambda y: y - y * y, [(1, 1), (1, -1)])).witness == (0, 0, 1)


def test_long_folds_need_no_enumeration():
    sigma = tasks.max_of(100)
    assert theory.m_unambiguity(sigma) and theory.multi_unambiguity(sigma) and theory.family_unambiguity([sigma])
    verdict = theory.one_unambiguity(sigma)
    assert all(sigma(*first) == sigma(*second) for first, second in verdict.witness)
    assert len(str(verdict)) < 200


def test_verdicts_read_as_sentences_and_escape_html():
    assert str(theory.m_unambiguity(tasks.xor_of(2))).startswith(
        "σ is not M-unambiguous: σ(0, 0) and σ(1, 1) both give 0, so"
    )
    assert "&lt;b&gt;" in theory.m_unambiguity(Transition.from_function(lambda y: "<b>", [2]))._repr_html_()


def test_an_undefined_constant_vector_is_pointed_out():
    division = Transition.from_function(lambda a, b: a * a / b if b else None, [3, 3])
    assert "σ(0, 0) is undefined" in str(theory.m_unambiguity(division))
    assert theory.risk_bound(division, 0.0) == 1
    assert "does not apply" in str(theory.m_unambiguity(Transition.from_table({(0, 1): 0, (1, 0): 1})))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theory.m_unambiguity(Transition.from_function(max, [3, 2])), "multi_unambiguity"),
        (lambda: theory.family_unambiguity([]), "empty"),
        (lambda: theory.family_unambiguity([tasks.sum_of(2), tasks.sum_of(3)]), "class counts"),
        (lambda: theory.multi_unambiguity(Transition.from_fold(max, 0, [10] * 9, classifiers=range(9))), "4,000,000"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
