"""One circuit for a batch, in which each sample keeps the k proofs that its own probabilities favour."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mipll.datalog.batch_beam import BatchBeam, UnbatchableError
from mipll.datalog.batch_compiler import MAX_PROOFS, compile_proofs
from mipll.datalog.circuit import Circuit
from mipll.datalog.database import Database
from mipll.datalog.errors import DatalogError
from mipll.datalog.layers import Floats
from mipll.datalog.parser import Request
from mipll.datalog.reasoning import Options, Reasoning, uncollected
from mipll.datalog.sdd import FALSE, TRUE
from mipll.datalog.syntax import in_order


def compile_batch(database: Database, goals: Sequence[Request], options: Options, ranking: Floats) -> Circuit:
    """Compile the top-k proofs under [..., inputs] probabilities. An answer is listed if it holds in any sample."""
    assert options.top_k
    batch = ranking.shape[:-1]
    if not (samples := math.prod(batch)):
        raise DatalogError(f"top_k needs a sample to rank proofs by, but probabilities has shape {list(ranking.shape)}")
    ranking = ranking.reshape(samples, -1)
    if options.top_k <= MAX_PROOFS and not database.evidence:
        with suppress(UnbatchableError):
            return replace(_together(database, goals, options, ranking), batch=batch)
    return replace(_stacked([Reasoning(database, goals, options, own).circuit() for own in ranking]), batch=batch)


@uncollected()
def _together(database: Database, goals: Sequence[Request], options: Options, ranking: Floats) -> Circuit:
    assert options.top_k
    beam = BatchBeam(options.top_k, ranking)
    reasoning = Reasoning(database, goals, replace(options, top_k=None), changes=beam.changes)
    found = {fact: beam.of(row) if row else beam.impossible for fact, row in reasoning.answers.items()}
    kept = {fact: own for fact, own in found.items() if fact in reasoning.named or own.costs.min() < np.inf}
    layers, inputs = compile_proofs(list(kept.values()), beam, ranking.shape, options.max_circuit_size)
    return Circuit(tuple(kept), inputs, ranking.shape[1], reasoning.graph.complete and beam.complete, layers)


def _stacked(circuits: list[Circuit]) -> Circuit:
    """Join the samples' own circuits, with 0 for an answer that only other samples have."""
    merged = Circuit.merge(circuits)
    answers = list(dict.fromkeys(merged.answers))
    if len(circuits[0].answers) < len(answers):
        answers.sort(key=in_order)
    columns = {answer: column for column, answer in enumerate(answers)}
    places = [row * len(answers) + columns[answer] for row, own in enumerate(circuits) for answer in own.answers]
    roots = np.array([[FALSE], [TRUE]], np.int32).repeat(len(circuits) * len(answers), axis=1)
    roots[:, places] = merged._layers.roots
    layers = replace(merged._layers, roots=roots)
    return Circuit(tuple(answers), merged.inputs, circuits[0].input_count, merged.exact, layers)
