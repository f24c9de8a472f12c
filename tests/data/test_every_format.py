"""What must hold for every format."""

import bz2
import gzip
import json
import lzma
import pickle
import struct
import tracemalloc
import warnings
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from mlbench import InputError, load_dataset
from mlbench._utils import limits
from mlbench._utils.arrays import to_dense
from tests.helpers import random_problem
from tests.writers import (
    FOLDERS,
    FORMATS,
    fasttext,
    labels_for,
    lear_files,
    mat_of,
    npz_of,
    tar_of,
    write,
    zip_of,
)

X, Y = random_problem(30, 4, 3, density=0.7)
X = X.round(12)  # as a workbook does
MATLAB = [kind for kind in FORMATS if kind.startswith("mat")]
QUICK = [kind for kind in FORMATS if kind not in MATLAB]
TEXT = [kind for kind in QUICK if kind not in ("npz", "parquet", "arrow", "feather", "workbook")]
PACKINGS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zip": lambda content: zip_of({"__MACOSX/._d": b"", "README": b"", "in/d.txt": content}),
    "tar": lambda content: tar_of({"./in/d.txt": content}, "gz"),
}


def assert_holds(data, X, Y):
    np.testing.assert_array_equal(to_dense(data.X_train), to_dense(X))
    np.testing.assert_array_equal(data.Y_train, Y)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*QUICK, *FOLDERS])
@settings(max_examples=25)
@given(
    X=arrays(
        float, (6, 3), elements=st.just(0.0) | st.floats(allow_nan=False, allow_infinity=False)
    ),
    Y=arrays(bool, (6, 2)),
    storage=st.sampled_from([np.asarray, sparse.csr_matrix]),
)
def test_any_data_comes_back(tmp_path, kind, X, Y, storage):
    # LIBSVM has no other way to say that a column exists.
    X[-1], Y[-1] = 0.25, True
    if kind == "workbook":
        X = np.vectorize(lambda value: float(f"{value:.15g}"))(X.clip(-1e308, 1e308))
    path = write(tmp_path / storage.__name__, (FORMATS | FOLDERS)[kind](storage(X), Y))
    assert_holds(load_dataset(path, labels=labels_for(kind)), X, Y)


@pytest.mark.slow
@pytest.mark.parametrize("kind", MATLAB)
@settings(max_examples=4)
@given(seed=st.integers(0, 99), is_sparse=st.booleans())
def test_matlab_data_comes_back(tmp_path, kind, seed, is_sparse):
    X, Y = random_problem(9, 4, 3, seed, density=0.5)
    content = FORMATS[kind](sparse.csr_matrix(X) if is_sparse else X, Y)
    assert_holds(load_dataset(write(tmp_path / "data.bin", content)), X, Y)


@pytest.mark.slow
def test_every_format_gives_the_same_scores(tmp_path, mlbench):
    found = []
    for kind, writer in FORMATS.items():
        halves = {"a_train.x": writer(X[:20], Y[:20]), "a_test.x": writer(X[20:], Y[20:])}
        flags = [f"--labels={labels_for(kind)}"] if labels_for(kind) else []
        path = write(tmp_path / kind, halves)
        printed = mlbench("run", "-m", "ml-fro", "-d", path, *flags, "--format=json").stdout
        found += [(each["dataset_hash"], each["metrics"]) for each in json.loads(printed)]
    assert found == found[:1] * len(FORMATS)


