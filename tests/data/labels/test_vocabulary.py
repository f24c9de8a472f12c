"""A vocabulary gives the labels their texts and parents, wherever a dataset is read."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlbench as package
from mlbench import Dataset, InputError, load_dataset
from mlbench.runs.locations import data_changes
from tests.data.labels.walking import above, graphs, named_rows, parents_of, rows_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

VOCABULARY = """label,text,parent
animal,Animal,
cat,Cat,animal
cat,House  cat,pet
pet,,
001,Fish,animal
1.10,"Eel, or elver",001
"""
PARENTS = {"cat": {"animal", "pet"}, "001": {"animal"}, "1.10": {"001"}}
TEXTS = ("Animal", "Cat\nHouse cat", "", "Fish", "Eel, or elver")
READING = {"labels": "tags:tags", "vocabulary": "v.csv"}
FLAGS = ("--labels", "tags:tags", "--vocabulary", "v.csv")
QUICKLY = {"folds": 2, "progress": False}


@pytest.fixture(autouse=True)
def files(isolated):
    x = np.random.default_rng(0).normal(size=24).round(3)
    pd.DataFrame({"x": x, "tags": ["cat", "001", "cat;001", ""] * 6}).to_csv("d.csv", index=False)
    Path("v.csv").write_text(VOCABULARY)


def labels_with(vocabulary, **options):
    if isinstance(vocabulary, str):
        Path("v.csv").write_text(vocabulary)
        vocabulary = "v.csv"
    return load_dataset("d.csv", labels="tags:tags", vocabulary=vocabulary, **options).labels[0]


def frame():
    return pd.read_csv("v.csv", dtype=str)


def as_lists():
    return frame().groupby("label", sort=False).agg(lambda cells: list(cells.dropna()))


WRITERS = {
    "v.csv": lambda path: None,
    "v.tsv.gz": lambda path: frame().rename(columns=str.upper).to_csv(path, sep="\t", index=False),
    "printed.csv": lambda path: as_lists().to_csv(path),
    "v.parquet": lambda path: as_lists().reset_index().to_parquet(path),
    "v.jsonl": lambda path: as_lists().reset_index().to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("name", WRITERS)
def test_any_table_gives_the_same_labels_and_so_does_the_parsed_copy(name):
    WRITERS[name](name)
    for vocabulary in (Path(name), Path(name), frame()):
        labels = labels_with(vocabulary)
        assert labels.names == ("animal", "cat", "pet", "001", "1.10")
        assert (labels.texts, parents_of(labels)) == (TEXTS, PARENTS)
        assert rows_of(labels)[:2] == [{"cat", "animal", "pet"}, {"001", "animal"}]


@pytest.mark.parametrize("cell", ["a;b", "a | b", '"a, b"', "\"['a', 'b']\"", '"{a,B}"'])
def test_a_cell_may_list_several_parents(cell):
    labels = labels_with(f"label,parent\na,\nb,NA\ncat,{cell}\n")
    assert parents_of(labels) == {"cat": {"a", "b"}}


def test_a_parent_is_whole_if_it_is_a_label_of_the_vocabulary_or_of_the_data():
    labels = labels_with('label,parent\n"a, b",001\ncat,"a, b"\n')
    assert parents_of(labels) == {"cat": {"a, b"}, "a, b": {"001"}}


def test_labels_that_it_lacks_are_kept_with_one_note_and_case_does_not_matter():
    Path("v.csv").write_text("label,text,broader\nCAT,Cat,\n")
    data = load_dataset("d.csv", **READING)
    assert (data.label_names, data.labels[0].texts) == (("001", "cat"), ("", "Cat"))
    assert [note.code for note in data.notes] == [
        "vocabulary-columns-unused",
        "labels-outside-vocabulary",
    ]


def test_its_own_labels_that_differ_only_in_case_are_one():
    Path("v.csv").write_text("label,text,parent\nPet,A,\npet,B,\nCat,,PET\ncat,C,\n001,,\n")
    data = load_dataset("d.csv", **READING)
    assert (data.label_names, data.labels[0].texts) == (("Pet", "cat", "001"), ("A\nB", "C", ""))
    assert parents_of(data.labels[0]) == {"cat": {"Pet"}}
    assert [note.code for note in data.notes] == ["tags-merged-by-case"]


def test_labels_without_rows_get_one_note(mlbench):
    shown = mlbench("datasets", "d.csv", *FLAGS).stderr
    assert "lack 1 label (1.10), which only a method that reads the labels' texts" in shown


def test_the_order_of_the_labels_does_not_tell_which_of_them_test_rows_have():
    def names(test_tag):
        test = pd.DataFrame({"x": [0.25], "tags": [[test_tag]]})
        return load_dataset(pd.read_csv("d.csv"), test=test, **READING).label_names

    assert names("1.10") == names("pet") == names("cat")


@settings(max_examples=25)
@given(graphs(), st.integers(0, 1000))
def test_rows_gain_the_ancestors_of_their_labels(parents, seed):
    random, names = np.random.default_rng(seed), [f"l{at}" for at in range(len(parents))]
    in_data = random.permutation(len(parents))[: random.integers(1, len(parents) + 1)].tolist()
    Y = random.random((6, len(in_data))) < 0.4
    listed = pd.DataFrame(
        {"label": names, "parent": [[names[up] for up in ups] for ups in parents]}
    )
    data = Dataset.from_arrays(
        random.random((6, 2)), Y, label_names=[names[at] for at in in_data], vocabulary=listed
    )
    for found, row in zip(rows_of(data.labels[0]), named_rows(Y, in_data), strict=True):
        assert found == {names[up] for label in row for up in above(parents, label)}


def test_a_new_label_is_unknown_where_a_label_below_it_is_or_the_whole_row():
    Y = [[np.nan, 0, 0], [np.nan, 1, 0], [np.nan] * 3, [0, 0, 0], [1, 0, np.nan]]
    options = {"label_names": ["cat", "001", "pet"], "keep_unknown": True, "vocabulary": "v.csv"}
    (labels,) = Dataset.from_arrays(np.random.default_rng(0).random((5, 2)), Y, **options).labels
    unknown = named_rows(labels.unknown, labels.names)
    assert unknown == [{"cat", "animal"}, {"cat"}, set(labels.names), set(), set()]
    assert rows_of(labels)[4] == {"cat", "animal", "pet"}


def test_a_dropped_label_still_gives_its_rows_its_ancestors():
    labels = labels_with(VOCABULARY, drop_label=["001", "pet"])
    assert parents_of(labels) == {"cat": {"animal"}, "1.10": {"animal"}}
    assert (rows_of(labels)[1], labels.texts) == ({"animal"}, (*TEXTS[:2], TEXTS[4]))
    columns = pd.DataFrame({"x": [0.5, 0.1], "cat": [1, 0], "001": [0, 1]})
    data = load_dataset(columns, labels=2, vocabulary="v.csv", drop_label="001")
    assert rows_of(data.labels[0])[1] == {"animal"}


def test_ancestors_do_not_hide_a_file_with_a_row_for_each_tag():
    x = np.random.default_rng(0).normal(size=20).repeat(2)
    with pytest.raises(InputError, match="a row for each tag"):
        load_dataset(pd.DataFrame({"x": x, "tags": ["cat", "001"] * 20}), **READING)


def test_only_texts_and_parents_change_the_hash():
    def hashed(vocabulary):
        Path("v.csv").write_text(vocabulary)
        return load_dataset("d.csv", **READING).content_hash

    plain = load_dataset("d.csv", labels="tags:tags").content_hash
    assert hashed("label,text,parent\ncat,,\n001,,\n") == plain
    others = [VOCABULARY, VOCABULARY.replace("Eel", "Cod"), VOCABULARY.replace('",001', '",pet')]
    assert len({plain, *map(hashed, others)}) == 4


@pytest.mark.parametrize(
    ("vocabulary", "message"),
    [
        ("name,text\ncat,Cat\n", "line 1: no column is named 'label'"),
        ("cat,Cat\n001,Fish\n", "line 1: no column is named 'label'"),
        ("label,parent\n001,\ncat,anmial\n", "line 3: the parent 'anmial' is unknown"),
        ("label,parent\n001,\ncat,1\n", "line 3: the parent '1' is unknown"),
        ("label,parent\n001,\n\ncat,cat\n", "line 4: 'cat' is its own parent"),
        (VOCABULARY + "animal,,1.10\n", "line 8: .* 'animal' is below '1.10' is below '001' is"),
        ("label,text\ncat,Cat\n,Dog\n", "line 3: the label is empty"),
        ("label,text\n1,Fish\n", "line 2: none of its labels, such as '1', is among"),
    ],
)
def test_a_fault_gets_its_file_and_line(vocabulary, message):
    with pytest.raises(InputError, match=f"v.csv, {message}"):
        labels_with(vocabulary)


@pytest.mark.parametrize(
    ("vocabulary", "message"),
    [("gone.csv", "no such file"), (".", "no regular file"), ({"a": 1}, "or a DataFrame")],
)
def test_what_is_no_table_is_refused_before_any_download(vocabulary, message):
    with pytest.raises(InputError, match=message):
        load_dataset("yeast", vocabulary=vocabulary)


def test_its_parents_join_those_of_the_file():
    arff = "@relation r\n@attribute x real\n@attribute c hierarchical root/a,a/b\n@data\n.5,b\n.1,a"
    Path("d.arff").write_text(arff)
    Path("v.csv").write_text("label,parent\ntop,\na,top\n")
    labels = load_dataset("d.arff", vocabulary="v.csv").labels[0]
    assert parents_of(labels) == {"a": {"top"}, "b": {"a"}}
    Path("v.csv").write_text("label,parent\na,b\n")
    with pytest.raises(InputError, match=r"v.csv, line 2: the parents form a cycle"):
        load_dataset("d.arff", vocabulary="v.csv")


def digits_vocabulary():
    first, second, *_ = load_dataset("digits-few").label_names
    Path("digits.csv").write_text(f"label,parent\nlow,\n{first},low\n{second},low\n")
    return "digits.csv"


def test_a_dataset_that_has_a_name_takes_one():
    plain = load_dataset("digits-few")
    data = load_dataset("digits-few", vocabulary=digits_vocabulary())
    assert (data.label_names, data.published) == (("low", *plain.label_names), True)
    assert np.array_equal(data.Y_test, np.c_[plain.Y_test[:, :2].max(axis=1), plain.Y_test])


@pytest.mark.parametrize("dataset", ["d.csv", "digits-few"])
def test_stored_runs_and_models_notice_a_changed_file(mlbench, tmp_path, dataset):
    flags = FLAGS if dataset == "d.csv" else ("--vocabulary", digits_vocabulary())
    common = ("-m", "prior", "-d", dataset, *flags, "--folds", 2)
    mlbench("run", *common, "--out", "runs", "--in-process")
    mlbench("train", *common, "--out", "m.model")
    shutil.copytree("runs", "baseline")
    shutil.copy("m.model", "baseline.model")
    records = package.load_results("runs").records
    assert f"--vocabulary={flags[-1]}" in records[0].dataset_arguments
    assert str(tmp_path) not in json.dumps([run.to_json() for run in records])
    checks = [("runs", "baseline"), ("m.model", "baseline.model")]
    for current, baseline in checks:
        mlbench("check", current, "--baseline", baseline)

    vocabulary = Path(flags[-1])
    pd.read_csv(vocabulary, dtype=str).assign(text="other words").to_csv(vocabulary, index=False)
    for current, baseline in checks:
        assert "stale" in mlbench("check", current, "--baseline", baseline, status=1).output
    vocabulary.unlink()
    assert set(data_changes(Path("runs"), records).values()) == {"absent"}


def test_yaml_files_find_it_beside_themselves(monkeypatch):
    expected = load_dataset("d.csv", **READING).content_hash
    keys = "labels: 'tags:tags', vocabulary: v.csv"
    Path("e.yaml").write_text(f"methods: prior\nfolds: 2\ndatasets: [{{dataset: d.csv, {keys}}}]")
    Path("mine.yaml").write_text(f"datasets: {{pets: {{path: d.csv, {keys}}}}}")
    monkeypatch.setenv("MLBENCH_DATASETS", "../mine.yaml")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert load_dataset("pets").content_hash == expected
    results = package.run("../e.yaml", in_process=True, progress=False)
    assert {run.dataset_hash for run in results.records} == {expected}
    with pytest.raises(InputError, match="vocabulary does not go with an experiment file"):
        package.run("../e.yaml", vocabulary="../v.csv")


@pytest.mark.parametrize("as_frame", [False, True])
def test_run_and_train_take_a_path_or_a_frame(as_frame):
    vocabulary = frame() if as_frame else Path("v.csv")
    Path("datasets.yaml").write_text("datasets: {pets: {path: d.csv, labels: 'tags:tags'}}")
    expected = load_dataset("d.csv", **READING)
    for dataset in ("pets", load_dataset("d.csv", labels="tags:tags")):
        options = {"vocabulary": vocabulary, **QUICKLY}
        results = package.run("prior", dataset, out="runs", in_process=True, **options)
        assert {run.dataset_hash for run in results.records} == {expected.content_hash}
        assert tuple(package.train("prior", dataset, **options).label_names) == expected.label_names


def test_numbered_parents_may_be_written_as_pandas_writes_them():
    numbered = pd.DataFrame({"label": ["cat", 7, 12], "parent": [7, 12, None]})
    assert "7.0" in numbered.to_csv()
    expected = {"cat": {"7"}, "7": {"12"}}
    assert parents_of(labels_with(numbered.to_csv(index=False))) == expected


def test_a_frames_labels_may_be_its_index():
    assert parents_of(labels_with(frame().set_index("label"))) == PARENTS


def test_addresses_without_a_header_are_not_taken_for_markup():
    with pytest.raises(InputError, match="line 1: no column is named 'label'"):
        labels_with("<http://example.org/1>\tCat\n<http://example.org/2>\tDog\n")
