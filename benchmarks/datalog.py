"""Time the Datalog engine beside a baseline in the same run, and write results/benchmarks/datalog.csv.

| kind | baseline | target |
|---|---|---|
| vqa, reachability | ProbLog's SDD back end, and mipll without collapsing or magic sets | 10 times ProbLog on vqa |
| parsing | the same facts through `extend` | at most 3 times as long |
| 3-CNF | `Transition.from_constraints`, beside `from_datalog` | a second |
| top-k | a loop over the 64 samples, beside one call for the batch; both with the backward pass | 10 times as quick |
| refusal | none: the input is past a limit | 5 seconds |

Both engines get the program already parsed and the knowledge base already closed, and their answers must agree. Times
are CPU seconds, the best of up to 3 runs. An empty time is a run that passed `--limit`.

Run `python benchmarks/datalog.py`, with `--vqar FOLDER` for VQAR's knowledge base in place of the digit scenes'.
With `--only KIND`, the other kinds keep their stored rows.
"""

import argparse
import gc
import itertools
import multiprocessing
import operator
import signal
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from problog import get_evaluatable
from problog.engine import DefaultEngine
from problog.program import PrologString
from tqdm import tqdm

from mipll import Transition
from mipll.datalog import BudgetError, DatalogError, Program
from mipll.datalog.syntax import format_fact
from mipll.datasets import digit_scenes
from mipll.datasets.scenes import Ontology, Scene
from mipll.experiments.readers import vqar
from mipll.experiments.vqa.questions import QueryGenerator
from mipll.files import project_root, write_text
from mipll.tasks import kinship
from mipll.vqa.facts import Facts
from mipll.vqa.knowledge import Knowledge
from mipll.vqa.program import problog_text, scene_program

sys.path.append(str(project_root()))
from tests.datalog.cnf import as_programs, random_cnf

ABLATIONS = {"no collapsing": {"collapse": False}, "no magic sets": {"magic_sets": False}}
FACTS = 100_000
BATCH = 64
KINDS = ("vqa", "reachability", "parsing", "3-CNF", "top-k", "refusal")
PATIENCE = 20  # CPU seconds, for what is not a query
PAST_A_LIMIT = {
    "an endless recursion": "n(0). n(Y) :- n(X), Y is X + 1. query(n(_)).",
    "9,000,000 matches": "n(X) :- between(1, 3000, X). p(X, Y) :- n(X), n(Y). query(p(_, _)).",
    "60,000 probabilistic facts": "0.5::a(X) :- between(1, 60000, X). p :- a(_). query(p).",
    "all pairs of a chain of 2,000": "0.9::e(X, Y) :- between(1, 2000, X), Y is X + 1. "
    "p(X, Y) :- e(X, Y). p(X, Y) :- p(X, Z), e(Z, Y). query(p(_, _)).",
    "a body of 100,000 literals": "p :- " + "q, " * 100_000 + "q.",
    "all paths of the complete graph on 9": "n(X) :- between(1, 9, X). 0.5::e(X, Y) :- n(X), n(Y). "
    "p(1). p(Y) :- p(X), e(X, Y). query(p(9)).",
}
LINEAR = "path(X, Y) :- edge(X, Y). path(X, Y) :- path(X, Z), edge(Z, Y)."
DOUBLY = "path(X, Y) :- edge(X, Y). path(X, Y) :- path(X, Z), path(Z, Y)."
KNOWLEDGE_BASE = ("is_a(", "triple(", "stored(", "class(")
Case = tuple[str, Program, str, str]  # a name, the program, its goal, and its text for ProbLog
Row = tuple[str, str, float, str, float]  # the kind, the case, its seconds, and a baseline with its seconds


