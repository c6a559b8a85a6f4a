import json

import numpy as np
import pytest
import torch

from mipll import Transition, tasks
from mipll.diagnostics.shortcuts import review_predictions

SIGMA, NAMES = tasks.sum_of(2, classes=5), (tuple("abcde"),)


@pytest.mark.parametrize("as_evidence", [False, True])
def test_a_few_misreadings_do_not_hide_a_shortcut(as_evidence):
    gold = torch.tensor([(0, 0), (0, 1), (2, 3), (2, 4)] * 100)
    predicted, targets = gold.clone(), SIGMA.apply(gold)
    predicted[:4] = torch.tensor([(2, 2), (3, 3), (1, 4), (3, 3)])  # The last two errors cancel.
    observed = torch.eye(9)[SIGMA.indices(targets)] if as_evidence else targets
    review = json.loads(json.dumps(review_predictions(SIGMA, NAMES, predicted, observed)))
    assert (review["independent"], review["namings"], review["not_identified"]) == (False, 3, ["c", "d", "e"])
    assert review["other_namings"] == [[list("abdcd")], [list("abebc")]]
    assert "c as d, d as c, e as d" in review["warnings"][1]


def test_independent_predictions_raise_no_warning():
    gold = torch.from_numpy(np.random.default_rng(0).integers(5, size=(300, 2)))
    review = review_predictions(SIGMA, NAMES, gold, SIGMA.apply(gold))
    assert (review["independent"], review["namings"], review["warnings"]) == (True, 1, [])


def test_what_cannot_be_checked_is_said():
    sigma, names = Transition.from_table({(0, 0): 0, (1, 1): 1}), (("a", "b"),)
    review = review_predictions(sigma, names, torch.tensor([[0, 1]]), sigma.encode([0]))
    assert review["independent"] is review["namings"] is None and len(review["notes"]) == 2
