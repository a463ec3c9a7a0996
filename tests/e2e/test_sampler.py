"""--tool=sample, the default: its samples agree with the kernel's clock, and the program cannot tell.

test_in_process.py has the cases that it shares with pprof.
"""

import json
import os
import re
import shutil
import tempfile
import time
from pathlib import Path

import pytest

from harness import MPIPROF, as_ordinary_user, build, function, line_of, mpiprof, need, report, run
from running import await_ready, eventually, rank_folder, rank_record, started

QUIET = ["-o", "run", "--no-report"]
NOT_SAMPLED = "[not sampled]"


def program(*flags):
    return build("signals/sampled.c", "-pthread", *flags, compiler="gcc")


def profile_of(case, *options):
    mpiprof(*QUIET, *options, program(), case)
    return report("run", "--no-match")


def seconds(document, name):
    return sum(row["total"] for row in document["functions"] if row["name"] == name) / 1e9


def check_has_its_time(document, name, truth, tolerance):
    """On a shared core the kernel's ticks may miss a thread. That time must then be shown as the gap."""
    gap = min(seconds(document, NOT_SAMPLED), truth / 2)
    assert truth * (1 - tolerance) - gap <= seconds(document, name) <= truth * (1 + tolerance)


def check_adds_up_to_the_kernels_time(document, tolerance=0.05):
    kernel_ns = int(rank_record("run", "end.txt")["cpu_ns"])
    assert document["ranks"][0]["total"] == pytest.approx(kernel_ns, rel=tolerance, abs=20e6)


@pytest.mark.parametrize("case", ["look_around", "sleep_often", "awaits_signal_60"])
def test_the_program_cannot_tell(work, case):
    assert mpiprof(*QUIET, program(), case).stdout == run(program(), case).stdout
    assert report("run", "--no-match")["ranks"][0]["total"] > 0


@pytest.mark.parametrize("case, gap", [("blocks_signal_60", 0.3), ("blocks_signal_59", 0)])
def test_a_program_that_needs_the_samplers_signal_gets_it(work, case, gap):
    assert mpiprof(*QUIET, program(), case).stdout == run(program(), case).stdout
    document = report("run", "--no-match")
    assert seconds(document, "burn") > 0.05
    assert seconds(document, NOT_SAMPLED) == pytest.approx(gap, abs=0.06)
    assert ("uses signal 60" in str(document["warnings"])) == (gap > 0)


def test_on_an_old_kernel_no_timer_expires_inside_a_system_call(work):
    """There it would end the call with EINTR. So the kernel's time has no samples, and that is said."""
    need("setarch")
    run("setarch", "--uname-2.6", MPIPROF, *QUIET, program(), "long_system_calls")
    document = report("run", "--no-match")
    assert seconds(document, "in_the_kernel") < 0.05 < 0.2 < seconds(document, NOT_SAMPLED)
    assert seconds(document, "burn") > 0.2 and document["ranks"][0]["data"] == "complete"
    assert "because it was spent in the kernel" in str(document["warnings"])
    check_adds_up_to_the_kernels_time(document)


def test_an_ordinary_user_needs_no_locked_memory_and_no_perf(work):
    forbidding = build("passing/forbid_perf.c", compiler="gcc")
    run("prlimit", "--memlock=0", *as_ordinary_user(), forbidding, MPIPROF, *QUIET, program(), "c11_thread")
    document = report("run", "--no-match")
    assert (document["tool"], document["warnings"]) == ("sample", [])
    assert {file.name.split(".")[0] for file in rank_folder("run").iterdir()} == {
        "start", "end", "loader", "process", "measured"}
    check_adds_up_to_the_kernels_time(document)


def test_threads_are_told_apart(work):
    document = profile_of("c11_thread")
    check_has_its_time(document, "hidden_work", 0.3, 0.15)
    check_has_its_time(document, "main", 0.3, 0.15)
    threads = {row["name"]: row for row in report("run", "--no-match", "--by=thread")["threads"]}
    assert threads["sampled"]["tid"] == threads["sampled"]["pid"] != threads["worker"]["tid"]


