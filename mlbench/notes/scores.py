"""Notes on which scores are compared, and on those that were left out."""

from typing import Any

from mlbench._utils.wording import counted, dialect, first_few, listed, option
from mlbench.notes.note import Note, note
from mlbench.notes.reports import listed_briefly

# A list of whole clauses, and not of names, is cut after this many.
_MOST_CLAUSES = 2


def _first_clauses(clauses: list[str]) -> str:
    shown = "; ".join(clauses[:_MOST_CLAUSES])
    n_more = len(clauses) - _MOST_CLAUSES
    return f"{shown}; and {n_more} more" if n_more > 0 else shown


def revised_part(name: str) -> str:
    """Name what has a revision, which is a method, or the protocol, scaling or encoding."""
    steps = {"protocol": "the protocol", "scaling": "the scaling", "encoder": "the text encoding"}
    return steps.get(name, name)


# How a score table was read. `table` is the name of its file or DataFrame.


@note("table-text-skipped", detail=True)
def table_text_skipped(table: str, where: str, line: int) -> str:
    return f"{table}: the text {where} the table, from line {line}, was passed over."


@note("table-columns-unused")
def table_columns_unused(table: str, columns: list[str]) -> str:
    return f"{table}: these columns were not used: {first_few(columns)}."


@note("table-deviation-columns", detail=True)
def table_deviation_columns(table: str, columns: list[str]) -> str:
    return f"{table}: these columns were taken for deviations: {first_few(columns)}."


@note("table-summaries-left-out")
def table_summaries_left_out(table: str, names: list[str]) -> str:
    return (
        f"{table}: these were left out, as summaries: {first_few(names)}. To keep one, name it "
        f"with {option('method', keyword='methods')} or {option('dataset', keyword='datasets')}."
    )


@note("table-summaries-kept")
def table_summaries_kept(table: str, names: list[str]) -> str:
    return (
        f"{table}: these are compared like any other: {first_few(names)}. If one is a summary, "
        f"drop it, or choose the rest with {option('method', keyword='methods')} and "
        f"{option('dataset', keyword='datasets')}."
    )


@note("table-rows-not-tests")
def table_rows_not_tests(table: str, names: list[str]) -> str:
    return f"{table}: these rows were left out, since they are no test scores: {first_few(names)}."


@note("table-repeats-averaged", detail=True)
def table_repeats_averaged(table: str, columns: list[str]) -> str:
    return f"{table}: its scores were averaged over {listed(columns)}."


@note("table-metric-guessed")
def table_metric_guessed(table: str, metric: str, clue: str) -> str:
    return f"{table}: its scores were taken for {metric}, from '{clue}'."


@note("table-rows-are-methods")
def table_rows_are_methods(table: str) -> str:
    return f"{table}: its rows were taken for methods, and its columns for datasets."


@note("table-orientation-assumed")
def table_orientation_assumed(table: str, dataset: str, method: str) -> str:
    return (
        f"{table}: '{dataset}' was taken for a dataset, and '{method}' for a method. If it is the "
        f"other way round, give {option('transpose', True)}."
    )


@note("table-not-transposed")
def table_not_transposed(table: str) -> str:
    return f"{table}: it was not transposed, since its header says that the rows are datasets."


@note("table-keys-assumed")
def table_keys_assumed(table: str, keys: list[str]) -> str:
    return (
        f"{table}: its keys were read as {', then '.join(keys)}. {option('transpose', True)} "
        "exchanges the datasets and the methods."
    )


@note("table-numbered-columns")
def table_numbered_columns(table: str) -> str:
    role = option("role", f"{table}:method=NAME", keyword="roles", quote=" " in table)
    return (
        f"{table}: its numbered columns were taken for methods. If they are repeats of one method, "
        f"give {role}."
    )


@note("table-brackets-unused")
def table_brackets_unused(table: str) -> str:
    return f"{table}: its numbers in brackets were not used. Write a deviation as 0.81 ± 0.02."


