"""Files as other tools write them, each made of a matrix of features and one of labels."""

import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from mlbench._utils.arrays import Matrix, to_dense
from tests import writers
from tests.writers import frame_of, workbook_of

_ROWS_A_SHARD = 4000


def shards(writer, name):
    """Of 50 features and labels. Ten times the rows make ten times the files."""

    def write(X, Y):
        starts = range(0, len(Y), _ROWS_A_SHARD)
        files = {}
        for at, start in enumerate(starts):
            rows = slice(start, start + _ROWS_A_SHARD)
            files[name.format(at=at, n=len(starts))] = writer(X[rows, :50], Y[rows, :50])
        return files

    return write


def class_labels(X, Y):
    """The labels as lists of numbers, whose names are in the metadata."""
    features = writers.frame_of(X, Y[:, :0]).to_dict("series")
    names = [f"label {at}" for at in range(50)]
    tags = {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "List"}
    metadata = {"huggingface": json.dumps({"info": {"features": {"tags": tags}}})}
    numbers = pa.array([np.flatnonzero(row) for row in Y], pa.list_(pa.int64()))
    return writers.arrow(pa.table({**features, "tags": numbers}, metadata=metadata))


def _tags(Y):
    return [[f"tag{label}" for label in np.flatnonzero(row)] or ["(no tags, yet)"] for row in Y]


def _features(X, Y):
    return frame_of(X[:, :20], Y[:, :0])


def ticks(X, Y):
    """Of 20 features and labels, which are x, blank, or -1 for unknown."""
    frame = _features(X, Y)
    for label, cells in enumerate(Y[:, :20].T):
        frame[f"y{label}"] = np.where(
            np.arange(len(Y)) % 20 == label, "-1", np.where(cells, "x", "")
        )
    return frame.to_csv(index=False)


def phrase_for_no_tags(X, Y):
    cells = ["|".join(tags) for tags in _tags(Y)]
    return _features(X, Y).assign(tags=["(no tags, yet)", *cells[1:]]).to_csv(index=False)


def row_per_tag(X, Y):
    frame = _features(X, Y).assign(id=range(len(Y)), tag=_tags(Y[:, :20]))
    return frame.explode("tag").to_csv(index=False)


def separate_row_per_tag(X, Y):
    ids = {"id": range(len(Y))}
    tags = pd.DataFrame(ids).assign(tag=_tags(Y[:, :20])).explode("tag")
    features = _features(X, Y).assign(**ids)
    return {"X.csv": features.to_csv(index=False), "Y.csv": tags[::-1].to_csv(index=False)}


def joined_fasttext(X, Y):
    lines = []
    for row, labels in enumerate(Y):
        names = ",".join(f"tag{label}" for label in np.flatnonzero(labels)) or "none"
        lines.append(f"__label__{names} the text of row {row}\n")
    return "".join(lines)


def sparse_text(matrix):
    """A header of two counts, and a line of index:value pairs for each row."""
    matrix = sparse.csr_matrix(matrix, dtype=float)
    lines = [f"{matrix.shape[0]} {matrix.shape[1]}"]
    for start, end in zip(matrix.indptr, matrix.indptr[1:], strict=False):
        pairs = zip(matrix.indices[start:end], matrix.data[start:end].tolist(), strict=True)
        lines.append(" ".join(f"{index}:{value}" for index, value in pairs))
    return "".join(f"{line}\n" for line in lines)


def pyxclib(X, Y):
    return {"trn_X_Xf.txt": sparse_text(X), "trn_X_Y.txt": sparse_text(Y)}


def two_sheets(X, Y):
    """Of 20 features and labels, beside a column of formulas that were never calculated."""
    frame = frame_of(X[:, :20], Y[:, :20]).assign(formula="=A2*2")
    header, rows = list(frame.columns), list(frame.itertuples(index=False, name=None))
    half = len(rows) // 2
    return workbook_of(a=[header, *rows[:half]], b=[header, *rows[half:]])


def emails(X, Y):
    """Of 20 labels, beside a text of several lines, which is examined for stray quotes."""
    frame = frame_of(X[:, :1], Y[:, :20])
    frame["body"] = [f"Hello,\n\norder {at} is late, again.\nThanks,\nBob" for at in frame.index]
    return frame.to_csv(index=False)


def _frame_of_vectors(X: Matrix, Y: Matrix) -> pd.DataFrame:
    # Whole numbers would be taken for tokens, and an embedding has no zeros.
    vectors = to_dense(X).astype(np.float32) + np.float32(0.25)
    tags = [np.flatnonzero(row).tolist() for row in to_dense(Y)]
    return pd.DataFrame({"vector": list(vectors), "tags": tags})


