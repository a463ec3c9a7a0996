"""Names for stripped code from another build: how many, and never a wrong one."""

import os
import platform
import re
import shutil
from pathlib import Path

import pytest

import look_alikes
from harness import mpiprof, need, report, run

LIBRARIES = Path(f"/usr/lib/{platform.machine()}-linux-gnu")


def installed(*names):
    for name in names:
        if not (LIBRARIES / name).exists():
            pytest.skip(f"{LIBRARIES / name} is not installed")
    return (LIBRARIES / names[0]).resolve()


def symbols(path, *options):
    """The names of the functions at each address."""
    names = {}
    for line in run("nm", "--defined-only", *options, path).stdout.splitlines():
        address, kind, name = line.split()
        if kind in "tTWi" and not name.startswith("$"):
            names.setdefault(int(address, 16), set()).add(name.split("@")[0])
    return names


def function_sizes(path):
    frames = run("readelf", "--debug-dump=frames,no-follow-links", path).stdout
    return {int(begin, 16): int(end, 16) - int(begin, 16)
            for begin, end in re.findall(r"FDE .* pc=(\w+)\.\.(\w+)", frames)}


def places(library, addresses, *options):
    """The function and the file:line:column of those addresses that get a name."""
    lines = "".join(f"{address:#x}\n" for address in addresses)
    answers = mpiprof("symbolize", "--obj", library, *options, input=lines).stdout.strip().split("\n\n")
    assert len(answers) == len(addresses)
    frames = [answer.split("\n")[-2:] for answer in answers]
    return {address: (name.split()[0], place)
            for address, (name, place) in zip(addresses, frames) if name != "??"}


def score(library, truth, *options):
    """The share of the unexported functions that get a name, and the names that are wrong."""
    hidden = sorted((truth.keys() & function_sizes(library).keys()) - symbols(library, "-D").keys())
    named = places(library, hidden, *options)
    wrong = [(name, truth[address]) for address, (name, _) in named.items() if name not in truth[address]]
    return len(named) / len(hidden), wrong


def modules_report(library, address, *options):
    """The report on a profile that has all its cost at one address."""
    Path("callgrind.out").write_text("# callgrind format\npositions: instr\nevents: Ir\n"
                                     f"ob={library}\nfn={address:#018x}\n{address:#x} 7\ntotals: 7\n")
    return report("callgrind.out", *options)


def test_fftw_is_named_from_the_archive_beside_it(work):
    library = installed("libfftw3.so.3", "libfftw3.a")
    sizes = function_sizes(library)
    named = places(library, sorted(sizes))
    assert sum(sizes[address] for address in named) >= 0.95 * sum(sizes.values())

    kernel = next(address for address, (name, _) in named.items() if name == "t1_32")
    document = modules_report(library, kernel)
    assert [(row["name"], row["named_by"]) for row in document["functions"]] == [("t1_32", "code-match")]
    assert document["modules"][0]["symbols_from"] == str(LIBRARIES / "libfftw3.a")
    assert places(library, [kernel], "--no-match") == {}


def test_single_precision_fftw_is_refused(work):
    library = shutil.copy(installed("libfftw3.so.3", "libfftw3f.a"), work)
    sizes = function_sizes(library)
    document = modules_report(library, max(sizes, key=sizes.get), "--match-with", LIBRARIES / "libfftw3f.a")
    assert [row["named_by"] for row in document["functions"]] == ["address"]
    (reason,) = [row["reason"] for row in document["modules"][0]["rejected"] if "libfftw3f.a" in row["path"]]
    assert "another library" in reason


def test_the_archive_of_a_huge_mpi_library_waits_to_be_asked_for(work):
    library = installed("libmpich.so.12", "libmpich.a")
    if library.stat().st_size <= 16 << 20:
        pytest.skip("this MPICH is small")
    sizes = function_sizes(library)
    document = modules_report(library, max(sizes.keys() - symbols(library, "-D").keys(), key=sizes.get))
    assert any("--match-with=" in row["reason"] for row in document["modules"][0]["rejected"])


def test_gsl_agrees_with_its_debug_package(work):
    library = installed("libgsl.so.27", "libgsl.a")
    packages = sorted(Path(os.environ.get("MPIPROF_TEST_PACKAGES", work)).glob("libgsl-dbg_*.deb"))
    if not packages:
        pytest.skip("MPIPROF_TEST_PACKAGES names no folder with libgsl-dbg")
    run("dpkg-deb", "-x", packages[-1], "package")
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", library).stdout)[1]
    (debug_file,) = work.glob(f"package/**/{build_id[2:]}.debug")

    share, wrong = score(library, symbols(debug_file))
    assert wrong == []
    assert share >= 0.85


