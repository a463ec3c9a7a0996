"""The report explains a job that failed: which ranks, where and why."""

import platform
import re
import resource
import shutil
from pathlib import Path

import pytest

from aarch64 import under_qemu
from cluster import LAUNCHERS, cluster  # noqa: F401
from harness import MPIPROF, as_ordinary_user, build, line_of, mpiprof, report, run

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="the fixture's instruction is x86-64's")


def line(text):
    return line_of("crashes/deaths.h", text)


def alone():
    return build("crashes/alone.c", "-pthread", compiler="gcc")


def small_stack_no_core():
    resource.setrlimit(resource.RLIMIT_STACK, (2 << 20, 2 << 20))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def record(*words, tool="none", status=None):
    """The summary, with its lines joined, and the JSON report."""
    result = mpiprof(f"--tool={tool}", "-o", "run", *words, status=status, preexec_fn=small_stack_no_core)
    return " ".join(result.stderr.split()), report("run")


def job(*deaths, launcher="openmpi4", **options):
    mpi = LAUNCHERS[launcher].need()
    program = build("crashes/ranks.c", "-pthread", compiler=mpi.compiler)
    return record(mpi.program, "-np", len(deaths), program, *deaths, **options)


def places(failure):
    return [(frame["name"], frame["line"]) for frame in failure["frames"]]


def names(failure):
    return [frame["name"] for frame in failure["frames"]]


@pytest.mark.parametrize("death, signal, place, instruction, cause", [
    ("segv", "SIGSEGV", "the inlined call", "mov|str", "null pointer"),
    ("bus", "SIGBUS", "the bad load", "mov|ldr", "mapped file"),
    ("abort", "SIGABRT", "the abort", None, "abort()"),
    ("call", "SIGSEGV", "the wild call", None, "call through a null pointer"),
    pytest.param("fpe", "SIGFPE", "the division", "idiv", "division by zero", marks=on_x86),
    pytest.param("ill", "SIGILL", "the trap", "ud2$", "trap that the compiler placed", marks=on_x86),
])
def test_each_signal_is_explained(work, death, signal, place, instruction, cause):
    summary, document = record(alone(), death)
    (crash,) = document["crashes"]
    assert (crash["ranks"], crash["signal"]) == ([0], signal)
    stack = places(crash)
    step = stack.index(("step", line(place)))
    assert stack[step + 1] == ("solve", line("the outer call"))
    assert stack[step + 2][0] == "main"
    assert re.match(instruction, crash["instruction"]) if instruction else crash["instruction"] is None
    assert f"died of {signal}" in summary and cause in summary and f"deaths.h:{line(place)}" in summary
    assert crash["remedy"] in summary


@pytest.mark.parametrize("tool", ["perf", "pprof", "callgrind", "memcheck"])
def test_under_each_tool_the_fault_is_exact(work, tool):
    _, document = record(alone(), "segv", "backtrace", tool=tool)
    (crash,) = document["crashes"]
    assert places(crash)[:2] == [("store", line("the bad store")), ("step", line("the inlined call"))]
    assert [frame["inlined"] for frame in crash["frames"][:2]] == [True, False]
    assert all(frame["verified"] for frame in crash["frames"])


@pytest.mark.parametrize("death, function, remedy", [
    ("recursion", "descend", "ulimit -s"), ("frame", "large_frame", "ulimit -s"),
    ("thread", "descend", "OMP_STACKSIZE")])
def test_stack_overflow(work, death, function, remedy):
    summary, document = record(alone(), death, "backtrace")
    (crash,) = document["crashes"]
    assert crash["stack_overflow"] and names(crash)[0] == function
    assert ("worker" if death == "thread" else "main") in names(crash)
    assert "stack overflow" in summary and remedy in summary
    assert summary.count("descend") <= 3


def test_a_smashed_stack_names_no_false_caller(work):
    summary, document = record(alone(), "smash")
    (crash,) = document["crashes"]
    assert [frame["name"] for frame in crash["frames"] if frame["named_by"] != "address"] == ["smash"]
    assert not crash["stack_overflow"] and "cannot be followed" in summary


@pytest.mark.parametrize("launcher", ["openmpi4", "openmpi5", "mpich"])
def test_failed_ranks_are_told_from_killed_ones(work, launcher):
    summary, document = job("wait", "segv", "wait", launcher=launcher)
    assert [(crash["ranks"], crash["signal"]) for crash in document["crashes"]] == [([1], "SIGSEGV")]
    assert (document["failures"], document["killed_ranks"]) == ([], [0, 2])
    assert re.search(r"ranks 0,2 \S+ were still running, and the launcher", summary)
    if launcher != "mpich":
        assert "*** Process received signal ***" in summary, "Open MPI's own backtrace"


