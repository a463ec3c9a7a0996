"""Jobs that a test talks to while they run, and the records that their ranks leave."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

from harness import MPIPROF

# Loop steps that give a few dozen samples, or a moment of callgrind's time.
UNITS = {"sample": 100_000_000, "perf": 100_000_000, "pprof": 100_000_000, "callgrind": 1_000_000}


def eventually(condition):
    """Waits for a true value, and returns it. The limit is against a hang, not a measure of speed."""
    deadline = time.monotonic() + 300
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def started(*command, env=None):
    """A running command whose standard output can be read. Standard error goes to stderr.txt."""
    with open("stderr.txt", "w") as errors, subprocess.Popen(
        [str(word) for word in command], env={**os.environ, **(env or {})}, text=True, start_new_session=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def await_ready(process):
    """Reads up to the program's line "ready ...", and returns the numbers on it."""
    for line in process.stdout:
        if line.startswith("ready"):
            return [int(word) for word in line.split()[1:]]
    raise AssertionError(f"the program never got ready:\n{Path('stderr.txt').read_text()}")


def process_fields(pid):
    """State, parent, group and so on."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()


def process_state(pid):
    """The letter that ps shows; None for a process that is gone."""
    try:
        state = process_fields(pid)[0]
    except OSError:
        return None
    return None if state == "Z" else state


def processes_in(folder):
    """The command lines of the other processes that work in `folder`, by pid."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int(process.name) != os.getpid() and os.readlink(process / "cwd") == str(folder):
                found[int(process.name)] = (process / "cmdline").read_text().split("\0")
    return found


def rank_folder(run, rank=0):
    return Path(run) / "ranks" / "0" / str(rank)


def rank_record(run, name, rank=0):
    """start.txt or end.txt as a dictionary. The fields of repeated keys are joined."""
    record = {}
    for line in (rank_folder(run, rank) / name).read_text().splitlines():
        key, _, fields = line.partition("\t")
        record[key] = f"{record[key]}\n{fields}" if key in record else fields
    return record


def mpiprof_process(work):
    """The first of mpiprof's processes; a cluster host starts it some way down."""
    own = {pid for pid, words in processes_in(work).items() if words[0] == str(MPIPROF)}
    (pid,) = [pid for pid in own if int(process_fields(pid)[1]) not in own]
    return pid
