"""The search spaces of each protocol: the methods' own, or the fixed grids of the LRML paper."""

from mlbench.estimator.space import SearchRange
from mlbench.methods.spec import MethodSpec

_C = SearchRange.of(1000.0, 100.0, 10.0, 1.0, 0.1, 0.01, 0.001, open_ends=(-1,), exhaustive=True)
_SHARES = SearchRange(
    "0.1, 0.2, ..., 0.9 of the rank",
    lambda *_: [tenths / 10 for tenths in range(1, 10)],
    exhaustive=True,
)
_RADII = SearchRange.of(0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, open_ends=(0, -1), exhaustive=True)

# These replace the methods' own ranges, and None leaves a parameter at its default. Any other
# method is tuned alike under both protocols.
PAPER_GRIDS: dict[str, dict[str, SearchRange | None]] = {
    "lrml": {"theta": _SHARES, "C": _C},
    "ml-trace": {"C": _C},
    "ml-fro": {"C": _C},
    "ml-max": {"radius": _RADII},
    "cplst": {"C": _C, "n_components": _SHARES},
    "leml": {"n_components": _SHARES, "C": _C},
    "max-margin": {"balance": None},
}


def search_space(spec: MethodSpec, protocol: str) -> dict[str, SearchRange]:
    """Return the ranges that a protocol searches for a method, by their parameters' names."""
    if protocol == "paper":
        return spec.search_space(PAPER_GRIDS.get(spec.built_in_name or "", {}))
    return spec.search_space()
