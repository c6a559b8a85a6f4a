"""Verdicts on visual question answering and on Visual Genome's long tail."""

import pandas as pd

from mipll.report.claim import Claim, verdict_of
from mipll.report.tables import plus_minus
from mipll.report.vqa import DATALOG, MODULES, NO_PIXELS, TRANSFORMER, mean_recall, recall_rows, tail_table

TALK_SYSTEMS = {"TG-Guided VQA": DATALOG, "RVC": MODULES, "LXMERT": TRANSFORMER}
_TOLERANCE = 3.0


def vqar_recall(gqa: pd.DataFrame, official: pd.DataFrame, published: pd.DataFrame) -> Claim:
    """Judge on the official release's records if there are any, and otherwise on GQA's."""
    runs = gqa if official.empty else official
    recall = mean_recall(runs)
    datalog, modules, transformer = (recall.loc[method] for method in TALK_SYSTEMS.values())
    quoted = published.pivot(index="system", columns="testset", values="recall_at_5").loc[[*TALK_SYSTEMS]]
    drops = [system[2] - system[6] for system in (datalog, modules, transformer)]

    ordered = all(datalog[length] > modules[length] > transformer[length] for length in (5, 6))
    steadier = drops[0] < min(drops[1:])
    matched = not official.empty and all(datalog[n] >= quoted[f"C{n}"].iloc[0] - _TOLERANCE for n in (5, 6))
    by_seed = recall_rows(runs).pivot(index=["length", "seed"], columns="method", values="recall_at_5")
    lead = by_seed[DATALOG] - by_seed[MODULES]
    close = " and ".join(f"C{n}" for n in (5, 6) if abs(lead[n].mean()) <= lead[n].std())
    spread = f", which is within the spread on {close}" if close else ""
    below_floor = all(transformer[n] < recall.loc[NO_PIXELS, n] for n in (5, 6))
    weak = " The transformer is below the no-pixels floor on both." if below_floor else ""
    where = (
        "Not the official release, so the six numbers are untested. On generated queries about GQA photos"
        if official.empty
        else "On the official release"
    )
    talk = (f"{name} {row['C5']:.2f} / {row['C6']:.2f}" for name, row in quoted.iterrows())
    return Claim(
        id="vqar-recall",
        claim="On VQAR, trigger-graph reasoning has a higher Recall@5 than RVC, and RVC than LXMERT.",
        published=f"Recall@5 on C5 / C6: {', '.join(talk)}.",
        measured=(
            f"{where} (mean of {runs['seed'].nunique()} seeds), C5 / C6: Datalog {_long(datalog)}, our small module "
            f"network {_long(modules)}, our small transformer {_long(transformer)}, no pixels "
            f"{_long(recall.loc[NO_PIXELS])}. The ordering {'holds' if ordered else 'does not hold'}; Datalog leads "
            f"the module network by {plus_minus(lead[5])} / {plus_minus(lead[6])}{spread}.{weak} From C2 to C6 "
            f"the three change by {', '.join(f'{-drop:+.1f}' for drop in drops)} points, so reasoning "
            f"{'degrades' if steadier else 'does not degrade'} least."
        ),
        rule=(
            "The six numbers cannot be tested without the official release. Two things can, on the mean over seeds of "
            "systems trained on C2 answers alone: the ordering on both C5 and C6, and that reasoning loses the least "
            "from C2 to C6. Either gives partly. Reproduced needs both on the official release, with Datalog at most "
            f"{_TOLERANCE:.0f} points below the talk on C5 and C6."
        ),
        verdict=verdict_of(ordered, steadier, matched),
        evidence=[
            "results/notebooks/02_vqa.ipynb",
            "results/figures/vqa_talk_table.png",
            "results/figures/vqa_recall_by_length.png",
            f"results/records/{runs['grid'].iloc[0]}",
        ],
    )


def visual_genome_tail(counts: pd.DataFrame) -> Claim:
    tails = tail_table(counts)
    return Claim(
        id="visual-genome-tail",
        claim="Visual Genome's classes are long-tailed.",
        published="A plot of the distribution of its classes.",
        measured=" ".join(
            f"Of the {row['classes']} usual {row['kind']}s, the commonest is {row['imbalance_ratio']:.0f} times the "
            f"rarest, and the top fifth has {row['top_fifth_percent']:.0f}% of the labels."
            for _, row in tails.iterrows()
        ),
        rule=(
            "For objects, predicates and attributes alike, the commonest class is at least 10 times the rarest, and "
            "the commonest fifth of the classes has at least 40% of the labels, twice an even share."
        ),
        verdict=verdict_of(*((tails["imbalance_ratio"] >= 10) & (tails["top_fifth_percent"] >= 40))),
        evidence=[
            "results/notebooks/08_visual_genome.ipynb",
            "results/figures/visual_genome_classes.png",
            "data/excerpts/visual_genome_counts.csv",
        ],
    )


def _long(recall: pd.Series) -> str:
    return f"{recall[5]:.1f} / {recall[6]:.1f}"
