"""python -m benchmarks.label_tree_fits LIBRARY FOLDER: measure one library's label tree.

The folder has the rows, and gets the figures. The peers run in an environment without mlbench, so
each library is imported only where it is used. OMP_NUM_THREADS gives the number of threads.
"""

import json
import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.measure import seconds

BEST = 10
SINGLE_ROWS = 500


class Ours:
    def __init__(self, X, Y, folder: Path, threads: int) -> None:
        from mlbench import LabelTree

        self.X, self.Y, self.model = X, Y, LabelTree()
        # Numba compiles its kernels once for an installation, as the peers were compiled once.
        self.model.fit(X[:500], Y[:500]).top_k(X[:1], BEST)

    def fit(self) -> float:
        return seconds(lambda: self.model.fit(self.X, self.Y))

    def prepare(self, X):
        return X

    def predict(self, X):
        return self.model.top_k(X, BEST)

    def size(self) -> int:
        """A model's file is compressed and PECOS's are not, so this counts the arrays' bytes."""
        (tree,) = self.model.get_state()["_trees"]
        weights = tree.pop("weights")
        arrays = *tree.values(), weights.data, weights.indices, weights.indptr
        return sum(array.nbytes for array in arrays)


class Pecos:
    def __init__(self, X, Y, folder: Path, threads: int) -> None:
        self.X, self.Y = self.prepare(X), Y.astype(np.float32)
        self.folder, self.threads = folder / "pecos-model", threads

    def fit(self) -> float:
        from pecos.xmc import Indexer, LabelEmbeddingFactory
        from pecos.xmc.xlinear.model import XLinearModel

        started = time.perf_counter()
        means = LabelEmbeddingFactory.create(self.Y, self.X, method="pifa", threads=self.threads)
        clusters = Indexer.gen(means, threads=self.threads)
        model = XLinearModel.train(self.X, self.Y, C=clusters, threads=self.threads)
        spent = time.perf_counter() - started
        # It predicts quickest from a model that is loaded for that alone.
        model.save(str(self.folder))
        self.model = XLinearModel.load(str(self.folder), is_predict_only=True)
        return spent

    def prepare(self, X):
        return X.astype(np.float32)

    def predict(self, X):
        return self.model.predict(X, only_topk=BEST, threads=self.threads)

    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.rglob("*.npz"))


class Omikuji:
    """It has one tree, like the others, and otherwise its defaults."""

    def __init__(self, X, Y, folder: Path, threads: int) -> None:
        self.file, self.threads, self.n_labels = folder / "omikuji.txt", threads, Y.shape[1]
        with self.file.open("w") as stream:
            print(*X.shape, self.n_labels, file=stream)
            for labels, pairs in zip(Y.tolil().rows, self._pairs(X), strict=True):
                entries = (f"{feature}:{value:.7g}" for feature, value in pairs)
                print(",".join(map(str, labels)), *entries, file=stream)

    def fit(self) -> float:
        """It learns only from a file. The time that it takes to read that is left out."""
        import omikuji

        settings = omikuji.Model.default_hyper_param()
        settings.n_trees = 1
        pool = omikuji._ThreadPoolHandle(self.threads)
        data = omikuji.lib.load_omikuji_data_set(bytes(self.file), pool.ptr)
        started = time.perf_counter()
        self.model = omikuji.Model(omikuji.lib.train_omikuji_model(data, settings, pool.ptr))
        return time.perf_counter() - started

    def prepare(self, X):
        return X

    def predict(self, X):
        found = [self.model.predict(pairs, top_k=BEST) for pairs in self._pairs(X)]
        rows = np.repeat(np.arange(len(found)), list(map(len, found)))
        labels, scores = zip(*(pair for pairs in found for pair in pairs), strict=True)
        return sparse.csr_matrix((scores, (rows, labels)), (len(found), self.n_labels))

    @staticmethod
    def _pairs(X):
        for row in X:
            yield list(zip(row.indices.tolist(), row.data.tolist(), strict=True))


LIBRARIES = {"mlbench": Ours, "PECOS": Pecos, "omikuji": Omikuji}


def measure(name: str, folder: Path) -> None:
    X, Y, X_test = (sparse.load_npz(folder / f"{part}.npz") for part in ("X", "Y", "X_test"))
    library = LIBRARIES[name](X, Y, folder, int(os.environ["OMP_NUM_THREADS"]))
    figures = {"fit": library.fit()}
    X_test = library.prepare(X_test)
    sparse.save_npz(folder / f"{name}.npz", library.predict(X_test), compressed=False)
    if name != "omikuji":  # no target concerns its predictions, which are slow
        figures["bulk"] = seconds(lambda: library.predict(X_test))
        times = [
            seconds(lambda row=row: library.predict(row), repeats=1) for row in X_test[:SINGLE_ROWS]
        ]
        figures |= {"one row": statistics.median(times), "bytes": library.size()}
    (folder / f"{name}.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    measure(sys.argv[1], Path(sys.argv[2]))
