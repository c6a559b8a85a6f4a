import itertools
import statistics

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mipll.vqa import recall_at_k

objects = st.lists(st.tuples(st.sampled_from([0.0, 0.5, 1.0]), st.booleans()), min_size=1, max_size=6)


@given(objects.filter(lambda pairs: any(answer for _, answer in pairs)), st.integers(1, 7))
def test_is_the_mean_over_every_way_to_break_ties(pairs, k):
    scores, answers = zip(*pairs, strict=True)
    expected = statistics.mean(
        sum(answer for _, answer in sorted(order, key=lambda pair: -pair[0])[:k]) / min(k, sum(answers))
        for order in itertools.permutations(pairs)
    )
    assert recall_at_k(torch.tensor([scores]), torch.tensor([answers]), k=k).item() == pytest.approx(expected)


def test_listing_the_answers_first_earns_nothing():
    assert recall_at_k(torch.zeros(1, 20), torch.arange(20)[None] < 2).item() == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("scores", "answers", "k", "message"),
    [
        ([[0.5]], [[False]], 5, "no answer"),
        ([[float("nan")]], [[True]], 5, "NaN"),
        ([[0.5, 0.1]], [[True]], 5, "shape"),
        ([[0.5]], [[True]], 0, "at least 1"),
    ],
)
def test_refuses(scores, answers, k, message):
    with pytest.raises(ValueError, match=message):
        recall_at_k(torch.tensor(scores), torch.tensor(answers), k=k)
