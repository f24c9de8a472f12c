"""Columns that would give the labels away, in tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import sklearn.datasets
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from mlbench import Dataset, InputError, load_dataset, load_results
from mlbench import run as run_methods
from mlbench.data.catalogue.registry import suites
from mlbench.data.leaks.association import LabelStatistics, share_explained, share_given_away
from tests.writers import write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LABELS = ["billing", "late", "login", "refund"]
SEEDS = range(20)


def table(random, signal, **columns):
    """Two columns of noise, and labels that follow `signal` (rows × 4) as far as it is strong."""
    labels = signal + random.normal(size=signal.shape) > 0.4
    noise = {name: random.normal(size=len(signal)).round(2) for name in ("x1", "x2")}
    return pd.DataFrame(columns | noise | dict(zip(LABELS, labels.T.astype(int), strict=True)))


def by_value(random, values, strength=2.0):
    """Give each different value an effect of its own on each label."""
    numbers = np.unique(values, return_inverse=True)[1]
    return strength * random.normal(size=(numbers.max() + 1, 4))[numbers]


def along(random, values, strength=1.5):
    """Let the labels rise or fall smoothly with the values."""
    return strength * np.outer((values - values.mean()) / values.std(), random.choice([-1, 1], 4))


def load(frame, **options):
    return load_dataset(frame, labels=LABELS, **options)


def coded(notes):
    """Give each note's code, and the column or columns that it is about."""
    return [(note.code, note.fields.get("column") or note.fields.get("columns")) for note in notes]


def is_untouched(frame, **options):
    data = load(frame, **options)
    n_features = frame.shape[1] - len(LABELS) - ("drop" in options)
    as_given = len(data.schema.names) == n_features and data.tables[0].groups is None
    return as_given and not data.objections and not data.safeguards


def customers(seed=0, n_customers=30, n_rows=180, spell=lambda n: 1000 + n):
    random = np.random.RandomState(seed)
    who = random.permutation(n_rows) % n_customers
    return table(random, by_value(random, who), who=[spell(n) for n in who])


def run(data, **options):
    (record, *_) = run_methods("prior", data, in_process=True, progress=False, **options).records
    return record


@given(st.integers(0, 1000))
def test_the_share_is_the_intraclass_correlation_of_an_analysis_of_variance(seed):
    random = np.random.RandomState(seed)
    blocks = np.repeat(np.arange(40), 5)
    y = (by_value(random, blocks, 5)[:, 0] + random.normal(size=200) > 0).astype(float)
    between = 5 * np.square(y.reshape(40, 5).mean(axis=1) - y.mean()).sum()
    expected = between / (200 * y.var()) - 39 / 199
    labels = LabelStatistics.of(y[:, None], names=["y"])
    assert share_explained(labels, blocks) == pytest.approx(expected)
    assert share_given_away(labels, blocks, 0.05) == pytest.approx(expected, abs=0.025)


@pytest.mark.slow
@pytest.mark.parametrize(
    "numbers",
    [
        lambda random: np.arange(200),
        lambda random: random.permutation(200) + 5001,
        lambda random: np.arange(2000, 0, -10),
        lambda random: np.sort(random.choice(600, 200, replace=False)),
        lambda random: np.r_[np.arange(120), np.arange(80)],
        lambda random: random.permutation(np.r_[np.arange(197), 5, 50, 150]),
        lambda random: random.permutation(np.r_[np.arange(120), 900_000 + np.arange(80)]),
    ],
    ids=["count", "shuffled", "in tens", "with gaps", "joined", "with slips", "two ranges"],
)
def test_a_row_number_is_no_feature_whatever_its_name(numbers):
    random = np.random.RandomState(0)
    frame = table(random, np.zeros((200, 4)), anything=numbers(random))
    data = load(frame)
    assert data.schema.names == ("x1", "x2")
    assert data.content_hash == load(frame, drop="anything").content_hash
    assert coded(run(data).safeguards) == [("row-number", "anything")]
    kept = load(frame, keep="Anything")
    assert kept.schema.names == ("anything", "x1", "x2")
    assert coded(run(kept).safeguards) == [("kept-by-user", ["anything"])]


