"""On a shared file system each open is slow, so a rank makes few in the run directory."""

import re

import pytest

from harness import MPIPROF, build, mpiprof, need, report, run
from running import rank_folder, rank_record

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


def test_a_process_that_cannot_reach_its_rank_records_its_loads_itself(work):
    mpiprof("--tool=none", "--no-report", "-o", "run", "env", "MPIPROF_SOCKET=nobody-listens", "sleep", 0)
    (record,) = rank_folder("run").glob("process.*.txt")
    images = record.read_text().split("image\t")
    assert len(images) == 3 and "/sleep\t" in images[2] and "libc.so.6" in images[2]


def test_a_profile_that_lacks_such_a_process_is_not_complete(work):
    if run("unshare", "--net", "true", status=None).returncode != 0:
        pytest.skip("cannot make a network namespace here")
    mpiprof("--tool=sample", "--no-report", "-o", "run", "unshare", "--net", "true")
    document = report("run")
    assert document["ranks"][0]["data"] != "complete" and "could not reach" in str(document["warnings"])


def confined():
    return build("passing/confined.c", "-ldl", compiler="gcc")


@pytest.mark.parametrize("how", ["seccomp", "stall"])
def test_a_program_goes_on_where_it_must_not_or_cannot_call_its_rank(work, how):
    result = mpiprof("exec", "--tool=none", "-o", "run", confined(), how, status=None)
    if result.returncode == 77:
        pytest.skip("the tests run under a seccomp filter already")
    assert (result.returncode, result.stdout) == (0, "done\n")
    assert "libm.so.6" in [row["soname"] for row in report("run")["libraries"]]


def test_a_child_without_descriptors_makes_the_profile_partial(work):
    mpiprof("--tool=sample", "--no-report", "-o", "run", confined(), "descriptors")
    document = report("run")
    assert document["ranks"][0]["data"] != "complete" and "could not reach" in str(document["warnings"])
