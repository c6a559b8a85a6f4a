import numpy as np
import pytest
import torch

from mipll import tasks
from mipll.datasets import LabelledImages, data_folder
from mipll.experiments import formulas
from mipll.experiments.readers import hwf
from mipll.tasks.formulas import SYMBOLS
from mipll.training import predict

SIGMAS = {length: tasks.formula_of(length) for length in (1, 3)}
# Each symbol is stripes of its own period.
STRIPES = torch.stack([(torch.arange(24) % (2 + label) == 0).expand(1, 24, 24) for label in range(13)])
DATA = LabelledImages(255 * STRIPES.byte(), torch.arange(13))


def written(*texts):
    return torch.tensor([[*map(SYMBOLS.index, text), *[-1] * (7 - len(text))] for text in texts])


def test_a_formula_is_right_if_its_value_is():
    predicted = DATA.labels.clone()
    predicted[SYMBOLS.index("+")], predicted[SYMBOLS.index("-")] = SYMBOLS.index("*"), 0
    found = formulas.score(predicted, DATA, written("7", "2+2", "2+3", "2-1", "8/3"), SIGMAS)
    assert found == {"partial_accuracy": 0.6, "by_length": {1: 1.0, 3: 0.5}}


def test_formulas_of_several_lengths_teach_one_network_their_symbols():
    rows = written(*"123456789" * 9, *(f"{a}{sign}{b}" for a in "123456789" for sign in "+-*/" for b in "2357"))
    settings = formulas.Settings(seed=0, epochs=12, batch_size=20, learning_rate=0.01, decay=0.5, width=8)
    (last,) = formulas.fit(DATA, rows, SIGMAS, settings, evaluate=lambda net: {"logits": predict(net, DATA.images)})
    assert last["logits"].argmax(1).tolist() == DATA.labels.tolist()


@pytest.mark.skipif(not (data_folder() / "hwf" / "hwf.npz").exists(), reason="needs HWF")
def test_both_splits_spell_the_published_formulas():
    published, distinct = (hwf.load_formulas(distinct=flag) for flag in (False, True))
    spelt = [each.symbols.test.labels[each.test].masked_fill(each.test < 0, -1) for each in (published, distinct)]
    assert torch.equal(*spelt)
    values = [eval("".join(SYMBOLS[label] for label in row if label >= 0)) for row in spelt[0].tolist()]
    assert values == pytest.approx(np.load(data_folder() / "hwf" / "hwf.npz")["test_results"])
