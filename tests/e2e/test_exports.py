"""Each export read by the tool that it is for, and the commands that look closer: diff and annotate."""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import FIXTURES, build, function, line_of, mpiprof, need, report, run

SHARES = "shares/shares.c"


@pytest.fixture(scope="module", params=["perf", "callgrind"])
def profile(request):
    with tempfile.TemporaryDirectory() as folder:
        units = 1_000_000 if request.param == "callgrind" else 10_000_000
        mpiprof(f"--tool={request.param}", "-o", Path(folder) / "run", "-np", 2, build(SHARES), units)
        yield Path(folder) / "run"


def test_folded_stacks_hold_all_the_cost(profile):
    document = report(profile)
    folded = mpiprof("report", "--format=folded", profile).stdout
    lines = [line.rsplit(" ", 1) for line in folded.splitlines()]
    assert sum(int(cost) for _, cost in lines) == document["metrics"][0]["total"]
    in_heavy = [int(cost) for stack, cost in lines if stack.split(";")[-1] == "heavy"]
    assert sum(in_heavy) == function(document, "heavy")["self"]


def test_flamegraph_pl_reads_folded_stacks(profile, work):
    script = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")
    if not script.exists():
        pytest.skip("libdevel-nytprof-perl, which has flamegraph.pl, is not installed")
    mpiprof("report", "--format=folded", "-o", "stacks", profile)
    drawn = run("perl", script, "stacks")
    assert drawn.stderr == ""
    assert f"<title>heavy ({function(report(profile), 'heavy')['total']:,} samples" in drawn.stdout


def test_callgrind_annotate_reads_the_export(profile, work):
    need("callgrind_annotate")
    document = report(profile)
    mpiprof("report", "--format=callgrind", "-o", "callgrind.out.all", profile)
    for option, name, field in (("no", "heavy", "self"), ("yes", "main", "total")):
        shown = run("callgrind_annotate", "--auto=no", f"--inclusive={option}", "callgrind.out.all")
        assert shown.stderr == ""
        (cost,) = set(re.findall(rf"^\s*([\d,]+) .*shares\.c:{name} \[", shown.stdout, re.M))
        assert int(cost.replace(",", "")) == function(document, name)[field]
    assert report("callgrind.out.all")["metrics"][0]["total"] == document["metrics"][0]["total"]


def test_google_pprof_reads_the_export_with_its_labels(profile, work):
    need("go")
    mpiprof("report", "--format=pprof", "-o", "profile.pb.gz", profile)
    own = report("--ranks=1", profile)
    share = 100 * function(own, "heavy")["self"] / own["metrics"][0]["total"]
    top = run("go", "tool", "pprof", "-top", "-noinlines", "-symbolize=none", "-relative_percentages",
              "-tagfocus=rank=^1$", "profile.pb.gz").stdout
    assert float(re.search(r"^ *\S+ +([\d.]+)% .* heavy$", top, re.M)[1]) == pytest.approx(share, abs=0.02)
    tags = run("go", "tool", "pprof", "-tags", "-symbolize=none", "profile.pb.gz")
    assert own["ranks"][0]["host"] in tags.stdout + tags.stderr


def diff(*arguments, **options):
    return json.loads(mpiprof("diff", "--format=json", *arguments, **options).stdout)


def test_diff_across_a_rebuild(work):
    for name, flags, units in (("before", [], 1_000_000), ("after", ["-falign-functions=256"], 1_500_000)):
        program = build("shares/recursion.c", *flags, compiler="gcc")
        mpiprof("--tool=callgrind", "--no-report", "-o", name, program, units)
    changed = diff("before", "after")
    leaf = changed["functions"][0]
    assert (leaf["name"], leaf["within_noise"]) == ("leaf", False)
    assert leaf["after"] / leaf["before"] == pytest.approx(1.5, rel=0.001)
    assert sum(row["change"] for row in changed["functions"]) == changed["total"]["change"]
    assert [library["name"] for library in changed["libraries"]] == ["recursion"]

    assert re.search(r"\+50\.0% .* leaf", mpiprof("diff", "--fail-above=60", "before", "after").stdout)
    assert "--fail-above" in mpiprof("diff", "--fail-above=40%", "before", "after", status=3).stderr
    mpiprof("diff", "--fail-above=0", "after", "before")
    assert "percentage" in mpiprof("diff", "--fail-above=much", "before", "after", status=2).stderr


def test_diff_refuses_different_tools(profile, work):
    program = build("shares/recursion.c", compiler="gcc")
    mpiprof("--tool=pprof", "--no-report", "-o", "other", program, 5_000_000)
    assert "same --tool" in mpiprof("diff", profile, "other", status=1).stderr


def test_annotate_shows_lines_and_instructions(profile):
    text = mpiprof("annotate", profile, "light").stdout
    assert re.search(rf"\d\d\.\d% .* {line_of(SHARES, 'the inlined loop')} .*the inlined loop", text)
    with_code = mpiprof("annotate", "--asm", profile, "light").stdout
    assert re.search(r"\b(imul|madd)\b", with_code) and "the inlined loop" in with_code


def test_annotate_explains_a_name_that_it_cannot_use(profile):
    assert "did you mean heavy?" in mpiprof("annotate", profile, "haevy", status=2).stderr


@pytest.mark.parametrize("profile", ["callgrind"], indirect=True)  # a sampler may miss these short calls
def test_annotate_lists_the_mpi_calls_that_fit_a_name(profile):
    listed = mpiprof("annotate", profile, "MPI_", status=2).stderr
    assert "MPI_Barrier" in listed and "MPI_Init" in listed


def test_annotate_flags_newer_source_and_copes_with_stripped_code(work):
    for name in ("recursion.c", "work.h"):
        shutil.copy(FIXTURES / "shares" / name, name)
    run("gcc", "-O2", "-g", "recursion.c", "-o", "full")
    run("strip", "full", "-o", "stripped")
    for name in ("full", "stripped"):
        mpiprof("--tool=callgrind", "--no-report", "-o", f"run-{name}", f"./{name}", 100_000)
    assert "newer than the binary" not in mpiprof("annotate", "run-full", "leaf").stdout
    os.utime("recursion.c")
    assert "newer than the binary" in mpiprof("annotate", "run-full", "leaf").stdout

    hottest = report("run-stripped")["functions"][0]
    assert hottest["named_by"] == "address"
    text = mpiprof("annotate", "run-stripped", hottest["name"]).stdout
    assert re.search(r"\d\.\d% .*\b(imul|madd)\b", text)
