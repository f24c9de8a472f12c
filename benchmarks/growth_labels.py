"""Writers of labels that need the user's word: ticks, a phrase for no tags, a row for each tag."""

import numpy as np

from tests.writers import frame_of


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


def joined_fasttext(X, Y):
    lines = []
    for row, labels in enumerate(Y):
        names = ",".join(f"tag{label}" for label in np.flatnonzero(labels)) or "none"
        lines.append(f"__label__{names} the text of row {row}\n")
    return "".join(lines)


WRITERS = {
    "ticks": (ticks, {"labels": "prefix:y", "label_value": ("x=yes", "blank=no", "-1=unknown")}),
    "dropped-phrase": (
        phrase_for_no_tags,
        {"labels": "tags:tags", "drop_label": ("(no tags, yet)",)},
    ),
    "row-per-tag": (row_per_tag, {"labels": "tags:tag", "id": "id", "tag_separator": ";"}),
    "joined-fasttext": (joined_fasttext, {"tag_separator": ","}),
}
