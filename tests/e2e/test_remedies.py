"""What mpiprof tells a user to type must exist, and must fit the cause."""

import re
import sys
from pathlib import Path

from harness import MPIPROF, mpiprof, run

SOURCE = Path(__file__).resolve().parents[2]
LITERAL = r'"(?:[^"\\]|\\.)*"'

# Options of the launchers, profilers and compilers that a remedy names beside them.
OF_OTHER_PROGRAMS = {"--dump-instr", "--exclusive", "--export", "--install", "--jobid", "--mpi", "--prefix",
                     "--upgrade"}


def remedies():
    for folder in ("launcher", "resolver", "wrappers"):
        for path in (SOURCE / folder).rglob("*.cpp"):
            for text in re.findall(rf'remedy\s*\+?=((?:{LITERAL}|[^;}}"])*)', path.read_text()):
                yield " ".join(re.findall(LITERAL, text))


def test_every_option_in_a_remedy_exists():
    overview = mpiprof("--help").stdout
    commands = re.findall(r"(?m)^  ([a-z]+)  ", overview)
    assert {"report", "stacks"} <= set(commands)
    known = set(re.findall(r"--[a-z][\w-]*", overview + "".join(mpiprof(name, "--help").stdout
                                                                for name in commands)))
    named = set(re.findall(r"--[a-z][\w-]*", " ".join(remedies())))
    assert len(named) > 25 and named - known - OF_OTHER_PROGRAMS == set()


def test_a_limit_is_not_taken_for_a_full_disk(work):
    mpiprof("--no-report", "-o", "run", "true")
    line = f"trap '' XFSZ; ulimit -f 8; exec {MPIPROF} report --format=html -o page.html run"
    assert "ulimit -f" in run("sh", "-c", line, status=1).stderr


def test_counts_of_samples_at_different_rates_are_not_compared(work):
    second = "import time\nwhile time.process_time() < 1: sum(range(1_000_000))"
    for name, frequency in (("slow", 10), ("fast", 100)):
        mpiprof("--tool=pprof", f"--frequency={frequency}", "-o", name, sys.executable, "-c", second)
    for runs, is_warned in ((("slow", "fast"), True), (("fast", "slow"), True), (("fast", "fast"), False)):
        assert ("same --frequency" in mpiprof("diff", *runs).stdout) == is_warned
