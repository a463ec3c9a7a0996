"""Each source of debug files, on profiles of the bare tools."""

import io
import lzma
import os
import shutil
import socket
import subprocess
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bare_tools import build_id, build_id_path, debug_file, library, module, place, program, record, stripped
from harness import MPIPROF, as_ordinary_user, build, function, mpiprof, need, report, run
from stripped_app import assert_named, assert_refused, verdicts

pytest_plugins = ["stripped_app"]


def test_the_file_itself(app):
    profile = app.profile("perf")
    place(library(), app.library)
    assert_named(profile)
    assert verdicts(profile) == {str(app.library): ("accepted", "the file itself", "same build-id")}


def test_debug_dir_is_searched_at_any_depth_under_any_name(app, work):
    found = debug_file(library(), work / "search/deep/er/notes.txt")
    (work / "search/loop").symlink_to(work / "search")
    (work / "search/broken.so").write_bytes(b"\x7fELF" + bytes(100))
    os.mkfifo(work / "search/pipe")
    document = assert_named(app.profile("perf"), "--debug-dir=search")
    assert module(document, "libwork")["symbols_from"] == str(found)


@pytest.mark.parametrize("tool", ["perf", "pprof", "callgrind"])
def test_a_debug_file_suffices_where_the_library_is_on_another_machine(app, work, tool):
    profile = app.profile(tool)
    app.library.unlink()
    # gperftools tells only the name and the mapping's size; callgrind's functions tell more than a name.
    debug_file(library(), work / "search" / ("libwork.so.1.debug" if tool == "pprof" else "anything"))
    assert_named(profile, "--debug-dir=search", verified=tool == "perf")


def test_sysroot_has_a_build_id_tree_and_keeps_absolute_links_inside(app, work):
    profile = app.profile("perf")
    root = work / "root"
    stripped(library(), root / "elsewhere/library")
    link = root / app.library.relative_to("/")
    link.parent.mkdir(parents=True)
    link.symlink_to("/elsewhere/library")
    found = debug_file(library(), root / "usr/lib/debug" / (build_id_path(library()) + ".debug"))
    app.library.unlink()
    assert_named(profile, "--sysroot", root)
    trail = verdicts(profile, "--sysroot", root)
    assert trail[str(root / "elsewhere/library")] == ("accepted", "--sysroot", "same build-id")
    assert trail[str(found)] == ("accepted", "build-id tree", "same build-id")


def test_path_map_replaces_whole_folders(app, work):
    profile = app.profile("pprof")
    place(library(), work / "new/libwork.so.1")
    app.library.unlink()
    assert_named(profile, f"--path-map={app.folder}/={work}/new", verified=False)
    assert verdicts(profile, f"--path-map={str(app.folder)[:-1]}={work}/new") == {
        str(app.library): ("refused", "the file itself", "it does not exist")}


def test_perfs_cache_outlives_a_rebuild(app, work):
    profile = app.profile("perf")
    run("perf", "buildid-cache", "--add", library())
    place(library("-DMOVED"), app.library)
    assert "/.debug/.build-id/" in module(assert_named(profile), "libwork")["symbols_from"]


def test_minidebuginfo_names_functions(app, work):
    profile = app.profile("perf")
    mini = debug_file(library(), work / "mini")
    run("objcopy", "--strip-all", "--keep-symbol=hidden_kernel", mini)
    Path("mini.xz").write_bytes(lzma.compress(mini.read_bytes()))
    stripped(library(), app.library, "--add-section=.gnu_debugdata=mini.xz")
    assert function(report(profile), "hidden_kernel")["named_by"] == "symbols"
    mpiprof("resolve", profile, "-o", "out")
    assert "hidden_kernel" in run("perf", "--buildid-dir", "out/buildid", "report", "-i", profile).stdout

    Path("mini.xz").write_bytes(Path("mini.xz").read_bytes()[:100])
    stripped(library(), app.library, "--add-section=.gnu_debugdata=mini.xz")
    assert_refused(f"{app.library}(.gnu_debugdata)", "damaged", profile)


@pytest.fixture
def dwz_pair(work):
    """The library's debug file, and the dwz file that it shares with another."""
    need("dwz")
    debug = debug_file(library(), work / "tree/usr/lib/debug/libwork.debug")
    other = debug_file(library(), work / "other.debug")
    shared = work / "tree/usr/lib/debug/.dwz/work.debug"
    shared.parent.mkdir()
    run("dwz", "-m", shared, "-M", "/usr/lib/debug/.dwz/work.debug", debug, other)
    return debug, shared


