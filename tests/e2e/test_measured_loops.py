"""loops --measure, on loops whose limit is planted, and on some whose copies could do harm."""

import json
import platform
import re
import shutil
from pathlib import Path

import pytest

from aarch64 import under_qemu
from harness import MPIPROF, SOURCE, as_ordinary_user, build, mpiprof, need, report, run
from running import rank_folder

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="these builds are for x86-64")

PLANTED = "loops/planted.c"


def planted(*flags):
    return build(PLANTED, "-fno-tree-vectorize", *flags, compiler="gcc")


def measure(*line, function, options=()):
    """Also checks that both runs print what the program prints alone, and leave its file as it does."""
    job = run(*as_ordinary_user(), MPIPROF, "loops", "--measure", "--format=json", "-o", "run",
              *options, *line)
    left = Path("data").read_bytes()
    Path("data").unlink()
    alone = run(*line[-2:]).stdout
    assert set(re.findall(r"^result .*\n", job.stderr, re.M)) == {alone} and Path("data").read_bytes() == left
    return next(loop for loop in json.loads(job.stdout)["loops"] if loop["function"] == function)


def assert_bound(loop, bound):
    """Where the machine is too busy, the answer may be that it cannot be told, but never another one."""
    is_noisy = re.search("vary too much|interrupted its timings", loop["doubt"] or "")
    assert loop["bound"] == bound or is_noisy, loop


@pytest.mark.parametrize("case, function, bound, iterations, stride, advice", [
    ("column", "along_column", "memory", 2048, 65536, "swap it with the loop around it"),
    ("field", "one_field", "memory", 524288, 256, "change the data's layout"),
    ("gather", "gather", "memory", 1 << 20, 4, "sort or renumber"),
    ("recurrence", "recurrence", "dependency", 499, 8, "no compiler can vectorize"),
    ("divisions", "divisions", "division", 500, 8, "multiply by a reciprocal"),
    ("polynomial", "polynomial", "arithmetic", 500, 8, "vectorize it")])
def test_a_planted_limit_is_found(work, case, function, bound, iterations, stride, advice):
    loop = measure(planted(), case, function=function)
    assert_bound(loop, bound)
    assert advice in loop["advice"]
    if loop["measured"]:
        assert (loop["measured"]["iterations"], loop["stride_bytes"]) == (iterations, stride)
        assert loop["measured"]["gaps"] == []
    findings = [row["function"] for row in report("run")["findings"] if row["kind"] == "loop"]
    assert set(findings) <= {function} and (not findings or loop["bound"])


def test_a_list_in_the_cache_is_limited_by_its_chain_of_loads(work):
    loop = measure(planted(), "chase", function="chase")
    assert_bound(loop, "dependency")
    assert "walk several lists" in loop["advice"] or not loop["bound"]


def test_a_job_that_reads_a_pipe_is_told_why_its_second_run_fails(work):
    line = f"echo divisions | {MPIPROF} loops --measure sh -c 'read case && exec {planted()} $case'"
    assert "redirect its input from a file" in " ".join(run("sh", "-c", line, status=1).stderr.split())


@pytest.mark.parametrize("flags, feature", [
    (("-O0",), "sse2"), (("-O3", "-ftree-vectorize", "-mavx2", "-mfma"), "avx2"),
    (("-O3", "-ftree-vectorize", "-mavx512f", "-mprefer-vector-width=512"), "avx512f")])
def test_a_shared_file_is_not_touched(work, flags, feature):
    if feature not in Path("/proc/cpuinfo").read_text().split():
        flags = ("-O3", "-ftree-vectorize")
    loop = measure(planted(*flags), "shared", function="accumulate")
    assert loop["measured"]["gaps"] == [] and loop["measured"]["without_arithmetic"] > 0


def test_a_loop_whose_branches_depend_on_its_data_gets_the_valid_variants(work):
    measured = measure(planted(), "cutoff", function="cutoff")["measured"]
    assert measured["in_cache"] > 0 and measured["with_known_branches"] > 0
    assert (measured["without_memory"], measured["without_arithmetic"]) == (None, None)
    assert measured["gaps"] == [
        "not timed without loads and stores: its branches depend on the data that it loads",
        "not timed without arithmetic: its branches or addresses depend on its arithmetic"]


