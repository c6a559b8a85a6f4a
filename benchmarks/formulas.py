"""Time ABLkit and mipll to 99.2% of HWF's test formulas, in turn on one CPU thread. Run it with `make bench-hwf`.

ABLkit has the network and the settings of its own HWF example. It is tested after each segment of 1,000 formulas, off
the clock, and stopped as soon as it reaches the goal. mipll trains for all the epochs of the `formulas` grid, and its
time includes compiling σ. It writes results/benchmarks/formulas.csv after each run, and goes on from there.
"""

import argparse
import contextlib
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from mipll.experiments import formulas
from mipll.experiments.readers import hwf
from mipll.files import project_root, write_text
from mipll.grids import load_grids
from mipll.tasks.formulas import SYMBOLS
from mipll.training import predict

GOAL, SEEDS, SEGMENT = 99.2, (0, 1, 2), 1_000
OUTPUT = project_root() / "results" / "benchmarks" / "formulas.csv"

Measure = Callable[[Tensor], float]  # from the test images' logits to the percentage of formulas


def ours(data: hwf.Formulas, seed: int, measure: Measure) -> dict[str, Any]:
    settings = formulas.Settings(**load_grids(project_root() / "params.yaml")["formulas"].settings, seed=seed)
    started, found = time.process_time(), {}

    def evaluate(network: nn.Module) -> dict[str, Any]:
        found["seconds"] = time.process_time() - started
        return {"accuracy": measure(predict(network, data.symbols.test.images))}

    sigmas = formulas.compile_lengths()
    history = formulas.fit(data.symbols.train, data.train, sigmas, settings, evaluate=evaluate, device="cpu")
    return found | {"accuracy": history[-1]["accuracy"], "formulas_seen": settings.epochs * len(data.train)}


def abduction(data: hwf.Formulas, seed: int, measure: Measure, loops: int) -> dict[str, Any]:
    from ablkit.bridge import SimpleBridge
    from ablkit.learning import ABLModel, BasicNN
    from ablkit.reasoning import KBBase, Reasoner

    class Arithmetic(KBBase):
        def logic_forward(self, symbols: list[str]) -> float | None:
            text = "".join(symbols)
            return eval(text) if text[::2].isdigit() and not text[1::2].strip("+-*/") else None

    class UntimedValidation(SimpleBridge):
        def _maybe_eval(self, *_: Any) -> None:
            """`train` would otherwise read each segment once more, to report on it."""

    torch.manual_seed(seed)
    network, knowledge = ablkits_network(), Arithmetic(list(SYMBOLS))
    loss, optimizer = nn.CrossEntropyLoss(label_smoothing=0.2), torch.optim.Adam(network.parameters(), lr=1e-3)
    learner = ABLModel(BasicNN(network, loss, optimizer, batch_size=128, num_epochs=3))
    bridge = UntimedValidation(learner, Reasoner(knowledge), [])
    train, test = (0.5 - split.images / 255 for split in data.symbols[:2])  # dark ink, centred
    rows = [formula[formula >= 0] for formula in data.train]
    values = [knowledge.logic_forward([SYMBOLS[label] for label in data.symbols.train.labels[row]]) for row in rows]
    images, seconds = [list(train[row]) for row in rows], 0.0
    for seen in range(SEGMENT, loops * len(rows) + 1, SEGMENT):
        part, started = slice((seen - SEGMENT) % len(rows), (seen - 1) % len(rows) + 1), time.process_time()
        bridge.train((images[part], None, values[part]), loops=1)
        seconds += time.process_time() - started
        if (accuracy := measure(predict(network, test))) >= GOAL:
            break
    return {"seconds": seconds, "accuracy": accuracy, "formulas_seen": seen}


def ablkits_network() -> nn.Module:
    """The layers of the example's SymbolNet, which the package does not ship."""
    layers: list[nn.Module] = []
    for before, width, padding in ((1, 32, 0), (32, 64, 2)):
        layers += [nn.Conv2d(before, width, 5, padding=padding), nn.ReLU(), nn.MaxPool2d(2)]
        layers += [nn.BatchNorm2d(width, momentum=0.99, eps=0.001)]
    dense = (nn.Linear(6400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, len(SYMBOLS)))
    return nn.Sequential(*layers, nn.Flatten(), *dense).to(memory_format=torch.channels_last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--system", choices=["ABLkit", "mipll"], help="time only this one")
    parser.add_argument("--loops", type=int, default=3, help="ABLkit's most passes over the formulas (default: 3)")
    arguments = parser.parse_args()
    only, systems = arguments.system, {"ABLkit": partial(abduction, loops=arguments.loops), "mipll": ours}
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    data, sigmas = hwf.load_formulas(), formulas.compile_lengths()

    def measure(logits: Tensor) -> float:
        return round(
            100 * formulas.score(logits.argmax(1), data.symbols.test, data.test, sigmas)["partial_accuracy"], 2
        )

    rows = pd.read_csv(OUTPUT).to_dict("records") if OUTPUT.is_file() else []
    for seed in SEEDS:
        for system, timed in systems.items():
            if only in (None, system) and not any((row["system"], row["seed"]) == (system, seed) for row in rows):
                with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
                    if system == "ABLkit":  # It writes its log under the working folder.
                        stack.enter_context(contextlib.chdir(scratch))
                    rows.append({"system": system, "seed": seed, **timed(data, seed, measure)})
                print(rows[-1], flush=True)
                write_text(OUTPUT, pd.DataFrame(rows).to_csv(index=False, float_format="%.4g"))


if __name__ == "__main__":
    main()
