"""Notes on what had to be assumed in reading a table, new rows or another tool's predictions."""

from mlbench._utils.wording import counted, first_few, option
from mlbench.notes.note import note

# The layout of a file


@note("not-unicode")
def not_unicode(file: str, encoding: str) -> str:
    return f"{file}: it is not UTF-8, so it was read as {encoding.title()}."


@note("title-skipped")
def title_skipped(file: str, first_row: str) -> str:
    return f"{file}: the text above {first_row} was taken for a title."


@note("totals-skipped")
def totals_skipped(file: str, row: int) -> str:
    return f"{file}: row {row} was taken for totals, and left out."


@note("worksheets-skipped")
def worksheets_skipped(file: str, read: str, skipped: list[str]) -> str:
    return f"{file}: the worksheet '{read}' was read, and not {first_few(skipped)}."


# The files of a folder


@note("files-not-read")
def files_not_read(file: str, others: list[str]) -> str:
    return f"{file}: these other files or splits were not read: {first_few(others)}."


@note("hidden-test-labels")
def hidden_test_labels(file: str) -> str:
    return (
        f"{file}: the labels of these test rows are hidden (-1), so only the other rows are used. "
        "`mlbench predict` tags them."
    )


# Columns


@note("row-names-column", detail=True)
def row_names_column(file: str) -> str:
    return f"{file}: its first column has no name, and was taken for row names."


@note("one-hot-encoded")
def one_hot_encoded(file: str, columns: list[str]) -> str:
    return f"{file}: these columns were read as categories: {first_few(columns)}."


@note("dates-as-feature")
def dates_as_feature(file: str, column: str, could_be_time: bool) -> str:
    text = f"{file}: '{column}' holds dates, and is used as a feature, in days since 1970."
    if not could_be_time:
        return text
    return f"{text} {option('time', column, quote=True)} trains on the past and tests on the rest."


@note("dates-as-category")
def dates_as_category(file: str, column: str) -> str:
    return (
        f"{file}: '{column}' looks like dates, but has few enough to be used as a category. "
        "Written as 2025-01-31, they would be a number of days."
    )


@note("prose-as-category")
def prose_as_category(file: str, column: str) -> str:
    return (
        f"{file}: '{column}' looks like prose, but is used as a category. "
        f"{option('text', column, quote=True)} reads its words."
    )


# Tags


def tags_in(column: str | None) -> str:
    """Refer to a column of tags, whose name may not be known."""
    return f"the tags in '{column}'" if column else "its tags"


def advice_on_joined_tags(
    column: str | None, count: int, example: str, joint: str, separator: str
) -> str:
    """Say that some tags look like others joined by `joint`, and how to settle whether they are."""
    return (
        f"{tags_in(column)} include {counted(count, 'join')} of other tags, such as "
        f"{example[:40]!r}. {option('tag-separator', joint, quote=True)} splits those, and "
        f"{option('tag-separator', separator, quote=True)} does not."
    )


@note("tags-joined")
def tags_joined(
    file: str, column: str | None, count: int, example: str, joint: str, separator: str
) -> str:
    return f"{file}: {advice_on_joined_tags(column, count, example, joint, separator)}"


@note("tags-as-vectors")
def tags_as_vectors(file: str, column: str | None) -> str:
    return f"{file}: {tags_in(column)} were read as vectors, with a place for each label."


@note("tags-split-at-spaces")
def tags_split_at_spaces(file: str, column: str | None) -> str:
    return (
        f"{file}: {tags_in(column)} were split at spaces, since no row has a comma, semicolon or "
        f"bar. {option('tag-separator', ',', quote=True)} keeps them whole."
    )


@note("tags-merged-by-case")
def tags_merged_by_case(file: str, example: str) -> str:
    return f"{file}: tags that differ only in case, such as '{example}', are one label."


# New rows


@note("test-rows-tagged")
def only_test_rows_tagged(file: str) -> str:
    return f"{file}: the dataset's test rows were tagged."


@note("variable-tagged")
def variable_tagged(file: str, variable: str) -> str:
    return f"{file}: the rows of {variable} were tagged."


@note("lines-as-texts")
def lines_as_texts(file: str) -> str:
    return f"{file}: each of its lines was taken for one text."


@note("empty-row-tagged")
def empty_row_tagged(file: str, row: str) -> str:
    return f"{file}: {row} has no values, so it was tagged as a row of training means."


@note("columns-in-model-order")
def columns_in_model_order(file: str) -> str:
    return f"{file}: it has no header, so its columns were taken in the model's order."


@note("columns-in-training-order")
def columns_in_training_order(file: str) -> str:
    return f"{file}: it has no header, so its columns were taken to be the training file's."


@note("unseen-categories")
def unseen_categories(file: str, columns: list[str]) -> str:
    return f"{file}: values that the model never saw count as no category, in {first_few(columns)}."


@note("unseen-features")
def unseen_features(file: str) -> str:
    return f"{file}: values of features that the model lacks were left out."


@note("first-index-assumed")
def first_index_assumed(file: str, index: int, feature: str) -> str:
    return f"{file}: its features have no names, so index {index} was taken for '{feature}'."


@note("tags-written-as-json")
def tags_written_as_json() -> str:
    return "a label has a semicolon, so each row's tags are written as a JSON list."


# Matrices of labels and scores


@note("unlabelled-rows")
def unlabelled_rows(file: str, count: int) -> str:
    return (
        f"{file}: among labels of 0 and 1, -1 throughout a row was taken to mean unlabelled, "
        f"which left out {counted(count, 'row')}."
    )


@note("stacked-probabilities")
def stacked_probabilities(file: str, shape: str) -> str:
    return (
        f"{file}: its shape is {shape}, so it was taken for each label's probabilities of no and "
        "yes, and the latter were used."
    )
