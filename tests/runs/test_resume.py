import errno
import json
import os
import signal
from pathlib import Path

import pytest

from mlbench import MLNone
from mlbench._utils.files.writing import write_file
from mlbench.methods.own.code import OwnCode
from mlbench.notes.runs import record_damaged
from mlbench.runs.records import identity
from mlbench.training import protocol
from tests.helpers import (
    fits_logged,
    is_gone,
    needs_signals,
    random_problem,
    stored_scores,
    wait_until,
    write_problem,
)

pytestmark = pytest.mark.slow

ONE_FIT = ("run", "--dataset=digits-few", "--threshold=native")


def record_files():
    return sorted(Path("results/runs").rglob("*.json"))


def test_finished_runs_are_skipped_unless_forced_or_lacking_something(mlbench, method):
    command = *ONE_FIT, method(0), "--format=json"
    first = mlbench(*command).stdout
    again = mlbench(*command)
    assert (again.stdout, len(fits_logged())) == (first, 1)
    assert "Skipping 1 finished run" in again.stderr
    for count, flag in enumerate(["--force", "--save-predictions", "--metric=top-2"], start=2):
        mlbench(*command, flag)
        assert len(fits_logged()) == count
    mlbench(*command)
    assert (len(fits_logged()), len(record_files())) == (4, 1)


def test_a_change_in_a_module_that_the_method_imports_makes_a_new_run(mlbench, method):
    def auc():
        mlbench(*ONE_FIT, method(0))
        return json.loads(mlbench("compare", "--format=json").stdout)["metrics"]["auc"]["scores"]

    first = auc()
    method.helper.write_text("ALPHA = 9.0\n")
    assert auc() != first
    method.helper.write_text("ALPHA = 1.0\n")
    assert auc() == first, "the undone change must not go on superseding"
    assert len(fits_logged()) == 2


def test_other_data_code_or_libraries_make_a_new_run(mlbench, monkeypatch):
    def state():
        printed = mlbench(*command, "--dry-run", "--format=json").stdout
        return {each["state"] for each in json.loads(printed)}

    command = "run", "-m", "ml-none", "-d", "mine", "--folds=2", "--in-process"
    write_problem(Path("mine"), *random_problem(40, 3, 3))
    assert (state(), Path("results").exists()) == ({"to run"}, False)
    for change in (
        lambda: write_problem(Path("mine"), *random_problem(40, 3, 3, seed=1)),
        lambda: monkeypatch.setattr(protocol, "REVISION", protocol.REVISION + 1),
        lambda: monkeypatch.setattr(MLNone, "revision", MLNone.revision + 1),
        lambda: monkeypatch.setitem(identity.library_versions(), "numpy", "0"),
    ):
        mlbench(*command)
        assert state() == {"done"}
        change()
        assert state() == {"to run: something changed"}


def test_a_job_that_dies_leaves_no_stale_score_to_pass_the_gate(mlbench, method, start):
    command = *ONE_FIT, method(0), method(1)
    mlbench(*command)
    mlbench("check", "--baseline=baseline", "--update")
    method.helper.write_text("ALPHA = 2.0\n")
    Path("wait0").touch()
    process = start("mlbench", *command)
    wait_until(lambda: len(fits_logged()) == 3)
    process.kill()
    assert "2 failed" in mlbench("check", "--baseline=baseline", status=1).stdout


