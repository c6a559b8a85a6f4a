"""The command that answers a Datalog program."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mipll.cli import options
from mipll.cli.output import print_json, print_table, say
from mipll.notices import warn


def query(
    program: Annotated[Path, Argument(metavar="PROGRAM", help="A probabilistic Datalog program, in ProbLog's syntax.")],
    goals: Annotated[
        list[str] | None, Argument(metavar="[GOAL]...", help="Goals to answer, in place of the program's own queries.")
    ] = None,
    top_k: Annotated[
        int | None,
        Option(metavar="K", min=1, help="Keep only K proofs of each fact. This is faster, and gives lower bounds."),
    ] = None,
    explain: Annotated[int, Option(metavar="K", min=0, help="Show each answer's K most probable proofs.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Answer a probabilistic Datalog program.

    \b
    Example:
      mipll query paths.pl "path(a, X)" --explain 1
    """
    from mipll.datalog import Program

    parsed = Program.read(program)
    answers = parsed.query(*goals or (), top_k=top_k)
    proofs = {answer: parsed.explain(answer, k=explain) for answer in answers} if explain else {}
    if not answers.exact:
        warn("--top-k left some proofs out, so these are lower bounds")
    if as_json:
        trees = {
            answer: [{"probability": _rounded(proof.probability), "steps": proof.steps} for proof in found]
            for answer, found in proofs.items()
        }
        rounded = {answer: _rounded(probability) for answer, probability in answers.items()}
        return print_json({"exact": answers.exact, "answers": rounded, "proofs": trees})
    if not answers:
        return say("There are no answers.")
    heading = "probability" if answers.exact else "at least"
    print_table({"answer": list(answers), heading: [f"{probability:.6g}" for probability in answers.values()]})
    for found in proofs.values():
        for proof in found:
            print(f"\nA proof of probability {proof.probability:.6g}:\n{proof}")


def _rounded(probability: float) -> float:
    return float(f"{probability:.12g}")
