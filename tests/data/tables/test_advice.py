"""Whoever starts with no options or the wrong labels, and follows each message, gets there."""

import csv
import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from mlbench import InputError, load_dataset
from mlbench.cli import main
from tests.data.advice import advised, as_flags, with_advice

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N = 120
RANDOM = np.random.default_rng(0)
TOPICS = ["billing", "bug", "late", "login", "refund", "sales", "slow", "spam", "ui", "urgent"]
NUMBERS = [
    sorted(RANDOM.choice(10, RANDOM.integers(1, 6), replace=False).tolist()) for _ in range(N)
]
TAGS = [[TOPICS[number] for number in row] for row in NUMBERS]
Y = np.array([[topic in row for topic in TOPICS] for row in TAGS], int)
WORDS = ["the", "my", "order", "page", "is", "not", "here,", "please", "help", "again", "card"]
PROSE = [" ".join(RANDOM.choice(WORDS, 9)) for _ in range(N)]
TITLES = [" ".join(RANDOM.choice(WORDS, 5)) for _ in range(N)]
IDS = [f"T-{number}" for number in RANDOM.permutation(N)]
HOURS = RANDOM.normal(5, 1, N).round(3)
VECTORS = RANDOM.normal(size=(N, 3)).round(4).tolist()
PLACES = ["embedding[0]", "embedding[1]", "embedding[2]"]


@dataclass
class Case:
    columns: dict
    features: list
    texts: list = field(default_factory=list)
    # Where a message offers several options for a column, this user knows which is meant.
    knows: dict = field(default_factory=dict)


def joined(separator):
    return [separator.join(row) for row in TAGS]


CASES = {
    "tickets": Case({"ticket": IDS, "body": PROSE, "tags": joined(";")}, [], ["body"]),
    "tags first": Case({"areas": joined("|"), "hours": HOURS, "ticket": IDS}, ["hours"]),
    "tags at spaces": Case({"body": PROSE, "Tags": joined(" ")}, [], ["body"]),
    "heading with a space": Case({"hours": HOURS, "problem areas": joined(", ")}, ["hours"]),
    "two texts": Case(
        {"ticket": IDS, "title": TITLES, "body": PROSE, "areas": TAGS}, [], ["title", "body"]
    ),
    "embeddings": Case({"ticket": IDS, "embedding": VECTORS, "areas": TAGS}, PLACES),
    "tag numbers": Case({"embedding": VECTORS, "areas": NUMBERS}, PLACES),
    "indicator vectors": Case({"areas": Y.tolist(), "embedding": VECTORS}, PLACES),
    "a flag after the tags": Case(
        {"hours": HOURS, "tags": TAGS, "paid": RANDOM.integers(2, size=N)},
        ["hours", "paid"],
        knows={"labels": "tags:tags"},
    ),
    "tokens": Case(
        {"text": PROSE, "input_ids": RANDOM.integers(20, size=(N, 12)).tolist(), "labels": NUMBERS},
        [],
        ["text"],
        knows={"drop": "input_ids"},
    ),
    "keywords": Case(
        {"keywords": [title.split() for title in TITLES], "hours": HOURS, "labels": TAGS}, ["hours"]
    ),
    "label columns": Case(
        {"ticket": IDS, "body": PROSE, **dict(zip(TOPICS, Y.T, strict=True))}, [], ["body"]
    ),
}
WRITERS = {
    "d.csv": lambda frame: frame.to_csv("d.csv", index=False),
    "d.tsv": lambda frame: frame.to_csv("d.tsv", sep="\t"),
    "d.jsonl": lambda frame: frame.to_json("d.jsonl", orient="records", lines=True),
    "d.parquet": lambda frame: frame.to_parquet("d.parquet"),
    "d.xlsx": lambda frame: frame.to_excel("d.xlsx", index=False),
}