@needs_signals
@pytest.mark.parametrize("way", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_the_same_command_completes_an_interrupted_grid(mlbench, method, start, way):
    command = *ONE_FIT, method(0), method(1), method(2)
    Path("wait1").touch()
    process = start("mlbench", *command)
    wait_until(lambda: len(fits_logged()) == 2)
    (os.killpg if way == "SIGINT" else os.kill)(process.pid, getattr(signal, way))
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == (-signal.SIGKILL if way == "SIGKILL" else 130)
    wait_until(lambda: is_gone(fits_logged()[-1][1]))
    assert len(stored_scores()) == 1
    Path("wait1").unlink()
    mlbench(*command)
    assert [tag for tag, *_ in fits_logged()] == [0, 1, 1, 2]
    mlbench(*command, "--out=unbroken")
    assert stored_scores() == stored_scores("unbroken")


def test_a_full_disk_loses_nothing_that_was_finished(mlbench, method, monkeypatch):
    def sync(descriptor):
        if record_files():
            raise OSError(errno.ENOSPC, "No space left on device")

    command = *ONE_FIT, method(0), method(1)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        assert (
            ".json: No space left on device. Finished work is kept"
            in mlbench(*command, status=2).stderr
        )
    assert [path.suffix for path in Path("results/runs").glob("*/*")] == [".json"]
    mlbench(*command)
    assert (len(stored_scores()), [tag for tag, *_ in fits_logged()]) == (2, [0, 1, 1])


def test_a_damaged_record_is_named_and_run_again(mlbench, method):
    mlbench(*ONE_FIT, method(0), method(1))
    whole, broken = stored_scores(), record_files()[0]
    broken.write_bytes(broken.read_bytes()[:200])
    assert record_damaged(str(broken)) in mlbench(*ONE_FIT, method(0), method(1)).stderr
    assert (stored_scores(), len(fits_logged())) == (whole, 3)


def test_two_processes_share_the_work(method, start):
    command = "mlbench", *ONE_FIT, *map(method, range(4)), "--format=json"
    Path("wait0").touch()
    first = start(*command)
    wait_until(fits_logged)
    second = start(*command)
    wait_until(lambda: len(record_files()) == 3)
    Path("wait0").unlink()
    printed = [json.loads(process.communicate(timeout=60)[0]) for process in (first, second)]
    assert printed[0] == printed[1]
    assert [tag for tag, *_ in fits_logged()] == [0, 1, 2, 3]
    assert len(list(Path("results/runs").glob("*/*"))) == 4


@pytest.mark.parametrize("flags", [["--seed=1"], ["--scale=none"], None])
def test_a_kept_folder_never_passes_the_gate_for_changed_code(mlbench, method, flags):
    mlbench(*ONE_FIT, method(0))
    mlbench("check", "--baseline=baseline", "--update")
    method.helper.write_text("ALPHA = 1e9\n")
    if flags:
        mlbench(*ONE_FIT, method(0), *flags)
    assert "Left out 1 stale run" in mlbench("check", "--baseline=baseline", status=2).stderr


def test_a_record_from_a_clock_that_is_ahead_is_still_superseded(mlbench, method):
    mlbench(*ONE_FIT, method(0))
    (path,) = record_files()
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"created": "2999-01-01T00:00:00+00:00"})
    )
    mlbench(*ONE_FIT, method(0), "--force")
    before = stored_scores()
    method.helper.write_text("ALPHA = 9.0\n")
    mlbench(*ONE_FIT, method(0))
    assert (len(fits_logged()), stored_scores() != before) == (3, True)


def test_a_repeat_keeps_what_the_run_had_and_a_failed_top_up_loses_nothing(mlbench):
    command = *ONE_FIT, "-m", "ml-none"
    mlbench(*command, "--save-predictions", "--metric=top-7")
    record_files()[0].with_suffix(".npz").write_bytes(b"old")
    mlbench(*command, "--force", "--metric=top-8")
    assert record_files()[0].with_suffix(".npz").read_bytes().startswith(b"PK")
    mlbench(*command, "--save-models", "--max-memory=10M", status=1)
    (metrics,) = stored_scores().values()
    assert {"top-7", "top-8"} <= metrics.keys()


def test_an_installed_methods_imports_and_linked_folders_count_as_its_code(monkeypatch):
    for name, text in {
        "pkg/__init__.py": "import helper",
        "helper.py": "import importlib; importlib.import_module('late')",
        "late.py": "",
        "../shared/k.py": "",
    }.items():
        write_file(Path("site-packages", name), text)
    Path("site-packages/pkg/sub").symlink_to(Path("shared").resolve())
    Path("shared/loop").symlink_to(Path("shared").resolve())
    monkeypatch.syspath_prepend("site-packages")
    hashes = {OwnCode.of("pkg").sha256()}
    for name in ("site-packages/late.py", "site-packages/helper.py", "shared/k.py"):
        Path(name).write_text("changed = True")
        hashes.add(OwnCode.of("pkg").sha256())
    assert len(hashes) == 4


def test_a_module_that_exits_on_import_is_bad_input(mlbench):
    Path("leaves_early.py").write_text("raise SystemExit(0)")
    assert "SystemExit" in mlbench(*ONE_FIT, "-m", "leaves_early:Method", status=2).stderr
