"""Stimuli as a table, and arrays that carry that table as coordinates."""

import re
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.errors import InputError, listed

TEXT_COLUMNS = ("text", "sentence", "sentences", "stimulus_text", "word", "words", "concept")
ID_COLUMNS = ("stimulus", "stimulus_id", "stim_id", "id", "sentence_id")
# These name a stimulus in some tables and a set of stimuli in others.
ITEM_COLUMNS = ("item_id", "item", "item_number", "item_no", "item_no_", "item_#")
# Dimensions and coordinates of features and responses, which a column of the stimuli must not replace.
RESERVED = ("unit", "voxel", "model", "layer", "pooling", "depth", "run", "step", "region", "participant")


def plain_name(name: Hashable) -> str:
    """A column's name without case, stray spaces or the dots that R puts for spaces."""
    return re.sub(r"[\s._-]+", "_", str(name).strip().casefold())


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The table's own spelling of the first of `names` that it has, ignoring case and stray spaces."""
    spelling = {plain_name(column): column for column in reversed(table.columns)}
    for name in names:
        if name in table.columns:
            return name
        if plain_name(name) in spelling:
            return spelling[plain_name(name)]
    return None


def row_ids(count: int) -> pd.Index:
    """Ids for stimuli that came without any."""
    return pd.Index([f"row-{row + 1}" for row in range(count)], name="stimulus", dtype=str)


def are_row_ids(ids: pd.Index) -> bool:
    return bool(ids.astype(str).str.fullmatch(r"row-\d+").all())


def as_strings(values: pd.Series | pd.Index) -> list[str]:
    return ["" if pd.isna(value) else str(value) for value in values]


def one_spelling(names: pd.Series) -> pd.Series:
    """Give names that differ only in case, Unicode form or a final full stop their commonest spelling."""
    commonest: dict[str, str] = {}
    spelling = {
        name: commonest.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        for name in names.value_counts().index
    }
    return names if len(commonest) == len(spelling) else names.map(spelling)


def id_column(table: pd.DataFrame) -> str | None:
    """The column that names each stimulus, if there is one."""
    if column := find_column(table, *ID_COLUMNS):
        return column
    column = find_column(table, *ITEM_COLUMNS)
    if column is None or find_column(table, "condition"):
        return None
    text = find_column(table, *TEXT_COLUMNS)
    return column if text is None or (table.groupby(column)[text].nunique() <= 1).all() else None


def as_stimuli(stimuli: Any, name: str = "The table of stimuli") -> pd.DataFrame:
    """Texts or a table as a DataFrame indexed by `stimulus`, a string id, with a `text` column."""
    if isinstance(stimuli, str):
        raise InputError(f'Give stimuli as a list, ["{stimuli[:60]}"], or read a file with read_stimuli.')
    if isinstance(stimuli, pd.Series):
        table = stimuli.to_frame("text")
    else:
        table = stimuli if isinstance(stimuli, pd.DataFrame) else pd.DataFrame({"text": list(stimuli)})
    if len(table) == 0:
        raise InputError(f"{name} has no stimuli.")
    text = find_column(table, *TEXT_COLUMNS) or find_column(table, "stimulus", "stimuli")
    if text is None:
        raise InputError(
            f'{name} has no "text", "sentence" or "word" column, only {listed(table.columns)}. '
            "Give it one row per stimulus, and one of those names to the column of texts."
        )
    others = table.drop(columns=text)
    if table.index.name == "stimulus":
        ids = pd.Index(as_strings(table.index))
    elif (column := id_column(table.rename(columns={text: "text"}))) is not None:
        ids = pd.Index(as_strings(table[column]))
        others = others.drop(columns=column)
    elif table.index.name is None and pd.api.types.is_integer_dtype(table.index):
        ids = row_ids(len(table))
    else:
        ids = pd.Index(as_strings(table.index))
    result = others.drop(columns="stimulus", errors="ignore").set_axis(ids.rename("stimulus"))
    result.insert(0, "text", as_strings(table[text]))
    _check_stimuli(result, name)
    return result


def _check_stimuli(stimuli: pd.DataFrame, name: str) -> None:
    ids = stimuli.index
    if (ids == "").any():
        row = int((ids == "").argmax())
        raise InputError(f'{name} has no id for stimulus {row + 1}, "{stimuli.text.iloc[row]}". Add one.')
    if ids.has_duplicates:
        doubled = listed(ids[ids.duplicated()].unique())
        raise InputError(f"{name} uses an id more than once: {doubled}. Give each stimulus its own id.")
    empty = ids[stimuli.text.str.strip() == ""]
    if len(empty):
        raise InputError(f"{name} has an empty text for {listed(empty)}. Add the text, or remove the row.")


def stimulus_coords(stimuli: pd.DataFrame) -> dict[str, Any]:
    """The ids and columns of the stimuli, as coordinates on `stimulus` for a DataArray."""
    coords: dict[str, Any] = {"stimulus": stimuli.index.to_numpy(dtype=object)}
    for name, column in stimuli.items():
        values = column.to_numpy()
        if values.dtype.kind not in "biuf":
            values = np.array(as_strings(column), dtype=object)
        coords[f"stimulus_{name}" if name in RESERVED else str(name)] = ("stimulus", values)
    return coords


