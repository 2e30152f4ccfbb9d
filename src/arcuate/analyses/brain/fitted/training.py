"""The check and the fit of `train_encoder` and `train_decoder`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.arranging import arranged
from arcuate.analyses.brain.cells import Block, check_names, ordering_of
from arcuate.analyses.brain.decode.weights import train_decoders
from arcuate.analyses.brain.encode.weights import train_encoders
from arcuate.analyses.brain.fitted.options import TrainOptions
from arcuate.analyses.brain.fitted.recipe import Recipe
from arcuate.analyses.brain.linear import Trained
from arcuate.analyses.brain.method import Method
from arcuate.analyses.brain.options import RegressionOptions
from arcuate.analyses.brain.parts import row_kind
from arcuate.analyses.brain.recordings import check_regions, recording_hashes
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.steps import Cell
from arcuate.errors import InputError, listed

# What only the nested analysis has.
OUTER_FACTS = ["n_tested", "n_inner_folds"]


def _check_single(outlines: Any) -> None:
    if len(outlines) > 1:
        raise InputError(
            f"A model is trained on one set of features, and these are {listed(outlines)}. Give one."
        )
    (array,) = outlines.values()
    for name in array.dims[:-2]:
        if array.sizes[name] > 1:
            last = array[name].values.tolist()[-1]
            option = {"layer": "--layers", "pooling": "--pooling"}.get(name)
            raise InputError(
                f"A model is trained on one {name}, and these features have {array.sizes[name]}. Choose one, "
                + (f"with {option}={last} where they are made or " if option else "")
                + f"with features.sel({name}={last!r}). encode and decode tell which is best."
            )


def check(inputs: Inputs, options: TrainOptions) -> list[str]:
    regression = options.as_regression()
    _check_single(inputs.outlines)
    Method(options=regression, ordering=ordering_of(inputs, regression)).check()
    return check_names(inputs, regression)


def fit_encoder(inputs: Inputs, options: TrainOptions) -> Iterator[tuple[Cell, Any]]:
    yield (
        Cell(),
        _trained(inputs, replace(options.as_regression(), region=options.region or "auto"), train_encoders),
    )


def fit_decoder(inputs: Inputs, options: TrainOptions) -> Iterator[tuple[Cell, Any]]:
    yield Cell(), _trained(inputs, options.as_regression(), train_decoders)


def _trained(
    inputs: Inputs, options: RegressionOptions, train: Callable[[Block, Method], dict[str, Trained]]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The fields of a fitted model, and the facts for its provenance."""
    given = inputs.features()
    _check_single(given.arrays)
    takes = [take for hearings in inputs.brain.takes.values() for take in hearings]
    inputs = arranged(replace(inputs, load=lambda _: given.arrays), options)
    block = Block(inputs, options)
    trained = train(block, Method(options=options, ordering=block.ordering))
    check_regions({name for regions in block.reader.regions.values() for name in regions}, options)
    people = pd.DataFrame([facts for person in trained.values() for facts in person.facts]).drop(
        columns=OUTER_FACTS
    )
    maps = {name: person.maps[0] for name, person in trained.items()}
    people["alpha"] = people.participant.map(
        {name: np.median(linear_map.alphas) for name, linear_map in maps.items()}
    )
    timing = inputs.brain.attrs.get("timing", {}) | {"rows": row_kind(inputs.stimuli)}
    recipe = Recipe.of(given, timing | ({"start": takes[0].start} if takes else {}))
    facts = block.representations.facts() | {"brain": {"sha256": recording_hashes(people)}}
    return {"participants": people, "recipe": recipe, "maps": maps}, {"inputs": facts, "timing": timing}
