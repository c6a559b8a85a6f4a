"""A program whose neural predicates are bound to torch modules, as in DeepProbLog (Manhaeve et al., NeurIPS 2018)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from mipll.datalog.circuit import Circuit, tolerance_of
from mipll.datalog.database import Database, as_fact
from mipll.datalog.errors import DatalogError
from mipll.datalog.neural_syntax import NeuralPredicate
from mipll.datalog.parser import Clause, Request, Statements
from mipll.datalog.program import Answers, Goal, Program, as_answers, as_program, as_request
from mipll.datalog.reasoning import Options, Reasoning
from mipll.datalog.syntax import Arguments, Atom, Constant, Fact, format_fact, in_order, quote, variables
from mipll.datalog.tables import Row

MAX_CACHED_GOALS = 256
Inputs = Mapping[Constant, Tensor]
Call = tuple[NeuralPredicate, Arguments]  # a declaration, and the constants that stand for its network's inputs


@dataclass
class _Grounded:
    """The program for one goal, with a choice for each call that the goal can reach, after its own inputs."""

    program: Program
    calls: list[Call]
    derived: set[Fact]
    circuit: Circuit | None = None


class NeuralProgram(nn.Module):
    """Answers goals about batches of tensors, differentiably in its networks' parameters. `Program.bind` makes one.

    In a goal, a constant stands for a tensor, and `inputs` maps each such constant to a [batch, ...] tensor. A goal is
    compiled when it is first asked, and each network is called once for all inputs of one shape.
    """

    def __init__(self, database: Database, networks: Mapping[str, nn.Module], options: dict[str, Any]) -> None:
        super().__init__()
        if not (declared := {neural.network for neural in database.neural}):
            raise DatalogError("the program has no neural predicate, such as `nn(net, [X], Y, [0, 1]) :: bit(X, Y).`")
        if not isinstance(networks, Mapping) or declared != set(networks):
            raise DatalogError(f"networks must map just these names to torch modules: {', '.join(sorted(declared))}")
        if strangers := [name for name, network in networks.items() if not isinstance(network, nn.Module)]:
            raise DatalogError(f"the network {strangers[0]} must be a torch.nn.Module")
        # A list, since a ModuleDict refuses names such as `train` and `values`.
        self._names = sorted(declared)
        self.networks = nn.ModuleList(networks[name] for name in self._names)
        self._database, self._options = database, Options(**options)
        self._grounded: dict[Goal, _Grounded] = {}

    def forward(self, goal: Goal, inputs: Inputs) -> Answers:
        """Return each answer's [batch] probabilities, by its text without spaces."""
        circuit, probabilities = self.circuit(goal, inputs)
        return as_answers(circuit, circuit(probabilities))

    def log_probability(self, goal: Goal, inputs: Inputs, values: Mapping[str, Any] | None = None) -> Tensor:
        """Return the [batch] log-probabilities of a goal whose variables take each sample's own `values`.

        `values` maps the name of each variable to [batch] integers or names. The negated mean is the usual loss.
        """
        circuit, probabilities = self.circuit(goal, inputs)
        logarithms = circuit.log_probability(probabilities)
        request, columns = as_request(goal), {answer: column for column, answer in enumerate(circuit.answers)}
        asked = _instances(request.atom, {} if values is None else values, len(logarithms))
        if not variables(request.atom):
            return logarithms[:, 0]
        # A lower bound may have dropped every proof of an answer, which then gets log 0.
        possible = columns if circuit.exact else self._ground(goal).derived
        if absent := [sample for sample, fact in enumerate(asked) if fact not in possible]:
            raise DatalogError(f"{format_fact(asked[absent[0]])}, asked of sample {absent[0]}, holds in no world")
        logarithms = nn.functional.pad(logarithms, (0, 1), value=-torch.inf)
        return logarithms[range(len(asked)), [columns.get(fact, -1) for fact in asked]]

    def circuit(self, goal: Goal, inputs: Inputs) -> tuple[Circuit, Tensor]:
        """Return a goal's circuit, and the [batch, inputs] probabilities that the networks give it."""
        if not isinstance(inputs, Mapping) or not all(
            isinstance(each, Tensor) and each.ndim for each in inputs.values()
        ):
            raise DatalogError("inputs must map the goal's constants to [batch, ...] tensors, as in {'a': images}")
        if len(sizes := {len(tensor) for tensor in inputs.values()}) != 1:
            raise DatalogError(f"inputs must hold tensors of one batch size, not of the sizes {sorted(sizes)}")
        grounded, first = self._ground(goal), next(iter(inputs.values()))
        outputs = self._outputs(grounded.calls, inputs)
        like = outputs[0] if outputs else first.new_zeros((), dtype=torch.get_default_dtype())
        own = like.new_tensor(self._database.checked(None)).expand(len(first), -1)
        probabilities = torch.cat([own, *outputs], dim=1)
        if self._options.top_k:
            return grounded.program.compile(goal, probabilities=probabilities, **vars(self._options)), probabilities
        grounded.circuit = grounded.circuit or grounded.program.compile(goal, **vars(self._options))
        return grounded.circuit, probabilities

    def _ground(self, goal: Goal) -> _Grounded:
        if not isinstance(goal, str | tuple) or goal not in self._grounded:
            database = replace(self._database, neural=())
            calls, derived = _reached(database, self._database.neural, as_request(goal), self._options)
            declared = Statements([Clause(neural.heads, (), [], neural.text) for neural in self._database.neural])
            choices = [
                [_substituted(head, dict(zip(neural.inputs, constants, strict=True))) for head in neural.heads]
                for neural, constants in calls
            ]
            if len(self._grounded) == MAX_CACHED_GOALS:
                del self._grounded[next(iter(self._grounded))]
            self._grounded[goal] = _Grounded(as_program(database.extended(declared, (), choices, ())), calls, derived)
        return self._grounded[goal]

    def _outputs(self, calls: list[Call], inputs: Inputs) -> list[Tensor]:
        """Return each call's [batch, heads] probabilities."""
        alike: dict[Any, list[Call]] = {}
        for neural, constants in calls:
            if missing := [constant for constant in constants if constant not in inputs]:
                raise DatalogError(f"the network {neural.network} reads {quote(missing[0])}, which is not in inputs")
            shapes = tuple((inputs[constant].shape, inputs[constant].dtype) for constant in constants)
            alike.setdefault((neural, shapes), []).append((neural, constants))
        outputs: dict[Call, Tensor] = {}
        for (neural, _), group in alike.items():
            columns = zip(*(constants for _, constants in group), strict=True)
            arguments = [torch.cat([inputs[constant] for constant in column]) for column in columns]
            found = self.networks[self._names.index(neural.network)](*arguments)
            outputs.update(zip(group, _checked(found, neural, len(arguments[0])).tensor_split(len(group)), strict=True))
        return [outputs[call] for call in calls]


