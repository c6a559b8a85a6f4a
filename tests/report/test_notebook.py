import nbformat
import pytest
from nbformat import v4

from mipll.report.notebook import execute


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


def test_a_progress_bar_leaves_nothing_in_the_copy(tmp_path):
    source = notebook(tmp_path / "source.ipynb", ["parameters"], "from tqdm.notebook import trange\nsum(trange(4))")
    execute(source, tmp_path / "out", {})
    outputs = nbformat.read(tmp_path / "out", as_version=4).cells[-1].outputs
    assert [output.data for output in outputs] == [{"text/plain": "6"}]


@pytest.mark.parametrize(("tags", "message"), [([], "no cell tagged"), (["parameters"], "no parameter 'falg'")])
def test_a_parameter_that_would_be_ignored_is_an_error(tmp_path, tags, message):
    with pytest.raises(ValueError, match=message):
        execute(notebook(tmp_path / "source.ipynb", tags), tmp_path / "out", {"falg": False})
