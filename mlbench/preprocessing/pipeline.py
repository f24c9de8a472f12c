"""The registry of preprocessing steps, and the pipeline that a run makes of them."""

from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.pipeline import Pipeline

from mlbench.arrays import Matrix
from mlbench.datasets.schema import Schema
from mlbench.errors import InputError
from mlbench.methods.persistence import with_parameters
from mlbench.preprocessing.categories import CategoryEncoder
from mlbench.preprocessing.imputation import MeanImputer
from mlbench.preprocessing.scaling import ColumnScaler, RowNormaliser
from mlbench.preprocessing.step import Scaling, Step

# In the order in which they apply. Model files hold these names.
STEPS: dict[str, type[Step]] = {
    "categories": CategoryEncoder,
    "imputation": MeanImputer,
    "columns": ColumnScaler,
    "rows": RowNormaliser,
}


def build_pipeline(schema: Schema, scaling: Scaling) -> Pipeline:
    """Return the unfitted steps that take a `FeatureTable`'s values to a method's matrix."""
    steps = [(name, kind.for_run(schema, scaling)) for name, kind in STEPS.items()]
    return Pipeline([(name, step) for name, step in steps if step is not None])


def transform_encoded(pipeline: Pipeline, X: Matrix) -> Matrix:
    """Apply a fitted pipeline to rows whose categories are already one-hot encoded."""
    names = list(pipeline.named_steps)
    start = names.index("categories") + 1 if "categories" in names else 0
    return pipeline[start:].transform(X)


def export_pipeline(pipeline: Pipeline) -> list[dict[str, Any]]:
    """Describe each fitted step by its name, its parameters and its state."""
    return [
        {
            "name": name,
            "parameters": step.get_params(),
            "state": {key: value for key, value in vars(step).items() if _is_learnt(key)},
        }
        for name, step in pipeline.steps
    ]


def restore_pipeline(exported: Iterable[Mapping[str, Any]]) -> Pipeline:
    """Make the pipeline that `export_pipeline` described."""
    steps = []
    for each in exported:
        if each["name"] not in STEPS:
            raise InputError(
                f"The model needs the preprocessing step '{each['name']}', which this mlbench "
                "lacks. Upgrade mlbench."
            )
        step = with_parameters(STEPS[each["name"]], each["parameters"])
        for key, value in each["state"].items():
            if _is_learnt(key):
                setattr(step, key, value)
        steps.append((each["name"], step))
    return Pipeline(steps)


def _is_learnt(attribute: str) -> bool:
    return attribute.endswith("_") and not attribute.startswith("_")