def test_a_row_number_is_found_though_some_rows_were_copied_with_theirs():
    random = np.random.RandomState(0)
    frame = table(random, np.zeros((200, 4)), n=random.permutation(200))
    assert load(pd.concat([frame, frame[:50]])).schema.names == ("x1", "x2")


@pytest.mark.slow
@pytest.mark.parametrize("spell", [lambda n: 1000 + n, lambda n: f"firm {chr(945 + n % 24)}{n}"])
@pytest.mark.parametrize("shape", [(30, 180), (60, 240), (150, 600), (120, 3000)])
@pytest.mark.parametrize("options", [{}, {"drop": "who"}])
def test_a_repeating_identifier_becomes_the_group(spell, shape, options):
    for seed in range(3):
        frame = customers(seed, *shape, spell)
        data = load(frame, **options)
        assert data.content_hash == load(frame, group="who").content_hash
        assert coded(data.safeguards) == [("grouped-by-identifier", "who")]


@pytest.mark.parametrize("first", [45_000, 20_250_100, 1_500_000_000])
def test_identifiers_are_found_though_they_lie_where_times_do(first):
    frame = customers(n_customers=60, n_rows=360, spell=lambda n: first + n)
    for options in ({}, {"drop": "who"}):
        data = load(frame, **options)
        assert (data.tables[0].groups.max(), data.objections) == (59, ())
    assert "who" not in load(frame.assign(who=first + np.arange(360))).schema.names


@pytest.mark.parametrize(
    "spell", ["C{:04}".format, "u{}@example.org".format, lambda n: 71_003 * n + 71_003]
)
def test_values_that_are_spelt_as_codes_are_identifiers_though_each_has_many_rows(spell):
    frame = customers(0, 40, 1600, spell)
    assert load(frame).content_hash == load(frame, group="who").content_hash
    assert is_untouched(customers(0, 40, 1600, "zone {}".format))


@pytest.mark.parametrize(
    ("spell", "options"),
    [
        (lambda n: n + 0.5, {}),
        (lambda n: 2**60 + n, {}),
        (lambda n: 2**60 + n, {"drop": "who"}),
        (lambda n: 10**15 + n, {"drop": "who"}),
        (lambda n: 10**22 + int(n), {"drop": "who"}),
    ],
    ids=["decimals", "huge", "huge and dropped", "16 digits", "23 digits"],
)
def test_identifiers_are_found_though_a_float_would_not_hold_them_whole(spell, options, tmp_path):
    frame = customers(0, 60, 360, spell)
    frame.to_csv(tmp_path / "t.csv", index=False)
    groups = load(tmp_path / "t.csv", **options).tables[0].groups
    assert groups.tolist() == pd.factorize(frame["who"])[0].tolist()


def test_customers_that_are_listed_in_rotation_are_groups_and_no_row_numbers():
    random, who = np.random.RandomState(0), np.arange(600) % 100
    frame = table(random, by_value(random, who), who=who)
    data = load(frame)
    assert (data.content_hash, len(data.safeguards)) == (load(frame, group="who").content_hash, 1)


def test_an_identifier_that_was_given_as_text_still_groups_the_rows():
    random = np.random.RandomState(0)
    who = random.geometric(0.02, 600)
    frame = table(random, by_value(random, who), who=[f"c{n:04}" for n in who])
    assert load(frame, text="who").tables[0].groups.tolist() == pd.factorize(who)[0].tolist()


def test_a_measurement_that_marks_each_customer_groups_the_rows_and_stays_a_feature():
    weights = np.random.RandomState(1).normal(70, 9, 60)
    data = load(customers(0, 60, 360, weights.__getitem__))
    assert (data.schema.names[0], data.tables[0].groups.max()) == ("who", 59)


def sorted_by_label(n_rows):
    frame = table(np.random.RandomState(0), np.zeros((n_rows, 4)))
    return frame.sort_values(LABELS).reset_index(drop=True)


