"""From recordings to a `Brain`: their stimuli, each one's layout, and what is no response."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from arcuate.data.account import chosen_columns, responses_account, treatment_notes
from arcuate.data.brain import Brain
from arcuate.data.columns import are_words, find_columns, plain_name
from arcuate.data.layouts import Layout, lay_out
from arcuate.data.matching import Missing
from arcuate.data.own_stimuli import own_stimuli, shared_stimuli
from arcuate.data.recordings import ReadingOptions, Recording
from arcuate.data.spaces import templates_among
from arcuate.data.stories.responses import of_readers
from arcuate.errors import InputError, check_choice, listed

# Columns that agree on this many stimuli are the same column.
SAMPLED_STIMULI = 100


def assemble(
    recordings: Mapping[str, Recording], options: ReadingOptions, missing: Missing, attrs: Mapping[str, Any]
) -> Brain:
    """Check every participant's labels now, and leave their values to be read on use."""
    check_choice("missing", missing, ["error", "drop"])
    _check_ignored(list(recordings.values()), options)
    given, one_order = options.stimuli, True
    if are_words(given):
        recordings = of_readers(recordings, options)
    elif options.zeros != "auto":
        raise InputError("--zeros is for responses to words. Give them with --words, or leave it out.")
    if given is None:
        found = (own_stimuli(recording, options) for recording in recordings.values())
        spelled = [described for described in found if described is not None]
        with_texts = [described for described in spelled if described.text]
        if spelled:
            stimuli, one_order = shared_stimuli(with_texts or spelled, next(iter(recordings.values())).name)
            options = replace(options, stimuli=stimuli if with_texts else None)
    layouts = {name: lay_out(recording, options, missing) for name, recording in recordings.items()}
    _check_counts(list(layouts.values()))
    if not options.centre_runs and all(layout.runs is None for layout in layouts.values()):
        raise InputError(f"--no-centre-runs has no use: {attrs['source']} has no scanner runs. Leave it out.")
    if not options.columns:
        layouts = _without_covariates(layouts, given)
    # Whoever's file names the passages names them for all.
    stimuli = None
    if options.stimuli is not None:
        tables = [layout.stimuli for layout in layouts.values() if layout.stimuli is not None]
        stimuli = max(tables, key=lambda table: len(table.columns))
        if not one_order:
            stimuli.attrs["orders_differ"] = True
        layouts = {name: replace(layout, stimuli=stimuli) for name, layout in layouts.items()}
    notes = treatment_notes(list(layouts.values()))
    details = {
        "files": list(
            dict.fromkeys(str(file) for recording in recordings.values() for file in recording.files)
        ),
        "matched_by": {name: layout.kind for name, layout in layouts.items()},
        "centred_runs": any(layout.centred for layout in layouts.values()),
        "account": [
            *responses_account(attrs["source"], layouts),
            *chosen_columns(options.columns, any(recording.columns for recording in recordings.values())),
            *attrs.get("account", []),
        ],
        **({"note": " ".join(notes)} if notes else {}),
        **templates_among({name: recording.templates for name, recording in recordings.items()}),
        **({} if one_order else {"orders_differ": True}),
    }
    return Brain(
        {name: layout.responses for name, layout in layouts.items()},
        stimuli,
        {**attrs, **details},
        {name: layout.presentations for name, layout in layouts.items()},
        {name: layout.places for name, layout in layouts.items()},
        {name: recording.files for name, recording in recordings.items()},
    )


def _check_ignored(recordings: list[Recording], options: ReadingOptions) -> None:
    aside = {plain_name(name) for recording in recordings for name in recording.aside}
    for name in options.ignore:
        if plain_name(name) not in aside:
            there = listed([*recordings[0].labels, *(recordings[0].columns or ())], 20)
            raise InputError(f'--ignore names "{name}", but {recordings[0].name} has {there or "no labels"}.')


def _check_counts(layouts: list[Layout]) -> None:
    counts = {len(layout.counts): layout.recording.name for layout in layouts if layout.stimuli is None}
    if len(counts) > 1:
        (count, first), (other, second) = list(counts.items())[:2]
        raise InputError(
            f"{first} has {count:,} rows and {second} has {other:,}. "
            'Give every participant the same rows, or add a "stimulus" column.'
        )


def _without_covariates(layouts: dict[str, Layout], stimuli: pd.DataFrame | None) -> dict[str, Layout]:
    """A column that the stimuli have too, or that is equal in all participants, describes the stimuli."""
    if any(layout.recording.columns is None for layout in layouts.values()):
        return layouts
    samples = (_sample(layout) for layout in layouts.values())
    first = next(samples)
    common = first if len(layouts) > 1 else first[[]]
    for sample in samples:
        both = [
            side[common.columns.intersection(sample.columns)]
            for side in common.align(sample, "inner", axis=0)
        ]
        common = common[both[0].columns[_are_equal(both[0].to_numpy(), both[1].to_numpy())]]
        if common.columns.empty:
            break
    covariates = set(common)
    if stimuli is not None and not _is_among(stimuli.attrs.get("source"), layouts):
        numbers = stimuli.select_dtypes("number")
        covariates |= set(find_columns(first, numbers))
        for _, values in numbers.loc[first.index].items():
            covariates |= set(first.columns[_are_equal(first.to_numpy(), values.to_numpy(float)[:, None])])
    # Where nothing would be left, the stimuli's table is the responses', or one participant is a copy.
    if not covariates or covariates >= set(first):
        return layouts
    return {
        name: replace(layout, recording=layout.recording.without(covariates))
        for name, layout in layouts.items()
    }


def _is_among(source: str | None, layouts: dict[str, Layout]) -> bool:
    files = {file.resolve() for layout in layouts.values() for file in layout.recording.files[:1]}
    return source is not None and Path(source).expanduser().resolve() in files


def _sample(layout: Layout) -> pd.DataFrame:
    places, rows = np.unique(layout.places, return_index=True)
    seen, rows = places[places >= 0][:SAMPLED_STIMULI], rows[places >= 0][:SAMPLED_STIMULI]
    values = layout.recording.load().values[rows]
    return pd.DataFrame(
        values, seen if layout.stimuli is None else layout.stimuli.index[seen], layout.recording.columns
    )


def _are_equal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each column, whether the two agree, in enough distinct values that it is no chance."""
    agree = np.isclose(first, second, rtol=1e-6, atol=0, equal_nan=True).all(axis=0)
    varies = (first != first[:1]).any(axis=0) & ~np.isnan(first).all(axis=0)
    return agree & varies & (len(first) > 3)
