"""Questions about scenes, and a generator that writes them from scene graphs."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mipll.datasets.scenes import UNKNOWN, Scene, SceneGraph
from mipll.vqa.knowledge import Knowledge
from mipll.vqa.query import Clause, Concept, Query

_MAX_HOPS = 2
_ATTEMPTS_PER_QUERY = 20
_SHORTEST_JUNCTION = 5  # Initial, a clause, Initial, a clause, And.


@dataclass(frozen=True, eq=False)
class Questions:
    """Queries about one scene, and their answers as booleans of shape [queries, objects]."""

    scene: Scene
    queries: tuple[Query, ...]
    answers: Tensor


class QueryGenerator:
    """Writes queries backwards from an object that must be among the answers.

    Each step picks uniformly among the functions that can hold for that object, and then among their arguments.
    A query has at most two relation steps, and its answer is neither empty nor the whole scene.
    """

    def __init__(self, knowledge: Knowledge, seed: int | str) -> None:
        self._knowledge = knowledge
        self._random = random.Random(seed)
        names = knowledge.ontology.names.classes
        self._concepts: list[list[Concept]] = [[] for _ in names]
        for concept, members in knowledge.concepts.items():
            # "thing" tells nothing, and "is a type of" repeats Hypernym_Find.
            if concept != "thing" and concept[0] != "is a type of":
                for name in np.flatnonzero(members):
                    self._concepts[name].append(concept)

    def generate(self, scenes: Sequence[Scene], *, length: int, count: int) -> list[Questions]:
        """Return `count` distinct queries of `length` clauses, spread evenly; fewer if the scenes run out of them."""
        if length < 2:
            raise ValueError(
                f"A generated query has Initial and at least one more clause, so length {length} is too short"
            )
        asked: dict[Scene, dict[Query, np.ndarray]] = {scene: {} for scene in scenes}
        waiting = self._random.sample(list(scenes), len(scenes))
        for scene in waiting:  # A scene that yields a query joins the queue again.
            if count <= 0:
                break
            for _ in range(_ATTEMPTS_PER_QUERY):
                clauses = self._branch(scene.graph, self._random.randrange(len(scene)), length, ())
                if clauses is None or len((query := Query(clauses)).hops) > _MAX_HOPS or query in asked[scene]:
                    continue
                answer = self._knowledge.answer(query, scene.graph)
                if not answer.all():
                    asked[scene][query] = answer
                    waiting.append(scene)
                    count -= 1
                    break
        return [
            Questions(scene, tuple(answers), torch.from_numpy(np.stack(list(answers.values()))))
            for scene, answers in asked.items()
            if answers
        ]

    def _branch(self, graph: SceneGraph, target: int, length: int, used: tuple[str, ...]) -> list[Clause] | None:
        """Return clauses that select the target, with no filter of a `used` function on it; None at a dead end."""
        if length == 1:
            return [Clause("Initial")]
        options = {function: found for function, found in self._options(graph, target).items() if found}
        functions = [function for function in options if function not in used]
        if length >= _SHORTEST_JUNCTION:
            functions += ["And", "Or"]
        if not functions:
            return None
        function = self._random.choice(functions)

        if function in ("And", "Or"):
            other = target if function == "And" else self._random.randrange(len(graph.names))
            split = self._random.randint(2, length - 3)
            left, right = self._branch(graph, target, split, used), self._branch(graph, other, length - 1 - split, used)
            return [*left, *right, Clause(function)] if left and right and left != right else None

        argument = self._random.choice(options[function])
        if function in ("Relate", "Relate_Reverse"):
            edges = graph.relations[:, target] if function == "Relate" else graph.relations[target]
            starts = np.flatnonzero(edges == self._knowledge.ontology.relations.index(str(argument)))
            rest = self._branch(graph, self._random.choice(starts.tolist()), length - 1, ())
        else:
            rest = self._branch(graph, target, length - 1, (*used, function))
        return [*rest, Clause(function, argument)] if rest else None

    def _options(self, graph: SceneGraph, target: int) -> dict[str, list[Concept]]:
        ontology = self._knowledge.ontology

        def relations(edges: np.ndarray) -> list[Concept]:
            return [ontology.relations.classes[edge] for edge in sorted({*edges.tolist()} - {UNKNOWN})]

        label = graph.names[target]
        name, concepts = (None, []) if label == UNKNOWN else (ontology.names.classes[label], self._concepts[label])
        return {
            "Find_Name": [name] if name else [],
            "Hypernym_Find": [concept for concept in concepts if isinstance(concept, str) and concept != name],
            "KG_Find": [concept for concept in concepts if isinstance(concept, tuple)],
            "Find_Attr": [ontology.attributes.classes[index] for index in np.flatnonzero(graph.attributes[target])],
            "Relate": relations(graph.relations[:, target]),
            "Relate_Reverse": relations(graph.relations[target]),
        }
