"""Text to vectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from arcuate.api.defaults import with_defaults
from arcuate.api.unused import Unused, unused_unless

if TYPE_CHECKING:
    import xarray as xr

    from arcuate.models.features import Plan
    from arcuate.models.opening import Model, ModelLike


def embed(
    model: ModelLike,
    stimuli: Any,
    *,
    layers: int | Literal["all"] | Sequence[int] = -1,
    pooling: Literal["mean", "cls", "last"] | Sequence[Literal["mean", "cls", "last"]] = "mean",
    context: int | Literal["all"] = 0,
    level: Literal["sentence", "word"] = "sentence",
    precision: Literal["float32", "bfloat16"] = "float32",
    device: str = "auto",
    trust_remote_code: bool = False,
) -> xr.DataArray:
    """A model's vector for each stimulus.

    Parameters
    ----------
    model
        A Hugging Face name or folder, or a file of static word vectors (GloVe's or word2vec's text form,
        zipped or not). Static vectors are averaged over the words found, whatever the options below.
    stimuli
        A list of texts, a table from `read_stimuli`, or a treebank's sentences.
    layers
        One layer, several, or "all". 0 is the embeddings and -1 is the last layer.
    pooling
        How tokens become one vector: their mean, the first (cls) or the last. Several take one pass.
    context
        How many of the passage's preceding sentences the model reads first, or "all". The mean then covers
        the sentence's own tokens alone.
    level
        With "word", a row for each word: the mean of its pieces, without attached punctuation. Words are
        what lies between spaces, the characters of a sentence that has none, or a treebank's own.
    precision
        What the model computes in, whatever its checkpoint stores.
    device
        "cpu", "cuda" or a card such as "cuda:1". "auto" takes CUDA where there is one.
    trust_remote_code
        Let a model run the Python code in its repository. Read that code first.

    Returns
    -------
    DataArray of float32, with dimensions ([layer,] [pooling,] stimulus, unit)
        A list of layers or poolings, or "all", adds its dimension. The stimuli's columns and `tokens` are
        coordinates on `stimulus`. Static vectors have no layer.
    """
    opened, plan = _plan(
        model,
        stimuli,
        layers=layers,
        pooling=pooling,
        context=context,
        level=level,
        precision=precision,
        device=device,
        trust_remote_code=trust_remote_code,
    )
    return plan(opened)


def check_model(model: ModelLike, stimuli: Any, **options: Any) -> None:
    """Make the refusals that `embed` would make with these options, without loading the model's weights."""
    _plan(model, stimuli, **with_defaults(embed, options))


def _plan(
    model: ModelLike, stimuli: Any, *, precision: str, device: str, trust_remote_code: bool, **options: Any
) -> tuple[Model, Plan]:
    from arcuate.models.features import plan_features
    from arcuate.models.opening import open_model

    opened = open_model(model, precision=precision, device=device, trust_remote_code=trust_remote_code)
    return opened, plan_features(opened, stimuli, **options)


def unused_without_transformer(options: Mapping[str, Any]) -> Unused:
    """What static vectors and bare matrices have no use for. They do honour a request for the CPU."""
    names = "layers pooling context precision trust_remote_code"
    return unused_unless(
        False,
        names if options.get("device") == "cpu" else f"{names} device",
        "applies to a transformer, and none is run. Name one with --model, or leave this out.",
    )
