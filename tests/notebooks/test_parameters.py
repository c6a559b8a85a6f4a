"""The notebooks are the experiments: their parameters and their σ decide what they show."""

import ast
import io
import re
from contextlib import redirect_stdout
from pathlib import Path

import nbformat
import papermill
import pytest

from mipll.datasets import data_folder
from mipll.report import outputs

FOLDER = Path(__file__).parents[2] / "notebooks"
SMALL = {"sample_count": 256, "epochs": 2, "seeds": 1, "steps": 20, "names": ["semantic"]}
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


@pytest.fixture
def run(monkeypatch):
    """Return a generator of each cell's output. It needs no kernel, and runs only as many cells as are asked for."""
    monkeypatch.setenv("MIPLL_DATA", str(data_folder()))
    monkeypatch.chdir(FOLDER)
    monkeypatch.setattr(outputs, "_display", print)
    monkeypatch.setattr("torch.set_num_threads", lambda _: None)

    def cells(name, parameters, edit=lambda source: source):
        scope = {}
        for cell in code_cells(name):
            *statements, last = ast.parse(edit(cell.source)).body
            with redirect_stdout(io.StringIO()) as shown:
                exec(compile(ast.Module(statements, []), name, "exec"), scope)
                exec(compile(ast.Interactive([last]), name, "single"), scope)
            if "parameters" in cell.metadata.get("tags", ()):
                scope |= {key: value for key, value in SMALL.items() if key in scope} | parameters
            yield shown.getvalue()

    return cells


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
    assert any(before != after for before, after in zip(run(name, {}), run(name, CHANGES[name]), strict=True))


def test_another_sigma_is_what_the_first_notebook_trains_on(run):
    def first_result(edit):
        return next(text for text in run("01_sum2", {"epochs": 20}, edit) if "This run" in text)

    product = first_result(lambda source: source.replace("sigma = tasks.sum_of", "sigma = tasks.product_of"))
    assert re.findall(r"[\d.]+%", product) != re.findall(r"[\d.]+%", first_result(lambda source: source))


def test_the_tutorial_takes_another_sigma_with_one_seed(run):
    def edit(source):
        return source.replace("median(a, b, c)", "median(a, b)").replace("sorted([a, b, c])[1]", "a * b")

    shown = re.sub("'image/png': '.*?'", "", "".join(run("15_tutorial", {"classes": 4}, edit)))
    assert "{0: 7, 1: 1, 2: 2, 3: 2, 4: 1, 6: 2, 9: 1}" in shown
    assert "Assumes" in shown
    assert not re.search(r"\bnan\b", shown, re.IGNORECASE)


def test_a_value_with_no_stored_run_says_which_exist_and_how_to_make_it(run):
    with pytest.raises(
        ValueError, match=r"no stored run has cell = 'MAX-9, ρ = 15'.*MAX-3, ρ = 15.*python -m mipll.experiments"
    ):
        list(run("12_mitigation", {"live": False, "shown_benchmark": "MAX-9"}))


def test_the_taxonomy_takes_the_edge_that_it_invites(run):
    def edit(source):
        return source.replace("tasks.taxonomy(edges)", 'tasks.taxonomy([*edges, ("0", "round")])')

    shown = "".join(run("22_taxonomy", {}, edit))
    assert "vectors of 15 labels" in shown
    assert "This run" in shown
