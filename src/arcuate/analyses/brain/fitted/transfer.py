"""A fitted model's scores on other responses of its participants."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median_high
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.cells import ordering_of
from arcuate.analyses.brain.copies import check_no_copy, sample_of
from arcuate.analyses.brain.fitted.decoding import as_fitted, decoded_vectors
from arcuate.analyses.brain.fitted.new_responses import as_in_training, maps_for, places_in
from arcuate.analyses.brain.fitted.new_texts import features_of
from arcuate.analyses.brain.fitted.options import Running
from arcuate.analyses.brain.fitted.recipe import Recipe
from arcuate.analyses.brain.fitted.seen import samples_after
from arcuate.analyses.brain.grouping import Grouping
from arcuate.analyses.brain.inference import SITE, StimulusScores, by_site
from arcuate.analyses.brain.linear import LinearMap
from arcuate.analyses.brain.order import Order, shared_stretches, with_presentation
from arcuate.analyses.brain.recordings import NO_REGION
from arcuate.analyses.brain.score_tables import score_table, summary_table
from arcuate.analyses.brain.splitting import Split
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import shared_stimuli, stimuli_facts
from arcuate.data.brain import as_brain
from arcuate.data.labelled import stimulus_coords
from arcuate.data.matching import align
from arcuate.errors import InputError
from arcuate.numerics.arrays import BoolArray, FloatArray, IntArray
from arcuate.numerics.encoding import VoxelScores
from arcuate.numerics.folds import Fold
from arcuate.numerics.gram import screen
from arcuate.numerics.ranking import Ranking, Tests, Vectors
from arcuate.results.result import new_provenance

if TYPE_CHECKING:
    from arcuate.analyses.brain.fitted import Fitted

FEWEST_STIMULI = 8
# Stretches of drifting responses are not quite independent. With an AR(1) of 0.8, this halves 10% false alarms.
DRIFT_OVERLAP = 1.5


@dataclass(frozen=True)
class _SiteScores:
    """One participant in one region and lag."""

    facts: dict[str, Any]
    rows: IntArray
    values: dict[str, FloatArray]  # each metric, for each of the rows
    chance: dict[str, float]
    voxels: pd.DataFrame


def _as_test(order: Order, rows: IntArray) -> Split:
    """All rows as one held-out fold, so that drift and runs are treated as under `test`."""
    every = np.arange(len(rows))
    return Split(order, rows, [Fold(every, every[:0], every[:0])], "given")


def _encoded(
    name: str, responses: xr.DataArray, vectors: FloatArray, fitted: LinearMap, order: Order, new: IntArray
) -> Iterator[_SiteScores]:
    places, predictions = places_in(responses, fitted.columns, name), fitted(vectors[new])
    sites = fitted.columns.labels.filter(["lag"])
    if (fitted.regions != "").any():
        sites = sites.assign(region=np.where(fitted.regions == "", NO_REGION, fitted.regions))
    for site, site_columns in by_site(sites):
        present = site_columns[places[site_columns] >= 0]
        values = responses.values[np.ix_(new, places[present])]
        if (
            not len(present)
            or len((screening := screen(values)).rows) < FEWEST_STIMULI
            or not screening.usable.any()
        ):
            continue
        split, columns = _as_test(order, new[screening.rows]), present[screening.usable]
        observed = values[np.ix_(screening.rows, screening.usable)].astype(float)
        guessed, spreads = predictions[np.ix_(screening.rows, columns)].astype(float), observed.std(axis=0)
        scores = VoxelScores(
            split.centred(guessed - guessed.mean(axis=0)) / spreads,
            split.detrended(observed) / spreads,
            split.folds,
        )
        r, r2 = scores.by_stimulus(np.full(len(columns), 1 / len(columns)), np.zeros(1, dtype=int))[:, 0]
        voxels = fitted.columns.labels.iloc[columns].assign(**site, r=scores.r, r2=scores.r2)
        facts = site | {"n_voxels": len(columns), "n_voxels_absent": len(site_columns) - len(columns)}
        yield _SiteScores(facts, split.rows, {"r": r, "r2": r2}, {"r": 0, "r2": 0}, voxels)


def _decoded(
    name: str, responses: xr.DataArray, vectors: FloatArray, fitted: LinearMap, order: Order, new: IntArray
) -> Iterator[_SiteScores]:
    predictions = as_fitted(decoded_vectors(responses, fitted, name), fitted)
    if len(rows := new[~np.isnan(predictions[new, 0])]) < FEWEST_STIMULI:
        return
    split, targets = _as_test(order, rows), as_fitted(vectors[rows], fitted)
    targets = split.centred(targets - targets.mean(axis=0)) if split.centring_runs.size else targets
    tests = Tests(split.folds, np.zeros((1, len(rows))))
    # Another session has another baseline, which would pull every prediction the same way.
    ranking = Ranking(
        split.detrended(predictions[rows]), Vectors(targets.T, is_kernel=False), tests, pooled_centre=True
    )
    ranked = ranking.ranked(single=False)
    yield _SiteScores(
        {"n_voxels": len(fitted.centre), "n_voxels_absent": 0},
        rows,
        {"pairwise_accuracy": ranked.pairwise_accuracy, "rank": ranked.rank},
        {"pairwise_accuracy": 0.5, "rank": (len(rows) - 1) / 2},
        pd.DataFrame(),
    )


def _given_inputs(recipe: Recipe, brain: Any, features: Any, running: Running) -> Inputs:
    if features is None:
        features = shared_stimuli(None, as_brain(brain))
        if features is None or "text" not in features:
            raise InputError(
                "These responses do not say what their stimuli were. Give the texts, or their features."
            )
    return Inputs.of_features({recipe.name: features_of(features, recipe, running)}, brain)


def _trained_on(recipe: Recipe, given: Inputs, rows: pd.DataFrame) -> BoolArray:
    """For the `rows` that are scored, which may be samples."""
    features = given.features().arrays[recipe.name]
    known = recipe.were_trained_on(features.assign_coords(stimulus_coords(given.stimuli)))
    if recipe.rows != "samples":
        return known
    return samples_after(given.stimuli[known], rows, recipe.timing["delays"], recipe.timing["interval"])


def _in_trained_groups(known: BoolArray, grouping: Grouping) -> BoolArray:
    """The other stimuli of groups that were trained on, which knowing the group alone would predict."""
    return np.isin(grouping.codes, grouping.codes[known & ~grouping.fillers]) & ~known


def transferred(
    fitted: Fitted, brain: Any, features: Any, asked: dict[str, Any], running: Running
) -> dict[str, Any]:
    """The fields of a `TransferResult`."""
    recipe = fitted.recipe
    given = _given_inputs(recipe, brain, features, running)
    options = as_in_training(recipe, given.brain, groups=asked["groups"], missing=asked["missing"])
    inputs = arranged(given, options)
    stimuli, ordering, vectors = inputs.stimuli, ordering_of(inputs, options), inputs.features().vectors(0)
    known = _trained_on(recipe, given, stimuli)
    withheld = (
        _in_trained_groups(known, ordering.grouping) if recipe.rows == "stimuli" else np.zeros_like(known)
    )
    if len(new := np.flatnonzero(~known & ~withheld)) < FEWEST_STIMULI:
        if (~known).sum() >= FEWEST_STIMULI:
            raise InputError(
                f'Nearly every new stimulus shares its "{ordering.grouping.name}" with one that was trained on. Give '
                "other data or, if this is what you mean to test, pass --groups=none."
            )
        by_vectors = (
            " Without texts, equal vectors count as one stimulus. If they are not, give the features a text for each, "
            "in training and here."
        )
        raise InputError(
            f"The model was trained on {known.sum():,} of these {len(known):,} {recipe.rows}, and a score needs "
            f"{FEWEST_STIMULI} new ones. Give other data, or hold some out with encode's or decode's --test."
            + ("" if recipe.knows_texts_of(given.stimuli) else by_vectors)
        )
    score, samples = _decoded if fitted.decodes else _encoded, {}
    found: list[tuple[str, Order, _SiteScores]] = []
    for name, linear_map in maps_for(inputs.brain, fitted.maps, asked["participant"]).items():
        responses = align(
            with_presentation(inputs.brain.matrix(name)),
            stimuli,
            name=f'The participant "{name}"',
            missing=options.missing,
        )
        samples[name] = sample_of(responses.values)
        check_no_copy(name, samples)
        order = ordering.of_participant(name, responses, np.arange(responses.shape[1]))
        if not (scored := list(score(name, responses, vectors, linear_map, order, new))):
            raise InputError(
                f'"{name}" has usable responses to fewer than {FEWEST_STIMULI} new {recipe.rows}. Leave them out.'
            )
        found += [(name, order, site) for site in scored]
    return _tables(found, recipe, known, withheld, ordering.grouping.clusters) | {
        "provenance": new_provenance(
            "transfer",
            asked | {"significance": options.significance},
            account=given.account(),
            fitted=fitted.provenance["analysis"],
            labels=list(recipe.labels),
            timing=inputs.brain.attrs.get("timing", {}) | {"rows": recipe.rows},
            inputs=given.origins(one_model=False)["inputs"]
            | {"stimuli": stimuli_facts(stimuli), "training": fitted.provenance},
        )
    }


def _tables(
    found: list[tuple[str, Order, _SiteScores]],
    recipe: Recipe,
    known: BoolArray,
    withheld: BoolArray,
    groups: IntArray,
) -> dict[str, pd.DataFrame]:
    people = pd.DataFrame(
        {"participant": name}
        | site.facts
        | {
            "n_stimuli": len(site.rows),
            "n_stimuli_trained_on": int(known.sum()),
            "n_withheld": int(withheld.sum()),
        }
        | order.facts
        for name, order, site in found
    )
    first = found[0][2]
    values = {metric: np.full((len(found), 1, len(known)), np.nan) for metric in first.values}
    for number, (*_, site) in enumerate(found):
        for metric, shares in site.values.items():
            values[metric][number, 0, site.rows] = shares
    scored = StimulusScores(
        people.filter(["participant", *SITE]),
        pd.DataFrame([{"model": ""} | recipe.labels | {"model": recipe.name}]),
        values,
        shared_stretches(groups, found[0][1].places, people.reach.tolist()),
        overlap=DRIFT_OVERLAP if median_high(people.reach) else 1.0,
        chance={metric: np.array([[site.chance[metric]] for *_, site in found], float) for metric in values},
    )
    voxels = pd.concat([site.voxels.assign(participant=name) for name, _, site in found], ignore_index=True)
    return {
        "scores": score_table(scored),
        "summary": summary_table(scored, seed=0),
        "participants": people,
        "voxels": voxels[["participant", *voxels.columns.drop("participant")]],
    }
