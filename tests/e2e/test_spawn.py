"""The children of MPI_Comm_spawn: profiled, shown apart, and bound by --lib."""

import os
import shutil
import sys

import pytest
from cluster import cluster  # noqa: F401
from harness import ALL_TOOLS, MPIPROF, as_ordinary_user, build, function, mpiprof, report, run
from peers import peer
from running import UNITS
from two_libraries import flat, right, rpath, wrong


@pytest.fixture(autouse=True)
def over_loopback(request, monkeypatch):
    """Open MPI connects parents and children by TCP, even on one host."""
    if not request.node.get_closest_marker("cluster"):
        monkeypatch.setenv("OMPI_MCA_btl_tcp_if_include", "lo")


def spawner(*flags, compiler="mpicc"):
    return build("mpi_calls/spawn.c", wrong(), rpath(wrong()), *flags, compiler=compiler)


def parents(document):
    return [rank["spawned_by"] for rank in document["ranks"]]


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_children_are_profiled_apart_and_get_the_forced_library(work, tool):
    result = run(*as_ordinary_user(), MPIPROF, f"--tool={tool}", "--lib", right(), "-o", "run", "-np", 1,
                 spawner(), "single", env={"UNITS": UNITS[tool]})
    assert result.stdout == "right first a:b\n" * 2
    summary = flat(result.stderr)
    assert "1 rank and 2 spawned ranks" in summary and "Spawned ranks 1-2, by rank 0" in summary
    assert "times the mean" not in summary and "jobs of one rank" not in summary
    document = report("run")
    assert parents(document) == [None, 0, 0]
    assert [rank["data"] for rank in document["ranks"]] == ["complete"] * 3
    assert "child_work" not in [row["name"] for row in report("--ranks=0", "run")["functions"]]
    assert all(function(report(f"--ranks={rank}", "run"), "child_work")["self"] > 0 for rank in (1, 2))


def test_several_commands_from_a_root_that_is_not_rank_0(work):
    result = mpiprof("--lib", right(), "-o", "run", "-np", 2, spawner(), "multiple", env={"UNITS": 1})
    assert sorted(result.stdout.splitlines()) == ["right first a:b", "right second -"]
    assert parents(report("run")) == [None, None, 1, 1]


def test_a_command_without_a_folder_is_found_where_open_mpi_finds_it(work):
    shutil.copy(spawner(), "child")
    result = mpiprof("--lib", right(), "-o", "run", "-np", 1, spawner(), "child", env={"UNITS": 1})
    assert result.stdout == "right first a:b\n" * 2


def test_children_get_the_variables_of_mpiprof_exec(work):
    result = run("mpirun", "-np", 1, MPIPROF, "exec", "-o", "run", "--env=UNITS=1", spawner(), "single")
    assert result.stdout == "wrong first a:b\n" * 2
    assert parents(report("run")) == [None, 0, 0] and not list(work.rglob("env.key"))


def test_a_missing_command_gets_the_error_of_mpi(work):
    line = ["mpirun", "-np", 1, spawner(), "./nowhere"]
    alone, profiled = run(*line, status=None), mpiprof(*line, status=None)
    assert profiled.returncode == alone.returncode != 0
    assert "Executable: ./nowhere" in alone.stderr and "Executable: ./nowhere" in profiled.stderr


def test_without_a_launcher_the_children_are_part_of_their_parent(work):
    result = mpiprof("--lib", right(), "-o", "run", spawner(), "single", env={"UNITS": UNITS["perf"]})
    assert result.stdout == "right first a:b\n" * 2
    assert "include those of 2 spawned ranks" in flat(result.stderr)
    assert function(report("run"), "child_work")["self"] > 0


@pytest.mark.parametrize("mpi", ["openmpi5", "mpich5"])
def test_other_mpis(work, mpi):
    os.environ.update(MPICH_CC="gcc", OMPI_CC="gcc")
    prefix = peer(mpi)
    program = spawner(f"-Wl,-rpath,{prefix}/lib", compiler=prefix / "bin/mpicc")
    line = [prefix / "bin/mpiexec", "-n", 1, program, "multiple"]
    result = mpiprof("--lib", right(), "--env=UNITS=1", "-o", "run", *line)
    assert sorted(result.stdout.splitlines()) == ["right first a:b", "right second -"]
    assert parents(report("run")) == [None, 0, 0]


def test_the_workers_of_an_mpi4py_pool(work):
    (work / "pool.py").write_text("from mpi4py.futures import MPIPoolExecutor\n"
                                  "if __name__ == '__main__':\n"
                                  "    with MPIPoolExecutor(2) as pool:\n"
                                  "        print(sum(pool.map(abs, [-1, -2, -3])))\n")
    assert mpiprof("-o", "run", "-np", 1, sys.executable, "pool.py").stdout == "6\n"
    document = report("run")
    assert parents(document) == [None, 0, 0]
    assert all(rank["mpi_wall_ns"] > 0 for rank in document["ranks"])


def spawn_on_node2(cluster, *options, command="single", **run_options):  # noqa: F811
    line = ["mpirun.openmpi", "-H", "node1:1,node2:2", "-np", 1, "-x", "UNITS=1", "-x", "CHILD_HOST=node2"]
    return cluster.mpiprof(*options, *line, spawner(), command, **run_options)


@pytest.mark.cluster
def test_children_on_another_host(cluster, work):  # noqa: F811
    assert spawn_on_node2(cluster, "--lib", right(), "-o", "run").stdout == "right first a:b\n" * 2
    assert [rank["host"] for rank in report("run")["ranks"]] == ["node1", "node2", "node2"]


@pytest.mark.cluster
@pytest.mark.parametrize("obstacle", ["does not see the run directory", "does not have that program"])
def test_unreached_children_are_named_and_escape_from_lib(cluster, work, obstacle):  # noqa: F811
    shared = "program" in obstacle
    folder = work if shared else cluster.private
    command = cluster.private / "only-on-node2" if shared else "single"
    if shared:
        shutil.copy(spawner(), cluster.path_on("node2", command))
    result = spawn_on_node2(cluster, "-o", folder / "spawn-free", command=command)
    assert result.stdout == "wrong first a:b\n" * 2
    assert "ran without being profiled" in flat(result.stderr) and obstacle in flat(result.stderr)

    forcing = ["--lib", right(), "-o", folder / "spawn-forced"]
    result = spawn_on_node2(cluster, *forcing, command=command, status=125)
    assert "2 spawned ranks of" in result.stderr and "ran without the forced libraries" in flat(result.stderr)
