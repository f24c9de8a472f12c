"""A part of a dataset may be many files, as Hugging Face, Spark and Hive write them."""

import gzip
import io
import json
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlbench import InputError, load_dataset, load_model
from tests.writers import arrow, libsvm, tar_of, write, zip_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X = np.random.default_rng(0).normal(size=60).round(3)
ROWS = pd.DataFrame(
    {"x": X, "colour": ["red", "green", "blue"] * 20, "tags": np.where(X > 0, "a;b", "c")}
)
TRAIN, VALID, TEST = ROWS[:30], ROWS[30:40], ROWS[40:]
WRITERS = {
    "csv": lambda rows: rows.to_csv(index=False).encode(),
    "json": lambda rows: rows.to_json(orient="records", lines=True).encode(),
    "parquet": lambda rows: rows.to_parquet(index=False),
    "arrow": lambda rows: arrow(pa.Table.from_pandas(rows, preserve_index=False)),
}
csv, parquet = WRITERS["csv"], WRITERS["parquet"]


def load(files, folder="d", **options):
    return load_dataset(write(Path(folder), files), **{"labels": "tags:tags", **options})


def assert_is(data, train, test=None):
    assert data.content_hash == load_dataset(train, test=test, labels="tags:tags").content_hash


def fields_of(data, code):
    return [note.fields for note in data.notes if note.code == code]


def laid_out(pattern, writer=parquet):
    """Two shards of training rows, one of validation rows and two of test rows."""
    splits = {"train": [TRAIN[:7], TRAIN[7:]], "validation": [VALID], "test": [TEST[:5], TEST[5:]]}
    return {
        pattern.format(split=split, at=at, n=len(shards)): writer(rows)
        for split, shards in splits.items()
        for at, rows in enumerate(shards)
    }


