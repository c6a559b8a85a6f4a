"""An audit as a web page."""

from collections.abc import Sequence
from typing import Any

import jinja2

from mipll.diagnostics import audit
from mipll.diagnostics.advice import FEW_SAMPLES, FINE, HARD
from mipll.report.class_table import class_table

__all__ = ["audit", "page"]


def render(template: str, **values: Any) -> str:
    """Fill in a template, escaping every text."""
    loader = jinja2.PackageLoader("mipll.report", "templates")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.get_template(template).render(**values)


def page(result: dict[str, Any], title: str, commands: Sequence[str] = ()) -> str:
    """Return an audit as one HTML page that needs no other file and runs no script."""
    rows = result["classes"]
    verdicts = {row["verdict"] for row in rows}
    # Green needs an assumption that the data could have contradicted.
    tested = "good" if result["fits"] else ""
    return render(
        "audit.html",
        title=title,
        commands=commands,
        audit=result,
        table=class_table(result),
        few=FEW_SAMPLES,
        sigma_tone=tested if result["learnability"]["guaranteed"] else "bad",
        data_tone="bad" if HARD in verdicts else tested if verdicts == {FINE} else "",
        widest=max(row[key] or 0 for row in rows for key in ("ratio", "upper", "alternative")),
    )
