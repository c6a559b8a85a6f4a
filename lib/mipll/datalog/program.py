"""The public face of the engine."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from mipll.datalog.batching import compile_batch
from mipll.datalog.circuit import Circuit, is_tensor
from mipll.datalog.database import Database, Members, as_fact
from mipll.datalog.errors import DatalogError
from mipll.datalog.explaining import best_proofs
from mipll.datalog.parser import Request, Statements, read_goal, read_program
from mipll.datalog.proofs import Proof
from mipll.datalog.reasoning import Options, Reasoning, check_count, close, uncollected
from mipll.datalog.syntax import NEGATED, Atom, Fact, Predicate, format_fact

Goal = str | Fact


class Answers(dict[str, Any]):
    """The probability of each answer. If `exact` is False they are lower bounds, and print as such."""

    exact = True

    def __repr__(self) -> str:
        return super().__repr__() if self.exact else f"LowerBounds({super().__repr__()})"


class Program:
    """A probabilistic Datalog program in ProbLog's syntax, with ProbLog's possible-world semantics. It never changes.

    In Python, a fact is a tuple of a name and constants, such as ("edge", "a", 1). A goal is such a fact, or an atom's
    text. Lineage is computed with trigger graphs (Tsamoura, Lee and Urbani, SIGMOD 2023).

    >>> program = Program.parse('''
    ...     0.5::edge(a, b).  0.5::edge(b, a).  0.4::edge(b, c).
    ...     path(X, Y) :- edge(X, Y).
    ...     path(X, Y) :- path(X, Z), edge(Z, Y).
    ...     query(path(a, X)).
    ... ''')
    >>> program.query()
    {'path(a,a)': 0.25, 'path(a,b)': 0.5, 'path(a,c)': 0.2}
    """

    def __init__(self) -> None:
        self._database = Database()

    @staticmethod
    def parse(text: str) -> "Program":
        """Read a program's text. What is outside the dialect raises a `DatalogError` with its name and line."""
        return Program().extend(text)

    @staticmethod
    def read(path: str | PathLike[str]) -> "Program":
        """Read a program from a UTF-8 file."""
        try:
            return Program.parse(Path(path).read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError as error:
            raise DatalogError(f"{path} is not UTF-8 text: {error}") from None
        except DatalogError as error:
            raise DatalogError(f"{path}: {error}") from None

    @property
    def inputs(self) -> tuple[Fact, ...]:
        """The probabilistic facts and rule heads, in the order that they were added. `probabilities` follows it."""
        return self._database.inputs

    def __repr__(self) -> str:
        facts = sum(len(table.facts) for table in self._database.stored.values())
        rules = sum(map(len, self._database.rules.values()))
        return f"Program({facts:,} facts, {rules:,} rules, {len(self.inputs):,} inputs)"

    @uncollected()
    def extend(
        self, text: str = "", *, facts: Iterable[Fact] = (), choices: Iterable[Members] = (), independent: Members = ()
    ) -> "Program":
        """Return a program with more in it. It shares every table that does not change, with its indexes.

        Args:
            text: More of the program.
            facts: Certain facts.
            choices: Groups of facts, of which at most one holds in each.
            independent: Independent probabilistic facts. These, and each group, are a mapping from facts to
                probabilities, or a list of facts whose probabilities are passed when you query.

        >>> rules = Program.parse("herbivore :- name(giraffe). herbivore :- name(deer).")
        >>> names = {("name", "giraffe"): 0.25, ("name", "deer"): 0.5}
        >>> rules.extend(choices=[names]).query("herbivore"), rules.extend(independent=names).query("herbivore")
        ({'herbivore': 0.75}, {'herbivore': 0.625})
        """
        statements = Statements() if text == "" else read_program(text)
        return as_program(self._database.extended(statements, facts, choices, independent))

    def materialise(self, *, max_facts: int = Options.max_facts) -> "Program":
        """Return the same program, with every predicate that rests on certain facts alone computed in full.

        Its queries and extensions reuse that work. Adding to a predicate reopens those that depend on it.
        """
        return as_program(close(self._database, max_facts))

    def compile(
        self,
        *goals: Goal,
        top_k: int | None = None,
        probabilities: Any = None,
        max_rounds: int | None = None,
        collapse: bool = True,
        magic_sets: bool = True,
        max_facts: int = Options.max_facts,
        max_circuit_size: int = Options.max_circuit_size,
    ) -> Circuit:
        """Compile the answers to some goals, or else to the text's `query` lines, given the text's evidence.

        Args:
            goals: Atoms, which may have variables, or negations of atoms without any.
            top_k: Keep only the k most probable proofs of each fact, which gives lower bounds.
            probabilities: The [..., inputs] probabilities that rank those proofs, in place of the program's own. Each
                sample of a batch keeps its own proofs.
            max_rounds: Stop each recursion after so many rounds, which gives lower bounds.
            collapse: Merge a fact's derivations, so that later joins see it once.
            magic_sets: Derive only the facts that the goals can use.
            max_facts: Raise a `BudgetError` past so many derivations or matches of one rule, or a tenth as many rounds.
            max_circuit_size: Raise a `BudgetError` past so many SDD elements, intermediate ones included.
        """
        options = Options(
            top_k=top_k,
            max_rounds=max_rounds,
            collapse=collapse,
            magic_sets=magic_sets,
            max_facts=max_facts,
            max_circuit_size=max_circuit_size,
        )
        if top_k and (ranking := self._database.checked(probabilities)).ndim > 1:
            return compile_batch(self._database, self._atoms(goals), options, ranking)
        return Reasoning(self._database, self._atoms(goals), options, probabilities).circuit()

    def query(self, *goals: Goal, probabilities: Any = None, **options: Any) -> Answers:
        """Return the probability of each answer, by its text without spaces. The options are those of `compile`.

        With [..., inputs] `probabilities` in place of the program's own, each value has shape [...], and is a
        differentiable tensor if they are.

        >>> program = Program.parse("0.5::rain. 0.25::hose. wet :- rain. wet :- hose.")
        >>> program.query("wet"), program.query("wet", top_k=1)
        ({'wet': 0.625}, LowerBounds({'wet': 0.5}))
        """
        checked = self._database.checked(probabilities)
        circuit = self.compile(*goals, probabilities=probabilities, **options)
        return as_answers(circuit, circuit(checked if probabilities is None else probabilities))

    def bind(self, networks: Mapping[str, Any], **options: Any) -> Any:
        """Return a torch module that answers goals, with these networks behind the program's neural predicates.

        Args:
            networks: For each name in an `nn(…)`, a module that maps [batch, ...] inputs to probabilities.
            options: Those of `compile`.

        >>> import torch
        >>> program = Program.parse("nn(net, [X]) :: lit(X). both(X, Y) :- lit(X), lit(Y).")
        >>> program.bind({"net": torch.nn.Sigmoid()})("both(a, b)", {"a": torch.zeros(2), "b": torch.zeros(2)})
        {'both(a,b)': tensor([0.2500, 0.2500])}
        """
        from mipll.datalog.neural import NeuralProgram

        return NeuralProgram(self._database, networks, options)

    def explain(self, goal: Goal, *, k: int = 3, probabilities: Any = None, **options: Any) -> list[Proof]:
        """Return the k most probable proofs of a goal, best first. The options are those of `compile`.

        A proof that the evidence rules out is left out. If the best cannot be settled within `max_facts` steps, a
        `BudgetError` is raised. `top_k` asks for a quicker search, which keeps so many proofs of each fact.

        >>> program = Program.parse("0.6::name(giraffe). is_a(giraffe, animal). name(Y) :- name(X), is_a(X, Y).")
        >>> print(program.explain("name(animal)")[0])
        name(animal)            by name(Y) :- name(X), is_a(X, Y).
          name(giraffe)         p = 0.6
          is_a(giraffe,animal)  given
        """
        check_count(k, "k")
        return best_proofs(self._database, as_request(goal), k, Options(**options), probabilities)

    def _atoms(self, goals: Sequence[Goal]) -> Sequence[Request]:
        if not goals and not self._database.queries:
            raise DatalogError("there is nothing to answer: pass a goal, or add a line such as `query(path(a, X)).`")
        return [as_request(goal) for goal in goals] or self._database.queries


def as_answers(circuit: Circuit, results: Any) -> Answers:
    """Name a circuit's [..., answers] results."""
    plain = results.ndim == 1 and not is_tensor(results)
    values = results.tolist() if plain else [results[..., place] for place in range(len(circuit.answers))]
    answers = Answers(zip(map(format_fact, circuit.answers), values, strict=True))
    answers.exact = circuit.exact
    return answers


def as_program(database: Database) -> Program:
    program = Program()
    program._database = database
    return program


def as_request(goal: Goal) -> Request:
    if isinstance(goal, str):
        return read_goal(goal)
    if not isinstance(goal, tuple):
        raise DatalogError(f"a goal is an atom's text or a fact's tuple, not {goal!r}; pass several one by one")
    negated = goal[:1] == (NEGATED,)
    name, *arguments = as_fact(goal[negated:])
    return Request(Atom(Predicate(name, len(arguments)), tuple(arguments)), not negated)
