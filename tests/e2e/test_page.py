"""What a reader does on the page, in Chromium and in Firefox."""

import tempfile
from pathlib import Path
from urllib.parse import parse_qs

import pytest
from browser import BROWSERS, ENTER, ESCAPE, RIGHT, SHIFT, WIDTH, Page
from counting import INCLUDE
from harness import build, mpiprof, report

FUNCTIONS = "#functions .table > table"
LANE = "#timeline .lane svg"
MARKUP = "</script><img src=x onerror=alert(1)>&rank=1#%zz"


@pytest.fixture(scope="module", params=BROWSERS)
def driver(request):
    with BROWSERS[request.param]() as started:
        yield started


@pytest.fixture(scope="module")
def runs():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        mpiprof("-o", "story", "-np", 3, build("page/story.c", INCLUDE), 3 * 10**7, cwd=folder)
        mpiprof("--hang-timeout=1", "-o", "hung", "-np", 2, build("hangs/standstills.c", "-pthread"), "sends",
                cwd=folder, status=124)
        (folder / "callgrind.out").write_text(f"events: Ir\nfn={MARKUP}\n1 15\nfn=sixteenth\n1 1\n")
        mpiprof("report", "--format=html", "-o", "names.html", "callgrind.out", cwd=folder)
        yield folder


@pytest.fixture
def page(driver, runs):
    with Page(driver, runs / "story" / "report.html") as opened:
        yield opened


def view_of(page):
    return {key: values[0] for key, values in parse_qs(page.driver.current_url.partition("#")[2]).items()}


def percent(part, whole):
    return f"{100 * part / whole:.1f}%"


def assert_figures_of_report(page, run):
    """The page shows what the command gives with the options that the page names."""
    options = page.one("#timeline .summary > code").text.split()
    document = report(*options, run)
    (whole,) = [metric["total"] for metric in document["metrics"] if metric["name"] == document["metric"]]
    names = ("setup", "relax", "main")
    expected = {row["name"]: row for row in document["functions"] if row["name"] in names}
    shown = {row["function"]: row for row in page.rows(FUNCTIONS) if row["function"] in names}
    assert shown.keys() == expected.keys() and "main" in shown
    for name, row in expected.items():
        assert (shown[name]["self"], shown[name]["total"]) == (percent(row["self"], whole),
                                                               percent(row["total"], whole))
    page.run("arguments[0].focus()", page.having("#flame button", "main"))
    assert page.one("#flame-detail").text.startswith(f"main: {shown['main']['total']}")
    times = [rank["time"] for rank in document["ranks"]]
    compute = percent(sum(time["compute"] for time in times), sum(sum(time.values()) for time in times))
    assert f"compute {compute}" in page.texts("#time .legend span")


def test_a_dragged_window_has_the_figures_of_the_time_option(page, runs):
    page.open(page.address + "#all.functions=yes")
    page.drag(LANE, 0.5, 0.95)
    start, end = view_of(page)["time"].split(":")
    assert page.texts("#stacks h2") == [f"Flame graph from {start} s to {end} s"]
    assert page.texts("#mpi-calls h2") == ["MPI calls over the whole run"]
    assert_figures_of_report(page, runs / "story")

    page.choose_rank(0)
    assert page.texts("#findings h2") == ["Findings of all ranks, over the whole run"]
    assert page.one("#subtitle").text.startswith("All ranks, over the whole run: 3 ranks")
    assert_figures_of_report(page, runs / "story")
    page.having("#stacks button", "Wall time").click()
    assert_figures_of_report(page, runs / "story")

    page.press(ESCAPE)
    assert "time" not in view_of(page)
    page.one("#board").send_keys(RIGHT, SHIFT, RIGHT, RIGHT)
    assert page.one("#timeline .window").is_displayed()


def test_the_timeline_has_ranks_regions_and_rates(page):
    assert page.texts("#timeline .lane .label") == ["all ranks", "rank 0", "rank 1", "rank 2"]
    assert page.texts("#timeline .region .label") == ["steps"]
    tracks = " ".join(page.texts("#timeline .track .label"))
    assert all(word in tracks for word in ("memory", "written", "messages", "iB/s"))


def test_the_address_holds_the_view(page):
    def seen():
        fields = page.each("input, select", "found.value")
        return fields, page.texts("h2, #flame button, #functions tr, [aria-pressed=true]")

    page.having("#flame button", "main").click()
    page.one("#flame-search").send_keys("rel")
    page.having("#functions tr.opens td", "relax").click()
    page.having("#functions th button", "function").click()
    page.one("#filter-functions").send_keys("  story  ")
    of_all = seen()
    page.choose_rank(1)
    assert page.texts("#zoomed") == ["main"] and "the loop of relax" in page.one("#functions .source").text
    assert page.texts("#functions th[aria-sort=ascending]") == ["function"]
    page.drag(LANE, 0.1, 0.9)
    narrowed, address = seen(), page.driver.current_url

    page.driver.refresh()
    assert seen() == narrowed
    page.driver.back()
    page.driver.back()
    assert seen() == of_all != narrowed
    page.open(address)
    assert seen() == narrowed

    page.open(page.address + "#rank=99&time=9:x&zoom=..zz&open=none&sort.functions=-none&hit=7&marked=-")
    assert page.texts("#functions h2") == ["Functions "] and page.texts("#zoomed") == ["all"]


