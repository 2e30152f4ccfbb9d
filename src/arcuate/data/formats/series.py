"""Files of continuous recordings, as a `Brain` whose rows are samples."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data import columns as roles
from arcuate.data.account import chosen_columns, named
from arcuate.data.brain import Brain
from arcuate.data.columns import columns_for, find_column, row_codes
from arcuate.data.formats.anatomy import templates_for
from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.folders import FORMATS, by_pattern, is_pattern, no_values_in
from arcuate.data.formats.image_files import may_be_responses, of_one_format, without_overlays
from arcuate.data.formats.images import Image, check_grid, is_image
from arcuate.data.formats.naming import files_under, stem_of
from arcuate.data.formats.overlays import find_overlays, load_images
from arcuate.data.formats.series_names import sort_series, story_in
from arcuate.data.formats.sidecars import (
    brain_mask_of,
    confounds_of,
    read_confounds,
    regress_out,
    sidecars_of,
    timing_in,
)
from arcuate.data.formats.sources import check_options, open_file
from arcuate.data.formats.volumes import open_image, open_together
from arcuate.data.lags import LAG
from arcuate.data.recordings import ReadingOptions, Recording
from arcuate.data.spaces import templates_among
from arcuate.data.stories.running import stories_of
from arcuate.data.stories.takes import (
    Take,
    check_takes,
    interval_of,
    only_story,
    rows_of,
    sample_coords,
    takes_account,
)
from arcuate.data.stories.times import read_times
from arcuate.errors import InputError, listed

_NO_RECORDING = (
    r"(?i)readme|licen[cs]e|notes|participants|.*desc-confounds"
    r"|(.*[_-])?(words|events|scans|channels|electrodes|regressors)$"
)


@dataclass(frozen=True)
class RecordedTake:
    """One take as a file has it. Images are read together, so theirs have no `load`."""

    name: str
    take: Take
    file: Path | None
    load: Callable[[], xr.DataArray] | None = None
    recording: Recording | None = None
    image: Image | None = None


def series_files(path: Path, options: ReadingOptions) -> tuple[Path, list[Path], dict[Path, str]]:
    """The folder, the files that may be recordings, and the participants that a pattern names."""
    if is_pattern(path):
        folder, files, found = by_pattern(path)
        owners = {file: name for name, paths in (found or {}).items() for file in paths}
        return folder, [file for file in owners or files if suffix_of(file) != ".json"], owners
    if not path.is_dir():
        return path.parent, [path], {}
    everything = files_under(path)
    results = {file.parent for file in everything if file.name == "provenance.json"} - {path}
    source = (
        Path("" if options.stimuli is None else options.stimuli.attrs.get("source", ""))
        .expanduser()
        .resolve()
    )
    known = pd.Series({file: stem_of(file) for file in everything if suffix_of(file) in FORMATS}, dtype=str)
    files = [
        file
        for file in known.index[~known.str.match(_NO_RECORDING)]
        if results.isdisjoint(file.parents)
        and file.resolve() != source
        and not (source in file.resolve().parents and path.resolve() in source.parents)
    ]
    images = without_overlays(list(filter(may_be_responses, files)), options)
    files = of_one_format([file for file in images if open_image(file).count > 1]) or [
        file for file in files if not is_image(file)
    ]
    if not files:
        raise no_values_in(path)
    return path, files, {}


def _clock(
    name: object,
    file: Path | None,
    in_file: tuple[float | None, float | None],
    story: str,
    options: ReadingOptions,
) -> tuple[float, float]:
    """The start and the interval. `in_file` has the interval and start that the file itself gives."""
    in_sidecar = timing_in(sidecars_of(file)) if file else (None, None)
    said = {"--tr or --rate": options.interval, "its sidecar": in_sidecar[0], "the file itself": in_file[0]}
    intervals = {whose: interval for whose, interval in said.items() if interval}
    if not intervals:
        raise InputError(
            f"The time between the samples of {name} is not known. Give it in seconds, as in --tr=1.5, or give their "
            "rate, as in --rate=512."
        )
    interval, *others = intervals.values()
    # Headers often keep a default, so they yield to what somebody wrote down.
    if not np.allclose(others, interval, rtol=1e-3) and not (
        file and is_image(file) and in_file[0] == 1 and len(others) == 1
    ):
        spelt = " and ".join(f"{seconds:g} s by {whose}" for whose, seconds in intervals.items())
        raise InputError(f"The samples of {name} lie {spelt} apart. Correct the one that is wrong.")
    starts = (options.start.get(story), options.start.get(None), in_file[1], in_sidecar[1], 0.0)
    return next(start for start in starts if start is not None), interval


def _of_images(
    files: Sequence[tuple[Path, str | None]], options: ReadingOptions, default: str
) -> Iterator[RecordedTake]:
    stories, images = dict(files), open_together([file for file, _ in files])
    for image in images:
        check_grid(image, images[0])
        file, story = image.path, stories[image.path] or default
        clock = _clock(file, file, (image.interval, None), story, options)
        yield RecordedTake(str(file), Take(story, *clock, image.count), file, image=image)


def split_into_takes(
    recording: Recording, story: str | None, options: ReadingOptions
) -> Iterator[RecordedTake]:
    """By the recording's own columns of stories, runs and times, if it has any."""
    words, labels = options.stimuli, recording.labels
    assert words is not None
    if recording.sites is not None:
        raise InputError(
            f"{recording.name} has a row for each region. Give a row for each sample, and a column for each region."
        )
    file, stories = next(iter(recording.files), None), list(stories_of(words).unique())
    by_story = find_column(labels, "story", "task") or next(iter(columns_for(labels, roles.STORY)), None)
    parts = [*filter(None, [by_story]), *columns_for(labels, roles.SESSION, roles.RUN, roles.REPETITION)]
    clocks = columns_for(labels, LAG, roles.ONSET)
    times = read_times(labels[clocks[0]], recording.name).to_numpy() if clocks else None
    codes = row_codes(labels[parts]) if parts else np.zeros(len(labels), dtype=int)
    for rows in pd.Series(codes).groupby(codes).indices.values():
        part = recording if len(rows) == len(labels) else recording.take(rows)
        spelt = part.labels[by_story].iloc[0] if by_story else None
        if not spelt:
            heard = story or only_story(words)
        elif spelt in stories:
            heard = spelt
        else:
            heard = story_in(spelt, stories)[0] or spelt
        told = (
            (recording.interval, None)
            if times is None
            else (interval_of(times[rows], part.name), float(times[rows[0]]))
        )
        if (
            told[0]
            and options.interval
            and times is not None
            and np.array_equal(np.diff(times[rows]), np.ones(len(rows) - 1))
        ):
            told = (None, None)  # These only count the samples.
        yield RecordedTake(
            part.name,
            Take(heard, *_clock(part.name, file, told, heard, options), len(rows)),
            file,
            part.load,
            recording,
        )


