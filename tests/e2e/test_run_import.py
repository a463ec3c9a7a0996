"""Run directories: totals against each tool's own viewer, module identity, and the cache."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import MPIPROF, TOOLS, build, function, mpiprof, need, report, run

SHARES = "shares/shares.c"


def viewer_total(tool, file, program):
    if tool == "perf":
        shown = run("perf", "report", "--stdio", "-g", "none", "--sort=dso", "-i", file).stdout
        return int(re.search(r"Event count \(approx.\): (\d+)", shown)[1])
    if tool == "callgrind":
        shown = run("callgrind_annotate", "--auto=no", "--threshold=1", file).stdout
        return int(re.search(r"([\d,]+) .*PROGRAM TOTALS", shown)[1].replace(",", ""))
    need("google-pprof")
    shown = run("google-pprof", "--text", program, file).stdout
    return int(re.search(r"Total: (\d+) samples", shown)[1]) if shown else 0


@pytest.mark.parametrize("tool", TOOLS)
def test_each_ranks_total_is_that_of_the_tools_own_viewer(tool, work):
    program = build(SHARES)
    units = 1000 if tool == "callgrind" else 10**7
    mpiprof(f"--tool={tool}", "--no-report", "-o", "run", "-np", 2, program, units, 1)
    pattern = {"perf": "perf.data*", "callgrind": "callgrind.out.*", "pprof": "cpu.prof.*"}[tool]
    ranks = report("run")["ranks"]
    assert [rank["data"] for rank in ranks] == ["complete", "complete"]
    for rank in ranks:
        files = [file for file in Path(f"run/ranks/0/{rank['rank']}").glob(pattern) if file.stat().st_size]
        assert rank["total"] == sum(viewer_total(tool, file, program) for file in files) > 0


def record_family(tool, *options, strip=False):
    """Profiles a private copy of a program, which the test may change."""
    shutil.copy(build("inputs/family.c", compiler="cc"), "family")
    if strip:
        run("strip", "family")
    mpiprof(f"--tool={tool}", *options, "-o", "run", "./family", 10**5 if tool == "callgrind" else 10**8)


def names(document):
    return {row["name"] for row in document["functions"]}


def kept_part(document):
    """Loops, the notes on them, and the debug state of libraries come from the files as they are now."""
    return {**document, "loops": None, "notes": None,
            "findings": [finding for finding in document["findings"] if finding["kind"] != "loop"],
            "libraries": [(row["path"], row["build_id"], row["ranks"]) for row in document["libraries"]]}


def rebuild_family():
    """The same code under another name, at the same addresses."""
    shutil.copy(build("inputs/family.c", "-DPARENT_WORK=impostor", "-O1", compiler="cc"), "family")


@pytest.mark.parametrize("tool", TOOLS)
def test_a_run_reports_the_same_without_its_binaries(tool, work):
    record_family(tool)
    views = (["--by=line"], ["--inline", "--tree"])
    before = [kept_part(report(*view, "run")) for view in views]
    assert function(before[0], "in_parent")["named_by"] == "debuginfo"
    rebuild_family()
    assert [kept_part(report(*view, "run")) for view in views] == before
    Path("family").unlink()
    shutil.copytree("run", "moved", copy_function=shutil.copy)
    shutil.rmtree("run")
    Path("moved").rename("run")
    assert [kept_part(report(*view, "run")) for view in views] == before


@pytest.mark.parametrize("tool", TOOLS)
def test_a_rebuild_before_the_first_report_gives_no_wrong_name(tool, work):
    record_family(tool, "--no-report")
    shutil.rmtree("run/objects", ignore_errors=True)
    rebuild_family()
    document = report("run")
    assert "impostor" not in names(document)
    assert "build-id differs" in json.dumps(document["modules"])


def test_better_names_replace_the_cache_and_stay(work):
    record_family("pprof", strip=True)
    cache = Path("run/cache/resolved")
    first = cache.stat().st_ino
    assert "in_parent" not in names(report("run"))
    assert cache.stat().st_ino == first
    better = report("--debug-dir", build("inputs/family.c", compiler="cc").parent, "run")
    assert function(better, "in_parent")["named_by"] == "debuginfo"
    assert kept_part(report("run")) == kept_part(better)
    assert [file.name for file in cache.parent.iterdir()] == ["resolved"]


def test_stacks_are_unwound_again_when_a_file_appears(work):
    record_family("perf", "--no-report")
    shutil.rmtree("run/objects", ignore_errors=True)
    Path("family").unlink()
    assert "main" not in names(report("run"))
    document = report("--debug-dir", build("inputs/family.c", compiler="cc").parent, "run")
    assert function(document, "main")["total"] >= function(document, "in_parent")["self"] > 0
    assert kept_part(report("run")) == kept_part(document)


def test_a_stale_or_damaged_cache_is_not_trusted(work):
    record_family("pprof")
    before = report("run")
    cache = Path("run/cache/resolved")
    whole = cache.read_bytes()
    cache.write_bytes(whole.replace(b"in_parent", b"in_parrot"))
    assert report("run") == before
    assert cache.read_bytes() == whole

    for file in list(Path("run/ranks/0/0").glob("cpu.prof.*")):
        shutil.copy(file, f"{file}.99")
    Path("family").unlink()
    assert function(report("run"), "in_parent")["self"] == 2 * function(before, "in_parent")["self"]


def files_opened_by(*command):
    """The names in the folder of rank 1, once for each try to open them; "" for the folder itself."""
    run("strace", "-f", "-e", "trace=/^open", "-o", "opens", MPIPROF, *command)
    return sorted(re.findall(r'"run/ranks/0/1/?([^"]*)"', Path("opens").read_text()))


@pytest.mark.parametrize("tool, own_file",
                         [("pprof", "cpu.prof."), ("stat", "counts.txt"), ("strace", "strace.txt")])
def test_a_report_lists_a_ranks_folder_once_and_opens_each_file_once(tool, own_file, work):
    need("strace")
    program = build("inputs/family.c", compiler="cc")
    mpiprof(f"--tool={tool}", "--no-report", "-o", "run", "-np", 2, program, 10**7)
    assert not any(name.startswith(own_file) for name in files_opened_by("libs", "run"))
    opened = files_opened_by("report", "run")
    assert any(name.startswith(own_file) for name in opened)
    assert opened == sorted(set(opened)) and set(opened) <= {"", *os.listdir("run/ranks/0/1")}
    assert files_opened_by("report", "run") == [""]


def test_a_read_only_run_is_reported_without_a_cache(work):
    record_family("pprof", "--no-report")
    Path("run").chmod(0o500)
    try:
        assert function(report("run"), "in_parent")["self"] > 0
        assert not Path("run/cache").exists()
    finally:
        Path("run").chmod(0o700)


def plugins(*each):
    flags = ["-shared", "-fPIC"]
    return [build("inputs/plugin.c", *flags, f"-DNAME={name}", compiler="cc", name=f"lib{name}.so")
            for name in each]


def test_gperftools_gets_unloaded_libraries_and_lost_maps_from_the_records(work):
    host = build("inputs/plugin_host.c", "-ldl", compiler="cc")
    mpiprof("--tool=pprof", "--no-report", "-o", "run", host, 2 * 10**8, *plugins("first"))
    for file in Path("run/ranks/0/0").glob("cpu.prof.*"):
        content = file.read_bytes()
        file.write_bytes(content[:content.rindex(bytes(8) + b"\1" + bytes(15))])
    document = report("run")
    assert document["ranks"][0]["data"] == "partial"
    assert function(document, "main")["total"] >= function(document, "first")["self"] > 0


def record_two_libraries_at_one_address():
    """Returns the parts of the profile, oldest first."""
    host = build("inputs/plugin_host.c", "-ldl", compiler="cc")
    addresses = mpiprof("--tool=pprof", "--no-report", "-o", "run", host, 4 * 10**8,
                        *plugins("first", "other")).stdout.split()
    assert addresses[0] == addresses[1]
    return sorted(Path("run/ranks/0/0").glob("cpu.prof.*"))


def test_gperftools_tells_two_libraries_at_one_address_apart(work):
    parts = record_two_libraries_at_one_address()
    document = report("run")
    assert function(document, "first")["self"] == function(report(parts[0]), "first")["self"] > 0
    assert function(document, "other")["self"] > 0


def test_gperftools_never_guesses_between_two_libraries_at_one_address(work):
    for part in record_two_libraries_at_one_address():
        part.write_bytes(part.read_bytes().removesuffix(b"unloads=0\n"))
    document = report("run")
    assert "two libraries used the same addresses, one after the other" in str(document["warnings"])
    assert not {"first", "other"} & names(document)
    assert document["modules"][0]["path"] == "[unknown]"


def test_callgrinds_run_time_addresses_find_their_module(work):
    record_family("callgrind")
    assert "???" in "".join(file.read_text() for file in Path("run/ranks/0/0").glob("callgrind.out.*"))
    own = [row for row in report("run")["functions"] if row["module"] == str(work / "family")]
    assert "_init" in {row["name"] for row in own}
