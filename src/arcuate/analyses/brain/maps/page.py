"""What a report says of where in the brain."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.maps.listing import CHANCE, FEWEST_TO_FLIP, GROUP, Map, full_space, maps_in
from arcuate.analyses.brain.maps.pictures import Picture, anatomy_of, can_draw, draw_map
from arcuate.data.formats.anatomy import FSAVERAGE, MNI
from arcuate.data.formats.map_files import lost_files, meshes_of, spread_out
from arcuate.data.spaces import AXES, in_other_spaces
from arcuate.errors import listed
from arcuate.results.page import MOST_FINDINGS, Chart, Page, Section, Table
from arcuate.results.phrases import counted, number, p_value
from arcuate.results.scores import Scores

MOST_PICTURES, MOST_CLUSTERS = 6, 15


def _metric_name(scores: Scores, metric: str) -> str:
    of_rsa = "Pearson's r" if scores.provenance["options"].get("method") == "pearson" else "Spearman's ρ"
    return {
        "r": "Held-out r",
        "rho": of_rsa,
        "pairwise_accuracy": "Pairwise accuracy",
        "unique_r2": "Unique R²",
    }[metric]


def _unit(brain_map: Map) -> tuple[str, str]:
    return {
        "parcels": ("parcel", "parcels"),
        "nifti": ("voxel", "voxels"),
        "gifti": ("vertex", "vertices"),
    }.get(brain_map.space["format"], ("grayordinate", "grayordinates"))


def _threshold(brain_map: Map) -> str:
    return f"familywise p ≤ {f'{brain_map.level:g}'.removeprefix('0')}"


def _whose(scores: Scores, brain_map: Map) -> str:
    if brain_map.participant is None:
        return f"the mean of {counted(int(scores.tables['participants'].participant.nunique()), scores.participant)}"
    return scores.people if "n_averaged" in scores.timing else f"{scores.participant} {brain_map.participant}"


def _clusters(scores: Scores, brain_map: Map, column: str) -> pd.DataFrame:
    table = scores.tables["clusters"]
    if table.empty:
        return table
    rows = table[(table.participant == (brain_map.participant or GROUP)) & (table["map"] == column)]
    return scores.rows_like(rows, brain_map.labels, without=["region"])


def _reference(scores: Scores, brain_map: Map) -> str:
    for pair in scores.provenance["compared_maps"]:
        if all(
            pair["model"].get(name, label) == (None if pd.isna(label) else label)
            for name, label in brain_map.labels.items()
        ):
            return scores.describe(pair["reference"], without=["region"])
    return "its reference"


def _picture(scores: Scores, brain_map: Map, column: str) -> Picture:
    spread, values, name = (
        spread_out(brain_map.rows, brain_map.space),
        brain_map.rows[column].to_numpy(dtype=float),
        _metric_name(scores, brain_map.metric),
    )
    tested = brain_map.metric if column == "best_layer" else column
    is_tested = tested in brain_map.tested
    if is_tested:
        values = np.where(brain_map.passes(tested), values, np.nan)
    clusters = _clusters(scores, brain_map, tested) if is_tested else pd.DataFrame()
    peaks = list(clusters[AXES].dropna().to_numpy()) if "i" in clusters else []
    subject = (
        f"{brain_map.description} less {_reference(scores, brain_map)}"
        if column == "difference"
        else brain_map.description
    )
    whose = _whose(scores, brain_map)
    title = (
        f"{subject}\n{whose[0].upper()}{whose[1:]}, {_threshold(brain_map) if is_tested else 'no threshold'}"
    )
    if column == "best_layer":
        layers = scores.summary.layer[scores.summary.model == brain_map.labels["model"]]
        title = title.replace(subject, scores.describe(brain_map.labels, without=["region", "layer"]), 1)
        return Picture(
            spread,
            values,
            title,
            "Best layer",
            "viridis",
            (layers.min(), layers.max()),
            peaks,
            whole_numbers=True,
        )
    chance = CHANCE.get(column, 0)
    reach = np.fmax.reduce(np.abs(brain_map.rows[column].to_numpy(dtype=float) - chance)) or 1e-3
    label = (
        f"Difference in {name[0].lower() + name[1:] if brain_map.metric != 'rho' else name}"
        if column == "difference"
        else _metric_name(scores, column)
    )
    if is_tested and column != "difference":
        return Picture(spread, values, title, label, "autumn", (chance, chance + reach), peaks)
    return Picture(spread, values, title, label, "RdBu_r", (chance - reach, chance + reach), peaks)


def _caption(brain_map: Map, column: str) -> str:
    space = spread_out(brain_map.rows, brain_map.space).space
    anatomy = anatomy_of(space) if space["format"] == "nifti" else space["anatomy"]
    grounds = {
        MNI: "the MNI152 template",
        FSAVERAGE: "the inflated fsaverage5",
        "None": "the voxels that have a score",
    }
    on = grounds.get(str(anatomy), "the anatomy that was given")
    what = {
        "best_layer": "The layer with the highest mean score, which is a description and no test,",
        "difference": "Red where the first model scores higher, and blue where the second does,",
    }.get(column, "Scores")
    cuts = (
        "Slices pass through the highest peak, and below through the next ones."
        if column in brain_map.tested
        else "Slices pass through the highest value."
    )
    passes = (
        ""
        if column not in brain_map.tested or brain_map.passes(column).any()
        else " Nothing passes the threshold."
    )
    return f"{what} on {on}.{passes or (f' {cuts}' if space['format'] == 'nifti' else '')}"


def _charts(scores: Scores, maps: list[Map]) -> Iterator[Chart]:
    wanted = [
        (brain_map, brain_map.metric)
        for brain_map in maps[: MOST_PICTURES // 2 if maps[0].participant is None else None]
    ]
    wanted += [
        (brain_map, name)
        for name in ("difference", "unique_r2", "best_layer")
        for brain_map in maps
        if name in brain_map.rows and brain_map.participant is None
    ]
    for count, (brain_map, column) in enumerate(wanted[:MOST_PICTURES], 1):
        yield Chart(f"map-{count}", partial(_draw, scores, brain_map, column), _caption(brain_map, column))


def _draw(scores: Scores, brain_map: Map, column: str) -> Any:
    return draw_map(_picture(scores, brain_map, column))


def _place(cluster: Mapping[str, Any]) -> str:
    region, parcel = cluster.get("region"), cluster.get("parcel", np.nan)
    is_named = isinstance(region, str) and region not in ("", "(no region)") and not region.isdecimal()
    names = [region] if is_named else [] if pd.isna(parcel) else [f"parcel {int(parcel)}"]
    if not pd.isna(cluster.get("x")):
        names.append("({})".format(", ".join(number(cluster[axis], 0) for axis in "xyz")) + " mm")
    elif not pd.isna(cluster.get("i")):
        names.append("voxel ({})".format(", ".join(str(int(cluster[axis])) for axis in AXES)))
    else:
        side = " ".join(str(cluster["structure"]).split("_")[::-1])
        names.append(side if pd.isna(cluster["vertex"]) else f"{side}, vertex {int(cluster['vertex'])}")
    return ", ".join(map(str, names))


def _cluster_table(scores: Scores, brain_map: Map) -> list[Table]:
    rows = _clusters(scores, brain_map, brain_map.metric)
    if rows.empty:
        return []
    shown = rows.head(MOST_CLUSTERS)
    frame = {
        "Peak at": [_place(row) for row in shown.to_dict("records")],
        "Voxels" if "vertex" not in shown else "Size": [f"{size:,}" for size in shown["size"]],
        _metric_name(scores, brain_map.metric): [number(peak) for peak in shown.peak],
        "Familywise p": [p_value(p) for p in shown.p_familywise],
    }
    kind = "parcels" if "parcel" in brain_map.rows else "clusters"
    rest = f" These are the highest {len(shown)} of {len(rows):,}." if len(rows) > len(shown) else ""
    return [
        Table(
            pd.DataFrame(frame),
            f"The {kind} of {brain_map.description} in {_whose(scores, brain_map)} that pass "
            f"{_threshold(brain_map)}.{rest}",
        )
    ]


def _why_untested(scores: Scores) -> str:
    if scores.provenance["options"]["permutations"]:
        return f"The maps have no threshold, since too few groups of {scores.rows} can be exchanged."
    return "The maps have no threshold. For a corrected one, add --permutations 200 or more."


def _why_no_group(scores: Scores) -> list[str]:
    people = scores.tables["participants"].participant.unique()
    spaces = {name: full_space(name, scores.provenance) for name in people}
    if not (others := in_other_spaces(spaces)):
        return []
    return [
        f'There is no group map, since "{people[0]}" is not known to share a space with {listed(others)}. All would '
        "need one grid and affine, one surface or one atlas."
    ]


def _finding(scores: Scores, brain_map: Map) -> str:
    count, start = (
        counted(int(brain_map.rows[brain_map.metric].notna().sum()), *_unit(brain_map)),
        f"In the map of {_whose(scores, brain_map)}",
    )
    if scores.has_too_few_permutations:
        return f"{start}, the permutations are too few for any of {count} to pass {_threshold(brain_map)}."
    clusters = _clusters(scores, brain_map, brain_map.metric)
    if clusters.empty:
        return (
            f"{start}, {brain_map.description} is above chance in none of {count} ({_threshold(brain_map)})."
        )
    top = clusters.iloc[0].to_dict()
    return (
        f"{start}, {brain_map.description} is above chance in {brain_map.passes(brain_map.metric).sum():,} of {count} "
        f"({_threshold(brain_map)}), and highest, at {number(top['peak'])}, in {_place(top)}."
    )


def _methods(scores: Scores, maps: list[Map]) -> str:
    options, first, parts = scores.provenance["options"], maps[0], []
    if radius := options.get("searchlight"):
        parts.append(
            f"The analysis was repeated in the sphere of radius {radius:g} mm around each voxel, with the voxels "
            "that had data."
        )
    if first.participant is None:
        parts.append(f"Group maps are means over the participants who had each {_unit(first)[0]}.")
    if first.tested:
        parts.append(
            f"Each {_unit(first)[0]} was tested against the same permutations, and corrected over its map by the "
            + (
                "largest score of each permuted map."
                if first.participant
                else "largest mean of each permuted map, weighed by the root of its count."
            )
        )
    if any({"difference", "unique_r2"} & set(brain_map.tested) for brain_map in maps):
        parts.append(
            "Differences and unique variance had also to pass a max-t test that flipped the signs of whole "
            "participants."
        )
    return " ".join(parts)


def _remarks(scores: Scores, maps: list[Map]) -> Iterator[str]:
    first, people = maps[0], scores.tables["participants"].participant.nunique()
    space = spread_out(first.rows, first.space).space
    kind = {"nifti": "NIfTI images", "cifti": "CIFTI files", "gifti": "GIFTI files"}[space["format"]]
    yield f"The folder maps holds the scores of each model's last layer as {kind}."
    if (
        people < FEWEST_TO_FLIP
        and first.tested
        and any({"difference", "unique_r2"} & set(brain_map.rows) for brain_map in maps)
    ):
        yield f"A test of differences or unique variance needs at least {FEWEST_TO_FLIP} participants."
    if space["format"] != "nifti" and not meshes_of(space) and "anatomy" not in space:
        yield "For pictures, give the surfaces with --anatomy. Without them, each region is one cluster."
    elif not can_draw(space):
        yield "For pictures of them here, install nilearn: pip install nilearn"


def with_maps(page: Page, tables: Mapping[str, Any], provenance: Mapping[str, Any]) -> Page:
    maps = list(maps_in(tables, provenance, of_group=True)) or list(
        islice(maps_in(tables, provenance, of_group=False), MOST_PICTURES)
    )
    if not maps:
        return page
    if lost := lost_files(maps[0].space):
        return replace(page, notes=[*page.notes, f"There are no pictures of maps, since {lost[0]} is gone."])
    scores = Scores(tables, provenance, [])
    if "lag" in maps[0].labels:
        maps.sort(key=lambda brain_map: -brain_map.rows[brain_map.metric].max())
    charts = list(_charts(scores, maps)) if can_draw(spread_out(maps[0].rows, maps[0].space).space) else []
    clusters = [
        table
        for brain_map in maps[:MOST_PICTURES]
        if brain_map.tested
        for table in _cluster_table(scores, brain_map)
    ]
    sections = [*page.sections, Section("Maps", [*charts, *clusters, " ".join(_remarks(scores, maps))])]
    # A searchlight, or a tested map of the group, is what was asked for.
    if charts and (
        provenance["options"].get("searchlight") or (maps[0].tested and maps[0].participant is None)
    ):
        rest = Section("More on the maps", sections[-1].blocks[1:])
        sections = [Section("Where in the brain", charts[:1], is_open=True), rest, *page.sections]
    methods = f"{page.methods} {_methods(scores, maps)}".strip()
    page = replace(page, sections=sections, methods=methods, notes=[*page.notes, *_why_no_group(scores)])
    if not maps[0].tested:
        return replace(page, notes=[*page.notes, _why_untested(scores)])
    findings = [*page.findings[: MOST_FINDINGS - 1], _finding(scores, maps[0])]
    return replace(page, findings=findings, details=[*page.findings[MOST_FINDINGS - 1 :], *page.details])