@note("table-percentages-divided", detail=True)
def table_percentages_divided(table: str) -> str:
    return f"{table}: its percentages were divided by 100."


@note("table-folds-missing")
def table_folds_missing(table: str, cells: list[str]) -> str:
    return f"{table}: these lack some folds, so they have no score: {first_few(cells)}."


@note("table-times-ambiguous")
def table_times_ambiguous(table: str, columns: list[str]) -> str:
    return (
        f"{table}: it has several columns of times ({first_few(columns)}), so none is taken for a "
        "method's time. Name that one 'seconds'."
    )


@note("percentages-seem-mixed")
def percentages_seem_mixed(place: str, metric: str, large: str, small: str, table: str) -> str:
    """`large` and `small` are as in `81 for A on yeast`. `table` is empty unless it is a file."""
    remedy = "Mend them."
    if table:
        remedy = f"Mend them, or give {option('percent', table)} if it has only percentages."
    return (
        f"{place}: {metric} is {large}, but {small}. Percentages seem to be mixed with fractions. "
        f"{remedy}"
    )


# Score tables beside runs.


@note("datasets-matched-by-case", detail=True)
def datasets_matched_by_case(spellings: dict[str, str]) -> str:
    pairs = [f"{other} for {usual}" for other, usual in spellings.items()]
    return f"Datasets were matched whatever their case: {first_few(pairs)}."


@note("tables-beside-runs")
def tables_beside_runs() -> str:
    return "Nothing checks that the tables' scores were measured on the runs' splits and features."


@note("table-convention-assumed")
def table_convention_assumed(metric: str, convention: str) -> str:
    return f"The tables' {metric} was taken to be {convention}."


@note("conventions-differ")
def conventions_differ(
    metric: str, datasets: list[str], conventions: list[str], example: str, are_stored: bool
) -> str:
    """`conventions` are metrics such as `example-f1:mulan`, which the runs have if `are_stored`."""
    flags = " or ".join(option("metric", name) for name in conventions)
    remedy = f"give {flags}" if are_stored else f"run the methods again, and compare, with {flags}"
    evidence = f": {example}" if example else ""
    return (
        f"On {listed_briefly(datasets)}, {metric} depends on conventions{evidence}. If the table "
        f"follows another tool's, {remedy}."
    )


# Runs that were left out. `count` is their number, and `names` says what they were.


def _left_out(count: int, reason: str, names: list[str], remedy: str) -> str:
    return f"Left out {counted(count, 'run')} {reason} ({first_few(names)}). {remedy}."


def _pooling(what: str) -> str:
    return f"{option('pool', what)} includes them"


@note("left-out-generated")
def left_out_generated(count: int, names: list[str]) -> str:
    return _left_out(count, "on generated data", names, _pooling("generated"))


@note("left-out-earlier-content")
def left_out_earlier_content(count: int, names: list[str]) -> str:
    remedy = f"Run them again, or {_pooling('content')}"
    return _left_out(count, "on earlier content of their dataset", names, remedy)


@note("left-out-other-splits")
def left_out_other_splits(count: int, names: list[str]) -> str:
    reason = "whose splits differ from the newest run's"
    return _left_out(count, reason, names, "Compare them apart")


@note("left-out-other-safeguards")
def left_out_other_safeguards(count: int, names: list[str]) -> str:
    reason = "whose safeguards against leaks differ from the newest run's"
    return _left_out(count, reason, names, "Run them again with its options")


@note("left-out-other-protocol")
def left_out_other_protocol(count: int, names: list[str]) -> str:
    remedy = f"{option('protocol')} chooses one, and {_pooling('protocols')}"
    return _left_out(count, "under another protocol", names, remedy)


@note("left-out-other-options")
def left_out_other_options(count: int, names: list[str]) -> str:
    reason = "with other options than the rest of their dataset"
    return _left_out(count, reason, names, _pooling("protocols"))


