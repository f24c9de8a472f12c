"""Notes on a check against a baseline. A cell is named as in `lrml on yeast`."""

from mlbench._utils.wording import counted, first_few
from mlbench.notes.note import note
from mlbench.notes.reports import listed_briefly
from mlbench.notes.scores import revised_part

# How the two sides differ.


@note("compared-with-predecessor")
def compared_with_predecessor(dataset: str, predecessor: str) -> str:
    return f"{dataset} is compared with the baseline's {predecessor}."


@note("specification-changed")
def specification_changed(method: str, before: str, now: str) -> str:
    return f"{method} was {before}, and is now {now}."


@note("encoder-changed")
def encoder_changed(method: str) -> str:
    return f"The encoder of {method} has other weights than it had in the baseline."


@note("training-data-changed")
def training_data_changed(dataset: str, rows_are_proven: bool) -> str:
    shared = "test rows" if rows_are_proven else "test rows' labels"
    return (
        f"On {dataset}, the {shared} are the baseline's, but the training data is not, so default "
        "tolerances are wider."
    )


@note("scores-rescaled")
def scores_rescaled(dataset: str, n_labels: int, n_before: int) -> str:
    return (
        f"{dataset} has {n_labels} labels, and the baseline {n_before}. The new scores are "
        f"rescaled to {n_before}, so that labels which no test row has move no score."
    )


@note("baseline-revisions-differ")
def baseline_revisions_differ(changes: list[list[str | int]]) -> str:
    """Each change is a method or the protocol, the baseline's revision, and the runs'."""
    parts = [f"{revised_part(str(name))} ({before}, now {now})" for name, before, now in changes]
    return f"The baseline has another revision of {listed_briefly(parts)}, so scores can differ."


@note("versions-changed")
def versions_changed(changes: dict[str, list[str]]) -> str:
    parts = [f"{name} {before} to {now}" for name, (before, now) in changes.items()]
    return f"Versions changed: {first_few(parts)}."


# Tolerances.


@note("tolerances-in-force")
def tolerances_in_force(cell: str, tolerances: dict[str, float]) -> str:
    parts = [f"{amount:.2g} for {metric}" for metric, amount in tolerances.items()]
    return f"For {cell}, the tolerance is {', '.join(parts)}."


@note("settings-tied")
def settings_tied(cell: str) -> str:
    return (
        f"For {cell}, the same code chose other settings that validate as well, so default "
        "tolerances are ten times as wide."
    )


@note("rules-tied")
def rules_tied(cell: str, metrics: list[str]) -> str:
    return (
        f"For {cell}, the same code chose another kind of decision rule for "
        f"{listed_briefly(metrics)}, whose default tolerance is ten times as wide."
    )


@note("tie-not-proven")
def tie_not_proven(cells: list[str]) -> str:
    return (
        f"For {listed_briefly(cells)}, other settings or rules were chosen, through a bug or "
        "another BLAS. To tell which, run the baseline's code here, and check against those runs."
    )


# What could not be checked.


@note("labels-not-compared")
def labels_not_compared(labels: list[str]) -> str:
    return f"These labels had no score to compare: {first_few(labels)}."


@note("left-out-stale")
def left_out_stale(count: int, example: str) -> str:
    return (
        f"Left out {counted(count, 'stale run')}, such as {example}, whose code, encoder, "
        "revision or libraries have changed since. Run them again."
    )


@note("left-out-changed-inputs", detail=True)
def left_out_changed_inputs(runs: list[str]) -> str:
    return (
        f"Left out runs that the baseline does not need, and whose data or files have changed "
        f"since: {first_few(runs)}."
    )


@note("data-absent")
def data_absent(datasets: list[str]) -> str:
    return (
        f"The data of {listed_briefly(datasets)} is not here, so a change in it would go unnoticed."
    )


@note("files-absent")
def files_absent(files: list[str]) -> str:
    return f"A change in these files would go unnoticed, as they are not here: {first_few(files)}."


@note("code-absent")
def code_absent(modules: list[str]) -> str:
    return (
        f"The code of {listed_briefly(modules)} cannot be found from this folder, so a change in "
        "it would go unnoticed."
    )


@note("made-by-another-copy")
def made_by_another_copy(count: int) -> str:
    return (
        f"Another copy of mlbench's source or libraries made {counted(count, 'run')}. To check an "
        "edit to mlbench itself, run into an empty folder."
    )


@note("runs-are-the-baseline")
def runs_are_the_baseline() -> str:
    return "The runs are the baseline's own records: none was made again."


# What an update did.


@note("baseline-accepted")
def baseline_accepted(count: int, folder: str) -> str:
    return f"Accepted {counted(count, 'run')} into {folder}"


@note("baseline-dataset-replaced")
def baseline_dataset_replaced(dataset: str, predecessor: str) -> str:
    return f"{dataset} takes the place of {predecessor}."


@note("baseline-dropped-runs")
def baseline_dropped_runs(count: int, example: str) -> str:
    return (
        f"It no longer checks {counted(count, 'run')} with other seeds or options, such as "
        f"{example}."
    )


@note("baseline-kept-records")
def baseline_kept_records(count: int, example: str) -> str:
    return (
        f"Left {counted(count, 'earlier record')} in place that the baseline no longer needs, such "
        f"as {example}."
    )


@note("baseline-still-expects")
def baseline_still_expects(cells: list[str]) -> str:
    return f"It still expects {listed_briefly(cells)}. Delete their records to drop them."