def test_a_missing_dwz_file_is_said(app, dwz_pair):
    dwz_pair[1].unlink()
    warnings = report(app.profile("perf"), "--debug-dir=tree")["warnings"]
    assert any("lacks its dwz file /usr/lib/debug/.dwz/work.debug" in warning for warning in warnings)


def test_the_vdso_is_taken_from_this_process(work):
    source = "int main() { struct timespec t; for (int i = 0; i < 3000000; ++i) clock_gettime(1, &t); }"
    run("gcc", "-include", "time.h", "-xc", "-", "-o", "clock", input=source)
    document = report(record("perf", "perf.data", "./clock"), env={"HOME": work})
    assert module(document, "[vdso]")["verified"] is True


# Packages


def make_package(kind, work):
    """Packs the folder `tree` with the real tools."""
    if kind.startswith("tar"):
        run("tar", "-caf", f"work.{kind}", "-C", "tree", ".")
    elif kind == "rpm":
        need("rpmbuild")
        Path("work.spec").write_text(
            "Name: work-debuginfo\nVersion: 1\nRelease: 1\nSummary: test\nLicense: none\nAutoReqProv: no\n"
            f"%description\n%install\ncp -a {work}/tree/usr %{{buildroot}}\n%files\n/usr/lib/debug\n")
        run("rpmbuild", "-bb", "work.spec", "-D", f"_topdir {work}/rpm", "-D", "__os_install_post %{nil}",
            "-D", "_build_id_links none", "-D", "debug_package %{nil}")
        next(work.glob("rpm/RPMS/*/*.rpm")).rename("work.rpm")
    else:
        need("dpkg-deb")
        (work / "tree/DEBIAN").mkdir(mode=0o755)
        (work / "tree/DEBIAN/control").write_text(
            "Package: work-dbgsym\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: test\n")
        run("dpkg-deb", "-Zzstd" if kind == "ddeb" else "-Zxz", "--build", "tree", f"work.{kind}")
    shutil.rmtree("tree")
    return work / f"work.{kind}"


@pytest.mark.parametrize("kind", ["deb", "ddeb", "rpm", "tar", "tar.gz", "tar.zst"])
def test_a_package_gives_debug_files_with_their_dwz_file(app, work, dwz_pair, kind):
    package = make_package(kind, work)
    document = assert_named(app.profile("perf"), "--package", package)
    assert module(document, "libwork")["symbols_from"].startswith(str(work / "cache-home/mpiprof"))
    assert not [warning for warning in document["warnings"] if "dwz" in warning]
    assert function(report(app.profile("perf"), "--inline", "--package", package), "damp")["self"] > 0


def test_a_package_is_unpacked_once_even_by_concurrent_runs(app, work):
    debug_file(library(), work / "tree/libwork.debug")
    package, profile = make_package("tar.gz", work), app.profile("perf")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: assert_named(profile, "--package", package), range(4)))
    (folder,) = (work / "cache-home/mpiprof/packages").iterdir()
    (unpacked,) = folder.glob("*/libwork.debug")
    before = unpacked.stat()
    assert_named(profile, "--package", package)
    assert (unpacked.stat().st_ino, unpacked.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_members_never_leave_the_cache(app, work):
    contents = library().read_bytes()
    outside = work / "outside"
    outside.mkdir()
    with tarfile.open("odd.tar", "w") as archive:
        for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE):
            link = tarfile.TarInfo("door")
            link.type, link.linkname = kind, str(outside)
            archive.addfile(link)
        for name in ["door/through", f"{outside}/absolute", "../../../../outside/up", "..", "x" * 400]:
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            archive.addfile(member, io.BytesIO(contents))
    assert_named(app.profile("perf"), "--package=odd.tar")
    assert list(outside.iterdir()) == []
    (folder,) = (work / "cache-home/mpiprof/packages").iterdir()
    assert len(list(folder.glob("*/*"))) == 5
    assert not [path for path in folder.rglob("*") if path.is_symlink()]