@pytest.mark.parametrize("kind", QUICK)
@pytest.mark.parametrize("packing", PACKINGS)
def test_packed_files_read_alike_and_half_of_one_is_refused(tmp_path, kind, packing):
    content = PACKINGS[packing](FORMATS[kind](X, Y))
    assert_holds(load_dataset(write(tmp_path / "d", content), labels=labels_for(kind)), X, Y)
    with pytest.raises(InputError, match="cannot unpack it"):
        load_dataset(write(tmp_path / "d", content[: len(content) // 2]), labels=labels_for(kind))


@pytest.mark.parametrize("kind", TEXT)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\r\n", "\r", "\n\n"])
def test_text_reads_alike_however_it_was_saved(tmp_path, kind, encoding, ending):
    content = FORMATS[kind](X, Y).decode().replace("\n", ending).encode(encoding)
    assert_holds(load_dataset(write(tmp_path / "d", content), labels=labels_for(kind)), X, Y)


def mutate_and_load(tmp_path, content, edits, labels=None):
    content = bytearray(content)
    for place, removed, inserted in edits:
        at = int(place * len(content))
        content[at : at + removed] = inserted
    with suppress(InputError), warnings.catch_warnings(action="ignore", category=UserWarning):
        data = load_dataset(write(tmp_path / "d", bytes(content)), labels=labels)
        assert data.X_train.shape == (len(data.Y_train), len(data.feature_names))
        assert set(np.unique(data.Y_train)) <= {0, 1}
        assert not np.isinf(sparse.csr_matrix(data.X_train).data).any()


EDITS = st.lists(
    st.tuples(
        st.integers(0, 999).map(lambda thousandths: thousandths / 1000),
        st.sampled_from([0, 1, 1, 1, 4, 10**6]),
        st.binary(max_size=2) | st.sampled_from([bytes([each]) for each in b"\n ,;:\"'{}-9e?%#"]),
    ),
    min_size=1,
    max_size=3,
)
SAMPLES = {kind: FORMATS[kind](X[:5], Y[:5]) for kind in FORMATS}
SAMPLES["lear"] = tar_of(lear_files(Y[:5], 3, Gist_fvec=X[:5]), "")[:8704]
SAMPLES["fasttext"] = fasttext(X[:5], Y[:5])
SAMPLES["zip"] = PACKINGS["zip"](SAMPLES["libsvm"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*QUICK, "fasttext", "lear", "zip"])
@settings(max_examples=150)
@given(edits=EDITS)
def test_damage_gives_a_dataset_or_a_message(tmp_path, kind, edits):
    mutate_and_load(tmp_path, SAMPLES[kind], edits, labels_for(kind))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["mat4", "mat", "mat73"])
@settings(max_examples=8)
@given(edits=EDITS)
def test_damage_to_matlab_files_gives_a_dataset_or_a_message(tmp_path, kind, edits):
    mutate_and_load(tmp_path, SAMPLES[kind], edits)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2 3 2\n0 0:1\n", "line 1: the header says 2 rows, but there are 1"),
        ("1 3 2\n0 3:1\n", "line 2: the index 3 is past the last feature"),
        ("1 3 2\n2 0:1\n", "line 2: the label '2' is not one of the header's 2"),
        ("99999999999 3 2\n0 0:1\n", "line 1: the number of rows, 99,999,999,999, is past"),
        ("1 3 9000000\n0 0:1\n", "line 1: the number of labels, 9,000,000, is past"),
        ("0 1999999999:1\n", "the number of features"),
        ("0 1:1\n\n1 1:1 2:", "line 3: '2:' is not an index and a value"),
        ("0 1:1\n1 1:1 2:1 1:1", "line 2: the index 1 appears twice"),
        ("0 1:1\n1 2:1 -1:1", "line 2: the index -1 is negative"),
        ("0 1:1\n1 1:-inf", "line 2: the value of feature 1 is infinite"),
        ("1,0,1 1:1", "line 1: a label is repeated"),
        ("0 1:1\n0.7 1:1", "line 2: the target 0.7 is not a label"),
        (npz_of(X=X, Y=2 * Y), "in Y, label 1 of example 2 is 2, which is not binary"),
        (npz_of(X=X, Y=Y[1:]), "the shapes disagree: X is 30 × 4, Y is 29 × 3"),
        (npz_of(X=X, Y=Y[:, 0]), "Y is not a matrix"),
        (npz_of(X=X + np.inf, Y=Y), "X has an infinite value, in row 1"),
        (npz_of(X=X.astype(object), Y=Y), "never unpickled"),
        (npz_of(X=X, Y=Y, X_test=X), "it needs X and Y.* It has X, Y, X_test"),
        (npz_of(X=X, Y=Y, format_version=2), "format version 2, .* Upgrade"),
        (npz_of(X_data=[1], X_indices=[9], X_indptr=[0, 1], X_shape=[1, 2], Y=Y), "not make a CSR"),
        (mat_of(X=X[:3], Y=Y[:3]), "could be rows or columns"),
        (mat_of(file=X), "It has file"),
        (SAMPLES["mat"][:300], "damaged or cut short"),
        (pickle.dumps((X, Y)), "pickle, which is never opened"),
        (zip_of({"[Content_Types].xml": b""}), "cannot read it as a workbook"),
        (zip_of({"a.csv": b"1", "b.csv": b"1"}), r"found 2 data files \(a.csv, b.csv\)"),
        (b"\n", "empty"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause_and_place(tmp_path, content, message):
    with pytest.raises(InputError, match=f"^{tmp_path / 'd'}.*{message}"):
        load_dataset(write(tmp_path / "d", content))


def test_a_row_that_starts_with_a_space_has_no_labels(tmp_path):
    data = load_dataset(write(tmp_path / "d", "3 2 2\n 0:5 1:6\n\n0,1 1:7\n"))
    assert_holds(data, [[5, 6], [0, 0], [0, 7]], [[0, 0], [0, 0], [1, 1]])


@given(st.permutations(["1:5", "2:-6", "10:7", "11:8"]))
def test_libsvm_features_may_come_in_any_order(tmp_path, pairs):
    data = load_dataset(write(tmp_path / "d", f"0,1 1:1 3:2\n1 {' '.join(pairs)}\n"))
    assert_holds(data, [[1, 0, 2, *[0] * 8], [5, -6, *[0] * 7, 7, 8]], [[1, 1], [0, 1]])


@pytest.mark.slow
@pytest.mark.parametrize(("order", "kind"), [("<", 0), (">", 1000)])
def test_matlab_4_is_read_in_either_byte_order(tmp_path, order, kind):
    content = b"".join(
        struct.pack(f"{order}5i", kind, *values.shape, 0, 2)
        + name
        + values.astype(f"{order}f8").tobytes("F")
        for name, values in ((b"X\0", X), (b"Y\0", Y))
    )
    assert_holds(load_dataset(write(tmp_path / "d", content)), X, Y)


def test_a_libsvm_pair_has_one_base_one_width_and_one_list_of_labels(tmp_path):
    train, test = write(tmp_path / "a", "2,10 0:5 1:6\n"), write(tmp_path / "b", "sea 1:7 2:8\n")
    data = load_dataset(train, test=test)
    assert (data.X_train.tolist(), data.X_test.tolist()) == ([[5, 6, 0]], [[0, 7, 8]])
    assert (data.label_names, data.Y_test.tolist()) == (("2", "10", "sea"), [[0, 0, 1]])


@pytest.mark.parametrize(
    ("second", "message"),
    [("1 3 2\n0 0:1\n", "line 1: its numbers of features"), (SAMPLES["csv"], "it is csv")],
)
def test_a_pair_must_agree(tmp_path, second, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write(tmp_path / "a", "1 2 2\n0 0:1\n"), test=write(tmp_path / "b", second))


@pytest.mark.slow
@pytest.mark.parametrize("packing", PACKINGS)
def test_a_file_that_unpacks_past_the_limit_is_refused_in_little_memory(
    tmp_path, packing, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_PACKING", 10)
    monkeypatch.setattr(limits, "FREELY_PACKED_BYTES", 2**19)
    path = write(tmp_path / "d", PACKINGS[packing](b"0 1:1\n" + b" " * 2**25))
    tracemalloc.start()
    with pytest.raises(InputError, match=r"its unpacked size.* is past the limit"):
        load_dataset(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24 + 2**22


def test_a_title_and_a_validation_file_get_notes(tmp_path):
    files = dict.fromkeys(["train", "test", "valid"], "My data\n0,1 1:1\n")
    with warnings.catch_warnings(action="ignore"):
        data = load_dataset(write(tmp_path / "d", files))
    assert data.Y_train.tolist() == [[1, 1], [1, 1]]
    codes = sorted(note.code for note in data.notes)
    assert codes == [*["libsvm-title"] * 3, "validation-rows-joined"]


@pytest.mark.slow
def test_sparse_data_stays_sparse(tmp_path):
    data = load_dataset(write(tmp_path / "d", "50000 500000 2\n" + "0,1 499999:1\n" * 50000))
    assert (data.X_train.shape, data.X_train.nnz) == ((50000, 500000), 50000)
