"""What was understood of stimuli, responses and features, as lines of text and small tables."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.account import groups_account, span, stimuli_account
from arcuate.data.brain import Brain
from arcuate.data.labelled import stimuli_of
from arcuate.data.lags import lag_unit
from arcuate.data.stories.running import stories_of
from arcuate.data.stories.takes import Take
from arcuate.errors import listed
from arcuate.progress import progress_bar

TextOrTable: TypeAlias = str | pd.DataFrame
FIRST_ROWS, FIRST_VALUES, TEXT_WIDTH = 5, 3, 50
BAR_WIDTH = 30


def describe_stimuli(stimuli: pd.DataFrame) -> Iterator[TextOrTable]:
    yield _summary(stimuli)
    yield _first(stimuli).iloc[:, :8]


def _summary(stimuli: pd.DataFrame) -> str:
    return "\n".join([*stimuli_account(stimuli), groups_account(stimuli)])


def _first(stimuli: pd.DataFrame) -> pd.DataFrame:
    def shorten(cell: Any) -> str:
        text = " ".join(str(cell).split())
        return text if len(text) <= TEXT_WIDTH else text[: TEXT_WIDTH - 1] + "…"

    return stimuli.head(FIRST_ROWS).reset_index().map(shorten)


def _first_values(array: xr.DataArray, places: np.ndarray | None = None) -> pd.DataFrame:
    corner = array[:FIRST_ROWS, :FIRST_VALUES]
    stimuli = stimuli_of(corner)
    table = pd.DataFrame() if stimuli is None else _first(stimuli.filter(["text"]))
    if places is not None:
        rows = [np.flatnonzero(places == place) for place in range(len(corner))]
        table["rows in the file"] = [", ".join(map(str, some + 1)) or "none" for some in rows]
    last = str(corner.dims[1])
    for column, values in zip(corner[last].values, corner.values.T, strict=True):
        table[str(column) if last in corner.coords else f"{last} {column}"] = [f"{v:.4g}" for v in values]
    return table


def describe_features(features: xr.DataArray) -> Iterator[TextOrTable]:
    sizes = " by ".join(f"{size:,} ({dim})" for dim, size in features.sizes.items())
    named = {
        name: np.ravel(coord)
        for name, coord in features.coords.items()
        if name in ("model", *features.dims[:-2])
    }
    yield "\n".join([f"Features: {sizes}.", *(f"{name}: {listed(values)}" for name, values in named.items())])
    if (stimuli := stimuli_of(features)) is not None:
        yield _summary(stimuli)
    yield _first_values(features.isel(dict.fromkeys(features.dims[:-2], 0)))


def describe_brain(brain: Brain) -> Iterator[TextOrTable]:
    """Reads each participant once."""
    if brain.takes:
        yield from _describe_takes(brain)
        return
    people: list[dict[str, Any]] = []
    regions: dict[str, None] = {}
    gaps = []
    with progress_bar("Reading participants", len(brain)) as advance:
        for name in brain:
            responses = brain.matrix(name)
            row, unseen = _participant(name, responses, brain)
            if not people:
                first = (
                    f'The first rows of "{name}", as matched:',
                    _first_values(responses, brain.places[name]),
                )
            people.append(row)
            if len(unseen):
                gaps.append(f'"{name}" has no response to {listed(unseen, 5)}.')
            if "region" in responses.coords:
                regions |= dict.fromkeys(pd.unique(responses.region.values))
            lags = np.unique(responses.coords.get("lag", []))
            del responses
            advance(1)
    regions.pop("", None)
    yield "\n".join(brain.attrs["account"])
    yield pd.DataFrame(people)
    yield (
        "Stimuli: the files hold no texts. Give them with --stimuli."
        if brain.stimuli is None
        else _summary(brain.stimuli)
    )
    if len(lags):
        yield f"Lags: {len(lags):,}, from {lags[0]:g} to {lags[-1]:g} {lag_unit(lags)}."
    yield f"Regions: {len(regions):,}: {listed(regions, 12)}." if regions else "Regions: none."
    yield "\n".join(["Missing:", *gaps]) if gaps else "Missing: no stimulus."
    if "citation" in brain.attrs:
        yield f"Citation: {brain.attrs['citation']}"
    yield from first


def _describe_takes(brain: Brain) -> Iterator[TextOrTable]:
    """Each run against the words of its story. No values are read."""
    words = brain.stimuli
    assert words is not None
    times = words.onset.groupby(stories_of(words).to_numpy()).agg(["min", "max"])
    rows = [
        {
            "participant": name,
            "story": take.story,
            "samples": take.count,
            "recorded (s)": f"{take.start:g} to {take.end:,.1f}",
            "words (s)": "{:,.1f} to {:,.1f}".format(*times.loc[take.story]),
            "words in the recording": _bar(take, *times.loc[take.story]),
        }
        for name, takes in brain.takes.items()
        for take in takes
        if take.story in times.index
    ]
    yield "\n".join([*stimuli_account(words), *brain.attrs["account"]])
    yield pd.DataFrame(rows)
    yield "In the bars, = is recorded speech, . is a recording without words, and ! is words beyond the recording."


def _bar(take: Take, first: float, last: float) -> str:
    times = np.linspace(min(take.start, first), max(take.end, last), BAR_WIDTH)
    spoken, recorded = (times >= first) & (times <= last), (times >= take.start) & (times <= take.end)
    return "".join(np.where(spoken, np.where(recorded, "=", "!"), "."))


def _participant(name: str, responses: xr.DataArray, brain: Brain) -> tuple[dict[str, Any], np.ndarray]:
    """A participant's line of the overview, and the stimuli that they never saw."""
    values = responses.values
    seen = ~np.isnan(values).all(axis=1)
    low = values.min(axis=0, where=seen[:, None], initial=np.inf)
    high = values.max(axis=0, where=seen[:, None], initial=-np.inf)
    finite = np.isfinite(low) & np.isfinite(high)
    runs = (
        {run for joined in responses.run.values for run in joined.split("+")}
        if "run" in responses.coords
        else set()
    )
    row = {
        "participant": name,
        "stimuli": int(seen.sum()),
        "missing": int((~seen).sum()),
        "voxels": values.shape[1] // len(np.unique(responses.coords.get("lag", 0))),
        "with NaN": int((~finite).sum()),
        "constant": int((finite & (low == high)).sum()),
        "repetitions": span(brain.repetitions(name)),
        "runs": len(runs - {""}),
        "matched by": brain.attrs["matched_by"][name] if brain.stimuli is not None else "nothing yet",
    }
    return row, responses.stimulus.values[~seen]
