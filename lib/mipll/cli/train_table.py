"""`mipll train` on a row for each instance, which fits an estimator."""

from pathlib import Path
from typing import Any, NamedTuple

from mipll.cli.output import check_output, print_json, require_free, say, warn_all
from mipll.diagnostics import held_out_verdict
from mipll.estimators import BagClassifier, CandidateClassifier
from mipll.io.bag_files import BagReader, Source
from mipll.io.known import with_known_rows
from mipll.io.scores import Scores, report_scores
from mipll.notices import note
from mipll.training.checkpoints import interrupted_name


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
    posteriors: Path | None,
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
    if posteriors:
        check_output(posteriors, [".csv"], [*source.files, *known])
    reader = BagReader(source)
    columns, categories, settings = _columns(reader, chosen)
    rows, labels = reader.read(columns, categories)
    labels = with_known_rows(rows, labels, known)[0]
    settings |= {"image_size": size, "max_rounds": rounds, "random_state": seed % 2**32, "separator": source.separator}
    model: Any = CandidateClassifier(**settings)
    if rows.bags is not None:
        rule = labels.rule if labels.name == "own" else labels.name
        model = BagClassifier(rule, bag_column=None if rows.are_arrays else rows.bags.name, **settings)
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
    names, features = list(map(str, labels.classes)), model.encoder_.columns
    if posteriors:
        report_scores(Scores(model.posterior_, names, rows.keys(model.encoder_.identifiers)), posteriors, False)
    result = {
        "rule": "own" if labels.name == "own" else source.sigma,
        "classes": names,
        "features": len(features) if rows.are_arrays else {column.name: column.kind for column in features},
        "rows": len(labels.bags),
        "bags": len(labels.ids),
        "known_labels": 0 if labels.known is None else int((labels.known >= 0).sum()),
        "learners": {name: round(each["weight"], 4) for name, each in model.learners_.items()},
        "exact": model.exact_,
        **held_out_verdict(model, rows.table, labels, share=0.2 if holdout is None else holdout, seed=seed),
    }
    if as_json:
        print_json(result)
    else:
        _print_result(result, alone=rows.bags is None)
    warn_all(result["warnings"])


def _columns(reader: BagReader, chosen: TableOptions) -> tuple[list[int], list[int], dict[str, Any]]:
    """Return the columns to read, those of them that are categories, and the estimator's settings about them."""
    if not (table := reader.table):
        if any(chosen):
            raise ValueError(f"{reader.source.file} holds arrays, so there are no columns or backbone to choose")
        return [], [], {}
    only, categories = table.find_all([chosen.inputs] if chosen.inputs else []), table.find_all(chosen.category)
    kept = {*only, *categories, *table.find_all(chosen.keep)}
    if taken := kept - set(reader.others):
        raise ValueError(f"{table.header[taken.pop()]!r} holds the bags or their labels, so it cannot be a feature")
    if not (columns := sorted(set(only or reader.others) - set(table.find_all(chosen.ignore)))):
        raise ValueError(f"{table.path} has no column to learn from")
    pairs = (each.rpartition("=") for each in chosen.backbone)
    backbones = {table.header[table.find(name)] if name else None: model for name, _, model in pairs}
    keep, coded = ([table.header[at] for at in columns if at in some] for some in (kept, categories))
    return columns, categories, {"keep": keep, "categories": coded, "backbone": backbones or None}


def _print_result(result: dict[str, Any], *, alone: bool) -> None:
    weights = result["learners"]
    blend = ", ".join(f"{name} {weight / sum(weights.values()):.0%}" for name, weight in weights.items() if weight)
    words = f"Trained on {result['rows']:,} rows" + ("" if alone else f" in {result['bags']:,} bags")
    if result["known_labels"]:
        words += f", with {result['known_labels']:,} known labels"
    words += f". The model blends {blend}." if blend else ". The model ignores the features."
    if not result["exact"]:
        words += " The counts were too large to take exactly, so they were taken class by class."
    say(words)
    say(result["summary"])
