"""The stack on the suite `hierarchical`, beside the published scores of C-HMCNN."""

import math
from collections.abc import Iterator

from benchmarks.measure import Result, duration
from benchmarks.whole_runs import run

# The AU(PRC) that Giunchiglia and Lukasiewicz (2020) report for the same test rows and labels.
C_HMCNN = {
    "cellcycle-fun": 0.255,
    "cellcycle-go": 0.413,
    "diatoms": 0.758,
    "enron-hmc": 0.756,
    "imclef07a": 0.956,
}


def beside_c_hmcnn() -> Iterator[Result]:
    """Their AU(PRC) is our micro-average-precision. A run that fails misses its target."""
    for dataset, theirs in C_HMCNN.items():
        stack = run("stack", dataset)
        ours = stack.record.metrics.get("micro-average-precision", math.nan)
        yield Result(
            work=f"AU(PRC) of stack, {dataset}",
            ours=f"{ours:.4f} ({duration(stack.seconds)}, {stack.peak:.2f} GiB)",
            peer=f"C-HMCNN, as published: {theirs:.3f}",
            ratio=f"{100 * (ours - theirs):+.2f} points",
            target="above it",
            met=ours > theirs,
        )
