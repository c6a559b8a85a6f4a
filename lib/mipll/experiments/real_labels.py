"""The default estimator beside the usual methods, on weak labels that are real."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils import _safe_indexing

from mipll import tasks
from mipll.datasets.sources import download_folder
from mipll.estimators import BagClassifier, CandidateClassifier
from mipll.experiments import real_totals, usual_methods
from mipll.experiments.cache import Cache
from mipll.experiments.readers import weak_tables
from mipll.experiments.readers.weak_tables import BAGS, CANDIDATES, REVIEWS, WeakTable
from mipll.io.encoding import Encoder
from mipll.mitigation import carot, estimate_ratios
from mipll.models.backbones import embed_texts
from mipll.records import Outcome
from mipll.training.evaluation import class_scores
from mipll.transitions import Aggregate, Transition

__all__ = ["Settings", "data_checksum", "predicted", "run", "scored", "splits"]

CPU_ONLY = True  # most of its learners are scikit-learn's
ADULT_ROWS = 8_192
NEUTRAL_SHARE = 1 / 3
METHODS = {
    **dict.fromkeys(BAGS, ("default", "copy", "copy, network", "max pooling", "attention pooling")),
    **dict.fromkeys(CANDIDATES, ("default", "copy", "every label", "PRODEN, linear", "PRODEN, network")),
    **dict.fromkeys(["adult", *REVIEWS], ("default", "copy", "every label", "proportion matching")),
    "hiv": ("default", "copy", "every label", "pooled logistic regression"),
    **dict.fromkeys(["housing", *real_totals.GROUPS], ("default", "copy", "every label", "ecological regression")),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """One repeat of a data set's protocol. See `splits`. Only Adult and housing have a `bag_size`."""

    data: str
    method: str
    seed: int
    bag_size: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS.get(self.data, ()):
            raise ValueError(f"there is no method {self.method!r} on {self.data!r}. These exist: {METHODS}")
        if (self.data in ("adult", "housing")) != (self.bag_size > 0):
            raise ValueError("adult and housing need a bag_size, and no other data set takes one")


class Split(NamedTuple):
    """Training and test rows, and the training bags' labels as [bags, classes] shares."""

    train: WeakTable
    test: WeakTable
    shares: np.ndarray


def data_checksum(settings: Settings) -> str:
    return weak_tables.checksum(settings.data)


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure the protocol's `metric` as `score`, over the test parts of all splits together, and for each as `folds`.

    On the imbalanced data sets, the default also measures estimated ratios, and CAROT with them, as means over the
    splits.
    """
    if settings.data == "housing":
        return Outcome(
            real_totals.housing(settings.method, settings.bag_size, _options(settings)), data_checksum(settings)
        )
    if settings.data in real_totals.GROUPS:
        return Outcome(
            real_totals.literacy(settings.data, settings.method, _options(settings)), data_checksum(settings)
        )
    with_ratios = []
    tested, predictions = [], []
    extra: dict[str, Any] = {}
    for split in splits(settings.data, settings.seed, settings.bag_size):
        chances, model = predicted(settings, split)
        tested.append(split.test)
        predictions.append(chances)
        if settings.method == "default":
            extra["exact"] = model.exact_ and extra.get("exact", True)
            extra.setdefault("weights", []).append(
                {name: round(each["weight"], 3) for name, each in model.learners_.items()}
            )
            if settings.data in (*CANDIDATES, "adult"):
                with_ratios.append(_with_ratios(split, chances, model.posterior_))
    metric, score = scored(settings.data, tested, predictions)
    extra["folds"] = [scored(settings.data, [part], [each])[1] for part, each in zip(tested, predictions, strict=True)]
    extra |= pd.DataFrame(with_ratios).mean().to_dict()
    return Outcome({"metric": metric, "score": score, **extra}, data_checksum(settings))


def _options(settings: Settings) -> dict[str, Any]:
    return {"random_state": settings.seed, "n_jobs": 1, "progress": False}


def scored(name: str, tested: list[WeakTable], predictions: list[np.ndarray]) -> tuple[str, float]:
    """Return the name and the value of a data set's metric."""
    chances = np.concatenate(predictions)
    truth = np.concatenate([part.results if part.hidden is None else part.hidden for part in tested])
    if name in ("adult", "hiv"):
        return "AUC", float(roc_auc_score(truth, chances[:, 1]))
    if name in REVIEWS:
        return "macro-F1", float(f1_score(truth, chances.argmax(1), average="macro"))
    return "accuracy", float(np.mean(chances.argmax(1) == truth))


