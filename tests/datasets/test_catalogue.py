"""The catalogue's entries, against figures that were counted without mlbench."""

import csv
import json
import os
import re
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlbench import Dataset
from mlbench.analysis.conventions import dataset_families
from mlbench.datasets.dataset import all_rows
from mlbench.datasets.holding_out import with_third_held_out
from mlbench.datasets.loading import load
from mlbench.datasets.registry import registry, suites
from mlbench.datasets.statistics import describe

SAMPLES = Path(os.environ.get("MLBENCH_SAMPLES", "none")).resolve()
BEYOND_MULAN = [name for name in suites()["full"] if name not in suites()["mulan"]]
# Users' scores rest on these rows. If a hash changes, mend the code and not the hash.
HELD_OUT = {
    "20ng": "0b2abc95f90334a053797d046af2735f8ec6171707b75357821d5a0de0a42870",
    "corel16k-001": "5acefe2f905a4389eba42583f6c5c87fdbfdd1765d7229cf96868531e4bbd66f",
    "imdb": "335d9e6dc2982a53807df0236b040700ae88a7211d57d4cdf352bb5355ec4f9b",
    "rcv1-s1-944": "73d7c95836dfab9759fef37641983d1712097e40221275bb1ebe0f67174ac3b8",
    "yelp": "ecc0f00c9102d940aecf5c3bf67716fba91a207381b4776ea2fb371339f042b9",
}


def sample_rows(name):
    if not SAMPLES.is_dir():
        pytest.skip("needs sample files: set MLBENCH_SAMPLES")
    with (SAMPLES / name).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def parsed_once(real_data, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MLBENCH_DATA", str(tmp_path_factory.getbasetemp() / "catalogue"))


@pytest.mark.samples
@pytest.mark.parametrize("name", BEYOND_MULAN)
def test_a_dataset_has_the_figures_that_were_counted(parsed_once, name):
    (row,) = (each for each in sample_rows("datasets.csv") if each["name"] == name)
    train, unused, test = (
        int(float(row[f"{part}_rows"] or 0)) for part in ("train", "validation", "test")
    )
    if not test and train > 2000:
        train, test = train * 2 // 3, train - train * 2 // 3
    features = 1 if row["features"] == "text" else int(row["features"])
    shape = {"train": train, "test": test, "features": features, "labels": int(row["labels"])}
    assert registry()[name].shape == {key: size for key, size in shape.items() if size}

    data = load(name)
    found = describe(data)
    assert (len(data.Y_train), found["rows"]) == (train, train + test)
    assert (found["features"], found["labels"]) == (features, shape["labels"])
    sets = [frozenset(np.flatnonzero(labels).tolist()) for labels in all_rows(data)[1]]
    if unused:
        lines = (SAMPLES / "mirror" / name / "dev.tsv").read_bytes().splitlines()
        sets += [frozenset(map(int, line.split(b"\t")[-2].split(b","))) for line in lines]
    positives = sum(map(len, sets))
    assert (positives, len(set(sets))) == (int(row["positives"]), int(row["distinct_label_sets"]))
    assert positives / len(sets) == pytest.approx(float(row["cardinality"]), abs=1e-4)
    # Which of Reuters' stories repeat depends on the parts of a story that count as its text.
    if row["test_rows"] and name != "reuters-21578":
        repeated = re.search(r"(\d+) test rows repeating", row["traps"])
        assert found["repeated_test_rows"] == int(repeated[1] if repeated else 0)


@pytest.mark.samples
def test_the_entries_have_the_listed_files_and_families():
    listed = {
        (row["dataset"], row["file"]): (
            f"https://raw.githubusercontent.com/{row['repository']}/{row['commit']}/"
            + quote(row["path"]),
            int(row["bytes"]),
            row["sha256"],
        )
        for row in sample_rows("files.csv")
        if row["file"] != "dev.tsv"
    }
    assert listed == {
        (name, file.name): (file.url, file.size, file.sha256)
        for name in BEYOND_MULAN
        for file in registry()[name].files.values()
    }
    theirs = {row["name"]: row["family"] for row in sample_rows("datasets.csv")}
    assert dataset_families(BEYOND_MULAN) == theirs | {
        "corel16k-001": "corel5k",
        "human-go": "human-go",
    }


@pytest.mark.parametrize("name", HELD_OUT)
def test_a_held_out_third_is_fixed_stratified_and_disclosed(parsed_once, name):
    data = load(name)
    assert "third that mlbench chose" in data.notes[-1]
    assert data.content_hash == HELD_OUT[name]
    test = data.Y_test.sum(axis=0)
    total = test + data.Y_train.sum(axis=0)
    # At random, the gaps would be about one of these standard deviations.
    assert np.mean(abs(test - total / 3) / np.sqrt(total * 2 / 9)) < 0.2


@given(st.integers(3, 40), st.integers(0, 99))
def test_holding_out_keeps_each_row_with_its_labels_and_in_order(n_rows, seed):
    Y = np.random.default_rng(seed).uniform(size=(n_rows, 4)) < 0.4
    Y[0] = True
    data = with_third_held_out(Dataset.from_arrays(np.arange(n_rows)[:, None], Y))
    train, test = (X[:, 0].astype(int).tolist() for X in (data.X_train, data.X_test))
    assert (train, test) == (sorted(set(range(n_rows)) - set(test)), sorted(test))
    assert abs(len(test) - n_rows / 3) < 1
    assert np.array_equal(np.vstack([data.Y_train, data.Y_test]), Y[train + test])


def test_the_suites_and_their_independent_datasets():
    sizes = {name: len(suites()[name]) for name in ("mulan", "yahoo", "protein", "text", "full")}
    assert sizes == {"mulan": 14, "yahoo": 11, "protein": 9, "text": 2, "full": 50}
    assert len(set(dataset_families(suites()["full"]).values())) == 44
    assert [name for name, entry in registry().items() if entry.hold_out] == list(HELD_OUT)


def test_the_list_gives_credit_and_marks_reduced_versions(mlbench):
    rows = {row["name"]: row for row in json.loads(mlbench("datasets", "--format=json").stdout)}
    assert [
        name for name in BEYOND_MULAN if not (rows[name]["source"] and rows[name]["terms"])
    ] == []
    marked = re.findall(r"^(\S+) \(reduced\)", mlbench("datasets").stdout, re.MULTILINE)
    assert marked == ["rcv1-s1-944", *suites()["yahoo"]]
    assert "\nyahoo-arts," in mlbench("datasets", "--format=csv").stdout


def test_fetch_alone_means_mulan(mlbench):
    assert "0 of 14 datasets" in mlbench("fetch", status=1).stdout
