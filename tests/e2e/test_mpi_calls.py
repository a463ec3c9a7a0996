"""Every MPI call reaches what it would reach without mpiprof, and those into a real MPI are timed."""

import os

import pytest
from aarch64 import under_qemu
from harness import MPIPROF, TOOLS, as_ordinary_user, build, mpiprof, report, run
from peers import peer
from running import rank_folder

SHARED = ("-shared", "-fPIC")


def calls(document):
    return {row["name"]: row for row in document["mpi_calls"] if row["calls"]}


def assert_waited(name, printed_seconds):
    """Rank 1's own clock stands around the call, and the call before it may have the same name."""
    assert calls(report("--ranks=1", "run"))[name]["wall_ns"] > 0.5e9 * float(printed_seconds)


def conda_job(mpi, source, compiler="mpicc"):
    """The line that runs a fixture on two ranks of a peer. Its compiler would look for conda's own gcc."""
    os.environ.update(MPICH_CC="gcc", OMPI_CC="gcc")
    prefix = peer(mpi)
    program = build(source, f"-Wl,-rpath,{prefix}/lib", compiler=prefix / "bin" / compiler)
    return [prefix / "bin/mpiexec", "-n", 2, program]


@pytest.mark.parametrize("mode", ["now", "lazy", "deep"])
@pytest.mark.parametrize("order", [1, -1])
def test_stubs_and_the_real_mpi_each_get_their_own_calls(work, mode, order):
    stubs = build("mpi_calls/stubs.c", *SHARED, compiler="gcc", name="libstubs.so")
    serial = build("mpi_calls/serial_solver.c", *SHARED, stubs, *(["-DDEEP"] if mode == "deep" else []),
                   compiler="gcc")
    parallel = build("mpi_calls/parallel_solver.f90", *SHARED, compiler="mpif90")
    result = mpiprof("-o", "run", "-np", 2, build("mpi_calls/host.c"), mode, *[serial, parallel][::order])
    stubs_got = f"the stubs got {2 if mode == 'deep' else 1}"
    assert sorted(result.stdout.splitlines()) == ["rank 0 got 42", "rank 1 got 42", stubs_got, stubs_got]
    timed = calls(report("run"))
    assert timed["MPI_Bcast"]["calls"] == 2 and "MPI_Barrier" not in timed


@pytest.mark.parametrize("tool", [*TOOLS, "stat", "none"])
def test_a_program_without_mpi_finds_none(work, tool):
    assert mpiprof(f"--tool={tool}", build("mpi_calls/probe.c", compiler="gcc")).stdout == "serial\n"


@pytest.mark.parametrize("flags, options", [
    ((), ()), ((), ("--no-audit",)), (("-fno-plt",), ()), (("-Wl,-z,now",), ()), (("-pg",), ()),
    (("-fno-pie", "-no-pie"), ())])
def test_every_way_to_a_function_is_timed_and_looks_as_before(work, flags, options):
    program = build("mpi_calls/lookups.c", *flags)
    alone = run("mpirun", "-np", 1, program).stdout
    assert "pending error: 1" in alone and "libmpi.so.40 at its start: 1" in alone
    profiled = run(*as_ordinary_user(), MPIPROF, "--tool=perf", *options, "-o", "run", "-np", 1, program)
    assert profiled.stdout == alone
    assert calls(report("run"))["MPI_Barrier"]["calls"] == 6


def test_a_call_from_the_top_of_a_coroutine_s_stack(work):
    mpiprof("-o", "run", "-np", 1, build("mpi_calls/coroutine.c"))
    assert calls(report("run"))["MPI_Barrier"]["calls"] == 1


def test_a_tool_that_is_linked_in_keeps_working_and_its_calls_are_timed(work):
    lines = mpiprof("-o", "run", "-np", 2, build("mpi_calls/own_tool.c")).stdout.splitlines()
    waited, *said = sorted(lines)
    assert said == ["the other tool saw 2 barriers"] * 2
    assert calls(report("run"))["MPI_Barrier"]["calls"] == 4
    assert_waited("MPI_Barrier", waited)


@pytest.mark.parametrize("compiler", ["mpicc", "mpicc_abi"])
def test_the_calls_of_mpi_4_are_timed(work, compiler):
    job = conda_job("mpich5", "mpi_calls/newer_calls.c", compiler)
    assert_waited("MPI_Allreduce", mpiprof("-o", "run", *job).stdout)
    counts = {name: row["calls"] for name, row in calls(report("run")).items()}
    assert counts == {"MPI_Init": 2, "MPI_Barrier": 2, "MPI_Allreduce": 2, "MPI_Bcast_init": 2,
                      "MPI_Start": 4, "MPI_Wait": 4, "MPI_Psend_init": 1, "MPI_Precv_init": 1,
                      "MPI_Pready": 1, "MPI_Finalize": 2}
    (record,) = rank_folder("run").glob("mpi.*.txt")
    assert "world-size\t2\n" in record.read_text()


