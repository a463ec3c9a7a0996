"""Programs in Apptainer containers, for an ordinary user."""

import json
import os
import platform
import re
import shutil
import time
from pathlib import Path

import pytest

from cluster import cluster  # noqa: F401
from containers import (INCLUDE, LIBRARIES, add_file, build_for_debian11, debian11_image, loader_of,
                        tiny_image, user_with_apptainer)
from counting import about, faults, regions
from harness import MPIPROF, PREFIX, build, function, line_of, mpiprof, need, report, run
from peers import peer
from running import rank_record, started

KERNEL = "containers/kernel.c"
SOLVER = "containers/solver.c"
STEPS = 100_000_000


def kernel_flags(who):
    return f"-DKERNEL={who}_kernel", f'-DWHO="{who}"'


def kernel(who, *flags):
    return build_for_debian11(KERNEL, "-shared", "-fPIC", "-Wl,-soname,libkernel.so", *kernel_flags(who),
                              *flags, name="libkernel.so")


def solver(*flags):
    return build_for_debian11(SOLVER, INCLUDE, kernel("image"), *flags, name="a.out")


def lone_solver(*flags, compiler="gcc"):
    """With its kernel linked in."""
    code = build(KERNEL, "-c", "-fPIC", *kernel_flags("image"), compiler="gcc", name="kernel.o")
    return build(SOLVER, INCLUDE, code, *flags, compiler=compiler, name="a.out")


@pytest.fixture
def image(work):
    """Debian 11, with the program and its library in it."""
    folder = debian11_image("image")
    add_file(folder, kernel("image"), LIBRARIES / "libkernel.so")
    add_file(folder, solver(), "usr/bin/solver")
    return folder


def as_user(*words, program=MPIPROF, **options):
    """Runs mpiprof. Its messages come back as one line."""
    result = run(*user_with_apptainer(), program, *words, **options)
    result.stderr = " ".join(result.stderr.split())
    return result


