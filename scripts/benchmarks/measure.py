"""Runs commands in turn, and takes the medians of what they use."""

import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Words = list[str]
SOURCE = Path(__file__).resolve().parents[2]


@dataclass
class Settings:
    mpiprof: str
    rounds: int


@dataclass
class Usage:
    cpu: float
    wall: float
    mebibytes: float
    output: str


def adopt_orphans() -> None:
    """perf report does not wait for its addr2line, whose CPU time would otherwise count for nobody."""
    set_child_subreaper = 36
    ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)


def cpu_time_of_children() -> float:
    """Waits for all of them."""
    seconds = 0.0
    try:
        while True:
            usage = os.wait4(-1, 0)[2]
            seconds += usage.ru_utime + usage.ru_stime
    except ChildProcessError:
        return seconds


def measure(command: Words, stdin: Path = Path(os.devnull)) -> Usage:
    """With mpiprof's cache folder empty. Through time, since a child inherits its parent's peak memory."""
    with tempfile.TemporaryDirectory() as scratch:
        output, errors, status = (Path(scratch, name) for name in ("output", "errors", "status"))
        with stdin.open() as source, output.open("w") as sink, errors.open("w") as error_sink:
            started = time.perf_counter()
            process = subprocess.Popen(["/usr/bin/time", "-q", "-f", "%M", "-o", status, *command],
                                       stdin=source, stdout=sink, stderr=error_sink,
                                       env={**os.environ, "XDG_CACHE_HOME": scratch})
            _, process.returncode, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - started
        if process.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read_text()}")
        return Usage(usage.ru_utime + usage.ru_stime + cpu_time_of_children(), wall,
                     int(status.read_text()) / 1024, output.read_text(errors="replace"))


def medians(runs: Sequence[Usage]) -> Usage:
    return Usage(statistics.median(run.cpu for run in runs), statistics.median(run.wall for run in runs),
                 statistics.median(run.mebibytes for run in runs), runs[0].output)


def alternate(commands: Sequence[Words], rounds: int, before_each: Callable[[], object] = lambda: None,
              stdin: Path = Path(os.devnull)) -> list[Usage]:
    """The medians for each command."""
    runs: list[list[Usage]] = [[] for _ in commands]
    for _ in range(rounds):
        for own, command in zip(runs, commands):
            before_each()
            own.append(measure(command, stdin))
    return [medians(own) for own in runs]


def print_table_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
