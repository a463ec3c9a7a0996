"""What a report leaves out to save time never changes a cost, and never gives a wrong name."""

import platform
import re
from pathlib import Path

import pytest

from harness import build, function, need, report, run

FFTW = Path(f"/usr/lib/{platform.machine()}-linux-gnu/libfftw3.so.3")


def callgrind(*command):
    need("valgrind")
    run("valgrind", "--tool=callgrind", "--dump-instr=yes", "--callgrind-out-file=callgrind.out", *command)
    return "callgrind.out"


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
    for option in ("--thorough", f"--match-with={FFTW.with_name('libfftw3.a')}"):
        assert fftw_in(report(option, "out"))["matched"] == 1


def test_a_caller_is_named_however_its_calls_are_spread(work):
    assert fftw_in(report("--by=line", fftw_profile("out", 1, 30000, call_sites=30)))["matched"] == 1
