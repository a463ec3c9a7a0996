"""What mpiprof adds to the fastest MPI calls, beside EZTrace."""

import re
import shutil
import statistics

from . import recordings
from .measure import SOURCE, Settings, Words, measure, print_row, print_table_head

RUNS_IN_A_ROUND = 2
MOST_FOR_PING_PONG = 0.2
MOST_FOR_TEST_NS = 25


def times_of(command: Words) -> tuple[float, float]:
    for folder in ("job", "mpi_calls_trace"):
        shutil.rmtree(folder, ignore_errors=True)
    ((trip, test),) = re.findall(r"ping-pong ([\d.]+) test ([\d.]+)", measure(command).output)
    return float(trip), float(test)


def run(settings: Settings) -> None:
    """Two ranks, each bound to a core. Each run is held against the bare one just before it."""
    source = str(SOURCE / "scripts/benchmarks/mpi_calls.c")
    program = recordings.made("./mpi_calls", ["mpicc", "-O2", source, "-o", "mpi_calls"])
    launcher = ["mpirun", "-np", "2", "--bind-to", "core"]
    bare = [*launcher, program, "100"]
    # EZTrace writes every call to a file, so it gets fewer.
    tools = {"mpiprof": [settings.mpiprof, "-o", "job", "--no-report", *bare],
             "EZTrace": [*launcher, "eztrace", "-t", "openmpi", program, "20"]}
    runs: dict[str, list[tuple[float, float, float, float]]] = {name: [] for name in tools}
    for _ in range(RUNS_IN_A_ROUND * settings.rounds):
        for name, command in tools.items():
            (bare_trip, bare_test), (trip, test) = times_of(bare), times_of(command)
            runs[name].append((bare_trip, trip / bare_trip - 1, bare_test, test - bare_test))

    print_table_head("Tool", "Ping-pong of 8 bytes, bare", "Slower by", "Quartiles",
                     "Failed MPI_Test, bare", "Slower by")
    for name, own in runs.items():
        bare_trip, slower, bare_test, more = (statistics.median(column) for column in zip(*own))
        low, _, high = statistics.quantiles([run[1] for run in own])
        is_ours = name == "mpiprof"
        print_row(name, f"{bare_trip:.0f} ns",
                  f"{slower:.0%}" + (", missed" if is_ours and slower > MOST_FOR_PING_PONG else ""),
                  f"{low:.0%} to {high:.0%}", f"{bare_test:.0f} ns",
                  f"{more:.0f} ns" + (", missed" if is_ours and more > MOST_FOR_TEST_NS else ""))
