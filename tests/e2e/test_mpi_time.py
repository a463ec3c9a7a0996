"""Wall time and samples in MPI, against what programs measure and count themselves."""

import os
import signal
import sys
from pathlib import Path

import pytest
from bare_tools import module
from harness import (MPIPROF, SOURCE, TOOLS, as_ordinary_user, build, function, line_of, mpiprof, need,
                     report, run)

SHARES = "shares/shares.c"
TRANSPORTS = {
    "shared memory": ("mpicc.openmpi", ["mpirun.openmpi", "--mca", "btl", "self,vader"]),
    "tcp": ("mpicc.openmpi",
            ["mpirun.openmpi", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]),
    "mpich": ("mpicc.mpich", ["mpiexec.mpich"]),
}


def call(document, name):
    (row,) = [row for row in document["mpi_calls"] if row["name"] == name]
    return row


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_barrier_time_agrees_with_mpi_wtime(work, transport):
    compiler, launcher = TRANSPORTS[transport]
    program = build(SHARES, compiler=compiler)
    result = run(*as_ordinary_user(), MPIPROF, "-o", "run", *launcher, "-np", 4, program, 8_000_000, 2)
    measured = {int(rank): float(seconds) * 1e9
                for rank, seconds in map(str.split, result.stdout.splitlines())}

    document = report("run")
    assert document["imbalance"]["rank"] == 2
    assert document["imbalance"]["waiting_in"] == "MPI_Barrier"
    barrier = call(report("--ranks=0,1,3", "run"), "MPI_Barrier")
    assert barrier["calls"] == 15
    assert barrier["wall_ns"] == pytest.approx(sum(measured.values()) - measured[2], rel=0.05)
    assert [site["caller"]["line"] for site in barrier["sites"]] == [line_of(SHARES, "the wait")]
    for rank in document["ranks"]:
        assert 0 < rank["startup_wall_ns"] < rank["wall_ns"] - rank["mpi_wall_ns"]
        assert 0 <= rank["unsampled_ns"] < rank["wall_ns"]


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
@pytest.mark.parametrize("binding, tool", [("mpi", "perf"), ("mpi_f08", "perf"), ("mpi", "callgrind")])
def test_fortran_calls_count_once_and_arrive_whole(work, mpi, binding, tool):
    flags = [f"-DBINDING={binding}", *(["-DF08"] if binding == "mpi_f08" else [])]
    program = build("mpi_time/calls.F90", *flags, compiler=f"mpif90.{mpi}")
    mpiprof(f"--tool={tool}", "-o", "run", f"mpiexec.{mpi}", "-np", 2, program)
    assert Path("named-in-fortran").exists()
    document = report("run")
    counts = {name: call(document, f"MPI_{name}")["calls"]
              for name in ("Init", "Barrier", "Sendrecv", "File_open")}
    assert counts == {"Init": 2, "Barrier": 14, "Sendrecv": 2, "File_open": 2}
    assert Path(call(document, "MPI_Barrier")["sites"][0]["caller"]["file"]).name == "calls.F90"


def test_mpi4py_calls_are_timed(work):
    if run(sys.executable, "-c", "import mpi4py", status=None).returncode != 0:
        pytest.skip("python3-mpi4py is not installed")
    script = ("from mpi4py import MPI; import time; world = MPI.COMM_WORLD; world.Barrier();"
              "time.sleep(0.3 * world.rank); start = MPI.Wtime(); world.Barrier();"
              "world.rank or print(MPI.Wtime() - start)")
    waited = float(mpiprof("-o", "run", "-np", 2, sys.executable, "-c", script).stdout)
    barrier = call(report("--ranks=0", "run"), "MPI_Barrier")
    assert barrier["calls"] == 2
    assert barrier["wall_ns"] >= 0.95 * waited * 1e9


def test_another_pmpi_tool_still_sees_every_call(work):
    tool = build("mpi_time/other_tool.c", "-shared", "-fPIC", name="libother.so")
    result = mpiprof(f"--env=LD_PRELOAD={tool}", "-o", "run", "-np", 1, build(SHARES), 1000)
    assert "the other tool saw 5 barriers" in result.stdout
    assert call(report("run"), "MPI_Barrier")["calls"] == 5


def test_without_timing_the_samples_tell(work):
    mpiprof("--no-mpi-timing", "-o", "run", "-np", 2, build(SHARES), 10_000_000, 1)
    document = report("run")
    assert [rank["mpi_wall_ns"] for rank in document["ranks"]] == [None, None]
    barrier = call(document, "MPI_Barrier")
    assert (barrier["calls"], barrier["wall_ns"]) == (None, None)
    assert barrier["total"] > 0
    assert document["imbalance"]["rank"] == 1


@pytest.mark.parametrize("tool", TOOLS)
def test_openmp_spinning_is_waiting(work, tool):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("libgomp does not spin on a single CPU")
    program = build("shares/threads.c", "-fopenmp", compiler="gcc")
    units = 4_000_000 if tool == "callgrind" else 300_000_000
    summary = mpiprof(f"--tool={tool}", "-o", "run", program, units,
                      env={"GOMP_SPINCOUNT": "infinite"}).stderr
    document = report("run")
    (rank,) = document["ranks"]
    spinning = module(document, "libgomp")["self"]
    assert 0 < 0.95 * spinning <= rank["openmp_wait"] <= rank["total"] - function(document, "lonely")["self"]
    # Both threads get the same CPU time. How many instructions a spin then makes under valgrind varies.
    assert (0.01 if tool == "callgrind" else 0.1) < rank["openmp_wait"] / rank["total"] < 0.9
    if tool == "callgrind":
        assert "OpenMP" in summary


@pytest.mark.parametrize("tool", TOOLS)
def test_the_quickstart_example_shows_fftw_kernels(work, tool):
    need("mpicc")
    run("mpicc", "-O2", "-g", SOURCE / "docs/example/spectrum.c", "-lfftw3", "-lm", "-o", "spectrum")
    signals = 20 if tool == "callgrind" else 1500
    result = mpiprof(f"--tool={tool}", "-o", "run", "-np", 2, "./spectrum", signals)
    assert result.stdout == "strongest frequency: 440\n"
    document = report("run")
    (fftw,) = [module for module in document["modules"] if "libfftw3.so" in module["path"]]
    if not Path(fftw["path"]).is_relative_to("/usr"):
        pytest.skip("this FFTW is not Debian's stripped one")
    assert fftw["unnamed"] < 0.02 * fftw["self"]
    hottest = next(row for row in document["functions"] if row["module"] == fftw["path"])
    assert hottest["named_by"] == "code-match"
    assert hottest["name"] in result.stderr and "libfftw3.a" in result.stderr


def test_a_call_that_never_returns_counts_unless_its_record_is_from_long_before_the_end(work):
    mpiprof("-o", "run", build("mpi_time/deadlock.c"), status=128 + signal.SIGALRM)
    document = report("run")
    assert call(document, "MPI_Recv")["calls"] == 1
    # The rank's time ends with the last look at its thread, and the call's with the rank.
    unseen_ns = document["ranks"][0]["time"]["unmeasured"] + 50e6
    assert document["ranks"][0]["mpi_wall_ns"] + unseen_ns >= call(document, "MPI_Recv")["wall_ns"] > 0

    (record,) = work.glob("run/ranks/0/0/mpi.*.txt")
    record.write_text("so-far\t1\n" + record.read_text())
    document = report("run")
    assert document["ranks"][0]["mpi_wall_ns"] is None
    assert call(document, "MPI_Recv")["total"] > 0
