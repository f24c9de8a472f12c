"""Writers of folders of shards, as Hugging Face and Spark leave them."""

import json

import numpy as np
import pyarrow as pa

from tests import writers

_ROWS_A_SHARD = 4000


def shards(writer, name):
    """Ten times the rows make ten times the files."""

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


# Each has the first 50 features and labels.
_COLUMNS = {"labels": "prefix:y"}
WRITERS = {
    "parquet-shards": (shards(writers.parquet, "data/train-{at:05}-of-{n:05}.parquet"), _COLUMNS),
    "csv-partitions": (shards(writers.table, "day={at}/part-0.csv"), _COLUMNS),
    "json-parts": (shards(writers.json_lines, "part-{at:05}.json"), _COLUMNS),
    "class-labels": (shards(class_labels, "data-{at:05}-of-{n:05}.arrow"), {"labels": "tags:tags"}),
}
