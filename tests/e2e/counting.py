"""The programs of tests/fixtures/counters, and the figures of a report on them."""

import functools
import shutil

import pytest

from harness import BUILD, MPIPROF, PREFIX, as_ordinary_user, build, report, run

INCLUDE = f"-I{BUILD / 'include'}"


def script():
    """Not position-independent: a weak symbol would be of no use to it."""
    return build("counters/script.c", INCLUDE, "-pthread", "-fno-pie", "-no-pie", compiler="gcc")


def record(*words, **options):
    """Runs mpiprof as an ordinary user into the folder "run", and returns its summary and its JSON report."""
    summary = run(*as_ordinary_user(), MPIPROF, "-o", "run", *words, **options).stderr
    return " ".join(summary.split()), report("run")


def figure(scope, name):
    """A counter or a ratio, of a whole report or of a region."""
    (row,) = [row for row in scope["counters"] + scope["ratios"] if row["name"] == name]
    return row


def by_rank(scope, name):
    return [rank["value"] for rank in figure(scope, name)["ranks"]]


def regions(document):
    return {"/".join(region["path"]): region for region in document["regions"]}


def faults(scope):
    return figure(scope, "page-faults")["total"]


def about(count):
    """A process, a thread and a region's first use have a few page faults of their own."""
    return pytest.approx(count, abs=30)


@functools.cache
def has_hardware_counters():
    if not shutil.which("perf"):
        return False
    result = run("perf", "stat", "-e", "cycles", "true", status=None)
    return result.returncode == 0 and "<not " not in result.stderr


def need_libpfm():
    if not (PREFIX / "lib" / "mpiprof" / "libmpiprof-pfm.so").exists():
        pytest.skip("mpiprof was built without libpfm4")