def test_a_handler_that_blocks_all_signals_has_its_own_time(work):
    document = profile_of("handler_with_full_mask")
    check_has_its_time(document, "hidden_work", 0.3, 0.2)
    check_has_its_time(document, "burn", 0.3, 0.2)


def test_time_that_no_signal_reaches_is_shown_and_goes_to_no_function(work):
    document = profile_of("blocked_in_the_kernel")
    assert seconds(document, NOT_SAMPLED) == pytest.approx(0.5, rel=0.2)
    assert seconds(document, "main") == pytest.approx(0.25, rel=0.3)
    assert "of the CPU time has no samples" in str(document["warnings"])
    check_adds_up_to_the_kernels_time(document)


def test_a_long_system_call_counts_for_its_caller(work):
    document = profile_of("long_system_calls")
    assert seconds(document, "in_the_kernel") == pytest.approx(seconds(document, "burn"), rel=0.15)
    assert document["warnings"] == []


def test_ticks_that_miss_a_thread_do_not_count_for_its_next_system_call(work):
    need("taskset")
    crowded = 'spin() { while :; do :; done; }; spin & a=$!; spin & b=$!; "$@"; kill $a $b'
    mpiprof(*QUIET, "taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-c", crowded, "sh", program(),
            "between_ticks")
    assert 0.03 < seconds(report("run", "--no-match"), "short_calls") < 0.2


def test_short_processes_get_their_share(work):
    """On a busy machine they begin just after a tick and end before the next. That is then shown as a gap."""
    document = profile_of("short_processes")
    assert 0 < seconds(document, "hidden_work") < 0.6 * 1.3
    assert seconds(document, "burn") == pytest.approx(0.3, rel=0.15)
    check_adds_up_to_the_kernels_time(document, 0.15)


def test_the_frequency_changes_the_samples_and_not_the_time(work):
    document = profile_of("c11_thread", "--frequency=40")
    assert seconds(document, "hidden_work") == pytest.approx(0.3, abs=0.06)
    assert 20 <= document["metrics"][0]["samples"] <= 28


def test_a_long_thread_is_sampled_less_often_and_keeps_its_time(work):
    mpiprof(*QUIET, program(), "long_run")
    document = report("run", "--no-match")
    assert seconds(document, "hidden_work") == pytest.approx(1, rel=0.05)
    assert document["metrics"][0]["samples"] < 2150
    check_adds_up_to_the_kernels_time(document, 0.01)


def test_libraries_that_take_turns_at_one_address_keep_their_names(work):
    plugins = [build("inputs/plugin.c", "-shared", "-fPIC", f"-DNAME={name}", compiler="cc",
                     name=f"lib{name}.so") for name in ("first", "other")]
    host = build("inputs/plugin_host.c", "-ldl", compiler="cc")
    addresses = mpiprof(*QUIET, host, 4 * 10**7, *plugins * 3).stdout.split()
    assert len(set(addresses)) == 1
    document = report("run", "--no-match")
    assert [function(document, name)["module"] for name in ("first", "other")] == list(map(str, plugins))
    assert seconds(document, "first") == pytest.approx(seconds(document, "other"), rel=0.5)
    assert document["warnings"] == []


def test_a_program_without_a_build_id_behind_a_script_is_named(work):
    shutil.copy(program("-Wl,--build-id=none", "-no-pie"), "plain")
    mpiprof(*QUIET, "sh", "-c", "true; exec env ./plain c11_thread")
    document = report("run", "--no-match")
    assert function(document, "burn")["verified"] and document["warnings"] == []
    check_adds_up_to_the_kernels_time(document)


