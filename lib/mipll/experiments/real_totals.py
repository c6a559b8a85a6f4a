"""The real-labels protocols whose labels are totals of many people, or real values."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

from mipll.estimators import BagClassifier, BagRegressor
from mipll.experiments.readers import weak_tables
from mipll.io.encoding import Encoder

HOUSING_ROWS = 16_384
GROUPS = {"literacy_black": "Black", "literacy_white": "white"}


def literacy(data: str, method: str, options: dict[str, Any]) -> dict[str, Any]:
    """Estimate one group's rate in each county from the counties' rates. `every label` knows the group's true mean."""
    table, counties, rates, hidden = weak_tables.load(data)
    assert hidden is not None
    is_own, people, extra = (table["group"] == GROUPS[data]).to_numpy(), table["people"], {}
    if method == "default":
        given = {"X": table[["group"]], "y": rates, "groups": counties, "frequencies": people}
        model = BagClassifier("proportion", **options).fit(**given)
        by_county = model.rates(**given, by=[table["group"], counties]).loc[GROUPS[data]]
        estimates, overall = by_county["rate"], model.rates(**given, by="group").loc[GROUPS[data]]
        is_held = (by_county["lower"] <= hidden[is_own]) & (hidden[is_own] <= by_county["upper"])
        extra = {"coverage": is_held.mean(), "true_rate": np.average(hidden[is_own], weights=people[is_own])}
        extra |= overall.drop("size").to_dict()
    elif method == "ecological regression":
        shares = np.bincount(counties, people * is_own) / np.bincount(counties, people)
        estimates = LinearRegression().fit(shares[:, None], rates).predict([[1.0]]).clip(0, 1)
    else:
        estimates = rates if method == "copy" else hidden[is_own].mean()
    return {"metric": "mean error", "score": float(np.abs(estimates - hidden[is_own]).mean()), **extra}


def housing(method: str, size: int, options: dict[str, Any]) -> dict[str, Any]:
    """Learn the districts' values from the means of random bags, and test on the other districts."""
    table, _, _, hidden = weak_tables.load("housing")
    assert hidden is not None
    train, test = np.split(np.random.default_rng(options["random_state"]).permutation(len(table)), [HOUSING_ROWS])
    rows, bags = table.iloc[train], np.arange(HOUSING_ROWS) // size
    means = np.bincount(bags, hidden[train]) / size
    if method == "ecological regression":
        encoder = Encoder.fitted(rows, options["random_state"])
        make_up = pd.DataFrame(encoder.transform(rows)).groupby(bags).mean().to_numpy()
        predictions = LinearRegression().fit(make_up, means).predict(encoder.transform(table.iloc[test]))
    else:
        labels = {"default": means, "copy": means[bags], "every label": hidden[train]}[method]
        groups = bags if method == "default" else np.arange(HOUSING_ROWS)
        predictions = BagRegressor(**options).fit(rows, labels, groups).predict(table.iloc[test])
    return {"metric": "R²", "score": float(r2_score(hidden[test], predictions))}
