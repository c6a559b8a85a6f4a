import io
import itertools
import operator
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

from mipll import Aggregate, Transition, tasks
from mipll.datasets import LabelledImages, WeakSamples, draw
from mipll.models import ConvNet, PerPosition
from mipll.training import Schedule, distil, infer_labels, predict, spread_labels

TORN = WeakSamples(torch.zeros(2, 3), [[0, 1], [0, 1]], [2, 2], labels=[[0, -1], [1, -1]])
NO_CYCLES = [
    [[0, 1], [3, 2]],
    [[0, 1], [1, 2], [3, 2]],
    [[0, 1], [0, 1], [1, 2], [0, 1]],  # copies of a sample
    [[0, 0], [0, 1], [2, 2]],  # an input twice in a sample
    [[0, 1, 0, 1, 2], [2, 3, 3, 3, 4]],
]


def reading_logits(sigma):
    """A model whose inputs are its logits."""
    networks = [nn.Linear(3, count, bias=False) for count in dict.fromkeys(sigma.classes)]
    for network in networks:
        nn.init.eye_(network.weight)
    return PerPosition(sigma, networks)


@pytest.mark.parametrize(
    ("function", "results"), [(operator.add, [1, 1]), (operator.sub, [1, -1]), (operator.ge, [True, True])]
)
def test_a_pair_in_both_orders_counts_once_if_it_says_the_same(function, results):
    sigma, logits = Transition.from_function(function, [3, 3]), torch.tensor([[1.0, 0, -1], [0, 0.5, 0]])
    index, targets = torch.tensor([[0, 1], [1, 0]]), sigma.encode(results)
    once, twice = (
        infer_labels(reading_logits(sigma), WeakSamples(logits, index[:n], targets[:n]), sigma)[0] for n in (1, 2)
    )
    assert torch.allclose(once, twice) == (function is not operator.ge)


def enumerated(sigma, priors, index, targets):
    totals = torch.zeros_like(priors)
    for labels in map(torch.tensor, itertools.product(range(priors.shape[1]), repeat=len(priors))):
        if torch.equal(sigma.apply(labels[index]), targets):
            totals[range(len(priors)), labels] += priors[range(len(priors)), labels].prod()
    return totals / totals.sum(1, keepdim=True)


@given(st.integers(0, 1000), st.sampled_from([tasks.sum_of, tasks.max_of]), st.sampled_from(NO_CYCLES))
def test_samples_that_form_no_cycle_get_the_enumerated_posterior(seed, task, index):
    generator, sigma, index = torch.Generator().manual_seed(seed), task(len(index[0]), classes=3), torch.tensor(index)
    logits, hidden = torch.randn(5, 3, generator=generator), torch.randint(3, (5,), generator=generator)
    samples = WeakSamples(logits, index, sigma.apply(hidden[index]))
    (found,) = infer_labels(reading_logits(sigma), samples, sigma, doubt=0.1, device="cpu")
    assert_close(found, enumerated(sigma, 0.9 * logits.softmax(1) + 0.1 / 3, index, samples.targets), atol=2e-3, rtol=0)


def test_long_sums_that_share_inputs_correct_what_no_single_sum_can(device):
    generator, sigma = torch.Generator().manual_seed(0), tasks.sum_of(100, classes=3)
    hidden = torch.randint(3, (1000,), generator=generator)
    logits = 3 * torch.eye(3)[hidden] + torch.randn(1000, 3, generator=generator)
    index = torch.cat([torch.randperm(1000, generator=generator) for _ in range(20)]).view(-1, 100)
    targets = sigma.apply(hidden[index])
    alone = sigma.posterior(logits[index].log_softmax(2), targets).argmax(2)
    (together,) = infer_labels(reading_logits(sigma), WeakSamples(logits, index, targets), sigma, device=device)
    assert (alone != hidden[index]).double().mean() > 0.02
    assert torch.equal(together.argmax(1), hidden)


def test_each_classifier_has_its_own_labels_and_known_ones_count(device):
    sigma = Transition.from_function(lambda a, b: a + b, [2, 3])
    samples = WeakSamples(torch.zeros(2, 3), [[0, 0], [1, 1]], [3, 1], labels=[[-1, -1], [-1, 0]])
    first, second = infer_labels(reading_logits(sigma), samples, sigma, device=device)
    assert_close(first, torch.eye(2)[[1, 1]])
    assert_close(second, torch.eye(3)[[2, 0]])


