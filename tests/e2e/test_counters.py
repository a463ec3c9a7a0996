"""--tool=stat and --repeat, for an ordinary user. Page faults are the event whose count is known."""

import csv
import json
import os
import signal
import statistics
from pathlib import Path

import pytest

from counting import about, by_rank, faults, figure, has_hardware_counters, record, regions, script
from harness import MPIPROF, as_ordinary_user, build, mpiprof, need, report, run
from running import await_ready, eventually, process_fields, rank_folder, started


def test_each_rank_is_counted_with_the_spread(work):
    summary, document = record("--tool=stat", "-np", 2, script(), 5000, "naps")
    first, second = by_rank(document, "page-faults")
    assert second - first == about(5000)
    row = figure(document, "page-faults")
    assert (row["total"], row["min"], row["max"], row["max_rank"]) == (first + second, first, second, 1)
    assert f"page-faults {row['total']:,}" in summary
    assert min(by_rank(document, "context-switches")) >= 50
    wall, clock = figure(document, "wall-time"), figure(document, "task-clock")
    assert wall["total"] == wall["max"] and wall["min"] > 50_000_000
    assert figure(document, "CPUs-used")["total"] == pytest.approx(clock["total"] / wall["total"])

    table = csv.DictReader(mpiprof("report", "--format=csv", "--by=rank", "run").stdout.splitlines())
    assert [int(line["value"]) for line in table if line["name"] == "page-faults"] == [first, second]
    assert str(row["total"]) in Path("run/report.html").read_text()
    assert by_rank(report("--ranks=1", "run"), "page-faults") == [second]
    assert "no profile" in mpiprof("loops", "run").stdout


def test_threads_and_children_count(work):
    _, document = record("--tool=stat", "sh", "-c", f"{script()} threads; {script()} 4000; true")
    assert 7000 < faults(document) < 8000


def test_an_unavailable_counter_is_never_zero(work):
    if has_hardware_counters():
        pytest.skip("this machine has hardware counters")
    summary, document = record("--tool=stat", script())
    for name in ("cycles", "instructions"):
        row = figure(document, name)
        assert (row["total"], row["min"], by_rank(document, name)) == (None, None, [None])
        assert "no hardware counters" in row["unavailable"] and f"{name} unavailable" in summary
    assert figure(document, "IPC")["total"] is None and "--tool=cachegrind" in summary
    table = csv.DictReader(mpiprof("report", "--format=csv", "run").stdout.splitlines())
    assert [line["total"] for line in table if line["name"] == "cycles"] == [""]


def test_an_ordinary_user_is_told_what_is_left_out(work):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    summary, document = record("--tool=stat", "-e", "page-faults,minor-faults:u,migrations", script())
    assert [row["user_only"] for row in document["counters"]] == [False, True, False, False]
    assert figure(document, "migrations")["total"] is None
    assert "User mode" in summary and "perf_event_paranoid=1" in summary


def test_without_perf_events_the_kernels_accounts_stand_in(work):
    forbid = build("passing/forbid_perf.c", compiler="gcc")
    run(forbid, MPIPROF, "--tool=stat", "--start-paused", "-e", "task-clock,page-faults,alignment-faults",
        "-o", "run", script(), 3000, "resume", "+a", 2000, "-a", "pause", 3000)
    document = report("run")
    assert faults(document) == pytest.approx(2000, abs=100) and faults(regions(document)["a"]) == about(2000)
    assert figure(document, "task-clock")["total"] > 0
    assert "does not allow this user to use" in figure(document, "alignment-faults")["unavailable"]


def test_a_ratio_is_opened_as_one_group(work):
    need("strace")
    run("strace", "-ff", "-e", "perf_event_open", "-o", "trace", MPIPROF, "--tool=stat", "-o", "run",
        "-e", "{page-faults:u},{cpu-clock:u},{major-faults:u}", "true")
    calls = [line for trace in Path().glob("trace.*") for line in trace.read_text().splitlines()
             if "perf_event_open(" in line]
    groups = [line.rpartition("}")[2].split(", ")[3] for line in calls]
    assert groups == ["-1", "-1", calls[0].rpartition(" = ")[2]]
    assert figure(report("run"), "major-fault-rate:u")["total"] is not None


