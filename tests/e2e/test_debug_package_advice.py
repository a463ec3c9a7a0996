"""The package and the command that mpiprof offers for a stripped library, on each kind of distribution."""

import lzma
import re
from pathlib import Path

import pytest

from bare_tools import build_id, library, stripped
from harness import mpiprof, run


def system(work, release):
    """The root of a machine that has the stripped library in /usr/lib64, and a profile from there."""
    root = work / "root"
    stripped(library(), root / "usr/lib64/libwork.so.1")
    (root / "etc").mkdir()
    (root / "etc/os-release").write_text(release)
    address = re.search(r"(\w+) t hidden_kernel", run("nm", library()).stdout)[1]
    Path("callgrind.out").write_text(
        f"positions: instr\nevents: Ir\nob=/usr/lib64/libwork.so.1\nfn=0x{address}\n0x{address} 100\n")
    dpkg = root / "var/lib/dpkg"
    (dpkg / "info").mkdir(parents=True)
    (dpkg / "info/libwork1:amd64.list").write_text("/lib64\n/lib64/libwork.so.1\n")
    (dpkg / "status").write_text("".join(
        f"Package: libwork1\nArchitecture: {architecture}\nSource: libwork (1.0)\nVersion: 2:1.0-3+b1\n\n"
        for architecture in ["i386", "amd64"]))
    return root


@pytest.mark.parametrize("release, command", [
    ("ID=debian\n", "/debian-debug/pool/main/libw/libwork/libwork1-dbgsym_1.0-3+b1_amd64.deb"),
    ("ID=ubuntu\nID_LIKE=debian\n", "/+files/libwork1-dbgsym_1.0-3+b1_amd64.ddeb"),
    ('ID="rocky"\nID_LIKE="rhel centos fedora"\n',
     "dnf download --debuginfo $(rpm -qf /usr/lib64/libwork.so.1)"),
    ('ID="sles"\nID_LIKE="suse"\n', "zypper --plus-content debug"),
    ("ID=unheard-of\n", "add --debug-dir"),
])
def test_the_remedy_is_the_distributions_own(work, release, command):
    root = system(work, release)
    assert command in mpiprof("resolve", "--sysroot", root, "callgrind.out", "-o", "out").stdout


def test_the_remedy_is_the_package_that_apt_lists_with_the_build_id(work):
    lists = system(work, "ID=debian\n") / "var/lib/apt/lists"
    lists.mkdir(parents=True)
    filler = "".join(f"Package: other{n}\nVersion: 1\nBuild-Ids: {n:040x}\n\n" for n in range(10000))
    stanza = f"Package: work-dbg\nVersion: 1.0-3\nBuild-Ids: 00ff {build_id(library())}\n"
    packed = lzma.compress((filler + stanza).encode(), preset=0)
    (lists / "mirror_main_binary-amd64_Packages.xz").write_bytes(packed)
    text = mpiprof("resolve", "--sysroot=root", "callgrind.out", "-o", "out").stdout
    assert "apt-get download work-dbg=1.0-3" in text and "--package work-dbg_*deb" in text
