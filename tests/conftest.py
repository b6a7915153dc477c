import gc
import os
import shutil

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits

from sweeps.code.cache import use_disk_cache

OFFLINE = [
    *("--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update"),
    *("--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
]

# The modules that `make check` runs. Together they may take about 80 seconds of CPU.
QUICK = {
    "tests": {"docs"},
    "analysis": {"drawings", "intervals", "recommendation", "sensitivity", "survival", "tables", "verdicts"},
    "rlcore": {"jeep", "maths", "notation", "truck"},
    "sweeps": {"cluster", "commands", "import", "shared_machines", "spaces", "study_files", "tasks"},
}

gc.set_threshold(200_000)  # as the command does, since searching for garbage takes a tenth of Numba's time
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks a program that it needs")


def pytest_itemcollected(item):
    is_quick = item.path.stem.removeprefix("test_") in QUICK.get(item.path.parent.name, ())
    if not is_quick or "browser" in item.fixturenames:
        item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("no_skips") and not item.get_closest_marker("hardware"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[-1]}, which --no-skips forbids"
    return report


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Idle BLAS threads would spin on the core of the other test process."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def compiled_code(tmp_path_factory):
    """One cache for all test processes, apart from the user's own."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ.setdefault("RLSWEEP_CACHE", str(shared / "compiled"))
    use_disk_cache()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
