"""Following the advice of a command's refusal, flag by flag."""

import json

from click.testing import CliRunner

from mlbench.cli import main
from tests.data.advice import advised


def advised_flags(message):
    """List the flags that a message gives with a value, and then the switches."""
    switches = ("keep_unknown", "independent")
    flags = []
    for keyword, value in advised(message):
        if keyword not in switches:
            flags.append([f"--{keyword.replace('_', '-')}", value])
    return flags + [[flag] for flag in ("--keep-unknown", "--independent") if flag in message]


def cardinality_by_advice(mlbench, arguments, choice=0):
    """Describe a dataset that is refused at first, adding one of each refusal's flags."""
    arguments = ["datasets", *arguments, "--format", "json"]
    result = mlbench(*arguments, status=2)
    for _ in range(3):
        arguments += advised_flags(result.output)[choice]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        if result.exit_code == 0:
            return json.loads(result.stdout)[0]["cardinality"]
    raise AssertionError(result.output)
