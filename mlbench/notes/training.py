"""Notes on training and on a trained model."""

from mlbench._utils.wording import counted
from mlbench.notes.note import note

# From a fit or a search.


@note("did-not-converge")
def did_not_converge(estimator: str, iterations: int, has_max_iter: bool) -> str:
    remedy = "Raise max_iter or tol" if has_max_iter else "Strengthen the penalty"
    return (
        f"{estimator} did not converge in {iterations} iterations. {remedy}, or scale the features."
    )


@note("edge-of-grid")
def edge_of_grid(setting: str, value: str) -> str:
    return f"The best {setting}, {value}, is on the edge of its grid; a better one may lie beyond."


@note("precision-out-of-reach")
def precision_out_of_reach(asked: float, reachable: float) -> str:
    return (
        f"No threshold gives a precision of {asked:g} on held-out rows, so nothing would be "
        f"tagged. The most that these rows can vouch for is {reachable:g}."
    )


@note("fitted-per-label")
def fitted_per_label() -> str:
    return "It takes one label at a time, so a copy was fitted to each."


@note("member-left-out")
def member_left_out(member: str, reason: str) -> str:
    return f"The stack left out {member}. {reason}"


@note("search-cut")
def search_cut(n_candidates: int, n_folds: int) -> str:
    folds = f", and the best was validated on {counted(n_folds, 'fold')}" if n_folds else ""
    return f"The budget cut the search short. It tried {counted(n_candidates, 'candidate')}{folds}."


@note("member-searches-cut")
def member_searches_cut(members: list[str]) -> str:
    return f"The budget cut short the stack's search for {', '.join(members)}."


@note("final-fit-cut")
def final_fit_cut(n_fitted: int, n_rows: int) -> str:
    return (
        f"The budget ran out during the final fit, so the model is the search's best, which learnt "
        f"from {n_fitted:,} of the {n_rows:,} training rows."
    )


@note("over-budget")
def over_budget(share: float) -> str:
    return f"A fit was slower than expected, so training took {share:.0%} more than its budget."


@note("mix-left-out")
def mix_left_out(possible: list[float], reason: str) -> str:
    alone = {0: "TF-IDF", 1: "the encoder's vectors"}
    parts = " or ".join(f"{alone[mix]} alone" for mix in alone if mix in possible)
    return f"It could take only {parts}. {reason}"


@note("worker-has-other-code")
def worker_has_other_code(modules: list[str]) -> str:
    return (
        f"The worker imported {', '.join(modules)} afresh, and got other code than is in memory. "
        "Reload the modules, or run in-process to use those in memory."
    )


# From a trained model.


@note("rows-were-learnt")
def rows_were_learnt(n_learnt: int, n_rows: int) -> str:
    return (
        f"The model learnt from {n_learnt:,} of these {n_rows:,} rows, so it does better on "
        "them than it will on new rows. Do not score it on them."
    )


# A record's safeguards. Runs are ranked together only if their codes and fields agree.


@note("declared-independent")
def declared_independent() -> str:
    return "The user declared the rows independent, so splits may part equal rows."


@note("copies-of-test-rows-left-out")
def copies_of_test_rows_left_out(n_rows: int) -> str:
    return f"Training left out {counted(n_rows, 'row')} that a test row repeats."


@note("copies-kept-together")
def copies_kept_together(n_rows: int, search_only: bool) -> str:
    splits = "The search's splits" if search_only else "Splits"
    return f"{splits} kept {counted(n_rows, 'repeated row')} with the original."
