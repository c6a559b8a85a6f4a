import sys

import pytest

from mipll.report.explorer import Explorer
from mipll.report.outputs import PUBLISH

WIDGET = "application/vnd.jupyter.widget-view+json"


def test_the_view_follows_the_controls_and_shows_errors():
    explorer = Explorer("xor", 2, (1, 1), 0.05)
    picture = explorer.image.value
    assert "not M-unambiguous" in explorer.verdicts.value and "1.00, 1.00" in explorer.verdicts.value
    explorer.arity.value = 1
    # At M = 1 a class of ratio 1/2 can lose twice the partial risk.
    assert "σ is M-unambiguous" in explorer.verdicts.value and "0.10, 0.10" in explorer.verdicts.value
    assert explorer.image.value != picture
    explorer.weights[0].value = explorer.weights[1].value = 0
    assert "a weight above 0" in explorer.verdicts.value


def test_a_published_notebook_holds_no_widget(monkeypatch):
    explorer = Explorer("xor", 2, (1, 1), 0.05)
    monkeypatch.delenv(PUBLISH, raising=False)
    live = explorer._repr_mimebundle_()
    monkeypatch.setenv(PUBLISH, "1")
    assert WIDGET in live and explorer._repr_mimebundle_() == {"text/plain": live["text/plain"]}


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(ImportError, match=r"pip install 'mipll\[pipeline\]'"):
        Explorer("xor", 2, (1, 1), 0.05)
