"""Forwarding, --env, --lib and --lib-dir on one host, each with the auditor and without."""

import os
import shutil
from pathlib import Path

import pytest

from harness import MPIPROF, PREFIX, TOOLS, as_ordinary_user, build, mpiprof, report, run
from two_libraries import (HAS_AUDITOR, SHARED, SONAME, both_modes, caller, flat, indirect_caller, library,
                           libs, middle, opener, place, right, row, rpath, runpath, script, wrong)

# Each gives a command that loads the wrong library even with the right one in LD_LIBRARY_PATH, or in no path.
TRAPS = {
    "rpath": lambda: [caller(rpath(wrong()))],
    "runpath": lambda: [caller(runpath(wrong()))],
    "script": lambda: [script(f"LD_LIBRARY_PATH={wrong().parent} {caller()}")],
    "env": lambda: ["env", f"LD_LIBRARY_PATH={wrong().parent}", caller()],
    "indirect": lambda: [indirect_caller(middle(rpath(wrong())), runpath(middle(rpath(wrong()))))],
    "dlopen": lambda: [opener(rpath(wrong())), SONAME, "answer"],
    "dlopen-path": lambda: [opener(), wrong(), "answer"],
    "plugin": lambda: [opener(), middle(rpath(wrong())), "ask"],
}


def plainly(*arguments, **options):
    return mpiprof("--tool=none", *arguments, **options)


@both_modes
@pytest.mark.parametrize("option", ["--lib", "--lib-dir"])
@pytest.mark.parametrize("trap", TRAPS)
def test_a_forced_library_wins(work, mode, option, trap):
    command = TRAPS[trap]()
    assert run(*command).stdout == "wrong\n"
    listing = libs(*mode, option, right() if option == "--lib" else right().parent, *command)
    assert listing["output"] == "right\n"
    assert (row(listing)["path"], row(listing)["found_by"]) == (str(right()), "forced")
    assert listing["warnings"] == []


@both_modes
@pytest.mark.parametrize("tool", TOOLS)
def test_forcing_behind_a_script_holds_under_each_profiler(work, mode, tool):
    result = mpiprof(f"--tool={tool}", *mode, "--lib", right(), "-o", "run", *TRAPS["script"]())
    assert result.stdout == "right\n"
    listing = libs("run")
    assert row(listing)["found_by"] == "forced"
    assert not [item for item in listing["libraries"] if "valgrind" in item["path"]]
    assert [rank["data"] for rank in report("run")["ranks"]] == ["complete"]


@both_modes
def test_a_forced_library_needs_no_other_copy_and_no_proper_name(work, mode):
    run(caller(), status=127)
    renamed = shutil.copy(right(), "debug-build.so")
    assert plainly(*mode, "--lib", renamed, caller()).stdout == "right\n"


@both_modes
def test_dlopen_without_the_version_is_forced(work, mode):
    assert plainly(*mode, "--lib", right(), opener(), "libanswer.so", "answer").stdout == "right\n"


@both_modes
def test_a_forced_library_beats_a_preloaded_copy(work, mode):
    assert plainly(*mode, "--lib", right(), "--env", f"LD_PRELOAD={wrong()}", caller()).stdout == "right\n"


@both_modes
def test_a_stripped_copy_of_the_forced_build_is_not_good_enough(work, mode):
    stripped = place(right(), "system")
    run("strip", stripped)
    command = ["env", f"LD_LIBRARY_PATH={stripped.parent}", caller()]
    assert row(libs(*mode, "--lib", right(), *command))["path"] == str(right())


@both_modes
def test_of_a_forced_folder_only_what_is_needed_is_loaded(work, mode):
    place(right(), "lib64")
    place(build("loader/poison.c", *SHARED, compiler="gcc", name="libpoison.so"), "lib64")
    Path("lib64/libscript.so").write_text("INPUT(libanswer.so.1)\n")
    for trap in ("rpath", "script"):
        assert plainly(*mode, "--lib-dir", "lib64", *TRAPS[trap]()).stdout == "right\n"


