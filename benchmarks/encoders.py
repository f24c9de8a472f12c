"""Pretrained encoders: their speed, and what they gain on the seven raw texts."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from statistics import fmean
from unittest.mock import patch

import numpy as np

import mlbench
from benchmarks.measure import Result, duration, faster, seconds
from benchmarks.whole_runs import RECORDS
from mlbench.runs.records.record import Record
from mlbench.solvers.pretrained import devices, network
from mlbench.solvers.pretrained.encoder import Encoder

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# Training rows of the first were used to design fine-tuning and the stack.
DESIGNED_ON = "goemotions", "nlupp-banking", "valueeval23"
OTHERS = "caves", "hoc", "reuters-21578", "xed-en"
METRICS = "micro-f1", "macro-f1"
N_ENCODED = 1000


def encoding() -> Iterator[Result]:
    """Tweets, and short questions. Few are too long, which the peer would merely cut."""
    from sentence_transformers import SentenceTransformer

    peer = SentenceTransformer(MODEL, device="cpu")
    folder = Encoder.find(MODEL).folder()
    networks = {"bfloat16": network.TextNetwork(folder, MODEL)}
    with patch.object(devices, "has_quick_bfloat16", lambda _: False):
        networks["single precision"] = network.TextNetwork(folder, MODEL)
    if not networks["bfloat16"].uses_bfloat16:
        del networks["bfloat16"]

    for dataset in ("caves", "goemotions"):
        texts = mlbench.load_dataset(dataset).tables[0].texts[:N_ENCODED, 0].tolist()
        exact = peer.encode(texts)
        # They take turns, since a shared machine's speed drifts.
        calls = [peer.encode, *(ours.embed for ours in networks.values())]
        rounds = [[seconds(partial(call, texts), 1) for call in calls] for _ in range(5)]
        theirs, *our_times = np.median(rounds, axis=0)
        for (precision, ours), spent in zip(networks.items(), our_times, strict=True):
            work = f"Encoding {N_ENCODED} texts of {dataset}, {precision}"
            factor = 3 if precision == "bfloat16" else 1.2
            yield faster(work, spent, "sentence-transformers", theirs, factor)
            is_whole = np.bincount(ours.windows(texts).owners) == 1
            cosine = (ours.embed(texts) * exact).sum(axis=1)[is_whole].min()
            yield Result("Their least cosine", f"{cosine:.5f}", "", "", ".999", cosine >= 0.999)


def second_method() -> Iterator[Result]:
    """Two methods in turn, with an empty cache. The texts that the network is given are counted."""
    data = mlbench.load_dataset("nlupp-banking")
    counts = []
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, MLBENCH_DATA=folder):
        for method in ("kernel-ridge", "ml-knn"):
            embed = network.TextNetwork.embed
            with patch.object(network.TextNetwork, "embed", autospec=True) as spy:
                spy.side_effect = embed
                mlbench.run(f"{method}:encoder={MODEL}", data, in_process=True, progress=False)
            counts.append(sum(len(call.args[1]) for call in spy.call_args_list))
    first, second = counts
    work = "Texts encoded for a second method, nlupp-banking"
    yield Result(work, str(second), f"for the first: {first}", "", "none", first > 0 == second)


def stack() -> Iterator[Result]:
    """It takes over an hour, so finished runs in results/runs are not repeated."""
    gains: dict[str, dict[str, float]] = {metric: {} for metric in METRICS}
    for dataset in (*DESIGNED_ON, *OTHERS):
        plain, encoded = _record("stack", dataset), _record(f"stack:encoder={MODEL}", dataset)
        times = " and ".join(duration(run.cpu_seconds or 0) for run in (encoded, plain))
        print(f"{dataset}: {times} with the encoder and without", file=sys.stderr)
        for metric in METRICS:
            ours, theirs = encoded.metrics[metric], plain.metrics[metric]
            gain = gains[metric][dataset] = 100 * (ours - theirs)
            cells = f"{ours:.3f}", f"without: {theirs:.3f}", f"{gain:+.1f} points"
            yield Result(f"{metric} of stack, {dataset}", *cells, "-0.5 at least", gain > -0.5)
        if dataset == "goemotions":
            ours = encoded.metrics["macro-f1"]
            cells = (
                f"{ours:.3f}",
                "BERT, as published: 0.503",
                f"{100 * (ours - 0.503):+.1f} points",
            )
            yield Result("macro-f1 beside BERT, goemotions", *cells, "0.52", ours >= 0.52)

    for metric, by_dataset in gains.items():
        mean, apart = fmean(by_dataset.values()), fmean(by_dataset[name] for name in OTHERS)
        cells = f"{mean:+.1f} points", f"outside its design: {apart:+.1f}", ""
        yield Result(f"Mean gain in {metric}", *cells, "2.5 points", mean >= 2.5)


def _record(method: str, dataset: str) -> Record:
    started = time.perf_counter()
    (record,) = mlbench.run(method, dataset, out=RECORDS).records
    if record.status != "ok":
        sys.exit(
            f"{record.label} ended after {time.perf_counter() - started:.0f} s: {record.error}"
        )
    return record