@note("left-out-name-taken")
def left_out_name_taken(count: int, names: list[str]) -> str:
    reason = "whose name a newer run of another kind has taken"
    return _left_out(count, reason, names, _pooling("protocols"))


@note("left-out-unfinished-seeds")
def left_out_unfinished_seeds(count: int, names: list[str]) -> str:
    return _left_out(count, "of seeds that lack some folds", names, "Run them again")


@note("left-out-other-conditions")
def left_out_other_conditions(count: int, levels: list[str]) -> str:
    condition = levels[0].partition("=")[0]
    drawing = "mlbench.curve" if dialect() == "python" else option("curve", condition)
    return (
        f"Left out {counted(count, 'run')} with {listed_briefly(levels)}, since a dataset counts "
        f"once. {option('condition', levels[0])} chooses one, and {drawing} draws them."
    )


# The user's runs beside the published ones.


@note("reference-other-rows")
def reference_other_rows(datasets: list[str]) -> str:
    return (
        f"On {listed_briefly(datasets)}, your runs and the published ones have different rows or "
        "splits. To compare there, run the other methods yourself."
    )


@note("reference-other-options")
def reference_other_options(methods: list[str], datasets: list[str], command: str) -> str:
    opening = f"To give {listed_briefly(methods)} the reference's splits and options"
    if dialect() == "yaml":
        return f"{opening}, leave the folds, the seeds and the protocol's keys at their defaults."
    if dialect() == "python":
        return f"{opening}, run: mlbench.run(..., {datasets}), with the default options"
    return f"{opening}, run: {command}"


@note("reference-nothing-shared")
def reference_nothing_shared(methods: list[str]) -> str:
    return (
        f"No dataset has runs of all of {listed_briefly(methods)}. To rank one, give only its runs."
    )


@note("reference-narrowed")
def reference_narrowed(n_datasets: int, methods: list[str], seeds_too: bool) -> str:
    seeds = ", and the seeds," if seeds_too else ""
    return (
        f"The table has only the {counted(n_datasets, 'dataset')}{seeds} that the reference "
        f"shares with {listed_briefly(methods)}."
    )


@note("reference-rivals-added")
def reference_rivals_added(method: str) -> str:
    return (
        f"{method} is the only method here, so it stands beside the published runs of the LRML "
        f"paper's methods. {option('method', method, keyword='methods')} shows it alone."
    )


@note("reference-lacks-metrics")
def reference_lacks_metrics(metrics: list[str]) -> str:
    return (
        f"The published runs do not have {listed(metrics)}. To compare their methods on that, run "
        "them yourself."
    )


@note("reference-earlier-revision")
def reference_earlier_revision(revisions: dict[str, list[int]]) -> str:
    """`revisions` has the published one and the installed one, for each part that differs."""
    parts = [f"{revised_part(name)} ({then}, now {now})" for name, (then, now) in revisions.items()]
    return (
        f"The published runs are of an earlier revision of {listed_briefly(parts)}, so a new run "
        "of the same method can score differently."
    )


@note("reference-caveat", detail=True)
def reference_caveat(caveat: dict[str, Any]) -> str:
    """Any of the caveats below, about published runs, which the user cannot run otherwise."""
    return str(Note.from_json(caveat))


# Caveats on the runs that are compared.


@note("run-failed")
def run_failed(run: str, error: str) -> str:
    return f"{run} failed: {error}"


@note("run-skipped")
def run_skipped(run: str, error: str) -> str:
    return f"{run} was skipped: {error}"


@note("folds-missing")
def folds_missing(method: str, dataset: str, seed: int, done: int, folds: int) -> str:
    return (
        f"{method} on {dataset} has only {done} of its {folds} folds for seed {seed}. Run it again."
    )


