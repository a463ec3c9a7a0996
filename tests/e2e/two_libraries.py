"""Two builds of libanswer.so.1, the right and the wrong one, and programs that tell which they got."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness import build, mpiprof

SONAME = "libanswer.so.1"
SHARED = ("-shared", "-fPIC")

# On an older glibc mpiprof does without the auditor by itself.
HAS_AUDITOR = [*map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split("."))] >= [2, 35]

both_modes = pytest.mark.parametrize("mode", [[], ["--no-audit"]], ids=["audit", "no-audit"])


def library(who, *flags, soname=SONAME):
    return build("loader/answer.c", *SHARED, f'-DWHO="{who}"', f"-Wl,-soname,{soname}", *flags,
                 compiler="gcc", name=soname)


def right():
    return library("right")


def wrong():
    return library("wrong", "-s")


def rpath(file):
    return f"-Wl,--disable-new-dtags,-rpath,{file.parent}"


def runpath(file):
    return f"-Wl,--enable-new-dtags,-rpath,{file.parent}"


def caller(*flags, compiler="gcc"):
    """Needs libanswer.so.1. Without a tag among `flags` the loader does not find it by itself."""
    with_mpi = [] if compiler == "gcc" else ["-DWITH_MPI"]
    return build("loader/caller.c", "-DASK=answer", *with_mpi, wrong(), *flags, compiler=compiler)


def middle(*flags):
    return build("loader/middle.c", *SHARED, "-Wl,-soname,libmiddle.so", wrong(), *flags,
                 compiler="gcc", name="libmiddle.so")


def indirect_caller(through, *flags):
    return build("loader/caller.c", "-DASK=ask", through, f"-Wl,-rpath-link,{wrong().parent}", *flags,
                 compiler="gcc")


def opener(*flags):
    return build("loader/opener.c", "-ldl", *flags, compiler="gcc")


def place(file, folder):
    Path(folder).mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(file, folder)).resolve()


def script(text, name="start.sh"):
    path = Path(name).resolve()
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def libs(*arguments, through=mpiprof, **options):
    """The JSON of `mpiprof libs`, with the program's output as "output"."""
    result = through("libs", "--format=json", *arguments, **options)
    return {**json.loads(result.stdout), "output": result.stderr}


def rows(document, soname=SONAME):
    return [row for row in document["libraries"] if row["soname"] == soname]


def row(document, soname=SONAME):
    (only,) = rows(document, soname)
    return only


def flat(text):
    """A message without the line breaks of its layout."""
    return " ".join(text.split())
