from pathlib import Path
from typing import Any

from arcuate.api import embedding as api
from arcuate.api.reading import read_stimuli
from arcuate.cli.options import with_options
from arcuate.results.saving import check_features_out, save


@with_options({"Stimuli": read_stimuli, "Embedding": api.embed})
def embed(*, stimuli: str, model: str, out: Path, **given: Any) -> None:
    """Save a model's vectors for the stimuli.

    Parameters
    ----------
    stimuli
        A table with a text column, a text file with one stimulus a line, or the name of a built-in set.
    model
        A Hugging Face name or folder, or a file of static word vectors.
    out
        A NetCDF file (.nc) that --features reads, or a folder in which to write features.nc.
    """
    from arcuate.study.commands import run_embedding

    check_features_out(out, stimuli, model)
    features = run_embedding(model, stimuli, given)
    labels = [
        f"{name} {features[name].values.tolist()}" for name in ("layer", "pooling") if name in features.coords
    ]
    size = f"{features.sizes['stimulus']:,} vectors of {features.sizes['unit']:,} units"
    print(", ".join([f"{features['model'].item()}: {size}", *labels]) + ".", features.attrs.get("note", ""))
    print(f"Saved as {save(features, out)}")