def test_ranks_and_exec(work):
    run("mpirun", "-np", 3, MPIPROF, "exec", "--tool=stat", "--ranks=0,2", "-o", "run", script(),
        "+a", 1000, "-a")
    document = report("run")
    assert figure(regions(document)["a"], "page-faults")["ranks"] == [
        {"rank": 0, "value": about(1000)}, {"rank": 2, "value": about(3000)}]
    assert [rank["data"] for rank in document["ranks"]] == ["complete", "skipped", "complete"]


def test_a_killed_program_keeps_its_counts_and_regions(work):
    summary, document = record("--tool=stat", script(), "+done", 3000, "-done", "+open", "kill", status=137)
    assert faults(document) > 3000 and faults(regions(document)["done"]) == about(3000)
    assert "the region open never ended" in summary


def test_a_rank_killed_outright_is_partial(work):
    with started(MPIPROF, "exec", "--tool=stat", "-o", "run", script(), 3000, "+done", "-done", "wait",
                 env={"MPIPROF_FLUSH_SECONDS": "1"}) as job:
        (program,) = await_ready(job)
        counts = rank_folder("run") / "counts.txt"
        eventually(lambda: counts.exists() and "region\tdone" in counts.read_text())
        os.kill(int(process_fields(program)[1]), signal.SIGKILL)
        job.wait()
    document = report("run")
    assert document["ranks"][0]["data"] == "partial" and faults(document) > 3000
    assert figure(document, "page-faults")["max"] is None
    mpiprof("report", "--strict", "run", status=3)


@pytest.mark.parametrize("words, remedy", [
    (["--tool=stat", "-e", "cycles,,cs"], "between commas"),
    (["--tool=stat", "-e", " "], "between commas"),
    (["--tool=stat", "-e", "{cycles"], "between commas"),
    (["--tool=stat", "-e", "cycles:100:0:2"], "NAME:count"),
    (["--tool=stat", "--frequency=10"], "--tool=perf"),
    (["--tool=callgrind", "-e", "cycles"], "--tool=stat"),
    (["--tool=memcheck", "--start-paused"], "cannot pause"),
    (["--start-paused", "--no-pause"], "give one"),
    (["--repeat=0"], "--repeat"),
    (["--repeat=2", "--remote-prefix=here"], "absolute path"),
    (["exec", "-o", "run", "--repeat=2"], "in front of mpirun"),
])
def test_a_wrong_line_starts_nothing(work, words, remedy):
    assert remedy in mpiprof(*words, "touch", "ran", status=2).stderr
    assert os.listdir() == []


def growing(ending="true"):
    """A command whose repetitions have 1,000, 4,000, 9,000 ... page faults in a region."""
    return ["sh", "-c", f"echo >>runs; n=$(wc -l <runs); {script()} +a $((n * n * 1000)) -a; {ending}"]


def test_repeat_gives_the_median_and_spread(work):
    summary, document = record("--tool=stat", "--repeat=3", *growing())
    row = figure(regions(document)["a"], "page-faults")
    assert row["repetitions"] == [about(1000), about(4000), about(9000)] and row["total"] == about(4000)
    whole = figure(document, "page-faults")
    assert document["repetitions"] == 3 and whole["total"] == statistics.median(whole["repetitions"])
    assert "Medians of 3 repetitions" in summary
    assert " ".join(mpiprof("report", "run").stdout.split()) in summary
    assert faults(regions(report("run/repeats/3"))["a"]) == about(9000)


def test_a_failing_repetition_ends_the_series_and_is_left_out(work):
    summary, document = record("--tool=stat", "--repeat=5", *growing("[ $n -lt 3 ] || exit 7"), status=7)
    assert document["repetitions"] == 2 and faults(regions(document)["a"]) == about(2500)
    assert "repetition 3 is left out: it ended with status 7" in summary and "only 3 of 5" in summary


def test_an_interrupt_ends_the_series(work):
    with started(MPIPROF, "--tool=stat", "--repeat=5", "-o", "run",
                 *growing(f"[ $n -lt 2 ] || exec {script()} wait")) as job:
        await_ready(job)
        job.send_signal(signal.SIGINT)
        assert job.wait() == 128 + signal.SIGINT
    assert report("run")["repetitions"] == 1 and not Path("run/repeats/3").exists()


def test_repeat_under_a_profiler_rewinds_the_input_and_compares_times(work):
    Path("input").write_text("line\n")
    result = run(*as_ordinary_user(), "sh", "-c", f"{MPIPROF} --tool=pprof --repeat=2 -o run cat <input")
    assert result.stdout == "line\nline\n"
    times = [report(folder)["ranks"][0]["wall_ns"] for folder in ("run", "run/repeats/2")]
    assert figure(report("run"), "wall-time")["repetitions"] == times