def open_series(path: Path, options: ReadingOptions, missing: str) -> Brain:
    words, options = options.stimuli, replace(options, continuous=True)
    assert words is not None
    folder, files, owners = series_files(path, options)
    check_options(files, options)
    stories = list(stories_of(words).unique())
    everyone: dict[str, list[RecordedTake]] = {}
    for name, story_files in sort_series(files, folder, stories, owners).items():
        if is_image(story_files[0][0]):
            everyone[name] = list(_of_images(story_files, options, only_story(words)))
            continue
        for file, story in story_files:
            for part, recording in open_file(file, folder, options, name).items():
                # Several arrays in one file are named after stories, or else after participants.
                heard, rest = (None, part) if part == name else story_in(part, stories)
                whose = name if heard and not rest.strip("-_. ") else rest.strip("-_. ")
                everyone.setdefault(whose, []).extend(split_into_takes(recording, heard or story, options))
    runs = [series for takes in everyone.values() for series in takes]
    used = {file for series in runs for file in (series.image.files if series.image else [series.file])}
    unused = [file.relative_to(folder).as_posix() for file in files if file not in used]
    account = [f"Files not used ({len(unused):,}): {named(unused, 8)}."] if unused else []
    return assemble_series(everyone, options, missing, {"source": str(path), "account": account}, folder)


