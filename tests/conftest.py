import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real, public data, none of which may be committed."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ARCUATE_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"needs the real data: {folder} is missing; set ARCUATE_TEST_DATA")
    return folder
