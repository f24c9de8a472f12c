"""Tables whose features are one column of vectors."""

import io
import json

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Matrix, to_dense


def _frame(X: Matrix, Y: Matrix) -> pd.DataFrame:
    # Whole numbers would be taken for tokens, and an embedding has no zeros.
    vectors = to_dense(X).astype(np.float32) + np.float32(0.25)
    tags = [np.flatnonzero(row).tolist() for row in to_dense(Y)]
    return pd.DataFrame({"vector": list(vectors), "tags": tags})


def vectors_in_parquet(X: Matrix, Y: Matrix) -> bytes:
    stream = io.BytesIO()
    _frame(X, Y).to_parquet(stream)
    return stream.getvalue()


def vectors_in_csv(X: Matrix, Y: Matrix) -> bytes:
    frame = _frame(X, Y)
    return frame.assign(vector=frame["vector"].map(np.ndarray.tolist)).to_csv(index=False).encode()


def vectors_in_json(X: Matrix, Y: Matrix) -> bytes:
    rows = _frame(X, Y).to_dict("records")
    return "\n".join(json.dumps(row, default=np.ndarray.tolist) for row in rows).encode()


WRITERS = {
    "vectors in parquet": (vectors_in_parquet, {"labels": "tags:tags"}),
    "vectors in csv": (vectors_in_csv, {"labels": "tags:tags"}),
    "vectors in jsonl": (vectors_in_json, {"labels": "tags:tags"}),
}
