"""The command that trains a model."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from mipll.cli import options
from mipll.cli.output import check_output, note, print_json, say, warn

if TYPE_CHECKING:
    from mipll.cli.sigma import Task
    from mipll.datasets import WeakSamples
    from mipll.models.saved import SavedModel

_LOSSES = (
    "semantic (the default), top_K for a number K, top1_bce, em, hard_em, annealed_em, godel, product, lukasiewicz, "
    "straight_through or spigot."
)


def train(
    sigma: options.Sigma,
    file: Annotated[
        Path, Argument(metavar="FILE", help="A table of image paths and results, or an .npz with arrays x and s.")
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model to write.")] = Path(
        "model.safetensors"
    ),
    column: options.Column = None,
    inputs: Annotated[
        str | None, Option(metavar="A,B,…", help="The columns of paths, in σ's order. By default, left to right.")
    ] = None,
    sheet: options.Sheet = None,
    loss: Annotated[str | None, Option(metavar="NAME", help=_LOSSES)] = None,
    mitigation: Annotated[
        Literal["none", "recipe", "oversample", "lp", "projection", "records"],
        Option(help="How to help poorly supervised classes. Try recipe first."),
    ] = "none",
    augment: Annotated[bool, Option("--augment", help="Turn and shift images, or add noise to features.")] = False,
    epochs: Annotated[int, Option(metavar="N", min=1, help="Passes over the samples, in all.")] = 30,
    batch_size: Annotated[int, Option(metavar="N", min=1, help="Samples in each step.")] = 64,
    learning_rate: Annotated[float, Option(metavar="RATE", help="Adam's step size.")] = 0.001,
    size: Annotated[
        int | None, Option(metavar="SIDE", min=4, max=256, help="Resize images. By default as the first, up to 64.")
    ] = None,
    holdout: Annotated[
        float, Option(metavar="SHARE", min=0, max=0.5, help="The samples kept back to measure on.")
    ] = 0.1,
    start_from: Annotated[Path | None, Option(metavar="MODEL", help="Go on from this model's weights.")] = None,
    device: Annotated[Literal["cpu", "cuda"] | None, Option(help="By default, CUDA if there is one.")] = None,
    seed: options.Seed = 0,
    classes: options.Classes = None,
    names: options.Names = None,
    classifiers: options.Classifiers = None,
    as_json: options.Json = False,
) -> None:
    """Train a classifier on your own images or features.

    \b
    Example:
      mipll train max:2 pairs.csv --mitigation recipe --output model.safetensors
    """
    from mipll.cli.fitting import Plan, fit, hold_out, partial_accuracy
    from mipll.cli.inputs import read_samples
    from mipll.cli.sigma import load_task
    from mipll.models import PerPosition
    from mipll.report.diagnosis import learnability

    settings = {"epochs": epochs, "batch_size": batch_size, "learning_rate": learning_rate, "seed": seed}
    plan = Plan.checked(loss=loss, mitigation=mitigation, augment=augment, **settings)
    task = load_task(sigma, classes, names, classifiers)
    sources = [*task.files, file, *filter(None, [start_from])]
    check_output(output, [".safetensors"], sources)
    samples, images = read_samples(file, task.sigma, column=column, sheet=sheet, inputs=inputs, side=size)
    check_output(output, [".safetensors"], images)
    if (verdict := learnability(task.sigma, task.names))["conditions"][0]["holds"] is False:
        warn([f"{verdict['summary']} See `mipll check`."])
    samples, held = hold_out(samples, holdout, seed)
    saved = replace(_starting_model(task, samples, start_from, seed), training=asdict(plan))
    model = PerPosition(task.sigma, list(saved.networks))
    try:
        final_loss = fit(model, samples, task.sigma, plan, device)
    except KeyboardInterrupt:
        saved.save(rescue := _unused_name(output))
        note(f"Interrupted. To go on from the weights so far, add --start-from {rescue}")
        raise
    accuracies = [partial_accuracy(model, part, task.sigma) for part in (samples, held)]
    saved.save(output)
    note(f"wrote {output}")
    if as_json:
        result: dict[str, Any] = {
            "architecture": saved.architecture,
            "input_shape": saved.input_shape,
            "training": saved.training,
        }
        result |= {"samples": len(samples), "loss": round(final_loss, 6), "partial_accuracy": accuracies[0]}
        return print_json(result | {"held_out_samples": len(held), "held_out_partial_accuracy": accuracies[1]})
    say(f"Trained a {saved.architecture} on {len(samples):,} samples for {epochs} epochs, to loss {final_loss:.4f}.")
    held_out = f", and for {accuracies[1]:.1%} of the {len(held):,} held out" if len(held) else ""
    say(f"It gets σ right for {accuracies[0]:.1%} of them{held_out}.")
    say("Single classes can be far worse than that: see `mipll audit`.")


def _starting_model(task: "Task", samples: "WeakSamples", start_from: Path | None, seed: int) -> "SavedModel":
    import torch

    from mipll.models.general import Perceptron
    from mipll.models.saved import SavedModel

    shape = tuple(samples.images.shape[1:])
    torch.manual_seed(seed)
    if start_from:
        saved = SavedModel.load(start_from)
        if (saved.input_shape, saved.names) != (shape, task.names):
            raise ValueError(
                f"{start_from} reads inputs of shape {list(saved.input_shape)} as the classes {saved.names}, "
                f"but here they are {list(shape)} and {task.names}"
            )
        return saved
    saved, owners = SavedModel.untrained(shape, task.names), torch.tensor(task.sigma.classifiers)
    for owner, network in enumerate(saved.networks):
        if isinstance(network, Perceptron):
            network.standardise(samples.images[samples.index[:, owners == owner].flatten()])
    return saved


def _unused_name(output: Path) -> Path:
    while (output := output.with_suffix(".interrupted.safetensors")).exists():
        pass
    return output