def test_a_loop_that_rarely_calls_is_timed_where_it_does_not(work):
    loop = measure(planted(), "calls", function="rarely_calls")
    assert loop["calls"] == 1 and loop["measured"]["gaps"] == [] and loop["measured"]["without_division"] > 0


def test_a_copy_makes_no_system_call(work):
    loop = measure(planted(), "writes", function="writes")
    assert loop["bound"] is None and "led to a system call" in loop["doubt"]


def test_a_fault_costs_only_its_variant(work):
    loop = measure(planted(), "fragile", function="fragile")
    assert loop["bound"] is None and loop["measured"]["without_arithmetic"] > 0
    assert "not timed in cache: the copy ended with a fault" in loop["measured"]["gaps"]


def test_only_the_chosen_ranks_measure_and_the_run_keeps_it(work):
    loop = measure("mpirun", "-np", 2, planted(), "divisions", function="divisions", options=["--ranks=1"])
    assert [(rank_folder("run", rank) / "loops.txt").exists() for rank in (0, 1)] == [False, True]
    assert not Path("run/measuring").exists()
    assert report("run")["loops"][0]["measured"] == loop["measured"]
    text = " ".join(mpiprof("loops", "run").stdout.split())
    assert re.search(r"measured: [\d.]+ ns an iteration .* 500 iterations each time", text)

    file = rank_folder("run", 1) / "loops.txt"
    file.write_text(file.read_text().replace("sample\t", "sample\tx"))
    document = report("run")
    assert document["loops"][0]["measured"] is None and "loops.txt is damaged" in str(document["warnings"])


def test_aarch64_is_refused(work):
    emulator = under_qemu()
    program = build(PLANTED, compiler="aarch64-linux-gnu-gcc")
    text = mpiprof("loops", "--measure", "-o", "run", *emulator, program, "recurrence").stdout
    assert "not measured: loops are measured only on x86-64" in text


def test_wrong_lines(work):
    failed = mpiprof("loops", "--measure", "-o", "run", "sh", "-c", "exit 3", status=3)
    assert "status 3, so it is not run again" in failed.stderr
    assert "is a finished run" in mpiprof("loops", "--measure", "run", status=2).stderr
    assert "only where loops runs a job" in mpiprof("loops", "--tool=perf", "run", status=2).stderr
    assert "must come before the job" in mpiprof("loops", "run", "--measure", status=2).stderr


def test_lammps_gives_the_same_output(work):
    need("lmp")
    melt = Path("/usr/share/lammps/examples/melt/in.melt")
    if not melt.exists():
        pytest.skip("lammps-examples is not installed")
    dump = "write_dump all custom atoms.txt id x y z modify format float %a\n"
    Path("in.melt").write_text(melt.read_text() + dump)
    line = ["lmp", "-in", "in.melt", "-log", "none", "-screen", "none"]
    run("mpirun", "-np", 1, *line)
    shutil.move("atoms.txt", "alone.txt")
    job = mpiprof("loops", "--measure", "--format=json", "--no-match", "-o", "run", "-np", 1, *line)
    assert Path("atoms.txt").read_text() == Path("alone.txt").read_text()
    pair = next(loop for loop in json.loads(job.stdout)["loops"] if "PairLJCut::compute" in loop["function"])
    assert pair["measured"]["in_cache"] > 0 and pair["gathers"] > 0


def test_a_kernel_of_fftw(work):
    run("mpicc", "-O2", SOURCE / "docs/example/spectrum.c", "-lfftw3", "-lm", "-o", "spectrum")
    job = mpiprof("loops", "--measure", "--format=json", "-o", "run", "-np", 1, "./spectrum", 1500)
    assert job.stderr.count("strongest frequency: 440\n") == 2
    kernels = [loop for loop in json.loads(job.stdout)["loops"] if "libfftw3" in loop["module"]]
    assert any(loop["measured"] and loop["measured"]["without_arithmetic"] for loop in kernels)
    assert all("a rebuild gains nothing" in loop["advice"] for loop in kernels)
