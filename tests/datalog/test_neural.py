"""Neural predicates against closed forms and the semantic loss."""

import copy
import re

import pytest
import torch
from sklearn.datasets import load_digits
from torch import nn

from mipll import semantic_loss, tasks
from mipll.datalog import DatalogError, Program

ADDITION = """
nn(mnist_net,[X],Y,[0,1,2,3,4,5,6,7,8,9]) :: digit(X,Y).
addition(X,Y,Z) :- digit(X,X2), digit(Y,Y2), Z is X2+Y2.
"""
GOAL = "addition(a, b, Z)"


@pytest.fixture
def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 10), nn.Softmax(dim=-1)).double()


@pytest.fixture
def inputs():
    return dict(zip("ab", torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0)).double(), strict=True))


@pytest.mark.parametrize("top_k", [None, 2])
def test_addition_has_the_semantic_loss_and_its_gradient_from_one_call_of_the_network(network, inputs, top_k):
    calls, sums = [], torch.tensor([0, 3, 9, 17, 9])
    network.register_forward_hook(lambda _, given, __: calls.append(given[0].shape))
    model = Program.parse(ADDITION).bind({"mnist_net": network}, top_k=top_k)
    found = -model.log_probability(GOAL, inputs, {"Z": sums})
    assert calls == [(10, 4)]
    expected = semantic_loss(network[0](torch.stack([*inputs.values()], 1)), sums, tasks.sum_of(2), top_k=top_k)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sum(), [*model.parameters()]) for each in (found, expected)))
    torch.testing.assert_close(-copy.deepcopy(model).log_probability("addition(a, b, 9)", inputs)[2], expected[2])


def test_addition_learns_digits_from_their_sums():
    torch.manual_seed(0)
    images, digits = map(torch.tensor, load_digits(return_X_y=True))
    network = nn.Sequential(nn.Linear(64, 10), nn.Softmax(dim=-1)).double()
    model, images = Program.parse(ADDITION).bind({"mnist_net": network}), images / 16
    optimiser = torch.optim.Adam(model.parameters(), 0.03)
    for a, b in torch.randint(1400, (200, 2, 64)):
        optimiser.zero_grad()
        loss = -model.log_probability(GOAL, {"a": images[a], "b": images[b]}, {"Z": digits[a] + digits[b]}).mean()
        loss.backward()
        optimiser.step()
    assert (network(images[1400:]).argmax(1) == digits[1400:]).double().mean() > 0.8


def test_one_constant_is_one_choice(network, inputs):
    answers = Program.parse(ADDITION).bind({"mnist_net": network})("addition(a, a, Z)", inputs)
    assert list(answers) == [f"addition(a,a,{2 * digit})" for digit in range(10)]
    torch.testing.assert_close(torch.stack([*answers.values()], 1), network(inputs["a"]))


def test_neural_facts_mix_with_probabilities_negation_aggregates_and_evidence():
    program = Program.parse("""
        nn(net, [X]) :: lit(X).  0.25::broken.  lamp(0). lamp(1).
        shining(N) :- N = count(X: lamp(X), lit(X)), \\+broken.
        dark :- \\+lit(0), \\+lit(1).  evidence(dark, false).
    """).materialise()
    p, q = torch.tensor([0.2, 0.9]), torch.tensor([0.5, 0.3])
    answers = program.bind({"net": nn.Identity()})("shining(N)", {0: p, 1: q[:, None]})
    scale = 0.75 / (p + q - p * q)
    torch.testing.assert_close(answers, {"shining(1)": scale * (p + q - 2 * p * q), "shining(2)": scale * p * q})


def test_top_k_tells_an_answer_whose_proofs_it_dropped_from_one_that_has_none():
    program = Program.parse("""
        nn(net, [X], Y, [0, 1]) :: bit(X, Y).
        some(X) :- bit(X, _).  read(X, Y) :- some(X), bit(X, Y).
    """)
    model, inputs = program.bind({"net": nn.Identity()}, top_k=1), {"a": torch.tensor([[0.75, 0.25]] * 2)}
    assert model.log_probability("read(a, Y)", inputs, {"Y": [0, 1]}).exp().tolist() == pytest.approx([0.75, 0])
    with pytest.raises(DatalogError, match="asked of sample 1, holds in no world"):
        model.log_probability("read(a, Y)", inputs, {"Y": [0, 2]})


