"""Frozen features of each token of a sentence, and samples that point at them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from tqdm.auto import tqdm

from mipll.experiments.kinship.passages import NAME, Passage
from mipll.extras import needing

ROLES = WORD, FIRST, SECOND, OTHER = range(4)
_BATCH = 128
# CLUTRR's training stories come from a few families, so a real name gives away a generation.
_ALIASES = ("Alex", "Sam", "Jordan", "Taylor", "Casey", "Morgan", "Jamie", "Robin")


@torch.no_grad()
def encode(sentences: Sequence[str], backbone: str, layers: int) -> dict[str, Any]:
    """Read each sentence alone, with its names hidden, through the first layers of a pretrained network.

    Returns:
        `features`, of shape [all tokens, width]; `sentences`, which gives each one's first row and, for each of its
        tokens, the name that it is part of or ""; and the CPU `seconds` that this took.
    """
    with needing("transformers", "vision", "pretrained backbones"):
        from transformers import AutoModel, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(backbone), AutoModel.from_pretrained(backbone).eval()
    network.encoder.layer = network.encoder.layer[:layers]
    started, hidden = time.process_time(), {sentence: _anonymous(sentence) for sentence in sentences}
    ordered = sorted({wording for wording, _ in hidden.values()}, key=lambda wording: (len(wording), wording))
    features, places, row = [], {}, 0
    for start in tqdm(range(0, len(ordered), _BATCH), desc="features", unit="batch", leave=False, disable=None):
        batch = ordered[start : start + _BATCH]
        # Spaces in place of the brackets keep every character where it was.
        tokens = tokenizer([NAME.sub(r" \1 ", text) for text in batch], padding=True, return_tensors="pt")
        features.append(network(**tokens).last_hidden_state[tokens["attention_mask"].bool()].half())
        for text, encoding in zip(batch, tokens.encodings, strict=True):
            names = {place: name[1] for name in NAME.finditer(text) for place in range(*name.span(1))}
            offsets = encoding.offsets[: sum(encoding.attention_mask)]
            places[text] = row, [names.get(offset, "") for offset, _ in offsets]
            row += len(offsets)
    restored = {
        sentence: (places[wording][0], [real.get(alias, "") for alias in places[wording][1]])
        for sentence, (wording, real) in hidden.items()
    }
    return {"features": torch.cat(features), "sentences": restored, "seconds": time.process_time() - started}


def _anonymous(sentence: str) -> tuple[str, dict[str, str]]:
    """Return the sentence with its people renamed in order of appearance, and whom each alias stands for."""
    people = list(dict.fromkeys(NAME.findall(sentence)))
    if len(people) > len(_ALIASES):
        raise ValueError(f"a sentence may name at most {len(_ALIASES)} people: {sentence}")
    wording = NAME.sub(lambda name: f"[{_ALIASES[people.index(name[1])]}]", sentence)
    return wording, dict(zip(_ALIASES, people, strict=False))


class ChainBatch(NamedTuple):
    """Chains, laid end to end.

    Attributes:
        features: [tokens, width], of all their passages.
        roles: [tokens], one of `ROLES`.
        lengths: The tokens of each passage.
        hops: The passages of each chain.
        answers: [chains].
    """

    features: Tensor
    roles: Tensor
    lengths: list[int]
    hops: list[int]
    answers: Tensor


@dataclass(frozen=True)
class ChainSamples:
    """Samples for `training.train`. A chain holds, for each passage, [2, tokens] rows of the features and roles."""

    features: Tensor
    chains: Sequence[Sequence[Tensor]]
    answers: Tensor

    @staticmethod
    def of(chains: Sequence[Sequence[Passage]], answers: Sequence[int], encoded: dict[str, Any]) -> "ChainSamples":
        def tokens(passage: Passage) -> Tensor:
            roles = {"": WORD, passage.first: FIRST, passage.second: SECOND}
            places = (encoded["sentences"][sentence] for sentence in passage.sentences)
            return torch.tensor(
                [(row, roles.get(name, OTHER)) for start, names in places for row, name in enumerate(names, start)]
            ).T

        return ChainSamples(encoded["features"], [[*map(tokens, chain)] for chain in chains], torch.tensor(answers))

    def __len__(self) -> int:
        return len(self.chains)

    def to(self, device: torch.device) -> "ChainSamples":
        return replace(self, features=self.features.to(device), answers=self.answers.to(device))

    def batches(self, batch_size: int, generator: torch.Generator) -> Iterator[ChainBatch]:
        return map(self.take, torch.randperm(len(self), generator=generator).split(batch_size))

    def take(self, chosen: Tensor) -> ChainBatch:
        chains = [self.chains[index] for index in chosen.tolist()]
        passages = [passage for chain in chains for passage in chain]
        rows, roles = torch.cat(passages, dim=1).to(self.features.device)
        lengths = [passage.shape[1] for passage in passages]
        return ChainBatch(self.features[rows].float(), roles, lengths, [*map(len, chains)], self.answers[chosen])
