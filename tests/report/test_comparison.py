import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mipll.records import Record
from mipll.report.comparison import compare


def record(measurements, **settings):
    origin = dict.fromkeys(["experiment", "data_checksum", "code", "commit", "device", "finished"], "")
    return Record(**origin, tier="core", versions={}, seconds=0, settings=settings, measurements=measurements)


def with_tests(**accuracies):
    return {"tests": [{"test_time": name, "accuracy": value} for name, value in accuracies.items()]}


@given(st.lists(st.integers(0, 1000), min_size=9, max_size=9, unique=True), st.permutations(range(3)))
def test_the_interval_is_that_of_a_paired_t_test_whatever_the_order_of_the_seeds(numbers, order):
    first, second, adjusted = ([number / 1000 for number in numbers[at::3]] for at in range(3))
    records = [record(with_tests(none=first[seed]), training="a", seed=seed) for seed in range(3)]
    records += [record(with_tests(none=second[seed], LA=adjusted[seed]), training="b", seed=seed) for seed in order]
    summary = compare(records).summary()
    assert summary["pairs"].tolist() == [0, 3, 3]
    for row, values in zip(summary[1:].itertuples(), (second, adjusted), strict=True):
        differences = [after - before for after, before in zip(values, first, strict=True)]
        if max(differences) - min(differences) > 1e-9:
            assert (row.low, row.high) == pytest.approx(tuple(stats.ttest_rel(values, first).confidence_interval()))


def test_runs_are_paired_only_within_a_problem_and_a_seed():
    runs = [("a", 2, 0, 0.9), ("a", 3, 0, 0.5), ("b", 2, 0, 0.8), ("b", 3, 0, 0.7), ("b", 3, 1, 0.1)]
    result = compare([record({"accuracy": x}, loss=loss, arity=arity, seed=seed) for loss, arity, seed, x in runs])
    assert result.table()["difference (95% interval)"].tolist() == ["–", "–", "−10.0 (one seed)", "+20.0 (one seed)"]
    assert result.summary()["against"].tolist() == ["a, arity 2", "a, arity 3"] * 2
    assert list(result.table()) == ["method", "accuracy (%)", "difference (95% interval)", "seeds"]


def test_two_methods_of_one_name_are_not_averaged_together():
    with pytest.raises(ValueError, match="both be shown as 'focal'"):
        compare([record({"accuracy": 1.0}, loss=f"own/{file}.py:focal", seed=0) for file in "ab"])


def test_an_unknown_metric_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"no measurement 'speed'.*accuracy"):
        compare([record({"accuracy": 1.0}, seed=0)], "speed")
