"""Time the exact loss and its gradient beside its peers, at batch 64 on one thread. Run it with `make bench`.

Each system lives in its own process, where it has a minute to compile and give its first result, and 8 GB. Its values
and gradients must agree with ours. The systems are then timed in turn, over several rounds, and the median counts.
It writes results/benchmarks/loss.csv.
"""

import argparse
import io
import multiprocessing
import operator
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from fnmatch import fnmatch
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import peers
import torch
from torch import Tensor
from training import stock_lenet

from mipll import Transition, semantic_loss, tasks
from mipll.files import project_root, write_text
from mipll.models import LeNet
from mipll.training import fused

BATCH, ROUNDS, SECONDS_PER_ROUND = 64, 5, 0.1
TIME_LIMIT, MEMORY_LIMIT = 60, 8 * 2**30
UNTIL_EXIT = ExitStack()


class Case(NamedTuple):
    family: str
    build: Callable[[], Transition]
    combine: Callable[[int, int], int] | None = None
    with_peers: bool = True


def random_table() -> Transition:
    return Transition.from_table(np.random.default_rng(0).integers(50, size=(10,) * 4))


CASES = {
    **{f"SUM-{m}": Case("sum", partial(tasks.sum_of, m), operator.add) for m in (2, 4, 16, 64, 256, 1024)},
    **{f"MAX-{m}": Case("max", partial(tasks.max_of, m), max) for m in (3, 5)},
    "HWF-7": Case("hwf", partial(tasks.formula_of, 7)),
    "table-4": Case("table", random_table),
    **{f"addition-{n}": Case("addition", partial(tasks.addition_of, n)) for n in (1, 4, 15, 100, 500)},
    # Ten times the usual sizes, to show how the cost grows.
    "SUM-640": Case("sum", partial(tasks.sum_of, 640), with_peers=False),
    "MAX-50": Case("max", partial(tasks.max_of, 50), with_peers=False),
    "addition-1000": Case("addition", partial(tasks.addition_of, 1000), with_peers=False),
}


def lenet_step(sigma: Transition, targets: Tensor, build: Callable[[], torch.nn.Module] = LeNet) -> peers.Loss:
    """A supervised training step on the batch's images, to which the loss's time is compared."""
    network, images = build(), torch.rand(BATCH * sigma.arity, 1, 28, 28)
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    UNTIL_EXIT.enter_context(fused(network))

    def step(logits: Tensor) -> Tensor:
        optimizer.step()
        optimizer.zero_grad()
        return -network(images).log_softmax(1)[:, 0] + logits[0, 0, 0]

    return step


def systems(case: Case, sigma: Transition) -> dict[str, Callable[..., peers.Loss]]:
    chosen = {"mipll": lambda _, targets: peers.ours(case.build(), targets), "cross-entropy": peers.cross_entropy}
    if sigma.arity <= 5:
        chosen |= {"LeNet step": lenet_step, "stock LeNet step": partial(lenet_step, build=stock_lenet)}
    if case.with_peers:
        chosen |= {"KLay (chain)": peers.klay_chain, "DeepProbLog": peers.deepproblog}
        if case.combine and sigma.arity > 3:
            chosen["KLay (tree)"] = partial(peers.klay_tree, combine=case.combine)
    return chosen


