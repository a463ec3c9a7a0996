"""mpiprof-merge: the report of one process, from the work of many."""

import re
import shutil
from pathlib import Path

import pytest

from cluster import cluster  # noqa: F401
from harness import ALL_TOOLS, MPIPROF, as_ordinary_user, build, function, mpiprof, need, report, run

MERGE = MPIPROF.with_name("mpiprof-merge")
pytestmark = pytest.mark.skipif(not MERGE.exists(), reason="mpiprof-merge is not built")


def record(tool, *options, ranks=5):
    units = 20000 if tool == "callgrind" else 4000000
    mpiprof(f"--tool={tool}", "--no-report", "-o", "run", *options, "-np", ranks,
            build("shares/shares.c"), units, 3)


def first_report(*command, runner=run, folder="run", **options):
    """What a command prints about a run without a cache, and the cache that it leaves."""
    shutil.rmtree(f"{folder}/cache", ignore_errors=True)
    output = runner(*command, folder, **options).stdout
    return output, Path(folder, "cache/resolved").read_bytes()


@pytest.mark.parametrize("tool", ALL_TOOLS)
def test_report_and_cache_are_those_of_one_process(work, tool):
    record(tool, "--ranks=0-1,3-4")
    (work / "run/ranks/0/1/end.txt").unlink()
    options = ["--format=json", "--by=line", "--tree"]
    alone = first_report(MPIPROF, "report", "--jobs=1", *options)
    assert '"heavy"' in alone[0] and '"partial"' in alone[0] and '"skipped"' in alone[0]
    assert first_report(MPIPROF, "report", "--jobs=7", *options) == alone
    for processes in (2, 7):
        assert first_report("mpirun", "-np", processes, MERGE, *options) == alone


def test_the_libraries_of_all_ranks_are_compared(work):
    for folder, variant in (("even", 1), ("odd", 2)):
        Path(folder).mkdir()
        library = shutil.copy(build("launch/heavy.c", "-shared", "-fPIC", f"-DVARIANT={variant}",
                                    "-Wl,-soname,libheavy.so", compiler="gcc", name="libheavy.so"), folder)
    program = build("launch/caller.c", work / library, compiler="gcc")
    choose = 'case $OMPI_COMM_WORLD_RANK in 0|2) f=even;; *) f=odd;; esac; LD_LIBRARY_PATH=$PWD/$f exec "$0"'
    mpiprof("--tool=none", "--no-report", "-o", "run", "-np", 4, "sh", "-c", choose, program)
    for form in ("text", "html"):
        alone = mpiprof("report", f"--format={form}", "run").stdout
        assert "even/libheavy.so" in alone and "odd/libheavy.so" in alone
        run("mpirun", "-np", 3, MERGE, f"--format={form}", "-o", "merged", "run")
        assert Path("merged").read_text() == alone


def test_profilers_own_files_are_merged_for_an_ordinary_user(work):
    record("callgrind", ranks=3)
    Path("files").mkdir()
    for rank in range(3):
        shutil.copyfile(next(Path(f"run/ranks/0/{rank}").glob("callgrind.out.*")), f"files/out.rank-{rank}")
    merged = run(*as_ordinary_user(), "mpirun", "-np", 2, MERGE, "files").stdout
    assert "3 ranks" in merged and merged == mpiprof("report", "files").stdout


@pytest.mark.parametrize("arguments, status, message", [
    (["nothing"], 1, "cannot read nothing"),
    (["--no-such-option", "run"], 2, "--no-such-option"),
    (["--strict", "run"], 3, "partial or missing"),
])
def test_a_failure_is_told_once_and_has_the_status_of_report(work, arguments, status, message):
    mpiprof("--tool=none", "--no-report", "-o", "run", "-np", 2, "true")
    shutil.rmtree("run/ranks/0/1")
    errors = run("mpirun", "-np", 3, MERGE, *arguments, status=status).stderr
    assert len([line for line in errors.splitlines() if line.startswith("mpiprof:") and message in line]) == 1


