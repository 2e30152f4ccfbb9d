"""How a fitted model's features were made, so that new ones are made alike, and others are refused."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arcuate.analyses.brain.fitted.seen import are_among, text_keys, vector_keys
from arcuate.analyses.brain.labels import unit_coords
from arcuate.analyses.representations import Representations, named_arrays
from arcuate.api.embedding import EmbedOptions, ModelOptions
from arcuate.data.columns import are_words
from arcuate.data.labelled import stimuli_of
from arcuate.data.passages import passages_of
from arcuate.data.stories.running import PLACE, passage_codes
from arcuate.errors import InputError, listed
from arcuate.models.opening import IN_MEMORY
from arcuate.models.series import name_and_revision, steps_of
from arcuate.numerics.arrays import BoolArray, FloatArray, IntArray
from arcuate.options import options_of, without

SAMPLED, FEWEST_PASSAGES = 8, 4
# These say nothing that the other labels do not, or only what a file was called.
DERIVED = ("model", "depth", "seed", "task")
# How far the same model's vector may lie from itself, in units of the spread between stimuli.
SAME_VECTOR = {"float32": 0.02, "bfloat16": 0.3, "float16": 0.1}
AGAIN = "Make them as those were made, or give the texts."


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _setting(value: Any) -> str:
    if value is None or value is False:
        return "off"
    return "on" if value is True else str(value)


def _reading_options(attrs: dict[str, Any]) -> dict[str, Any]:
    """What features record of the options of `embed` that change their vectors."""
    options = without(options_of(EmbedOptions), [*options_of(ModelOptions), "layers", "pooling", "level"])
    return {
        name: bool(attrs[name]) if isinstance(option.default, bool) else _plain(attrs[name])
        for name, option in options.items()
        if name in attrs
    }


def _were_embedded(attrs: dict[str, Any]) -> bool:
    return {"source", "precision", "level"} <= set(attrs)


def _sampled_rows(stimuli: pd.DataFrame, attrs: dict[str, Any]) -> IntArray:
    """A few rows that the model reads alike without the others, if there are any."""
    rows = np.arange(len(stimuli))
    if not _were_embedded(attrs) or "text" not in stimuli or attrs.get("lookahead"):
        return rows[:0]
    if are_words(stimuli):
        opening = rows[passage_codes(stimuli) == 0][:SAMPLED]
        places = stimuli[PLACE].to_numpy()[opening] if PLACE in stimuli else 0
        return opening[np.logical_and.accumulate(places == np.arange(1, len(opening) + 1))]
    if attrs["level"] == "word":
        return rows[:0]
    if not attrs.get("context") or (passages := passages_of(stimuli)) is None:
        return rows[:SAMPLED]
    # Of several passages, some begin with their first sentence, however the rows were chosen.
    firsts = rows[~pd.Series(list(passages)).duplicated()]
    return firsts[:SAMPLED] if len(firsts) >= FEWEST_PASSAGES else rows[:0]


def _pinned_source(attrs: dict[str, Any], step: int | None) -> str:
    """The very weights: a commit on the Hub, or a path that holds in any working folder."""
    if "checkpoints" in attrs and step is not None:
        attrs = {"source": steps_of(attrs["checkpoints"]).get(step, attrs["source"])}
    source = str(attrs["source"])
    if attrs.get("revision"):
        return f"{name_and_revision(source)[0]}@{attrs['revision']}"
    return str(Path(source).absolute()) if Path(source).exists() else source


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """All but the arrays is JSON.

    Attributes
    ----------
    labels
        The features' `layer`, `pooling` and the like.
    embedding
        Unless they came from elsewhere: the `source`, `revision`, `precision`, `tokenizer` and `level`, and as
        `reading` the other options of `embed`.
    timing
        What a row of the responses was, as `rows`; and any `delays`, `interval`, `start`, `lags` and `window`.
    sample, sample_vectors, spreads
        A few stimuli as columns, their features, and each unit's standard deviation. These tell the right language
        model from another.
    texts, vectors
        Hashes of the stimuli that were trained on.
    """

    name: str
    labels: dict[str, Any]
    embedding: dict[str, Any]
    units: list[Any] | None
    timing: dict[str, Any]
    sample: dict[str, list[Any]]
    sample_vectors: FloatArray
    spreads: FloatArray
    texts: NDArray[np.int64]
    vectors: NDArray[np.int64]

    @classmethod
    def of(cls, features: Representations, timing: dict[str, Any]) -> "Recipe":
        ((name, array),) = features.arrays.items()
        attrs, vectors, stimuli = dict(array.attrs), features.vectors(0), features.stimuli
        labels = {str(key): _plain(label) for key, label in features.labels.dropna(axis=1).iloc[0].items()}
        labels["model"] = str(array["model"].item()) if "model" in array.coords else name
        embedding = {}
        if _were_embedded(attrs):
            embedding = {key: attrs.get(key) for key in ("precision", "tokenizer", "level")} | {
                "source": _pinned_source(attrs, labels.get("step")),
                "revision": None if "checkpoints" in attrs else attrs.get("revision"),
                "reading": _reading_options(attrs),
            }
        rows = _sampled_rows(stimuli, attrs)
        sample = stimuli.iloc[rows].reset_index()
        return cls(
            name=name,
            labels=labels,
            embedding=embedding,
            units=array["unit"].values.tolist() if "unit" in array.coords else None,
            timing=timing,
            sample={str(column): values.tolist() for column, values in sample.items()},
            sample_vectors=vectors[rows].astype(np.float32),
            spreads=vectors.std(axis=0, dtype=float),
            texts=text_keys(stimuli),
            vectors=np.unique(vector_keys(vectors)),
        )

    @property
    def rows(self) -> str:
        """ "stimuli", "words" or "samples"."""
        return str(self.timing["rows"])

    @property
    def reads_alone(self) -> bool:
        """Whether a text's vector owes nothing to the texts around it."""
        return self.rows == "stimuli" and not self.embedding.get("reading", {}).get("context")

    @property
    def unit_coords(self) -> dict[str, Any]:
        delays = self.timing.get("delays")
        return unit_coords(self.units, len(self.spreads) * len(delays or [0]), delays)

    @property
    def description(self) -> str:
        """``gpt2 (layer 8, mean pooling)``."""
        parts = [
            f"{value} pooling" if name == "pooling" else f"{name} {value}"
            for name, value in without(self.labels, [*DERIVED, "pretrained"]).items()
        ]
        return self.name.rsplit("/", 1)[-1] + (f" ({', '.join(parts)})" if parts else "")

    @property
    def runs_again(self) -> bool:
        """Whether its `source` still stands for the model."""
        is_tuned = "pretrained" in self.labels and self.labels.get("step") != 0
        return bool(self.embedding) and self.embedding["source"] != IN_MEMORY and not is_tuned

    def knows_texts_of(self, stimuli: pd.DataFrame) -> bool:
        return len(self.texts) > 0 and "text" in stimuli

    def were_trained_on(self, features: xr.DataArray) -> BoolArray:
        """By their texts where both sides have them, else by their vectors."""
        stimuli = stimuli_of(features)
        if stimuli is not None and self.knows_texts_of(stimuli):
            return are_among(stimuli, self.texts)
        return np.isin(vector_keys(features.values), self.vectors)

    def matched(self, features: Any) -> xr.DataArray:
        """The part of any features that this model takes, with the dimensions (stimulus, unit)."""
        arrays = named_arrays(features)
        named = [candidate for name, candidate in arrays.items() if name in (self.name, self.labels["model"])]
        if len(arrays) > 1 and not named:
            raise InputError(
                f'The model takes the features of "{self.name}", and these are {listed(arrays)}.'
            )
        array = self._at_labels((named or list(arrays.values()))[0])
        if self.embedding and _were_embedded(dict(array.attrs)):
            self._check_embedding(array)
        array = self._in_units(array)
        if not (finite := np.isfinite(array.values).all(axis=1)).all():
            raise InputError(
                f"The features hold NaN or infinity, first in row {finite.argmin() + 1:,}. Give every stimulus a "
                "whole vector, or leave that stimulus out."
            )
        self._check_sampled_texts(array)
        return array

    def are_as_sampled(self, vectors: FloatArray, rows: IntArray | slice, precision: str) -> bool:
        """Whether any of `vectors` is as in these `rows` of the sample. Others may have lost their context."""
        if vectors.shape != (sampled := self.sample_vectors[rows]).shape:
            return False
        rounding = 1e-5 * np.linalg.norm(sampled, axis=1)
        allowed = SAME_VECTOR[precision] * np.linalg.norm(self.spreads) + rounding
        return bool((np.linalg.norm(vectors - sampled, axis=1) <= allowed).any())

    def _check_sampled_texts(self, array: xr.DataArray) -> None:
        """Labels do not tell other weights under the same name, or arithmetic that followed `embed`."""
        if not self.reads_alone or "text" not in array.coords or self.embedding.get("reading", {}).get("at"):
            return
        sampled = {text: row for row, text in enumerate(self.sample.get("text", []))}
        rows = np.array([sampled.get(text, -1) for text in np.ravel(array["text"].values)])
        shared = np.flatnonzero(rows >= 0)
        # They may have been made in any precision.
        if len(shared) and not self.are_as_sampled(array.values[shared], rows[shared], "bfloat16"):
            raise InputError(
                f'These features give "{self.sample["text"][rows[shared[0]]][:60]}" another vector than it had in '
                f"training: they come from other weights, or were scaled or reordered in another way. {AGAIN}"
            )

    def _at_labels(self, array: xr.DataArray) -> xr.DataArray:
        for name, label in without(self.labels, DERIVED).items():
            if name in array.coords and not {"stimulus", "unit"} & set(array[name].dims):
                if label not in (theirs := np.ravel(array[name].values).tolist()):
                    raise InputError(
                        f"The model was trained on features with the {name} {label}, and these have "
                        f"{listed(theirs)}. {AGAIN}"
                    )
                array = array.isel({name: theirs.index(label)}) if name in array.dims else array
        if several := [name for name in array.dims[:-2] if array.sizes[name] > 1]:
            raise InputError(
                f"These features have more than one {several[0]}. Select the one that was trained on."
            )
        return array.squeeze(array.dims[:-2])

    def _check_embedding(self, array: xr.DataArray) -> None:
        attrs = dict(array.attrs)
        ours = self.embedding["reading"] | {"step": self.labels.get("step")}
        theirs = _reading_options(attrs) | {"step": array["step"].item() if "step" in array.coords else None}
        models = [
            self.labels["model"],
            str(array["model"].item()) if "model" in array.coords else self.labels["model"],
        ]
        revisions = [self.embedding["revision"], None if "checkpoints" in attrs else attrs.get("revision")]
        if all(revisions) and revisions[0] != revisions[1]:
            ours["model"], theirs["model"] = (
                f"{name} at {str(revision)[:7]}" for name, revision in zip(models, revisions, strict=True)
            )
        elif not all(revisions):
            ours["model"], theirs["model"] = (name.rsplit("/", 1)[-1] for name in models)
        if ours["step"] is not None and theirs["step"] is None and self._is_source_of(attrs):
            # One checkpoint of a run, which was named by itself.
            ours, theirs = (without(labels, ["model", "step"]) for labels in (ours, theirs))
        for name in sorted({*ours, *theirs}):
            if (ours.get(name) or None) != (theirs.get(name) or None):
                trained, given = _setting(ours.get(name)), _setting(theirs.get(name))
                raise InputError(
                    f"The model was trained on features with the {name.replace('_', ' ')} {trained}, "
                    f"and these have {'it ' if given in ('on', 'off') else ''}{given}. {AGAIN}"
                )

    def _is_source_of(self, attrs: dict[str, Any]) -> bool:
        return self.runs_again and _pinned_source(attrs, None) == self.embedding["source"]

    def _in_units(self, array: xr.DataArray) -> xr.DataArray:
        if self.units is not None and "unit" in array.coords:
            ours, theirs = pd.Index(self.units).astype(str), pd.Index(array["unit"].values).astype(str)
            if not ours.equals(theirs):
                if not (theirs.is_unique and ours.isin(theirs).all()):
                    raise InputError(
                        f"The features need the units {listed(ours)}, each once, and have {listed(theirs)}."
                    )
                array = array.isel(unit=theirs.get_indexer(ours))
        if array.sizes["unit"] != len(self.spreads):
            raise InputError(
                f"The model was trained on {len(self.spreads):,} units, and these features have "
                f"{array.sizes['unit']:,}. Give a row for each stimulus, made as those were."
            )
        return array
