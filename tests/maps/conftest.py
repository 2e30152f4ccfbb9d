from types import SimpleNamespace

import nibabel
import numpy as np
import pytest
import xarray as xr
from nibabel import cifti2, gifti

AFFINE = np.array([[-3.0, 0, 0, 12], [0, 3, 0, -9], [0, 0, 3, 6], [0, 0, 0, 1]])


@pytest.fixture
def files(tmp_path):
    """Writers of each format, which give the path."""

    def place(name):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        return tmp_path / name

    def nifti(name, values, affine=AFFINE):
        nibabel.Nifti1Image(values, affine).to_filename(place(name))
        return place(name)

    def surface(name, maps, labels=None):
        table = gifti.GiftiLabelTable()
        for key, text in (labels or {}).items():
            table.labels.append(gifti.GiftiLabel(key))
            table.labels[-1].label = text
        kind, intent = (np.int32, "label") if labels else (np.float32, "none")
        arrays = [gifti.GiftiDataArray(np.asarray(own, kind), intent) for own in maps]
        gifti.GiftiImage(darrays=arrays, labeltable=table).to_filename(place(name))
        return place(name)

    def mesh(name, side):
        """A square sheet, whose vertex at row a and column b is number a * side + b."""
        points = np.column_stack([np.zeros(side**2), *np.divmod(np.arange(side**2), side)])
        corners = np.arange(side**2).reshape(side, side)[:-1, :-1].reshape(-1, 1)
        triangles = np.vstack([corners + np.array(steps) for steps in ([0, 1, side], [1, side + 1, side])])
        arrays = [
            gifti.GiftiDataArray(points.astype(np.float32), "pointset"),
            gifti.GiftiDataArray(triangles.astype(np.int32), "triangle"),
        ]
        gifti.GiftiImage(darrays=arrays).to_filename(place(name))
        return place(name)

    def cifti(name, values, columns, rows=None):
        rows = rows or cifti2.ScalarAxis([f"#{number}" for number in range(len(values))])
        cifti2.Cifti2Image(np.asarray(values, np.float32), (rows, columns)).to_filename(place(name))
        return place(name)

    return SimpleNamespace(place=place, nifti=nifti, surface=surface, mesh=mesh, cifti=cifti, affine=AFFINE)


@pytest.fixture(scope="session")
def placed():
    """Makes responses from an array of shape (n_stimuli, *grid)."""

    def make(volumes, affine=AFFINE, **columns):
        grid = volumes.shape[1:]
        coords = {axis: ("voxel", own.ravel()) for axis, own in zip("ijk", np.indices(grid), strict=True)}
        coords |= {name: ("stimulus", own) for name, own in columns.items()}
        values = volumes.reshape(len(volumes), -1)
        return xr.DataArray(values, coords, ("stimulus", "voxel"), attrs={"affine": affine, "grid": grid})

    return make
