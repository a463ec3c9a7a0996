"""Events by name: `mpiprof events`, and the spellings of -e. LIBPFM_FORCE_PMU plays another CPU."""

import json
import platform
from pathlib import Path

import pytest

from counting import about, figure, has_hardware_counters, need_libpfm, record, regions, script
from harness import MPIPROF, PREFIX, as_ordinary_user, function, mpiprof, need, report, run

BSQ = "BSQ_CACHE_REFERENCE:6000:0x10f"


@pytest.fixture
def x86_names():
    need_libpfm()
    if platform.machine() != "x86_64":
        pytest.skip("libpfm4 knows only the CPUs of its own architecture")


def explain(*words):
    return json.loads(mpiprof("events", "--format=json", *words).stdout)


def test_the_list_holds_what_can_be_counted(work):
    listed = json.loads(run(*as_ordinary_user(), MPIPROF, "events", "--format=json").stdout)["events"]
    generic = {event["name"]: event["available"] for event in listed if event["source"] == "generic"}
    _, document = record("--tool=stat", "-e", ",".join(generic), "true")
    assert generic["page-faults"] and generic["cycles"] == has_hardware_counters()
    for name, available in generic.items():
        row = figure(document, name)
        assert available == (row["total"] is not None or row["multiplexed"]), name
    text = run(*as_ordinary_user(), MPIPROF, "events").stdout
    assert "\npage-faults " in text and ("\ncycles " in text) == has_hardware_counters()
    assert "\ncycles " in mpiprof("events", "--all").stdout


def test_a_mask_that_counts_hits_is_no_count_of_misses(x86_names):
    counted = ["RD_2ndL_HITS", "RD_2ndL_HITE", "RD_2ndL_HITM", "RD_3rdL_HITS", "RD_2ndL_MISS"]
    event = explain(BSQ, "--pmu", "netburst")
    assert ([mask["name"] for mask in event["counts"]], event["period"]) == (counted, 6000)
    assert event["config"] == explain("netburst::BSQ_cache_reference:" + ":".join(counted))["config"]
    text = mpiprof("events", BSQ, "--pmu", "netburst").stdout
    assert all(name in text.partition("Its other")[0] for name in counted)
    assert "not a count of misses" in text and "0x100" in text
    assert explain("BSQ_CACHE_REFERENCE:6000:0x100", "--pmu=netburst")["caution"] is None


@pytest.mark.parametrize("spec, pmu, config", [
    ("L2_RQSTS:MISS", "skx", "0x3f24"), ("L2_RQSTS:1000:0x3f", "skx", "0x3f24"),
    ("l2_rqsts.miss", "skx", "0x3f24"), ("L2_RQSTS:1000:miss", "hsw", "0x3f24"),
    ("MEM_LOAD_RETIRED:1000:0x18", "skx", "0x18d1"),
    ("RETIRED_INSTRUCTIONS:500:0", "amd64_fam17h_zen2", "0xc0")])
def test_codes_are_those_of_the_vendors_manuals(x86_names, spec, pmu, config):
    assert explain(spec, "--pmu", pmu)["config"] == config


@pytest.mark.parametrize("words, status, advice", [
    (["BSQ_CACHE_REFERENCES", "--pmu=netburst"], 1, "BSQ_cache_reference"),
    (["BSQ_CACHE_REFERENCE:6000:0x18f", "--pmu=netburst"], 1, "the bits 0x80"),
    (["L2_RQSTS:MIS", "--pmu=skx"], 1, "MISS (0x3f)"),
    (["--pmu=skylake"], 2, "skl"),
    (["page-faults,cycles"], 2, "one event at a time"),
])
def test_a_slip_gets_the_nearest_names(x86_names, words, status, advice):
    assert advice in mpiprof("events", *words, status=status).stderr


def test_an_event_that_needs_a_mask_shows_them(x86_names):
    assert "0x400  WR_2ndL_MISS" in mpiprof("events", "BSQ_CACHE_REFERENCE", "--pmu=netburst").stdout
    assert "L2_RQSTS" in mpiprof("events", "--pmu=skx").stdout


@pytest.mark.parametrize("tool", ["stat", "perf"])
def test_an_unknown_name_stops_the_job(work, tool):
    errors = mpiprof(f"--tool={tool}", "-e", "task-clock,page-fault", "-np", 2, "touch", "ran",
                     status=125).stderr
    assert "no event page-fault" in errors and "nearest names are page-faults" in errors
    assert not Path("ran").exists()


def test_each_node_resolves_for_its_own_cpu(work, x86_names):
    rank = [MPIPROF, "exec", "--tool=stat", "-e", "RETIRED_INSTRUCTIONS", "-o", "run", "true"]
    run("env", "PMI_RANK=0", "PMI_SIZE=2", "LIBPFM_FORCE_PMU=amd64_fam17h_zen2", *rank)
    errors = run("env", "PMI_RANK=1", "PMI_SIZE=2", "LIBPFM_FORCE_PMU=skx", *rank, status=125).stderr
    assert "rank 1" in errors and "INSTRUCTIONS_RETIRED" in errors


def test_libpfms_and_oprofiles_names_count(work):
    need_libpfm()
    names = ["page-faults", "PERF_COUNT_SW_PAGE_FAULTS:u", "perf::PAGE-FAULTS:1000:0:0:1",
             "software/config=2/"]
    _, document = record("--tool=stat", "-e", ",".join(names), script(), "+a", 2000, "-a")
    assert [figure(regions(document)["a"], name)["total"] for name in names] == [about(2000)] * 4


def test_perf_samples_at_oprofiles_count(work):
    need_libpfm()
    _, document = record("-e", "PERF_COUNT_SW_PAGE_FAULTS:10", "--call-graph=none", script(), 5000)
    (metric,) = document["metrics"]
    assert metric["name"] == "PERF_COUNT_SW_PAGE_FAULTS:10" and metric["total"] == 10 * metric["samples"]
    assert function(document, "main")["self"] == about(5000)


@pytest.mark.parametrize("event", ["cycles", "cycles:p"])
def test_perf_says_when_it_samples_the_clock_instead(work, event):
    if has_hardware_counters():
        pytest.skip("this machine has hardware counters")
    assert f"{event} is unavailable" in record("-e", event, script())[0]


def test_libpfm_is_loaded_only_for_its_own_names(work):
    need("strace")
    need_libpfm()
    for name, loads in [("page-faults:u", False), ("PERF_COUNT_SW_PAGE_FAULTS", True)]:
        trace = run("strace", "-f", "-e", "openat", MPIPROF, "--quiet", "--tool=stat", "-e", name, "true")
        assert ("libmpiprof-pfm.so" in trace.stderr) == loads
    assert "pfm" not in run("ldd", PREFIX / "bin" / "mpiprof-rank").stdout


def test_this_cpus_own_names_count_on_hardware(work):
    need_libpfm()
    if not has_hardware_counters():
        pytest.skip("`perf stat -e cycles true` counts nothing on this machine")
    own = {event["name"] for event in explain()["events"]} & {"RETIRED_INSTRUCTIONS", "INST_RETIRED"}
    name = own.pop() + ":u"
    mpiprof("--tool=stat", "-e", f"{{instructions:u,{name}}}", "-o", "run", script(), 50_000)
    document = report("run")
    generic = figure(document, "instructions:u")["total"]
    assert figure(document, name)["total"] == pytest.approx(generic, rel=0.02)
