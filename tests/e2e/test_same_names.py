"""A function's name depends on the profile alone, never on the format or the view."""

import gzip
import platform
import re
from pathlib import Path

import pytest

from harness import build, function, mpiprof, need, report, run

ZLIB = Path(f"/usr/lib/{platform.machine()}-linux-gnu/libz.so.1")


def callgrind(*command):
    need("valgrind")
    run("valgrind", "--tool=callgrind", "--dump-instr=yes", "--callgrind-out-file=callgrind.out", *command)
    return "callgrind.out"


def test_a_tail_call_into_the_next_function_is_charged_to_that_function(work, monkeypatch):
    library = build("tail_call/neighbours.c", "-shared", "-fPIC", "-Wl,-soname,libneighbours.so",
                    compiler="gcc", name="libneighbours.so")
    run("strip", library, "-o", library.name)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(work))
    profile = callgrind(build("tail_call/calls_outer.c", library, compiler="gcc"))
    document = report("--debug-dir", library.parent, profile)
    assert function(document, "outer")["self"] < 10 < 100000 < function(document, "inner")["self"]


@pytest.mark.parametrize("size, functions", [("second", {"first": 3, "second": 4, "third": 5}),
                                             ("end", {"first": 8, "second": 4})])
def test_functions_with_one_frame_description_stay_apart(work, size, functions):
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


def zlib_profile(name, in_zlib, elsewhere, call_sites=0):
    """A profile with this cost in a static function of the system's zlib, whose calls may bring the rest."""
    if not ZLIB.with_name("libz.a").exists():
        pytest.skip("libz.a is not installed")
    frames = run("readelf", "--debug-dump=frames,no-follow-links", ZLIB).stdout
    exported = run("nm", "--dynamic", ZLIB).stdout
    _, start = max((int(end, 16) - int(begin, 16), begin)
                   for begin, end in re.findall(r"pc=(\w+)\.\.(\w+)", frames) if begin not in exported)
    calls = "".join(f"cob=???\ncfn=other\ncalls=1 0x10\n{int(start, 16) + site} {elsewhere // call_sites}\n"
                    for site in range(call_sites))
    Path(name).write_text(f"positions: instr\nevents: Ir\nob=???\nfn=other\n0x10 {elsewhere}\n"
                          f"cob={ZLIB.resolve()}\ncfn=0x{start}\ncalls=1 0x{start}\n0x11 {in_zlib}\n"
                          f"ob={ZLIB.resolve()}\nfn=0x{start}\n0x{start} {in_zlib}\n{calls}")
    return name


def zlib_in(document):
    module, = [row for row in document["modules"] if "/libz." in row["path"]]
    return module


@pytest.mark.parametrize("in_zlib, named_by", [(1, "address"), (100, "code-match")])
def test_a_function_has_one_name_in_every_format_and_view(work, in_zlib, named_by):
    profile = zlib_profile("out", in_zlib, 1000 - in_zlib)
    row, = [row for row in report(profile)["functions"] if row["self"] == in_zlib]
    thorough, = [row for row in report("--thorough", profile)["functions"] if row["self"] == in_zlib]
    address, = [row for row in report("--no-match", profile)["functions"] if row["self"] == in_zlib]
    assert thorough["name"] != address["name"] and address["name"].startswith("libz.so.1+0x")
    assert row["name"] == (address if named_by == "address" else thorough)["name"]

    for output_format in ("text", "json", "csv", "html", "folded", "pprof", "callgrind"):
        for view in ([], ["--top=0"], ["--tree"], ["--top=0", "--tree", "--verbose", "--no-fold"]):
            output = mpiprof("report", f"--format={output_format}", *view, profile, text=False).stdout
            shown = gzip.decompress(output) if output_format == "pprof" else output
            found = {name for name in (thorough["name"], address["name"]) if name.encode() in shown}
            may_be_pruned = output_format == "text" and "--tree" in view and in_zlib == 1
            assert found == {row["name"]} or (may_be_pruned and not found), (output_format, view)


def test_an_archive_is_matched_where_the_code_costs_something(work):
    assert zlib_in(report(zlib_profile("out", 3, 997)))["matched"] == 3
    cheap = zlib_in(report(zlib_profile("out", 1, 999)))
    assert (cheap["matched"], cheap["unnamed"]) == (0, 1)
    assert "--thorough" in cheap["remedy"] and "--thorough" in cheap["rejected"][-1]["reason"]
    for option in ("--thorough", f"--match-with={ZLIB.with_name('libz.a')}"):
        assert zlib_in(report(option, "out"))["matched"] == 1


def test_a_caller_is_named_however_its_calls_are_spread(work):
    assert zlib_in(report("--by=line", zlib_profile("out", 1, 30000, call_sites=30)))["matched"] == 1


def test_code_that_matters_on_one_rank_is_named(work):
    others = zlib_profile("out.rank-1", 1, 10**6)
    assert zlib_in(report(zlib_profile("out.rank-0", 6, 94), others))["matched"] == 7
    assert zlib_in(report("--ranks=0", zlib_profile("out.rank-0", 4, 96), others))["matched"] == 0
