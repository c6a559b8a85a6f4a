"""A classifier of rows, from one result for each bag of them."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted

from mipll.estimators.bag_estimator import BagEstimator
from mipll.estimators.bag_predictions import BagPredictions
from mipll.estimators.classifier import WeakClassifier, as_array
from mipll.estimators.evidence import Evidence
from mipll.estimators.inputs import number_subgroups, warn_if_misaligned
from mipll.estimators.likelihoods.base import softmax
from mipll.estimators.likelihoods.histograms import against_the_rest, own_and_rest
from mipll.estimators.rates import subgroup_rates
from mipll.io.labels import BagLabels, named_rule, read_labels
from mipll.transitions import Aggregate
from mipll.validation import as_share

_RIVAL_AXES = 10


class BagClassifier(WeakClassifier, BagEstimator):
    """Learns each row's class when only a function of each bag's classes is known.

    Args:
        rule: That function: "any", "count", "proportion", "max", "sum", "histogram", "present", or an `Aggregate`.
        estimator: A scikit-learn classifier that takes `sample_weight`, or a torch module that gives a logit for each
            class. By default a few learners are blended, by the likelihood of held-out bags.
        classes: Their names in order, or their number. Of two, the second is the one that is found or counted.
        sensitivity: Under "any", the chance that the test finds a bag with a positive row.
        specificity: The chance that it clears a bag without one.
        bag_column: The column of X that names each row's bag, in place of `groups`. It is no feature.
        frequency_column: Likewise, in place of `frequencies`.
        item_column: Likewise, in place of `items`.
        max_rounds: A limit on each learner's rounds, which the held-out bags otherwise end.
        random_state: The seed.
        n_jobs: The number of threads, by default one for each core. It does not change the result.
        progress: Whether to show a bar. By default it is shown on a terminal.
        separator: What stands between the names in a cell of y, if it is no comma, semicolon, bar or line break.
        keep: Columns to learn from although they look like identifiers, or seem to give the labels away.
        categories: Columns whose numbers or dates are codes.
        backbone: The pretrained model that reads texts or image paths, or a mapping from columns to those. "tfidf"
            reads a text by its words alone.
        image_size: The side of the square that images are fitted into, 224 by default.

    Attributes:
        classes_: The classes, in the order of the columns of `predict_proba`.
        posterior_: Each training row's class probabilities, given its bag's result.
        exact_: Whether the likelihood was exact. Large or shifted histograms are taken class by class, and
            bags whose shared items form a cycle by belief propagation.
        held_out_log_likelihood_: The mean log-probability of a held-out bag's result. The rounds and the weights were
            chosen on the same bags, so it is a little optimistic.
        baseline_log_likelihood_: The same for a model that ignores X.
        held_out_gain_: The difference of the two, less what that choosing is expected to add.
        held_out_gain_error_: Its standard error. A gain of under twice this may be chance.
        learners_: Each learner's `weight`, `rounds` and held-out `log_likelihood`, by its name.

    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> lots = np.arange(300) // 5
    >>> faulty = np.bincount(lots, X[:, 0] > 0)
    >>> BagClassifier("count").fit(X, faulty[lots], groups=lots).predict([[-1, 0], [1, 0]])
    array([0, 1])
    """

    __metadata_request__fit: ClassVar = {"labels": True}
    __metadata_request__score: ClassVar = {"labels": True}

    def __init__(
        self,
        rule: str | Aggregate = "any",
        estimator: Any = None,
        *,
        classes: Any = None,
        sensitivity: float = 1.0,
        specificity: float = 1.0,
        bag_column: Any = None,
        frequency_column: Any = None,
        item_column: Any = None,
        max_rounds: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = -1,
        progress: bool | None = None,
        separator: str | None = None,
        keep: Sequence[Any] = (),
        categories: Sequence[Any] = (),
        backbone: str | Mapping[Any, str] | None = None,
        image_size: int | None = None,
    ) -> None:
        self.rule, self.estimator, self.classes, self.bag_column = rule, estimator, classes, bag_column
        self.sensitivity, self.specificity = sensitivity, specificity
        self.frequency_column, self.item_column = frequency_column, item_column
        self.max_rounds, self.random_state, self.n_jobs, self.progress = max_rounds, random_state, n_jobs, progress
        self.separator, self.keep, self.categories = separator, keep, categories
        self.backbone, self.image_size = backbone, image_size

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        labels: Any = None,
        *,
        frequencies: Any = None,
        items: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from the bags' results.

        Args:
            X: An array, a sparse matrix or a DataFrame with a row for each instance, which may hold text and missing
                values. Or a list with one of those for each bag, which needs no `groups`.
            y: For each row, what was seen of its bag: a result, a set or range of results, or a mapping of results to
                likelihoods. It is enough to give it on one row of the bag, and None on the others. Text such as "2-5"
                is read as `mipll train` reads it. y may also have one entry for each bag.
            groups: Each row's bag.
            labels: Each row's class where it is known, and None where it is not.
            frequencies: The number of identical instances that each row stands for in its bag.
            items: Rows with one item are one instance, with one hidden class, such as a person who is tested twice. If
                each bag has just one item, as a slide has one patient, items only keep bags on one side of a split.
            sample_weight: Each bag's weight in the likelihood, or each row's, of which a bag takes the mean.
        """
        self._forget()
        X, groups, labels, frequencies, items = self._flat(X, groups, labels, frequencies, items)
        return self._fit(
            self._as_rows(X), self._read(X, y, groups, labels, (frequencies, items, sample_weight), self.classes)
        )

    def predict_bags(self, X: Any, groups: Any = None, *, frequencies: Any = None) -> pd.Series:
        """Return each bag's likeliest result, by its id.

        For "histogram" it is the expected counts, rounded to add up. For "present" it is the classes that are more
        likely there than not.
        """
        return self.likeliest_results(self.bag_predictions(X, groups, frequencies))

    def likeliest_results(self, found: BagPredictions) -> pd.Series:
        results = found.likeliest(self.classes_.tolist())
        if self._rule().definition.name == "proportion":
            shares = (np.array(results).T / found.bags.sizes).T.tolist()
            results = list(map(tuple, shares)) if self.per_class_ else shares
        return pd.Series(as_array(results), index=found.bags.ids)

    def predict_bag_proba(self, X: Any, groups: Any = None, *, frequencies: Any = None) -> pd.DataFrame:
        """Return the probability of each true result, with a row for each bag id.

        The columns are the classes for "any" and "max", and the counts for "count", "sum" and "proportion". With a
        count or share for each class they are (class, count). For "present" they hold each class's chance to occur.
        """
        found = self.bag_predictions(X, groups, frequencies)
        results, table = found.distribution(self.classes_.tolist())
        if self.per_class_ or found.rule.definition.name == "histogram":
            return pd.DataFrame(table, found.bags.ids, pd.MultiIndex.from_tuples(results, names=["class", "count"]))
        return pd.DataFrame(table, found.bags.ids, pd.Index(results, tupleize_cols=False))

    def predict_bag_intervals(
        self, X: Any, groups: Any = None, *, frequencies: Any = None, level: float = 0.9
    ) -> pd.DataFrame:
        """Return each bag's `expected` count or sum, and the `lower` and `upper` ends of an interval for it.

        The interval holds the likeliest results, up to a probability of at least `level`. Shares are given as counts.
        With a count for each class, the columns are (class, name).
        """
        found, level = self.bag_predictions(X, groups, frequencies), as_share(level, "level")
        if not found.rule.definition.is_amount:
            raise ValueError("only counts, shares and sums have intervals. Use predict_bag_proba")
        if found.rule.definition.name != "histogram":
            return found.interval_table(level)
        return pd.concat([each.interval_table(level) for each in found.by_class], axis=1, keys=self.classes_)

    def posterior(
        self, X: Any, y: Any, groups: Any = None, labels: Any = None, *, frequencies: Any = None, items: Any = None
    ) -> np.ndarray:
        """Return each row's class probabilities given its bag's result: which rows made the bag what it is."""
        logits, evidence = self._explained(
            X, self.read_labels(X, y, groups, labels, frequencies=frequencies, items=items)
        )
        return evidence.posterior(logits)

    def rates(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        labels: Any = None,
        *,
        by: Any = None,
        frequencies: Any = None,
        items: Any = None,
        sample_weight: Any = None,
        label: Any = None,
    ) -> pd.DataFrame:
        """Return how common the positive class is among these rows, in each subgroup.

        `by` is each row's subgroup, a column of X, or a list of either. For counts of several classes, `label` names
        the class. The columns are the `rate`, the `lower` and `upper` ends of its 95% interval, the `least` and `most`
        that the labels allow under no model, and the subgroup's `size`. The interval assumes that a subgroup's rate,
        given the features, does not depend on its bag's make-up. The labels cannot test that, so only `least` and
        `most` are sure.
        """
        design = {"frequencies": frequencies, "items": items, "sample_weight": sample_weight}
        seen = self.read_labels(X, y, groups, labels, **design)
        logits, evidence = self._explained(X, seen)
        table, _, by = self._flat(X, groups, by)
        subgroups, index = number_subgroups(table, by, len(logits))
        if seen.per_class:
            if label is None:
                raise ValueError(f"name one of the classes {self.classes_.tolist()} as label")
            logits = against_the_rest(*own_and_rest(softmax(logits)), place := seen.names.place(label))
            evidence = Evidence(evidence.labels.by_class[place], dispersion=self.dispersion)
        elif not evidence.labels.is_of_positives or label is not None:
            raise ValueError("rates need the rule any, count, proportion or histogram, and only the last takes a label")
        return subgroup_rates(evidence, logits, subgroups, self._leading_axes(X)).set_axis(index)

    def score(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        labels: Any = None,
        sample_weight: Any = None,
        *,
        frequencies: Any = None,
        items: Any = None,
    ) -> float:
        """Return the mean log-probability of the bags' results. Higher is better, and it needs no hidden label."""
        design = {"frequencies": frequencies, "items": items, "sample_weight": sample_weight}
        seen = self._scored_labels(lambda: self.read_labels(X, y, groups, labels, **design))
        logits, evidence = self._explained(X, seen)
        return evidence.mean_log_likelihood(logits)

    @property
    def shift_spread_(self) -> float:
        """The standard deviation of the hidden shift that a bag adds to its rows' logits, or 0 if none was needed."""
        check_is_fitted(self)
        return self.dispersion.spread

    def read_labels(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        labels: Any = None,
        *,
        frequencies: Any = None,
        items: Any = None,
        sample_weight: Any = None,
    ) -> BagLabels:
        """Read labels of the fitted classes. Histograms are exact if they were in training, so that scores compare."""
        check_is_fitted(self)
        X, groups, labels, frequencies, items = self._flat(X, groups, labels, frequencies, items)
        return self._read(
            X, y, groups, labels, (frequencies, items, sample_weight), self.classes_.tolist(), self.exact_
        )

    def bag_predictions(self, X: Any, groups: Any, frequencies: Any) -> BagPredictions:
        logits, bags = self._new_bags(X, groups, frequencies)
        return BagPredictions(Aggregate(self._rule().definition.of_counts), logits, bags, self.dispersion.spread)

    def _read(
        self, X: Any, y: Any, groups: Any, labels: Any, given: tuple, classes: Any, exact: bool | None = None
    ) -> BagLabels:
        if isinstance(y, BagLabels):
            return y
        options: dict[str, Any] = {"labels": labels, "classes": classes, "separator": self.separator, "exact": exact}
        groups, design = self._design(X, groups, *given)
        warn_if_misaligned(X, y=y, groups=groups, labels=labels, **design._asdict())
        return read_labels(self.rule, y, groups, design=design, test=(self.sensitivity, self.specificity), **options)

    def _rule(self) -> Aggregate:
        if self.rule == "own":
            raise ValueError("a saved model does not hold your own rule. Give it again, with set_params(rule=)")
        return (
            self.rule
            if isinstance(self.rule, Aggregate)
            else named_rule(self.rule, len(self.classes_), self.per_class_)
        )

    def _leading_axes(self, X: Any) -> np.ndarray:
        """Return a few standardised mixes of the features, which could explain the labels in a subgroup's place."""
        parts = list(self._encoded(rows := self.matched(X)))
        if not isinstance(parts[0], np.ndarray) or parts[0].ndim != 2 or parts[0].dtype.kind != "f":
            return np.empty((rows.shape[0], 0))
        features = np.concatenate(parts)
        features -= features.mean(0)
        axes, lengths, _ = randomized_svd(features / features.std(0).clip(min=1e-9), _RIVAL_AXES, random_state=0)
        return axes[:, lengths > 1e-3 * lengths[0]] * np.sqrt(len(features))
