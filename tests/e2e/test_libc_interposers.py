"""A call to libc reaches the definition that it would have reached, and no new symbol appears."""

import collections
import re

import pytest

from harness import PREFIX, build, function, mpiprof, need, report, run
from two_libraries import SHARED, SONAME, both_modes, middle, runpath, wrong

FUNCTIONS = ["execv", "execvp", "execve", "execvpe", "fexecve", "execl", "execlp", "execle", "_exit",
             "_Exit", "dlclose", "pthread_create", "sigaltstack", "sigprocmask", "pthread_sigmask", "signal",
             "ssignal", "bsd_signal", "sysv_signal", "sigset"]


def caller():
    return build("signals/caller.c", "-pthread", "-ldl", compiler="gcc")


def each_call(names, preload=""):
    script = 'for name; do echo "$name:"; LD_PRELOAD="$LD_PRELOAD $OWN" "$0" "$name"; done'
    return ["env", f"OWN={preload}", "sh", "-c", script, caller(), *names]


@pytest.mark.parametrize("tool", ["none", "sample"])
def test_each_call_reaches_the_users_preload_and_keeps_errno_and_dlerror(work, tool):
    witness = build("signals/witness.c", "-std=gnu17", "-shared", "-fPIC", "-ldl", compiler="gcc")
    alone = run(*each_call(FUNCTIONS, witness)).stdout
    assert all(f"{name}:\nreached {name}\n" in alone for name in FUNCTIONS)
    assert mpiprof(f"--tool={tool}", "--no-report", *each_call(FUNCTIONS, witness)).stdout == alone


def test_a_long_list_and_a_failing_exec(work):
    command = each_call(["long-list", "failing-exec"])
    assert mpiprof("--tool=sample", "--no-report", *command).stdout == run(*command).stdout


def definitions(library):
    """The addresses of each exported name, over all its versions."""
    addresses = collections.defaultdict(set)
    for line in run("nm", "-D", "--defined-only", library).stdout.splitlines():
        address, _, name = line.split()
        addresses[name.split("@")[0]].add(address)
    return addresses


@pytest.mark.parametrize("library", ["runtime", "force"])
def test_only_functions_with_one_definition_in_libc_are_interposed(library):
    """An interposer has no version, so it would send the callers of an old version to the new one."""
    need("nm")
    system = {}
    for path in re.findall(r"=> (\S+)", run("ldd", caller()).stdout):
        system.update(definitions(path))
    ours = definitions(PREFIX / "lib" / "mpiprof" / f"libmpiprof-{library}.so")
    assert ours
    interposed = [name for name in ours if not re.match("mpiprof_|_ZN7mpiprof|__gmon_start__", name)]
    assert [name for name in interposed if len(system.get(name, ())) != 1] == []


@both_modes
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitized_program_runs_with_its_threads(work, sanitizer, mode):
    program = build("signals/process.c", "-pthread", "-ldl", f"-fsanitize={sanitizer}", compiler="gcc")
    result = mpiprof("--tool=sample", "--no-report", *mode, "-o", "run", "setarch", "-R", program,
                     "block_signals", "thread")
    assert result.stdout == "ok\n" and "Sanitizer" not in result.stderr
    assert function(report("run", "--no-match"), "burn")["total"] > 0


@both_modes
def test_a_forced_library_binds_as_deeply_as_the_plug_in_that_needs_it(work, mode):
    forced = build("signals/deep_library.c", *SHARED, f"-Wl,-soname,{SONAME}", compiler="gcc", name=SONAME)
    host = build("signals/deep_host.c", "-rdynamic", "-ldl", compiler="gcc")
    result = mpiprof("--tool=none", "--no-report", *mode, "--lib", forced, host, middle(runpath(wrong())))
    assert result.stdout == "library\n"


@pytest.mark.parametrize("tool", ["none", "sample"])
def test_a_probe_finds_only_what_it_would_have_found(work, tool):
    """Before glibc 2.34, a program that does not link libpthread has none of these functions."""
    probe = build("signals/probe.c", "-ldl", compiler="gcc")
    assert mpiprof(f"--tool={tool}", "--no-report", probe).stdout == run(probe).stdout
