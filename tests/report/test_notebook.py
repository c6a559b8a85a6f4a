import nbformat
import pytest
from nbformat import v4

from mipll.report import pages
from mipll.report.notebook import configured, execute, with_parameters


def notebook(path, tags, code="print(repr(flag))"):
    cells = [v4.new_code_cell("flag = True", metadata={"tags": tags}), v4.new_code_cell(code)]
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def test_parameters_keep_their_type_and_equal_runs_give_equal_files(tmp_path):
    source = notebook(tmp_path / "source.ipynb", ["parameters"])
    for name in ("first", "second"):
        execute(source, tmp_path / name, {"flag": False})
    assert nbformat.read(tmp_path / "first", as_version=4).cells[-1].outputs[0].text == "False\n"
    assert (tmp_path / "first").read_text() == (tmp_path / "second").read_text()
    assert str(tmp_path) not in (tmp_path / "first").read_text()

    notice, *cells = nbformat.read(tmp_path / "first", as_version=4).cells
    assert "(source.ipynb)" in notice.source
    assert [(cell.source, cell.metadata.editable) for cell in cells] == [
        ("flag = False", False),
        ("print(repr(flag))", False),
    ]
    page = str(pages.blocks(tmp_path / "first", tmp_path))
    assert (page.count("flag"), page.count("read-only")) == (2, 0)


def test_values_are_written_into_the_parameters_cell_and_its_comments_stay(tmp_path):
    cell = v4.new_code_cell('σ = "é"  # one\nrows = [\n    1,\n]  # two\nkept = 3', metadata={"tags": ["parameters"]})
    nbformat.write(v4.new_notebook(cells=[cell]), tmp_path / "source.ipynb")
    edited = with_parameters(tmp_path / "source.ipynb", {"σ": 'a "b"', "rows": [[1e-5], None]})
    assert edited.cells[0].source == 'σ = "a \\"b\\""  # one\nrows = [[1e-05], None]  # two\nkept = 3'


def test_a_notebooks_key_is_its_name_without_the_number(tmp_path):
    for name in ("01_sum2", "02_new"):
        notebook(tmp_path / f"{name}.ipynb", ["parameters"])
    (params := tmp_path / "params.yaml").write_text("notebooks: {sum2: {flag: false}}")
    assert configured(params, tmp_path) == {"01_sum2": {"flag": False}, "02_new": {}}
    params.write_text("notebooks: {01_sum2: {flag: false}}")
    with pytest.raises(ValueError, match=r"'01_sum2'.*The keys are: sum2, new"):
        configured(params, tmp_path)


def test_a_progress_bar_leaves_nothing_in_the_copy(tmp_path):
    source = notebook(tmp_path / "source.ipynb", ["parameters"], "from tqdm.notebook import trange\nsum(trange(4))")
    execute(source, tmp_path / "out", {})
    outputs = nbformat.read(tmp_path / "out", as_version=4).cells[-1].outputs
    assert [output.data for output in outputs] == [{"text/plain": "6"}]


@pytest.mark.parametrize(("tags", "message"), [([], "no cell tagged"), (["parameters"], "no parameter 'falg'")])
def test_a_parameter_that_would_be_ignored_is_an_error(tmp_path, tags, message):
    with pytest.raises(ValueError, match=message):
        execute(notebook(tmp_path / "source.ipynb", tags), tmp_path / "out", {"falg": False})
