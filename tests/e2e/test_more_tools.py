"""cachegrind, memcheck, massif and strace, merged over ranks, for an ordinary user."""

import re
from pathlib import Path

from harness import MPIPROF, as_ordinary_user, build, function, line_of, mpiprof, need, report, run

FAULTS = "more_tools/faults.c"
MIB = 1 << 20


def record(tool, *arguments, status=0):
    program = build(FAULTS)
    return run(*as_ordinary_user(), MPIPROF, f"--tool={tool}", "-o", "run", "-np", 2, program, *arguments,
               status=status).stderr


def test_cachegrind_finds_the_misses(work):
    summary = record("cachegrind")
    assert "miss the first-level cache" in summary and "mispredicted" in summary
    document = report("--metric=D1mr", "run")
    stride = function(document, "stride")
    assert abs(stride["self"] - 20 * 24 * MIB // 64) < 1000
    assert stride["max_rank"] == 1
    for rank in document["ranks"]:
        (file,) = Path(f"run/ranks/0/{rank['rank']}").glob("cachegrind.out.*")
        events, totals = (re.search(rf"^{key}: (.*)", file.read_text(), re.M)[1].split()
                          for key in ("events", "summary"))
        assert (rank["data"], rank["total"]) == ("complete", int(totals[events.index("D1mr")]))


def test_memcheck_groups_equal_errors(work):
    summary = record("memcheck")
    own = [error for error in report("run")["memory_errors"] if not error["inside_mpi"]]
    assert [(error["kind"], error["ranks"], error["count"]) for error in own] == [
        ("InvalidRead", [1], 3), ("Leak_DefinitelyLost", [0, 1], 2)]
    assert own[0]["frames"][0]["line"] == line_of(FAULTS, "the invalid read")
    assert "0 bytes after a block of size 40" in own[0]["origin"]
    assert "48 B leaked in 2 blocks, on ranks 0-1" in summary
    assert "openmpi-valgrind.supp" in next(Path("run/ranks/0/0").glob("memcheck.xml.*")).read_text()


def test_massif_finds_each_peak_and_its_allocation(work):
    assert "peak-heap" in record("massif")
    document = report("--by=line", "run")
    grow = function(document, "grow")
    assert (grow["self_min"], grow["self_max"], grow["max_rank"]) == (8 * MIB, 16 * MIB, 1)
    assert document["lines"][0]["line"] == line_of(FAULTS, "the large allocation")
    assert document["imbalance"] is None and document["findings"] == []
    for rank in document["ranks"]:
        (file,) = Path(f"run/ranks/0/{rank['rank']}").glob("massif.out.*")
        assert rank["total"] == max(map(int, re.findall(r"^mem_heap_B=(\d+)", file.read_text(), re.M)))
        (heap,) = (row for row in document["series"] if (row["name"], row["rank"]) == ("heap", rank["rank"]))
        snapshots = re.findall(r"^time=(\d+)\nmem_heap_B=(\d+)", file.read_text(), re.M)
        assert heap["points"] == [[int(time), int(size)] for time, size in snapshots] != []
        assert function(report(file), "grow")["self"] == (rank["rank"] + 1) * 8 * MIB


def test_strace_counts_calls_and_shows_the_last_before_a_crash(work):
    need("strace")
    summary = record("strace", "crash", status=139)
    traces = report("run")["system_calls"]
    assert next(call["calls"] for call in traces[1]["calls"] if call["name"] == "getpgid") == 200
    assert [trace["signal"] for trace in traces] == [None, "SIGSEGV"]
    assert "/the/last/path" in traces[1]["last_calls"][-1]
    assert "/the/last/path" in summary and "system call" in summary


def test_a_wrong_argument_for_strace_stops_the_job_before_it_starts(work):
    need("strace")
    result = mpiprof("--tool=strace", "--tool-arg=--no-such-option", "touch", "ran", status=125)
    assert "no-such-option" in result.stderr and not Path("ran").exists()


def test_a_rank_that_lost_its_trace_is_partial(work):
    need("strace")
    mpiprof("--tool=strace", "--no-report", "-o", "run", "true")
    assert "execve" in mpiprof("report", "--format=csv", "--top=1", "run").stdout.split("\n", 2)[2]
    Path("run/ranks/0/0/strace.txt").unlink()
    assert report("run")["ranks"][0]["data"] == "partial"
