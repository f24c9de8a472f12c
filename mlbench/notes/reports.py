"""Notes on a comparison's or an inspection's results.

A kind with the field `only_for` can hold for some metrics and not for others. The field stays empty
unless several metrics are shown together and the note holds for only some of them.
"""

from collections.abc import Sequence

from mlbench._utils.wording import counted, dialect, first_few, listed, option
from mlbench.notes.note import note

_MOST_NAMES = 5


def listed_briefly(names: Sequence[str]) -> str:
    """Write 'a, b and c', or the first names of a long list and a count of the rest."""
    return listed(names) if len(names) <= _MOST_NAMES else first_few(names, _MOST_NAMES - 1)


def _scoped(sentence: str, only_for: Sequence[str]) -> str:
    return f"{first_few(only_for, 3)}: {sentence}" if only_for else sentence


def _have_no_score(methods: Sequence[str], datasets: Sequence[str]) -> str:
    verb = "has" if len(methods) == 1 else "have"
    return f"{listed_briefly(methods)} {verb} no score on {first_few(datasets)}"


def _they_are(methods: Sequence[str]) -> str:
    return "it is" if len(methods) == 1 else "they are"


# Which part of a table is ranked


@note("same-examples")
def same_examples(datasets: list[str], kept: str, only_for: Sequence[str] = ()) -> str:
    return _scoped(
        f"{first_few(datasets)} have the same examples, so only {kept} is ranked.", only_for
    )


@note("dataset-without-scores")
def dataset_without_scores(datasets: list[str], only_for: Sequence[str] = ()) -> str:
    fate = f"{_they_are(datasets)} not ranked"
    return _scoped(f"No method has a score on {first_few(datasets)}, so {fate}.", only_for)


@note("method-not-ranked")
def method_not_ranked(methods: list[str], datasets: list[str], only_for: Sequence[str] = ()) -> str:
    fate = f"{_they_are(methods)} left out of the ranks and the test"
    return _scoped(f"{_have_no_score(methods, datasets)}, so {fate}.", only_for)


@note("dataset-not-ranked")
def dataset_not_ranked(
    methods: list[str], datasets: list[str], only_for: Sequence[str] = ()
) -> str:
    fate = "that dataset is" if len(datasets) == 1 else "those datasets are"
    return _scoped(
        f"{_have_no_score(methods, datasets)}, so {fate} left out of the average ranks.", only_for
    )


@note("ranked-last")
def ranked_last(methods: list[str], datasets: list[str], only_for: Sequence[str] = ()) -> str:
    failure = f"{listed_briefly(methods)} failed on {first_few(datasets)}"
    return _scoped(f"{failure}, so {_they_are(methods)} ranked last there.", only_for)


@note("many-ranked-last")
def many_ranked_last(failures: dict[str, list[str]], only_for: Sequence[str] = ()) -> str:
    """`failures` has each method's datasets."""
    counts = [f"{method} ({len(datasets)})" for method, datasets in failures.items()]
    sentence = f"These failed on some datasets, and are ranked last there: {first_few(counts)}."
    return _scoped(sentence, only_for)


# The control and the tests


@note("control-not-ranked")
def control_not_ranked(control: str, only_for: Sequence[str] = ()) -> str:
    return _scoped(f"{control} is not in the test, so it cannot be the control.", only_for)


@note("control-is-first-method")
def control_is_first_method(control: str, only_for: Sequence[str] = ()) -> str:
    sentence = f"The control is the first method, {control}. {option('control')} names another."
    return _scoped(sentence, only_for)


@note("control-among-yours")
def control_among_yours(control: str) -> str:
    return f"Of your methods, {control} is the control. {option('control')} names another."


@note("rope-too-narrow")
def rope_too_narrow(rope: float, only_for: Sequence[str] = ()) -> str:
    sentence = f"Some scores are above 1, but the rope is only {rope:g}. Set {option('rope')}."
    return _scoped(sentence, only_for)


@note("test-contradicts-wins")
def contradicts_wins(favoured: str, other: str, only_for: Sequence[str] = ()) -> str:
    cause = f"The test favours {favoured}, but {other} wins on more datasets"
    return _scoped(f"{cause}, so neither is declared better.", only_for)


@note("test-contradicts-ranks")
def contradicts_ranks(favoured: str, other: str, only_for: Sequence[str] = ()) -> str:
    cause = f"The test favours {favoured}, but {other} has the better average rank"
    return _scoped(f"{cause}, so neither is declared better.", only_for)


@note("sign-test-disagrees")
def sign_test_disagrees(
    favoured: str, other: str, wins: int, losses: int, p: float, only_for: Sequence[str] = ()
) -> str:
    cause = f"the exact sign test of {wins} wins to {losses} has p = {p:.3g}"
    return _scoped(f"{favoured} is not declared better than {other}: {cause}.", only_for)


