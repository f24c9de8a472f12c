"""Following the advice of a command's refusal."""

import json
import re
import shlex

from click.testing import CliRunner

from mlbench.cli import main

_FLAG = re.compile(r"--(?:keep-unknown|independent)\b|--[a-z-]+ (?:'[^']*'|\S*[=:]\S*[^\s.,;])")


def advised(message):
    """List the flags that a message gives in full, each with its value."""
    return [shlex.split(flag) for flag in _FLAG.findall(message)]


def cardinality_by_advice(mlbench, arguments, choice=0):
    """Describe a dataset that is refused at first, adding one of each refusal's flags."""
    arguments = ["datasets", *arguments, "--format", "json"]
    result = mlbench(*arguments, status=2)
    for _ in range(3):
        arguments += advised(result.output)[choice]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        if result.exit_code == 0:
            return json.loads(result.stdout)[0]["cardinality"]
    raise AssertionError(result.output)
