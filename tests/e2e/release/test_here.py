"""The release tarball beside this machine's other MPIs, compilers and Apptainer."""

import json
import shutil
from pathlib import Path

import pytest

from containers import LIBRARIES, build_for_debian11, debian11_image, user_with_apptainer
from harness import MPIPROF, PREFIX, SOURCE, build, function, mpiprof, need, report, run
from peers import peer

MERGE = PREFIX / "bin/mpiprof-merge"
MPICH_OF_THE_IMAGE = [f"-I/usr/include/{LIBRARIES.name}/mpich", "-l:libmpich.so.12"]


@pytest.fixture
def recorded(work):
    mpiprof("--tool=pprof", "--no-report", "-o", "run", "-np", 2, build("shares/shares.c"), 10_000_000)


@pytest.mark.parametrize("mpi", ["debian's mpich", "openmpi5", "mpich5", "intelmpi", "mvapich"])
def test_mpiprof_merge_finds_the_library_of_its_launcher(recorded, mpi):
    launcher, env = "mpiexec.mpich", {}
    if mpi != "debian's mpich":
        launcher = peer(mpi) / "bin/mpiexec"
        env = {"PATH": f"{launcher.parent}:/usr/bin", "I_MPI_ROOT": peer(mpi), "I_MPI_FABRICS": "shm"}
    only_loopback = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    merged = run(*only_loopback, launcher, "-n", 2, MERGE, "--format=json", "-o", "merged", "run", env=env)
    assert "one process" not in merged.stderr
    assert json.loads(Path("merged").read_text()) == report("run")


@pytest.mark.parametrize("where", ["outside", "inside"])
def test_an_mpi_job_in_apptainer_needs_no_profiler_in_the_image(work, where):
    image = debian11_image("image")
    for file in (image / LIBRARIES).glob("libprofiler.*"):
        file.unlink()
    program = shutil.copy(build_for_debian11("shares/shares.c", *MPICH_OF_THE_IMAGE), work)
    options, launcher = ["--tool=pprof", "-o", "run"], ["mpiexec.mpich", "-n", 2]
    if where == "outside":
        line = [MPIPROF, *options, *launcher, "apptainer", "exec", image]
    else:
        line = [*launcher, "apptainer", "exec", "--bind", PREFIX, image, MPIPROF, "exec", *options]
    user = user_with_apptainer()
    run(*user, *line, program, 20_000_000, 1)
    inside = run(*user, "apptainer", "exec", "--bind", PREFIX, image, MPIPROF, "report", "--format=json",
                 "--strict", "run")
    document = json.loads(inside.stdout)
    assert function(document, "heavy")["max_rank"] == 1
    assert [call["calls"] for call in document["mpi_calls"] if call["name"] == "MPI_Barrier"] == [10]


def test_capstone_decodes_aarch64(work):
    need("aarch64-linux-gnu-gcc")
    program = build("loops/kernels.c", compiler="aarch64-linux-gnu-gcc")
    (address,) = [line.split()[0] for line in run("nm", program).stdout.splitlines() if line.endswith(" sum")]
    Path("callgrind.out").write_text(f"positions: instr\nevents: Ir\nob={program}\nfn=sum\n0x{address} 7\n")
    assert "fadd" in mpiprof("annotate", "--asm", "callgrind.out", "sum").stdout


def test_an_older_compiler_links_the_resolver_library(recorded):
    run("cmake", "-S", SOURCE / "docs/example/library", "-B", "example", f"-DCMAKE_PREFIX_PATH={PREFIX}")
    run("cmake", "--build", "example")
    assert f"heavy: {function(report('run'), 'heavy')['self']} of" in run("example/hottest", "run").stdout


def test_a_moved_release_works_and_names_no_folder_of_its_build(work):
    moved = Path(shutil.copytree(PREFIX, "moved here", symlinks=True))
    program = build("shares/recursion.c", compiler="gcc")
    run(moved / "bin/mpiprof", "--tool=pprof", "-o", "run", program, 10**7)
    assert function(report("run"), "leaf")["self"] > 0
    assert run("grep", "-rlF", SOURCE / "build-release", moved, status=1).stdout == ""


def test_the_licences_are_there():
    folder = PREFIX / "share/doc/mpiprof/licences"
    names = " ".join(file.parent.name for file in folder.glob("*/*"))
    for name in ("elfutils", "libarchive", "zydis", "libpfm", "capstone", "ssl"):
        assert name in names and name in (folder / "README").read_text()