def test_ranks_are_grouped_by_stack_and_the_first_comes_first(work):
    """Without a launcher, which would kill the later ones."""
    deaths = {3: "bus", 0: "segv", 1: "recursion", 2: "segv", 4: "recursion"}
    for rank, death in deaths.items():
        mpiprof("exec", "--tool=none", "-o", "run", alone(), death, status=None,
                preexec_fn=small_stack_no_core, env={"PMI_RANK": rank, "PMI_SIZE": len(deaths)})
    assert [crash["ranks"] for crash in report("run")["crashes"]] == [[3], [0, 2], [1, 4]]
    assert re.search(r"First, rank 3 \S+ died of SIGBUS", mpiprof("report", "run").stdout)


@pytest.mark.parametrize("death, field, number, words, place", [
    ("mpi-abort", "mpi_abort_code", 7, "called MPI_Abort with code 7",
     ("main", line_of("crashes/ranks.c", "the call of MPI_Abort"))),
    ("exit", "exit_code", 3, "exited with status 3", ("step", line("the exit")))])
@pytest.mark.parametrize("launcher", ["openmpi4", "mpich"])
def test_failures_without_a_signal(work, launcher, death, field, number, words, place):
    summary, document = job("wait", death, launcher=launcher)
    (failure,) = document["failures"]
    assert (failure["ranks"], failure[field]) == ([1], number)
    assert place in places(failure) and words in summary
    assert (document["crashes"], document["killed_ranks"]) == ([], [0])


def test_a_rank_that_was_killed_first_is_the_failure(work):
    summary, document = job("wait", "kill")
    assert [(failure["ranks"], failure["signal"]) for failure in document["failures"]] == [([1], "SIGKILL")]
    assert document["killed_ranks"] == [0] and "was the largest" in summary


@pytest.mark.parametrize("mpi, launcher", [("openmpi", "mpirun.openmpi"), ("mpich", "mpiexec.mpich")])
def test_mpi_abort_from_fortran(work, mpi, launcher):
    program = build("crashes/fortran.f90", compiler=f"mpif90.{mpi}")
    _, document = record(launcher, "-np", 1, program, "abort")
    (failure,) = document["failures"]
    assert failure["mpi_abort_code"] == 7
    assert line_of("crashes/fortran.f90", "the abort") in [frame["line"] for frame in failure["frames"]]


@on_x86
def test_gfortran_still_prints_its_backtrace(work):
    summary, document = record("-np", 1, build("crashes/fortran.f90", "-ffpe-trap=zero", compiler="mpif90"))
    assert "Backtrace for this error" in summary
    (crash,) = document["crashes"]
    assert crash["cause"] == "floating-point division by zero" and crash["instruction"].startswith("divss")
    assert crash["frames"][0]["line"] == line_of("crashes/fortran.f90", "the division")


def test_a_job_that_ends_well_has_nothing_to_explain(work):
    summary, document = record(alone(), "raise", "returns", status=0)
    assert (document["crashes"], document["failures"], document["killed_ranks"]) == ([], [], [])
    assert "died" not in summary


def test_a_crash_inside_a_script(work):
    summary, document = record("sh", "-c", f"{alone()} segv; true", status=0)
    assert names(document["crashes"][0])[0] == "store"
    assert "had a process that died of SIGSEGV" in summary


def test_a_static_program_leaves_its_signal(work):
    summary, document = record(build("crashes/alone.c", "-static", "-pthread", compiler="gcc"), "segv")
    assert [(crash["signal"], crash["frames"]) for crash in document["crashes"]] == [("SIGSEGV", [])]
    assert "linked statically" in summary


def test_the_explanation_outlives_the_program(work):
    program = shutil.copy(alone(), work / "my program")
    run(*as_ordinary_user(), MPIPROF, "--tool=none", "-o", "run", program, "segv", status=None,
        preexec_fn=small_stack_no_core)
    Path(program).unlink()
    (crash,) = report("run")["crashes"]
    assert places(crash)[0] == ("store", line("the bad store")) and crash["instruction"]


