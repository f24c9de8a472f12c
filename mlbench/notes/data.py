"""Notes on a dataset: its files, its split and the columns that would leak."""

import re
from collections.abc import Sequence

from mlbench._utils.wording import counted, first_few, option
from mlbench.notes.note import note

# What a reader found or had to assume.


@note("missing-features", detail=True)
def missing_features(count: int) -> str:
    return (
        f"Features lack {counted(count, 'value')}, held as NaN. A run fills each with its "
        "column's mean over the training rows."
    )


@note("unknown-labels")
def unknown_labels(count: int, total: int) -> str:
    return (
        f"{count:,} of the {total:,} labels are unknown. The metrics leave them out, and so does "
        "a method that takes a mask."
    )


@note("validation-rows-joined")
def validation_rows_joined(file: str) -> str:
    return f"{file}: its rows joined the training rows, within which a run validates."


@note("names-not-used")
def names_not_used(file: str, variable: str, count: int) -> str:
    return f"{file}: {variable} is not a list of {count} texts, so it was not used."


@note("arff-weights")
def arff_weights(file: str, line: int) -> str:
    return f"{file}: its weights, such as that on line {line}, are not used."


@note("arff-text-after-data")
def arff_text_after_data(file: str, line: int) -> str:
    return f"{file}: the text after @data, on line {line}, is no row and was left out."


@note("labels-outside-vocabulary")
def labels_outside_vocabulary(file: str, count: int, examples: list[str]) -> str:
    return (
        f"{file} lacks {counted(count, 'label')} of the data, such as {first_few(examples)}. Such "
        "a label is kept as it is."
    )


@note("vocabulary-columns-unused")
def vocabulary_columns_unused(file: str, columns: list[str]) -> str:
    return (
        f"{file}: a vocabulary's columns are label, text and parent, so it was read without "
        f"{first_few([repr(column) for column in columns])}."
    )


@note("libsvm-title")
def libsvm_title(file: str, line: int) -> str:
    return f"{file}: line {line} was taken for a title."


@note("one-label-a-row")
def one_label_a_row(file: str) -> str:
    return f"{file}: every row has exactly one label, as in multi-class data."


@note("copies-with-other-labels")
def copies_with_other_labels(count: int) -> str:
    return (
        f"Each row has one label, and copies of earlier rows add {counted(count, 'other label')}. "
        f"If the file has a row for each tag, name its examples with {option('id')}."
    )


@note("descriptors-missing")
def descriptors_missing(present: list[str]) -> str:
    return f"Of the default descriptors, it has only {'+'.join(present)}."


@note("images-left-out")
def images_left_out(causes: dict[str, str]) -> str:
    images = [f"{image} ({cause})" for image, cause in causes.items()]
    return f"Left out {first_few(images, 3)}."


# Why scores on a dataset of the catalogue do not compare with those in papers.


@note("reduced-version")
def reduced_version(difference: str) -> str:
    return f"This is a reduced version. {difference}"


@note("third-held-out", detail=True)
def third_held_out() -> str:
    return "It comes with no split. Its test rows are a fixed, stratified third that mlbench chose."


# What will distort scores.


@note("labels-without-rows")
def labels_without_rows(
    labels: list[str],
    rows: str,
    has_unknown: bool,
    have_texts: bool = False,
    are_many: bool = False,
) -> str:
    finders = "no method can then learn"
    if have_texts:
        finders = "only a method that reads the labels' texts can then find"
    such = "Where it is known, such" if has_unknown else "Such"
    # With many labels, the metrics that would be flattered are absent or not shown.
    effect = " and recall" if are_many else ", and flatters auc, ranking-loss and hamming-loss"
    return (
        f"{rows} lack {counted(len(labels), 'label')} ({first_few(labels, 3)}), which {finders}. "
        f"{such} a label lowers macro-f1{effect}."
    )


@note("repeated-test-rows")
def repeated_test_rows(count: int, published: bool) -> str:
    remedy = "score the other test rows apart" if published else "train on no copy of them"
    return (
        f"the features of {counted(count, 'test row')} are in the training half too. Runs {remedy}."
    )


# What `mlbench datasets` and `mlbench fetch` could not do, or had no need to.


@note("unreadable-dataset")
def unreadable_dataset(dataset: str, cause: str) -> str:
    return f"{dataset}: {cause}"


