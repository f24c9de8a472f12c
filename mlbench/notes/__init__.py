"""Every note's code and wording. The code that finds something out gives only the fields."""

# Importing a module declares its kinds, so that any stored note can be worded.
from mlbench.notes import (  # noqa: F401
    data,
    gate,
    methods,
    pairing,
    paper,
    reports,
    runs,
    scores,
    tables,
    training,
    vectors,
)
