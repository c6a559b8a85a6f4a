import pandas as pd
import pytest

from mipll.report import real_labels


def runs(data, by_method, metric="accuracy", **columns):
    """Each method's three folds scatter by a point about its score, and the default's the other way."""
    rows = [
        {
            "data": data,
            "bag_size": 0,
            "metric": metric,
            "method": method,
            "seed": seed,
            "score": (score + seed - 1) / 100,
        }
        | {"folds": [(score + step * (1 if method == "default" else -1)) / 100 for step in (-1, 0, 1)]}
        for method, score in by_method.items()
        for seed in range(3)
    ]
    return real_labels.scores(pd.DataFrame(rows).assign(**columns))


@pytest.mark.parametrize(
    ("data", "metric", "by_method", "met", "gain"),
    [
        ("musk1", "accuracy", {"default": 89, "max pooling": 90}, True, -1),
        ("musk1", "accuracy", {"default": 89, "max pooling": 95}, False, -6),
        ("musk1", "accuracy", {"default": 88, "max pooling": 80}, False, 8),
        ("lost", "accuracy", {"default": 80, "PRODEN, linear": 79, "copy": 60, "every label": 90}, True, 1),
        ("spot", "macro-F1", {"default": 51, "copy": 45}, True, 6),
        ("spot", "macro-F1", {"default": 49, "copy": 45}, False, 4),
        ("literacy_black", "mean error", {"default": 7.5, "copy": 14.5}, True, 7),
        ("literacy_black", "mean error", {"default": 7.7, "copy": 6.7}, False, -1),
        ("hiv", "AUC", {"default": 60, "copy": 58}, None, 2),
    ],
)
def test_a_target_is_met_only_if_each_part_of_it_is(data, metric, by_method, met, gain):
    (verdict,) = real_labels.verdicts(runs(data, by_method, metric)).itertuples()
    assert verdict.met == met and verdict.gain == pytest.approx(gain)


def test_the_interval_allows_for_folds_that_share_rows():
    (gain,) = real_labels.gains(runs("lost", {"default": 80, "copy": 70})).itertuples()
    assert gain.high - gain.gain == pytest.approx(2.306 * (3 * (1 / 9 + 1 / 2)) ** 0.5, abs=1e-3)


def test_carot_has_an_effect_only_where_the_seeds_agree():
    columns = {"plain_accuracy": 0.5, "carot_accuracy": [0.6, 0.61, 0.62], "oracle_accuracy": [0.4, 0.6, 0.7]}
    columns |= {"plain_mean_per_class": 0.5, "carot_mean_per_class": [0.4, 0.41, 0.42], "oracle_mean_per_class": 0.5}
    effects = real_labels.carot_effects(runs("lost", {"default": 50}, **columns))
    assert effects["effect"].tolist() == ["helps", "harms", "cannot tell", "cannot tell"]
