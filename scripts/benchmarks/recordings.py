"""Real profiles to read, made in the working directory. One that is there is used again."""

import re
from pathlib import Path

from .measure import SOURCE, Settings, Words, measure

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
PERF = ["perf", "record", "-q", "-B", "-N", "--no-bpf-event", "--buildid-mmap", "-e", "cpu-clock:u"]


def lammps(steps: int) -> Words:
    script = Path(f"in.melt.{steps}")
    script.write_text(re.sub(r"(?m)^run\s+\d+", f"run {steps}", MELT.read_text()))
    return ["lmp", "-in", str(script), "-log", "none"]


def made(path: str, *commands: Words) -> str:
    for command in [] if Path(path).exists() else commands:
        measure(command)
    return path


def frame_pointer_stacks(steps: int = 5000) -> str:
    path = f"fp-{steps}.data"
    return made(path, [*PERF, "-g", "-F", "20000", "-o", path, *lammps(steps)])


def dwarf_stacks() -> str:
    path = "dwarf.data"
    return made(path, [*PERF, "--call-graph", "dwarf", "-F", "4000", "-o", path, *lammps(850)])


def program_with_lines() -> str:
    source = SOURCE / "scripts/benchmarks/words.cpp"
    return made("lines.data", ["g++", "-O2", "-g", str(source), "-o", "words"],
                [*PERF, "-F", "1000", "-o", "lines.data", "./words"])


def callgrind_instructions() -> str:
    return made("callgrind.out", ["valgrind", "--tool=callgrind", "--dump-instr=yes",
                                  "--callgrind-out-file=callgrind.out", *lammps(50)])


def gperftools_profile(settings: Settings) -> str:
    run = made("pprof", [settings.mpiprof, "--tool=pprof", "--no-report", "-o", "pprof", *lammps(850)])
    return str(max(Path(run, "ranks/0/0").glob("cpu.prof.*"), key=lambda path: path.stat().st_size))


def perf_run(settings: Settings) -> Path:
    """Eight ranks under perf, with DWARF stacks."""
    job = ["-np", "8", *lammps(4000)]
    return Path(made("run", [settings.mpiprof, "--tool=perf", "--no-report", "-o", "run", *job]))


def default_run(settings: Settings) -> Path:
    """Eight ranks under the default tool."""
    job = ["-np", "8", *lammps(4000)]
    return Path(made("default", [settings.mpiprof, "--no-report", "-o", "default", *job]))
