"""Voxels' scores as NIfTI images and as pictures, in each participant's own space."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from arcuate.analyses.brain.pages.charts import titled_figure
from arcuate.results.page import Chart, Section
from arcuate.results.scores import Scores

MOST_PICTURES = 6
SLICES = 6


def _mapped(scores: Scores) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each participant who has positions, with each model's description and voxels at its last layer and step."""
    spaces = scores.provenance["spaces"]
    if not spaces:
        return
    voxels = scores.last(scores.tables["voxels"], "layer", "step")
    for row in scores.final.drop_duplicates([name for name in scores.labels if name != "region"]).to_dict(
        "records"
    ):
        for participant, own in scores.rows_like(voxels, row, without=["region"]).groupby(
            "participant", sort=False
        ):
            if participant in spaces:
                yield participant, scores.describe(row, without=["region"]), own


def score_image(voxels: pd.DataFrame, metric: str, space: Mapping[str, Any]) -> Any:
    """A float32 image of the mean over runs, with NaN wherever there is no score."""
    import nibabel

    means = voxels.groupby(["i", "j", "k"])[metric].mean()
    volume = np.full(space["grid"], np.nan, dtype=np.float32)
    volume[tuple(means.index.to_frame().to_numpy(dtype=int).T)] = means
    return nibabel.Nifti1Image(volume, np.array(space["affine"]))


def write_maps(tables: Mapping[str, Any], provenance: Mapping[str, Any], folder: Path) -> None:
    """One file for each participant, model and metric. A number keeps apart names that a file cannot hold."""
    for participant, description, voxels in _mapped(Scores(tables, provenance, [])):
        folder.mkdir(exist_ok=True)
        stem = re.sub(r"[^\w-]+", "-", f"{participant}_{description}")[:150].strip("-")
        if (folder / f"{stem}_r.nii.gz").exists():
            stem += f"-{len(list(folder.iterdir()))}"
        for metric in voxels.columns.intersection(["r", "r2", "unique_r2"]):
            score_image(voxels, metric, provenance["spaces"][participant]).to_filename(
                folder / f"{stem}_{metric}.nii.gz"
            )


def draw_map(scores: Scores, participant: str, voxels: pd.DataFrame, reach: float) -> Figure:
    """Axial slices over the scored voxels themselves: no template, since the data need not be in its space."""
    from nilearn import image, plotting

    values = score_image(voxels, "r", scores.provenance["spaces"][participant])
    scored = image.new_img_like(values, np.isfinite(values.get_fdata()).astype(np.float32))
    heights = np.unique(
        image.coord_transform(*voxels[["i", "j", "k"]].to_numpy(dtype=float).T, values.affine)[2]
    )
    figure = titled_figure(scores, 9, 2.3)
    figure.set_layout_engine("none")
    plotting.plot_stat_map(
        image.new_img_like(values, np.nan_to_num(values.get_fdata())),
        bg_img=scored,
        cut_coords=np.unique(
            np.quantile(heights, np.linspace(0.15, 0.85, SLICES), method="nearest")
        ).tolist(),
        display_mode="z",
        vmax=reach,
        symmetric_cbar=True,
        black_bg=False,
        resampling_interpolation="nearest",
        # Without an affine of the data's own, nobody knows which side is left.
        annotate=not np.array_equal(values.affine, np.eye(4)),
        figure=figure,
        axes=(0.01, 0, 0.98, 0.9),
    )
    return figure


def map_sections(scores: Scores) -> list[Section]:
    if not scores.provenance["spaces"]:
        return []
    where = "The folder maps holds the scores of each model's last layer as NIfTI images, on the responses' own grid."
    if find_spec("nilearn") is None:
        return [Section("Maps", [f"{where} For pictures of them here, install nilearn: pip install nilearn"])]
    shown = [entry for _, entry in zip(range(MOST_PICTURES), _mapped(scores), strict=False)]
    reach = max(float(voxels.r.abs().max()) for *_, voxels in shown)
    charts = [
        Chart(
            f"map-{number}",
            partial(draw_map, scores, participant, voxels, reach),
            f"Held-out r of {description} in {scores.participant} {participant}, with no threshold; redder "
            "is better.",
        )
        for number, (participant, description, voxels) in enumerate(shown, 1)
    ]
    return [Section("Maps", [where, *charts])]
