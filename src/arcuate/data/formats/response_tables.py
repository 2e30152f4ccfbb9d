"""Which columns of a table are labels and which are values, in wide tables and in long ones."""

import re
from dataclasses import replace
from fnmatch import translate
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data import columns as roles
from arcuate.data.columns import (
    ROW_NAMES,
    are_words,
    as_labels,
    counts_up,
    find_column,
    named_column,
    one_spelling,
    plain_name,
    suggests,
)
from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.headers import INDEX_HEADER, NUMBER
from arcuate.data.formats.numbers import read_numbers, survey
from arcuate.data.formats.tables import Sheet, read_sheet, refuse_doubled_names
from arcuate.data.formats.variables import choose_variables
from arcuate.data.formats.workbooks import SPREADSHEETS, SheetRow, read_sheets
from arcuate.data.keys import code_columns
from arcuate.data.lags import LAG
from arcuate.data.recordings import ReadingOptions, Recording, as_matrix, label_table
from arcuate.data.stories.times import read_times
from arcuate.errors import InputError, listed

REGION_COLUMNS = ("region", "roi", "froi", "parcel", "area", "roi_name", "region_name")
SITE_COLUMNS = ("voxel", "voxel_id", "neuroid", "neuroid_id", "vertex", "channel", "electrode", "sensor")
VALUE_COLUMNS = (
    "value", "response", "response_target", "beta", "effect_size", "effectsize", "estimate", "bold",
    "activation", "amplitude", "signal",
)  # fmt: skip
_LABEL = re.compile(
    r"(stimulus|stim|word|topic|category|list|fold|split|group|experiment|label|hemisphere|hemi|trial)"
    r"(ids?|index|idx|num|number|no|nr|type|label|code)?|ids?"
)
# Whole numbers under these names may as well be a region's spikes, or a covariate.
_LABEL_OR_VALUE = re.compile(r"pos|position|zone|sub|order|number|no|n|x")
_TIME = re.compile(r"duration|offset|\w+stopped")
# Fewer rows than this may count up, or be whole, by chance.
FEW_ROWS = 5


class NoValuesError(InputError):
    """A table holds only labels, as one of stimuli does."""


def open_table(
    path: Path, options: ReadingOptions, default: str, *, of_features: bool = False
) -> dict[str, Recording]:
    """A table as `default`'s recording, or a workbook's sheets as those of their names."""
    if suffix_of(path) not in SPREADSHEETS:
        return {default: _open_sheet(read_sheet(path, of_numbers=True), options, of_features)}
    sheets = read_sheets(path)
    shapes = {name: (len(rows), len(rows[0][1])) for name, rows in sheets.items() if _has_numbers(rows)}
    if not shapes:
        raise NoValuesError(f"{path} has no sheet of numbers. Is it the right file?")
    chosen = choose_variables(shapes, path, options.variable, take_all=of_features)
    others = [f"sheet {name}" for name in sheets if name not in chosen]
    recordings = {}
    for name in chosen:
        recording = _open_sheet(read_sheet(path, sheets[name], of_numbers=True), options, of_features)
        recordings[name if len(chosen) > 1 else default] = replace(
            recording, aside=[*recording.aside, *others]
        )
    return recordings


def _has_numbers(rows: list[SheetRow]) -> bool:
    return 2 * sum(any(map(NUMBER.fullmatch, cells)) for _, cells in rows) >= sum(
        any(cells) for _, cells in rows
    )