def assemble_series(
    everyone: Mapping[str, Sequence[RecordedTake]],
    options: ReadingOptions,
    missing: str,
    attrs: dict[str, Any],
    folder: Path = Path(),
) -> Brain:
    words = options.stimuli
    assert words is not None
    takes = {name: [series.take for series in heard] for name, heard in everyone.items()}
    check_takes(takes, words, missing)
    if unknown := set(options.start) - {None, *(take.story for heard in takes.values() for take in heard)}:
        raise InputError(
            f"--start names {listed(unknown)}, but the stories are {listed(stories_of(words).unique())}."
        )
    tables, confounds = _find_confounds(everyone, options)
    loaders, files, masks, remarks = {}, {}, list[Path](), list[str]()
    templates: dict[str, Mapping[str, Any]] = {}
    for name, heard in everyone.items():
        paths = list(dict.fromkeys(series.file for series in heard if series.file))
        read: Callable[[], xr.DataArray] = partial(_joined, heard)
        maps: list[Path] = []
        if images := [series.image for series in heard if series.image]:
            found = None if options.mask or images[0].surface else brain_mask_of(paths[0])
            masks += filter(None, [found])
            given, folders = (
                replace(options, mask=str(found.resolve())) if found else options,
                [paths[0].parent, folder],
            )
            overlays = find_overlays(name, folders, given, images[0])
            read, maps = (
                partial(load_images, images, overlays),
                [*(file for image in images for file in image.other_files), *overlays.files],
            )
            remarks += overlays.checked_notes()
            templates[name] = templates_for(name, folders, options, images[0])
        elif recording := heard[0].recording:
            maps, templates[name] = list(recording.files), recording.templates
            remarks += [recording.note] if recording.templates else []
        loaders[name] = partial(
            _load, read, heard, [tables.get(series.file) for series in heard], options.confounds
        )
        sidecars = [sidecar for file in paths for sidecar in sidecars_of(file)]
        files[name] = tuple(
            dict.fromkeys([*paths, *sidecars, *filter(None, [*maps, *map(tables.get, paths)])])
        )
    recordings = [series.recording for heard in everyone.values() for series in heard if series.recording]
    columns = dict.fromkeys(column for recording in recordings for column in recording.columns or ())
    note = f"Confounds were regressed out of each run: {named(confounds, 14)}." if confounds else ""
    account = [
        f"Responses: continuous recordings of {len(everyone):,} participant{'s' * (len(everyone) > 1)} "
        f"({named(everyone, 12)}) from {attrs['source']}.",
        *takes_account(takes, words),
        f"Columns used ({len(columns):,}): {named(columns)}." if columns else "",
        *chosen_columns(options.columns, bool(columns)),
        f"Voxels are those of the brain mask beside each first run, such as {masks[0].name}."
        if masks
        else "",
        note,
        *dict.fromkeys(remarks),
        *attrs.get("account", []),
    ]
    details = {
        "files": list(dict.fromkeys(str(file) for used in files.values() for file in used)),
        "centred_runs": options.centre_runs,
        "missing": missing,
        **templates_among(templates),
        "account": list(filter(None, account)),
    }
    return Brain(loaders, words, attrs | details | ({"note": note} if note else {}), files=files, takes=takes)


def _find_confounds(
    everyone: Mapping[str, Sequence[RecordedTake]], options: ReadingOptions
) -> tuple[dict[Path | None, Path], list[str]]:
    """Each file's table, and the names of the columns that are used."""
    if list(options.confounds) == ["none"]:
        return {}, []
    runs = [series for heard in everyone.values() for series in heard]
    tables: dict[Path | None, Path] = {
        series.file: table for series in runs if series.file and (table := confounds_of(series.file))
    }
    if (tables or options.confounds) and (
        lacking := [series.name for series in runs if series.file not in tables]
    ):
        raise InputError(
            f"{lacking[0]} has no table of confounds beside it, named as fMRIPrep does "
            "(..._desc-confounds_timeseries.tsv). Give every run one, or pass --confounds=none."
        )
    names = [
        read_confounds(tables[series.file], options.confounds, series.take.count)[0]
        for series in runs
        if tables
    ]
    return tables, list(dict.fromkeys(name for columns in names for name in columns))


def _joined(everything: Sequence[RecordedTake]) -> xr.DataArray:
    parts = [series.load() for series in everything if series.load]
    first = parts[0]
    for at, (series, part) in enumerate(zip(everything, parts, strict=True)):
        names = part["voxel"].values
        if len(names) != first.sizes["voxel"] or set(names) != set(first["voxel"].values):
            raise InputError(
                f"{series.name} has {len(names):,} columns and {everything[0].name} has {first.sizes['voxel']:,}, and "
                "they are not the same ones. Give all of a participant's runs the same voxels."
            )
        parts[at] = (
            part if np.array_equal(names, first["voxel"].values) else part.sel(voxel=first["voxel"].values)
        )
    values = first.values if len(parts) == 1 else np.concatenate([part.values for part in parts])
    return xr.DataArray(values, first.coords, first.dims, attrs=first.attrs)


def _check_no_copy(everything: Sequence[RecordedTake], parts: Sequence[np.ndarray]) -> None:
    for (first, values), (second, other) in combinations(zip(everything, parts, strict=True), 2):
        if (
            first.take.story == second.take.story
            and all(np.array_equal(*rows, equal_nan=True) for rows in zip(values, other, strict=False))
            and np.isfinite(values[: len(other)]).any()
        ):
            raise InputError(
                f'Two runs of "{first.take.story}" have identical values ({first.name} and {second.name}), so one is '
                "a copy, and would count as a perfect repetition. Remove it."
            )


def _load(
    read: Callable[[], xr.DataArray],
    everything: Sequence[RecordedTake],
    tables: Sequence[Path | None],
    confounds: Sequence[str],
) -> xr.DataArray:
    matrix, takes = read(), [series.take for series in everything]
    _check_no_copy(everything, [matrix.values[rows] for rows in rows_of(takes)])
    for take, rows, table in zip(takes, rows_of(takes), tables, strict=True):
        if table is not None:
            regress_out(matrix.values[rows], read_confounds(table, confounds, take.count)[1])
    return matrix.assign_coords(sample_coords(takes))
