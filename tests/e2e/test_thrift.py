"""What a report leaves out to save time never changes a cost, and never gives a wrong name."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest

from harness import build, function, mpiprof, need, report, run

FFTW = Path(f"/usr/lib/{platform.machine()}-linux-gnu/libfftw3.so.3")


def callgrind(*command):
    need("valgrind")
    run("valgrind", "--tool=callgrind", "--dump-instr=yes", "--callgrind-out-file=callgrind.out", *command)
    return "callgrind.out"


def both_ways(*arguments):
    return [report("--no-match", *options, *arguments) for options in ([], ["--thorough"])]


def test_joined_instructions_give_the_same_functions_and_mpi_calls(work):
    quick, thorough = both_ways(callgrind(build("shares/shares.c"), 20000))
    assert len(quick["functions"]) > 500 and function(quick, "heavy")["self"] > 0
    for part in ("metrics", "ranks", "functions", "mpi_calls"):
        assert quick[part] == thorough[part]


def test_a_tail_call_into_the_next_function_is_not_joined(work, monkeypatch):
    library = build("thrift/neighbours.c", "-shared", "-fPIC", "-Wl,-soname,libneighbours.so", compiler="gcc",
                    name="libneighbours.so")
    run("strip", library, "-o", library.name)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(work))
    profile = callgrind(build("thrift/calls_outer.c", library, compiler="gcc"))
    document = report("--debug-dir", library.parent, profile)
    assert function(document, "outer")["self"] < 10 < 100000 < function(document, "inner")["self"]


@pytest.mark.parametrize("size, functions", [("second", {"first": 3, "second": 4, "third": 5}),
                                             ("end", {"first": 8, "second": 4})])
def test_one_outline_around_several_functions_is_noticed(work, size, functions):
    """Assembly may describe its frames once for functions that follow each other, or lie in each other."""
    def code(name, end):
        return f".type {name}, %function\n.size {name}, {end} - {name}\n{name}: nop; nop; nop; nop\n"

    last = code("third", "end") if size == "second" else "third: nop; nop; nop; nop\n"
    Path("one.s").write_text(f".text\n.cfi_startproc\n{code('first', size)}{code('second', 'third')}{last}"
                             "end: nop\n.cfi_endproc\n")
    run("gcc", "-shared", "-nostdlib", "one.s", "-o", "libone.so")
    starts = dict(reversed(line.split()[::2]) for line in run("nm", "libone.so").stdout.splitlines())
    Path("out").write_text(f"positions: instr\nevents: Ir\nob={work}/libone.so\nfn=first\n"
                           f"0x{starts['first']} 3\n0x{starts['second']} 4\n0x{starts['third']} 5\n")
    assert {row["name"]: row["self"] for row in report("out")["functions"]} == functions


@pytest.mark.parametrize("flags", [["-gdwarf-4"], ["-gdwarf-5", "-gz"]])
def test_line_tables_alone_give_the_same_lines(work, flags):
    profile = callgrind(build("shares/shares.c", *flags), 20000)
    quick, thorough = (mpiprof("report", "--no-match", "--by=line", "--top=200", *options, profile).stdout
                       for options in ([], ["--thorough"]))
    assert "work.h:" in quick or "shares.c:" in quick
    assert quick == thorough


def test_a_damaged_line_table_is_still_told_of(work):
    program = shutil.copy(build("shares/shares.c"), work)
    profile = callgrind(program, 20000)
    Path("noise").write_bytes(b"\xfe" * 300)
    run("objcopy", "--update-section", ".debug_line=noise", program)
    os.utime(program, (0, 0))
    quick, thorough = (mpiprof("report", "--no-match", "--by=line", *options, profile).stdout
                       for options in ([], ["--thorough"]))
    assert "heavy" in quick and quick == thorough


def fftw_profile(name, in_fftw, elsewhere, call_sites=0):
    """A profile with this cost in a static function of the system's FFTW, whose calls may bring the rest."""
    if not FFTW.with_name("libfftw3.a").exists():
        pytest.skip("libfftw3.a is not installed")
    frames = run("readelf", "--debug-dump=frames,no-follow-links", FFTW).stdout
    _, start = max((int(end, 16) - int(begin, 16), begin)
                   for begin, end in re.findall(r"pc=(\w+)\.\.(\w+)", frames))
    calls = "".join(f"cob=???\ncfn=other\ncalls=1 0x10\n{int(start, 16) + site} {elsewhere // call_sites}\n"
                    for site in range(call_sites))
    Path(name).write_text(f"positions: instr\nevents: Ir\nob=???\nfn=other\n0x10 {elsewhere}\n"
                          f"ob={FFTW.resolve()}\nfn=0x{start}\n0x{start} {in_fftw}\n{calls}")
    return name


def fftw_in(document):
    module, = [row for row in document["modules"] if "libfftw3" in row["path"]]
    return module


def test_an_archive_is_matched_where_the_code_costs_something(work):
    assert fftw_in(report(fftw_profile("out", 3, 997)))["matched"] == 3
    spared = fftw_in(report(fftw_profile("out", 1, 999)))
    assert (spared["matched"], spared["unnamed"]) == (0, 1)
    assert "--thorough" in spared["remedy"] and "--thorough" in spared["rejected"][-1]["reason"]
    assert "code-match" in mpiprof("report", "--format=csv", "out").stdout
    for option in ("--thorough", "--tree", "--top=0", f"--match-with={FFTW.with_name('libfftw3.a')}"):
        assert fftw_in(report(option, "out"))["matched"] == 1


def test_a_caller_is_named_however_its_calls_are_spread(work):
    assert fftw_in(report("--by=line", fftw_profile("out", 1, 30000, call_sites=30)))["matched"] == 1


def test_the_chosen_ranks_decide_what_is_worth_a_name(work):
    files = [fftw_profile("out.rank-0", 5, 5), fftw_profile("out.rank-1", 1, 10**6)]
    assert fftw_in(report(*files))["matched"] == 0
    assert fftw_in(report("--ranks=0", *files))["matched"] == 5


def test_the_json_of_a_run_spares_nothing(work):
    need("valgrind")
    mpiprof("--tool=callgrind", "--no-report", "-o", "run", build("shares/shares.c"), 20000)
    document = report("run")
    assert any(row["unnamed"] for row in document["modules"]) and "--thorough" not in str(document)
    shutil.rmtree("run/cache")
    assert report("--thorough", "run") == document