def vectors_in_parquet(X: Matrix, Y: Matrix) -> bytes:
    stream = io.BytesIO()
    _frame_of_vectors(X, Y).to_parquet(stream)
    return stream.getvalue()


def vectors_in_csv(X: Matrix, Y: Matrix) -> bytes:
    frame = _frame_of_vectors(X, Y)
    return frame.assign(vector=frame["vector"].map(np.ndarray.tolist)).to_csv(index=False).encode()


def vectors_in_json(X: Matrix, Y: Matrix) -> bytes:
    rows = _frame_of_vectors(X, Y).to_dict("records")
    return "\n".join(json.dumps(row, default=np.ndarray.tolist) for row in rows).encode()


_COLUMNS, _TAGS = {"labels": "prefix:y"}, {"labels": "tags:tags"}
_BY_ID = {"labels": "tags:tag", "id": "id", "tag_separator": ";"}
# Each kind's writer, and the options that read it.
WRITERS = {
    "Parquet shards": (shards(writers.parquet, "data/train-{at:05}-of-{n:05}.parquet"), _COLUMNS),
    "CSV partitions": (shards(writers.table, "day={at}/part-0.csv"), _COLUMNS),
    "JSON parts": (shards(writers.json_lines, "part-{at:05}.json"), _COLUMNS),
    "Arrow with class names": (shards(class_labels, "data-{at:05}-of-{n:05}.arrow"), _TAGS),
    "ticks": (ticks, _COLUMNS | {"label_value": ("x=yes", "blank=no", "-1=unknown")}),
    "a dropped phrase": (phrase_for_no_tags, _TAGS | {"drop_label": "(no tags, yet)"}),
    "a row for each tag": (row_per_tag, _BY_ID),
    "a separate row for each tag": (separate_row_per_tag, _BY_ID),
    "joined fastText labels": (joined_fasttext, {"tag_separator": ","}),
    "pyxclib": (pyxclib, {}),
    "two sheets": (two_sheets, _COLUMNS | {"sheet": ("a", "b"), "drop": "formula"}),
    "texts of several lines": (emails, _COLUMNS | {"text": "body"}),
    "vectors in Parquet": (vectors_in_parquet, _TAGS),
    "vectors in CSV": (vectors_in_csv, _TAGS),
    "vectors in JSON": (vectors_in_json, _TAGS),
}


# The files of an evaluation


def _rows(Y):
    ids = 1000 + 7 * np.arange(len(Y))
    return pd.DataFrame({"id": ids, "body": [f"the text of ticket {name}" for name in ids]})


def _listed(Y, mark):
    return [mark.join(f"tag{label}" for label in np.flatnonzero(row)) for row in Y]


def _scores(Y):
    return (0.3 * Y + 0.7 * np.random.default_rng(0).random(Y.shape)).round(4)


def _best(Y):
    """Each row's five best labels, with their scores."""
    scores = _scores(Y)
    best = np.argsort(-scores, axis=1)[:, :5]
    return [[(f"tag{at}", row[at]) for at in top] for row, top in zip(scores, best, strict=True)]


def _shuffled_csv(frame):
    return frame.sample(frac=1, random_state=0).to_csv(index=False)


def truth_with_texts(Y):
    return _rows(Y).assign(tags=_listed(Y, "|")).to_csv(index=False)


def tags_beside_texts(Y):
    return _shuffled_csv(_rows(Y)[["body"]].assign(guess=_listed(_scores(Y) > 0.65, ";")))


def columns_of_scores(Y):
    scores = pd.DataFrame(_scores(Y)).add_prefix("prob_tag")
    return _shuffled_csv(_rows(Y)[["id"]].join(scores))


def lines_of_pairs(Y):
    return "".join(" ".join(f"{tag}:{score}" for tag, score in row) + "\n" for row in _best(Y))


def line_for_each_score(Y):
    lines = []
    for name, row in zip(_rows(Y)["id"], _best(Y), strict=True):
        lines += [(name, *pair) for pair in row]
    return _shuffled_csv(pd.DataFrame(lines, columns=["id", "label", "score"]))


def records_of_scores(Y):
    rows = _rows(Y)[["id"]].assign(top=list(map(dict, _best(Y))))
    return rows[::-1].to_json(orient="records", lines=True)


# Each kind's writer, and the option that takes it.
OUTPUTS = {
    "tags beside texts": (tags_beside_texts, "predictions"),
    "a column for each score": (columns_of_scores, "scores"),
    "lines of pairs": (lines_of_pairs, "scores"),
    "a line for each score": (line_for_each_score, "scores"),
    "JSON records of scores": (records_of_scores, "scores"),
}
