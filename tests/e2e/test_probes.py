"""--probe: exact counts, and a program that cannot tell."""

import csv
import platform
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from aarch64 import under_qemu
from harness import MPIPROF, SOURCE, as_ordinary_user, build, line_of, mpiprof, need, report, run
from running import rank_folder

CALLS = "probes/calls.cpp"
MACHINES = sorted({platform.machine(), "aarch64"})


def line_for(machine, *flags):
    emulator = [] if machine == platform.machine() else under_qemu()
    compiler = "aarch64-linux-gnu-g++" if emulator else "g++"
    return [*emulator, build(CALLS, "-pthread", "-ldl", "-std=c++17", *flags, compiler=compiler)]


def probe(*line, names="p_*", options=(), status=0):
    """Also checks that the output is that of the program alone."""
    user = as_ordinary_user() if line[0] != "qemu-aarch64" else []  # that runtime lies in the build folder
    job = run(*user, MPIPROF, f"--probe={names}", "--no-report", "-o", "run", *options, *line, status=status)
    alone = [word for word in line if not str(word).startswith("LD_PRELOAD") and word != "-E"]
    assert job.stdout == run(*alone, status=None).stdout
    return job


def probes(document=None):
    return {row["name"]: row for row in (document or report("run"))["probes"]}


def counts(key="calls"):
    return {name: row[key] for name, row in probes().items() if row["calls"]}


def measured_by(job):
    return float(re.search(r"measured (\S+)", job.stderr)[1])


@pytest.mark.parametrize("machine, flags", [*((machine, ()) for machine in MACHINES),
                                            (platform.machine(), ("-no-pie", "-Wl,--build-id=none"))])
def test_arguments_and_results_of_every_kind(work, machine, flags):
    probe(*line_for(machine, *flags), "arguments", names="p_*")
    once = "p_integers p_reals p_vectors p_long_double p_wide p_variadic p_return_address".split()
    assert counts() == {**dict.fromkeys(once, 1), "p_struct": 3, "p_leaf(long)": 5}
    untimed = {name: row["remark"] for name, row in probes().items() if row["calls"] != row["timed_calls"]}
    assert list(untimed) == ["p_return_address"] and "return address" in untimed["p_return_address"]


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("case, calls, timed", [
    ("exceptions", {"p_cleans_up": 6, "p_jumps_on": 10, "p_throws": 10, "p_exits_thread": 1},
     {"p_cleans_up": 3, "p_jumps_on": 5, "p_throws": 5, "p_exits_thread": 0}),
    ("jumps", {"p_leaves": 60000, "p_short": 20000}, {"p_leaves": 0}),
    ("threads", {"p_short": 40007}, {"p_short": 40007}),
    ("coroutines", {"p_switches": 6}, {})])
def test_calls_that_do_not_simply_return(work, machine, case, calls, timed):
    probe(*line_for(machine), case)
    assert counts() == calls and timed.items() <= counts("timed_calls").items()


@pytest.mark.parametrize("machine", MACHINES)
def test_recursion_counts_every_call_and_its_time_once(work, machine):
    job = probe(*line_for(machine), "recursion")
    naps = probes()["p_naps"]
    assert (naps["calls"], probes()["p_deep"]["calls"]) == (5, 20000)
    assert 0.099e9 < naps["wall_ns"] == naps["max_ns"] < 1.01 * measured_by(job) * 1e9
    assert 0.0199e9 < naps["min_ns"] < naps["max_ns"] - 0.079e9


def test_calls_in_a_signals_handler_are_counted(work):
    job = probe(*line_for(platform.machine()), "signals")
    assert counts() == {"p_short": measured_by(job)}


@pytest.mark.parametrize("machine", MACHINES)
def test_stacks_pass_through_probes(work, machine):
    probe(*line_for(machine), "stacks", names="p_*,main")
    stacks = mpiprof("report", "--format=folded", "--no-match", "run").stdout
    assert set(re.findall(r"^_start;.*(main;.*p_burns)", stacks, re.M)) == {"main;p_outer;p_burns"}
    assert not re.search(r"cut stacks.*p_burns", stacks)
    if machine == platform.machine():
        by_wall_time = mpiprof("report", "--format=folded", "--metric=wall-time", "run").stdout
        assert "main;p_outer;usleep" in by_wall_time


