"""Free text as TF-IDF."""

from collections.abc import Iterator

from sklearn.feature_extraction.text import TfidfVectorizer

import mlbench
from benchmarks.measure import Result, faster, seconds
from mlbench._utils.arrays import Array
from mlbench.methods.spec import parse_methods
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.preprocessing.scaling import choose_scaling
from mlbench.preprocessing.text import MAX_TERMS
from mlbench.training.job import Job
from mlbench.training.options import ProtocolOptions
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
        yield faster(f"Preprocessing {name}'s text", ours, "TfidfVectorizer", theirs, 3)


def in_a_search() -> Iterator[Result]:
    """The training rows are counted once, for the final fit and all the inner folds."""
    data = mlbench.load_dataset("reuters-21578")
    (spec,) = parse_methods(["prior"])
    rows = training_part(data)

    def every_fit() -> None:
        job = Job.of(spec, rows, ProtocolOptions())
        job.preprocess(rows)
        job.inner_folds()

    ours = seconds(every_fit)
    theirs = seconds(lambda: [bare_vectorisers(texts) for texts in rows.features.beside["texts"].T])
    work = "Preprocessing reuters-21578's text for a fit and its three folds"
    yield faster(work, ours, "TfidfVectorizer, one fit", theirs, 2)