def random_scene(ontology: Ontology, objects: int, generator: torch.Generator) -> tuple[Scene, Facts]:
    """Return the beliefs of an untrained network, and a scene on which they are right."""
    draw = partial(torch.randn, generator=generator, dtype=torch.float64)
    relations = draw(objects, objects, len(ontology.relations) + 1)
    relations[..., 0] += relations.amax(-1).median()  # about half of all pairs are unrelated
    facts = Facts(
        draw(objects, len(ontology.names)).softmax(-1),
        (draw(objects, len(ontology.attributes)) - 1).sigmoid(),
        relations.softmax(-1)[..., 1:] * (1 - torch.eye(objects))[..., None],
    )
    return Scene("random", torch.zeros(objects, 1), torch.zeros(objects, 4), facts.most_likely()), facts


def vqa_cases(ontology: Ontology, objects: int, queries: int, seed: int) -> Iterator[Case]:
    knowledge = Knowledge(ontology)
    closure = knowledge.program.compile("is_a(A, B)", "triple(R, A, V)").answers
    scene, facts = random_scene(ontology, objects, torch.Generator().manual_seed(seed))
    for length in range(2, 7):
        for query in QueryGenerator(knowledge, seed).generate([scene], length=length, count=queries)[0].queries:
            concepts = [concept for part in query.tree.walk() for concept in part.concepts]
            values = {concept if isinstance(concept, str) else concept[-1] for concept in concepts}
            lines = [
                line
                for line in problog_text(query, facts, knowledge).splitlines()
                if not line.startswith(KNOWLEDGE_BASE)
            ]
            lines += [f"{format_fact(fact)}." for fact in closure if fact[-1] in values]
            text = "\n".join([*lines, "is_a(_, _) :- fail. triple(_, _, _) :- fail."])
            yield f"C{length}, {len(query.hops)} hops", scene_program(query, facts, knowledge), "answer(O)", text


def reachability_cases() -> Iterator[Case]:
    def case(name: str, rules: str, edges: Any, goal: str) -> Case:
        text = "\n".join([rules, *(f"0.8::edge({a}, {b})." for a, b in edges), f"query({goal})."])
        return name, Program.parse(text), goal, text

    diamonds = [(3 * i + a, 3 * i + b) for i in range(50) for a, b in ((0, 1), (0, 2), (1, 3), (2, 3))]
    grid = [(i, i + 1) for i in range(36) if i % 6 < 5] + [(i, i + 6) for i in range(30)]
    ring = [(i, (i + step) % 8) for i in range(8) for step in (1, 2)]
    yield case("50 diamonds, 2^50 proofs", LINEAR, diamonds, "path(0, 150)")
    yield case("chain of 500", LINEAR, [(i, i + 1) for i in range(500)], "path(0, 500)")
    yield case("6 × 6 grid", LINEAR, grid, "path(0, 35)")
    yield case("complete graph on 6", LINEAR, itertools.permutations(range(6), 2), "path(0, 5)")
    yield case("ring of 8, doubly recursive", DOUBLY, ring, "path(0, 7)")


def problog_solver(text: str) -> Callable[[], dict[str, float]]:
    engine = DefaultEngine()
    database = engine.prepare(PrologString(text))

    def solve() -> dict[str, float]:
        answers = get_evaluatable("sdd").create_from(engine.ground_all(database)).evaluate()
        return {str(atom): probability for atom, probability in answers.items()}

    return solve


def timed(solve: Callable[[], Any], limit: float) -> tuple[Any, float]:
    """Run a solver in a child process that the kernel ends after `limit` CPU seconds, even inside the SDD library."""

    def child(pipe: Connection) -> None:
        gc.freeze()  # so that neither engine pays for scanning torch's objects
        seconds: list[float] = []
        try:
            while len(seconds) < 3 and sum(seconds) < 0.2:  # the first run after a fork is slowed by page faults
                signal.setitimer(signal.ITIMER_PROF, limit)
                start = time.thread_time()  # process_time counts whole ticks while a timer is set
                answers = solve()
                seconds.append(time.thread_time() - start)
            pipe.send((answers, min(seconds)))
        except BudgetError:
            pipe.send((None, np.nan))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child, args=(sender,))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode != -signal.SIGPROF:
            raise RuntimeError(f"a solver died with exit code {process.exitcode}") from None
        return None, np.nan
    finally:
        process.join()


