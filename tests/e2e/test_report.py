"""Programs whose costs are known, under each real tool, through every view of the report."""

import csv
import io
import os
import pty
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import ALL_TOOLS, MPIPROF, build, function, line_of, mpiprof, need, report

SHARES = "shares/shares.c"


def units(tool, sampled):
    """callgrind counts exactly, and is slow: it gets a tenth of the work."""
    return sampled // 10 if tool == "callgrind" else sampled


@pytest.fixture(scope="module", params=ALL_TOOLS)
def uneven(request):
    """A run of four ranks of which rank 2 does three times the work, and its summary."""
    tool = request.param
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        rate = ["--frequency=999"] if tool == "perf" else []
        job = ["-np", 4, build(SHARES), units(tool, 15_000_000), 2]
        # A rank that yields while it waits may get no sample at all on a busy machine.
        spin = {} if tool == "callgrind" else {"OMPI_MCA_mpi_yield_when_idle": 0}
        result = mpiprof(f"--tool={tool}", *rate, "-o", run, *job, env=spin)
        yield run, result.stderr, tool


def test_shares_of_two_functions_with_their_files_and_lines(uneven):
    document = report(uneven[0])
    heavy, light = function(document, "heavy"), function(document, "light")
    tolerance = 0.001 if uneven[2] == "callgrind" else 0.08
    assert heavy["self"] / (heavy["self"] + light["self"]) == pytest.approx(0.75, abs=tolerance)
    for row, declaration in ((heavy, "void heavy("), (light, "void light(")):
        assert (Path(row["file"]).name, row["line"]) == ("shares.c", line_of(SHARES, declaration))
        assert (row["named_by"], row["module"]) == ("debuginfo", str(build(SHARES)))
    assert function(document, "main")["total"] >= 0.97 * (heavy["self"] + light["self"])


def test_the_slow_rank_is_named(uneven):
    heavy = function(report(uneven[0]), "heavy")
    assert heavy["max_rank"] == 2
    assert heavy["self_min"] < heavy["self_mean"] < heavy["self_max"]
    summary = " ".join(uneven[1].split())
    site = f"shares.c:{line_of(SHARES, 'the wait')}"
    assert re.search(r"rank 2 computes \d\.\d times the mean", summary)
    if uneven[2] != "callgrind":  # which counts few instructions for a rank that yields
        assert f"The others wait for it in MPI_Barrier at {site}" in summary


def test_every_grouping_adds_up_to_the_total(uneven):
    document = report("--by=line", uneven[0])
    total = document["metrics"][0]["total"]
    assert total > 0
    for rows, field in (("functions", "self"), ("lines", "self"), ("modules", "self"), ("ranks", "total")):
        assert sum(row[field] for row in document[rows]) == total, rows
    assert sum(row["total"] for row in report("--by=thread", uneven[0])["threads"]) == total
    assert sum(row["self"] for row in report("--inline", uneven[0])["functions"]) == total
    assert all(row["self"] <= row["total"] <= total for row in document["functions"])
    in_calls = sum(call["total"] for call in document["mpi_calls"] if not call["startup"])
    assert 0 < in_calls == sum(rank["mpi"] for rank in document["ranks"])
    assert all(rank["mpi"] + rank["startup"] < rank["total"] for rank in document["ranks"])


def test_inlined_code_has_its_own_row_only_on_request(uneven):
    plain, inlined = report("--by=line", uneven[0]), report("--inline", uneven[0])
    assert "inlined_kernel" not in [row["name"] for row in plain["functions"]]
    assert function(inlined, "inlined_kernel")["self"] >= 0.95 * function(plain, "light")["self"]
    assert function(inlined, "light")["total"] == function(plain, "light")["total"]
    hottest = next(row for row in plain["lines"] if row["function"] == "light")
    assert hottest["line"] == line_of(SHARES, "the inlined loop")


def test_ranks_and_top_select(uneven):
    whole, part = report(uneven[0]), report("--ranks=1-2", "--top=2", uneven[0])
    assert part["ranks"] == whole["ranks"][1:3]
    assert part["metrics"][0]["total"] == sum(rank["total"] for rank in whole["ranks"][1:3])
    assert len(part["functions"]) == 2


def test_text_folds_mpi_unless_asked(uneven):
    folded = mpiprof("report", "--top=0", uneven[0]).stdout.split("Hottest functions")[1].split("\n\n")[0]
    unfolded = mpiprof("report", "--top=0", "--no-fold", uneven[0]).stdout
    insides = r"libopen-pal|libpmix|mca_|sched_yield|do_syscall_64"
    assert "heavy" in folded and not re.search("libopen-pal|libpmix|mca_", folded)
    assert re.search(insides, unfolded)
    assert "PMPI_Barrier" not in unfolded


