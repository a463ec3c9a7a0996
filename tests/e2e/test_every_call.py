"""Every watched function of MPI, in every binding and library: it works as before, with the right bytes."""

import re
import zlib
from collections import Counter
from pathlib import Path

import pytest
from every_call import SCRIPT, forms_of, write_program
from harness import SOURCE, report, run
from mpis import MPIS
from peers import peer

ROWS = (SOURCE / "wrappers/rundir/mpi_function_table.hpp").read_text().split("#define")[1]
TABLE = {name: "".join(re.findall(r'"([^"]*)"', arguments)).split()
         for name, arguments in re.findall(r"X\((\w+), \w+,([^)]*)\)", ROWS)}
NOT_TIMED = {"Pcontrol", "Request_free", "Type_free"}

# The library itself fails in these, also without mpiprof, or its Fortran module declares them wrongly.
BROKEN = {
    "intelmpi": {"Raccumulate", "Open_port"},
    ("mpich4", "mpi"): {"Parrived"},
    ("mpich4", "mpi_f08"): {"Neighbor_alltoallw", "Ineighbor_alltoallw", "Neighbor_alltoallw_init"},
    ("openmpi5", "mpi_f08"): {"Precv_init"},
}


def what_the_program_did():
    """By function, its calls and bytes; and by way and pair of ranks, the messages and their bytes."""
    calls, pairs = Counter(), Counter()
    for rank in range(3):
        for word, first, second in map(str.split, Path(f"calls.{rank}").read_text().splitlines()):
            if word in ("to", "put", "get"):
                table = "messages" if word == "to" else "one_sided"
                ends = (int(first), rank) if word == "get" else (rank, int(first))
                pairs.update({(table, *ends, "count"): 1, (table, *ends, "bytes"): 4 * int(second)})
            elif word in TABLE and word not in NOT_TIMED:
                calls.update({(word, "calls"): 1, (word, "bytes_sent"): 4 * int(first),
                              (word, "bytes_received"): 4 * int(second)})
    return +calls, +pairs


def what_mpiprof_saw():
    document = report("run")
    calls = Counter({(row["name"][4:], key): row[key] or 0 for row in document["mpi_calls"]
                     for key in ("calls", "bytes_sent", "bytes_received")})
    pairs = Counter({(table, row["from"], row["to"], key): row[key] for table in ("messages", "one_sided")
                     for row in document[table] for key in ("count", "bytes")})
    return +calls, +pairs


@pytest.mark.parametrize("name, binding", [
    *[("openmpi4", binding) for binding in ("c", "mpif.h", "mpi", "mpi_f08")],
    *[("mpich4", binding) for binding in ("c", "mpif.h", "mpi", "mpi_f08")],
    ("openmpi5", "c"), ("openmpi5", "mpi_f08"), ("mpich5", "large"), ("mpich5", "mpif.h"), ("mpi5-abi", "c"),
    ("intelmpi", "large"), ("intelmpi", "mpif.h")])
def test_results_calls_and_bytes(work, name, binding):
    mpi = MPIS[name]()
    functions = mpi.functions() - BROKEN.get(name, set()) - BROKEN.get((name, binding), set())
    text, suffix = write_program(binding, functions, seed=zlib.crc32(f"{name} {binding}".encode()))
    source = work / f"every_call{suffix}"
    source.write_text(text)
    flags = ["-w", "-ffree-line-length-none", "-fallow-argument-mismatch"] if suffix != ".c" else ["-w"]
    mpi.profile(3, mpi.compile(source, *flags))
    (seen_calls, seen_pairs), (calls, pairs) = what_mpiprof_saw(), what_the_program_did()
    assert dict(seen_calls) == dict(calls)
    assert dict(seen_pairs) == dict(pairs)


def test_the_program_has_every_function():
    forms = [form for paragraph in SCRIPT.read_text().split("\n\n") for form in forms_of(paragraph)]
    assert set(TABLE) - set(re.findall(r"(\w+)\(", "\n".join(forms))) == {"Abort", "Comm_join", "Init"}


def test_the_table_has_the_arguments_of_mpi_5():
    """A string is an argument whose type is of characters."""
    header = (peer("mpich5") / "include/mpi_abi.h").read_text()
    for name, arguments in TABLE.items():
        declared = re.search(rf"\bMPI_{name}\(([^)]*)\)", header)[1].split(",")
        strings = ["char" in argument and not name.startswith("Init") for argument in declared
                   if argument != "void"]
        assert [argument.startswith("'") for argument in arguments] == strings or name == "Pcontrol", name


def test_intels_benchmarks(work):
    """They check nothing, but make their calls with many sizes, communicators and windows."""
    mpi = MPIS["intelmpi"]()
    for suite in ("IMB-MPI1", "IMB-NBC", "IMB-RMA", "IMB-P2P"):
        line = [peer("intelmpi") / "bin" / suite, "-msglog", "3:4", "-iter", 2]
        run("rm", "-rf", "run")
        assert "All processes entering MPI_Finalize" in mpi.profile(2, *line).stdout
        document = report("run")
        moved = {key: sum(row[key] or 0 for row in document["mpi_calls"] if re.search("end|ecv", row["name"]))
                 for key in ("bytes_sent", "bytes_received")}
        by_pair = sum(row["bytes"] for row in document["messages"])
        assert moved["bytes_sent"] == moved["bytes_received"] == by_pair
