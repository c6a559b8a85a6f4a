import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mipll import tasks
from mipll.datasets import Batch, LabelledImages, draw
from mipll.losses import hard_em_loss, semantic_loss
from mipll.models import PerPosition
from mipll.training.rebalancing import LinearProgramObjective, ProjectionObjective, RecordsObjective

SIGMA = tasks.max_of(2, classes=3)
RATIOS = [0.2, 0.3, 0.5]


@pytest.fixture
def setting():
    torch.manual_seed(0)
    labels = torch.arange(60) % 3
    data = LabelledImages(torch.eye(3)[labels] + 0.3 * torch.randn(60, 3), labels)
    samples, _ = draw(data, SIGMA, 40, seed=0, ratios=RATIOS)
    network = nn.Sequential()
    network.head = nn.Linear(3, 3)
    batch = Batch(samples.images[samples.index], samples.targets, torch.arange(40))
    return PerPosition(SIGMA, [network]), samples, batch


def gradient(losses, model):
    return torch.autograd.grad(losses.mean(), list(model.parameters()))


def test_the_one_proof_program_is_hard_em(setting):
    model, samples, batch = setting
    losses = LinearProgramObjective(SIGMA, samples, RATIOS, proofs=1)(model, batch)
    assert_close(losses, hard_em_loss(model(batch.inputs), batch.targets, SIGMA))


def test_a_program_that_holds_the_previous_batch_is_solved_for_both(setting):
    model, samples, whole = setting
    first, second, third = (Batch(*(column[at : at + 10] for column in whole)) for at in (0, 10, 20))
    objective = LinearProgramObjective(SIGMA, samples, RATIOS, previous_batch=True)
    alone = LinearProgramObjective(SIGMA, samples, RATIOS)
    assert_close(objective(model, first), alone(model, first))
    objective(model, second)
    both = Batch(*map(torch.cat, zip(third, second, strict=True)))
    assert_close(losses := objective(model, third), alone(model, both)[:10])
    assert not torch.allclose(losses, alone(model, third))


def test_empirical_ratios_move_towards_the_predicted_labels(setting):
    model, samples, _ = setting
    model.networks[0].head.bias.data = torch.tensor([100.0, 0, 0])
    objective = LinearProgramObjective(SIGMA, samples, RATIOS, rate=0.5)
    for epoch in range(2):
        objective.start_epoch(model, epoch, 2)
    assert objective.ratios.tolist() == pytest.approx([0.6, 0.15, 0.25])


def test_the_projection_without_ratios_starts_along_the_exact_gradient(setting):
    model, samples, batch = setting
    objective = ProjectionObjective(SIGMA, samples, None)
    objective.start_epoch(model, 0, 1)
    exact = semantic_loss(model(batch.inputs), batch.targets, SIGMA)
    assert_close(gradient(objective(model, batch), model), gradient(exact, model))


def test_the_projection_pulls_the_mean_prediction_to_the_ratios(setting):
    model, samples, batch = setting
    objective = ProjectionObjective(SIGMA, samples, RATIOS)
    objective.start_epoch(model, 0, 1)
    _, by_bias = gradient(objective(model, batch), model)
    expected = model(batch.inputs).softmax(2).mean((0, 1)) - torch.tensor(RATIOS)
    assert_close(by_bias / 2, expected, atol=0.01, rtol=0)


def test_records_follows_the_exact_gradient_for_an_unbiased_network(setting):
    model, _, batch = setting
    model.networks[0].head.bias.data -= model(batch.inputs).mean((0, 1)).detach()
    exact = semantic_loss(model(batch.inputs), batch.targets, SIGMA)
    assert_close(gradient(RecordsObjective(SIGMA)(model, batch), model), gradient(exact, model))


def test_records_trains_the_raw_logits_on_proofs_weighted_by_the_corrected_ones(setting):
    model, _, batch = setting
    raw, expected = model(batch.inputs).log_softmax(2), []
    for scores, value in zip(raw, SIGMA.decode(batch.targets), strict=True):
        proofs = torch.tensor(list(SIGMA.proofs(value)))
        weights = (scores - raw.mean((0, 1)))[[0, 1], proofs].sum(1).softmax(0)
        expected.append(-weights @ scores[[0, 1], proofs].sum(1))
    assert_close(RecordsObjective(SIGMA)(model, batch), torch.stack(expected))


def test_debiasing_makes_the_moving_average_of_the_features_neutral(setting):
    model, _, batch = setting
    objective, shifted = RecordsObjective(SIGMA, momentum=0.9), batch._replace(inputs=batch.inputs + 1)
    objective(model, batch), objective(model, shifted)
    objective.debias(model)
    assert_close(model.networks[0](batch.inputs.mean((0, 1)) + 0.1).softmax(0), torch.full([3], 1 / 3))


def test_records_says_what_it_needs_of_a_network(setting):
    with pytest.raises(ValueError, match="head"):
        RecordsObjective(SIGMA)(PerPosition(SIGMA, [nn.Linear(3, 3)]), setting[2])
