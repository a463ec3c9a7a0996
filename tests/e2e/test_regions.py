"""Marked regions, MPI_Pcontrol and --start-paused, for an ordinary user."""

import pytest

from counting import INCLUDE, about, by_rank, faults, figure, record, regions, script
from harness import ALL_TOOLS, BUILD, FIXTURES, build, function, mpiprof, need, run
from running import UNITS

PHASES = "counters/phases.c"


def test_nested_regions_are_merged_over_ranks(work):
    summary, document = record("--tool=stat", "-np", 2, script(), 700,
                               *"+outer 1000 +inner 200 -inner +inner 200 -inner -outer".split(),
                               *"+inner 50 -inner".split())
    found = regions(document)
    assert [(name, region["calls"]) for name, region in found.items()] == [
        ("outer", 2), ("outer/inner", 4), ("inner", 2)]
    assert by_rank(found["outer"], "page-faults") == [about(1400), about(2800)]
    assert by_rank(found["outer/inner"], "page-faults") == [about(400), about(800)]
    assert by_rank(found["inner"], "page-faults") == [about(50), about(100)]
    assert "Regions" in summary and "never ended" not in summary


def test_threads_children_and_recursion(work):
    _, document = record("--tool=stat", script(), *"+main threads -main +r 100 +r 100 -r -r".split(),
                         *"+around fork +each 300 -each -around".split())
    found = regions(document)
    assert (found["worker"]["threads"], faults(found["worker"])) == (3, about(3000))
    assert faults(found["main"]) < 100
    assert (found["r"]["calls"], faults(found["r"])) == (2, about(200))
    assert (found["around/each"]["calls"], faults(found["around/each"])) == (2, about(600))
    assert found["around"]["calls"] == 1


def test_the_cost_of_measuring_is_taken_off(work):
    summary, document = record("--tool=stat", "--repeat=5", script(), "+around", "empty", "-around")
    for name in ("around", "around/empty"):
        clock = figure(regions(document)[name], "task-clock")
        assert min(clock["repetitions"]) < clock["overhead"] / 2
    assert "measuring costs more than the work" in summary


def test_marks_that_do_not_pair_up_are_reported(work):
    summary, document = record("--tool=stat", script(), *"+outer +left 100 -outer -stray +last".split())
    assert list(regions(document)) == ["outer"] and faults(regions(document)["outer"]) == about(100)
    assert "the regions outer/left, last never ended" in summary
    assert "the region stray had no begin" in summary


def test_odd_names_stay_apart(work):
    names = ["x" * 130 + "1", "x" * 130 + "2", "", "tab\tand\nline"]
    steps = [step for n, name in enumerate(names, 1) for step in (f"+{name}", 200 * n, f"-{name}")]
    summary, document = record("--tool=stat", script(), *steps)
    assert [faults(region) for region in document["regions"]] == [about(200 * n) for n in (1, 2, 3, 4)]
    assert "(no name)" in summary and document["regions"][3]["name"] == names[3]


def test_the_limits_are_reported(work):
    deep = [f"+{level}" for level in range(70)] + [f"-{level}" for level in reversed(range(70))]
    summary, document = record("--tool=stat", "-e", "page-faults", script(), "+all", *deep, "many", "-all")
    assert len(document["regions"]) == 2048 and regions(document)["all"]["calls"] == 1
    assert "some regions are not counted" in summary and "had no begin" not in summary


def test_counters_that_the_program_closes_are_not_read_as_zero(work):
    summary, document = record("--tool=stat", "-e", "page-faults", script(), "+a", "close", 100, "-a")
    assert faults(regions(document)["a"]) is None and faults(document) > 100
    assert "the program closed their descriptors" in summary


@pytest.mark.parametrize("tool", ["stat", "perf"])
def test_a_mark_changes_nothing_that_the_program_sees(work, tool):
    alone = run(script(), "state", "pause", "resume", "state").stdout
    assert alone.startswith("42 3 /")
    assert run(BUILD / "bin" / "mpiprof", f"--tool={tool}", script(), "state", "pause", "resume",
               "state").stdout == alone


@pytest.mark.parametrize("compiler, flags", [
    ("g++", ["-std=c++98", "-D_FORTIFY_SOURCE=2"]), ("clang++", ["-std=c++20", "-Wold-style-cast"])])
def test_the_header_in_cxx(work, compiler, flags):
    program = build("counters/scoped.cpp", INCLUDE, "-Wall", "-Wextra", "-Wconversion", "-pedantic",
                    "-Werror", *flags, compiler=compiler)
    assert regions(record("--tool=stat", program)[1])["scoped"]["calls"] == 1