def test_spaces_around_event_names_are_ignored(work):
    _, document = record("--tool=stat", "-e", " task-clock, { page-faults , major-faults } ", "true")
    assert [row["name"] for row in document["counters"]][1:] == ["task-clock", "page-faults", "major-faults"]


def difference(*words, **options):
    return json.loads(mpiprof("diff", "--format=json", *words, **options).stdout)


def test_diff_compares_events_and_regions(work):
    mpiprof("--tool=stat", "-o", "before", script(), *"+same 500 -same +a 1000 -a +old 200 -old".split())
    mpiprof("--tool=stat", "-o", "after", script(), *"+same 500 -same +a 3000 -a +new 400 -new".split())
    document = difference("--metric=page-faults", "--fail-above=50", "before", "after", status=3)
    assert [document["total"][side] for side in ("before", "after")] == [
        faults(report(side)) for side in ("before", "after")]
    assert [(row["name"], row["change"]) for row in document["regions"]] == [
        ("a", about(2000)), ("new", about(400)), ("old", about(-200)), ("same", about(0))]
    assert [row["name"] for row in document["counters"]] == [
        row["name"] for row in report("before")["counters"] if row["total"] is not None]
    text = mpiprof("diff", "--metric=page-faults", "--fail-above=0", "after", "before").stdout
    assert "page-faults in regions" in text and "gone" in text
    assert difference("before", "after")["metric"] == "task-clock"
    assert difference("--metric=wall-time", "before", "after")["metric"] == "wall-time"


def test_diff_never_takes_a_missing_count_for_zero(work):
    mpiprof("--tool=stat", "-e", "cpu-clock,page-faults", "-o", "before", "true")
    mpiprof("--tool=stat", "-e", "page-faults", "-o", "after", "true")
    document = difference("before", "after")
    assert document["metric"] == "page-faults"
    assert "only the first run counted cpu-clock" in str(document["warnings"])
    refusal = mpiprof("diff", "--metric=cpu-clock", "before", "after", status=2).stderr
    assert "choose from wall-time, page-faults" in refusal
    mpiprof("--tool=stat", "--start-paused", "-o", "paused", "true")
    assert "counted nothing" in mpiprof("diff", "before", "paused", status=1).stderr
    mpiprof("--tool=pprof", "-o", "sampled", "true")
    assert "only counts (--tool=stat)" in mpiprof("diff", "before", "sampled", status=1).stderr
    assert "leave out --metric" in mpiprof("report", "--metric=page-faults", "before", status=2).stderr


def test_diff_takes_the_spread_of_the_repetitions_for_noise(work):
    mpiprof("--tool=stat", "-e", "page-faults", "--repeat=3", "-o", "before", *growing())
    for count, status in ((8000, 0), (11000, 3)):
        mpiprof("--tool=stat", "-e", "page-faults", "-o", count, script(), count)
        total = difference("--fail-above=1", "before", count, status=status)["total"]
        assert total["noise"] == pytest.approx(5000, abs=100) and total["within_noise"] == (status == 0)


def test_hardware_counters_agree_with_the_program(work):
    if not has_hardware_counters():
        pytest.skip("`perf stat -e cycles true` counts nothing on this machine")
    _, document = record("--tool=stat", "-e", "cycles:u,instructions:u", script(),
                         "+small", 1000, "-small", "+large", 100_000, "-large", "empty")
    instructions = {name: figure(region, "instructions:u")["total"]
                    for name, region in regions(document).items()}
    assert 2 * 100_000 < instructions["large"] < 20 * 100_000
    assert instructions["small"] < instructions["large"] / 20 and instructions["empty"] < 20 * 20_000
    ratio = figure(document, "instructions:u")["total"] / figure(document, "cycles:u")["total"]
    assert figure(document, "IPC:u")["total"] == pytest.approx(ratio, rel=1e-3)


def test_more_events_than_counters_are_scaled_and_flagged(work):
    if not has_hardware_counters():
        pytest.skip("`perf stat -e cycles true` counts nothing on this machine")
    spellings = ",".join(f"instructions:{'u' * length}" for length in range(1, 25))
    summary, document = record("--tool=stat", "-e", spellings, script(), *["20000"] * 30)
    rows = document["counters"][1:]
    assert all(row["multiplexed"] for row in rows) and "~ marks an estimate" in summary
    assert statistics.median(row["total"] for row in rows) > 30 * 20_000 * 0.8
