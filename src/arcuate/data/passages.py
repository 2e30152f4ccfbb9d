"""Where each stimulus stands in its passage, which participants read whole even if only some rows are analysed."""

import json

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.data.columns import STORY, are_words, as_strings, columns_for, find_column, passage_column
from arcuate.data.stories.running import PLACE, keep_words
from arcuate.errors import InputError

#: The texts of the passage that a selection left out just before a row, as a JSON list, or else empty.
SKIPPED = "skipped_before"
_POSITIONS = ("position_in_passage", "position")


def passages_of(stimuli: pd.DataFrame) -> list[str] | None:
    """Each row's passage, which is empty for a row that stands alone. None if the table names no passages."""
    if (column := passage_column(stimuli)) is None:
        return None
    # Passages may be numbered anew in each story.
    outer = (
        [name for name in columns_for(stimuli, STORY) if name != column]
        if "passage" in column.lower()
        else []
    )
    names = zip(*(as_strings(stimuli[name]) for name in [column, *outer]), strict=True)
    return ["/".join(parts) if parts[0].strip() else "" for parts in names]


def check_reading_order(stimuli: pd.DataFrame, passages: list[str]) -> None:
    """Refuse rows whose positions say that they were read in another order than the table's."""
    given = find_column(stimuli, *_POSITIONS)
    if given is None or stimuli[given].dtype.kind not in "iuf":
        return
    places = stimuli[given].groupby(passages)
    if (places.nunique() == places.size()).all() and not places.is_monotonic_increasing.drop(
        "", errors="ignore"
    ).all():
        raise InputError(
            f'Context follows the order of the rows, but "{given}" gives another. Sort the rows by it, or rename '
            "that column if it is not the place in the passage."
        )


def skipped_texts(stimuli: pd.DataFrame) -> list[list[str]]:
    """For each row, the texts that were left out between it and the row of its passage before it."""
    cells = as_strings(stimuli[SKIPPED]) if SKIPPED in stimuli else [""] * len(stimuli)
    return [json.loads(cell) if cell else [] for cell in cells]


def places_in_passage(stimuli: pd.DataFrame) -> NDArray[np.float64] | None:
    """Each row's place from 1, by its column of positions or else by the table's order; 0 outside any passage."""
    if (passages := passages_of(stimuli)) is None:
        return None
    if PLACE in stimuli and stimuli[PLACE].notna().all():
        return stimuli[PLACE].to_numpy(dtype=float)
    given = find_column(stimuli, *_POSITIONS)
    order = (
        stimuli[given]
        if given and stimuli[given].dtype.kind in "iuf"
        else pd.Series(range(len(stimuli)), stimuli.index)
    )
    return order.groupby(passages).rank(method="first").fillna(0).to_numpy() * (np.array(passages) != "")


def keep_rows(stimuli: pd.DataFrame, keep: NDArray[np.bool_]) -> pd.DataFrame:
    """The rows of the mask, with the columns `PLACE` and `SKIPPED` where they would lose what came before them."""
    if are_words(stimuli):
        return keep_words(stimuli, keep)
    kept, passages, places = stimuli[keep], passages_of(stimuli), places_in_passage(stimuli)
    if passages is None or places is None:
        return kept
    if (places[keep] != places_in_passage(kept)).any():
        kept = kept.assign(**{PLACE: places[keep].astype(int)})
    if "text" not in stimuli:
        return kept
    waiting: dict[str, list[str]] = {}
    cells = []
    for passage, skipped, text, is_kept in zip(
        passages, skipped_texts(stimuli), stimuli.text, keep, strict=True
    ):
        before = waiting.pop(passage, []) if passage else []
        before += skipped
        if is_kept:
            cells.append(json.dumps(before, ensure_ascii=False) if before else "")
        else:
            before.append(text)
            waiting[passage] = before
    return kept.assign(**{SKIPPED: cells}) if any(cells) else kept
