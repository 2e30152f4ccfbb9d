"""Where each stimulus stands in its passage, which participants read whole even if only some rows are analysed."""

import json

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.data.columns import as_strings, find_column, passage_column

#: The texts of the passage that a selection left out just before a row, as a JSON list, or else empty.
SKIPPED = "skipped_before"
#: A row's place, from 1, in its passage before any selection.
PLACE = "place_in_whole_passage"


def passages_of(stimuli: pd.DataFrame) -> list[str] | None:
    """Each row's passage, which is empty for a row that stands alone. None if the table names no passages."""
    column = passage_column(stimuli)
    return None if column is None else [name if name.strip() else "" for name in as_strings(stimuli[column])]


def skipped_texts(stimuli: pd.DataFrame) -> list[list[str]]:
    """For each row, the texts that were left out between it and the row of its passage before it."""
    cells = as_strings(stimuli[SKIPPED]) if SKIPPED in stimuli else [""] * len(stimuli)
    return [json.loads(cell) if cell else [] for cell in cells]


def places_in_passage(stimuli: pd.DataFrame) -> NDArray[np.float64] | None:
    """Each row's place from 1, by its column of positions or else by the table's order; 0 outside any passage."""
    if (passage := passage_column(stimuli)) is None:
        return None
    if PLACE in stimuli and stimuli[PLACE].notna().all():
        return stimuli[PLACE].to_numpy(dtype=float)
    given = find_column(stimuli, "position_in_passage", "position")
    order = (
        stimuli[given]
        if given and stimuli[given].dtype.kind in "iuf"
        else pd.Series(range(len(stimuli)), stimuli.index)
    )
    return order.groupby(stimuli[passage]).rank(method="first").fillna(0).to_numpy()


def keep_rows(stimuli: pd.DataFrame, keep: NDArray[np.bool_]) -> pd.DataFrame:
    """The rows of the mask, with the columns `PLACE` and `SKIPPED` where they would lose what came before them."""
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
