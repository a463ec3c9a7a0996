"""Profiles of a program with a stripped library, and what mpiprof makes of the files offered for it.

A pytest plugin. PYTEST_DONT_REWRITE, since tests import it before they name it as one.
"""

import re
from types import SimpleNamespace

import pytest

from bare_tools import library, module, program, record, stripped
from harness import function, line_of, mpiprof, report

STEPS = {"sample": 20_000_000, "perf": 20_000_000, "pprof": 20_000_000, "callgrind": 100_000}


@pytest.fixture(scope="session")
def app_recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my app").resolve()
    installed = stripped(library(), folder / "libwork.so.1")
    command = program(folder, installed)
    profiles = {}

    def profile(tool):
        if tool not in profiles:
            options = ["--dump-instr=yes"] if tool == "callgrind" else []
            profiles[tool] = record(tool, folder / f"{tool}.out", command, STEPS[tool], options=options)
        return profiles[tool]

    return SimpleNamespace(folder=folder, library=installed, profile=profile)


@pytest.fixture
def app(app_recordings, work, monkeypatch):
    """A program that ran with a stripped library. Ask for a profile before replacing the library."""
    monkeypatch.setenv("HOME", str(work))
    stripped(library(), app_recordings.library)
    return app_recordings


def verdicts(*arguments, **options):
    """The trail of the library: {path: (accepted or refused, source, reason)}."""
    text = mpiprof("report", "--verbose", "--no-match", *arguments, **options).stdout
    trail = re.search(r"^/.*libwork\.so\.1( \(build-id \w+\))?\n((  (accepted|refused ) .*\n)+)", text, re.M)
    rows = re.findall(r"  (accepted|refused) +(.*) \(([^(]*)\): (.*)", trail[2])
    return {path: (verdict, source, reason) for verdict, path, source, reason in rows}


def assert_named(*arguments, verified=True, **options):
    document = report("--no-match", *arguments, **options)
    kernel = function(document, "hidden_kernel")
    assert kernel["line"] == line_of("debuginfo/library.c", "double hidden_kernel")
    assert kernel["named_by"] == "debuginfo" and kernel["self"] > module(document, "libwork")["self"] * 0.9
    assert module(document, "libwork")["verified"] is verified
    return document


def assert_refused(candidate, reason, *arguments):
    document = report("--no-match", *arguments)
    rejected = {row["path"]: row["reason"] for row in module(document, "libwork")["rejected"]}
    assert reason in rejected[str(candidate)]
    assert not {"hidden_kernel", "added_in_front"} & {row["name"] for row in document["functions"]}
    return "\n".join(document["warnings"])
