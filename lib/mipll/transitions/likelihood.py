"""log P(σ(y) = s) and its gradient, which comes from the posterior instead of a tape of the whole sweep."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mipll.transitions import proofs, sweep, trees
from mipll.transitions.batches import batch_last, pad, to_final, unpad, widened
from mipll.transitions.diagram import Diagram
from mipll.transitions.semirings import LOG

_TREE_FROM = 4  # positions; below it the general sweep is as fast
_DENSE_LAYERS, _DENSE_EDGES = 32, range(1_000, 1_000_000)  # more layers could underflow, and more edges fill the memory
_HOST_FROM, _HOST_EDGES = 32, 50_000  # layers; and a layer's edges over the whole batch
_DECODED_EDGES = 2**24  # over the samples of one sweep, which keeps a value for every state
_NO_TARGETS, _NO_EVIDENCE = np.empty(0, np.int64), np.empty((0, 0))


class PosedBatch(NamedTuple):
    """A checked batch: [batch, layers, most classes] scores, and [batch] outputs or [batch, outputs] evidence."""

    diagram: Diagram
    scores: Tensor
    targets: Tensor

    def for_sweep(self) -> tuple[Diagram, list[Tensor], Tensor]:
        weights = batch_last(self.scores)
        return self.diagram, unpad(weights, self.diagram), to_final(self.targets, weights, self.diagram.outputs)

    def solve(self, as_loss: bool) -> tuple[Tensor, Tensor]:
        """Return log P and the posterior, the scores being log-weights; or the loss of logits and its gradient."""
        if self._is_faster_on_host():
            value, gradient = self._on_host(as_loss)
            return value.to(self.scores.device), gradient.to(self.scores.device)
        if not (self.scores.is_cpu and self.targets.is_cpu):
            return self._in_log_space(as_loss)
        value, gradient, unsure = self._on_cpu(as_loss)
        if len(unsure):
            rows = torch.from_numpy(unsure)
            again = PosedBatch(self.diagram, self.scores[rows], self.targets[rows])
            value[rows], gradient[rows] = again._in_log_space(as_loss)
        return value, gradient

    def best_labels(self) -> Tensor:
        """Return each sample's best proof, as [batch, layers], with -1 where there is none."""
        step = max(1, _DECODED_EDGES // self.diagram.edges)
        parts = zip(self.scores.split(step), self.targets.split(step), strict=True)
        return torch.cat([proofs.best(*PosedBatch(self.diagram, *part).for_sweep(), 1).labels[:, 0] for part in parts])

    def log_distribution(self, weights: Tensor) -> Tensor:
        """Return the log-weight of every output, as [batch, outputs], for log-weights shaped like the scores."""
        if self._is_long_sum():
            return trees.SUM.log_distribution(weights)[:, : self.diagram.outputs]
        return sweep.forward(self.diagram, unpad(batch_last(weights), self.diagram), LOG).T

    def taped(self, weights: Tensor) -> Tensor:
        return weigh(self.log_distribution(weights), self.targets)

    def spread(self, per_sample: Tensor) -> Tensor:
        return per_sample.view(-1, 1, 1)

    def _is_long_sum(self) -> bool:
        return len(self.diagram.layers) >= _TREE_FROM and self.diagram.is_sum

    def _is_faster_on_host(self) -> bool:
        """Say whether launching each layer's kernels would take CUDA longer than the whole sweep takes a CPU."""
        layers = len(self.diagram.layers)
        if not self.scores.is_cuda or layers < _HOST_FROM or self.diagram.is_sum:
            return False
        thin = self.diagram.edges * len(self.scores) < _HOST_EDGES * layers
        self.diagram.tables(self.scores.device)  # A capture that follows could not copy them there.
        return thin and not torch.cuda.is_current_stream_capturing()

    def _is_dense(self, evidence: np.ndarray) -> bool:
        """Say whether the evidence allows many results, in a diagram that is short and wide."""
        wide = len(self.diagram.layers) <= _DENSE_LAYERS and self.diagram.edges in _DENSE_EDGES
        return wide and len(evidence) >= 8 and 8 * int(np.count_nonzero(evidence[:, ::7])) > evidence[:, ::7].size

    @torch.no_grad()
    def _in_log_space(self, as_loss: bool) -> tuple[Tensor, Tensor]:
        """Sweep on any device, at any magnitude, and without reading a value on the host."""
        diagram, scores, targets = self
        weights = batch_last(scores).log_softmax(1) if as_loss else batch_last(scores)
        final, batch_first = to_final(targets, weights, diagram.outputs), weights.permute(2, 0, 1)
        if self._is_long_sum():
            value, gradient = trees.SUM.solve(batch_first.contiguous(), final.T)
        else:
            by_layer = unpad(weights, diagram)
            suffixes = sweep.backward(diagram, by_layer, final, LOG)
            value, gradient = suffixes[0][0], pad(sweep.posterior(diagram, by_layer, suffixes)).permute(2, 0, 1)
        if as_loss:
            value, gradient = to_loss(batch_first, value, gradient)
        return value.to(scores.dtype, copy=True), gradient.to(scores.dtype).contiguous()

    def _on_host(self, as_loss: bool) -> tuple[Tensor, Tensor]:
        """Solve a device's batch on the CPU, whose kernels must not meet a target out of bounds."""
        diagram, scores, targets = self.diagram, self.scores.cpu(), self.targets.cpu()
        if targets.ndim == 1 and ((targets < 0) | (targets >= diagram.outputs)).any():
            return PosedBatch(diagram, scores, targets)._in_log_space(as_loss)
        return PosedBatch(diagram, scores, targets).solve(as_loss)

    def _on_cpu(self, as_loss: bool) -> tuple[Tensor, Tensor, np.ndarray]:
        """Return the value, the gradient, and the samples for which they cannot be trusted."""
        from mipll.kernels import dense, sum_tree, sweeps

        diagram, scores, targets = self
        given, observed = scores.detach().double().contiguous().numpy(), for_kernels(targets)
        probabilities, gradient = np.empty(scores.shape), np.zeros(scores.shape)
        normalisers = sweeps.softmax(given, probabilities)
        if self._is_long_sum():
            starts, rows = np.arange(len(given) + 1) * given.shape[1], (-1, given.shape[2])
            value = sum_tree.sums(
                given.reshape(rows), probabilities.reshape(rows), starts, *observed, gradient.reshape(rows)
            )
        elif targets.ndim == 2 and self._is_dense(observed[1]):
            firsts = np.cumsum([0, *diagram.widths])
            value = dense.every_state(probabilities, observed[1], firsts, *diagram.incoming, gradient)
        else:
            value = sweeps.towards_target(probabilities, *observed, diagram.outputs, *diagram.incoming, gradient)
        unsure = (~np.isfinite(value + normalisers)).nonzero()[0]
        if as_loss:
            value, gradient = sweeps.negated(value), probabilities - gradient
        else:
            value = value + normalisers
        return torch.from_numpy(value).to(scores.dtype), torch.from_numpy(gradient).to(scores.dtype), unsure


def for_kernels(targets: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Return the targets and the evidence, of which one is empty."""
    if targets.ndim == 1:
        return targets.contiguous().numpy(), _NO_EVIDENCE
    return _NO_TARGETS, targets.detach().double().contiguous().numpy()


def weigh(log_distribution: Tensor, targets: Tensor) -> Tensor:
    """Return log P(observation) from every output's log-weight. Evidence of 0 gets its gradient too."""
    targets = targets.to(log_distribution.device)
    if targets.ndim == 1:
        inside = targets.clamp(0, log_distribution.shape[1] - 1)
        return log_distribution.gather(1, inside[:, None])[:, 0].masked_fill(inside != targets, LOG.zero)
    evidence, log_distribution = widened(targets), trees.fit(log_distribution, targets.shape[1])
    total = LOG.sum(log_distribution.detach() + evidence.detach().log(), 1)
    possible = total != LOG.zero
    shares = evidence_slopes(log_distribution, total)
    return torch.where(possible, total + torch.where(possible, (evidence * shares).sum(1), 1).log(), LOG.zero)


def evidence_slopes(log_distribution: Tensor, total: Tensor) -> Tensor:
    """Return P(s) / P(observation) for every s, kept finite, and 0 where the observation is impossible."""
    gaps = log_distribution - total.nan_to_num(nan=torch.nan, neginf=torch.inf)[:, None]
    return gaps.clamp(max=700 if gaps.dtype == torch.float64 else 80).exp()


def to_loss(log_probabilities: Tensor, total: Tensor, posterior: Tensor) -> tuple[Tensor, Tensor]:
    """Return the loss and its gradient in the [batch, positions, classes] logits, which is 0 where the loss is inf."""
    gradient = (log_probabilities.exp() - posterior).masked_fill((total == LOG.zero)[:, None, None], 0)
    return not_below_zero(-total), gradient


def not_below_zero(losses: Tensor) -> Tensor:
    """Put at 0 a loss that rounding took below it, and keep its gradient."""
    values = losses.detach()
    return losses - values.masked_fill((values > 0) | (values < -1e-9), 0.0)
