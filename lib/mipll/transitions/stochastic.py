"""A σ whose result also depends on random events of known probability."""

from collections.abc import Hashable, Sequence
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from mipll.transitions import sweep
from mipll.transitions.batches import Scores, batch_last, check_targets, dtype_of, stack, unpad, with_complements
from mipll.transitions.diagram import Diagram
from mipll.transitions.likelihood import PosedBatch
from mipll.transitions.results import Results
from mipll.transitions.semirings import REAL
from mipll.transitions.transition import Transition, as_classifiers

_NO_FUNCTION = (
    "this σ has probabilistic facts, so labels have no single result, and this method needs one. "
    "semantic_loss, em_loss, log_probability, posterior, distribution and sample work on it"
)


def check_deterministic(sigma: Transition) -> None:
    """Raise unless σ is a function of its labels."""
    if isinstance(sigma, StochasticTransition):
        raise ValueError(_NO_FUNCTION)


class StochasticTransition(Transition):
    """P(s | y) in place of σ(y). Each event is a further layer of the diagram, whose weights no network gives.

    Args:
        joint: The diagram over labels and events. It reads the labels in order.
        layers: For each layer, the probabilities of its event's outcomes, or None if it reads a label.
    """

    def __init__(
        self,
        joint: Diagram,
        values: Sequence[Hashable],
        layers: Sequence[Sequence[float] | None],
        classifiers: Sequence[int] | None = None,
    ) -> None:
        self._joint, self.values = joint, tuple(values)
        self._results = Results(self.values)
        labels = [layer for layer, event in enumerate(layers) if event is None]
        self.classes = tuple(int(joint.layers[layer].shape[1]) for layer in labels)
        self.classifiers = as_classifiers(classifiers, self.classes)
        events = np.zeros((len(layers), max(layer.shape[1] for layer in joint.layers)))
        for layer, event in enumerate(layers):
            events[layer, : len(event or ())] = event or ()
        self._tensors = {torch.device("cpu"): (torch.tensor(labels), torch.from_numpy(events))}

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ValueError(_NO_FUNCTION)

    diagram = property(_refuse)
    __call__ = apply = counts = proofs = best_proofs = decode_labels = _refuse

    def __repr__(self) -> str:
        events = len(self._joint.layers) - self.arity
        return (
            f"StochasticTransition(classes={list(self.classes)}, events={events}, {len(self.values):,} values, "
            f"{self._joint.edges:,} edges)"
        )

    def distribution(self, probabilities: Scores) -> Tensor:
        stacked = stack(with_complements(probabilities, self.classes), self.classes)
        weights = batch_last(self._among_events(stacked, self._tensors_on(stacked.device)[1], 0))
        return sweep.forward(self._joint, unpad(weights, self._joint), REAL).T.to(dtype_of(probabilities))

    def pose(self, scores: Scores, targets: Tensor) -> PosedBatch:
        stacked = stack(scores, self.classes)
        targets = check_targets(targets, len(stacked), self._joint.outputs)
        by_layer = self._among_events(stacked, self._tensors_on(stacked.device)[1].log(), -torch.inf)
        return PosedBatch(self._joint, by_layer, self._results.places(targets) if targets.ndim == 1 else targets)

    def _among_events(self, stacked: Tensor, events: Tensor, padding: float) -> Tensor:
        padded = torch.constant_pad_nd(stacked, (0, events.shape[1] - stacked.shape[2]), padding)
        return (
            events.to(stacked).expand(len(stacked), -1, -1).index_copy(1, self._tensors_on(stacked.device)[0], padded)
        )

    def _by_position(self, by_layer: Tensor, dim: int) -> Tensor:
        labels = by_layer.index_select(dim, self._tensors_on(by_layer.device)[0])
        return labels if dim == labels.ndim - 1 else labels[..., : max(self.classes)]

    def _tensors_on(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Return the layers that read labels, and the [layers, most outcomes] probabilities of the events."""
        if device not in self._tensors:
            labels, events = self._tensors[torch.device("cpu")]
            with torch.inference_mode(False):
                self._tensors[device] = (
                    labels.to(device),
                    (events.float() if device.type == "mps" else events).to(device),
                )
        return self._tensors[device]