@pytest.mark.parametrize("n_rows", [60, 600])
def test_serial_numbers_of_a_sorted_file_stop_the_run_however_far_apart_they_lie(n_rows):
    frame = sorted_by_label(n_rows)
    serials = np.random.RandomState(0).randint(1, 10**5, n_rows).cumsum()
    shuffled = frame.assign(n=serials).sample(frac=1, random_state=0)
    assert coded(load(shuffled).objections) == [("sorts-a-label", "n")]
    with pytest.raises(InputError, match=r'drop="n".*keep="n"'):
        run(load(shuffled))
    assert not load(shuffled, keep="n").objections


def test_a_price_may_decide_a_label_unless_it_rises_through_the_file():
    random = np.random.RandomState(0)
    frame = table(random, np.zeros((300, 4)), price=random.randint(1, 1000, 300))
    frame["late"] = (frame["price"] > 500).astype(int)
    assert is_untouched(frame)
    assert coded(load(frame.sort_values("price")).objections) == [("sorts-a-label", "price")]


def test_a_category_or_a_measurement_may_decide_a_label():
    random = np.random.RandomState(0)
    columns = {"team": random.choice(list("abcd"), 300), "weight": np.sort(random.rand(300))}
    frame = table(random, np.zeros((300, 4)), **columns)
    frame["late"], frame["login"] = frame["team"] == "a", frame["weight"] > 0.5
    assert is_untouched(frame)


def test_among_few_possible_rows_only_a_flag_copies_a_label():
    frame = pd.DataFrame({"size": [1, 1, 9, 9] * 10, "colour": ["red", "blue"] * 20})
    Y = pd.DataFrame({"big": frame["size"] > 5, "red": frame["colour"] == "red"})
    assert not Dataset.from_arrays(frame, Y).objections
    assert coded(Dataset.from_arrays(Y, Y).objections) == [("labels-restated", ["big", "red"])]


def test_customers_that_were_numbered_in_order_of_their_labels_are_found():
    frame = sorted_by_label(150).assign(who=range(150))
    frame = frame.sample(900, replace=True, random_state=0)
    frame["x1"] = np.random.RandomState(0).normal(size=900)
    frame["x2"] = frame["x1"] ** 2
    assert coded(load(frame).objections) == [("sorts-a-label", "who")]
    assert load(frame, drop="who").content_hash == load(frame, group="who").content_hash


def test_a_heading_settles_what_content_cannot():
    frame = customers(n_customers=8, n_rows=400)
    assert is_untouched(frame)
    assert load(frame.rename(columns={"who": "patient_id"})).tables[0].groups.max() == 7


def test_an_identifier_is_found_though_most_rows_have_0_for_it():
    frame = customers(n_customers=60, n_rows=900)
    frame.loc[:499, "who"] = 0
    assert load(frame).tables[0].groups.max() == 500 + 59


@pytest.mark.parametrize("placeholder", [None, "guest"])
def test_rows_without_an_identifier_are_groups_of_their_own(placeholder):
    frame = customers(n_customers=60, n_rows=600, spell="c{}".format)
    frame.loc[:249, "who"] = placeholder
    groups = load(frame, drop="who").tables[0].groups
    assert len(set(groups[:250])) == 250
    assert len(set(groups[250:])) == frame["who"][250:].nunique()


