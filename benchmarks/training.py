"""Images a second through the trainer, beside a bare supervised loop, on one CPU thread.

All loops run in turn over several rounds, and the median counts. It writes results/benchmarks/training.csv.
`gpu.py` times the same loops on a GPU.
"""

import statistics
import time
from collections.abc import Callable

import pandas as pd
import torch
from torch import nn
from torch.nn import functional

from mipll import tasks
from mipll.datasets import WeakSamples
from mipll.files import project_root, write_text
from mipll.models import LeNet, PerPosition
from mipll.training import Schedule, WeakObjective, fused, train
from mipll.training.stacking import train_stacked

SIGMA, SAMPLES, BATCH = tasks.max_of(3), 3008, 64
EPOCHS, STACK, ROUNDS = {"cpu": 1, "cuda": 10}, {"cpu": 3, "cuda": 64}, {"cpu": 7, "cuda": 3}


def bare(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> int:
    """Each loop returns the number of runs that it trained."""
    optimizer = torch.optim.Adam(network.to(images.device).parameters(), fused=True)
    with fused(network):
        for _ in range(EPOCHS[images.device.type]):
            for rows in torch.randperm(len(images), device=images.device).split(BATCH * SIGMA.arity):
                optimizer.zero_grad()
                functional.cross_entropy(network(images[rows]), labels[rows]).backward()
                optimizer.step()
    return 1


def stock_lenet() -> nn.Module:
    network = LeNet()
    first, second = network.features[0].children()
    layers = (first, nn.MaxPool2d(2), nn.ReLU(), second, nn.MaxPool2d(2), nn.ReLU(), nn.Flatten())
    network.features[0] = nn.Sequential(*layers).to(memory_format=torch.channels_last)
    return network


def weak(samples: WeakSamples, runs: int, capture: bool = False) -> int:
    models = [PerPosition(SIGMA, [LeNet()]) for _ in range(runs)]
    device = samples.images.device
    common = (WeakObjective(SIGMA), Schedule(epochs=EPOCHS[device.type], batch_size=BATCH))
    if runs == 1:
        train(models[0], samples, *common, progress=False, device=device, capture=capture)
    else:
        train_stacked(models, [samples] * runs, *common, seeds=range(runs), evaluate=lambda _: {}, device=device)
    return runs


def speed(loop: Callable[[], int], device: torch.device) -> float:
    started = time.perf_counter()
    runs = loop()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return runs * EPOCHS[device.type] * SAMPLES * SIGMA.arity / (time.perf_counter() - started)


def measure(device: torch.device) -> pd.DataFrame:
    torch.manual_seed(0)
    pixels = torch.randint(256, (SAMPLES * SIGMA.arity, 1, 28, 28), dtype=torch.uint8, device=device)
    images, labels = pixels / 255, torch.randint(10, (len(pixels),), device=device)
    samples = WeakSamples(pixels, torch.arange(len(pixels)).view(SAMPLES, -1), SIGMA.apply(labels.view(SAMPLES, -1)))
    loops = {
        "bare supervised loop": lambda: bare(LeNet(), images, labels),
        "trainer, exact loss on MAX-3": lambda: weak(samples, 1),
        f"trainer, {STACK[device.type]} runs stacked": lambda: weak(samples, STACK[device.type]),
        "bare loop, stock convolutions": lambda: bare(stock_lenet(), images, labels),
    }
    if device.type == "cuda":
        loops["trainer, replayed"] = lambda: weak(samples, 1, capture=True)
    # The first round warms up.
    rounds = [{name: speed(loop, device) for name, loop in loops.items()} for _ in range(ROUNDS[device.type] + 1)][1:]
    return pd.DataFrame(
        {
            "loop": name,
            "device": device.type,
            "images_per_second": round(statistics.median(each[name] for each in rounds)),
            "share_of_bare": round(statistics.median(each[name] / each["bare supervised loop"] for each in rounds), 2),
        }
        for name in loops
    )


def main() -> None:
    torch.set_num_threads(1)
    table = measure(torch.device("cpu"))
    print(table.to_string(index=False))
    write_text(project_root() / "results" / "benchmarks" / "training.csv", table.to_csv(index=False))


if __name__ == "__main__":
    main()
