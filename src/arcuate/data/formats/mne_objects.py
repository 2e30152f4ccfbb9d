"""MNE's epochs and continuous recordings, in memory or in any file that it reads."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.formats.files import reading, suffix_of
from arcuate.data.lags import as_columns, with_lag_dimension
from arcuate.data.limits import check_shape
from arcuate.data.recordings import Recording, as_matrix, label_table
from arcuate.errors import InputError

MNE_FILES = (".fif", ".set", ".edf", ".bdf", ".vhdr")


def is_mne(given: Any) -> bool:
    return type(given).__module__.partition(".")[0].startswith("mne")


@contextmanager
def _quietly(name: object) -> Iterator[Any]:
    try:
        import mne
    except ImportError:
        raise InputError(f'To read {name}, install MNE: pip install "arcuate[eeg]".') from None
    with mne.use_log_level("error"):
        yield mne


def open_mne_file(path: Path) -> Recording:
    errors = (AttributeError, KeyError, IndexError, RuntimeError, AssertionError, TypeError)
    with _quietly(path) as mne, reading(path, "a recording that MNE reads", *errors):
        if suffix_of(path) == ".fif":
            opened = (
                mne.read_epochs(path, preload=False) if mne.what(path) == "epochs" else mne.io.read_raw(path)
            )
        elif suffix_of(path) == ".set" and _eeglab_trials(path) > 1:
            opened = mne.read_epochs_eeglab(path)
        else:
            opened = mne.io.read_raw(path)
    parts = [Path(file) for file in getattr(opened, "filenames", ()) if file and Path(file) != path.resolve()]
    return mne_recording(opened, str(path), (path, *parts))


def _eeglab_trials(path: Path) -> int:
    from pymatreader import read_mat

    stored = read_mat(path, variable_names=["EEG", "trials"])
    return int(stored.get("EEG", stored)["trials"])


def mne_recording(opened: Any, name: str, files: tuple[Path, ...] = ()) -> Recording:
    """The good channels of brain data. Epochs that were rejected, and spans marked as bad, are NaN."""
    with _quietly(name) as mne:
        if not isinstance(opened, mne.BaseEpochs | mne.io.BaseRaw):
            raise InputError(f"{name} is MNE's {type(opened).__name__}. Give Epochs, or a Raw recording.")
        kinds = dict.fromkeys(["meg", "eeg", "ecog", "seeg", "dbs", "fnirs", "csd"], True)
        picks = mne.pick_types(opened.info, ref_meg=False, **kinds)
        if not len(picks):
            raise InputError(f"{name} has no good channel of EEG, MEG or the like. Set the channels' types.")
        channels = [opened.ch_names[pick] for pick in picks]
        aside = [channel for channel in opened.ch_names if channel not in channels]
        if isinstance(opened, mne.io.BaseRaw):
            check_shape((opened.n_times, len(picks)), name)
            load = partial(_samples, opened, picks, channels, name)
            return Recording(
                name,
                label_table({}, opened.n_times),
                load,
                files,
                aside=aside,
                interval=1 / opened.info["sfreq"],
            )
        if not opened.preload:
            opened = opened.copy()
            opened.drop_bad()
    if opened.metadata is not None:
        rows, labels = np.arange(len(opened)), label_table(opened.metadata, len(opened))
    else:
        meant = [at for at, reasons in enumerate(opened.drop_log) if "IGNORED" not in reasons]
        rows, labels = pd.Index(meant).get_indexer(opened.selection), label_table({}, len(meant))
    return Recording(
        name,
        labels,
        partial(_epochs, opened, picks, channels, rows, len(labels), name),
        files,
        aside=aside,
        has_lags=True,
    )


def mne_array(opened: Any, name: str) -> xr.DataArray:
    """With the `time` of each sample, or with the metadata of each epoch."""
    recording = mne_recording(opened, name)
    labels = recording.labels.rename(columns={} if "text" in recording.labels else {"word": "text"})
    coords = {str(column): ("stimulus", values.to_numpy(object)) for column, values in labels.items()}
    return with_lag_dimension(recording.load()).assign_coords(
        {"time": ("stimulus", opened.times)} if recording.interval else coords
    )


def _samples(raw: Any, picks: np.ndarray, channels: list[str], name: str) -> xr.DataArray:
    with _quietly(name), reading(Path(name), "a recording that MNE reads", RuntimeError):
        values = raw.get_data(picks, reject_by_annotation="NaN")
    return as_matrix(values.T.astype(np.float32, order="C"), name, voxel=np.array(channels, dtype=object))


def _epochs(
    epochs: Any, picks: np.ndarray, channels: list[str], rows: np.ndarray, count: int, name: str
) -> xr.DataArray:
    values = np.full((count, len(epochs.times), len(picks)), np.nan, dtype=np.float32)
    with _quietly(name):
        values[rows] = epochs.get_data(picks).swapaxes(1, 2)
    coords = {"lag": np.round(epochs.times, 9) + 0.0, "voxel": np.array(channels, dtype=object)}
    return as_columns(xr.DataArray(values, coords, ("stimulus", "lag", "voxel")))
