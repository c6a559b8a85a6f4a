"""From a story's text to a chain of people, with a passage for each link. It looks only at the names."""

import itertools
import re
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from mipll.experiments.readers.clutrr import Story

NAME = re.compile(r"\[([^\]]+)\]")
_BOUNDARY = re.compile(r"(?<=[.!?])\s+|(?<=\])\s+(?=\[)")  # A sentence that ends in a name may lack its full stop.
# In units of a link within one sentence. Sentences come in any order, so one across two of them is a last resort.
_ACROSS_SENTENCES = 10


class Passage(NamedTuple):
    """Sentences that should say what `second` is of `first`."""

    first: str
    second: str
    sentences: tuple[str, ...]


def whole_story(story: Story) -> list[Passage]:
    """Return the story as one passage about the two people that its question names."""
    return [Passage(story.first, story.last, tuple(_BOUNDARY.split(story.text.strip())))]


def chain(story: Story) -> list[Passage]:
    """Return the shortest chain between the question's two people, where a link joins people who are named together.

    >>> story = Story("[Cy] took [Bo] out. She is his aunt. [Al] is [Bo]'s dad.", "Cy", "Al", "grandfather", 2)
    >>> for passage in chain(story):
    ...     print(*passage)
    Cy Bo ('[Cy] took [Bo] out.', 'She is his aunt.')
    Bo Al ('She is his aunt.', "[Al] is [Bo]'s dad.")
    """
    sentences = whole_story(story)[0].sentences
    named = [set(NAME.findall(sentence)) for sentence in sentences]
    people = sorted(set().union(*named))
    if story.first not in people or story.last not in people:
        return whole_story(story)
    peopled = [place for place, names in enumerate(named) if names]
    costs = np.full((len(people), len(people)), np.inf)
    spans: dict[frozenset[str], list[tuple[int, int]]] = {}
    for start, end in [*zip(peopled, peopled, strict=True), *itertools.pairwise(peopled)]:
        # A sentence with one name is likely to lean on its neighbour, as in "Her name is [Bo]."
        cost = 1 if start == end else _ACROSS_SENTENCES * min(len(named[start]), 2) * min(len(named[end]), 2)
        for pair in itertools.product(named[start], named[end]):
            one, other = sorted(map(people.index, pair))
            if cost < costs[one, other]:
                costs[one, other], spans[frozenset(pair)] = cost, []
            if cost == costs[one, other]:
                spans[frozenset(pair)].append((start, end))
    _, towards = dijkstra(costs, directed=False, indices=people.index(story.last), return_predecessors=True)
    path = [story.first]
    while path[-1] != story.last:
        path.append(people[towards[people.index(path[-1])]])

    def passage(first: str, second: str) -> Passage:
        pair, kept = frozenset((first, second)), set[int]()
        for start, end in spans[pair]:
            while start > 0 and named[start - 1] <= pair:
                start -= 1
            while end + 1 < len(named) and named[end + 1] <= pair:
                end += 1
            kept.update(range(start, end + 1))
        return Passage(first, second, tuple(sentences[place] for place in sorted(kept)))

    return list(itertools.starmap(passage, itertools.pairwise(path)))
