"""Upgrading the run records that earlier releases stored."""

from typing import Any

# Up to 0.2.0 a record held only its warnings' sentences. These phrases identify the kinds that
# are acted on. Any other sentence is kept as it is, under the code `uncoded`.
_CODE_BY_PHRASE = {
    "is on the edge of its grid": "edge-of-grid",
    " did not converge in ": "did-not-converge",
    "so nothing would be tagged": "precision-out-of-reach",
    " encountered in ": "library-warning",
}
_UNFINISHED = "It has not finished since its code, data or settings changed. Run it again."


def upgrade_record(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a record's keys as today's mlbench stores them. Their types are already checked."""
    upgraded = dict(stored)

    if "notes" not in stored:
        upgraded["notes"] = {}
        for key in ("warnings", "safeguards"):
            codes = [_code_of(sentence) for sentence in stored.get(key, [])]
            upgraded["notes"][key] = [{"code": code, "fields": {}} for code in codes]

    if "unfinished" not in stored:
        upgraded["unfinished"] = stored.get("error") == _UNFINISHED

    # The protocol's first revision copied a fault that MEKA mended in 1.9.1, by which this score
    # depended on the order of the labels. Release 0.1.0 stored no revisions.
    if stored.get("revisions", {}).get("protocol", 1) == 1:
        upgraded["metrics"] = dict(stored.get("metrics", {}))
        upgraded["metrics"].pop("average-precision:meka", None)
    return upgraded


def _code_of(sentence: Any) -> str:
    for phrase, code in _CODE_BY_PHRASE.items():
        if phrase in str(sentence):
            return code
    return "uncoded"
