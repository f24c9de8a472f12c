"""A whole run of the stack on tib-sid, from raw text, beside one fit of PECOS."""

import os
from collections.abc import Iterator
from unittest.mock import patch

from benchmarks.label_tree import pecos_fit_seconds
from benchmarks.measure import Result, within
from benchmarks.whole_runs import run
from mlbench import load_dataset

# The best published system, which uses language models, has an nDCG@5 of 0.602.
LEAST_SCORES = (("top-1", 0.55), ("ndcg-5", 0.52), ("ndcg-5", 0.61))
MOST_TIME, MOST_GIB = 15, 6


def stack_tib_sid() -> Iterator[Result]:
    """Both have one thread. PECOS is given its features, and the run makes its own."""
    load_dataset("tib-sid")  # so that the run need not fetch it
    pecos_seconds = pecos_fit_seconds("tib-sid")
    with patch.dict(os.environ, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1"):
        whole = run("stack", "tib-sid")
    seconds, peak = whole.seconds, whole.peak

    yield within("A whole stack run on tib-sid", seconds, "PECOS's fit", pecos_seconds, MOST_TIME)
    yield Result("Its memory", f"{peak:.2f} GiB", "", "", f"under {MOST_GIB} GiB", peak < MOST_GIB)
    for metric, least in LEAST_SCORES:
        score = whole.record.metrics[metric]
        yield Result(f"Its {metric}", f"{score:.4f}", "", "", f"{least} at least", score >= least)
