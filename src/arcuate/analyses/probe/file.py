"""Trained structural probes, and their safetensors file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from arcuate.data.formats.files import check_file
from arcuate.errors import InputError
from arcuate.numerics.arrays import FloatArray

FILE_NAME = "probe.safetensors"
FORMAT, FORMAT_VERSION = "arcuate probe", "1"
ARRAYS = ("projections", "mean", "scale", "sample")


@dataclass(frozen=True, eq=False)
class Probe:
    """One model's probes, a layer each.

    Attributes
    ----------
    source : the model's Hugging Face name, folder or file
    chosen : the layer with the lowest training loss
    projections : array of shape (n_layers, rank, n_units)
    mean, scale : arrays of shape (n_layers, 1, n_units)
        What standardises the model's vectors before they are projected.
    sample : array of shape (n_layers, n_words, n_units)
        The model's vectors for a fixed sentence, by which other weights are told from the right ones.
    """

    name: str
    source: str
    layers: list[int]
    chosen: int
    projections: FloatArray = field(repr=False)
    mean: FloatArray = field(repr=False)
    scale: FloatArray = field(repr=False)
    sample: FloatArray = field(repr=False)


def write_probes(probes: Sequence[Probe], path: Path) -> None:
    described = [{key: value for key, value in vars(probe).items() if key not in ARRAYS} for probe in probes]
    arrays = {
        f"{number}.{name}": np.ascontiguousarray(getattr(probe, name), np.float32)
        for number, probe in enumerate(probes)
        for name in ARRAYS
    }
    metadata = {"format": FORMAT, "format_version": FORMAT_VERSION, "probes": json.dumps(described)}
    path.write_bytes(safetensors.numpy.save(arrays, metadata))


def read_probes(path: Path) -> list[Probe]:
    """From the file, or from the folder of results that holds it."""
    path = path / FILE_NAME if path.is_dir() else path
    check_file(path)
    refusal = InputError(
        f'{path} is damaged, or is not a probe. Give the {FILE_NAME} that "arcuate probe" wrote.'
    )
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            ours, version = metadata["format"] == FORMAT, metadata["format_version"]
            probes = [
                Probe(**facts, **{name: file.get_tensor(f"{number}.{name}") for name in ARRAYS})
                for number, facts in enumerate(
                    json.loads(metadata["probes"]) if version == FORMAT_VERSION else []
                )
            ]
            whole = all(map(_is_whole, probes))
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise refusal from None
    if ours and version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this arcuate reads {FORMAT_VERSION}. Upgrade it."
        )
    if not (ours and probes and whole):
        raise refusal
    return probes


def _is_whole(probe: Probe) -> bool:
    n_layers, _, n_units = probe.projections.shape
    shaped = probe.mean.shape == probe.scale.shape == (n_layers, 1, n_units) and len(probe.layers) == n_layers
    return shaped and probe.chosen in probe.layers and isinstance(probe.source, str)
