"""The profilers within their limits: an ordinary user, little locked memory, little room."""

import os
import platform
import re
import shutil
import time
from pathlib import Path

import pytest

from cluster import cluster  # noqa: F401
from harness import FIXTURES, MPIPROF, TOOLS, as_ordinary_user, build, mpiprof, need, report, run
from running import await_ready, eventually, rank_folder, rank_record, started

QUIET = ["-o", "run", "--no-report"]


def with_little_locked_memory(*arguments, **options):
    if Path("/proc/sys/kernel/perf_event_mlock_kb").read_text() != "516\n":
        pytest.skip("perf_event_mlock_kb is not the kernel's default")
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text() not in ("1\n", "2\n"):
        pytest.skip("perf_event_paranoid is not 1 or 2")
    return run("prlimit", "--memlock=65536", *as_ordinary_user(), MPIPROF, *arguments, **options)


def tools_of(count):
    return {rank_record("run", "start.txt", rank)["tool"] for rank in range(count)}


def test_four_ranks_fit_into_64_kib_of_locked_memory(work):
    program = build("passing/family.c", compiler="gcc")
    with_little_locked_memory("--tool=perf", *QUIET, "-np", "4", program, 50_000_000, "only")
    assert tools_of(4) == {"perf"}
    assert all(rank["data"] == "complete" and rank["total"] > 0 for rank in report("run")["ranks"])


def test_where_sixteen_ranks_do_not_fit_the_default_works_and_perf_explains(work):
    with_little_locked_memory(*QUIET, "-np", "16", "true")
    assert tools_of(16) == {"sample"}
    refused = with_little_locked_memory("--tool=perf", "-o", "refused", "-np", "16", "true", status=125)
    assert "ulimit -l" in refused.stderr and "--tool=sample" in refused.stderr


def crowded_rank(rank, local_size, size):
    return {"PMI_RANK": str(rank), "PMI_SIZE": str(size), "MPI_LOCALRANKID": "0",
            "MPI_LOCALNRANKS": str(local_size)}


def test_small_buffers_shorten_the_stacks_and_say_so(work):
    with_little_locked_memory("exec", "--tool=perf", "-o", "run", "true", env=crowded_rank(0, 7, 7))
    end = rank_record("run", "end.txt")
    assert end["profile"] == "complete" and "ulimit -l" in end["warning"]


def test_a_kernel_that_forbids_perf_is_explained(work):
    forbidding = [build("passing/forbid_perf.c", compiler="gcc"), MPIPROF]
    assert "perf_event_paranoid" in run(*forbidding, "--tool=perf", "-o", "no", "true", status=125).stderr
    run(*forbidding, *QUIET, "true")
    assert tools_of(1) == {"sample"}


def test_sampling_options_reach_perf(work):
    mpiprof("--tool=perf", *QUIET, "--frequency=321", "--stack-size=4096", "-e", "task-clock",
            "--tool-arg=--sample-cpu", "true")
    listing = run("perf", "evlist", "-v", "-i", rank_folder("run") / "perf.data").stdout
    for part in ("task-clock", "sample_freq }: 321", "sample_stack_user: 4096", "|CPU|"):
        assert part in listing


@pytest.mark.parametrize("options, words", [
    (["-e", "no-such-event"], "perf list"),
    (["--tool=perf", "--tool-arg=--nonsense"], "unknown option"),
])
def test_what_perf_refuses_stops_the_job(work, options, words):
    result = mpiprof(*QUIET, *options, "echo", "ran", status=125)
    assert words in result.stderr and result.stdout == ""


@pytest.mark.parametrize("tool", TOOLS)
def test_max_size_ends_the_recording_and_not_the_program(work, tool):
    def sizes():
        return {file.name: file.stat().st_size for file in rank_folder("run").iterdir()
                if re.match(r"perf\.data|cpu\.prof|callgrind\.out", file.name)}

    def has_stopped_growing():
        before = sizes()
        time.sleep(1.5)
        return sizes() == before

    program = build("passing/steady.c", compiler="gcc")
    with started(MPIPROF, f"--tool={tool}", *QUIET, "--max-size=12K", program, "stop",
                 env={"MPIPROF_FLUSH_SECONDS": "1"}) as job:
        await_ready(job)
        eventually(lambda: sum(sizes().values()) >= 12 << 10)
        eventually(has_stopped_growing)
        Path("stop").touch()
        assert (job.stdout.read(), job.wait()) == ("finished\n", 0)
    document = report("run")
    assert document["ranks"][0]["data"] == "partial" and document["ranks"][0]["total"] > 0
    assert "--max-size" in str(document["warnings"])


