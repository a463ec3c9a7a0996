"""Checks that mpiprof and a peer gave the same answer. A benchmark of a wrong answer is worth nothing."""

import collections
import json
import re
import sys
from pathlib import PurePath
from typing import Any

Shares = dict[str, float]

NOTABLE = 0.3  # percent; below this, tools differ in which alias of a function they choose
LAMMPS_FUNCTION = r"(LAMMPS_NS::[\w:]+)(?=[(\s]|$)"


def require_agreement(title: str, ours: Shares, theirs: Shares, tolerance: float) -> int:
    """Returns how many shares were compared."""
    notable = {name for shares in (ours, theirs) for name, share in shares.items() if share >= NOTABLE}
    if not notable:
        sys.exit(f"{title}: neither tool printed anything to compare")
    for name in sorted(notable):
        our, their = ours.get(name, 0), theirs.get(name, 0)
        if abs(our - their) > tolerance:
            sys.exit(f"{title}: {name} has {our:.2f}%, and in the peer {their:.2f}%")
    return len(notable)


def require_text_like_json(title: str, text: str, as_json: str, rows: str) -> None:
    """The JSON is compared with the peer, so the text must agree with the JSON."""
    shares = our_shares(as_json, rows, "self")
    shown = re.findall(r"(?m)^ ?([\d.]+)% +(\d.*)$", text[text.index("Hottest"):])
    for share, rest in shown:
        def is_shown(row: Any) -> bool:
            place = f":{row['line']}" if rows == "lines" and row["line"] else ""
            return (row.get("name") or row["function"])[:5] in rest and rest.endswith(place)

        # Text leaves out what a function did under MPI, which may be a part of libc's.
        least = float(share) - 0.06
        most = 100 if "libc.so" in rest and rows == "functions" else least + 0.12
        if not any(least <= own <= most and is_shown(row) for row, own in shares):
            sys.exit(f"{title}: JSON has nothing like the row '{share}% {rest}'")
    if len(shown) < 3:
        sys.exit(f"{title}: the text report has no table")


def added_up(pairs: list[tuple[str, float]]) -> Shares:
    shares: Shares = collections.defaultdict(float)
    for name, share in pairs:
        shares[name] += share
    return shares


def our_shares(output: str, rows: str, field: str) -> list[tuple[Any, float]]:
    document = json.loads(output)
    return [(row, 100 * row[field] / document["metrics"][0]["total"]) for row in document[rows]]


def our_functions(output: str, field: str = "self") -> Shares:
    """LAMMPS's named functions, without their parameters."""
    named = [(re.match(LAMMPS_FUNCTION, row["name"]), share)
             for row, share in our_shares(output, "functions", field)]
    return added_up([(name[1], share) for name, share in named if name])


def our_lines(output: str) -> Shares:
    return added_up([(f"{PurePath(row['file']).name}:{row['line']}", share)
                     for row, share in our_shares(output, "lines", "self") if row["file"]])


def their_functions(output: str, share_pattern: str) -> Shares:
    """The pattern finds the percentage at the start of a line."""
    rows = re.findall(rf"(?m)^{share_pattern}[^(\n]*?[ :]{LAMMPS_FUNCTION}", output)
    return added_up([(name, float(share)) for share, name in rows])


def their_lines(output: str) -> Shares:
    rows = re.findall(r"(?m)^ +([\d.]+)% +([^?\s]+:[1-9]\d*)\b", output)
    return added_up([(line, float(share)) for share, line in rows])


def our_modules(output: str) -> Shares:
    return added_up([(PurePath(row["path"]).name, share)
                     for row, share in our_shares(output, "modules", "self")])


def samply_modules(profile: str) -> Shares:
    """The self cost of each module in the Firefox Profiler's format."""
    document = json.loads(profile)
    samples: collections.Counter[str] = collections.Counter()
    for thread in document["threads"]:
        for stack in thread["samples"]["stack"]:
            function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
            resource = thread["funcTable"]["resource"][function]
            library = thread["resourceTable"]["lib"][resource] if resource >= 0 else None
            samples[document["libs"][library]["name"] if library is not None else "[unknown]"] += 1
    return {name: 100 * count / samples.total() for name, count in samples.items()}
