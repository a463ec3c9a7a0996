"""`mpiprof libs` and the summary's warnings on one host, each with the auditor and without."""

import re
import shutil
from pathlib import Path

import pytest

from harness import mpiprof, need, run
from two_libraries import (HAS_AUDITOR, SONAME, both_modes, caller, flat, indirect_caller, library, libs,
                           middle, opener, place, right, row, rows, rpath, runpath, script, wrong)


def build_id(file):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", file).stdout)[1]


def inherited_rpath():
    program = indirect_caller(middle(), rpath(middle()), rpath(wrong()))
    return [program], "rpath", program


def runpath_of_a_library():
    through = middle(runpath(wrong()))
    return [indirect_caller(through, runpath(through))], "runpath", through


RULES = {
    "rpath": lambda: ([caller(rpath(wrong()))], "rpath", caller(rpath(wrong()))),
    "inherited-rpath": inherited_rpath,
    "runpath": runpath_of_a_library,
    "variable": lambda: (["--env", f"LD_LIBRARY_PATH={wrong().parent}/", caller()], "ld_library_path", None),
    "preload": lambda: (["--env", f"LD_PRELOAD={wrong()}", caller()], "preload", None),
    "dlopen": lambda: ([opener(runpath(wrong())), SONAME, "answer"], "runpath", opener(runpath(wrong()))),
    "path": lambda: ([opener(), wrong(), "answer"], "path", None),
}


@both_modes
@pytest.mark.parametrize("case", RULES)
def test_the_rule_that_chose_a_library_is_named(work, mode, case):
    command, rule, tag_owner = RULES[case]()
    listing = libs(*mode, *command)
    found = row(listing)
    assert (found["path"], found["build_id"], found["ranks"]) == (str(wrong()), build_id(wrong()), [0])
    assert (found["found_by"], found["tag_of"]) == (rule, tag_owner and str(tag_owner))
    assert found.get("inferred", False) == ((bool(mode) or not HAS_AUDITOR) and rule != "preload")
    assert row(listing, "libc.so.6")["found_by"] == "cache"
    assert not list(work.glob("mpiprof.*"))


@both_modes
def test_origin_in_a_tag_is_understood(work, mode):
    place(wrong(), "lib")
    program = place(caller("-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib"), "bin")
    assert re.search(r"libanswer.so.1 +0 .* DT_RPATH of caller", mpiprof("libs", *mode, program).stdout)


@both_modes
@pytest.mark.parametrize("how, status", [("kill", 137), ("fork", 0)])
def test_a_dlopen_is_recorded_in_a_killed_process_and_in_a_forked_one(work, mode, how, status):
    mpiprof("--tool=none", *mode, "-o", "run", opener(), wrong(), "answer", how, status=status)
    assert row(libs("run"))["build_id"] == build_id(wrong())


def test_the_debug_state_is_that_of_the_file_that_ran(work):
    def state(file, *options):
        return row(libs(*options, opener(), file, "answer"))["debug"]

    assert (state(right()), state(library("plain", "-g0")), state(wrong())) == ("embedded", "symbols",
                                                                                "stripped")
    split = place(right(), "split")
    run("objcopy", "--only-keep-debug", split, "split/answer.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=split/answer.debug", split)
    assert state(split) == "separate"


@both_modes
def test_a_run_is_listed_after_its_binaries_are_gone(work, mode):
    mine, program = place(right(), "lib64"), place(caller(rpath(wrong())), "bin")
    result = mpiprof("--tool=none", *mode, "-o", "run", program, env={"LD_LIBRARY_PATH": mine.parent})
    shutil.rmtree("lib64")
    shutil.rmtree("bin")
    (warning,) = libs("run")["warnings"]
    for text in (flat(warning), flat(result.stderr)):
        assert f"rank 0 loaded {wrong()}, not {mine} from your LD_LIBRARY_PATH" in text
        assert "DT_RPATH of caller" in text and f"--lib {mine}" in text


@both_modes
def test_a_script_that_resets_the_path_is_named_as_the_cause(work, mode):
    start = script(f"LD_LIBRARY_PATH={wrong().parent} exec {caller()}")
    (warning,) = libs(*mode, start, env={"LD_LIBRARY_PATH": right().parent})["warnings"]
    assert f"a script took {right().parent} out of LD_LIBRARY_PATH" in warning


