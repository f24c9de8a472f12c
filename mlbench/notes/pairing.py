"""Notes from pairing another tool's scores or predictions, the `file`, with the true labels."""

from mlbench._utils.wording import counted, first_few, option
from mlbench.notes.note import note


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


@note("labels-without-column")
def labels_without_column(file: str, labels: list[str]) -> str:
    return f"{file}: it has no column for {first_few(labels)}, which count as never found."


@note("truth-names-no-rows")
def truth_names_no_rows(file: str) -> str:
    return f"{file}: the truth names no rows, so they were taken in order."


@note("rows-only-numbered")
def rows_only_numbered(file: str) -> str:
    return f"{file}: it only numbers its rows, so they were taken in order."


@note("rows-reordered")
def rows_reordered(file: str, by: str) -> str:
    return (
        f"{file}: its rows were put in the truth's order, by {by}. If they were in it already, "
        f"give {option('by-order', 'rows')}."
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


@note("run-not-of-dataset")
def run_not_of_dataset(dataset: str) -> str:
    return (
        f"This run was stored for {dataset}'s labels alone. To compare it with mlbench's own runs "
        "on that data, give the flags that `run` needs for its other columns."
    )
