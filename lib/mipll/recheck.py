"""Train the core tier on other seeds, in a scratch copy, and say which verdicts change."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from mipll.files import project_root, write_text
from mipll.grids import PIPELINE, Grid, load_grids, read_params
from mipll.report import ledger


def with_other_seeds(grid: Grid, shift: int) -> dict[str, Any]:
    """Return the entry of params.yaml for a grid whose every seed is greater by `shift`."""
    runs = [run | {"seed": run["seed"] + shift} if "seed" in run else run for run in grid.named()]
    return {"experiment": grid.experiment, "cases": runs}


def prepare(root: Path, scratch: Path, shift: int) -> None:
    """Copy what the verdicts need, except the core tier's records. Runs that an earlier call finished are kept."""
    params, grids = read_params(root / "params.yaml"), load_grids(root / "params.yaml")
    params[PIPELINE] = {name: with_other_seeds(grid, shift) for name, grid in grids.items() if grid.staged}
    write_text(scratch / "params.yaml", yaml.safe_dump(params, sort_keys=False))
    kept = [f"results/records/{name}" for name, grid in grids.items() if not grid.staged]
    for folder in ("notebooks", "own", "results/benchmarks", "results/notebooks", *kept):
        shutil.rmtree(scratch / folder, ignore_errors=True)
        if (root / folder).is_dir():
            shutil.copytree(root / folder, scratch / folder)
    shutil.rmtree(scratch / "results" / "claims", ignore_errors=True)
    if not (scratch / "data").is_symlink():
        (scratch / "data").symlink_to(root / "data")


def compare(root: Path, scratch: Path) -> pd.DataFrame:
    """Return each claim's verdict and number, in the project and in the copy.

    A claim that rests on the full tier or on a proof comes out the same, and so is not `measured_anew`.
    """
    again = {claim.id: claim for claim in ledger.collect(scratch)}
    return pd.DataFrame(
        {"claim": claim.id, "verdict": claim.verdict, "number": claim.number}
        | {"other_verdict": again[claim.id].verdict, "other_number": again[claim.id].number}
        | {"measured_anew": claim.measured != again[claim.id].measured}
        for claim in ledger.collect(root)
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m mipll.recheck", description=__doc__)
    parser.add_argument("--shift", type=int, default=1000, help="what to add to every seed (default: 1000)")
    shift, root = parser.parse_args().shift, project_root()
    if shift < 1:
        parser.error("--shift must be 1 or more")
    scratch = root / "results" / "store" / f"seeds-{shift}"
    prepare(root, scratch, shift)
    grids = list(read_params(scratch / "params.yaml")[PIPELINE])
    notebooks = sorted({Path(claim.evidence[0]).stem for claim in ledger.collect(root)})
    for step in (["mipll.experiments", *grids], ["mipll.report.notebook", "--figures", *notebooks]):
        if status := subprocess.run([sys.executable, "-m", *step], cwd=scratch).returncode:
            sys.exit(status)
    table = compare(root, scratch).assign(shift=shift)
    write_text(root / "results" / "recheck.csv", table.to_csv(index=False, lineterminator="\n"))
    print(table.drop(columns="shift").to_string(index=False))
    if changed := list(table.loc[table["verdict"] != table["other_verdict"], "claim"]):
        sys.exit(f"With other seeds these verdicts change: {', '.join(changed)}. The copy is in {scratch}.")
    print(f"No verdict changes. The copy is in {scratch}.")


if __name__ == "__main__":
    main()
