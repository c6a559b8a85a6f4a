"""Text as topics of its own words, for where no pretrained network is wanted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize

NAME = "tfidf"  # as the name of a backbone
MAX_WORDS = 10_000
MAX_TOPICS = 128
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff"  # scripts that put no spaces between words


@dataclass(frozen=True, eq=False)
class Topics:
    """TF-IDF weights of words, or with `characters` of single characters and pairs, and their [words, topics] axes."""

    words: Sequence[str]
    weights: np.ndarray
    axes: np.ndarray
    characters: bool = False

    @staticmethod
    def learned(texts: Sequence[str], seed: int) -> "Topics":
        characters = 2 * sum(bool(re.search(f"[{UNSPACED}]", text)) for text in texts) > len(texts)
        words = TfidfVectorizer(sublinear_tf=True, min_df=2, max_features=MAX_WORDS, **_splitting(characters))
        weights = words.fit_transform(texts)
        count = max(min(MAX_TOPICS, max(len(texts) // 20, 2), min(weights.shape) - 1), 1)
        axes = TruncatedSVD(count, random_state=seed).fit(weights).components_.T
        # The text as a whole weighs as much as eight numeric columns.
        axes = axes * np.sqrt(8 / max((weights @ axes).var(0).sum(), 1e-12))
        return Topics(words.get_feature_names_out().tolist(), words.idf_, axes, characters)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        counts = CountVectorizer(vocabulary=self.words, dtype=float, **_splitting(self.characters)).transform(texts)
        counts.data = (1 + np.log(counts.data)) * self.weights[counts.indices]
        return normalize(counts) @ self.axes


def _splitting(characters: bool) -> dict[str, Any]:
    return {"analyzer": "char", "ngram_range": (1, 2)} if characters else {}