def test_the_search_jumps_to_what_it_counts(page):
    page.having("#flame button", "setup").click()
    page.one("#flame-search").send_keys("relax")
    assert page.one("#flame-found").text.endswith("1 outside the zoom")
    page.press(ENTER)
    assert page.texts("#flame .current") == ["relax"]
    assert page.one("#flame-found").text.startswith("1 of 1 frame")
    page.press("?")
    assert page.one("#flame-found").text == "No frame matches"

    page.press(ESCAPE)
    page.having("#flame button", "setup").click()
    page.one("h1").click()
    page.press(ESCAPE)
    assert page.texts("#zoomed") == ["all"] and "search" not in view_of(page)


def test_bottom_up_starts_with_each_functions_own_cost(page):
    (own,) = [row["self"] for row in page.rows(FUNCTIONS) if row["function"] == "relax"]
    page.having("#stacks button", "Bottom-up").click()
    page.having("#flame button", "relax").click()
    assert page.texts("#flame button")[:3] == ["all", "relax", "main"]
    assert page.one("#flame-detail").text.startswith(f"relax: {own}")


def test_callers_and_callees_are_links(page):
    page.having("#functions tr.opens td", "relax").click()
    page.having("#functions .callers a", "main").click()
    assert "%" in page.having("#functions .source tr", "the call of relax").text
    page.having("#functions .callees a", "MPI_Sendrecv_replace").click()
    assert page.texts("#functions .callers a") == ["main"]

    page.one("#filter-functions").send_keys("nothing like it")
    assert page.texts("#functions th") == [] and "No row matches" in page.one("#functions").text


def test_messages_waits_and_cores(page):
    page.one("#matrix-cells").send_keys(RIGHT)
    assert page.one("#matrix-detail").text == "rank 0 to rank 1: 8.00 MiB in 8 messages"
    page.press(RIGHT)
    assert page.one("#matrix-detail").text == "rank 0 to rank 2: nothing"
    (site,) = [row for row in page.rows("#waits table") if row["MPI call"] == "MPI_Sendrecv_replace"]
    assert site["waiting"].endswith("%") and site["transfer"].endswith("%")
    assert "ranks 0-2" in page.one("#placement .host").text and page.texts("#placement .core")


def test_a_deadlock_comes_first_with_its_stacks(driver, runs):
    with Page(driver, runs / "hung" / "report.html") as page:
        assert page.each(".card", "found.id")[:3] == ["findings", "ends", "standstill"]
        assert "deadlock" in page.one("#findings .failure").text
        assert "MPI_Ssend" in page.one("#standstill").text and "main" in page.texts("#standstill td.code")


def test_names_stay_text_in_the_address(driver, runs):
    with Page(driver, runs / "names.html") as page:
        assert [row["self"] for row in page.rows(FUNCTIONS)] == [percent(15, 16), percent(1, 16)]
        page.having("#functions tr.opens td", MARKUP).click()
        page.one("#filter-functions").send_keys(MARKUP)
        assert view_of(page)["open"] == MARKUP and not set("<> ") & set(driver.current_url)
        page.open(driver.current_url)
        assert page.texts("#functions [aria-expanded=true] .name") == [MARKUP] and page.texts("img") == []


def contrast(*colours):
    def luminance(colour):
        channels = [float(part) / 255 for part in colour.partition("(")[2].rstrip(")").split(",")[:3]]
        linear = [v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in channels]
        return sum(weight * value for weight, value in zip((0.2126, 0.7152, 0.0722), linear))
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("theme, width", [("dark", 400), ("light", 800)])
def test_a_narrow_page_can_be_read(driver, runs, theme, width):
    driver.resize(width)
    try:
        with Page(driver, runs / "story" / "report.html", f"theme={theme}&open=setup&search=relax") as page:
            assert page.run("return document.documentElement.scrollWidth <= innerWidth")
            name = page.one("#functions tr.opens td")
            assert name.size["width"] >= 170 and name.location["x"] + name.size["width"] < width
            assert page.one("#functions .source").size["width"] < page.run("return innerWidth")
            assert page.one("#heat-cells").size["width"] > 120
            styles = page.each("#flame button", "[getComputedStyle(found).color, "
                                                "getComputedStyle(found).backgroundColor]")
            assert min(contrast(*colours) for colours in styles) >= 4.5
    finally:
        driver.resize(WIDTH)