@note("test-needs-several-datasets")
def needs_several_datasets(test: str) -> str:
    return f"The test {test} needs several datasets, and was not made."


@note("table-has-no-predictions")
def table_has_no_predictions(methods: list[str]) -> str:
    return f"A score table has no predictions, so there is no interval for {first_few(methods)}."


@note("control-has-no-interval")
def control_has_no_interval(control: str, only_for: Sequence[str] = ()) -> str:
    cause = f"{control} has no interval, so nothing was tested against it."
    return _scoped(f"{cause} Choose another with {option('control')}.", only_for)


@note("unrepeated-rows-not-tested")
def unrepeated_rows_not_tested() -> str:
    return "Scores on the unrepeated rows have no intervals, so they were not tested."


def _how_to_pair() -> str:
    return (
        f"run the methods with the same {option('folds')} and {option('seed', keyword='seeds')}, "
        f"or on one test set with {option('save-predictions', True)}."
    )


@note("no-difference-tested")
def no_difference_tested(only_for: Sequence[str] = ()) -> str:
    return _scoped(f"To test the differences, {_how_to_pair()}", only_for)


@note("methods-not-tested")
def methods_not_tested(methods: list[str], control: str, only_for: Sequence[str] = ()) -> str:
    return _scoped(
        f"To test {listed_briefly(methods)} against {control}, {_how_to_pair()}", only_for
    )


@note("pairs-not-tallied")
def pairs_not_tallied(datasets: list[str]) -> str:
    return (
        f"On {first_few(datasets)}, some pairs were not tested, and count as neither win, tie nor "
        f"loss. To test them, {_how_to_pair()}"
    )


@note("no-curve")
def no_curve(methods: list[str], over: list[str]) -> str:
    fixed = " or ".join(over)
    return f"Left out the runs named {first_few(methods)}, for which {fixed} does not vary."


@note("font-missing")
def font_missing(path: str, characters: str) -> str:
    return f"{path}: no installed font has {characters[:8]}. Install one, such as Noto, or use SVG."


# Inspecting runs and models


@note("folds-tagged-nothing")
def folds_tagged_nothing(folds: int) -> str:
    return (
        f"In {counted(folds, 'fold')}, the model had fewer rows to learn from and tagged nothing, "
        "which lowers the recall shown."
    )


@note("some-folds-only")
def some_folds_only(method: str, dataset: str, given: int, folds: int) -> str:
    return f"These are {given} of the {folds} folds of {method} on {dataset}."


@note("no-scores-by-label")
def no_scores_by_label(runs: list[str], are_published: bool) -> str:
    cause = f"The runs of {first_few(runs, 1)} were stored without their labels' scores."
    return cause if are_published else f"{cause} Run them again with {option('force', True)}."


@note("rows-need-predictions")
def rows_need_predictions() -> str:
    return f"The worst rows and confusions need a run with {option('save-predictions', True)}."


@note("model-kept-few")
def model_kept_few(kind: str, in_all: int, by_label: int) -> str:
    return (
        f"A model keeps its {in_all} worst {kind}, and up to {by_label} for each label, so this "
        f"list may lack some. A run with {option('save-predictions', True)} keeps them all."
    )


@note("features-need-linear-model")
def features_need_linear_model() -> str:
    return (
        "The strongest features need a saved linear model, such as that of ml-fro from a run "
        f"with {option('save-models', True)}. An encoder's vectors have no names to list."
    )


@note("depths-need-hierarchy")
def depths_need_hierarchy() -> str:
    return (
        "Scores by depth need runs on labels that have a hierarchy, such as one from "
        f"{option('vocabulary')}."
    )


@note("metric-absent")
def metric_absent(datasets: list[str], cause: str) -> str:
    return f"On {listed_briefly(datasets)}, {cause}"


@note("model-not-opened")
def model_not_opened(cause: str) -> str:
    return f"Left out the features of {cause}"


def _only_numbered(dataset: str, cause: str) -> str:
    return f"The rows of {dataset} are only numbered, since its data {cause}."


@note("rows-data-not-found")
def rows_data_not_found(dataset: str, can_be_given: bool) -> str:
    sentence = _only_numbered(dataset, "cannot be found from here")
    if can_be_given and dialect() == "python":
        sentence += " For their identifiers and texts, give the Dataset as datasets=."
    return sentence


@note("rows-data-changed")
def rows_data_changed(dataset: str) -> str:
    return _only_numbered(dataset, "has changed since the run")


@note("rows-data-mismatch")
def rows_data_mismatch(dataset: str) -> str:
    return _only_numbered(dataset, "does not match the stored predictions")
