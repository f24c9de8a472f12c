import io
import json
import tarfile
from dataclasses import replace

import numpy as np
import pytest

from mlbench import InputError, load_dataset
from mlbench.data.catalogue.download import FetchError, fetch
from mlbench.data.catalogue.registry import RemoteFile, registry
from mlbench.data.storage import data_folder
from mlbench.notes.data import descriptors_missing
from tests.writers import lear_files, tar_of, write, zip_of

pytestmark = pytest.mark.filterwarnings("ignore:Of the default")

RANDOM = np.random.default_rng(0)
Y = RANDOM.uniform(size=(30, 4)) < 0.4
SIFT, LAB, GIST = (
    RANDOM.integers(1, 60000, (30, 9)),
    RANDOM.integers(1, 10**6, (30, 5)),
    RANDOM.normal(size=(30, 2)),
)
FILES = lear_files(Y, 20, DenseSift_hvec=SIFT, Lab_hvecs32=LAB, Gist_fvec=GIST)
NESTED = {f"iccv09/{name}": content for name, content in FILES.items()}


@pytest.mark.parametrize("content", [FILES, NESTED, tar_of(NESTED), zip_of(FILES)], ids=type)
def test_histograms_get_square_roots_and_blocks_one_weight(tmp_path, content):
    data = load_dataset(f"{write(tmp_path / 'toy', content)}:gist+Lab+DenseSift")
    blocks = [np.sqrt(counts / counts.sum(axis=1, keepdims=True)) for counts in (SIFT, LAB)]
    expected = np.hstack([*blocks, GIST / np.linalg.norm(GIST, axis=1, keepdims=True)]) / 3**0.5
    np.testing.assert_allclose(np.r_[data.X_train, data.X_test], expected, rtol=1e-6)
    np.testing.assert_array_equal(data.Y_test, Y[20:])
    assert (data.name, data.label_names[1]) == ("toy:DenseSift+Lab+Gist", "word1")


def test_a_run_keeps_the_blocks_weights_and_names_the_descriptors(tmp_path, mlbench):
    write(tmp_path / "toy.tar.bz2", tar_of(FILES))
    result = mlbench("run", "-m", "ml-fro", "-d", "toy.tar.bz2", "--format=json")
    assert descriptors_missing(["DenseSift", "Gist"]) in result.stderr
    assert json.loads(result.stdout)[0]["scale"] == "rows"


@pytest.mark.parametrize(
    ("changes", "suffix", "message"),
    [
        ({}, ":Gits", "Did you mean 'Gist'"),
        ({}, ":Rgb", "no NAME_train_Rgb file.*DenseSift, Lab, Gist"),
        (
            {"toy_test_Gist.fvec": FILES["toy_test_Gist.fvec"][:-1]},
            "",
            "record 10: it is cut short",
        ),
        ({"toy_test_Gist.fvec": FILES["toy_test_Gist.fvec"][:-12]}, "", "9 records, but the test"),
        ({"toy_test_Gist.fvec": b"\xff" * 40}, "", "record 1: it is cut short"),
        ({"toy_test_Gist.fvec": FILES["toy_test_Lab.hvecs32"]}, "", "5 values a record"),
        ({"toy_dictionary.txt": b"a\nb\n"}, "", "4 labels, but the dictionary has 2"),
        ({"other_dictionary.txt": b"a"}, "", "Keep one dataset"),
    ],
)
def test_a_fault_is_named(tmp_path, changes, suffix, message):
    with pytest.raises(InputError, match=message):
        load_dataset(f"{write(tmp_path / 'toy', tar_of(FILES | changes))}{suffix}")


def test_no_member_is_written_and_no_link_is_followed(tmp_path):
    secret = write(tmp_path / "secret", "a\nb\nc\nd\n")
    members = {f"../{name}": content for name, content in FILES.items()}
    load_dataset(write(tmp_path / "in/toy", tar_of(members)))
    assert not list(tmp_path.rglob("toy_*"))

    del members["../toy_test_list.txt"]
    with tarfile.open(fileobj=(stream := io.BytesIO(tar_of(members, ""))), mode="a") as archive:
        link = tarfile.TarInfo("toy_test_list.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(secret)
        archive.addfile(link)
    with pytest.raises(InputError, match="no NAME_test_list file"):
        load_dataset(write(tmp_path / "in/toy", stream.getvalue()))


@pytest.fixture
def lear(server, monkeypatch):
    """The three datasets, shrunk, at addresses on the test's own server."""
    for name in ("corel5k", "espgame", "iaprtc12"):
        entry = registry()[name]
        archive = entry.files["archive"].name
        server.files[archive] = tar_of(FILES)
        files = {"archive": RemoteFile(archive, f"{server.url}/{archive}")}
        shape = {"train": 20, "test": 10, "labels": 4}
        monkeypatch.setitem(registry(), name, replace(entry, files=files, shape=shape, images=None))
    return data_folder() / "corel5k/corel5k.20091111.tar.bz2"


def test_the_suite_is_fetched_and_its_hashes_are_recorded(server, lear, mlbench):
    assert "3 of 3 datasets are ready" in mlbench("fetch", "lear").stdout
    assert load_dataset("corel5k:Lab").X_train.shape == (20, 5)
    assert len(server.requests) == 3

    lear.write_bytes(b"damaged")
    server.files[lear.name] = tar_of(NESTED)
    with pytest.raises(FetchError, match=r"wrong checksum.*\.sha256 recorded"):
        load_dataset("corel5k")
    server.files[lear.name] = tar_of(FILES)
    assert load_dataset("corel5k").name == "corel5k"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>Moved</html>", "not an archive"),
        (tar_of(FILES)[:-20], "cannot unpack"),
        (tar_of(FILES, "gz")[:-4], "cannot unpack"),
        (tar_of(lear_files(Y, 19)), "19 training images, 11 test images and 4 labels, not 20"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_archive_is_not_kept(server, lear, content, message):
    server.files[lear.name] = content
    with pytest.raises(FetchError, match=f"{message}.*by hand"):
        fetch(registry()["corel5k"])
    assert [path.name for path in lear.parent.iterdir()] == [".lock"]


def test_an_archive_placed_by_hand_is_verified_with_no_request(server, lear):
    write(lear, tar_of(lear_files(Y, 19)))
    with pytest.raises(FetchError, match="is not the right file"):
        load_dataset("corel5k")
    write(lear, tar_of(FILES))
    assert len(load_dataset("corel5k").Y_test) == 10
    assert server.requests == []
