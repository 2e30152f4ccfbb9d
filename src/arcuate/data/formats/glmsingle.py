"""What GLMsingle writes: an estimate for each trial, in the order of presentation, without affine or ids."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from arcuate.data.formats.files import check_file, reading, suffix_of
from arcuate.data.formats.images import GLMSINGLE, Image
from arcuate.data.formats.matlab import matlab_variables, read_named
from arcuate.data.limits import check_shape
from arcuate.data.recordings import label_table
from arcuate.errors import InputError

OTHER_OUTPUTS = re.compile(r"(?i)DESIGNINFO|RUNWISEFIR|TYPE[A-D]_(ONOFF|FITHRF)")
_KIND = "a file of GLMsingle"
_TRIALS_AT_ONCE = 32


def most_complete(paths: Sequence[Path]) -> list[Path]:
    """Of the models of each fit, which run from A to D, the last."""
    fits: dict[object, Path] = {}
    for path in sorted(paths, key=lambda path: path.name.upper()):
        found = GLMSINGLE.fullmatch(path.name)
        fits[(path.parent, found[1]) if found else path] = path
    return [path for path in paths if path in fits.values()]


def _read_hdf5(path: Path) -> np.ndarray:
    import h5py

    with reading(path, _KIND), h5py.File(path) as store:
        return np.asarray(store["betasmd"])


def _maps(read: Callable[[], np.ndarray], shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    values = read().reshape(shape)
    for first in range(0, shape[-1], _TRIALS_AT_ONCE):
        trials = np.ascontiguousarray(values[..., first : first + _TRIALS_AT_ONCE].T)
        yield from trials.reshape(len(trials), -1)


def open_glmsingle(path: Path) -> Image:
    import h5py

    check_file(path)
    read: Callable[[], np.ndarray] | None
    if suffix_of(path) == ".mat":
        variable = matlab_variables(path).get("modelmd")
        shape, read = (variable.shape, variable.read) if variable else ((), None)
    else:
        with reading(path, _KIND), h5py.File(path) as store:
            shape, read = store["betasmd"].shape if "betasmd" in store else (), partial(_read_hdf5, path)
    if read is None or len(shape) not in (2, 4) or shape[-1] < 2:
        raise InputError(
            f'{path} has no estimate for each trial in "betasmd" or "modelmd". Give the file of a model that has, '
            "such as TYPED_FITHRF_GLMDENOISE_RR."
        )
    check_shape(shape, path)
    is_volume = sum(size > 1 for size in shape[:-1]) > 1
    grid = tuple(shape[:3]) if is_volume else (int(np.prod(shape[:-1])),)
    # It computes in single precision.
    return Image(
        path=path,
        grid=grid,
        count=shape[-1],
        dtype=np.dtype(np.float32),
        maps=partial(_maps, read, tuple(shape)),
    )


def designs_of(images: Sequence[Image]) -> list[Path]:
    """MATLAB's records of the design, if every fit has one."""
    paths = [image.path.with_name("DESIGNINFO.mat") for image in images]
    return paths if all(path.is_file() for path in paths) and len(set(paths)) == len(paths) else []


def read_design(paths: Sequence[Path]) -> pd.DataFrame:
    """Each trial's `condition`, which is its column of the design from 1, and its `run`."""
    conditions, sizes = [], []
    for path in paths:
        stored = read_named(path, ["stimorder", "numtrialrun"])
        order, run_sizes = (
            np.ravel(stored.get(name, [])).astype(int) for name in ("stimorder", "numtrialrun")
        )
        if not len(order) or run_sizes.sum() != len(order):
            raise InputError(
                f'{path} lacks the trials of GLMsingle, in "stimorder" and "numtrialrun". Pass --trials.'
            )
        conditions += order.tolist()
        sizes += run_sizes.tolist()
    return pd.DataFrame({"condition": conditions, "run": np.repeat(np.arange(1, len(sizes) + 1), sizes)})


def trials_of_design(paths: Sequence[Path], stimuli: pd.DataFrame | None, name: str) -> pd.DataFrame:
    """The design's columns are the stimuli in their order, unless those are numbered as the columns are."""
    way_out = "Give a table with each trial's stimulus and run, in the order of presentation, with --trials."
    if not paths:
        raise InputError(
            f"{name} has an estimate for each trial, but does not say of which stimulus. {way_out}"
        )
    design = read_design(paths)
    count = design.condition.max()
    ids = pd.RangeIndex(1, count + 1).astype(str)
    if stimuli is not None and not stimuli.index.isin(ids).all():
        if not count == len(stimuli) == stimuli.attrs.get("n_read", count):
            raise InputError(
                f"The design in {paths[0]} has {count:,} columns, which are not the {len(stimuli):,} stimuli. {way_out}"
            )
        ids = stimuli.index
    return label_table({"stimulus": ids[design.condition - 1].to_numpy(), "run": design.run}, len(design))
