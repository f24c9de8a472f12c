"""Making TIB-SID's tables from its repository, which has a JSON-LD file for each record.

The tables are verified by their hashes, so not a byte of what is written here may change.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

from mlbench._utils.errors import InputError
from mlbench.data.files.archives import Member

_RECORD_PATH = re.compile(
    r"(?:.*/)?library-records-dataset/data/(?P<part>train|dev|test(?=/gold-standard-testset))"
    r"(?:/gold-standard-testset)?/(?P<type>[^/]+)/(?P<lang>[^/]+)/(?P<id>[^/]+)\.jsonld"
)
_SUBJECT_PREFIX = "gnd:"
_DOMAIN_PREFIX = "(classificationName=linsearch:mapping)"


def make_tables(members: Iterable[Member]) -> dict[str, bytes]:
    """Return each part's records as JSON Lines, and the subjects' names, by the files' names."""
    lines: dict[str, dict[str, bytes]] = {"train": {}, "dev": {}, "test": {}}
    names: dict[str, str] = {}
    for member in members:
        path = _RECORD_PATH.fullmatch(member.name)
        if path is None:
            continue
        content = member.read()
        try:
            fields, its_names = _read_record(json.loads(content)["@graph"])
            row = {"id": path["id"], "type": path["type"], "lang": path["lang"], **fields}
            line = json.dumps(row, ensure_ascii=False, separators=(",", ":"))
            lines[path["part"]][member.name] = f"{line}\n".encode()
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(f"{member.name} is not a library record.") from None
        names |= its_names

    tables = {}
    for part, by_path in lines.items():
        tables[f"{part}.jsonl.xz"] = b"".join(by_path[name] for name in sorted(by_path))
    listed = "".join(f"{subject}\t{names[subject]}\n" for subject in sorted(names))
    return tables | {"labels.tsv": listed.encode(errors="replace")}


def _read_record(graph: list[dict[str, Any]]) -> tuple[dict[str, Any], dict[str, str]]:
    """Return a record's fields, and its subjects' names. Each has a node of the graph."""
    (record,) = (node for node in graph if "title" in node)
    subjects = {link["@id"] for link in _as_list(record["dcterms:subject"])}
    names = {
        node["@id"].removeprefix(_SUBJECT_PREFIX): _as_text(node["sameAs"])
        for node in graph
        if node["@id"] in subjects
    }
    domains = {
        keyword.removeprefix(_DOMAIN_PREFIX)
        for keyword in _as_list(record.get("subject", []))
        if keyword.startswith(_DOMAIN_PREFIX)
    }
    fields = {
        "title": _as_text(record["title"]),
        "abstract": _as_text(record["abstract"]),
        "subjects": sorted(subject.removeprefix(_SUBJECT_PREFIX) for subject in subjects),
        "domains": sorted(domains),
    }
    return fields, names


def _as_text(value: str | list[str]) -> str:
    """Join one or several texts, with a single space between words."""
    return " ".join(" ".join(_as_list(value)).split())


def _as_list(value: Any) -> list[Any]:
    """JSON-LD writes a lone value without its list."""
    return value if isinstance(value, list) else [value]
