"""A user who does just what each message advises."""

import ast
import re
import shlex

from mlbench.data.readers.options import Reading

_FLAG = re.compile(r"--([a-z-]+) ('[^']*'|\S*[^\s.,])")
_KEYWORD = re.compile(r"\b([a-z_]+)=(\"[^\"]*\")")
_LISTS = ("drop", "text", "keep")


def advised(message):
    """Return each option that a message gives with a value, in order, by its keyword."""
    found = []
    for flag, value in _FLAG.findall(message):
        found.append((flag.replace("-", "_"), shlex.split(value)[0]))
    for keyword, value in _KEYWORD.findall(message):
        found.append((keyword, ast.literal_eval(value)))
    # "--labels takes ..." gives no value.
    return [pair for pair in found if pair[0] in Reading.model_fields and pair[1] != "takes"]


def with_advice(options, keyword, value):
    """Return the options with one more. It joins a list, and replaces anything else."""
    if keyword in _LISTS:
        value = [*options.get(keyword, []), value]
    return options | {keyword: value}


def as_flags(options):
    flags = []
    for keyword, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            flags += [f"--{keyword.replace('_', '-')}", value]
    return flags
