import numpy as np

from mipll import Aggregate, Transition, tasks
from mipll.diagnostics import audit


def audited(rule, results, size, **options):
    return audit(rule, list(results), bags=np.arange(len(results)).repeat(size), **options)


def verdicts(result):
    return [row["verdict"] for row in result["classes"]]


def test_useless_ranges_are_not_fine():
    result = audited("count", ["1-11"] * 300, 12)
    assert "fine" not in verdicts(result) and result["classes"][1]["upper"] - result["classes"][1]["lower"] > 0.25


def test_the_same_labels_give_the_same_audit_under_any_rule_that_means_them():
    results = np.random.default_rng(0).integers(3, size=(300, 2)).max(1).tolist()
    by_bag, by_sample = audited(Aggregate.max(3), results, 2), audit(tasks.max_of(2, 3), results)
    assert [row | {"shown": row["class"]} for row in by_sample["classes"]] == by_bag["classes"]
    sizes = np.arange(300) % 4 + 2
    some = [each == 2 for each in results]
    assert audited("count", ["1+" if each else "0" for each in some], sizes) == audited(
        "any", list(map(int, some)), sizes
    )


def test_faults_in_five_lots_are_five_telling_lots():
    faulty = audited("count", [20] * 5 + [0] * 95, 50)["classes"][1]
    assert faulty["telling_samples"] == 5 and faulty["verdict"] != "fine"


def test_a_few_large_lots_can_teach():
    for lots in (12, 30):
        assert "hard" not in verdicts(audited("count", np.linspace(20, 450, lots).astype(int).tolist(), 500))


def test_ratios_that_are_not_identifiable_give_no_verdict():
    sigma = Transition.from_function(lambda a, b: a + b >= 4, [4, 4])
    result = audit(sigma, sigma.apply(np.random.default_rng(0).integers(4, size=(500, 2))))
    assert not result["identifiable"] and set(verdicts(result)) == {"cannot tell"}
