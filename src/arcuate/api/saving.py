"""Saving a result: its tables, figures, report and provenance."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr

    from arcuate.api.results import Result


def save(result: Result | xr.DataArray, out: str | Path) -> Path:
    """Write a `result` into the folder `out`, or features into the NetCDF file `out` (features.nc, in a folder).

    The files of an earlier run in that folder are replaced, all of them. Any other file is left alone,
    and so is one that was edited since: if it stands in the way, nothing is written.

    Returns
    -------
    path : Path
        The report, or the features' file.
    """
    from arcuate.api.results import Result
    from arcuate.data.result_folder import replacing_file, replacing_results
    from arcuate.data.writing import write_features, write_table

    out = Path(out).expanduser()
    if not isinstance(result, Result):
        path = check_features_out(out)
        with replacing_file(path) as draft:
            write_features(result, draft)
        return path

    from arcuate.report.html import report_html
    from arcuate.report.style import render

    page = result.page()
    with replacing_results(out, result.provenance) as draft:
        for name, table in result.tables().items():
            write_table(table, draft / f"{name}.csv")
        result.write_other_files(draft)
        images = {chart.name: render(chart) for chart in page.charts}
        (draft / "figures").mkdir()
        for name, encodings in images.items():
            for suffix, image in encodings.items():
                (draft / "figures" / f"{name}.{suffix}").write_bytes(image)
        svgs = {name: encodings["svg"] for name, encodings in images.items()}
        (draft / "report.html").write_text(report_html(page, svgs, result.provenance), encoding="utf-8")
    return out / "report.html"


def check_out(out: str | Path | None, kind: type[Result]) -> None:
    """Make the refusals that `save` would make for a result of this kind, before the work is done."""
    from arcuate.data.result_folder import check_folder

    if out is not None:
        tables = [f"{name}.csv" for name in kind.table_names()]
        check_folder(Path(out).expanduser(), ["report.html", *tables, *kind.other_files])


def check_features_out(out: str | Path) -> Path:
    """The file that features would be saved as, if it can be written and holds nothing but older features."""
    from arcuate.data.result_folder import check_features_file

    out = Path(out).expanduser()
    path = out if out.suffix and not out.is_dir() else out / "features.nc"
    check_features_file(path)
    return path
