"""perf's files open in perf and stay small, and its buffers keep to their budget."""

import os
import re
import shutil
import signal
from pathlib import Path

from harness import MPIPROF, as_ordinary_user, build, mpiprof, need, report, run
from running import await_ready, eventually, process_fields, process_state, rank_folder, rank_record, started

FAST = ["--tool=perf", "--frequency=999"]


def noisy_stack():
    need("perf")
    return build("results/noisy_stack.c", compiler="cc")


def total_in_perf(*command):
    shown = run(*command, "--stdio", "--no-children", "-g", "none", "--sort=symbol").stdout
    assert "churn" in shown
    return int(re.search(r"Event count \(approx.\): (\d+)", shown)[1])


def resolved_command(*inputs):
    return re.search(r"^  (perf .*)$", mpiprof("resolve", *inputs, "-o", "out").stdout, re.M)[1].split()


def test_stacks_that_hardly_compress_give_whole_files_that_perf_opens(work):
    run(*as_ordinary_user(), MPIPROF, *FAST, "--no-report", "-o", "run", "-np", 2, noisy_stack(), 400)
    for rank in report("run")["ranks"]:
        file = rank_folder("run", rank["rank"]) / "perf.data"
        assert rank["data"] == "complete" and file.stat().st_mode & 0o077 == 0
        assert total_in_perf("perf", "report", "--force", "-i", file) == rank["total"]
        assert "hostname" in run("perf", "report", "--force", "--header-only", "-i", file).stdout


def test_resolve_gives_perf_a_copy_of_a_file_that_it_refuses(work):
    mpiprof("exec", *FAST, "-o", "run", noisy_stack(), 400)
    original = (rank_folder("run") / "perf.data").read_bytes()
    (rank,) = report("run")["ranks"]
    assert rank["data"] == "complete"
    assert total_in_perf(*resolved_command("run")) == rank["total"]
    assert (rank_folder("run") / "perf.data").read_bytes() == original


def test_resolve_gives_perf_a_copy_of_a_file_that_it_never_finished(work):
    with started(MPIPROF, "exec", *FAST, "-o", "run", noisy_stack(), 400, "kill") as job:
        (program,) = await_ready(job)
        eventually(lambda: (rank_folder("run") / "perf.data").stat().st_size > 500_000)
        shutil.copy(rank_folder("run") / "perf.data", "unfinished")
        keeper = int(process_fields(program)[1])
        os.kill(program, signal.SIGTERM)
        eventually(lambda: process_state(keeper) is None)
    (rank,) = report("unfinished")["ranks"]
    assert rank["data"] == "partial"
    assert total_in_perf(*resolved_command("unfinished")) == rank["total"]


def perf_without_zstd():
    """The real perf, behind the refusal that a build without zstd gives. No package has such a build."""
    need("perf")
    front = Path("bin/perf").resolve()
    front.parent.mkdir()
    front.write_text(f"""#!/bin/sh
for word; do [ "$word" = -z ] && echo "  Error: unknown switch \\`z'" >&2 && exit 129; done
exec {shutil.which("perf")} "$@"
""")
    front.chmod(0o755)
    return {"PATH": f"{front.parent}:{os.environ['PATH']}"}


def test_a_perf_that_cannot_compress_tells_its_true_rate(work):
    env = perf_without_zstd()
    said = mpiprof("--tool=perf", "--no-report", "-o", "run", noisy_stack(), 200, env=env).stderr
    assert "about 189 MiB per minute" in said and "zstd" in said
    (rank,) = report("run")["ranks"]
    minutes = rank["total"] / 60e9
    assert 0.9 < (rank_folder("run") / "perf.data").stat().st_size / minutes / (189 << 20) < 1.2
    large = ["--tool=perf", "--dry-run", "-np", 1024, "true"]
    assert "writes about 189 GiB per minute" in mpiprof(*large, env=env).stderr
    assert "writes about 4.18 GiB per minute" in mpiprof(*large).stderr
    assert "compress" not in mpiprof("--call-graph=fp", "--no-report", "-o", "small", "true", env=env).stderr


def test_too_many_rings_for_a_host_are_refused_with_a_remedy_that_works(work):
    need("perf")
    ranks = 256 * 256 // os.cpu_count()
    crowd = {"PMI_RANK": 0, "PMI_SIZE": ranks, "MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": ranks}
    said = mpiprof("exec", "--tool=perf", "-o", "refused", "true", env=crowd, status=125).stderr
    assert "at most 1.00 GiB" in said and "ulimit" not in said
    mpiprof("exec", "-o", "auto", "true", env=crowd)
    assert rank_record("auto", "start.txt")["tool"] == "sample"
    if os.getuid() == 0:  # others meet ulimit -l next
        mpiprof("exec", "--tool=perf", re.search(r"--ranks=\S+", said)[0], "-o", "fewer", "true", env=crowd)
        assert "warning" not in rank_record("fewer", "end.txt")
