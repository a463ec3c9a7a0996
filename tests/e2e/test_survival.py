"""Jobs that abort, crash or are killed keep their profiles. scripts/failure-matrix runs every case."""

import contextlib
import itertools
import os
import signal
import sys
import time

import pytest

from cluster import LAUNCHERS, cluster  # noqa: F401
from harness import ALL_TOOLS, MPIPROF, build, function, report, run
from running import (UNITS, await_ready, eventually, mpiprof_process, process_fields, processes_in,
                     rank_record, started)

FAILURES = ["abort", "fortran-abort", "segfault", "sigterm", "ctrl-c"]
SIGNALS = {"sigterm": signal.SIGTERM, "ctrl-c": signal.SIGINT}
MATRIX = list(itertools.product(["openmpi4", "openmpi5", "mpich"], ALL_TOOLS, FAILURES))
SIGKILL_MATRIX = list(itertools.product(["openmpi4", "openmpi5", "mpich"], ["sample", "perf", "pprof"]))
WHOLE = os.environ.get("MPIPROF_FAILURE_MATRIX") == "1"
ONE_HOST = [("openmpi4", "sample", "segfault"), ("openmpi4", "perf", "ctrl-c"),
            ("openmpi5", "pprof", "sigterm"), ("mpich", "sample", "fortran-abort"),
            ("mpich", "callgrind", "abort"), ("mpich", "perf", "segfault")]
TWO_HOSTS = [("openmpi5", "perf", "abort"), ("mpich", "sample", "ctrl-c")]

# conda-forge's mpifort would look for conda's own compiler.
os.environ.setdefault("OMPI_FC", "gfortran")


def doomed_job(launcher, tool, failure, line):
    compiler = LAUNCHERS[launcher].need().compiler
    if failure == "fortran-abort":
        program = build("survival/doomed.f90", "-fno-inline", compiler=compiler.replace("mpicc", "mpifort"))
    else:
        program = build("survival/doomed.c", compiler=compiler)
    return [MPIPROF, f"--tool={tool}", "-o", "run", "--no-report", *line, program, failure, UNITS[tool]]


def check_survival(work, failure, command, segfault_status):
    """`segfault_status` is what the launcher gives for a segfault without mpiprof."""
    with started(*command) as job:
        if failure in SIGNALS:
            await_ready(job)
            os.kill(mpiprof_process(work), SIGNALS[failure])
        job.communicate(timeout=600)
    status = job.returncode if job.returncode >= 0 else 128 - job.returncode
    if failure in SIGNALS:
        assert status != 0
    elif failure == "segfault":
        assert status == segfault_status
    else:
        assert status == 7
    document = report("run", "--no-match")
    assert [rank["data"] for rank in document["ranks"]] == ["complete"] * 2, document["warnings"]
    assert function(document, "last_work")["self_min"] > 0
    eventually(lambda: not processes_in(work))


@pytest.mark.parametrize("launcher, tool, failure", MATRIX if WHOLE else ONE_HOST)
def test_on_one_host(work, launcher, tool, failure):
    line = [LAUNCHERS[launcher].program, "-np", "2"]
    job = doomed_job(launcher, tool, failure, line)
    check_survival(work, failure, job, 11 if launcher == "mpich" else 139)


@pytest.mark.cluster
@pytest.mark.parametrize("launcher, tool, failure", MATRIX if WHOLE else TWO_HOSTS)
def test_on_two_hosts(cluster, work, launcher, tool, failure):  # noqa: F811
    job = doomed_job(launcher, tool, failure, cluster.line(launcher))
    check_survival(work, failure, cluster.words(*job), 255 if launcher == "mpich" else 139)


