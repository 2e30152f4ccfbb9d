"""The connected sets of voxels or vertices that pass a map's threshold."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage, sparse

from arcuate.analyses.brain.maps.listing import CHANCE, GROUP, TESTS, Map
from arcuate.data.formats.map_files import Spread, meshes_of, spread_out
from arcuate.data.spaces import AXES, Space, in_millimetres
from arcuate.numerics.arrays import IntArray


def _on_mesh(vertices: IntArray, triangles: IntArray, count: int) -> IntArray:
    edges = sparse.csr_array(
        (np.ones(triangles.size), (triangles.ravel(), np.roll(triangles, 1, axis=1).ravel())), (count, count)
    )
    return sparse.csgraph.connected_components(edges[vertices][:, vertices], directed=False)[1]


def _in_volume(indices: IntArray, grid: Any) -> IntArray:
    """Voxels touch by their faces."""
    volume = np.zeros(grid, dtype=bool)
    volume[tuple(indices.T)] = True
    return ndimage.label(volume)[0][tuple(indices.T)]


def _codes(places: pd.DataFrame, space: Space) -> IntArray:
    """A code for each place's cluster. Without the shape of a surface, each of its regions is one."""
    meshes, codes = meshes_of(space), np.zeros(len(places), dtype=int)
    structures = places.get("structure", pd.Series("", places.index)).astype(str)
    for name, rows in structures.groupby(structures.to_numpy()).indices.items():
        part = places.iloc[rows]
        if name in meshes:
            found = _on_mesh(part.vertex.to_numpy(), meshes[name][1], space["vertices"][name])
        elif name in space.get("vertices", {}):
            found = pd.factorize(part.get("region", part.structure))[0]
        else:
            found = _in_volume(part[AXES].to_numpy(), space["grid"])
        codes[rows] = codes.max() + 1 + found
    return codes


def _located(spread: Spread, members: IntArray, heights: np.ndarray) -> dict[str, Any]:
    """Of the highest places, which in a parcel are all, the one nearest their middle."""
    tops = spread.places.iloc[members[heights == heights.max()]]
    if "vertex" in tops and tops.vertex.iloc[0] >= 0:
        return {
            "structure": tops.structure.iloc[0],
            "vertex": tops.vertex.iloc[0] if len(tops) == 1 else np.nan,
        }
    indices = tops[AXES].to_numpy()
    peak = indices[np.linalg.norm(indices - indices.mean(axis=0), axis=1).argmin()]
    found = dict(tops.filter(["structure"]).iloc[0]) | dict(zip(AXES, peak, strict=True))
    if (affine := spread.space.get("affine")) is not None:
        found |= dict(zip("xyz", in_millimetres(peak, affine).round(2), strict=True))
        found["volume_mm3"] = round(len(members) * abs(np.linalg.det(np.array(affine)[:3, :3])), 2)
    return found


def _clusters(brain_map: Map, column: str, sign: int) -> Iterator[dict[str, Any]]:
    rows = brain_map.rows[
        brain_map.passes(column) & (sign * (brain_map.rows[column] - CHANCE.get(column, 0)) > 0)
    ]
    if rows.empty:
        return
    spread, values, p_values = (
        spread_out(rows, brain_map.space),
        rows[column].to_numpy(),
        rows[TESTS[column]].to_numpy(),
    )
    codes = spread.rows if "parcel" in rows else _codes(rows, spread.space)
    for members in pd.Series(codes).groupby(codes).indices.values():
        heights = sign * values[spread.rows[members]]
        peak = spread.rows[members[heights.argmax()]]
        yield {
            "size": len(members),
            "peak": values[peak],
            # As float32, a p of exactly .05 would print as more.
            "p_familywise": round(float(p_values[spread.rows[members]].min()), 7),
            **{
                name: labels.iloc[peak]
                for name, labels in rows.filter(["n_participants", "region", "parcel"]).items()
            },
            **_located(spread, members, heights),
        }


def cluster_table(maps: Iterable[Map]) -> pd.DataFrame:
    """A row for each cluster, or each parcel, that passes; the highest of each map first."""
    found = []
    for brain_map in maps:
        for column in brain_map.tested:
            clusters = [cluster for sign in (1, -1) for cluster in _clusters(brain_map, column, sign)]
            clusters.sort(key=lambda cluster: -abs(cluster["peak"]))
            labels = {"participant": brain_map.participant or GROUP, **brain_map.labels, "map": column}
            found += [labels | {"cluster": number} | cluster for number, cluster in enumerate(clusters, 1)]
    return pd.DataFrame(found)
