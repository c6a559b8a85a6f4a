"""The command that trains a model."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from mipll.cli import options
from mipll.cli.output import check_output, note, print_json, refuse_options, require_free, say, warn

_LOSSES = (
    "semantic (the default), top_K for a number K, top1_bce, em, hard_em, annealed_em, godel, product, lukasiewicz, "
    "straight_through or spigot."
)


def train(
    sigma: options.SigmaOrRule,
    file: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model to write.")] = Path(
        "model.safetensors"
    ),
    force: Annotated[bool, Option("--force", help="Replace a model that is already there.")] = False,
    column: options.Column = None,
    bag: options.Bag = None,
    labels: options.Labels = None,
    known: options.Known = None,
    inputs: options.Inputs = None,
    ignore: options.Ignore = None,
    keep: Annotated[
        list[str] | None, Option(metavar="A,B,…", help="Features that only look like identifiers or leaks.")
    ] = None,
    category: Annotated[list[str] | None, Option(metavar="A,B,…", help="Columns whose numbers are codes.")] = None,
    backbone: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]MODEL", help="The pretrained model that reads texts or images. Repeatable."),
    ] = None,
    posteriors: Annotated[
        Path | None, Option(metavar="CSV", help="Also write each row's probabilities, given its bag's label.")
    ] = None,
    sheet: options.Sheet = None,
    loss: Annotated[str | None, Option(metavar="NAME", help=_LOSSES)] = None,
    mitigation: Annotated[
        Literal["none", "recipe", "oversample", "lp", "projection", "records"],
        Option(help="How to help poorly supervised classes. Try recipe first."),
    ] = "none",
    augment: Annotated[bool, Option("--augment", help="Turn and shift images, or add noise to features.")] = False,
    epochs: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            help="Passes over the samples, 30 by default. For rows, a limit on each learner's rounds.",
        ),
    ] = None,
    batch_size: Annotated[int, Option(metavar="N", min=1, help="Samples in each step.")] = 64,
    learning_rate: Annotated[float, Option(metavar="RATE", help="Adam's step size.")] = 0.001,
    size: Annotated[
        int | None, Option(metavar="SIDE", min=4, max=256, help="Fit images into a square of this side.")
    ] = None,
    holdout: Annotated[
        float | None, Option(metavar="SHARE", min=0, max=0.5, help="The share to measure on: 0.1, or 0.2 of bags.")
    ] = None,
    start_from: Annotated[Path | None, Option(metavar="MODEL", help="Go on from this model's weights.")] = None,
    device: Annotated[
        Literal["cpu", "cuda"] | None,
        Option(help="For a network, not a table of rows. By default, CUDA if there is one."),
    ] = None,
    seed: options.Seed = 0,
    classes: options.Classes = None,
    names: options.Names = None,
    classifiers: options.Classifiers = None,
    as_json: options.Json = False,
) -> None:
    """Train a classifier on your own table, images or features.

    \b
    Example:
      mipll train count lots.csv --bag lot --column faulty --output model
      mipll train max:2 pairs.csv --mitigation recipe --output model.safetensors
    """
    from mipll.cli.bags import Source

    source = Source(
        sigma=sigma,
        file=file,
        bag=bag,
        column=column,
        labels=labels,
        sheet=sheet,
        classes=classes,
        names=names,
        classifiers=classifiers,
    )
    check_output(output, [".safetensors", ""], [*source.files, *(known or ())])
    may_replace = force or (start_from is not None and output.exists() and output.samefile(start_from))
    if source.has_rows:
        from mipll.cli.features import Choices
        from mipll.cli.row_training import train_rows

        changed = {
            "mitigation": mitigation != "none",
            "batch_size": batch_size != 64,
            "learning_rate": learning_rate != 0.001,
        }
        refuse_options("a table of rows", loss=loss, augment=augment, start_from=start_from, device=device, **changed)
        lists = {"ignore": ignore, "keep": keep, "category": category, "backbone": backbone}
        choices = Choices(inputs=inputs, side=size, **{name: tuple(given or ()) for name, given in lists.items()})
        limits: dict[str, Any] = {"rounds": epochs, "holdout": holdout, "seed": seed, "as_json": as_json}
        return train_rows(source, choices, known or (), output, posteriors, may_replace=may_replace, **limits)
    refuse_options(
        "a row per sample, but only with --bag", ignore=ignore, keep=keep, category=category, posteriors=posteriors
    )

    from mipll.cli.checkpoints import checkpointed
    from mipll.cli.embedding import with_backbone
    from mipll.cli.fitting import Plan, fit, new_model
    from mipll.cli.holdout import hold_out
    from mipll.cli.inputs import read_samples
    from mipll.cli.known import with_known_inputs
    from mipll.cli.sigma import load_task
    from mipll.cli.verdict import judge
    from mipll.models import PerPosition
    from mipll.models.saved import Column, SavedModel
    from mipll.report.diagnosis import learnability

    settings = {"epochs": epochs or 30, "batch_size": batch_size, "learning_rate": learning_rate, "seed": seed}
    plan = Plan.checked(loss=loss, mitigation=mitigation, augment=augment, **settings)
    task = load_task(sigma, classes, names, classifiers)
    earlier = SavedModel.load(start_from) if start_from else None
    require_free(output, may_replace)
    photos = earlier.photos if earlier else None
    if backbone:
        photos = with_backbone(Column("", "image"), backbone[-1], size)
    if earlier and earlier.photos != photos:
        raise ValueError(f"{start_from} was not trained with this --backbone and --size. Leave them out")
    data = read_samples(file, task, earlier, column=column, sheet=sheet, inputs=inputs, side=size, photos=photos)
    check_output(output, [output.suffix.lower()], data.files)
    samples = with_known_inputs(data, task, known or ())[0]
    if (verdict := learnability(task.sigma, task.names))["conditions"][0]["holds"] is False:
        warn([f"{verdict['summary']} See `mipll check`."])
    shape = tuple(data.samples.images.shape[1:])
    if earlier and (earlier.input_shape, earlier.names) != (shape, task.names):
        raise ValueError(
            f"{start_from} reads inputs of shape {list(earlier.input_shape)} as the classes {earlier.names}, "
            f"but here they are {list(shape)} and {task.names}"
        )
    split = hold_out(samples, 0.1 if holdout is None else holdout, seed, earlier.training if earlier else None)
    saved = earlier or new_model(split.kept, task, seed)
    saved = replace(
        saved, training=asdict(plan) | {"split": split.record}, pixel_ranges=data.pixel_ranges, photos=photos
    )
    model = PerPosition(task.sigma, list(saved.networks))
    with checkpointed(saved, output) as after_step:
        final_loss = fit(model, split.kept, task.sigma, plan, device, after_step)
        require_free(output, may_replace)  # Another run may have ended meanwhile.
        saved.save(output)
    note(f"wrote {output}")
    result: dict[str, Any] = {"architecture": saved.architecture, "input_shape": shape, "training": asdict(plan)}
    result |= {"samples": len(split.kept), "loss": round(final_loss, 6), **judge(model, split, task)}
    if as_json:
        print_json(result)
    else:
        _print_result(result, split.reason)
    warn(result["warnings"])


def _print_result(result: dict[str, Any], none_held_because: str) -> None:
    say(
        f"Trained a {result['architecture']} on {result['samples']:,} samples for {result['training']['epochs']} "
        f"epochs, to loss {result['loss']:.4f}. It gets σ right for {result['partial_accuracy']:.1%} of them."
    )
    if held := result["held_out_samples"]:
        say(
            f"On {held:,} held-out samples, which share no input with those: {result['held_out_partial_accuracy']:.1%}."
        )
    else:
        reason = f", because {none_held_because}" if none_held_because else ""
        say(f"There is no held-out score{reason}. On new data the model can be far worse.")
    for line in result["shortcuts"]["notes"]:
        say(line)
    say("Single classes can be worse than the whole: see `mipll audit`.")
