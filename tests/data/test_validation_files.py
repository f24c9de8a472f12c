"""A validation file joins the training rows, in every layout that can have one."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlbench import Dataset, InputError, load_dataset
from tests import writers
from tests.helpers import random_problem

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = random_problem(40, 4, 3)
APART = {"train": slice(20), "dev": slice(20, 30), "test": slice(30, 40)}
JOINED = {"train": slice(30), "test": slice(30, 40)}


def assert_joined(write_part, **options):
    hashes = []
    for folder, parts in ((Path("apart"), APART), (Path("joined"), JOINED)):
        folder.mkdir()
        for name, rows in parts.items():
            write_part(folder, name, rows)
        data = load_dataset(folder, **options)
        assert list(map(len, data.tables)) == [30, 10]
        hashes.append(data.content_hash)
    assert hashes[0] == hashes[1]


@pytest.mark.slow
@pytest.mark.parametrize("kind", writers.FORMATS)
def test_a_folder_of_three_files(kind):
    def write_part(folder, name, rows):
        writers.write(folder / f"{name}.data", writers.FORMATS[kind](X[rows], Y[rows]))

    assert_joined(write_part, labels=writers.labels_for(kind))


def test_a_category_and_a_tag_that_only_the_validation_rows_have():
    colours = ["red", "green"] * 10 + ["blue"] * 10 + ["red"] * 10
    frame = pd.DataFrame({"colour": colours, "tags": ["a;b", "b"] * 10 + ["c"] * 10 + ["a"] * 10})

    def write_part(folder, name, rows):
        frame[rows].to_csv(folder / f"{name}.csv", index=False)

    assert_joined(write_part, labels="tags:tags")


@pytest.mark.parametrize("ending", ["npy", "csv"])
def test_separate_features_and_labels(ending):
    def write_part(folder, name, rows):
        for kind, values in (("X", X[rows]), ("y", Y[rows].astype(int))):
            path = folder / f"{kind}_{name}.{ending}"
            if ending == "npy":
                np.save(path, values)
            else:
                pd.DataFrame(values).add_prefix(kind).to_csv(path, index=False)

    assert_joined(write_part)


@pytest.mark.parametrize(("names", "sizes"), [(APART, [30, 10]), (["train", "dev"], [30])])
def test_the_variables_of_one_file(names, sizes):
    arrays = {f"{kind}_{n}": M[APART[n]] for n in names for kind, M in (("X", X), ("Y", Y))}
    np.savez("all.npz", **arrays)
    assert list(map(len, load_dataset("all.npz").tables)) == sizes


def test_separate_validation_rows_join_where_there_is_no_test():
    for name, rows in (("", slice(30)), ("_val", slice(30, 40))):
        np.save(f"X{name}.npy", X[rows])
        np.save(f"y{name}.npy", Y[rows])
    assert load_dataset(".").content_hash == Dataset.from_arrays(X, Y).content_hash


def test_two_validation_files_are_refused():
    for name in ("train", "val", "dev", "test"):
        writers.write(Path(f"{name}.txt"), writers.libsvm(X, Y))
    with pytest.raises(InputError, match=r"2 validation files \(dev.txt, val.txt\)"):
        load_dataset(".")
