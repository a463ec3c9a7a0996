"""mpiprof scaling, on a program whose stages take known CPU times."""

import csv
import json
import shutil

import pytest

from browser import Page, chromium
from harness import build, line_of, mpiprof

CAUSES = ["work", "imbalance", "waiting", "transfer", "mpi", "io", "blocked", "core_wait", "openmp_wait",
          "startup", "other"]


def record(folder, ranks, *milliseconds, options=()):
    mpiprof("--quiet", "--no-report", *options, "-o", folder, "-np", ranks, build("scaling/stages.c"),
            *milliseconds)
    return folder


def scaling(*arguments):
    return json.loads(mpiprof("scaling", "--format=json", *arguments).stdout)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scaling")
    return [record(folder / f"run{ranks}", ranks, 800, 600, 500) for ranks in (1, 2)]


def test_the_losses_add_up_to_what_the_wall_times_show(runs):
    one, two = scaling(*reversed(runs))["runs"]
    assert (one["ranks"], one["speedup"], one["efficiency"], one["lost_ns"]) == (1, 1, 1, 0)
    assert two["ranks"] == 2 and two["speedup"] == pytest.approx(one["wall_ns"] / two["wall_ns"])
    assert two["efficiency"] == pytest.approx(two["speedup"] / 2)
    assert two["lost_ns"] == pytest.approx(two["wall_ns"] - one["wall_ns"] / 2, abs=10)
    assert sum(two[f"lost_{cause}_ns"] or 0 for cause in CAUSES) == pytest.approx(two["lost_ns"], abs=100)


def test_work_that_does_not_divide_is_named(runs):
    document = scaling(*runs)
    lost = {row["name"]: row["lost_ns"] for row in document["functions"]}
    assert list(lost.values()) == sorted(lost.values(), reverse=True)
    assert document["runs"][1]["lost_work_ns"] == pytest.approx(400e6, rel=0.3)
    assert lost["on_every_rank"] == pytest.approx(400e6, rel=0.3)
    assert abs(lost["divided"]) < 100e6
    assert document["functions"][0]["growth"] == "does not divide"


def test_a_program_whose_work_divides_is_not_blamed(work):
    document = scaling(*[record(f"run{ranks}", ranks, 0, 1600, 0) for ranks in (1, 2)])
    # On a busy machine the ranks lack cores, and wait for each other because of that.
    assert {finding["kind"] for finding in document["findings"]} <= {"oversubscribed", "waiting", "transfer"}
    assert abs(document["runs"][1]["lost_work_ns"]) < 100e6
    assert [row["name"] for row in document["functions"] if row["growth"]] == []


def test_the_call_in_which_ranks_wait_is_named(runs):
    (barrier,) = [row for row in scaling(*runs)["call_sites"] if row["call"] == "MPI_Barrier"]
    assert (barrier["function"], barrier["line"]) == ("main", line_of("scaling/stages.c", "the end of all"))
    assert barrier["lost_ns"] > 0


def test_weak_scaling_expects_equal_times(runs):
    document = scaling("--weak", *runs)
    one, two = document["runs"]
    assert two["efficiency"] == pytest.approx(one["wall_ns"] / two["wall_ns"])
    assert two["lost_work_ns"] < 0 and document["functions"][-1]["name"] == "divided"


def test_text_and_csv(runs):
    text = mpiprof("scaling", *runs).stdout
    assert "Strong scaling of stages" in text and "does not divide" in text
    rows = list(csv.DictReader(mpiprof("scaling", "--format=csv", *runs).stdout.splitlines()))
    assert [row["ranks"] for row in rows] == ["1", "2"] and float(rows[0]["speedup"]) == 1
    assert "on_every_rank" in mpiprof("scaling", "--format=csv", "--table=functions", *runs).stdout


def test_the_page_plots_each_run(runs, work):
    mpiprof("scaling", "--format=html", "-o", "page.html", *runs)
    with chromium() as driver, Page(driver, work / "page.html") as page:
        points = page.texts("#verdict .plot circle")
        assert len(points) == 2 and points[0] == "1 ranks: speed-up 1.00"
        assert page.texts("#losses .plot circle") and "on_every_rank" in page.texts("#functions td")


def test_runs_that_cannot_be_compared_are_refused(runs, work):
    assert "two or more runs" in mpiprof("scaling", runs[0], status=2).stderr
    assert "all these runs have 1 rank" in mpiprof("scaling", runs[0], runs[0], status=1).stderr

    mpiprof("--quiet", "--no-report", "-o", "other", "true")
    assert "different programs" in mpiprof("scaling", runs[1], "other", status=1).stderr

    shutil.copytree(runs[1], "unfinished")
    (work / "unfinished/ranks/0/1/end.txt").unlink()
    assert "rank 1 recorded no end" in mpiprof("scaling", runs[0], "unfinished", status=1).stderr


def test_a_run_without_a_profile_gives_only_the_speedup(runs, work):
    document = scaling(runs[0], record("bare", 2, 1, 1, 1, options=["--tool=none"]))
    assert document["runs"][1]["speedup"] > 0 and document["runs"][1]["lost_work_ns"] is None
    assert document["functions"] == [] and "different arguments" in str(document["warnings"])