@pytest.mark.parametrize("tool", TOOLS)
def test_a_full_disk_costs_the_profile_and_not_the_run(work, tool):
    if run("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("cannot mount a small file system here")
    os.mkdir("small")
    steps = 10**9 if tool == "perf" else 3 * 10**7  # perf's first samples fit into the page that its file has
    result = run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=2M none small && exec "$@"', "sh",
                 MPIPROF, f"--tool={tool}", "-o", "small/run", "sh", "-c",
                 f'cat /dev/zero >small/filler; "$0" {steps} only; echo finished; exit 5',
                 build("passing/family.c", compiler="gcc"), status=5)
    assert result.stdout == "finished\n"
    assert re.search("mpiprof: .*profile is incomplete", result.stderr)


def split_off_debug_file(debuglink):
    os.makedirs("debug/deep")
    shutil.copy(build("passing/steady.c", compiler="gcc"), "steady")
    run("objcopy", "--only-keep-debug", "steady", "steady.dbg")
    run("objcopy", "--strip-all", *["--add-gnu-debuglink=steady.dbg"] * debuglink, "steady")
    os.rename("steady.dbg", "debug/deep/any name")


@pytest.mark.cluster
def test_debug_dir_reaches_valgrind_on_remote_nodes(cluster, work):  # noqa: F811
    split_off_debug_file(debuglink=False)
    line = [*cluster.line("openmpi4"), "./steady", "."]
    cluster.mpiprof("--tool=callgrind", *QUIET, "--debug-dir=debug", *line)
    for rank in (0, 1):
        (profile,) = rank_folder("run", rank).glob("callgrind.out.*")
        assert "steady.c" in profile.read_text()
    assert [rank["host"] for rank in report("run")["ranks"]] == ["node1", "node2"]


@pytest.mark.parametrize("debuglink", [False, True])
def test_debug_dir_gives_valgrinds_own_files_source_lines(work, debuglink):
    split_off_debug_file(debuglink)
    for name, options in (("bare", []), ("helped", ["--debug-dir=debug"])):
        mpiprof("--tool=callgrind", "--no-report", "-o", name, *options, "./steady", ".")
        (profile,) = rank_folder(name).glob("callgrind.out.*")
        assert ("steady.c" in profile.read_text()) == bool(options)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX-512 is x86's")
def test_an_instruction_that_valgrind_lacks_is_explained(work):
    program = build("survival/unrunnable.c", compiler="gcc")
    assert "-mno-avx512f" in mpiprof("--tool=callgrind", "-o", "run", program, status=132).stderr


@pytest.mark.parametrize("options", [(), ("--tool-arg=--cache-sim=yes",)])
def test_a_temporary_folder_that_valgrind_cannot_use_is_named(work, options):
    need("valgrind")
    lacking = {"TMPDIR": work / "lacking"}
    refusal = mpiprof("--tool=callgrind", *options, "-o", "refused", "true", env=lacking, status=125).stderr
    assert "lacking" in refusal and "--env TMPDIR=/tmp" in refusal
    mpiprof("--tool=callgrind", *options, "--env", "TMPDIR=/tmp", *QUIET, "true", env=lacking)
    assert report("run")["functions"]


def test_valgrinds_abort_on_dwarf_5_is_explained(work):
    need("valgrind")
    second_unit = ["-Wl,--allow-multiple-definition", FIXTURES / "passing/steady.c"]
    program = build("passing/family.c", "-gdwarf-5", *second_unit, compiler="clang")
    if run("valgrind", "--tool=none", program, 1, "only", status=None).returncode == 0:
        pytest.skip("this valgrind reads clang's DWARF 5")
    assert "-gdwarf-4" in mpiprof("--tool=callgrind", "-o", "run", program, 1, "only", status=1).stderr
