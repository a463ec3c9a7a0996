"""What was measured outlives a damaged record, and a rebuild before the first report."""

import json
import os
import shutil
from pathlib import Path

import pytest
from harness import MPIPROF, as_ordinary_user, build, function, mpiprof, report, run
from running import rank_folder

DAMAGE = {
    "empty": lambda content: b"",
    "cut": lambda content: content[:content.index(b"\n", len(content) // 4) - 1],
    "zeros": lambda content: bytes(len(content)),
}


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept") / "run"
    mpiprof("--tool=pprof", "--no-report", "-o", folder, "-np", 2, build("shares/shares.c"), 10**7, 1)
    return folder, report(folder)


@pytest.fixture
def whole(recorded, work):
    """The report of a run, of which the test has a copy in `run`."""
    folder, document = recorded
    shutil.copytree(folder, "run", ignore=shutil.ignore_patterns("cache"))
    return document


def spoil(pattern, how):
    files = list(Path("run").glob(pattern))
    assert files
    for file in files:
        if how == "missing":
            file.unlink()
        else:
            file.write_bytes(DAMAGE[how](file.read_bytes()))


def of_ranks(document, key):
    return [rank[key] for rank in document["ranks"]]


def new_warnings(document, whole):
    return [warning for warning in document["warnings"] if "is damaged" in str(warning) or
            str(warning)[:30] not in str(whole["warnings"])]


def test_a_healthy_run_has_no_damage(whole):
    assert of_ranks(whole, "data") == ["complete", "complete"] and min(of_ranks(whole, "total")) > 0
    assert "damaged" not in str(whole["warnings"]) + mpiprof("libs", "run").stdout


@pytest.mark.parametrize("how", [*DAMAGE, "missing"])
@pytest.mark.parametrize("ranks", ["0", "*"])
def test_a_damaged_start_costs_no_measurement(whole, ranks, how):
    spoil(f"ranks/0/{ranks}/start.txt", how)
    document = report("run")
    for key in ("data", "total", "wall_ns"):
        assert of_ranks(document, key) == of_ranks(whole, key)
    assert document["functions"] == whole["functions"] and document["tool"] == "pprof"
    (warning,) = new_warnings(document, whole)
    assert "start.txt is damaged" in str(warning)


def test_an_impossible_size_is_damage_too(whole):
    start = rank_folder("run") / "start.txt"
    start.write_text(start.read_text().replace("size\t2", "size\t2000000000"))
    document = report("run")
    assert of_ranks(document, "total") == of_ranks(whole, "total")
    assert "impossible number of ranks" in str(document["warnings"])


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_end_is_not_taken_for_a_kill(whole, how):
    spoil("ranks/0/1/end.txt", how)
    document = report("run")
    assert of_ranks(document, "total") == of_ranks(whole, "total")
    assert of_ranks(document, "data") == ["complete", "partial"]
    assert "end.txt is damaged" in str(document["warnings"]) and "SIGKILL" not in str(document["warnings"])


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("name", ["process.*.txt", "loader.txt"])
def test_damaged_records_of_loads_are_said(whole, name, how):
    spoil(f"ranks/0/1/{name}", how)
    document = report("run")
    assert of_ranks(document, "total") == of_ranks(whole, "total")
    for text in (str(document["warnings"]), mpiprof("libs", "run").stdout):
        assert f"rank 1: {name} is damaged" in text


@pytest.mark.parametrize("how", [*DAMAGE, "missing"])
def test_a_damaged_record_of_the_job_costs_no_rank(whole, how):
    spoil("run.txt", how)
    document = report("run")
    assert document["ranks"] == whole["ranks"] and document["functions"] == whole["functions"]
    assert "run.txt is damaged" in str(document["warnings"])


@pytest.mark.parametrize("name", ["start.txt", "end.txt", "loader.txt"])
def test_an_unreadable_record_costs_no_profile(whole, name):
    for path in [Path("run"), *Path("run").rglob("*")]:
        path.chmod(0o755)
    (rank_folder("run") / name).chmod(0)
    document = json.loads(run(*as_ordinary_user(), MPIPROF, "report", "--format=json", "run").stdout)
    assert of_ranks(document, "total") == of_ranks(whole, "total")
    assert f"{name} cannot be read: Permission denied" in str(document["warnings"])


def test_a_damaged_crash_record_leaves_the_signal(work):
    program = build("crashes/alone.c", "-pthread", compiler="gcc")
    mpiprof("--tool=none", "--no-report", "-o", "run", program, "segv", status=None)
    spoil("ranks/0/0/crash.*.txt", "zeros")
    text = mpiprof("report", "run").stdout
    assert "SIGSEGV" in text and "crash.*.txt is damaged" in text


def test_cut_counts_are_not_taken_for_zero(work):
    mpiprof("--tool=stat", "--no-report", "-o", "run", "true")
    spoil("ranks/0/0/counts.txt", "cut")
    assert "rank 0 are gone from the run directory, or damaged" in str(report("run")["warnings"])


def record_and_rebuild(*options, flags=()):
    shutil.copy(build("inputs/family.c", *flags, compiler="cc"), "family")
    said = mpiprof("--tool=pprof", *options, "-o", "run", "./family", 10**8).stderr
    shutil.copy(build("inputs/family.c", "-DPARENT_WORK=impostor", "-O1", compiler="cc"), "family")
    return said


def test_a_quiet_run_keeps_its_names_and_has_its_page(work):
    assert record_and_rebuild("--quiet") == ""
    assert function(report("run"), "in_parent")["named_by"] == "debuginfo"
    assert Path("run/report.html").stat().st_size > 0 and not Path("run/objects").exists()


def test_a_run_without_a_report_keeps_the_users_own_files(work):
    assert record_and_rebuild("--quiet", "--no-report") == ""
    assert len(os.listdir("run/objects")) == 1 and not Path("run/cache").exists()
    assert function(report("run"), "in_parent")["named_by"] == "debuginfo"


def test_a_file_that_cannot_be_kept_is_named_with_the_remedy(work):
    said = record_and_rebuild("--quiet", "--no-report", flags=["-Wl,--build-id=none"])
    assert f"no function names yet for {work}/family" in said and "mpiprof report run" in said
