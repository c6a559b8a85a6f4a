"""Check a GPU host: run the CUDA tests, compare every loss with the CPU's, and time the loss and the trainer.

It needs no data and no installation: PYTHONPATH=lib python benchmarks/gpu.py, which `make gpu-check` runs. KLay is
timed too if it can be imported. It writes results/benchmarks/gpu.csv as it goes, and fails if a test or a loss does.
"""

import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import peers
import torch
import training
from loss import CASES, batch_of
from torch import Tensor

from mipll import losses
from mipll.files import project_root, write_text
from mipll.training.devices import as_device

TESTS = [f"tests/{folder}" for folder in ("gpu", "losses", "training", "transitions")]
COMPARED = ("SUM-2", "SUM-16", "MAX-5", "table-4", "addition-4")
TIMED = ("SUM-2", "SUM-4", "SUM-16", "SUM-64", "SUM-256", "SUM-1024", "MAX-3", "MAX-5", "HWF-7", "addition-100")
BESIDE_KLAY = ("SUM-2", "SUM-4", "SUM-16", "SUM-64", "MAX-3", "MAX-5")  # the others take it minutes to compile
TOLERANCE, ROUNDS, SECONDS_PER_ROUND = 1e-6, 5, 0.03

Row = tuple[str, str, float, str]  # the case, the system, a value and its unit


def tests() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.xml"
        options = ["-q", "-m", "cuda", "-p", "no:cacheprovider", "--tb=short", f"--junitxml={report}"]
        subprocess.run([sys.executable, "-m", "pytest", *options, *TESTS], cwd=project_root(), timeout=300)
        counts = ElementTree.parse(report).getroot()[0].attrib
    failed = int(counts["failures"]) + int(counts["errors"])
    yield "CUDA tests", "passed", int(counts["tests"]) - int(counts["skipped"]) - failed, "tests"
    yield "CUDA tests", "failed", failed, "tests"


def agreement() -> Iterator[Row]:
    """Yield each loss's largest difference from the CPU in a value or a gradient, relative to the largest of those."""
    every = {name: getattr(losses, name) for name in losses.__all__}
    every |= {"annealed_em_loss": partial(losses.annealed_em_loss, progress=0.5)}
    every |= {"semantic_loss, top 3": partial(losses.semantic_loss, top_k=3)}
    for case in COMPARED:
        sigma = CASES[case].build()
        logits, targets = batch_of(CASES[case], sigma)
        # Half are nearly right: the fuzzy losses are flat on the others, and the argmax losses on those.
        best = sigma.best_proofs(logits.detach(), targets).labels[:, 0]
        logits = logits.detach().double()
        logits[::2] += 7 * torch.nn.functional.one_hot(best[::2], logits.shape[2])
        for name, loss in every.items():
            if name != "top1_bce_loss" or "addition" not in case:  # which has too many results to list
                found, expected = (
                    torch.cat([each.flatten().cpu() for each in solved(partial(loss, sigma=sigma), *pair)])
                    for pair in ((logits.cuda(), targets.cuda()), (logits, targets))
                )
                yield case, name, ((found - expected).abs().max() / expected.abs().max()).item(), "relative error"


def solved(loss: Callable[..., Tensor], logits: Tensor, *targets: Tensor) -> tuple[Tensor, Tensor]:
    logits = logits.detach().requires_grad_()
    values = loss(logits, *targets)
    return values.detach(), torch.autograd.grad(values.sum(), logits)[0]


def loss_times(name: str) -> Iterator[Row]:
    case, sigma = CASES[name], CASES[name].build()
    logits, targets = batch_of(case, sigma)
    builders = {"mipll": peers.ours, "cross-entropy": peers.cross_entropy}
    if name in BESIDE_KLAY and find_spec("klay"):
        builders |= {
            "KLay (chain)": peers.klay_chain,
            "KLay (tree)": partial(peers.klay_tree, combine=case.combine),
        }
    calls = {each: partial(solved, build(sigma, targets.cuda()), logits.cuda()) for each, build in builders.items()}
    for system in builders.keys() - {"cross-entropy"}:
        torch.testing.assert_close(calls[system](), calls["mipll"](), rtol=1e-3, atol=2e-3)
    calls["mipll, replayed"] = replayed(calls["mipll"])
    calls["mipll, one CPU thread"] = partial(solved, peers.ours(sigma, targets), logits)
    rounds = [{system: seconds(call) for system, call in calls.items()} for _ in range(ROUNDS + 1)][1:]
    for system in calls:
        yield name, system, 1000 * statistics.median(each[system] for each in rounds), "milliseconds"


def replayed(call: Callable[[], object]) -> Callable[[], None]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return graph.replay


def seconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    calls, started = 0, time.perf_counter()
    while time.perf_counter() - started < SECONDS_PER_ROUND:
        call()
        torch.cuda.synchronize()
        calls += 1
    return (time.perf_counter() - started) / calls


def training_speeds() -> Iterator[Row]:
    for row in training.measure(torch.device("cuda")).itertuples():
        yield "LeNet on MAX-3", row.loop, row.images_per_second, "images per second"


def main() -> None:
    try:
        as_device("cuda")
    except ValueError as error:
        sys.exit(f"error: {error}")
    torch.set_num_threads(1)
    rows, begun = [], time.perf_counter()
    parts = {"the tests": tests, "the losses' agreement": agreement, "the trainer's speed": training_speeds}
    parts |= {f"the speed of {name}": partial(loss_times, name) for name in TIMED}
    broken = []
    for name, part in parts.items():
        try:
            rows += part()
        except Exception:  # Time on a GPU is scarce, so the other parts still run.
            traceback.print_exc()
            broken.append(name)
        elapsed = ("the whole check", "mipll", time.perf_counter() - begun, "seconds")
        table = pd.DataFrame([*rows, elapsed], columns=["case", "system", "value", "unit"])
        table = table.assign(card=torch.cuda.get_device_name(), torch=torch.__version__)
        write_text(project_root() / "results/benchmarks/gpu.csv", table.to_csv(index=False, float_format="%.4g"))
        print(f"{name}: done after {elapsed[2]:.0f} s", flush=True)
    errors = table[table["unit"] == "relative error"]
    print(table.drop(errors.index).iloc[:, :4].to_string(index=False))
    print(f"The losses differ from the CPU's by {errors['value'].max(skipna=False):.1e} at most.")
    if broken:
        sys.exit(f"error: could not measure {', '.join(broken)}. See above.")
    passed, failed = table.loc[table["unit"] == "tests", "value"]
    if failed or not passed or not (errors["value"] < TOLERANCE).all():
        sys.exit("error: a CUDA test failed, or a loss disagrees with the CPU's. See above, and gpu.csv.")


if __name__ == "__main__":
    main()
