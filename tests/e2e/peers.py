"""The launchers and runtimes that scripts/install-peers brings."""

import os
from pathlib import Path

import pytest

PEERS = Path(os.environ.get("MPIPROF_PEERS", f"/var/tmp/mpiprof-peers-{os.getuid()}"))


def peer(name):
    """The prefix of one of them. Skips the test where it is not installed."""
    if not (PEERS / name / "installed").exists():
        pytest.skip(f"{name} is not installed: scripts/install-peers {name}")
    return PEERS / name
