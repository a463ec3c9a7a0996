"""Launchers that are scripts, that copy the executable, or that have a line of their own kind."""

import os
import signal
from pathlib import Path

import pytest

from cluster import LAUNCHERS, cluster, peer_variables  # noqa: F401
from harness import FIXTURES, MPIPROF, PREFIX, build, mpiprof, report, run
from running import await_ready, eventually, process_fields, process_state, rank_record, started

RECORD = ["--tool=none", "--quiet", "-o", "run"]

# Ways in which a site's mpirun calls the real one. The first is Intel's.
SCRIPTS = {
    "plain": '#!/bin/sh\n{real} "$@" <&0\nexit $?\n',
    "with a trap": '#!/bin/bash\ntrap "echo cleaned" EXIT TERM\n{real} "$@"\n',
    "in a pipe": '#!/bin/bash\n{real} "$@" | tee log\n',
    "with a helper": '#!/bin/sh\n[ "$1" = --version ] || sleep 9999 &\n{real} "$@"\n',
    "nested": '#!/bin/sh\nsh -c \'{real} "$@"; exit $?\' sh "$@"\nexit $?\n',
    "python": '#!/usr/bin/python3\nimport subprocess, sys\n'
              'sys.exit(subprocess.call(["{real}", *sys.argv[1:]]))\n',
    "fed by a pipe": '#!/bin/sh\n[ "$1" = --version ] && exec {real} "$@"\nsleep 9999 | {real} "$@"\n',
    "leaving at once": '#!/bin/sh\ntrap "exit 1" TERM INT\n{real} "$@" &\nwait\n',
}

# A script that passes a signal on, says so, and waits for as long as the launcher runs.
FORWARDING = """#!/bin/{shell}
[ "$1" = --version ] && exec {real} "$@"
{prelude}
trap 'kill -{sent} $p; echo trapped' {trapped}
{real} "$@" &
p=$!
echo $p >launcher.pid
while kill -0 $p 2>/dev/null; do wait $p; done
"""
SHELLS = [("sh", ""), ("bash", ""), ("bash", "trap 'echo cleaned' EXIT")]

# It goes on after a signal, until the test lets it end.
SLOW_TO_END = """
import os, signal, time
for number in signal.SIGTERM, signal.SIGINT, signal.SIGUSR1:
    signal.signal(number, lambda got, _: os.write(1, f"got {signal.Signals(got).name}\\n".encode()))
os.write(1, f"ready {os.getpid()}\\n".encode())
while not os.path.exists("may-end"):
    time.sleep(0.05)
print("last words")
"""


def job_behind_text(text, *program, **fields):
    launcher = Path("mpirun").absolute()
    launcher.write_text(text.format(real=LAUNCHERS["mpich"].need().program, **fields))
    launcher.chmod(0o755)
    return started(MPIPROF, *RECORD, launcher, "-n", 1, *program)


def job_behind(script):
    return job_behind_text(SCRIPTS[script], build("launch/count_signals.c", compiler="gcc"))


def slow_job_behind(text, **fields):
    Path("slow.py").write_text(SLOW_TO_END)
    return job_behind_text(text, "/usr/bin/python3", "slow.py", **fields)


def written_pid(name):
    return int(eventually(lambda: Path(name).exists() and Path(name).read_text()))


def read_up_to(job, *wanted):
    lines = []
    while not set(wanted) <= set(lines):
        lines.append(job.stdout.readline())
        assert lines[-1], lines
    return lines


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_signal_ends_the_job_behind_a_script(work, script, number):
    with job_behind(script) as job:
        (program,) = await_ready(job)
        job.send_signal(number)
        assert job.wait(timeout=300) > 0
        assert process_state(program) is None
    assert rank_record("run", "end.txt")["profile"] == "complete"


@pytest.mark.parametrize("script", ["plain", "with a trap", "in a pipe", "nested"])
def test_a_checkpoint_signal_passes_a_script_and_ends_nothing(work, script):
    with job_behind(script) as job:
        (program,) = await_ready(job)
        for _ in range(2):
            job.send_signal(signal.SIGUSR1)
            assert job.stdout.readline() == "checkpoint\n"
        os.kill(program, signal.SIGTERM)
        assert job.wait(timeout=300) == 0


@pytest.mark.parametrize("shell, prelude", SHELLS)
@pytest.mark.parametrize("name", ["TERM", "INT", "USR1"])
def test_a_script_with_a_trap_decides_what_its_launcher_gets(work, shell, prelude, name):
    # The trap sends another signal than it got, so one from mpiprof could not merge with it unseen.
    sent = "TERM" if name == "USR1" else "USR1"
    with slow_job_behind(FORWARDING, shell=shell, prelude=prelude, trapped=name, sent=sent) as job:
        await_ready(job)
        written_pid("launcher.pid")
        job.send_signal(signal.Signals[f"SIG{name}"])
        lines = read_up_to(job, "trapped\n", f"got SIG{sent}\n")
        Path("may-end").touch()
        lines += job.stdout.readlines()
        assert job.wait(timeout=300) == (0 if name == "USR1" else 128 + signal.Signals[f"SIG{name}"])
    assert [line for line in lines if line.startswith("got")] == [f"got SIG{sent}\n"]
    assert "last words\n" in lines


