"""Profilers' own files, as recorded without mpiprof: whole, packed, cut, killed and foreign."""

import gzip
import json
import os
import random
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import TOOLS, build, function, mpiprof, need, report, run

PUBLIC = os.environ.get("MPIPROF_PUBLIC_PROFILES")
MANIFEST = json.loads((Path(PUBLIC) / "manifest.json").read_text()) if PUBLIC else []
PERF = ["perf", "record", "-q", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-F", "999"]
UNITS = 100_000_000


def family(*flags, name=None):
    return build("inputs/family.c", *flags, compiler="cc", name=name)


def record(tool, output, *command):
    """Runs a bare profiler. Only the first process's file is `output`."""
    if tool == "perf":
        need("perf")
        run(*PERF, "-g", "-o", output, *command)
    elif tool == "callgrind":
        need("valgrind")
        run("valgrind", "-q", "--tool=callgrind", "--dump-instr=yes", f"--callgrind-out-file={output}",
            *command)
    else:
        run(*command, env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": output})
    return output


@pytest.fixture(scope="module", params=TOOLS)
def bare(request, tmp_path_factory):
    tool = request.param
    program = build("inputs/plugin_host.c", "-ldl", "-Wl,--no-as-needed", str(plugin("first")), compiler="cc")
    output = tmp_path_factory.mktemp(tool) / "no telling name"
    return record(tool, output, program, 1000 if tool == "callgrind" else 2 * UNITS, plugin("first"))


def plugin(name):
    return build("inputs/plugin.c", "-shared", "-fPIC", f"-DNAME={name}", compiler="cc", name=f"lib{name}.so")


def total(document):
    return document["metrics"][0]["total"]


@pytest.mark.parametrize("entry", MANIFEST or [None], ids=lambda entry: entry and Path(entry["path"]).name)
def test_public_file_gives_the_totals_of_its_manifest(entry):
    if not entry:
        pytest.skip("MPIPROF_PUBLIC_PROFILES names no folder with a manifest.json")
    path, expected = Path(PUBLIC) / entry["path"], entry["expected"]
    document = report(path)
    metrics = document["metrics"]
    assert document["ranks"][0]["data"] == "complete", document["warnings"]
    assert sum(row["self"] for row in document["functions"]) == total(document)
    if "totals" in expected:
        assert {metric["name"]: metric["total"] for metric in metrics} == expected["totals"]
        return
    assert sum(metric["samples"] for metric in metrics) == expected["samples"]
    if "events" in expected:
        counts = {metric["name"]: metric["samples"] for metric in metrics if metric["samples"]}
        assert sorted(counts.values()) == sorted(expected["events"].values())
        if "piped" not in path.name:  # older pipes store no names
            assert counts == expected["events"]
    if "top_dsos" in entry and len(metrics) == 1:
        assert {path for path, _ in entry["top_dsos"]} <= {module["path"] for module in document["modules"]}


def test_a_file_is_known_by_its_content_and_may_be_gzipped(bare, work):
    document = report(bare)
    assert function(document, "first")["self"] > 0
    assert document["ranks"][0]["data"] == "complete"
    (work / "packed").write_bytes(gzip.compress(bare.read_bytes()))
    assert report("packed")["functions"] == document["functions"]


def test_a_folder_of_files_is_a_job(bare, work):
    for rank in (0, 1, 10):
        shutil.copy(bare, work / f"profile.{rank}")
    (work / "job.log").write_text("no profile\n")
    document = report(work)
    assert [rank["rank"] for rank in document["ranks"]] == [0, 1, 10]
    assert total(document) == 3 * total(report(bare))
    assert report("--jobs=1", *work.glob("profile.*")) == report("--jobs=4", work)


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzipped"])
def test_a_cut_file_is_partial(bare, work, pack):
    content = pack(bare.read_bytes())
    (work / "cut").write_bytes(content[:-30])
    document = report("cut")
    assert 0 < total(document) <= total(report(bare))
    assert document["ranks"][0]["data"] == "partial"
    assert "partial" in mpiprof("report", "--strict", "cut", status=3).stdout


def test_damage_gives_a_report_or_a_message(bare, work):
    content, chance = bare.read_bytes(), random.Random(2024)
    for _ in range(10):
        damaged = bytearray(content[:chance.randrange(len(content) // 2, len(content) + 1)])
        for _ in range(8):
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        (work / "damaged").write_bytes(damaged)
        result = mpiprof("report", "--no-match", "damaged", status=None)
        assert result.returncode == 0 or (result.returncode == 1 and "cannot read damaged" in result.stderr)


@pytest.mark.parametrize("content, cause", [
    (b"", "it is empty"),
    (b"\x7fELF\2\1\1" + bytes(100), "a program or library"),
    (b"Hello\n", "not a perf.data, callgrind or gperftools"),
    (gzip.compress(b"Hello\n"), "not a perf.data, callgrind or gperftools"),
    (b"2ELIFREP" + bytes(200), "big-endian"),
    (b"PERFILE2" + b"\xff" * 200, "header is cut or damaged"),
    ("events: Ir\n".encode("utf-16"), "iconv"),
    (b"events: Ir\nfn=f\n1 x\n", "line 3"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_an_unreadable_file_gets_its_cause(work, content, cause):
    (work / "input").write_bytes(content)
    message = mpiprof("report", "input", status=1).stderr
    assert "cannot read input" in message and cause in message


def test_a_missing_file_and_a_folder_without_profiles(work):
    assert "No such file" in mpiprof("report", "absent", status=1).stderr
    assert "contains no profile" in mpiprof("report", work, status=1).stderr


def test_fork_and_exec_at_one_address(work):
    second = family("-no-pie", "-DPARENT_WORK=after_exec", name="second")
    document = report(record("perf", "perf.data", family("-no-pie"), UNITS, second, UNITS))
    places = Counter((Path(row["module"]).name, row["name"]) for row in document["functions"][:4])
    assert places == Counter([("family", "in_parent"), ("family", "in_child"),
                              ("second", "after_exec"), ("second", "in_child")])


def test_two_libraries_in_turn_at_one_address(work):
    host = build("inputs/plugin_host.c", "-ldl", compiler="cc")
    need("perf")
    addresses = run(*PERF, "-o", "perf.data", host, UNITS, plugin("first"), plugin("other")).stdout.split()
    assert addresses[0] == addresses[1]
    places = {(Path(row["module"]).name, row["name"]) for row in report("perf.data")["functions"][:2]}
    assert places == {("libfirst.so", "first"), ("libother.so", "other")}


def test_a_leader_samples_for_its_group(work):
    need("perf")
    run("perf", "record", "-q", "-N", "--no-bpf-event", "-e", "{cpu-clock,task-clock}:Su", "-o", "perf.data",
        build("inputs/plugin_host.c", "-ldl", compiler="cc"), UNITS, plugin("first"))
    shown = run("perf", "report", "--stdio", "--no-group", "--sort=dso").stdout
    counts = [int(count) for count in re.findall(r"Event count \(approx.\): (\d+)", shown)]
    assert [metric["total"] for metric in report("perf.data")["metrics"]] == counts


@pytest.mark.parametrize("options", [[], ["-z"]], ids=["plain", "compressed"])
def test_a_killed_recorder_leaves_named_stacks(work, options):
    need("perf")
    host = build("inputs/plugin_host.c", "-ldl", compiler="cc")
    data = work / "perf.data"
    line = [*PERF, "--call-graph=dwarf,4096", *options, "-m", "16", "-o", data]
    with subprocess.Popen([*line, host, str(1000 * UNITS), plugin("first")],
                          stdout=subprocess.DEVNULL, start_new_session=True) as perf:
        while perf.poll() is None and not (data.exists() and data.stat().st_size > 30_000):
            time.sleep(0.02)
        os.killpg(perf.pid, signal.SIGKILL)
    document = report(data)
    assert (document["metric"], document["ranks"][0]["data"]) == ("cpu-clock", "partial")
    assert "perf did not finish it" in json.dumps(document["warnings"])
    assert function(document, "main")["total"] >= function(document, "first")["self"] > 0


def test_an_empty_file_among_its_siblings_is_a_missing_rank(work):
    (work / "g").mkdir()
    for name in ("cg.rank0", "cg.rank2"):
        (work / "g" / name).write_text("# callgrind format\nevents: Ir\nfn=solve\n1 7\ntotals: 7\n")
    for name in ("cg.rank1", "job3.out"):
        (work / "g" / name).touch()
    assert [row["rank"] for row in report("g")["ranks"]] == [0, 1, 2]
    assert "cg.rank1" in mpiprof("report", "--strict", "g", status=3).stdout


@pytest.mark.parametrize("loader, is_doubted", [("aarch64.so.1", True), ("x86-64.so.2", False)])
def test_a_callgrind_file_that_takes_branches_for_calls_is_doubted(work, loader, is_doubted):
    """valgrind 3.19 writes such files on AArch64. Elsewhere they are static functions of one name."""
    branches = "".join(f"cfn=lookup'2\ncalls=1 {0x100 + 16 * n:#x} 0\n0x100 0 9\n" for n in range(30))
    Path("callgrind.out").write_text("positions: instr line\nevents: Ir\n"
                                     f"ob=/gone/ld-linux-{loader}\nfn=lookup\n0x100 0 9\n{branches}")
    result = mpiprof("report", "--no-fold", "callgrind.out")
    assert ("--tool=cachegrind" in result.stdout + result.stderr) == is_doubted
    assert bool(re.search("lookup.* unverified", result.stdout)) == is_doubted
    row = report("callgrind.out")["functions"][0]
    assert (row["name"], row["self"], row["total"] is None) == ("lookup", 9, is_doubted)
    assert ("wrong functions" in mpiprof("diff", "callgrind.out", "callgrind.out").stdout) == is_doubted
    mpiprof("resolve", "-o", "named", "callgrind.out")
    assert any("lookup [unverified]" in file.read_text() for file in Path("named").iterdir()) == is_doubted


def test_an_exported_piece_or_label_far_from_its_function_is_named_as_with_all_symbols(work):
    def code(name):
        return f".globl {name}\n.type {name},%function\n{name}: .fill 16,1,0\n.size {name},16\n"

    label = ".globl region\nregion:\n.size region,80\n"
    gap = ".fill 16,1,0\n"
    Path("code.s").write_text(code("a") + label + "".join(map(code, "bcde")) + gap
                              + "".join(map(code, ["f", "solve", "g", "h", "solve.cold", "i"])))
    run("cc", "-shared", "-nostdlib", "-s", "-Wl,-Ttext=0x10000", "code.s", "-o", "code.so")
    for address, expected in ((0x10050, ("code.so+0x10050", "0x10050")), (0x100a0, ("solve", "0x10070"))):
        Path("callgrind.out").write_text(
            f"positions: instr\nevents: Ir\nob={work}/code.so\nfn={address:#018x}\n{address:#x} 7\n")
        (row,) = report("callgrind.out")["functions"]
        assert (row["name"], row["address"]) == expected


@pytest.mark.parametrize("tool", ["sample", "perf", "bare perf"])
def test_code_that_was_moved_or_lies_in_no_file_keeps_its_names(work, tool):
    program = build("inputs/moved_code.c", "-ldl", compiler="cc")
    (work / "libraries").mkdir()
    library = shutil.copy(plugin("first"), work / "libraries")
    for way, name in (([], "kernel"), (["memfd", library], "first"), (["deleted", library], "first")):
        output = way[0] if way else "moved"
        if tool == "bare perf":
            run(*PERF, "--buildid-mmap", "-o", output, program, UNITS, *way)
        else:
            mpiprof("--no-report", f"--tool={tool}", "-o", output, program, UNITS, *way)
        row = function(report("--debug-dir=libraries", output), name)
        assert row["self"] > 0 and row["verified"]
