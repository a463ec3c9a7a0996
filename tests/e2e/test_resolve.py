"""`mpiprof resolve`: the profilers' own viewers show the names that mpiprof found."""

import gzip
import os
import re
import shutil
from pathlib import Path

import pytest

from bare_tools import build_id_path, debug_file, library, module, place, program, record, stripped
from harness import MPIPROF, TOOLS, as_ordinary_user, build, function, line_of, mpiprof, need, report, run

GSL_ARCHIVES = list(Path("/usr/lib").glob("*/libgsl.a"))


@pytest.fixture(scope="module")
def gsl_profile(tmp_path_factory):
    """Gives the profile of a program that uses the system's stripped libgsl, by the bare tool's name."""
    if not GSL_ARCHIVES:
        pytest.skip("libgsl-dev is not installed")
    folder = tmp_path_factory.mktemp("gsl")
    command = build("debuginfo/gsl_user.c", "-lgsl", compiler="gcc")
    recipes = {"perf": ("perf", 100_000_000, []), "pprof": ("pprof", 300_000_000, []),
               "callgrind": ("callgrind", 200_000, ["--dump-instr=yes", "--collect-jumps=yes"]),
               "plain callgrind": ("callgrind", 200_000, [])}

    def profile(name):
        tool, count, options = recipes[name]
        path = folder / f"{name}.out"
        return path if path.exists() else record(tool, path, command, count, options=options)

    return profile


@pytest.fixture
def gsl_package(work, monkeypatch):
    monkeypatch.setenv("HOME", str(work))
    packages = sorted(Path(os.environ.get("MPIPROF_TEST_PACKAGES", work)).glob("libgsl-dbg_*.deb"))
    if not packages:
        pytest.skip("MPIPROF_TEST_PACKAGES names no folder with a libgsl-dbg package")
    return packages[-1]


def annotate(path, *options):
    """callgrind_annotate's total, and its cost for each "file:function"."""
    need("callgrind_annotate")
    result = run("callgrind_annotate", "--auto=no", "--threshold=100", *options, path)
    assert result.stderr == ""
    rows = re.findall(r"^ *([\d,]+) \( *[\d.]+%\)  (.*?)(?: \[/.*\])?$", result.stdout, re.M)
    costs = {name: int(cost.replace(",", "")) for cost, name in rows}
    return costs.pop("PROGRAM TOTALS"), costs


def perf_shares(tree, profile, sort="symbol"):
    text = run("perf", "--buildid-dir", tree, "report", "-i", profile, "--stdio", "--sort", sort).stdout
    rows = re.findall(r"^ +([\d.]+)% +(?:\[\.\] )?(.*?)(?:  .*)?$", text, re.M)
    return {name.strip(): float(share) for share, name in rows}


def pprof(*arguments):
    """The google/pprof that comes with Go."""
    need("go")
    return run("go", "tool", "pprof", *arguments).stdout


def share(document, name):
    return 100 * function(document, name)["self"] / document["metrics"][0]["total"]


@pytest.mark.parametrize("tool", TOOLS)
def test_a_downloaded_package_names_static_functions_and_lines(gsl_profile, gsl_package, tool):
    profile = gsl_profile(tool)
    assert "mt_get" not in [row["name"] for row in report("--no-match", profile)["functions"]]
    document = report("--package", gsl_package, "--by=line", profile)
    hottest = function(document, "mt_get")
    assert hottest["named_by"] == "debuginfo" and hottest["file"].endswith("mt.c") and hottest["line"] > 0
    assert share(document, "mt_get") > 30
    assert len({row["line"] for row in document["lines"] if (row["file"] or "").endswith("mt.c")}) > 3
    assert module(document, "libgsl.so")["verified"] is (tool == "perf")


def test_the_table_names_the_package_and_how_to_fetch_it(gsl_profile, gsl_package):
    if not list(Path("/var/lib/apt/lists").glob("*_Packages*")):
        pytest.skip("apt has no package lists")
    text = mpiprof("resolve", "--no-match", gsl_profile("perf"), "-o", "out").stdout
    assert "apt-get download libgsl-dbg=" in text and "perf --buildid-dir out/buildid report -i" in text


def test_callgrind_annotate_shows_the_names_and_the_same_costs(gsl_profile, gsl_package):
    profile = gsl_profile("callgrind")
    text = mpiprof("resolve", "--package", gsl_package, profile, "-o", "out").stdout
    assert f"callgrind_annotate out/{profile.name}" in text
    output = Path("out") / profile.name
    total, costs = annotate(output)
    assert total == annotate(profile)[0] == sum(costs.values())
    assert max(costs, key=costs.get).endswith("mt.c:mt_get [unverified]")
    assert any(name.endswith("gsl_user.c:main") for name in costs)  # valgrind's own name needs no mark

    before = report("--package", gsl_package, profile)
    assert max(costs.values()) == function(before, "mt_get")["self"]
    after = report("--package", gsl_package, output)
    assert [function(after, name)["total"] for name in ("main", "mt_get")] == \
           [function(before, name)["total"] for name in ("main", "mt_get")]
    transfers = [re.findall(r"^(?:calls|jump|jcnd)=\S+", path.read_text(), re.M)
                 for path in (profile, output)]
    assert transfers[0] == transfers[1]


