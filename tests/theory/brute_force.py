"""The definitions, by enumeration, and strategies for small random problems."""

import math
from itertools import product

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from mipll import Transition

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def vectors(classes):
    return list(product(*map(range, classes)))


def random_sigma(generator, classes, *, partial=False, classifiers=None):
    values = generator.integers(2, 2 * math.prod(classes) + 1)
    table = {vector: int(generator.integers(values)) for vector in vectors(classes)}
    if partial:
        table = {
            vector: value
            for index, (vector, value) in enumerate(table.items())
            if not index or generator.random() < 0.8
        }
    return Transition.from_table(table, classes, classifiers=classifiers)


@st.composite
def sigmas(draw, partial=None):
    classes = [draw(st.integers(2, 3))] * draw(st.integers(1, 3))
    return random_sigma(draw(seeds), classes, partial=draw(st.booleans()) if partial is None else partial)


def random_classifier(generator, classes):
    """Return ratios and a confusion matrix, anywhere from nearly perfect to nearly a relabelling."""
    blend = generator.random() ** 3
    confusion = (1 - blend) * np.eye(classes) + blend * generator.dirichlet([0.3] * classes, classes)
    if generator.random() < 0.3:
        confusion = confusion[:, generator.permutation(classes)]
    return generator.dirichlet([1.0] * classes), confusion


def risk(ratios, confusion):
    return float(np.clip(1 - ratios @ np.diag(confusion), 0, 1))


def partial_risk(sigma, ratios, confusions, loss=None):
    """Take one ratio vector and one confusion matrix per classifier. `loss` sees a gold result and predicted labels."""
    loss = loss or (lambda result, predicted: result != sigma(*predicted))
    wrong = mass = 0.0
    for gold in vectors(sigma.classes):
        if (result := sigma(*gold)) is None:
            continue
        chance = math.prod(ratios[owner][y] for owner, y in zip(sigma.classifiers, gold, strict=True))
        mass += chance
        for predicted in vectors(sigma.classes):
            readings = zip(sigma.classifiers, gold, predicted, strict=True)
            wrong += chance * math.prod(confusions[owner][y, z] for owner, y, z in readings) * loss(result, predicted)
    return wrong / mass
