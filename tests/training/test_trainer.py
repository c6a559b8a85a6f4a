from dataclasses import replace

import pytest
import torch
from torch import nn

from mipll import Transition, semantic_loss, tasks
from mipll.datasets import LabelledImages, draw
from mipll.models import PerPosition
from mipll.training import NonFiniteLossError, Schedule, SupervisedObjective, WeakObjective, evaluate, train
from mipll.training.evaluation import score
from mipll.training.objectives import loss_named
from mipll.training.steps import Step

LABELS = torch.arange(200) % 4
DATA = LabelledImages(torch.eye(4)[LABELS], LABELS)
SCHEDULE = Schedule(epochs=12, learning_rate=0.1, evaluate_at=[1, 5, 99])
SUM = tasks.sum_of(2, classes=4)


def linear_model(sigma):
    torch.manual_seed(0)
    return PerPosition(sigma, [nn.Linear(4, count) for count in dict.fromkeys(sigma.classes)])


@pytest.mark.parametrize("sigma", [SUM, Transition.from_function(lambda a, b: a + b, [4, 3])])
@pytest.mark.parametrize("supervised", [False, True])
def test_labels_are_learned_and_logged_at_the_chosen_epochs(sigma, supervised, device):
    samples, hidden = draw(DATA, sigma, 256, seed=0)
    seen, objective = (replace(samples, targets=hidden), SupervisedObjective()) if supervised else (samples, None)
    history = train(
        linear_model(sigma),
        seen,
        objective or WeakObjective(sigma),
        SCHEDULE,
        evaluate=lambda model: evaluate(model, samples, hidden, sigma),
        device=device,
    )
    assert [entry["epoch"] for entry in history] == [1, 5, 12]
    assert (history[-1]["class_accuracy"], history[-1]["partial_accuracy"]) == ([1, 1, 1, 1], 1)


def test_a_step_is_that_of_torchs_adamw():
    batch = next(draw(DATA, SUM, 64, seed=0)[0].batches(64, torch.Generator()))
    ours, theirs, objective = linear_model(SUM), linear_model(SUM), WeakObjective(SUM)
    step, optimizer = Step(ours, objective, weight_decay=0.1), torch.optim.AdamW(theirs.parameters(), weight_decay=0.1)
    for rate in (0.1, 0.05, 0.2):
        step(batch, rate)
        optimizer.param_groups[0]["lr"] = rate
        optimizer.zero_grad()
        objective(theirs, batch).mean().backward()
        optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_lazy_layer_is_trained():
    model, samples = PerPosition(SUM, [nn.LazyLinear(4)]), draw(DATA, SUM, 256, seed=0)[0]
    history = train(model, samples, WeakObjective(SUM), SCHEDULE, device="cpu")
    assert history[-1]["loss"] < history[0]["loss"] / 2


def test_the_seed_fixes_the_result():
    samples = draw(DATA, SUM, 256, seed=0)[0]
    first, again, other = (
        train(linear_model(SUM), samples, WeakObjective(SUM), SCHEDULE, seed=seed, device="cpu")[-1]["loss"]
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_non_finite_loss_stops_training_before_it_spoils_the_weights():
    samples, model = draw(DATA, SUM, 256, seed=0)[0], linear_model(SUM)
    samples.images[0] = torch.nan
    with pytest.raises(NonFiniteLossError, match=r"nan at step \d of epoch 1"):
        train(model, samples, WeakObjective(SUM), SCHEDULE, device="cpu")
    assert all(parameter.isfinite().all() for parameter in model.parameters())


def test_progress_is_shown_and_handed_to_a_loss_that_wants_it(capsys):
    seen = []

    def loss(logits, targets, sigma, progress):
        seen.append(progress)
        return semantic_loss(logits, targets, sigma)

    train(linear_model(SUM), draw(DATA, SUM, 8, seed=0)[0], WeakObjective(SUM, loss), Schedule(epochs=3), progress=True)
    assert seen == [0, 0.5, 1]
    assert "training" in capsys.readouterr().err


def test_scores_by_hand():
    scores = score(torch.tensor([[0, 1], [1, 1], [2, 0]]), torch.tensor([[1, 0], [1, 1], [1, 0]]), SUM)
    assert scores["class_accuracy"] == [0.5, 0.5, None, None]
    assert (scores["accuracy"], scores["mean_per_class"], scores["partial_accuracy"]) == (0.5, 0.5, 2 / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Schedule(epochs=0), "epochs"),
        (lambda: Schedule(epochs=1, learning_rate="1e-3"), "0.001"),
        (lambda: loss_named("goedel"), "godel"),
    ],
)
def test_bad_settings_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_non_finite_batch_leaves_no_trace_in_running_statistics(device):
    samples, model = draw(DATA, SUM, 256, seed=0)[0], PerPosition(SUM, [nn.BatchNorm1d(4)])
    samples.images[0] = torch.nan
    with pytest.raises(NonFiniteLossError):
        train(model, samples, WeakObjective(SUM), SCHEDULE, device=device)
    assert all(values.isfinite().all() for values in model.state_dict().values())
