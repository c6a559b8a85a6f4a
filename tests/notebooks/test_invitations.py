"""Every edit that a notebook's prose invites works as it is written.

An invitation is written as code: `name = value` within a sentence, or a python block of assignments and functions.
"""

import re
from itertools import islice
from pathlib import Path

import nbformat
import pytest
import torch

from mipll.datasets import Dataset, LabelledImages
from mipll.report.explorer import Explorer

NOTEBOOKS = {
    path.stem: nbformat.read(path, 4).cells for path in sorted(Path(__file__).parents[2].glob("notebooks/*.ipynb"))
}
EDIT = re.compile(r"```python\n(.*?)```|(?<!`)`(\w+ = [^`]+)`", re.S)
INVITING = re.compile(r"(?:^|[.,#] |; )(?:try|change|replace|set|edit) ", re.I | re.M)


def sources(name, kind):
    return [cell.source for cell in NOTEBOOKS[name] if cell.cell_type == kind]


def invitations(name):
    return [block or line for text in sources(name, "markdown") for block, line in EDIT.findall(text)]


def experiment_length(name):
    """Return the number of code cells up to the end of the live run."""
    code = sources(name, "code")
    return max((at + 1 for at, source in enumerate(code) if "if live" in source), default=len(code))


@pytest.fixture
def changes_the_result(run, monkeypatch):
    """Return whether an edit changes the live run's output or a later one. The whole live run has to succeed."""
    random = torch.Generator().manual_seed(0)
    photos = LabelledImages(torch.randint(256, (50, 3, 32, 32), generator=random).byte(), torch.arange(50) % 10)
    monkeypatch.setattr("mipll.experiments.readers.cifar10.load", lambda: Dataset(photos, photos, "noise"))

    def check(name, edit):
        length = experiment_length(name)
        differs = (before != after for before, after in zip(run(name), run(name, edit), strict=True))
        experiment = list(islice(differs, length))
        has_live_run = "if live" in sources(name, "code")[length - 1]
        return (experiment[-1] if has_live_run else any(experiment)) or any(differs)

    return check


@pytest.mark.parametrize(("name", "edit"), [(name, edit) for name in NOTEBOOKS for edit in invitations(name)])
def test_an_invited_edit_runs_and_changes_the_result(changes_the_result, name, edit):
    assert changes_the_result(name, edit)


def test_an_edit_that_changes_nothing_is_noticed(changes_the_result):
    assert not changes_the_result("11_ratios", "sigma = tasks.max_of(5)")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_every_invitation_is_written_as_code(name):
    for text in sources(name, "markdown"):
        for paragraph in re.sub(r"\n\n```python.*?```", " `a = block`", text, flags=re.S).split("\n\n"):
            assert EDIT.search(paragraph) or not INVITING.search(paragraph.replace("\n", " ")), paragraph
    comments = [line.partition("  #")[2] for source in sources(name, "code") for line in source.splitlines()]
    assert not [comment for comment in comments if re.search(r"\btry\b", comment, re.I)]


@pytest.mark.parametrize(
    "name", [name for name in NOTEBOOKS if re.search(r"^sigma = tasks\.", "\n".join(sources(name, "code")), re.M)]
)
def test_another_sigma_with_other_classes_changes_the_live_run(changes_the_result, name):
    """notebooks/README.md invites this edit in every notebook."""
    assert changes_the_result(name, "sigma = tasks.weighted_sum([1, 2], classes=5)")


@pytest.mark.parametrize(
    ("name", "edit", "message"),
    [
        ("01_sum2", "sigma = lambda a, b: a * b", "Transition.from_function"),
        ("02_vqa", "concepts = []", "one or more of"),
        ("02_vqa", "concepts = 'even'", "one or more of"),
        ("02_vqa", "concepts = ['even', '']", "no digit belongs to the concept ''"),
        ("02_vqa", "concepts = ['a loop']", "no digit belongs to the concept 'a loop'.*prime"),
        ("03_losses", "names = ['hinge']", "no loss 'hinge'.*exact"),
        ("15_tutorial", "def median(a, b): return a * b", "positional argument"),
    ],
)
def test_a_mistaken_edit_is_refused_with_its_cause(run, name, edit, message):
    with pytest.raises(ValueError, match=message):
        list(islice(run(name, edit), 2))


def test_the_exact_loss_is_the_semantic_one(run):
    *_, shown = islice(run("03_losses", "names = ['exact', 'semantic']"), 3)
    exact, semantic = (line.partition(":")[2] for line in shown.splitlines())
    assert exact == semantic


def test_the_tutorial_gives_a_function_of_any_number_of_labels_all_the_judges(run):
    _, shown = islice(run("15_tutorial", "classes = 2\ndef median(*labels): return sum(labels)"), 2)
    assert "M = 3" in shown and "{0: 1, 1: 3, 2: 3, 3: 1}" in shown and "Warning" not in shown
    _, shown = islice(run("15_tutorial", "arity = 1\ndef median(*labels): return sum(labels)"), 2)
    assert "ordinary supervised learning" in shown


def test_the_explorer_shows_the_four_things_that_its_notebook_lists():
    explorer = Explorer("max", 2, (5, 5, 5), 0.02)

    def bounds(**controls):
        for control, value in controls.items():
            (explorer.weights[0] if control == "weight" else getattr(explorer, control)).value = value
        explorer.wait()
        return list(map(float, re.search(r"risk 0.02: ([\d., ]+)", explorer.verdicts.value)[1].split(",")))

    assert bounds()[0] < bounds(arity=3)[0] > bounds(weight=20)[0]
    sums = bounds(weight=5, arity=2, sigma="sum")
    assert max(sums) < 1.5 * min(sums)
    assert bounds(sigma="xor", classes=2) == [1, 1]
    assert max(bounds(arity=3)) < 1
