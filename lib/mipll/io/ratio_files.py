"""Class ratios from a list, a table or the JSON of `mipll ratios`, and how far they can be trusted."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mipll.io.cells import Vocabulary, is_number, listed
from mipll.io.numbers import as_float
from mipll.io.scores import Scores
from mipll.io.tables import open_table
from mipll.notices import note, warn

RATIO_TOLERANCE = 0.02


def read_ratios(source: str, names: Sequence[str], classifier: int | None = None) -> np.ndarray:
    """Return ratios in the order of `names`. A source that names its classes may list them in any order."""
    if source == "uniform":
        return np.full(len(names), 1 / len(names))
    cells = source.split(";") if ";" in source else source.replace(",", " ").split()
    if cells and not np.isnan(ratios := np.array([as_float(cell) for cell in cells])).any():
        given = None
    elif os.path.isfile(source):  # noqa: PTH113 (Path.is_file raises on a long list with a typing error)
        given, ratios = _read_ratio_file(Path(source), classifier)
    else:
        raise ValueError(f"--ratios {source!r} is not uniform, a list of numbers such as 0.2,0.8, or a file")
    if len(ratios) != len(names):
        raise ValueError(f"--ratios has {len(ratios)} values, but there are {len(names)} classes: {listed(names)}")
    if (ratios < 0).any() or not abs(ratios.sum() - 1) <= RATIO_TOLERANCE:
        raise ValueError(f"--ratios must not be negative and must sum to 1, but they sum to {ratios.sum():.4g}")
    return ratios[class_order(given, names)] / ratios.sum()


def _read_ratio_file(path: Path, classifier: int | None) -> tuple[list[str], np.ndarray]:
    if path.suffix.lower() != ".json":
        table = open_table(path, ["ratio"], sheet_option=False)
        cells = table.read([table.find("class")], [table.find("ratio")])
        return cells.text[0].tolist(), cells.numbers[:, 0]
    try:
        estimate = json.loads(path.read_bytes())
        owners = sorted({row["classifier"] for row in estimate["classes"]})
        rows = [row for row in estimate["classes"] if classifier in (None, row["classifier"])]
        given, ratios = [str(row["class"]) for row in rows], np.array([float(row["ratio"]) for row in rows])
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is not the output of `mipll ratios --json`") from error
    if len(owners) > 1 if classifier is None else classifier not in owners:
        raise ValueError(f"{path} has the ratios of the classifiers {listed(owners)}. Choose one with --classifier")
    if estimate.get("identifiable") is False:
        warn(f"the ratios in {path} are not identifiable: others fit the same weak labels just as well")
    return given, ratios


def class_order(given: list[str] | None, names: Sequence[str]) -> list[int]:
    """Match classes by name. Where one side only numbers them, its numbers are places in the other's list."""
    places = [str(label) for label in range(len(names))]
    if given is None:
        given, pairs = places, [(names, places), (places, places)]
    else:
        pairs = [(names, given)]
        # A class named by another number than its place could be meant either way.
        if all(name == place or not is_number(name) for name, place in zip(names, places, strict=True)):
            pairs.append((places, given))
        if all(name == place or not is_number(name) for name, place in zip(given, places, strict=True)):
            pairs.append((names, places))
    for ours, theirs in pairs:
        found = list(map(Vocabulary(theirs).meanings, ours))
        if sorted(found) == [[index] for index in range(len(names))]:
            return [index for (index,) in found]
    raise ValueError(
        f"--ratios is for the classes {listed(given)}, but the classes here are {listed(names)}. Use the same names"
    )


class Trust(NamedTuple):
    """Whether the data contradicted the estimate's assumptions, and its [2, classes] intervals if it has any."""

    rejected: bool
    intervals: np.ndarray | None


def read_trust(source: str, names: Sequence[str], classifier: int | None = None) -> Trust | None:
    """Read a --ratios that `read_ratios` has accepted. None means that it is no estimate, but exact."""
    if not source.lower().endswith(".json"):
        return None
    estimate = json.loads(Path(source).read_bytes())
    rows = [row for row in estimate["classes"] if classifier in (None, row["classifier"])]
    rows = [rows[at] for at in class_order([str(row["class"]) for row in rows], names)]
    ends = np.array([[row.get(end) for row in rows] for end in ("lower", "upper")], dtype=float)
    # An interval of no width at 0 comes from a class that was never seen, and rules nothing out.
    ends[1, ends[1] == 0] = 1
    return Trust(estimate.get("fits") is False, None if np.isnan(ends).any() else ends)


def target_ratios(source: str, scores: Scores, classifier: int | None, method: str = "carot") -> np.ndarray:
    """Return the ratios for `carot` or `adjust_logits`, given the option --ratios.

    The JSON of `mipll ratios` holds estimates, so the scores are moved only as far as its intervals demand. Any other
    source is taken as exact, and a class that it gives 0 is struck out of `scores`, except in rows that allow no other.
    """
    ratios, probabilities = read_ratios(source, scores.names, classifier), scores.probabilities
    if (trust := read_trust(source, scores.names, classifier)) is None:
        if not ratios.all():
            rest = probabilities @ (ratios > 0)
            probabilities[np.ix_(rest > 0, ratios == 0)] = 0
            probabilities /= np.where(rest > 0, rest, 1)[:, None]
        return ratios

    from mipll.mitigation import plausible_ratios

    if trust.intervals is None:
        outcome = "nothing shows that the scores are off" if method == "carot" else "the scores' own shares stand in"
        warn(f"{source} has no intervals, so {outcome}. List exact ratios as 0.2,0.8")
        return probabilities.mean(0)
    plausible = plausible_ratios(probabilities, *trust.intervals).numpy()
    if method == "carot" and np.allclose(plausible, probabilities.mean(0)):
        note("The scores already agree with the estimated ratios, within their intervals")
    return plausible
