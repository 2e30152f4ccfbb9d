"""Turns stories and their recordings into ordinary features and responses, so that no analysis need know of time."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.analyses.brain.averaging import averaged, mean_of_seen_values
from arcuate.analyses.brain.options import BrainOptions
from arcuate.analyses.brain.timing import Timing, timing_of
from arcuate.analyses.inputs import Inputs
from arcuate.analyses.representations import in_order
from arcuate.data.brain import Brain
from arcuate.data.columns import MOMENT, are_words
from arcuate.data.labelled import stimulus_coords
from arcuate.data.lags import as_columns, evenly_spaced, in_seconds, with_lag_dimension
from arcuate.data.limits import MAX_ROWS, check_shape
from arcuate.data.recordings import as_epochs
from arcuate.data.stories.running import stories_of
from arcuate.data.stories.takes import Take, check_takes, rows_of
from arcuate.data.stories.times import midpoints
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.resampling import delayed, lanczos_weights, standardised, window_means

# For so many seconds, the response of blood to one word is shared by neighbouring samples.
SLOW_RESPONSE = 6.0
FEWEST_SAMPLES = 10
# A run's drift is a line, with one more degree for every so many seconds: AFNI's rule.
SECONDS_PER_DEGREE = 150
SAME_TIME = 1e-3

#: From a take and its values to those of its story's rows.
Cut: TypeAlias = Callable[[Take, FloatArray], FloatArray]


def arranged(inputs: Inputs, options: BrainOptions) -> Inputs:
    """With a row for each sample or each word, and participants averaged if asked. Nothing is read until it is used.

    The brain's `attrs["timing"]` then says what was done.
    """
    if not inputs.brain or "timing" in inputs.brain.attrs:
        return inputs
    timing, brain = timing_of(inputs.brain, options), inputs.brain
    if brain.takes:
        if not are_words(inputs.stimuli):
            raise InputError(
                "The responses are continuous recordings, so the features must be those of their words, with times. "
                "Embed the table from read_words."
            )
        _check_same_times(inputs.stimuli, brain.stimuli)
        check_takes(
            brain.takes,
            inputs.stimuli,
            "drop" if "drop" in (brain.attrs.get("missing"), options.missing) else "error",
        )
        inputs = _cut_at_words(inputs, timing) if timing.lags else resampled(inputs, timing)
    elif timing.lags:
        inputs = replace(inputs, brain=_at_lags(brain, timing))
    if options.average:
        inputs = replace(inputs, brain=averaged(inputs.brain, inputs.stimuli, options.missing))
    return inputs


def _check_same_times(words: pd.DataFrame, of_brain: pd.DataFrame | None) -> None:
    """Features keep the times that their words had when they were made, which may have been corrected since."""
    if of_brain is None:
        return
    ours, theirs = words.filter(["onset", "offset"]).align(of_brain.filter(["onset", "offset"]), "inner")
    if (differ := (ours - theirs).abs() > SAME_TIME).any(axis=None):
        word, column = differ.stack().idxmax()
        raise InputError(
            f'The {column} of "{word}" is {ours.at[word, column]:g} s in the features, but '
            f"{theirs.at[word, column]:g} s in the words that the responses were read with. Give both the same "
            "words: read_features(path, words) gives saved features their times."
        )


def _standardised_run(take: Take, values: FloatArray) -> FloatArray:
    """A scanner drifts alike in every run, which a model that knows only a word's position would predict."""
    return standardised(
        values, 1 + int(len(values) * take.interval / SECONDS_PER_DEGREE) if take.is_slow else 0
    )


@dataclass(frozen=True)
class _Stretch:
    """The samples of one story that are analysed."""

    rows: IntArray  # in the table of samples
    first: float  # the time of the first
    words: IntArray


def _stretches(
    words: pd.DataFrame, takes: Mapping[str, Take], timing: Timing
) -> Iterator[tuple[str, _Stretch]]:
    """From the first word's longest delay to the last word's shortest, where every delay has words to draw on."""
    times, count = midpoints(words), 0
    for story, rows in words.groupby(stories_of(words).to_numpy(), sort=False).indices.items():
        take = takes[str(story)]
        first = np.ceil((times[rows].min() + max(timing.delays) - take.start) / take.interval - 1e-9)
        last = np.floor((times[rows].max() + min(timing.delays) - take.start) / take.interval + 1e-9)
        if (size := int(last - first) + 1) < FEWEST_SAMPLES:
            raise InputError(
                f'The words of "{story}" span too few samples ({max(size, 0)}) at these delays. Leave it out with '
                "--where."
            )
        if count + size > MAX_ROWS:
            raise InputError(
                f"These recordings have over {MAX_ROWS:,} samples. Cut them around the words, with --lags."
            )
        yield str(story), _Stretch(count + np.arange(size), take.start + first * take.interval, rows)
        count += size


