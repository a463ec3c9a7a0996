"""The shapes of a command line, bad input, statuses and signals, on one host."""

import contextlib
import os
import shlex
import shutil
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest

from cluster import LAUNCHERS
from harness import MPIPROF, as_ordinary_user, build, mpiprof, report, run

LOCAL = ["openmpi4", "openmpi5", "mpich"]
RECORD = ["--tool=none", "--quiet", "-o", "run"]


def launcher(name):
    return LAUNCHERS[name].need().program


def ranks_of(folder):
    return sorted(int(path.parent.name) for path in Path(folder).glob("ranks/*/*/end.txt"))


@pytest.mark.parametrize("name", LOCAL)
def test_arguments_pass_untouched_in_each_section(work, name):
    words = ["", "a b", "--tool=x", "-np", "--mca", "plm", "bad", "--prtemca", "plm", "bad", "--", "$HOME"]
    result = mpiprof(*RECORD, launcher(name), "-n", 1, "--", "printf", "<%s>", *words, ":", "-n", 1, "true")
    assert result.stdout == "".join(f"<{word}>" for word in words)
    assert ranks_of("run") == [0, 1]


def test_without_a_launcher_input_output_and_status_pass(work):
    result = mpiprof("--tool=none", "--no-report", "sh", "-c", "cat; echo $0; exit 7", ":",
                     input="in\n", status=7)
    assert result.stdout == "in\n:\n"
    (folder,) = work.glob("mpiprof.sh.*")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert f"mpiprof report {folder.name}" in result.stderr


def test_a_program_in_the_working_directory_is_found_as_mpirun_finds_it(work):
    shutil.copy(build("launch/hello.c"), "a.out")
    assert mpiprof(*RECORD, "-np", 2, "a.out").stdout.count(" of 2 ") == 2


def test_exec_shares_a_folder_and_refuses_a_second_job(work):
    line = [launcher("mpich"), "-n", 2, MPIPROF, "exec", "--tool=none", "-o", "run", "echo", "ran"]
    assert run(*line).stdout == "ran\nran\n"
    assert ranks_of("run") == [0, 1]
    again = run(*line, status=None)
    assert again.returncode != 0 and "ran\n" not in again.stdout


def test_dry_run_prints_the_line_and_makes_nothing(work):
    words = shlex.split(mpiprof("--dry-run", "-np", 2, "echo", "a b").stdout)
    assert words[:3] + words[5:] == ["mpirun", "-np", "2", "echo", "a b"]
    assert words[3].endswith("/mpiprof-rank")
    assert not list(work.glob("mpiprof.*"))


@pytest.mark.parametrize("line, status, remedy", [
    ("--tool=calgrind -np 2 true", 2, "did you mean callgrind"),
    ("--tol=perf -np 2 true", 2, "did you mean --tool"),
    ("-np 2 --tool=perf true", 2, "mpiprof --tool=perf -np 2 true"),
    ("-np 2 --brand-new 3 true", 2, "put -- in front of the program"),
    ("--ranks=2 -np 2 true", 2, "from 0 to 1"),
    ("-np 2", 2, "names no program"),
    ("jsrun -n 2 true", 2, "mpiprof exec"),
    ("exec true", 2, "-o DIR"),
    ("-np 2 ./absent", 127, "cannot find the program ./absent"),
    ("-np 2 ./plain", 126, "chmod +x ./plain"),
    ("/absent/mpirun -np 2 true", 127, "cannot find the launcher"),
    ("-o . -np 2 true", 125, "not an empty folder"),
    ("-o /usr/run -np 2 true", 125, "Permission denied"),
])
def test_bad_input_is_refused_before_any_rank_starts(work, line, status, remedy):
    (work / "plain").touch()
    result = run(*as_ordinary_user(), MPIPROF, *line.split(), status=status)
    assert remedy in result.stderr and result.stderr.count("mpiprof: ") == 1
    assert [path.name for path in work.iterdir()] == ["plain"]


def test_a_missing_profiler_is_named(work):
    result = mpiprof("--tool=callgrind", shutil.which("true"), env={"PATH": work}, status=125)
    assert "valgrind" in result.stderr


