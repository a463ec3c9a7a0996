"""Who waited for whom, against planted delays and the program's own clock."""

import shutil
from pathlib import Path

import pytest

from cluster import LAUNCHERS, build_for_peer, cluster, peer_variables  # noqa: F401
from harness import MPIPROF, as_ordinary_user, build, mpiprof, report, run

LATE = "waits/late.c"
VERDICTS = {"imbalance", "changing-imbalance", "serialization", "idle-rank"}
KINDS = {"barrier": "collective", "broadcast": "collective", "reduction": "collective",
         "second_call": "collective", "immediate": "collective", "wildcard": "late-sender",
         "exchange": "late-sender", "polling": "late-sender", "probing": "late-sender",
         "late_receiver": "late-receiver", "fence": "collective", "file_write": "collective"}


def record(pattern, ranks=2, options=()):
    """Returns what the program printed."""
    return run(*as_ordinary_user(), MPIPROF, "--no-report", *options, "-o", "run", "-np", ranks, build(LATE),
               pattern).stdout


def verdicts(document):
    return {finding["kind"]: finding for finding in document["findings"] if finding["kind"] in VERDICTS}


def main_work(wait):
    """On a busy machine, a rank may be late even more for want of a core, and a step may lack samples."""
    work = [cause for cause in wait["causes"] if cause["activity"] in ("compute", "turn")]
    return next((cause for cause in work if cause["function"]), work[0])


def assert_planted_waits(printed):
    waits = report("--ranks=0", "run")["waits"]
    for caller, seconds in map(str.split, printed.splitlines()):
        rows = [row for row in waits if row["caller"] == caller]
        assert sum(row["wait_ns"] for row in rows) == pytest.approx(float(seconds) * 1e9, rel=0.1), caller
        assert rows[0]["kind"] == KINDS[caller], caller
        assert (main_work(rows[0])["function"], main_work(rows[0])["ranks"]) == ("extra_work", [1]), caller


@pytest.mark.parametrize("mpi", ["openmpi4", "openmpi5", "mpich", "intelmpi"])
def test_planted_delays_are_found_in_every_kind_of_call(work, mpi):
    if mpi == "intelmpi":
        variables = {**peer_variables(mpi), "I_MPI_FABRICS": "shm"}
        line = ["mpirun", "-np", 2, build_for_peer(mpi, LATE)]
    else:
        launcher, variables = LAUNCHERS[mpi].need(), {"OMPI_MCA_fcoll": "vulcan"}  # else two write alone
        line = [launcher.program, "-np", 2, build(LATE, compiler=launcher.compiler)]
    printed = mpiprof("--no-report", "-o", "run", *line, "calls", env=variables).stdout
    assert len(printed.splitlines()) == len(KINDS)
    assert_planted_waits(printed)
    document = report("run")
    assert document["waiting"]["clock_error_ns"] is None
    imbalance = verdicts(document)["imbalance"]
    assert (imbalance["ranks"], imbalance["function"]) == ([1], "extra_work")


def test_of_many_calls_a_sample_is_kept_and_merged_alike(work):
    printed = record("many")
    document = report("run")
    assert document["waiting"]["estimated"] and set(verdicts(document)) == {"imbalance"}
    of_first = report("--ranks=0", "run")
    (wait,) = [row for row in of_first["waits"] if row["caller"] == "barrier"]
    (in_calls_ns,) = [call["wall_ns"] for call in of_first["mpi_calls"] if call["name"] == "MPI_Barrier"]
    true_ns = float(printed.split()[1]) * 1e9
    # On a busy machine much of a call is time without a core, which the sample tells from waiting less well.
    assert wait["wait_ns"] == pytest.approx(true_ns, abs=max(0.1 * true_ns, 0.7 * (in_calls_ns - true_ns)))
    merge = MPIPROF.with_name("mpiprof-merge")
    if merge.exists():
        alone = mpiprof("report", "--format=json", "run").stdout
        shutil.rmtree("run/cache", ignore_errors=True)
        assert run("mpirun", "-np", 2, merge, "--format=json", "run").stdout == alone


@pytest.mark.parametrize("pattern, verdict, function", [("changing", "changing-imbalance", "extra_work"),
                                                        ("turns", "serialization", "usual_work")])
