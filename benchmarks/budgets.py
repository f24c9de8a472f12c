"""How closely whole commands keep to `--budget`, and how the time of `train` grows with text."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.environments import with_threads
from benchmarks.measure import Result, duration, growth
from mlbench import load_dataset

# Each would take longer than its budget, in seconds.
BUDGETED = (
    ("run", "stack", "reuters-21578", 30),
    ("run", "stack", "citeulike-t", 20),
    ("run", "mlp", "delicious", 20),
    ("run", "gradient-boosting", "delicious", 30),
    ("train", "stack", "corel16k-001", 30),
    ("train", "stack", "xed-en", 40),
)
GROWING = ("ml-fro", "binary-relevance", "kernel-ridge", "stack")


def kept_budgets() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        for command, method, dataset, budget in BUDGETED:
            load_dataset(dataset)  # so that it is parsed
            out = f"--out={folder}/{dataset}.model" if command == "train" else f"--out={folder}"
            spent = _seconds(command, f"-m{method}", f"-d{dataset}", f"--budget={budget}", out)
            cells = duration(spent), f"budget: {budget} s", f"{spent / budget:.2f}×"
            work = f"mlbench {command} of {method} on {dataset}"
            yield Result(work, *cells, "1.1× at most", spent <= 1.1 * budget)


def train_growth() -> Iterator[Result]:
    """The texts are the first of goemotions. There are no test rows, so `train` makes six fits."""
    data = load_dataset("goemotions")
    texts, Y, names = data.tables[0].texts[:, 0], data.Y_train, np.array(data.label_names)
    with tempfile.TemporaryDirectory() as folder:
        for n_rows in (500, 5000):
            rows = [{"text": texts[i], "tags": names[Y[i] > 0].tolist()} for i in range(n_rows)]
            Path(folder, f"{n_rows}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        for method in GROWING:
            flags = f"-m{method}", "--text=text", "--labels=tags:tags", f"--out={folder}/a.model"
            # The first command also compiles.
            _, small, large = (
                _seconds("train", f"-d{folder}/{n_rows}.jsonl", *flags)
                for n_rows in (500, 500, 5000)
            )
            yield growth(f"mlbench train of {method} on 5,000 texts", large, "500", small, "s")


def _seconds(*arguments: str) -> float:
    """Return the wall seconds of a command on one thread."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "mlbench", *arguments]
    subprocess.run(command, env=with_threads(1), stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started