def splits(name: str, seed: int, bag_size: int = 0) -> Iterator[Split]:
    """Yield ten folds of bags or of rows with candidates, five of reviews or of pools, or Adult's drawn bags."""
    table = weak_tables.load(name)
    if name == "adult":
        yield _drawn_bags(table, bag_size, np.random.default_rng(seed))
        return
    if name in (*BAGS, "hiv"):
        splitter = StratifiedKFold(10 if name in BAGS else 5, shuffle=True, random_state=seed)
        shares = np.eye(2)[table.results]
    elif name in CANDIDATES:
        splitter = KFold(10, shuffle=True, random_state=seed)
        shares = table.results / table.results.sum(1, keepdims=True)
    else:
        splitter, shares = KFold(5, shuffle=True, random_state=seed), rating_shares(table.results)
        table = table._replace(features=embed_texts(table.features, store=download_folder() / "features").numpy())
    for train, test in splitter.split(shares, table.results):
        yield Split(_bags_of(table, train), _bags_of(table, test), shares[np.sort(train)])


def rating_shares(ratings: np.ndarray) -> np.ndarray:
    """Read ratings from -1 to 1 as shares of negative, neutral and positive sentences.

    A third are taken to be neutral, and the rating divides the rest.

    >>> rating_shares(np.array([-1.0, 0.5])).round(2)
    array([[0.67, 0.33, 0.  ],
           [0.17, 0.33, 0.5 ]])
    """
    polar = (1 - NEUTRAL_SHARE) / 2
    return np.stack([polar * (1 - ratings), np.full(len(ratings), NEUTRAL_SHARE), polar * (1 + ratings)], 1)


def _bags_of(table: WeakTable, chosen: np.ndarray) -> WeakTable:
    rows = np.flatnonzero(np.isin(table.bags, chosen))
    kept, bags = np.unique(table.bags[rows], return_inverse=True)
    hidden = None if table.hidden is None else table.hidden[rows]
    return WeakTable(_safe_indexing(table.features, rows), bags, table.results[kept], hidden)


