"""`mpiprof symbolize`: the output of real toolchains, llvm-symbolizer as the peer, and crash logs."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import FIXTURES, MPIPROF, SOURCE, as_ordinary_user, build, line_of, mpiprof, need, run

C, CXX, FORTRAN = "symbols/inlining.c", "symbols/templates.cpp", "symbols/modules.f90"
CRASH = "symbols/crash.c"
GC = ("-ffunction-sections", "-Wl,--gc-sections")
AARCH64 = "aarch64-linux-gnu-gcc"


def place(source, text):
    return f"{FIXTURES / source}:{line_of(source, text)}"


NESTED = [(name, place(C, f"// in {name}")) for name in ("inner", "middle", "outer")]


def call_to(target, program, objdump="objdump"):
    """The address of the one call to a function, and where that call leads."""
    code = run(objdump, "-d", "--no-show-raw-insn", program).stdout
    ((site, callee),) = re.findall(rf"(\w+):\s+(?:call|bl)\s+(\w+) <{target}>", code)
    return int(site, 16), int(callee, 16)


def frames(program, address, *options):
    """(function, file:line) for each frame."""
    output = mpiprof("symbolize", "--obj", program, hex(address), *options).stdout
    assert output.endswith("\n\n")
    lines = output.splitlines()[:-1]
    return [(name, where.rsplit(":", 1)[0]) for name, where in zip(lines[::2], lines[1::2])]


def frames_of_probe(program, *options, like=None):
    return frames(program, call_to("probe", like or program)[0], *options)


@pytest.mark.parametrize("compiler, flags", [
    *(("gcc", (f"-gdwarf-{version}",)) for version in (2, 3, 4, 5)),
    *(("clang", (f"-gdwarf-{version}",)) for version in (2, 4, 5)),
    ("gcc", ("-gdwarf64",)),
    ("gcc", ("-no-pie",)),
    ("gcc", ("-static",)),
    ("gcc", ("-flto", "-fno-ipa-cp")),
    ("gcc", ("-gz=zlib",)),
    ("gcc", ("-gz=zlib-gnu",)),
    ("gcc", ("-Wl,--compress-debug-sections=zstd",)),
    ("gcc", GC),
    ("gcc", (*GC, "-fuse-ld=gold")),
    ("clang", (*GC, "-fuse-ld=lld")),
])
def test_inlined_calls_from_each_toolchain(compiler, flags):
    assert frames_of_probe(build(C, *flags, compiler=compiler)) == NESTED


def test_aarch64_file():
    program = build(C, compiler=AARCH64)
    objdump = "aarch64-linux-gnu-objdump"
    assert frames(program, call_to("probe", program, objdump)[0]) == NESTED
    assert frames(program, call_to("puts@plt", program, objdump)[1] + 8) == [("puts@plt", "??:0")]


@pytest.mark.parametrize("flags", [
    (), ("-fcf-protection", "-Wl,-z,ibtplt"), ("-fuse-ld=lld",), ("-fuse-ld=gold",)])
def test_plt_stubs(flags):
    program = build(C, *flags, compiler="gcc")
    for name in ("puts@plt", "abort@plt"):
        assert frames(program, call_to(name, program)[1] + 2) == [(name, "??:0")]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf(work, compiler, version):
    need(compiler)
    Path("built").mkdir()
    run(compiler, "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-c", FIXTURES / C, cwd="built")
    run(compiler, "inlining.o", "-o", "program", cwd="built")
    assert frames_of_probe("built/program") == NESTED

    Path("built").rename("moved")
    assert frames_of_probe("moved/program") == NESTED

    Path("moved/inlining.dwo").unlink()
    answer = mpiprof("symbolize", "--obj=moved/program", hex(call_to("probe", "moved/program")[0]))
    assert answer.stdout.startswith(f"outer\n{NESTED[0][1]}:")
    assert ".dwo files" in answer.stderr


def build_with_dwp_package(dwarf_option):
    need("clang", "llvm-dwp-19")
    run("clang", "-O2", dwarf_option, "-gsplit-dwarf", "-c", FIXTURES / C)
    run("clang", "inlining.o", "-o", "program")
    run("llvm-dwp-19", "-e", "program", "-o", "program.dwp")
    Path("inlining.dwo").unlink()


def test_a_dwp_package_is_read_or_named_as_the_cause(work):
    build_with_dwp_package("-gdwarf-5")
    warning = mpiprof("symbolize", "--obj=program", hex(call_to("probe", "program")[0])).stderr
    if old := re.search(r"program\.dwp, which elfutils 0\.(\d+) cannot read", warning):
        assert int(old[1]) < 191 and frames_of_probe("program") == [("outer", NESTED[0][1])]
    else:
        assert not warning and frames_of_probe("program") == NESTED
    if old:
        build_with_dwp_package("-gdwarf-4")  # valgrind 3.19 may give up on clang's DWARF 5
        summary = mpiprof("--tool=callgrind", "./program").stderr
        assert "program.dwp, which elfutils" in " ".join(summary.split())


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names_and_a_lambda(compiler):
    inlined, physical = frames_of_probe(build(CXX, compiler=compiler))
    assert inlined == ("mesh::Grid<double>::relax(double)", place(CXX, "// in relax"))
    assert physical[0].startswith("mesh::solve(int)::") and physical[1] == place(CXX, "// in sweep")


def test_names_shared_through_dwz(work):
    need("dwz")
    original = build(CXX, compiler="g++")
    for name in ("one", "two"):
        shutil.copy(original, name)
    run("dwz", "-m", "shared.debug", "one", "two")
    assert frames_of_probe("one") == frames_of_probe(original)

    shutil.copy(build(C, compiler="gcc"), "shared.debug")
    assert [name for name, _ in frames_of_probe("one")][:-1] == ["??"]


def test_dwz_file_of_nothing_but_strings(work):
    need("dwz")
    Path("other.c").write_text("long inner(long middle) { return middle; }\n")
    run("gcc", "-O2", "-g", "-shared", "other.c", "-o", "two")
    shutil.copy(build(C, compiler="gcc"), "one")
    run("dwz", "-m", "shared.debug", "one", "two")
    assert ".debug_info" not in run("readelf", "-S", "shared.debug").stdout
    assert frames_of_probe("one") == NESTED


def test_fortran_module_procedures():
    library = build(FORTRAN, "-shared", "-fPIC", compiler="gfortran")
    assert frames(library, call_to("probe_@plt", library)[0]) == [
        ("heat::smooth", place(FORTRAN, "! in smooth")), ("heat::step", place(FORTRAN, "! in step"))]


def test_stripped_code_is_not_charged_to_the_export_before_it(work):
    program = build(C, "-rdynamic", compiler="gcc")
    run("strip", program, "-o", "stripped")
    site, probe = call_to("probe", program)
    assert frames("stripped", probe) == [("probe", "??:0")]
    assert frames("stripped", site) == [("??", "??:0")]
    assert frames("stripped", site, "--debug-dir", program.parent) == NESTED


def test_mini_debug_info_adds_to_the_exports(work):
    need("xz")
    program = build(C, "-rdynamic", compiler="gcc")
    run("objcopy", "--only-keep-debug", program, "mini")
    run("objcopy", "--strip-all", "--keep-symbol=outer", "mini")
    run("xz", "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program, "stripped")
    site, probe = call_to("probe", program)
    assert [frames("stripped", address)[0][0] for address in (site, probe)] == ["outer", "probe"]


@pytest.mark.parametrize("source, compiler", [(C, "gcc"), (CXX, "g++"), (CXX, "clang++")])
def test_agrees_with_llvm_symbolizer(source, compiler):
    need("llvm-symbolizer-19")
    comparison = run(SOURCE / "scripts/compare-symbolizer", "--count=5000", "--rounds=0",
                     "--mpiprof", MPIPROF, build(source, compiler=compiler))
    assert "agreement: 100.000%" in comparison.stdout


def test_answers_each_line_before_the_next_is_sent():
    program = build(C, compiler="gcc")
    site, probe = call_to("probe", program)
    command = [*as_ordinary_user(), MPIPROF, "symbolize", "--obj", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for question, first_line, lines in [(hex(site), "inner", 7), ("no address", "no address", 1),
                                            (str(probe), "probe", 3), ("0xffffffffffffffff", "??", 3)]:
            print(question, file=process.stdin, flush=True)
            assert [process.stdout.readline() for _ in range(lines)][0] == first_line + "\n"
    assert process.returncode == 0


def test_wrong_command_lines_and_files(work):
    Path("notes").write_text("text\n")
    assert "--obj" in mpiprof("symbolize", "0x10", status=2).stderr
    assert "'main' is not an address" in mpiprof("symbolize", "--obj", MPIPROF, "main", status=2).stderr
    assert "No such file" in mpiprof("symbolize", "--obj=absent", "0x10", status=1).stderr
    assert "not an ELF file" in mpiprof("symbolize", "--obj=notes", "0x10", status=1).stderr
    unlinked = build(C, "-c", compiler="gcc")
    assert "not a linked" in mpiprof("symbolize", "--obj", unlinked, "0", status=1).stderr
    assert "No such file" in mpiprof("symbolize", "--log=absent", status=1).stderr
    answer = mpiprof("symbolize", "--log=notes")
    assert answer.stdout == "text\n" and "no backtrace" in answer.stderr


def test_damaged_files_never_crash(work):
    choice = random.Random(4)
    questions = "".join(f"{address:#x}\n" for address in range(0x1000, 0x1400, 3))
    originals = [build(C, *flags, compiler="gcc").read_bytes() for flags in (GC, ("-gz=zlib",))]
    for trial in range(80):
        image = bytearray(originals[trial % 2])
        for _ in range(20):
            image[choice.randrange(len(image))] = choice.choice([0, 255, choice.randrange(256)])
        Path("damaged").write_bytes(image[:choice.randrange(len(image))] if trial % 10 == 0 else image)
        assert mpiprof("symbolize", "--obj=damaged", input=questions, status=None).returncode in (0, 1), trial


def crash_log(program, *launcher):
    Path("job.err").write_text(run(*launcher, program, status=None).stderr)
    return mpiprof("symbolize", "--log", "job.err")


def assert_names_the_crash(answer):
    for name, text in [("store", "// faults"), ("exported", "// calls store"), ("main", "// calls exported")]:
        assert f"] in {name} at {place(CRASH, text)}\n" in answer.stdout
    assert re.sub(r"(?<=\]) in .*", "", answer.stdout) == Path("job.err").read_text()
    assert "unverified" in answer.stderr


@pytest.mark.parametrize("flags", [(), ("-rdynamic",), ("-no-pie",)])
def test_log_of_glibc(work, flags):
    Path("my build").mkdir()
    shutil.copy(build(CRASH, *flags, compiler="gcc"), "my build/crash")
    assert_names_the_crash(crash_log("./my build/crash"))


def test_log_of_open_mpi(work):
    need("mpirun")
    assert_names_the_crash(crash_log(build(CRASH, "-DWITH_MPI"), "mpirun", "-np", "1"))


def test_log_torn_by_ranks_that_crash_together(work):
    lines = run(build(CRASH, compiler="gcc"), status=None).stderr.splitlines(keepends=True)
    handler, trampoline, *rest = lines
    Path("job.err").write_text(f"[node1:7] [ 0] [node1:8] [ 1] {trampoline}{handler}{''.join(rest)}")
    assert_names_the_crash(mpiprof("symbolize", "--log", "job.err"))


@pytest.mark.parametrize("age", [-100, 100], ids=["younger than the log", "older, but other code"])
def test_log_gets_no_names_from_a_rebuilt_program(work, age):
    shutil.copy(build(CRASH, compiler="gcc"), "crash")
    crash_log("./crash")
    shutil.copy(build(CRASH, "-DREBUILT", compiler="gcc"), "crash")
    os.utime("crash", (0, Path("job.err").stat().st_mtime - age))
    answer = mpiprof("symbolize", "--log", "job.err")
    assert "crash.c" not in answer.stdout
    assert "the frames in ./crash have no names" in answer.stderr
