"""Masks, atlases and localisers: the maps that choose and name the voxels of an image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.formats.atlases import read_region_names, told_apart
from arcuate.data.formats.images import Image, grid_difference, with_twin, without_side
from arcuate.data.formats.naming import files_for, one_file_for, stem_of
from arcuate.data.formats.regridding import OUTSIDE, sources_in
from arcuate.data.formats.surfaces import RIGHT_LABELS
from arcuate.data.formats.volumes import open_together
from arcuate.data.limits import check_shape
from arcuate.data.recordings import ReadingOptions, as_matrix
from arcuate.errors import InputError, listed

USUAL_TOP = 0.1


def paths_for(option: str, pattern: str, participant: str, folders: Sequence[Path]) -> list[Path]:
    """One file, or those of both hemispheres, either of which stands for the pair."""
    found = files_for(pattern, participant, folders)
    if len({without_side(path) for path in found}) != 1:
        found = [one_file_for(option, pattern, participant, folders)]
    return with_twin(found[0])


def _values(image: Image, number: int = 0) -> np.ndarray:
    return image.scaled(next(islice(image.maps(), number, None)))


def _whole_numbers(image: Image, number: int = 0) -> np.ndarray:
    """A mask or an atlas as flat whole numbers, 0 outside."""
    values = np.nan_to_num(_values(image, number))
    # Integers that were stored with a scale factor come back a little off.
    whole = np.rint(values)
    if not np.allclose(values, whole, rtol=0, atol=max(1e-3, abs(image.scale[0]) % 1)):
        raise InputError(f"{image.path} holds fractions, as a map of probabilities does. Threshold it first.")
    # Label files mark the medial wall with -1.
    whole = whole.clip(min=0) if image.surface else whole
    if not whole.any():
        raise InputError(f"{image.path} is 0 everywhere, so it selects no voxel.")
    return whole.astype(np.int32)


def _one_map(paths: Sequence[Path]) -> Image:
    (image,) = open_together(paths)
    if image.count != 1:
        raise InputError(f"{image.path} has {image.count} volumes, but a mask or a localiser's map has one.")
    return image


def _moved(values: np.ndarray, image: Image, reference: Image, outside: float = 0) -> np.ndarray:
    if grid_difference(image, reference) is None:
        return values
    sources = sources_in(image, reference)
    moved = np.where(sources == OUTSIDE, outside, values[sources])
    if not np.nan_to_num(moved).any():
        raise InputError(
            f"{image.path} is on another grid than {reference.path}, and selects no voxel of it. Check that both are "
            "in the same space."
        )
    return moved


@dataclass(frozen=True)
class Atlas:
    """One map of an image of labels, and the table of their names if it needs one."""

    image: Image
    number: int
    table: Path | None

    @classmethod
    def of(cls, paths: Sequence[Path], table: Path | None = None, which: str | None = None) -> "Atlas":
        """`which` is the name of a map, or its number from 1."""
        (image,) = open_together(paths, are_labels=True)
        has_names = bool(image.surface and image.surface.labels)
        if image.count != 1 and not has_names:
            raise InputError(f"{image.path} has {image.count} volumes, but a mask or an atlas has one.")
        choices = {str(number + 1): number for number in range(image.count)}
        choices |= {name: number for number, name in enumerate(image.names)}
        if which is not None and which not in choices:
            raise InputError(f'--atlas-map names "{which}", but {image.path} has {listed(choices, 20)}.')
        sidecars = [
            paths[0].with_name(stem_of(without_side(paths[0])) + suffix)
            for suffix in (".tsv", ".csv", ".txt")
        ]
        table = table or next((file for file in sidecars if file.is_file() and not has_names), None)
        return cls(image, choices[which or "1"], table)

    def codes(self) -> np.ndarray:
        return _whole_numbers(self.image, self.number)

    def regions(self) -> tuple[np.ndarray, dict[int, str]]:
        """The value at each of its own places, and the name of each value but 0."""
        codes, surface = self.codes(), self.image.surface
        present = [int(code) for code in np.unique(codes) if code]
        if surface and surface.labels and self.table is None:
            known = dict(surface.labels[self.number])
        else:
            table_codes = codes % RIGHT_LABELS if self.image.other_files else codes
            known = (
                {int(code): str(code) for code in np.unique(table_codes)}
                if self.table is None
                else read_region_names(self.table, table_codes)
            )
            if self.image.other_files:
                sides = {0: "left", RIGHT_LABELS: "right"}
                known = {
                    code + shift: f"{side} {name}"
                    for code, name in known.items()
                    for shift, side in sides.items()
                }
        if unnamed := [code for code in present if code not in known]:
            raise InputError(
                f"{self.table or 'The label table'} has no name for the value {unnamed[0] % RIGHT_LABELS} of "
                f"{self.image.path}. Add it."
            )
        return codes, told_apart({code: known[code] for code in present})

    @property
    def files(self) -> list[Path]:
        return [*self.image.files, *filter(None, [self.table])]

    @property
    def notes(self) -> list[str]:
        if self.image.count == 1:
            return []
        return [
            f'Regions are those of "{self.image.names[self.number]}", map {self.number + 1} of the '
            f"{self.image.count} in {self.image.path.name} (--atlas-map)."
        ]


def find_atlas(participant: str, folders: Sequence[Path], options: ReadingOptions) -> Atlas | None:
    if options.atlas is None:
        return None
    table = options.atlas_labels and one_file_for(
        "--atlas-labels", options.atlas_labels, participant, folders
    )
    return Atlas.of(
        paths_for("--atlas", options.atlas, participant, folders), table or None, options.atlas_map
    )


@dataclass(frozen=True)
class Overlays:
    """One participant's. `reference` is the first image of their responses, and `top` the localiser's share."""

    reference: Image
    mask: Image | None
    atlas: Atlas | None
    localiser: Image | None
    top: float

    @property
    def images(self) -> list[Image]:
        return list(filter(None, [self.mask, self.atlas.image if self.atlas else None, self.localiser]))

    @property
    def files(self) -> list[Path]:
        return [
            file for overlay in (self.mask, self.atlas, self.localiser) if overlay for file in overlay.files
        ]

    def inside(self) -> np.ndarray | None:
        return (
            None if self.mask is None else _moved(_whole_numbers(self.mask), self.mask, self.reference) != 0
        )

    def regions(self) -> tuple[np.ndarray, dict[int, str]]:
        assert self.atlas is not None
        codes, names = self.atlas.regions()
        return _moved(codes, self.atlas.image, self.reference), names

    def statistic(self) -> np.ndarray:
        assert self.localiser is not None
        values = _values(self.localiser).astype(float)
        if len(np.unique(values[np.isfinite(values)])) <= 2:
            raise InputError(
                f"{self.localiser.path} holds no statistic to rank voxels by. If it is a mask, pass it as --mask."
            )
        # Outside their own mask, maps of statistics are 0 or NaN.
        return _moved(np.where(values == 0, np.nan, values), self.localiser, self.reference, np.nan)

    def checked_notes(self) -> Iterator[str]:
        """Read each against the responses' grid, and say what is done with them."""
        self.inside()
        kinds = {
            "mask": self.mask,
            "atlas": self.atlas.image if self.atlas else None,
            "localiser's map": self.localiser,
        }
        for kind, image in kinds.items():
            if image and not image.surface and grid_difference(image, self.reference):
                yield f"The {kind} was on another grid, and was resampled to the responses' by nearest neighbour."
        if self.atlas:
            yield from self.atlas.notes
            codes, names = self.regions()
            if lost := len(names.keys() - set(np.unique(codes).tolist())):
                yield f"Regions of the atlas that have no place in the responses: {lost:,} of {len(names):,}."
        if self.localiser:
            self.statistic()
            within = "each region of the atlas" if self.atlas else "the mask" if self.mask else "the brain"
            yield f"Each participant keeps the top {100 * self.top:g}% of voxels in {within}, by their localiser."


