"""What mpiprof tells a user to type must exist."""

import re
from pathlib import Path

from harness import mpiprof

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
