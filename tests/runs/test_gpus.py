"""Sharing GPUs and freeing their memory, against stand-ins."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from threading import Event
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from mlbench import FineTune, InputError
from mlbench.methods.spec import MethodSpec
from mlbench.runs.backends import gpus
from mlbench.runs.backends.gpus import Gpu, gpus_for, turn_on
from mlbench.runs.backends.sandbox import Limits, Sandbox
from mlbench.solvers.pretrained import devices
from tests.encoders import save_tiny_encoder, tickets
from tests.helpers import is_gone, wait_until
from tests.writers import write

FINE_TUNING = SimpleNamespace(
    method=SimpleNamespace(may_fine_tune=lambda: True), lack_of_memory=lambda limit: None
)
TORCH = """
import os
from types import SimpleNamespace as Has
visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0,1,2").split(",")
ids = [f"id{number.strip()}" for number in visible if number.strip() in ("0", "1", "2")]
cuda = Has(
    is_available=lambda: bool(ids),
    device_count=lambda: len(ids),
    get_device_properties=lambda number: Has(uuid=ids[number]),
)
backends = Has(mps=Has(is_available=lambda: visible == ["apple"]))
print("A greeting")
"""
METHOD = """
import os, time
from pathlib import Path
from sklearn.linear_model import Ridge

class Method(Ridge):
    def fit(self, X, Y):
        started = time.time()
        time.sleep(0.3)
        with open("log", "a") as log:
            gpu = os.environ.get("CUDA_VISIBLE_DEVICES")
            print(self.alpha, gpu, os.getpid(), started, time.time(), file=log)
        return super().fit(X, Y)
