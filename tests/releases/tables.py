"""Tables in many layouts and encodings, some with slips, and what a release reads them as.

At a release: python -m tests.releases.tables > table_hashes/VERSION.json
"""

import json
import random
import tempfile
import warnings
from pathlib import Path

import mlbench

COUNT = 300
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "mac_roman"]
ODD = ["", "NA", "nan", "1e-320", "+1", "-0", " 3 ", "007", "1.", ".5", "1,250", "9" * 23, "?"]
COLUMNS = [
    [str(n) for n in range(-5, 500)],
    [repr(n / 7) for n in range(-50, 50)],
    ["0,5", "12,25", "3"],
    ["True", "False"],
    ["red", "Blue", "a b", "x,y", '5"', "two\nlines"],
    ["café", "Größe", "€", "±", "“x”"],
    ["🙂🙂", "→", "请退", "да"],
]
TAGS = ["", "sky", "sky;sea", "c++|a-b", "250.0, sea", "['sky', 'sea']", "[sky]", "sky sea"]


def table(seed):
    """Return a file's text, encoding and `labels`. Only `random()` is the same in every Python."""
    draw = random.Random(seed).random

    def pick(choices):
        return choices[int(draw() * len(choices))]

    def cell(text):
        needs_quotes = quotes_all or any(mark in text for mark in (separator, '"', "\n"))
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    separator, quotes_all, has_tags = pick(",,;\t| "), draw() < 0.2, draw() < 0.3
    columns = [pick(COLUMNS) for _ in range(pick([1, 2, 4]))]
    labels = [[*TAGS[:2], pick(TAGS)]] if has_tags else ["01", "01"]
    rows = [[f"c{at}" for at in range(len(columns))] + (["t"] if has_tags else ["a", "b"])]
    for _ in range(pick([2, 8, 70, 130])):
        features = [pick(ODD if draw() < 0.02 else column) for column in columns]
        rows.append([*features, *map(pick, labels)])
    lines = [separator.join(map(cell, row)) for row in rows]
    if draw() < 0.3:
        lines.insert(pick(range(len(lines))), pick(["", " ", separator * 3]))
    if draw() < 0.2:
        lines.insert(0, pick(["Données", f"sep={separator}"]))
    text = "".join(line + "\n" for line in lines).replace("\n", pick(["\n", "\r\n", "\r"]))
    return text, pick(ENCODINGS), "tags:t" if has_tags else "last:2"


def hashes(seeds, saved_as=None):
    """Return the start of each read table's hash, by its seed. `saved_as` is another encoding."""
    found = {}
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for seed in seeds:
            text, encoding, labels = table(int(seed))
            path = Path(folder, f"{seed}.csv")
            path.write_bytes(text.encode(saved_as or encoding, "replace"))
            try:
                found[str(seed)] = mlbench.load_dataset(path, labels=labels).content_hash[:12]
            except mlbench.InputError:
                continue
    return found


if __name__ == "__main__":
    print(json.dumps(hashes(range(COUNT))))
