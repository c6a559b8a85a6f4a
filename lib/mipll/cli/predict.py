"""`mipll predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from mipll.cli import options
from mipll.cli.output import check_output, refuse_options


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model from `mipll train`.")],
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", help="A table of rows or of paths, images, .npy features, or folders.")
    ],
    output: options.ScoresOutput = None,
    bag_output: Annotated[Path | None, Option(metavar="CSV", help="Also write a table with a row per bag.")] = None,
    bag: options.Bag = None,
    frequency: options.Frequency = None,
    column: Annotated[str | None, Option(metavar="NAME", help="The column of paths, in a table with several.")] = None,
    sheet: options.Sheet = None,
    classifier: Annotated[
        int | None, Option(metavar="N", min=0, help="The classifier to use, from 0, in a model with several.")
    ] = None,
    to_grey: Annotated[bool, Option("--to-grey", help="Give colour images to a model of grey ones.")] = False,
    as_json: options.Json = False,
) -> None:
    """Label new inputs with a trained model.

    \b
    Example:
      mipll predict model.safetensors images --output scores.csv
      mipll predict model new.csv --output scores.csv --bag-output lots.csv
    """
    from mipll import training
    from mipll.io.samples import read_new_inputs
    from mipll.io.scores import Scores, report_scores
    from mipll.models.container import holds_estimator
    from mipll.models.saved import SavedModel

    if holds_estimator(model):
        refuse_options("a model of a table's rows", column=column, classifier=classifier, to_grey=to_grey)
        return _predict_rows(model, inputs, output, bag_output, bag, frequency, sheet, as_json)
    refuse_options("a model that was trained without --bag", bag=bag, bag_output=bag_output, frequency=frequency)
    saved = SavedModel.load(model)
    if classifier is None and len(saved.names) == 1:
        classifier = 0
    if classifier is None or classifier >= len(saved.names):
        raise ValueError(f"choose one of {model}'s classifiers, from 0 to {len(saved.names) - 1}, with --classifier")
    labels, values, images = read_new_inputs(inputs, saved, column=column, sheet=sheet, to_grey=to_grey)
    if output:
        check_output(output, [".csv"], [model, *inputs, *images])
    probabilities = training.predict(saved.networks[classifier], values).double().softmax(1)
    if len(faulty := probabilities.isnan().any(1).nonzero()):
        raise ValueError(f"the model's scores for input {labels[int(faulty[0])]} are not finite")
    report_scores(Scores(probabilities.numpy(), saved.names[classifier], {"input": labels}), output, as_json)


def _predict_rows(
    path: Path,
    sources: list[Path],
    output: Path | None,
    bag_output: Path | None,
    bag: str | None,
    frequency: str | None,
    sheet: str | None,
    as_json: bool,
) -> None:
    from mipll import estimators
    from mipll.estimators.bag_table import bag_table
    from mipll.io.row_files import read_array_rows, read_new_rows
    from mipll.io.scores import Scores, report_scores, report_values, write_columns

    model: Any = estimators.load(path)
    for each in filter(None, (output, bag_output)):
        check_output(each, [".csv"], [path, *sources])
    if bag_output and output and bag_output.resolve() == output.resolve():
        raise ValueError("--output and --bag-output must be two files")
    if bag_output and model.rule_name in ("candidates", "own"):
        why = "has no bags" if model.rule_name == "candidates" else "does not hold its σ"
        raise ValueError(f"{path} {why}, so leave out --bag-output")
    if model.is_named_:
        column = bag or getattr(model, "bag_column", None)
        counted = (frequency or model.frequency_column) if bag_output else None
        if bag_output and model.has_frequencies_ and not counted:
            raise ValueError(f"{path} was trained on rows that stand for many, so name their column with --frequency")
        rows = read_new_rows(
            sources, model.encoder_, column, sheet, needs_bag=bool(bag or bag_output), frequency=counted
        )
    elif all(source.is_dir() or source.suffix.lower() == ".npy" for source in sources):
        rows = read_array_rows(sources)
    else:
        raise ValueError("this model reads an .npy file for each bag, or a folder of them")
    if bag_output:
        if rows.bags is None:
            raise ValueError("name the column of the bags with --bag")
        write_columns(bag_output, bag_table(model, rows.table, rows.bags, rows.frequencies))
    keys = rows.keys(model.encoder_.identifiers)
    if not hasattr(model, "classes_"):
        return report_values(model.predict(rows.table), keys, output, as_json)
    report_scores(
        Scores(model.predict_proba(rows.table), list(map(str, model.classes_.tolist())), keys), output, as_json
    )
