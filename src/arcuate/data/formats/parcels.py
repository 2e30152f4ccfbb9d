"""A matrix with a column for each parcel, and the atlas that says where those lie."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.columns import plain_name
from arcuate.data.formats.anatomy import templates_for
from arcuate.data.formats.overlays import Atlas, find_atlas
from arcuate.data.recordings import ReadingOptions, Recording
from arcuate.errors import InputError, listed


def _number_in(name: str) -> int | None:
    """Of "7", or of "parcel_7"."""
    digits = name[len(name.rstrip("0123456789")) :]
    return int(digits) if digits else None


def _by_name(names: Sequence[str], regions: dict[int, str], name: str, atlas: Atlas) -> dict[str, int]:
    """Columns are named as the regions are, or numbered by the atlas's values, or else counted from 0."""
    codes = {region: code for code, region in regions.items()}
    for spelt in (str, plain_name):
        known = {spelt(region): code for region, code in codes.items()}
        if len(known) == len(codes) and len(set(map(spelt, names)) & known.keys()) == len(names):
            return {column: known[spelt(column)] for column in names}
    numbers = [_number_in(column) for column in names]
    if (
        None not in numbers
        and len({column.rstrip("0123456789") for column in names}) == 1
        and len(set(numbers)) == len(names)
    ):
        if set(numbers) <= regions.keys():
            return {column: number for column, number in zip(names, numbers, strict=True) if number}
        if set(numbers) == set(range(len(regions))):
            return {
                column: sorted(regions)[number or 0] for column, number in zip(names, numbers, strict=True)
            }
    raise InputError(
        f"{name} has the columns {listed([column for column in names if column not in codes], 3)}, which are no "
        f"regions of {atlas.image.path} ({listed(codes, 3)}). Name the columns by the atlas's values or regions, "
        "give its names with --atlas-labels, or set other columns aside with --ignore."
    )


def _by_position(count: int, regions: dict[int, str], name: str, atlas: Atlas) -> np.ndarray:
    if count == len(regions):
        return np.array(sorted(regions))
    if count == max(regions):
        return np.arange(1, count + 1)
    raise InputError(
        f"{name} has {count:,} columns, but {atlas.image.path} has {len(regions):,} regions. Give a column for "
        "each, in the order of their values, or a table whose columns are named by those values."
    )


def _load(
    load: Callable[[], xr.DataArray], recording: Recording, regions: dict[int, str], atlas: Atlas
) -> xr.DataArray:
    matrix = load()
    if "i" in matrix.coords:
        raise InputError(
            f"{recording.name} has voxels, and --atlas takes images or a column for each parcel. Leave it out."
        )
    has_only_regions = "region" in matrix.coords and "voxel" not in matrix.coords
    which, columns = pd.factorize(matrix["region" if has_only_regions else "voxel"].values)
    if has_only_regions and len(columns) < len(which):
        raise InputError(
            f"{recording.name} has several columns in each region, so they are no parcels. Leave out --atlas."
        )
    if columns.dtype.kind in "iu" and np.array_equal(columns, np.arange(len(columns))):
        codes = _by_position(len(columns), regions, recording.name, atlas)
    else:
        names, aside = (
            [re.sub(r"^(\d+)\.0$", r"\1", str(title)) for title in titles]
            for titles in (columns, recording.aside)
        )
        # The columns that were not chosen still show how all are numbered.
        stem = names[0].rstrip("0123456789")
        others = [
            column
            for column in aside
            if _number_in(column) is not None and column.rstrip("0123456789") == stem
        ]
        known = _by_name([*names, *others], regions, recording.name, atlas)
        codes = np.array([known[column] for column in names])
    named = np.array([regions.get(code, str(code)) for code in codes], dtype=object)
    return matrix.assign_coords(parcel=("voxel", codes[which]), region=("voxel", named[which]))


def with_parcels(recording: Recording, participant: str, folder: Path, options: ReadingOptions) -> Recording:
    """Each column gains the atlas's value as `parcel`, and its name as `region`."""
    atlas = find_atlas(participant, [folder], options)
    assert atlas is not None
    regions = atlas.regions()[1]
    source = {"files": [str(path.resolve()) for path in atlas.image.files], "map": atlas.number + 1}
    note = f"Columns are the parcels of {atlas.image.path.name}, by name, or without names in the order of its values."
    return replace(
        recording,
        load=partial(_load, recording.load, recording, regions, atlas),
        files=(*recording.files, *atlas.files),
        note=" ".join(filter(None, [recording.note, note, *atlas.notes])),
        templates={"atlas": source} | templates_for(participant, [folder], options, atlas.image),
    )