def test_tree_nests_callees_under_callers(uneven):
    lines = mpiprof("report", "--tree", uneven[0]).stdout.splitlines()
    column = {name: next(line.index(f" {name} ") for line in lines if re.search(rf"%\s+{name} ", line))
              for name in ("main", "heavy", "light", "MPI_Barrier")}
    assert column["heavy"] == column["light"] == column["MPI_Barrier"] == column["main"] + 1


@pytest.mark.parametrize("by, rows, field", [("function", "functions", "self"), ("line", "lines", "self"),
                                             ("module", "modules", "self"), ("rank", "ranks", "total"),
                                             ("thread", "threads", "total")])
def test_csv_holds_the_numbers_of_json(uneven, by, rows, field):
    table = list(csv.DictReader(io.StringIO(mpiprof("report", "--format=csv", "--by", by, uneven[0]).stdout)))
    assert all(None not in row and None not in row.values() for row in table)
    assert [int(row[field]) for row in table] == [row[field] for row in report("--by", by, uneven[0])[rows]]


@pytest.mark.parametrize("width", [60, 80, 132])
def test_text_fits_the_terminal(uneven, width):
    for view in ("--by=function", "--by=line", "--by=rank", "--tree"):
        text = mpiprof("report", view, uneven[0], env={"COLUMNS": width}).stdout
        # Commands to paste stay whole.
        tables = re.sub(r"(?m)^ +(curl|apt-get) .*|^(To name|warning:)(?s:.*)", "", text)
        assert max(map(len, tables.splitlines())) <= width, text
        assert "\x1b" not in text


@pytest.mark.parametrize("uneven", ["pprof"], indirect=True)
class TestWithAnyTool:
    @pytest.mark.parametrize("no_color, coloured", [("", True), ("1", False)])
    def test_colour_on_a_terminal_obeys_no_color(self, uneven, no_color, coloured):
        reader, terminal = pty.openpty()
        subprocess.run([MPIPROF, "report", "--top=1", uneven[0]], stdout=terminal, check=True,
                       env={**os.environ, "TERM": "xterm", "NO_COLOR": no_color})
        assert (b"\x1b[" in os.read(reader, 65536)) == coloured

    @pytest.mark.parametrize("option, remedy", [("--metric=cycles", "choose from samples"),
                                                ("--ranks=9", "it has ranks 0-3"),
                                                ("--ranks=3-1", "--ranks=0,4-7"),
                                                ("--by=lien", "did you mean line?"),
                                                ("--form=json", "did you mean --format?"),
                                                ("--top=-1", "whole number")])
    def test_a_wrong_option_gets_its_remedy(self, uneven, option, remedy):
        assert remedy in mpiprof("report", option, uneven[0], status=2).stderr

    def test_output_goes_to_a_file_but_never_over_an_input(self, uneven, work):
        assert mpiprof("report", "-o", "report.txt", uneven[0]).stdout == ""
        assert "heavy" in Path("report.txt").read_text()
        assert "No space left" in mpiprof("report", "-o", "/dev/full", uneven[0], status=1).stderr
        assert "overwrite" in mpiprof("report", "-o", "report.txt", "report.txt", status=2).stderr


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_recursion_counts_once(work, tool):
    program = build("shares/recursion.c", compiler="gcc")
    mpiprof(f"--tool={tool}", "-o", "run", program, units(tool, 20_000_000))
    document = report("run")
    leaf, ping, main = (function(document, name) for name in ("leaf", "ping", "main"))
    assert 0.97 * leaf["self"] <= ping["total"] <= main["total"] <= document["metrics"][0]["total"]
    assert function(document, "pong")["total"] <= ping["total"]


@pytest.mark.parametrize("command", ["run", "exec", "libs", "report", "resolve", "symbolize",
                                     "annotate", "loops", "diff", "doctor", "gather"])
def test_help_has_examples_and_fits(command):
    text = mpiprof(command, "--help", env={"COLUMNS": 80}).stdout
    options, examples = text.split("\nExamples:\n")
    assert "mpiprof" in examples
    assert max(map(len, options.split("\n\n", 1)[1].splitlines())) <= 80


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_lammps_melt(work, tool):
    need("lmp")
    script = Path("/usr/share/lammps/examples/melt/in.melt")
    if not script.exists():
        pytest.skip("lammps-examples is not installed")
    steps = 20 if tool == "callgrind" else 250
    Path("in.melt").write_text(re.sub(r"(?m)^run\s+\d+", f"run {steps}", script.read_text()))
    summary = mpiprof(f"--tool={tool}", "-o", "run", "-np", 4, "lmp", "-in", "in.melt", "-log", "none").stderr
    rows = summary.split("Hottest functions")[1].splitlines()
    assert "LAMMPS_NS::PairLJCut::compute" in next(row for row in rows if "%" in row)
    assert [rank["data"] for rank in report("run")["ranks"]] == ["complete"] * 4