def find_overlays(
    participant: str, folders: Sequence[Path], options: ReadingOptions, image: Image
) -> Overlays:
    mask, localiser = (
        None if pattern is None else _one_map(paths_for(option, pattern, participant, folders))
        for option, pattern in {"--mask": options.mask, "--localiser": options.localiser}.items()
    )
    overlays = Overlays(
        image, mask, find_atlas(participant, folders, options), localiser, options.top or USUAL_TOP
    )
    if image.affine is None and image.surface is None:
        # An array without a header takes its place from a map of the same shape.
        same = [overlay for overlay in overlays.images if overlay.grid == image.grid][:1]
        for overlay in same:
            overlays = replace(
                overlays, reference=replace(image, affine=overlay.affine, surface=overlay.surface)
            )
    return overlays


def _occupied(values: np.ndarray) -> np.ndarray:
    return (values > 0) | (values < 0)


def _top_share(statistic: np.ndarray, parcels: np.ndarray, share: float) -> np.ndarray:
    """Which voxels are among the highest of their parcel, of those that have a statistic."""
    grouped = pd.Series(statistic).where(parcels != 0).groupby(parcels)
    wanted = np.ceil(share * grouped.transform("count") - 1e-9)
    return (grouped.rank(method="first", ascending=False) <= wanted).to_numpy()


def load_images(images: Sequence[Image], overlays: Overlays) -> xr.DataArray:
    """Every map's values: those in the mask or, without one, all that are ever neither 0 nor NaN."""
    first = overlays.reference
    if (inside := overlays.inside()) is not None:
        values = _gather(images, inside, None)
    else:
        # The first volume nearly always shows where the brain is. If not, the images are read again.
        inside = _occupied(_values(first))
        ever = inside.copy()
        values = _gather(images, inside, ever)
        if not ever.any():
            raise InputError(f"{first.path} holds only zeros and NaNs.")
        if (ever != inside).any():
            del values
            inside = ever
            values = _gather(images, inside, None)
    flat = np.flatnonzero(inside)
    places, parcels = first.places(flat), np.ones(len(flat), dtype=int)
    if overlays.atlas:
        codes, names = overlays.regions()
        parcels = codes[flat]
        present, which = np.unique(parcels, return_inverse=True)
        places["region"] = np.array([names.get(code, "") for code in present], dtype=object)[which]
    if overlays.localiser:
        varies = np.fmax.reduce(values) > np.fmin.reduce(values)
        kept = _top_share(np.where(varies, overlays.statistic()[flat], np.nan), parcels, overlays.top)
        if not kept.any():
            raise InputError(
                f"{overlays.localiser.path} has no value where {first.path} has. Check that both are in the same space."
            )
        values, places = values[:, kept], places[kept]
    coords = {str(name): column.to_numpy() for name, column in places.items()}
    return as_matrix(values, first.path, **coords).assign_attrs(first.space)


def _gather(images: Sequence[Image], inside: np.ndarray, ever: np.ndarray | None) -> np.ndarray:
    places = np.flatnonzero(inside)
    shape = (sum(image.count for image in images), len(places))
    check_shape(shape, images[0].path)
    values = np.empty(shape, dtype=np.result_type(np.float32, *(image.dtype for image in images)))
    row = 0
    for image in images:
        for volume in image.maps():
            values[row] = image.scaled(volume.take(places))
            if ever is not None:
                ever |= _occupied(image.scaled(volume))
            row += 1
    return values
