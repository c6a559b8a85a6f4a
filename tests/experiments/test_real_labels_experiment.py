import hashlib

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.io import savemat
from scipy.sparse import csc_array

from mipll import Aggregate, bag_loss
from mipll.datasets.sources import DataError
from mipll.experiments import real_labels, usual_methods
from mipll.experiments.readers import weak_tables


@pytest.fixture
def provide(tmp_path, monkeypatch):
    """Return a function that makes files of the scratch data folder stand for a data set."""
    monkeypatch.setenv("MIPLL_DATA", str(tmp_path))

    def register(name, *files):
        entries = [(file, "a/b", hashlib.sha256((tmp_path / file).read_bytes()).hexdigest()) for file in files]
        monkeypatch.setitem(weak_tables.FILES, name, entries)

    return register


def test_reviews_keep_their_sentences_and_get_ratings_on_one_scale(tmp_path, provide):
    (tmp_path / "imdb").write_text("9 01\n+\tFine .\n0\tI saw it .\n\n0 02\n-\tBad .\n\n")
    (tmp_path / "yelp").write_text("2 03\n0\tFood .\n")
    (tmp_path / "books").write_text("books_neg_2\nbooks\t2\nneg\tPoor.\nnr\tA tale.\n")
    provide("spot", "imdb", "yelp")
    provide("finegrained", "books")
    spot, books = weak_tables.load("spot"), weak_tables.load("finegrained")
    assert [list(column) for column in spot[1:]] == [[0, 0, 1, 2], [1, -1, 0], [2, 1, 0, 1]]
    assert [list(column) for column in books] == [["Poor.", "A tale."], [0, 0], [-0.5], [0, 1]]


def test_missing_or_damaged_data_is_an_error_and_a_download_is_checked(tmp_path, provide, monkeypatch):
    with pytest.raises(DataError, match=r"musk1.csv is missing. Get it from https"):
        weak_tables.load("musk1")
    (tmp_path / "m.csv").write_bytes(content := b"1,7,0.5\n0,9,0.2\n")
    provide("musk1", "m.csv")
    (tmp_path / "m.csv").write_bytes(b"1,7,0.5\n")
    with pytest.raises(DataError, match="corrupt"):
        weak_tables.load("musk1")
    monkeypatch.delenv("MIPLL_DATA")
    monkeypatch.setattr("mipll.datasets.sources.download_folder", lambda: tmp_path / "raw")
    monkeypatch.setattr(weak_tables, "fetch", lambda url: b"not found")
    with pytest.raises(DataError, match="corrupt"):
        weak_tables.load("musk1")
    monkeypatch.setattr(weak_tables, "fetch", lambda url: content)
    assert weak_tables.load("musk1").results.tolist() == [1, 0] and (tmp_path / "raw/m.csv").read_bytes() == content


def test_adults_bags_hold_their_counts_and_no_row_twice(monkeypatch):
    hidden, parts = np.arange(24_000) % 3 // 2, np.arange(24_000) // 20_000
    table = weak_tables.WeakTable(pd.DataFrame({"row": range(24_000)}), parts, np.empty(0), hidden)
    monkeypatch.setattr(weak_tables, "load", lambda name: table)
    ((train, test, shares),) = real_labels.splits("adult", 0, 128)
    rows = train.features["row"]
    assert rows.nunique() == 8192 and rows.max() < 20_000 == test.features["row"].min()
    assert np.bincount(train.bags, hidden[rows]).tolist() == train.results.tolist() and shares[:, 1].max() <= 0.5


@pytest.mark.parametrize("method", ["default", "PRODEN, linear"])
def test_a_run_on_candidates_learns_the_hidden_labels(tmp_path, provide, method):
    hidden = np.arange(120) % 3
    truth, features = np.eye(3)[hidden], np.eye(3)[hidden] + np.random.default_rng(0).normal(0, 0.1, (120, 3))
    candidates = truth + np.eye(3)[(hidden + 1 + np.arange(120) % 2) % 3]
    savemat(tmp_path / "m.mat", {"data": features, "partial_target": csc_array(candidates.T), "target": truth.T})
    provide("msrcv2", "m.mat")
    torch.manual_seed(0)
    measured = real_labels.run(real_labels.Settings(data="msrcv2", method=method, seed=0), None).measurements
    assert measured["score"] == 1 and measured.get("estimated_ratio_error", 0) < 0.15


@pytest.mark.parametrize("attends", [False, True])
def test_pooling_scores_a_bag_alike_alone_and_among_others(attends):
    model, rows, bags = usual_methods.Pooling(3, attends).eval(), torch.randn(6, 3), torch.tensor([1, 0, 1, 2, 1, 0])
    alone = [model(rows[bags == bag], torch.zeros_like(bags[bags == bag])) for bag in range(3)]
    torch.testing.assert_close(model(rows, bags), torch.cat(alone))


def test_copying_is_cross_entropy_with_the_bags_shares():
    logits, shares = torch.randn(3, 2), [(0.25, 0.75), (1.0, 0.0)]
    each = torch.nn.functional.cross_entropy(logits, torch.tensor(shares)[[1, 0, 1]], reduction="none")
    torch.testing.assert_close(
        bag_loss(logits, [1, 0, 1], shares, Aggregate(usual_methods.Copied(2))),
        torch.stack([each[1], each[0] + each[2]]),
    )
