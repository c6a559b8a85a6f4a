"""From a finite sample to the partial risk. The bounds are not capped at 1, so that they show how vacuous they are."""

import math

from scipy.special import betaincinv

from mipll.theory import walks
from mipll.theory.arguments import as_number, as_unit
from mipll.transitions import Transition
from mipll.validation import as_count


def sample_complexity(
    sigma: Transition, *, dimension: int, epsilon: float, delta: float = 0.05, constant: float = 1.0
) -> float:
    """Return C_0 · K · (d log(6cMd) log K + log(1/δ)), where K = c^(2M-2) / ε^M.

    With that many samples, a classifier that fits them all has R < ε with probability 1 - δ, if σ is M-unambiguous
    and the classifiers have Natarajan dimension d (Wang, Tsamoura and Roth, NeurIPS 2023). The theorem leaves the
    constant C_0 open, so only the shape is meaningful. The result is inf past the range of a float.

    >>> from mipll import tasks
    >>> f"{sample_complexity(tasks.sum_of(2), dimension=100, epsilon=0.1):.1e}"
    '8.7e+07'
    """
    classes, arity = walks.shared_class_count(sigma, "the sample complexity"), sigma.arity
    dimension, epsilon = as_count(dimension, "dimension"), as_unit(epsilon, "epsilon", strict=True)
    log_scale = (2 * arity - 2) * math.log(classes) - arity * math.log(epsilon)
    capacity = dimension * math.log(6 * classes * arity * dimension) * log_scale
    scale = math.exp(log_scale) if log_scale < 709 else math.inf
    return as_number(constant, "constant") * scale * (capacity - math.log(as_unit(delta, "delta", strict=True)))


def natarajan_bound(
    sigma: Transition, empirical_risk: float, *, samples: int, dimension: int, delta: float = 0.05
) -> float:
    """Return the talk's limit on R_P: R̂_P + √(2 log(em/D) / (m/D)) + √(log(1/δ) / 2m), D = 2d log(6Mc²d / e).

    It holds for every classifier of a family with Natarajan dimension d at once, so R̂_P may be the training error.
    Pass it to `class_risk_bound` for the finite-sample class bounds (Wang, Tsamoura and Roth, arXiv 2407.10000).
    It is inf below m = D samples, where the formula does not apply.

    >>> from mipll import tasks
    >>> round(natarajan_bound(tasks.max_of(2), 0.0, samples=10**6, dimension=100), 2)
    0.18
    """
    classes = walks.shared_class_count(sigma, "the Natarajan bound")
    samples, dimension = as_count(samples, "samples"), as_count(dimension, "dimension")
    measured = as_unit(empirical_risk, "empirical_risk") + _deviation(samples, delta)
    per_dimension = samples / (2 * dimension * math.log(6 * sigma.arity * classes**2 * dimension / math.e))
    return (
        measured + math.sqrt(2 * math.log(math.e * per_dimension) / per_dimension) if per_dimension >= 1 else math.inf
    )


def top_k_bound(loss: float, k: int) -> float:
    """Return (k + 1) · loss, a bound on the 0-1 partial loss from the top-k semantic loss. It also holds for means.

    If the most probable label vector is no proof, it outweighs each of the k best proofs, so together they weigh at
    most k / (k + 1). For the exact loss, k is the number of proofs.

    >>> top_k_bound(0.02, k=4)
    0.1
    """
    return (as_count(k, "k") + 1) * as_number(loss, "loss")


def rademacher_bound(
    sigma: Transition, empirical_loss: float, *, k: int, samples: int, complexity: float, delta: float = 0.05
) -> float:
    """Return R_P ≤ (k + 1) · (L̂ + 2√(2k) M^(3/2) ℜ + √(log(1/δ) / 2m)), which holds with probability 1 - δ.

    One minus the weight of the k best proofs lies in [0, 1], is at most the top-k loss, and is √(kM)-Lipschitz in the
    probabilities, so Maurer's vector contraction applies. This formulation and its constants are our own.

    Args:
        sigma: The transition.
        empirical_loss: L̂, the mean top-k loss on the training samples.
        k: The number of proofs that the loss keeps.
        samples: m, the number of training samples.
        complexity: ℜ = E sup_f (1/n) Σ_i Σ_y ε_iy f_y(x_i), the Rademacher complexity of the classifiers'
            probabilities on n = Mm instances.
        delta: The chance that the bound fails.

    >>> from mipll import tasks
    >>> round(rademacher_bound(tasks.sum_of(2), 0.01, k=1, samples=10**6, complexity=0.01), 2)
    0.18
    """
    walks.shared_class_count(sigma, "the Rademacher bound")
    capacity = 2 * math.sqrt(2 * as_count(k, "k")) * sigma.arity**1.5 * as_number(complexity, "complexity")
    deviation = _deviation(as_count(samples, "samples"), delta)
    return top_k_bound(as_number(empirical_loss, "empirical_loss") + capacity + deviation, k)


def partial_risk_limit(mistakes: int, samples: int, *, delta: float = 0.05) -> float:
    """Return the one-sided Clopper-Pearson limit on R_P, which holds with probability at least 1 - δ.

    The samples must be independent, and must have played no part in training or choosing the classifier.

    >>> round(partial_risk_limit(0, 300), 4)
    0.0099
    """
    mistakes, samples = as_count(mistakes, "mistakes", least=0), as_count(samples, "samples")
    confidence = 1 - as_unit(delta, "delta", strict=True)
    if mistakes > samples:
        raise ValueError(f"there cannot be {mistakes} mistakes in {samples} samples")
    return 1.0 if mistakes == samples else float(betaincinv(mistakes + 1, samples - mistakes, confidence))


def _deviation(samples: int, delta: float) -> float:
    return math.sqrt(-math.log(as_unit(delta, "delta", strict=True)) / (2 * samples))
