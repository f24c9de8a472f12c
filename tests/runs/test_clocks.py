"""A record's times leave out Numba's compilation."""

from importlib import import_module
from types import SimpleNamespace

import mlbench
from mlbench import MultiLabelClassifier
from mlbench._utils import clock


def test_overlapping_pauses_count_once(monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    time = SimpleNamespace(perf_counter=lambda: now.seconds, process_time=lambda: 2 * now.seconds)
    monkeypatch.setattr(clock, "time", time)
    pause, readings = clock.Pause(), []
    for step in (pause.start, pause.start, pause.stop, pause.stop, pause.readings):
        now.seconds += 1
        step()
        readings.append(pause.readings())
    assert readings == [(1, 2)] * 4 + [(2, 4)]


def test_no_time_of_a_record_has_a_compilation_in_it(monkeypatch):
    from numba import njit
    from numba.core import event

    import_module("mlbench.solvers.compiled")

    now = SimpleNamespace(seconds=0.0)
    time = SimpleNamespace(perf_counter=lambda: now.seconds, process_time=lambda: now.seconds)
    monkeypatch.setattr(clock, "time", time)
    monkeypatch.setattr(clock.COMPILING, "_lost", (0.0, 0.0))

    class TakesAnHour(event.Listener):
        def on_start(self, _):
            now.seconds += 3600

        def on_end(self, _):
            pass

    class Compiles(MultiLabelClassifier):
        def train(self, rows, draft):
            njit(lambda: 1)()
            now.seconds += 1

        def compute_scores(self, X):
            njit(lambda: 2)()
            now.seconds += 2
            return X[:, :10]

    with event.install_listener("numba:compile", TakesAnHour()):
        results = mlbench.run(Compiles(), "digits-few", threshold=0.5, in_process=True)
    (record,) = results.records
    assert now.seconds > 3 * 3600
    assert (record.fit_seconds, record.predict_seconds) == (1, 2)
    assert record.seconds == record.cpu_seconds < 100
