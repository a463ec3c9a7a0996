"""Each process is recorded as the rank that its own launcher gave it, whatever else it inherits."""

import json
from pathlib import Path

import pytest

from cluster import HYDRA_PEERS, LAUNCHERS, build_for_peer, cluster, peer_variables  # noqa: F401
from harness import MPIPROF, as_ordinary_user, build, mpiprof, need, report, run
from peers import peer
from running import rank_record

RECORD = ["--tool=none", "--quiet", "-o", "run"]
INHERITED = dict.fromkeys(["PMIX_RANK", "PMI_RANK", "PMI_ID", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"], 0)
ALLOCATION = ["salloc", "--quiet", "-N", 2, "-n", 4]


def assert_ranks(count, variable):
    folders = sorted(int(path.parent.name) for path in Path("run").glob("ranks/*/*/end.txt"))
    assert folders == list(range(count)) and not list(Path("run").glob("ranks/*/*/duplicate.*"))
    for rank in folders:
        start = rank_record("run", "start.txt", rank)
        assert (start["rank_variable"], start["size"]) == (variable, str(count))


def doctor_check(result, name):
    (found,) = [check for check in json.loads(result.stdout)["checks"] if check["name"] == name]
    return found


@pytest.mark.parametrize("way", ["in front", "exec", "exec in a script"])
@pytest.mark.parametrize("name, variable", [("mpich", "PMI_RANK"), ("openmpi4", "OMPI_COMM_WORLD_RANK"),
                                            ("openmpi5", "OMPI_COMM_WORLD_RANK")])
def test_inherited_variables_give_no_rank(work, name, variable, way):
    line = [LAUNCHERS[name].need().program, "-n", 2]
    words = {"in front": [MPIPROF, *RECORD, *line],
             "exec": [*line, MPIPROF, "exec", *RECORD],
             "exec in a script": [*line, "sh", "-c", '"$@"; exit $?', "sh", MPIPROF, "exec", *RECORD]}[way]
    run(*as_ordinary_user(), *words, "true", env=INHERITED)
    assert_ranks(2, variable)


@pytest.mark.parametrize("way", ["in front", "exec"])
def test_a_launcher_that_mpiprof_does_not_know(work, way):
    line = [peer("mpich5") / "bin" / "mpiexec.gforker", "-n", 2]
    words = [MPIPROF, *RECORD, *line] if way == "in front" else [*line, MPIPROF, "exec", *RECORD]
    run(*words, "true", env=INHERITED)
    assert_ranks(2, "PMI_RANK")


def test_hydra_inside_open_mpi(work):
    inner = [LAUNCHERS["mpich"].need().program, "-n", 3, MPIPROF, "exec", *RECORD, "true"]
    run(LAUNCHERS["openmpi4"].need().program, "-n", 1, *inner)
    assert_ranks(3, "PMI_RANK")


def test_doctor_sees_a_clash(work):
    line = ["doctor", "--format=json", "--tool=pprof", LAUNCHERS["mpich"].need().program, "-n", 2]
    assert doctor_check(mpiprof(*line), "rank numbers")["status"] == "ok"
    found = doctor_check(mpiprof(*line, env={"PMIX_RANK": 0}), "rank numbers")
    assert found["status"] == "warning"
    assert "from PMI_RANK" in found["finding"] and "PMIX_RANK" in found["fix"]


def test_doctor_fails_where_processes_share_a_rank(work):
    (work / "mpiexec").write_text('#!/bin/sh\n[ "$1" = -n ] || exit\nshift 2\n"$@"\n"$@"\n')
    (work / "mpiexec").chmod(0o755)
    result = mpiprof("doctor", "--format=json", "--tool=pprof", work / "mpiexec", "-n", 2, status=3)
    assert "2 processes would be recorded as 1 rank" in doctor_check(result, "rank numbers")["finding"]


def test_exec_with_equal_pids(work):
    """Each rank is process 1 of a namespace, and is held at the rename until all have written run.txt."""
    need("unshare", "strace")
    alone = ["unshare", "--user", "--map-current-user", "--pid", "--fork", "--mount-proc"]
    slowed = ["strace", "-o", "/dev/null", "-e", "inject=/^rename:delay_enter=1s"]
    run(LAUNCHERS["mpich"].need().program, "-n", 3, *alone, *slowed, MPIPROF, "exec", *RECORD, "true")
    assert_ranks(3, "PMI_RANK")
    assert not list(work.glob("run/*draft*"))


@pytest.mark.cluster
@pytest.mark.parametrize("name", HYDRA_PEERS)
def test_hydra_in_a_slurm_job_with_pmix_by_default(cluster, work, name):  # noqa: F811
    variables = {**peer_variables(name), **cluster.slurm_with_default("pmix")}
    line = ["mpirun", "-ppn", 2, "-n", 4, build_for_peer(name, "launch/hello.c")]
    result = cluster.run(*ALLOCATION, MPIPROF, "--tool=pprof", "--quiet", "-o", "run", *line,
                         user="mpiuser", env=variables)
    assert sorted(result.stdout.splitlines()) == [f"rank {n} of 4 on node{n // 2 + 1}" for n in range(4)]
    assert_ranks(4, "PMI_RANK")
    assert [rank_record("run", "start.txt", n)["host"] for n in range(4)] == ["node1"] * 2 + ["node2"] * 2
    assert "jobs of one rank" not in str(report("--no-match", "run")["warnings"])


@pytest.mark.cluster
def test_exec_and_doctor_in_such_a_job(cluster, work):  # noqa: F811
    options = {"user": "mpiuser", "env": {**peer_variables("intelmpi"), **cluster.slurm_with_default("pmix")}}
    line = ["mpirun", "-ppn", 2, "-n", 4]
    cluster.run(*ALLOCATION, *line, MPIPROF, "exec", *RECORD, "true", **options)
    assert_ranks(4, "PMI_RANK")
    result = cluster.run(*ALLOCATION, MPIPROF, "doctor", "--format=json", "--tool=pprof", *line, **options)
    assert "PMIX_RANK" in doctor_check(result, "rank numbers")["finding"]
    assert "2 hosts" in doctor_check(result, "launcher")["finding"]


@pytest.mark.cluster
@pytest.mark.parametrize("way", ["in front", "exec"])
def test_srun_with_inherited_variables(cluster, work, way):  # noqa: F811
    line = cluster.line("srun")
    words = [MPIPROF, *RECORD, *line] if way == "in front" else [*line, MPIPROF, "exec", *RECORD]
    cluster.run(*words, "true", user="mpiuser", env=INHERITED)
    assert_ranks(2, "SLURM_PROCID")


@pytest.mark.cluster
@pytest.mark.parametrize("name, connects", [("intelmpi", True), ("mvapich", False)])
def test_only_an_mpi_without_pmix_is_said_to_run_alone(cluster, work, name, connects):  # noqa: F811
    cluster.start_slurm()
    variables = peer_variables(name)
    line = ["srun", "--mpi=pmix", "-N", 2, "--tasks-per-node", 1, build_for_peer(name, "launch/hello.c")]
    result = cluster.mpiprof(*RECORD, *line, env=variables)
    assert result.stdout.count(" of 2 " if connects else " of 1 ") == 2
    assert ("jobs of one rank" in result.stderr) != connects
    examined = cluster.mpiprof("doctor", "--format=json", "--tool=pprof", *line, env=variables, status=None)
    assert doctor_check(examined, "program")["status"] == ("ok" if connects else "failed")


@pytest.mark.cluster
def test_an_outer_launchers_pmix_connects_no_ranks(cluster, work):  # noqa: F811
    line = [LAUNCHERS["mpich"].need().program, "-n", 2, build("launch/hello.c", compiler="mpicc.openmpi")]
    result = cluster.mpiprof("doctor", "--format=json", "--tool=pprof", *line, env={"PMIX_RANK": 0}, status=3)
    assert "cannot connect to this launcher" in doctor_check(result, "program")["finding"]
