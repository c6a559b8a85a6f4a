"""The list of commands."""

from typing import Annotated

import typer

import mipll
from mipll.cli import adjust, audit, bound, check, evaluate, predict, query, ratios, suggest, train

# Plain help is drawn several times sooner than Rich's.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"mipll {mipll.__version__}")
        raise typer.Exit


@app.callback()
def _mipll(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Learn classifiers when only s = σ(y_1, …, y_M), a known function of their labels, is observed.

    \b
    Example:
      mipll train count lots.csv --bag lot --column faulty --output model
      mipll check max:2
      mipll audit max:2 pairs.csv
      mipll train max:2 pairs.csv --output model.safetensors
    """


for _command in (
    *(check.check, ratios.ratios, bound.bound, audit.audit),
    *(train.train, evaluate.evaluate, suggest.suggest, predict.predict, adjust.adjust, query.query),
):
    app.command(no_args_is_help=True)(_command)