def test_a_callgrind_file_without_addresses_gets_whole_functions_named(gsl_profile, gsl_package):
    profile = gsl_profile("plain callgrind")
    result = mpiprof("resolve", "--package", gsl_package, profile, "-o", "out")
    assert "--dump-instr=yes" in result.stderr
    total, costs = annotate(Path("out") / profile.name)
    assert total == annotate(profile)[0]
    assert any(name.endswith("mt.c:mt_get_double [unverified]") for name in costs)


def test_perf_report_shows_the_names_and_lines(gsl_profile, gsl_package):
    profile = gsl_profile("perf")
    mpiprof("resolve", "--package", gsl_package, profile, "-o", "out")
    expected = share(report("--package", gsl_package, profile), "mt_get")
    assert perf_shares("out/buildid", profile)["mt_get"] == pytest.approx(expected, abs=0.01)
    assert any(re.fullmatch(r"mt\.c:\d+", line) for line in perf_shares("out/buildid", profile, "srcline"))


def test_pprof_shows_the_names_lines_and_rank(gsl_profile, gsl_package):
    profile = gsl_profile("pprof")
    mpiprof("resolve", "--package", gsl_package, profile, "-o", "out")
    output = f"out/{profile.name}.pb.gz"
    document = report("--package", gsl_package, "--inline", profile)
    top = pprof("-top", output)
    assert f"of {document['metrics'][0]['total']} total" in top
    assert re.search(rf"^ +{function(document, 'mt_get')['self']} .* mt_get \[unverified\]", top, re.M)
    assert re.search(r"mt_get \[unverified\] \S*mt\.c:\d+", pprof("-top", "-lines", output))
    assert "rank: Total" in pprof("-tags", output)


def test_code_match_names_are_marked_in_every_viewer(gsl_profile, work, monkeypatch):
    monkeypatch.setenv("HOME", str(work))
    profiles = [gsl_profile(tool) for tool in TOOLS]
    assert mpiprof("resolve", *profiles, "-o", "out").stdout.count("Modules of") == 3
    assert perf_shares("out/buildid", gsl_profile("perf"))["mt_get [code-match]"] > 30
    assert "???:mt_get [code-match,unverified]" in annotate("out/callgrind.out")[1]
    assert "mt_get [code-match,unverified]" in pprof("-top", "out/pprof.out.pb.gz")


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_perf_report_needs_only_the_debug_file(work, monkeypatch, linker):
    need(f"ld.{linker}")
    monkeypatch.setenv("HOME", str(work))
    built = library(f"-fuse-ld={linker}", "-Wl,--build-id")
    installed = stripped(built, work / "libwork.so.1")
    profile = record("perf", "perf.data", program(work, library()), 20_000_000, options=["--buildid-mmap"])
    installed.unlink()
    debug_file(built, work / "search/file")
    mpiprof("resolve", "--debug-dir=search", profile, "-o", "out")
    assert perf_shares("out/buildid", profile)["hidden_kernel"] > 80


def test_perf_report_marks_names_where_the_profile_has_no_build_id(work):
    place(library(), work / "libwork.so.1")
    profile = record("perf", "perf.data", program(work, library()), 20_000_000, options=["--no-buildid"])
    mpiprof("resolve", profile, "-o", "out")
    assert perf_shares("out/buildid", profile)["hidden_kernel [unverified]"] > 80


@pytest.mark.parametrize("tool", TOOLS)
def test_a_run_directory_as_an_ordinary_user(work, tool):
    need("mpirun")
    stripped(library(), work / "libwork.so.1")
    debug_file(library(), work / "search/file")
    steps = 100_000 if tool == "callgrind" else 20_000_000
    user = [*as_ordinary_user(), MPIPROF]
    run(*user, f"--tool={tool}", "--no-report", "-o", "job", "-np", "2", program(work, library()), steps)
    text = run(*user, "resolve", "--debug-dir=search", "job", "-o", "out").stdout
    if tool == "pprof":
        assert re.search(r" hidden_kernel$", pprof("-top", "out/job.pb.gz"), re.M)
        assert re.search(r"rank: Total.*\n.*: [01]\n.*: [01]\n", pprof("-tags", "out/job.pb.gz"))
        assert "host: Total" in pprof("-tags", "out/job.pb.gz")
        return
    command = re.search(r"^  ((?:perf|callgrind_annotate) .*)$", text, re.M)[1]
    assert re.search(r"hidden_kernel(?! \[unverified)", run(*as_ordinary_user(), "sh", "-c", command).stdout)
    if tool == "callgrind":
        outputs = sorted(Path("out").glob("job.rank*"))
        assert [path.name[:9] for path in outputs] == ["job.rank0", "job.rank1"]
        inlined = line_of("debuginfo/library.c", "the inlined line")
        assert re.search(rf"^0x\w+ {inlined} \d{{5,6}}$", outputs[1].read_text(), re.M)


