"""Lets callers give a dense truth and a mask, until all give `Labels`."""

from typing import Any

from mlbench.data.labels import Labels


def held(labels: Any, mask: Any = None) -> Labels:
    return labels if isinstance(labels, Labels) else Labels.of(labels, mask)
