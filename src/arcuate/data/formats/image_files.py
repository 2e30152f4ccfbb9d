"""Which images of a folder are responses, and whose."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.glmsingle import most_complete
from arcuate.data.formats.images import (
    GLMSINGLE,
    is_glmsingle,
    is_image,
    with_twin,
    without_side,
)
from arcuate.data.formats.naming import (
    PLACEHOLDER,
    entities,
    expand,
    stem_of,
)
from arcuate.data.formats.volumes import open_image
from arcuate.data.recordings import ReadingOptions
from arcuate.errors import InputError

NOT_ESTIMATES = re.compile(
    r"(?i)(^|(?<!space)[_-])((brain)?mask|atlas|dseg|probseg|t1w|t2w|boldref|sbref|resms|rpv|spm[tf])($|[_-])"
    r"|_stat-(?!effect)"
)


def may_be_responses(file: Path) -> bool:
    return (
        is_image(file)
        and not NOT_ESTIMATES.search(stem_of(file))
        and not re.search(r"(?i)\.(dlabel\.nii|(label|surf)\.gii)", file.name)
    )


def without_overlays(files: Sequence[Path], options: ReadingOptions) -> list[Path]:
    """Without the files that the options name as masks, atlases and the like."""
    given = (options.mask, options.atlas, options.localiser, options.anatomy)
    patterns = [pattern.replace(PLACEHOLDER, "*") for pattern in given if pattern]
    maps = {file.resolve() for pattern in patterns for file in expand(pattern)}
    return [
        file
        for file in files
        if not any(
            twin.resolve() in maps or any(map(twin.match, patterns))
            for twin in (with_twin(file) if patterns else [])
        )
    ]


def of_one_format(images: Sequence[Path]) -> list[Path]:
    """Where the same responses may lie in several formats, as fMRIPrep's do: volumes, else CIFTI, else GIFTI."""

    def rank(file: Path) -> int:
        if suffix_of(file) == ".gii":
            return 2
        return 1 if re.search(r"(?i)\.d(tseries|scalar)\.nii", file.name) else 0

    fits = most_complete([file for file in images if is_glmsingle(file)])
    others = [file for file in images if not is_glmsingle(file)]
    if fits and not any(open_image(file).count > 1 and "bold" not in file.name for file in others):
        return fits
    first = min(map(rank, others), default=0)
    return [file for file in others if rank(file) == first]


def images_by_participant(
    files: Sequence[Path], folder: Path, options: ReadingOptions
) -> dict[str, list[Path]]:
    """Sort a folder's estimates by `sub-` in their names, else by subfolder, else one series to a person."""
    images = of_one_format(
        [
            file
            for file in without_overlays(list(filter(may_be_responses, files)), options)
            if not {"anat", "fmap", "dwi"} & set(file.relative_to(folder).parts)
        ]
    )
    found = defaultdict(list)
    for file in images:
        parts = file.relative_to(folder).parts
        if "sub" in entities(file):
            name = f"sub-{entities(file)['sub']}"
        elif len(parts) > 1 and not re.match(r"(?i)(run|ses|func|beta|glmsingle)", parts[0]):
            name = parts[0]
        elif len(parts) == 1 and (fit := GLMSINGLE.fullmatch(file.name)):
            name = fit[1] or folder.resolve().name
        elif len(parts) == 1 and not re.search(r"(?i)run[-_]?\d", file.name) and open_image(file).count > 1:
            name = stem_of(without_side(file))
        else:
            name = folder.resolve().name
        found[name].append(file)
    if not found:
        raise InputError(f"{folder} has images, but all are masks, atlases, anatomy or maps of statistics.")
    return _without_shared_ending(found)


def _without_shared_ending(found: dict[str, list[Path]]) -> dict[str, list[Path]]:
    """M01_betas and M02_betas are M01 and M02."""
    firsts, endings = zip(*(name.partition("_")[::2] for name in found), strict=True)
    return dict(zip(firsts, found.values(), strict=True)) if len(found) > len(set(endings)) == 1 else found