def inference(kind: str, cases: Iterator[Case], limit: float, ablations: dict[str, Any]) -> Iterator[Row]:
    for name, program, goal, text in cases:
        ours, seconds = timed(partial(program.query, goal), limit)
        baselines = {"ProbLog": problog_solver(text)}
        baselines |= {variant: partial(program.query, goal, **options) for variant, options in ablations.items()}
        for baseline, solve in baselines.items():
            theirs, baseline_seconds = timed(solve, limit)
            found = pd.DataFrame([answers for answers in (ours, theirs) if answers is not None]).fillna(0)
            if not np.allclose(found, found[:1], rtol=1e-6, atol=1e-10):
                raise AssertionError(f"mipll and {baseline} disagree on {name}:\n{found}")
            yield kind, name, seconds, baseline, baseline_seconds


def parsing() -> Iterator[Row]:
    def seconds(build: Callable[[], Program]) -> float:
        return timed(lambda: repr(build()), PATIENCE)[1]

    facts = [("edge", f"n{i}", i % 1000) for i in range(FACTS)]
    quoted, pairs = [(name, f"O'Hare {a}", b) for name, a, b in facts], zip(facts[::2], facts[1::2], strict=True)
    for name, form, written, given in (
        ("certain facts", "{}.", facts, {"facts": facts}),
        ("facts with quotes", "{}.", quoted, {"facts": quoted}),
        ("probabilistic facts", "0.5::{}.", facts, {"independent": dict.fromkeys(facts, 0.5)}),
        ("facts in choices", "1/2::{}; 1/2::{}.", facts, {"choices": [dict.fromkeys(pair, 0.5) for pair in pairs]}),
    ):
        text = (f"{form}\n" * (FACTS // form.count("{}"))).format(*map(format_fact, written))
        parsed, extended = seconds(partial(Program.parse, text)), seconds(partial(Program().extend, **given))
        yield "parsing", f"{FACTS:,} {name}", parsed, "extend", extended


def formulas(seed: int, variables: int = 20) -> Iterator[Row]:
    def satisfying(compile_sigma: Callable[..., Transition], source: Any) -> tuple[int, float]:
        return timed(lambda: compile_sigma(source, [2] * variables).counts()[1], PATIENCE)

    def constraint(clause: list[tuple[int, int]]) -> tuple[Any, Any]:
        positions, wanted = zip(*clause, strict=True)
        return positions, lambda *labels: any(map(operator.eq, labels, wanted))

    clauses = random_cnf(variables, 2 * variables, seed)
    expected, baseline_seconds = satisfying(Transition.from_constraints, [*map(constraint, clauses)])
    for style, text in as_programs(clauses, variables).items():
        count, seconds = satisfying(Transition.from_datalog, text)
        if count not in (None, expected):
            raise AssertionError(f"written with {style}, the formula has {count} models and not {expected}")
        yield "3-CNF", style, seconds, "from_constraints", baseline_seconds


def top_k_cases(ontology: Ontology, seed: int) -> Iterator[tuple[str, Program, str, int]]:
    def digits(rules: str, count: int) -> Program:
        return Program.parse(rules).extend(choices=[[("digit", i, d) for d in range(10)] for i in range(count)])

    pair = "sum(S) :- digit(0, A), digit(1, B), S is A + B."
    running = "sum(0, D) :- digit(0, D). sum(J, T) :- sum(I, S), J is I + 1, digit(J, D), T is S + D."
    yield "sum of 2 digits", digits(pair, 2), "sum(S)", 3
    yield "running sum of 4 digits", digits(running, 4), "sum(3, S)", 3
    yield "kinship over 3 links", kinship.chain_program(3), "answer(R)", 3
    for name, program, goal, _ in reachability_cases():
        if name in ("6 × 6 grid", "complete graph on 6"):
            yield name, program, goal, 5
    name, program, goal, _ = next(case for case in vqa_cases(ontology, 10, 2, seed) if "2 hops" in case[0])
    yield f"vqa {name}", program, goal, 5


def top_k(ontology: Ontology, seed: int) -> Iterator[Row]:
    def solve(program: Program, goal: str, k: int, batch: torch.Tensor, *, loop: bool) -> np.ndarray:
        """Return each sample's sum over its answers, beside that sum's gradient."""
        batch = batch.clone().requires_grad_()
        circuits = [(program.compile(goal, top_k=k, probabilities=part), part) for part in (batch if loop else [batch])]
        totals = torch.stack([circuit(part).sum(-1) for circuit, part in circuits]).flatten()
        totals.sum().backward()
        return torch.column_stack([totals.detach(), batch.grad]).numpy()

    generator = torch.Generator().manual_seed(seed)
    for name, program, goal, k in top_k_cases(ontology, seed):
        # A softmax over each choice's members and one more outcome, that none of them holds.
        sizes = np.diff([*program._database.starts, len(program.inputs)]).tolist()
        logits = [torch.randn(BATCH, size + 1, generator=generator, dtype=torch.float64) for size in sizes]
        run = partial(solve, program, goal, k, torch.cat([each.softmax(1)[:, 1:] for each in logits], 1))
        found, seconds = {}, {False: np.inf, True: np.inf}
        for loop in (False, True) * 3:
            start = time.process_time()
            found[loop] = run(loop=loop)
            seconds[loop] = min(seconds[loop], time.process_time() - start)
        if not np.allclose(found[False], found[True], rtol=1e-9, atol=1e-12):
            raise AssertionError(f"the batch and the loop disagree on {name}")
        yield "top-k", f"{name}, k = {k}", seconds[False], "a loop over the samples", seconds[True]


def refusals() -> Iterator[Row]:
    def refused(text: str) -> bool:
        try:
            Program.parse(text).query()
        except DatalogError:
            return True
        raise AssertionError(f"{text[:80]} is within the limits")

    for name, text in PAST_A_LIMIT.items():
        yield "refusal", name, timed(partial(refused, text), PATIENCE)[1], "", np.nan


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--vqar", type=Path, help="a folder with VQAR's gqa_info.json and knowledge_base/")
    parser.add_argument("--objects", type=int, default=20)
    parser.add_argument("--queries", type=int, default=2, help="queries of each length from 2 to 6")
    parser.add_argument("--limit", type=float, default=1, help="CPU seconds after which a query is given up")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=KINDS, help="time one kind, and keep the stored rows of the others")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    # Load each engine's libraries before any clock starts.
    problog_solver("0.5::a. query(a).")()
    Transition.from_datalog("result(X) :- label(0, X).", [2]).counts()
    Transition.from_constraints([((0,), bool)], [2])
    ontology = vqar.load_ontology(arguments.vqar) if arguments.vqar else digit_scenes.ONTOLOGY
    queries = vqa_cases(ontology, arguments.objects, arguments.queries, arguments.seed)
    parts = (
        inference("vqa", queries, arguments.limit, {}),
        inference("reachability", reachability_cases(), arguments.limit, ABLATIONS),
        parsing(),
        formulas(arguments.seed),
        top_k(ontology, arguments.seed),
        refusals(),
    )
    rows = parts[KINDS.index(arguments.only)] if arguments.only else itertools.chain(*parts)
    columns = ["kind", "case", "seconds", "baseline", "baseline_seconds"]
    table = pd.DataFrame(tqdm(rows, leave=False, disable=None), columns=columns)
    table["speedup"] = table["baseline_seconds"] / table["seconds"]
    print(table.to_string(index=False, na_rep="-", float_format="{:.3f}".format))
    path = project_root() / "results" / "benchmarks" / "datalog.csv"
    if arguments.only and path.exists():
        stored = pd.read_csv(path)
        table = pd.concat([stored[stored["kind"] != arguments.only], table])
        table = table.sort_values("kind", key=lambda kinds: kinds.map(KINDS.index), kind="stable")
    write_text(path, table.to_csv(index=False, float_format="%.3g"))


if __name__ == "__main__":
    main()