def _open_sheet(sheet: Sheet, options: ReadingOptions, of_features: bool) -> Recording:
    path = sheet.path
    if not len(sheet.lines):
        raise InputError(f"{path} has a header but no rows of values.")
    columns = _surveyed(sheet, options, of_features)
    lag = None if of_features or options.transpose else _time_column(sheet, columns, options)
    columns["label"] |= columns.title == lag
    labelling = pd.DataFrame(columns=columns.title[columns.label])
    is_long = not (of_features or options.transpose) and any(_site_columns(labelling, options, path))
    values = _value_columns(columns, options, path, is_long)
    named = sheet.header is not None and not counts_up(values.title)
    if named:
        refuse_doubled_names(list(values.title), path)
    is_guessed = named and not (of_features or is_long or options.transpose or options.columns)
    if of_features and not options.columns:
        _refuse_lists(columns[columns.words], sheet)
    numbers = read_numbers(sheet, values.index.to_numpy())
    # Whole numbers that are no values may be part of the key. So may those of features, such as a position.
    others = columns[~columns.index.isin(values.index) | (columns.shared & of_features)]
    labelling = others[others.label | others.whole | is_long].drop_duplicates("title")
    labels = sheet.strings(list(labelling.index)).set_axis(list(labelling.title), axis=1)
    filled = (labels != "").any(axis=1).to_numpy() | ~np.isnan(numbers).all(axis=1)
    # An empty row is a stimulus that was never seen if the count says so, and otherwise a spacer.
    counted = options.trials or (options.stimuli is not None and len(options.stimuli) == len(labels))
    if not filled.all() and not (counted and labels.columns.empty) and not options.continuous:
        labels, numbers = labels[filled].reset_index(drop=True), numbers[filled]
    if options.transpose:
        column = find_column(labels, *REGION_COLUMNS, *SITE_COLUMNS) or next(iter(labels), None)
        voxels = None if column is None or counts_up(labels[column]) else list(labels[column])
        labels, numbers = label_table({"stimulus": values.title} if named else {}, len(values)), numbers.T
    else:
        voxels = list(values.title) if named else None
    aside = list(others.title[~others.index.isin(labelling.index)])
    load = partial(_load, numbers, path, voxels)
    recording = Recording(str(path), labels, load, (path,), columns=voxels, aside=aside)
    recording = replace(recording, doubtful=_counts(values, sheet) if is_guessed else ())
    recording = _with_sites(recording, options) if is_long else recording
    return _with_lags(recording, lag) if lag and not options.continuous else recording


def _time_column(sheet: Sheet, columns: pd.DataFrame, options: ReadingOptions) -> str | None:
    """The times of samples; or the lags, of which every stimulus has the same few. A "time" may also be a response."""
    others = ~columns.title.map(plain_name).isin(list(map(plain_name, [*options.labels, *options.columns])))
    for place, title in columns.title[
        others & ~columns.words & columns.title.str.match("(?i)la|time")
    ].items():
        counts = sheet.strings([place])[place].value_counts()
        is_crossed = (
            len(counts) > 1 and FEW_ROWS <= counts.max() <= 1.25 * counts.median() and "" not in counts
        )
        if suggests(title, LAG) and (options.continuous or is_crossed):
            return str(title)
    return None


def _with_lags(recording: Recording, column: str) -> Recording:
    lags = read_times(recording.labels[column], recording.name)
    lags = lags / 1000 if plain_name(column).endswith("ms") else lags
    sites = (
        pd.DataFrame({"voxel": "", "lag": lags})
        if recording.sites is None
        else recording.sites.assign(lag=lags)
    )
    return replace(recording, labels=recording.labels.drop(columns=column), sites=sites, has_lags=True)


