"""The page for each kind of input, and names that would be dangerous in any format. See also test_page.py."""

import csv
import io
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from browser import DOWN, ENTER, ESCAPE, RIGHT, Page, chromium
from counting import by_rank, faults, regions, script
from harness import build, line_of, mpiprof, report, run

NAME_CELLS = "#functions tr.opens td.code"


@pytest.fixture(scope="module")
def driver():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def runs():
    """Three ranks of which rank 2 does three times the work."""
    with tempfile.TemporaryDirectory() as folder:
        # Without the kernel, which has functions such as __fget_light that a search for "light" would find.
        for tool, options, units in (("perf", ["-e", "cpu-clock:u"], 10**7), ("callgrind", [], 10**6)):
            mpiprof(f"--tool={tool}", *options, "-o", Path(folder) / tool, "-np", 3,
                    build("shares/shares.c"), units, 2)
        yield Path(folder)


@pytest.fixture
def sampled(driver, runs):
    with Page(driver, runs / "perf" / "report.html") as page:
        yield page


def test_the_first_screen_tells_the_story(sampled):
    assert "shares 10000000 2" in sampled.one("h1").text
    assert all(word in sampled.one("#time").text for word in ("ran for", "MPI", "start-up"))
    assert "ank 2 computes" in sampled.one("#findings").text
    assert "MPI_Barrier" in sampled.one("#mpi-calls").text


def test_a_finding_links_to_its_evidence(sampled):
    def follow(text):
        finding = sampled.having("#findings li", "ank 2 computes")
        sampled.centred(next(chip for chip in finding.find_elements("css selector", ".chip")
                             if text in chip.text)).click()

    follow("rank 2")
    assert sampled.texts("#timeline .strip.chosen") == ["rank 2"]
    follow("most MPI")
    assert sampled.one("#timeline .window").is_displayed()
    follow(f"shares.c:{line_of('shares/shares.c', 'the wait')}")
    assert "MPI_Barrier" in sampled.one("#functions .source tr.marked").text
    assert sampled.texts("#functions h2") == ["Functions "]


def test_the_flame_graph_zooms_and_searches(sampled):
    whole = sampled.one("#flame").size["width"]
    assert sampled.having("#flame button", "heavy").size["width"] < 0.9 * whole
    sampled.having("#flame button", "heavy").click()
    assert sampled.having("#flame button", "heavy").size["width"] == whole
    assert "light" not in sampled.texts("#flame button")

    sampled.focused().send_keys(ESCAPE)
    sampled.focused().send_keys(DOWN)
    assert sampled.focused().text in ("_start", "[cut stacks]")
    sampled.focused().send_keys("/")
    sampled.focused().send_keys("light")
    assert sampled.texts("#flame button.found") == ["light"]
    assert sampled.one("#flame-found").text.startswith("1 frame, ")


def test_the_function_table_sorts_filters_and_opens_source(sampled):
    assert sampled.texts(NAME_CELLS)[0] == "heavy"
    sampled.having("#functions th button", "function").click()
    names = [name for name in sampled.texts(NAME_CELLS) if name in ("main", "heavy", "light")]
    assert names == ["heavy", "light", "main"]
    sampled.having("#functions th button", "function").click()
    assert [name for name in sampled.texts(NAME_CELLS) if name in names] == names[::-1]

    sampled.one("#functions input").send_keys("light")
    assert sampled.texts(NAME_CELLS) == ["light"]
    sampled.one("#functions tr.opens").send_keys(ENTER)
    assert "%" in sampled.having("#functions .source tr", "the inlined loop").text


def test_choosing_a_rank_filters_the_views(sampled, runs):
    sampled.one("#heat-cells").send_keys(RIGHT, RIGHT, ENTER)
    assert sampled.one("#heat-detail").text.startswith("rank 2")
    assert "of rank 2" in sampled.one("#time").text
    assert sampled.one("#findings h2").text == "Findings of all ranks"
    alone = report("--ranks=2", runs / "perf")
    share = 100 * alone["functions"][0]["self"] / alone["metrics"][0]["total"]
    assert float(sampled.texts("#functions td.share")[0].rstrip("%")) == pytest.approx(share, abs=0.06)


def test_libraries_and_theme(sampled):
    sampled.one("#libraries input").send_keys("libmpi.so")
    assert "0-2" in sampled.texts("#libraries tbody tr")[0]
    before = sampled.one("body").value_of_css_property("background-color")
    sampled.one("#theme").click()
    assert sampled.one("body").value_of_css_property("background-color") != before


def test_callgrind_shows_callers_and_callees(driver, runs):
    with Page(driver, runs / "callgrind" / "report.html") as page:
        assert page.texts("#stacks") == []
        page.one("#functions input").send_keys("main shares")
        page.one("#functions tr.opens").click()
        callers, callees = page.texts("#functions .calls")
        assert "__libc_start" in callers or "libc" in callers
        assert all(name in callees for name in ("heavy", "light", "MPI_Barrier"))
        assert "%" in page.having("#functions .source tr", "heavy(units)").text
        page.having("#functions .callees a", "MPI_Barrier").click()
        assert page.texts("#functions .callers a") == ["main"]


