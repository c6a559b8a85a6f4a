"""The talk's four families of neurosymbolic losses.

Each is a plain function of (logits, targets, sigma) that returns one value per sample, on the logits' device and in
their float type. Logits are [batch, arity, classes], or one [batch, classes] tensor per position. Where every
position is a bit they may be [batch, arity], with one sigmoid for each. Each loss takes the evidence from
`sigma.observe` in place of targets, and the known labels as `labels=`.
"""

from mipll.losses.argmax import spigot_loss, straight_through_loss
from mipll.losses.em import annealed_em_loss, em_loss, hard_em_loss
from mipll.losses.fuzzy import godel_loss, lukasiewicz_loss, product_loss
from mipll.losses.model_counting import semantic_loss, top1_bce_loss

__all__ = [
    "annealed_em_loss",
    "em_loss",
    "godel_loss",
    "hard_em_loss",
    "lukasiewicz_loss",
    "product_loss",
    "semantic_loss",
    "spigot_loss",
    "straight_through_loss",
    "top1_bce_loss",
]
