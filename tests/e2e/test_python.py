"""Python's functions and lines: --tool=py-spy for an ordinary user, its finding, and folded stacks."""

import gzip
import shlex
from pathlib import Path

import pytest
from harness import FIXTURES, MPIPROF, as_ordinary_user, function, line_of, mpiprof, report, run
from peers import peer
from running import rank_folder

SCRIPT = "python/uneven.py"
PYTHON = "/usr/bin/python3"
SLOW_LINE = line_of(SCRIPT, "the slow line")


def as_user(*command, **options):
    Path("uneven.py").write_text((FIXTURES / SCRIPT).read_text())
    path = f"PATH=/usr/bin:/bin:{peer('py-spy') / 'bin'}"
    return run(*as_ordinary_user(), "env", path, MPIPROF, "-o", "run", *command, **options)


def record(*arguments, **options):
    return as_user("--tool=py-spy", "-np", 2, PYTHON, "uneven.py", *arguments, **options).stderr


def findings(document, kind):
    return [finding for finding in document["findings"] if finding["kind"] == kind]


def test_the_finding_of_a_default_run_leads_to_the_slow_line_and_its_rank(work):
    as_user("-np", 2, PYTHON, "uneven.py")
    (finding,) = findings(report("run"), "python")
    command = shlex.split(finding["remedy"].partition("run: mpiprof ")[2])
    Path("run").rename("default")

    summary = as_user(*command).stderr
    assert f"uneven.py:{SLOW_LINE}" in summary and "str(123456789" in summary
    document = report("--by=line", "run")
    assert [rank["data"] for rank in document["ranks"]] == ["complete"] * 2, document["warnings"]
    assert not findings(document, "python")
    (imbalance,) = findings(document, "imbalance")
    assert (imbalance["ranks"], imbalance["function"]) == ([0], "squares")
    assert f"uneven.py:{line_of(SCRIPT, 'the wait')}" in imbalance["text"]
    row = next(row for row in document["lines"] if row["file"] == str(work / "uneven.py"))
    assert (row["function"], row["line"], row["max_rank"]) == ("squares", SLOW_LINE, 0)

    (barrier,) = [call for call in document["mpi_calls"] if call["name"] == "MPI_Barrier"]
    assert barrier["calls"] == 20 and 0 < barrier["total"] <= barrier["wall_ns"] + 100
    assert "# the slow line" in mpiprof("annotate", "run", "squares").stdout
    assert "# the slow line" in Path("run/report.html").read_text()
    assert function(report("--metric=wall-time", "run"), "squares")["total"] > 0
    assert "MPI_Barrier" in mpiprof("report", "--tree", "run").stdout
    assert "pprof -top" in mpiprof("resolve", "-o", "named", "run").stdout


def test_a_python_that_only_steers_compiled_code_gets_no_finding(work):
    code = "import time, zlib\ndata = bytes(1 << 22)\nwhile time.process_time() < 0.8: zlib.compress(data)"
    mpiprof("--no-report", "-o", "run", PYTHON, "-c", code)
    assert not findings(report("run"), "python")


@pytest.mark.parametrize("ending, status", [("abort", 7), ("kill", 137)])
def test_the_samples_outlive_the_job(work, ending, status):
    record(ending, status=status)
    assert function(report("--ranks=0", "run"), "squares")["self"] > 0
    assert report("run")["ranks"][1]["total"] > 0


def test_a_call_that_never_returned_and_samples_that_are_missing(work):
    """py-spy's own counts depend on the machine's load, so exact ones take their place."""
    def set_samples(rank, counts):
        owner = 'process 9:"python";thread (9): MainThread'
        lines = [f"{owner};<module> ({work}/uneven.py:{line}) {count}\n" for line, count in counts.items()]
        (rank_folder("run", rank) / "py-spy.folded").write_text("# 100 samples a second\n" + "".join(lines))

    def probing():
        return next(call for call in report("run")["mpi_calls"] if call["name"] == "MPI_Mprobe")

    record("late", status=7)
    samples = probing()["wall_ns"] // 10**7
    set_samples(0, {1: 5})
    set_samples(1, {1: 3 * samples, line_of(SCRIPT, "never returns"): samples})
    assert probing()["total"] == samples * 10**7
    assert "less than half of the CPU time of rank 0," in str(report("run")["warnings"])
    set_samples(1, {1: samples, 2: samples})
    assert not probing()["total"]
    assert "no machine code" in mpiprof("loops", "run").stdout


def test_python_behind_a_script_and_its_child_are_followed(work):
    as_user("--tool=py-spy", "--env=MPIPROF_FLUSH_SECONDS=1", "--no-report", "-np", 1, "sh", "-c",
            f"{PYTHON} uneven.py child; true")
    document = report("--by=thread", "run")
    assert function(document, "in_child")["total"] > 0
    assert len({row["pid"] for row in document["threads"]}) == 2


def test_what_py_spy_cannot_do_is_said(work):
    assert "no process of this rank ran Python" in as_user("--tool=py-spy", "sleep", "0.1").stderr
    message = mpiprof("--tool=py-spy", "-o", "other", "/bin/true", env={"PATH": work}, status=125).stderr
    assert "pip install py-spy" in message
    assert "would conflict" in mpiprof("--tool=py-spy", "--tool-arg=--output=x", "true", status=2).stderr


def test_the_files_of_a_bare_py_spy_are_ranks(work):
    code = "import time\ndef spin():\n    while time.thread_time() < 0.4: pass\nspin()"
    Path("spin.py").write_text(code)
    run(peer("py-spy") / "bin/py-spy", "record", "--format=raw", "-o", "rank0.txt", "--", PYTHON, "spin.py",
        status=None)  # it may fail to wait for its child, after it has written
    Path("rank3.txt.gz").write_bytes(gzip.compress(Path("rank0.txt").read_bytes()))
    samples = sum(int(line.split()[-1]) for line in Path("rank0.txt").read_text().splitlines())
    document = report("rank0.txt", "rank3.txt.gz")
    assert [(rank["rank"], rank["total"]) for rank in document["ranks"]] == [(0, samples), (3, samples)]
    assert (function(document, "spin")["file"], function(document, "spin")["line"]) == ("spin.py", 3)


def test_exported_stacks_read_back(work):
    stacks = "main;solve;std::vector<int, std::allocator<int> >::at(unsigned long) const 30\nmain;solve 12\n"
    Path("first").write_text(stacks)
    assert sorted(mpiprof("report", "--format=folded", "first").stdout.splitlines()) == sorted(
        stacks.splitlines())
