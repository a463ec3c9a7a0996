"""Jobs on several hosts, under each real launcher, with and without a shared file system."""

import hashlib
import shutil
import signal
import subprocess

import pytest

from cluster import LAUNCHERS, NODES, cluster  # noqa: F401
from counting import about, by_rank, regions, script
from harness import MPIPROF, PREFIX, build, function, report

pytestmark = pytest.mark.cluster

# Each rank leaves a file that is large enough for the launcher to mix the hosts' output.
LEAVE_A_FILE = 'cd "$MPIPROF_RANK_DIR" && head -c 3000000 /dev/urandom >noise && sha256sum <noise'


@pytest.fixture
def hosts(cluster, work):  # noqa: F811
    """The cluster, with nothing left in its hosts' private and temporary folders."""
    for host in ("head", *NODES):
        for left in (*cluster.path_on(host, cluster.private).iterdir(), *local_runs(cluster, [host])):
            shutil.rmtree(left) if left.is_dir() else left.unlink()
    return cluster


def local_runs(hosts, names=NODES):
    return [folder for host in names for folder in hosts.path_on(host, "/run/scratch").glob("mpiprof-*")]


def unshared_run(hosts):
    """A run directory that only the head sees: its path there, and for the test."""
    return hosts.private / "run", hosts.path_on("head", hosts.private / "run")


def arrived_checksums(run):
    return sorted(hashlib.sha256(file.read_bytes()).hexdigest() for file in run.glob("ranks/0/*/noise"))


def printed_checksums(output):
    return sorted(line.split()[-2] for line in output.splitlines())


def heavy_library(variant):
    return build("launch/heavy.c", "-shared", "-fPIC", f"-DVARIANT={variant}", "-Wl,-soname,libheavy.so",
                 compiler="gcc", name="libheavy.so")


def heavy_caller(hosts):
    """A program that looks for its library in the private folder."""
    return build("launch/caller.c", heavy_library(1), f"-Wl,-rpath,{hosts.private}", compiler="gcc")


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_one_build_profiles_under_every_launcher(hosts, launcher):
    program = build("launch/hello.c", compiler=LAUNCHERS[launcher].compiler)
    result = hosts.mpiprof("--tool=pprof", "--quiet", "-o", "run", *hosts.line(launcher), program,
                           user="mpiuser")
    assert sorted(result.stdout.splitlines()) == ["rank 0 of 2 on node1", "rank 1 of 2 on node2"]
    assert "of one rank each" not in result.stderr
    assert [(rank["host"], rank["data"]) for rank in report("--no-match", "run")["ranks"]] == [
        (host, "complete") for host in NODES]


def test_the_wrong_srun_interface_is_explained(hosts):
    program = build("launch/hello.c", compiler="mpicc.mpich")
    result = hosts.mpiprof("--tool=pprof", "--quiet", *hosts.line("srun"), "--mpi=none", program)
    assert "2 jobs of one rank each" in result.stderr and "--mpi=pmi2" in result.stderr


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_files_come_home_without_a_shared_folder(hosts, launcher):
    run, seen = unshared_run(hosts)
    label = "--tag-output" if launcher.startswith("openmpi") else "-l"
    result = hosts.mpiprof("--tool=none", "--quiet", "-o", run, *hosts.line(launcher), label,
                           "sh", "-c", LEAVE_A_FILE, user="mpiuser")
    assert len(arrived_checksums(seen)) == 2
    assert all(checksum in result.stdout for checksum in arrived_checksums(seen))
    assert not local_runs(hosts)


def test_repeated_counts_come_home_without_a_shared_folder(hosts):
    run, seen = unshared_run(hosts)
    hosts.mpiprof("--tool=stat", "--repeat=2", "--quiet", "-o", run, *hosts.line("openmpi4"), script(),
                  "+a", 1000, "-a", user="mpiuser")
    document = report(seen)
    assert document["repetitions"] == 2 and not local_runs(hosts)
    assert by_rank(regions(document)["a"], "page-faults") == [about(1000), about(2000)]


def launcher_in_front(work, hosts, rest):
    """Open MPI's line with a script in front, which decides what becomes of mpiprof-agent."""
    real, *options = hosts.line("openmpi4")
    front = work / "mpirun"
    front.write_text(f'#!/bin/bash\nreal={real}\n[[ $* == *mpiprof-agent* ]] || exec $real "$@"\n{rest}\n')
    front.chmod(0o755)
    return [front, *options]


