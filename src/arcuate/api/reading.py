"""Reading stimuli, responses and features."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from arcuate.errors import InputError, check_choice
from arcuate.options import Unused, as_names, options_of, picked, refuse_unused, unused_unless

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from arcuate.aliases import BrainLike, StimuliSource
    from arcuate.data.brain import Brain


def read_stimuli(
    path: str | Path,
    *,
    where: Sequence[str] = (),
    text: str | None = None,
    id: str | None = None,
    base: str = "base",
    conditions: Sequence[str] = (),
) -> pd.DataFrame:
    """Read stimuli from a table, or from a text file with one per line.

    Parameters
    ----------
    path : str or Path
        A CSV, TSV, Excel, Parquet, JSON or text file, a MATLAB or NetCDF file that holds its own sentences, or
        the name of a dataset or of built-in items. Or a file of BLiMP or SyntaxGym, or a folder of them.
    where : list of str
        Keep only the stimuli that meet conditions such as reversible=True or topic!=music.
    text : str
        The stimuli's column of texts. By default text, sentence, word or concept.
    id : str
        The stimuli's column of ids. By default stimulus, id or the like.
    base : str
        For minimal-pair items with a column per condition, the column of base sentences.
    conditions : list of str
        For such items, the other columns that are conditions. By default, those that hold sentences.

    Returns
    -------
    stimuli : DataFrame
        Indexed by `stimulus`, a string id, with `text` and the file's other columns.
    """
    from arcuate.data.columns import ITEM_COLUMNS, find_column
    from arcuate.data.datasets import dataset_named, locate
    from arcuate.data.formats.files import suffix_of
    from arcuate.data.formats.stimulus_files import read_stimuli_file
    from arcuate.data.selection import select_rows
    from arcuate.data.stimuli import as_stimuli
    from arcuate.data.text.items import BUILT_IN, built_in_items

    if not isinstance(path, str | PathLike):
        raise InputError(
            f"read_stimuli takes a file or a dataset's name, not a {type(path).__name__}. A table or a list of texts "
            "needs no reading: give it to embed or read_brain as it is."
        )
    dataset, conditions = dataset_named(path), as_names(conditions)
    is_built_in = str(path) in BUILT_IN and not Path(path).is_file()
    has_responses = (dataset and dataset.experiment) or suffix_of(Path(path)) in (".mat", ".nc", ".npz")
    if (conditions and has_responses) or (is_built_in and (conditions or text or id)):
        raise InputError(f"{path} has no such columns to name. Leave out --conditions, --text and --id.")
    if is_built_in:
        stimuli = as_stimuli(built_in_items(str(path)))
    elif not has_responses:
        stimuli = read_stimuli_file(locate(path), base=base, text=text, id=id, conditions=conditions)
    elif (carried := read_brain(path, text=text, id=id).stimuli) is None:
        raise InputError(f"{path} holds no texts. Give the stimuli as a table or a text file.")
    else:
        stimuli = carried
    if base != "base" and find_column(stimuli, "condition", *ITEM_COLUMNS) is None:
        raise InputError(f'--base names "{base}", but {path} has no such column, and none named "condition".')
    stimuli.attrs |= {"source": str(path), "n_read": len(stimuli)}
    return select_rows(stimuli, where)


def read_words(
    path: str | Path | pd.DataFrame,
    *,
    story: str | None = None,
    sentence: str | Sequence[str] = (),
    order: str | None = None,
    text: str | None = None,
    onset: str | None = None,
    offset: str | None = None,
    time_unit: str = "s",
    tier: str | None = None,
    where: Sequence[str] = (),
) -> pd.DataFrame:
    """Read running text, with a row for each word in reading order. Pauses are left out.

    Parameters
    ----------
    path : str, Path or DataFrame
        A table, BIDS events, a TextGrid, Gentle's or Whisper's output, or plain text. A folder or a pattern
        gives a file for each story.
    story : str
        The words' column of stories, or "none". By default story or the like, else the file is one story.
    sentence : str or list of str
        The words' column of sentences, or "none". They stand alone unless a story joins them.
    order : str
        The words' column of positions in the story or the sentence. By default position or the like.
    text : str
        The stimuli's column of texts. By default text, sentence, word or concept.
    onset : str
        The column of the words' onsets, or "none". By default onset, start or the like.
    offset : str
        The column of the words' offsets. By default offset, end or the like, else a duration gives them.
    time_unit : str
        The unit of the words' times: "s", "ms", or for samples their rate, such as "512Hz".
    tier : str
        The tier of a TextGrid that has the words.
    where : list of str
        Keep only the stimuli that meet conditions such as reversible=True or topic!=music.

    Returns
    -------
    words : DataFrame
        Stimuli with `text`, `position`, `story` or `sentence`, `onset` and `offset` in seconds if known, and
        the file's other columns. Its column `text_before` has what a model reads between one row and the next.
    """
    import pandas as pd

    from arcuate.data.columns import BEFORE
    from arcuate.data.selection import select_rows
    from arcuate.data.stories.roles import WordOptions
    from arcuate.data.stories.running import ONLY_STORY
    from arcuate.data.stories.tables import as_words
    from arcuate.data.stories.word_files import read_word_files, with_ids

    options = WordOptions(
        text=text,
        story=story,
        sentence=as_names(sentence),
        order=order,
        onset=onset,
        offset=offset,
        time_unit=time_unit,
        tier=tier,
    )
    if isinstance(path, pd.DataFrame):
        table = (
            path.drop(columns=BEFORE, errors="ignore").rename(columns=str).set_axis(range(1, len(path) + 1))
        )
        words = with_ids(as_words(table, options, "The table of words", ONLY_STORY, alone=True))
    elif not isinstance(path, str | PathLike):
        raise InputError(
            f"Cannot read words from a {type(path).__name__}. Give a file, a DataFrame, or for several stories a "
            "folder or a pattern such as 'stories/*.csv'."
        )
    else:
        words = read_word_files(Path(path).expanduser(), options)
        words.attrs["source"] = str(path)
    words.attrs["n_read"] = len(words)
    return select_rows(words, where)


def read_brain(
    path: str | Path | BrainLike,
    stimuli: StimuliSource | None = None,
    *,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    match: Sequence[str] = (),
    text: str | None = None,
    id: str | None = None,
    participant_column: str | None = None,
    region_column: str | None = None,
    run_column: str | None = None,
    repetition_column: str | None = None,
    centre_runs: bool = True,
    missing: Literal["error", "drop"] = "error",
    variable: str | None = None,
    transpose: bool = False,
    experiment: str | None = None,
    trials: str | Path | None = None,
    mask: str | Path | None = None,
    atlas: str | Path | None = None,
    atlas_labels: str | Path | None = None,
    atlas_map: str | int | None = None,
    localiser: str | Path | None = None,
    top: float | None = None,
    anatomy: str | Path | None = None,
    tr: float | None = None,
    rate: float | None = None,
    start: float | str | Sequence[str] | Mapping[str, float] | None = None,
    confounds: Sequence[str] = (),
    zeros: Literal["auto", "skips", "values"] = "auto",
) -> Brain:
    """Read participants' responses. Their labels are checked now, and their values read when used.

    Parameters
    ----------
    path : str or Path
        A file, a folder with a file or a folder per participant, a pattern with * or {participant}, or the
        name of a dataset. Tables (wide or long), NumPy, MATLAB, NetCDF, NIfTI, CIFTI, GIFTI, and GLMsingle's and
        MNE's files are read. In Python, also arrays or MNE's objects, by participant.
    stimuli : DataFrame, list of str or path, optional
        What the rows are matched to. By default, the texts that the files themselves hold. With words, the
        files hold a response for each, or continuous recordings.
    columns : list of str
        The columns of a table that are responses, by name or by a pattern such as 'lang_LH_*'.
        By default, all columns of numbers other than ids and the design. An array's go by their numbers from 0.
    ignore : list of str
        Columns, or arrays of labels, that are to play no part.
    match : list of str
        The columns that say which stimulus a row is, such as stim_file, or item zone, or code=id where the
        stimuli name it otherwise. "none" goes by position. By default, whichever columns match the stimuli.
    text : str
        The stimuli's column of texts. By default text, sentence, word or concept.
    id : str
        The stimuli's column of ids. By default stimulus, id or the like.
    participant_column : str
        The column that divides a table among participants. By default participant, subject or the like.
    region_column : str
        The column that gives each row of a long table its region. By default region, roi or the like.
    run_column : str
        The column of scanner runs. By default run.
    repetition_column : str
        A column that only counts the repetitions of a stimulus, which are then averaged.
    centre_runs : bool
        Take each scanner run's mean off its responses. Continuous runs are scaled to variance 1 too, and those of
        fMRI lose their drift.
    missing : {"error", "drop"}
        Whether a participant's missing rows stop the run, or are left out for that participant.
    variable : str
        The matrix to read from a MATLAB, .npz or NetCDF file that holds several, or a workbook's sheet.
    transpose : bool
        The table, or the matrix in a MATLAB or NumPy file, has a column per stimulus, not a row.
    experiment : str
        The experiment to read where the files hold several, such as 384sentences.
    trials : str
        The table that gives each volume's or row's stimulus and run. {participant} stands for each
        participant's name. By default, the events or trials table beside NIfTI images.
    mask : str
        An image of the voxels or vertices to keep, such as 'sub-{participant}_lang.nii.gz'.
    atlas : str
        What gives each voxel its region: a NIfTI, CIFTI or GIFTI file of labels, which may have {participant} in its
        name, or the name of an atlas in the files of Pereira et al., such as languageLH. Beside a matrix with a
        column for each of its parcels, it gives those their places.
    atlas_labels : str
        A table of the atlas's values and their names. By default, the table named like the atlas.
    atlas_map : str
        In a label file with several maps, the name of one, or its number from 1. By default the first.
    localiser : str
        Each participant's map of a statistic, such as 'sub-{participant}_t.nii.gz'. Only the voxels where it is
        highest are kept, in each region of the atlas.
    top : float
        The share of a region's voxels that the localiser keeps. By default 0.1.
    anatomy : str
        What maps are drawn on: a NIfTI image, a hemisphere's .surf.gii file with the other's beside it, MNI152
        or fsaverage5. By default, one of the last two where the responses fit it.
    tr : float
        The seconds between the samples of a continuous recording. By default, from its header or sidecar.
    rate : float
        Or the samples a second, also of an array of epochs.
    start : float
        The time of the first sample on the words' clock, such as -10 if the scanner began 10 s before the story;
        or one for each story, as in tunnel=-4.5. For an array of epochs, the first lag.
    confounds : list of str
        The columns of fMRIPrep's tables to regress out of each run, by name or pattern, or "none". By default,
        motion, white matter, CSF, cosines and the first volumes, where such tables lie beside the recordings.
    zeros : {"auto", "skips", "values"}
        Whether a word's response of 0 means that it was skipped. By default it does among reading times in ms.

    Returns
    -------
    brain : mapping of participant to DataArray([lag,] stimulus, voxel)
        With `.stimuli`, `.attrs`, and `.presentations(participant)` for rows before they are averaged.
    """
    from arcuate.data.assembling import assemble
    from arcuate.data.datasets import dataset_named, locate
    from arcuate.data.formats.pereira import CITATION, FILE_NAME
    from arcuate.data.formats.series import open_series
    from arcuate.data.opening import holds_series, open_by_stimulus, open_objects
    from arcuate.data.recordings import ReadingOptions
    from arcuate.data.stories.takes import read_interval, read_start

    dataset = dataset_named(path) if isinstance(path, str | Path) else None
    check_choice("zeros", zeros, ["auto", "skips", "values"])
    check_choice("missing", missing, ["error", "drop"])
    if dataset is not None and dataset.experiment is None:
        raise InputError(
            f"The dataset {path} has no brain responses. `arcuate datasets` lists those that do."
        )
    if dataset is not None and experiment not in (None, dataset.experiment):
        raise InputError(
            f'The dataset {path} is the experiment "{dataset.experiment}". Leave out --experiment.'
        )
    for option, given in {"--atlas-labels": atlas_labels, "--atlas-map": atlas_map}.items():
        if given is not None and not atlas:
            raise InputError(f"{option} describes an atlas. Pass --atlas too.")
    if top is not None and not (localiser and isinstance(top, int | float) and 0 < top <= 1):
        raise InputError(
            "--top is the share of voxels that a --localiser keeps. Give both, and a share such as 0.1."
        )
    roles = {
        "participant": participant_column,
        "region": region_column,
        "run": run_column,
        "repetition": repetition_column,
    }
    options = ReadingOptions(
        stimuli=_as_table(stimuli, text, id),
        text=text if stimuli is None else None,
        id=id if stimuli is None else None,
        match=as_names(match),
        columns=as_names(columns),
        ignore=as_names(ignore),
        named={role: str(column) for role, column in roles.items() if column is not None},
        centre_runs=centre_runs,
        variable=variable,
        transpose=transpose,
        experiment=dataset.experiment if dataset else experiment and str(experiment),
        trials=str(trials) if trials else None,
        mask=str(mask) if mask else None,
        atlas=str(atlas) if atlas else None,
        atlas_labels=str(atlas_labels) if atlas_labels else None,
        atlas_map=None if atlas_map is None else str(atlas_map),
        localiser=str(localiser) if localiser else None,
        top=top,
        anatomy=str(anatomy) if anatomy else None,
        interval=read_interval(tr, rate),
        start=read_start(start),
        confounds=as_names(confounds),
        zeros=zeros,
    )
    if not isinstance(path, str | Path):
        return open_objects(path, options, missing)
    if holds_series(place := locate(path), options):
        return open_series(place, options, missing)
    recordings, account = open_by_stimulus(place, options)
    attrs: dict[str, Any] = {"source": str(path), "account": account}
    if dataset or any(FILE_NAME.fullmatch(recording.files[0].name) for recording in recordings.values()):
        # Their rows are sorted by topic, and were shown in other orders.
        attrs |= {"citation": dataset.citation if dataset else CITATION, "shuffle": True}
    return assemble(recordings, options, missing, attrs)


def read_features(
    path: str | Path,
    stimuli: StimuliSource | None = None,
    *,
    columns: Sequence[str] = (),
    match: Sequence[str] = (),
) -> xr.DataArray | dict[str, xr.DataArray]:
    """Read features: a matrix of stimuli by units, or a file that arcuate saved.

    Parameters
    ----------
    path : str or Path
        A table of numbers, a NumPy, MATLAB or NetCDF file, or a folder of them.
    stimuli : DataFrame, list of str or path, optional
        What the rows are matched to.
    columns : list of str
        The columns of a table that are units, by name or by a pattern. By default, all numbers but labels.
    match : list of str
        The columns that say which stimulus a row is, as for `read_brain`.

    Returns
    -------
    features : DataArray(..., stimulus, unit)
        Its coordinate `model` is the stored one, else the file's name. A folder, or a file with several
        matrices, gives a mapping of model to features.
    """
    from arcuate.data.formats.feature_files import read_feature_file, read_feature_folder
    from arcuate.data.recordings import ReadingOptions

    place = Path(path).expanduser()
    options = ReadingOptions(stimuli=_as_table(stimuli), columns=as_names(columns), match=as_names(match))
    if place.is_dir():
        return read_feature_folder(place, options)
    features = read_feature_file(place, options)
    return features if len(features) > 1 else next(iter(features.values()))


def unused_in_reading_texts(given: Mapping[str, Any]) -> Unused:
    """The options of `read_stimuli` and `read_words` that have no use with the `stimuli` or `words` that are given."""
    if "stimuli" in given and "words" in given:
        raise InputError(
            "--stimuli and --words both give the texts. Keep one: sentences, or a row for each word."
        )
    of_words = " ".join(options_of(read_words).keys() - options_of(read_stimuli).keys())
    return (
        unused_unless("words" in given, of_words, "needs --words.")
        | unused_unless("stimuli" in given, "id base conditions", "needs --stimuli.")
        | unused_unless("stimuli" in given or "words" in given, "text", "needs --stimuli.")
    )


def read_texts(given: Mapping[str, Any]) -> pd.DataFrame | None:
    """The `stimuli` or the `words` among a command's options, read as the others say."""
    if "words" not in given and "stimuli" not in given:
        return None
    for reader in (read_stimuli, read_words):
        refuse_unused(reader, picked(reader, given), unused_in_reading_texts(given))
    if "words" in given:
        return read_words(given["words"], **picked(read_words, given))
    stimuli = given["stimuli"]
    return (
        read_stimuli(stimuli, **picked(read_stimuli, given)) if isinstance(stimuli, str | Path) else stimuli
    )


def _as_table(
    stimuli: StimuliSource | None, text: str | None = None, id: str | None = None
) -> pd.DataFrame | None:
    from arcuate.data.stimuli import as_stimuli

    if isinstance(stimuli, str | Path):
        return read_stimuli(stimuli, text=text, id=id)
    return None if stimuli is None else as_stimuli(stimuli, text=text, id=id)
