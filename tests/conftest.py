import os
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from mlbench.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

MIRROR = Path(os.environ["MLBENCH_MIRROR"]).resolve() if os.environ.get("MLBENCH_MIRROR") else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("MLBENCH_FORBID_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's data folder, reaches the network or writes into the checkout."""
    monkeypatch.setenv("MLBENCH_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("MLBENCH_MIRROR", str(tmp_path / "no-mirror"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("FORCE_COLOR", "MLBENCH_DATASETS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))  # an experiment file adds its folder


@pytest.fixture
def real_data(isolated, monkeypatch):
    if MIRROR is None or not MIRROR.is_dir():
        pytest.skip("needs the suite `full`: set MLBENCH_MIRROR to a folder that holds them")
    monkeypatch.setenv("MLBENCH_MIRROR", str(MIRROR))


@pytest.fixture
def program():
    """Find a program that the test needs, or skip."""

    def find(*names):
        found = next(filter(None, map(shutil.which, names)), None)
        return found or pytest.skip(f"needs {names[0]} on the PATH")

    return find


@pytest.fixture
def mlbench():
    """Run a command, and check its exit status."""

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke
