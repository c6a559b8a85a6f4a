"""A query about an uncertain scene as a probabilistic Datalog program, and its answers."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from mipll.datalog import Program, quote
from mipll.datasets.scenes import UNKNOWN
from mipll.validation import as_count
from mipll.vqa.facts import Facts, edge_probabilities, has_closed_form, propagate
from mipll.vqa.knowledge import RULES, Knowledge
from mipll.vqa.query import Hop, Junction, Query, Selection

Fact = tuple[str | int, ...]
Choice = dict[Fact, float]

DEFAULT_TOP_K = 5
# A beam keeps this many times its width in candidate answers.
_CANDIDATES_PER_BEAM = 2


def query_rules(query: Query) -> str:
    """Return Datalog rules that define answer/1.

    >>> print(query_rules(Query([("Initial",), ("Hypernym_Find", "herbivore"), ("Relate", "near")])))
    step1(O) :- object(O), name(O, herbivore).
    answer(O) :- step1(X), relation(X, O, near).
    """
    rules: list[str] = []
    steps: list[str] = []

    def define(selection: Selection) -> str:
        match selection.source:
            case Hop(start, relation, reverse):
                bodies = [f"{define(start)}(X), relation({'O, X' if reverse else 'X, O'}, {quote(relation)})"]
            case Junction(left, right, union):
                sides = [f"{define(left)}(O)", f"{define(right)}(O)"]
                bodies = sides if union else [", ".join(sides)]
            case None:
                bodies = ["object(O)"]
        filters = [
            f"name(O, {quote(concept)})" if isinstance(concept, str) else f"known(O, {', '.join(map(quote, concept))})"
            for concept in selection.concepts
        ] + [f"attribute(O, {quote(attribute)})" for attribute in selection.attributes]
        steps.append("answer" if selection is query.tree else f"step{len(steps) + 1}")
        rules.extend(f"{steps[-1]}(O) :- {', '.join([body, *filters])}." for body in bodies)
        return steps[-1]

    define(query.tree)
    return "\n".join(rules)


def scene_program(query: Query, facts: Facts, knowledge: Knowledge, *, exclusive_names: bool = True) -> Program:
    """Return the program of the rules, the knowledge base, the query and every fact of the scene that it can read.

    Objects are numbered from 0, and the goal is `answer(O)`.

    Args:
        exclusive_names: Whether an object has one name, as in VQAR's ProbLog form, or its names are independent
            facts, as in Tsamoura, Lee and Urbani (SIGMOD 2023).
    """
    choices = _Grounding(query, facts, knowledge).choices(exclusive_names=exclusive_names)
    return _program(query, len(facts.names), choices, knowledge)


def problog_text(query: Query, facts: Facts, knowledge: Knowledge, *, exclusive_names: bool = True) -> str:
    """Return `scene_program` as text that ProbLog reads too."""

    def atom(fact: Fact) -> str:
        return f"{fact[0]}({', '.join(quote(term) if isinstance(term, str) else str(term) for term in fact[1:])})"

    certain: list[Fact] = [*knowledge.stored_facts, *(("object", index) for index in range(len(facts.names)))]
    choices = _Grounding(query, facts, knowledge).choices(exclusive_names=exclusive_names)
    lines = [f"{atom(fact)}." for fact in certain]
    lines += ["; ".join(f"{weight:.17f}::{atom(fact)}" for fact, weight in choice.items()) + "." for choice in choices]
    return "\n".join([RULES, *lines, query_rules(query), "query(answer(O)).\n"])


def answer_probabilities(
    query: Query, facts: Facts, knowledge: Knowledge, *, top_k: int | None = DEFAULT_TOP_K
) -> Tensor:
    """Return each object's probability of answering the query, of shape [objects].

    A query with one branch and at most one relation step has an exact, differentiable closed form.
    Any other goes to the Datalog engine, and gets no gradient: for one, compile its `scene_program`.

    Args:
        top_k: Chained relation steps make the exact probability #P-hard. So where a query has relation steps, the
            engine gets the 2k most promising answers and the k most promising edges into each object on their way,
            and keeps k proofs of each fact. That is a lower bound. None is exact, and suits up to about 8 objects.

    >>> from mipll.datasets.digit_scenes import ONTOLOGY
    >>> unsure = Facts(torch.full((1, 10), 0.1), torch.zeros(1, 6), torch.zeros(1, 1, 4))
    >>> query = Query([("Initial",), ("Hypernym_Find", "prime"), ("Initial",), ("Hypernym_Find", "odd"), ("Or",)])
    >>> answer_probabilities(query, unsure, Knowledge(ONTOLOGY))
    tensor([0.6000])
    """
    if top_k is not None:
        as_count(top_k, "top_k")
    if has_closed_form(query):
        return propagate(query.tree, facts, knowledge)
    top_k = top_k if query.hops else None
    grounding = _Grounding(query, facts, knowledge, beam=top_k)
    program = _program(query, len(facts.names), grounding.choices(merge_names=True), knowledge)
    found = program.query("answer(O)", top_k=top_k)
    probabilities = facts.names.new_zeros(len(facts.names))
    probabilities[grounding.candidates] = probabilities.new_tensor(
        [found.get(f"answer({index})", 0.0) for index in grounding.candidates]
    )
    return probabilities


def _program(query: Query, objects: int, choices: list[Choice], knowledge: Knowledge) -> Program:
    certain = [("object", index) for index in range(objects)]
    return knowledge.program.extend(query_rules(query), facts=certain, choices=choices)


class _Grounding:
    """Which facts of a scene a query reads, found from the answers backwards."""

    @torch.no_grad()
    def __init__(self, query: Query, facts: Facts, knowledge: Knowledge, *, beam: int | None = None) -> None:
        self._query, self._facts, self._knowledge, self._beam = query, facts, knowledge, beam
        self._named: set[int] = set()
        self._attributes: set[tuple[int, int]] = set()
        self._relations: dict[tuple[int, int], set[int]] = defaultdict(set)
        self.candidates = list(range(len(facts.names)))
        if beam is not None:
            promise = propagate(query.tree, facts, knowledge)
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
                promise = edge_probabilities(hop, self._facts, self._knowledge)[:, objects]
                if self._beam is not None:
                    promise = promise * propagate(start, self._facts, self._knowledge)[:, None]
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
        concepts = [concept for part in self._query.tree.walk() for concept in part.concepts]
        groups: dict[object, list[int]] = defaultdict(list)
        if concepts:
            signatures = np.stack([self._knowledge.names_with([concept]) for concept in concepts], axis=1)
            for name in np.flatnonzero(signatures.any(axis=1)):
                groups[signatures[name].tobytes() if merge_names else name].append(name)
        masses = {ontology.names.classes[group[0]]: names[:, group].sum(1, dtype=float) for group in groups.values()}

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


def _without_rounding_excess(choice: Choice) -> Choice:
    """A float32 softmax can sum to just over 1. A larger excess is left for the engine to refuse."""
    total = sum(map(float, choice.values()))
    return {fact: float(weight) / (total if 1 < total < 1 + 1e-5 else 1) for fact, weight in choice.items()}
