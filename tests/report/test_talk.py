import re
from pathlib import Path

import pandas as pd
import pytest

from mipll.report import ledger, pages, talk

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def rendered():
    return talk.render(ROOT)


def test_the_committed_pages_are_current_and_hold_every_claim(rendered):
    for path, page in rendered.items():
        assert path.read_text() == page + "\n", path
    assert tuple(re.findall('<article id="(.*?)"', rendered[ROOT / "results/report.html"])) == ledger.ORDER


def test_every_link_leads_to_a_page_or_a_picture(rendered):
    for path, page in rendered.items():
        for link in re.findall('(?:href|src)="(?!#|data:|http)(.*?)"', page):
            assert link.endswith((".html", ".png", ".css")) and (path.parent / link).is_file(), (path.name, link)


def test_the_report_shows_no_markup_or_identifier(rendered):
    text = re.sub("<[^>]*>", " ", rendered[ROOT / "results/report.html"].partition("<body>")[2])
    assert not re.findall(r"[`$\\^]|\w_\w|\bnan\b", text)


def test_no_page_shows_a_latex_command(rendered):
    for path, page in rendered.items():
        assert not re.findall(r"<m[ion][^>]*>\\\w+", page), path.name


def test_maths_is_typeset_and_text_stays_text():
    assert "<mfrac>" in pages._markdown(r"$\frac{1}{2}$")
    assert "&lt;script&gt;" in pages._markdown("<script>")


@pytest.mark.parametrize("path", sorted(ROOT.glob("results/*/*.csv")), ids=lambda path: path.name)
def test_a_table_holds_numbers_and_not_their_text(path):
    assert not pd.read_csv(path, dtype=str).stack().str.contains(r"\d ±|\d \(?[+-]?[\d.]+ to ", na=False).any()
