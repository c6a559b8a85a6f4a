"""A classifier of rows, from one result for each bag of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from mipll.datasets.bags import number_bags
from mipll.estimators.base import WeakClassifier, as_array
from mipll.estimators.inputs import warn_if_misaligned
from mipll.io.labels import BagLabels, named_rule, read_labels
from mipll.transitions import Aggregate


class BagClassifier(WeakClassifier):
    """Learns each row's class when only a function of each bag's classes is known.

    Args:
        rule: That function: "any", "count", "proportion", "max", "sum", "histogram", "present", or an `Aggregate`.
        estimator: A scikit-learn classifier that takes `sample_weight`, or a torch module that gives a logit for each
            class. By default a few learners are blended, by the likelihood of held-out bags.
        classes: Their names in order, or their number. Of two, the second is the one that is found or counted.
        bag_column: The column of X that names each row's bag, in place of `groups`. It is no feature.
        max_rounds: A limit on each learner's rounds, which the held-out bags otherwise end.
        random_state: The seed.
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
        exact_: Whether the likelihood was exact. Large histograms are approximated class by class.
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

    # Under scikit-learn's metadata routing, the bags arrive without being asked for.
    __metadata_request__fit: ClassVar = {"groups": True, "labels": True}
    __metadata_request__score: ClassVar = {"groups": True, "labels": True}

    def __init__(
        self,
        rule: str | Aggregate = "any",
        estimator: Any = None,
        *,
        classes: Any = None,
        bag_column: Any = None,
        max_rounds: int | None = None,
        random_state: Any = 0,
        progress: bool | None = None,
        separator: str | None = None,
        keep: Sequence[Any] = (),
        categories: Sequence[Any] = (),
        backbone: str | Mapping[Any, str] | None = None,
        image_size: int | None = None,
    ) -> None:
        self.rule, self.estimator, self.classes, self.bag_column = rule, estimator, classes, bag_column
        self.max_rounds, self.random_state, self.progress = max_rounds, random_state, progress
        self.separator, self.keep, self.categories = separator, keep, categories
        self.backbone, self.image_size = backbone, image_size

    def fit(self, X: Any, y: Any, groups: Any = None, labels: Any = None) -> Self:
        """Learn from the bags' results.

        Args:
            X: An array or a DataFrame with a row for each instance. It may hold text and missing values.
            y: For each row, what was seen of its bag: a result, a set or range of results, or a mapping of results to
                likelihoods. It is enough to give it on one row of the bag, and None on the others. Text such as "2-5"
                is read as `mipll train` reads it. y may also have one entry for each bag.
            groups: Each row's bag.
            labels: Each row's class where it is known, and None where it is not.
        """
        warn_if_misaligned(X, y=y, groups=groups)
        return self._fit(self._as_rows(X), self._read(X, y, groups, labels, self.classes))

    def predict_bags(self, X: Any, groups: Any = None) -> pd.Series:
        """Return each bag's likeliest result, by its id.

        For "histogram" it is the expected counts, rounded to add up. For "present" it is the classes that are more
        likely there than not.
        """
        results, ids = self._per_bag(Aggregate.likeliest, X, groups)
        return pd.Series(as_array(results), index=ids)

    def predict_bag_proba(self, X: Any, groups: Any = None) -> pd.DataFrame:
        """Return the probability of each result, with a row for each bag id.

        The columns are the classes for "any" and "max", and the counts for "count", "sum" and "proportion". With a
        count or share for each class they are (class, count). For "present" they hold each class's chance to occur.
        """
        (results, table), ids = self._per_bag(Aggregate.distribution, X, groups)
        if self._rule().definition.of_counts.name == "histogram":
            return pd.DataFrame(table, ids, pd.MultiIndex.from_tuples(results, names=["class", "count"]))
        return pd.DataFrame(table, ids, pd.Index(results, tupleize_cols=False))

    def posterior(self, X: Any, y: Any, groups: Any = None, labels: Any = None) -> np.ndarray:
        """Return each row's class probabilities given its bag's result: which rows made the bag what it is."""
        logits, evidence = self._logits_and_evidence(X, self.read_labels(X, y, groups, labels))
        return evidence.posterior(logits)

    def score(self, X: Any, y: Any, groups: Any = None, labels: Any = None, sample_weight: Any = None) -> float:
        """Return the mean log-probability of the bags' results. Higher is better, and it needs no hidden label.

        A bag's weight is the mean of its rows' `sample_weight`.
        """
        logits, evidence = self._logits_and_evidence(X, self.read_labels(X, y, groups, labels))
        return evidence.mean_log_likelihood(logits, sample_weight)

    def read_labels(self, X: Any, y: Any, groups: Any = None, labels: Any = None) -> BagLabels:
        """Read labels of the fitted classes. Histograms are exact if they were in training, so that scores compare."""
        check_is_fitted(self)
        return self._read(X, y, groups, labels, self.classes_.tolist(), self.exact_)

    def _as_rows(self, X: Any) -> Any:
        if isinstance(X, pd.DataFrame) and self.bag_column is not None:
            X = X.drop(columns=self.bag_column, errors="ignore")
        return super()._as_rows(X)

    def _groups(self, X: Any, groups: Any) -> Any:
        if groups is not None or self.bag_column is None:
            return groups
        if self.bag_column not in getattr(X, "columns", ()):
            raise ValueError(f"bag_column is {self.bag_column!r}, but X is no DataFrame with such a column")
        return X[self.bag_column]

    def _read(self, X: Any, y: Any, groups: Any, labels: Any, classes: Any, exact: bool | None = None) -> BagLabels:
        options: dict[str, Any] = {"labels": labels, "classes": classes, "separator": self.separator, "exact": exact}
        if isinstance(y, BagLabels):
            return y
        return read_labels(self.rule, y, self._groups(X, groups), **options)

    def _rule(self) -> Aggregate:
        if self.rule == "own":
            raise ValueError("a saved model does not hold your own rule. Give it again, with set_params(rule=)")
        return (
            self.rule
            if isinstance(self.rule, Aggregate)
            else named_rule(self.rule, len(self.classes_), self.per_class_)
        )

    def _per_bag(self, function: Callable[..., Any], X: Any, groups: Any) -> tuple[Any, pd.Index]:
        probabilities = self.predict_proba(X)
        bags, ids = number_bags(self._groups(X, groups))
        return function(self._rule(), probabilities, bags, self.classes_.tolist()), ids
