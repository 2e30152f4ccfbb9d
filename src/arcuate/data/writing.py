"""Tables as CSV and features as NetCDF."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xarray as xr
from pyarrow import csv

from arcuate.data.formats.headers import NUMBER
from arcuate.data.formats.tables import FORMULA

FORMAT_VERSION = 1


def _as_text(cell: object) -> object:
    """An apostrophe makes a spreadsheet show a cell that it would otherwise run as a formula."""
    runs = isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else cell


def _as_texts(column: pd.Series) -> pa.Array:
    """Each distinct value is looked at once, since a long table repeats its labels."""
    codes, values = pd.factorize(column)
    texts = pa.array([str(_as_text(value)) for value in values], pa.string())
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32(), mask=codes < 0), texts)


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file that is safe to open in a spreadsheet. The index is written if it has a name."""
    table = frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)
    names = pa.array([str(_as_text(name)) for name in table.columns])
    columns = [
        pa.array(column) if column.dtype.kind in "iuf" else _as_texts(column) for _, column in table.items()
    ]
    # Arrow quotes every text or none.
    texts = [names, *(column.dictionary for column in columns if isinstance(column, pa.DictionaryArray))]
    quoted = any(pc.any(pc.match_substring_regex(strings, r'[",\r\n]')).as_py() for strings in texts)
    style = "needed" if quoted else "none"
    # Its own header is always quoted, so the names go as a row.
    options = csv.WriteOptions(quoting_style=style, include_header=False)
    with Path(path).open("wb") as file:
        for part in ([pa.array([name]) for name in names.to_pylist()], columns):
            csv.write_csv(pa.table(part, names.to_pylist()), file, options)


def _compact(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "biuf":
        return pa.array(column)
    codes, values = pd.factorize(column)
    labels = pd.Index(list(values))
    known = pa.array(labels if labels.dtype.kind in "biuf" else labels.astype(str))
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int32(), mask=codes < 0), known)


def write_compact_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write Parquet, in which labels take next to no room."""
    from pyarrow import parquet

    scores = [str(name) for name, column in frame.items() if column.dtype.kind == "f"]
    parquet.write_table(
        pa.table({str(name): _compact(column) for name, column in frame.items()}),
        path,
        compression="zstd",
        use_dictionary=[name for name in map(str, frame) if name not in scores],
        use_byte_stream_split=scores,
    )


def write_features(features: xr.DataArray, path: str | Path, name: str = "features") -> None:
    """Write features with their coordinates and attributes, as NetCDF that `read_features` reads back."""
    # NetCDF has no booleans or None among attributes, and reads "/" in a name as a group.
    attrs = {k: int(v) if isinstance(v, bool) else v for k, v in features.attrs.items() if v is not None}
    names = {name: str(name).replace("/", "_").replace(" ", "_") for name in features.coords}
    stored = features.drop_encoding().drop_attrs(deep=False).assign_attrs(attrs).rename(name)
    for column, safe in names.items():
        if safe != column:
            stored = stored.rename({column: safe})
            stored = stored.assign_coords({safe: stored[safe].assign_attrs(column=column)})
    stored.to_dataset().assign_attrs(arcuate_format=FORMAT_VERSION).to_netcdf(path, engine="h5netcdf")
