import nbformat
import pytest
from nbformat import v4

from mipll.report.notebook import execute


def notebook(path, tags):
    cells = [v4.new_code_cell("flag = True", metadata={"tags": tags}), v4.new_code_cell("print(repr(flag))")]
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


@pytest.mark.parametrize(("tags", "message"), [([], "no cell tagged"), (["parameters"], "no parameter 'falg'")])
def test_a_parameter_that_would_be_ignored_is_an_error(tmp_path, tags, message):
    with pytest.raises(ValueError, match=message):
        execute(notebook(tmp_path / "source.ipynb", tags), tmp_path / "out", {"falg": False})
