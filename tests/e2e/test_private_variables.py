"""The values of --env reach the ranks, but show in no arguments and not in the run directory."""

import base64
import contextlib
import re
import struct
import uuid
from pathlib import Path

import pytest

from cluster import HYDRA_PEERS, LAUNCHERS, cluster, peer_variables  # noqa: F401
from harness import MPIPROF, build, mpiprof, need, run
from running import eventually, started
from two_libraries import right

# Each rank tells its variables, and then stays until the test has looked at all processes.
PROGRAM = ["sh", "-c",
           'echo "$TOKEN $(env | grep -c ^[A-Z_]*MPIPROF_KEY=)"; until [ -e seen ]; do sleep 0.1; done']


def readings(data):
    """The bytes themselves, and what each plan among them decodes to."""
    plans = re.findall(rb"plan-[0-9.]+_([\w-]+)", data)
    return [data, *(base64.urlsafe_b64decode(plan + b"==") for plan in plans)]


def contents(files):
    found = {}
    for file in files:
        with contextlib.suppress(OSError):
            found[file] = file.read_bytes()
    return found


def assert_absent(secret, files):
    assert files
    for name, data in files.items():
        assert not any(secret.encode() in reading for reading in readings(data)), f"{name}: {data[:300]}"


def check_job(words, secret, folder, env=None):
    """Runs a job of two ranks. /proc shows the processes of the cluster's hosts too."""
    with started(*words, *PROGRAM, env=env) as job:
        told = [job.stdout.readline() for _ in range(2)]
        assert told == [f"{secret} 0\n"] * 2, Path("stderr.txt").read_text()
        arguments = contents(Path("/proc").glob("[0-9]*/cmdline"))
        keys = contents(folder.glob("env.key"))
        Path("seen").touch()
        assert job.wait() == 0
    assert_absent(secret, arguments)
    for key in keys.values():
        assert_absent(key.split()[1].decode(), arguments)
    assert_absent(secret, contents(folder.rglob("*")))
    assert not (folder / "env.key").exists()
    assert secret not in Path("stderr.txt").read_text()


@pytest.fixture
def secret():
    """No other process on the machine can have it by chance."""
    return f"licence-{uuid.uuid4()}"


@pytest.mark.parametrize("way", ["name", "value", "joined value", "exec"])
def test_on_one_host(work, secret, way):
    line = [LAUNCHERS["mpich"].need().program, "-n", 2]
    record = ["--tool=none", "-o", "run"]
    words = {"name": [MPIPROF, *record, "--verbose", "--env", "TOKEN", *line],
             "value": [MPIPROF, *record, "--env", f"TOKEN={secret}", *line],
             "joined value": [MPIPROF, *record, f"--env=TOKEN={secret}", *line],
             "exec": [*line, MPIPROF, "exec", *record, "--env", "TOKEN"]}[way]
    check_job(words, secret, work / "run", env={} if "value" in way else {"TOKEN": secret})


@pytest.mark.cluster
@pytest.mark.parametrize("launcher, options", [
    ("openmpi4", []), ("openmpi4", ["--mca", "mca_base_env_list", "A=1"]), ("openmpi5", []),
    ("mpich", []), ("mpich", ["-genvnone"]), ("mpich", ["-genvlist", "PATH", "-envlist", "PATH"]),
    ("srun", []), ("srun", ["--export=NONE"]),
    ("intelmpi", []), ("intelmpi", ["-genvnone"]), ("mvapich", []), ("mpich5", ["-envnone"]),
], ids=lambda value: value if isinstance(value, str) else " ".join(value))
def test_without_a_shared_file_system(cluster, work, secret, launcher, options):  # noqa: F811
    is_peer = launcher in HYDRA_PEERS
    line = ["mpirun", "-hosts", "node1,node2", "-ppn", 1, "-n", 2] if is_peer else cluster.line(launcher)
    folder = cluster.private / work.name
    words = cluster.words(MPIPROF, "--tool=none", "--quiet", "-o", folder, "--env", "TOKEN", *line, *options,
                          user="mpiuser", env=peer_variables(launcher) if is_peer else {})
    check_job(words, secret, cluster.path_on("head", folder), env={"TOKEN": secret})


@pytest.mark.cluster
def test_a_launcher_that_passes_nothing_on_needs_a_shared_folder(cluster, work):  # noqa: F811
    def attempt(folder, status):
        return cluster.mpiprof("--tool=none", "--quiet", "-o", folder, "--env", "A=1", *cluster.line("mpich"),
                               "printenv", "A", env={"HYDRA_ENV": "none"}, status=status)

    assert attempt("run", 0).stdout == "1\n1\n"
    errors = attempt(cluster.private / work.name, 125).stderr
    assert errors.count("the values of --env did not reach") == 1 and "-o DIR" in errors


def test_the_check_of_forced_libraries_carries_no_value(work, secret):
    result = mpiprof("--tool=none", "--verbose", "--lib", right(), "--env", "TOKEN",
                     LAUNCHERS["mpich"].need().program, "-hosts", "localhost", "-n", 1, "true",
                     env={"TOKEN": secret})
    assert "checking the forced libraries" in result.stderr
    assert_absent(secret, {"the lines that ran": result.stderr.encode()})


def perf_records(data):
    """The data section of a perf.data, with its compressed records unpacked."""
    offset, size = struct.unpack_from("<QQ", data, 40)
    plain, packed = data[offset:offset + size], b""
    position = 0
    while position < size:
        kind, _, length = struct.unpack_from("<IHH", plain, position)
        packed += plain[position + 8:position + length] if kind == 81 else b""
        position += length
    return plain + run("zstd", "-dc", input=packed, text=False, status=None).stdout


def test_perfs_copies_of_the_stack_hold_no_value(work, secret):
    need("perf", "zstd", "setarch")
    # A random stack may have an untouched page below the environment, at which every copy ends.
    run("setarch", "--addr-no-randomize", MPIPROF, "--tool=perf", "--quiet", "-o", "run", "--env", "TOKEN",
        "-np", 1, build("shares/shares.c"), 10_000_000, env={"TOKEN": secret})
    records = perf_records((work / "run/ranks/0/0/perf.data").read_bytes())
    assert b"MPIPROF_PADDING=" in records, "some copies reach the environment"
    assert_absent(secret, {"perf.data": records})


def test_a_killed_mpiprof_leaves_no_value(work, secret):
    words = [MPIPROF, "--tool=none", "-o", "run", "--env", "TOKEN", *PROGRAM]
    with started(*words, env={"TOKEN": secret}) as job:
        assert job.stdout.readline() == f"{secret} 0\n"
        job.kill()
        eventually(lambda: list(work.glob("run/ranks/*/*/end.txt")))
    assert_absent(secret, contents(work.glob("run/**/*")))


def test_the_line_of_a_dry_run_brings_the_values(work):
    line = mpiprof("--dry-run", "--tool=none", "--env=TOKEN=secret", "-np", 1, "printenv", "TOKEN").stdout
    assert run("sh", "-c", line).stdout == "secret\n"