def test_a_crash_in_a_moved_instruction_is_in_its_function(work):
    probe(*line_for(platform.machine()), "crash", status=139)
    (crash,) = report("run")["crashes"]
    assert [frame["name"] for frame in crash["frames"]][:2] == ["p_crashes", "main"]
    assert counts() == {"p_crashes": 1}


def test_a_costly_probe_goes_on_counting_and_says_so(work):
    probe(*line_for(platform.machine()), "often")
    document = report("run")
    row = probes(document)["p_short"]
    assert row["calls"] == 20_000_000 > row["timed_calls"] > 0 and "over 5% of the run" in row["remark"]
    assert sum(part["calls"] for part in document["probe_histogram"]) == row["timed_calls"]
    (caller,) = document["probe_callers"]
    assert (caller["caller"], caller["line"]) == ("main", line_of(CALLS, "the frequent call"))
    assert caller["calls"] == row["calls"]
    assert "over 5% of the run" in " ".join(mpiprof("report", "run").stdout.split())


def test_a_library_that_is_loaded_later_and_again(work):
    shutil.copy(build("probes/plugin.c", "-shared", "-fPIC", compiler="gcc", name="libplugin.so"), work)
    probe(*line_for(platform.machine()), "plugin", "./libplugin.so", names="plugin_*@libplugin")
    assert counts() == {"plugin_entry": 3, "plugin_helper": 9}
    document = report("run")
    assert probes(document)["plugin_helper"]["module"] == str(work / "libplugin.so")
    assert "--probe" not in str(document["warnings"])


@pytest.mark.parametrize("machine", MACHINES)
def test_dlopen_keeps_its_caller_behind_a_chain_of_jumps(work, machine):
    emulator = [] if machine == platform.machine() else under_qemu()
    compiler = "aarch64-linux-gnu-gcc" if emulator else "gcc"
    plugin = build("probes/plugin.c", "-shared", "-fPIC", compiler=compiler, name="libplugin.so")
    # The planner must find the C library too, and does not see qemu's own way to it.
    folders = f"-Wl,-rpath,{plugin.parent}:/usr/{machine}-linux-gnu/lib"
    probe(*emulator, build("probes/loading.c", "-ldl", folders, compiler=compiler))
    assert {name: row["calls"] for name, row in probes().items()} == {"p_load": 1, "p_look_up": 2}


def test_cxx_functions_by_the_names_of_the_source(work):
    program = build("probes/spellings.cpp", compiler="g++")
    probe(program, names="label,mixed<int, double>,left,solve,Cell::operator<")
    assert counts() == {"io::label[abi:cxx11](int)": 1, "int mixed<int, double>(int, double)": 1, "left": 2,
                        "Cell::operator<(Cell const&) const": 1, "solve [main part]": 1}
    assert "shares its code with right" in probes()["left"]["remark"]


def test_fortran_procedures_by_the_names_of_a_report(work):
    program = build("names/procedures.f90", "-O1", "-fno-inline", compiler="gfortran")
    probe(program, names="mpi_test,ocean::step::damp,START_MP_COMM")
    assert counts() == {"mpi_test": 1, "ocean::step::damp": 1, "start_mp_comm_": 1}


def test_a_library_that_may_be_running_is_left_alone(work):
    plugin = build("probes/plugin.c", "-shared", "-fPIC", "-nostartfiles", compiler="gcc")
    probe(*line_for(platform.machine()), "plugin", plugin, "keep", names="plugin_entry")
    document = report("run")
    assert not document["probes"] and "did not announce" in document["refused_probes"][0]["reason"]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="these builds are for x86-64")
def test_what_cannot_be_moved_is_refused_with_the_reason(work):
    probe(build("probes/prologues.c", compiler="gcc"))
    assert counts() == {"p_padded": 2, "p_branches": 2, "p_reads_nearby": 3, "p_calls_soon": 2,
                        "p_calls_at_once": 2, "p_marked": 6}
    reasons = {row["name"]: row["reason"] for row in report("run")["refused_probes"]}
    expected = {"p_too_short": "too short", "p_entered": "a jump leads into", "p_switch": "a jump may lead",
                "p_loops_at_entry": "a loop begins", "p_calls_indirectly": "makes a call"}
    assert reasons.keys() == expected.keys()
    assert all(expected[name] in reasons[name] for name in expected), reasons


