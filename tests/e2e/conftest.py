"""The fixtures that every end-to-end test can ask for."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

# A shell starts a background command with SIGINT ignored, which every job of the tests would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def work(monkeypatch):
    """The test's working directory. An ordinary user can write to it too."""
    folder = Path(tempfile.mkdtemp(prefix="mpiprof-test.")).resolve()
    folder.chmod(0o777)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache-home"))
    yield folder
    os.chdir("/")
    shutil.rmtree(folder, ignore_errors=True)
