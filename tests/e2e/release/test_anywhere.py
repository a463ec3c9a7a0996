"""What the release tarball must do on every Linux. scripts/test-release runs these on several."""

import contextlib
import functools
import http.server
import json
import os
import ssl
import tarfile
import threading
from pathlib import Path

import pytest

from bare_tools import build_id, debug_file, library, program, stripped
from harness import MPIPROF, PREFIX, as_ordinary_user, build, function, mpiprof, report, run

BUNDLED = PREFIX / "lib/mpiprof/bundled"
SYSTEM = os.environ.get("MPIPROF_TEST_SYSTEM", "host")


def test_this_is_the_system_that_was_asked_for():
    glibc = os.confstr("CS_GNU_LIBC_VERSION").replace(" ", "-")
    assert glibc == {"host": glibc, "debian-13": "glibc-2.41"}.get(SYSTEM, SYSTEM)


@pytest.mark.parametrize("tool, units", [("auto", 20_000_000), ("pprof", 20_000_000), ("callgrind", 200_000)])
def test_an_ordinary_user_profiles_an_mpi_job(work, tool, units):
    summary = run(*as_ordinary_user(), MPIPROF, f"--tool={tool}", "-o", "run", "-np", 2,
                  build("shares/shares.c"), units, 1).stderr
    assert "heavy" in summary
    document = report("run", "--strict")
    heavy = function(document, "heavy")
    assert (heavy["named_by"], heavy["max_rank"]) == ("debuginfo", 1)
    assert function(document, "main")["total"] > heavy["self"] > function(document, "light")["self"] > 0
    assert [call["calls"] for call in document["mpi_calls"] if call["name"] == "MPI_Barrier"] == [10]


def test_mpiprof_merge_uses_the_systems_mpi(work):
    mpiprof("--tool=pprof", "--no-report", "-o", "run", "-np", 2, build("shares/shares.c"), 10_000_000)
    merged = run("mpirun", "-np", 2, PREFIX / "bin/mpiprof-merge", "--format=json", "run")
    assert "one process" not in merged.stderr
    assert json.loads(merged.stdout) == report("run")


def mapped_files(text):
    return {Path(line.split(maxsplit=5)[5]) for line in text.splitlines() if " /" in line and ".so" in line}


def test_nothing_bundled_enters_the_program(work):
    command = ["cat", "/proc/self/maps"]
    added = mapped_files(mpiprof("--tool=pprof", *command).stdout) - mapped_files(run(*command).stdout)
    own = {file for file in added if file.parent == BUNDLED.parent}
    assert "libmpiprof-runtime.so" in {file.name for file in own}
    assert {file.name.split(".")[0].split("-")[0] for file in added - own} <= {"libdl", "libpthread", "librt"}
    assert str(BUNDLED) not in mpiprof("--tool=pprof", "env").stdout


@pytest.fixture
def hostile_path(work, monkeypatch):
    """An LD_LIBRARY_PATH with a broken file for each library that the tarball has, under any of its names."""
    names = {file.name for file in PREFIX.glob("lib/mpiprof/**/*.so*")}
    names |= {name.replace("mpiprof-", "") for name in names}
    Path("hostile").mkdir()
    for name in names:
        Path("hostile", name).write_text("no library")
    return {"LD_LIBRARY_PATH": work / "hostile"}


@pytest.fixture
def stripped_run(work, hostile_path):
    """Records "run", in which hidden_kernel has no name until the file "debug" is found."""
    stripped(library("-Wl,--build-id"), work / "libwork.so.1")
    debug_file(library("-Wl,--build-id"), work / "debug")
    mpiprof("--tool=pprof", "--no-report", "-o", "run", program(work, library()), 5 * 10**7, env=hostile_path)


def test_archives_are_read_whatever_the_library_path(stripped_run, hostile_path):
    with tarfile.open("debug.tar.xz", "w:xz") as archive:
        archive.add("debug")
    os.remove("debug")
    assert function(report("--package=debug.tar.xz", "run", env=hostile_path), "hidden_kernel")["self"] > 0


@contextlib.contextmanager
def serving(folder, certificate):
    """The URL of an HTTPS server on loopback."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_debuginfod_trusts_the_users_certificates_and_no_others(stripped_run, hostile_path):
    os.renames("debug", f"served/buildid/{build_id('libwork.so.1')}/debuginfo")
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test",
        "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "server.pem", "-out", "server.pem")
    with serving("served", "server.pem") as url:
        client = {**hostile_path, "DEBUGINFOD_URLS": url, "no_proxy": "127.0.0.1"}
        refused = report("run", env={**client, "DEBUGINFOD_CACHE_PATH": "first"})
        trusted = report("run", env={**client, "SSL_CERT_FILE": "server.pem"})
    assert "hidden_kernel" not in [row["name"] for row in refused["functions"]]
    assert function(trusted, "hidden_kernel")["named_by"] == "debuginfo"


def test_zydis_and_libpfm_are_inside(work, hostile_path):
    crashing = build("crashes/alone.c", "-pthread", compiler="gcc")
    mpiprof("--tool=none", "-o", "run", crashing, "segv", status=139)
    assert report("run", env=hostile_path)["crashes"][0]["instruction"].startswith("mov")
    assert "Zydis" in run("readelf", "--dynamic", MPIPROF).stdout
    event = mpiprof("events", "--format=json", "--pmu=skx", "L2_RQSTS:MISS", env=hostile_path).stdout
    assert json.loads(event)["config"] == "0x3f24"