def test_names_that_fit_nothing_or_only_inlined_code(work):
    job = probe(*line_for(platform.machine()), "arguments", names="p_intgers,p_inlined,strlen")
    assert "--probe=p_intgers fits no function so far" in job.stderr
    document = report("run")
    (warning,) = [warning for warning in document["warnings"] if "--probe" in warning]
    assert "the nearest names are p_integers" in warning
    reasons = {(row["name"], Path(row["module"]).name[:5]): row["reason"]
               for row in document["refused_probes"]}
    assert "inlined every call" in reasons["p_inlined", "calls"]
    assert "chooses among versions" in reasons["strlen", "libc."]


@pytest.mark.parametrize("words, message", [(["--probe=a,,b"], "give names or globs"),
                                            (["--probe=a", "--tool=callgrind"], "under callgrind"),
                                            (["--probe=a", "--event=cpu-clock"], "under perf")])
def test_wrong_options_are_refused(work, words, message):
    assert message in mpiprof(*words, "true", status=2).stderr


def test_every_function_of_libc_may_have_one(work):
    probe(*line_for(platform.machine()), "exceptions", names="*@libc,*@libstdc++,*@libgcc_s")
    assert counts()["__cxa_throw"] == 5


def callgrind_calls(folder):
    """By the name of the called function."""
    calls, names = Counter(), {}
    for file in rank_folder(folder).glob("callgrind.out.*"):
        lines = re.findall(r"^(c?fn)=\((\d+)\) ?(.*)\n(?:calls=(\d+))?", file.read_text(), re.M)
        for kind, number, name, count in lines:
            names.setdefault(number, name.partition("'")[0])
            calls[names[number]] += int(count) if kind == "cfn" else 0
    return calls


def test_all_of_gsl_gives_the_same_output_and_callgrinds_counts(work):
    need("valgrind")
    program = build("probes/library_tour.c", "-lgsl", "-lgslcblas", "-lm", compiler="gcc")
    probe(program, names="*@libgsl")
    document = report("run")
    assert len(document["refused_probes"]) < 0.05 * len(document["probes"])
    called = {row["name"]: row["calls"] for row in document["probes"]
              if row["calls"] and not row["code_match"]}
    mpiprof("--tool=callgrind", "--no-report", "-o", "counted", program)
    exact = callgrind_calls("counted")
    assert len(called) > 200 and called == {name: exact[name] for name in called}


def test_ranks_code_matches_and_every_format(work):
    need("mpicc")
    run("mpicc", "-O2", "-g", SOURCE / "docs/example/spectrum.c", "-lfftw3", "-lm", "-o", "spectrum")
    summary = mpiprof("--probe=fftw_execute", "--probe=[nt][123]*_*@libfftw3", "-o", "run", "-np", 2,
                      "./spectrum", 50).stderr
    document = report("run")
    execute = probes(document)["fftw_execute"]
    by_rank = {row["rank"]: row for row in document["probe_ranks"] if row["name"] == "fftw_execute"}
    assert by_rank.keys() == {0, 1} and sum(row["calls"] for row in by_rank.values()) == execute["calls"] > 0
    assert by_rank[execute["max_rank"]]["wall_ns"] == execute["rank_max_ns"] >= execute["rank_min_ns"] > 0
    assert probes(report("--ranks=1", "run"))["fftw_execute"]["calls"] == by_rank[1]["calls"]
    assert any(row["code_match"] and row["calls"] for row in document["probes"])
    assert "Probed functions" in summary and "[code-match]" in summary
    rows = csv.DictReader(mpiprof("report", "--format=csv", "--table=probes", "run").stdout.splitlines())
    assert {row["name"]: int(row["calls"]) for row in rows}["fftw_execute"] == execute["calls"]
    assert "Probed functions" in Path("run/report.html").read_text()


def test_under_exec_the_nodes_plan_and_damage_costs_only_the_probes(work):
    line = [MPIPROF, "exec", "--probe=p_short", "-o", "run", *line_for(platform.machine()), "jumps"]
    run("mpirun", "-np", 1, *line)
    assert counts() == {"p_short": 20000}
    measured = rank_folder("run") / "measured.txt"
    measured.write_text(re.sub(r"(?m)^(probe\t.*) \d+$", r"\1", measured.read_text()))
    document = report("run")
    assert document["probes"] == [] and "probes cannot be read" in str(document["warnings"])
