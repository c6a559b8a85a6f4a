"""Shows results in a notebook. Only the pipeline also writes them, so exploring never changes results/."""

import base64
import io
import json
import os
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from mipll.files import project_root, replacing, write_text
from mipll.report.claim import Claim
from mipll.report.tables import commits, load_records

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PUBLISH = "MIPLL_PUBLISH"
NOTICE = "stored-copy"  # the tag of the cell that leads from an executed notebook to its source


def show(
    figure: "Figure", name: str | None = None, table: pd.DataFrame | None = None, runs: pd.DataFrame | None = None
) -> None:
    """Display a figure. With a name, publish it as results/figures/<name>.png and .pdf, with its numbers as .csv.

    Give the `runs` that it shows, and it names the commits that trained the full-tier ones.
    """
    if runs is not None and (origin := commits(runs)):
        note = textwrap.fill(f"Full tier, trained at {origin}", int(20 * figure.get_figwidth()))
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for legend in figure.legends:  # It would otherwise follow the picture's edge down, onto the note.
            legend.set_bbox_to_anchor((0, 0, 1, 1), transform=figure.transFigure)
        figure.text(1, -0.01, note, ha="right", va="top", size=6, color="#505050")
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None}, bbox_inches="tight", pad_inches=0.03)
    _display(
        {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": f"<figure {name or 'of the live run'}>"}
    )
    if name and (stem := _destination("figures", name)):
        with replacing(stem.with_suffix(".png")) as scratch:
            scratch.write_bytes(png.getvalue())
        with replacing(stem.with_suffix(".pdf")) as scratch:
            blank = dict.fromkeys(["CreationDate", "Creator", "Producer"])
            figure.savefig(scratch, format="pdf", metadata=blank, bbox_inches="tight", pad_inches=0.03)
        if table is not None:
            _write_csv(table, stem, runs)


def show_table(table: pd.DataFrame, name: str | None = None) -> None:
    """Display a table without its index. With a name, publish it as results/tables/<name>.csv."""
    _display({"text/html": table.to_html(index=False, na_rep=""), "text/plain": table.to_string(index=False)})
    if name:
        save_table(table, name)


def save_table(table: pd.DataFrame, name: str, runs: pd.DataFrame | None = None) -> None:
    """Publish a table as results/tables/<name>.csv without displaying it. `runs` is as for `show`."""
    if stem := _destination("tables", name):
        _write_csv(table, stem, runs)


def stored(*grids: str, missing_ok: bool = False) -> pd.DataFrame:
    """Return `load_records`, and say that these are stored runs and how to make them again."""
    runs = load_records(*grids, missing_ok=missing_ok)
    if len(runs):
        origin = f" The full-tier ones were trained at {commits(runs)}." if commits(runs) else ""
        names = " ".join(runs["grid"].unique())
        say(f"*{len(runs)} stored runs, which `python -m mipll.experiments {names} --rerun` makes again.{origin}*")
    return runs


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


def _write_csv(table: pd.DataFrame, stem: Path, runs: pd.DataFrame | None) -> None:
    if runs is not None and "commit" not in table and (origin := commits(runs)):
        table = table.assign(commit=origin)
    write_text(stem.with_suffix(".csv"), table.to_csv(index=False, float_format="%.6g", lineterminator="\n"))