def test_a_program_rebuilt_before_the_report_gives_no_names(work):
    program = shutil.copy(alone(), work / "program")
    mpiprof("--tool=none", "--no-report", "-o", "run", program, "segv", status=None,
            preexec_fn=small_stack_no_core)
    shutil.rmtree("run/objects")
    shutil.copy(build("crashes/alone.c", "-O0", "-pthread", compiler="gcc"), program)
    (crash,) = report("run")["crashes"]
    assert {frame["named_by"] for frame in crash["frames"] if frame["module"] == str(program)} == {"address"}
    assert crash["instruction"]


@on_x86
@pytest.mark.parametrize("tool, culprit",
                         [("callgrind", "valgrind does not emulate"), ("none", "this CPU lacks")])
def test_avx512(work, tool, culprit):
    if tool == "none" and "avx512f" in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has AVX-512")
    summary, document = record(alone(), "avx512", tool=tool)
    (crash,) = document["crashes"]
    assert (crash["signal"], crash["extension"], names(crash)[0]) == ("SIGILL", "AVX-512", "step")
    assert crash["instruction"].startswith("vaddpd zmm2")
    assert f"needs AVX-512, which {culprit}" in summary and "-march=" in summary


@pytest.fixture(scope="module")
def aarch64():
    return [*under_qemu(), build("crashes/alone.c", compiler="aarch64-linux-gnu-gcc")]


@pytest.mark.parametrize("death, cause, remedy", [
    ("register", "reads the system register CNTP_CTL_EL0, which this kernel forbids", "generic timer"),
    ("sve", "needs SVE, which this CPU lacks", "-march=native"),
    ("atomics", "needs LSE atomics, which this CPU lacks", "-march=native")])
def test_aarch64_sigill(work, aarch64, death, cause, remedy):
    summary, document = record(*aarch64, death, "backtrace")
    (crash,) = document["crashes"]
    assert crash["signal"] == "SIGILL" and names(crash)[:3] == ["step", "solve", "main"]
    assert cause in summary and remedy in summary
    if death == "register":
        assert crash["instruction"] == "mrs x0, cntp_ctl_el0"
        assert crash["frames"][0]["line"] == line("the forbidden register")


def test_aarch64_stack_overflow_in_a_thread(work, aarch64):
    _, document = record(*aarch64, "thread")
    (crash,) = document["crashes"]
    assert crash["stack_overflow"] and names(crash)[0] == "descend" and "worker" in names(crash)


def test_a_crash_in_a_library_s_constructor(work):
    library = build("crashes/early.c", "-shared", "-fPIC", compiler="gcc", name="libearly.so")
    _, document = record(build("crashes/alone.c", "-pthread", "-Wl,--no-as-needed", library, compiler="gcc"))
    assert "probe_cpu" in names(document["crashes"][0])


def test_a_fatal_mpi_error_shows_the_call(work):
    _, document = job("wait", "bad-send")
    assert ("main", line_of("crashes/ranks.c", "the bad send")) in places(document["failures"][0])


@on_x86
def test_doctor_explains_the_death_of_mpirun(work):
    launcher = build("crashes/dying_launcher.c", compiler="gcc", name="mpirun")
    result = mpiprof("doctor", launcher, "-np", 1, status=3, preexec_fn=small_stack_no_core)
    text = " ".join((result.stdout + result.stderr).split())
    assert "mpirun died of SIGILL" in text and "instruction: ud2" in text
    assert re.search(r"in read_timer \(dying_launcher.c:\d+\) of \S+/mpirun", text)


@pytest.mark.cluster
def test_the_failing_host_is_named(cluster, work):  # noqa: F811
    program = build("crashes/ranks.c", "-pthread", compiler=LAUNCHERS["openmpi4"].need().compiler)
    launch = cluster.line("openmpi4", ["node1", "node2"])
    cluster.mpiprof("--tool=none", "-o", "run", *launch, program, "wait", "segv", status=None)
    document = report("run")
    (crash,) = document["crashes"]
    assert (crash["ranks"], crash["hosts"], names(crash)[0]) == ([1], ["node2"], "store")
    assert document["killed_ranks"] == [0]


def test_a_rank_that_leaves_without_finalize_is_named(work):
    summary, _ = job("wait", "return")
    assert re.search(r"rank 1 \S+ ended first, with status 0\. .* without MPI_Finalize", summary)
    assert re.search(r"rank 0 \S+ was still running, and the launcher", summary)


@pytest.mark.parametrize("tool", ["none", "memcheck"])
def test_memcheck_is_suggested_unless_it_ran(work, tool):
    (crash,) = record(alone(), "segv", tool=tool)[1]["crashes"]
    assert "-fsanitize=address" in crash["remedy"]
    assert ("--tool=memcheck" in crash["remedy"]) == (tool != "memcheck")
