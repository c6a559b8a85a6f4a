"""Collect the verdicts in results/claims.json and their numbers in metrics.json, and fill in the docs' tables."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from mipll.files import project_root, write_text
from mipll.report import real_labels, scaling, speed
from mipll.report.claim import Claim
from mipll.report.tables import commits, load_benchmark, load_published, load_records, spread_table

FORMAT = 1
ORDER = (
    *("sum2-learnable", "vqar-recall", "boolean-sigma", "datalog-sigma", "latent-reuse", "m-unambiguity"),
    *("risk-transfer", "multiple-classifiers", "random-sigma", "unknown-sigma", "top-k-bound", "pll-relation"),
    *("max2-uniform-targets", "max2-uniform-digits", "max2-imbalance", "visual-genome-tail", "class-bounds"),
    *("finite-sample-bound", "carot", "carot-tolerance", "ratio-estimation", "training-mitigation", "gains-over-20"),
    *("transition-matrices", "unbiased-estimator", "recipe-gains"),
)
HEADLINES = {
    "max2-imbalance": "The imbalance curves",
    "class-bounds": "The bound plots",
    "vqar-recall": "Recall on visual questions",
    "gains-over-20": "The gains of over 20%",
}
"""The results that the project exists for. The last figure of each one's evidence stands for it."""
_FIELDS = ("id", "claim", "published", "measured", "rule", "verdict", "evidence")
_SPEED = ["case", "rows", "ratio", "target", "default_cpu_seconds", "peak_megabytes"]


def collect(root: Path) -> list[Claim]:
    """Return the published claims in the talk's order, any others last, after checking that their evidence exists."""
    claims = [Claim(**json.loads(path.read_bytes())) for path in sorted((root / "results" / "claims").glob("*.json"))]
    for claim in claims:
        for path in claim.evidence:
            if not (root / path).exists():
                raise ValueError(f"claim {claim.id} cites {path}, which does not exist")
    return sorted(claims, key=lambda claim: (*ORDER, claim.id).index(claim.id))


def pages(root: Path) -> dict[Path, str]:
    """Return the pages that have generated parts, with those parts up to date."""
    timings, peers = load_benchmark("loss"), load_published("peers")
    long_runs = scaling.results(load_records(*scaling.GRIDS, missing_ok=True))
    long_tables = [
        f"{title}:\n\n{_markdown(scaling.side_by_side(long_runs, peers, task))}"
        for task, title in scaling.TITLES.items()
    ]
    formulas = scaling.formulas(load_records("formulas"))
    formula_times = load_benchmark("formulas").sort_values(["system", "seed"]).round({"seconds": 0})
    formula_times = formula_times.astype({"seconds": int})
    members = load_benchmark("members").replace({"data": real_labels.NAMES})
    members = members.pivot_table("mean", "learner", "data", sort=False)
    claims = pd.DataFrame(
        {"Claim": f"[{claim.claim}](../../{claim.evidence[0]})", "Verdict": claim.verdict, "Measured": claim.headline}
        for claim in collect(root)
    )
    parts = {
        root / "README.md": {"headlines": _headlines(collect(root))},
        root / "docs" / "guides" / "talk.md": {"claims": _markdown(claims)},
        root / "docs" / "reference" / "estimators.md": {
            "speed": _markdown(_spelled(load_benchmark("estimators")[_SPEED]))
        },
        root / "docs" / "reference" / "real-labels.md": {
            "scores": _markdown(real_labels.summary(real_labels.scores(load_records(*real_labels.GRIDS)))),
            "members": _markdown(members.map("{:.1f}".format, na_action="ignore").reset_index()),
            "intervals": _markdown(_spelled(load_benchmark("intervals"))),
        },
        root / "docs" / "reference" / "performance.md": {
            "loss": _markdown(speed.rounded(speed.beside_peers(timings))),
            "training": _markdown(_spelled(load_benchmark("training"))),
            "formulas": _markdown(spread_table(formulas, "benchmark", "system", "result")),
            "formula times": _markdown(_spelled(formula_times)),
            "scale": "\n\n".join([*long_tables, f"The full-tier runs were trained at {commits(long_runs)}."]),
        },
    }
    return {path: _fill(path, contents) for path, contents in parts.items()}


def _spelled(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: name.replace("_", " "))


def _headlines(claims: list[Claim]) -> str:
    by_id = {claim.id: claim for claim in claims}
    return "\n\n".join(
        f"### {title}: {claim.verdict}\n\n[![{claim.claim}]({claim.evidence[-1]})]({claim.evidence[0]})\n\n"
        + claim.measured
        for title, claim in ((title, by_id[name]) for name, title in HEADLINES.items())
    )


def _fill(path: Path, contents: dict[str, str]) -> str:
    page = path.read_text(encoding="utf-8")
    for name, content in contents.items():
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        before, _, rest = page.partition(start)
        _, found, after = rest.partition(end)
        if not found:
            raise ValueError(f"{path.name} needs the lines {start} and {end} around a generated part")
        page = f"{before}{start}\n{content}\n{end}{after}"
    return page


def _markdown(table: pd.DataFrame) -> str:
    cells = table.astype(object).fillna("").astype(str).replace(r"\|", r"\\|", regex=True)
    return re.sub(" {2,}", " ", re.sub("-{4,}", "---", cells.to_markdown(index=False, disable_numparse=True)))


def entries(claims: list[Claim]) -> dict[str, Any]:
    """Return the content of results/claims.json."""
    return {"format": FORMAT, "claims": [{name: getattr(claim, name) for name in _FIELDS} for claim in claims]}


def main() -> None:
    root = project_root()
    claims = collect(root)
    metrics = {claim.id: claim.number for claim in claims if claim.number is not None}
    for name, content in (("claims", entries(claims)), ("metrics", metrics)):
        write_text(root / "results" / f"{name}.json", json.dumps(content, indent=2, ensure_ascii=False) + "\n")
    for path, page in pages(root).items():
        write_text(path, page)


if __name__ == "__main__":
    main()
