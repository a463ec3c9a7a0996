"""How large the page of 4,096 ranks is, and how long Chromium takes to open it and to answer a drag."""

import os
import re
import statistics
import tempfile
from pathlib import Path

from . import recordings
from .measure import Settings, measure
from .replicas import replicate
from .scale import require

MOST_BYTES = 10_000_000
MOST_MILLISECONDS = {"open": 2000, "drag": 100}

# Each move of the pointer in a drag calls preview. Reading a height makes the browser lay the page out.
STOPWATCH = """<script>
const laidOut = () => document.body.offsetHeight && performance.now();
const opened = laidOut();
const drags = upTo(20).map((step) => {
    const began = performance.now();
    preview({time: windowKey({first: 1, end: 2 + Math.floor(step * (sliceCount - 2) / 19)})});
    return laidOut() - began;
});
document.documentElement.textContent = `open ${opened} drag ${highestOf(drags)}`;
</script>"""


def milliseconds(page: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as profile:
        browser = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking",
                   "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
                   "--window-size=1360,1000", f"--user-data-dir={profile}",
                   *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        shown = measure([*browser, "--dump-dom", page.resolve().as_uri()]).output
    return {step: float(time) for step, time in re.findall(r"(open|drag) ([\d.]+)", shown)}


def run(settings: Settings) -> None:
    large = replicate(recordings.default_run(settings), 4096)
    html = measure([settings.mpiprof, "report", "--format=html", str(large)]).output
    page = Path("timed.html")
    page.write_text(html.replace("</body>", STOPWATCH + "</body>"))
    rounds = [milliseconds(page) for _ in range(settings.rounds)]
    times = {step: statistics.median(one[step] for one in rounds) for step in MOST_MILLISECONDS}
    size = len(html.encode())
    print(f"\nThe page of 4,096 ranks has {size / 1e6:.1f} MB, and opens in {times['open']:.0f} ms. "
          f"The slowest of 20 moves of a drag takes {times['drag']:.0f} ms")
    require(size < MOST_BYTES, "the page is too large")
    for step, most in MOST_MILLISECONDS.items():
        require(times[step] <= most, f"the page takes over {most} ms to {step}")
