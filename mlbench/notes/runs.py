"""Notes on planning runs, carrying them out, training a model and writing a command's files."""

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


@note("library-warning", detail=True)
def library_warning(category: str, message: str) -> str:
    return f"Code outside mlbench gave a {category}: {message}"


@note("own-method-warning")
def own_method_warning(category: str, message: str) -> str:
    return f"Its code, or a library that it calls, gave a {category}: {message}"


@note("library-did-not-converge")
def library_did_not_converge() -> str:
    return "A scikit-learn solver stopped before it converged. Give it more iterations."


@note("method-file-changed")
def method_file_changed(file: str) -> str:
    return (
        f"{file} has changed since the method read it, so this run is stale already. If the "
        "method keeps the file's content in memory, run it in a new process."
    )


@note("scores-cut-at-half")
def scores_cut_at_half() -> str:
    return (
        f"The scores lie in [0, 1], so those above 0.5 are the predictions ({option('threshold')})."
    )


@note("no-threshold")
def no_threshold() -> str:
    return (
        f"For the F1 metrics and Hamming loss, give {option('threshold')} or "
        f"{option('predictions')}."
    )


@note("only-best-scores-kept")
def only_best_scores_kept(n_labels: int, top_k: int) -> str:
    return (
        f"With {n_labels:,} labels, a run keeps each row's {top_k} best scores. Metrics that need "
        "every score, such as auc and average-precision, are absent."
    )
