"""What running under mpiprof costs the job."""

import os
import re
import shutil
import statistics

from . import recordings
from .measure import SOURCE, Settings, Words, alternate, measure

# One pair of runs differs by more than what is looked for, so these take many.
PAIRS_IN_A_ROUND = 8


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


def timed_call(settings: Settings) -> None:
    program = compiled("tests/fixtures/mpi_time/call_cost.c")
    profiled = [settings.mpiprof, "-o", "job", "--no-report", program]
    bare, ours = alternate([[program], profiled], 1, forget_job)
    print(f"A timed MPI call: {float(ours.output) - float(bare.output):.0f} ns more")


def loop_time(command: Words) -> float:
    forget_job()
    return float(re.findall(r"Loop time of ([\d.]+)", measure(command).output)[0])


def sampling(settings: Settings) -> None:
    """Two ranks, each bound to a core as in production. Each profiled run stands between two bare ones."""
    job = ["mpirun", "-np", "2", "--bind-to", "core", *recordings.lammps(2000)]
    bare, ratios = [loop_time(job)], []
    for _ in range(PAIRS_IN_A_ROUND * settings.rounds):
        profiled = loop_time([settings.mpiprof, "-o", "job", "--no-report", *job])
        bare.append(loop_time(job))
        ratios.append(profiled / statistics.mean(bare[-2:]) - 1)
    low, middle, high = statistics.quantiles(ratios)
    print(f"LAMMPS's loop time of {statistics.median(bare):.2f} s under the default tool: {middle:+.1%} "
          f"(quartiles {low:+.1%} and {high:+.1%}, of {len(ratios)} runs)")


def run(settings: Settings) -> None:
    print()
    start_and_end(settings)
    timed_call(settings)
    sampling(settings)
