"""What running under mpiprof costs the job."""

import os
import re
import shutil
import statistics

from . import recordings
from .measure import SOURCE, Settings, Words, alternate, measure, print_row, print_table_head

# One pair of runs differs by more than what is looked for, so these take many.
PAIRS_IN_A_ROUND = 8

# A measurement of this length holds one flush, and so has its true share of them.
FLUSH_SECONDS = 30


def forget_job() -> None:
    shutil.rmtree("job", ignore_errors=True)


def compiled(source: str) -> str:
    program = "./" + os.path.basename(source).removesuffix(".c")
    return recordings.made(program, ["mpicc", "-O2", str(SOURCE / source), "-o", program])


def start_and_end(settings: Settings) -> None:
    job = ["mpirun", "-np", "4", compiled("scripts/benchmarks/empty.c")]
    bare, ours = alternate([job, [settings.mpiprof, "-o", "job", "--tool=none", *job]],
                           PAIRS_IN_A_ROUND * settings.rounds, forget_job)
    print(f"An empty job of four ranks: {bare.wall:.3f} s bare, {ours.wall:.3f} s with --tool=none: "
          f"{1000 * (ours.wall - bare.wall):+.0f} ms, {ours.wall / bare.wall - 1:+.1%}")


def lost_share(command: Words) -> float:
    forget_job()
    return float(re.findall(r"lost ([\d.]+)", measure(command).output)[0])


def profilers(settings: Settings) -> dict[str, Words]:
    """What stands in front of the program. All take 100 samples a second, as mpiprof does by default."""
    ours = [settings.mpiprof, "exec", "-o", "job"]
    perf = ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", "-z", "-e", "cpu-clock", "-F", "99"]
    return {
        "mpiprof, sampling and all collectors": ours,
        "mpiprof --tool=perf --frequency=99": [*ours, "--tool=perf", "--frequency=99"],
        "perf record --call-graph=dwarf alone": [*perf, "--call-graph=dwarf,16384", "-o", "job.data", "--"],
        "gperftools alone": ["env", "LD_PRELOAD=libprofiler.so.0", "CPUPROFILE=job.prof"],
    }


def sampling(settings: Settings) -> None:
    """The time that a rank loses, which it measures itself: whole runs differ by more than is looked for.

    The rank is bound to a core, and so is all that works for it, as in a job that fills its node.
    """
    launcher = ["mpirun", "-np", "1", "--bind-to", "none", "taskset", "-c", str(max(os.sched_getaffinity(0)))]
    program = [compiled("scripts/benchmarks/spinning.c"), str(FLUSH_SECONDS)]
    fronts = profilers(settings)
    bare: list[float] = []
    shares: dict[str, list[float]] = {name: [] for name in fronts}
    for _ in range(settings.rounds):
        bare.append(lost_share([*launcher, *program]))
        for name, front in fronts.items():
            shares[name].append(lost_share([*launcher, *front, *program]))
    floor = statistics.median(bare)
    print_table_head("A rank that owns its core, under", "loses", f"least and most of {len(bare)} runs")
    print_row("nothing", f"{floor:.2%}", f"{min(bare):.2%}, {max(bare):.2%}")
    for name, own in shares.items():
        print_row(name, f"{statistics.median(own) - floor:+.2%}",
                  f"{min(own) - floor:+.2%}, {max(own) - floor:+.2%}")


def run(settings: Settings) -> None:
    print()
    start_and_end(settings)
    sampling(settings)