@both_modes
def test_forcing_leaves_dlopen_the_runpath_of_its_caller(work, mode):
    other = library("other", soname="libother.so")
    assert plainly(*mode, "--lib", right(), opener(runpath(other)), "libother.so",
                   "answer").stdout == "other\n"


def test_a_load_that_cannot_be_forced_stops_the_job_with_a_remedy_that_works(work):
    plugin = middle(rpath(wrong()))
    command = ["--no-audit", "--lib", right(), opener(runpath(plugin)), "libmiddle.so", "ask"]
    result = plainly(*command, status=125)
    assert result.stdout == ""
    assert f"loaded {wrong()} in place of the forced {right()}" in flat(result.stderr)
    assert f"--env LD_PRELOAD={right()}" in result.stderr
    assert plainly("--env", f"LD_PRELOAD={right()}", *command).stdout == "right\n"


def test_behind_a_script_a_library_with_no_other_copy_is_forced_or_the_remedy_works(work):
    command = ["--lib", right(), script(caller())]
    assert plainly(*command, status=0 if HAS_AUDITOR else 127).stdout == ("right\n" if HAS_AUDITOR else "")
    assert f"--env LD_PRELOAD={right()}" in plainly("--no-audit", *command, status=127).stderr
    assert plainly("--no-audit", "--env", f"LD_PRELOAD={right()}", *command).stdout == "right\n"


@both_modes
def test_a_forced_file_that_is_replaced_during_the_job_stops_it(work, mode):
    mine = place(right(), "lib64")
    result = plainly(*mode, "--lib", mine, script(f"cp {wrong()} {mine}; {caller(rpath(wrong()))}; true"),
                     status=125)
    assert result.stdout == ""
    assert "changed after the job had started" in flat(result.stderr)


@both_modes
@pytest.mark.parametrize("option", ["--lib", "--lib-dir"])
def test_a_forced_library_that_is_never_loaded_gets_a_warning(work, mode, option):
    unused = library("other", soname="libother.so")
    result = plainly(*mode, option, unused if option == "--lib" else unused.parent, *TRAPS["rpath"]())
    assert result.stdout == "wrong\n"
    assert "never loaded" in flat(result.stderr) and str(unused.parent) in result.stderr


def foreign(image):
    return image[:18] + (21).to_bytes(2, "little") + image[20:]


@pytest.mark.parametrize("content, complaint", [
    (None, "does not exist"),
    (lambda: b"INPUT(libanswer.so.1)\n", "is not a shared library"),
    (lambda: b"!<arch>\n", "static archive"),
    (lambda: caller().read_bytes(), "is a program"),
    (lambda: right().read_bytes()[:2000], "is cut short"),
    (lambda: foreign(right().read_bytes()), "wrong architecture: it is for POWER"),
])
def test_a_file_that_cannot_be_forced_is_refused_before_the_start(work, content, complaint):
    if content:
        Path(SONAME).write_bytes(content())
    result = plainly("--lib", SONAME, "touch", "started", status=125)
    assert complaint in result.stderr and f"{work}/{SONAME}" in result.stderr
    assert not Path("started").exists()


def test_wrong_options_are_explained(work):
    assert "contains no shared library" in plainly("--lib-dir", ".", "true", status=125).stderr
    assert "use --lib-dir" in plainly("--lib", ".", "true", status=125).stderr
    assert "use --lib " in plainly("--lib-dir", right(), "true", status=125).stderr
    both = plainly("--lib", right(), "--lib", wrong(), "true", status=2)
    assert f"have the same soname, {SONAME}" in both.stderr
    assert "no such variable" in plainly("--env", "NOT_SET_ANYWHERE", "true", status=2).stderr


def test_env_sets_and_passes_variables(work):
    result = plainly("--env", "A=x y=z", "--env", "B", "--env", "C=", "sh", "-c", 'echo "$A|$B|${C-unset}"',
                     env={"B": "b"})
    assert result.stdout == "x y=z|b|\n"


