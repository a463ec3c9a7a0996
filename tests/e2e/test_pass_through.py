"""The program runs as it would without mpiprof, whatever kind of program it is."""

import os
import pty
import signal
import sys
from pathlib import Path

import pytest

from harness import ALL_TOOLS, MPIPROF, build, function, mpiprof, report, run
from running import UNITS, await_ready, eventually, process_state, rank_folder, rank_record, started

QUIET = ["-o", "run", "--no-report", "--quiet"]


def unusual_inheritance():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    os.dup2(2, 7)


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_the_program_inherits_what_it_would_without_mpiprof(work, tool):
    command = [build("passing/inherited.c", compiler="gcc"), "", "a b", "--tool=x", "-o", "--mca"]
    options = dict(status=42, input=bytes(range(256)), text=False, preexec_fn=unusual_inheritance,
                   close_fds=False)
    plain = run(*command, **options)
    assert b"descriptor 7\n" in plain.stdout and b"ignores 1\n" in plain.stdout
    profiled = mpiprof("exec", f"--tool={tool}", "--quiet", "-o", "run", *command, **options)
    left_by_valgrind = b"descriptor 3\n" if tool == "callgrind" else b""
    assert (profiled.stdout.replace(left_by_valgrind, b""), profiled.stderr) == (plain.stdout, b"")


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_a_rank_dies_of_the_programs_signal_with_a_whole_profile(work, tool):
    mpiprof("exec", f"--tool={tool}", "-o", "run", "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
    end = rank_record("run", "end.txt")
    assert (end["signal"], end["profile"]) == (str(signal.SIGUSR1.value), "complete")


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_the_programs_own_handlers_work(work, tool):
    program = build("launch/count_signals.c", compiler="gcc")
    with started(MPIPROF, "exec", f"--tool={tool}", "-o", "run", program) as rank:
        await_ready(rank)
        rank.send_signal(signal.SIGUSR1)
        assert rank.stdout.readline() == "checkpoint\n"
        rank.terminate()
        assert (rank.stdout.read(), rank.wait()) == ("", 0)
    assert rank_record("run", "end.txt")["profile"] == "complete"


@pytest.mark.parametrize("stop", [signal.SIGSTOP, signal.SIGTSTP])
def test_stop_and_continue_are_mirrored(work, stop):
    with started(MPIPROF, "exec", "--tool=none", "-o", "run",
                 build("launch/count_signals.c", compiler="gcc")) as rank:
        (program,) = await_ready(rank)
        rank.send_signal(stop)
        eventually(lambda: process_state(program) == process_state(rank.pid) == "T")
        rank.send_signal(signal.SIGCONT)
        rank.terminate()
        assert rank.wait() == 0


def test_a_terminal_can_be_read_and_its_interrupt_arrives_once(work):
    script = ("trap 'echo interrupted; over=1' INT; read a; echo got $a; until [ $over ]; do sleep 0.1; done;"
              "read a </dev/tty; echo got $a")
    pid, terminal = pty.fork()
    if pid == 0:
        os.execv(MPIPROF, [MPIPROF, "exec", "--tool=none", "-o", "run", "sh", "-c", script])
    seen = b""
    for keys, answer in ((b"one\n", b"got one"), (b"\x03", b"interrupted"), (b"two\n", b"got two")):
        os.write(terminal, keys)
        while answer not in seen:
            seen += os.read(terminal, 1000)
    assert os.waitpid(pid, 0)[1] == 0 and seen.count(b"interrupted") == 1
    os.close(terminal)


def test_a_script_can_use_low_descriptors_under_gperftools(work):
    script = "exec 3>a 4>b 5>c; i=0; while [ $i -lt 60000 ]; do i=$((i + 1)); done; echo mine >&3"
    mpiprof("--tool=pprof", *QUIET, "sh", "-c", script)
    assert [Path(name).read_text() for name in "abc"] == ["mine\n", "", ""]
    assert report("run")["metrics"][0]["total"] > 0


@pytest.mark.parametrize("content, mode, status",
                         [(None, 0, 127), ("", 0o644, 126), ("#!/no/shell", 0o755, 127)])
def test_a_program_that_cannot_start_on_the_node(work, content, mode, status):
    if content is not None:
        Path("program").write_text(content)
        Path("program").chmod(mode)
    assert "./program" in mpiprof("exec", "--tool=perf", "-o", "run", "./program", status=status).stderr


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_scripts_forks_threads_and_execs_count_once_each(work, tool):
    Path("job.sh").write_text('env A=1 "$@"\necho over\n')  # no #! line, as a shell allows
    Path("job.sh").chmod(0o755)
    program = build("passing/family.c", "-pthread", compiler="gcc")
    assert mpiprof(f"--tool={tool}", *QUIET, "./job.sh", program, UNITS[tool]).stdout == "over\n"
    document = report("run", "--strict")
    workers = ("before_fork", "in_child", "in_thread", "after_exec")
    costs = [function(document, name)["self"] for name in workers]
    assert min(costs) > 0
    if tool == "callgrind":
        assert len(set(costs)) == 1


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_python_with_mpi4py(work, tool):
    if run(sys.executable, "-c", "import mpi4py", status=None).returncode != 0:
        pytest.skip("mpi4py is not installed")
    code = ("from mpi4py.MPI import COMM_WORLD as world\n"
            "total = world.allreduce(sum(range(10**5)))\n"
            "if world.rank == 0: print(total)")
    ranks = ["--ranks=1"] if tool == "callgrind" else []
    result = mpiprof(f"--tool={tool}", *QUIET, *ranks, "-np", "2", sys.executable, "-c", code)
    assert result.stdout == f"{2 * sum(range(10**5))}\n"
    document = report("run", "--no-match")
    assert [rank["data"] for rank in document["ranks"]] == ["skipped" if ranks else "complete", "complete"]
    assert any("python3" in module["path"] and module["self"] > 0 for module in document["modules"])
    assert list(rank_folder("run", 0).glob("process.*"))