def test_equal_totals_hide_neither_a_changing_late_rank_nor_turns(work, pattern, verdict, function):
    record(pattern)
    document = report("run")
    assert any(main_work(wait)["function"] == function for wait in document["waits"][:1])
    found = verdicts(document)
    assert set(found) <= {verdict}
    # Ranks that lack cores are late for that reason, and get no verdict about their work.
    if all(rank["time"]["core_wait"] < rank["time"]["compute"] / 10 for rank in document["ranks"]):
        assert found[verdict]["function"] == function
        # A rank that loses its core inside MPI makes the other wait too.
        other_ns = sum(cause["ns"] for wait in document["waits"] for cause in wait["causes"] or []
                       if cause["activity"] not in ("compute", "turn"))
        whole_ns = document["waiting"]["wait_ns"]
        assert 0.8 * (whole_ns - other_ns) <= 2 * found[verdict]["lost_ns"] <= 1.2 * whole_ns


def test_a_chain_of_waits_leads_to_its_start(work):
    record("chain", ranks=3)
    (wait,) = [row for row in report("--ranks=2", "run")["waits"] if row["call"] == "MPI_Recv"]
    assert (main_work(wait)["function"], main_work(wait)["ranks"]) == ("extra_work", [0])


def test_a_master_is_idle_and_its_workers_are_balanced(work):
    record("master", ranks=3)
    document = report("run")
    assert verdicts(document)["idle-rank"]["ranks"] == [0]
    assert set(verdicts(document)) == {"idle-rank"}


@pytest.mark.parametrize("ranks", [2, 4])
def test_equal_work_gets_no_verdict(work, ranks):
    record("even", ranks)
    assert verdicts(report("run")) == {}


@pytest.mark.parametrize("pattern, activity", [("writer", "io"), ("sleeper", "blocked")])
def test_a_rank_that_writes_or_sleeps_is_late_but_no_imbalance(work, pattern, activity):
    record(pattern)
    document = report("run")
    assert verdicts(document) == {}
    cause = next(cause for cause in document["waits"][0]["causes"] if cause["activity"] != "core_wait")
    assert (cause["activity"], cause["ranks"]) == (activity, [1])


def test_ranks_that_take_short_naps_in_turn_get_no_verdict_about_their_work(work):
    record("naps")
    document = report("run")
    assert verdicts(document) == {}
    assert any(cause["activity"] == "blocked" for cause in document["waits"][0]["causes"])


def test_damaged_instances_cost_only_the_waits(work):
    record("even")
    measured = Path("run/ranks/0/1/measured.txt")
    measured.write_text(measured.read_text().replace("\ninstances\t", "\ninstances\t99"))
    document = report("run")
    assert document["waits"] is None and document["efficiency"] is not None
    assert any("instances of MPI calls cannot be read" in warning for warning in document["warnings"])


def test_a_host_with_another_clock_changes_no_wait(work, cluster):  # noqa: F811
    agent = work / "shifting-ssh"
    agent.write_text("#!/bin/sh\n"
                     'while [ "${1#-}" != "$1" ]; do shift; done; host=$1; shift\n'
                     'exec ssh "$host" unshare --time --monotonic=7777 sh -c "\'$*\'"\n')
    agent.chmod(0o755)
    # MPICH 4.0's MPI_Finalize can hang over TCP.
    result = cluster.mpiprof("--no-report", "--hang-timeout=30", "-o", "run", "mpiexec.mpich",
                             "-launcher-exec", agent, "-hosts", "head,node1", "-np", 2,
                             build(LATE, compiler="mpicc.mpich"), "calls", status=None)
    printed = result.stdout
    assert result.returncode in (0, 124) and len(printed.splitlines()) == len(KINDS), result.stderr
    moments = [int(line.split("\t")[5].split()[6]) for rank in (0, 1)
               for line in Path(f"run/ranks/0/{rank}/measured.txt").read_text().splitlines()
               if line.startswith("instances\t")]
    assert moments[1] - moments[0] == pytest.approx(7777e9, abs=5e9)
    assert_planted_waits(printed)
    assert 0 < report("run")["waiting"]["clock_error_ns"] < 20e6
    assert "clocks were aligned to within" in " ".join(mpiprof("report", "run").stdout.split())
