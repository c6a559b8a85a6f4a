"""Objectives that steer training towards class ratios: the linear program, the projection and RECORDS."""

from typing import Any

import torch
from torch import Tensor, nn

from mipll.datasets import Batch, WeakSamples
from mipll.datasets.weak import known
from mipll.mitigation import lp_pseudo_labels, project
from mipll.mitigation.linear_program import PROOFS
from mipll.training.evaluation import sample_logits
from mipll.training.objectives import Objective, cross_entropy
from mipll.transitions import Transition
from mipll.transitions.batches import Scores
from mipll.transitions.positions import (
    laid_out_like,
    log_probabilities_by_position,
    positions_by_classifier,
    ratios_by_classifier,
)


class LinearProgramObjective(Objective):
    """Cross-entropy towards `lp_pseudo_labels`, solved for each batch.

    Args:
        sigma: The transition.
        samples: The training samples.
        ratios: For LP(ALG1), those of `estimate_ratios`. For LP(EMP), a first guess.
        proofs: How many proofs each sample may use. With one, the ratios have no effect.
        previous_batch: Let each program also hold the batch before, so that the ratios bind twice as many samples.
        rate: For LP(EMP), how far the ratios move towards those of the predicted labels after each epoch.
    """

    replayable = False

    def __init__(
        self,
        sigma: Transition,
        samples: WeakSamples,
        ratios: Any,
        *,
        proofs: int = PROOFS,
        previous_batch: bool = False,
        rate: float = 0.0,
    ) -> None:
        if not 0 <= rate <= 1:
            raise ValueError(f"rate must be from 0 to 1, not {rate}")
        self.sigma, self.samples, self.proofs, self.rate = sigma, samples, proofs, rate
        self.previous_batch, self._ratios = previous_batch, ratios_by_classifier(sigma, ratios)
        self._previous: list[tuple[Tensor, ...]] = []

    @property
    def ratios(self) -> Any:
        """The ratios in use, laid out as `estimate_ratios` returns them."""
        return self._ratios[0] if len(self._ratios) == 1 else tuple(self._ratios)

    def start_epoch(self, model: nn.Module, epoch: int, epochs: int) -> None:
        if not (epoch and self.rate):
            return
        logits = sample_logits(model, self.samples, self.sigma)
        for owner, group in enumerate(positions_by_classifier(self.sigma)):
            labels = torch.cat([logits[at].argmax(1) for at in group])
            seen = labels.bincount(minlength=len(self._ratios[owner])).double() / len(labels)
            self._ratios[owner] = self._ratios[owner].lerp(seen, self.rate)

    def __call__(self, model: nn.Module, batch: Batch) -> Tensor:
        logits = model(batch.inputs)
        positions = log_probabilities_by_position(logits, self.sigma)
        held = [(*positions, batch.targets, *known(batch).values()), *self._previous]
        self._previous = held[:1] if self.previous_batch else []
        joined = [torch.cat(column) for column in zip(*held, strict=True)]
        scores, (targets, *labels) = joined[: len(positions)], joined[len(positions) :]
        soft, _ = lp_pseudo_labels(
            scores, targets, self.sigma, self.ratios, proofs=self.proofs, labels=labels[0] if labels else None
        )
        return cross_entropy(logits, laid_out_like([position[: len(batch.rows)] for position in soft], logits))


class ProjectionObjective(Objective):
    """Cross-entropy towards `project`'s labels, found for all samples once an epoch and then held fixed.

    With `ratios=None` the labels are the plain posteriors, which is the control for what the ratios add.
    """

    replayable = False

    def __init__(self, sigma: Transition, samples: WeakSamples, ratios: Any) -> None:
        self.sigma, self.samples, self.ratios = sigma, samples, ratios
        self._labels: list[Tensor] = []

    def start_epoch(self, model: nn.Module, epoch: int, epochs: int) -> None:
        logits, targets = sample_logits(model, self.samples, self.sigma), self.samples.targets.cpu()
        if self.ratios is None:
            labels = self.sigma.posterior([scores.log_softmax(1) for scores in logits], targets, **known(self.samples))
        else:
            labels = project(logits, targets, self.sigma, self.ratios, tolerance=1e-3, **known(self.samples))
        self._labels = [position.to(next(model.parameters()).device) for position in labels]

    def __call__(self, model: nn.Module, batch: Batch) -> Tensor:
        logits = model(batch.inputs)
        return cross_entropy(logits, laid_out_like([labels[batch.rows] for labels in self._labels], logits))


class RecordsObjective(Objective):
    """RECORDS (Hong et al., ICLR 2023), with a target's proofs as its candidate set.

    The network's output on a moving average of its features measures its bias. The logits less that output's
    log-softmax give soft labels, the posterior, and the raw logits are trained towards them. Without the correction
    this follows the exact loss's gradient. Call `debias` after training, so that the model predicts with the corrected
    logits. Each network needs a linear last layer, `head`.
    """

    def __init__(self, sigma: Transition, *, momentum: float = 0.9) -> None:
        if not 0 <= momentum < 1:
            raise ValueError(f"momentum must be at least 0 and below 1, not {momentum}")
        self.sigma, self.momentum = sigma, momentum
        self._means: dict[nn.Module, Tensor] = {}

    def __call__(self, model: nn.Module, batch: Batch) -> Tensor:
        heads = _heads(model)
        hooks = [head.register_forward_pre_hook(self._track) for head in heads]
        try:
            logits = model(batch.inputs)
        finally:
            for hook in hooks:
                hook.remove()
        biases = [self._bias(head) for head in heads]
        if isinstance(logits, Tensor):
            corrected: Scores = logits.detach() - torch.stack([biases[owner] for owner in self.sigma.classifiers])
        else:
            pairs = zip(logits, self.sigma.classifiers, strict=True)
            corrected = [scores.detach() - biases[owner] for scores, owner in pairs]
        return cross_entropy(logits, self.sigma.posterior(corrected, batch.targets, **known(batch)))

    @torch.no_grad()
    def debias(self, model: nn.Module) -> None:
        """Subtract each network's measured bias from its last layer, in place."""
        for head in _heads(model):
            head.bias.sub_(self._bias(head))

    def _track(self, head: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        mean = inputs[0].detach().mean(0)
        average = self._means.setdefault(head, mean)
        average.copy_(mean.lerp(average, self.momentum))  # in place, for a replayed step

    @torch.no_grad()
    def _bias(self, head: nn.Linear) -> Tensor:
        return head(self._means[head]).log_softmax(0)


def _heads(model: Any) -> list[nn.Linear]:
    heads: list[Any] = [getattr(network, "head", None) for network in model.networks]
    if not all(isinstance(head, nn.Linear) and head.bias is not None for head in heads):
        raise ValueError("RECORDS needs each network's last layer as `head`, an nn.Linear with a bias")
    return heads
