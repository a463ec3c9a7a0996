"""The right library on every host: first what the bare launcher loads, then what mpiprof does."""

from pathlib import Path

import pytest

from cluster import LAUNCHERS, cluster  # noqa: F401
from harness import build, run
from two_libraries import (SONAME, both_modes, caller, flat, libs, place, right, row, rows, rpath, runpath,
                           wrong)

pytestmark = pytest.mark.cluster
each_launcher = pytest.mark.parametrize("launcher", LAUNCHERS)


@pytest.fixture
def hosts(cluster):  # noqa: F811
    return cluster


def mpi_caller(launcher, tag):
    return caller(tag(wrong()), compiler=LAUNCHERS[launcher].need().compiler)


def answers(text):
    return [word.split(":")[1] for word in sorted(text.split()) if word[:2] in ("0:", "1:")]


def place_on(hosts, folder, files):
    """The path of a library that each host has its own copy of, or lacks."""
    for host, file in files.items():
        place(file, hosts.path_on(host, hosts.private / folder))
    return hosts.private / folder / SONAME


def line_that_drops_the_variable(hosts, launcher):
    """Open MPI needs no help for that. The others pass the environment on unless told otherwise."""
    return hosts.line(launcher) + {"mpich": ["-genvlist", "HOME"], "srun": ["--export=HOME"]}.get(launcher,
                                                                                                  [])


@each_launcher
def test_the_launching_shells_path_reaches_every_rank(work, hosts, launcher):
    line = [*line_that_drops_the_variable(hosts, launcher), mpi_caller(launcher, runpath)]
    shell = {"LD_LIBRARY_PATH": right().parent}
    assert answers(hosts.run(*line, env=shell).stdout) == ["wrong", "wrong"]
    for mode in ([], ["--no-audit"]):
        result = hosts.mpiprof("--tool=none", *mode, *line, env=shell)
        assert answers(result.stdout) == ["right", "right"]
        assert f"forwarding LD_LIBRARY_PATH made ranks 0-1 (node[1-2]) load {right()}" in flat(result.stderr)
        assert f"the same command would have loaded {wrong()}" in flat(result.stderr)


@each_launcher
def test_a_forced_library_beats_rpath_on_every_host(work, hosts, launcher):
    line = [*hosts.line(launcher), mpi_caller(launcher, rpath)]
    assert answers(hosts.run(*line, env={"LD_LIBRARY_PATH": right().parent}).stdout) == ["wrong", "wrong"]
    for mode in ([], ["--no-audit"]):
        listing = libs(*mode, "--lib", right(), *line, through=hosts.mpiprof)
        assert answers(listing["output"]) == ["right", "right"]
        assert [row(listing)[key] for key in ("found_by", "ranks", "hosts")] == ["forced", [0, 1],
                                                                                 ["node1", "node2"]]


@pytest.mark.parametrize("launcher, option", [
    ("openmpi4", ["-x", "LD_LIBRARY_PATH={}"]), ("openmpi5", ["-x", "LD_LIBRARY_PATH={}"]),
    ("mpich", ["-genv", "LD_LIBRARY_PATH", "{}"]), ("srun", ["--export=LD_LIBRARY_PATH={}"])])
def test_a_value_on_the_line_wins(work, hosts, launcher, option):
    line = [*hosts.line(launcher), *[word.format(wrong().parent) for word in option], caller()]
    assert hosts.mpiprof("--tool=none", *line,
                         env={"LD_LIBRARY_PATH": right().parent}).stdout == "wrong\n" * 2


def test_export_all_means_what_it_means_to_srun(work, hosts):
    line = [*hosts.line("srun"), f"--export=ALL,LD_LIBRARY_PATH={wrong().parent}", caller()]
    shell = {"LD_LIBRARY_PATH": right().parent}
    assert hosts.mpiprof("--tool=none", *line, env=shell).stdout == hosts.run(*line, env=shell).stdout


@both_modes
def test_no_forward_gives_the_plain_run_and_says_what_it_lost(work, hosts, mode):
    line = [*hosts.line("openmpi4", ["head", "node1"]), caller(runpath(wrong()))]
    result = hosts.mpiprof("--tool=none", "--no-forward", *mode, *line,
                           env={"LD_LIBRARY_PATH": right().parent})
    assert sorted(result.stdout.split()) == ["right", "wrong"]
    assert f"rank 1 (node1) loaded {wrong()}, rank 0 (head) loaded {right()}" in flat(result.stderr)
    assert "with --no-forward" in result.stderr


