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
}


def job_behind(script):
    launcher = Path("mpirun").absolute()
    launcher.write_text(SCRIPTS[script].format(real=LAUNCHERS["mpich"].need().program))
    launcher.chmod(0o755)
    return started(MPIPROF, *RECORD, launcher, "-n", 1, build("launch/count_signals.c", compiler="gcc"))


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
