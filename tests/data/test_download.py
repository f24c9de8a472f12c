import hashlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from mlbench import load_dataset
from mlbench.data.catalogue.download import FetchError, fetch
from mlbench.data.catalogue.registry import CatalogueEntry, RemoteFile, registry
from mlbench.data.storage import data_folder

FILES = {
    "toy.arff": b"@relation r\n@attribute x real\n@attribute a {0,1}\n@data\n" + b"2,1\n" * 500,
    "toy.xml": b'<labels><label name="a"/></labels>',
}


@pytest.fixture
def entry(server, monkeypatch):
    server.files |= FILES
    files = {
        role: RemoteFile(name, f"{server.url}/{name}", hashlib.sha256(body).hexdigest(), len(body))
        for role, (name, body) in zip(("train", "labels"), FILES.items(), strict=True)
    }
    for name in ("other", "toy"):
        monkeypatch.setitem(registry(), name, CatalogueEntry(name, files))
    return registry()["toy"]


def stored(name="toy"):
    paths = (data_folder() / name).iterdir()
    return {path.name: path.read_bytes() for path in paths if path.name != ".lock"}


FAULTS = {
    "drop": "connection failed",
    "truncate": "checksum",
    "half": "checksum",
    "html": "checksum",
    "wrong": "checksum",
    "long": "checksum",
    "stall": "timed out",
    "stall-midway": "timed out",
    503: "HTTP 503",
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried(server, entry, fault):
    server.faults = [fault]
    assert fetch(entry)
    assert stored() == FILES


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_is_explained_and_leaves_nothing(server, entry, fault):
    server.faults = [fault] * 3
    with pytest.raises(FetchError, match=f"{FAULTS[fault]}.*with MLBENCH_MIRROR.*by hand"):
        fetch(entry)
    assert len(server.requests) == 3
    assert stored() == {}


def test_a_missing_file_is_not_retried(server, entry):
    server.faults = [404]
    with pytest.raises(FetchError, match="HTTP 404"):
        fetch(entry)
    assert len(server.requests) == 1


def test_progress_reaches_the_total(entry):
    reports = []
    fetch(entry, progress=lambda *report: reports.append(report))
    total = sum(map(len, FILES.values()))
    assert reports == [(len(FILES["toy.arff"]), total), (total, total)]


def test_files_placed_by_hand_load_without_a_request(server, entry):
    (data_folder() / "toy").mkdir(parents=True)
    for name, body in FILES.items():
        (data_folder() / "toy" / name).write_bytes(body)
    assert load_dataset("toy").Y_train.sum() == 500
    assert server.requests == []


def test_only_a_damaged_file_is_fetched_again(server, entry):
    fetch(entry)
    (data_folder() / "toy" / "toy.xml").write_text("damaged")
    (data_folder() / "toy" / ".killed.part").write_text("left over")
    assert fetch(entry)
    assert server.requests == ["/toy.arff", "/toy.xml", "/toy.xml"]
    assert stored() == FILES


def test_a_mirror_may_be_an_address_or_a_folder(server, entry, tmp_path, monkeypatch):
    fetch(entry, f"{server.url}/mirror/")
    assert server.requests == ["/mirror/toy/toy.arff", "/mirror/toy/toy.xml"]
    first = data_folder()
    for index, mirror in enumerate((str(first), first.as_uri())):
        monkeypatch.setenv("MLBENCH_DATA", str(tmp_path / f"copy{index}"))
        assert fetch(entry, mirror)
        assert stored() == FILES
    assert len(server.requests) == 2


@pytest.mark.slow
def test_two_processes_download_each_file_once(server, entry):
    server.faults = ["slow", "slow"]
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        list(pool.map(fetch, [entry, entry]))
    assert server.requests == ["/toy.arff", "/toy.xml"]
    assert stored() == FILES


def test_one_failure_does_not_stop_the_others(server, entry, mlbench):
    server.faults = [404]
    result = mlbench("fetch", "other,toy", status=1)
    assert "Could not fetch other." in result.stderr
    assert "1 of 2 datasets are ready" in result.stdout
    assert stored() == FILES