def test_a_failed_gathering_keeps_the_files_and_can_be_repeated(hosts, work):
    run, seen = unshared_run(hosts)
    line = launcher_in_front(work, hosts, '[ -e mended ] && exec $real "$@"; echo no route to host; exit 1')
    result = hosts.mpiprof("--tool=none", "-o", run, *line, "sh", "-c", LEAVE_A_FILE)
    assert "no route to host" in result.stderr and f"mpiprof gather {run}" in result.stderr
    assert [local_run.name in result.stderr for local_run in local_runs(hosts)] == [True, True]

    hosts.mpiprof("gather", run, status=1)
    (work / "mended").touch()
    hosts.mpiprof("gather", run)
    assert arrived_checksums(seen) == printed_checksums(result.stdout)
    assert "gather" not in (seen / "run.txt").read_text().replace(str(work), "")
    assert not local_runs(hosts)


def test_a_garbled_transfer_is_noticed_and_repeated(hosts, work):
    run, seen = unshared_run(hosts)
    line = launcher_in_front(work, hosts, '[ -e garbled ] && exec $real "$@"; touch garbled\n'
                                          '$real "$@" 2>&1 | sed 3000d')
    result = hosts.mpiprof("--tool=none", "--quiet", "-o", run, *line, "sh", "-c", LEAVE_A_FILE)
    assert arrived_checksums(seen) == printed_checksums(result.stdout)
    assert not local_runs(hosts)


def test_a_full_disk_at_home_deletes_nothing_on_the_nodes(hosts, work):
    (work / "small").mkdir()
    hosts.run("mount", "-t", "tmpfs", "-o", "size=1m", "small", work / "small")
    result = hosts.mpiprof("--tool=none", "-o", "small/run", *hosts.line("mpich"), "sh", "-c", LEAVE_A_FILE)
    hosts.run("umount", work / "small")
    assert "No space left" in result.stderr and "node2:/run/scratch/mpiprof-" in result.stderr
    assert [len(arrived_checksums(local_run)) for local_run in local_runs(hosts)] == [1, 1]


def test_an_interrupted_job_still_comes_home(hosts):
    run, seen = unshared_run(hosts)
    words = hosts.words("sh", "-c", 'echo $$; exec "$@"', "-", MPIPROF, "--tool=pprof", "--quiet", "-o", run,
                        *hosts.line("openmpi4"), build("launch/count_signals.c", compiler="gcc"))
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as job:
        pid, *_ = [job.stdout.readline() for _ in range(3)]
        hosts.run("sh", "-c", f"kill -{signal.SIGTERM.value} {pid}")
        assert job.wait() > 0
    assert len(list(seen.glob("ranks/0/*/end.txt"))) == 2


def test_a_library_that_only_the_nodes_have_is_named(hosts):
    for host in NODES:
        shutil.copy(heavy_library(2), hosts.path_on(host, hosts.private))
    hosts.mpiprof("--tool=pprof", "--quiet", "-o", "run", *hosts.line("mpich"), heavy_caller(hosts))
    assert function(report("run"), "heavy_work")["file"].endswith("heavy.c")


@pytest.mark.parametrize("launcher, variant",
                         [("openmpi4", None), ("openmpi5", 2), ("mpich", 2), ("srun", None)])
def test_a_bad_forced_file_on_one_host_stops_all_before_they_begin(hosts, launcher, variant):
    for host, build_number in (("head", 1), ("node1", 1), ("node2", variant)):
        if build_number:
            shutil.copy(heavy_library(build_number), hosts.path_on(host, hosts.private))
    result = hosts.mpiprof("--tool=none", "--lib", hosts.private / "libheavy.so", *hosts.line(launcher),
                           heavy_caller(hosts), status=125)
    assert "node2: " in result.stderr and "node1" not in result.stderr
    assert result.stdout == ""


def test_mpiprof_in_another_place_on_the_nodes(hosts):
    for host, name in (("head", "here"), ("node1", "there"), ("node2", "there")):
        for part in ("bin", "lib"):
            shutil.copytree(PREFIX / part, hosts.path_on(host, hosts.private / name / part))
    command = [hosts.private / "here/bin/mpiprof", "--tool=none", "--quiet", "-o", "run"]
    line = [*hosts.line("openmpi4", ["head", *NODES]), "echo", "ran"]
    failed = hosts.run(*command[:-2], *line, status=125)
    assert f"not installed in {hosts.private}/here on node[1-2]" in failed.stderr
    assert hosts.run(*command, f"--remote-prefix={hosts.private}/there", *line).stdout == "ran\n" * 3


def test_a_program_that_a_node_lacks_is_named_with_the_host(hosts):
    result = hosts.mpiprof("--tool=none", *hosts.line("mpich", ["node2"]), hosts.private / "absent",
                           status=127)
    assert "rank 0 (node2): " in result.stderr
