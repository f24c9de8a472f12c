import numpy as np
import pandas as pd
import pytest

import mlbench
from mlbench.methods.spec import parse_methods
from mlbench.preprocessing import terms
from mlbench.preprocessing.text import TextVectoriser
from mlbench.training import job
from mlbench.training.options import ProtocolOptions
from mlbench.training.splits import training_part

WORDS = {"billing": ["invoice", "退款", "счёт"], "login": ["password", "密码", "пароль"]}


def tickets(n=90):
    random = np.random.default_rng(0)
    tags = [[("billing",), ("login",), ("billing", "login")][at % 3] for at in range(n)]
    body = [
        " ".join([f"case{at}x", *(random.choice(WORDS[t]) for t in each)])
        for at, each in enumerate(tags)
    ]
    amount = random.uniform(1, 1000, n).round()
    tags = [[*each, *["large"] * int(size > 500)] for each, size in zip(tags, amount, strict=True)]
    return pd.DataFrame({"body": body, "amount": amount, "tags": list(map(";".join, tags))})


def test_terms_come_from_each_folds_training_rows_once_whatever_the_candidates(monkeypatch):
    sizes, fit = [], TextVectoriser.fit_transform

    def counted_fit(self, X, y=None, **options):
        sizes.append(len(X))
        return fit(self, X, **options)

    monkeypatch.setattr(TextVectoriser, "fit_transform", counted_fit)
    data = mlbench.load_dataset(tickets(), labels="tags:tags", text=["body"])
    records = mlbench.run("ml-fro", data, folds=2, in_process=True).records
    assert records[0].search["candidates"] > 3
    assert sizes == [45, 30, 30, 30] * 2


def test_a_run_counts_each_row_once_unless_the_counts_would_be_too_large(monkeypatch):
    sizes, count_terms = [], terms.count_terms

    def watched_count(*arguments):
        words, pieces = count_terms(*arguments)
        if words.matrix.shape[0] > 1:  # a run also times single rows
            sizes.append(words.matrix.shape[0])
        return words, pieces

    monkeypatch.setattr(terms, "count_terms", watched_count)
    frame = tickets()
    data = mlbench.load_dataset(frame[:60], test=frame[60:], labels="tags:tags", text=["body"])
    (shared,) = mlbench.run("ml-fro", data, in_process=True).records
    assert sizes == [60, 30]

    sizes.clear()
    monkeypatch.setattr(job, "_MOST_SHARED_CHARACTERS", 0)
    (afresh,) = mlbench.run("ml-fro", data, in_process=True).records
    assert sizes == [60, *[40, 20] * 3, 30]
    assert (afresh.search, afresh.metrics) == (shared.search, shared.metrics)


def test_held_out_texts_change_nothing_that_a_fold_is_fitted_to():
    (spec,) = parse_methods(["prior"])
    split = np.arange(60), np.arange(60, 90)

    def fitted_matrix(frame):
        data = mlbench.load_dataset(frame, labels="tags:tags", text=["body"])
        work = job.Job.of(spec, training_part(data), ProtocolOptions())
        work.preprocess(work.training)
        return work.fold(split).trainer.rows.X.toarray()

    frame, other = tickets(), tickets()
    other.loc[60:, "body"] = [f"case{at}x new words" for at in range(30)]
    np.testing.assert_array_equal(fitted_matrix(frame), fitted_matrix(other))


def test_test_texts_change_nothing_that_a_saved_model_has_learnt(tmp_path):
    frame, models = tickets(), []
    repeating = frame[60:].assign(body=[f"case{at}x new words" for at in range(30)])
    for out, test in (("one", frame[60:]), ("other", repeating)):
        data = mlbench.load_dataset(frame[:60], test=test, labels="tags:tags", text=["body"])
        mlbench.run("ml-fro", data, out=out, save_models=True, in_process=True)
        models += map(mlbench.load_model, tmp_path.glob(f"{out}/*/*.model"))
    one, other = models
    assert one.preprocessing.text.terms_ == other.preprocessing.text.terms_
    np.testing.assert_equal(one.preprocessing.text.weights_, other.preprocessing.text.weights_)
    np.testing.assert_array_equal(*(model.decision_function(frame[60:]) for model in models))


@pytest.mark.parametrize("drop", [[], ["amount"]])
def test_a_saved_model_tags_new_text_as_its_run_did(tmp_path, drop):
    frame = tickets(300)
    train, test = frame[:200], frame[200:]
    data = mlbench.load_dataset(train, test=test, labels="tags:tags", text=["body"], drop=drop)
    mlbench.run("ml-fro", data, out="runs", save_models=True, save_predictions=True)
    (file,) = tmp_path.glob("runs/*/*.model")
    model = mlbench.load_model(file)
    scores = model.decision_function(test[test.columns[::-1]])
    np.testing.assert_allclose(scores, np.load(file.with_suffix(".npz"))["scores"], atol=1e-6)
    right = dict(zip(model.label_names, (model.predict(test) == data.Y_test).mean(0), strict=True))
    assert min(right["billing"], right["login"]) > 0.9
    if drop:
        np.testing.assert_array_equal(model.decision_function(list(test.body)), scores)
    else:
        assert right["large"] > 0.9


@pytest.mark.parametrize(
    "body",
    [["one word", *[""] * 89], [chr(0x4E00 + at) for at in range(90)]],
    ids=["empty", "apart"],
)
def test_rows_that_share_no_term_fail_with_the_cause(body):
    frame = tickets().drop(columns="amount").assign(body=body)
    data = mlbench.load_dataset(frame, labels="tags:tags", text=["body"])
    records = mlbench.run("ml-fro", data, folds=2, in_process=True).records
    assert all("No two of 45 training rows share a word" in each.error for each in records)


def test_a_dozen_rows_are_enough():
    data = mlbench.load_dataset(tickets(12).drop(columns="amount"), labels="tags:tags", text="body")
    records = mlbench.run("ml-fro", data, folds=2, in_process=True).records
    assert [record.status for record in records] == ["ok", "ok"]
