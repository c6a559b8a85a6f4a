"""Collect the notebooks' verdicts in results/claims.json, and regenerate the tables in the docs."""

import json
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from mipll.files import project_root, write_text
from mipll.report import mitigation, scaling, speed
from mipll.report.claim import Claim
from mipll.report.tables import load_benchmark, load_published, load_records

FORMAT = 1
ORDER = (
    *("sum2-learnable", "vqar-recall", "m-unambiguity", "risk-transfer", "multiple-classifiers", "random-sigma"),
    *("unknown-sigma", "top-k-bound", "pll-relation", "max2-imbalance", "visual-genome-tail", "class-bounds", "carot"),
    *("ratio-estimation", "training-mitigation", "gains-over-20", "transition-matrices"),
)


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
    timings, published = load_benchmark("loss"), load_published("peers")
    long_runs = scaling.results(load_records(*scaling.GRIDS, missing_ok=True))
    long_tables = (
        f"{title}:\n\n{_markdown(scaling.side_by_side(long_runs, published, task))}"
        for task, title in scaling.TITLES.items()
    )
    claims = pd.DataFrame(
        {
            "Claim": f"[{claim.claim}]({claim.evidence[0]})",
            "Verdict": f"**{claim.verdict}**",
            "Measured": claim.measured,
        }
        for claim in collect(root)
    )
    parts = {
        root / "README.md": {
            "claims": _markdown(claims),
            "mitigation": mitigation.headline_table(),
            "speed": speed.headline(timings),
        },
        root / "docs" / "performance.md": {
            "loss": _markdown(speed.rounded(speed.beside_peers(timings))),
            "training": _markdown(load_benchmark("training").rename(columns=lambda name: name.replace("_", " "))),
            "scale": "\n\n".join(long_tables),
        },
    }
    return {path: _fill(path, contents) for path, contents in parts.items()}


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
    lines = [table.columns, ["---"] * table.shape[1], *table.astype(object).fillna("").to_numpy()]
    return "\n".join("| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |" for line in lines)


def main() -> None:
    root = project_root()
    ledger = {"format": FORMAT, "claims": [asdict(claim) for claim in collect(root)]}
    write_text(root / "results" / "claims.json", json.dumps(ledger, indent=2, ensure_ascii=False) + "\n")
    for path, page in pages(root).items():
        write_text(path, page)


if __name__ == "__main__":
    main()
