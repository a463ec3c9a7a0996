"""The run in slices, windows, traces, callers, and the findings about trends."""

import base64
import csv
import io
import json
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from browser import chromium
from counting import INCLUDE
from harness import MPIPROF, as_ordinary_user, build, function, line_of, mpiprof, report, run
from peers import peer

COURSE = "over_time/course.c"
MIB = 1 << 20
SECOND = 10**9


def program():
    return build(COURSE, INCLUDE)


def record(mode, *options, ranks=2, **where):
    return run(*as_ordinary_user(), MPIPROF, "-o", "run", *options, "-np", ranks, program(), mode, **where)


def findings(kind, folder="run"):
    return [finding for finding in report(folder)["findings"] if finding["kind"] == kind]


@pytest.fixture(scope="module")
def phases():
    folder = Path(tempfile.mkdtemp(prefix="mpiprof-test."))
    folder.chmod(0o777)
    record("phases", cwd=folder)
    yield folder / "run"
    shutil.rmtree(folder)


def total(rows, key):
    return sum(row[key] for row in rows)


def window(first, last):
    return f"--time={first['start_ns'] / SECOND}:{last['end_ns'] / SECOND}"


def solving(inputs):
    """The slices of the second phase, without those at its beginning."""
    slices = report("--by=time", inputs)["timeline"]
    return slices[[row["function"] for row in slices].index("search") + 6:]


def test_the_slices_add_up_to_the_run_and_show_when_things_happened(phases):
    document = report("--by=time", phases)
    slices = document["timeline"]
    assert [row["start_ns"] for row in slices] == [0] + [row["end_ns"] for row in slices[:-1]]
    ranks = document["ranks"]
    for part in slices[0]["time"]:
        assert sum(row["time"][part] for row in slices) == sum(rank["time"][part] for rank in ranks)
    assert total(slices, "written_bytes") == total(ranks, "written_bytes") > 0
    assert (total(slices, "messages"), total(slices, "bytes_sent")) == (40, 40_000)
    assert sum(row["regions"]["solver"] for row in slices) > 1.7 * SECOND
    assert max(row["rss_bytes"] for row in slices) > 4 * MIB

    first = [row["function"] for row in slices].index("assemble")
    assert not any(row["messages"] or row["regions"]["solver"] for row in slices[:first + 1])
    assert "assemble" not in [row["function"] for row in solving(phases)]
    assert not findings("slowdown", phases) and not findings("memory", phases)

    text = mpiprof("report", "--by=time", phases).stdout
    assert re.search(r"from +to +compute", text) and "Hottest functions" not in text
    table = mpiprof("report", "--by=time", "--format=csv", phases).stdout
    assert [int(row["mpi"]) for row in csv.DictReader(io.StringIO(table))] == [
        row["time"]["mpi"] for row in slices]


def test_a_window_limits_every_view_and_export(phases):
    slices = solving(phases)
    option = window(slices[0], slices[-1])
    document = report(option, phases)
    assert document["window"]["start_ns"] == slices[0]["start_ns"]
    assert document["window"]["end_ns"] == slices[-1]["end_ns"]
    assert document["metrics"][0]["total"] == total(slices, "total")
    assert sum(rank["time"]["mpi"] for rank in document["ranks"]) == sum(row["time"]["mpi"] for row in slices)
    assert all(call["calls"] is None for call in document["mpi_calls"])
    wall = report(option, "--metric=wall-time", phases)
    assert sum(rank["total"] for rank in wall["ranks"]) == sum(rank["wall_ns"] for rank in document["ranks"])

    for view in (["--tree"], ["--by=line"], ["--by=time"], ["--metric=wall-time"], ["--format=folded"],
                 ["--format=callgrind"], ["--format=trace"], ["--format=csv"]):
        result = mpiprof("report", option, *view, phases)
        assert "search" in result.stdout and not re.search(r"\bassemble\b", result.stdout), view
        assert "slices of" in result.stdout + result.stderr, view
    assert "slices of" in mpiprof("annotate", option, phases, "search").stderr
    assert "slices of" in mpiprof("report", option, "--format=html", phases).stdout

    difference = json.loads(mpiprof("diff", option, "--format=json", phases, phases).stdout)
    assert difference["total"]["before"] == document["metrics"][0]["total"]
    assert difference["window"]["after"] == document["window"]


@pytest.mark.parametrize("words, message", [
    (["--time=5"], "give FROM:TO"), (["--time=a:b"], "give FROM:TO"), (["--time=-1:2"], "give FROM:TO"),
    (["--time=2:1"], "does not end after it begins"), (["--time=9999:"], "after the end of the run"),
    (["--time=:1", "--by=peer"], "only for the whole run"), (["--callers=serch"], "did you mean search"),
    (["--callers=search", "--format=folded"], "use text, json or csv")])
