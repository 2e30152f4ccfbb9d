"""A few held-out stimuli with the candidates that lay nearest to their decoded vectors."""

import numpy as np
import pandas as pd

from arcuate.analyses.brain.parts import Part, repeated
from arcuate.results.page import Table
from arcuate.results.scores import Scores


def example_table(part: Part, models: np.ndarray, decoders: pd.DataFrame) -> pd.DataFrame:
    nearest = part.by_pair["nearest"][:, models]
    stimuli, candidates = np.broadcast_arrays(nearest[..., :1], nearest[..., 1:])
    known = candidates >= 0
    return repeated(
        decoders,
        known.sum(axis=(2, 3)).ravel(),
        stimulus=part.stimuli.index[stimuli[known]],
        rank=np.nonzero(known)[3],
        candidate=part.stimuli.index[candidates[known]],
    )


def shown_examples(scores: Scores) -> list[Table]:
    """The examples of the first participant and model, if the stimuli have texts."""
    first, stimuli = scores.final.iloc[0], scores.tables["stimuli"].set_index("stimulus")
    rows = scores.rows_like(scores.tables["examples"], first)
    if "text" not in stimuli or rows.empty:
        return []
    participant = rows.participant.iloc[0]
    rows = rows[rows.participant == participant]
    if "run" in rows and rows.run.notna().any():
        rows = rows[rows.run == rows.run.iloc[0]]
    marks = np.where(rows.stimulus == rows.candidate, " (correct)", "")
    candidates = (rows.candidate.map(stimuli.text) + marks).groupby(rows.stimulus, sort=False).agg(list)
    frame = pd.DataFrame(candidates.tolist()).rename(columns=dict(enumerate(["Nearest", "Second", "Third"])))
    frame.insert(0, "Stimulus", list(stimuli.text[candidates.index]))
    caption = (
        f"Held-out stimuli, taken at even steps, as decoded from {scores.participant} {participant} with "
        f"{scores.describe(first)}. The candidates are the stimuli of the same test fold."
    )
    return [Table(frame, caption)]
