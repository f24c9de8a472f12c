"""Notes on carrying runs out, and on their records."""

from mlbench.notes.note import note


@note("library-warning", detail=True)
def library_warning(category: str, message: str) -> str:
    return f"Code outside mlbench gave a {category}: {message}"


@note("library-did-not-converge")
def library_did_not_converge() -> str:
    return "A scikit-learn solver stopped before it converged. Give it more iterations."
