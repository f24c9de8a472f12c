"""Whatever is wrong with Numba's cache costs a compilation, and is repaired if it can be."""

import errno
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

pytestmark = pytest.mark.slow

CACHE = Path("cache")
SOURCE = "from mlbench.solvers.compiled import kernel\n@kernel\ndef scaled(x):\n    return {} * x\n"
DAMAGE = {
    "empty": lambda content: b"",
    "cut short": lambda content: content[: len(content) // 2],
    "zeros": lambda content: bytes(len(content)),
}


@pytest.fixture
def fresh(monkeypatch):
    """Give the kernel as a new process would find it, with nothing compiled in memory."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(CACHE.absolute()))
    source = Path("kernels.py").absolute()
    source.write_text(SOURCE.format(2))
    return lambda: runpy.run_path(str(source), run_name="__main__")["scaled"]


def was_loaded(kernel):
    assert kernel(3) == 6
    return bool(kernel.stats.cache_hits)


def fill_the_disk(patch, suffixes):
    """Let no file with one of these suffixes be saved."""
    replace = os.replace

    def failing(source, target):
        if str(target).endswith(suffixes):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    patch.setattr(os, "replace", failing)


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_compiled_again_and_repaired(fresh, pattern, damage):
    assert [was_loaded(fresh()) for _ in range(2)] == [False, True]
    (path,) = CACHE.rglob(pattern)
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [was_loaded(fresh()) for _ in range(2)] == [False, True]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_file_that_can_be_neither_read_nor_replaced_is_done_without(fresh, pattern):
    fresh()(3)
    (path,) = CACHE.rglob(pattern)
    # A folder in a file's place stops root too, as permissions would not.
    path.unlink()
    path.mkdir()
    assert [was_loaded(fresh()) for _ in range(2)] == [False, False]


def test_the_folder_may_become_unwritable_after_the_import(fresh):
    kernel = fresh()
    shutil.rmtree(CACHE)
    CACHE.touch()
    assert not was_loaded(kernel)


def test_a_full_disk_only_puts_off_the_saving(fresh, monkeypatch):
    with monkeypatch.context() as patch:
        fill_the_disk(patch, (".nbi", ".nbc"))
        assert not was_loaded(fresh())
    assert [was_loaded(fresh()) for _ in range(2)] == [False, True]


def test_an_index_that_was_saved_without_its_data_never_gives_older_code(fresh, monkeypatch):
    fresh()(3)
    Path("kernels.py").write_text(SOURCE.format(50))
    with monkeypatch.context() as patch:
        fill_the_disk(patch, (".nbc",))
        assert fresh()(3) == 150
    assert fresh()(3) == 150


def test_two_workers_saving_at_once_never_swap_signatures(fresh):
    kernel = fresh()
    kernel(3), kernel(0.25)
    for_integers, for_floats = sorted(CACHE.rglob("*.nbc"))
    shutil.copy(for_integers, for_floats)
    assert fresh()(0.25) == 0.5


def test_worker_processes_repair_empty_files_and_get_the_same_scores():
    def metrics():
        command = [sys.executable, "-m", "mlbench", "run", "-m", "ml-knn", "-d", "digits-few"]
        command += ["--folds=2", "--jobs=2", "--force", "--format=json"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(CACHE.absolute())}
        runs = json.loads(subprocess.check_output(command, env=environment))
        return [run["metrics"] for run in runs]

    before = metrics()
    files = list(CACHE.rglob("*.nb[ic]"))
    for path in files:
        path.write_bytes(b"")
    assert metrics() == before
    assert {bool(path.stat().st_size) for path in files} == {True}


FITS = """
import numpy as np, mlbench
random = np.random.default_rng(0)
X = random.normal(size=(150, 12))
Y = X @ random.normal(size=(12, 3)) + random.normal(size=(150, 3)) > 0
for model in mlbench.ADML(), mlbench.GradientBoosting(n_estimators=10):
    print(model.fit(X, Y).decision_function(X).tobytes().hex())
"""


def test_kernels_that_reorder_sums_give_the_same_bits_new_and_from_the_cache():
    environment = os.environ | {"NUMBA_CACHE_DIR": str(CACHE.absolute())}
    command = [sys.executable, "-c", FITS]
    compiled, loaded = (subprocess.check_output(command, env=environment) for _ in range(2))
    assert compiled == loaded


@pytest.mark.parametrize(
    ("options", "is_inlined"),
    [({}, False), ({"forceinline": True}, True), ({"fastmath": True}, True)],
)
def test_a_subkernel_is_inlined_if_it_asks_to_be_or_may_reorder_sums(options, is_inlined):
    from mlbench.solvers.compiled import subkernel

    assert subkernel(**options)(lambda x: x).targetoptions["forceinline"] is is_inlined
