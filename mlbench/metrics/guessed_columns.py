"""Checking, once a tool's output is paired with the truth, that its columns were the right ones."""

from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.predictions.matrix import LabelMatrix
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.pairing import ROW_HEADING, Names
from mlbench.metrics.cells import count_cells
from mlbench.metrics.truth import Truth, are_equal

# A label that no row has is seldom predicted: for this share of the rows, or for so many.
_SELDOM_SHARE, _SELDOM_ROWS = 0.1, 3
_LONGEST_LABEL = 8  # words


def require_right_columns(
    as_read: Truth, as_paired: Truth, output: LabelMatrix | None, values: Matrix | None, flag: str
) -> None:
    """Refuse columns that were found by their headings, if their `values` speak against them.

    Pairing may have added labels to the truth. The user names the columns with the option `flag`.
    """
    if output is None or values is None or not output.guessed_columns:
        return
    added = set(as_paired.test_labels.names) - set(as_read.test_labels.names)
    if added and as_read.test_labels.names:
        _refuse_summaries(output, added, flag)
        if output.tags is not None:
            _refuse_unparted_tags(output, values, as_paired.test_labels.names, added, flag)
    labels = as_paired.test_labels
    if are_equal(values, labels.present if sparse.issparse(values) else labels.dense):
        _refuse_copy_of_truth(output, as_paired, flag)


def _refuse_summaries(output: LabelMatrix, added: set[str], flag: str) -> None:
    """Refuse a column such as `confidence`, which has joined a truth of tags as one more label.

    People put those before or after the labels' columns. `predict` writes none.
    """
    names = output.names or ()
    known = [column for column, name in enumerate(names) if name not in added]
    is_by_predict = any(key.heading == ROW_HEADING for key in output.keys)
    if names != output.headings or is_by_predict or not known:
        return
    for column in (*range(known[0]), *range(known[-1] + 1, len(names))):
        name, n_yes = names[column], (output.values[:, [column]] > 0.5).sum()
        if n_yes > _seldom(output) and not name.isdecimal():
            raise InputError(
                f"{output.source}: '{name}' is no tag of the truth, and would be predicted for "
                f"{n_yes:,} rows. If it is no label, give {option('drop', name, quote=True)}. If "
                f"it is one, give {option(flag, output.guessed_columns, quote=True)}."
            )


def _refuse_unparted_tags(
    output: LabelMatrix, values: Matrix, labels: Names, added: set[str], flag: str
) -> None:
    """Refuse new tags such as `Tags: refund`, which are labels with other words, if many."""
    known = {bare(label) for label in labels if label not in added}
    suspects = []
    for column, tag in enumerate(labels):
        words = bare(tag).split() if tag in added else []
        # A label is seldom longer, and a line of prose would take long to search.
        cuts = range(1, min(len(words), _LONGEST_LABEL))
        ends = [*(words[:cut] for cut in cuts), *(words[-cut:] for cut in cuts)]
        if any(" ".join(end) in known for end in ends):
            suspects.append(column)
    n_rows = (count_cells(values[:, suspects], axis=1) > 0).sum()
    if n_rows > _seldom(output):
        raise InputError(
            f"{output.source}: {n_rows:,} rows have a tag such as {labels[suspects[0]][:40]!r}, "
            "which is a label of the truth with other words. Write just the tags, as a;b. If "
            f"these are tags, give {option(flag, output.guessed_columns, quote=True)}."
        )


def _seldom(output: LabelMatrix) -> float:
    return float(max(_SELDOM_SHARE * output.values.shape[0], _SELDOM_ROWS))


def _refuse_copy_of_truth(output: LabelMatrix, truth: Truth, flag: str) -> None:
    """Refuse the true labels themselves, if the file's other columns may be the real output."""
    shared, n_labels = truth.expected().headings, truth.test_labels.shape[1]
    others = []
    for key in output.keys:
        is_explained = key.is_identifier or not key.heading or bare(key.heading) in shared
        # A column of lists has only blank cells as a key.
        if not is_explained and (len(key.values) > 1 or not key.cells[0]):
            others.append(key.heading)
    if not others:
        return
    likely = ",".join(others[-n_labels:] if len(others) >= n_labels else others[-1:])
    raise InputError(
        f"{output.source}: '{output.headings[0]}' has exactly the true labels, and may be a copy "
        f"of them. Name the columns to score, as with {option(flag, likely, quote=True)}. If "
        f"there really is no mistake, give {option(flag, output.guessed_columns, quote=True)}."
    )
