"""--max-size holds for the tools that write logs."""

import pytest
from harness import build, mpiprof, need, report


def memory_errors(document):
    return len(document["memory_errors"])


def traced_rounds(document):
    return sum(call["calls"] for call in document["system_calls"][0]["calls"] if call["name"] == "getpgid")


@pytest.mark.parametrize("tool, program, count",
                         [("memcheck", "valgrind", memory_errors), ("strace", "strace", traced_rounds)])
def test_the_log_ends_and_the_program_runs_on(work, tool, program, count):
    need(program)
    command = [f"--tool={tool}", "--no-report", build("results/many_errors.c", "-O0", compiler="cc")]
    mpiprof("-o", "whole", *command)
    assert count(report("whole")) == 256
    assert mpiprof("--max-size=20K", "-o", "run", *command).stdout == "finished\n"
    document = report("run")
    assert document["ranks"][0]["data"] == "partial" and "--max-size" in str(document["warnings"])
    assert 0 < count(document) < 256
