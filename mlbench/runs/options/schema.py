"""TRANSITION: use training.options.read_level."""

from functools import partial
from types import SimpleNamespace

from mlbench.training.options import CONDITIONS, read_level

FIELDS = {name: SimpleNamespace(rule=partial(read_level, name)) for name in CONDITIONS}
