"""`mipll train` on a row for each instance, which fits an estimator."""

from pathlib import Path
from typing import Any, NamedTuple

from mipll.cli import findings
from mipll.cli.output import check_output, print_json, require_free, say, warn_all
from mipll.diagnostics.evaluation import findings as evaluated
from mipll.diagnostics.held_out import HeldOut, refitted_bags
from mipll.diagnostics.verdict import verdict_on
from mipll.estimators.loading import estimator_for
from mipll.io.bag_files import BagReader, Source
from mipll.io.bag_values import BagValues
from mipll.io.known import with_known_rows
from mipll.io.scores import Scores, report_scores
from mipll.notices import note, warn
from mipll.training.checkpoints import interrupted_name


class Extras(NamedTuple):
    """What to give beside the model."""

    posteriors: Path | None
    report: Path | None
    rates: Path | None
    by: list[str]


class TableOptions(NamedTuple):
    """The options that say which columns are features, and how they are read."""

    inputs: str | None
    ignore: list[str]
    keep: list[str]
    category: list[str]
    backbone: list[str]


def train_table(
    source: Source,
    output: Path,
    chosen: TableOptions,
    extras: Extras,
    *,
    may_replace: bool,
    known: list[Path],
    size: int | None,
    rounds: int | None,
    holdout: float | None,
    seed: int,
    as_json: bool,
) -> None:
    """Fit and save a model first, so that an interrupt after that loses only its score."""
    require_free(output, may_replace, continuable=False)
    _check_extras(extras, [*source.files, *known], holdout)
    reader = BagReader(source)
    columns, categories, settings = _columns(reader, chosen)
    rows, labels = reader.read(columns, categories)
    labels, subgroups = with_known_rows(rows, labels, known)[0], reader.other_columns(extras.by) if extras.by else None
    if extras.by:
        findings.require_rates(labels)
    if extras.posteriors and isinstance(labels, BagValues):
        raise ValueError("--posteriors gives the probabilities of classes, so it cannot be used with real values")
    settings |= {"image_size": size, "max_rounds": rounds, "random_state": seed % 2**32, "separator": source.separator}
    settings |= {"bag_column": None if rows.bags is None or rows.are_arrays else rows.bags.name}
    settings |= {"frequency_column": source.frequency, "item_column": source.item}
    settings |= {"sensitivity": source.sensitivity, "specificity": source.specificity}
    model = estimator_for(labels.rule if labels.name == "own" else labels.name)
    model.set_params(**{name: value for name, value in settings.items() if name in model.get_params()})
    try:
        model.fit(rows.table, labels)
    except KeyboardInterrupt:
        if hasattr(model, "model_"):
            model.save(path := interrupted_name(output))
            note(f"Stopped. The learners so far are saved as {path}, which `mipll predict` can use")
        raise
    require_free(output, may_replace, continuable=False)  # Another run may have ended meanwhile.
    model.save(output)
    note(f"wrote {output}")
    names, features = list(map(str, getattr(labels, "classes", []))), model.encoder_.columns
    if extras.posteriors:
        report_scores(Scores(model.posterior_, names, rows.keys(model.encoder_.identifiers)), extras.posteriors, False)
    rates = findings.subgroup_rates(model, rows.table, labels, subgroups, extras.rates)
    held = refitted_bags(model, rows.table, labels, 0.2 if holdout is None else holdout, seed)
    if extras.report and isinstance(held, HeldOut):
        findings.write_page(
            extras.report, evaluated(held, seed) | rates, f"{output.name} on {source.file.name}", is_refitted=True
        )
    elif extras.report:
        warn(f"{extras.report} is not written, because {held}")
    result = {
        "rule": "own" if labels.name == "own" else source.sigma,
        "classes": names,
        "features": len(features) if rows.are_arrays else {column.name: column.kind for column in features},
        "rows": len(labels.bags),
        "bags": len(labels.ids),
        "known_labels": 0 if (given := getattr(labels, "known", None)) is None else int((given >= 0).sum()),
        "learners": {name: round(each["weight"], 4) for name, each in model.learners_.items()},
        "exact": model.exact_,
        "shift_spread": round(getattr(model, "shift_spread_", 0.0), 6),
        **verdict_on(held),
        **rates,
    }
    if as_json:
        print_json(result)
    else:
        _print_result(result, alone=rows.bags is None, of_items=bool(source.item))
    warn_all(result["warnings"])


def _check_extras(extras: Extras, inputs: list[Path], holdout: float | None) -> None:
    findings.check_outputs(extras.report, extras.rates, extras.by, inputs)
    if extras.posteriors:
        check_output(extras.posteriors, [".csv"], inputs)
    if extras.posteriors and extras.rates and extras.posteriors.resolve() == extras.rates.resolve():
        raise ValueError("--posteriors and --rates must be two files")
    if extras.report and holdout == 0:
        raise ValueError("--report is made from held-out bags, so it cannot be used with --holdout 0")


def _columns(reader: BagReader, chosen: TableOptions) -> tuple[list[int], list[int], dict[str, Any]]:
    """Return the columns to read, those of them that are categories, and the estimator's settings about them."""
    if not (table := reader.table):
        if any(chosen):
            raise ValueError(f"{reader.source.file} holds arrays, so there are no columns or backbone to choose")
        return [], [], {}
    only, categories = table.find_all([chosen.inputs] if chosen.inputs else []), table.find_all(chosen.category)
    kept = {*only, *categories, *table.find_all(chosen.keep)}
    if taken := kept - set(reader.others):
        raise ValueError(f"{table.header[taken.pop()]!r} describes the bags or their labels, so it cannot be a feature")
    if not (columns := sorted(set(only or reader.others) - set(table.find_all(chosen.ignore)))):
        raise ValueError(f"{table.path} has no column to learn from")
    pairs = (each.rpartition("=") for each in chosen.backbone)
    backbones = {table.header[table.find(name)] if name else None: model for name, _, model in pairs}
    keep, coded = ([table.header[at] for at in columns if at in some] for some in (kept, categories))
    return columns, categories, {"keep": keep, "categories": coded, "backbone": backbones or None}


def _print_result(result: dict[str, Any], *, alone: bool, of_items: bool) -> None:
    weights = result["learners"]
    blend = ", ".join(f"{name} {weight / sum(weights.values()):.0%}" for name, weight in weights.items() if weight)
    words = f"Trained on {result['rows']:,} rows" + ("" if alone else f" in {result['bags']:,} bags")
    if result["known_labels"]:
        words += f", with {result['known_labels']:,} known labels"
    words += f". The model blends {blend}." if blend else ". The model ignores the features."
    if not result["exact"]:
        cycles = " The shared items link the bags in cycles, so the likelihood is approximate."
        words += cycles if of_items else " The counts were taken class by class, so the likelihood is approximate."
    if spread := result["shift_spread"]:
        words += f" Rows of a bag are alike: its hidden shift has a standard deviation of {spread:.3g}."
    say(words)
    say(result["summary"])
    findings.print_findings(result)
