"""On a file system that has no locks, nothing hangs and nothing is lost."""

import errno
import hashlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sklearn.linear_model import Ridge

import mlbench as package
from mlbench._utils.files import locks
from mlbench.data.catalogue.download import fetch
from mlbench.data.catalogue.registry import CatalogueEntry, RemoteFile
from mlbench.data.storage import data_folder
from mlbench.runs.records.store import save_record
from tests.helpers import make_record, stored_scores

BODY = os.urandom(300_000)


@pytest.fixture(params=["ENOSYS", "ENOLCK", "EOPNOTSUPP", "ENOTSUP"])
def no_locks(request, monkeypatch):
    fcntl = pytest.importorskip("fcntl", reason="needs a system with flock")
    code = getattr(errno, request.param)

    def flock(file, operation):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)


@pytest.fixture
def entry(server):
    server.files["toy.arff"] = BODY
    checksum = hashlib.sha256(BODY).hexdigest()
    file = RemoteFile("toy.arff", f"{server.url}/toy.arff", checksum, len(BODY))
    return CatalogueEntry("toy", {"train": file})


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_lock_keeps_others_out_until_it_is_closed():
    with locks.wait_for_lock(Path("new/.lock")) as lock:
        assert lock.is_exclusive
        assert locks.try_lock(Path("new/.lock")) is None
    with locks.try_lock(Path("new/.lock")) as lock:
        assert lock.is_exclusive


def test_runs_are_made_and_then_reused(no_locks):
    first = package.run("prior", "digits-few", out="runs", in_process=True).records
    again = package.run("prior", "digits-few", out="runs", in_process=True).records
    assert [(run.status, run.created) for run in again] == [("ok", first[0].created)]
    assert not list(Path("runs").rglob("*.lock"))


class FailsOnceBeaten(Ridge):
    """With BEATEN set, another process stores the same run during this fit, which then fails."""

    def fit(self, X, Y):
        if not os.environ.get("BEATEN"):
            return super().fit(X, Y)
        for path in Path("elsewhere").rglob("[!.]*.json"):
            Path("runs", path.relative_to("elsewhere")).write_bytes(path.read_bytes())
        raise MemoryError


@pytest.mark.slow
def test_a_failure_does_not_replace_what_another_process_finished(no_locks, monkeypatch):
    package.run(FailsOnceBeaten, "digits-few", out="elsewhere", in_process=True)
    monkeypatch.setenv("BEATEN", "1")
    package.run(FailsOnceBeaten, "digits-few", out="runs", in_process=True)
    assert stored_scores("runs") == stored_scores("elsewhere") != {}


def test_two_downloads_at_once_do_not_mix_their_bytes(no_locks, server, entry):
    both_under_way = threading.Barrier(2, timeout=10)

    def download(_):
        waits = [both_under_way.wait]
        return fetch(entry, progress=lambda received, total: waits and waits.pop()())

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(download, range(2))) == [True, True]
    assert files_in(data_folder() / "toy") == {"toy.arff": BODY}
    assert len(server.requests) == 2


def test_a_download_removes_only_the_parts_that_were_abandoned_long_ago(no_locks, entry):
    folder = data_folder() / "toy"
    folder.mkdir(parents=True)
    for name, hours in (".old.part", 25), (".recent.part", 1):
        (folder / name).touch()
        os.utime(folder / name, (time.time() - 3600 * hours,) * 2)
    fetch(entry)
    assert files_in(folder) == {"toy.arff": BODY, ".recent.part": b""}


def test_a_baseline_is_updated_by_one_process_at_a_time(no_locks, mlbench, monkeypatch):
    monkeypatch.setattr(locks, "MARKER_WAIT_SECONDS", 0.05)
    update = "check", "runs", "--baseline=baseline", "--update"
    save_record(Path("runs"), make_record(score=0.5))
    mlbench(*update)
    old = stored_scores("baseline")

    save_record(Path("runs"), make_record(score=0.7))
    Path("baseline/.update.busy").touch()
    message = mlbench(*update, status=2).stderr
    assert stored_scores("baseline") == old

    Path(message.partition("delete ")[2].split()[0]).unlink()
    mlbench(*update)
    assert stored_scores("baseline") == stored_scores("runs") != old
    assert not list(Path("baseline").glob(".update*"))
