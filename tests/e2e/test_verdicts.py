"""Never a wrong name: each verdict on a candidate file."""

import os
import shutil

import pytest

from bare_tools import build_id, debug_file, library, place, program, record, stripped
from harness import mpiprof, need, run
from stripped_app import STEPS, assert_named, assert_refused, verdicts

pytest_plugins = ["stripped_app"]

NO_BUILD_ID = "-Wl,--build-id=none"


def test_a_differing_build_id_is_refused(app):
    profile = app.profile("perf")
    place(library("-DMOVED"), app.library)
    warnings = assert_refused(app.library, "build-id differs", profile)
    assert f"{app.library} gives no names: build-id differs" in warnings


def test_a_rebuild_is_refused_and_the_rerun_offered(app, work):
    rebuild = place(library("-DMOVED"), work / "build/any-name")
    warnings = assert_refused(rebuild, "build-id differs", app.profile("perf"), "--debug-dir=build")
    assert "rebuild with -g" in warnings and f"mpiprof --lib {rebuild}" in warnings


@pytest.mark.parametrize("layout", ["-Wl,-z,separate-code", "-Wl,-z,noseparate-code"])
def test_a_differing_build_id_is_accepted_for_the_same_code(work, layout):
    installed = stripped(library(layout, "-g0", "-Wl,--build-id=md5"), work / "libwork.so.1")
    profile = record("perf", "perf.data", program(work, library()), STEPS["perf"], options=["--buildid-mmap"])
    rebuild = place(library(layout, "-Wl,--build-id=uuid"), work / "build/libwork.so.1")
    assert build_id(installed) != build_id(rebuild)
    assert_named(profile, "--debug-dir=build")
    assert "byte for byte the same" in verdicts(profile, "--debug-dir=build")[str(rebuild)][2]
    mpiprof("resolve", profile, "--debug-dir=build", "-o", "out")
    assert "hidden_kernel" in run("perf", "--buildid-dir", "out/buildid", "report", "-i", profile).stdout


def test_a_debuglink_is_held_to_its_crc(work):
    debug = debug_file(library(NO_BUILD_ID), work / ".debug/work.dbg")
    stripped(library(NO_BUILD_ID), work / "libwork.so.1", f"--add-gnu-debuglink={debug}")
    profile = record("pprof", "cpu.prof", program(work, library()), STEPS["pprof"])
    assert_named(profile, verified=False)
    assert verdicts(profile)[str(debug)] == ("accepted", "debuglink", "the debuglink's CRC matches")
    place(debug, work / "search/renamed")
    debug_file(library(NO_BUILD_ID, "-DMOVED"), debug)
    assert_refused(debug, "CRC differs", profile)
    assert_named(profile, "--debug-dir=search", verified=False)


def test_a_run_knows_a_file_without_build_id_by_its_code_hash(work):
    installed = place(library(NO_BUILD_ID), work / "libwork.so.1")
    mpiprof("--tool=pprof", "--no-report", "-o", "run", program(work, library()), STEPS["pprof"])
    shutil.copytree("run", "same-run")
    installed.touch()
    assert verdicts("run")[str(installed)] == ("accepted", "the file itself", "same code hash")
    place(library(NO_BUILD_ID, "-DMOVED"), installed)
    assert_refused(installed, "code hash differs", "same-run")


def test_without_a_build_id_a_fitting_file_is_unverified(app):
    profile = app.profile("pprof")
    place(library(), app.library)
    assert_named(profile, verified=False)
    assert "unverified" in mpiprof("report", profile).stdout


def test_another_mapping_size_is_refused(app):
    profile = app.profile("pprof")
    os.utime(place(library("-DGROWN"), app.library), (0, 0))
    assert_refused(app.library, "another size or offset", profile)


def test_functions_in_other_places_are_refused(app):
    profile = app.profile("callgrind")
    os.utime(place(library("-DMOVED"), app.library), (0, 0))
    assert_refused(app.library, "the profile", profile)


def test_a_file_written_after_the_profile_is_refused_and_so_is_its_copy(app, work):
    profile = app.profile("pprof")
    place(library("-DMOVED"), app.library).touch()
    assert_refused(app.library, "written after the profile", profile)
    copy = place(app.library, work / "build/libwork.so.1")
    assert_refused(copy, "written after the profile", profile, "--debug-dir=build")


def test_another_processors_file_is_refused(app, work):
    need("aarch64-linux-gnu-gcc")
    profile = app.profile("perf")
    foreign = work / "search/libwork.so.1"
    foreign.parent.mkdir()
    run("aarch64-linux-gnu-gcc", "-shared", "-g", "-xc", "-", "-o", foreign, input="int f() { return 1; }")
    assert "rebuild" not in assert_refused(foreign, "another kind of", profile, "--debug-dir=search")


def test_what_is_no_elf_file_is_refused(app):
    profile = app.profile("perf")
    app.library.write_text("INPUT(libwork.so.2)\n")
    assert_refused(app.library, "ELF", profile)
