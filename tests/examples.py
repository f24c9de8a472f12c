"""Running a page's examples, as a reader would."""

import gzip
import re
import shlex
from pathlib import Path

from tests import writers
from tests.helpers import random_problem


def write_a_users_files():
    X, Y = random_problem(40, 4, 3)
    for name, rows in (("train", slice(30)), ("test", slice(30, 40))):
        Path(f"{name}.txt.gz").write_bytes(gzip.compress(writers.libsvm(X[rows], Y[rows])))
    songs = (f"{row},{90 + row},{'pop;rock' if row % 2 else 'jazz'}" for row in range(20))
    Path("songs.csv").write_text("\n".join(["id,tempo,genres", *songs]))


def run_examples(blocks, mlbench):
    """Run blocks of (language, text) in order.

    A YAML block's first line names its file. A block of Python that starts so is saved too.
    """
    write_a_users_files()
    namespace = {"__name__": "__main__"}
    for language, text in blocks:
        is_module = language == "python" and re.match(r"# \w+\.py\n", text)
        if language == "python" and not is_module:
            exec(text, namespace)
        elif language == "yaml" or is_module:
            path = Path(text.splitlines()[0].removeprefix("# "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        elif language == "sh":
            for line in text.splitlines():
                mlbench(*shlex.split(line.partition(" > ")[0], comments=True)[1:])
