"""Functions are called what the programmer called them, and the linker's names still lead to them."""

import json
import re
import shutil
from pathlib import Path

import pytest

from bare_tools import record, stripped
from harness import FIXTURES, build, function, mpiprof, need, report, run

PROCEDURES = "names/procedures.f90"
FORTRAN_NAMES = {"mpi_test", "mpi_test::damp", "ocean::step", "ocean::step::damp", "ocean::mix",
                 "ocean::mix::stir", "start_mp_comm_", "ocean::step [OpenMP region N]",
                 "ocean::step::damp [OpenMP region N]"}


def profile_of_symbols(program, name="profile", nm="nm"):
    """One instruction at the start of each of its functions."""
    starts = re.findall(r"(?m)^(\w+) [tT] ", run(nm, program).stdout)
    Path(name).write_text(f"positions: instr\nevents: Ir\nob={Path(program).resolve()}\n"
                          + "".join(f"fn=0x{start}\n0x{start} 1\n" for start in starts))
    return name


def counted(program, name="profile"):
    return record("callgrind", name, Path(program).resolve(), options=["--dump-instr=yes"])


def without_numbers(name):
    return re.sub(r" \d+]$", " N]", name)


def names_in(profile):
    return {without_numbers(row["name"]) for row in report(profile)["functions"]}


def changes(before, after):
    return json.loads(mpiprof("diff", "--format=json", before, after).stdout)["functions"]


def fortran(*flags):
    return build(PROCEDURES, "-O1", "-fno-inline", "-fopenmp", *flags, compiler="gfortran")


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-flto",), ("-gdwarf-4", "-no-pie")])
def test_fortran_procedures_are_named_under_their_hosts(work, flags):
    assert names_in(profile_of_symbols(fortran(*flags))) >= FORTRAN_NAMES


def test_the_linkers_name_is_kept_and_accepted(work):
    profile = profile_of_symbols(fortran())
    document = report(profile)
    assert function(document, "mpi_test")["symbol"] == "MAIN__"
    assert function(document, "ocean::mix")["symbol"] == "__ocean_MOD_mix"
    for row in document["functions"]:
        if without_numbers(row["name"]) in FORTRAN_NAMES:
            by_symbol, by_name = (mpiprof("annotate", profile, row[key]).stdout for key in ("symbol", "name"))
            assert by_symbol == by_name and by_name.startswith(row["name"])


def test_intels_module_procedures_are_told_from_external_ones(work):
    library = build("names/intel.s", "-shared", "-nostdlib", "-g0", compiler="gcc")
    names = names_in(profile_of_symbols(library))
    assert names == {"ocean._", "ocean::step", "ocean::step::damp", "mp._", "mp::mp_sum", "start_mp_comm_",
                     "ocean::step [OpenMP region N]"}


@pytest.mark.parametrize("compiler, flags, second", [
    ("gcc", (), "second"), ("clang", (), "second"), ("clang", ("-O0",), "second"),
    ("clang", ("-no-pie", "-fno-pic"), "second"), ("clang", ("-g0",), "main")])
def test_openmp_regions_are_named_under_their_functions(work, compiler, flags, second):
    program = build("names/regions.c", "-fopenmp", "-gdwarf-4", *flags, compiler=compiler)
    hottest = [row["name"] for row in report(counted(program))["functions"] if row["module"] == str(program)]
    assert [name.split(" [OpenMP ")[0] for name in hottest[:3]] == ["third", second, "first"]
    assert all(" [OpenMP " in name for name in hottest[:3])


@pytest.mark.parametrize("prefix", ["", "aarch64-linux-gnu-"])
@pytest.mark.parametrize("flags", [(), ("-no-pie", "-fno-pic"), ("-static",), ("-static-pie",)])
def test_main_is_named_in_a_stripped_program(work, prefix, flags):
    whole = build("unwind/deep.c", *flags, compiler=prefix + "gcc")
    main = re.search(r"(?m)^0*(\w+) T main$", run(prefix + "nm", whole).stdout)[1]
    profile = profile_of_symbols(shutil.copy(whole, "program"), nm=prefix + "nm")
    run(prefix + "strip", "--preserve-dates", "program")
    named = [row for row in report("--no-match", profile)["functions"] if row["named_by"] != "address"]
    assert [(row["name"], row["address"]) for row in named] == [("main", "0x" + main)]


def test_diff_pairs_a_function_whose_name_only_one_side_knows(work):
    bare = profile_of_symbols(fortran("-g0"), "bare")
    assert "MAIN__" in names_in(bare)
    for pair in ((bare, profile_of_symbols(fortran())), ("profile", bare)):
        rows = changes(*pair)
        assert {without_numbers(row["name"]) for row in rows} >= FORTRAN_NAMES
        assert [row["name"] for row in rows if row["change"] != 0] == []


def test_diff_pairs_unnamed_code_with_the_same_code_of_the_same_build(work):
    """A run knows the build-id of what ran."""
    shutil.copy(fortran(), "whole")
    stripped("whole", "small")
    for program in ("small", "whole"):
        mpiprof("--tool=callgrind", "--env=OMP_NUM_THREADS=1", "--no-report", "-o", f"{program}.run",
                f"./{program}")
    assert "ocean::mix" not in names_in("small.run")
    row = function({"functions": changes("small.run", "whole.run")}, "ocean::mix")
    assert row["before"] == row["after"] > 0


def two_helpers(folder, files, steps, flags):
    need("gcc")
    for entry, file, count in zip(("one", "two"), files, steps):
        source = Path(folder, file)
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text("\n" * len(file) + (FIXTURES / "names/namesake.c").read_text())
        run("gcc", "-O1", *flags, f"-I{FIXTURES}/shares", f"-DENTRY={entry}", f"-DSTEPS={count or 9}", "-c",
            source, "-o", f"{entry}.o")
    calls = "".join(f"{entry}();" for entry, count in zip(("one", "two"), steps) if count)
    run("gcc", "-xc", "-", "-xnone", "one.o", "two.o", "-o", f"{folder}/program",
        input=f"void one(void), two(void); int main(void) {{ {calls} }}")
    return counted(f"{folder}/program", f"{folder}.out")


@pytest.mark.parametrize("files, flags, before, after", [
    (("a.c", "b.c"), ["-g"], (1000, 9000), (9000, 1000)),
    (("a.c", "b.c"), [], (0, 9000), (9000, 0)),
    (("sea/util.c", "land/util.c"), ["-g"], (1000, 9000), (9000, 1000))])
def test_diff_keeps_static_functions_of_one_name_apart(work, files, flags, before, after):
    profiles = two_helpers("before", files, before, flags), two_helpers("after", files, after, flags)
    helpers = {row["source"]: row["change"] for row in changes(*profiles) if row["name"] == "helper"}
    assert helpers.keys() == set(files) and helpers[files[0]] == -helpers[files[1]] > 8000
    assert re.search(rf"helper +{files[0]}", mpiprof("diff", *profiles).stdout)