def test_the_header_in_c89_and_disabled(work):
    run("gcc", "-std=c89", "-pedantic", "-Wall", "-Werror", "-fsyntax-only", "-x", "c", INCLUDE, "-",
        input="#include <mpiprof/regions.h>\nint main(void) { mpiprof_pause(); return 0; }\n")
    program = build("counters/scoped.cpp", INCLUDE, "-DMPIPROF_DISABLE", compiler="g++")
    assert "confstr" not in run("nm", "-D", program).stdout


@pytest.mark.parametrize("compiler, launcher, binding", [
    ("mpif90", "mpirun", "mpi"), ("mpif90", "mpirun", "mpi_f08"),
    ("mpif90.mpich", "mpiexec.mpich", "mpi_f08")])
def test_fortran(work, compiler, launcher, binding):
    need(compiler, launcher)
    run(compiler, "-std=f2008", f"-DBINDING={binding}", BUILD / "include/mpiprof/regions.f90",
        FIXTURES / "counters/marked.F90", "-o", "marked")
    _, document = record("--tool=stat", "--start-paused", launcher, "-np", 2, "./marked")
    fill = regions(document)["fill"]
    assert fill["calls"] == 2 and 0 < faults(fill) <= faults(document) < faults(fill) + 200


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_pcontrol_limits_the_profile_and_the_mpi_times(work, tool):
    plugin = build(PHASES, "-DPLUGIN", "-shared", "-fPIC", name="plugin.so")
    summary, document = record(f"--tool={tool}", "--start-paused", "-np", 2, build(PHASES), UNITS[tool],
                               plugin)
    assert function(document, "wanted")["self_min"] > 0
    assert not {"before", "after", "PMPI_Init", "MPI_Init"} & {row["name"] for row in document["functions"]}
    assert "was paused" in summary
    if tool != "callgrind":
        timed = [call for call in document["mpi_calls"] if call["calls"]]  # MPI_Pcontrol may get a sample
        assert [(call["name"], call["calls"]) for call in timed] == [("MPI_Barrier", 2)]


@pytest.mark.parametrize("tool", ["stat", "pprof"])
def test_another_tool_still_hears_pcontrol_and_the_pause_is_explained(work, tool):
    plugin = build(PHASES, "-DPLUGIN", "-shared", "-fPIC", name="plugin.so")
    other = build("counters/other_tool.c", "-shared", "-fPIC", compiler="gcc", name="libother.so")
    command = ["mpirun", "-np", 1, "-x", f"LD_PRELOAD={other}", build(PHASES), 1000, plugin]
    alone = run(*command).stdout
    assert "level -1 a level that" in alone
    result = mpiprof(f"--tool={tool}", *command)
    assert result.stdout == alone
    assert "MPI_Pcontrol(0)" in result.stderr and "--no-pause" in result.stderr


@pytest.mark.parametrize("event", ["page-faults:1", "{page-faults/period=1/,cpu-clock}",
                                   f"page-faults/period=1,name={'long' * 20}/"])
def test_the_switch_is_exact_and_the_times_follow_it(work, event):
    steps = ["pause", 1000, "resume", 100] * 20
    _, document = record("-e", event, "--call-graph=none", script(), *steps, "pause", "naps")
    assert function(document, "main")["self"] == about(2000)
    whole = next(line for line in open("run/ranks/0/0/end.txt") if line.startswith("wall_ns"))
    assert document["ranks"][0]["wall_ns"] < int(whole.split()[1]) - 50_000_000


def test_counting_pauses_in_all_threads_and_regions(work):
    _, document = record("--tool=stat", "--start-paused", script(), "threads", "+a", 900, "-a", "resume",
                         "threads", "+a", 100, "-a", "pause", 5000)
    assert 3100 <= faults(document) < 3400
    assert (regions(document)["worker"]["calls"], faults(regions(document)["a"])) == (3, about(100))


def test_callgrind_stays_switched_across_an_exec(work):
    _, document = record("--tool=callgrind", "--start-paused", "sh", "-c",
                         f"{script()} resume; {script()} 1000; true")
    assert function(document, "main")["self"] > 2000


def test_no_pause_measures_everything(work):
    summary, document = record("--tool=stat", "--no-pause", script(), "pause", 3000)
    assert faults(document) > 3000 and "paused" not in summary


@pytest.mark.parametrize("tool", ["perf", "stat"])
def test_a_run_that_stayed_paused_says_so(work, tool):
    summary, document = record(f"--tool={tool}", "--start-paused", script(), 3000)
    assert "never resumed" in summary and "MPI_Pcontrol(1)" in summary and "too short" not in summary
    assert document["functions"] == [] and (tool != "stat" or faults(document) is None)
