"""Which copy of a library the advice names, and what `diff` says of libraries."""

import json
from pathlib import Path

import pytest
from harness import build, mpiprof, need, run
from two_libraries import (SHARED, SONAME, both_modes, caller, flat, library, libs, place, right, runpath,
                           script, wrong)


def only_rank_0_with(folder):
    """As a .bashrc or a module does that only some hosts have."""
    return script(f'[ "$OMPI_COMM_WORLD_RANK" = 0 ] && export LD_LIBRARY_PATH={folder}; exec "$@"')


def test_the_users_copy_is_advised_although_the_shell_would_load_the_systems(work):
    system = Path(run("cc", "-print-file-name=libm.so.6").stdout.strip()).resolve()
    own = place(system, "lib64")
    own.write_bytes(own.read_bytes() + b"another build")
    program = caller(runpath(wrong()), "-Wl,--no-as-needed", "-lm")
    line = ["mpirun", "-np", 1, "-x", f"LD_LIBRARY_PATH={own.parent}", program, ":", "-np", 2, program]
    (warning,) = [warning for warning in libs(*line)["warnings"] if "different builds" in warning]
    assert f"--lib {own} " in warning


def test_the_copy_with_symbols_is_advised_over_a_stripped_one(work):
    program = caller(runpath(wrong()))
    line = ["mpirun", "-np", 1, only_rank_0_with(right().parent), program, ":", "-np", 2, program]
    (warning,) = libs(*line)["warnings"]
    assert f"ranks 1-2 loaded {wrong()}" in warning and f"--lib {right()} " in warning
    assert libs("--lib", right(), *line)["output"].split() == ["right"] * 3


def shadowed_caller():
    """libvendor comes first, and answers for libanswer as MKL does for FFTW."""
    vendor = library("vendor", soname="libvendor.so")
    flags = ["-DASK=answer", "-Wl,--no-as-needed", vendor, wrong(), runpath(vendor), runpath(wrong())]
    return build("loader/caller.c", *flags, compiler="gcc"), vendor


@both_modes
def test_a_forced_library_that_another_answers_for_is_told(work, mode):
    program, vendor = shadowed_caller()
    line = ["--tool=none", "--quiet", *mode, "--lib", right(), program]
    result = mpiprof(*line)
    is_shadowed = result.stdout == "vendor\n"
    assert is_shadowed or result.stdout == "right\n"  # without the auditor, forcing is preloading
    told = f"calls of answer go to {vendor}, not to the forced {right()}"
    assert (told in flat(result.stderr)) == is_shadowed
    if is_shadowed:
        assert f"--env LD_PRELOAD={right()}" in result.stderr
        cured = mpiprof("--env", f"LD_PRELOAD={right()}", *line)
        assert (cured.stdout, cured.stderr) == ("right\n", "")


def test_a_program_that_holds_the_code_itself_is_told(work):
    own_copy = build("loader/answer.c", "-c", '-DWHO="program"', compiler="gcc", name="answer.o")
    flags = ["-DASK=answer", own_copy, "-Wl,--no-as-needed", wrong()]
    program = build("loader/caller.c", *flags, compiler="gcc")
    result = mpiprof("--tool=none", "--quiet", "--lib", right(), program)
    assert result.stdout == "program\n" and "link the program without its own copy" in result.stderr


def changed_libraries(*inputs):
    changes = json.loads(mpiprof("diff", "--format=json", *inputs).stdout)["libraries"]
    return {change["name"]: (len(change["before"]), len(change["after"])) for change in changes}


def plugin(name):
    return build("inputs/plugin.c", *SHARED, f"-DNAME={name}", compiler="cc", name=f"lib{name}.so")


@pytest.mark.parametrize("tool, files", [("perf", ""), ("pprof", ""), ("perf", "/ranks/0/0/perf.data")])
def test_diff_compares_what_was_loaded_and_not_what_was_sampled(work, tool, files):
    need("perf")
    host = build("inputs/plugin_host.c", "-ldl", compiler="cc")

    def record(name, preloaded, units):
        mpiprof(f"--tool={tool}", "--no-report", "--env", f"LD_PRELOAD={preloaded}", "-o", name, host, units,
                plugin("first"))
        return name + files

    busy = record("busy", right(), 10**8)
    assert changed_libraries(busy, record("idle", right(), 1)) == {}
    assert changed_libraries(busy, record("rebuilt", wrong(), 1)) == {SONAME.split(".")[0]: (1, 1)}
    assert changed_libraries(busy, record("other", plugin("other"), 1)) == {"libanswer": (1, 0),
                                                                            "libother": (0, 1)}
