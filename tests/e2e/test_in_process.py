"""What mpiprof puts into a process must cost it little, and must neither harm it nor misread it."""

import ctypes.util
import resource
import signal

import pytest

from harness import MPIPROF, as_ordinary_user, build, function, mpiprof, report, run


def process(*flags):
    return build("signals/process.c", "-pthread", "-ldl", *flags, compiler="gcc")


def sampled(*command, tool="sample", status=0, **options):
    """The report of a run in which the program must have come to its usual end."""
    result = mpiprof(f"--tool={tool}", "--no-report", "-o", "run", *command, status=status, **options)
    assert status != 0 or result.stdout == "ok\n"
    return report("run", "--no-match")


def samples(document):
    return sum(row["self"] for row in document["functions"])


def check_whole_profile_of_burn(document):
    assert document["warnings"] == [] and document["ranks"][0]["data"] == "complete"
    assert function(document, "burn")["total"] > samples(document) / 2


@pytest.mark.parametrize("tool", ["none", "sample", "perf", "pprof"])
def test_a_thread_costs_at_most_128_kib(work, tool):
    alone = int(run(process(), "thread_cost").stdout.split()[0])
    watched = int(mpiprof(f"--tool={tool}", "--no-report", process(), "thread_cost").stdout.split()[0])
    assert alone < watched <= alone + 128


def test_a_small_thread_keeps_the_room_on_its_stack(work):
    alone = int(run(process(), "stack_room").stdout.split()[0])
    assert int(mpiprof("--no-report", process(), "stack_room").stdout.split()[0]) >= alone


@pytest.mark.parametrize("tool", ["none", "sample", "perf", "pprof"])
def test_a_program_can_lock_its_memory_under_the_usual_limit(work, tool):
    def limit():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (8 << 20, 8 << 20))

    result = run(*as_ordinary_user(), MPIPROF, f"--tool={tool}", "--no-report", "-o", "run", process(),
                 "lock_memory", preexec_fn=limit)
    assert result.stdout == "ok\n"
    assert tool == "none" or function(report("run", "--no-match"), "burn")["total"] > 0


@pytest.mark.parametrize("case", [
    "small_stacks", "small_alternate_stack", "block_signals thread", "block_signals process", "hidden_thread",
    "own_signals", "leave_main_thread", "large_handler", "runtime_with_coroutines"])
def test_the_sampler_neither_harms_nor_misses(work, case):
    check_whole_profile_of_burn(sampled(process(), *case.split()))


def test_a_handler_that_mends_faults_has_its_stack_and_mask(work):
    assert function(sampled(process(), "survive_faults"), "main")["total"] > 0
    assert not list(work.glob("run/ranks/*/*/crash.*"))


def test_time_that_no_signal_reaches_is_said_to_be_missing_and_goes_to_nobody(work):
    document = sampled(process(), "block_signals", "kernel", tool="pprof")
    assert "of the CPU time has no samples" in str(document["warnings"])
    assert document["ranks"][0]["data"] != "complete"
    assert samples(document) < 10, "the thread would have had 60"


def test_short_threads_get_their_share(work):
    """Also on a busy machine, where they begin just after a tick and mostly end before the next."""
    document = sampled(process(), "short_threads")
    assert 0.5 < function(document, "other_work")["total"] / samples(document) < 0.75, "two thirds"
    assert function(document, "burn")["total"] == pytest.approx(0.5e9, rel=0.15)


def test_a_deep_stack_is_whole(work):
    document = sampled(process(), "deep_stack", 900, tool="pprof")
    check_whole_profile_of_burn(document)
    assert function(document, "main")["total"] >= function(document, "burn")["total"]


def test_a_stack_that_is_too_deep_is_said_to_be_cut(work):
    document = sampled(process(), "deep_stack", 2000, tool="pprof")
    (warning,) = document["warnings"]
    assert "of the call stacks are cut" in str(warning) and "descend" in str(warning)
    assert function(document, "burn")["self"] > 0


def test_a_stack_that_gperftools_itself_has_cut_is_said_to_be_cut(work):
    profiler = ctypes.util.find_library("profiler") or pytest.skip("gperftools is not installed")
    run(process(), "deep_stack", 400, env={"LD_PRELOAD": profiler, "CPUPROFILE": "cpu.prof"})
    assert "of the call stacks are cut" in str(report("cpu.prof", "--no-match")["warnings"])


def test_a_fault_in_the_walk_costs_one_stack(work):
    library = build("signals/library_work.c", "-shared", "-fPIC", "-Wl,-z,separate-code", compiler="gcc")
    document = sampled(process(), "unreadable_tables", library)
    assert function(document, "library_work")["self"] > 0
    assert function(document, "main")["total"] >= function(document, "burn")["total"] > 0


@pytest.mark.parametrize("files", [300, 600])
def test_the_stack_walker_leaves_the_programs_descriptors_alone(work, files):
    document = sampled(process(), "reuse_descriptors", files)
    assert function(document, "main")["total"] >= function(document, "other_work")["total"] > 0


def test_a_program_can_enter_a_user_namespace(work):
    if run(process(), "enter_namespace", status=None).returncode != 0:
        pytest.skip("this kernel forbids user namespaces")
    check_whole_profile_of_burn(sampled(process(), "enter_namespace"))


def test_samples_inside_the_loaders_lock_do_not_deadlock(work):
    document = sampled(process(), "busy_in_loader")
    assert function(document, "main")["total"] > 0


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGABRT])
def test_a_signal_ends_a_process_whose_loader_stays_locked(work, number):
    document = sampled(process(), "end_with_loader_locked", int(number), status=128 + number)
    assert function(document, "burn")["self"] > 0


@pytest.mark.parametrize("library", ["tcmalloc_and_profiler", "tcmalloc", "profiler"])
def test_a_program_that_links_gperftools_gets_its_profile(work, library):
    soname = ctypes.util.find_library(library) or pytest.skip("gperftools is not installed")
    check_whole_profile_of_burn(sampled(process("-Wl,--no-as-needed", f"-l:{soname}"), "just_burn"))


def test_a_program_that_profiles_itself_keeps_its_own_profile(work):
    soname = ctypes.util.find_library("profiler") or pytest.skip("gperftools is not installed")
    program = process("-Wl,--no-as-needed", f"-l:{soname}")
    check_whole_profile_of_burn(sampled("env", "CPUPROFILE=own.prof", program, "just_burn"))
    check_whole_profile_of_burn(report(*work.glob("own.prof*"), "--no-match"))


def test_gperftools_variable_for_the_wall_clock_still_applies(work):
    mpiprof("--tool=pprof", "--tool-arg=CPUPROFILE_REALTIME=1", "--no-report", "-o", "run", "sleep", 0.5)
    assert samples(report("run", "--no-match")) > 0
