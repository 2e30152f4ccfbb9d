"""A recording's trials, for cross-validated distances."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from arcuate.analyses.brain.cells import Block
from arcuate.analyses.brain.recordings import ReducedRecording
from arcuate.data.brain import Brain
from arcuate.data.labelled import stimuli_of
from arcuate.data.lags import as_columns
from arcuate.data.matching import match_rows
from arcuate.data.spellings import ABSENT
from arcuate.data.stimuli import row_ids
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray, IntArray
from arcuate.numerics.crossvalidated import Repetitions

FEWEST_REPEATED = 4


def _too_few(participant: str) -> InputError:
    return InputError(
        "--distance=crossnobis needs stimuli that were repeated, in different runs if runs are known, and "
        f'"{participant}" '
        f"has fewer than {FEWEST_REPEATED}. Give read_brain a row for each presentation, or choose another distance."
    )


def check_repeated(brain: Brain) -> None:
    for name in brain:
        if (brain.repetitions(name) > 1).sum() < FEWEST_REPEATED:
            raise _too_few(name)


class Trials:
    """Reads each participant's presentations once for all their regions."""

    def __init__(self, block: Block) -> None:
        self.brain, self.stimuli = block.inputs.brain, block.representations.stimuli
        self.participant = ""

    def _read(self, participant: str) -> None:
        trials = as_columns(self.brain.presentations(participant))
        means = self.brain.matrix(participant)
        labels = stimuli_of(means)
        rows, _ = match_rows(
            labels, len(means), self.stimuli, name=f'The participant "{participant}"', missing="drop"
        )
        ids, found = row_ids(len(means)) if labels is None else labels.index, np.flatnonzero(rows != ABSENT)
        among = ids[rows[found]].get_indexer(trials["stimulus"].values)
        self.places = np.where(among < 0, ABSENT, found[among])
        repetitions = pd.Series(self.places).groupby(self.places).cumcount()
        self.runs = pd.factorize(trials["run"].values if "run" in trials.coords else repetitions)[0]
        self.participant, self.values = participant, trials.values

    def of(self, recording: ReducedRecording[Any]) -> tuple[IntArray, Repetitions, FloatArray]:
        """The stimuli that are in several runs; and their trials, with each voxel's mean taken off."""
        if (participant := recording.label["participant"]) != self.participant:
            self._read(participant)
        columns = recording.voxels.index.to_numpy()
        n_runs = pd.Series(self.runs).groupby(self.places).nunique()
        rows = np.intersect1d(recording.rows, n_runs.index[n_runs > 1])
        if len(rows) < FEWEST_REPEATED:
            raise _too_few(participant)
        used = np.flatnonzero(np.isin(self.places, rows))
        values = self.values[np.ix_(used, columns)].astype(np.float64)
        values -= values.mean(axis=0)
        return rows, Repetitions(np.searchsorted(rows, self.places[used]), self.runs[used]), values

    def crossvalidated(self, recording: ReducedRecording[Any], noise: str) -> ReducedRecording[FloatArray]:
        """With the inner products of its repeated stimuli."""
        rows, repetitions, values = self.of(recording)
        counts = {"n_stimuli": len(rows), "n_stimuli_unrepeated": len(recording.rows) - len(rows)}
        gram = crossvalidated_gram(repetitions, values, noise) / values.shape[1]
        return replace(recording, rows=rows, reduced=gram, counts=recording.counts | counts)


def crossvalidated_gram(repetitions: Repetitions, values: FloatArray, noise: str) -> FloatArray:
    return repetitions.gram(
        values if noise == "none" else repetitions.normalised(values, jointly=noise == "full")
    )
