"""Which parts some labels' likelihood needs."""

from functools import partial

from mipll.estimators.likelihoods.base import Candidates, Dispersion, IndependentRows, Likelihood
from mipll.estimators.likelihoods.frequencies import RepeatedCounts, RepeatedRows
from mipll.estimators.likelihoods.histograms import EachClass, SmallHistograms
from mipll.estimators.likelihoods.items import SharedItems
from mipll.estimators.likelihoods.means import NormalMeans
from mipll.estimators.likelihoods.shifts import Shifted
from mipll.io.bag_values import BagValues
from mipll.io.bags import Bags
from mipll.io.labels import BagLabels

_FEW_REPEATS = 8  # a row, on average. Up to that, it is quicker to repeat the rows.


def likelihood_of(labels: Bags, dispersion: Dispersion) -> Likelihood:
    if isinstance(labels, BagValues):
        return NormalMeans(labels, dispersion)
    assert isinstance(labels, BagLabels)
    labels, spread = labels.with_errors(), dispersion.spread if can_shift(labels) else 0.0
    if labels.items is not None:
        return SharedItems(labels)
    if labels.name == "candidates":
        return Candidates(labels)
    if labels.per_class and (spread or not labels.rule.exact or len(labels.classes) == 2):
        return EachClass(labels, partial(likelihood_of, dispersion=dispersion))
    if spread:
        return Shifted(labels, spread, partial(likelihood_of, dispersion=Dispersion()))
    if labels.frequencies is None:
        return (
            SmallHistograms(labels) if labels.per_class and SmallHistograms.suits(labels) else IndependentRows(labels)
        )
    if labels.is_of_positives and labels.frequencies.mean() > _FEW_REPEATS:
        return RepeatedCounts(labels)
    return RepeatedRows(labels)


def can_shift(labels: Bags) -> bool:
    """Say whether labels can show a hidden shift. A yes or a no cannot tell one from a lower rate."""
    is_amount = not isinstance(labels, BagLabels) or labels.rule.definition.is_amount
    return bool(is_amount and labels.items is None and labels.sizes.max() > 1)
