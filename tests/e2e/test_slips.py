"""Lines that would measure the wrong thing in silence are refused, or get a warning."""

import shutil
from pathlib import Path

import pytest

from harness import MPIPROF, as_ordinary_user, mpiprof, need, run
from two_libraries import caller, flat, library, place, right, rpath, script, wrong

pytestmark = pytest.mark.usefixtures("work")

KEEP_THE_VARIABLES = "LD_PRELOAD=x:$LD_PRELOAD"


def said(*arguments, **options):
    return flat(mpiprof(*arguments, **options).stderr)


def stubborn():
    return caller(rpath(wrong()))


def resetting_script():
    return script(f"export LD_PRELOAD=; exec {stubborn()}")


@pytest.mark.parametrize("option", ["--quiet", "--no-report"])
def test_a_wrong_library_is_told_without_a_report(option):
    text = said("--tool=none", option, stubborn(), env={"LD_LIBRARY_PATH": right().parent})
    assert f"loaded {wrong()}, not {right()}" in text


def test_an_escaped_program_is_told():
    for line in (["env", "-i", stubborn()], ["--no-audit", "env", "LD_PRELOAD=libm.so.6", stubborn()],
                 ["--no-audit", "--env", f"LD_PRELOAD={right()}", resetting_script()]):
        text = said("--tool=none", "--lib", right(), *line)
        assert "was not seen on rank 0" in text and KEEP_THE_VARIABLES in text
        assert f"may have run without the forced {right()}" in text and "no process asked" not in text
    assert "not seen" not in said("--tool=none", "env", "A=1", stubborn())


def test_the_sampler_tells_why_it_missed_the_program():
    assert KEEP_THE_VARIABLES in said("--tool=sample", "env", "-i", stubborn())
    text = said("--tool=sample", resetting_script())
    assert KEEP_THE_VARIABLES in text
    assert KEEP_THE_VARIABLES not in said("--tool=sample", script(f"exec {stubborn()}"))


def test_exec_leaves_a_finished_run_alone():
    mpiprof("--tool=none", "--quiet", "-o", "run", "true")
    before = sorted(Path("run").rglob("*"))
    for rank in (0, 1):
        text = said("exec", "--tool=none", "-o", "run", "true", env={"PMI_RANK": rank}, status=125)
        assert "already contains a run" in text
    assert sorted(Path("run").rglob("*")) == before


def test_a_forgotten_exec_is_refused_but_a_batch_script_is_not():
    need("mpirun")
    text = flat(run("mpirun", "-np", 2, MPIPROF, "--tool=none", "true", status=2).stderr)
    assert "mpirun -np 2 true" in text and "mpirun -np 2 mpiprof exec" in text
    assert not list(Path().glob("mpiprof.*"))
    batch = {"SLURM_PROCID": 0, "SLURM_NTASKS": 4}
    mpiprof("--tool=none", "true", env=batch)
    assert "srun -n 4 true" in said("true", env={**batch, "SLURM_STEP_NUM_TASKS": 4}, status=2)


def test_a_launcher_is_not_taken_for_the_program():
    need("mpirun")
    line = ["mpirun", "-np", 2, "true"]
    for prefix in ("timeout 30", "env A=1 nice -n 1"):
        text = said("--tool=none", *prefix.split(), *line, status=2)
        assert f"{prefix} mpiprof --tool=none mpirun -np 2 true" in text
    assert "mpiprof -o run mpirun -np 2 true" in said("exec", "-o", "run", *line, status=2)
    assert mpiprof("--tool=none", "env", "echo", "mpirun").stdout == "mpirun\n"
    assert "counts as one rank" in said("--tool=none", script("mpirun -np 2 true"))


def test_no_run_says_what_runs():
    result = mpiprof("libs", "--no-run", script("/bin/echo ran"))
    assert result.stderr.index("lets start.sh itself run") < result.stderr.index("ran\n")
    assert "stopped nothing" in flat(result.stdout)
    result = mpiprof("libs", "--no-run", stubborn())
    assert result.stderr == "" and "stopped nothing" not in result.stdout


def test_a_check_of_nothing_fails():
    assert "nothing was checked" in said("libs", "--check", "--match=fftw", stubborn(), status=3)


def test_an_option_that_valgrind_refuses_starts_nothing():
    need("valgrind")
    text = said("--tool=callgrind", "--tool-arg=--bogus", "-o", "run", "true", status=125)
    assert "Unknown option: --bogus" in text and not Path("run").exists()
    mpiprof("--tool=callgrind", "--tool-arg=--cache-sim=yes", "--dry-run", "true")


def test_another_version_of_a_forced_library_is_named():
    text = said("--tool=none", "--lib", library("right", soname="libanswer.so.2"), stubborn())
    assert f"libanswer.so.1 was loaded, from {wrong()}" in text


def test_remedies_fit_the_slip():
    need("mpirun")
    assert "not an option of libs" in said("libs", "--tool=perf", "true", status=2)
    assert "--env A=1" in said("-np", 2, "A=1", "true", status=127)
    assert "Slurm" in said("srun", shutil.which("true"), env={"PATH": "/nowhere"}, status=127)
    closed = place(right(), "closed")
    closed.chmod(0)
    text = flat(run(*as_ordinary_user(), MPIPROF, "--lib", closed, "true", status=125).stderr)
    assert "cannot be read" in text and "permissions" in text
