"""Jobs on several hosts, under each real launcher."""

import pytest

from cluster import LAUNCHERS, cluster  # noqa: F401
from harness import build

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_the_bare_launcher_reaches_both_nodes(cluster, work, launcher):  # noqa: F811
    program = build("launch/hello.c", compiler=LAUNCHERS[launcher].compiler)
    output = cluster.run(*cluster.line(launcher), program, user="mpiuser").stdout
    assert sorted(output.splitlines()) == ["rank 0 of 2 on node1", "rank 1 of 2 on node2"]
