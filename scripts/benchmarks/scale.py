"""How a report grows with ranks and samples, and what mpiprof-merge leaves to its first process."""

import json
import shutil
import sys
from pathlib import Path

from . import recordings
from .measure import Settings, Usage, Words, alternate, measure, print_row, print_table_head
from .replicas import replicate

MOST_OPEN_FILES = 32
SCREEN_LINES = 50
LARGEST_SIZE = 65_536
MOST_SECONDS_A_RANK = 0.002
MOST_MEBIBYTES = 2e9 / 2**20


def with_few_files(command: Words) -> Words:
    return ["sh", "-c", f'ulimit -n {MOST_OPEN_FILES} && exec "$@"', "sh", *command]


def first_reports(run: Path, commands: list[Words], rounds: int) -> list[Usage]:
    return alternate(commands, rounds, lambda: shutil.rmtree(run / "cache", ignore_errors=True))


def print_usage(title: str, usage: Usage) -> None:
    print_row(title, f"{usage.cpu:.2f} s", f"{usage.wall:.2f} s", f"{usage.mebibytes:.0f}")


def require(holds: bool, complaint: str) -> None:
    if not holds:
        sys.exit(complaint)


def growth(what: str, small: Usage, large: Usage) -> str:
    return (f"Ten times the {what}: {large.cpu / small.cpu:.1f} times the CPU time, "
            f"{large.wall / small.wall:.1f} times the wall time, "
            f"{large.mebibytes / small.mebibytes:.1f} times the memory")


def describe_files(run: Path, size: int) -> str:
    files = list(run.glob("ranks/*/*/*"))
    kilobytes = sum(path.stat().st_size for path in files) / size / 1000
    return (f"A rank has {len(files) / size:.0f} files and {kilobytes:.0f} kB, and "
            f"{(run / 'cache/resolved').stat().st_size / size / 1000:.1f} kB in the cache")


def check_replicas(settings: Settings, real: Path, large: Path) -> None:
    """Each function of the replicas costs a whole multiple of what it did."""
    small, big = (json.loads(measure([settings.mpiprof, "report", "--format=json", str(run)]).output)
                  for run in (real, large))
    factor = len(big["ranks"]) // len(small["ranks"])
    costs = [sorted((row["module"], row["address"] or "", row["self"] * times, row["total"] * times)
                    for row in document["functions"]) for document, times in ((small, factor), (big, 1))]
    require(costs[0] == costs[1], f"{large} does not add up to {factor} times {real}")


def ranks(settings: Settings) -> list[str]:
    real = recordings.default_run(settings)
    small, large = replicate(real, 408), replicate(real, 4096)
    report = [settings.mpiprof, "report"]
    tenth, = first_reports(small, [[*report, str(small)]], settings.rounds)
    print_usage("408 ranks", tenth)
    whole, = first_reports(large, [with_few_files([*report, str(large)])], settings.rounds)
    print_usage("4,096 ranks", whole)
    alone, = first_reports(large, [[*report, "--jobs=1", str(large)]], 1)
    print_usage("The same with `--jobs=1`", alone)
    require(alone.output == whole.output, "the report depends on --jobs")

    merge = Path(settings.mpiprof).with_name("mpiprof-merge")
    if merge.exists():
        merged, = first_reports(large, [["mpirun", "-np", "2", str(merge), "--jobs=1", str(large)]], 1)
        print_usage("The same by `mpiprof-merge`, two processes of one thread", merged)
        require(merged.output == whole.output, "mpiprof-merge gives another report")
    else:
        print(f"{merge} is not built, and is left out", file=sys.stderr)

    again, page, libs = alternate([[*report, str(large)], [*report, "--format=html", str(large)],
                                   with_few_files([settings.mpiprof, "libs", str(large)])], settings.rounds)
    print_usage("Again, from the run's cache", again)
    print_usage(f"Its page, of {len(page.output) / 1e6:.1f} MB", page)
    print_usage("`mpiprof libs`", libs)
    lines = [usage.output.count("\n") for usage in (whole, libs)]
    require(max(lines) <= SCREEN_LINES, f"the summary and libs have {lines} lines")
    check_replicas(settings, real, large)
    return [growth("ranks", tenth, whole), f"The summary has {lines[0]} lines, and libs {lines[1]}",
            describe_files(large, 4096)]


def largest(settings: Settings) -> None:
    real = recordings.default_run(settings)
    large = replicate(real, LARGEST_SIZE)
    report = [settings.mpiprof, "report", str(large)]
    first, = first_reports(large, [with_few_files(report)], 1)
    print_table_head("Report", "CPU time", "Wall time", "MiB")
    print_usage(f"{LARGEST_SIZE:,} ranks", first)
    print_usage("Again, from the run's cache", measure(report))
    print(f"\nA rank takes {first.cpu / LARGEST_SIZE * 1000:.2f} ms")
    print(describe_files(large, LARGEST_SIZE))
    require(first.output.count("\n") <= SCREEN_LINES, "the summary is longer than a screen")
    require(first.cpu <= MOST_SECONDS_A_RANK * LARGEST_SIZE, "a rank takes more than 2 ms")
    require(first.mebibytes <= MOST_MEBIBYTES, "the report takes more than 2 GB")


def samples(settings: Settings) -> list[str]:
    usages = []
    for steps in (5000, 50000):
        report = [settings.mpiprof, "report", recordings.frame_pointer_stacks(steps)]
        usages += alternate([report], settings.rounds)
        count = json.loads(measure([*report, "--format=json"]).output)["metrics"][0]["samples"]
        print_usage(f"One rank, {count:,} samples with -g", usages[-1])
    return [growth("samples", *usages)]


def run(settings: Settings) -> None:
    print_table_head("Report", "CPU time", "Wall time", "MiB")
    findings = ranks(settings) + samples(settings)
    print("", *findings, sep="\n")
