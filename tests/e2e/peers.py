"""The launchers and runtimes that scripts/install-peers brings."""

import os
from pathlib import Path

import pytest

PEERS = Path(os.environ.get("MPIPROF_PEERS", f"/var/tmp/mpiprof-peers-{os.getuid()}"))

# Anyone could have made the default folder, and the tests run the programs in it.
if "MPIPROF_PEERS" not in os.environ:
    PEERS.mkdir(parents=True, exist_ok=True)
    if PEERS.is_symlink() or PEERS.stat().st_uid != os.getuid():
        raise PermissionError(f"{PEERS} is not a folder of your own: name another one in MPIPROF_PEERS")


def peer(name):
    """The prefix of one of them. Skips the test where it is not installed."""
    if not (PEERS / name / "installed").exists():
        pytest.skip(f"{name} is not installed: scripts/install-peers {name}")
    return PEERS / name