def serve(pipe: Connection, build: Callable[[], peers.Loss], logits: Tensor) -> None:
    """Send the first result, then a time per call whenever asked."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT, MEMORY_LIMIT))
    resource.setrlimit(resource.RLIMIT_CPU, (TIME_LIMIT, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdout = io.StringIO()  # DeepProbLog prints as it works
    warnings.filterwarnings("ignore", module="deepproblog")
    touch_libraries()
    before, started = peak_megabytes(), time.process_time()

    def call() -> tuple[np.ndarray, np.ndarray]:
        logits.grad = None
        losses = loss(logits)
        losses.sum().backward()
        return losses.detach().numpy(), logits.grad.numpy()

    try:
        loss = build()
        result = call()
    except Exception as error:
        if isinstance(error, MemoryError) or "allocate memory" in str(error):
            return
        pipe.send((error, {}))
        raise
    resource.setrlimit(resource.RLIMIT_CPU, (resource.RLIM_INFINITY,) * 2)
    pipe.send((result, {"compile_seconds": time.process_time() - started, "peak_megabytes": peak_megabytes() - before}))
    while pipe.recv():
        calls, started = 0, time.process_time()
        while time.process_time() - started < SECONDS_PER_ROUND:
            call()
            calls += 1
        pipe.send((time.process_time() - started) / calls)


def touch_libraries() -> None:
    """Load what any call needs, so that it counts towards no system's compile time or memory."""
    for sigma in (tasks.sum_of(4), tasks.max_of(4)):
        semantic_loss(torch.zeros(1, 4, 10, requires_grad=True).softmax(2), sigma.encode([0]), sigma).sum().backward()


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def batch_of(case: Case, sigma: Transition) -> tuple[Tensor, Tensor]:
    """Return random logits, and the targets of random labels."""
    torch.manual_seed(0)
    logits = torch.randn(BATCH, sigma.arity, sigma.classes[0], requires_grad=True)
    if case.family == "hwf":  # nearly all strings of symbols are no formula
        targets = torch.multinomial(torch.tensor([*sigma.counts().values()]).double(), BATCH, replacement=True)
        return logits, sigma.encode(sigma.values)[targets]
    return logits, sigma.apply(torch.randint(sigma.classes[0], (BATCH, sigma.arity)))


def measure(name: str, case: Case, too_large: set[tuple[str, str]]) -> list[dict[str, Any]]:
    sigma = case.build()
    logits, targets = batch_of(case, sigma)
    rows, pipes, results = {}, {}, {}
    for system, build in systems(case, sigma).items():
        rows[system] = {"case": name, "edges": peers.diagram_of(sigma).edges, "system": system, "status": "over limit"}
        if (case.family, system) not in too_large:
            pipes[system], theirs = multiprocessing.Pipe()
            arguments = (theirs, partial(build, sigma, targets), logits)
            multiprocessing.get_context("fork").Process(target=serve, args=arguments, daemon=True).start()
            theirs.close()
    for system, pipe in list(pipes.items()):
        try:
            results[system], costs = pipe.recv()
            if isinstance(results[system], Exception):
                raise RuntimeError(f"{system} failed on {name}") from results[system]
            rows[system] |= costs | {"status": "ok"}
        except EOFError:
            too_large.add((case.family, system))
            del pipes[system]
    for system in results.keys() - {"cross-entropy", "LeNet step", "stock LeNet step"}:
        torch.testing.assert_close(
            results[system], results["mipll"], rtol=1e-3, atol=2e-3, msg=lambda text: text + name
        )
    times = {system: [] for system in pipes}
    for _ in range(ROUNDS):
        for system, pipe in pipes.items():
            pipe.send(True)
            times[system].append(pipe.recv())
    for system, pipe in pipes.items():
        pipe.send(False)
        rows[system]["milliseconds"] = 1000 * statistics.median(times[system])
    return list(rows.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", help="print only the cases that match this pattern, and write nothing")
    pattern = parser.parse_args().cases
    torch.set_num_threads(1)
    touch_libraries()
    rows, too_large = [], set()
    for name, case in CASES.items():
        if fnmatch(name, pattern or "*"):
            measured = measure(name, case, too_large)
            print(pd.DataFrame(measured).round(3).to_string(index=False), flush=True)
            rows += measured
    if not pattern:
        table = pd.DataFrame(rows).to_csv(index=False, float_format="%.4g")
        write_text(project_root() / "results" / "benchmarks" / "loss.csv", table)


if __name__ == "__main__":
    main()