def test_a_network_may_have_several_inputs_and_named_classes():
    class Compare(nn.Module):
        def forward(self, first, second):
            return torch.stack([first, second], 1).softmax(1)

    program = Program.parse("nn(train, [A, B], R, [more, less]) :: order(R, B, A). up(X, Y, R) :- order(R, Y, X).")
    model, inputs = program.bind({"train": Compare()}), {"x": torch.tensor([1.0, 2.0]), "y": torch.zeros(2)}
    found = model.log_probability("up(x, y, R)", inputs, {"R": ["more", "less"]})
    torch.testing.assert_close(found.exp(), torch.tensor([1.0, -2.0]).sigmoid())
    torch.testing.assert_close(model.log_probability("\\+up(x, y, less)", inputs).exp(), inputs["x"].sigmoid())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nn(net, [X], Y) :: embed(X, Y).", "is not supported; write `nn(net, [X], Y, [0, 1, 2])"),
        ("nn(net, X, Y, [0]) :: p(X, Y).", "is not supported"),
        ("nn(net, [X], Y, [0 | T]) :: p(X, Y).", "without `|`"),
        ("nn(net, [X], Y, []) :: p(X, Y).", "one or more different"),
        ("nn(net, [X], Y, [0, 0]) :: p(X, Y).", "one or more different"),
        ("nn(net, [X], X, [0]) :: p(X).", "different variables"),
        ("nn(net, [X], Y, [0]) :: p(X, Y, Z).", "the same as those of p(X,Y,Z)"),
        ("nn(net, [X]) :: p(X) :- q(X).", "takes no body"),
        (ADDITION + "number([H|T], A, R) :- digit(H, N), number(T, N, R).", "the list `[…]` is not supported"),
    ],
)
def test_a_bad_declaration_is_refused(text, message):
    with pytest.raises(DatalogError, match=re.escape(message)):
        Program.parse(text)


def test_bad_use_is_refused_by_its_cause(network, inputs):
    program = Program.parse(ADDITION)
    model, narrow = program.bind({"mnist_net": network}), nn.Sequential(nn.Linear(4, 3), nn.Softmax(1)).double()
    for call, message in [
        (lambda: program.query(GOAL), "digit/2 is a neural predicate; ask `program.bind("),
        (lambda: Program.parse("a.").bind({}), "no neural predicate"),
        (lambda: program.bind({"net": network}), "just these names to torch modules: mnist_net"),
        (lambda: program.bind({"mnist_net": torch.sigmoid}), "torch.nn.Module"),
        (lambda: program.bind({"mnist_net": network[0]})(GOAL, inputs), "not logits or NaN"),
        (lambda: program.bind({"mnist_net": narrow})(GOAL, inputs), "[10, 10] probabilities"),
        (lambda: model("addition(a, c, Z)", inputs), "reads c, which is not in inputs"),
        (lambda: model("addition(a, Y, Z)", inputs), "binds the variable"),
        (lambda: model(GOAL, {**inputs, "b": inputs["b"][:2]}), "one batch size"),
        (lambda: model(GOAL, [*inputs.values()]), "inputs must map"),
        (lambda: model.log_probability(GOAL, inputs), "just the variables of addition(a,b,Z)"),
        (lambda: model.log_probability(GOAL, inputs, torch.arange(5)), "just the variables of addition(a,b,Z)"),
        (lambda: model.log_probability(GOAL, inputs, {"Z": [1]}), "hold 5 integers"),
        (lambda: model.log_probability(GOAL, inputs, {"Z": torch.ones(5)}), "strings or integers"),
        (lambda: model.log_probability(GOAL, inputs, {"Z": [1, 19, 1, 1, 1]}), "(a,b,19), asked of sample 1"),
    ]:
        with pytest.raises(DatalogError, match=re.escape(message)):
            call()
