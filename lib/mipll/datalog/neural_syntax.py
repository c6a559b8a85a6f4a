"""DeepProbLog's neural predicates (Manhaeve et al., NeurIPS 2018), as they are declared."""

from typing import NamedTuple

from mipll.datalog.errors import at_line
from mipll.datalog.literals import read_atom, read_term
from mipll.datalog.syntax import Atom, Variable, variables
from mipll.datalog.terms import Tree

_FORMS = "write `nn(net, [X], Y, [0, 1, 2]) :: digit(X, Y).` or `nn(net, [X]) :: even(X).`"


class NeuralPredicate(NamedTuple):
    """A choice among `heads` for each value of the `inputs`, with the probabilities that a network gives there."""

    network: str
    inputs: tuple[Variable, ...]
    heads: tuple[Atom, ...]
    text: str


def is_neural(head: Tree) -> bool:
    """Return whether a clause's head has `nn(…)` in place of a probability."""
    return head.is_operator("::") and head.children[0][:2] == ("name", "nn")


def read_neural(head: Tree, source: str) -> NeuralPredicate:
    """Check a declaration, and write out one head for each of the network's outputs."""
    parts, atom = head.children[0].children, read_atom(head.children[1])
    kinds = [part.kind for part in parts]
    if kinds not in (["name", "list"], ["name", "list", "variable", "list"]) or parts[0].children:
        raise at_line(head.line, f"the neural predicate `{source}` is not supported; {_FORMS}")
    if any(child.is_operator("|") for part in parts for child in part.children):
        raise at_line(head.line, f"the lists in `{source}` must be written out, without `|`")
    terms = [read_term(term, "as a network's input") for term in (*parts[1].children, *parts[2:3])]
    named = [term for term in terms if isinstance(term, Variable)]
    if not parts[1].children or len(set(named)) != len(terms) or set(named) != set(variables(atom)):
        raise at_line(
            head.line,
            f"in `{source}`, the network's inputs and its output must be different variables, and the same as those "
            f"of {atom}; {_FORMS}",
        )
    if len(parts) == 2:
        return NeuralPredicate(parts[0].value, tuple(named), (atom,), source)
    *inputs, output = named
    classes = [read_term(term, "as a network's class") for term in parts[3].children]
    if not classes or len(set(classes)) < len(classes) or any(isinstance(each, Variable) for each in classes):
        raise at_line(head.line, f"the classes in `{source}` must be one or more different names or integers")
    heads = (atom._replace(terms=tuple(each if term == output else term for term in atom.terms)) for each in classes)
    return NeuralPredicate(parts[0].value, tuple(inputs), tuple(heads), source)
