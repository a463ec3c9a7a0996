"""The crash recorder must not change how a program lives or dies."""

import resource
import signal

import pytest

from harness import PREFIX, build, need, run

RECORDER = PREFIX / "lib" / "mpiprof" / "libmpiprof-runtime.so"
SIGNALS = {"segv": signal.SIGSEGV, "bus": signal.SIGBUS, "abort": signal.SIGABRT, "call": signal.SIGSEGV,
           "raise": signal.SIGSEGV, "recursion": signal.SIGSEGV, "thread": signal.SIGSEGV,
           "frame": signal.SIGSEGV, "smash": signal.SIGSEGV, "ill": signal.SIGILL}


def limits(core=0):
    resource.setrlimit(resource.RLIMIT_STACK, (1 << 20, 1 << 20))
    resource.setrlimit(resource.RLIMIT_CORE, (core, core))


def compare(folder, *arguments):
    """Runs the program with and without the recorder. Returns the first lines of its crash records."""
    program = build("crashes/alone.c", "-pthread", compiler="gcc")
    plain = run(program, *arguments, status=None, preexec_fn=limits)
    watched = run(program, *arguments, status=plain.returncode, preexec_fn=limits,
                  env={"LD_PRELOAD": RECORDER, "MPIPROF_RANK_DIR": folder})
    assert (watched.stdout, watched.stderr) == (plain.stdout, plain.stderr)
    return [record.read_text().splitlines()[0].split("\t") for record in folder.glob("crash.*.txt")]


@pytest.mark.parametrize("handler", [None, "backtrace", "once", "aborts", "exits", "own-stack"])
@pytest.mark.parametrize("death", SIGNALS)
def test_the_program_dies_as_it_would_alone(tmp_path, death, handler):
    records = compare(tmp_path, death, *([handler] if handler else []))
    if (death, handler) == ("raise", "once"):
        assert records == []
        return
    ((kind, number, code),) = records
    assert (kind, int(number)) == ("signal", SIGNALS[death])
    assert (int(code) > 0) == (death not in ("abort", "raise")), "the fault counts, not its echo"


@pytest.mark.parametrize("death, handler", [("segv", "recovers"), ("abort", "recovers"), ("ill", "recovers"),
                                            ("raise", "returns"), ("raise", "ignores"), ("nothing", "exits")])
def test_a_signal_that_is_survived_is_no_crash(tmp_path, death, handler):
    assert compare(tmp_path, death, handler) == []


def test_a_handler_has_as_much_stack_as_it_would_alone(tmp_path):
    ((_, number, _),) = compare(tmp_path, "segv", "large-frame")
    assert int(number) == signal.SIGSEGV


def test_abort_kills_although_its_handler_returns(tmp_path):
    ((_, number, _),) = compare(tmp_path, "abort", "returns")
    assert int(number) == signal.SIGABRT


def test_a_record_that_cannot_be_written_changes_nothing(tmp_path):
    assert compare(tmp_path / "missing", "segv") == []


@pytest.mark.parametrize("death", ["segv", "abort"])
def test_the_core_dump_shows_the_original_fault(tmp_path, death):
    need("gdb")
    program = build("crashes/alone.c", "-pthread", compiler="gcc")
    allowed = resource.getrlimit(resource.RLIMIT_CORE)[1]
    run(program, death, status=-SIGNALS[death], cwd=tmp_path, preexec_fn=lambda: limits(allowed),
        env={"LD_PRELOAD": RECORDER, "MPIPROF_RANK_DIR": tmp_path})
    cores = list(tmp_path.glob("core*"))
    if not cores:
        pytest.skip("this machine writes no core files into the working directory")
    stack = run("gdb", "-batch", "-ex", "bt", program, cores[0]).stdout
    assert "step" in stack and "signal handler called" not in stack
