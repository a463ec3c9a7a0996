"""mpiprof against each profiler's own viewer, on the same files."""

import json
import os
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import recordings
from .agreement import (Shares, added_up, our_functions, our_lines, our_modules, require_agreement,
                        require_text_like_json, samply_modules, their_functions, their_lines)
from .measure import Settings, Usage, Words, alternate, measure, print_row, print_table_head
from .replicas import rank_folder, replicate

PERF_SELF, PERF_TOTAL = r" +[\d.]+% +([\d.]+)%", r" +([\d.]+)% +[\d.]+%"
CALLGRIND_SELF = r" *[\d,]+ \( ?([\d.]+)%\)"
PPROF_SELF = r" +\d+ +([\d.]+)%"
PERF_REPORT = ["perf", "report", "--stdio"]
PEERS = Path(os.environ.get("MPIPROF_PEERS", f"/var/tmp/mpiprof-peers-{os.getuid()}"))
SAMPLY = PEERS / "samply/bin/samply"

# The recording has no build-id for the vdso. perf unwinds through its own all the same, and mpiprof does not.
VDSO_SHARE = 0.1

Answers = list[tuple[Shares, Shares]]


@dataclass
class Contest:
    title: str
    floor: float | None  # the least ratio of CPU times, for the slower of text and JSON
    options: Words
    files: Words
    peer: Words
    answers: Callable[[str, str], Answers]  # from mpiprof's JSON and the peer's output
    tolerance: float = 0.02  # of a percentage, for rounding


def self_costs(pattern: str) -> Callable[[str, str], Answers]:
    return lambda ours, theirs: [(our_functions(ours), their_functions(theirs, pattern))]


def perf_answers(ours: str, theirs: str) -> Answers:
    return [(our_functions(ours), their_functions(theirs, PERF_SELF)),
            (our_functions(ours, "total"), their_functions(theirs, PERF_TOTAL))]


def contests(settings: Settings) -> list[Contest]:
    return [
        Contest("LAMMPS, perf.data with -g", 7, [], [recordings.frame_pointer_stacks()], [*PERF_REPORT, "-i"],
                perf_answers),
        Contest("A C++ program by line", 25, ["--by=line"], [recordings.program_with_lines()],
                [*PERF_REPORT, "--sort", "srcline", "-i"],
                lambda ours, theirs: [(our_lines(ours), their_lines(theirs))]),
        Contest("LAMMPS, perf.data with DWARF stacks", 3, [], [recordings.dwarf_stacks()],
                [*PERF_REPORT, "--no-inline", "-i"], perf_answers, VDSO_SHARE),
        Contest("The same", None, [], [recordings.dwarf_stacks()],
                [str(SAMPLY), "import", "--save-only", "-o", "samply.json"],
                lambda ours, _: [(our_modules(ours), samply_modules(Path("samply.json").read_text()))]),
        Contest("LAMMPS, callgrind.out with instructions", 7, [], [recordings.callgrind_instructions()],
                ["callgrind_annotate", "--auto=no"],
                self_costs(CALLGRIND_SELF)),
        Contest("LAMMPS, gperftools", 30, [], [recordings.gperftools_profile(settings)],
                ["google-pprof", "--text", "/usr/bin/lmp"],
                self_costs(PPROF_SELF), 0.06),
    ]


def print_result(contest: Contest, text: Usage, as_json: Usage, peer: Usage) -> bool:
    """Returns whether the contest's floor is met."""
    compared = sum(require_agreement(contest.title, ours, theirs, contest.tolerance)
                   for ours, theirs in contest.answers(as_json.output, peer.output))
    rows = "lines" if "--by=line" in contest.options else "functions"
    require_text_like_json(contest.title, text.output, as_json.output, rows)
    samples = json.loads(as_json.output)["metrics"][0]["samples"]
    size = f"{samples:,} samples" if samples else f"{os.path.getsize(contest.files[0]) / 1e6:.1f} MB"
    words = [word for word in contest.peer[1:] if word not in ("-i", "-o", "samply.json", "/usr/bin/lmp")]
    ratio = peer.cpu / max(text.cpu, as_json.cpu)
    is_met = contest.floor is None or ratio >= contest.floor
    print_row(f"{contest.title}, {size}", f"`{' '.join([Path(contest.peer[0]).name, *words])}`",
              f"{text.cpu:.3f}, {as_json.cpu:.3f}, {peer.cpu:.2f}", f"**{ratio:.1f}**",
              f"{contest.floor or 'none'}{'' if is_met else ', missed'}",
              f"{peer.wall / max(text.wall, as_json.wall):.1f}",
              f"{max(text.mebibytes, as_json.mebibytes):.0f}, {peer.mebibytes:.0f}", str(compared))
    return is_met


def our_commands(settings: Settings, contest: Contest) -> list[Words]:
    report = [settings.mpiprof, "report", *contest.options]
    return [[*report, *contest.files], [*report, "--format=json", *contest.files]]


def many_ranks(settings: Settings) -> None:
    """The peer reads each file once. Without --no-inline it is so slow that only the real ranks are timed."""
    run = replicate(recordings.perf_run(settings), 256)
    files = [str(rank_folder(run, rank) / "perf.data") for rank in range(256)]
    command = [*PERF_REPORT, "--no-inline", "-i"]
    each = [measure([*command, file]) for file in files]

    def answers(ours: str, _: str) -> Answers:
        totals = [rank["total"] for rank in json.loads(ours)["ranks"]]
        weighted = [(name, share * total / sum(totals)) for usage, total in zip(each, totals, strict=True)
                    for name, share in their_functions(usage.output, PERF_SELF).items()]
        return [(our_functions(ours), added_up(weighted))]

    contest = Contest("LAMMPS, 256 ranks' perf.data", None, [], files, command, answers)
    text, as_json = alternate(our_commands(settings, contest), settings.rounds)
    peer = Usage(sum(usage.cpu for usage in each), sum(usage.wall for usage in each),
                 max(usage.mebibytes for usage in each), "")
    print_head()
    print_result(contest, text, as_json, peer)
    plain = len(files) * statistics.mean(measure([*PERF_REPORT, "-i", file]).cpu for file in files[:8])
    slower = max(text.cpu, as_json.cpu)
    print(f"\nWithout --no-inline, the peer would take {plain:.0f} s: {plain / slower:.0f} times as long")


def print_head() -> None:
    print_table_head("Input", "Peer", "CPU seconds: text, JSON, peer", "Times faster", "Floor",
                     "In wall time", "MiB: mpiprof, peer", "Shares compared")


def run(settings: Settings) -> None:
    if not SAMPLY.exists():
        sys.exit("samply is not installed: scripts/install-peers samply")
    print_head()
    missed = []
    for contest in contests(settings):
        commands = [*our_commands(settings, contest), [*contest.peer, *contest.files]]
        if not print_result(contest, *alternate(commands, settings.rounds)):
            missed.append(contest.title)
    if missed:
        sys.exit("below the floor: " + "; ".join(missed))
