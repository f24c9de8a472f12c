"""A whole run of the stack on tib-sid, from raw text, beside one fit of PECOS."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.label_tree import pecos_fit_seconds
from benchmarks.measure import Result, within
from benchmarks.whole_runs import peak_of_run
from mlbench import evaluate, load_dataset
from mlbench._utils.top_scores import only_entries
from mlbench.runs.records.predictions import load_output
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import load_records

# The best published system, which uses language models, has an nDCG@5 of 0.602.
GOAL = 0.61
LEAST_SCORES = (("top-1", 0.55), ("ndcg-5", 0.52), ("ndcg-5", GOAL))
MOST_TIME, MOST_GIB = 15, 6


def stack_tib_sid() -> Iterator[Result]:
    """Both have one thread. PECOS is given its features, and the run makes its own."""
    load_dataset("tib-sid")  # so that the run need not fetch it
    pecos_seconds = pecos_fit_seconds("tib-sid")
    one_thread = patch.dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as out, one_thread:
        started = time.perf_counter()
        peak = peak_of_run("stack", "tib-sid", out, "--save-predictions")
        seconds = time.perf_counter() - started
        (record,), _ = load_records([Path(out)])
        without_unseen = ndcg_without_unseen_labels(record)

    yield within("A whole stack run on tib-sid", seconds, "PECOS's fit", pecos_seconds, MOST_TIME)
    yield Result("Its memory", f"{peak:.2f} GiB", "", "", f"under {MOST_GIB} GiB", peak < MOST_GIB)
    for metric, least in LEAST_SCORES:
        score = record.metrics[metric]
        yield Result(f"Its {metric}", f"{score:.4f}", "", "", f"{least} at least", score >= least)
    work, met = "Its ndcg-5, without labels unseen in training", without_unseen >= GOAL
    yield Result(work, f"{without_unseen:.4f}", "", "", f"{GOAL} at least", met)


def ndcg_without_unseen_labels(record: Record) -> float:
    """Score the run as if it could never give a label that no training row has.

    The dataset names only the subjects that some record has, so each such label is right for some
    test row. The published systems had to find those among about 200,000 subjects.
    """
    tested = load_output(record, "ndcg-5")
    is_seen = np.array(record.labels["training_support"]) > 0
    scores = only_entries(tested.scores, is_seen[tested.scores.indices])
    return evaluate(tested.labels.present, scores, metrics=["ndcg-5"])["ndcg-5"]