def test_bad_packages_and_folders_get_a_message_and_leave_nothing(app, work):
    debug_file(library(), work / "tree/libwork.debug")
    whole = make_package("deb", work).read_bytes()
    huge = tarfile.TarInfo("huge")
    huge.size = 1 << 40
    for name, contents in [("cut.deb", whole[:-300]), ("empty.deb", b""), ("page.deb", b"<html>404</html>\n"),
                           ("huge.tar", huge.tobuf(tarfile.GNU_FORMAT) + bytes(1024))]:
        Path(name).write_bytes(contents)
    for option, message in [("--package=cut.deb", "cannot read the package cut.deb"),
                            ("--package=empty.deb", "it is empty"),
                            ("--package=page.deb", "download it again"),
                            ("--package=huge.tar", "more than the limit of 32"),
                            ("--package=absent.deb", "No such file"),
                            ("--package=.", "--debug-dir"),
                            (f"--package={library()}", "it is an ELF file"),
                            ("--debug-dir=absent", "cannot search --debug-dir absent"),
                            ("--debug-dir=work.deb", "for a package, use --package"),
                            ("--sysroot=absent", "cannot search --sysroot absent")]:
        assert message in mpiprof("report", option, app.profile("perf"), status=1).stderr
    assert list((work / "cache-home/mpiprof/packages").iterdir()) == []


def test_an_unwritable_cache_is_said(app, work):
    debug_file(library(), work / "tree/libwork.debug")
    package = make_package("tar", work)
    place(app.profile("pprof"), "cpu.prof").chmod(0o644)
    (work / "locked").mkdir(mode=0o555)
    result = run(*as_ordinary_user(), MPIPROF, "report", "--package", package, "cpu.prof",
                 env={"XDG_CACHE_HOME": work / "locked"}, status=1)
    assert "Permission denied" in result.stderr and "export XDG_CACHE_HOME=" in result.stderr


def test_a_package_of_another_version_is_said(app, work):
    debug_file(library("-DGROWN"), work / "tree/0123.debug")
    package = make_package("tar", work)
    assert_refused(package, "no file of this build-id", app.profile("perf"), "--package", package)


# debuginfod


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_debuginfod_gives_the_debug_file_the_code_and_the_dwz_file(app, work, dwz_pair):
    need("debuginfod", "debuginfod-find")
    profile = app.profile("perf")
    app.library.rename(work / "tree/libwork.so.1")
    port = free_port()
    client = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "no_proxy": "127.0.0.1"}
    server = subprocess.Popen(["debuginfod", "-p", str(port), "-d", ":memory:", "-c", "1", "-F", "tree"],
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wanted = [("executable", library()), ("debuginfo", library()), ("debuginfo", dwz_pair[1])]
        for kind, file in wanted:
            # The client remembers a miss, so each try has a cache of its own.
            for attempt in range(3000):
                probe = {**client, "DEBUGINFOD_CACHE_PATH": work / f"probe{attempt}"}
                if run("debuginfod-find", kind, build_id(file), status=None, env=probe).returncode == 0:
                    break
                assert server.poll() is None
                time.sleep(0.1)
        assert_named(profile, env=client)
        trail = verdicts(profile, env=client)
        accepted = [(source, Path(path).name) for path, (verdict, source, _) in trail.items()
                    if verdict == "accepted"]
        assert accepted == [("debuginfod", "debuginfo"), ("debuginfod", "executable"),
                            ("dwz file, debuginfod", "debuginfo")]
    finally:
        server.kill()
        server.wait()


def test_a_silent_debuginfod_server_costs_one_warning(app):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        silent.listen()
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        client = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_TIMEOUT": 1, "no_proxy": "127.0.0.1"}
        warnings = report(app.profile("perf"), env=client)["warnings"]
    assert len([warning for warning in warnings if f"no debug files from {url}" in warning]) == 1


def test_a_file_in_which_the_callers_follow_no_call_is_refused(work):
    ran = library("-fno-optimize-sibling-calls")
    installed = place(ran, work / "app/libwork.so.1")
    profile = record("pprof", work / "cpu.prof", program(work / "app", installed), 20_000_000)
    installed.unlink()
    place(ran, work / "right/libwork.so.1")
    assert_named(profile, "--debug-dir=right", verified=False)
    wrong = place(library("-DMOVED"), work / "wrong/libwork.so.1")
    assert "gives no names" in assert_refused(wrong, "follow no call", profile, "--debug-dir=wrong")

    os.utime(place(wrong, installed), (0, 0))
    assert f"--path-map={work}/app=FOLDER" in assert_refused(installed, "follow no call", profile)
    assert_named(profile, f"--path-map={work}/app={work}/right", verified=False)


@pytest.mark.parametrize("tool, options", [("pprof", []), ("perf", ["-B", "--call-graph=dwarf"])])
def test_an_interrupted_instruction_is_no_evidence_against_a_file(work, tool, options):
    command = build("debuginfo/interrupted.c", compiler="gcc")
    document = report("--no-match", record(tool, work / "profile", command, options=options))
    assert function(document, "on_alarm")["self"] > 0
    assert module(document, "interrupted")["verified"] is False
