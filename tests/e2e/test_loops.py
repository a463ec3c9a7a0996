"""Hot-loop analysis, checked against objdump's disassembly of loops whose work is known."""

import functools
import json
import os
import platform
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import SOURCE, build, line_of, mpiprof, need, report, run
from running import rank_folder

KERNELS = "loops/kernels.c"
SCALAR = ("-fno-tree-vectorize",)
AVX2 = ("-O3", "-mavx2", "-mfma")
ROUNDS = 200

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="these builds are for x86-64")


def loops_of(*arguments, **options):
    document = json.loads(mpiprof("loops", "--format=json", *arguments, **options).stdout)
    costs = [loop["self"] for loop in document["loops"]]
    assert costs == sorted(costs, reverse=True)
    return {loop["function"]: loop for loop in reversed(document["loops"])}


@functools.cache
def measured(flags):
    need("llvm-mca-19")
    if flags == AVX2 and " avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX2")
    with tempfile.TemporaryDirectory() as folder:
        program = build(KERNELS, *flags, compiler="gcc")
        mpiprof("--tool=callgrind", "--no-report", "-o", f"{folder}/run", program, ROUNDS)
        return loops_of("--cpu=skylake", "--top=0", f"{folder}/run")


def disassembled_loop(program, name, objdump="objdump"):
    """The instructions from the target of the function's first backward branch to that branch."""
    text = run(objdump, f"--disassemble={name}", "--no-show-raw-insn", program).stdout
    rows = [(int(address, 16), code) for address, code in re.findall(r"^\s+([0-9a-f]+):\t(.*)$", text, re.M)]
    for address, code in rows:
        target = re.search(rf"^(?:j|b\.)\w+\s+([0-9a-f]+) <{name}", code)
        if target and int(target[1], 16) < address:
            return [row for row in rows if int(target[1], 16) <= row[0] <= address]
    raise AssertionError(f"no loop in {text}")


def counts(loop):
    return tuple(loop[field] for field in ("flops", "bytes_loaded", "bytes_stored", "vector_bits"))


@x86_only
@pytest.mark.parametrize("flags, name, expected, per_call, diagnosis", [
    (SCALAR, "daxpy", (2, 16, 8, 0), 1024, "with large arrays it waits for memory"),
    (AVX2, "daxpy", (8, 64, 32, 256), 256, "It moves 96 bytes for 8 flops"),
    (SCALAR, "sum", (1, 8, 0, 0), 1024, "dependency chain"),
    (SCALAR, "divide", (1, 8, 8, 0), 1024, "limited by its 1 division"),
    (AVX2, "divide", (4, 32, 32, 256), 256, "limited by its 1 division"),
])
def test_counts_and_diagnosis(flags, name, expected, per_call, diagnosis):
    loop = measured(flags)[name]
    body = disassembled_loop(build(KERNELS, *flags, compiler="gcc"), name)
    assert (int(loop["address"], 16), loop["instructions"]) == (body[0][0], len(body))
    assert counts(loop) == expected
    assert loop["iterations"] == ROUNDS * per_call
    assert loop["self"] == loop["iterations"] * len(body)
    assert diagnosis in loop["advice"]
    assert (loop["estimate"]["bottleneck"] == "dependency") == (name == "sum")


@x86_only
def test_source_lines_and_the_cycles_of_a_chain():
    daxpy = measured(SCALAR)["daxpy"]
    assert daxpy["first_line"] == daxpy["last_line"] == line_of(KERNELS, "the daxpy loop")
    assert measured(SCALAR)["sum"]["estimate"]["cycles"] == pytest.approx(4, abs=0.05)  # Skylake's addsd


@x86_only
@pytest.mark.parametrize("name, stride, advice", [
    ("one_column", 128, "It steps through memory by 128 bytes"),
    ("any_column", None, "Its stride is set at run time"),
    ("indexed", 8, "It gathers through an index"), ("recurrence", 8, "it is a recurrence"),
    ("polynomial", 8, "Unless it waits for memory, it is limited by its arithmetic")])
def test_addresses_come_before_vectors(name, stride, advice):
    loop = measured(SCALAR)[name]
    assert (loop["stride_bytes"], loop["bound"], loop["measured"]) == (stride, None, None)
    assert advice in loop["advice"] and ("vectorize it" in loop["advice"]) == (name == "polynomial")
    assert "Port" not in loop["estimate"]["limit"]


@x86_only
def test_no_flag_is_advised_that_was_used():
    assert "without -fno-tree-vectorize, with -O3" in measured(SCALAR)["polynomial"]["advice"]
    assert "-O3 -ffast-math" in measured(SCALAR)["sum"]["advice"]
    assert "256-bit vectors already" in measured(AVX2)["polynomial"]["advice"]
    assert not re.search("-O3|-march", str([loop["advice"] for loop in measured(AVX2).values()]))


@x86_only
@pytest.mark.parametrize("flags, compiler, remedy", [
    (("-O0",), "gcc", "-O2"), (("-O0", "-grecord-command-line"), "clang", "-O2"), (("-O0",), "clang", None),
    (SCALAR, "gcc", None), (("-O3",), "gcc", "-march=native"),
    (("-O3", "-march=native"), "gcc", None)])
