"""The installed tree, the packages, and what comes with them."""

import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, FIXTURES, SOURCE, as_ordinary_user, build, function, need, report, run


def main_job(prefix, *wrapper):
    program = build("shares/shares.c")
    summary = run(*wrapper, prefix / "bin/mpiprof", "-o", "run", "-np", 2, program, 10_000_000, 1).stderr
    assert "heavy" in summary and "MPI_Barrier" in summary
    document = report("run")
    assert [rank["data"] for rank in document["ranks"]] == ["complete"] * 2
    assert all(rank["mpi_wall_ns"] is not None for rank in document["ranks"])


@pytest.fixture(scope="module")
def prefix():
    """An installation that was moved afterwards, to a path with a space."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        run("cmake", "--install", BUILD, "--prefix", f"{folder}/first")
        yield Path(shutil.move(f"{folder}/first", f"{folder}/moved here"))


def test_a_moved_installation_runs_the_main_job(prefix, work):
    main_job(prefix, *as_ordinary_user())
    assert f"{BUILD}/" not in run("readelf", "--dynamic", prefix / "bin/mpiprof").stdout
    assert all(f"{BUILD}/" not in file.read_text() for file in Path("run").rglob("*.txt"))


def test_the_working_directory_lends_no_library_to_mpiprof(prefix, work):
    Path("libc.so.6").write_text("a library that the user is working on")
    for tree in (BUILD, prefix):
        for program in (tree / "bin").iterdir():
            assert "libc.so.6 => /" in run("ldd", program).stdout
        assert "libc.so.6 => /" in run("ldd", tree / "lib/libmpiprof-resolver.so").stdout


def test_the_library_example_builds_and_agrees_with_the_report(prefix, work):
    run("cmake", "-S", SOURCE / "docs/example/library", "-B", "example", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "example")
    run(prefix / "bin/mpiprof", "-o", "run", build("shares/recursion.c", compiler="gcc"), 10_000_000)
    leaf = function(report("run"), "leaf")
    assert run("example/hottest", "run").stdout.startswith(f"leaf: {leaf['self']} of")
    assert "no-such-run" in run("example/hottest", "no-such-run", status=1).stderr


def test_regions_and_event_names_work_from_an_installation(prefix, work):
    Path("CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.20)
        project(marked CXX)
        find_package(mpiprof REQUIRED)
        add_executable(marked {FIXTURES / "counters/scoped.cpp"})
        target_link_libraries(marked mpiprof::regions)""")
    run("cmake", "-S", ".", "-B", "marked", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "marked")
    run(prefix / "bin/mpiprof", "--tool=stat", "-o", "run", "marked/marked")
    assert [region["name"] for region in report("run")["regions"]] == ["scoped"]
    assert (prefix / "include/mpiprof/regions.f90").exists()
    lists = [run(tree / "bin/mpiprof", "events", "--all").stdout for tree in (prefix, BUILD)]
    assert lists[0] == lists[1]


def test_the_man_page_describes_every_command(prefix):
    need("man")
    page = run("man", "--warnings", "-l", prefix / "share/man/man1/mpiprof.1",
               env={"LC_ALL": "C", "MANWIDTH": 100})
    assert page.stderr == ""
    assert all(words in page.stdout for words in ("mpiprof doctor", "--lib-dir=DIR", "--fail-above=PERCENT"))


@pytest.mark.parametrize("line, offered", [("mpiprof re", "report resolve"),
                                           ("mpiprof report --for", "--format="),
                                           ("mpiprof report --by=l", "line"),
                                           ("mpiprof --tool ca", "callgrind cachegrind"),
                                           ("mpiprof -e branch-m", "branch-misses"),
                                           ("mpiprof ./a.out --to", "")])
def test_bash_completion(prefix, line, offered):
    script = ('source "$1/share/bash-completion/completions/mpiprof"; COMP_LINE=$2; COMP_POINT=${#2};'
              '_mpiprof "$1/bin/mpiprof"; echo "${COMPREPLY[*]}"')
    assert run("bash", "-c", script, "bash", prefix, line).stdout.strip() == offered


def test_zsh_completion(prefix):
    need("zsh")
    script = """
        zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell "path=(${(q)1}/bin \\$path); fpath=(${(q)1}/share/zsh/site-functions \\$fpath)"
        zpty -w shell 'autoload compinit; compinit -u -D; show() { print -r "RESULT $BUFFER END"; exit }'
        zpty -w shell 'zle -N show; bindkey "^T" show'
        zpty -w -n shell $'mpiprof rep\\t--forma\\tht\\t\\C-t'
        zpty -r shell output '*RESULT mpiprof*END*'; print -r $output"""
    assert "RESULT mpiprof report --format=html  END" in run("zsh", "-f", "-c", script, "zsh", prefix).stdout


def test_the_modulefile_puts_mpiprof_on_the_path(prefix):
    init = Path("/usr/share/modules/init/bash")
    if not init.exists():
        pytest.skip("environment-modules is not installed")
    script = 'source "$1"; module use "$2/share/modulefiles"; module load mpiprof; command -v mpiprof'
    assert run("bash", "-c", script, "bash", init, prefix).stdout.strip() == f"{prefix}/bin/mpiprof"


def package(generator, pattern):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", "packages")
    (file,) = Path("packages").glob(pattern)
    return file


def test_the_debian_package(work):
    need("dpkg-shlibdeps", "file")
    deb = package("DEB", "*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    assert all(name in depends for name in ("libdw1", "libarchive13", "libc6"))
    assert "mpi" not in depends
    run("dpkg-deb", "--extract", deb, "root")
    main_job(work / "root/usr")


def test_the_tarball_carries_its_libraries(work):
    run("tar", "xf", package("TGZ", "*.tar.gz"))
    (unpacked,) = work.glob("mpiprof-*")
    outside = [line.split()[0] for line in run("ldd", unpacked / "bin/mpiprof").stdout.splitlines()
               if "=>" in line and str(unpacked) not in line]
    assert set(outside) <= {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1"}
    main_job(unpacked, *as_ordinary_user())