def _samples(words: pd.DataFrame, stretches: Mapping[str, _Stretch], interval: float) -> pd.DataFrame:
    """One story under two names has the same `MOMENT`s, which keeps each copy out of training for the other."""
    tables, firsts = [], dict[tuple[str, ...], int]()
    for story, stretch in stretches.items():
        first = firsts.setdefault(
            tuple(words.text.iloc[stretch.words].str.casefold()), len(firsts) * MAX_ROWS
        )
        ids = f"{story}." + pd.RangeIndex(1, len(stretch.rows) + 1).astype(str)
        times = evenly_spaced(stretch.first, interval, len(stretch.rows))
        tables.append(pd.DataFrame({"story": story, "time": times, MOMENT: first + np.arange(len(ids))}, ids))
    return pd.concat(tables).rename_axis("stimulus")


def resampled(inputs: Inputs, timing: Timing) -> Inputs:
    """Features with a row for each sample: each word's vector at its midpoint, at each delay."""
    from scipy.sparse import block_diag

    words, brain = inputs.stimuli, inputs.brain
    takes = {take.story: take for hearings in brain.takes.values() for take in hearings}
    stretches = dict(_stretches(words, takes, timing))
    interval, times = takes[next(iter(stretches))].interval, midpoints(words)
    samples = _samples(words, stretches, interval)
    in_table = np.argsort(np.concatenate([stretch.words for stretch in stretches.values()]))
    weights = [
        block_diag(
            [
                lanczos_weights(times[stretch.words] + delay, stretch.first, interval, len(stretch.rows))
                for stretch in stretches.values()
            ],
            format="csr",
        )[:, in_table]
        for delay in timing.delays
    ]

    def resample(arrays: Mapping[str, xr.DataArray]) -> dict[str, xr.DataArray]:
        found = {}
        for name, array in in_order(arrays, words).arrays.items():
            check_shape(
                (*array.shape[:-2], len(samples), array.shape[-1] * len(weights)), f'At its delays, "{name}"'
            )
            coords = {
                key: coord.variable
                for key, coord in array.coords.items()
                if not {"stimulus", "unit"} & set(coord.dims)
            }
            values = delayed(array.values, weights)
            found[name] = xr.DataArray(
                values, coords | stimulus_coords(samples), array.dims, attrs=array.attrs
            )
        return found

    def cut(take: Take, values: FloatArray) -> FloatArray:
        stretch = stretches[take.story]
        places = round((stretch.first - take.start) / interval) + np.arange(len(stretch.rows))
        inside = (places >= 0) & (places < take.count)
        kept = values[places[inside][0] : places[inside][-1] + 1] if inside.any() else values[:0]
        kept = _standardised_run(take, kept) if brain.attrs.get("centred_runs") else kept
        if inside.all():
            return kept
        padded = np.full(
            (len(places), values.shape[1]), np.nan, kept.dtype if kept.dtype.kind == "f" else float
        )
        padded[inside] = kept
        return padded

    shared = max(np.ptp(timing.delays), SLOW_RESPONSE * takes[next(iter(stretches))].is_slow)
    facts = {
        "delays": list(timing.delays),
        "interval": interval,
        "least_gap": int(np.ceil(shared / interval - 1e-9)),
    }
    return replace(
        inputs,
        stimuli=samples,
        outlines=resample({name: array.isel(unit=[]) for name, array in inputs.outlines.items()}),
        load=lambda models: resample(inputs.load(models)),
        controls=resample(inputs.controls),
        brain=_from_takes(
            brain,
            samples,
            {story: stretch.rows for story, stretch in stretches.items()},
            cut,
            facts | {"n_words": len(words)},
        ),
    )


def _cut_at_words(inputs: Inputs, timing: Timing) -> Inputs:
    """Responses with a row for each word: the mean of a window at each lag from its onset."""
    words, brain = inputs.stimuli, inputs.brain
    rows = {
        str(story): story_rows
        for story, story_rows in words.groupby(stories_of(words).to_numpy(), sort=False).indices.items()
    }

    def cut(take: Take, values: FloatArray) -> FloatArray:
        check_shape((len(words), len(timing.lags), values.shape[1]), "Cut at these lags, the recording")
        centres = (
            np.add.outer(words.onset.to_numpy()[rows[take.story]], timing.lags) - take.start
        ) / take.interval
        values = (
            _standardised_run(take, values)
            if brain.attrs.get("centred_runs")
            else values.astype(np.result_type(values.dtype, np.float32), copy=False)
        )
        return window_means(values, centres, max(1, round(timing.window / take.interval)))

    facts = {"lags": list(timing.lags), "window": timing.window}
    return replace(inputs, brain=_from_takes(brain, words, rows, cut, facts))


