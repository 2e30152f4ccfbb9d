"""Tables as CSV and features as NetCDF."""

from pathlib import Path

import pandas as pd
import xarray as xr

from arcuate.data.tables import NUMBER

FORMAT_VERSION = 1
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: object) -> object:
    """An apostrophe makes a spreadsheet show a cell that it would otherwise run as a formula."""
    runs = (
        isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) and not NUMBER.fullmatch(cell)
    )
    return f"'{cell}" if runs else cell


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file that is safe to open in a spreadsheet. The index is written if it has a name."""
    table = frame.reset_index(drop=not any(frame.index.names) or frame.index.name in frame.columns)
    for name in table.select_dtypes(exclude=["number", "bool"]).columns:
        table[name] = table[name].map(_as_text)
    table.rename(columns=_as_text).to_csv(path, index=False, encoding="utf-8", lineterminator="\n")


def write_features(features: xr.DataArray, path: str | Path) -> None:
    """Write features with their coordinates and attributes, as NetCDF that `read_features` reads back."""
    # NetCDF has no booleans or None among attributes, and reads "/" in a name as a group.
    attrs = {k: int(v) if isinstance(v, bool) else v for k, v in features.attrs.items() if v is not None}
    names = {name: str(name).replace("/", "_").replace(" ", "_") for name in features.coords}
    stored = features.drop_encoding().drop_attrs(deep=False).assign_attrs(attrs).rename("features")
    for name, safe in names.items():
        if safe != name:
            stored = stored.rename({name: safe})
            stored = stored.assign_coords({safe: stored[safe].assign_attrs(column=name)})
    stored.to_dataset().assign_attrs(arcuate_format=FORMAT_VERSION).to_netcdf(path, engine="h5netcdf")
