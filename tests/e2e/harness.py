"""Runs the built mpiprof and builds the programs of tests/fixtures."""

import functools
import hashlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
FIXTURES = SOURCE / "tests" / "fixtures"
BUILD = Path(os.environ.get("MPIPROF_BUILD", SOURCE / "build"))
TOOLS = ["perf", "pprof", "callgrind"]  # those with files of their own
ALL_TOOLS = ["sample", *TOOLS]
ORDINARY_UID = 47700

# Four ranks must start on two cores, and as root. mpiprof never sets these itself.
os.environ.update(
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_rmaps_base_oversubscribe="1",
    OMPI_MCA_hwloc_base_binding_policy="none",
    PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe",
    PRTE_MCA_hwloc_default_binding_policy="none",
    DEBUGINFOD_URLS="",
)


def _shared_folder(name):
    """A folder that an ordinary user can read, even where the checkout lies in root's home."""
    folder = Path(tempfile.gettempdir()) / f"mpiprof-tests-{os.getuid()}" / name
    folder.mkdir(parents=True, exist_ok=True)
    folder.parent.chmod(0o755)
    folder.chmod(0o755)
    return folder


def _installed_copy():
    """bin/ and lib/ of the build, in a place that every test user can reach."""
    if all(folder.stat().st_mode & 0o001 for folder in (BUILD, *BUILD.parents)):
        return BUILD
    prefix = _shared_folder(f"prefix-{os.getpid()}")
    for part in ("bin", "lib"):
        shutil.copytree(BUILD / part, prefix / part, dirs_exist_ok=True)
    return prefix


PREFIX = _installed_copy()
MPIPROF = PREFIX / "bin" / "mpiprof"


def need(*programs):
    """Skips the test, with the reason, unless all these programs are installed."""
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def as_ordinary_user():
    """The words to put in front of a command so that it runs without root."""
    if os.getuid() != 0:
        return []
    return ["unshare", f"--setuid={ORDINARY_UID}", f"--setgid={ORDINARY_UID}",
            "env", f"HOME={os.getcwd()}", "PATH=/usr/local/bin:/usr/bin:/bin"]


def run(*command, status=0, env=None, input=None, text=True, **options):
    """Runs a command and checks its exit status, unless `status` is None. `env` adds variables."""
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        stdin=subprocess.DEVNULL if input is None else subprocess.PIPE,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE, errors="replace" if text else None,
        start_new_session=True, **options,
    ) as process:
        try:
            out, err = process.communicate(input, timeout=900)  # against a hang; not a measure of speed
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert status in (None, process.returncode), f"{words} ended with {process.returncode}\n{out}\n{err}"
    return subprocess.CompletedProcess(words, process.returncode, out, err)


def mpiprof(*arguments, **options):
    return run(MPIPROF, *arguments, **options)


def report(*arguments, **options):
    """The JSON report of some inputs."""
    return json.loads(mpiprof("report", "--format=json", *arguments, **options).stdout)


def function(document, name):
    """The one row of a JSON report whose function has this name, with or without parameters."""
    rows = [row for row in document["functions"] if name in (row["name"], row["name"].split("(")[0])]
    assert len(rows) == 1, f"{name} among {[row['name'] for row in document['functions'][:15]]}"
    return rows[0]


@functools.cache
def build(source, *flags, compiler="mpicc", name=None):
    """Compiles a file of tests/fixtures with -O2 -g and `flags`. Tests share it: change only a copy."""
    need(compiler)
    path = FIXTURES / source
    inputs = [file.read_bytes() for file in (path, *sorted(FIXTURES.rglob("*.h")))]
    recipe = repr((str(path), inputs, flags, shutil.which(compiler), name))
    folder = _shared_folder(hashlib.sha256(recipe.encode()).hexdigest()[:16])
    output = folder / (name or path.stem)
    if not output.exists():
        draft = folder / f"draft-{os.getpid()}"
        run(compiler, "-O2", "-g", path, *flags, "-o", draft, cwd=folder)
        draft.rename(output)
    return output


def line_of(source, text):
    """The number of the one line of a fixture that holds `text`."""
    lines = (FIXTURES / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number
