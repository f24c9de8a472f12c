"""Running tasks on a Dask cluster, whose workers need not share a file system with the user."""

import logging
import multiprocessing
import pickle
import tempfile
import time
import warnings
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import write_file
from mlbench._utils.wording import option
from mlbench.data.dataset import Dataset
from mlbench.runs.backends.sandbox import Limits, Sandbox
from mlbench.runs.options.entry import DatasetLoader, PlannedDataset
from mlbench.runs.runner import RunResult, failed
from mlbench.runs.tasks import Task

# Each task in flight holds a lock, and so an open file.
_MOST_IN_FLIGHT = 200
_CONNECT_SECONDS = 10
_ASK_EVERY = 2


class Cluster:
    """Data and the user's own modules travel with the tasks; results travel back."""

    def __init__(self, address: str, limits: Limits, on_no_workers: Callable[[str], None]) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                f"{option('scheduler')} needs Dask. In a clone: pip install '.[dask]'"
            ) from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{option('scheduler', address)}: cannot connect ({error}). Give the address that "
                "`dask scheduler` prints, such as tcp://host:8786."
            ) from None
        self._address, self._limits, self._on_no_workers = address, limits, on_no_workers
        # For each task in flight, its dataset, and Dask's futures of that and of the task.
        self._in_flight: dict[Future[RunResult], tuple[PlannedDataset, Any, Any]] = {}
        # The cluster's threads, and when it was last asked for their number.
        self._threads = -1
        self._asked = -float("inf")

    def capacity(self) -> int:
        if time.monotonic() - self._asked > _ASK_EVERY:
            try:
                threads = sum(self._client.nthreads().values())
            except Exception:  # Dask has many ways to say that the connection is gone
                raise self._lost() from None
            if not threads and self._threads:
                self._on_no_workers(self._address)
            self._threads, self._asked = threads, time.monotonic()
        # Some to spare keep the workers busy, and ask an adaptive cluster for more.
        return min(2 * self._threads + 2, _MOST_IN_FLIGHT)

    def submit(self, task: Task, on_candidate: Callable[[], None]) -> Future[RunResult]:
        result: Future[RunResult] = Future()

        def finish(done: Any) -> None:
            try:
                result.set_result(done.result())
            except CancelledError:
                result.set_exception(self._lost())
            except Exception as error:  # such as the death of each worker that it was tried on
                result.set_result(failed(task, error))
            finally:
                self._in_flight.pop(result, None)

        without_rows = task.reading_from(task.data.name)
        job = pickle.dumps((without_rows, task.method.own_files(), self._limits))
        # The cluster holds a dataset only while a task in flight needs it.
        sent = {planned: data for planned, data, _ in self._in_flight.copy().values()}
        try:
            rows = None if task.data in sent else DatasetLoader().load(task.data)
        except InputError as error:
            result.set_result(failed(task, error))
            return result
        try:
            data = sent[task.data] if rows is None else self._send(rows)
            remote = self._client.submit(run_packed, job, data, pure=False)
            self._in_flight[result] = task.data, data, remote
        except Exception:  # as above
            raise self._lost() from None
        remote.add_done_callback(finish)
        return result

    def close(self) -> None:
        with suppress(Exception):
            self._client.close(timeout=5)

    def _send(self, data: Dataset) -> Any:
        """Scattered data is lost with its worker. As a task, the scheduler can make it again."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(bytes, zlib.compress(pickle.dumps(data), 1), pure=False)

    def _lost(self) -> InputError:
        return InputError(
            f"Lost the scheduler at {self._address}. Finished runs are kept: start it again, and "
            "repeat the benchmark."
        )


def run_packed(job: bytes, data: bytes) -> RunResult:
    """Run on a Dask worker. The bytes are our own client's, as all that Dask sends is pickled."""
    from distributed import get_worker

    worker = get_worker()
    key = worker.get_current_task()
    task: Task
    files: Mapping[str, bytes]
    task, files, limits = pickle.loads(job)
    task = task.reading_from(pickle.loads(zlib.decompress(data)))
    _require_encoder(task)
    # Dask starts its workers as daemons, which Python forbids to have children.
    multiprocessing.current_process().daemon = False
    with tempfile.TemporaryDirectory(prefix="mlbench-") as folder:
        for name, content in files.items():
            write_file(Path(folder, name), content)
        with ThreadPoolExecutor(1) as watcher, closing(Sandbox(limits, 1, folder)) as sandbox:
            running = watcher.submit(sandbox.perform, task)
            # Dask cannot stop a thread, so a run whose client has gone would keep its place.
            while not wait([running], _ASK_EVERY).done:
                if getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled":
                    raise CancelledError
            return running.result()


def _require_encoder(task: Task) -> None:
    """Weights are too large to travel with a task, so each worker must find them by itself."""
    encoder = task.method.inputs.used_encoder
    if encoder is None:
        return
    try:
        encoder.folder("Give a full path or a name by which every worker finds the same encoder.")
    except InputError as error:
        raise InputError(f"On a worker of the cluster: {error}") from None
