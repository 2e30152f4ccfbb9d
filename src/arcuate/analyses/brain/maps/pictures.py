"""A map as slices through its peaks, or on both sides of each hemisphere."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from arcuate.data.formats.anatomy import MNI
from arcuate.data.formats.map_files import Spread, as_volume, meshes_of, on_surfaces
from arcuate.data.spaces import AXES, Space, in_millimetres
from arcuate.results.style import new_figure

WIDTH, ROW_HEIGHT, TITLE_HEIGHT = 7.0, 1.9, 0.45
# The maps take this share of the width, and the colour bar the rest.
MAPS_WIDTH = 0.88
MOST_FURTHER_PEAKS = 5
# The grids of SPM, FSL, AFNI and fMRIPrep in MNI space have their middle near this point, and at least this size.
MNI_MIDDLE, MNI_SLACK, MNI_SIZE = (0, -17.5, 14), (3, 4, 10), (150, 180, 130)


@dataclass(frozen=True)
class Picture:
    """`values` has one for each row of the map, or NaN where nothing is shown. `peaks` are indices of voxels."""

    spread: Spread
    values: np.ndarray
    title: str
    label: str
    colours: str
    limits: tuple[float, float]
    peaks: Sequence[np.ndarray] = ()
    whole_numbers: bool = False


def anatomy_of(space: Space) -> Any:
    """A volume's: the one that was given, else the MNI template where the grid is one of that space's."""
    if "anatomy" in space or "affine" not in space:
        return space.get("anatomy")
    affine, grid = np.array(space["affine"]), np.array(space["grid"])
    is_upright = np.count_nonzero(np.abs(affine[:3, :3]) > 1e-6) == 3
    is_centred = (np.abs(in_millimetres((grid - 1) / 2, affine) - MNI_MIDDLE) <= MNI_SLACK).all()
    return MNI if is_upright and is_centred and (np.abs(affine[:3, :3]) @ grid >= MNI_SIZE).all() else None


def can_draw(space: Space) -> bool:
    return find_spec("nilearn") is not None if space["format"] == "nifti" else bool(meshes_of(space))


def _slices(figure: Figure, picture: Picture, height: float) -> None:
    """Without anatomy, the scored voxels themselves are the background."""
    from nilearn import datasets, image, plotting

    spread, (low, high) = picture.spread, picture.limits
    # nilearn takes 0 for no value, so the scale is moved to run from 1 to 2.
    shown = as_volume(spread, np.nan_to_num(1 + ((picture.values - low) / (high - low)).clip(0, 1)))
    anatomy, scored = anatomy_of(spread.space), np.isfinite(shown.get_fdata())
    if anatomy is None:
        background = image.new_img_like(shown, scored.astype(np.float32))
    else:
        background = datasets.load_mni152_template(resolution=2) if anatomy == MNI else anatomy[0]
    highest = np.nan_to_num(np.abs(picture.values - np.clip(0, low, high)), nan=-1)[spread.rows]
    tops = spread.places[AXES].to_numpy()[highest == highest.max()]
    peaks = list(picture.peaks) or [tops[np.linalg.norm(tops - tops.mean(axis=0), axis=1).argmin()]]
    first, *others = in_millimetres(np.array(peaks[: 1 + MOST_FURTHER_PEAKS]), shown.affine)
    rows = [("ortho", list(first))]
    if others:
        rows.append(("z", sorted({z for *_, z in others})))
    for row, (mode, cuts) in enumerate(rows):
        place = (0.01, height * (1 - (row + 1) / len(rows)), MAPS_WIDTH - 0.02, height / len(rows))
        greys = {"vmin": 0, "vmax": 4, "cmap": "Greys"} if anatomy is None else {"dim": -0.2}
        display = plotting.plot_anat(
            background,
            cut_coords=cuts,
            display_mode=mode,
            figure=figure,
            axes=place,
            black_bg=False,
            draw_cross=False,
            annotate=False,
            colorbar=False,
            threshold=1e-6,
            **greys,
        )
        if not np.isnan(picture.values).all():
            overlay = image.new_img_like(shown, np.nan_to_num(shown.get_fdata()))
            display.add_overlay(
                overlay, threshold=0.5, cmap=picture.colours, vmin=1, vmax=2, interpolation="nearest"
            )
        # Without an affine of the data's own, nobody knows which side is left.
        if "affine" in spread.space and not np.array_equal(shown.affine, np.eye(4)):
            display.annotate(size=8)


def _view(
    axes: Axes,
    mesh: tuple[np.ndarray, np.ndarray],
    values: np.ndarray,
    scale: ScalarMappable,
    from_right: bool,
) -> None:
    """A triangle has the mean of those of its corners that have a value, so a lone vertex shows in its true colour."""
    points, triangles = mesh
    corners = (points * ([1, 1, 1] if from_right else [-1, -1, 1]))[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    light = 0.6 + 0.4 * np.abs(normals[:, :1]) / np.linalg.norm(normals, axis=1, keepdims=True).clip(
        min=1e-12
    )
    counts = np.sum(~np.isnan(values[triangles]), axis=1)
    means = np.nansum(values[triangles], axis=1) / counts.clip(min=1)
    colours = np.where(counts[:, None] > 0, scale.to_rgba(means)[:, :3], 0.85 * light)
    far_first = np.argsort(corners[..., 0].mean(axis=1))
    polygons: Any = corners[far_first, :, 1:]
    axes.add_collection(
        PolyCollection(
            polygons, facecolors=colours[far_first], antialiased=False, linewidths=0, rasterized=True
        )
    )
    axes.autoscale_view()
    axes.set_aspect("equal")
    axes.set_axis_off()


def _surfaces(figure: Figure, picture: Picture, height: float, scale: ScalarMappable) -> None:
    values, meshes = on_surfaces(picture.spread, picture.values), meshes_of(picture.spread.space)
    width = MAPS_WIDTH / (2 * len(meshes))
    for number, (name, mesh) in enumerate(meshes.items()):
        side = name.removeprefix("cortex").strip("_")
        for place, view in enumerate(["lateral", "medial"]):
            axes = figure.add_axes(((2 * number + place) * width, 0.02, width, height - 0.1))
            _view(axes, mesh, values[name], scale, from_right=(side == "right") == (view == "lateral"))
            axes.set_title(
                f"{side.capitalize()}, {view}" if side else f"From the {['left', 'right'][place]}", fontsize=8
            )


def draw_map(picture: Picture) -> Figure:
    is_volume = picture.spread.space["format"] == "nifti"
    rows = 1.7 if is_volume and len(picture.peaks) > 1 else 1
    figure = new_figure(WIDTH, TITLE_HEIGHT + ROW_HEIGHT * rows)
    figure.set_layout_engine("none")
    figure.suptitle(picture.title, fontsize=9, y=1 - 0.05 / figure.get_figheight())
    height, scale = (
        1 - TITLE_HEIGHT / figure.get_figheight(),
        ScalarMappable(Normalize(*picture.limits), picture.colours),
    )
    if is_volume:
        _slices(figure, picture, height)
    else:
        _surfaces(figure, picture, height, scale)
    bar = figure.add_axes((MAPS_WIDTH + 0.005, height * (0.5 - 0.4 / rows), 0.015, height * 0.8 / rows))
    figure.colorbar(scale, bar, label=picture.label, ticks=MaxNLocator(5, integer=picture.whole_numbers))
    return figure
