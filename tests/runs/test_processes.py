import json
import multiprocessing
import os
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest
from joblib import cpu_count

from mlbench.runs.backends import sandbox
from mlbench.runs.backends.local import InProcess
from tests.helpers import fits_logged, is_gone, needs_signals, stored_scores, wait_until

ONE_FIT = ("run", "--dataset=digits-few", "--threshold=native")


def assert_same_scores(first, second):
    first, second = stored_scores(first), stored_scores(second)
    assert first.keys() == second.keys()
    for slot, metrics in first.items():
        assert metrics == pytest.approx(second[slot], abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("act", "flags", "cause"),
    [
        ("hang", ["--timeout=3"], "timed out after 3 s"),
        ("swell", ["--max-memory=400M"], "memory limit of 400 MiB"),
        pytest.param("crash", [], "killed by SIGABRT", marks=needs_signals),
        ("exit", ["--jobs=2"], "exited with status 3"),
    ],
)
def test_a_run_that_misbehaves_fails_alone(mlbench, method, tmp_path, act, flags, cause):
    result = mlbench(*ONE_FIT, method(0, act=act), method(1), *flags, "--format=json", status=1)
    bad, good = json.loads(result.stdout)
    assert (bad["status"], good["status"]) == ("failed", "ok")
    assert cause in bad["error"]
    left = [
        each
        for each in psutil.process_iter(["cmdline"])
        if str(tmp_path / "log") in (each.info["cmdline"] or ())
    ]
    wait_until(lambda: all(is_gone(each.pid) for each in left), seconds=10)


@pytest.mark.slow
def test_a_users_file_shadows_no_module_of_a_spawned_worker(mlbench, monkeypatch):
    Path("selectors.py").write_text("raise SystemExit(3)")
    Path("signal.py").write_text("raise SystemExit(3)")
    monkeypatch.setattr(sandbox, "process_context", lambda: multiprocessing.get_context("spawn"))
    (record,) = json.loads(mlbench(*ONE_FIT, "--method=prior", "--format=json").stdout)
    assert record["status"] == "ok"


@pytest.mark.slow
def test_jobs_share_out_the_cores_and_change_no_score(mlbench, method):
    command = "run", "-d", "digits-few,rank2-tall", "-m", "ml-fro,cplst", method(0)
    mlbench(*command, "--jobs=2", "--out=parallel")
    assert max(threads for *_, threads in fits_logged()) <= max(cpu_count() // 2, 1)
    mlbench(*command, "--in-process", "--out=serial")
    assert_same_scores("parallel", "serial")


def test_the_longest_runs_start_first(mlbench, monkeypatch):
    monkeypatch.setattr(InProcess, "capacity", lambda _: 2)
    order = []
    monkeypatch.setattr(
        "mlbench.api.progress.TerminalReporter.started",
        lambda _, task: order.append((task.data.name, task.method.name)),
    )
    command = (
        "run",
        "-d",
        "digits-few,rank2-tall",
        "-m",
        "prior,ml-none",
        "--in-process",
        "--out=new",
    )
    mlbench(*command)
    assert (order[0], order[-1]) == (("rank2-tall", "ml-none"), ("digits-few", "prior"))
    (slow,) = Path("new").glob("digits-few/prior*.json")
    slow.write_text(json.dumps(json.loads(slow.read_text()) | {"seconds": 1e3}))
    mlbench(*command, "--force")
    assert order[4] == ("digits-few", "prior")


@pytest.mark.slow
@needs_signals
def test_a_cluster_needs_no_shared_folder_and_survives_a_lost_worker(
    mlbench, method, start, tmp_path
):
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    quiet = {"cwd": elsewhere, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # The workers have neither the user's module nor the data folder.
    quiet["env"] = os.environ | {"MLBENCH_DATA": str(elsewhere / "none"), "PYTHONPATH": ""}
    local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    start("dask", "scheduler", "--port=0", *local, "--scheduler-file=address.json", **quiet)
    file = elsewhere / "address.json"
    wait_until(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
    address = json.loads(file.read_text())["address"]
    workers = [start("dask", "worker", address, "--nthreads=1", *local, **quiet) for _ in range(2)]

    command = (
        *ONE_FIT,
        *map(method, range(5)),
        "-m",
        "lrml,ml-knn",
        "--save-models",
        "--save-predictions",
    )
    for tag in range(5):
        Path(f"wait{tag}").touch()
    client = start(
        "mlbench", *command, method(5, act="crash"), f"--scheduler={address}", "--out=cluster"
    )
    wait_until(lambda: len({pid for tag, pid, _ in fits_logged() if tag < 5}) == 2)
    os.killpg(workers[0].pid, signal.SIGKILL)
    for tag in range(5):
        Path(f"wait{tag}").unlink()
    messages = client.communicate(timeout=180)[1]
    assert (client.returncode, "Traceback" in messages) == (1, False), messages
    assert "m5 on digits-few failed: Its process crashed" in messages
    assert len(fits_logged()) == 7, "the lost worker's run is done again"

    Path("wait6").touch()
    abandoned = start("mlbench", *ONE_FIT, method(6), f"--scheduler={address}")
    wait_until(lambda: len(fits_logged()) == 8)
    abandoned.terminate()
    wait_until(lambda: is_gone(fits_logged()[-1][1]))

    mlbench(*command, "--out=serial")
    assert_same_scores("cluster", "serial")
    assert len(stored_scores("cluster")) == 7
    for name in ("lrml", "ml-knn"):
        (there,), (here,) = (Path(out).rglob(f"{name}*.model") for out in ("cluster", "serial"))
        assert (
            mlbench("predict", str(there), "digits-few").stdout
            == mlbench("predict", str(here), "digits-few").stdout
        )


def test_a_worker_with_other_code_is_refused(mlbench, monkeypatch):
    monkeypatch.setattr("mlbench.training.protocol.REVISION", 99)
    assert "The worker has other code" in mlbench(*ONE_FIT, "-m", "prior", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--jobs=0"], "1 or more"),
        (["--timeout=soon"], "such as 90, 10m or 2h"),
        (["--max-memory=4"], "such as 500M or 4G"),
        (["--in-process", "--timeout=1"], "rules out"),
        (["--jobs=2", "--scheduler=unused"], "not both"),
    ],
)
def test_bad_flags_get_a_message(mlbench, flags, message):
    assert message in mlbench(*ONE_FIT, "-m", "prior", *flags, status=2).stderr


def test_a_port_with_no_scheduler_gets_a_message(mlbench, monkeypatch):
    monkeypatch.setattr("mlbench.runs.backends.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        flag = f"--scheduler=tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert "cannot connect" in mlbench(*ONE_FIT, "-m", "prior", flag, status=2).stderr