def _surveyed(sheet: Sheet, options: ReadingOptions, of_features: bool) -> pd.DataFrame:
    """A row for each column in use: its `title`, what it holds, and whether it is a `label`."""
    titles = pd.Series(sheet.header or [""] * sheet.width, dtype=str)
    columns = survey(sheet).assign(title=titles, unnamed=titles.str.fullmatch(INDEX_HEADER.pattern))
    plain = titles.str.lower().str.replace(r"[\s._-]+", "_", regex=True)
    known = list(map(plain_name, _shared_columns(options.stimuli, sheet.path)))
    columns["shared"] = columns.whole & plain.isin(known)
    columns["label"] = columns.words | plain.isin(list(map(plain_name, options.labels)))
    columns["label"] |= columns.shared & (not of_features)
    # An onset is a fraction, a text may be one, and an id may look like one.
    columns["label"] |= plain.isin([*roles.ID_COLUMNS, *roles.TEXT_COLUMNS, *roles.ITEM_COLUMNS])
    for place in columns.index[
        plain.str.contains("onset|duration|offset|_started|_stopped") & (not of_features)
    ]:
        columns.loc[place, "label"] |= suggests(titles[place], roles.ONSET, _TIME)
    keys = [] if are_words(options.stimuli) else _numeric_keys(options.stimuli, of_features)
    for place in columns.index[(columns.whole | columns["empty"]) & ~columns.label & ~columns.unnamed]:
        columns.loc[place, "label"] = _is_label(sheet, place, titles[place], keys, of_features)
    if sheet.width > 1 and columns.unnamed[0] and (columns.words[0] or columns.whole[0]):
        names = sheet.strings([0])[0]
        if columns.words[0] or sheet.header is not None or (len(names) >= FEW_ROWS and counts_up(names)):
            columns.loc[0, ["title", "label"]] = ROW_NAMES, True
    numbered = "column " + (columns.index + 1).astype(str)
    columns["title"] = columns.title.mask(columns.label & (columns.title == ""), numbered)
    # Spreadsheets and trailing separators leave empty columns. Without a header, only the last is one of those.
    spare = sheet.header is not None or columns.index == sheet.width - 1
    return columns[~(columns.unnamed & columns["empty"] & spare)]


def _shared_columns(stimuli: pd.DataFrame | None, path: Path) -> list[str]:
    """The stimuli's columns that may label rows. Words that were read from this very table have its responses too."""
    if stimuli is None:
        return []
    key = [entry.partition("=")[0] for entry in stimuli.attrs.get("key", [])]
    is_source = (
        are_words(stimuli) and Path(stimuli.attrs.get("source", "")).expanduser().resolve() == path.resolve()
    )
    return key if is_source else [*key, *stimuli.columns]


def _is_label(sheet: Sheet, place: int, title: str, keys: list[set[str]], of_features: bool) -> bool:
    """Whether a column of whole numbers labels the rows: by its name, or for holding the stimuli's ids."""
    is_sure = not suggests(title, _LABEL_OR_VALUE)
    named = (
        _LABEL,
        roles.PARTICIPANT,
        roles.RUN,
        roles.SESSION,
        roles.REPETITION,
        roles.TRIAL,
        roles.ROW_NUMBER,
    )
    by_name = suggests(title, *named, *roles.OF_THE_DESIGN) or re.search(r"(?i)[\W_](id|idx)$", title)
    if is_sure and (by_name or plain_name(title) in (*REGION_COLUMNS, *SITE_COLUMNS)):
        return not (of_features and suggests(title, roles.PLACE) and "pos" in title.lower())
    if not (by_name or keys) or sheet.width > 1000:
        return False
    numbers = set(sheet.strings([place])[place]) - {""}
    if by_name and not of_features and counts_up(sorted(numbers, key=lambda number: (len(number), number))):
        return True
    return any(len(numbers & ids) >= max(0.9 * min(len(sheet.lines), len(ids)), FEW_ROWS) for ids in keys)


def _numeric_keys(stimuli: pd.DataFrame | None, of_features: bool) -> list[set[str]]:
    """The numbers by which rows might name the stimuli. Among features, a code may be a covariate."""
    if stimuli is None:
        return []
    codes = [] if of_features else [set(as_labels(stimuli[name])) for name in code_columns(stimuli)]
    return [set(stimuli.index), *codes] if NUMBER.fullmatch(stimuli.index[0]) else codes