HUB = laid_out("data/{split}-{at:05}-of-{n:05}.parquet")
LAYOUTS = {
    "hub": {**HUB, "README.md": b"# Tickets", ".gitattributes": b"*", "labels.txt": b"a\nb"},
    "older hub": laid_out("data/{split}-{at:05}-of-{n:05}-9f{at}c.parquet"),
    "converted": laid_out("default/{split}/{at:04}.parquet"),
    "saved": {
        **laid_out("{split}/data-{at:05}-of-{n:05}.arrow", WRITERS["arrow"]),
        "dataset_dict.json": b'{"splits": ["train", "validation", "test"]}',
        "train/state.json": b"{}",
        "train/cache-0a1b2c3d4e5f6a7b.arrow": WRITERS["arrow"](TEST),
    },
    "cache": laid_out("default/0.0.0/5e/d-{split}-{at:05}-of-{n:05}.arrow", WRITERS["arrow"]),
    "spark": {**laid_out("{split}.json/part-{at:05}.json", WRITERS["json"]), "_SUCCESS": b""},
    "partitioned by split": laid_out("split={split}/part-{at}.parquet"),
    "any names in a split's folder": laid_out("{split}/week{at}.csv", csv),
    "files and a folder": {
        "train.csv": csv(TRAIN),
        "dev/part-0.csv": csv(VALID),
        "test.csv": csv(TEST),
    },
    "packed": laid_out("{split}.part{at}.csv.gz", lambda rows: gzip.compress(csv(rows))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("pack", [dict, zip_of, tar_of])
def test_a_folder_or_an_archive_of_splits(layout, pack):
    data = load(pack({f"tickets/{name}": content for name, content in LAYOUTS[layout].items()}))
    assert_is(data, ROWS[:40], TEST)
    assert len(fields_of(data, "validation-rows-joined")) == 1
    assert not fields_of(data, "files-not-read")


@pytest.mark.slow
@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=12)
@given(cuts=st.lists(st.integers(0, 60), max_size=12))
def test_rows_may_be_cut_anywhere_even_into_empty_parts(kind, cuts):
    rows = ROWS.assign(count=[*[3, 1] * 20, *[12, None] * 10], gaps=[*[None] * 50, *X[:10]])
    shutil.rmtree("d", ignore_errors=True)
    parts = {"_SUCCESS": b"", "._SUCCESS.crc": b"crc", f"part-99.{kind}": WRITERS[kind](rows[:0])}
    for at, (start, end) in enumerate(pairwise([0, *sorted(cuts), 60])):
        parts[f"part-{at}.{kind}"] = WRITERS[kind](rows[start:end].convert_dtypes())
    assert_is(load(parts), rows)


@pytest.mark.parametrize("kind", WRITERS)
def test_partitions_are_columns(kind):
    folders = {"2": 2, "10": 10, "__HIVE_DEFAULT_PARTITION__": None}
    files, expected = {}, []
    for shop, spelt in (("a/b", "a%2Fb"), ("test", "test")):
        for folder, floor in folders.items():
            rows = ROWS[10 * len(files) :][:10]
            files[f"shop={spelt}/floor={folder}/00000{len(files)}_0"] = WRITERS[kind](rows)
            expected.append(rows.assign(shop=shop, floor=np.nan if floor is None else floor))
    assert_is(load(files), pd.concat(expected))


def test_a_lone_partition_keeps_its_column_and_a_file_may_have_it_too():
    assert load({"year=2025/a.csv": csv(ROWS)}).schema.names == ("x", "colour", "year")
    files = {f"colour={name}/0.csv": csv(rows) for name, rows in ROWS.groupby("colour")}
    assert_is(load(files, "both"), ROWS.sort_values("colour", kind="stable"))


def test_one_header_or_none_holds_for_every_part():
    rows = ROWS.assign(x=ROWS["x"].mask(ROWS.index == 0))
    files = {f"part-{at}.csv": part for at, part in enumerate([rows[:1], rows[1:], rows[:0]])}
    files = {name: part.to_csv(header=False, index=False) for name, part in files.items()}
    assert len(load(files, labels="tags:3").Y_train) == 60


def test_parts_may_differ_in_order_and_type_of_columns():
    rows = ROWS.assign(size=[*[1, 2] * 15, *X[:30]], colour=ROWS["colour"].astype("category"))
    first = rows[:30].astype({"size": "int8"})
    last = rows[30:].iloc[:, ::-1].assign(colour=pd.Categorical(["red", "Pink"] * 15))
    expected = rows.assign(colour=pd.Categorical([*first["colour"], *last["colour"]]))
    assert_is(load({"part-0": parquet(first), "part-1": parquet(last)}), expected)


@pytest.mark.parametrize("kind", ["json", "parquet"])
def test_a_record_may_be_null_throughout_a_part(kind):
    users = pa.array([*[None] * 30, *({"age": x} for x in X[30:])])
    rows = pa.Table.from_pandas(ROWS).append_column("user", users)
    files = {}
    for at, part in enumerate([rows[:30], rows[30:]]):
        lines = "\n".join(map(json.dumps, part.to_pylist()))
        files[f"part-{at}"] = lines if kind == "json" else arrow(part)
    assert_is(load(files), ROWS.assign(**{"user.age": [*[np.nan] * 30, *X[30:]]}))


@pytest.mark.parametrize("kind", ["csv", "parquet", "arrow"])
def test_a_part_that_lacks_a_column_is_refused(kind):
    files = {"part-0": WRITERS[kind](TRAIN), "part-1": WRITERS[kind](TEST.drop(columns="tags"))}
    with pytest.raises(InputError, match=r"part-1, .*: its columns differ from those of part-0"):
        load(files)
    assert len(load({"part-1": WRITERS[kind](TEST)}).Y_train) == 50


@pytest.mark.parametrize(
    ("kind", "place"), [("csv", "line 4"), ("json", "line 3"), ("arrow", "row 3")]
)
@pytest.mark.parametrize(("column", "cell"), [("x", "many"), ("tags", "?")])
def test_a_message_names_the_file_and_the_line(kind, place, column, cell):
    faulty = VALID.astype(str)
    faulty.iloc[2, faulty.columns.get_loc(column)] = cell
    parts = enumerate([TRAIN, faulty, TEST])
    with pytest.raises(InputError, match=f"^d, {place} of data/part-1.{kind}: "):
        load({f"data/part-{at}.{kind}": WRITERS[kind](rows) for at, rows in parts})


def test_a_part_that_was_cut_short_is_named():
    with pytest.raises(InputError, match=r"part-1: cannot read it as Parquet"):
        load({"part-0": parquet(TRAIN), "part-1": b""})


# Splits and configurations


def test_without_test_rows_validation_rows_still_join():
    data = load({name: content for name, content in HUB.items() if "test" not in name})
    assert_is(data, ROWS[:40])
    assert fields_of(data, "validation-rows-joined")


def test_another_split_is_named_or_refused_if_it_may_be_the_test_rows():
    files = {**HUB, "data/extra-00000-of-00001.parquet": parquet(ROWS)}
    assert fields_of(load(files), "files-not-read") == [{"file": "d", "others": ["extra-*"]}]
    for name in Path("d/data").glob("test-*"):
        name.unlink()
    with pytest.raises(InputError, match=r"found 3 data files \(extra-\*, train-\*, valid"):
        load({})
    Path("d/data/extra-00000-of-00001.parquet").rename("d/data/test-00000-of-00001.parquet")
    assert_is(load({}), ROWS[:40], ROWS)


def card(**configurations):
    configs = []
    for name, splits in configurations.items():
        files = [{"split": split, "path": path} for split, path in splits.items()]
        configs.append({"config_name": name, "data_files": files})
    return f"---\nconfigs: {json.dumps(configs)}\n---\n# Tickets\n"


def test_a_readme_says_which_files_each_split_has():
    splits = {"train": ["old/*.csv", "**/new.csv"], "test": "holdout.csv", "unlabelled": "u/*"}
    files = {"old/a.csv": TRAIN, "old/draft/a.csv": ROWS, "v2/new.csv": VALID, "holdout.csv": TEST}
    files = {name: csv(rows) for name, rows in files.items()}
    data = load({**files, "README.md": card(default=splits)})
    assert_is(data, ROWS[:40], TEST)
    assert fields_of(data, "files-not-read")[0]["others"] == ["unlabelled"]


@pytest.mark.parametrize("header", ["configs: 3", "configs: [a, {data_files: [[]]}]", ": [", "- a"])
def test_a_readme_of_another_shape_says_nothing(header):
    assert_is(load({**HUB, "README.md": f"---\n{header}\n---\n"}), ROWS[:40], TEST)


@pytest.mark.parametrize("has_card", [False, True])
def test_several_configurations_are_refused_by_name(has_card):
    files = {}
    for name in ("en", "fr"):
        files |= laid_out(name + "/{split}-{at:05}-of-{n:05}.parquet")
    if has_card:
        splits = {
            n: {s: f"{n}/{s}-*" for s in ("train", "validation", "test")} for n in ("en", "fr")
        }
        files["README.md"] = card(**splits)
    with pytest.raises(InputError, match=r"2 configurations \(en, fr\). Give the folder"):
        load(files)
    assert_is(load({}, "d/fr"), ROWS[:40], TEST)
    shutil.rmtree("d/en")
    assert_is(load({}), ROWS[:40], TEST)


@pytest.mark.parametrize("names", [("v1.csv", "v2.csv"), ("2024.csv", "2025.csv")])
def test_a_number_alone_marks_no_shard(names):
    with pytest.raises(InputError, match=r"found 2 data files.* named part-0, part-1"):
        load(dict(zip(names, [csv(TRAIN), csv(VALID)], strict=True)))
    for at, name in enumerate(names):
        Path("d", name).rename(f"d/part-{at}.csv")
    assert_is(load({}), ROWS[:40])


def test_subfolders_beside_a_dataset_are_not_read():
    names = ("data/raw.csv", "test/0001.tif", "test-results/a.csv", "runs/part-0.csv")
    assert_is(load(dict.fromkeys(["tickets.csv", *names], csv(TRAIN))), TRAIN)


@pytest.mark.parametrize(
    "names",
    [("train.csv", "test/a.csv"), ("train/a.csv", "test.csv"), ("trn.csv", "test_set/a.csv")],
)
def test_a_split_may_be_a_folder_beside_a_file(names):
    assert_is(load(dict(zip(names, [csv(TRAIN), csv(TEST)], strict=True))), TRAIN, TEST)


def test_a_folder_of_a_split_is_never_passed_over_in_silence():
    with pytest.raises(InputError, match=r"found 2 data files \(test/, tickets.csv\)"):
        load({"tickets.csv": csv(TRAIN), "test/a.csv": csv(TEST)})
    assert_is(load({}, "d/tickets.csv", test="d/test"), TRAIN, TEST)
    files = {"train.csv": csv(TRAIN), "test.csv": csv(TEST), "train/17.csv": b"t\n1"}
    assert fields_of(load(files, "e"), "files-not-read")[0]["others"] == ["train/"]


def test_archives_whose_members_have_one_name():
    halves = {"train.zip": TRAIN, "test.zip": TEST}
    assert_is(load({n: zip_of({"rows.csv": csv(r)}) for n, r in halves.items()}), TRAIN, TEST)


def test_a_linked_folder_is_followed_once():
    write(Path("elsewhere"), {"part-0.csv": csv(TEST)})
    write(Path("d/train"), {"part-0.csv": csv(TRAIN)})
    Path("d/test").symlink_to(Path("elsewhere").resolve())
    Path("d/train/again").symlink_to(Path("d").resolve())
    assert_is(load({}), TRAIN, TEST)


# Folders whose files are not just the rows


def test_a_missing_shard_is_refused():
    name = "data/train-00001-of-00002.parquet"
    with pytest.raises(InputError, match=r"data/train-\* should be 2 shards, and it has 1"):
        load({other: content for other, content in HUB.items() if other != name})
    assert_is(load({}, "d/data/train-00000-of-00002.parquet"), TRAIN[:7])
    assert_is(load({name: HUB[name]}), ROWS[:40], TEST)


@pytest.mark.parametrize("older", ["00000-of-00001", "00001-of-00002-5e"])
def test_the_shards_of_an_older_version_are_refused(older):
    with pytest.raises(InputError, match="shards of two versions"):
        load({**HUB, f"data/train-{older}.parquet": parquet(ROWS)})
    Path(f"d/data/train-{older}.parquet").unlink()
    assert_is(load({}), ROWS[:40], TEST)


@pytest.mark.parametrize(
    ("marker", "cause"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/00001-5e.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_temporary/0/task/part-2.parquet", "has not finished"),
    ],
)
def test_a_table_with_a_log_of_its_files_is_refused(marker, cause):
    files = {"data/k=u/part-0.parquet": parquet(TRAIN), "data/k=u/part-1.parquet": parquet(ROWS)}
    files[marker] = b"{}"
    write(Path("d"), files)
    write(Path("d.zip"), zip_of(files))
    for path in ("d", "d/data", "d/data/k=u", *([] if cause == "Hudi" else ["d.zip"])):
        with pytest.raises(InputError, match=cause):
            load({}, path)
    assert_is(load(parquet(ROWS), "exported.parquet"), ROWS)


def test_only_tables_of_one_format_are_joined():
    with pytest.raises(InputError, match=r"part-0.csv and part-0.parquet would be pieces"):
        load({"part-0.csv": csv(ROWS), "part-0.parquet": parquet(ROWS)})
    Path("d/part-0.csv").unlink()
    assert_is(load({}), ROWS)

    content = libsvm(X.reshape(30, 2), np.eye(30, 3))
    with pytest.raises(InputError, match="only tables can be"):
        load({"part-0": content, "part-1": content}, "svm", labels=None)
    assert len(load({}, "svm/part-0", labels=None, test="svm/part-1").tables) == 2


# Other commands, and the parsed copy


def test_the_test_rows_may_be_a_folder():
    write(Path("d"), LAYOUTS["saved"])
    assert_is(load({}, "d/train", test="d/test"), TRAIN, TEST)
    write(Path("d/test/data-00001-of-00002.arrow"), WRITERS["arrow"](VALID))
    assert_is(load({}, "d/train", test="d/test"), TRAIN, pd.concat([TEST[:5], VALID]))
    with pytest.raises(InputError, match="one training file and one test file"):
        load({}, "d/train", test="d")


def test_a_renamed_folder_is_read_again():
    load({"k=u/part-0.csv": csv(TRAIN), "k=v/part-0.csv": csv(TEST)})
    Path("d/k=v").rename("d/k=w")
    assert load({}).schema.categories[2] == ("u", "w")


@pytest.mark.slow
@pytest.mark.parametrize("kind", WRITERS)
def test_a_model_tags_every_part(mlbench, kind):
    rows = ROWS.assign(key=[f"r{at}" for at in ROWS.index]).sort_values("colour", kind="stable")
    files = {f"colour=red/part-9.{kind}": WRITERS[kind](rows[:0].drop(columns="colour"))}
    for name, part in rows.groupby("colour"):
        files[f"colour={name}/part-0.{kind}"] = WRITERS[kind](part.drop(columns="colour"))
    write(Path("d"), files)
    mlbench(
        "train", "-m", "ml-fro:C=1", "-d", "d", "--labels=tags:tags", "--id=key", "--out=m.model"
    )
    printed = mlbench("predict", "m.model", "d", "--id=key", "--scores").stdout
    scores = pd.read_csv(io.StringIO(printed), index_col=0)
    assert list(scores.index) == list(rows["key"])
    np.testing.assert_allclose(scores, load_model("m.model").decision_function(rows), atol=1e-4)


@pytest.mark.slow
def test_predict_takes_the_test_shards_and_refuses_one_that_lacks_a_column(mlbench):
    write(Path("d"), HUB)
    mlbench("train", "-m", "ml-fro:C=1", "-d", "d", "--labels=tags:tags", "--out=m.model")
    assert len(mlbench("predict", "m.model", "d").stdout.splitlines()) == 1 + len(TEST)
    write(Path("d/data/test-00001-of-00002.parquet"), parquet(TEST.drop(columns="x")))
    assert "its columns differ" in mlbench("predict", "m.model", "d", status=2).stderr


@pytest.mark.slow
def test_an_experiment_file_takes_folders_and_a_changed_shard_makes_a_model_stale(mlbench):
    write(Path("d"), LAYOUTS["saved"])
    entry = "{dataset: d/train, test: d/test, labels: 'tags:tags'}"
    write(Path("e.yaml"), f"methods: [prior]\ndatasets: [{entry}]\n")
    assert len(json.loads(mlbench("run", "e.yaml", "--format=json").stdout)) == 1

    mlbench("train", "-m", "ml-fro:C=1", "-d", "d", "--labels=tags:tags", "--out=m.model")
    mlbench("check", "m.model", "--baseline=accepted", "--update")
    mlbench("check", "m.model", "--baseline=accepted")
    write(Path("d/train/data-00001-of-00002.arrow"), WRITERS["arrow"](TRAIN[8:]))
    assert "stale" in mlbench("check", "m.model", "--baseline=accepted", status=1).output.lower()
