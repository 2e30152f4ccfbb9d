import os
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from hypothesis import settings

from arcuate.cli import main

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


@pytest.fixture(scope="session")
def labelled():
    """Makes a DataArray of stimuli by units, with ids s0, s1, ... and any further columns of the stimuli."""

    def make(values, last="unit", dims=(), **columns):
        count = values.shape[-2]
        coords = {"stimulus": [f"s{row}" for row in range(count)]}
        for name, column in columns.items():
            coords[name] = column if name in dims or np.ndim(column) == 0 else ("stimulus", column)
        return xr.DataArray(values, dims=(*dims, "stimulus", last), coords=coords)

    return make


@pytest.fixture(autouse=True)
def cache_folder(tmp_path_factory, monkeypatch):
    """Every test starts with an empty cache, and none touches the user's."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("ARCUATE_CACHE", str(folder))
    return folder / "tasks"


@pytest.fixture
def command(capsys):
    """Runs the command line in this process, and gives its status, output and errors."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    return run