"""


@pytest.fixture(autouse=True)
def own_locks(tmp_path, monkeypatch):
    monkeypatch.setattr(gpus, "tempfile", SimpleNamespace(gettempdir=lambda: tmp_path))
    for name in ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setattr(gpus, "_has_driver", lambda: True)
    monkeypatch.setattr(gpus, "_names_of_gpus", lambda visible: ["first", "second"])
    return gpus_for(FINE_TUNING)


@pytest.fixture
def methods(tmp_path, monkeypatch):
    """Return a function that makes a command. A method whose alpha is under 9 counts as tuning."""
    module = f"gpu_{tmp_path.name}"
    Path(f"{module}.py").write_text(METHOD)
    monkeypatch.setattr(MethodSpec, "may_fine_tune", lambda spec: spec.fixed["alpha"] < 9)

    def command(*alphas):
        named = [f"--method={module}:Method:alpha={alpha}" for alpha in alphas]
        return "run", "--dataset=digits-few", "--threshold=native", *named

    return command


def fits():
    lines = map(str.split, Path("log").read_text().splitlines())
    return {
        float(alpha): SimpleNamespace(gpu=gpu, pid=int(pid), start=float(start), end=float(end))
        for alpha, gpu, pid, start, end in lines
    }


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        (None, {"id0": "0", "id1": "1", "id2": "2"}),
        ("2, 0", {"id2": "2", "id0": "0"}),
        ("1,-1", {"id1": "1"}),
        ("-1", {}),
        ("", {}),
        ("apple", {"apple": "apple"}),
    ],
)
def test_a_gpu_keeps_its_name_whichever_are_visible(monkeypatch, visible, expected):
    monkeypatch.setenv("PYTHONPATH", str(write(Path("stand-in").absolute(), {"torch.py": TORCH})))
    monkeypatch.setattr(gpus, "_has_driver", lambda: True)
    monkeypatch.setattr(gpus, "_names_of_gpus", gpus._names_of_gpus.__wrapped__)
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    found = {gpu.name: gpu.variables["CUDA_VISIBLE_DEVICES"] for gpu in gpus_for(FINE_TUNING)}
    assert found == expected


def test_without_a_driver_pytorch_is_not_asked(monkeypatch):
    monkeypatch.setattr(gpus, "_has_driver", lambda: False)
    monkeypatch.setattr(gpus, "_names_of_gpus", None)
    assert gpus_for(FINE_TUNING) == []


@pytest.mark.slow
def test_each_gpu_has_one_run_at_a_time_in_a_process_of_its_own(mlbench, two_gpus, methods):
    mlbench(*methods(1, 2, 3, 4, 10, 11), "--jobs=4")
    found = fits()
    assert (found.pop(10).gpu, found.pop(11).gpu) == ("None", "None")
    assert {fit.gpu for fit in found.values()} == {"0", "1"}
    assert len({fit.pid for fit in found.values()}) == 4
    for fit in found.values():
        before = [other for other in found.values() if other.start < fit.start]
        assert all(other.end < fit.start for other in before if other.gpu == fit.gpu)


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--timeout=3", "--in-process"])
def test_a_run_waits_for_another_commands_gpu_and_that_is_not_timed(
    mlbench, two_gpus, methods, flag
):
    taken = Event()

    def hold_the_first():
        with turn_on(two_gpus):
            taken.set()
            time.sleep(4)
            return time.time()

    with ThreadPoolExecutor(1) as thread, turn_on(two_gpus[1:]):
        freed = thread.submit(hold_the_first)
        taken.wait()
        mlbench(*methods(1), flag)
    assert fits()[1].start > freed.result()


@pytest.mark.slow
def test_the_worker_has_ended_before_its_gpu_is_free(mlbench, two_gpus, methods, monkeypatch):
    perform, were_gone = Sandbox.perform, []

    def watched(*arguments):
        result = perform(*arguments)
        were_gone.append(is_gone(fits()[1].pid))
        return result

    monkeypatch.setattr(Sandbox, "perform", watched)
    mlbench(*methods(1))
    assert were_gone == [True]


@pytest.mark.slow
def test_the_wait_can_be_interrupted(two_gpus, monkeypatch):
    monkeypatch.setattr("mlbench.runs.backends.sandbox.failed", lambda task, cause: str(cause))
    with ThreadPoolExecutor(1) as thread, turn_on(two_gpus), turn_on(two_gpus):
        with closing(Sandbox(Limits(), 1)) as sandbox:
            waiting = thread.submit(sandbox.perform, FINE_TUNING)
            wait_until(waiting.running)
        assert waiting.result(30) == "It was interrupted."


def test_a_lock_that_cannot_be_made_is_explained(monkeypatch):
    Path("file").touch()
    monkeypatch.setattr(gpus.tempfile, "gettempdir", lambda: "file")
    with pytest.raises(InputError, match="Set TMPDIR"), turn_on([Gpu("first", {})]):
        pass


def test_a_network_leaves_the_gpu_and_returns_when_it_is_needed(monkeypatch):
    torch, network = Mock(), Mock()
    monkeypatch.setitem(sys.modules, "torch", torch)
    for _ in range(2):
        devices.place(network, "cuda")
        devices.place(network, "cuda")
        devices.release_gpu()
    assert [call.args[0] for call in network.to.call_args_list] == ["cuda", "cpu"] * 2
    assert torch.cuda.empty_cache.call_count == 2


@pytest.mark.slow
def test_training_in_this_process_ends_with_a_release(mlbench, monkeypatch):
    save_tiny_encoder(Path("tiny"))
    tickets(40).to_csv("t.csv", index=False)
    tickets(10, seed=1).to_csv("new.csv", index=False)
    events, place = [], devices.place
    monkeypatch.setattr(devices, "place", lambda *given: (events.append("used"), place(*given)))
    monkeypatch.setattr("torch.cuda.is_initialized", lambda: True)
    monkeypatch.setattr("torch.cuda.empty_cache", lambda: events.append("released"))
    monkeypatch.setattr(devices, "gc", Mock())
    data = "-d", "t.csv", "--text=body", "--labels=tags:tags", "--test=new.csv"
    mlbench("train", *data, "-mfine-tune:encoder=tiny,epochs=1", "--out=m.model")
    assert (events[0], events[-1]) == ("used", "released")

    monkeypatch.setattr("mlbench.api.run.run_tasks", Mock(side_effect=KeyboardInterrupt))
    for method in ("ml-fro:encoder=tiny", "fine-tune:encoder=tiny"):
        events.clear()
        mlbench("run", *data, "-m", method, status=130)
        assert (events[0], events[-1]) == ("used", "released")


@pytest.mark.slow
@pytest.mark.parametrize("step", ["torch.Tensor.backward", "torch.nn.Embedding.forward"])
def test_a_full_gpu_gets_one_message(monkeypatch, step):
    folder = save_tiny_encoder(Path("tiny"))
    import torch

    monkeypatch.setattr(step, Mock(side_effect=torch.OutOfMemoryError("CUDA out of memory. Tried")))
    with pytest.raises(InputError, match=r"^The GPU ran out of memory"):
        FineTune(str(folder)).fit(["card", "loan"] * 9, [[1, 0], [0, 1]] * 9)
