"""The division of each rank's wall time, against what tests/fixtures/wall_time/phases.c measures itself."""

import csv
import gzip
import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import MPIPROF, as_ordinary_user, build, function, line_of, mpiprof, need, report, run

PHASES = "wall_time/phases.c"
SAMPLERS = ["sample", "perf", "pprof"]


def record(*phases, ranks=1, tool="sample", options=(), before=(), behind=(), status=0, env=None):
    """Returns what each rank has measured itself."""
    result = run(*as_ordinary_user(), *before, MPIPROF, "--quiet", f"--tool={tool}", *options, "-o", "run",
                 "mpirun", "-np", ranks, *behind, build(PHASES, "-fopenmp"), *phases,
                 status=status, env=env)
    lines = [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
    return sorted(lines, key=lambda own: own["rank"])


def assert_divided_as_measured(document, truths):
    assert len(truths) == len(document["ranks"])
    for rank, truth in zip(document["ranks"], truths):
        assert sum(rank["time"].values()) == rank["wall_ns"]
        # The program's clocks see neither its loading nor its exit.
        unseen = rank["wall_ns"] - sum(truth["time"].values())
        # A keeper that is held up misses short sleeps, and says so.
        missed, tolerance = rank["time"]["unmeasured"], 0.05 * rank["wall_ns"]
        tolerance += 0.1 * truth["time"]["core_wait"]  # it lacks a core whenever the ranks do
        assert missed <= unseen + 4 * tolerance
        for part, own in truth["time"].items():
            assert own - missed - tolerance <= rank["time"][part] <= own + unseen + tolerance, (part, truth)


def findings(document, kind):
    return [finding for finding in document["findings"] if finding["kind"] == kind]


@pytest.mark.parametrize("tool", SAMPLERS)
def test_each_part_agrees_with_the_programs_clocks_and_has_its_call_sites(work, tool):
    truths = record(*["work", "synced", "cached", "nap", "lock", "work@0", "meet"] * 2, ranks=2, tool=tool)
    document = report("run")
    assert_divided_as_measured(document, truths)

    (io,) = findings(document, "io")
    assert io["function"] == "checkpoint"
    # Which of the two takes longer depends on the disk.
    assert any(f"phases.c:{line_of(PHASES, call)}" in io["text"] for call in ("the write", "the truncation"))
    assert f"{Path.cwd()}/data." in io["text"]
    assert {Path(file["path"]).name for file in document["files"][:2]} == {"data.0", "data.1"}
    (blocked,) = findings(document, "blocked")
    assert blocked["function"] in ("nap", "wait_for_lock")

    by_wall = report("--metric=wall-time", "run")
    wall_ns = sum(rank["wall_ns"] for rank in document["ranks"])
    assert sum(row["self"] for row in by_wall["functions"]) == wall_ns
    assert [rank["time"] for rank in by_wall["ranks"]] == [rank["time"] for rank in document["ranks"]]
    waits_ns = function(by_wall, "nap")["total"] + function(by_wall, "wait_for_lock")["total"]
    for found, part in ((function(by_wall, "checkpoint")["total"], "io"), (waits_ns, "blocked")):
        assert found == pytest.approx(sum(own["time"][part] for own in truths), abs=0.05 * wall_ns)


@pytest.mark.parametrize("yields", ["0", "1"])
def test_ranks_that_share_a_core_and_make_short_calls(work, yields):
    need("taskset")
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    phases = ["steps", "work", "meet"] if yields == "1" else ["work", "work@1", "meet"]
    truths = record(*phases * 2, ranks=2, behind=one_core, env={"OMPI_MCA_mpi_yield_when_idle": yields})
    document = report("run")
    assert_divided_as_measured(document, truths)
    assert not findings(document, "io") and not findings(document, "blocked")


def test_wall_time_is_in_every_view_and_export(work):
    record("work", "nap", "nap")
    wall_ns = report("run")["ranks"][0]["wall_ns"]

    def output(*options, text=True):
        return mpiprof("report", "--metric=wall-time", *options, "run", text=text).stdout

    folded = [line.rsplit(" ", 1) for line in output("--format=folded").splitlines()]
    assert sum(int(ns) for _, ns in folded) == wall_ns
    assert any(";nap;" in stack for stack, _ in folded) and any(";work;spin" in stack for stack, _ in folded)
    for view in ("line", "module", "thread", "rank"):
        rows = list(csv.DictReader(output("--format=csv", f"--by={view}").splitlines()))
        assert sum(int(row.get("self") or row["total"]) for row in rows) == wall_ns
    assert re.search(rf"^totals: \d+ {wall_ns}$", output("--format=callgrind"), re.MULTILINE)
    assert b"wall-time" in gzip.decompress(output("--format=pprof", text=False))
    assert "nap" in output("--tree") and "nap" in output("--format=html")

    table = mpiprof("report", "--format=csv", "--table=wall_times", "run").stdout
    (row,) = csv.DictReader(table.splitlines())
    assert sum(int(ns) for part, ns in row.items() if part != "rank") == wall_ns
    summary = mpiprof("report", "run").stdout
    assert summary.count("compute ") == 1 and "1 rank ran for" in summary
    assert f"sleeping in nap at phases.c:{line_of(PHASES, 'the sleep')}" in " ".join(summary.split())


def test_bytes_are_those_of_files_and_not_of_pipes_or_sockets(work):
    over_tcp = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    truths = record("exchange", "nap", "save", "nap", "pipe", "nap", "exchange", ranks=2, env=over_tcp)
    for rank, truth in zip(report("run")["ranks"], truths):
        for key in ("read_bytes", "written_bytes"):
            assert rank[key] == pytest.approx(truth[key], rel=0.1)


def test_a_file_that_is_rewritten_in_place_has_its_bytes(work):
    (truth,) = record("nap", *["rewritten"] * 3, "nap")
    assert report("run")["ranks"][0]["written_bytes"] == pytest.approx(truth["written_bytes"], rel=0.3)


def test_mpi_io_has_its_bytes_its_file_and_a_finding(work):
    (truth,) = record("mpi-io")
    document = report("run")
    assert document["ranks"][0]["read_bytes"] == pytest.approx(truth["read_bytes"], rel=0.1)
    assert Path(document["files"][0]["path"]).name == "data.0"
    (io,) = [finding for finding in findings(document, "io") if "MPI-IO" in finding["text"]]
    assert io["function"] == "save_and_load_with_mpi" and io["lost_ns"] <= truth["time"]["mpi"]


@pytest.mark.parametrize("waiting", ["thread", "poll"])
def test_a_main_thread_that_waits_for_its_workers_is_blocked_but_loses_nothing(work, waiting):
    truths = record(waiting, waiting, waiting)
    document = report("run")
    assert_divided_as_measured(document, truths)
    assert not findings(document, "blocked")


@pytest.mark.parametrize("tool, policy", [("sample", "passive"), ("perf", "active"), ("pprof", "active")])
def test_a_main_thread_that_is_early_at_a_barrier_waits_in_openmp(work, tool, policy):
    truths = record("team", "team", "work", tool=tool, env={"OMP_WAIT_POLICY": policy})
    document = report("run")
    assert_divided_as_measured(document, truths)
    assert not findings(document, "blocked")


def test_the_program_behind_a_script_is_the_one_that_is_watched(work):
    truths = record("work", "nap", "work", behind=["sh", "-c", 'env "$0" "$@" | cat; true'])
    assert_divided_as_measured(report("run"), truths)


def test_so_is_a_program_without_mpi(work):
    run(*as_ordinary_user(), MPIPROF, "--quiet", "-o", "run", "sh", "-c",
        "awk 'BEGIN { while (++i < 10000000); }'; true")
    (rank,) = report("run")["ranks"]
    assert rank["time"]["compute"] > 0.7 * rank["total"] > 0


def test_a_pause_is_in_no_part(work):
    truths = record("work", "paused", "paused", "nap")
    document = report("run")
    assert_divided_as_measured(document, truths)
    (rank,) = document["ranks"]
    assert rank["time"]["blocked"] < truths[0]["time"]["blocked"] + 0.1e9
    assert rank["time"]["compute"] < truths[0]["time"]["compute"] + 0.1e9


def test_a_stopped_program_is_blocked(work):
    truths = record("work", "stop")
    document = report("run")
    assert_divided_as_measured(document, truths)
    assert "stopped" in findings(document, "blocked")[0]["text"]


def test_a_killed_rank_has_its_time_up_to_the_end(work):
    record("work", "nap", "nap", "die", status=128 + signal.SIGKILL)
    (rank,) = report("run")["ranks"]
    assert sum(rank["time"].values()) == rank["wall_ns"]
    assert rank["time"]["compute"] > 0.17e9 and rank["time"]["blocked"] > 0.37e9


def test_where_the_kernel_forbids_looking_the_sums_stay_right(work):
    truths = record("hide", "work", "nap", "nap")
    document = report("run")
    assert_divided_as_measured(document, truths)
    assert "did not show where rank 0 waited" in str(document["warnings"])
    functions = report("--metric=wall-time", "run")["functions"]
    assert sum(row["self"] for row in functions) == document["ranks"][0]["wall_ns"]


def test_without_mpi_timing_the_samples_tell_mpi_from_computing(work):
    truths = record("work@0", "work@0", "meet", ranks=2, options=["--no-mpi-timing"])
    waiter = report("run")["ranks"][1]
    assert waiter["mpi_wall_ns"] is None
    assert waiter["time"]["compute"] < 0.2 * truths[1]["time"]["mpi"]
    assert waiter["time"]["mpi"] > 0


def test_a_damaged_record_leaves_a_true_line(work):
    record("work", "nap")
    measured = work / "run/ranks/0/0/measured.txt"
    measured.write_text(measured.read_text().replace("wall-time\t", "wall-time\t-"))
    document = report("run")
    assert "division of its wall time" in str(document["warnings"])
    time = document["ranks"][0]["time"]
    assert (time["compute"], time["io"]) == (None, None) and time["unmeasured"] > 0.4e9
    assert "outside MPI" in mpiprof("report", "run").stdout
    assert "does not hold the wall time" in mpiprof("report", "--metric=wall-time", "run", status=2).stderr
