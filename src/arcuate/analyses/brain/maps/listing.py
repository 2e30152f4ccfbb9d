"""The maps in a result's tables, one by one: the group's first, then each participant's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from arcuate.data.spaces import PLACES, Space
from arcuate.results.scores import Scores

GROUP = "group"
# With fewer participants, no flips of their signs are rare enough for a two-sided test at 0.05.
FEWEST_TO_FLIP = 6
CHANCE = {"r": 0.0, "rho": 0.0, "pairwise_accuracy": 0.5}
#: The columns that are maps of their own, each with the one that thresholds it.
TESTS = dict.fromkeys(CHANCE, "p_familywise") | {"difference": "p_difference", "unique_r2": "p_unique"}
VALUES = (
    *TESTS,
    "r2",
    "n_participants",
    "best_layer",
    "p_fdr",
    "p_participants",
    *dict.fromkeys(TESTS.values()),
)


def full_space(participant: str, provenance: Mapping[str, Any]) -> Space | None:
    """With the paths of this call. The participants' average has the first one's."""
    templates = provenance["inputs"]["brain"].get("templates", {})
    space = provenance.get("spaces", {}).get(participant)
    is_average = "n_averaged" in provenance.get("timing", {})
    template: Space = next(iter(templates.values()), {}) if is_average else templates.get(participant, {})
    if space is None or (space.get("format") == "parcels" and "atlas" not in template):
        return None
    return {"format": "nifti", **space, **template}


@dataclass(frozen=True)
class Map:
    """One model's scores at its last layer and step, and at one lag, with a row for each place."""

    participant: str | None  # None for the group
    labels: dict[str, Any]
    description: str
    rows: pd.DataFrame
    space: Space
    level: float

    @cached_property
    def metric(self) -> str:
        return next(name for name in CHANCE if name in self.rows)

    @property
    def tested(self) -> list[str]:
        """The columns that have a threshold."""
        return [name for name, test in TESTS.items() if name in self.rows and test in self.rows]

    def passes(self, column: str) -> np.ndarray:
        # float32 may round a p of exactly the level up.
        return self.rows[TESTS[column]].to_numpy() <= self.level * (1 + 1e-6)


def _by_place(rows: pd.DataFrame) -> pd.DataFrame:
    """Runs are averaged, and a voxel passes a test only where all of them do."""
    places = [name for name in PLACES if name in rows and rows[name].notna().all()]
    values = [name for name in VALUES if name in rows and rows[name].notna().any()]
    rows = rows[[*places, *rows.columns.intersection(["region"]), *values]].astype(
        {name: int for name in places if name != "structure"}
    )
    if not rows.duplicated(places).any():
        return rows.reset_index(drop=True)
    ways = dict.fromkeys(rows.columns.drop(places), "max")
    for name in ways:
        if name in values and not name.startswith("p_"):
            ways[name] = "mean"
        elif name == "region":
            ways[name] = "first"
    return rows.groupby(places, sort=False, observed=True).agg(ways).reset_index()


def maps_in(tables: Mapping[str, Any], provenance: Mapping[str, Any], *, of_group: bool) -> Iterator[Map]:
    table = tables.get("group_map" if of_group else "voxels")
    if table is None or table.empty or not provenance.get("spaces"):
        return
    scores = Scores(tables, provenance, [])
    names = [name for name in scores.labels if name != "region"]
    table = scores.last(table, "layer", "step")
    for row in scores.final.drop_duplicates(names).to_dict("records"):
        rows, description = (
            scores.rows_like(table, row, without=["region"]),
            scores.describe(row, without=["region"]),
        )
        everyone: Any = [(None, rows)] if of_group else rows.groupby("participant", sort=False, observed=True)
        for participant, their_rows in everyone:
            space = full_space(participant or next(iter(provenance["spaces"])), provenance)
            if space and their_rows[their_rows.columns.intersection(list(CHANCE))].notna().any(axis=None):
                yield Map(
                    participant,
                    {name: row[name] for name in names},
                    description,
                    _by_place(their_rows),
                    space,
                    scores.alpha,
                )
