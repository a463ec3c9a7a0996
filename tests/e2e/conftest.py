"""The fixtures that every end-to-end test can ask for, and the rule on skips."""

import os
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import pytest

# A shell starts a background command with SIGINT ignored, which every job of the tests would inherit.
# A worker of xdist may load this file in another thread, but has inherited the change by then.
if threading.current_thread() is threading.main_thread():
    signal.signal(signal.SIGINT, signal.default_int_handler)

ALLOWED_SKIPS = (Path(__file__).parents[1] / "allowed-skips.txt").read_text().splitlines()


def fail_needless_skip(report):
    """CI installs all that the tests need, so a skip there would hide that a test has stopped running."""
    if os.environ.get("CI") != "true" or not report.skipped:
        return
    is_xfail = hasattr(report, "wasxfail")
    reason = vars(report).pop("wasxfail") if is_xfail else report.longrepr[2].removeprefix("Skipped: ")
    if reason not in ALLOWED_SKIPS:
        report.outcome = "failed"
        report.longrepr = f"skipped in CI, for a reason that tests/allowed-skips.txt does not list: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_needless_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_needless_skip((yield).get_result())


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
