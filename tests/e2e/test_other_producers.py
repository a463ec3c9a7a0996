"""Files in callgrind's format that valgrind did not write."""

import json
import pstats
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import FIXTURES, function, mpiprof, need, report, run

PYTHON = "/usr/bin/python3"
WORK = FIXTURES / "producers/work.py"


def check_views(file, name):
    """Each view shows the function, and no share above 100%."""
    assert report(file)["ranks"][0]["data"] == "complete"
    for view in (["report", "--top=0", file], ["report", "--tree", "--top=0", file],
                 ["report", "--by=line", "--top=0", file], ["annotate", file, name]):
        text = mpiprof(*view, env={"COLUMNS": 300}).stdout
        assert name in text, view
        assert all(float(share) <= 100 for share in re.findall(r"([\d.]+)%", text)), text


def self_costs(document):
    costs = Counter()
    for row in document["functions"]:
        costs[row["name"]] += row["self"]
    return +costs


def test_pyprof2calltree(work):
    need("pyprof2calltree")
    run(PYTHON, WORK, "cprofile", "stats")
    run("pyprof2calltree", "-i", "stats", "-o", "profile")
    own = {(file, name): int(row[2] * 1e9) for (file, _, name), row in pstats.Stats("stats").stats.items()}
    document = report("profile")
    assert {(row["module"], row["name"]): row["self"] for row in document["functions"]} == own
    assert {"<method 'sort' of 'list' objects>", "<method 'count' of 'list' objects>"} < {
        name for _, name in own}
    assert [row["name"] for row in document["functions"]].count("__init__") == 2
    assert document["metrics"][0]["total"] == sum(own.values())
    check_views("profile", "fibonacci")


def test_yappi(work):
    own = +Counter(json.loads(run(PYTHON, WORK, "yappi", "profile").stdout))
    document = report("profile")
    assert self_costs(document) == own
    assert document["metrics"][0]["total"] == sum(own.values())
    check_views("profile", "fibonacci")


def test_xdebug(work):
    need("php")
    run("php", "-dxdebug.mode=profile", f"-dxdebug.output_dir={work}",
        "-dxdebug.profiler_output_name=profile", "-dxdebug.use_compression=0",
        FIXTURES / "producers/work.php")
    listed = run("callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no", "profile").stdout
    rows = re.findall(r"^ *([\d,]+) +[\d,.]+ +(?:php:internal|\S+?\.php):(.*)$", listed, re.M)
    own = {name: int(time.replace(",", "")) for time, name in rows}
    assert {"{main}", "Grid->fill", "php::usort", "fibonacci"} < set(own)
    assert self_costs(report("profile")) == own
    check_views("profile", "fibonacci")


@pytest.mark.parametrize("lines", [
    "fl=a.py\nfn=solve\n1 6000\ncfn=g\ncalls=1 2\n1 1615815\n",
    "fl=a.py\nfn=solve\n1 6000\ncfn=MPI_Send\ncalls=1 2\n1 50\nfn=MPI_Send\n2 50\n",
    "fl=a.py\nfn=solve\n1 6000\ncfn=g\ncalls=9 2\n1 9000\nfn=g\n2 1\ncfn=solve\ncalls=8 1\n2 8000\n",
    "fl=a.py\nfn=solve\n1 6000\ncfn=free\ncalls=1 2\n1 -5000\nfn=free\n2 -5000\n",
], ids=["a callee without cost", "a call of MPI", "a cycle that nothing calls", "negative costs"])
def test_a_report_with_cost_shows_where_it_is(work, lines):
    Path("profile").write_text("events: ns\n" + lines)
    assert function(report("profile"), "solve")["self"] == 6000
    check_views("profile", "solve")