def test_inputs_and_other_files_are_never_overwritten(gsl_profile, work):
    original = place(gsl_profile("callgrind"), work / "in/callgrind.out").read_bytes()
    (work / "alias").symlink_to("in")
    assert "is an input" in mpiprof("resolve", "in/callgrind.out", "-o", "alias", status=2).stderr
    assert "did not write it" in mpiprof("resolve", gsl_profile("callgrind"), "-o", "in", status=2).stderr
    assert "is a file" in mpiprof("resolve", "in", "-o", "in/callgrind.out", status=2).stderr
    assert "-o resolved" in mpiprof("resolve", "in", status=2).stderr
    assert os.listdir("in") == ["callgrind.out"] and Path("in/callgrind.out").read_bytes() == original

    for _ in range(2):  # its own output it may replace, unless that is the input
        mpiprof("resolve", "--no-match", "in", "-o", "out")
    assert "is an input" in mpiprof("resolve", "out/callgrind.out", "-o", "out", status=2).stderr


def test_namesakes_packed_cut_and_empty_files(gsl_profile, work):
    whole = gsl_profile("callgrind").read_bytes()
    for name, contents in [("a/callgrind.out", whole), ("b/callgrind.out", whole[:len(whole) // 2]),
                           ("c/packed.gz", gzip.compress(whole.replace(b"\n", b"\r\n"))), ("d/empty", b"")]:
        Path(name).parent.mkdir()
        Path(name).write_bytes(contents)
    result = mpiprof("resolve", "--no-match", *sorted(work.glob("?/*")), "-o", "out")
    assert "empty" in result.stderr
    states = {path.name: report("--no-match", path)["ranks"][0]["data"] for path in Path("out").glob("[!.]*")}
    assert states == {"rank0.callgrind.out": "complete", "rank1.callgrind.out": "partial",
                      "packed": "complete"}
    assert Path("out/packed").read_bytes() == Path("out/rank0.callgrind.out").read_bytes()


def test_a_packed_perf_file_is_unpacked_for_its_owner_alone(gsl_profile, work):
    original = gsl_profile("perf").read_bytes()
    Path("perf.data.gz").write_bytes(gzip.compress(original))
    assert "report -i out/perf.data" in mpiprof("resolve", "--no-match", "perf.data.gz", "-o", "out").stdout
    assert Path("out/perf.data").read_bytes() == original
    assert Path("out/perf.data").stat().st_mode & 0o077 == 0


def test_public_callgrind_files_keep_their_totals(work):
    folder = os.environ.get("MPIPROF_PUBLIC_PROFILES") or pytest.skip("MPIPROF_PUBLIC_PROFILES is not set")
    files = [path for path in sorted(Path(folder).rglob("*"))
             if path.is_file() and re.search(rb"(^|[\r\n])events:", path.read_bytes()[:4096])]
    assert files
    for path in files:
        mpiprof("resolve", "--no-match", path, "-o", "out")
        documents = [report("--no-match", one) for one in (path, Path("out") / path.name)]
        assert documents[0]["metrics"] == documents[1]["metrics"], path
        shutil.rmtree("out")


def test_the_file_of_an_earlier_report_is_used_while_it_is_the_same_build(work):
    need("perf")
    installed = place(library(), work / "app/libwork.so.1")
    mpiprof("--tool=perf", "-o", "run", program(work / "app", installed), 20_000_000)
    installed.unlink()
    for kept_by_the_run in ("cache", "objects"):
        shutil.rmtree(work / "run" / kept_by_the_run, ignore_errors=True)
    kept = place(library(), work / "right/libwork.so.1")
    assert module(report("--debug-dir=right", "run"), "libwork")["symbols_from"] == str(kept)
    entry = build_id_path(kept) + "/elf"
    mpiprof("resolve", "run", "-o", "out")
    assert (work / "out/buildid" / entry).read_bytes() == kept.read_bytes()

    place(library("-DMOVED"), kept)
    result = mpiprof("resolve", "run", "-o", "later")
    assert "no longer exists" in result.stdout + result.stderr
    assert not (work / "later/buildid" / entry).exists()
