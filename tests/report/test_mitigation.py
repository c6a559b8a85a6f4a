import pandas as pd
import pytest

from mipll.report import load_published, mitigation
from mipll.report.claims import gains
from mipll.report.claims import mitigation as claims

TIMINGS = pd.DataFrame({"rows": [1e3, 1e6], "carot_seconds": [0.001, 1]})
BASE = {"SL": 60, "SL(control)": 62, "RECORDS": 60, "LP(ALG1)": 62, "exact": 80, "recommended": 90}


def runs(changes=None, *, tier="core", benchmark="max", carot=(0, 0, 0), seeds=3, proofs=1):
    """Made-up runs. Every method's accuracy rises by 5 points a seed, so only paired gains are steady."""
    return [
        {"grid": tier, "tier": tier, "benchmark": benchmark, "arity": 3, "samples": 3000, "imbalance": 15, "seed": seed}
        | {"paper_network": False, "network": "LeNet", "training": name, "proofs": proofs if "LP" in name else 1}
        | {"epochs": 100 if tier == "full" else 20, "batch_size": 64, "learning_rate": 0.001, "recipe": {}}
        | {"validation_samples": 256, "test_samples": 10_000, "commit": "0123456789ab"}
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
    row = mitigation.of_method(joined, ("LP(ALG1)", "none"))
    assert row[["accuracy", "std", "seeds", "epochs", "accuracy_published"]].values.tolist() == [[62, 5, 3, 40, 74.51]]
    assert "LP(ALG1, 5 proofs)" in set(table["training"])


def test_a_cell_takes_the_full_tier_and_says_when_it_cannot():
    table = mitigation.beside_published(
        mitigation.preferred(tidy(runs(), runs({"SL": 70}, tier="full"), runs(benchmark="sum")))
    )
    assert table.iloc[:, :4].values.tolist() == [
        ["MAX-3, ρ = 15", "71.2 ± 4.5", "77.0 ± 7.0", "70.0 ± 5.0"],
        ["SUM-3, ρ = 15 (core tier)", "–", "–", "60.0 ± 5.0"],
    ]


@pytest.mark.parametrize("change", [{"samples": 100}, {"epochs": 3}, {"learning_rate": 0.1}])
def test_runs_under_another_protocol_are_never_paired(change):
    with pytest.raises(ValueError, match=f"differ in {next(iter(change))}"):
        tidy([run | (change if run["training"] == "LP(ALG1)" else {}) for run in runs()])


def test_a_method_of_ones_own_keeps_its_own_row():
    own = [run | {"training": None, "loss": {"use": "own/a.py:focal", "gamma": 2}} for run in runs()[:3]]
    assert set(tidy(runs(), own)["training"]) == {*BASE, "loss focal (gamma = 2)"}


@pytest.mark.parametrize(
    ("on_max", "on_sum", "verdict"),
    [
        ((1, 1.1, 1.2), (1, 1.2, 1), "reproduced"),
        ((5, 5.1, 5.2), (0, 1, 2), "partly"),  # Pooled, these would pass.
        ((1, 1.1, 1.2), (-3, 0, 1), "partly"),
        ((9, 0, 0), (0, 0, 0), "inconclusive"),
        ((-1, -1.1, -1.2), (0, 0, 0), "not reproduced"),
    ],
)
def test_the_carot_rule(on_max, on_sum, verdict):
    results = tidy(runs(carot=on_max), runs(carot=on_sum, benchmark="sum"))
    assert claims.carot(results, TIMINGS).verdict == verdict
    assert claims.carot(results, TIMINGS.assign(carot_seconds=[0.001, 1000])).verdict != "reproduced"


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
        ({"RECORDS": 39}, {}, "partly"),
        ({"LP(ALG1)": 74}, {}, "not reproduced"),
    ],
)
def test_the_20_point_rule_ignores_our_recipe(on_max, on_sum, verdict):
    claim = gains.gains_over_20(tidy(runs(on_max), runs(on_sum, benchmark="sum")))
    assert claim.verdict == verdict
    assert "13.3 points" in claim.published


def test_the_published_gains_under_each_reading():
    quoted = gains.readings(tidy(runs())).query("source == 'quoted'").set_index(["reading", "benchmark"])["gain"]
    assert quoted.groupby("reading").max()[list(gains.READINGS)].round(1).tolist() == [13.3, 19.6, 33.1]
    assert round(quoted["points over RECORDS", "MAX"], 1) == 21.6


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [({}, "reproduced"), ({"recommended": 79}, "not reproduced"), ({"SL(control)": 85}, "partly")],
)
def test_our_own_claim_says_what_the_exact_loss_gives(changes, verdict):
    claim = gains.recipe_gains(tidy(runs(changes), [run | {"arity": 4} for run in runs(changes)]))
    assert claim.verdict == verdict
    assert ("gives 67% of" in claim.measured) == ("recommended" not in changes)


def test_a_program_is_named_by_its_differences_from_the_papers_and_paired_at_equal_epochs():
    warm = runs(benchmark="hwf")
    cold = [run | {"warm_start": False, "total_epochs": 20} for run in warm if run["training"] == "LP(ALG1)"]
    results = tidy(warm, cold)
    assert set(mitigation.gains(results, ("LP(ALG1)", "none"))["accuracy"].round()) == {2}
    assert set(mitigation.gains(results, ("LP(ALG1, warm start)", "none"))["accuracy"].round()) == {0}


@pytest.mark.parametrize(
    ("second", "verdict"),
    [([0.3, 0.1, 0.03], "reproduced"), ([0.3, 0.2, 0.1], "partly"), ([0.3, 0.01, 0.02], "partly")],
)
def test_the_consistency_rule(second, verdict):
    errors = {"task": [*"aaabbb", *["control"] * 3], "size": [10, 100, 1000] * 3}
    errors["error"] = [0.5, 0.1, 0.01, *second, 0.3, 0.2, 0.2]
    assert claims.ratio_estimation(pd.DataFrame(errors)).verdict == verdict