def test_mpi4py_4_is_timed(work):
    prefix = peer("mpich5")
    script = ("from mpi4py import MPI; import array; world = MPI.COMM_WORLD; total = array.array('d', [1]);"
              "[world.Allreduce(MPI.IN_PLACE, total) for _ in range(3)]; assert total[0] == 8")
    mpiprof("-o", "run", prefix / "bin/mpiexec", "-n", 2, prefix / "bin/python", "-c", script)
    assert calls(report("run"))["MPI_Allreduce"]["calls"] == 6


@pytest.mark.parametrize("mpi", ["openmpi5", "mpich5"])
def test_setting_up_a_session_is_start_up(work, mpi):
    job = conda_job(mpi, "mpi_calls/session.c")
    assert_waited("MPI_Barrier", mpiprof("-o", "run", *job).stdout)
    document = report("run")
    timed = calls(document)
    set_up = ["MPI_Session_init", "MPI_Group_from_session_pset", "MPI_Comm_create_from_group"]
    start_up = sum(rank["startup_wall_ns"] for rank in document["ranks"])
    assert start_up >= sum(timed[name]["wall_ns"] for name in set_up)  # the rest is the loader's
    assert all(timed[name]["startup"] for name in set_up)
    assert timed["MPI_Session_finalize"]["calls"] == 2


@pytest.mark.parametrize("tool", ["perf", "pprof"])
def test_time_in_a_local_call_is_not_computing(work, tool):
    mpiprof(f"--tool={tool}", "-o", "run", "-np", 1, build("mpi_calls/untimed.c"), "pack")
    document = report("run")
    timed = sum(row["wall_ns"] for name, row in calls(document).items() if name != "MPI_Init")
    assert document["ranks"][0]["mpi_wall_ns"] - timed > 0.25e9  # of half a second of CPU time


@pytest.mark.parametrize("work_in", ["polling", "tool"])
def test_calls_that_were_timed_are_not_taken_for_untimed(work, work_in):
    mpiprof("-o", "run", "-np", 1, build("mpi_calls/untimed.c"), work_in)
    assert report("run")["ranks"][0]["mpi_wall_ns"] > 0


def test_a_call_that_escaped_the_timer_leaves_the_wall_time_undivided(work):
    summary = mpiprof("-o", "run", "-np", 1, build("mpi_calls/untimed.c"), "hidden").stderr
    assert "rank 0 spent time in MPI_Recv, which was not timed" in " ".join(summary.split())
    assert " ran for " not in summary
    assert report("run")["ranks"][0]["mpi_wall_ns"] is None


@pytest.mark.parametrize("damage", [
    lambda text: "", lambda text: "\0" * len(text), lambda text: text[:len(text) // 2],
    lambda text: text[:text.rindex("call\t")], lambda text: text.replace("\t1\t", "\t7\t", 1)],
    ids=["empty", "zeros", "cut", "cut at a line", "another digit"])
def test_a_damaged_record_gives_no_times(work, damage):
    mpiprof("--no-report", "-o", "run", "-np", 2, build("mpi_calls/own_tool.c"))
    (record,) = rank_folder("run", 1).glob("mpi.*.txt")
    record.write_text(damage(record.read_text()))
    document = report("run")
    whole, damaged = document["ranks"]
    assert whole["mpi_wall_ns"] > 0 and damaged["mpi_wall_ns"] is None and damaged["total"] is not None
    (warning,) = [warning for warning in document["warnings"] if "mpi.*.txt, is damaged" in warning]
    assert warning.startswith("rank 1 ")


def test_the_detours_of_aarch64(work):
    """No MPI for AArch64 is at hand, so a library of one function stands in."""
    emulator = under_qemu()
    compiler = "aarch64-linux-gnu-gcc"
    library = build("mpi_calls/long_call.c", "-DLIBRARY", *SHARED, compiler=compiler, name="libmpi.so")
    program = build("mpi_calls/long_call.c", library, "-Wl,-z,now", compiler=compiler)
    result = mpiprof("--tool=perf", "--no-report", "-o", "run", *emulator, program)
    assert result.stdout == "1 2 3 4 5 6 7 8 9 10 11 12 13\n"
    (record,) = rank_folder("run").glob("mpi.*.txt")
    assert "call\tMPI_Rget_accumulate\t" in record.read_text()


def recorded_calls():
    """For each process of the first rank, the number of its calls and of those that never returned."""
    records = [[line.split("\t") for line in record.read_text().splitlines()]
               for record in rank_folder("run").glob("mpi.*.txt")]
    kinds = (["call", "thread-call"], ["open"])
    return sorted([sum(int(line[3]) for line in lines if line[0] in keys) for keys in kinds]
                  for lines in records)


@pytest.mark.parametrize("ending, expected", [
    ("return", [[3, 0]]), ("kill-inside", [[4, 1]]), ("exit-inside", [[4, 1]]), ("jump-out", [[3, 0]]),
    ("fork", [[1, 0], [3, 0]]), ("exec", [[6, 0]]), ("threads", [[304, 1]])])
def test_each_call_is_counted_once_however_the_process_ends(work, ending, expected):
    library = build("mpi_calls/endings.c", "-DLIBRARY", *SHARED, compiler="gcc", name="libmpi.so")
    program = build("mpi_calls/endings.c", library, "-pthread", compiler="gcc")
    mpiprof("--no-report", "-o", "run", program, ending, status=137 if ending == "kill-inside" else 0)
    assert recorded_calls() == expected
