"""Finding tags that are several others joined by a mark which was not taken for the separator."""

import re
from collections import Counter
from collections.abc import Collection

from mlbench.data.readers.tables.columns import bare

# What could join two tags.
_JOINT = re.compile(r"[^\w\s]+|_+| and ")
_MOST_JOINTS_TRIED = 8


def likeliest_joint(tags: Collection[str]) -> tuple[str, list[str]]:
    """Return the mark that explains the most tags as others joined, and those tags.

    It is a space if no mark does better.
    """
    counts = Counter(joint for tag in sorted(tags) for joint in _JOINT.findall(tag))
    joints = [" ", *(joint for joint, _ in counts.most_common(_MOST_JOINTS_TRIED))]
    compounds_by = {joint: compound_tags(tags, joint) for joint in joints}
    joint = max(joints, key=lambda joint: len(compounds_by[joint]))
    return joint, compounds_by[joint]


def compound_tags(tags: Collection[str], joint: str) -> list[str]:
    """Return the tags that are several other tags with this joint between them.

    A part counts as a tag if it stands alone somewhere, or comes first in one tag and later in
    another. A mere prefix, such as `topic` in `topic:sport`, does neither.
    """
    parts_of = {tag: [bare(part) for part in tag.split(joint) if part.strip()] for tag in tags}
    alone, first, later = set[str](), set[str](), set[str]()
    for parts in parts_of.values():
        first.update(parts[:1])
        later.update(parts[1:])
        if len(parts) == 1:
            alone.add(parts[0])
    known = alone | (first & later)
    compounds = []
    for tag, parts in parts_of.items():
        is_code = re.fullmatch(r"\d+(\.\d+)+", tag)  # such as the diagnosis 250.1
        if len(set(parts)) > 1 and known.issuperset(parts) and not is_code:
            compounds.append(tag)
    return sorted(compounds)
