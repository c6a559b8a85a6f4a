"""Build results/report.html, the whole talk on one page, and a page for each notebook. They need no network."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from mipll.files import project_root, write_text
from mipll.report import mitigation, pages, vqa
from mipll.report.claim import VERDICTS
from mipll.report.claims import gains
from mipll.report.ledger import HEADLINES
from mipll.report.tables import commits, load_records

SECTIONS = {
    "sum2-learnable": "Learning from weak labels",
    "m-unambiguity": "When is a problem learnable?",
    "max2-uniform-targets": "Learning imbalances",
    "carot": "Mitigation",
    "transition-matrices": "Backup slides",
    "recipe-gains": "Beyond the talk",
}
"""The claim with which each part of the talk opens."""


def render(root: Path) -> dict[Path, str]:
    """Return every page under a project's root."""
    results, templates = (
        root / "results",
        Environment(loader=PackageLoader("mipll.report"), autoescape=True, undefined=StrictUndefined),
    )
    notebooks = {
        path.stem: pages.blocks(path, results / "figures") for path in sorted(results.glob("notebooks/*.ipynb"))
    }
    titles = {name: blocks[0]["html"].partition("<h1>")[2].partition("</h1>")[0] for name, blocks in notebooks.items()}
    claims = json.loads((results / "claims.json").read_bytes())["claims"]
    counts = Counter(claim["verdict"] for claim in claims)
    report = templates.get_template("talk.html").render(
        claims={claim["id"]: claim | _exhibits(claim["evidence"]) for claim in claims},
        sections=SECTIONS,
        headlines=HEADLINES,
        counts={verdict: counts[verdict] for verdict in VERDICTS if counts[verdict]},
        titles=titles,
        **_tables(),
    )
    page = templates.get_template("notebook.html")
    style = templates.get_template("page.css").render() + "\n" + pages.CODE_STYLE
    return {results / "report.html": report, results / "pages" / "style.css": style} | {
        results / "pages" / f"{name}.html": page.render(title=titles[name], blocks=blocks)
        for name, blocks in notebooks.items()
    }


def _exhibits(evidence: list[str]) -> dict[str, Any]:
    paths = list(map(Path, evidence))
    return {
        "figures": [path.stem for path in paths if path.suffix == ".png"],
        "notebooks": [path.stem for path in paths if path.suffix == ".ipynb"],
    }


def _tables() -> dict[str, Any]:
    official = load_records("vqa_official", missing_ok=True)
    runs = load_records("vqa_gqa") if official.empty else official
    results = mitigation.preferred(mitigation.load_results())
    quoted = vqa.quoted_recall().rename(columns="C{}, Recall@5".format)
    tables: dict[str, pd.DataFrame] = {
        "quoted_recall": quoted.rename_axis(index="System").reset_index(),
        "recall": vqa.talk_table(runs),
        "readings": gains.readings_table(gains.readings(results)),
        "accuracy": mitigation.beside_published(results),
    }
    return {name: table.to_html(index=False, border=0) for name, table in tables.items()} | {
        "official": not official.empty,
        "recall_commits": commits(runs),
        "accuracy_commits": commits(results),
        "epochs": " or ".join(map(str, results["stage_epochs"].unique())),
    }


if __name__ == "__main__":
    for path, text in render(project_root()).items():
        write_text(path, text + "\n")
