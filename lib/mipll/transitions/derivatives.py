"""The exact likelihood as a function that autograd, `torch.func` and `torch.compile` can differentiate.

A first derivative is the posterior, which solving gives for free. Higher ones and `torch.func` go through a tape.
"""

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor

from mipll.transitions import trees
from mipll.transitions.batches import widened
from mipll.transitions.diagram import DIAGRAMS
from mipll.transitions.likelihood import PosedBatch, evidence_slopes, not_below_zero
from mipll.transitions.ragged import PosedBags


class Posed(Protocol):
    """Scores, with what was observed of their labels."""

    @property
    def scores(self) -> Tensor: ...

    @property
    def targets(self) -> Tensor: ...

    def solve(self, as_loss: bool) -> tuple[Tensor, Tensor]:
        """Return `evaluate`'s value, and its gradient in the scores."""

    def taped(self, weights: Tensor) -> Tensor:
        """Return log P for log-weights shaped like the scores, by operations that autograd follows."""

    def spread(self, per_sample: Tensor) -> Tensor:
        """Return one number per sample in a shape that broadcasts to the scores."""


def evaluate(posed: Posed, *, as_loss: bool) -> Tensor:
    """Return log P(observation), the scores being log-weights; or as a loss -log P, the scores being logits."""
    if torch.compiler.is_compiling():
        learned = posed.targets.requires_grad
        if isinstance(posed, PosedBags):
            return likelihood(posed.scores, posed.targets, posed.bags, posed.rule, posed.largest, as_loss, learned)[0]
        assert isinstance(posed, PosedBatch)
        return likelihood(posed.scores, posed.targets, None, "diagram", posed.diagram.number, as_loss, learned)[0]
    if torch._C._are_functorch_transforms_active():
        return _taped(posed, as_loss)
    return _Eager.apply(posed.scores, posed.targets, posed, as_loss)


def posterior(posed: PosedBatch) -> Tensor:
    """Return P(label | observation), shaped like the scores."""
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return likelihood(posed.scores, posed.targets, None, "diagram", posed.diagram.number, False, False)[1]
    return posed.solve(as_loss=False)[1]


def differentiable_posterior(
    solve: Callable[[Tensor], Tensor], log_probability: Callable[[Tensor], Tensor], scores: Tensor
) -> Tensor:
    """Return `solve(scores)`. It is the gradient of `log_probability`, which therefore gives its derivative."""
    if not (scores.requires_grad and torch.is_grad_enabled()):
        with torch.no_grad():
            return solve(scores)
    if torch._C._are_functorch_transforms_active():
        return torch.func.grad(lambda weights: log_probability(weights).sum())(scores)
    apply = torch.compiler.disable(_Posterior.apply) if torch.compiler.is_compiling() else _Posterior.apply
    return apply(scores, solve, log_probability)


class _Posterior(torch.autograd.Function):
    """The tape is slow, so it is only made if a gradient is asked for."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, solve: Callable[[Tensor], Tensor], log_probability: Any) -> Tensor:
        ctx.save_for_backward(scores)
        ctx.log_probability = log_probability
        return solve(scores.detach())

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (scores,), is_taped = ctx.saved_tensors, torch.is_grad_enabled()
        with torch.enable_grad():
            weights = scores.view_as(scores) if is_taped else scores.detach().requires_grad_()
            (first,) = torch.autograd.grad(ctx.log_probability(weights).sum(), weights, create_graph=True)
            return *torch.autograd.grad(first, weights, upstream, create_graph=is_taped), None, None


def _taped(posed: Posed, as_loss: bool) -> Tensor:
    weights = widened(posed.scores)
    value = not_below_zero(-posed.taped(weights.log_softmax(-1))) if as_loss else posed.taped(weights)
    return value.to(posed.scores.dtype)


def _evidence_gradient(posed: Any, as_loss: bool) -> Tensor:
    weights, evidence = widened(posed.scores), widened(posed.targets.to(posed.scores.device))
    results = trees.fit(posed.log_distribution(weights.log_softmax(-1) if as_loss else weights), evidence.shape[1])
    slopes = evidence_slopes(results, (results + evidence.log()).logsumexp(1))
    return (-slopes if as_loss else slopes).clamp(*[sign * torch.finfo(posed.targets.dtype).max for sign in (-1, 1)])


class _Eager(torch.autograd.Function):
    """What `likelihood` does, without the dispatcher, which would cost a small batch more than its sweep."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor, targets: Tensor, posed: Posed, as_loss: bool) -> Tensor:
        ctx.posed, ctx.as_loss = posed, as_loss
        value, ctx.gradient = posed.solve(as_loss)
        ctx.slopes = _evidence_gradient(posed, as_loss) if ctx.needs_input_grad[1] else None
        return value

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        posed = ctx.posed
        if torch.is_grad_enabled():
            inputs = [each for each in (posed.scores, posed.targets) if each.requires_grad]
            found = iter(torch.autograd.grad(_taped(posed, ctx.as_loss), inputs, upstream, create_graph=True))
            return tuple(next(found) if needed else None for needed in ctx.needs_input_grad)
        slopes = None if ctx.slopes is None else (ctx.slopes * upstream[:, None]).to(posed.targets)
        return ctx.gradient * posed.spread(upstream), slopes, None, None


@torch.library.custom_op("mipll::likelihood", mutates_args=())
def likelihood(
    scores: Tensor, targets: Tensor, bags: Tensor | None, rule: str, number: int, as_loss: bool, learned: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Return `evaluate`'s value, its gradient in the scores, and in the evidence if that is `learned`.

    Without `bags`, `number` is a diagram's. With them it is `PosedBags.largest`.
    """
    posed = _pose(scores, targets, bags, rule, number)
    if bags is None and targets.is_cpu and targets.ndim == 1:
        wrong = (targets < 0) | (targets >= DIAGRAMS[number].outputs)
        if wrong.any():
            raise ValueError(f"the target of sample {int(wrong.nonzero()[0])} is not one that σ can produce")
    with torch.no_grad():
        slopes = _evidence_gradient(posed, as_loss).to(targets).contiguous() if learned else scores.new_empty(0)
        return *posed.solve(as_loss), slopes


def _pose(scores: Tensor, targets: Tensor, bags: Tensor | None, rule: str, number: int) -> Posed:
    if bags is None:
        return PosedBatch(DIAGRAMS[number], scores, targets)
    return PosedBags(rule, scores, targets, bags, number)


@likelihood.register_fake
def _shapes(scores: Tensor, targets: Tensor, *options: Any) -> tuple[Tensor, Tensor, Tensor]:
    slopes = targets.new_empty(targets.shape) if options[-1] else scores.new_empty(0)
    return scores.new_empty(targets.shape[0]), scores.new_empty(scores.shape), slopes


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.save_for_backward(inputs[2], *output[1:])
    ctx.learned = inputs[-1]


def _backward(ctx: Any, upstream: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
    if torch.is_grad_enabled():
        raise ValueError("a compiled loss has no second derivative: call it outside torch.compile")
    bags, gradient, slopes = ctx.saved_tensors
    spread = upstream[:, None, None] if bags is None else upstream[bags][:, None]
    return gradient * spread, slopes * upstream[:, None].to(slopes) if ctx.learned else None, *[None] * 5


likelihood.register_autograd(_backward, setup_context=_remember)