@note("many-without-scores")
def many_without_scores(cells: list[str]) -> str:
    where = ".notes" if dialect() == "python" else "--format json"
    return f"These lack a run, and so a score: {first_few(cells)}. {where} has every cause."


@note("seeds-differ")
def seeds_differ(datasets: list[str]) -> str:
    return f"On {listed_briefly(datasets)}, the means are over different seeds."


@note("revisions-differ")
def revisions_differ(seen: dict[str, list[int]], installed: dict[str, int]) -> str:
    clauses = []
    for name, revisions in seen.items():
        numbers = listed([str(revision) for revision in revisions])
        now = f" (now {installed[name]})" if name in installed else ""
        clauses.append(f"{numbers} of {revised_part(name)}{now}")
    return (
        f"The runs are of revision {_first_clauses(clauses)}. Scores differ between revisions, so "
        "run them again."
    )


@note("runs-used-a-sample")
def runs_used_a_sample(samples: dict[str, str]) -> str:
    clauses = [f"{cell} used a sample: {sample}" for cell, sample in samples.items()]
    return f"{_first_clauses(clauses)}."


@note("runs-not-converged")
def runs_not_converged(cells: list[str]) -> str:
    return f"The solver did not converge for {listed_briefly(cells)}."


@note("runs-split-by", detail=True)
def runs_split_by(datasets: list[str], split_by: list[str]) -> str:
    return f"Runs on {listed_briefly(datasets)} are split by {listed(split_by)}."


@note("runs-safeguarded", detail=True)
def runs_safeguarded(safeguards: dict[str, list[str]]) -> str:
    (dataset, sentences), *others = safeguards.items()
    example = f"{dataset}: {' '.join(sentences)}"
    if not others:
        return example
    names = listed_briefly([name for name, _ in others])
    return f"{example} The records of {names} list such safeguards too."


@note("runs-with-options", detail=True)
def runs_with_options(datasets: list[str], options: list[str]) -> str:
    return f"Runs on {listed_briefly(datasets)} were given {listed(options)}."


@note("runs-from-elsewhere", detail=True)
def runs_from_elsewhere(methods: list[str]) -> str:
    return f"These were trained and tuned elsewhere: {first_few(methods)}."


@note("features-imputed", detail=True)
def features_imputed(datasets: list[str]) -> str:
    return f"On {listed_briefly(datasets)}, missing features were filled with training means."


@note("datasets-generated")
def datasets_generated(datasets: list[str]) -> str:
    return f"These datasets are generated, not real: {first_few(datasets)}."


@note("folds-not-pooled", detail=True)
def folds_not_pooled(datasets: list[str], metrics: list[str]) -> str:
    return (
        f"On {listed_briefly(datasets)}, some runs of an earlier release cannot pool "
        f"{listed_briefly(metrics)} over the folds, so every method has its folds' mean."
    )


@note("training-rows-altered")
def training_rows_altered(levels: list[str]) -> str:
    return f"The training rows alone were altered, with {listed_briefly(levels)}."


@note("hidden-positives-unmasked", detail=True)
def hidden_positives_unmasked() -> str:
    return "Every method saw zeros for the hidden positives, which a mask would reveal."


@note("unknown-training-labels")
def unknown_training_labels(masked: list[str], unmasked: list[str]) -> str:
    clauses = []
    if masked:
        clauses.append(f"{listed_briefly(masked)} had a mask")
    if unmasked:
        clauses.append(f"{listed_briefly(unmasked)} saw zeros")
    return f"Where training labels were unknown, {'; '.join(clauses)}."


@note("unknown-test-labels", detail=True)
def unknown_test_labels(datasets: list[str]) -> str:
    return f"On {listed_briefly(datasets)}, every metric leaves out the unknown labels."


@note("fold-all-unknown")
def fold_all_unknown(datasets: list[str]) -> str:
    return f"On {listed_briefly(datasets)}, a fold whose test labels are all unknown has no score."
