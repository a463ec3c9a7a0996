"""Input that is too large, under a cap on the memory, and output that does not fit."""

import gzip
import os
from pathlib import Path

import pytest
from harness import MPIPROF, mpiprof, run

MIB = 1 << 20
HEADER = b"events: Ir\nfn=f\n1 7\n"


def capped(line, kilobytes=1_000_000):
    """The message of a shell line that fails, in which $0 is mpiprof."""
    message = run("sh", "-c", f"ulimit -v {kilobytes}; {line}", MPIPROF, status=1).stderr
    assert "bad_alloc" not in message
    return message


def pack(start, piece, mebibytes):
    """gzip's streams may follow each other."""
    Path("huge.gz").write_bytes(gzip.compress(start) + gzip.compress(piece * (MIB // len(piece))) * mebibytes)


@pytest.mark.parametrize("start", [b"events: Ir\nfn=", b"main;" * 100], ids=["callgrind", "folded"])
def test_a_packed_line_of_three_gibibytes_is_refused(work, start):
    pack(start, b"a", 3072)
    assert "cannot read huge.gz: a line exceeds the limit of 64 MiB" in capped('"$0" report huge.gz')


def test_the_costs_before_a_line_that_is_too_long_are_kept(work):
    Path("long").write_bytes(HEADER + b"fn=" + b"a" * 65 * MIB + b"\n1 1\n")
    text = mpiprof("report", "--strict", "long", status=3).stdout
    assert "limit of 64 MiB" in text and "7 instructions" in text


@pytest.mark.parametrize("arguments", ["--log -", "--obj /bin/true"])
def test_an_endless_line_is_refused(work, arguments):
    assert "standard input: a line exceeds the limit" in capped(f'"$0" symbolize {arguments} </dev/zero')


def test_running_out_of_memory_names_the_file_and_leaves_no_output(work):
    pack(HEADER, b"1 7\n", 1024)
    Path("plain").write_bytes(HEADER)
    os.truncate("plain", 3072 * MIB)
    for name in ("huge.gz", "plain"):
        message = capped(f'"$0" report -o out {name}', 500_000)
        assert "not enough memory" in message and name in message and "ulimit -v" in message
    assert "not enough memory for standard input" in capped('yes | "$0" symbolize --log -', 500_000)
    assert not Path("out").exists()


def test_an_output_that_does_not_fit_leaves_things_as_they_were(work):
    Path("profile").write_bytes(HEADER)
    Path("old").write_text("the last report")
    Path("old").chmod(0o640)
    for name in ("new", "old"):
        assert f"cannot write {name}" in capped(f'ulimit -f 0; "$0" report -o {name} profile')
    assert sorted(os.listdir()) == ["old", "profile"] and Path("old").read_text() == "the last report"

    Path("link").symlink_to("old")
    for name in ("old", "link"):
        mpiprof("report", "-o", name, "profile")
    assert "7 instructions" in Path("old").read_text()
    assert Path("link").is_symlink() and Path("old").stat().st_mode & 0o777 == 0o640
