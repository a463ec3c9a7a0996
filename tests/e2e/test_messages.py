"""Bytes, sizes and peers of MPI calls, their callers, and polling loops."""

import csv
import io
import re
import sys
from pathlib import Path

import pytest
from harness import build, line_of, mpiprof, need, report, run
from mpis import MPIS
from running import rank_folder

PLANTED = "messages/planted.c"


def record(pattern, *options):
    """Returns the seconds that rank 0 worked, and those that the pattern took there."""
    result = mpiprof(*options, "--no-report", "-o", "run", "-np", 2, build(PLANTED, "-pthread"), pattern)
    return [float(seconds) for seconds in result.stdout.split()]


def call(document, name):
    (row,) = [row for row in document["mpi_calls"] if row["name"] == name]
    return row


def test_a_site_has_its_bytes_sizes_and_spread(work):
    record("sizes")
    document = report("run")
    (site,) = call(document, "MPI_Sendrecv")["sites"]
    of_rank = 100 * 8 + 3 * 32768
    assert site["caller"]["line"] == line_of(PLANTED, "MPI_Sendrecv(")
    assert (site["ranks"], site["bytes_sent"], site["bytes_received"]) == (2, 2 * of_rank, 2 * of_rank)
    assert site["sizes"] == [{"max_bytes": 0, "count": 8}, {"max_bytes": 8, "count": 400},
                             {"max_bytes": 32768, "count": 12}]
    assert site["bytes_spread"] == {**dict.fromkeys(("min", "mean", "max"), 2 * of_rank), "max_rank": 0}
    assert site["wall_spread"]["min"] + site["wall_spread"]["max"] == site["wall_ns"]
    pairs = [{"from": rank, "to": 1 - rank, "count": 105, "bytes": of_rank} for rank in range(2)]
    assert document["messages"] == pairs and document["one_sided"] == []
    assert report("--ranks=1", "run")["messages"] == pairs[1:]

    rows = csv.DictReader(io.StringIO(mpiprof("report", "--by=peer", "--format=csv", "run").stdout))
    assert [{key: int(value) for key, value in row.items()} for row in rows] == pairs
    text = mpiprof("report", "--by=peer", "run").stdout
    assert re.search(r"^ +0 +1 +105 +96.8 KiB", text, re.M) and re.search(r"up to 8 B +400 ", text)


def test_without_timing_the_messages_are_unknown(work):
    record("sizes", "--no-mpi-timing")
    assert report("run")["messages"] is None
    assert "These inputs hold no messages" in mpiprof("report", "--by=peer", "run").stdout


def test_a_damaged_list_of_peers_is_noticed(work):
    record("sizes")
    (file,) = rank_folder("run", 1).glob("mpi.*.txt")
    file.write_text(file.read_text().replace("peers\t0 105 ", "peers\t0 106 "))
    document = report("run")
    assert [row["from"] for row in document["messages"]] == [0]
    assert any("mpi.*.txt, is damaged" in warning for warning in document["warnings"])


def test_a_library_of_an_unknown_kind_gets_times_and_a_note(work):
    library = build("messages/unknown_mpi.c", "-DLIBRARY", "-shared", "-fPIC", compiler="gcc",
                    name="libmpi.so")
    mpiprof("--no-report", "-o", "run", build("messages/unknown_mpi.c", library, compiler="gcc"))
    document = report("run")
    send = call(document, "MPI_Send")
    assert (send["calls"], send["bytes_sent"], document["messages"]) == (1, None, None)
    assert any("MPI calls have times only" in note for note in document["notes"])


@pytest.mark.parametrize("pattern", ["spin", "nap", "work-each-time", "work-now-and-then", "work-once"])
def test_polling_is_waiting_but_work_between_polls_is_not(work, pattern):
    """On a busy machine the work takes longer than its CPU time, so that is only a lower bound."""
    worked, took = record(pattern)
    polling = call(report("--ranks=0", "run"), "MPI_Test")["wall_ns"] / 1e9
    assert polling <= 1.02 * took - 0.9 * worked
    if worked == 0:
        assert polling >= 0.85 * took


