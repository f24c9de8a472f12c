"""The registry of preprocessing steps, and the pipeline that a run makes of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from scipy import sparse
from sklearn.pipeline import Pipeline

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted
from mlbench.data.schema import FeatureTable, Schema
from mlbench.methods.persistence import with_parameters
from mlbench.preprocessing.by_type import TypeScaler
from mlbench.preprocessing.categories import CategoryEncoder
from mlbench.preprocessing.imputation import MeanImputer
from mlbench.preprocessing.scaling import ColumnScaler, RowNormaliser
from mlbench.preprocessing.step import Scaling, Step
from mlbench.preprocessing.text import TextVectoriser

# In the order in which they apply. Model files hold these names.
STEPS: dict[str, type[Step]] = {
    "categories": CategoryEncoder,
    "imputation": MeanImputer,
    "by-type": TypeScaler,
    "columns": ColumnScaler,
    "rows": RowNormaliser,
}


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """The steps that lead from a table of typed columns to a method's matrix.

    Parameters
    ----------
    columns : sklearn.pipeline.Pipeline or None
        The steps for the columns that are not text, if there are any.
    text : TextVectoriser or None
        The step for the columns of text, if there are any. Its features come last.
    """

    columns: Pipeline | None
    text: TextVectoriser | None

    @classmethod
    def for_run(cls, schema: Schema, scaling: Scaling) -> "Preprocessing":
        """Return the unfitted steps for these columns and this scaling."""
        steps = [(name, kind.for_run(schema, scaling)) for name, kind in STEPS.items()]
        columns = Pipeline([(name, step) for name, step in steps if step is not None])
        return cls(columns if schema.names else None, TextVectoriser() if schema.texts else None)

    @classmethod
    def restore(cls, exported: Iterable[Mapping[str, Any]]) -> "Preprocessing":
        """Make the steps that `export` described."""
        steps = {each["name"]: _restored(each) for each in exported}
        text = steps.pop("text", None)
        return cls(Pipeline(list(steps.items())) if steps else None, text)

    def export(self) -> list[dict[str, Any]]:
        """Describe each fitted step by its name, its parameters and its state."""
        steps = [*(self.columns.steps if self.columns else ()), ("text", self.text)]
        return [
            {
                "name": name,
                "parameters": step.get_params(),
                "state": {key: value for key, value in vars(step).items() if _is_learnt(key)},
            }
            for name, step in steps
            if step is not None
        ]

    @property
    def dense(self) -> bool:
        """Whether the matrix is dense."""
        return self.columns is not None and not self.text and self.columns["imputation"].dense

    def fit_transform(self, table: FeatureTable) -> Matrix:
        """Fit the steps on these rows alone, and return the rows' matrix."""
        matrix = _side_by_side(
            self.columns and self.columns.fit_transform(table.values),
            self.text and self.text.fit_transform(table.beside["texts"], copies=table.copies),
        )
        if self.text and matrix.shape[1] == 0:
            raise InputError(
                f"No two of {counted(len(table), 'training row')} share a word or a piece of one, "
                "so there is nothing to learn from: a model keeps no term that only one row has. "
                "Give more rows with different texts."
            )
        return matrix

    def transform(self, table: FeatureTable) -> Matrix:
        """Return the matrix of some rows. Their categories may be already one-hot encoded."""
        columns = self.columns
        if columns and "categories" in columns.named_steps and not table.schema.categories:
            columns = columns[list(columns.named_steps).index("categories") + 1 :]
        return _side_by_side(
            columns and columns.transform(table.values),
            self.text and self.text.transform(table.beside["texts"]),
        )


def _side_by_side(numbers: Matrix | None, text: Matrix | None) -> Matrix:
    if numbers is None or text is None:
        return text if numbers is None else numbers
    return sparse.hstack([sparse.csr_matrix(numbers), text], "csr")


def _restored(exported: Mapping[str, Any]) -> Any:
    known = STEPS | {"text": TextVectoriser}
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
