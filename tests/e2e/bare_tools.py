"""Records with the profilers alone, as users did before they had mpiprof, and takes ELF files apart."""

import ctypes.util
import re
import shutil
from pathlib import Path

import pytest

from harness import build, need, run


def record(tool, output, *command, options=()):
    """Runs `command` under one bare tool, and returns the profile's path."""
    if tool == "perf":
        need("perf")
        perf = run("perf", "record", "-e", "cpu-clock:u", "-F", "999", "--no-buildid-cache", "--no-bpf-event",
                   *options, "-o", output, *command, status=None)
        if perf.returncode != 0:
            pytest.skip(f"perf cannot record here: {perf.stderr}")
    elif tool == "callgrind":
        need("valgrind")
        run("valgrind", "--tool=callgrind", *options, f"--callgrind-out-file={output}", *command)
    else:
        profiler = ctypes.util.find_library("profiler") or pytest.skip("gperftools is not installed")
        run(*command, env={"LD_PRELOAD": profiler, "CPUPROFILE": output, "CPUPROFILE_FREQUENCY": 250,
                           "TCMALLOC_STACKTRACE_METHOD": "libunwind"})  # newer ones prefer frame pointers
    return Path(output)


def library(*flags):
    """A build of the fixture library, with debug information unless -g0 is among the flags."""
    return build("debuginfo/library.c", "-shared", "-fPIC", "-fno-toplevel-reorder",
                 "-Wl,-soname,libwork.so.1", *flags, compiler="gcc", name="libwork.so.1")


def program(folder, linked_with):
    """The fixture program in `folder`. It loads the libwork.so.1 beside it."""
    built = build("debuginfo/program.c", str(linked_with), "-Wl,-rpath,$ORIGIN", compiler="gcc")
    return place(built, folder / "program")


def place(source, target):
    """Copies a file, with its time, and makes the folders that lead to it."""
    target = Path(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)
    shutil.copy2(source, target)
    return target


def stripped(source, target, *options):
    run("objcopy", "--preserve-dates", "--strip-all", *options, place(source, target))
    return Path(target)


def debug_file(source, target):
    run("objcopy", "--only-keep-debug", place(source, target))
    return Path(target)


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def build_id_path(path):
    digits = build_id(path)
    return f".build-id/{digits[:2]}/{digits[2:]}"


def module(document, name):
    """The one module of a JSON report whose file name starts with `name`."""
    (row,) = [row for row in document["modules"] if Path(row["path"]).name.startswith(name)]
    return row
