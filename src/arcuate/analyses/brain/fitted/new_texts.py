"""Whatever a fitted model is given, texts or features, as the vectors that it takes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from io import TextIOBase
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.arranging import resampled
from arcuate.analyses.brain.fitted.options import Running
from arcuate.analyses.brain.fitted.recipe import Recipe
from arcuate.analyses.brain.timing import Timing
from arcuate.analyses.inputs import Inputs
from arcuate.api.embedding import EmbedOptions
from arcuate.api.reading import read_features, read_stimuli, read_words
from arcuate.data.brain import Brain
from arcuate.data.columns import are_words, text_column
from arcuate.data.labelled import stimuli_of
from arcuate.data.passages import passages_of
from arcuate.data.stories.running import stories_of
from arcuate.data.stories.takes import Take
from arcuate.data.stories.times import check_timed
from arcuate.errors import InputError, UnreadableError
from arcuate.models.word_rows import table_of
from arcuate.numerics.arrays import slices
from arcuate.options import refuse_unused

# Texts are embedded so many at a time, which bounds the memory.
BATCH = 8192

Embed = Callable[[pd.DataFrame], xr.DataArray]


def embedder(recipe: Recipe, running: Running) -> Embed:
    """Opens the language model once, and makes sure that it is the one that was trained on."""
    if not recipe.embedding:
        raise InputError(
            f'The features "{recipe.name}" did not come from embed, so the model cannot read texts. Give it '
            "features that were made in the same way."
        )
    if running.model is None and not recipe.runs_again:
        raise InputError(
            f'The features "{recipe.name}" came from a model that was fine-tuned or in memory. Name it with --model, '
            "or give features in place of texts."
        )
    known = recipe.embedding
    options = EmbedOptions(
        layers=recipe.labels.get("layer", -1),
        pooling=recipe.labels.get("pooling", "mean"),
        level=known["level"] if recipe.rows == "stimuli" else "sentence",
        tokenizer=None if isinstance(running.model, tuple) else known["tokenizer"],
        precision=known["precision"],
        device=running.device,
        trust_remote_code=running.trust_remote_code,
        **known["reading"],
    )
    try:
        model = options.open(running.model or known["source"])
    except InputError as error:
        raise InputError(
            f"{error.written} If the model that was trained on has moved, name it with --model."
        ) from error

    def embed(stimuli: pd.DataFrame) -> xr.DataArray:
        return options.plan(model, stimuli)(model)

    if len(recipe.sample_vectors) and not recipe.are_as_sampled(
        embed(_sample(recipe)).values, slice(None), known["precision"]
    ):
        raise InputError(
            f"{model.name} does not give the vectors that were trained on: it is another model, or they were changed "
            "after embed made them. Name the right one with --model, or give features that were made in the same way."
        )
    return embed


def _sample(recipe: Recipe) -> pd.DataFrame:
    return pd.DataFrame(recipe.sample).set_index("stimulus")


def lines_of(given: Any) -> Any:
    """Of an open file, the texts without the ends of their lines, which a model would read as tokens."""
    return filter(None, map(str.strip, given)) if isinstance(given, TextIOBase) else given


def _opened(given: Any, recipe: Recipe) -> Any:
    """A path is a file, and so is one word that ends like a file's name. Any other string is one text."""
    if (
        isinstance(given, str)
        and not Path(given[:200]).exists()
        and (" " in given or not Path(given).suffix[1:].isalpha())
    ):
        return [given]
    if not isinstance(given, str | PathLike):
        return given
    if Path(given).suffix in (".nc", ".npy", ".npz") or not recipe.embedding:
        return read_features(Path(given))
    return read_stimuli(Path(given)) if recipe.rows == "stimuli" else read_words(Path(given))


def are_features(given: Any, recipe: Recipe) -> bool:
    if isinstance(given, pd.DataFrame):
        has_units = recipe.units is not None and {str(unit) for unit in recipe.units} <= set(
            map(str, given.columns)
        )
        return has_units or (not are_words(given) and text_column(given, "The table") is None)
    if isinstance(given, list | tuple | np.ndarray | pd.Series):
        return len(given) > 0 and np.asarray(next(iter(given))).dtype.kind in "biuf"
    return isinstance(given, xr.DataArray | Mapping)


def _check_rows(stimuli: pd.DataFrame | None, recipe: Recipe) -> None:
    if recipe.rows != "stimuli" and not are_words(stimuli):
        raise InputError(
            "The model was trained on the words of running text. Give it a table from read_words (--words), or the "
            "features of one."
        )
    if recipe.rows == "stimuli" and are_words(stimuli):
        raise InputError(
            "The model was trained on whole stimuli, and these are words of running text. Give texts."
        )


def _tables(texts: Any, recipe: Recipe) -> Iterator[pd.DataFrame]:
    if isinstance(texts, Iterator):
        count = 0
        while batch := list(islice(texts, BATCH)):
            ids = pd.Index([f"row-{count + row + 1}" for row in range(len(batch))], name="stimulus")
            yield from _tables(pd.DataFrame({"text": batch}, ids), recipe)
            count += len(batch)
        return
    table = table_of(texts)
    _check_rows(table, recipe)
    if recipe.rows == "stimuli" and not recipe.reads_alone and passages_of(table) is None:
        # A text that stands alone is the first of its passage.
        table = table.assign(passage=table.index)
    yield from (table.iloc[rows] for rows in slices(len(table), BATCH)) if recipe.reads_alone else [table]


def _readable(table: pd.DataFrame, embed: Embed, unread: list[str]) -> Iterator[xr.DataArray]:
    """The features of those texts that the model can read, if there are any. The others' ids join `unread`."""
    while len(table):
        try:
            yield embed(table)
            return
        except UnreadableError as error:
            unread += error.ids
            table = table.drop(error.ids)


def batches_of(
    given: Any, recipe: Recipe, running: Running, unread: list[str] | None = None
) -> Iterator[xr.DataArray]:
    """Features with the dimensions (stimulus, unit), and a row for each text or word.

    With `unread`, a text that the language model cannot read is noted there, and not refused.
    """
    given = _opened(lines_of(given), recipe)
    if are_features(given, recipe):
        refuse_unused(
            Running, vars(running), dict.fromkeys(vars(running), "is for texts, and these are features.")
        )
        features = recipe.matched(given)
        if recipe.rows == "samples" or are_words(stimuli_of(features)):
            _check_rows(stimuli_of(features), recipe)
        yield features
        return
    embed = None
    for table in _tables(given, recipe):
        embed = embed or embedder(recipe, running)
        yield from [embed(table)] if unread is None else _readable(table, embed, unread)
    if embed is None:
        raise InputError("There are no texts. Give at least one.")


def features_of(given: Any, recipe: Recipe, running: Running) -> xr.DataArray:
    first, *others = batches_of(given, recipe, running)
    return xr.concat([first, *others], "stimulus", coords="minimal", compat="override") if others else first


def as_rows(features: xr.DataArray, recipe: Recipe) -> xr.DataArray:
    """After a continuous recording, the samples that the words would have had in it."""
    words, timing = stimuli_of(features), recipe.timing
    if recipe.rows != "samples" or words is None:
        return features
    check_timed(words)
    takes = [Take(story, timing["start"], timing["interval"], 0) for story in stories_of(words).unique()]
    inputs = Inputs(stimuli=words, outlines={"": features}, load=lambda _: {"": features})
    inputs = replace(inputs, brain=Brain({}, takes={"": takes}))
    return resampled(inputs, Timing(delays=timing["delays"])).load([""])[""]