def _reached(
    database: Database, declared: Sequence[NeuralPredicate], goal: Request, options: Options
) -> tuple[list[Call], set[Fact]]:
    """Return the calls that a goal can reach, and its answers. It runs with a probabilistic rule for each network."""
    rules = [Clause(each.heads, (1 / len(each.heads),) * len(each.heads), [()], each.text) for each in declared]
    extended = database.extended(Statements([*rules]), (), (), ())
    owners = dict(zip(extended.starts[len(database.starts) :].tolist(), range(len(declared)), strict=True))
    found: set[tuple[int, Arguments]] = set()

    def watch(rows: list[Row]) -> None:
        for row in rows:
            if row.outcome and (owner := owners.get(row.outcome[0].start)) is not None:
                terms = declared[owner].heads[0].terms
                found.add((owner, tuple(row.arguments[terms.index(each)] for each in declared[owner].inputs)))

    # Which facts are derived does not depend on their proofs, so one proof of each will do.
    reasoning = Reasoning(extended, [goal], replace(options, top_k=options.top_k and 1, max_rounds=None), watch=watch)
    calls = [(declared[owner], own) for owner, own in sorted(found, key=lambda call: (call[0], in_order(call[1])))]
    return calls, set(reasoning.answers)


def _checked(outputs: Any, neural: NeuralPredicate, count: int) -> Tensor:
    name, shape = neural.network, (count, len(neural.heads))
    if isinstance(outputs, Tensor) and shape[1] == outputs.ndim == 1:
        outputs = outputs[:, None]
    if not isinstance(outputs, Tensor) or outputs.shape != shape or not outputs.is_floating_point():
        found = f"{outputs.dtype} {list(outputs.shape)}" if isinstance(outputs, Tensor) else type(outputs).__name__
        raise DatalogError(f"the network {name} must map {count} inputs to {list(shape)} probabilities, not to {found}")
    if not ((outputs >= 0).all() and (outputs.sum(1) <= 1 + tolerance_of(outputs)).all()):
        last = "Softmax(dim=-1)" if shape[1] > 1 else "Sigmoid()"
        raise DatalogError(f"the network {name} must give probabilities, not logits or NaN; end it with nn.{last}")
    return outputs


def _instances(atom: Atom, values: Mapping[str, Any], batch: int) -> list[Fact]:
    """Return the fact that each sample asks for."""
    free = list(dict.fromkeys(variables(atom)))
    if not isinstance(values, Mapping) or sorted(values) != sorted(variable.name for variable in free):
        raise DatalogError(f"values must map just the variables of {atom} to [batch] values: {free}")
    columns = [values[variable.name] for variable in free]
    columns = [column.tolist() if hasattr(column, "tolist") else column for column in columns]
    if not all(isinstance(column, list | tuple) and len(column) == batch for column in columns):
        raise DatalogError(f"values must hold {batch} integers or names for each variable, one for each sample")
    return [as_fact(_substituted(atom, dict(zip(free, own, strict=True)))) for own in zip(*columns, strict=True)]


def _substituted(atom: Atom, binding: Mapping[Any, Constant]) -> Fact:
    return (atom.predicate.name, *(binding.get(term, term) for term in atom.terms))