def test_the_launcher_of_another_mpi_still_gives_one_report(work):
    need("mpiexec.mpich")
    if "libmpich" in run("ldd", MERGE).stdout:
        pytest.skip("mpiprof-merge is built with MPICH")
    mpiprof("--tool=none", "--no-report", "-o", "run", "-np", 2, "true")
    result = run("mpiexec.mpich", "-np", 2, MERGE, "run")
    assert result.stdout == mpiprof("report", "run").stdout
    assert result.stderr.count("one process reads all ranks") == 1


def test_it_is_the_only_part_that_links_mpi():
    parts = [*MPIPROF.parent.iterdir(), *MPIPROF.parent.parent.glob("lib/**/*.so")]
    needs = {part.name: run("readelf", "-d", part).stdout for part in parts}
    assert [name for name, text in needs.items() if re.search(r"\[libmpi(ch)?\.", text)] == [MERGE.name]


@pytest.mark.cluster
def test_two_hosts_share_the_work(work, cluster):  # noqa: F811
    line = cluster.line("openmpi4", ["node1", "node1", "node2", "node2"])
    cluster.mpiprof("--tool=perf", "--no-report", "-o", "run", *line, build("shares/shares.c"), 4000000)
    alone = first_report(MPIPROF, "report", "--format=json", runner=cluster.run, host="node1")
    assert '"node2"' in alone[0] and '"heavy"' in alone[0]
    assert first_report(*line, MERGE, "--format=json", runner=cluster.run) == alone


@pytest.mark.cluster
def test_srun_starts_the_merge(work, cluster):  # noqa: F811
    plugin = "pmi2" if "libmpich" in run("ldd", MERGE).stdout else "pmix"
    record("pprof")
    alone = first_report(MPIPROF, "report", "--format=json", runner=cluster.run, host="node1")
    shutil.rmtree("run/cache")
    merged = cluster.run(*cluster.line("srun"), f"--mpi={plugin}", MERGE, "--format=json", "run")
    assert merged.stdout == alone[0] and "one process reads all ranks" not in merged.stderr


@pytest.mark.cluster
def test_a_host_that_does_not_see_the_run_is_named(work, cluster):  # noqa: F811
    mpiprof("--tool=none", "--no-report", "-o", "run", "-np", 2, "true")
    shutil.move("run", cluster.path_on("node1", cluster.private / "unshared"))
    result = cluster.run(*cluster.line("openmpi4"), MERGE, cluster.private / "unshared", status=1)
    assert "on node2: " in result.stderr and "shared file system" in result.stderr and not result.stdout


@pytest.mark.cluster
def test_a_host_that_lacks_a_library_cuts_no_stack(work, cluster):  # noqa: F811
    library = build("launch/heavy.c", "-shared", "-fPIC", "-DVARIANT=1", "-Wl,-soname,libheavy.so",
                    compiler="gcc", name="libheavy.so")
    shutil.copy(library, cluster.path_on("node1", cluster.private))
    cluster.path_on("node2", cluster.private / library.name).unlink(missing_ok=True)
    program = build("launch/caller.c", library, f"-Wl,-rpath,{cluster.private}", compiler="gcc")
    cluster.mpiprof("--tool=perf", "--no-report", "-o", "run", "-np", 2, program, host="node1")
    shutil.rmtree("run/objects")  # its copy would serve every host

    alone = first_report(MPIPROF, "report", "--format=json", runner=cluster.run, host="node1")
    shutil.rmtree("run/cache")
    merged = cluster.run(*cluster.line("openmpi4"), MERGE, "--format=json", "run")
    assert merged.stdout == alone[0]
    assert "node2 lacks" in merged.stderr and "--debug-dir" in merged.stderr
    document = report("run")
    assert function(document, "main")["total"] >= function(document, "heavy_work")["self"] > 0
