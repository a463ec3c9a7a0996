"""A process reaches mpiprof-rank from any namespace and sandbox, and never waits for its disk."""

import contextlib
import itertools
import os
import signal
from pathlib import Path

import pytest

from harness import MPIPROF, as_ordinary_user, build, function, report, run
from running import eventually, processes_in, rank_folder, started


def confined():
    return build("passing/confined.c", "-ldl", compiler="gcc")


def profile(*command, around=(), folder="run", tool="auto"):
    assert run(*around, MPIPROF, "exec", f"--tool={tool}", "-o", folder, *command).stdout == "done\n"
    return report("--top=0", folder)


def assert_loads_are_known(document):
    assert "libresolv.so.2" in [row["soname"] for row in document["libraries"]]


def assert_all_is_measured(document, folder="run"):
    assert_loads_are_known(document)
    assert document["ranks"][0]["data"] == "complete" and function(document, "work_in_child")
    # A process that has given up waiting leaves one of these.
    assert not [*rank_folder(folder).glob("unmeasured.*"), *rank_folder(folder).glob("process.own.*")]
    assert all(file.is_file() for file in rank_folder(folder).iterdir())


def assert_a_process_is_missing(document):
    assert_loads_are_known(document)
    assert document["ranks"][0]["data"] != "complete" and "could not reach" in str(document["warnings"])


def in_namespaces(*options):
    line = ["unshare", "--user", "--map-root-user", *options]
    if run(*as_ordinary_user(), *line, "true", status=None).returncode != 0:
        pytest.skip("cannot make a user namespace here")
    return line


@pytest.mark.parametrize("options", ["", "--net", "--net --ipc --pid --fork --mount-proc"])
def test_a_process_in_other_namespaces_is_measured(work, options):
    folder = "a-name-that-is-too-long-for-a-socket-" * 4 if "--pid" in options else "run"
    document = profile(*in_namespaces(*options.split()), confined(), around=as_ordinary_user(), folder=folder)
    assert_all_is_measured(document, folder)


@pytest.mark.parametrize("how", ["seccomp", "stopped-keeper", "stalled-disk"])
def test_nothing_is_lost_to_a_filter_or_a_stall(work, how):
    assert_all_is_measured(profile(confined(), how))


def test_pprof_does_not_wait_for_the_disk_either(work):
    assert_all_is_measured(profile(confined(), "stalled-disk", tool="pprof"))


def test_filters_from_before_an_exec_are_no_obstacle(work):
    without_sockets = [confined(), "without-sockets"]
    assert_all_is_measured(profile(*without_sockets, confined(), "seccomp", around=without_sockets))


def test_a_process_that_only_a_forbidden_socket_could_serve_stays_alive(work):
    assert_a_process_is_missing(profile(*in_namespaces(), confined(), "without-sockets", confined()))


def test_a_child_without_descriptors_makes_the_profile_partial(work):
    assert_a_process_is_missing(profile(confined(), "descriptors"))


def test_a_process_that_cannot_reach_its_rank_records_its_loads_itself(work):
    assert_a_process_is_missing(profile("env", "MPIPROF_KEEPER=1:2:3", confined()))


def test_sigkill_to_every_process_leaves_only_records(work):
    with started(MPIPROF, "exec", "-o", "run", "sleep", 60):
        eventually(lambda: list(rank_folder("run").glob("process.*")))
        processes = processes_in(work)
        for number, pid in itertools.product((signal.SIGSTOP, signal.SIGKILL), processes):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
    assert all(file.is_file() for file in rank_folder("run").iterdir())
    assert not list(Path("/dev/shm").glob("mpiprof*"))