def test_a_signal_is_not_repeated_after_the_script_that_passed_it_on(work):
    helper = "sleep 9999 >/dev/null & echo $! >helper.pid"
    script = FORWARDING.replace("echo trapped", "exit 1")
    with slow_job_behind(script, shell="sh", prelude=helper, trapped="TERM", sent="USR1") as job:
        await_ready(job)
        written_pid("launcher.pid")
        job.terminate()
        read_up_to(job, "got SIGUSR1\n")
        # mpiprof ends the helper when it no longer waits for the script to pass the signal on.
        eventually(lambda: process_state(written_pid("helper.pid")) is None)
        Path("may-end").touch()
        assert job.stdout.read() == "last words\n"
        assert job.wait(timeout=300) == 1


@pytest.mark.parametrize("line", ['{real} "$@" | tee log', 'exec > >(tee log); {real} "$@"',
                                  '{real} "$@" | while read -r line; do echo "$line" | tee -a log; done'])
def test_output_after_a_signal_passes_a_scripts_pipe(work, line):
    with slow_job_behind(f"#!/bin/bash\n{line}\n") as job:
        await_ready(job)
        job.terminate()
        read_up_to(job, "got SIGTERM\n")
        Path("may-end").touch()
        assert "last words\n" in job.stdout.readlines()
        assert job.wait(timeout=300) == 128 + signal.SIGTERM
    assert "last words\n" in Path("log").read_text()


@pytest.mark.parametrize("start", ["exec", ""])
def test_mpiprof_does_not_wait_for_a_scripts_other_commands(work, start):
    helper = '[ "$1" = --version ] || {{ sleep 9999 >/dev/null & echo $! >helper.pid; }}'
    with slow_job_behind(f'#!/bin/sh\n{helper}\n{start} {{real}} "$@"\n') as job:
        (program,) = await_ready(job)
        helper = written_pid("helper.pid")
        try:
            os.kill(script_of(job, program), signal.SIGKILL)
            Path("may-end").touch()
            assert job.wait(timeout=300) == 128 + signal.SIGKILL
            assert process_state(helper) is not None
        finally:
            os.kill(helper, signal.SIGKILL)


def script_of(job, process):
    while (parent := int(process_fields(process)[1])) != job.pid:
        process = parent
    return process


def test_mpiprof_waits_for_a_job_whose_script_was_killed(work):
    with job_behind("plain") as job:
        (program,) = await_ready(job)
        script = script_of(job, program)
        os.kill(script, signal.SIGKILL)
        eventually(lambda: not Path(f"/proc/{script}").exists())
        job.send_signal(signal.SIGUSR1)
        assert job.stdout.readline() == "checkpoint\n"
        job.terminate()
        assert job.wait(timeout=300) > 0 and process_state(program) is None
    assert "SIGKILL" not in str(report("run")["warnings"])


def test_nothing_behind_a_script_outlives_a_killed_mpiprof(work):
    with job_behind("nested") as job:
        (program,) = await_ready(job)
        job.kill()
        eventually(lambda: process_state(program) is None)


@pytest.mark.cluster
def test_a_signal_ends_the_job_of_intels_mpirun(cluster, work):  # noqa: F811
    program = build("launch/count_signals.c", compiler="gcc")
    line = ["mpirun", "-hosts", "node1,node2", "-ppn", 1, "-n", 2, program]
    script = 'mkfifo output; "$@" >output & exec <output; read -r _; read -r _; kill $!; cat; wait $!'
    result = cluster.run("sh", "-c", script, "sh", MPIPROF, *RECORD, *line, env=peer_variables("intelmpi"),
                         status=None)
    assert result.returncode == 128 + signal.SIGTERM
    for rank in range(2):
        assert "stop_signal" in rank_record("run", "end.txt", rank)


@pytest.mark.cluster
def test_intels_own_options(cluster, work):  # noqa: F811
    line = ["mpirun", "-print-rank-map", "-cpu-bind", "none", "-gtool", "env TOOL=yes:1", "-s", 0, "-n", 2]
    result = cluster.mpiprof(*RECORD, *line, "sh", "-c", "echo $PMI_RANK$TOOL",
                             env=peer_variables("intelmpi"))
    assert {"(head:0,1)", "0", "1yes"} <= set(result.stdout.split())


@pytest.mark.parametrize("way", ["in front", "exec"])
def test_a_launcher_that_copies_the_executable(work, way):
    (work / "mpiexec").symlink_to(FIXTURES / "launch" / "pals_mpiexec.py")
    line = [work / "mpiexec", "-n", 2, "--ppn", 2, "--depth", 1, "--cpu-bind", "depth"]
    options = ["--tool=pprof", "--quiet", "-o", "run", "--env", "A=1"]
    words = [MPIPROF, *options, *line] if way == "in front" else [*line, MPIPROF, "exec", *options]
    path = {"PATH": f"{PREFIX}/bin:{os.environ['PATH']}"} if way == "exec" else {}
    assert run(*words, "printenv", "A", env=path).stdout == "1\n1\n"
    for rank in range(2):
        assert rank_record("run", "end.txt", rank)["profile"] == "complete"
    assert "libc.so.6" in mpiprof("libs", "--all", "run").stdout


@pytest.mark.cluster
def test_mpirun_rsh_without_a_shared_folder(cluster, work):  # noqa: F811
    (work / "mpirun_rsh").symlink_to(FIXTURES / "launch" / "mpirun_rsh.py")
    folder = cluster.private / "by-mpirun-rsh"
    line = [work / "mpirun_rsh", "-np", 2, "node1", "node2", "A=1", "printenv", "A"]
    assert cluster.mpiprof("--tool=none", "--quiet", "-o", folder, *line).stdout == "1\n1\n"
    home = cluster.path_on("head", folder)
    assert [rank_record(home, "start.txt", rank)["host"] for rank in range(2)] == ["node1", "node2"]