def test_a_wrapper_leads_on_to_its_callers(work):
    record("wrapper")
    (site,) = call(report("--ranks=0", "run"), "MPI_Allreduce")["sites"]
    assert site["caller"]["name"] == "sum_over_ranks"
    assert {(row["caller"]["name"], row["caller"]["line"], row["through"]) for row in site["callers"]} == {
        ("pressure", line_of(PLANTED, "the long wait"), "sum_over_ranks"),
        ("velocity", line_of(PLANTED, "the short wait"), "sum_over_ranks")}
    assert sum(row["wall_ns"] for row in site["callers"]) == pytest.approx(site["wall_ns"], rel=0.01)
    assert re.search(r"up to \d+ .*MPI_Allreduce +pressure +planted.c:\d+ +sum_over_ranks",
                     mpiprof("report", "run", env={"COLUMNS": 140}).stdout)


@pytest.mark.parametrize("name", ["debian", "mpich5"])
def test_mpi4py_has_bytes_and_leads_on_to_the_lines_of_python(work, name):
    mpi = MPIS["openmpi4" if name == "debian" else name]()
    python = sys.executable if name == "debian" else mpi.launcher.with_name("python")
    if run(python, "-c", "import mpi4py", status=None).returncode != 0:
        pytest.skip("python3-mpi4py is not installed")
    script = "messages/planted.py"
    waited = float(mpi.profile(2, python, Path(__file__).parent.parent / "fixtures" / script).stdout)
    document = report("--ranks=0", "run")
    assert document["messages"] == [{"from": 0, "to": 1, "count": 1, "bytes": 800}]
    assert call(document, "MPI_Allreduce")["bytes_sent"] == 16
    (site,) = call(document, "MPI_Allreduce")["sites"]
    (row,) = [row for row in site["callers"] if row["caller"]["line"] == line_of(script, "the long wait")]
    assert (row["caller"]["name"], Path(row["caller"]["file"]).name) == ("pressure", "planted.py")
    assert row["wall_ns"] == pytest.approx(waited * 1e9, rel=0.2)


def test_other_threads_are_listed_apart_and_keep_their_bytes(work):
    record("threads")
    document = report("--ranks=0", "run")
    threads = {row["name"]: row for row in document["mpi_thread_calls"]}
    of_main = call(document, "MPI_Irecv")
    assert (of_main["calls"], of_main["bytes_received"]) == (200, 1000)
    assert (threads["MPI_Irecv"]["calls"], threads["MPI_Irecv"]["bytes_received"]) == (800, 2000)
    assert document["messages"] == [{"from": 0, "to": 0, "count": 1000, "bytes": 3000}]


def test_handles_that_were_freed_take_no_room(work):
    record("handles")
    document = report("run")
    assert document["messages"] == [{"from": rank, "to": rank, "count": 20000, "bytes": 80000}
                                    for rank in range(2)]
    assert not any("missing from the bytes" in warning for warning in document["warnings"])


def lammps():
    need("lmp")
    melt = Path("/usr/share/lammps/examples/melt/in.melt")
    if not melt.exists():
        pytest.skip("lammps-examples is not installed")
    Path("in.melt").write_text(re.sub(r"^run\s+\d+", "run 40", melt.read_text(), flags=re.M))
    return ["lmp", "-in", "in.melt", "-log", "none"]


def gromacs():
    """One rank of its own does the long-range forces, so there are several communicators."""
    need("gmx", "gmx_mpi")
    Path("topol.top").write_text('#include "oplsaa.ff/forcefield.itp"\n#include "oplsaa.ff/spce.itp"\n'
                                 "[ system ]\nwater\n[ molecules ]\n")
    Path("grompp.mdp").write_text("nsteps = 20\ndt = 0.001\ncoulombtype = PME\n")
    run("gmx", "solvate", "-cs", "spc216.gro", "-box", 3, "-o", "conf.gro", "-p", "topol.top")
    run("gmx", "grompp")
    return ["gmx_mpi", "mdrun", "-ntomp", 1, "-npme", 1, "-notunepme"]


@pytest.mark.parametrize("application", [lammps, gromacs])
def test_bytes_by_peer_equal_open_mpis_own_count(work, application):
    monitoring = {"OMPI_MCA_pml_monitoring_enable": 2, "OMPI_MCA_pml_monitoring_enable_output": 3,
                  "OMPI_MCA_pml_monitoring_filename": "counted"}
    mpiprof("--no-report", "-o", "run", "-np", 4, *application(), env=monitoring)
    counted = [[int(number) for number in line] for file in sorted(work.glob("counted.*.prof"))
               for line in re.findall(r"^E\t(\d+)\t(\d+)\t(\d+) bytes\t(\d+) msgs", file.read_text(), re.M)]
    assert len(counted) >= 8
    seen = [[row[key] for key in ("from", "to", "bytes", "count")] for row in report("run")["messages"]]
    assert seen == counted