def test_nested_identifiers_are_grouped_by_the_wider_and_crossed_ones_are_asked_about():
    random = np.random.RandomState(0)
    thread = random.permutation(1200) % 300
    signal = by_value(random, thread, 1) + by_value(random, thread // 6)
    nested = load(table(random, signal, thread=thread, firm=thread // 6), drop=["thread", "firm"])
    assert nested.tables[0].groups.max() == 49
    item = random.permutation(1200) % 150
    signal = by_value(random, thread) + by_value(random, item)
    crossed = table(random, signal, thread=thread, item=item)
    assert [note.code for note in load(crossed).objections] == ["identifiers-cross"]
    with pytest.raises(InputError, match="group="):
        run(load(crossed))
    assert run(load(crossed, group="item")).split_by == ["group"]


def test_the_user_can_overrule_a_group():
    frame = customers()
    for options in ({"keep": "who"}, {"independent": True}):
        data = load(frame, **options)
        assert (data.schema.names[0], data.tables[0].groups) == ("who", None)
    assert [note.code for note in run(data).safeguards] == ["declared-independent"]


def test_a_test_file_that_shares_the_identifier_stops_the_run():
    frame = customers(n_rows=240)
    with pytest.raises(InputError, match=r"group has 60 test rows too.*independent=True"):
        run(load(frame[:180], test=frame[180:], drop="who"))


def test_the_test_rows_labels_have_no_say():
    random = np.random.RandomState(0)
    train = table(random, np.zeros((180, 4)), who=1000 + random.permutation(180) % 30)
    assert load(train, test=customers(n_rows=900), drop="who").tables[0].groups is None


ORDINARY = {
    "department": lambda r, n: (v := r.choice(list("abcdefghijkl"), n), by_value(r, v)),
    "coded category": lambda r, n: (v := r.randint(1, 13, n), by_value(r, v)),
    "skewed category": lambda r, n: (v := [f"s{k}" for k in r.zipf(1.6, n) % 50], by_value(r, v)),
    "age": lambda r, n: (v := r.randint(18, 90, n), along(r, v)),
    "age at a cliff": lambda r, n: (v := r.randint(18, 90, n), along(r, (v > 65) * 1.0, 9)),
    "year": lambda r, n: (v := r.randint(1900, 2025, n), along(r, v)),
    "sorted price": lambda r, n: (v := np.sort(r.randint(10**4, 10**7, n)), along(r, v)),
    "size": lambda r, n: (v := r.lognormal(4, 1, n).round(), along(r, np.log1p(v))),
    "weight": lambda r, n: (v := r.normal(70, 9, n).round(1), along(r, v)),
    "hour": lambda r, n: (v := r.randint(24, size=n), by_value(r, v // 6)),
    "latitude": lambda r, n: (v := r.uniform(30, 50, 12)[r.randint(12, size=n)], by_value(r, v)),
    "flag": lambda r, n: (v := r.randint(2, size=n), along(r, v)),
    "idle identifier": lambda r, n: (r.randint(n // 5, size=n), np.zeros((n, 4))),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ORDINARY)
@pytest.mark.parametrize("n_rows", [60, 300, 2000])
def test_an_ordinary_category_or_measurement_passes_untouched(kind, n_rows):
    for seed in range(5):
        random = np.random.RandomState(seed)
        values, signal = ORDINARY[kind](random, n_rows)
        frame = table(random, signal, column=values)
        assert is_untouched(frame)
        assert is_untouched(frame, drop="column")


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_the_tables_of_scikit_learn_pass_untouched(name):
    bunch = getattr(sklearn.datasets, f"load_{name}")(as_frame=True)
    data = Dataset.from_arrays(bunch.data, pd.get_dummies(bunch.target))
    assert (data.safeguards, data.objections) == ((), ())


DAYS = pd.date_range("2025-01-01", periods=300)
SPELLINGS = {
    "dates": DAYS,
    "text": DAYS.strftime("%d %b %Y"),
    "months": DAYS.strftime("%B %Y"),
    "Unix time": (DAYS - pd.Timestamp(0)) // pd.Timedelta("1s"),
    "serial days": 45658 + np.arange(300) // 2,
    "digits": DAYS.strftime("%Y%m%d").astype(int),
    "months in digits": DAYS.strftime("%Y%m").astype(int),
    "seconds in digits": DAYS.strftime("%Y%m%d%H%M%S").astype("int64"),
    "nanoseconds": (DAYS - pd.Timestamp(0)) // pd.Timedelta("1s") * 10**9,
}


@pytest.mark.slow
@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("kind", ["trend", "bursts"])
def test_labels_that_drift_along_dates_stop_the_run(spelling, kind):
    random, day = np.random.RandomState(0), np.arange(300)
    signal = along(random, day, 0.5) if kind == "trend" else by_value(random, day // 15, 1.5)
    frame = table(random, signal, when=SPELLINGS[spelling]).sample(frac=1, random_state=0)
    assert coded(load(frame).objections) == [("labels-drift", "when")]
    with pytest.raises(InputError, match=r'time="when".*keep="when"'):
        run(load(frame))
    assert run(load(frame, time="when")).split_by == ["time"]
    assert run(load(frame, keep="when")).status == "ok"


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M", "%d/%m/%Y", "%m/%d/%Y", "%Y%m%d"])
def test_dropping_the_dates_does_not_hide_the_drift(spelling):
    random = np.random.RandomState(0)
    frame = table(random, along(random, np.arange(300), 0.5), when=DAYS.strftime(spelling))
    assert coded(load(frame, drop="when").objections) == [("labels-drift", "when")]
    with pytest.raises(InputError, match=r'time="when".*independent=True'):
        run(load(frame, drop="when"))
    assert not load(frame, drop="when", independent=True).objections


def test_labels_that_are_unknown_neither_drift_nor_group_nor_hide_a_copy():
    random = np.random.RandomState(0)
    frame = table(random, np.zeros((300, 4)), when=DAYS, who=random.permutation(300) % 60).astype(
        dict.fromkeys(LABELS, float)
    )
    copy = frame["late"].copy()
    frame.loc[200:, LABELS[:2]] = np.nan
    frame.loc[frame["who"] % 2 == 0, LABELS[2:]] = np.nan
    assert is_untouched(frame, keep_unknown=True)
    objections = load(frame.assign(x3=copy), keep_unknown=True).objections
    assert coded(objections) == [("labels-restated", ["x3"])]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("cells", [7, np.nan, 1e300 * np.arange(50), [-1e308, 1e308] * 25])
@pytest.mark.parametrize("options", [{}, {"drop": "odd"}])
def test_a_constant_empty_or_enormous_column_passes(cells, options):
    frame = table(np.random.RandomState(0), np.zeros((50, 4)), odd=cells)
    assert is_untouched(frame, **options)


def test_dates_along_which_nothing_drifts_pass():
    frames = (table(np.random.RandomState(s), np.zeros((300, 4)), when=DAYS) for s in SEEDS)
    assert all(map(is_untouched, frames))


@pytest.mark.slow
def test_a_customers_own_date_is_no_drift():
    frames = [rows.assign(joined=DAYS[rows["who"] - 1000]) for rows in map(customers, SEEDS)]
    assert sum(bool(load(frame).objections) for frame in frames) <= 1
    assert all(load(frame, independent=True).objections for frame in frames)


def tags_of(frame):
    return [[label for label in LABELS if row[label]] for _, row in frame.iterrows()]


def test_features_that_restate_the_labels_stop_the_run_and_are_named():
    frame = table(np.random.RandomState(0), np.zeros((80, 4)))
    frame["tags"] = tags_of(frame)
    with pytest.raises(InputError, match="'billing', 'late', 'login', 'refund'"):
        run(load_dataset(frame, labels="tags:tags"))
    assert run(load_dataset(frame, labels="tags:tags", drop=LABELS)).status == "ok"
    assert run(load_dataset(frame, labels="tags:tags", keep=LABELS)).status == "ok"


@pytest.mark.parametrize(
    "copy",
    [
        lambda frame: frame["late"],
        lambda frame: 1 - frame["late"],
        lambda frame: frame["late"].map({0: "no", 1: "yes"}),
        lambda frame: frame["late"].where(frame.index > 0, 1 - frame["late"]),
        lambda frame: frame[LABELS].sum(axis=1),
        lambda frame: [(tags or [None])[0] for tags in tags_of(frame)],
        lambda frame: list(map("+".join, tags_of(frame))),
        lambda frame: frame["late"] + 1,
        lambda frame: frame["late"].map({0: "fine", 1: "overdue"}),
        lambda frame: frame["late"] * (1 + frame["x1"] ** 2),
        lambda frame: frame["x1"].where(frame["late"] == 1),
        lambda frame: frame[LABELS] @ [1, 2, 4, 8],
        lambda frame: frame[LABELS].to_numpy().argmax(axis=1),
    ],
    ids=[
        *("equal", "opposite", "in words", "with slips", "count", "main tag", "all tags"),
        *("1 or 2", "two words", "amount", "filled in", "bits", "main code"),
    ],
)
def test_one_column_that_restates_a_label_is_found_by_its_content(copy):
    frame = table(np.random.RandomState(0), np.zeros((200, 4)))
    assert coded(load(frame.assign(x3=copy(frame))).objections) == [("labels-restated", ["x3"])]


def test_a_text_that_only_lists_the_labels_stops_the_run():
    frame = table(np.random.RandomState(0), np.zeros((200, 4)))
    frame["note"] = list(map(", ".join, tags_of(frame)))
    assert coded(load(frame, text="note").objections) == [("labels-restated", ["note"])]
    assert not load(frame.assign(note="About " + frame["note"]), text="note").objections


def test_among_many_flags_only_one_with_the_name_of_its_label_is_a_copy():
    random = np.random.RandomState(0)
    X, Y = random.uniform(size=(200, 150)) < 0.1, random.uniform(size=(200, 4)) < 0.3
    X[:, 0] = Y[:, 1]
    names = [f"w{at}" for at in range(1, 150)]
    for name, is_copy in (("motif", False), ("is_late", True)):
        given = {"feature_names": [name, *names], "label_names": LABELS}
        assert bool(Dataset.from_arrays(sparse.csr_matrix(X), Y, **given).objections) == is_copy
    (objection,) = Dataset.from_arrays(np.c_[X, ~Y], Y).objections
    assert objection.fields["columns"] == ["x0", "x150", "x151", "x152", "x153"]


def test_a_dropped_column_of_the_label_sets_is_no_group():
    Y = np.random.RandomState(0).uniform(size=(600, 7)) < 0.5
    tags = [[f"tag{at}" for at in np.flatnonzero(row)] for row in Y]
    frame = pd.DataFrame({"x": np.arange(600) / 7, "tags": tags, "joined": map(";".join, tags)})
    assert load_dataset(frame, labels="tags:tags", drop="joined").tables[0].groups is None


def test_a_matrix_keeps_its_columns_and_so_is_refused():
    random = np.random.RandomState(0)
    frame = table(random, along(random, np.arange(200)))
    X, Y = frame[["x1", "x2"]].to_numpy(), frame[LABELS].to_numpy()
    with pytest.raises(InputError, match=r"'x2', 'x3', 'x4', 'x5'.*of the matrix"):
        run(Dataset.from_arrays(np.c_[X, Y], Y))
    numbered = np.c_[np.arange(200), X]
    assert coded(Dataset.from_arrays(numbered, Y).objections) == [("only-identifies-rows", ["x0"])]
    with pytest.raises(InputError, match='keep="x0"'):
        run(Dataset.from_arrays(numbered, Y))
    assert run(Dataset.from_arrays(numbered, Y, keep="x0")).status == "ok"
    assert Dataset.from_arrays(frame[["x1"]].assign(n=range(200)), Y).feature_names == ("x1",)


def test_an_arff_file_is_examined_as_a_table_is(tmp_path):
    frame = customers()
    header = "".join(f"@attribute {name} numeric\n" for name in frame)
    rows = frame.to_csv(header=False, index=False)
    path = write(tmp_path / "t.arff", f"@relation t\n{header}@data\n{rows}")
    assert (
        load(path).content_hash == load(path, drop="who").content_hash == load(frame).content_hash
    )


def test_keep_must_name_a_feature():
    with pytest.raises(InputError, match="Unknown feature 'woh'"):
        load(customers(), keep="woh")
    with pytest.raises(InputError, match="Give it one role"):
        load(customers(), keep="who", drop="who")


def test_the_flags_and_keys_reach_the_record_through_the_parsed_copy(mlbench, tmp_path):
    customers().to_csv("t.csv", index=False)
    write(
        tmp_path / "e.yaml",
        "methods: [prior]\nout: by-file\ndatasets:\n"
        "  - {dataset: t.csv, labels: 'last:4', keep: who, independent: true}\n",
    )
    mlbench("run", "e.yaml", "--in-process")
    flags = "--labels=last:4", "--keep=who", "--independent"
    mlbench("run", "-m", "prior", "-d", "t.csv", *flags, "--out=by-flags", "--in-process")
    for folder in ("by-file", "by-flags"):
        record = load_results(folder).records[0]
        assert len(record.safeguards) == 2
        assert record.dataset_arguments[2:] == list(flags)


@pytest.mark.slow
def test_every_dataset_of_the_catalogue_passes_untouched(real_data):
    for name in suites()["full"]:
        data = load_dataset(name)
        assert (name, data.safeguards, data.objections) == (name, (), ())
