"""Notes from a method's fit, and from pairing scores with the true labels."""

from mlbench._utils.wording import counted, first_few, option
from mlbench.notes.note import note

# From a fit.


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


# From pairing a matrix of scores or predictions with the truth. `file` names that matrix.


@note("absent-scores-rank-last")
def absent_scores_rank_last(file: str) -> str:
    return (
        f"{file}: it is sparse, so the entries that it lacks rank below its negative ones. If they "
        "stand for 0, give it dense."
    )


@note("labels-added-to-truth")
def labels_added_to_truth(file: str, labels: list[str]) -> str:
    return (
        f"{file}: the truth has no row with {first_few(labels)}, so "
        f"{counted(len(labels), 'label')} with no positives joined it."
    )


@note("truth-names-no-rows")
def truth_names_no_rows(file: str) -> str:
    return f"{file}: the truth names no rows, so they were taken in order."


@note("rows-only-numbered")
def rows_only_numbered(file: str) -> str:
    return f"{file}: one side only numbers its rows, so they were taken in order."


@note("rows-reordered")
def rows_reordered(file: str) -> str:
    return (
        f"{file}: its rows were put in the truth's order, by their names. If they were in it "
        f"already, give {option('by-order', 'rows')}."
    )


@note("truth-names-no-labels")
def truth_names_no_labels(file: str, columns: list[str]) -> str:
    return (
        f"{file}: the truth names no labels, so they were taken to be {first_few(columns)}, in "
        "that order."
    )


@note("columns-paired-without-affix")
def columns_paired_without_affix(file: str, column: str, label: str) -> str:
    return f"{file}: '{column}' was taken for '{label}', and so on."


@note("columns-paired-in-order")
def columns_paired_in_order(file: str, labels: list[str]) -> str:
    return f"{file}: its columns were taken in order, for {first_few(labels)}."
