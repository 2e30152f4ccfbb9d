"""The official release of Pereira et al. (2018): a folder of MATLAB files for each participant."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.formats.atlases import told_apart
from arcuate.data.formats.matlab import matlab_variables, read_named
from arcuate.data.formats.variables import Variable
from arcuate.data.recordings import ReadingOptions, Recording, as_matrix, label_table
from arcuate.errors import InputError, check_choice, listed

CITATION = "Pereira et al. 2018"
FILE_NAME = re.compile(r"(examples|data)_(\d+sentences|\d+concepts_[a-z]+)\.mat")
_KEYS = (
    "keySentences", "keyConcept", "labelsConcept", "labelsPassageForEachSentence", "keyPassages",
    "labelsPassageCategory", "keyPassageCategory",
)  # fmt: skip
_ATLASES_OF_EXAMPLES = ("AAL", "Gordon")


def is_pereira(variables: Mapping[str, Variable]) -> bool:
    texts = "keySentences" in variables or "keyConcept" in variables
    return texts and ("examples" in variables or "examples_passagesentences" in variables)


def open_release(files: Sequence[Path], folder: Path, options: ReadingOptions) -> dict[str, Recording]:
    """One experiment, from files named as in the release. A participant is named after their folder."""
    experiments: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        experiments[file.stem.split("_", 1)[1]][file.resolve().parent.name].append(file)
    # The paper read the examples_ files, but only the data_ files have the functional atlases.
    in_examples = options.atlas is None or options.atlas.lower() in map(str.lower, _ATLASES_OF_EXAMPLES)
    preferred = "examples" if in_examples else "data"
    recordings = {}
    for participant, found in experiments[_experiment(sorted(experiments), folder, options)].items():
        found = [file for file in found if file.name.startswith(preferred)] or found
        if len(found) > 1:
            raise InputError(f'{found[0]} and {found[1]} are both "{participant}". Remove one of them.')
        recordings[participant] = open_pereira(found[0], matlab_variables(found[0]), options)
    return recordings


def choose_experiment(names: Sequence[str], wanted: str) -> str:
    """The experiment that is named, in full or by a part such as "384"."""
    fitting = [name for name in names if name == wanted] or [name for name in names if wanted in name]
    if len(fitting) != 1:
        check_choice("--experiment", wanted, names)
    return fitting[0]


def _experiment(names: list[str], folder: Path, options: ReadingOptions) -> str:
    if options.experiment is not None:
        return choose_experiment(names, options.experiment)
    if len(names) > 1 and options.stimuli is not None:
        names = [name for name in names if re.match(rf"{len(options.stimuli)}\D", name)] or names
    if len(names) > 1:
        raise InputError(
            f"{folder} holds several experiments: {listed(names)}. Choose one with --experiment."
        )
    return names[0]


def open_pereira(path: Path, variables: Mapping[str, Variable], options: ReadingOptions) -> Recording:
    if not is_pereira(variables):
        raise InputError(
            f"{path} is named like a file of Pereira et al., but lacks their matrix or its texts."
        )
    usual = "examples_passagesentences" if "examples_passagesentences" in variables else "examples"
    key = options.variable or usual
    check_choice("--variable", key, [name for name, variable in variables.items() if variable.numeric])
    labels = _labels(read_named(path, [name for name in _KEYS if name in variables]), path)
    if variables[key].shape[0] != len(labels):
        raise InputError(f'{path} has {len(labels)} texts, but {variables[key].shape[0]} rows in "{key}".')
    if options.atlas is not None:
        _regions(_meta(path), options.atlas, variables[key].shape[1], path)
    return Recording(
        str(path),
        label_table(labels, len(labels)),
        partial(_load, path, variables[key], options.atlas),
        (path,),
    )


def _texts(value: Any) -> np.ndarray:
    return np.array([str(text).strip() for text in np.ravel(np.array(value, dtype=object))], dtype=object)


def _from_one(indices: Any, count: int, path: Path) -> np.ndarray:
    """MATLAB's indices, which count from 1, as Python's."""
    places = np.ravel(indices).astype(int) - 1
    if len(places) and (places.min() < 0 or places.max() >= count):
        raise InputError(f"{path} has an index outside 1 to {count:,}. Download it again.")
    return places


def _labels(keys: Mapping[str, Any], path: Path) -> pd.DataFrame:
    texts = _texts(keys.get("keySentences", keys.get("keyConcept")))
    if "keySentences" not in keys and "labelsConcept" in keys:
        texts = texts[_from_one(keys["labelsConcept"], len(texts), path)]
    labels = pd.DataFrame({"text": texts}, dtype=str)
    if "labelsPassageForEachSentence" in keys:
        names = _texts(keys["keyPassages"]) if "keyPassages" in keys else None
        passages = _from_one(
            keys["labelsPassageForEachSentence"], len(texts if names is None else names), path
        )
        # Names of passages repeat in experiment 3, so the index is what groups them.
        labels["passage"] = passages + 1
        if names is not None:
            labels["passage_label"] = names[passages]
        if "labelsPassageCategory" in keys and "keyPassageCategory" in keys:
            topics = _texts(keys["keyPassageCategory"])
            labels["topic"] = topics[_from_one(keys["labelsPassageCategory"], len(topics), path)][passages]
    return labels


def _meta(path: Path) -> dict[str, Any]:
    return read_named(path, ["meta"]).get("meta", {})


def _regions(meta: Mapping[str, Any], atlas: str | None, n_voxels: int, path: Path) -> np.ndarray | None:
    atlases = {
        name: (meta[f"rois{name}"], meta[f"roiColumns{name}"])
        for name in _ATLASES_OF_EXAMPLES
        if f"rois{name}" in meta
    }
    if "atlases" in meta:
        names = _texts(meta["atlases"])
        rois, columns = ([meta[key]] if len(names) == 1 else meta[key] for key in ("rois", "roiColumns"))
        atlases |= dict(zip(names, zip(rois, columns, strict=True), strict=True))
    spelling = {name.lower(): name for name in atlases}
    if atlas is None and not atlases:
        return None
    atlas = atlas or spelling.get("languagelh", next(iter(atlases)))
    check_choice(f"--atlas for {path}", spelling.get(atlas.lower(), atlas), atlases)
    rois, columns = atlases[spelling[atlas.lower()]]
    labels = list(told_apart(dict(enumerate(_texts(rois), start=1))).values())
    regions = np.full(n_voxels, "", dtype=object)
    for name, voxels in zip(labels, [columns] if len(labels) == 1 else list(columns), strict=False):
        regions[_from_one(voxels, n_voxels, path)] = name
    return regions


def _load(path: Path, matrix: Variable, atlas: str | None) -> xr.DataArray:
    meta = _meta(path)
    n_voxels = matrix.shape[1]
    positions = (
        np.reshape(meta["colToCoord"], (n_voxels, 3)).T.astype(int) - 1 if "colToCoord" in meta else []
    )
    coords = dict(zip("ijk", positions, strict=False))
    assert matrix.read is not None
    responses = as_matrix(matrix.read(), path, region=_regions(meta, atlas, n_voxels, path), **coords)
    if "dimensions" in meta:
        responses.attrs["grid"] = tuple(int(size) for size in np.ravel(meta["dimensions"]))
    return responses
