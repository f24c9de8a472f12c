"""The catalogue's entries, against figures that were counted without mlbench."""

import csv
import json
import math
import os
import re
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlbench import Dataset
from mlbench.analysis.gathering.score_set import dataset_families
from mlbench.data.catalogue.registry import registry, suites
from mlbench.data.dataset import describe
from mlbench.data.loading import load, with_third_held_out

SAMPLES = Path(os.environ.get("MLBENCH_SAMPLES", "none")).resolve()
BEYOND_MULAN = [name for name in suites()["full"] if name not in suites()["mulan"]]
# Users' scores rest on these rows. If a hash changes, mend the code and not the hash.
HELD_OUT = {
    "20ng": "1ad7fe3322228180c55f3d906adb4cf027eaaf1a85cb76b5d0d06de7b56836dc",
    "corel16k-001": "f84202ea15d2c0f1a4047b6e406118a47e5f53ef1351fc60a2ec5e49fedbb8eb",
    "imdb": "bd8afd4fb0dad494efa46a51fe4b6e46e531f71c394935966045defc58c35e39",
    "rcv1-s1-944": "a00ab06603e408d8b51e5cfb5cd1564574a65804c5563f5291af23b12edc4d1b",
    "yelp": "19af6c18d1310c597091e7b77fbce91dd82a4d17a10aa9a46a5a964f5606d2e2",
}
# The rows and the positives of the training, validation and test files, and then the labels.
MANY_LABELS = {
    "citeulike-t": ((25975, 0, 0), (290830, 0, 0), 52946),
    "tib-sid": ((90452, 19949, 26168), (257989, 58149, 71448), 41218),
    "cellcycle-fun": ((1628, 848, 1281), (14198, 7284, 11421), 499),
    "cellcycle-go": ((1625, 848, 1278), (51479, 26045, 42169), 4122),
    "diatoms": ((2065, 0, 1054), (4020, 0, 2056), 398),
    "enron-hmc": ((988, 0, 660), (5053, 0, 3682), 56),
    "imclef07a": ((10000, 0, 1006), (30000, 0, 3018), 96),
}
# Each one's columns of text. Their other figures are in new-datasets.csv.
TEXTS_BEYOND_FULL = {
    "caves": ("text",),
    "hoc": ("text",),
    "nlupp-banking": ("text",),
    "valueeval23": ("Conclusion", "Stance", "Premise"),
    "xed-en": ("text",),
}


