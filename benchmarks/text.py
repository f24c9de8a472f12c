"""Free text as TF-IDF."""

from collections.abc import Iterator
from unittest.mock import patch

from sklearn.feature_extraction.text import TfidfVectorizer

import mlbench
from benchmarks.measure import Result, seconds, within
from mlbench._utils.arrays import Array
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.preprocessing.scaling import choose_scaling
from mlbench.preprocessing.text import MAX_TERMS, TextVectoriser
from mlbench.training.options import INNER_FOLDS
from mlbench.training.splits import training_part


def bare_vectorisers(texts: Array) -> None:
    for analyzer, sizes in (("word", (1, 2)), ("char_wb", (2, 4))):
        TfidfVectorizer(
            analyzer=analyzer, ngram_range=sizes, max_features=MAX_TERMS, sublinear_tf=True
        ).fit_transform(texts)


def one_fit() -> Iterator[Result]:
    for name in ("goemotions", "reuters-21578"):
        rows = training_part(mlbench.load_dataset(name))
        columns = rows.features.beside["texts"].T
        ours = seconds(
            lambda rows=rows: Preprocessing.fitted(
                rows.features, choose_scaling("auto", rows.features)
            )
        )
        theirs = seconds(lambda columns=columns: [bare_vectorisers(each) for each in columns])
        yield within(f"Preprocessing {name}'s text", ours, "TfidfVectorizer", theirs, 1.3)


def in_a_search() -> Iterator[Result]:
    """The text is vectorised for each inner fold and for the final fit, and no more."""
    fit = TextVectoriser.fit_transform
    with patch.object(TextVectoriser, "fit_transform", autospec=True, side_effect=fit) as spy:
        (record,) = mlbench.run("ml-fro", "reuters-21578", in_process=True, progress=False).records
    fits, parts = spy.call_count, INNER_FOLDS + 1
    yield Result(
        f"Vectorising for ml-fro's {record.search['candidates']} candidates, reuters-21578",
        f"{fits} fits",
        f"sets of training rows: {parts}",
        f"{fits / parts:.1f}×",
        "1× at most",
        fits <= parts,
    )
