"""Run the code and commands of the command line's pages, in order. A block with a title is a file to save."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd

DOCS = Path(__file__).parents[2] / "docs"


def follow(page, mipll):
    variables = {}
    text = (DOCS / page).read_text(encoding="utf-8")
    for language, title, body in re.findall(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', text, re.M | re.S):
        if title:
            Path(title).write_text(body, encoding="utf-8")
        elif language == "python":
            exec(body, variables)
        else:
            for line in body.splitlines():
                command, _, redirect = line.partition(" > ")
                program, *arguments = shlex.split(command)
                assert (language, program) == ("bash", "mipll")
                printed = mipll.ok(*arguments).out
                if redirect:
                    Path(redirect).write_text(printed, encoding="utf-8")
    return variables


def test_own_sigma(mipll, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    variables = follow("guides/own-sigma.md", mipll)
    truth = np.array(["zero", "one", "two", "three"])[variables["digits"].target]
    assert (pd.read_csv("adjusted.csv")["label"] == truth).mean() > 0.8
    assert variables["loss"] < 0.2


def test_cli(mipll):
    variables = follow("reference/command-line.md", mipll)
    assert variables["logits"].argmax(1).tolist() == [0, 1, 2]
    assert (pd.read_csv("adjusted.csv")["label"] == variables["hidden"][:, 0]).mean() > 0.8


def test_spreadsheets(mipll, linear):
    variables = follow("guides/tables.md", mipll)
    assert (pd.read_csv("scores.csv")["label"] == variables["hidden"][600:].to_numpy()).mean() > 0.9
    np.testing.assert_allclose(pd.read_csv("scores.csv")["p_1"], variables["probabilities"][:, 1], atol=1e-5)
    assert variables["found"]["summary"] in Path("evaluation.html").read_text(encoding="utf-8")
    pd.read_csv("new.csv").assign(line="West").to_csv("new.csv", index=False)
    assert (
        "300 rows have a 'line' that training saw once or never: 'west'" in mipll.ok("predict", "model", "new.csv").err
    )
    assert len(pd.read_csv("lot_scores.csv")) == 60 and len(pd.read_csv("to_label.csv")) == 15


def test_audit(mipll):
    assert follow("reference/audit.md", mipll)["found"].count == 3
    assert "hardly teach 1 of the 3 classes: 0." in Path("audit.html").read_text(encoding="utf-8")
