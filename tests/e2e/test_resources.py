"""Memory, cores, OpenMP's threads and marked regions in a default run, and the wall time in diff."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import BUILD, MPIPROF, as_ordinary_user, build, mpiprof, report, run
from running import eventually

MIB = 1 << 20
CORES = sorted(os.sched_getaffinity(0))
two_cores = pytest.mark.skipif(len(CORES) < 2, reason="libgomp does not spin on a single CPU")


def record(*words, prefix=(), **options):
    return run(*prefix, *as_ordinary_user(), MPIPROF, "-o", "run", *words, **options)


def findings(kind):
    return [finding for finding in report("run")["findings"] if finding["kind"] == kind]


def team(mode, *launcher_options, **options):
    program = build("resources/team.c", "-fopenmp")
    return record("mpirun", "-np", 1, *launcher_options, program, mode, **options)


def test_each_rank_has_its_peak_and_the_host_their_sum(work):
    summary = record("-np", 2, build("resources/hoard.c"), 100, 300).stderr
    document = report("run")
    small, large = (rank["peak_rss_bytes"] for rank in document["ranks"])
    assert 100 * MIB < small < 180 * MIB and large - small == pytest.approx(200 * MIB, abs=10 * MIB)
    (host,) = document["host_memory"]
    assert 400 * MIB < host["peak_bytes"] < small + large < host["limit_bytes"] and host["largest_rank"] == 1
    course = next(row for row in document["series"] if (row["name"], row["rank"]) == ("memory", 1))
    assert 300 * MIB < max(level for _, level in course["points"]) <= large
    assert "MiB on rank 1" in summary and not findings("memory")


def test_a_sigkill_is_not_blamed_on_memory_without_evidence(work, memory_group):
    record("-np", 2, build("resources/hoard.c"), 60, 10, "kill", prefix=memory_group, status=None)
    (crash,) = findings("crash")
    assert crash["ranks"] == [1] and "was not the kernel's out-of-memory killer" in crash["text"]
    assert "rank 0 was the largest" in crash["text"] and not findings("memory")


@pytest.fixture
def memory_group():
    """The words that run a command in a new cgroup of 400 MiB, inside the one that the tests run in."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    own, limit = (f"memory{groups['memory']}", "memory.limit_in_bytes") if "memory" in groups else (
        f".{groups['']}", "memory.max")
    folder = Path("/sys/fs/cgroup", own, f"mpiprof-test-{os.getpid()}")
    try:
        folder.mkdir()
        (folder / limit).write_text(str(400 * MIB))
        if Path("/proc/swaps").read_text().count("\n") > 1:
            raise OSError("the job would swap")
    except OSError:
        if folder.exists():
            folder.rmdir()
        pytest.skip("this machine gives the tests no cgroup that limits their memory")
    yield ["sh", "-c", f'echo $$ > {folder}/cgroup.procs && exec "$@"', "sh"]
    eventually(lambda: not (folder / "cgroup.procs").read_text())
    folder.rmdir()


def test_the_out_of_memory_killer_is_named_with_the_largest_rank(work, memory_group):
    record("-np", 2, build("resources/hoard.c"), 10, 2000, prefix=memory_group, status=None)
    first = report("run")["findings"][0]
    assert (first["kind"], first["ranks"]) == ("memory", [1])
    assert "out-of-memory killer ended it; rank 1 was the largest" in first["text"]
    assert "of the 400 MiB that the job may use" in first["text"] and "--mem" in first["remedy"]


@two_cores
def test_threads_that_the_launcher_confines_get_its_option_and_that_cures_it(work):
    unbound = {"OMPI_MCA_hwloc_base_binding_policy": "hwthread"}
    team("even", "--use-hwthread-cpus", env=unbound)
    (finding,) = findings("binding")
    (rank,) = report("run")["ranks"]
    assert rank["threads"] == 2 and len(rank["cpus"]) == 1 and rank["cpus_used"] == rank["cpus"]
    assert "2 busy threads of rank 0 share 1 core" in finding["text"] and finding["lost_ns"] > 0.6e9
    option = finding["remedy"].partition(": ")[2]
    assert option == "--map-by slot:PE=2 --bind-to core"

    Path("run").rename("before")
    team("even", *option.split())
    assert len(report("run")["ranks"][0]["cpus"]) >= 2
    assert not any("share" in finding["text"] for finding in findings("binding"))


@two_cores
def test_threads_that_the_program_confines_are_not_blamed_on_the_launcher(work):
    team("pinned")
    (finding,) = findings("binding")
    assert "OMP_PLACES" in finding["remedy"]


@two_cores
@pytest.mark.parametrize("mode, function, lost",
                         [("uneven", "relax [OpenMP region 0]", 0.4), ("serial", "assemble", 0.5)])
def test_idle_threads_are_traced_to_their_code(work, mode, function, lost):
    team(mode)
    (finding,) = [finding for finding in findings("thread-imbalance") if finding["function"]]
    assert finding["function"] == function and finding["lost_ns"] == pytest.approx(lost * 1e9, rel=0.2)
    assert re.search(r" at team\.c:\d+", finding["text"])


@two_cores
def test_an_even_team_is_not_blamed(work):
    team("even")
    assert not findings("thread-imbalance")


def phases():
    return build("resources/phases.c", f"-I{BUILD}/include", compiler="cc")


def test_regions_have_their_wall_time_in_a_default_run(work):
    job = record(phases(), 100)
    step, rest = report("run")["regions"]
    step_ns, rest_ns = (region["counters"][0]["total"] for region in (step, rest))
    assert (rest["path"], rest["calls"]) == (["step", "rest"], 5)
    assert 0.99 * float(job.stdout) * 1e9 <= rest_ns <= step_ns - 0.19e9
    assert "Regions" in job.stderr and "task-clock" not in job.stderr


def test_diff_fails_a_run_that_only_waits_longer(work):
    for name, milliseconds in ("quick", 0), ("slow", 300):
        mpiprof("--quiet", "-o", name, phases(), milliseconds)
    slower = mpiprof("diff", "--fail-above=50", "--format=json", "quick", "slow", status=3)
    assert "the wall time" in slower.stderr and "the total" not in slower.stderr
    document = json.loads(slower.stdout)
    assert document["wall"].keys() == document["total"].keys() and document["wall"]["after"] > 1.7e9
    assert "Wall time" in mpiprof("diff", "--fail-above=50", "slow", "quick").stdout
    assert "wall-time, summed over ranks" in mpiprof("diff", "--metric=wall-time", "slow", "quick").stdout
