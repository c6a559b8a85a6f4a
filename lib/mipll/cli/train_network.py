"""`mipll train` on a row for each sample, which trains a network."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mipll.cli.output import (
    check_output,
    print_json,
    require_free,
    say,
    warn_all,
)
from mipll.datasets.splits import hold_out
from mipll.diagnostics import learnability
from mipll.diagnostics.verdict import judge_network
from mipll.io.bag_files import Source
from mipll.io.known import with_known_inputs
from mipll.io.samples import read_samples
from mipll.io.sigma import load_task
from mipll.models import PerPosition
from mipll.models.saved import SavedModel
from mipll.notices import note, warn
from mipll.training.checkpoints import checkpointed
from mipll.training.plans import Plan, fit, new_model


def train_network(
    source: Source,
    output: Path,
    plan: Plan,
    start_from: Path | None,
    *,
    may_replace: bool,
    known: list[Path],
    inputs: str | None,
    size: int | None,
    backbone: str | None,
    holdout: float | None,
    device: str | None,
    as_json: bool,
) -> None:
    task = load_task(source.sigma, source.classes, source.names, source.classifiers)
    earlier = SavedModel.load(start_from) if start_from else None
    require_free(output, may_replace)
    reading: dict[str, Any] = {"column": source.column, "sheet": source.sheet, "inputs": inputs}
    data = read_samples(source.file, task, earlier, side=size, backbone=backbone, **reading)
    check_output(output, [output.suffix.lower()], data.files)
    samples = with_known_inputs(data, task, known)[0]
    if (verdict := learnability(task.sigma, task.names))["conditions"][0]["holds"] is False:
        warn(f"{verdict['summary']} See `mipll check`.")
    shape = tuple(data.samples.images.shape[1:])
    if earlier and (earlier.input_shape, earlier.names) != (shape, task.names):
        raise ValueError(
            f"{start_from} reads inputs of shape {list(earlier.input_shape)} as the classes {earlier.names}, "
            f"but here they are {list(shape)} and {task.names}"
        )
    split = hold_out(samples, 0.1 if holdout is None else holdout, plan.seed, earlier.training if earlier else None)
    saved = earlier or new_model(split.kept, task.sigma, task.names, plan.seed)
    saved = replace(
        saved, training=asdict(plan) | {"split": split.record}, pixel_ranges=data.pixel_ranges, photos=data.photos
    )
    model = PerPosition(task.sigma, list(saved.networks))
    with checkpointed(saved, output) as after_step:
        final_loss = fit(model, split.kept, task.sigma, plan, device, after_step)
        require_free(output, may_replace)  # Another run may have ended meanwhile.
        saved.save(output)
    note(f"wrote {output}")
    result: dict[str, Any] = {"architecture": saved.architecture, "input_shape": shape, "training": asdict(plan)}
    result |= {
        "samples": len(split.kept),
        "loss": round(final_loss, 6),
        **judge_network(model, split, task.sigma, task.names),
    }
    if as_json:
        print_json(result)
    else:
        _print_result(result, split.reason)
    warn_all(result["warnings"])


def _print_result(result: dict[str, Any], none_held_because: str) -> None:
    say(
        f"Trained a {result['architecture']} on {result['samples']:,} samples for {result['training']['epochs']} "
        f"epochs, to a loss of {result['loss']:.4f}. "
        f"It gets σ's result right for {result['partial_accuracy']:.1%} of them."
    )
    if held := result["held_out_samples"]:
        say(
            f"On {held:,} held-out samples, which share no input with the training samples, "
            f"it gets {result['held_out_partial_accuracy']:.1%} right."
        )
    else:
        reason = f", because {none_held_because}" if none_held_because else ""
        say(f"There is no held-out score{reason}. On new data the model can be far worse.")
    for line in result["shortcuts"]["notes"]:
        say(line)
    say("Some classes can be much less accurate than this. `mipll audit` shows which are at risk.")
