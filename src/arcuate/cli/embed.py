from pathlib import Path
from typing import Any

from arcuate.api import embedding as api
from arcuate.api.reading import read_stimuli, read_words
from arcuate.cli.options import with_options
from arcuate.results.saving import check_features_out, save


@with_options({"Stimuli": read_stimuli, "Words": read_words, "Embedding": api.embed})
def embed(
    *, model: str, out: Path, stimuli: str | None = None, words: str | None = None, **given: Any
) -> None:
    """Save a model's vectors for the stimuli.

    Parameters
    ----------
    stimuli
        A table with a text column, a text file with one stimulus a line, or the name of a built-in set.
    words
        Or running text, with a row for each word: a file, or a folder or pattern with one for each story.
    model
        A Hugging Face name, name@revision, a model's or an adapter's folder, or a file of static word vectors. A
        folder of checkpoints, or name@step0,step1000, gives the dimension step.
    out
        A NetCDF file (.nc) that --features reads, or a folder in which to write features.nc.
    """
    from arcuate.study.commands import run_embedding

    texts = {name: path for name, path in [("stimuli", stimuli), ("words", words)] if path is not None}
    check_features_out(out, *texts.values(), model)
    features = run_embedding(model, texts | given)
    labels = [
        f"{name} {features[name].values.tolist()}"
        for name in ("step", "ablated", "layer", "head", "pooling")
        if name in features.coords
    ]
    size = f"{features.sizes['stimulus']:,} vectors of {features.sizes['unit']:,} units"
    print(", ".join([f"{features['model'].item()}: {size}", *labels]) + ".", features.attrs.get("note", ""))
    print(f"Saved as {save(features, out)}")
