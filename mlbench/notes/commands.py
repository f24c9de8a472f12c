"""Notes from planning runs, training a model and writing a command's files."""

from mlbench._utils.wording import counted, first_few, option
from mlbench.notes.note import note


@note("run-needs-more-memory")
def run_needs_more_memory(cause: str) -> str:
    return cause


@note("models-not-saved")
def models_not_saved(methods: list[str]) -> str:
    return (
        f"No model is saved for {first_few(methods)}. Only methods that follow mlbench's "
        "estimator contract can be saved without pickle."
    )


@note("record-damaged")
def record_damaged(problem: str) -> str:
    return f"Found the damaged record {problem}"


@note("files-left-out")
def files_left_out(problems: list[str]) -> str:
    return f"Left out {counted(len(problems), 'file')}: {problems[0]}"


@note("folds-unused")
def folds_unused(dataset: str) -> str:
    return (
        f"The test rows of {dataset} score the model, so {option('folds')} applies only with "
        f"{option('fit-test', True)}."
    )


@note("comparisons-not-written")
def comparisons_not_written() -> str:
    return "The tables and figures need the whole experiment, so none is written."


@note("figure-not-drawn")
def figure_not_drawn(cause: str) -> str:
    return f"No diagram was drawn. {cause}"
