"""Open the report as a reader would, and follow every link."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.browser

REPORT = (Path(__file__).parents[2] / "results" / "report.html").as_uri()


@pytest.mark.parametrize("width", [375, 1200])
def test_every_link_opens_something_readable(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(REPORT)
    links = page.eval_on_selector_all("a:not([href^='#'])", "links => links.map(link => link.href)")
    assert len(set(links)) > 30
    for link in dict.fromkeys([REPORT, *links]):
        page.goto(link)
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)"), link
        if link.endswith(".html"):
            assert page.locator("h1").inner_text()
            assert page.evaluate("document.documentElement.scrollWidth") <= width, link
            hidden = "[...document.querySelectorAll('table')].some(table => table.scrollWidth > table.clientWidth + 1)"
            assert width < 1200 or not page.evaluate(hidden), link
            assert "$" not in "".join(page.locator("p, td, li").all_inner_texts()), link
        else:
            assert page.locator("img").count() == 1