@both_modes
@pytest.mark.parametrize("entry", ["~/lib64", "lib64"])
def test_a_tilde_and_relative_entries_are_expanded_with_a_note(work, mode, entry):
    place(right(), "lib64")
    command = script(f"cd / && exec {caller(runpath(wrong()))}")
    shell = {"LD_LIBRARY_PATH": entry, "HOME": work}
    assert run(command, env=shell).stdout == "wrong\n"
    result = plainly(*mode, command, env=shell)
    assert result.stdout == "right\n"
    assert f"{entry} in LD_LIBRARY_PATH is passed to the ranks as {work}/lib64" in result.stderr
    assert plainly(*mode, "--no-forward", command, env=shell).stdout == "wrong\n"


@both_modes
def test_paths_with_spaces_reach_the_loader(work, mode):
    for part in ("bin", "lib"):
        shutil.copytree(PREFIX / part, work / "my tools" / part, copy_function=shutil.copy)
    mine = place(right(), "my libs")
    for option, value in (("--lib", mine), ("--lib-dir", mine.parent)):
        listing = libs(*mode, option, value, *TRAPS["script"](),
                       through=lambda *words: run(*as_ordinary_user(), work / "my tools/bin/mpiprof", *words))
        assert (listing["output"], row(listing)["path"]) == ("right\n", str(mine))


def large_tls_program():
    large = build("loader/large_tls.c", *SHARED, compiler="gcc", name="liblarge.so")
    return build("loader/caller.c", "-DASK=answer", large, compiler="gcc")


@both_modes
def test_a_megabyte_of_initial_exec_tls_runs_also_behind_a_script(work, mode):
    for command in (large_tls_program(), script(large_tls_program())):
        listing = libs(*mode, command)
        assert (listing["output"], listing["warnings"]) == ("t\n", [])
        assert row(listing, "liblarge.so")["ranks"] == [0]


@pytest.mark.parametrize("tool", TOOLS)
def test_a_megabyte_of_initial_exec_tls_runs_under_each_profiler(work, tool):
    assert mpiprof(f"--tool={tool}", "-o", "run", large_tls_program()).stdout == "t\n"
    assert [rank["data"] for rank in report("run")["ranks"]] == ["complete"]


def test_where_the_auditor_cannot_make_room_for_tls_the_remedy_works(work):
    (loader,) = [word for word in run("ldd", caller()).stdout.split() if "/ld-linux" in word]
    remedy = []
    if HAS_AUDITOR:
        result = plainly(loader, large_tls_program(), status=127)
        remedy = ["--env", flat(result.stderr).split("add --no-audit, or --env ")[1].split()[0]]
    assert plainly(*remedy, loader, large_tls_program()).stdout == "t\n"


@both_modes
def test_the_smallest_thread_stack_still_works(work, mode):
    plainly(*mode, build("loader/small_stack.c", "-pthread", "-ldl", compiler="gcc"))


@both_modes
def test_a_program_built_with_address_sanitizer_runs(work, mode):
    program = caller(rpath(wrong()), "-fsanitize=address")
    assert plainly(*mode, "--lib", right(), program,
                   env={"ASAN_OPTIONS": "detect_leaks=0"}).stdout == "right\n"


@both_modes
def test_a_static_program_runs_with_a_note(work, mode):
    program = build("loader/small_stack.c", "-static", "-pthread", "-DWITHOUT_DLOPEN", compiler="gcc")
    assert "is statically linked" in flat(plainly(*mode, program).stderr)
    assert "was not started" in flat(mpiprof("libs", "--no-run", *mode, program, status=125).stderr)


@both_modes
def test_a_setuid_program_runs_with_a_note_and_cannot_be_forced(work, mode):
    if os.getuid() != 0 or os.statvfs(work).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, and a file system that honours setuid")
    program = place(caller(rpath(wrong())), ".")
    os.chown(program, 47701, -1)
    program.chmod(0o4755)
    as_user = [*as_ordinary_user(), MPIPROF, "--tool=none", *mode]
    result = run(*as_user, program)
    assert result.stdout == "wrong\n" and "is setuid" in flat(result.stderr)
    result = run(*as_user, "--lib", right(), program, status=125)
    assert result.stdout == "" and "cannot be forced" in flat(result.stderr)
