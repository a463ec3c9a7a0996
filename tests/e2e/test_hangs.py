"""Jobs that stand still: mpiprof stacks, deadlocks, and --hang-timeout."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from cluster import LAUNCHERS, build_for_peer, cluster, peer_variables  # noqa: F401
from harness import MPIPROF, build, line_of, mpiprof, report
from running import await_ready, eventually, mpiprof_process, processes_in, rank_folder, started

SOURCE = "hangs/standstills.c"


def job(way, ranks=2, options=()):
    return started(MPIPROF, *options, "-o", "run", "-np", ranks, build(SOURCE, "-pthread"), way)


def stacks(run=mpiprof):
    return json.loads(run("stacks", "--format=json", "run").stdout)


def stacks_after(seconds, waiting, run=mpiprof):
    """Once so many ranks have been in their calls for so long."""
    def look():
        document = stacks(run)
        ranks = {row["rank"] for row in document["open_calls"] if (row["wall_ns"] or 0) > seconds * 1e9}
        return len(ranks) >= waiting and document
    return eventually(look)


def stack_of(document, rank):
    (stack,) = [stack for stack in document["stacks"] if rank in stack["ranks"]]
    return stack


def names(stack):
    return [frame["name"] for frame in stack["frames"]]


def kinds(document):
    return [finding["kind"] for finding in document["findings"]]


def errors():
    """With each message on one line."""
    return " ".join(Path("stderr.txt").read_text().split())


def test_a_deadlock_is_announced_and_shown_and_only_the_user_ends_it(work):
    with job("sends", ranks=3) as process:
        await_ready(process)
        eventually(lambda: "ranks 0-1 are in a deadlock: rank 0 waits in MPI_Ssend for rank 1" in errors())
        live = stacks_after(1, waiting=3)
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert process.wait() not in (0, 124)

    for document in (live, stacks(), report("run")):
        assert document["deadlock"] == [0, 1] and kinds(document)[0] == "deadlock"
        first = stack_of(document, 0)
        assert (first["call"], first["waits_for"]) == ("MPI_Ssend", [1])
        assert names(first)[:2] == ["send_first", "main"]
        assert first["frames"][0]["line"] == line_of(SOURCE, "head to head")
        assert stack_of(document, 2)["waits_for"] == [0, 1]
        call = document["open_calls"][0]
        assert (call["rank"], call["peer"], call["tag"], call["communicator"]) == (0, 1, 42, "MPI_COMM_WORLD")
    assert [row for row in report("run")["findings"][1:] if row["lost_ns"]] == []
    assert "Ranks 0-1 are in a deadlock" in errors() and "rank 1: sending to rank 0, tag 42" in errors()


@pytest.mark.parametrize("way, shown", [
    ("tags", "receiving from rank 1, tag 5"),
    ("communicators", "a communicator of 2 ranks from MPI_Comm_split at standstills.c"),
    ("finalize", "Rank 1 has reached MPI_Finalize"),
    ("parked-thread", "receiving from rank 0, tag 0")])
def test_the_timeout_ends_a_deadlock_and_keeps_the_profiles(work, way, shown):
    with job(way, options=["--hang-timeout=2"]) as process:
        assert process.wait() == 124
    document = report("run")
    assert document["deadlock"] == [0, 1] and shown in errors()
    assert [rank["data"] for rank in document["ranks"]] == ["complete"] * 2
    eventually(lambda: not processes_in(work))


def test_a_mutex_is_a_hang_and_the_stacks_come_without_a_summary_too(work):
    with job("mutex", options=["--hang-timeout=2", "--no-report"]) as process:
        assert process.wait() == 124
    assert "Rank 1 was waiting for a mutex or another thread, in" in errors()
    document = report("run")
    assert document["deadlock"] is None and kinds(document)[0] == "hang"
    assert document["findings"][0]["ranks"] == [1] and "lock_twice" in names(document["stacks"][0])


def test_polling_is_no_progress_and_no_proof(work):
    with job("polls", options=["--hang-timeout=2"]) as process:
        assert process.wait() == 124
    document = report("run")
    assert document["deadlock"] is None and kinds(document)[0] == "hang"


def test_a_standstill_in_polling_loops_says_why_it_is_not_proven(work):
    with job("polls") as process:
        await_ready(process)
        eventually(lambda: "polls in a loop" in str(stacks()["findings"]))
        process.send_signal(signal.SIGINT)
        process.wait()


@pytest.mark.parametrize("tool", ["sample", "none"])
def test_a_little_work_between_polls_is_progress(work, tool):
    with job("busy-polls", ranks=1, options=["--hang-timeout=1", f"--tool={tool}", "--no-report"]) as process:
        assert process.wait() == 0


def test_a_collective_write_names_the_rank_that_is_missing(work, monkeypatch):
    monkeypatch.setenv("OMPI_MCA_fcoll", "vulcan")  # by default, each of two ranks writes alone
    with job("mpi-io", options=["--hang-timeout=1"]) as process:
        assert process.wait() == 124
    document = report("run")
    assert (stack_of(document, 0)["call"], stack_of(document, 0)["waits_for"]) == ("MPI_File_write_all", [1])
    assert document["deadlock"] is None and "on a file of 2 ranks from MPI_File_open" in errors()


@pytest.mark.parametrize("option", ["--ranks=0", "--tool=none"])
def test_the_timeout_also_sees_ranks_without_a_profiler(work, option):
    with job("sends", options=["--hang-timeout=1", option]) as process:
        assert process.wait() == 124
    document = report("run")
    assert document["deadlock"] == [0, 1] and names(stack_of(document, 1))[0] == "send_first"
    assert not list(rank_folder("run", 1).glob("mpi.*"))


def test_under_exec_the_first_rank_ends_a_job_that_hangs(work):
    line = [MPIPROF, "exec", "--hang-timeout=1", "-o", "run", build(SOURCE, "-pthread")]
    with started("mpirun", "-np", 2, *line, "sends") as process:
        assert process.wait() == 124
    assert "rank 1: sending to rank 0, tag 42" in errors()
    eventually(lambda: not processes_in(work))
    assert report("run")["deadlock"] == [0, 1]


def test_under_exec_the_timeout_keeps_the_status_and_the_input(work):
    line = ["exec", "--hang-timeout=100", "-o", "run", "sh", "-c", "cat; exit 7"]
    assert mpiprof(*line, input="word", env={"PMI_RANK": 0}, status=7).stdout == "word"


def test_a_long_computation_is_no_hang(work, monkeypatch):
    def look():
        """The rank is sometimes seen inside one of its probes."""
        document = stacks_after(5, waiting=2)
        assert document["deadlock"] is None
        return stack_of(document, 2)["activity"] == "computing" and document

    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "0")  # else a busy machine leaves it next to no time
    with job("slow", ranks=3, options=["--hang-timeout=3"]) as process:
        await_ready(process)
        document = eventually(look)
        Path("go").touch()
        assert process.wait() == 0
    assert (document["deadlock"], document["findings"], document["awaited_ranks"]) == (None, [], [2])
    assert stack_of(document, 0)["waits_for"] == [2]
    odd = document["stacks"][0]
    assert odd["activity"] == "computing" and "compute_until_go" in names(odd)
    assert "deadlock" not in errors() and report("run")["stacks"] == []
    assert "have ended" in mpiprof("stacks", "run").stdout


def test_a_slow_file_is_no_hang(work):
    os.mkfifo("input")
    with job("file", options=["--hang-timeout=1"]) as process:
        await_ready(process)
        with open("input", "w"):
            document = stacks_after(4, waiting=1)
        assert process.wait() == 0
    assert document["findings"] == [] and document["stacks"][0]["file"] == str(work / "input")


def test_a_thread_that_could_still_send_prevents_the_proof(work):
    with job("sending-thread") as process:
        await_ready(process)
        document = stacks_after(3, waiting=2)
        Path("go").touch()
        assert process.wait() == 0
    assert document["deadlock"] is None and "deadlock" not in errors()


def test_a_stopped_rank_is_shown_as_it_was_before_the_launcher_woke_it(work):
    os.mkfifo("input")
    with job("file", options=["--hang-timeout=2"]) as process:
        (pid,) = await_ready(process)
        os.kill(pid, signal.SIGSTOP)
        assert process.wait() == 124
    assert "Rank 1 was stopped by a signal or a debugger" in errors()


def test_a_job_that_was_suspended_does_not_hang(work):
    os.mkfifo("input")
    with job("file", options=["--hang-timeout=2"]) as process:
        await_ready(process)
        suspended = processes_in(work)
        for number in (signal.SIGSTOP, signal.SIGCONT):
            for pid in suspended:
                if number == signal.SIGCONT or "mpiprof-rank" not in suspended[pid][0]:
                    os.kill(pid, number)
            time.sleep(5 if number == signal.SIGSTOP else 2)
        Path("input").write_text("")
        assert process.wait() == 0


def test_a_job_that_was_killed_outright_has_its_stacks(work):
    with job("sends") as process:
        await_ready(process)
        stacks_after(2, waiting=2)
        for pid in processes_in(work):
            os.kill(pid, signal.SIGSTOP)
        for pid in processes_in(work):
            os.kill(pid, signal.SIGKILL)
    assert not (rank_folder("run") / "end.txt").exists()
    assert report("run")["deadlock"] == [0, 1]
    assert "are not of the present" in mpiprof("stacks", "run").stdout


@pytest.mark.parametrize("option", ["--hang-timeout=0", "--tool=callgrind", "--no-mpi-timing"])
def test_a_timeout_that_could_not_work_is_refused(work, option):
    timeout = [] if "hang" in option else ["--hang-timeout=5"]
    assert "--hang-timeout" in mpiprof(*timeout, option, "true", status=2).stderr


def test_stacks_needs_a_run(work):
    assert "one run directory" in mpiprof("stacks", status=2).stderr
    assert "no-such-run" in mpiprof("stacks", "no-such-run", status=1).stderr
    assert "give a launcher" in mpiprof("stacks", "--launcher=node1", "run", status=2).stderr


@pytest.mark.cluster
@pytest.mark.parametrize("launcher", [*LAUNCHERS, "intelmpi"])
def test_the_login_node_sees_a_deadlock_on_other_hosts(cluster, work, launcher):  # noqa: F811
    if launcher == "intelmpi":
        line, env = ["mpirun", "-hosts", "node1,node2", "-ppn", 1, "-np", 2], peer_variables(launcher)
        program = build_for_peer(launcher, SOURCE)
    else:
        line, env = cluster.line(launcher), {}
        program = build(SOURCE, "-pthread", compiler=LAUNCHERS[launcher].compiler)
    command = [MPIPROF, "--hang-timeout=4", "-o", "run", *line, program, "sends"]
    with started(*cluster.words(*command, user="mpiuser", env=env)) as process:
        await_ready(process)
        live = stacks_after(1.5, waiting=2, run=lambda *words: cluster.mpiprof(*words, user="mpiuser"))
        assert process.wait() == 124
    for document in (live, report("run")):
        assert document["deadlock"] == [0, 1] and names(stack_of(document, 1))[:2] == ["send_first", "main"]
    assert "ranks 0-1 (node[1-2]): in MPI_Ssend" in errors()


@pytest.mark.cluster
@pytest.mark.parametrize("launcher", ["mpich", "srun"])
def test_a_launcher_fetches_the_stacks_of_other_hosts(cluster, work, launcher):  # noqa: F811
    run, line = cluster.private / f"stacks-{launcher}", cluster.line(launcher)
    program = build(SOURCE, "-pthread", compiler=LAUNCHERS[launcher].compiler)
    words = cluster.words(MPIPROF, "--no-report", "-o", run, *line, program, "sending-thread")
    with started(*words) as process:
        await_ready(process)
        assert "--launcher=" in cluster.mpiprof("stacks", run).stdout
        if launcher == "srun":
            number = cluster.run("squeue", "--noheader", "--states=running", "--format=%i").stdout.strip()
            line = ["srun", f"--jobid={number}"]
        document = stacks_after(1, waiting=2, run=lambda *words: cluster.mpiprof(
            *words[:-1], "--launcher=" + " ".join(line), run))
        # It is not let run to its end, since MPICH 4.0's MPI_Finalize can hang over TCP.
        assert process.poll() is None
        os.kill(mpiprof_process(work), signal.SIGTERM)
        process.wait()
    assert document["warnings"] == []
    assert (stack_of(document, 1)["waits_for"], names(stack_of(document, 1))[0]) == ([0], "receive_beside")
    kept = [rank["data"] for rank in report(cluster.path_on("head", run))["ranks"]]
    assert kept == ["complete"] * 2 or (launcher == "srun" and "missing" not in kept)  # srun kills everything


@pytest.mark.cluster
def test_the_timeout_reaches_hosts_without_the_run_directory(cluster, work):  # noqa: F811
    run = cluster.private / "timeout"
    program = build(SOURCE, "-pthread", compiler=LAUNCHERS["mpich"].compiler)
    line = [MPIPROF, "--hang-timeout=4", "-o", run, *cluster.line("mpich"), program, "sends"]
    with started(*cluster.words(*line)) as process:
        assert process.wait() == 124
    assert "Ranks 0-1 are in a deadlock" in errors()
