"""Notes on carrying runs out, and on their records."""

from mlbench._utils.wording import option
from mlbench.notes.note import note


@note("library-warning", detail=True)
def library_warning(category: str, message: str) -> str:
    return f"Code outside mlbench gave a {category}: {message}"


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