def test_a_known_label_is_never_outvoted():
    sigma, labels = tasks.sum_of(2, classes=3), [[1, -1], [-1, -1], [-1, -1]]
    samples = WeakSamples(torch.zeros(4, 3), [[0, 1], [0, 2], [0, 3]], [2, 0, 0], labels=labels)
    assert infer_labels(reading_logits(sigma), samples, sigma)[0][0].tolist() == [0, 1, 0]


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_student_beats_its_teacher_only_if_the_targets_say_something(shuffled, device):
    generator, sigma = torch.Generator().manual_seed(0), tasks.sum_of(2, classes=3)
    labels = torch.arange(600) % 3
    inputs = 4 * torch.eye(3)[labels] + 0.5 * torch.randn(600, 3, generator=generator)
    samples, _ = draw(LabelledImages(inputs, labels), sigma, 300, seed=0)
    samples = replace(samples, targets=torch.full([300], 2)) if shuffled else samples
    teacher, student = reading_logits(sigma), PerPosition(sigma, [nn.Linear(3, 3)])
    teacher.networks[0].weight.data[:2, :2] = 0.5  # It cannot tell 0 from 1.
    (history,) = distil(student, teacher, samples, sigma, Schedule(epochs=20, learning_rate=0.05), device=device)
    assert history[-1]["epoch"] == 20
    assert ((predict(student.networks[0], inputs).argmax(1) == labels).double().mean() > 0.98) != shuffled


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, samples, sigma: infer_labels(model, samples, sigma, doubt=0), "doubt"),
        (lambda model, samples, sigma: infer_labels(model, replace(samples, targets=[9]), sigma), "sample 0"),
        (lambda model, samples, sigma: infer_labels(model, replace(samples, images=samples.images / 0), sigma), "NaN"),
        (lambda model, *rest: distil(model, [torch.ones(2, 3)], *rest, Schedule(epochs=1)), "sum to 1"),
        (lambda model, *rest: infer_labels(model.networks[0], *rest), "teacher must be a PerPosition"),
        (lambda model, samples, _: infer_labels(model, samples, tasks.sum_of(2)), r"teacher's give \[3\]"),
        (lambda model, samples, _: infer_labels(model, samples, tasks.sum_of(3, 3)), "3 positions"),
        (lambda model, samples, _: infer_labels(model, samples, Aggregate.count()), "bags"),
        (lambda model, _, sigma: infer_labels(model, TORN, sigma), "input 0 has two"),
        (lambda model, *rest: distil(model, [torch.eye(1, 3)], *rest, Schedule(epochs=1)), r"\(2, 3\)"),
        (lambda model, *rest: distil(model.networks[0], model, *rest, Schedule(epochs=1)), "PerPosition"),
    ],
)
def test_bad_input_is_named(call, message):
    sigma = tasks.sum_of(2, classes=3)
    with pytest.raises(ValueError, match=message):
        call(reading_logits(sigma), WeakSamples(torch.zeros(2, 3), [[0, 1]], [2]), sigma)


@pytest.mark.parametrize("progress", [False, True])
def test_progress_turns_every_bar_on_or_off(progress, monkeypatch):
    terminal, sigma = io.StringIO(), tasks.sum_of(2, classes=3)
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    samples = WeakSamples(torch.eye(3), [[0, 1], [1, 2]], sigma.encode([1, 3]), labels=[[0, -1], [-1, -1]])
    distil(reading_logits(sigma), reading_logits(sigma), samples, sigma, Schedule(epochs=1), progress=progress)
    spread_labels(reading_logits(sigma), samples, sigma, progress=progress)
    assert [bar in terminal.getvalue() for bar in ("labels", "training", "namings")] == [progress] * 3


def test_a_convnet_learns_from_a_batch_of_one_small_image():
    sigma, images = tasks.sum_of(1, classes=3), torch.rand(1, 1, 8, 8, generator=torch.Generator().manual_seed(0))
    student, samples = PerPosition(sigma, [ConvNet(3, width=4)]), WeakSamples(images, [[0]], sigma.encode([2]))
    distil(student, [torch.eye(3)[2:]], samples, sigma, Schedule(epochs=100, learning_rate=0.02))
    assert predict(student.networks[0], images).softmax(1)[0, 2] > 0.9