def stimuli_of(array: xr.DataArray) -> pd.DataFrame | None:
    """The table that rides on an array's `stimulus` dimension, or None if its rows have no labels."""
    columns = {str(name): coord.values for name, coord in array.coords.items() if coord.dims == ("stimulus",)}
    if "stimulus" in columns:
        ids = pd.Index(columns.pop("stimulus").astype(str), name="stimulus")
    elif "text" in columns:
        ids = row_ids(array.sizes["stimulus"])
    else:
        return None
    restored = {f"stimulus_{name}": name for name in RESERVED if name not in columns}
    return pd.DataFrame(columns, index=ids).rename(columns=restored)


def as_labelled(array: Any, last: Literal["unit", "voxel"]) -> xr.DataArray:
    """An array or DataFrame as a DataArray of dimensions (..., stimulus, `last`), without copying."""
    if isinstance(array, pd.DataFrame):
        array = _frame_as_array(array, last)
    elif not isinstance(array, xr.DataArray):
        array = xr.DataArray(np.asarray(array))
    if array.dtype.kind not in "biuf":
        raise InputError(f"Expected real numbers, stimuli by {last}s, but got values of type {array.dtype}.")
    if array.ndim == 1:
        array = array.expand_dims(last, axis=1)
    if array.ndim == 2:
        rows, columns = (
            array.dims[::-1] if array.dims[1] == "stimulus" or array.dims[0] == last else array.dims
        )
        array = array.rename({old: new for old, new in [(rows, "stimulus"), (columns, last)] if old != new})
    if not {"stimulus", last} <= set(array.dims):
        raise InputError(
            f"Expected a matrix of stimuli by {last}s, but got the shape {array.shape}. With more than two "
            f'dimensions, give a DataArray in which two are named "stimulus" and "{last}".'
        )
    return array.transpose(..., "stimulus", last)


def _frame_as_array(frame: pd.DataFrame, last: str) -> xr.DataArray:
    coords: dict[str, Any] = {}
    ids, text = id_column(frame), find_column(frame, *TEXT_COLUMNS)
    if ids is not None:
        coords["stimulus"] = as_strings(frame[ids])
    elif frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        coords["stimulus"] = as_strings(frame.index)
    if text is not None:
        coords["text"] = ("stimulus", as_strings(frame[text]))
    values = frame.drop(columns=[column for column in (ids, text) if column is not None])
    if len(words := values.select_dtypes(exclude=["number", "bool"]).columns):
        raise InputError(f"The columns {listed(words)} hold something other than numbers. Leave them out.")
    coords[last] = [str(column) for column in values.columns]
    return xr.DataArray(values.to_numpy(dtype=float), dims=("stimulus", last), coords=coords)


def _label_column(stimuli: pd.DataFrame, *stems: str) -> str | None:
    return find_column(stimuli, *(stem + end for stem in stems for end in ("", "_id", "_index")))


def passage_column(stimuli: pd.DataFrame) -> str | None:
    """The column that says which sentences were read together: passage, else story."""
    return _label_column(stimuli, "passage", "story")


def group_column(stimuli: pd.DataFrame) -> str | None:
    """The column whose groups share a fold by default: passage, else story, else item beside a condition."""
    item = _label_column(stimuli, "item") if find_column(stimuli, "condition") else None
    return passage_column(stimuli) or item


def select_rows(stimuli: pd.DataFrame, where: Sequence[str] | Mapping[str, Any]) -> pd.DataFrame:
    """Keep the rows that meet conditions such as ``reversible=True`` or ``topic!=music``.

    Several values for one column are alternatives; conditions on different columns must all hold.
    """
    table = stimuli.reset_index(drop=stimuli.index.name in stimuli.columns)
    keep = np.ones(len(table), dtype=bool)
    for (name, wanted), values in _conditions(where).items():
        column = find_column(table, name, *(["text"] if plain_name(name) in TEXT_COLUMNS else []))
        if column is None:
            raise InputError(f'--where names "{name}", but the columns are {listed(table.columns, 20)}.')
        keep &= np.any([_equals(table[column], value) for value in values], axis=0) == wanted
    if not keep.any():
        raise InputError("No stimulus meets all the conditions of --where. Remove one of them.")
    return stimuli if keep.all() else stimuli[keep]


def _conditions(where: Sequence[str] | Mapping[str, Any]) -> dict[tuple[str, bool], list[str]]:
    if isinstance(where, Mapping):
        return {
            (name, True): [str(one) for one in (value if pd.api.types.is_list_like(value) else [value])]
            for name, value in where.items()
        }
    conditions: dict[tuple[str, bool], list[str]] = {}
    for condition in [where] if isinstance(where, str) else where:
        if not (parts := re.fullmatch(r"(.+?)(!=|==?)(.*)", condition)):
            raise InputError(f'--where cannot be "{condition}". Write column=value, as in reversible=True.')
        conditions.setdefault((parts[1].strip(), parts[2] != "!="), []).append(parts[3].strip())
    return conditions


def _equals(column: pd.Series, value: str) -> np.ndarray:
    texts = pd.Series(as_strings(column))
    if pd.api.types.is_numeric_dtype(column):
        number = {"true": "1", "false": "0"}.get(value.casefold(), value)
        equal = column.to_numpy(dtype=float) == pd.to_numeric(number, errors="coerce")
    elif (texts == value).any():
        equal = (texts == value).to_numpy()
    else:
        equal = (texts.str.casefold() == value.casefold()).to_numpy()
    if not equal.any():
        raise InputError(
            f'No stimulus has "{value}" as its {column.name}. There are {listed(texts.unique())}.'
        )
    return equal