def test_counts_are_tables_that_follow_the_chosen_rank(driver, work):
    mpiprof("--tool=stat", "-e", "page-faults", "--ranks=0-1", "-o", "run", "-np", 3, script(),
            "+<b>", 300, "-<b>")
    document = report("run")
    region = regions(document)["<b>"]
    with Page(driver, Path("run/report.html")) as page:
        assert f"{faults(document):,}" in page.texts("#counts td")
        assert str(faults(region)) in page.having("#counts tr", "<b>").text.split()
        page.choose_rank(1)
        assert page.having("#counts tr", "<b>").text.endswith(f" {by_rank(region, 'page-faults')[1]}")
        page.choose_rank(2)
        assert page.texts("#counts p") == ["Rank 2 was not counted."]


def test_thousands_of_ranks_stay_small_and_show_their_outlier(driver, work):
    Path("ranks").mkdir()
    for rank in range(4096):
        costs = [(5000 if (rank, index) == (3001, 0) else 1000) - index for index in range(40)]
        Path(f"ranks/callgrind.out.rank{rank}").write_text(
            "events: Ir\n" + "".join(f"fn=step{index}\n1 {cost}\n" for index, cost in enumerate(costs)))
    mpiprof("report", "--format=html", "-o", "page.html", "ranks")
    assert Path("page.html").stat().st_size < 10_000_000
    with Page(driver, Path("page.html")) as page:
        assert "3001" in page.one("#pruned").text and "pruned" in page.one("#pruned").text
        assert float(page.texts("#heat-ratios div")[1]) == pytest.approx(5, abs=0.01)
        page.choose_rank(1)
        assert "--ranks=1" in page.one("#functions").text
        assert page.texts("#ranks tbody td:first-child") == ["1"]
        page.one("#heat-cells").send_keys(DOWN, RIGHT * (3001 * 128 // 4096), ENTER)
        assert page.texts("#functions h2") == ["Functions of rank 3001"]
        assert page.texts(NAME_CELLS)[0] == "step0"


def test_a_crash_and_memory_errors_are_tables(driver, work):
    mpiprof("--tool=memcheck", "-o", "run", build("crashes/alone.c", "-pthread", compiler="gcc"),
            "segv", status=None)
    with Page(driver, Path("run/report.html")) as page:
        assert page.each(".card", "found.id")[0] == "findings"
        assert "died of SIGSEGV" in page.texts("#findings li p")[0]
        assert page.texts("#findings td.code")[:1] == ["store"]
        assert "Invalid write" in page.one("#memory-errors li").text
        assert page.texts("#memory-errors td.code")[:1] == ["store"]


AWKWARD = {
    "markup": b"</script><img src=x onerror=alert(1)><!--",
    "separators": b"semi;colon,\"quoted\" 'too'",
    "controls": b"line\nbreak\x1b[2J\xff\xfe",
    "formula": b"=HYPERLINK(1)",
}


def test_names_stay_text(driver, work):
    program = os.fsdecode(b"./it's a\x1b[2J <b> \xff;$(true)")
    shutil.copy(build("names/awkward.c", "-g0", compiler="gcc"), program)
    # objcopy cannot spell these names, so it makes room for them and the bytes are put in afterwards.
    room = {old: old.encode().ljust(len(new), b"_") for old, new in AWKWARD.items()}
    run("objcopy", *(f"--redefine-sym={old}={new.decode()}" for old, new in room.items()), program)
    image = Path(program).read_bytes()
    for old, new in AWKWARD.items():
        image = image.replace(room[old], new)
    Path(program).write_bytes(image)

    summary = mpiprof("--tool=perf", "-o", "the run", program, 60_000_000, text=False).stderr
    outputs = {name: mpiprof("report", f"--format={name}", "the run", text=False).stdout
               for name in ("text", "json", "csv", "folded", "callgrind", "html")}
    for output in (summary, *outputs.values()):
        assert b"\x1b" not in output
        output.decode()
    assert b"'the run'" in summary

    names = [row["name"] for row in json.loads(outputs["json"])["functions"][:4]]
    assert sorted(names) == sorted(name.decode(errors="replace") for name in AWKWARD.values())
    cells = [row["name"] for row in csv.DictReader(io.StringIO(outputs["csv"].decode()))][:4]
    assert "'=HYPERLINK(1)" in cells and AWKWARD["separators"].decode() in cells
    stacks = [line.rsplit(" ", 1)[0].split(";") for line in outputs["folded"].decode().splitlines()]
    assert len({stack[-1] for stack in stacks if stack[-2:-1] == ["main"]}) >= 4
    with Page(driver, Path("the run/report.html")) as page:
        assert AWKWARD["markup"].decode() in page.texts(NAME_CELLS)
        assert page.texts("img") == []
