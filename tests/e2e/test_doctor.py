"""mpiprof doctor, on this host and on the cluster."""

import json

import pytest

from cluster import LAUNCHERS, cluster  # noqa: F401
from harness import MPIPROF, as_ordinary_user, build, mpiprof, need, run

QUICK = ["doctor", "--format=json", "--tool=pprof"]


def check(result, name):
    (found,) = [check for check in json.loads(result.stdout)["checks"] if check["name"] == name]
    return found


def test_a_healthy_host_passes_and_nothing_is_left(work):
    need("mpirun", "valgrind")
    text = run(*as_ordinary_user(), MPIPROF, "doctor", build("launch/hello.c"), env={"TMPDIR": work}).stdout
    rows = [line.split()[:2] for line in text.splitlines()]
    for name in ("launcher", "mpiprof", "program", "output", "sample", "pprof", "callgrind"):
        assert ["ok", name] in rows
    assert "rank 0" not in text and "Ready to profile" in text
    assert not list(work.glob("mpiprof*"))


def test_a_program_of_another_mpi_fails(work):
    program = build("launch/hello.c", compiler="mpicc.mpich")
    found = check(mpiprof(*QUICK, LAUNCHERS["openmpi4"].need().program, program, status=3), "program")
    assert found["status"] == "failed" and "mpiexec.mpich" in found["fix"]


def test_without_a_launcher_this_host_is_still_examined(work):
    result = run(*as_ordinary_user(), "prlimit", "--memlock=65536", MPIPROF, *QUICK, "-o", "/usr/run",
                 "/absent/mpirun", status=3)
    assert check(result, "launcher")["status"] == "failed"
    assert check(result, "output folder")["status"] == "failed"
    assert check(result, "locked memory")["status"] == "warning"
    assert check(result, "pprof")["status"] == "ok"


def test_a_launcher_that_dies_is_traced_to_its_function(work):
    launcher = build("launch/trapping_launcher.c", compiler="gcc", name="mpirun")
    assert "mpiprof doctor" in mpiprof(launcher, "-np", 2, "true", status=125).stderr
    found = check(mpiprof(*QUICK, launcher, status=3), "launcher")
    assert "read_timer_frequency" in found["finding"] + found["cause"]


@pytest.mark.cluster
@pytest.mark.parametrize("launcher", ["openmpi4", "srun"])
def test_every_host_is_examined(cluster, work, launcher):  # noqa: F811
    program = build("launch/hello.c", compiler=LAUNCHERS[launcher].compiler)
    result = cluster.mpiprof(*QUICK, "-o", cluster.private, *cluster.line(launcher), program,
                             user="mpiuser", env={"LD_LIBRARY_PATH": work})
    assert check(result, "program")["hosts"] == ["node1", "node2"]
    assert check(result, "output folder")["status"] == "warning"
    variable = check(result, "LD_LIBRARY_PATH")
    assert ("/opt/site/lib" in variable["finding"]) == (launcher != "srun"), "srun starts no remote shell"
