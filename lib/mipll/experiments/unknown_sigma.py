"""A classifier and σ learned together, when σ is an unknown weighted sum of digits or an unknown clause over bits."""

from dataclasses import dataclass, replace

import numpy as np

from mipll.experiments.cache import Cache
from mipll.experiments.mnist_run import MnistRun, Sizes, data_checksum
from mipll.models.unknowns import WithUnknowns
from mipll.records import Outcome
from mipll.tasks import families
from mipll.training import WeakObjective, train
from mipll.validation import check_choice

__all__ = ["Settings", "data_checksum", "run"]

WEIGHTS = {"sum": (1, 2, 3, 4, 5), "clause": families.CLAUSE_WEIGHTS}
LITERALS = 3


@dataclass(frozen=True, kw_only=True)
class Settings(Sizes):
    """`Sizes`, and:

    Attributes:
        family: "sum" has weights from 1 to 5, and "clause" has three literals. The seed draws the true member.
        pace: See `WithUnknowns`.
    """

    family: str
    arity: int
    pace: float = 30.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice(self.family, WEIGHTS, "family")
        if self.family == "clause" and self.arity < LITERALS:
            raise ValueError(f"a clause has {LITERALS} literals, so arity cannot be {self.arity}")


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure the `true_weights`, and a `history` of test accuracies, `learned_weights` and the `belief` in them."""
    weights, arity = np.array(WEIGHTS[settings.family]), settings.arity
    # A stream of its own, so that the weights are independent of the samples that this seed draws.
    random = np.random.default_rng([settings.seed, arity])
    if settings.family == "sum":
        family, choices = families.weighted_sums(arity, weights.tolist()), random.integers(len(weights), size=arity)
    else:
        signs = random.choice([-1, 1], arity) * (random.permutation(arity) < LITERALS)
        family, choices = families.clauses(arity), weights.searchsorted(signs)
    one = MnistRun(families.member(family, choices.tolist()), settings)
    samples = replace(one.samples, targets=family.encode(one.sigma.decode(one.samples.targets)))
    model = WithUnknowns(family, one.model.networks[0], pace=settings.pace)

    def measure(_: object) -> dict[str, object]:
        belief, learned = model.beliefs().cpu().max(1)
        return one.measure() | {"learned_weights": weights[learned.numpy()], "belief": belief.prod()}

    history = train(model, samples, WeakObjective(family), settings, seed=settings.seed, evaluate=measure)
    return one.outcome(history, true_weights=weights[choices])
