import re
import sys
from itertools import pairwise
from threading import Event

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from mipll import Transition, tasks
from mipll.report import explorer as module
from mipll.report.explorer import Explorer
from mipll.report.figures import diagnosis
from mipll.report.outputs import PUBLISH

WIDGET = "application/vnd.jupyter.widget-view+json"


def test_the_view_follows_the_controls_and_shows_errors():
    explorer = Explorer("xor", 2, (1, 1), 0.05)
    picture = explorer.image.value
    assert "not M-unambiguous" in explorer.verdicts.value and "1.000, 1.000" in explorer.verdicts.value
    explorer.arity.value = 1
    explorer.wait()
    # At M = 1 a class of ratio 1/2 can lose twice the partial risk.
    assert "σ is M-unambiguous" in explorer.verdicts.value and re.search(r"0.10[01], 0.10[01]", explorer.verdicts.value)
    assert explorer.image.value != picture
    explorer.weights[0].value = explorer.weights[1].value = 0
    explorer.wait()
    assert "a weight above 0" in explorer.verdicts.value


def test_the_controls_show_what_was_asked_for():
    explorer = Explorer("max", 5, (0.1, 0.25), 0.05)
    assert (explorer.arity.value, [box.value for box in explorer.weights[:2]]) == (5, [0.1, 0.25])
    assert "max of 5, with 2 classes" in explorer.verdicts.value


def test_a_sigma_of_ones_own_is_a_function_or_a_transition():
    own = {"same": lambda *labels: len(set(labels)) == 1, "fixed": tasks.sum_of(3, 3)}
    explorer = Explorer("same", 2, (1, 1), 0.05, own)
    assert "not M-unambiguous" in explorer.verdicts.value
    explorer.sigma.value = "fixed"
    explorer.wait()
    assert (explorer.arity.value, explorer.classes.value, explorer.arity.disabled) == (3, 3, True)
    assert "fixed of 3, with 3 classes" in explorer.verdicts.value


def test_an_edit_to_what_ones_own_sigma_uses_shows():
    rule = {"of": max}

    def own(*labels):
        return rule["of"](labels)

    assert "σ is M-unambiguous" in module.view("own", 2, (1, 1), 0.05, own).verdicts
    rule["of"] = lambda labels: sum(labels) % 2
    assert "not M-unambiguous" in module.view("own", 2, (1, 1), 0.05, own).verdicts


def test_any_partial_risk_can_be_typed_and_its_bound_is_rounded_up():
    explorer = Explorer("max", 2, (1, 1), 0.05)
    explorer.risk.value = 0.0213
    explorer.wait()
    # Only (0, 0) shows an error e on class 0 of a maximum, so the partial risk is (1 - (1 - e)²) / 4.
    bound, shown = 1 - (1 - 4 * 0.0213) ** 0.5, re.search(r"risk 0.0213: ([\d.]+),", explorer.verdicts.value)[1]
    assert bound <= float(shown) <= bound + 0.001
    explorer.risk.value = 2
    explorer.wait()
    assert "between 0 and 1" in explorer.verdicts.value


@pytest.mark.parametrize(
    ("function", "classes"),
    [
        (lambda *labels: 1000 * labels[0] + labels[1], [40, 40]),
        (lambda *labels: tuple(sorted(labels)), [4] * 4),
        (lambda a, b: a / (b + 1), [10, 10]),
        (lambda a, b: f"a long name for the result {a + b}", [5, 5]),
    ],
)
def test_no_ticks_overlap(function, classes):
    rows = [{"classifier": 0, "class": str(j), "ratio": 1 / 7, "at_most": 1, "can_reach": 1} for j in range(classes[0])]
    figure = diagnosis.exploration(Transition.from_function(function, classes), {"classes": rows, "partial_risk": 0.1})
    FigureCanvasAgg(figure).draw()
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        boxes = [label.get_window_extent() for label in axis.get_ticklabels()]
        assert len(boxes) > 1 and not any(one.overlaps(other) for one, other in pairwise(boxes))


def test_quick_changes_compute_and_show_only_the_last(monkeypatch):
    explorer, started, release, computed = Explorer("xor", 2, (1, 1), 0.05), Event(), Event(), []

    def slow(name, arity, *rest):
        started.set(), release.wait(10), computed.append(arity)
        return module.View(f"M = {arity}", b"")

    monkeypatch.setattr(module, "view", slow)
    shown = []
    explorer.verdicts.observe(lambda change: shown.append(change.new), "value")
    for explorer.arity.value in (1, 3, 2, 4):
        started.wait(10)
    release.set()
    explorer.wait()
    assert (computed, shown) == ([1, 4], ["Computing…", "M = 4"])


def test_a_wide_enclosure_is_called_loose():
    assert "may be loose" in module.view("max", 4, (1, 1, 1, 1), 0.02).verdicts
    assert "may be loose" not in module.view("max", 2, (1, 1), 0.02).verdicts


def test_a_published_notebook_holds_no_widget(monkeypatch):
    explorer = Explorer("xor", 2, (1, 1), 0.05)
    monkeypatch.delenv(PUBLISH, raising=False)
    live = explorer._repr_mimebundle_()
    monkeypatch.setenv(PUBLISH, "1")
    assert WIDGET in live and explorer._repr_mimebundle_() == {"text/plain": live["text/plain"]}


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(ImportError, match=r"pip install ipywidgets$"):
        Explorer("xor", 2, (1, 1), 0.05)
