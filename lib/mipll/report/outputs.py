"""Shows results in a notebook. Only the pipeline also writes them, so exploring never changes results/."""

import base64
import io
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from mipll.files import project_root, replacing, write_text
from mipll.report.claim import Claim

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PUBLISH = "MIPLL_PUBLISH"


def show(figure: "Figure", name: str, table: pd.DataFrame) -> None:
    """Display a figure, and publish it as results/figures/<name>.png and .pdf, with its numbers as .csv."""
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    _display({"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": f"<figure {name}>"})
    if stem := _destination("figures", name):
        with replacing(stem.with_suffix(".png")) as scratch:
            scratch.write_bytes(png.getvalue())
        with replacing(stem.with_suffix(".pdf")) as scratch:
            figure.savefig(scratch, format="pdf", metadata={"CreationDate": None, "Creator": None, "Producer": None})
        _write_csv(table, stem)


def show_table(table: pd.DataFrame, name: str | None = None) -> None:
    """Display a table without its index. With a name, publish it as results/tables/<name>.csv."""
    _display({"text/html": table.to_html(index=False, na_rep=""), "text/plain": table.to_string(index=False)})
    if name:
        save_table(table, name)


def save_table(table: pd.DataFrame, name: str) -> None:
    """Publish a table as results/tables/<name>.csv without displaying it."""
    if stem := _destination("tables", name):
        _write_csv(table, stem)


def say(markdown: str) -> None:
    """Display prose whose numbers are computed."""
    _display({"text/markdown": markdown, "text/plain": markdown})


def publish(claim: Claim) -> None:
    """Display a verdict, and publish it as results/claims/<id>.json for the ledger to collect."""
    say(claim._repr_markdown_())
    if stem := _destination("claims", claim.id):
        write_text(stem.with_suffix(".json"), json.dumps(asdict(claim), indent=2, ensure_ascii=False) + "\n")


def _display(bundle: dict[str, str]) -> None:
    from IPython.display import display

    display(bundle, raw=True)


def _destination(folder: str, name: str) -> Path | None:
    return project_root() / "results" / folder / name if os.environ.get(PUBLISH) else None


def _write_csv(table: pd.DataFrame, stem: Path) -> None:
    write_text(stem.with_suffix(".csv"), table.to_csv(index=False, float_format="%.6g", lineterminator="\n"))