def write_script(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    Path(path).chmod(0o755)


def libraries(folder="run"):
    rows = json.loads(mpiprof("libs", "--format=json", folder).stdout)["libraries"]
    return {row["soname"]: row for row in rows}


def function_names(document):
    return {row["name"] for row in document["functions"]}


def test_an_mpi_job_needs_no_option(image):
    need("mpiexec.mpich")
    shutil.copy(solver("-DWITH_MPI", "-l:libmpich.so.12"), "a.out")
    result = as_user("mpiexec.mpich", "-np", 4, "apptainer", "exec", image, "./a.out", STEPS // 2)
    assert result.stdout.count("image") == 4 and "cannot" not in result.stderr
    shutil.rmtree(image)

    (folder,) = Path().glob("mpiprof.a.out.*")
    shutil.rmtree(folder / "cache")
    document = report("--top=1000", folder)
    assert [rank["data"] for rank in document["ranks"]] == ["complete"] * 4
    hot = function(document, "image_kernel")
    assert hot["verified"] and hot["module"] == f"/{LIBRARIES}/libkernel.so"
    (barrier,) = [row for row in document["mpi_calls"] if row["name"] == "MPI_Barrier"]
    assert (barrier["calls"], barrier["sites"][0]["caller"]["line"]) == (4, line_of(SOLVER, "the wait"))

    assert not [row for row in document["modules"] if "apptainer" in row["path"]]
    loaded = libraries(folder)
    assert loaded["libc.so.6"]["path"].endswith("libc-2.31.so") and "libseccomp.so.2" not in loaded
    assert not (folder / "objects" / build_id("a.out")).exists()


def build_id(file):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", file, env={"LC_ALL": "C"}).stdout)[1]


@pytest.mark.parametrize("tool", ["sample", "perf", "pprof"])
@pytest.mark.parametrize("options", [[], ["--containall"]])
def test_a_pause_is_obeyed(image, tool, options):
    as_user("-o", "run", f"--tool={tool}", "apptainer", "exec", *options, image, "solver", STEPS, "pause")
    document = report("run")
    assert document["ranks"][0]["data"] == "complete"
    assert "image_kernel" in function_names(document) and "in_the_pause" not in function_names(document)


def test_regions_are_counted(image):
    program = build_for_debian11("counters/script.c", INCLUDE, "-l:libpthread.so.0")
    add_file(image, program, "usr/bin/steps")
    as_user("-o", "run", "--tool=stat", "apptainer", "exec", "--cleanenv", image, "steps",
            *"+outer 1000 -outer threads".split())
    found = regions(report("run"))
    assert (faults(found["outer"]), faults(found["worker"])) == (about(1000), about(3000))


def test_a_function_of_the_images_library_is_probed(image):
    as_user("-o", "run", "--probe=image_kernel", "apptainer", "exec", image, "solver", 1)
    assert [(row["name"], row["calls"]) for row in report("run")["probes"]] == [("image_kernel", 1)]


def test_the_containers_start_is_not_the_programs_wall_time(image):
    # The image's own set-up waits, in the shell that is built into Apptainer.
    os.mkfifo("gate")
    Path("gate").chmod(0o666)
    write_script(image / ".singularity.d/env/99-base.sh", f"read -r word <{Path.cwd()}/gate")
    line = [MPIPROF, "-o", "run", "--tool=none", "apptainer", "exec", image, "solver", 1]
    with started(*user_with_apptainer(), *line) as job:
        with open("gate", "w") as gate:
            waiting_since = time.time_ns()
            time.sleep(0.5)
            released = time.time_ns()
            gate.write("go\n")
        assert job.wait() == 0
    end = rank_record("run", "end.txt")
    whole_ns = int(end["ended_ns"]) - int(rank_record("run", "start.txt")["started_ns"])
    assert int(end["wall_ns"]) <= whole_ns - (released - waiting_since)


def test_a_crash_has_its_stack(image):
    as_user("-o", "run", "--tool=none", "apptainer", "exec", image, "solver", 1, "fall", status=139)
    (crash,) = report("run")["crashes"]
    frames = [(frame["name"], frame["line"]) for frame in crash["frames"]]
    assert frames[0] == ("fall", line_of(KERNEL, "the fault")) and frames[1][0] == "main"


def test_a_script_keeps_its_own_mounts_and_variables(image):
    Path("data").mkdir()
    Path("data/input").write_text("mounted\n")
    write_script("job", f"""export APPTAINER_BIND=$PWD/data:/data APPTAINERENV_MINE=kept
        exec singularity -q exec -eB data:/again --env ALSO=too {image} \\
            sh -c 'cat /data/input /again/input; echo $MINE $ALSO; solver 1'""")
    result = as_user("-o", "run", "--tool=none", "./job")
    assert result.stdout == "mounted\nmounted\nkept too\nimage\n"
    assert "libkernel.so" in libraries() and "libpthread.so.0" not in libraries()


def test_run_is_named_after_the_image(image):
    write_script(image / ".singularity.d/runscript", 'exec solver "$@"')
    assert as_user("--tool=none", "apptainer", "run", f"{image}/", 1).stdout == "image\n"
    (folder,) = Path().glob("mpiprof.image.*")
    assert "libkernel.so" in libraries(folder)


def test_an_installation_and_a_run_that_are_not_mounted(image):
    prefix = Path("my tools, v1").absolute()
    shutil.copytree(PREFIX / "lib" / "mpiprof", prefix / "lib" / "mpiprof")
    for name in ("mpiprof", "mpiprof-rank"):
        add_file(prefix, PREFIX / "bin" / name, f"bin/{name}")
    as_user("-o", 'a:"b", c', "--tool=stat", "apptainer", "exec", "--contain", image, "solver", 1,
            program=prefix / "bin" / "mpiprof")
    assert list(regions(report('a:"b", c'))) == ["solve"]


def test_a_sif_file(work):
    program = lone_solver()
    folder = host_like_image(program)
    run(*user_with_apptainer(), "apptainer", "build", "image.sif", folder)
    as_user("-o", "run", "apptainer", "exec", "--unsquash", "image.sif", "/solver", STEPS)
    assert function(report("run"), "image_kernel")["verified"]


def host_like_image(program):
    """With the host's own glibc."""
    loader = loader_of(program)
    libc = run("gcc", "-print-file-name=libc.so.6").stdout.strip()
    return tiny_image("new", {loader: f"/{loader}", LIBRARIES / "libc.so.6": libc, "solver": program})


def test_the_auditor_stays_only_where_glibc_is_new_enough(image):
    assert "LD_AUDIT" not in as_user("--tool=none", "apptainer", "exec", image, "env").stdout
    if tuple(map(int, platform.libc_ver()[1].split("."))) >= (2, 35):
        as_user("-o", "run", "--tool=none", "apptainer", "exec", host_like_image(lone_solver()), "/solver", 1)
        records = "".join(file.read_text() for file in Path("run").glob("ranks/0/0/process.*.txt"))
        assert "image\t/solver\tauditor" in records


@pytest.mark.parametrize("in_image", [True, False])
def test_a_forced_library_is_mounted_and_loaded(image, in_image):
    if not in_image:
        (image / LIBRARIES / "libkernel.so").unlink()
    result = as_user("-o", "run", "--tool=none", "--lib", kernel("forced"), "apptainer", "exec", "--contain",
                     image, "solver", 1)
    assert result.stdout == "forced\n"
    assert libraries()["libkernel.so"]["path"] == str(kernel("forced"))


def test_no_run_stops_the_program_and_not_apptainer(image):
    result = as_user("libs", "--no-run", "apptainer", "exec", image, "solver", 1)
    assert f"/{LIBRARIES}/libkernel.so" in result.stdout and "image" not in result.stderr


@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_a_host_file_at_the_same_path_gives_no_names(image, work, flags):
    add_file(work, kernel("host", *flags), "opt/libkernel.so")
    add_file(image, kernel("image", "-O1", *flags), work.relative_to("/") / "opt/libkernel.so")
    as_user("-o", "run", "apptainer", "exec", "--no-mount=tmp,home,cwd", "--pwd=/",
            f"--env=LD_LIBRARY_PATH={work}/opt", image, "solver", STEPS)
    hot = function(report("run"), "image_kernel")
    assert hot["verified"] and hot["module"] == f"{work}/opt/libkernel.so"

    shutil.rmtree("run/objects")
    shutil.rmtree("run/cache")
    assert not function_names(report("run")) & {"host_kernel", "image_kernel"}


def test_a_static_program_without_build_id_is_not_named_from_the_host(work):
    program = lone_solver("-static", "-Wl,--build-id=none")
    shutil.copy(program, "a.out")
    run("objcopy", "--strip-debug", "--redefine-sym=image_kernel=host_kernel", "a.out")
    folder = tiny_image("static", {work.relative_to("/") / "a.out": program})
    result = as_user("-o", "run", "apptainer", "exec", "--no-mount=tmp,home,cwd", "--pwd=/", folder,
                     work / "a.out", STEPS)
    assert result.stdout == "image\n" and "the program is static" in " ".join(result.stderr.split())
    assert "host_kernel" not in function_names(report("run"))
    assert "image_kernel" in function_names(report(f"--path-map=container:={folder}", "run"))


def musl_image():
    program = lone_solver("-Wl,--build-id", compiler="musl-gcc")
    loader = loader_of(program)
    shutil.copy(program, "a.out")
    return tiny_image("musl", {loader: f"/{loader}"})


def test_with_musl_the_program_runs_and_is_sampled(work):
    result = as_user("-o", "run", "apptainer", "exec", musl_image(), "./a.out", STEPS)
    assert result.stdout == "image\n"
    assert "into the container musl" in result.stderr and "the image has musl" in result.stderr
    assert function(report("run"), "image_kernel")["verified"]


def old_image():
    (root,) = peer("glibc212").glob("*/sysroot")
    program = lone_solver(f"--sysroot={root}", f"-B{root}/usr/lib64", "-no-pie")
    files = {loader_of(program): root / loader_of(program), "lib64/libc.so.6": root / "lib64/libc.so.6"}
    return tiny_image("old", {**files, "solver": program})


def test_with_too_old_a_glibc_the_program_runs(work):
    result = as_user("-o", "run", "--tool=stat", "apptainer", "exec", old_image(), "/solver", 1)
    assert result.stdout == "image\n" and "the image has glibc 2.12" in result.stderr


def test_where_nothing_can_be_forced_the_program_does_not_start(work):
    result = as_user("--tool=none", "--lib", kernel("forced"), "apptainer", "exec", old_image(), "/solver", 1,
                     status=125)
    assert result.stdout == "" and "no library can be forced there" in result.stderr


def test_a_container_with_a_network_of_its_own_is_followed(image):
    as_user("-o", "run", "--tool=perf", "apptainer", "exec", "--containall", "--net", "--network=none", image,
            "solver", STEPS, "pause")
    names = function_names(report("run"))
    assert "image_kernel" in names and "in_the_pause" not in names


def test_an_option_that_keeps_mpiprof_out_leaves_the_program_running(image):
    result = as_user("--tool=none", "apptainer", "exec", "--no-mount=home,cwd", "--writable", image,
                     "solver", 1)
    assert result.stdout == "image\n" and "into the container image" in result.stderr
    assert "--writable" in result.stderr.partition("into the container")[2]


def test_the_values_of_env_outlast_cleanenv(work):
    line = ["apptainer", "exec", "--cleanenv", peer("debian11"), "printenv", "TOKEN"]
    assert as_user("--tool=none", "--env=TOKEN=secret", *line).stdout == "secret\n"


def test_a_container_without_proc_is_not_taken_for_entered(image):
    result = as_user("--tool=none", "apptainer", "exec", "--no-mount=proc", image, "solver", 1)
    assert result.stdout == "image\n" and "into the container image" in result.stderr


def test_valgrind_says_that_it_cannot_follow(image):
    need("valgrind")
    line = ["apptainer", "exec", str(image), "solver", "1"]
    refused = as_user("--tool=callgrind", *line, status=125)
    assert refused.stdout == "" and "callgrind cannot follow the program into a container" in refused.stderr

    write_script("job", " ".join(line))
    result = as_user("--tool=callgrind", "./job")
    assert result.stdout == "image\n" and "callgrind cannot follow" in result.stderr


def test_a_program_that_is_only_called_singularity_is_profiled(work):
    shutil.copy(lone_solver(), "singularity")
    mpiprof("-o", "run", "--tool=stat", "./singularity", 1)
    assert list(regions(report("run"))) == ["solve"]


def test_the_injected_libraries_ask_only_for_old_symbol_versions():
    need("readelf")
    for name in ("audit", "force", "runtime"):
        table = run("readelf", "-W", "--dyn-syms", PREFIX / f"lib/mpiprof/libmpiprof-{name}.so").stdout
        too_new = [symbol for symbol, minor in re.findall(r"(\w+)@GLIBC_2\.(\d+)", table) if int(minor) > 28]
        assert not too_new, f"{name}: see wrappers/inject/runtime/symbol_versions/CMakeLists.txt"


@pytest.mark.cluster
def test_copies_come_home_from_hosts_that_do_not_share_the_run(image, cluster):  # noqa: F811
    folder = cluster.private / "container-run"
    cluster.mpiprof("-o", folder, *cluster.line("mpich"), peer("apptainer") / "bin" / "apptainer", "exec",
                    "--userns", image.absolute(), "solver", STEPS // 4)
    home = cluster.path_on("head", folder)
    assert (home / "objects" / build_id(kernel("image"))).exists()
    assert not list(home.glob("ranks/0/*/objects"))
    assert function(report(home), "image_kernel")["verified"]
    shutil.rmtree(home)
