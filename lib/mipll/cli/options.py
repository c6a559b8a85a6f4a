"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Sigma = Annotated[
    str,
    Argument(
        metavar="SIGMA",
        help="A built-in (max:M, sum:M, product:M, xor:M, weighted:10,1, formula:3, parent), a Python function "
        "(task.py:sigma), a table (rule.csv) or a Datalog program (rule.pl).",
    ),
]
SigmaOrRule = Annotated[
    str,
    Argument(
        metavar="SIGMA",
        help="For a table with a row per instance: any, count, proportion, max, sum, histogram, present or candidates, "
        "and for real values mean or total. Or a σ as for `mipll check`, such as max:2, task.py:sigma, rule.csv "
        "or rule.pl.",
    ),
]
Data = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="A table with a row per instance, or a folder with an .npy per bag. Or, with a row per sample, "
        "a table of image paths and results, or an .npz with arrays x and s.",
    ),
]
WeakLabels = Annotated[
    Path,
    Argument(
        metavar="FILE",
        help="A CSV, TSV, xlsx or Parquet table with a row per sample, or per instance with --bag; or an .npz.",
    ),
]
Classes = Annotated[
    str | None, Option(metavar="COUNTS", help="The number of classes, as 10, or one per position, as 10,2,10.")
]
Names = Annotated[
    list[str] | None,
    Option(metavar="A,B,…", help="The classes' names in order. Repeat the option for each further classifier."),
]
Classifiers = Annotated[
    str | None, Option(metavar="NUMBERS", help="The classifier that reads each position, as 0,1,0.")
]
Column = Annotated[
    str | None, Option(metavar="NAME", help="The column of σ's results. By default s, target, or the only one.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet to read, in a workbook with several tables.")]
Bag = Annotated[str | None, Option(metavar="NAME", help="The column that says which bag each row is in.")]
Frequency = Annotated[
    str | None, Option(metavar="NAME", help="The column that says how many identical instances each row stands for.")
]
Item = Annotated[
    str | None,
    Option(
        metavar="NAME", help="The column that names a person or thing in several bags, or the owner of several bags."
    ),
]
Weight = Annotated[str | None, Option(metavar="NAME", help="The column with each bag's weight, as in a survey.")]
By = Annotated[
    list[str] | None, Option(metavar="A,B,…", help="Also give the rate of the class in each subgroup of these columns.")
]
Rates = Annotated[Path | None, Option(metavar="CSV", help="Where to write the rates of --by.")]
Labels = Annotated[Path | None, Option(metavar="TABLE", help="A second table, with each bag's name and label.")]
Separator = Annotated[
    str | None, Option(metavar="TEXT", help="What stands between the names in a label, if not , ; | or a line break.")
]
Ignore = Annotated[list[str] | None, Option(metavar="A,B,…", help="Columns to leave out.")]
Inputs = Annotated[
    str | None, Option(metavar="A,B,…", help="The only columns of features, or the columns of paths in σ's order.")
]
Known = Annotated[
    list[Path] | None, Option(metavar="TABLE", help="A table from `mipll suggest`, with labels filled in. Repeatable.")
]
Ratios = Annotated[
    str,
    Option(
        metavar="RATIOS",
        help="The class ratios: uniform, a list such as 0.2,0.8, the saved output of `mipll ratios --json`, "
        "or a table with columns class and ratio.",
    ),
]
PartialRisk = Annotated[
    float, Option(metavar="RISK", min=0, max=1, help="The share of samples for which a classifier gets σ wrong.")
]
Bootstrap = Annotated[
    int, Option(metavar="N", min=0, help="Refits that start the intervals' search; 0 leaves them out.")
]
Smoothing = Annotated[
    float, Option(metavar="COUNT", min=0, help="A count added to every class. It keeps each estimate above 0.")
]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**32, help="Fixes every random choice.")]
Json = Annotated[bool, Option("--json", help="Print only the result, as JSON.")]
ScoresOutput = Annotated[
    Path | None, Option("--output", "-o", metavar="CSV", help="Where to write the table. By default it is printed.")
]
