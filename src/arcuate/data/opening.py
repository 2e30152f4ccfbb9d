"""From whatever `read_brain` is given to a `Brain`: one with a row for each stimulus, or for each sample."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from arcuate.data.assembling import assemble
from arcuate.data.brain import Brain
from arcuate.data.columns import PLACE, are_words, columns_for, find_column
from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.folders import TABLES
from arcuate.data.formats.images import is_image
from arcuate.data.formats.mne_objects import is_mne, mne_recording
from arcuate.data.formats.parcels import with_parcels
from arcuate.data.formats.series import assemble_series, series_files, split_into_takes
from arcuate.data.formats.series_names import names_a_take
from arcuate.data.formats.sidecars import sidecars_of, timing_in
from arcuate.data.formats.sources import open_file, open_source
from arcuate.data.formats.variables import Variable, open_variables
from arcuate.data.formats.volumes import open_image
from arcuate.data.labelled import as_labelled, row_coords
from arcuate.data.lags import LAG, as_columns
from arcuate.data.matching import Missing
from arcuate.data.recordings import ReadingOptions, Recording, label_table
from arcuate.data.stories.running import stories_of
from arcuate.errors import InputError

_NEEDS_WORDS = "the words and their times are needed. Give them with --words, or in Python from read_words."


def _is_series(recording: Recording, options: ReadingOptions) -> bool:
    """Rows are samples if they are said to be, or have times, and are neither named as words nor as many."""
    labels, words = recording.labels, options.stimuli
    of_words = columns_for(labels, PLACE) or find_column(labels, "word", "stimulus", "stimulus_id")
    if recording.has_lags or words is None:
        return False
    if options.interval or recording.interval:
        return True
    is_timed = any(labels[name].nunique() > 1 for name in columns_for(labels, LAG))
    return is_timed and not of_words and len(labels) != len(words)


def holds_series(path: Path, options: ReadingOptions) -> bool:
    """Whether the files are continuous recordings, going by the first."""
    words = options.stimuli
    if words is None or not are_words(words) or options.trials or not (options.interval or "onset" in words):
        return False
    folder, (first, *others), _ = series_files(path, options)
    if is_image(first):
        return bool(options.interval) or open_image(first).count not in (1, len(words))
    if timing_in(sidecars_of(first))[0] and not first.name.endswith("epo.fif"):
        return True
    if suffix_of(first) in TABLES and options.interval:
        return True
    recording = next(iter(open_file(first, folder, replace(options, continuous=True), "").values()))
    if _is_series(recording, options):
        return True
    # Bare matrices, one for each story or run, whose rows are not the words: only their interval is missing.
    sizes = stories_of(words).value_counts()
    return (
        bool(others)
        and names_a_take(first.relative_to(folder).as_posix(), list(sizes.index))
        and recording.labels.columns.empty
        and not recording.has_lags
        and len(recording.labels) not in (len(words), *sizes)
    )


def open_by_stimulus(path: Path, options: ReadingOptions) -> tuple[dict[str, Recording], list[str]]:
    """As `open_source`, for files that do not hold series."""
    try:
        recordings, account = open_source(path, options)
    except InputError as error:
        if not options.interval or are_words(options.stimuli):
            raise
        raise InputError(f"{error.written} If these are continuous recordings, {_NEEDS_WORDS}") from None
    check_not_series(recordings, options)
    return recordings, account


def check_not_series(recordings: Mapping[str, Recording], options: ReadingOptions) -> None:
    """Refuse the options, and the files, that only a continuous recording has a use for."""
    first = next(iter(recordings.values()))
    if not first.has_lags and (options.interval or first.interval):
        raise InputError(f"To read {first.name} as a continuous recording, {_NEEDS_WORDS}")
    if options.confounds or (not first.has_lags and options.start):
        flag = "--confounds" if options.confounds else "--start"
        raise InputError(f"{flag} is for continuous recordings, and {first.name} is none. Leave it out.")


def open_objects(given: Any, options: ReadingOptions, missing: Missing) -> Brain:
    """Arrays or MNE's objects: one, or a mapping of participant to one, or to a mapping of story to one."""
    people = given if isinstance(given, Mapping) else {"participant-1": given}
    if options.mask or options.localiser or (options.anatomy and not options.atlas):
        raise InputError(
            "--mask, --localiser and --anatomy are for images. Give their files, or leave these out."
        )
    if not people:
        raise InputError("The brain data has no participants.")
    found = {
        str(name): {
            story and str(story): _with_columns(recorded, str(name), options)
            for story, recorded in (by_story if isinstance(by_story, Mapping) else {None: by_story}).items()
        }
        for name, by_story in people.items()
    }
    attrs = {"source": "arrays in memory"}
    if are_words(options.stimuli) and all(
        _is_series(recording, options) for by_story in found.values() for recording in by_story.values()
    ):
        everyone = {
            name: [
                series
                for story, recording in by_story.items()
                for series in split_into_takes(recording, story, options)
            ]
            for name, by_story in found.items()
        }
        return assemble_series(everyone, options, missing, attrs)
    if any(None not in by_story for by_story in found.values()):
        raise InputError(
            "Arrays for each story must be continuous recordings. Give the words, and --tr or --rate."
        )
    recordings = {name: by_story[None] for name, by_story in found.items()}
    check_not_series(recordings, options)
    return assemble(recordings, options, missing, attrs)


def _with_columns(given: Any, participant: str, options: ReadingOptions) -> Recording:
    recording = _recording(given, f'The array of "{participant}"', options)
    if options.atlas:
        recording = with_parcels(recording, participant, Path(), options)
    return recording.picking(options.columns)


def _recording(given: Any, name: str, options: ReadingOptions) -> Recording:
    if is_mne(given):
        return mne_recording(given, name)
    if isinstance(given, np.ndarray):
        variables = {"array": Variable(given.shape, given.dtype.kind in "biuf", given.copy)}
        return replace(open_variables(variables, Path(name), options, "")[""], files=())
    matrix = as_columns(as_labelled(given, "voxel"))
    if matrix.ndim != 2:
        raise InputError(f"{name} has the dimensions {matrix.dims}. Keep stimulus, voxel and at most lag.")
    labels = row_coords(matrix)
    bare: xr.DataArray = matrix.drop_vars(list(labels))
    load = lambda: bare.astype(np.result_type(bare.dtype, np.float32))  # noqa: E731
    return Recording(name, label_table(labels, len(matrix)), load, (), has_lags="lag" in matrix.coords)