def sample_rows(name):
    if not SAMPLES.is_dir():
        pytest.skip("needs sample files: set MLBENCH_SAMPLES")
    with (SAMPLES / name).open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def parsed_once(real_data, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("MLBENCH_DATA", str(tmp_path_factory.getbasetemp() / "catalogue"))


@pytest.mark.slow
@pytest.mark.samples
@pytest.mark.parametrize("name", BEYOND_MULAN)
def test_a_dataset_has_the_figures_that_were_counted(parsed_once, name):
    (row,) = (listed for listed in sample_rows("datasets.csv") if listed["name"] == name)
    train, unused, test = (
        int(float(row[f"{part}_rows"] or 0)) for part in ("train", "validation", "test")
    )
    if not test and train > 2000:
        test = registry()[name].shape["test"]
        assert abs(test - train / 3) < 1
        train -= test
    features = 1 if row["features"] == "text" else int(row["features"])
    shape = {"train": train, "test": test, "features": features, "labels": int(row["labels"])}
    assert registry()[name].shape == {key: size for key, size in shape.items() if size}

    data = load(name)
    found = describe(data)
    assert (len(data.Y_train), found["rows"]) == (train, train + test)
    assert (found["features"], found["labels"]) == (features, shape["labels"])
    sets = [frozenset(np.flatnonzero(labels).tolist()) for labels in data.all_labels.dense]
    if unused:
        lines = (SAMPLES / "mirror" / name / "dev.tsv").read_bytes().splitlines()
        sets += [frozenset(map(int, line.split(b"\t")[-2].split(b","))) for line in lines]
    positives = sum(map(len, sets))
    assert (positives, len(set(sets))) == (int(row["positives"]), int(row["distinct_label_sets"]))
    assert positives / len(sets) == pytest.approx(float(row["cardinality"]), abs=1e-4)
    # Which of Reuters' stories repeat depends on the parts of a story that count as its text.
    if row["test_rows"] and name != "reuters-21578":
        repeated = re.search(r"(\d+) test rows repeating", row["traps"])
        expected = int(repeated[1] if repeated else 0)
        if name == "goemotions":  # those were counted to the letter, and we ignore case and spacing
            assert count_repeated_comments(bytes) == expected
            expected = count_repeated_comments(lambda text: tuple(text.decode().lower().split()))
        assert found["repeated_test_rows"] == expected


def count_repeated_comments(spell):
    files = (SAMPLES / "mirror/goemotions" / name for name in ("train.tsv", "test.tsv"))
    train, test = (
        [spell(line.split(b"\t")[0]) for line in file.read_bytes().splitlines()] for file in files
    )
    return sum(map(set(train).__contains__, test))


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


@pytest.mark.slow
@pytest.mark.parametrize("name", MANY_LABELS)
def test_a_dataset_with_many_labels_has_the_figures_that_were_counted(parsed_once, name):
    rows, positives, n_labels = MANY_LABELS[name]
    data, entry = load(name), registry()[name]
    labels = data.all_labels
    assert labels.shape == (sum(rows), n_labels)
    assert np.diff(labels.present.indptr[np.cumsum([0, *rows])]).tolist() == list(positives)
    assert len(data.labels[1]) == (rows[2] or sum(rows) // 3)
    sizes = (*map(len, data.labels), data.n_attributes, n_labels)
    assert entry.shape == dict(zip(("train", "test", "features", "labels"), sizes, strict=True))
    assert (labels.hierarchy is not None) == (entry.suite == "hierarchical")
    assert len(labels.texts) == (n_labels if entry.suite == "extreme" else 0)
    assert data.published == (name != "citeulike-t")
    assert not data.objections


@pytest.mark.slow
def test_tib_sid_has_the_repeats_and_rare_labels_that_were_counted(parsed_once):
    data = load("tib-sid")
    training, test = data.labels
    texts = set(map(tuple, data.tables[0].texts[:90452]))
    assert sum(tuple(cells) in texts for cells in data.tables[1].texts) == 337
    in_train = training.present[:90452].getnnz(axis=0)
    assert ((in_train > 0).sum(), (in_train == 1).sum()) == (35116, 14764)
    unseen = test.present.getnnz(axis=0)[in_train == 0]
    assert (np.count_nonzero(unseen), unseen.sum()) == (3424, 3858)
    assert test.texts[test.names.index("4033447-8")] == "Künstliche Intelligenz"


@pytest.mark.slow
def test_citeulike_has_the_words_and_the_tags_that_were_counted(parsed_once):
    data = load("citeulike-t")
    n_words = data.all_features.matrix.getnnz(axis=1)
    assert (n_words.sum(), (n_words == 0).sum()) == (490708, 31)
    n_articles = data.all_labels.present.getnnz(axis=0)
    assert [(n_articles >= least).sum() for least in (2, 5, 10)] == [21427, 8311, 4222]
    assert (data.feature_names[0], data.label_names[0]) == ("xylem", "webimages")
    assert data.notes[-1].code == "third-held-out"
    at_random = data.all_labels.present[np.random.default_rng(0).permutation(25975)[:8658]]
    ours, by_chance = (
        abs(test.getnnz(axis=0) - n_articles / 3)[n_articles >= 10].mean()
        for test in (data.labels[1].present, at_random)
    )
    assert ours < 2 / 3 * by_chance


@pytest.mark.samples
def test_the_datasets_with_many_labels_have_the_listed_files():
    names = [name for name in MANY_LABELS if not registry()[name].made_from]
    listed = {
        f"https://raw.githubusercontent.com/{row['repository']}/{row['commit']}/{row['path']}"
        for row in sample_rows("new-files.csv")
        if row["dataset"] in names
    }
    assert listed == {file.url for name in names for file in registry()[name].files.values()}


@pytest.mark.slow
@pytest.mark.samples
@pytest.mark.parametrize("name", TEXTS_BEYOND_FULL)
def test_a_raw_text_has_the_figures_that_were_counted(parsed_once, name):
    (row,) = (listed for listed in sample_rows("new-datasets.csv") if listed["name"] == name)
    rows = [int(row[f"{part} rows"] or 0) for part in ("train", "dev", "test")]
    positives = [int(row[f"{part} positives"] or 0) for part in ("train", "dev", "test")]
    data, entry = load(name), registry()[name]
    labels = data.all_labels
    assert labels.shape == (sum(rows), int(row["labels"]))
    assert np.diff(labels.present.indptr[np.cumsum([0, *rows])]).tolist() == positives
    assert len(data.labels[1]) == (rows[2] or math.ceil(sum(rows) / 3))
    assert entry.hold_out == (not data.published) == (rows[2] == 0)

    columns = TEXTS_BEYOND_FULL[name]
    assert (data.tables[0].schema.texts, data.n_attributes) == (columns, len(columns))
    sizes = (*map(len, data.labels), len(columns), labels.shape[1])
    assert entry.shape == dict(zip(("train", "test", "features", "labels"), sizes, strict=True))
    assert (labels.texts, data.safeguards, data.objections) == ((), (), ())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nlupp-banking", "xed-en"])
def test_a_raw_text_with_no_split_has_its_copies_in_one_half(parsed_once, name):
    data = load(name)
    training, test = (
        [tuple(text.lower().split()) for (text,) in table.texts] for table in data.tables
    )
    assert len(set(training)) < len(training)
    assert set(training).isdisjoint(test)
    assert data.notes[-1].code == "third-held-out"
    in_test = data.Y_test.sum(axis=0)
    total = in_test + data.Y_train.sum(axis=0)
    assert np.mean(abs(in_test - total / 3) / np.sqrt(total * 2 / 9)) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start", "expected"),
    [
        ("nlupp-banking", "How long does it usually take to get a new pin?", {"pin", "how_long"}),
        ("valueeval23", '"Bullet for Bullet" is a right policy', {"Security: societal"}),
        ("xed-en", "... And I don't think we need to discuss", {"anger", "trust"}),
    ],
)
def test_a_raw_text_keeps_its_spelling_and_its_labels(parsed_once, name, start, expected):
    data = load(name)
    texts = data.all_features.texts[:, 0]
    row = next(at for at, text in enumerate(texts) if text.startswith(start))
    assert expected <= {data.label_names[at] for at in data.all_labels.present[row].indices}


@pytest.mark.samples
def test_the_raw_texts_have_the_listed_files():
    listed = {
        f"https://raw.githubusercontent.com/{row['repository']}/{row['commit']}/"
        + quote(row["path"]): (int(row["bytes"]), row["sha256"])
        for row in sample_rows("new-files.csv")
        if row["dataset"] in TEXTS_BEYOND_FULL and row["file"] != "ontology.json"
    }
    files = [file for name in TEXTS_BEYOND_FULL for file in registry()[name].files.values()]
    assert listed == {file.url: (file.size, file.sha256) for file in files}


@pytest.mark.slow
@pytest.mark.parametrize("name", HELD_OUT)
def test_a_held_out_third_is_fixed_stratified_and_disclosed(parsed_once, name):
    data = load(name)
    assert data.notes[-1].code == "third-held-out"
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
    assert sizes == {"mulan": 14, "yahoo": 11, "protein": 9, "text": 7, "full": 50}
    assert suites()["text"] == ["goemotions", "reuters-21578", *TEXTS_BEYOND_FULL]
    assert len(set(dataset_families(suites()["full"]).values())) == 44
    assert [name for name in suites()["full"] if registry()[name].hold_out] == list(HELD_OUT)
    assert [*suites()["extreme"], *suites()["hierarchical"]] == list(MANY_LABELS)
    families = dataset_families(["enron", *MANY_LABELS])
    assert families["enron-hmc"] == families["enron"]
    assert families["cellcycle-go"] == families["cellcycle-fun"]
    assert len(set(families.values())) == 6


def test_the_list_gives_credit_and_marks_reduced_versions(mlbench):
    rows = {row["name"]: row for row in json.loads(mlbench("datasets", "--format=json").stdout)}
    for name in [*BEYOND_MULAN, *TEXTS_BEYOND_FULL]:
        assert rows[name]["source"], name
        assert rows[name]["terms"], name
    marked = re.findall(r"^(\S+) \(reduced\)", mlbench("datasets").stdout, re.MULTILINE)
    assert marked == ["rcv1-s1-944", *suites()["yahoo"]]
    assert "\nyahoo-arts," in mlbench("datasets", "--format=csv").stdout


def test_fetch_alone_means_mulan(mlbench):
    result = mlbench("fetch", status=1)
    assert "0 of 14 datasets" in result.stdout
    assert (result.stderr.count("could not get"), len(result.stderr.splitlines())) == (2, 4)
