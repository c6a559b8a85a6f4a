"""What to try after an audit."""

import math
from typing import Any

FEW_SAMPLES = 30
HARD, FINE, UNSURE = "hard", "fine", "cannot tell"


def advice_for_bags(result: dict[str, Any]) -> list[str]:
    advice = ["Train a model with `mipll train`. It scores itself on bags that it has not seen."]
    if all(row["verdict"] == FINE for row in result["classes"]):
        return advice
    advice.append(
        "Then run `mipll suggest`, label the few rows that it asks for, and train again with its table as `--known`."
    )
    if result["unlabelled"]:
        advice.append("Label the bags that have no label yet.")
    return [*advice, "Collect more bags, smaller ones, or more exact labels. Each tells more about a single row."]


def advice_for_samples(result: dict[str, Any]) -> list[str]:
    """Return what to try. It holds no text of the user's, so backticks can mark its commands."""
    rows, advice = result["classes"], []
    ask = (
        "After training, run `mipll suggest`. It picks the few inputs that are most worth labelling, and "
        "`mipll train` learns from them with `--known`."
    )
    test = "Label a few test inputs of each class that is not marked fine. Accuracy on σ can hide their errors."
    if result["fits"] is False:
        return [
            "Check σ. If some positions hold other kinds of input, give them a classifier of their own with "
            "`--classifiers`, and audit again.",
            "Run `mipll train`. It lists the relabellings of the classes that explain the results equally well.",
            ask,
            "Collect samples that combine the classes in other ways, since each new combination rules out shortcuts.",
            "Label a few inputs of every class to test on. Accuracy on σ will not show a shortcut.",
        ]
    if result["shortcuts"] or result["learnability"]["conditions"][0]["holds"] is False:
        advice.append(
            "σ cannot tell some classes apart. Record a second function of the same inputs, use another number of "
            "positions, or label a few inputs."
        )
    if not result["identifiable"]:
        advice.append(
            "Do not train with `--mitigation lp` or `--mitigation projection`, which trust the estimated ratios. Count "
            "the classes in a small labelled sample, and give those shares to `mipll adjust` as `--ratios`."
        )
    if all(row["verdict"] == FINE for row in rows):
        return [*advice, "Train with the exact semantic loss, which is the default of `mipll train`."]
    if result["shortcuts"]:
        return [*advice, ask, test]
    if rows[0]["lower"] is None and rows[0]["telling_samples"] is not None:
        advice.append("Audit again without `--bootstrap 0`: a verdict needs the intervals.")
    elif few := [row["telling_samples"] for row in rows if row["hard"] and 0 < row["telling_samples"] < FEW_SAMPLES]:
        needed = math.ceil(result["samples"] * FEW_SAMPLES / min(few) / 10) * 10
        advice.append(
            f"Collect more: about {needed:,} samples would raise {min(few)} telling samples to {FEW_SAMPLES}."
        )
    elif rows[0]["lower"] is not None:
        advice.append("Collect more: four times the samples make most intervals half as wide.")
    advice.append(
        "Give `mipll train` the option `--mitigation recipe`. It repeats the samples with rare results, and "
        "helps to separate classes that σ rarely tells apart. Compare it with a plain run."
    )
    if result["identifiable"] and rows[0]["lower"] is not None:
        advice.append(
            "Save the estimate with `mipll ratios` and `--json`, and after training give that file to "
            "`mipll adjust` as `--ratios`. It moves the predicted class shares just into their intervals."
        )
    return [*advice, ask, test]
