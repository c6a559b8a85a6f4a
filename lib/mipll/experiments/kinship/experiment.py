"""Learn the relations that a text states from a story's answer alone, on CLUTRR, and measure accuracy by hops."""

import time
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from mipll.datasets import data_folder
from mipll.experiments.cache import Cache
from mipll.experiments.kinship import passages
from mipll.experiments.kinship.networks import AnswerObjective, DatalogReasoner, EndToEnd, PassageEncoder
from mipll.experiments.kinship.tokens import ChainSamples, encode
from mipll.experiments.readers import clutrr
from mipll.experiments.readers.clutrr import Story
from mipll.models.backbones import TEXT_BACKBONE
from mipll.records import Outcome
from mipll.tasks.kinship import RELATIONS
from mipll.training import Schedule, train
from mipll.validation import as_count, check_choice

SYSTEMS = {
    "datalog": (passages.chain, DatalogReasoner),
    "chain": (passages.chain, EndToEnd),
    "story": (passages.whole_story, EndToEnd),
}
_HELD_OUT_WORDINGS = 16  # one in so many


@dataclass(frozen=True, kw_only=True)
class Settings(Schedule):
    """A `Schedule` whose batches count stories, and:

    Attributes:
        system: datalog; chain, which has the same passages and no rules; or story, which reads the whole text at once.
        split: What to measure on: test, or validation, which holds out training stories to choose settings by.
        layers: How many of the frozen backbone's layers read a sentence.
        width: Of the trained LSTM, in each direction.
    """

    seed: int
    system: str
    split: str = "test"
    backbone: str = TEXT_BACKBONE
    layers: int = 3
    width: int = 64
    dropout: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in (("system", SYSTEMS), ("split", ("validation", "test"))):
            check_choice(getattr(self, name), choices, name)
        as_count(self.layers, "layers")
        as_count(self.width, "width")


def data_checksum(settings: Settings) -> str:
    return clutrr.CHECKSUM


def run(settings: Settings, cache: Cache) -> Outcome:
    """Measure a `history`, whose `by_hops` counts the `stories` and the `right` answers.

    `cpu_seconds` covers training and the backbone's one pass, whether or not this run found that in the cache.
    """
    training, measured = clutrr.load(data_folder() / "clutrr")
    sentences = sorted(
        {sentence for story in training + measured for sentence in passages.whole_story(story)[0].sentences}
    )
    key = [clutrr.CHECKSUM, settings.backbone, settings.layers]
    encoded = cache.get(key, lambda: encode(sentences, settings.backbone, settings.layers))
    if settings.split == "validation":
        training, measured = hold_out(training)
    cut, network = SYSTEMS[settings.system]

    def samples(stories: Sequence[Story]) -> ChainSamples:
        return ChainSamples.of([*map(cut, stories)], [RELATIONS.index(story.answer) for story in stories], encoded)

    held_out, hops = samples(measured), torch.tensor([story.hops for story in measured])

    def evaluate(model: nn.Module) -> dict[str, Any]:
        moved = held_out.to(next(model.parameters()).device)
        batches = map(moved.take, torch.arange(len(moved)).split(settings.batch_size))
        right = torch.cat([model(batch).argmax(dim=1) == batch.answers for batch in batches]).cpu()
        rows = [{"hops": n, "stories": (hops == n).sum(), "right": right[hops == n].sum()} for n in hops.unique()]
        return {"accuracy": right.double().mean(), "by_hops": rows}

    torch.manual_seed(settings.seed)  # Loading the backbone may have drawn random numbers.
    model = network(PassageEncoder(encoded["features"].shape[1], settings.width, settings.dropout))
    started = time.process_time()
    history = train(model, samples(training), AnswerObjective(), settings, seed=settings.seed, evaluate=evaluate)
    seconds = time.process_time() - started + encoded["seconds"]
    return Outcome({"history": history, "training_stories": len(training), "cpu_seconds": seconds}, clutrr.CHECKSUM)


def hold_out(stories: Sequence[Story]) -> tuple[list[Story], list[Story]]:
    """Split stories so that each held-out one has a sentence that no other has, whatever the names in it.

    Stories reuse their wordings, so a random split would reward learning those by heart.
    """

    def is_held_out(story: Story) -> bool:
        wordings = (passages.NAME.sub("[]", sentence) for sentence in passages.whole_story(story)[0].sentences)
        return any(zlib.crc32(wording.encode()) % _HELD_OUT_WORDINGS == 0 for wording in wordings if "[]" in wording)

    return [story for story in stories if not is_held_out(story)], [*filter(is_held_out, stories)]