@note("nothing-to-fetch")
def nothing_to_fetch(datasets: list[str]) -> str:
    return f"{first_few(datasets, 3)}: generated or on this machine, so there is nothing to fetch."


# Safeguards go into records, which are compared on these fields. They name no option.


@note("row-number")
def row_number(column: str) -> str:
    return f"'{column}' numbers the rows, so it is no feature."


@note("grouped-by-identifier")
def grouped_by_identifier(column: str) -> str:
    return (
        f"Rows with the same '{column}' share their labels, so it is the group: they stay on one "
        "side of every split."
    )


@note("kept-by-user")
def kept_by_user(columns: list[str]) -> str:
    return f"The user had {_quoted(columns)} kept among the features."


# The same, told to the user with the way to overrule them.


@note("row-number-advice")
def row_number_advice(column: str) -> str:
    return f"{row_number(column)} If it is a measurement, give {_keep(column)}."


@note("identifier-advice")
def identifier_advice(column: str, is_feature: bool) -> str:
    overrule = _keep(column) if is_feature else option("independent", True)
    return (
        f"{grouped_by_identifier(column)} If new rows will have the same values, give {overrule}."
    )


# Objections, at which a run stops.


@note("labels-without-negatives")
def labels_without_negatives(labels: list[str], unknown_value: str | None) -> str:
    return (
        f"Every row is yes or unknown for {_quoted(labels)}, so a yes for everything would score "
        f"perfectly there. {advice_on_negatives(unknown_value)} Or leave each such label out, as "
        f"with {option('drop-label', labels[0], quote=True)}."
    )


def advice_on_negatives(unknown_value: str | None) -> str:
    """Advise reading as no the value that is now taken for unknown, if it can be named."""
    if unknown_value is None:
        return "Add rows that are known to lack a label."
    as_no = declaring(unknown_value, "no")
    return f"If {unknown_value} means no, give {as_no} in place of any other meaning for it."


def declaring(value: str, meaning: str) -> str:
    """Spell the option that gives a label's value its meaning."""
    needs_quotes = re.fullmatch(r"[\w.+-]+", value) is None
    return option("label-value", f"{value}={meaning}", quote=needs_quotes)


@note("labels-restated")
def labels_restated(columns: list[str], is_table: bool) -> str:
    return (
        f"Its labels are restated by {_quoted(columns)}, so a method would only have to copy "
        f"them. Leave each such column out {_by_dropping(columns[0], is_table)}. "
        f"If new rows will really have it, give {_keep(columns[0])}."
    )


@note("sorts-a-label")
def sorts_a_label(column: str, is_table: bool) -> str:
    return (
        f"Sorting by '{column}' sorts a label too, as if it numbered a sorted file or the label "
        f"were computed from it. Leave it out {_by_dropping(column, is_table)}, or give "
        f"{_keep(column)} if it is a measurement."
    )


@note("labels-drift")
def labels_drift(column: str, is_feature: bool) -> str:
    remedy, overrule = option("time", column, quote=True), _keep(column)
    if not is_feature:
        remedy += f" in place of any {option('drop')} or {option('id')} that names it,"
        overrule = option("independent", True)
    return (
        f"Its labels drift along '{column}', so a random split would let a method learn from "
        f"the future. Give {remedy} to train on the past, or {overrule} if it is a measurement, "
        "such as a date of birth."
    )


@note("identifiers-cross")
def identifiers_cross(columns: list[str]) -> str:
    return (
        f"Rows that agree in any of {_quoted(columns)} share their labels, and no split can keep "
        "all those together. Name the one whose values will be new, as in "
        f"{option('group', columns[0], quote=True)}, or give {option('independent', True)}."
    )


@note("only-identifies-rows")
def only_identifies_rows(columns: list[str], is_table: bool) -> str:
    remedy = "Add some features" if is_table else "Remove that column"
    return (
        f"{_quoted(columns)} only identifies rows, yet the labels follow it, so a method would "
        f"score well without learning anything. {remedy}, or give {_keep(columns[0])} if it is a "
        "measurement."
    )


def _keep(column: str) -> str:
    return option("keep", column, quote=True)


def _by_dropping(column: str, is_table: bool) -> str:
    """Say how to leave a column out. A matrix takes no option for that."""
    return f"with {option('drop', column, quote=True)}" if is_table else "of the matrix"


def _quoted(names: Sequence[str]) -> str:
    return first_few([f"'{name}'" for name in names])
