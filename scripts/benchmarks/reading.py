"""mpiprof against each profiler's own viewer, on the same files."""

import json
import os
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from . import recordings
from .agreement import (Shares, added_up, our_functions, our_lines, require_agreement,
                        require_text_like_json, their_functions, their_lines)
from .measure import Settings, Usage, Words, alternate, measure, print_row, print_table_head
from .replicas import rank_folder, replicate

PERF_SELF, PERF_TOTAL = r" +[\d.]+% +([\d.]+)%", r" +([\d.]+)% +[\d.]+%"
CALLGRIND_SELF = r" *[\d,]+ \( ?([\d.]+)%\)"
PPROF_SELF = r" +\d+ +([\d.]+)%"
PERF_REPORT = ["perf", "report", "--stdio"]

Answers = list[tuple[Shares, Shares]]


@dataclass
class Contest:
    title: str
    target: float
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
        Contest("LAMMPS, perf.data with -g", 8, [], [recordings.frame_pointer_stacks()], [*PERF_REPORT, "-i"],
                perf_answers),
        Contest("A C++ program by line", 50, ["--by=line"], [recordings.program_with_lines()],
                [*PERF_REPORT, "--sort", "srcline", "-i"],
                lambda ours, theirs: [(our_lines(ours), their_lines(theirs))]),
        Contest("LAMMPS, perf.data with DWARF stacks", 2.5, [], [recordings.dwarf_stacks()],
                [*PERF_REPORT, "--no-inline", "-i"], perf_answers),
        Contest("LAMMPS, callgrind.out with instructions", 20, [], [recordings.callgrind_instructions()],
                ["callgrind_annotate", "--auto=no"],
                self_costs(CALLGRIND_SELF)),
        Contest("LAMMPS, gperftools", 10, [], [recordings.gperftools_profile(settings)],
                ["google-pprof", "--text", "/usr/bin/lmp"],
                self_costs(PPROF_SELF), 0.06),
    ]


def print_result(contest: Contest, text: Usage, as_json: Usage, peer: Usage) -> None:
    compared = sum(require_agreement(contest.title, ours, theirs, contest.tolerance)
                   for ours, theirs in contest.answers(as_json.output, peer.output))
    rows = "lines" if "--by=line" in contest.options else "functions"
    require_text_like_json(contest.title, text.output, as_json.output, rows)
    samples = json.loads(as_json.output)["metrics"][0]["samples"]
    size = f"{samples:,} samples" if samples else f"{os.path.getsize(contest.files[0]) / 1e6:.1f} MB"
    name = " ".join(word for word in contest.peer if word not in ("-i", "/usr/bin/lmp"))
    print_row(f"{contest.title}, {size}", f"`{name}`", f"{text.cpu:.3f} s, {peer.cpu:.2f} s",
              f"**{peer.cpu / text.cpu:.1f}**", f"{contest.target:g}", f"{peer.wall / text.wall:.1f}",
              f"{peer.cpu / as_json.cpu:.1f}", f"{text.mebibytes:.0f}, {peer.mebibytes:.0f}", str(compared))


def our_commands(settings: Settings, contest: Contest) -> list[Words]:
    report = [settings.mpiprof, "report", *contest.options]
    return [[*report, *contest.files], [*report, "--format=json", *contest.files]]


def many_ranks(settings: Settings) -> None:
    """The peer reads each file once. Without --no-inline it is so slow that only the real ranks are timed."""
    run = replicate(recordings.default_run(settings), 256)
    files = [str(rank_folder(run, rank) / "perf.data") for rank in range(256)]
    command = [*PERF_REPORT, "--no-inline", "-i"]
    each = [measure([*command, file]) for file in files]

    def answers(ours: str, _: str) -> Answers:
        totals = [rank["total"] for rank in json.loads(ours)["ranks"]]
        weighted = [(name, share * total / sum(totals)) for usage, total in zip(each, totals, strict=True)
                    for name, share in their_functions(usage.output, PERF_SELF).items()]
        return [(our_functions(ours), added_up(weighted))]

    contest = Contest("LAMMPS, 256 ranks' perf.data", 30, [], files, command, answers)
    text, as_json = alternate(our_commands(settings, contest), settings.rounds)
    peer = Usage(sum(usage.cpu for usage in each), sum(usage.wall for usage in each),
                 max(usage.mebibytes for usage in each), "")
    print_result(contest, text, as_json, peer)
    plain = len(files) * statistics.mean(measure([*PERF_REPORT, "-i", file]).cpu for file in files[:8])
    print(f"\nWithout --no-inline, the peer would take {plain:.0f} s: {plain / text.cpu:.0f} times as long")


def run(settings: Settings) -> None:
    print_table_head("Input", "Peer", "CPU time: mpiprof, peer", "Times faster", "Target", "In wall time",
                     "As JSON", "MiB: mpiprof, peer", "Shares compared")
    for contest in contests(settings):
        commands = [*our_commands(settings, contest), [*contest.peer, *contest.files]]
        text, as_json, peer = alternate(commands, settings.rounds)
        print_result(contest, text, as_json, peer)
    many_ranks(settings)