def test_what_cannot_be_shown_is_refused(phases, words, message):
    assert message in mpiprof("report", *words, phases, status=2).stderr


def test_callers_lead_from_a_function_up_to_main(phases):
    document = report("--callers=search", phases)
    search, solve, *above = document["callers"]
    assert search["total"] == solve["total"] == function(document, "search")["total"]
    assert (solve["name"], solve["depth"], solve["line"]) == (
        "solve", 1, line_of(COURSE, "the call in solve"))
    assert "main" in [row["name"] for row in above]
    text = mpiprof("report", "--callers=search", phases).stdout
    assert re.search(r"100.0%.* search .*\n.*100.0%.*  solve ", text)


def test_speedscope_reads_a_track_for_each_rank(phases, work):
    viewer = peer("speedscope") / "node_modules/speedscope/dist/release/index.html"
    trace = mpiprof("report", "--format=trace", phases).stdout
    events = json.loads(trace)["traceEvents"]
    assert {"memory", "written", "region solver"} <= {event["name"] for event in events if event["ph"] == "C"}
    # As speedscope's own command does it.
    loader = work / "load.js"
    encoded = base64.b64encode(trace.encode()).decode()
    loader.write_text(f"speedscope.loadFileFromBase64('trace.json', '{encoded}')")

    with chromium() as driver:
        def wait_for(pattern):
            from selenium.webdriver.support.ui import WebDriverWait
            return WebDriverWait(driver, 300).until(lambda _: re.search(pattern, body.text))

        driver.get(f"{viewer.as_uri()}#localProfilePath={loader}")
        body = driver.find_element("css selector", "body")
        for rank, key in enumerate(("3", "n3")):
            wait_for("rank 0 on")
            body.send_keys(key)  # the next profile, and its table of functions
            wait_for(rf"rank {rank} on .*\({rank + 1}/2\)")
            amount, unit = wait_for(r"([\d.]+)(m?s) \([\d.]+%\)\s+\S+ \([^)]*\)\s+solve\b").groups()
            spans = [event["dur"] for event in events if (event["name"], event["pid"]) == ("solve", rank + 1)]
            assert float(amount) * (1e3 if unit == "ms" else 1e6) == pytest.approx(sum(spans), rel=0.02)
            assert sum(spans) > 0.6e6
        assert "tried to end" not in str(driver.get_log("browser")).lower()


def test_a_plain_perf_data_has_slices_through_its_timestamps(work):
    perf = ["perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "999"]
    run("mpirun", "-np", 1, *perf, "-o", "perf.data", program(), "phases")
    whole = report("--by=time", "perf.data")
    assert sum(row["total"] for row in whole["timeline"]) == whole["metrics"][0]["total"]
    slices = solving("perf.data")
    document = report(window(slices[0], slices[-1]), "perf.data")
    assert document["metrics"][0]["total"] == sum(row["total"] for row in slices)
    assert "assemble" not in [row["name"] for row in document["functions"]]
    assert '"name":"assemble"' in mpiprof("report", "--format=trace", "perf.data").stdout

    run(*perf, "--no-timestamp", "--per-thread", "-o", "bare.data",
        "sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done")
    assert "without timestamps" in mpiprof("report", "--by=time", "bare.data", status=2).stderr


def test_an_input_without_times_says_so(work):
    Path("callgrind.out").write_text("# callgrind format\nevents: Ir\nfn=main\n1 100\ntotals: 100\n")
    for option in ("--by=time", "--time=0:1", "--format=trace"):
        message = mpiprof("report", option, "callgrind.out", status=2).stderr
        assert "callgrind records only sums" in message and "default tool" in message


def test_a_slowdown_names_its_function_and_its_rank(work):
    summary = record("slower").stderr
    (finding,) = findings("slowdown")
    assert (finding["function"], finding["ranks"]) == ("search", [1]) and "steadily slower" in summary
    assert finding["lost_ns"] == pytest.approx(1.2 * SECOND, rel=0.4)
    start, end = (ns / SECOND for ns in finding["window_ns"])
    assert report(f"--time={start}:{end}", "--ranks=1", "run")["functions"][0]["name"] == "search"


def test_output_that_gets_rarer_is_no_slowdown(work):
    record("rarer", ranks=1)
    assert not findings("slowdown")


def test_a_leak_names_its_rank(work):
    record("leak")
    (finding,) = findings("memory")
    assert finding["ranks"] == [1] and "grows steadily" in finding["text"] and "massif" in finding["remedy"]
