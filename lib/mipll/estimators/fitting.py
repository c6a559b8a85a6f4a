"""From features and evidence to one model: a blend of the default learners, or the user's own."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import nn

from mipll.estimators.boosting import MOST_CLASSES, Boosting
from mipll.estimators.em import ExpectationMaximisation
from mipll.estimators.evidence import Evidence
from mipll.estimators.false_candidates import with_candidate_rates
from mipll.estimators.forest import Forest
from mipll.estimators.linear import Kernel, Linear
from mipll.estimators.networks import OwnNetwork, SmallNetwork
from mipll.estimators.scorers import Blend, SomeColumns
from mipll.estimators.search import Fit, InterruptedFit, Search, Settings
from mipll.estimators.selection import LEAST_BAGS, Learner, can_hold_out, split
from mipll.estimators.whole_bags import with_whole_bags

__all__ = ["Fit", "InterruptedFit", "Settings", "fit_default", "fit_own"]


def fit_default(
    features: np.ndarray,
    scales: np.ndarray | None,
    confounded: np.ndarray | None,
    evidence: Evidence,
    settings: Settings,
) -> Fit:
    """Fit each learner on a few folds, and blend the folds' mean models by the held-out bags' likelihood.

    The learners that climb the likelihood itself come first. In each fold their blend then gives the trees a start.
    There are at least two folds, so that every bag is trained on. The `confounded` features come last of all.
    """
    if evidence.labels.name == "candidates":
        evidence = replace(evidence, labels=with_candidate_rates(evidence.labels))
    rows = len(features) // 8 if evidence.is_of_values else len(features)  # Their likelihood costs next to nothing.
    count = 5 if rows * evidence.classes <= 5_000 else 3 if rows <= 10_000 else 2
    places = None if confounded is None else np.flatnonzero(~confounded)
    own = features if places is None else features[:, places]
    with _threads(settings.threads) as at_once:
        search = Search(*split(evidence, count, settings.seed), settings, at_once, places)
        stages = _default_learners(
            own, scales if places is None or scales is None else scales[places], evidence, len(search.folds), settings
        )
        if evidence.labels.items is not None and not can_hold_out(evidence):
            # Held-out bags then hold items of the training bags, and would reward a learner that memorises those.
            stages = [{"linear": stages[0]["linear"]}]
        with search.kept_if_interrupted():
            fit = _blend_of(stages, search)
            if fit.dispersion.spread and _may_be_filled_by_class(fit, search.held):
                plain = search.without_shift()
                _blend_of(stages, plain)
                fit = search.joined(plain, ", without the shift")
            if confounded is not None:
                fit = _with_remainder(fit, search, features, np.flatnonzero(confounded), own)
            return with_whole_bags(fit, search, features, evidence)


def _blend_of(stages: list[dict[str, Callable[[], Learner]]], search: Search) -> Fit:
    (bar := search.settings.bar).reset(sum(map(len, stages)))
    for stage in stages:
        for name, make in stage.items():
            bar.set_postfix_str(name)
            search.run(name, make(), bar.refresh)
            bar.update()
        fit = search.blend(is_last=stage is stages[-1])
    return fit


def _may_be_filled_by_class(fit: Fit, held: Evidence) -> bool:
    """Say whether counted bags differ in their rows' predictions far more than random bags would.

    If bags were filled by their rows' classes, their shifts follow their features. A shift that is taken to be
    independent of those then absorbs much of what the counts teach, and learners without one rank the rows better.
    """
    if held.classes != 2 or (labels := held.labels).frequencies is not None:
        return False
    chances = held.predictions(fit.held_logits)[:, 1]
    between = np.mean(labels.totals(chances - chances.mean()) ** 2 / labels.sizes)
    return bool(between > 2 * chances.var())


def _default_learners(
    features: np.ndarray, scales: np.ndarray | None, evidence: Evidence, folds: int, settings: Settings
) -> list[dict[str, Callable[[], Learner]]]:
    least_rows, seed = int(min(len(features), LEAST_BAGS * evidence.labels.row_counts.mean())), settings.seed
    smooth: dict[str, Callable[..., Learner]] = {
        "linear": partial(Linear, features, seed),
        "wide kernel": partial(Kernel, features, seed, 0.7, least_rows),
        "narrow kernel": partial(Kernel, features, seed + 2, 4.0, least_rows),
    }
    if scales is not None:
        smooth |= {f"{name}, unscaled": partial(make, scales) for name, make in smooth.items()}
    trees: dict[str, Callable[[], Learner]] = {}
    threads = max(settings.threads // folds, 1)
    # A forest cannot move the posteriors of a total far from its teacher's, so there it would add little.
    if not evidence.is_of_values and not evidence.labels.rule.definition.is_amount:
        trees["extra trees"] = partial(Forest, features, 75 // folds, threads)
    if evidence.classes <= MOST_CLASSES:
        trees["boosted trees"] = partial(Boosting, features, threads)
    return [{**smooth, "network": partial(SmallNetwork, features)}, trees]


def _with_remainder(fit: Fit, search: Search, features: np.ndarray, places: np.ndarray, own: np.ndarray) -> Fit:
    """Let the features at these places explain what the blend leaves, if held-out bags then get likelier."""
    others, seed = features[:, places], search.settings.seed
    for name, learner in (("linear", Linear(others, seed)), ("kernel", Kernel(others, seed, 1.0, len(others)))):
        learner.base = own
        choice = search.best_round(learner)
        if (choice.log_likelihood - search.held.mean_log_likelihood(fit.held_logits)) * len(search.held) > 1:
            remainder = SomeColumns(places, learner.merged(choice.models))
            entry = {"weight": 1.0, "rounds": choice.rounds, "log_likelihood": choice.log_likelihood}
            learners = search.learners | {f"{name}, of the bags' columns": entry}
            fit = search.judged(Blend([search.blended, remainder], [1.0, 1.0], np.zeros(1)), learners, choice.logits)
    return fit


def fit_own(estimator: Any, features: Any, evidence: Evidence, settings: Settings) -> Fit:
    """Choose the number of rounds on held-out bags, and then fit one model to all bags."""
    learner: OwnNetwork | ExpectationMaximisation
    if isinstance(estimator, nn.Module) and not evidence.is_of_values:
        learner = OwnNetwork(features, estimator)
    else:
        learner = ExpectationMaximisation(features, estimator, evidence, settings.max_rounds)
    search, bar = Search(*split(evidence, 1 if len(evidence) >= 100 else 3, settings.seed), settings), settings.bar
    bar.reset((settings.max_rounds or learner.max_rounds) + 1)
    with search.kept_if_interrupted():
        choice = search.run(name := type(estimator).__name__, learner, bar.update)
        bar.total = bar.n + 1
        bar.set_postfix_str("all bags")
        model = learner.refitted(search.folds, choice.models, choice.rounds, evidence.under(search.held.dispersion))
    entry = {"weight": 1.0, "rounds": choice.rounds, "log_likelihood": choice.log_likelihood}
    fit = search.judged(model, {name: entry}, choice.logits)
    if isinstance(learner, ExpectationMaximisation):  # Its inner folds have logits for the training bags too.
        fit = fit._replace(
            dispersion=evidence.likeliest_dispersion(
                learner.unflattered_logits(model, search.folds[0], choice.models[0])
            )
        )
    return fit


@contextmanager
def _threads(count: int) -> Iterator[Callable]:
    """Yield a `map` over so many threads. Each does its own arithmetic, so that their number changes no result."""
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(count) as pool:
            yield pool.map if count > 1 else map
    finally:
        torch.set_num_threads(before)
