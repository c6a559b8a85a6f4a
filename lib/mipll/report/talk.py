"""Build results/report.html: the whole talk on one page that needs no network."""

import base64
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from mipll.files import project_root, write_text
from mipll.report.claim import VERDICTS

MAX_ROWS = 12  # a longer table is only linked
SECTIONS = {
    "sum2-learnable": "Learning from partial labels",
    "m-unambiguity": "When is a problem learnable?",
    "max2-imbalance": "Learning imbalances",
    "carot": "Mitigation",
    "transition-matrices": "Backup slides",
}
"""The claim with which each part of the talk opens."""


def render(root: Path) -> str:
    """Return the page for the ledger under a project's root."""
    claims = json.loads((root / "results" / "claims.json").read_bytes())["claims"]
    counts = Counter(claim["verdict"] for claim in claims)
    template = Environment(loader=PackageLoader("mipll.report"), autoescape=True).get_template("talk.html")
    return template.render(
        claims=[claim | _exhibits(root, claim["evidence"]) for claim in claims],
        sections=SECTIONS,
        counts={verdict: counts[verdict] for verdict in VERDICTS if counts[verdict]},
    )


def _exhibits(root: Path, evidence: list[str]) -> dict[str, Any]:
    paths = [root / path for path in evidence]
    tables = [pd.read_csv(path, dtype=str).fillna("") for path in paths if path.match("results/tables/*.csv")]
    return {
        "figures": {path.stem: base64.b64encode(path.read_bytes()).decode() for path in paths if path.suffix == ".png"},
        "tables": [table for table in tables if len(table) <= MAX_ROWS],
        "links": {path: re.sub("^../results/", "", f"../{path}") for path in evidence},
    }


if __name__ == "__main__":
    write_text(project_root() / "results" / "report.html", render(project_root()) + "\n")
