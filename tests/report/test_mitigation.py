import pandas as pd
import pytest

from mipll.report import differences, load_published, mitigation, recipe
from mipll.report.claims import mitigation as claims
from mipll.report.figures.mitigation import plot_ablation, plot_class_accuracy, plot_gains

BASE = {"SL": 60, "SL(control)": 62, "RECORDS": 60, "LP(ALG1)": 62, "exact": 80, "recommended": 90}


def runs(changes=None, *, tier="core", benchmark="max", carot=(0, 0, 0), seeds=3, proofs=1):
    """Made-up runs. Every method's accuracy rises by 5 points a seed, so only paired gains are steady."""
    return [
        {"grid": tier, "tier": tier, "benchmark": benchmark, "arity": 3, "samples": 3000, "imbalance": 15, "seed": seed}
        | {"paper_network": False, "network": "LeNet", "training": name, "proofs": proofs if "LP" in name else 1}
        | {"total_epochs": (100 if tier == "full" else 20) * (2 if "(" in name else 1)}
        | {
            "tests": [
                {"test_time": test, "accuracy": (accuracy + 5 * (seed - 1) + gain) / 100, "mean_per_class": 0.5}
                | {"class_accuracy": [None, *[0.5] * 9]}
                for test, gain in (("none", 0), ("LA", 0), ("CAROT", carot[seed]))
            ]
        }
        for name, accuracy in (BASE | (changes or {})).items()
        for seed in range(seeds)
    ]


def tidy(*groups):
    return mitigation.tidy(pd.DataFrame([run for group in groups for run in group]))


def test_the_table_extends_the_published_one_and_joins_it():
    table, published = mitigation.results_table(tidy(runs(), runs(tier="full", proofs=5))), load_published("mitigation")
    assert list(table)[:12] == [*published, "mean_per_class", "seeds", "epochs", "tier"]
    joined = table.merge(published, on=mitigation.CELL + mitigation.METHOD, suffixes=("", "_published"))
    row = mitigation.select(joined, ("LP(ALG1)", "none"))
    assert row[["accuracy", "std", "seeds", "epochs", "accuracy_published"]].values.tolist() == [[62, 5, 3, 40, 74.51]]
    assert "LP(ALG1, 5 proofs)" in set(table["training"])


@pytest.mark.parametrize(("seeds", "tier"), [(2, "core"), (3, "full")])
def test_a_cell_moves_to_the_full_tier_once_that_is_complete(seeds, tier, monkeypatch):
    results = tidy(runs(), runs({"SL": 70}, tier="full", seeds=seeds))
    assert set(mitigation.preferred(results)["tier"]) == {tier}
    assert set(recipe.ablation(results)["tier"]) == {tier}
    monkeypatch.setattr(mitigation, "load_results", lambda: results)
    label, own = ("", "70.0") if tier == "full" else (" (core tier)", "60.0")
    assert f"| MAX-3, ρ = 15{label} | 71.2 ± 4.5 | 77.0 ± 7.0 | {own} ± 5.0 |" in mitigation.headline_table()


def test_gaps_to_the_published_table_are_marked_by_their_size():
    # Published for this cell: SL 71.25 ± 4.48, SL + CAROT 74.95 ± 3.45, LP(ALG1) 74.51 ± 9.13.
    gaps = differences.gaps(tidy(runs({"SL": 76.25, "LP(ALG1)": 34.51}), runs(benchmark="sum")))
    table = differences.by_cell(gaps)
    assert table[["SL", "SL + CAROT", "LP(ALG1)"]].values.tolist() == [["+5.0 †", "+1.3 ", "-40.0 ‡"]]
    assert differences.by_method(gaps).iloc[0].tolist() == ["SL", 1, 1, 0, pytest.approx(5), pytest.approx(-21.25)]


def test_records_of_two_sizes_are_never_averaged():
    with pytest.raises(ValueError, match="two sizes"):
        tidy(runs(), [run | {"samples": 100} for run in runs()])


def test_the_recipe_is_set_beside_its_targets():
    row = recipe.targets(tidy(runs())).iloc[0]
    assert row[["best published", "gain over SL", "gain over SL, 2× epochs"]].tolist() == pytest.approx([77.05, 30, 28])
    assert row["mean per class ceiling"] == 90


def test_a_trial_is_scored_per_target_and_ignores_targets_too_rare_to_measure():
    trial = {"benchmark": "max", "arity": 3, "seed": 9, "recipe": {}, "target_counts": [2, 10, 1000]}
    trials = [
        trial | {"training": "a", "target_hits": [2, 0, 1000]},
        trial | {"training": "b", "target_hits": [0, 9, 900]},
    ]
    assert recipe.trial_table(pd.DataFrame(trials)).values[:, :2].tolist() == [["b", 90], ["a", 50]]


def test_figures_hand_back_the_numbers_that_they_draw():
    results = tidy(runs(), runs(tier="full", benchmark="hwf"))
    gains = plot_gains(results)[1]
    assert gains.loc[gains["method"] == "recipe (ours)", "mean"].tolist() == pytest.approx([30, 30])
    assert set(plot_class_accuracy(results)[1]["mean"].dropna()) == {50}
    assert plot_ablation(recipe.ablation(results))[1]["accuracy"].max() == pytest.approx(20)


@pytest.mark.parametrize(
    ("on_max", "on_sum", "verdict"),
    [
        ((1, 1.1, 1.2), (1, 2, 1), "reproduced"),
        ((1, 1.1, 1.2), (-3, 0, 1), "partly"),
        ((9, 0, 0), (0, 0, 0), "not reproduced"),
    ],
)
def test_the_carot_rule(on_max, on_sum, verdict):
    assert claims.carot(tidy(runs(carot=on_max), runs(carot=on_sum, benchmark="sum"))).verdict == verdict


@pytest.mark.parametrize(("accuracy", "verdict"), [(61.5, "not reproduced"), (63, "partly")])
@pytest.mark.filterwarnings("ignore:Precision loss")
def test_the_program_must_beat_the_equal_epoch_control(accuracy, verdict):
    assert claims.training_mitigation(tidy(runs({"LP(ALG1)": accuracy}))).verdict == verdict


@pytest.mark.parametrize(
    ("on_max", "on_sum", "verdict"),
    [
        ({"LP(ALG1)": 83}, {"LP(ALG1)": 83}, "reproduced"),
        ({"LP(ALG1)": 83}, {}, "partly"),
        ({"LP(ALG1)": 75}, {"LP(ALG1)": 75}, "partly"),
        ({"RECORDS": 41}, {}, "partly"),
        ({"LP(ALG1)": 74}, {}, "not reproduced"),
    ],
)
def test_the_20_point_rule_ignores_our_recipe(on_max, on_sum, verdict):
    claim = claims.gains_over_20(tidy(runs(on_max), runs(on_sum, benchmark="sum")))
    assert claim.verdict == verdict
    assert "13.3 points" in claim.published


@pytest.mark.parametrize(
    ("second", "verdict"),
    [([0.3, 0.1, 0.03], "reproduced"), ([0.3, 0.2, 0.1], "partly"), ([0.3, 0.01, 0.02], "partly")],
)
def test_the_consistency_rule(second, verdict):
    errors = {"task": [*"aaabbb"], "size": [10, 100, 1000] * 2, "error": [0.5, 0.1, 0.01, *second]}
    assert claims.ratio_estimation(pd.DataFrame(errors)).verdict == verdict
