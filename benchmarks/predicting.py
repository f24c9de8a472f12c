"""Tagging raw text with a saved model: its time beside scikit-learn's, and its memory."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

import joblib
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union

import mlbench
from benchmarks.measure import Result, run_python, seconds, within
from mlbench.preprocessing.text import MAX_TERMS

_PEERS_SCRIPT = """
import joblib, numpy, pandas
pipeline, labels = joblib.load("peer.joblib")
chosen = pipeline.predict(pandas.read_csv("rows.csv", na_filter=False)["text"]) > 0.3
tags = [";".join(labels[row]) for row in chosen]
pandas.DataFrame({"tags": tags}).to_csv("theirs.csv")
"""
_WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": pd.DataFrame.to_parquet,
    "txt": lambda frame, path: path.write_text("\n".join(frame["text"]), encoding="utf-8"),
}


@contextmanager
def _with_a_model(name: str) -> Iterator[tuple[mlbench.Dataset, pd.DataFrame]]:
    """Work in a folder that has a linear model of one text, and yield that text's rows."""
    whole = mlbench.load_dataset(name)
    frame = pd.DataFrame({"text": list(map(" ".join, whole.tables[0].beside["texts"]))})
    labels = pd.DataFrame(whole.Y_train, columns=whole.label_names).add_prefix("is ")
    table = frame.join(labels)
    data = mlbench.load_dataset(table, test=table[:100], labels="prefix:is ", text="text")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        mlbench.run("ml-fro:C=0.0001", data, out="runs", save_models=True, progress=False)
        yield data, frame


def speed() -> Iterator[Result]:
    for name in ("goemotions", "reuters-21578"):
        with _with_a_model(name) as (data, frame):
            vectorisers = (
                TfidfVectorizer(
                    analyzer=analyzer, ngram_range=sizes, max_features=MAX_TERMS, sublinear_tf=True
                )
                for analyzer, sizes in (("word", (1, 2)), ("char_wb", (2, 4)))
            )
            peer = make_pipeline(make_union(*vectorisers), Ridge(solver="lsqr", max_iter=5))
            peer.fit(frame["text"], data.Y_train)
            model, texts = mlbench.load_model("runs"), frame["text"].tolist()
            for rows, repeats in ((len(texts), 3), (100, 21), (1, 51)):
                ours, theirs = (
                    seconds(partial(each.predict, texts[:rows]), repeats) for each in (model, peer)
                )
                yield within(f"Model.predict, {rows:,} of {name}", ours, "Pipeline", theirs, 1.3)
            joblib.dump((peer, pd.Series(data.label_names).to_numpy()), "peer.joblib")
            frame.to_csv("rows.csv", index=False)
            command = "-m", "mlbench", "predict", "runs", "rows.csv", "--out=ours.csv"
            ours = seconds(partial(run_python, *command))
            theirs = seconds(partial(run_python, "-c", _PEERS_SCRIPT))
            yield within(
                f"mlbench predict, {len(texts):,} of {name}", ours, "a script", theirs, 1.3
            )


def memory() -> Iterator[Result]:
    with _with_a_model("goemotions") as (_, frame):
        for kind, flags in (*((kind, ()) for kind in _WRITERS), ("csv", ("--probabilities",))):
            peaks, path = [], Path(f"rows.{kind}")
            for copies in (1, 10):
                # Numbered, so that no format can store a text once for all its copies.
                rows = pd.concat([frame + f" {at}" for at in range(copies)], ignore_index=True)
                _WRITERS[kind](rows, path)
                command = "-m", "mlbench", "predict", "runs", str(path), "--out=tags.csv", *flags
                peaks.append(run_python(*command))
            yield Result(
                f"{' '.join(['mlbench predict', *flags])}, {10 * len(frame):,} rows of {kind}",
                f"{peaks[1]:.2f} GiB",
                f"a tenth of them: {peaks[0]:.2f} GiB",
                f"{peaks[1] / peaks[0]:.2f}×",
                "1.5× at most",
                peaks[1] <= 1.5 * peaks[0],
            )
