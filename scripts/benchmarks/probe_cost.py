"""What --probe adds to a call, beside uftrace's patching of the same function."""

import json
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import Settings, Words, measure, print_row, print_table_head

# So few that the probe never stops timing, and so many that it soon does.
TIMED_CALLS = 200_000
COUNTED_CALLS = 50_000_000
TARGET_NS = 100


def ns_per_call(front: Words, calls: int) -> float:
    for folder in ("probed", "traced"):
        shutil.rmtree(folder, ignore_errors=True)
    return float(measure([*front, "./small_calls", str(calls)]).output)


def run(settings: Settings) -> None:
    source = Path(__file__).with_name("small_calls.c")
    subprocess.run(["gcc", "-O2", "-g", source, "-o", "small_calls"], check=True)
    probed = [settings.mpiprof, "--no-report", "--probe=small_function", "-o", "probed"]
    traced = ["uftrace", "record", "--no-libcall", "--no-event", "-P", "small_function", "-d", "traced"]
    timed, counted, by_uftrace, shown = [], [], [], []
    for _ in range(settings.rounds):
        alone = ns_per_call([], TIMED_CALLS)
        timed.append(ns_per_call(probed, TIMED_CALLS) - alone)
        report = measure([settings.mpiprof, "report", "--format=json", "probed"]).output
        (probe,) = json.loads(report)["probes"]
        shown.append(probe["wall_ns"] / TIMED_CALLS)
        counted.append(ns_per_call(probed, COUNTED_CALLS) - alone)
        by_uftrace.append(ns_per_call(traced, TIMED_CALLS) - alone)
        uftrace_report = measure(["uftrace", "report", "-d", "traced"]).output
        if probe["timed_calls"] != TIMED_CALLS or str(TIMED_CALLS) not in uftrace_report:
            sys.exit("not every call was timed")

    print_table_head("Added to a call", "Median", "Range")
    for title, costs in (("`--probe`, timing", timed), ("`--probe`, only counting", counted),
                         ("uftrace", by_uftrace), ("left in the reported time", shown)):
        print_row(title, f"{statistics.median(costs):.0f} ns", f"{min(costs):.0f} to {max(costs):.0f}")
    if statistics.median(timed) > min(TARGET_NS, statistics.median(by_uftrace)):
        sys.exit(f"a probe costs over {TARGET_NS} ns, or more than uftrace")