def _from_takes(
    brain: Brain, table: pd.DataFrame, rows: Mapping[str, IntArray], cut: Cut, facts: dict[str, Any]
) -> Brain:
    """`rows` has each story's in the `table`. A story's takes are its presentations, and are averaged."""

    def taken(name: str) -> tuple[xr.DataArray, Iterator[tuple[str, FloatArray]]]:
        recording, takes = brain[name], brain.takes[name]
        heard = ((take, part) for take, part in zip(takes, rows_of(takes), strict=True) if take.story in rows)
        return recording, ((take.story, cut(take, recording.values[part])) for take, part in heard)

    def labelled(values: FloatArray, recording: xr.DataArray) -> xr.DataArray:
        of_voxels = {
            str(key): coord.values for key, coord in recording.coords.items() if coord.dims == ("voxel",)
        }
        if "lags" in facts:
            return as_epochs(values, np.array(facts["lags"]), "", **of_voxels).assign_attrs(recording.attrs)
        coords = {key: ("voxel", labels) for key, labels in of_voxels.items()}
        return xr.DataArray(values, coords, ("stimulus", "voxel"), attrs=recording.attrs)

    def responses(name: str) -> xr.DataArray:
        recording, parts = taken(name)
        by_story: dict[str, list[FloatArray]] = {}
        for story, values in parts:
            by_story.setdefault(story, []).append(values)
        if not by_story:
            raise InputError(
                f'"{name}" has no recording of any of these stories. Leave that participant out.'
            )
        whole = np.full(
            (len(table), *values.shape[1:]), np.nan, values.dtype if values.dtype.kind == "f" else float
        )
        for story in list(by_story):
            whole[rows[story]] = mean_of_seen_values(by_story.pop(story))
        return labelled(whole, recording).assign_coords(stimulus_coords(table))

    def places_of(takes: Iterable[Take]) -> IntArray:
        return np.concatenate(
            [np.zeros(0, dtype=int), *(rows[take.story] for take in takes if take.story in rows)]
        )

    def presentations(name: str) -> xr.DataArray:
        recording, parts = taken(name)
        trials = labelled(np.concatenate([values for _, values in parts]), recording).rename(
            stimulus="presentation"
        )
        trials = trials.assign_coords(
            stimulus=("presentation", table.index.to_numpy(object)[places_of(brain.takes[name])])
        )
        return trials[~np.isnan(trials.values).all(axis=1)]

    is_slow = any(take.is_slow for takes in brain.takes.values() for take in takes)
    return Brain(
        {name: partial(responses, name) for name in brain},
        table,
        brain.attrs | {"timing": facts | {"lost_drift": is_slow and bool(brain.attrs.get("centred_runs"))}},
        {name: partial(presentations, name) for name in brain},
        {name: places_of(takes) for name, takes in brain.takes.items()},
    )


def _at_lags(brain: Brain, timing: Timing) -> Brain:
    """Epochs at fewer lags, each the mean of a window of theirs."""

    def narrowed(read: Callable[[str], xr.DataArray], name: str) -> xr.DataArray:
        epochs = with_lag_dimension(read(name))
        if "lag" not in epochs.dims:
            raise InputError(
                f'--lags needs continuous recordings or epochs, and "{name}" has neither. Leave it out.'
            )
        epoch_lags = in_seconds(epochs["lag"].values)
        distances, slack = (
            np.abs(np.subtract.outer(timing.lags, epoch_lags)),
            np.diff(np.sort(epoch_lags)).min(initial=np.inf) / 2,
        )
        if (beyond := distances.min(axis=1) > (slack if len(epoch_lags) > 1 else 0) + 1e-9).any():
            raise InputError(
                f'--lags has {timing.lags[beyond.argmax()]:g}, but the epochs of "{name}" run from '
                f"{epoch_lags.min():g} to {epoch_lags.max():g} s."
            )
        inside = distances <= np.maximum(timing.window / 2, distances.min(axis=1, keepdims=True)) + 1e-9
        means = [
            epochs.isel(lag=np.flatnonzero(chosen)).mean("lag", skipna=False, keep_attrs=True)
            for chosen in inside
        ]
        return as_columns(
            xr.concat(means, pd.Index(timing.lags, name="lag"), coords="minimal", compat="override")
        )

    return Brain(
        {name: partial(narrowed, brain.matrix, name) for name in brain},
        brain.stimuli,
        brain.attrs | {"timing": {"lags": list(timing.lags), "window": timing.window}},
        {name: partial(narrowed, brain.presentations, name) for name in brain},
        brain.places,
    )


def timing_account(inputs: Inputs) -> list[str]:
    """For inputs that are arranged."""
    timing, lines = inputs.brain.attrs.get("timing", {}), []
    if "delays" in timing:
        delays = ", ".join(f"{delay:g}" for delay in timing["delays"])
        lines.append(
            f"Samples: {len(inputs.stimuli):,}, to which the words are resampled at delays of {delays} s."
        )
    if lags := timing.get("lags"):
        lines.append(
            f"Lags: {len(lags):,} from {lags[0]:g} to {lags[-1]:g} s, each the mean of {timing['window']:g} s."
        )
    if count := timing.get("n_averaged"):
        lines.append(f"The {count:,} participants are averaged first.")
    return lines
