"""One model at several steps of its training: revisions on the Hub, or folders such as Trainer writes."""

import glob
import re
from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from pathlib import Path

import pandas as pd
import xarray as xr

from arcuate.errors import InputError

CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
_STEP = re.compile(r"(?:step|checkpoint|ckpt|iter)s?[-_=]?(\d+)(k?)(?![a-z\d]|\.\d)", re.IGNORECASE)


def name_and_revision(model: str) -> tuple[str, str | None]:
    name, at, revision = model.partition("@")
    if at and not revision:
        raise InputError(f'"{model}" names no revision. Add one after the @, or leave that out.')
    return name, revision or None


def step_in(name: str) -> int | None:
    """The step in a name such as checkpoint-500, stage1-step1000-tokens5B, step_20k or 500."""
    found = _STEP.findall(f"step{name}" if name.isdecimal() else name)
    return int(found[0][0]) * (1000 if found[0][1] else 1) if len(found) == 1 else None


def steps_of(model: object) -> dict[int, str]:
    """Each step's model, in order. Empty unless `model` is a folder of checkpoints, a pattern or several revisions."""
    if not isinstance(model, str | PathLike):
        return {}
    given = fspath(model)
    path = Path(given).expanduser()
    if path.is_dir():
        return {} if _is_model(path) else _in_order(given, _checkpoints_in(path))
    if path.exists():
        return {}
    if "*" in given:
        folders = [folder for folder in map(Path, glob.glob(str(path))) if folder.is_dir()]  # noqa: PTH207
        if not folders:
            raise InputError(f"No folder fits the pattern {given}. Check the path.")
        return _in_order(given, [(folder.name, str(folder)) for folder in folders])
    name, revisions = name_and_revision(given)
    if revisions is None or "," not in revisions:
        return {}
    listed = filter(None, map(str.strip, revisions.split(",")))
    return _in_order(given, [(revision, f"{name}@{revision}") for revision in dict.fromkeys(listed)])


def series_name(model: str | PathLike[str]) -> str:
    """The repository's name, or that of the folder which holds the checkpoints."""
    path = Path(model).expanduser()
    if not path.is_dir() and "*" not in fspath(model):
        return name_and_revision(fspath(model))[0]
    return next(place for place in (path, *path.parents) if place.is_dir()).resolve().name


def checkpoints_beside(model: str) -> str:
    """A note for a model whose folder also holds checkpoints, as Trainer's does once its run has ended."""
    if not (Path(model).is_dir() and (others := _checkpoints_in(Path(model)))):
        return ""
    pattern = Path(model) / re.sub(r"\d+", "*", others[0][0])
    return (
        f'This is the final model in {model}. For the checkpoints beside it, give the model as "{pattern}".'
    )


def along_steps(model: str | PathLike[str], features: Mapping[int, xr.DataArray]) -> xr.DataArray:
    """Each step's features as one array. Its source is the last step's model, which controls are made from."""
    (first_step, first), *_ = features.items()
    for step, array in features.items():
        same_layers = all(array[name].variable.equals(first[name].variable) for name in ("layer", "depth"))
        if array.shape != first.shape or not same_layers:
            raise InputError(
                f"The checkpoints of {model} at steps {first_step} and {step} differ in their layers or units, so "
                "they are not one model. Give each as a model of its own."
            )
    steps = pd.Index(list(features), name="step")
    joined = xr.concat(list(features.values()), steps, coords="minimal", compat="override", join="override")
    joined.attrs = features[max(features)].attrs | {"checkpoints": fspath(model)}
    if "revision" in joined.attrs:
        joined.attrs["revisions"] = " ".join(array.attrs["revision"] for array in features.values())
    return joined.assign_coords(model=series_name(model))


def _is_model(folder: Path) -> bool:
    """Trainer may leave a configuration above its checkpoints without any weights."""
    weights = ("*.safetensors", "pytorch_model*.bin", "adapter_model.bin")
    return any(any(folder.glob(pattern)) for pattern in weights)


def _checkpoints_in(folder: Path) -> list[tuple[str, str]]:
    """Trainer writes a checkpoint under a name that begins with tmp, until it is whole."""
    inner = sorted(path for path in folder.glob("[!.]*/") if not path.name.startswith("tmp"))
    return [
        (path.name, str(path))
        for path in inner
        if step_in(path.name) is not None
        and any((path / name).is_file() for name in (CONFIG, ADAPTER_CONFIG))
    ]


def _in_order(given: str, named: Iterable[tuple[str, str]]) -> dict[int, str]:
    """`named` has each checkpoint's own name, and the model that it stands for."""
    steps: dict[int, str] = {}
    for name, model in sorted(named):
        if (step := step_in(name)) is None:
            raise InputError(
                f'"{name}", in {given}, does not say its step, as "step1000" and "checkpoint-1000" do. Leave it '
                "out, or give it as a model of its own."
            )
        if step in steps:
            raise InputError(
                f"{steps[step]} and {model} are both at step {step}. Keep one of them in {given}."
            )
        steps[step] = model
    return dict(sorted(steps.items()))
