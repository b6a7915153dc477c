import os

import pytest
from hypothesis import settings

from sweeps.code.cache import use_disk_cache

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def compiled_code(tmp_path_factory):
    """One cache for all test processes, apart from the user's own."""
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    os.environ.setdefault("RLSWEEP_CACHE", str(shared / "compiled"))
    use_disk_cache()