@both_modes
def test_preloads_and_variables_come_after_the_remote_shell(work, hosts, mode):
    line = [*hosts.line("openmpi4"), "sh", "-c", f'echo $TMPDIR $({caller(rpath(wrong()))})']
    shell = {"LD_PRELOAD": right()}
    assert hosts.run(*line, env=shell).stdout == "/run/scratch wrong\n" * 2
    result = hosts.mpiprof("--tool=none", *mode, "--env", "TMPDIR=/tmp", *line, env=shell)
    assert result.stdout == "/tmp right\n" * 2
    assert f"forwarding LD_PRELOAD made ranks 0-1 (node[1-2]) load {right()}" in flat(result.stderr)


@both_modes
def test_a_folder_that_one_host_lacks_is_named(work, hosts, mode):
    mine = place_on(hosts, "partly", {"head": right(), "node1": right()})
    line = [*hosts.line("mpich"), mpi_caller("mpich", runpath)]
    shell = {"LD_LIBRARY_PATH": mine.parent}
    assert answers(hosts.run(*line, env=shell).stdout) == ["right", "wrong"]
    listing = libs(*mode, "--check", "--no-run", *line, env=shell, through=hosts.mpiprof, status=3)
    assert answers(listing["output"]) == []
    assert [item["hosts"] for item in rows(listing)] == [["node1"], ["node2"]]
    (warning,) = listing["warnings"]
    assert f"rank 1 (node2) loaded {wrong()}, rank 0 (node1) loaded {mine}" in warning
    assert f"{mine.parent} does not exist on node2" in warning and f"--lib {mine}" in warning


@both_modes
def test_two_builds_at_one_path_are_told_apart(work, hosts, mode):
    mine = place_on(hosts, "stale", {"head": right(), "node1": right(), "node2": wrong()})
    listing = libs(*mode, *hosts.line("mpich"), caller(), env={"LD_LIBRARY_PATH": mine.parent},
                   through=hosts.mpiprof)
    assert len({item["build_id"] for item in rows(listing)}) == 2
    (warning,) = listing["warnings"]
    assert "the file at that path is another one on node2" in warning


@pytest.mark.parametrize("launcher, option, on_node2, complaint", [
    ("openmpi4", "--lib", None, "does not exist"), ("openmpi5", "--lib-dir", None, "does not exist"),
    ("mpich", "--lib", wrong, "is another build"), ("srun", "--lib", caller, "is a program")])
def test_no_rank_starts_where_one_host_has_the_wrong_forced_file(work, hosts, launcher, option, on_node2,
                                                                 complaint):
    mine = place_on(hosts, f"forced-{launcher}", {"head": right(), "node1": right()})
    if on_node2:
        place(on_node2(), hosts.path_on("node2", mine.parent)).rename(hosts.path_on("node2", mine))
    value = mine if option == "--lib" else mine.parent
    result = hosts.mpiprof("--tool=none", option, value, *hosts.line(launcher), "touch", work / "started",
                           status=125)
    assert f"{mine} {complaint}" in flat(result.stderr)
    assert "node2" in result.stderr and "node1" not in result.stderr
    assert not Path("started").exists()


@both_modes
def test_the_users_own_fftw_is_loaded_on_every_host(work, hosts, mode):
    program = build("loader/transform.c", "-lfftw3", "-ldl")
    system = Path(run("gcc", "-print-file-name=libfftw3.so.3").stdout.strip())
    mine = place(system, "lib64")
    line = [*hosts.line("openmpi4"), program]
    shell = {"LD_LIBRARY_PATH": mine.parent}
    assert str(mine) not in hosts.run(*line, env=shell).stdout
    listing = libs(*mode, "--symbol", "fftw_execute", *line, env=shell, through=hosts.mpiprof)
    assert listing["output"].split().count(str(mine)) == 2
    assert [(item["provider"], item["ranks"]) for item in listing["symbols"]] == [(str(mine), [0, 1])]
    assert "forwarding LD_LIBRARY_PATH made ranks 0-1" in listing["warnings"][0]
