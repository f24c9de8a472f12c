"""The registry of preprocessing steps, and the pipeline that a run makes of them."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted
from mlbench._utils.words import plain
from mlbench.data.schema import FeatureTable, Schema
from mlbench.estimator.text_rows import TextRows
from mlbench.methods.persistence import with_parameters
from mlbench.preprocessing.scaling import TypeScaler
from mlbench.preprocessing.steps import (
    CategoryEncoder,
    ColumnScaler,
    MeanImputer,
    RowNormaliser,
    Scaling,
    Step,
)
from mlbench.preprocessing.terms import CountedTexts
from mlbench.preprocessing.text import LeanTextVectoriser, TextVectoriser
from mlbench.preprocessing.vectors import TextEncoder
from mlbench.solvers.pretrained.encoder import Encoder

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

# In the order in which they apply. Model files hold these names.
STEPS: dict[str, type[Step]] = {
    "categories": CategoryEncoder,
    "imputation": MeanImputer,
    "by-type": TypeScaler,
    "columns": ColumnScaler,
    "rows": RowNormaliser,
}
_TEXT_STEPS = {"text": TextVectoriser, "lean-text": LeanTextVectoriser}
# Methods square their features, some in single precision.
_LARGEST_VALUE = 1e18


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """The steps that lead from a table of typed columns to a method's matrix.

    Parameters
    ----------
    columns : sklearn.pipeline.Pipeline or None
        The steps for the columns that are not text, if there are any.
    text : TextVectoriser or None
        The step for the columns of text, if there are any. Its features follow theirs.
    vectors : TextEncoder or None, default=None
        The step for a frozen encoder's vectors, if there is one. Its features come last.
    mix : float or None, default=0
        The vectors' share of the text's weight. With None, the method gets `TextRows`.
    """

    columns: "Pipeline | None"
    text: TextVectoriser | None
    vectors: TextEncoder | None = None
    mix: float | None = 0.0

    @classmethod
    def fitted(
        cls,
        training: FeatureTable,
        scaling: Scaling,
        many_labels: bool = False,
        public_words: Collection[str] = (),
        encoder: Encoder | None = None,
        raw_text: bool = False,
        counted_texts: CountedTexts | None = None,
    ) -> tuple["Preprocessing", Matrix]:
        """Fit a run's steps on these rows alone, and return them with the rows' matrix.

        With `many_labels`, text gets the features that suit them. It has a feature for each of the
        `public_words`, even if no row has that word. With an `encoder`, the rows are `TextRows`,
        which have neither terms nor vectors if the method needs only the `raw_text`.
        `counted_texts` are these rows' texts, if others share the work of counting them.
        """
        columns = text = numbers = terms = None
        if training.schema.names:
            steps = [(name, kind.for_run(training.schema, scaling)) for name, kind in STEPS.items()]
            columns = _pipeline([(name, step) for name, step in steps if step is not None])
            numbers = columns.fit_transform(training.values)
        if training.schema.texts and not raw_text:
            text = LeanTextVectoriser() if many_labels else TextVectoriser()
            texts = training.beside["texts"] if counted_texts is None else counted_texts
            terms = text.fit_transform(texts, copies=training.copies, public_words=public_words)

        if encoder is not None:
            if numbers is not None:
                _require_moderate_values(numbers)
            step = None if raw_text else TextEncoder(**vars(encoder))
            vectors = step.fit_transform(training.beside["texts"]) if step else None
            rows = _text_rows(training, numbers, terms, vectors, encoder)
            return cls(columns, text, step, mix=None), rows

        X = _text_rows(training, numbers, terms).mixed(0)
        if text is not None and X.shape[1] == 0:
            raise InputError(
                f"No two of {counted(len(training), 'training row')} share a word or a piece of "
                "one, so there is nothing to learn from: a model keeps no term that only one row "
                "has. Give more rows with different texts."
            )
        _require_moderate_values(X)
        return cls(columns, text), X

    @classmethod
    def restore(cls, exported: Iterable[Mapping[str, Any]]) -> "Preprocessing":
        """Make the steps that `export` described."""
        by_name = {step["name"]: step for step in exported}
        mix = by_name.pop("mix")["parameters"]["mix"] if "mix" in by_name else 0.0
        steps = {name: _restored(step) for name, step in by_name.items()}
        text = steps.pop("text", None) or steps.pop("lean-text", None)
        vectors = steps.pop("vectors", None)
        return cls(_pipeline(list(steps.items())) if steps else None, text, vectors, mix)

    def mixed(self, mix: float | None) -> "Preprocessing":
        """Settle the mix, and drop a step that it gives no weight. None changes nothing."""
        if mix is None:
            return self
        text, vectors = self.text if mix < 1 else None, self.vectors if mix > 0 else None
        return replace(self, text=text, vectors=vectors, mix=mix)

    def for_new_rows(self) -> "Preprocessing":
        """Return the same steps, but for rows that are to be left out of the cache of vectors."""
        vectors = copy(self.vectors)
        if vectors is not None:
            vectors.uses_cache = False
        return replace(self, vectors=vectors)

    def export(self) -> list[dict[str, Any]]:
        """Describe each fitted step by its name, its parameters and its state."""
        steps = [] if self.columns is None else list(self.columns.steps)
        if self.text is not None:
            names = {kind: name for name, kind in _TEXT_STEPS.items()}
            steps.append((names[type(self.text)], self.text))
        if self.vectors is not None:
            shareable = copy(self.vectors).set_params(name=self.vectors.name_to_save())
            steps.append(("vectors", shareable))
        exported = []
        for name, step in steps:
            state = {key: value for key, value in vars(step).items() if _is_learnt(key)}
            exported.append({"name": name, "parameters": step.get_params(), "state": state})
        if self.mix != 0:
            exported.append({"name": "mix", "parameters": {"mix": self.mix}, "state": {}})
        return exported

    @property
    def dense(self) -> bool:
        """Whether the matrix is dense."""
        return self.columns is not None and not self.text and self.columns["imputation"].dense

    def spellings(self, schema: Schema) -> list[list[str]]:
        """Spell the features, field by field, as `TrainingRows.spellings` does."""
        fields = [] if self.text is None else self.text.spellings()
        if self.columns is not None:
            fields.insert(0, [f" {plain(name)} " for name in schema.feature_names])
        return fields

    def transform(self, table: FeatureTable, counted_texts: CountedTexts | None = None) -> Matrix:
        """Return the matrix of some rows. Their categories may be already one-hot encoded."""
        numbers = terms = None
        if self.columns is not None:
            steps = self.columns
            names = list(steps.named_steps)
            if "categories" in names and not table.schema.categories:
                steps = steps[names.index("categories") + 1 :]
            numbers = steps.transform(table.values)
        if self.text is not None:
            texts = table.beside["texts"] if counted_texts is None else counted_texts
            terms = self.text.transform(texts)
        if self.vectors is None:
            rows = _text_rows(table, numbers, terms)
        else:
            vectors = self.vectors.transform(table.beside["texts"])
            rows = _text_rows(table, numbers, terms, vectors, self.vectors.encoder)
        return rows if self.mix is None else rows.mixed(self.mix)


def _pipeline(steps: list[tuple[str, Step]]) -> "Pipeline":
    from sklearn.pipeline import Pipeline  # a model of text alone loads without it

    return Pipeline(steps)


def _require_moderate_values(X: Matrix) -> None:
    values = X.data if sparse.issparse(X) else X
    largest = max(values.max(initial=0), -values.min(initial=0))
    if largest and not 1 / _LARGEST_VALUE < largest < _LARGEST_VALUE:
        raise InputError(
            f"The largest feature value has the size {largest:.0e}, too "
            f"{'large' if largest > 1 else 'small'} to be squared. Leave the scale at auto."
        )


def _text_rows(
    table: FeatureTable,
    numbers: Matrix | None,
    terms: Matrix | None,
    vectors: Array | None = None,
    encoder: Encoder | None = None,
) -> TextRows:
    nothing = np.empty((len(table), 0))
    texts = nothing if table.texts is None else table.texts
    return TextRows(texts, nothing if numbers is None else numbers, terms, vectors, encoder)


def _restored(exported: Mapping[str, Any]) -> Any:
    known = STEPS | _TEXT_STEPS | {"vectors": TextEncoder}
    if exported["name"] not in known:
        raise InputError(
            f"The model needs the preprocessing step '{exported['name']}', which this mlbench "
            "lacks. Upgrade mlbench."
        )
    step = with_parameters(known[exported["name"]], exported["parameters"])
    for key, value in exported["state"].items():
        if _is_learnt(key):
            setattr(step, key, value)
    return step


def _is_learnt(attribute: str) -> bool:
    return attribute.endswith("_") and not attribute.startswith("_")
