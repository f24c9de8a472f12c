"""Accuracy and time beside other libraries: one fit against one fit, and search against search."""

import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.preprocessing import normalize

import mlbench
from benchmarks import peer_methods
from benchmarks.measure import Result, duration
from benchmarks.whole_runs import LARGE
from mlbench._utils.files.writing import write_file
from mlbench.data.dataset import Dataset
from mlbench.methods.registry import Method
from mlbench.methods.spec import MethodSpec, parse_methods
from mlbench.reports.figures.sketch import Sketch
from mlbench.reports.figures.style import our_style, save_figure
from mlbench.reports.figures.time_plot import plot_points
from mlbench.training.options import ProtocolOptions
from mlbench.training.outputs import output_of
from mlbench.training.protocol import train
from mlbench.training.splits import training_part

OUT = Path("results/peers")
METRICS = ("top-3", "micro-f1")
_EITHER_WAY = {
    "scikit-learn logistic": peer_methods.Logistic,
    "scikit-multilearn": peer_methods.Multilearn,
    "napkinXC": peer_methods.NapkinXC,
}
PEERS = {
    "fit": {
        "scikit-learn Ridge": peer_methods.PlainRidge,
        "LibMultiLabel": peer_methods.LibMultiLabel,
        **_EITHER_WAY,
    },
    "search": {
        "scikit-learn RidgeCV": peer_methods.LeaveOneOutRidge,
        "LibMultiLabel": peer_methods.LibMultiLabelWithIntercept,
        **_EITHER_WAY,
    },
}
# Each peer's single fit meets the configuration that is most like it, with the peer's default
# penalty, given here as n·C for n training rows. LIBLINEAR stops early, so the hinge has the
# tolerance of our searches.
OUR_FITS = {
    "ml-fro": ("ml-fro", 1.0),
    "ml-fro hinge": ("ml-fro:loss=squared-hinge,tol=0.0001", 0.5),
    "ml-fro logistic": ("ml-fro:loss=logistic", 0.5),
    "ml-fro logistic, weak penalty": ("ml-fro:loss=logistic", 0.05),
}
RIVAL_FITS = {
    "scikit-learn Ridge": "ml-fro",
    "LibMultiLabel": "ml-fro hinge",
    "scikit-learn logistic": "ml-fro logistic",
    "scikit-multilearn": "ml-fro logistic",
    "napkinXC": "ml-fro logistic, weak penalty",
}
OUR_SEARCH = "kernel-ridge"
SEARCHED = ("bibtex", "corel5k-mulan", "delicious")


@dataclass(frozen=True)
class Measured:
    """`seconds` run from the training rows to the test rows' scores."""

    dataset: str
    kind: str
    name: str
    seconds: float
    scores: dict[str, float]

    def __str__(self) -> str:
        scores = " / ".join(f"{100 * self.scores[metric]:.1f}" for metric in METRICS)
        return f"{self.name}: {scores}, {duration(self.seconds)}"

    def lead(self, peer: "Measured") -> float:
        return min(self.scores[metric] - peer.scores[metric] for metric in METRICS)


def measure(data: Dataset, kind: str, spec: MethodSpec) -> Measured:
    """Everyone gets rows of unit length, and everyone's search is the `tuned` protocol's.

    A fit, or a library's own search, keeps its own rule for predicting labels.
    """
    X, X_test = normalize(data.X_train), normalize(data.X_test)
    training = training_part(Dataset.from_arrays(X, data.Y_train))
    searched = kind == "search" and spec.search_space()
    times: list[float] = []
    while len(times) < 3 and sum(times) < 4:
        started, rule = time.perf_counter(), None
        with warnings.catch_warnings(action="ignore"):
            if searched:
                trained = train(spec, training, ProtocolOptions(scale="none", threshold="global"))
                model, rule = trained.model, trained.rules["micro-f1"]
            else:
                model = spec.method.build(spec.fixed).fit(X, data.Y_train)
            output = output_of(model, X_test, data.labels[1])
        times.append(time.perf_counter() - started)
    predicted = rule.predict(output) if rule else output.native
    scores = mlbench.evaluate(data.Y_test, output.scores, predicted, metrics=METRICS)
    found = Measured(data.name, kind, spec.name, median(times), dict(scores))
    print(f"{data.name}, {kind}, {found}", file=sys.stderr)
    return found


def _ours(data: Dataset, kind: str) -> list[MethodSpec]:
    if kind == "search":
        return parse_methods([OUR_SEARCH])
    return [
        replace(parse_methods([text], [f"C={weight / len(data.Y_train)}"])[0], name=name)
        for name, (text, weight) in OUR_FITS.items()
    ]


def verdict(peer: Measured, ours: list[Measured]) -> Result:
    """Set a peer against the configuration that was named for it beforehand."""
    name = OUR_SEARCH if peer.kind == "search" else RIVAL_FITS[peer.name]
    (own,) = (measured for measured in ours if measured.name == name)
    is_quicker = own.seconds < peer.seconds
    if peer.kind == "fit":
        target, met = "as accurate, quicker", own.lead(peer) >= 0 and is_quicker
    elif peer.name == "LibMultiLabel":
        target = "more accurate, in half the time"
        met = own.lead(peer) > 0 and 2 * own.seconds <= peer.seconds
    else:
        target, met = "more accurate", own.lead(peer) > 0
    work, ratio = f"{peer.dataset}, {peer.kind}", f"{own.seconds / peer.seconds:.2f}× its time"
    return Result(work, str(own), str(peer), ratio, target, met)


def beside_peers(kind: str) -> Iterator[Result]:
    for slow_to_import in ("libmultilabel.linear", "napkinxc.models", "skmultilearn.base"):
        import_module(slow_to_import)
    # The first parallel fit would otherwise pay for starting the pool.
    peer_methods.Logistic().fit(np.eye(4), np.eye(4))
    # Nor should ours pay for compiling.
    first = mlbench.load_dataset("bibtex")
    for spec in _ours(first, kind):
        spec.method.build(spec.fixed).fit(normalize(first.X_train), first.Y_train)
    everything: list[Measured] = []
    for name in SEARCHED if kind == "search" else LARGE:
        data = mlbench.load_dataset(name)
        ours = [measure(data, kind, spec) for spec in _ours(data, kind)]
        theirs = [
            measure(data, kind, MethodSpec(peer, peer, Method(estimator, peer, 1), {}))
            for peer, estimator in PEERS[kind].items()
        ]
        everything += ours + theirs
        yield from (verdict(peer, ours) for peer in theirs)
    table = pd.json_normalize(list(map(asdict, everything)))
    table.columns = table.columns.str.removeprefix("scores.")
    write_file(OUT / f"{kind}.csv", table.to_csv(index=False, float_format="%.4f"))
    save_figure(draw(table), OUT / f"{kind}.svg")


def draw(table: pd.DataFrame, width: float = 4.2, gap: float = 0.25) -> Figure:
    """A row of plots for each dataset, and a column for each metric."""
    with our_style():
        sketch, top = Sketch(), 0.0
        for dataset, rows in table.groupby("dataset"):
            for column, metric in enumerate(METRICS):
                sketch.origin = column * (width + gap), top
                points = {row["name"]: (row["seconds"], row[metric]) for _, row in rows.iterrows()}
                title = f"{metric} on {dataset}"
                end = plot_points(sketch, points, title, True, width, "wall seconds")
            top += end - gap / 2
        sketch.origin, whole = (0, top), 2 * width + gap
        end = sketch.paragraph(whole, 0, "Filled: nothing is both quicker and better.")
        return sketch.finish(whole, top + end)
