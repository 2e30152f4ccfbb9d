"""The texts that should most drive and suppress each region, found in one pass that keeps only those."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.fitted.encoding import by_region, means_by
from arcuate.analyses.brain.fitted.new_texts import batches_of, lines_of
from arcuate.analyses.brain.fitted.options import Running
from arcuate.analyses.brain.fitted.recipe import Recipe
from arcuate.analyses.brain.linear import LinearMap
from arcuate.data.labelled import stimuli_of
from arcuate.data.stimuli import row_ids
from arcuate.data.text.corpus import sentences_in
from arcuate.errors import InputError, check_choice, check_count
from arcuate.options import as_names

if TYPE_CHECKING:
    from arcuate.analyses.brain.fitted import Encoder

# Headings and run-on lists are unlike anything that was trained on, and would fill both lists.
CORPUS_LENGTH = (4, 40)


@dataclass(frozen=True)
class Searched:
    """The features to search. As they are made, `unread` gains the texts that the language model cannot read."""

    batches: Iterable[xr.DataArray]
    unread: Sequence[str] = ()


def _of_length(texts: Iterable[str], length: Sequence[int]) -> Iterator[str]:
    if np.shape(length) != (2,) or not 1 <= length[0] <= length[1]:
        raise InputError(
            f"--length cannot be {length}. Give the fewest and the most words, such as 4 and 40."
        )
    count = 0
    for text in texts:
        if length[0] <= sum(any(map(str.isalnum, word)) for word in text.split()) <= length[1]:
            count += 1
            yield text
    if not count:
        raise InputError(
            f"No text has from {length[0]} to {length[1]} words between spaces. Give another --length."
        )


def texts_to_search(
    recipe: Recipe, texts: Any, corpus: Any, length: Sequence[int] | None, running: Running
) -> Searched:
    if (texts is None) == (corpus is None):
        raise InputError("Give either texts or a --corpus.")
    if recipe.rows == "samples":
        raise InputError(
            "This model predicts the samples of a recording, and no response to a single text. Use its predictions, "
            "or train on responses that are cut at --lags."
        )
    if corpus is not None:
        texts = _of_length(sentences_in(corpus), CORPUS_LENGTH if length is None else length)
    elif length is not None:
        if isinstance(texts, str | PathLike | pd.DataFrame | xr.DataArray):
            raise InputError(
                "--length is for a corpus or a list of texts. Choose a table's rows with --where."
            )
        texts = _of_length(lines_of(texts), length)
    # Nobody chose a corpus's sentences, so one in another script must not end the search.
    unread: list[str] = []
    return Searched(batches_of(texts, recipe, running, None if corpus is None else unread), unread)


def _mean_map(encoder: Encoder, region: Any, participant: str | None) -> LinearMap:
    """Each region over the participants who have it. All of an encoder's maps have one centre."""
    if participant is not None:
        check_choice("participant", participant, encoder.maps)
    maps = [by_region(linear_map) for name, linear_map in encoder.maps.items() if participant in (None, name)]
    labels = pd.concat([linear_map.columns.labels for linear_map in maps], ignore_index=True)
    wanted = np.full(len(labels), region is None)
    for pattern in as_names(region):
        matches = np.array([pattern in (name, "all") or fnmatchcase(name, pattern) for name in labels.voxel])
        if not matches.any():
            check_choice("region", pattern, list(labels.voxel.unique()))
        wanted |= matches
    weights, baseline = (
        np.hstack([linear_map.weights for linear_map in maps]),
        np.hstack([linear_map.baseline for linear_map in maps]),
    )
    return means_by(labels[wanted], replace(maps[0], weights=weights[:, wanted], baseline=baseline[wanted]))


def extremes_among(
    encoder: Encoder, search: Searched, region: Any, participant: str | None, top: int
) -> pd.DataFrame:
    check_count("count", top, 1)
    fitted, recipe = _mean_map(encoder, region, participant), encoder.recipe
    kept, values, count = pd.DataFrame(), np.empty((0, len(fitted.baseline)), np.float32), 0
    for batch in search.batches:
        table = stimuli_of(batch)
        table = pd.DataFrame(index=row_ids(len(batch))) if table is None else table.filter(["text"])
        kept = pd.concat([kept, table.assign(trained_on=recipe.were_trained_on(batch))])
        values, count = np.concatenate([values, fitted(batch.values)]), count + len(batch)
        rows = np.arange(len(kept))
        rows = rows[~kept.text.duplicated()] if "text" in kept and recipe.reads_alone else rows
        order = np.argsort(values[rows], axis=0, kind="stable")
        rows = rows[np.unique([order[:top], order[-top:]])]
        kept, values = kept.iloc[rows], values[rows]
    if not count:
        raise InputError(
            f"{recipe.name} can read none of the {len(search.unread):,} sentences. Give a corpus in its language."
        )
    sites, order, parts = (
        fitted.columns.labels.rename(columns={"voxel": "region"}),
        values.argsort(axis=0),
        [],
    )
    for column, site in enumerate(sites.to_dict("records")):
        for effect, rows in [("drive", order[::-1, column][:top]), ("suppress", order[:top, column])]:
            found = kept.iloc[rows].rename_axis("stimulus").reset_index()
            parts.append(
                found.assign(**site, effect=effect, rank=range(len(rows)), prediction=values[rows, column])
            )
    names = ["region", "lag", "effect", "rank", "stimulus", "text", "prediction", "trained_on"]
    table = pd.concat(parts, ignore_index=True).filter(names)
    table.attrs = {"n_texts": count, "n_unread": len(search.unread)}
    return table