@both_modes
def test_a_value_on_the_line_wins_and_the_difference_from_the_shell_is_told(work, mode):
    need("mpirun")
    listing = libs(*mode, "-np", "1", "-x", f"LD_LIBRARY_PATH={wrong().parent}", caller(),
                   env={"LD_LIBRARY_PATH": right().parent})
    assert listing["output"] == "wrong\n"
    (warning,) = listing["warnings"]
    assert f"loaded {wrong()}, where the launching shell would load {right()}" in warning


@both_modes
def test_check_fails_only_where_ranks_disagree(work, mode):
    need("mpirun")
    line = ["-np", "2", caller(rpath(right())), ":", "-np", "1", caller(rpath(wrong()))]
    listing = libs(*mode, "--check", "-o", "run", *line, status=3)
    assert [(item["path"], item["ranks"]) for item in rows(listing)] == [(str(right()), [0, 1]),
                                                                         (str(wrong()), [2])]
    (warning,) = listing["warnings"]
    assert f"rank 2 loaded {wrong()}, ranks 0-1 loaded {right()}" in warning
    only_libc = libs("--check", "--match", "LIBC.so", "run")
    assert ([item["soname"] for item in only_libc["libraries"]], only_libc["warnings"]) == (["libc.so.6"], [])
    libs(*mode, "--check", "--lib", right(), *line)


@both_modes
def test_check_fails_where_the_loader_gave_up(work, mode):
    listing = libs(*mode, "--check", "--no-run", caller(), status=3)
    assert "the loader could not start the program on rank 0" in listing["warnings"][0]


@both_modes
def test_no_run_stops_the_program_but_not_the_script_that_leads_to_it(work, mode):
    program = caller(rpath(wrong()))
    for command in ([program], ["env", program], [script(f'cd "$(dirname {program})" && ./caller')]):
        listing = libs(*mode, "--no-run", *command)
        assert "wrong" not in listing["output"] and row(listing)["path"] == str(wrong())
    libs(*mode, "--no-run", "touch", "started")
    assert not Path("started").exists()


@both_modes
def test_symbol_names_the_provider_and_what_it_shadows(work, mode):
    other = library("other", soname="libother.so")
    listing = libs(*mode, "--symbol", "answer", "--env", f"LD_PRELOAD={other}", "-o", "run",
                   caller(rpath(wrong())))
    (symbol,) = listing["symbols"]
    assert (listing["output"], symbol["provider"], symbol["shadows"]) == ("other\n", str(other),
                                                                          [str(wrong())])
    text = flat(mpiprof("libs", "run", "--symbol=answer").stdout)
    assert text.startswith(f"answer on rank 0 provided by {other} shadows {wrong()}")
    assert "No loaded object exports" in mpiprof("libs", "--symbol=question", "run").stdout


def test_a_perf_data_lists_also_libraries_without_samples(work):
    need("perf")
    run("perf", "record", "-q", "-o", "perf.data", "-N", "--no-bpf-event", "--buildid-mmap", "-e",
        "cpu-clock:u", "-F", "1", caller(rpath(right())))
    found = row(libs("perf.data"))
    assert (found["path"], found["build_id"], found["found_by"],
            found["debug"]) == (str(right()), build_id(right()), None, "embedded")


def test_a_narrow_terminal_keeps_paths_and_all_columns(work):
    lines = mpiprof("libs", "--match=answer", caller(rpath(wrong())), env={"COLUMNS": 80}).stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert build_id(wrong())[:8] in lines[1] and lines[2].strip() == str(wrong())


def test_bad_input_is_explained(work):
    Path("notes.txt").write_text("no profile\n")
    Path("empty").mkdir()
    assert "needs a run directory" in mpiprof("libs", status=2).stderr
    assert "no run, profile or program called" in mpiprof("libs", "no-such-run", status=1).stderr
    assert "notes.txt" in mpiprof("libs", "notes.txt", status=1).stderr
    assert "empty" in mpiprof("libs", "empty", status=1).stderr
    assert "applies only when libs runs a command" in mpiprof("libs", "--no-run", "empty", status=2).stderr
    mpiprof("libs", "--format=xml", "touch", "started", status=2)
    assert not Path("started").exists()
