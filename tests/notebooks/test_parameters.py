"""The notebooks are the experiments: their parameters and their σ decide what they show."""

import ast
import re
from pathlib import Path

import nbformat
import papermill
import pytest

FOLDER = Path(__file__).parents[2] / "notebooks"
CHANGES = {
    "01_sum2": {"epochs": 20},
    "02_vqa": {"concepts": ["even"]},
    "03_losses": {"names": ["em"]},
    "04_learnability": {"seeds": 2},
    "05_extensions": {"chance": 0.2},
    "06_pll": {"chance": 0.9},
    "07_max2": {"loss": "semantic"},
    "08_visual_genome": {"kind": "object"},
    "09_class_bounds": {"classes": 3},
    "10_carot": {"tau": 1000},
    "11_ratios": {"imbalance": 1},
    "12_mitigation": {"imbalance": 1},
    "13_transition_matrices": {"epochs": 10},
    "14_scale": {"digits": 3},
    "15_tutorial": {"classes": 4},
    "16_explorer": {"name": "xor", "weights": [1, 1]},
    "17_shortcuts": {"support": [[0, 0], [0, 1], [1, 2]]},
    "18_real_labels": {"bag_size": 4},
    "19_asking": {"labels": 2},
    "20_photographs": {"epochs": 10},
    "21_kinship": {"test_hops": 2},
    "22_taxonomy": {"labelled": 200},
}


def code_cells(name):
    return [cell for cell in nbformat.read(FOLDER / f"{name}.ipynb", 4).cells if cell.cell_type == "code"]


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.ipynb")))
def test_every_parameter_is_read_and_a_change_shows(run, name):
    parameters, *rest = (ast.parse(cell.source) for cell in code_cells(name))
    read = {
        node.id
        for tree in rest
        for node in ast.walk(tree)
        if isinstance(getattr(node, "ctx", None), ast.Load) and isinstance(node, ast.Name)
    }
    names = {line.targets[0].id for line in parameters.body}
    assert set(CHANGES[name]) <= names <= read
    assert names == set(papermill.inspect_notebook(FOLDER / f"{name}.ipynb"))  # It misses a line with a second "=".
    edit = "\n".join(f"{key} = {value!r}" for key, value in CHANGES[name].items())
    assert any(before != after for before, after in zip(run(name), run(name, edit), strict=True))


def test_the_tutorial_takes_another_sigma_with_one_seed(run):
    shown = "".join(run("15_tutorial", "classes = 4\narity = 2\ndef median(a, b): return a * b"))
    shown = re.sub("'image/png': '.*?'", "", shown)
    assert "{0: 7, 1: 1, 2: 2, 3: 2, 4: 1, 6: 2, 9: 1}" in shown
    assert "Assumes" in shown
    assert not re.search(r"\bnan\b", shown, re.IGNORECASE)


def test_a_value_with_no_stored_run_says_which_exist_and_how_to_make_it(run):
    with pytest.raises(
        ValueError, match=r"no stored run has cell = 'MAX-9, ρ = 15'.*MAX-3, ρ = 15.*python -m mipll.experiments"
    ):
        list(run("12_mitigation", "live = False\nshown_benchmark = 'MAX-9'"))
