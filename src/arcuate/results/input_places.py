"""Keeps what a run writes or removes away from what it reads."""

import os
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from arcuate.data.datasets import dataset_named
from arcuate.data.formats.naming import PLACEHOLDER
from arcuate.errors import InputError

# A folder with a model, a probe or saved features is read for those alone. Any other is read at every depth.
_READ_ALONE = ("*.safetensors", "pytorch_model*.bin", "features.nc")


def check_inputs_spared(
    out: Path, touched: Collection[Path], inputs: Iterable[str | Path], option: str = "--out"
) -> None:
    """Refuse to write or remove the files `touched` if one is an input, or would be read with the inputs."""
    places = [_real(path) for path in touched]
    for given in inputs:
        if dataset_named(given) is None and (clash := _clash(given, places)):
            raise InputError(f"Saving to {out} would {clash}. Choose another {option}.")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _clash(given: str | Path, places: list[Path]) -> str | None:
    source = _real(Path(given).expanduser())
    if source.is_dir():
        top_only = any(any(source.glob(pattern)) for pattern in _READ_ALONE)
        if any(place.parent == source if top_only else source in place.parents for place in places):
            return f"put results among the inputs in {given}"
    elif source.exists():
        if source in places:
            return f"replace the input {given}"
    else:
        pattern = str(source).replace(PLACEHOLDER, "*")
        at_any_depth = pattern.replace(f"**{os.sep}", "*")
        for place in places:
            if fnmatchcase(str(place), at_any_depth) if "**" in pattern else place.match(pattern):
                return f"put results among the inputs that fit {given}"
    return None


def paths_in(values: Iterable[Any]) -> Iterator[str | Path]:
    """The paths among options' values, each of which is one, a list of them, or something else."""
    for value in values:
        if isinstance(value, list | tuple):
            yield from paths_in(value)
        elif isinstance(value, str | Path) and value:
            yield value
