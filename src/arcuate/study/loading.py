"""Opening what `save` or a command wrote."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from arcuate.analyses import ANALYSES
from arcuate.analyses.brain.comparing import ComparisonResult
from arcuate.analyses.brain.fitted import Decoder, Encoder
from arcuate.analyses.brain.fitted.outcomes import PredictionResult, TransferResult
from arcuate.analyses.probe import ParseResult
from arcuate.api.reading import read_features
from arcuate.errors import InputError, listed
from arcuate.options import without
from arcuate.results.result import FORMAT_VERSION, Result
from arcuate.study.results import StudyResult

#: By the name that a result's provenance gives its analysis.
KINDS: dict[str, type[Result]] = {analysis.name: analysis.result for analysis in ANALYSES} | {
    "parse": ParseResult,
    "compare": ComparisonResult,
    "encoder": Encoder,
    "decoder": Decoder,
    "predict": PredictionResult,
    "transfer": TransferResult,
    "study": StudyResult,
}
# What a result is not made from, and may be edited or removed.
ONLY_SHOWN = ("report.html", "figures/", "maps/")


def load(path: str | Path) -> Any:
    """Open what `save` or a command wrote at `path`: a result, a study, a fitted model, or features.

    A result has the type and the tables that it had, with ids as they were typed. Give its folder, or any file
    in it.
    """
    from arcuate.results.folder import PROVENANCE, saved_record

    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"There is no {path}. Give the folder that --out named.")
    for folder in (
        [path] if path.is_dir() else [] if path.name == "features.nc" else path.absolute().parents[:2]
    ):
        record = saved_record(folder)
        if record and (
            path.is_dir() or path.absolute().relative_to(folder).as_posix() in (PROVENANCE, *record["files"])
        ):
            return _result_in(folder, record)
    if path.is_file() and path.suffix == ".nc":
        return read_features(path)
    if (path / "features.nc").is_file():
        return read_features(path / "features.nc")
    inner = sorted(file.parent.name for file in path.glob(f"*/{PROVENANCE}") if saved_record(file.parent))
    raise InputError(
        f"{path} is nothing that arcuate saved, or its {PROVENANCE} is missing or damaged. "
        + (
            f"It holds results in {listed(inner)}: give one of those."
            if inner
            else "Give the folder that --out named."
        )
    )


def _result_in(folder: Path, record: dict[str, Any]) -> Result:
    from arcuate.results.folder import check_unchanged
    from arcuate.results.stored_tables import read_tables

    if record["format_version"] > FORMAT_VERSION or record["analysis"] not in KINDS:
        raise InputError(
            f"{folder} was written by a later arcuate, {record['versions']['arcuate']}. Upgrade it."
        )
    kind = KINDS[record["analysis"]]
    check_unchanged(
        folder, {name: checksum for name, checksum in record["files"].items() if not _is_only_shown(name)}
    )
    fields: dict[str, Any] = read_tables(folder, record, kind.table_names())
    if kind is StudyResult:
        finished = fields["analyses"].analysis[fields["analyses"].complete]
        fields |= {"results": {name: load(folder / name) for name in finished}, "inputs": []}
    others = kind.read_other_files(folder, record)
    return kind(**fields, **others, provenance=without(record, ["files", "tables"]))


def _is_only_shown(name: str) -> bool:
    """In a study, an analysis's files lie a folder down."""
    return name.startswith(ONLY_SHOWN) or name.partition("/")[2].startswith(ONLY_SHOWN)