def test_a_run_is_never_overwritten_but_a_failed_start_can_be_repeated(work):
    assert mpiprof(*RECORD, "-np", 1, "--map-by", "nonsense", "true", status=None).returncode != 0
    mpiprof(*RECORD, "true")
    record = (work / "run" / "run.txt").read_text()
    assert "already contains a run" in mpiprof(*RECORD, "false", status=125).stderr
    assert (work / "run" / "run.txt").read_text() == record


@pytest.mark.parametrize("tool, verdict",
                         [("pprof", "this was 2 jobs"), ("none", "this was probably 2 jobs")])
def test_one_rank_jobs_are_explained(work, tool, verdict):
    program = build("launch/hello.c", compiler="mpicc.mpich")
    result = mpiprof(f"--tool={tool}", "--quiet", "-o", "run", launcher("openmpi4"), "-np", 2, program)
    assert result.stdout.count("rank 0 of 1") == 2
    assert verdict in result.stderr and "mpiexec.mpich" in result.stderr
    assert any(verdict in warning for warning in report("--no-match", "run")["warnings"])


def test_a_large_job_is_told_its_data_rate_and_left_unreported(work):
    result = mpiprof("--tool=pprof", "--ranks=0", "-o", "run", launcher("mpich"), "-n", 257, "true")
    assert "per minute" in result.stderr and "mpiprof report run" in result.stderr
    assert len(ranks_of("run")) == 257


@contextlib.contextmanager
def waiting_job(*line):
    """A job of one rank that waits for signals, and the pid of its program."""
    words = [MPIPROF, *RECORD, *line, build("launch/count_signals.c", compiler="gcc")]
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True,
                          start_new_session=True) as job:
        try:
            yield job, int(job.stdout.readline().split()[1])
        finally:
            job.kill()


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[1][0] != "Z"
    return False


@pytest.mark.parametrize("name", LOCAL)
def test_signals_reach_the_ranks_and_an_interrupt_is_never_success(work, name):
    with waiting_job(launcher(name), "-n", "1") as (job, _):
        job.send_signal(signal.SIGUSR1)
        assert job.stdout.readline() == "checkpoint\n"
        job.terminate()
        assert job.wait() > 0
    assert ranks_of("run") == [0]


def test_a_signal_to_the_whole_group_reaches_the_launcher_once(work):
    script = work / "mpiexec"
    script.write_text("""#!/usr/bin/python3
import signal, sys
if sys.argv[1] != "--version":
    awaited = [signal.SIGUSR1, signal.SIGUSR2]
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    print("ready 0", flush=True)
    while "mpiprof-rank" in sys.argv[1] and signal.sigwait(awaited) == signal.SIGUSR1:
        print("got", flush=True)
""")
    script.chmod(0o755)
    with waiting_job(script) as (job, _):
        os.killpg(job.pid, signal.SIGUSR1)
        assert job.stdout.readline() == "got\n"
        job.send_signal(signal.SIGUSR2)
        assert job.stdout.read() == ""


@pytest.mark.parametrize("name", [*LOCAL, None])
def test_nothing_outlives_a_killed_mpiprof(work, name):
    with waiting_job(*([launcher(name), "-n", "1"] if name else [])) as (job, program):
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children")
        followers = [program, *(children.read_text().split() if children.exists() else [])]
        job.kill()
        deadline = time.monotonic() + 120
        while any(map(is_alive, followers)):
            assert time.monotonic() < deadline
            time.sleep(0.05)


def test_an_orterun_that_cannot_start_is_explained(work):
    """mpiprof knows it by its file, and asks it only when no rank has started."""
    (work / "orterun").write_text("#!/bin/sh\necho 'cannot open libopen-rte.so.40' >&2\nexit 127\n")
    (work / "orterun").chmod(0o755)
    (work / "mpirun").symlink_to("orterun")
    errors = mpiprof("--tool=none", "-o", "run", work / "mpirun", "-np", 2, "true", status=125).stderr
    assert "mpirun does not start" in errors and "module load" in errors
    assert not list(work.glob("run/*"))