def test_of_a_very_deep_stack_both_ends_are_kept(work):
    mpiprof(*QUIET, build("signals/process.c", "-pthread", "-ldl", compiler="gcc"), "deep_stack", 5000)
    document = report("run", "--no-match")
    assert seconds(document, "main") >= seconds(document, "[calls left out]") >= seconds(document, "burn") > 0
    assert document["warnings"] == []


def test_max_size_ends_the_sampling_and_not_the_program(work):
    with started(MPIPROF, *QUIET, "--max-size=100", build("passing/steady.c", compiler="gcc"), "stop",
                 env={"MPIPROF_FLUSH_SECONDS": "1"}) as job:
        await_ready(job)
        eventually(lambda: (rank_folder("run") / "measured.txt").exists())
        time.sleep(1.5)
        Path("stop").touch()
        assert (job.stdout.read(), job.wait()) == ("finished\n", 0)
    document = report("run", "--no-match")
    assert document["ranks"][0]["data"] == "partial" and seconds(document, "steady") > 0
    (warning,) = document["warnings"]
    assert "--max-size" in str(warning)


def static_program():
    return build("passing/family.c", "-static", compiler="gcc")


@pytest.mark.parametrize("front", [[], ["env", "A=1"]])
def test_only_the_static_section_of_a_job_gets_perf(work, front):
    need("perf")
    mpiprof(*QUIET, "-np", 1, program(), "c11_thread", ":", "-np", 1, *front, static_program(), 10**8, "only")
    assert [rank_record("run", "start.txt", rank)["tool"] for rank in (0, 1)] == ["sample", "perf"]
    document = report("run", "--no-match")
    assert [metric["name"] for metric in document["metrics"] if "cpu" in metric["name"]] == ["cpu-clock"]
    assert all(rank["data"] == "complete" and rank["total"] > 0 for rank in document["ranks"])


def test_a_static_program_runs_where_perf_is_forbidden(work):
    forbidding = build("passing/forbid_perf.c", compiler="gcc")
    said = run(forbidding, MPIPROF, *QUIET, static_program(), 1000, "only").stderr
    assert "only perf can sample a static program" in said


@pytest.fixture(scope="module")
def shares():
    with tempfile.TemporaryDirectory() as folder:
        mpiprof("--quiet", "-o", Path(folder) / "run", "-np", 2, build("shares/shares.c"), 30_000_000, 1)
        yield Path(folder) / "run"


def test_lines_annotate_and_loops_see_the_instructions(shares):
    hottest = report("--by=line", shares)["lines"][0]
    assert line_of("shares/shares.c", "void heavy(") - 12 < hottest["line"] and "shares.c" in hottest["file"]
    assert re.search(r"\d+\.\d%", mpiprof("annotate", shares, "heavy").stdout)
    assert "heavy" in [loop["function"] for loop in
                       json.loads(mpiprof("loops", "--format=json", shares).stdout)["loops"]]


def test_exports_resolve_and_diff(shares, work):
    assert re.search(r"main;heavy \d+", mpiprof("report", "--format=folded", shares).stdout)
    assert "fn=" in mpiprof("report", "--format=callgrind", shares).stdout
    assert "pprof -top out/run.pb.gz" in mpiprof("resolve", shares, "-o", "out").stdout
    assert b"heavy" in run("gzip", "-dc", "out/run.pb.gz", text=False).stdout
    mpiprof("diff", "--fail-above=1", shares, shares)


def test_damaged_call_paths_cost_one_ranks_profile(shares, work):
    shutil.copytree(shares, "run", ignore=shutil.ignore_patterns("cache"))
    file = rank_folder("run", 1) / "measured.txt"
    file.write_text(re.sub(r"(?m)^(paths\t.*) -?\d+$", r"\1", file.read_text()))
    document = report("run", "--no-match")
    assert [rank["data"] for rank in document["ranks"]] == ["complete", "missing"]
    assert "call paths cannot be read" in str(document["warnings"])