class Toolchain:
    def __init__(self, machine):
        self.prefix = "" if machine == platform.machine() else f"{machine}-linux-gnu-"
        need(self.prefix + "gcc")

    def library(self, name, functions, *flags):
        """Makes NAME.so, NAME.a and NAME-stripped.so."""
        Path(f"{name}.c").write_text(look_alikes.source(functions))
        run(self.prefix + "gcc", "-O2", "-g", "-fPIC", "-fno-toplevel-reorder", *flags, "-c", f"{name}.c")
        run(self.prefix + "gcc", "-shared", "-Wl,-soname,libalike.so.1", f"{name}.o", "-o", f"{name}.so")
        run(self.prefix + "ar", "rc", f"{name}.a", f"{name}.o")
        run(self.prefix + "strip", f"{name}.so", "-o", f"{name}-stripped.so")


@pytest.fixture(scope="module", params=["x86_64", "aarch64"])
def builds(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    seed = int(os.environ.get("MPIPROF_TEST_SEED", 1))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        toolchain = Toolchain(request.param)
        functions = look_alikes.original(seed)
        toolchain.library("old", functions)
        toolchain.library("new", look_alikes.rebuilt(functions, seed))
        toolchain.library("unoptimized", functions, "-O0")
    return folder


@pytest.mark.parametrize("reference, least", [("old.a", 0.8), ("new.so", 0.3), ("new.a", 0.3)])
def test_look_alikes_never_get_a_wrong_name(work, builds, reference, least):
    truth = symbols(builds / "old.so")
    share, wrong = score(builds / "old-stripped.so", truth, "--match-with", builds / reference)
    assert wrong == []
    assert share >= least


def test_lines_come_from_the_same_instruction_of_the_rebuild(work, builds):
    old, new = symbols(builds / "old.so"), symbols(builds / "new.so")
    entry_in_new = {name: address for address, names in new.items() for name in names}
    addresses = [address + 8 for address, names in old.items() if min(names).startswith("leaf_")]
    matched = places(builds / "old-stripped.so", addresses, "--match-with", builds / "new.so")
    with_lines = [place for place in matched.values() if not place[1].startswith("??")]

    assert len(with_lines) > 10
    twins = [entry_in_new[name] + 8 for name, _ in with_lines]
    assert with_lines == list(places(builds / "new.so", twins).values())


def test_the_same_build_as_a_reference_gives_exact_names(work, builds):
    (address,) = [address for address, names in symbols(builds / "old.so").items() if "leaf_0" in names]
    document = modules_report(builds / "old-stripped.so", address, "--match-with", builds / "old.so")
    assert [row["name"] for row in document["functions"]] == ["leaf_0"]
    assert document["modules"][0]["symbols_from"] == str(builds / "old.so")
    assert "gave no names" not in str(document["warnings"])


def test_a_rebuild_in_a_debug_dir_serves_as_reference(work, builds):
    os.mkdir("mine")
    shutil.copy(builds / "new.so", "mine/libalike.so.1")
    share, wrong = score(builds / "old-stripped.so", symbols(builds / "old.so"), "--debug-dir", "mine")
    assert wrong == [] and share >= 0.3


@pytest.mark.parametrize("reference, reason", [
    ("unoptimized.so", "other options"),
    ("new-stripped.so", "stripped too"),
    ("cut.a", "beyond the end"),
])
def test_an_unfit_reference_is_refused_with_the_reason(work, builds, reference, reason):
    (builds / "cut.a").write_bytes((builds / "old.a").read_bytes()[:20000])
    (address,) = [address for address, names in symbols(builds / "old.so").items() if "leaf_0" in names]
    document = modules_report(builds / "old-stripped.so", address, "--match-with", builds / reference)
    assert [row["named_by"] for row in document["functions"]] == ["address"]
    rejected = document["modules"][0]["rejected"]
    assert any(reason in row["reason"] for row in rejected if reference in row["path"])


@pytest.mark.parametrize("reference", ["nonesuch", ".", "source.c"])
def test_what_cannot_be_a_reference_is_an_error(work, reference):
    Path("source.c").write_text("int main;\n")
    Path("callgrind.out").write_text("# callgrind format\nevents: Ir\nfn=solve\n1 7\ntotals: 7\n")
    error = mpiprof("report", "--match-with", reference, "callgrind.out", status=1).stderr
    assert "--match-with: " in error and reference in error


@pytest.mark.parametrize("reference, is_idle", [("libfftw3f.a", True), ("libfftw3.a", False)])
def test_a_reference_that_names_nothing_gets_a_warning(work, reference, is_idle):
    library = shutil.copy(installed("libfftw3.so.3", reference), work)
    sizes = function_sizes(library)
    document = modules_report(library, max(sizes, key=sizes.get), "--match-with", LIBRARIES / reference)
    assert any("gave no names" in warning for warning in document["warnings"]) == is_idle
