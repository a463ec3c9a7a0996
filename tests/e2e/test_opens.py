"""On a shared file system each open is slow, so a rank makes few in the run directory."""

import re

import pytest

from harness import MPIPROF, build, need, run
from running import rank_record

FLUSH_NS = 0.75e9  # with MPIPROF_FLUSH_SECONDS=1, a flush is never late, and may be one tick early


def opens_in_run_directory(work, tool, *command, launcher=()):
    """Failed ones and listings too, by the rank, its tool and its program."""
    need("strace")
    run(*launcher, "strace", "-f", "--seccomp-bpf", "-y", "-e", "trace=/^(open|creat)", "-o", "trace",
        MPIPROF, "exec", f"--tool={tool}", "-o", work / "run", *command, env={"MPIPROF_FLUSH_SECONDS": 1})
    pattern = rf"(?:open\w*|creat)\(.*?{re.escape(str(work))}/run\b([^\">]*)"
    return re.findall(pattern, (work / "trace").read_text())


@pytest.mark.parametrize("tool", ["none", "sample", "perf", "pprof", "stat", "callgrind"])
def test_a_rank_makes_twenty_opens_and_two_for_each_flush(work, tool):
    if tool == "callgrind":  # MPI would take it a minute to start
        opens = opens_in_run_directory(work, tool, "true")
    else:
        opens = opens_in_run_directory(work, tool, build("mpi_calls/untimed.c"), "polling",
                                       launcher=["mpirun", "-np", 1])
    flushes = int(rank_record("run", "end.txt")["wall_ns"]) // FLUSH_NS
    assert any("/process." in path for path in opens)
    assert len(opens) <= 20 + 2 * flushes, opens
