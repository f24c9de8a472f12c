"""Real processes, and methods that misbehave in them."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

METHODS = """
import os, signal, subprocess, sys, time
from pathlib import Path
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_info
from {name}_helper import ALPHA

class Method(BaseEstimator):
    def __init__(self, act="fit", tag=0, log="", wait=""):
        self.act, self.tag, self.log, self.wait = act, tag, log, wait

    def fit(self, X, Y):
        if self.log:
            threads = max(pool["num_threads"] for pool in threadpool_info())
            with open(self.log, "a") as log:
                print(self.tag, os.getpid(), threads, file=log)
        while self.wait and Path(f"{{self.wait}}{{self.tag}}").exists():
            time.sleep(0.02)
        if self.act in ("hang", "crash"):
            code = "import time; time.sleep(99)"
            child = subprocess.Popen([sys.executable, "-c", code, self.log])
        if self.act == "hang":
            child.wait()
        if self.act == "crash":
            os.kill(os.getpid(), signal.SIGABRT)
        if self.act == "exit":
            sys.exit(3)
        if self.act == "swell":
            np.ones(2**26).sum()
        os.write(1, b"noise")
        self.ridge_ = Ridge(ALPHA + self.tag).fit(X, Y)
        return self

    def predict(self, X):
        return self.ridge_.predict(X)
"""


@pytest.fixture
def method(tmp_path, monkeypatch):
    """Write the module, and return a function that spells a method of it."""
    name = f"own_{tmp_path.name}"
    Path(f"{name}.py").write_text(METHODS.format(name=name))
    Path(f"{name}_helper.py").write_text("ALPHA = 1.0\n")
    monkeypatch.setattr(sys, "path", list(sys.path))

    def spell(tag, **settings):
        settings = {
            "name": f"m{tag}",
            "tag": tag,
            "log": tmp_path / "log",
            "wait": tmp_path / "wait",
        } | settings
        return f"--method={name}:Method:" + ",".join(f"{key}={v}" for key, v in settings.items())

    spell.helper = Path(f"{name}_helper.py")
    return spell


@pytest.fixture
def start():
    """Start a module as a program, and kill whatever is left of it at the end."""
    started = []

    def popen(*arguments, **options):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        command = [sys.executable, "-m", *map(str, arguments)]
        # A shell's background job ignores Ctrl-C, and its children would too.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        started.append(subprocess.Popen(command, start_new_session=True, **streams))
        signal.signal(signal.SIGINT, before)
        return started[-1]

    yield popen
    for process in started:
        if process.poll() is None:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                each.kill()
        process.communicate()
