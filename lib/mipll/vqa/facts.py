"""A scene as probabilistic facts, and the closed form of the queries that read each fact once."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mipll.datasets.scenes import UNKNOWN, SceneGraph
from mipll.vqa.knowledge import Knowledge
from mipll.vqa.query import Hop, Junction, Query, Selection


@dataclass(frozen=True, eq=False)
class Facts:
    """What perception believes about a scene.

    Attributes:
        names: Shape [objects, names]. An object has at most one, so a row sums to at most 1.
        attributes: Independent probabilities of shape [objects, attributes].
        relations: Shape [subjects, objects, relations]. A pair has at most one, and an object none with itself.
    """

    names: Tensor
    attributes: Tensor
    relations: Tensor

    def most_likely(self) -> SceneGraph:
        """Return the graph that takes each choice's most probable outcome."""
        none = 1 - self.relations.sum(dim=-1, keepdim=True)
        relations = torch.cat([none, self.relations], dim=-1).argmax(dim=-1) - 1
        return SceneGraph(*(part.cpu().numpy() for part in (self.names.argmax(-1), self.attributes > 0.5, relations)))


def has_closed_form(query: Query) -> bool:
    """Whether `propagate` is exact: with one branch and at most one hop, an answer's lineage reads each choice once."""
    return len(query.hops) <= 1 and not any(isinstance(part.source, Junction) for part in query.tree.walk())


def propagate(selection: Selection, facts: Facts, knowledge: Knowledge) -> Tensor:
    """Return each object's probability of being selected, taking the parts of the query as independent.

    A filter multiplies by its probability, and a hop gives 1 - Π_x (1 - P(x) P(relation(x, o))).
    """
    match selection.source:
        case Hop(start) as hop:
            reached = propagate(start, facts, knowledge)[:, None] * edge_probabilities(hop, facts, knowledge)
            factors = [1 - (1 - reached).prod(dim=0)]
        case Junction(left, right, union):
            first, second = propagate(left, facts, knowledge), propagate(right, facts, knowledge)
            factors = [first + second - first * second if union else first * second]
        case None:
            factors = []
    if selection.concepts:
        factors.append(facts.names @ facts.names.new_tensor(knowledge.names_with(selection.concepts)))
    for attribute in {*map(knowledge.ontology.attributes.index, selection.attributes)}:
        factors.append(_column(facts.attributes, attribute))
    probabilities = factors.pop() if factors else facts.names.new_ones(len(facts.names))
    for factor in factors:
        probabilities = probabilities * factor
    return probabilities


def edge_probabilities(hop: Hop, facts: Facts, knowledge: Knowledge) -> Tensor:
    """Return the probability that the hop leads from one object to another, of shape [from, to]."""
    edges = _column(facts.relations, knowledge.ontology.relations.index(hop.relation))
    return edges.T if hop.reverse else edges


def _column(probabilities: Tensor, index: int) -> Tensor:
    """A word outside the vocabulary holds for nothing."""
    return probabilities[..., :0].sum(dim=-1) if index == UNKNOWN else probabilities[..., index]
