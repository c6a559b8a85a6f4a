import numpy as np
import pytest
import torch

from mipll.validation import as_probabilities, as_ratios


@pytest.mark.parametrize("ratios", [[0.25, 0.75], np.array([0.75, 0.25])[::-1], torch.tensor([0.25, 0.750001])])
def test_ratios_may_come_in_any_container(ratios):
    assert as_ratios(ratios, 2).tolist() == pytest.approx([0.25, 0.75], abs=1e-6)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([-0.5, 1.5], "negative"),
        ([np.nan, 1], "finite"),
        ([0.5, 0.4], "0.9"),
        ([0.2, 0.3, 0.5], r"3\]"),
        (["half", "half"], "numbers"),
    ],
)
def test_a_faulty_distribution_is_explained(values, message):
    with pytest.raises(ValueError, match=message):
        as_ratios(values, 2)
    with pytest.raises(ValueError, match=message):
        as_probabilities([values], 2)
