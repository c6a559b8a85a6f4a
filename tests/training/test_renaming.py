import pytest
import torch
from torch import nn

from mipll import Transition, tasks
from mipll.datasets import LabelledImages, draw
from mipll.models import PerPosition
from mipll.training import renaming
from mipll.training.recipe import Recipe
from mipll.training.renaming import rename_classes

LABELS = torch.arange(40) % 4
DATA = LabelledImages(torch.eye(4)[LABELS], LABELS)


def naming(names):
    layer = nn.Linear(4, len(names))
    with torch.no_grad():
        layer.weight.copy_(9 * torch.eye(4)[names])
    return layer


def names_after(sigma, *networks):
    rename_classes(PerPosition(sigma, networks), draw(DATA, sigma, 700, seed=0)[0], sigma)
    return [network(torch.eye(4)).argmax(0).tolist() for network in networks]


@pytest.mark.parametrize("names", [[0, 1, 2, 3], [1, 0, 2, 3], [1, 2, 0, 3]])
def test_the_names_that_explain_the_targets_are_found(names):
    assert names_after(tasks.max_of(2, 4), naming(names)) == [[0, 1, 2, 3]]


def test_names_that_the_targets_do_not_tell_apart_stay():
    assert names_after(Transition.from_function(lambda a, b: max(a, b, 1), [4, 4]), naming([1, 0, 3, 2])) == [
        [1, 0, 2, 3]
    ]


def test_each_classifier_is_renamed_apart():
    sigma = Transition.from_function(lambda a, b: 4 * a + b, [4, 3])
    assert names_after(sigma, naming([0, 1, 3, 2]), naming([1, 0, 2])) == [[0, 1, 2, 3], [0, 1, 2]]


def test_a_network_that_ends_otherwise_is_left_alone():
    assert names_after(tasks.max_of(2, 4), nn.Sequential(naming([1, 0, 2, 3]), nn.LogSoftmax(1))) == [[1, 0, 2, 3]]


def test_too_many_classes_are_left_alone(monkeypatch):
    monkeypatch.setattr(renaming, "MAX_CLASSES", 3)
    assert names_after(tasks.max_of(2, 4), naming([1, 0, 2, 3])) == [[1, 0, 2, 3]]


@pytest.mark.parametrize(("rename", "names"), [(True, [0, 1, 2, 3]), (False, [1, 0, 2, 3])])
def test_the_recipe_ends_with_it(rename, names):
    sigma, layer = tasks.max_of(2, 4), naming([1, 0, 2, 3])
    recipe = Recipe(augment=lambda inputs, _: inputs, rename=rename)
    recipe.train(PerPosition(sigma, [layer]), draw(DATA, sigma, 200, seed=0)[0], sigma, epochs=1, device="cpu")
    assert layer.weight.argmax(1).tolist() == names