def _value_columns(columns: pd.DataFrame, options: ReadingOptions, path: Path, is_long: bool) -> pd.DataFrame:
    values = columns[_pick(columns, options, path) if options.columns else ~columns.label]
    if is_long and not options.columns:
        known = values[values.title.map(plain_name).isin(VALUE_COLUMNS)]
        # A "response" of whole numbers, beside measurements, may be the button that was pressed.
        values = known if len(known) and (values.whole.all() or not known.whole.all()) else values
    if values.empty:
        raise NoValuesError(
            f"{path} has no columns of numbers, other than ids and the design. Is it the right file?"
        )
    ids = [] if options.stimuli is None else options.stimuli.index
    if not options.transpose and (values.title.isin(ids) & ~values.title.str.isdigit()).mean() > 0.5:
        raise InputError(f"The columns of {path} are named after the stimuli. Pass --transpose=True.")
    if is_long and len(values) > 1:
        raise InputError(
            f"{path} has a row per region, and several columns of values: {listed(values.title)}. "
            "Pick one with --columns."
        )
    return values


def _pick(columns: pd.DataFrame, options: ReadingOptions, path: Path) -> np.ndarray:
    """The columns that are named outright, or that fit a pattern and are not labels."""
    titles = columns.title
    picked = np.zeros(len(titles), dtype=bool)
    for pattern in options.columns:
        fits = titles == pattern if (titles == pattern).any() else titles.str.lower() == pattern.lower()
        if not fits.any():
            fits = titles.astype(object).str.match(translate(pattern), case=False) & ~columns.label
        if not fits.any():
            there = f"It has {listed(titles, 20)}" if any(titles) else "It has no header"
            raise InputError(f'--columns "{pattern}" fits no column of values in {path}. {there}.')
        picked |= fits.to_numpy()
    return picked


def _counts(values: pd.DataFrame, sheet: Sheet) -> list[str]:
    """Among measurements, a column of whole numbers is more likely a count or a code than a response."""
    if (values.whole | values["empty"]).all() or len(sheet.lines) < FEW_ROWS:
        return []
    whole = values[values.whole & ~values.title.str.isdigit()]
    varied = sheet.strings(list(whole.index)).nunique() > 1
    return list(whole.title[varied.to_numpy(bool)])


def _refuse_lists(worded: pd.DataFrame, sheet: Sheet) -> None:
    for place, cells in sheet.strings(list(worded.index)).items():
        if cells.str.match(r"(\w+\()?\[\s*-?\d*\.\d").all():
            raise InputError(
                f'{sheet.path} has a list of numbers in each cell of "{worded.title[place]}". Save the vectors '
                "with a column for each unit, or as a NumPy file."
            )


def _site_columns(labels: pd.DataFrame, options: ReadingOptions, path: Path) -> tuple[str | None, str | None]:
    """The columns that give each row of a long table its region, and its voxel within that."""
    labels = labels.loc[:, ~labels.columns.map(plain_name).isin(list(map(plain_name, options.ignore)))]
    if "region" in options.named:
        region: str | None = named_column(labels, options.named["region"], "--region-column", path)
    else:
        region = find_column(labels, *REGION_COLUMNS)
    return region, find_column(labels.drop(columns=region or []), *SITE_COLUMNS)


def _with_sites(recording: Recording, options: ReadingOptions) -> Recording:
    labels = recording.labels
    region, site = _site_columns(labels, options, recording.files[0])
    parts = [
        name for name in (find_column(labels, "hemisphere", "hemi", "side"), region, site) if name is not None
    ]
    if (labels[parts[-1]] == "").any():
        raise InputError(f"{recording.name} has a row with no {parts[-1]}. Fill it in on every row.")

    def joined(names: list[str]) -> pd.Series:
        first, *others = (one_spelling(labels[name]) for name in names)
        return first.str.cat(others, sep=" ").str.strip() if others else first

    regions = {"region": joined([name for name in parts if name != site])} if region else {}
    return replace(
        recording, labels=labels.drop(columns=parts), sites=pd.DataFrame({"voxel": joined(parts), **regions})
    )


def _load(numbers: np.ndarray, path: Path, names: list[str] | None) -> xr.DataArray:
    voxels = None if names is None else np.array(names, dtype=object)
    return as_matrix(numbers.copy(), path, voxel=voxels, region=voxels)
