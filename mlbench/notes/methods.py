"""Notes from a method's fit."""

from mlbench._utils.wording import counted
from mlbench.notes.note import note


@note("seed-replaced", detail=True)
def seed_replaced(seed: int) -> str:
    return f"The estimator refuses random_state=0, so it got {seed} in its place."


@note("rank-above-labels")
def rank_above_labels(parameter: str, value: int, n_labels: int) -> str:
    return (
        f"{parameter}={value} is more than the {counted(n_labels, 'label')}, so it restricts "
        "nothing."
    )


@note("separable-without-penalty")
def separable_without_penalty(n_labels: int, loss: str) -> str:
    return (
        f"The training rows are separable for {counted(n_labels, 'label')}, where the {loss} loss "
        "has no single minimum, so the fit stopped once it separated them. A penalty, as in "
        "ml-fro, avoids that."
    )


@note("lrml-unbounded")
def lrml_unbounded(loss: str) -> str:
    return (
        f"With the {loss} loss, nothing bounds the first theta directions, and they seem to have "
        "grown to separate the training rows. That can overfit badly. Add ridge=tune, or a small "
        "ridge."
    )


@note("lrml-few-rows")
def lrml_few_rows(rows_per_feature: int) -> str:
    return (
        f"There are under {rows_per_feature} training rows for each feature, and nothing bounds "
        "the first theta directions, so they are likely to overfit whatever C is. "
        "lrml:ridge=tune bounds them."
    )