def test_slow_flags_are_a_finding(work, flags, compiler, remedy):
    if " avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX2")
    mpiprof("--no-report", "-o", "run", build("loops/flags.c", *flags, compiler=compiler))
    findings = [finding for finding in report("run")["findings"] if finding["kind"] == "compiler-flags"]
    assert [row["function"] for row in findings] == ["polynomial"] * bool(remedy)
    assert all(remedy in row["remedy"] for row in findings)


def test_the_estimate_is_for_the_nodes_cpu(work):
    need("llvm-mca-19")
    mpiprof("--tool=callgrind", "--no-report", "-o", "run", build(KERNELS, *SCALAR, compiler="gcc"), 20)
    model, name = {"x86_64": ("GenuineIntel 6 62", "ivybridge"),
                   "aarch64": ("0x46 0x001", "a64fx")}[platform.machine()]
    start = rank_folder("run") / "start.txt"
    start.write_text(re.sub(r"(?m)^cpu\t[^\t\n]*", f"cpu\t{model}", start.read_text()))
    assert loops_of("run")["sum"]["estimate"]["cpu"] == name


@x86_only
def test_a_branchy_loop_gets_no_estimate():
    loop = measured(SCALAR)["choose"]
    assert (loop["branchy"], loop["estimate"], loop["iterations"]) == (True, None, ROUNDS * 2048)
    assert "estimate inapplicable" in loop["advice"]


def test_stripped_and_sampled_and_without_llvm_mca(work):
    shutil.copy(build(KERNELS, *SCALAR, compiler="gcc"), "kernels")
    run("strip", "kernels")
    mpiprof("--tool=perf", "-o", "run", "./kernels", 50_000)
    loops = {name: loop for name, loop in loops_of("--top=0", "run", env={"PATH": "/nowhere"}).items()
             if Path(loop["module"]).name == "kernels"}  # a sample may fall into a loop of the loader too
    assert all(name.startswith(("kernels+0x", "main")) for name in loops)
    assert all(loop["iterations"] is None for loop in loops.values())
    assert any(loop["divisions"] == 1 for loop in loops.values())
    assert "llvm-mca is not installed" in mpiprof("loops", "run", env={"PATH": "/nowhere"}).stdout
    assert "mpiprof loops --measure tells" in Path("run/report.html").read_text()


@pytest.mark.parametrize("flags, expected", [(SCALAR, (2, 16, 8, 0)), (("-O3",), (4, 32, 16, 128)),
                                             (("-O3", "-march=armv8.2-a+sve"), None)])
def test_aarch64(work, flags, expected):
    need("llvm-mca-19")
    program = build(KERNELS, *flags, compiler="aarch64-linux-gnu-gcc")
    # No profiler runs foreign code, so this profile is written from the disassembly.
    body = disassembled_loop(program, "daxpy", "aarch64-linux-gnu-objdump")
    Path("callgrind.out.1").write_text(
        f"positions: instr\nevents: Ir\nob={program}\nfn=daxpy\n"
        + "".join(f"{address:#x} 100\n" for address, _ in body) + f"totals: {100 * len(body)}\n")
    loop = loops_of("--cpu=neoverse-n1", "callgrind.out.1")["daxpy"]
    assert (loop["instructions"], loop["iterations"]) == (len(body), 100)
    if expected:
        assert counts(loop) == expected and loop["estimate"]["cycles"] > 0
        assert loop["stride_bytes"] == expected[2]
    else:
        assert loop["undecoded"] > 0 and "does not apply" in loop["advice"]


def test_the_pair_loop_of_lammps(work):
    need("lmp")
    melt = Path("/usr/share/lammps/examples/melt/in.melt")
    if not melt.exists():
        pytest.skip("lammps-examples is not installed")
    mpiprof("--tool=perf", "--no-report", "-o", "run", "-np", 1, "lmp", "-in", melt, "-screen", "none")
    loop = json.loads(mpiprof("loops", "--format=json", "--no-match", "run").stdout)["loops"][0]
    assert "PairLJCut::compute" in loop["function"]
    # 1 / r^2, under the test against the cutoff
    assert (loop["divisions"], loop["branchy"], loop["estimate"]) == (1, True, None)


@x86_only
def test_a_stripped_kernel_of_fftw(work):
    def hottest_of_fftw(profile):
        loops = json.loads(mpiprof("loops", "--format=json", "--cpu=skylake", profile).stdout)["loops"]
        return next(loop for loop in loops if "libfftw3" in loop["module"])

    need("llvm-mca-19")
    run("mpicc", "-O2", SOURCE / "docs/example/spectrum.c", "-lfftw3", "-lm", "-o", "spectrum")
    mpiprof("--tool=callgrind", "--no-report", "-o", "run", "-np", 1, "./spectrum", 100)
    # Unlike the run, callgrind's own file does not tell how wide the CPU's vectors are.
    loop = hottest_of_fftw(max(rank_folder("run").glob("callgrind.out.*"), key=os.path.getsize))
    assert loop["vector_bits"] >= 128 and loop["vector_flops"] == loop["flops"] > 0
    assert not loop["branchy"] and "a rebuild gains nothing" in loop["advice"]

    flags = Path("/proc/cpuinfo").read_text().split()
    widest = 512 if "avx512f" in flags else 256 if "avx" in flags else 128
    assert hottest_of_fftw("run")["cpu_vector_bits"] == widest
