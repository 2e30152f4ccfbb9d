"""Saving a result: its tables, figures, report and provenance."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import xarray as xr

    from arcuate.results.result import Result


def save(result: Result | xr.DataArray, out: str | Path) -> Path:
    """Write a `result` into the folder `out`, or features into the NetCDF file `out` (features.nc, in a folder).

    The files of an earlier run of the same analysis are replaced, all of them. Any other file is left alone,
    and so is one that was edited since: if it stands in the way, nothing is written. A folder that holds
    another analysis's results, or from which this result's inputs were read, is refused.

    Returns
    -------
    path : Path
        The report, or the features' file.
    """
    from arcuate.data.writing import write_features
    from arcuate.results.folder import check_folder, replacing_file, replacing_results
    from arcuate.results.result import Result, sources_in

    out = Path(out).expanduser()
    if not isinstance(result, Result):
        path = check_features_out(out, *sources_in(result.attrs), fine_tuned="pretrained" in result.coords)
        with replacing_file(path) as draft:
            write_features(result, draft)
        return path

    from arcuate.results.html import report_html
    from arcuate.results.style import render

    result.check_has_report()
    check_folder(out, result.provenance["analysis"], ["report.html"], result.input_paths())
    page = result.page()
    with replacing_results(out, result.record()) as draft:
        result.write_tables(draft)
        result.write_other_files(draft)
        images = {chart.name: render(chart) for chart in page.charts}
        (draft / "figures").mkdir()
        for name, encodings in images.items():
            for suffix, image in encodings.items():
                (draft / "figures" / f"{name}.{suffix}").write_bytes(image)
        svgs = {name: encodings["svg"] for name, encodings in images.items()}
        (draft / "report.html").write_text(report_html(page, svgs, result.provenance), encoding="utf-8")
    return out / "report.html"


def check_out(out: str | Path | None, analysis: str, kind: type[Result], *inputs: Any) -> None:
    """Make the refusals that `save` would make for a result of this kind and these inputs, before the work."""
    from arcuate.results.folder import check_folder
    from arcuate.results.input_places import paths_in

    if out is not None:
        tables = [f"{name}.csv" for name in kind.table_names()]
        check_folder(
            Path(out).expanduser(),
            analysis,
            ["report.html", *tables, *kind.other_files],
            paths_in(inputs),
        )


def check_features_out(out: str | Path, *inputs: str, fine_tuned: bool = False) -> Path:
    """The file that features would be saved as, if it can be written and holds nothing but older features."""
    from arcuate.results.folder import check_features_file

    out = Path(out).expanduser()
    path = out if out.suffix and not out.is_dir() else out / "features.nc"
    check_features_file(path, inputs, fine_tuned=fine_tuned)
    return path
