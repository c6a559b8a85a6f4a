"""A held-out score comes only from inputs that the model has never seen."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mipll.datasets import WeakSamples
from mipll.datasets.splits import hold_out
from mipll.models.saved import SavedModel


def pairs(values):
    """Every input has a row of its own in the pool, so only its value can show that it is a copy."""
    pool = torch.tensor(values).float().view(-1, 1)
    return WeakSamples(pool, torch.arange(len(pool)).view(-1, 2), torch.zeros(len(values), dtype=torch.long))


def inputs(samples):
    return set(samples.images[samples.index].flatten().tolist())


@given(st.lists(st.tuples(st.integers(0, 150), st.integers(0, 150)), min_size=1, max_size=60), st.integers(0, 9))
def test_no_input_is_on_both_sides_and_the_split_is_kept(values, seed):
    split = hold_out(pairs(values), 0.3, seed)
    assert inputs(split.kept).isdisjoint(inputs(split.held))
    assert len(split.kept) + len(split.held) == len(values) and len(split.held) <= 0.3 * len(values)
    again = hold_out(pairs(values[::-1]), 0.1, seed + 1, {"split": split.record})
    assert inputs(again.held) == inputs(split.held)


def test_other_samples_get_no_score_from_a_continued_model():
    values = np.arange(80).reshape(40, 2)
    first = hold_out(pairs(values), 0.25, 0)
    assert len(first.held) == 10
    for earlier in ({"split": first.record}, {}):
        later = hold_out(pairs(values[1:]), 0.25, 0, earlier)
        assert (len(later.held), later.record) == (0, None) and "earlier model" in later.reason


@pytest.mark.parametrize("images", [100, 10_000])
def test_arbitrary_labels_of_noise_score_near_chance_or_not_at_all(mipll, images):
    random = np.random.default_rng(0)
    picks, labels = random.integers(images, size=(1_500, 2)), random.integers(2, size=images)
    np.savez("pairs.npz", x=random.normal(size=(images, 64))[picks], s=labels[picks].sum(1))
    arguments = ("train", "sum:2", "pairs.npz", "--classes", 2, "--epochs", 8)
    if images == 100:
        assert "There is no held-out score, because nearly every sample shares" in mipll.ok(*arguments).out
        return
    assert mipll.json(*arguments)["held_out_partial_accuracy"] < 0.55
    record = SavedModel.load("model.safetensors").training["split"]
    continued = mipll.json(*arguments, "--start-from", "model.safetensors", "--seed", 1, "--holdout", 0.3)
    assert continued["held_out_samples"] == 150 and continued["held_out_partial_accuracy"] < 0.55
    assert SavedModel.load("model.safetensors").training["split"] == record
