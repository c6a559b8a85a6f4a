import pandas as pd

from mipll.report import load_published, scaling, speed


def run(size, accuracy, supervised=False, student=None):
    taught = {"seconds": 30, "accuracy": 0.999, "results": [{"task": "sum", "size": size, "accuracy": student}]}
    return {
        "seed": 0,
        "student": taught if student else None,
        "supervised": supervised,
        "augment": False,
        "epochs": 1,
        "history": [{"epoch": 1, "accuracy": 0.99, "seconds": 60}],
        "results": [{"task": "sum", "size": size, "accuracy": accuracy}],
    }


def test_only_weak_runs_are_compared_and_a_size_without_one_stays_empty():
    rows = scaling.results(pd.DataFrame([run(4, 0.95), run(16, 0.8), run(16, 0.9, True), run(64, 0.6, True)]))
    published = load_published("peers")
    assert scaling.side_by_side(rows, published, "sum")["result %"].fillna("").tolist() == ["95.0", "80.0", "", "", ""]


def test_a_student_is_set_beside_its_own_ceiling_and_pays_for_its_teacher():
    runs = [run(4, 0.95), run(4, 0.94, student=0.98), run(4, 0.96, True, student=0.99), run(16, 0.7, student=0.8)]
    rows, published = scaling.results(pd.DataFrame(runs)), load_published("peers")
    assert scaling.side_by_side(rows, published, "sum").iloc[:2, 2:].to_numpy().tolist() == [
        ["LeNet", "95.0", "99.00", "96.0", "1.0"],
        ["ConvNet, augmented", "98.0", "99.90", "99.0", "1.5"],
    ]
    assert scaling.leads(rows, published, "sum")["mean"].round(2).to_dict() == {4: 5.83, 16: -3.84}


def test_klay_is_judged_by_its_best_circuit():
    times = {"mipll": 1, "cross-entropy": 0.5, "KLay (chain)": 9, "KLay (tree)": 3, "DeepProbLog": 70}
    times |= {"LeNet step": 20, "stock LeNet step": 50}
    timings = pd.DataFrame({"case": "SUM-4", "system": list(times), "milliseconds": list(times.values())})
    assert speed.beside_peers(timings).iloc[0, -4:].tolist() == [3, 70, 5, 2]
