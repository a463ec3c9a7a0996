"""The stacks of the sampler and of blocked threads, on both architectures, and the torture test."""

import platform

import pytest

from aarch64 import under_qemu
from harness import MPIPROF, SOURCE, build, mpiprof, need, run

PROGRAM = "unwind/sampled_stacks.c"
CUT = "[cut stacks]"


def stacks_in(function, *options):
    """The stacks of the run that hold that function, as far as it, outermost frame first."""
    lines = mpiprof("report", "--format=folded", "--no-match", *options, "run").stdout.splitlines()
    stacks = (line.rsplit(" ", 1)[0].split(";") for line in lines)
    return [stack[:stack.index(function) + 1] for stack in stacks if function in stack]


def sampled_stacks(machine, kind):
    emulator = [] if machine == platform.machine() else under_qemu()
    program = build(PROGRAM, "-ldl", compiler="aarch64-linux-gnu-gcc" if emulator else "gcc")
    mpiprof("--tool=sample", "--no-report", "-o", "run", *emulator, program, kind)
    return stacks_in("burn")


@pytest.mark.parametrize("machine", sorted({platform.machine(), "aarch64"}))
@pytest.mark.parametrize("kind, callers", [
    ("large_frame", ["main", "below_array"]), ("coroutine", ["in_coroutine"]),
    ("handler", ["main", "in_handler"]), ("own_fault_handler", ["main"])])
def test_samples_have_whole_stacks(work, machine, kind, callers):
    stacks = sampled_stacks(machine, kind)
    assert stacks and CUT not in [stack[0] for stack in stacks]
    assert all([name for name in stack if name in callers] == callers for stack in stacks)


def test_each_deep_recursion_keeps_its_own_outer_end(work):
    stacks = [stack for stack in sampled_stacks(platform.machine(), "recursion") if stack[0] != CUT]
    assert {stack[stack.index("main") + 1] for stack in stacks} == {"first_recursion", "second_recursion"}
    assert all("[calls left out]" in stack for stack in stacks)


@pytest.mark.parametrize("tool, flags", [("sample", ["-ldl"]), ("perf", ["-static", "-DSTATIC"])])
def test_a_blocked_thread_has_its_whole_stack(work, tool, flags):
    need(*["perf"] * (tool == "perf"))
    mpiprof(f"--tool={tool}", "--no-report", "-o", "run", build(PROGRAM, *flags, compiler="gcc"), "blocked")
    stacks = [stack for stack in stacks_in("nap", "--metric=wall-time") if stack[0] != CUT]
    assert {(stack[0], *stack[-3:]) for stack in stacks} == {("_start", "main", "below_array", "nap")}


@pytest.mark.parametrize("tool", ["sample", "pprof"])
def test_a_short_torture(work, tool):
    result = run(SOURCE / "scripts/torture", "--seconds=2", f"--tool={tool}", f"--mpiprof={MPIPROF}")
    assert "the same results" in result.stdout