def refusal_in_python(source, options):
    try:
        load_dataset(source, **options)
    except InputError as error:
        return str(error)
    return None


def refusal_of_command(source, options):
    arguments = ["datasets", source, *as_flags(options), "--format=json"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    if result.exit_code == 0:
        assert json.loads(result.stdout)
        return None
    assert result.exit_code == 2
    return " ".join(result.stderr.split())


def follow(source, case, options, refusal):
    """Take each message's first advice, unless the user knows better, until there is none."""
    messages = []
    while message := refusal(source, options):
        messages.append(message)
        choices = advised(message)
        assert choices, messages
        assert len(messages) < 7, messages
        meant = [choice for choice in choices if choice in case.knows.items()]
        options = with_advice(options, *(meant or choices)[0])
    return options


def assert_right(source, case, options):
    data = load_dataset(source, **options)
    assert np.array_equal(data.Y_train, Y), options
    assert (list(data.schema.names), list(data.schema.texts)) == (case.features, case.texts)
    if "ticket" in case.columns:
        assert data.tables[0].ids.tolist() == IDS


@pytest.mark.slow
@pytest.mark.parametrize("refusal", [refusal_in_python, refusal_of_command])
@pytest.mark.parametrize("file", WRITERS)
@pytest.mark.parametrize("name", CASES)
def test_from_no_options(name, file, refusal):
    case = CASES[name]
    WRITERS[file](pd.DataFrame(case.columns))
    assert_right(file, case, follow(file, case, {}, refusal))


@pytest.mark.parametrize("refusal", [refusal_in_python, refusal_of_command])
@pytest.mark.parametrize("name", ["tickets", "tags first", "heading with a space", "label columns"])
def test_from_no_options_in_arff(name, refusal):
    """A string's values are not examined, so its message offers each role that it may have."""
    case, frame = replace(CASES[name], knows={"id": "ticket"}), pd.DataFrame(CASES[name].columns)
    lines = ["@relation tickets"]
    for heading, column in frame.items():
        lines.append(
            f"@attribute '{heading}' {'numeric' if column.dtype.kind in 'if' else 'string'}"
        )
    rows = frame.to_csv(index=False, header=False, quoting=csv.QUOTE_NONNUMERIC)
    Path("d.arff").write_text("\n".join([*lines, "@data", rows]))
    assert_right("d.arff", case, follow("d.arff", case, {}, refusal))


@pytest.mark.parametrize("name", CASES)
def test_from_no_keywords_with_a_frame(name):
    case, frame = CASES[name], pd.DataFrame(CASES[name].columns)
    assert_right(frame, case, follow(frame, case, {}, refusal_in_python))


@pytest.mark.slow
@pytest.mark.parametrize("refusal", [refusal_in_python, refusal_of_command])
@pytest.mark.parametrize("file", ["d.csv", "d.parquet"])
@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("tickets", "tags"),
        ("tickets", "last:1"),
        ("tickets", "tags:ticket"),
        ("tags first", "prefix:tag_"),
        ("tags at spaces", "Tags"),
        ("embeddings", "areas"),
        ("embeddings", "tags:ticket"),
        ("tag numbers", "last:1"),
        ("tag numbers", "10"),
        ("indicator vectors", "first:1"),
        ("a flag after the tags", "last:1"),
        ("keywords", "tags:keywords"),
    ],
)
def test_from_the_wrong_labels(name, labels, file, refusal):
    case = CASES[name]
    WRITERS[file](pd.DataFrame(case.columns))
    assert_right(file, case, follow(file, case, {"labels": labels}, refusal))


def test_an_option_that_takes_one_column_is_not_advised_twice():
    frame = pd.DataFrame({"a": IDS, "b": IDS[::-1], "hours": HOURS, "tags": TAGS})
    message = refusal_in_python(frame, {"labels": "tags:tags", "id": "a"})
    assert [keyword for keyword, _ in advised(message)] == ["text", "drop"]
