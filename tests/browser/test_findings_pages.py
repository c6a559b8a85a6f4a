"""The pages of an audit and of an evaluation, on a phone and on a desktop."""

import numpy as np
import pandas as pd
import pytest

from mipll import Transition, tasks
from mipll.diagnostics import audit, evaluate
from mipll.estimators import BagClassifier
from mipll.report.audit import page as audit_page
from mipll.report.class_table import class_table
from mipll.report.evaluation import page as evaluation_page

pytestmark = pytest.mark.browser

NAMES = ["back`tick`ed", "<b>bold</b>", "W" * 150, "a long name of many words " * 5 + "in all"]
OUTSIDE = """() => [...document.querySelectorAll('td, li, .box, .chart, .track')].filter(each => {
    const box = each.getBoundingClientRect();
    return box.left < 0 || box.right > innerWidth || box.width < 30
        || (each.tagName == 'TD' && each.scrollWidth > each.clientWidth + 1);
}).map(each => each.outerHTML)"""


@pytest.mark.parametrize("mirrored", [False, True])
def test_every_column_and_name_can_be_read(page, mirrored):
    sigma = Transition.from_function(lambda a, b: abs(a - b), [4, 4]) if mirrored else tasks.max_of(2, classes=4)
    labels = np.random.default_rng(0).choice(4, (1500, 2), p=[0.08, 0.22, 0.3, 0.4])
    result = audit(sigma, sigma.apply(labels), NAMES)
    table, requests = class_table(result), []
    page.on("request", requests.append)
    page.set_content(audit_page(result, "data" * 30 + ".csv"))
    for width in (320, 390, 800, 980, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width and page.evaluate(OUTSIDE) == []
    for heading, cells in table.items():
        assert page.locator(f'td[data-label="{heading}"]').all_inner_texts() == cells
    assert ("alternative" in table) == mirrored and not requests
    assert all(text.startswith(("mipll", "--")) for text in page.locator("code").all_inner_texts())
    assert NAMES[0] in page.locator("li bdi").all_inner_texts()


@pytest.mark.parametrize("rule", ["count", "any"])
def test_the_evaluation_fits_a_phone_and_keeps_text_as_text(page, rule, linear):
    random, lots = np.random.default_rng(0), pd.Series([f"<b>lot {row // 4}" for row in range(400)], name="<i>lot")
    table = pd.DataFrame({NAMES[2]: random.normal(size=400), NAMES[3]: random.choice(NAMES[:2], 400)})
    y = (
        (table[NAMES[2]] + (table[NAMES[3]] == NAMES[1]) > 1)
        .groupby(lots)
        .transform("sum" if rule == "count" else "max")
    )
    result = evaluate(BagClassifier(rule).fit(table, y, lots), table, y, lots)
    page.set_content(evaluation_page(result, "data" * 30 + ".csv"))
    for width in (320, 390, 800, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width and page.evaluate(OUTSIDE) == []
    assert {"<i>lot", result["worst"][0]["bag"], *NAMES} <= set(page.locator("bdi").all_inner_texts())
