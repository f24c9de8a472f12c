"""`fine-tune` beside SetFit and a plain Trainer of Transformers, on one model and dataset.

The peers get what ours has: nine tenths of the training rows, and a threshold from the others. All
are timed from loading the model to the test rows' scores.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout

import numpy as np
from scipy.special import expit
from sklearn.metrics import f1_score

import mlbench
from benchmarks.encoders import MODEL
from benchmarks.measure import Result, faster
from mlbench._utils.arrays import Array
from mlbench.data.splits import label_splits

DATASET = "nlupp-banking"
# With its defaults, or even our twelve epochs, the Trainer learns little more than the labels'
# frequencies. So it has many more epochs, and bfloat16 to make up for them.
TRAINER = {
    "num_train_epochs": 40,
    "per_device_train_batch_size": 16,
    "learning_rate": 2e-4,
    "warmup_steps": 200,
    "bf16": True,
    "use_cpu": True,
}
# By default SetFit learns from all pairs of rows, which would take hours. This is ten a row.
SETFIT = {"num_iterations": 5}


def beside_peer(peer: str) -> Iterator[Result]:
    import setfit  # noqa: F401  # nobody's time includes the imports

    data = mlbench.load_dataset(DATASET)
    started = time.perf_counter()
    (record,) = mlbench.run(f"fine-tune:encoder={MODEL}", data, in_process=True).records
    our_seconds, our_f1 = time.perf_counter() - started, record.metrics["micro-f1"]

    training, test = (table.texts[:, 0] for table in data.tables)
    Y, Y_test = (labels.dense for labels in data.labels)
    fitted, held_out = label_splits(data.labels[0].present, None, 10, 0)[0]
    fit_and_score = {"Trainer": _trainer, "SetFit": _setfit}[peer]
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        scored = [*training[held_out], *test]
        scores = fit_and_score(training[fitted].tolist(), Y[fitted], scored, folder)
    their_seconds = time.perf_counter() - started

    threshold = _best_threshold(Y[held_out], scores[: len(held_out)])
    their_f1 = f1_score(Y_test, scores[len(held_out) :] > threshold, average="micro")
    yield faster(f"fine-tune, {DATASET}", our_seconds, peer, their_seconds, 2)
    cells = (
        f"{our_f1:.3f}",
        f"{peer}: {their_f1:.3f}",
        f"{100 * (our_f1 - their_f1):+.1f} points",
    )
    yield Result("Its micro-F1", *cells, "as high", our_f1 >= their_f1)


def _best_threshold(Y: Array, probabilities: Array) -> float:
    candidates = np.linspace(0.01, 0.99, 99)
    return max(candidates, key=lambda cut: f1_score(Y, probabilities > cut, average="micro"))


def _trainer(texts: list[str], Y: Array, scored: list[str], folder: str) -> Array:
    import transformers
    from datasets import Dataset

    transformers.set_seed(0)
    tokeniser = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        MODEL, num_labels=Y.shape[1], problem_type="multi_label_classification"
    )
    arguments = transformers.TrainingArguments(
        folder, save_strategy="no", report_to="none", disable_tqdm=True, **TRAINER
    )
    rows = Dataset.from_dict({**tokeniser(texts, truncation=True), "labels": Y.astype(np.float32)})
    trainer = transformers.Trainer(model, arguments, train_dataset=rows, processing_class=tokeniser)
    trainer.train()
    new_rows = Dataset.from_dict(dict(tokeniser(scored, truncation=True)))
    return expit(trainer.predict(new_rows).predictions)


def _setfit(texts: list[str], Y: Array, scored: list[str], folder: str) -> Array:
    import setfit
    from datasets import Dataset

    model = setfit.SetFitModel.from_pretrained(MODEL, multi_target_strategy="one-vs-rest")
    arguments = setfit.TrainingArguments(
        folder, save_strategy="no", report_to="none", show_progress_bar=False, **SETFIT
    )
    rows = Dataset.from_dict({"text": texts, "label": Y.astype(int)})
    setfit.Trainer(model, arguments, train_dataset=rows).train()
    return model.predict_proba(scored, as_numpy=True)
