"""The probabilistic facts of a scene that one query needs."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from mipll.datasets.scenes import UNKNOWN
from mipll.validation import with_doubles
from mipll.vqa.facts import ROUNDING, Facts, Propagation
from mipll.vqa.knowledge import Knowledge
from mipll.vqa.query import Hop, Junction, Query, Selection

Fact = tuple[str | int, ...]
Choice = dict[Fact, float]

# A beam keeps this many times its width in candidate answers.
_CANDIDATES_PER_BEAM = 2


class Grounding:
    """Which facts of a scene a query reads, found from the answers backwards.

    With a `beam`, only the most promising are kept. The rules are monotone, so that can only lower a probability.
    """

    @torch.no_grad()
    def __init__(self, query: Query, facts: Facts, knowledge: Knowledge, *, beam: int | None = None) -> None:
        self._query, self._facts, self._knowledge, self._beam = query, facts, knowledge, beam
        self._estimate = Propagation([query], facts, knowledge)
        self._named: set[int] = set()
        self._attributes: set[tuple[int, int]] = set()
        self._relations: dict[tuple[int, int], set[int]] = defaultdict(set)
        self.candidates = list(range(len(facts.names)))
        if beam is not None:
            promise = self._estimate.of(query.tree)
            self.candidates = promise.topk(min(_CANDIDATES_PER_BEAM * beam, len(promise))).indices.tolist()
        self._visit(query.tree, self.candidates)

    def _visit(self, selection: Selection, objects: Iterable[int]) -> None:
        ontology, objects = self._knowledge.ontology, sorted(objects)
        if selection.concepts:
            self._named.update(objects)
        for attribute in {*map(ontology.attributes.index, selection.attributes)} - {UNKNOWN}:
            self._attributes.update((index, attribute) for index in objects)
        match selection.source:
            case Junction(left, right):
                self._visit(left, objects)
                self._visit(right, objects)
            case Hop(start, relation, reverse) as hop:
                promise = self._estimate.edges(hop)[:, objects]
                if self._beam is not None:
                    promise = promise * self._estimate.of(start)[:, None]
                    best = promise.topk(min(self._beam, len(promise)), dim=0)
                    promise = torch.zeros_like(promise).scatter(0, best.indices, best.values)
                edges = [(origin, objects[column]) for origin, column in promise.nonzero().tolist()]
                for origin, end in edges:
                    self._relations[(end, origin) if reverse else (origin, end)].add(ontology.relations.index(relation))
                self._visit(start, {origin for origin, _ in edges})

    def choices(self, *, exclusive_names: bool = True, merge_names: bool = False) -> list[Choice]:
        """Return the facts, grouped into exclusive choices.

        With `merge_names`, one name stands for all that the query cannot tell from it, and carries their mass.
        That changes no answer, and turns 500 alternatives into two or three.
        """
        ontology = self._knowledge.ontology
        names, attributes, relations = (
            part.detach().cpu().numpy() for part in (self._facts.names, self._facts.attributes, self._facts.relations)
        )
        groups = self._name_groups(merge_names)
        masses = {name: names[:, group].sum(1, dtype=float) for name, group in groups.items()}

        choices: list[Choice] = []
        for index in sorted(self._named):
            labels: Choice = {("label", index, name): mass[index] for name, mass in masses.items()}
            choices += [labels] if exclusive_names else [{fact: weight} for fact, weight in labels.items()]
        for index, attribute in sorted(self._attributes):
            choices.append({("attribute", index, ontology.attributes.classes[attribute]): attributes[index, attribute]})
        for pair, kinds in sorted(self._relations.items()):
            choices.append(
                {("relation", *pair, ontology.relations.classes[k]): relations[pair][k] for k in sorted(kinds)}
            )
        return [_without_rounding_excess(choice) for choice in choices if choice]

    def probabilities(self, inputs: Iterable[Fact]) -> Tensor:
        """Return the probabilities of facts with merged names, as a float64 tensor that passes on gradients."""
        ontology, facts, groups = self._knowledge.ontology, self._facts, self._name_groups(True)
        names, attributes, relations = map(with_doubles, (facts.names, facts.attributes, facts.relations))
        members = torch.zeros(len(ontology.names), len(groups), dtype=torch.float64, device=names.device)
        for column, group in enumerate(groups.values()):
            members[group, column] = 1
        sources: dict[str, tuple[Tensor, Callable[[str], int]]] = {
            "label": (names.double() @ members, list(groups).index),
            "attribute": (attributes, ontology.attributes.index),
            "relation": (relations, ontology.relations.index),
        }
        values = [
            sources[str(kind)][0][(*map(int, objects), sources[str(kind)][1](str(word)))].double()
            for kind, *objects, word in inputs
        ]
        return torch.stack(values) if values else members.new_zeros(0)

    def _name_groups(self, merge: bool) -> dict[str, list[int]]:
        """Return the classes that each name stands for, leaving out those that the query does not ask for."""
        concepts = [concept for part in self._query.tree.walk() for concept in part.concepts]
        groups: dict[object, list[int]] = defaultdict(list)
        if concepts:
            signatures = np.stack([self._knowledge.names_with([concept]) for concept in concepts], axis=1)
            for name in np.flatnonzero(signatures.any(axis=1)).tolist():
                groups[signatures[name].tobytes() if merge else name].append(name)
        return {self._knowledge.ontology.names.classes[group[0]]: group for group in groups.values()}


def _without_rounding_excess(choice: Choice) -> Choice:
    """A float32 softmax can sum to just over 1."""
    total = sum(map(float, choice.values()))
    return {fact: float(weight) / (total if 1 < total < 1 + ROUNDING else 1) for fact, weight in choice.items()}