def _drawn_bags(table: WeakTable, size: int, random: np.random.Generator) -> Split:
    """Draw each bag's share from 0 to ½, and then its rows, none of them twice (Shukla et al. 2023)."""
    assert table.hidden is not None
    counts = (size * random.uniform(0, 0.5, ADULT_ROWS // size)).round().astype(int)
    hidden = random.permuted(np.arange(size) < counts[:, None], axis=1).ravel().astype(int)
    rows = np.empty(len(hidden), int)
    for label in (0, 1):
        pool = np.flatnonzero((table.bags == 0) & (table.hidden == label))
        rows[hidden == label] = random.choice(pool, (hidden == label).sum(), replace=False)
    train = WeakTable(table.features.iloc[rows], np.arange(len(rows)) // size, counts, hidden)
    test = _bags_of(table._replace(results=np.zeros(2)), np.array([1]))
    return Split(train, test, np.stack([1 - counts / size, counts / size], 1))


def predicted(settings: Settings, split: Split) -> tuple[np.ndarray, Any]:
    """Return the probabilities of the test rows, or of the test bags where rows have no labels; and the estimator."""
    (train, test, shares), method, classes = split, settings.method, split.shares.shape[1]
    options = _options(settings)
    model: Any
    if method == "every label" or (method == "default" and settings.data in CANDIDATES):
        labels = train.hidden if method == "every label" else train.results
        model = CandidateClassifier(classes=classes, **options).fit(train.features, labels)
    elif method == "default":
        rule = "any" if settings.data in (*BAGS, "hiv") else "histogram" if settings.data in REVIEWS else "count"
        results: Any = train.results
        if settings.data in REVIEWS:  # A rating only estimates the shares, so the nearest counts stand for it.
            nearest = Aggregate.proportion(classes, nearest=True).definition
            results = list(map(frozenset, nearest.read_each(shares.round(2), np.bincount(train.bags).tolist())))  # type: ignore[arg-type]
        model = BagClassifier(rule, **options).fit(train.features, results, groups=train.bags)
        if settings.data in BAGS:
            return model.predict_bag_proba(test.features, test.bags).to_numpy(), model
    elif method == "pooled logistic regression":
        model = BagClassifier("any", LogisticRegression(C=np.inf, max_iter=1_000), **options)
        model.fit(train.features, train.results, groups=train.bags)
    elif method == "copy":
        if settings.data in REVIEWS:  # The middle ratings are neutral: 3 of 5 stars, or 5 and 6 of 10.
            shares = np.eye(classes)[np.digitize(train.results, [-0.25, 0.25])]
        model = BagClassifier(Aggregate(usual_methods.Copied(classes)), **options)
        model.fit(train.features, shares[train.bags], groups=train.bags)
    else:
        return _by_network(settings, split), None
    chances = model.predict_proba(test.features)
    return _bag_means(chances, test.bags) if settings.data in BAGS else chances, model


def _bag_means(chances: np.ndarray, bags: np.ndarray) -> np.ndarray:
    return pd.DataFrame(chances).groupby(bags).mean().to_numpy()


def _by_network(settings: Settings, split: Split) -> np.ndarray:
    encoder = Encoder.fitted(pd.DataFrame(split.train.features), settings.seed)
    train, test = (encoder.transform(pd.DataFrame(part.features)) for part in (split.train, split.test))
    if settings.data not in BAGS:
        return usual_methods.fit_rows(settings.method, train, split.train.bags, split.shares, settings.seed)(test)
    if settings.method == "copy, network":
        chances = usual_methods.fit_rows(settings.method, train, split.train.bags, split.shares, settings.seed)(test)
        return _bag_means(chances, split.test.bags)
    attends = settings.method == "attention pooling"
    pooled = usual_methods.fit_pooling(
        train, split.train.bags, split.train.results, attends=attends, seed=settings.seed
    )
    return np.outer(pooled(test, split.test.bags), [-1, 1])


def _with_ratios(split: Split, chances: np.ndarray, posterior: np.ndarray) -> dict[str, Any]:
    """Return each estimate's distance from the training rows' true ratios, and the scores with and without CAROT."""
    train, classes = split.train, chances.shape[1]
    assert train.hidden is not None and split.test.hidden is not None
    if train.results.ndim == 2:
        sigma, targets = Transition.from_table(list(range(classes))), torch.tensor(train.results, dtype=torch.float64)
    else:
        sigma = tasks.sum_of(len(train.bags) // len(train.results), classes)
        targets = sigma.encode(train.results.tolist())
    true, estimated = np.bincount(train.hidden, minlength=classes) / len(train.hidden), estimate_ratios(sigma, targets)
    guesses = {"estimated": estimated.ratios.numpy(), "copied": split.shares.mean(0), "posterior": posterior.mean(0)}
    measured: dict[str, Any] = {"imbalance": true.max() / true[true > 0].min()}
    measured |= {f"{name}_ratio_error": np.abs(ratios - true).sum() / 2 for name, ratios in guesses.items()}
    adjusted = {
        "plain": torch.from_numpy(chances),
        "carot": carot(chances, estimated.ratios),
        "oracle": carot(chances, true),
    }
    for name, scores in adjusted.items():
        each = class_scores(scores.argmax(1), torch.tensor(split.test.hidden), classes)
        measured |= {f"{name}_{metric}": each[metric] for metric in ("accuracy", "mean_per_class")}
    return measured