def cpu_seconds(pid):
    return sum(map(int, process_fields(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


@pytest.mark.parametrize("launcher, tool", SIGKILL_MATRIX if WHOLE else SIGKILL_MATRIX[:3])
def test_sigkill_to_the_program(work, launcher, tool):
    """No handler runs in a program that the out-of-memory killer ends. Here both ranks wait in MPI_Recv."""
    with started(*doomed_job(launcher, tool, "deadlock", [LAUNCHERS[launcher].program, "-np", "2"])) as job:
        used = {pid: cpu_seconds(pid) for pid in await_ready(job) + await_ready(job)}
        eventually(lambda: all(cpu_seconds(pid) > before + 0.5 for pid, before in used.items()))
        for pid in used:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        job.communicate(timeout=600)
    eventually(lambda: not processes_in(work))
    document = report("run", "--no-match")
    assert [rank["data"] for rank in document["ranks"]] == ["complete"] * 2, document["warnings"]
    assert function(document, "last_work")["self_min"] > 0
    calls = {row["name"]: row for row in document["mpi_calls"]}
    assert (calls["MPI_Barrier"]["calls"], calls["MPI_Recv"]["calls"]) == (2, 2)
    assert calls["MPI_Recv"]["wall_ns"] > 0.4e9 and calls["MPI_Recv"]["total"] > 0


def kill_everything(work):
    victims = list(processes_in(work))
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in victims:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


@pytest.mark.parametrize("launcher, tool", SIGKILL_MATRIX if WHOLE else SIGKILL_MATRIX[:1])
def test_sigkill_to_the_whole_job_loses_one_interval_at_most(work, launcher, tool):
    """As a batch system's last step does it. The whole matrix waits out the real interval of 30 s."""
    interval = 30 if WHOLE else 1
    with started(*doomed_job(launcher, tool, "deadlock", [LAUNCHERS[launcher].program, "-np", "2"]),
                 env={} if WHOLE else {"MPIPROF_FLUSH_SECONDS": "1"}) as job:
        ranks = await_ready(job) + await_ready(job)
        before = sum(map(cpu_seconds, ranks))
        eventually(lambda: sum(map(cpu_seconds, ranks)) > before + 1)
        owed = sum(map(cpu_seconds, ranks))
        time.sleep(interval + 1)  # the ranks go on waiting in MPI_Recv, on a core
        kill_everything(work)
    document = report("run", "--no-match")
    assert [rank["data"] for rank in document["ranks"]] == ["partial"] * 2
    assert function(document, "last_work")["self_min"] != 0
    seconds = sum(rank["total"] for rank in document["ranks"]) * (0.01 if tool == "pprof" else 1e-9)
    assert seconds > 0.8 * owed


def test_sigkill_at_once_keeps_the_samples_and_the_last_load(work):
    """The program is dead long before the first flush."""
    script = "import ctypes, os; sum(range(10**7)); ctypes.CDLL('libresolv.so.2'); os.kill(os.getpid(), 9)"
    run(MPIPROF, "--no-report", "-o", "run", sys.executable, "-c", script, status=137)
    (rank,) = report("run", "--no-match")["ranks"]
    assert rank["data"] == "complete" and rank["total"] > 0
    assert "libresolv.so.2" in run(MPIPROF, "libs", "run").stdout


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_sigkill_to_a_rank_leaves_a_whole_profile_and_no_process(work, tool):
    script = """trap '' TERM; setsid "$0" never & "$0" never; echo survived"""
    with started(MPIPROF, "exec", f"--tool={tool}", "-o", "run", "sh", "-c", script,
                 build("passing/steady.c", compiler="gcc")) as rank:
        await_ready(rank)
        await_ready(rank)
        os.killpg(rank.pid, signal.SIGKILL)
        assert rank.stdout.read() == ""
    eventually(lambda: not processes_in(work))
    end = rank_record("run", "end.txt")
    assert (end["signal"], end["profile"]) == ("9", "complete")


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_sigkill_to_everything_keeps_what_the_timer_flushed(work, tool):
    def has_costs():
        return "\nsteady," in run(MPIPROF, "report", "--format=csv", "run", status=None).stdout

    with started(MPIPROF, "exec", f"--tool={tool}", "-o", "run", build("passing/steady.c", compiler="gcc"),
                 "never", env={"MPIPROF_FLUSH_SECONDS": "1"}) as rank:
        await_ready(rank)
        eventually(has_costs)  # so a report also works while the job runs
        kill_everything(work)
    document = report("run", "--no-match")
    assert document["ranks"][0]["data"] == "partial"
    assert function(document, "steady")["self"] > 0


@pytest.mark.cluster
def test_a_signal_that_slurm_sends_to_every_process_arrives_once(cluster, work):  # noqa: F811
    line = cluster.line("srun", ["node1"])
    program = build("launch/count_signals.c", compiler="gcc")
    with started(*cluster.words(MPIPROF, "--tool=perf", "-o", "run", "--no-report", *line, program)) as job:
        await_ready(job)
        os.kill(mpiprof_process(work), signal.SIGUSR1)
        assert job.stdout.readline() == "checkpoint\n"
        os.kill(mpiprof_process(work), signal.SIGTERM)
        assert job.stdout.read() == ""
