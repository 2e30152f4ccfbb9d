"""Text to vectors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from arcuate.options import Options, Unused, takes, unused_unless

if TYPE_CHECKING:
    import xarray as xr

    from arcuate.aliases import ModelLike, StimuliLike
    from arcuate.models.features import Extraction
    from arcuate.models.opening import Model

Layers = int | Literal["all"] | Sequence[int]
Pooling = Literal["mean", "cls", "last"]


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """How a model is run.

    Parameters
    ----------
    precision
        What the model computes in, whatever its checkpoint stores.
    device
        "cpu", "cuda" or a card such as "cuda:1". "auto" takes CUDA where there is one.
    trust_remote_code
        Let a model run the Python code in its repository. Read that code first.
    """

    precision: Literal["float32", "bfloat16"] = "float32"
    device: str = "auto"
    trust_remote_code: bool = False

    def open(self, model: ModelLike) -> Model:
        from arcuate.models.opening import open_model

        return open_model(
            model, precision=self.precision, device=self.device, trust_remote_code=self.trust_remote_code
        )


@dataclass(frozen=True, kw_only=True)
class ContextOptions(Options):
    """What a model reads before each stimulus.

    Parameters
    ----------
    context
        How many preceding sentences of the passage the model reads first, or for words how many words; or "all".
        By default a sentence is read alone, and a word after all of its story so far.
    """

    context: int | Literal["all"] | None = None


@dataclass(frozen=True, kw_only=True)
class VectorOptions(ContextOptions):
    """Which vectors are taken from a model.

    Parameters
    ----------
    layers
        One layer, several, or "all". 0 is the embeddings and -1 is the last layer.
    pooling
        How tokens become one vector: their mean, the first (cls) or the last. Several take one pass. After a
        context, the mean covers the stimulus's own tokens alone.
    """

    layers: Layers = -1
    pooling: Pooling | Sequence[Pooling] = "mean"


@dataclass(frozen=True, kw_only=True)
class EmbedOptions(ModelOptions, VectorOptions):
    """The options of `embed`.

    Parameters
    ----------
    level
        With "word", a row for each word: the mean of its pieces, without attached punctuation. Words are
        what lies between spaces, the characters of a sentence that has none, or a treebank's own.
    lookahead
        Let a masked model see the words that follow each word of running text, as the participants could not.
    """

    level: Literal["sentence", "word"] = "sentence"
    lookahead: bool = False


@takes(EmbedOptions)
def embed(model: ModelLike, stimuli: StimuliLike, *, options: EmbedOptions) -> xr.DataArray:
    """A model's vector for each stimulus.

    Parameters
    ----------
    model
        A Hugging Face name or folder, or a file of static word vectors (GloVe's or word2vec's text form,
        zipped or not). Static vectors are averaged over the words found, whatever the options below.
    stimuli
        A list of texts, a table from `read_stimuli` or `read_words`, or a treebank's sentences.

    Returns
    -------
    DataArray of float32, with dimensions ([layer,] [pooling,] stimulus, unit)
        A list of layers or poolings, or "all", adds its dimension. The stimuli's columns and `tokens` are
        coordinates on `stimulus`. Static vectors have no layer.
    """
    opened = options.open(model)
    return _extraction(opened, stimuli, options)(opened)


@takes(EmbedOptions)
def check_model(model: ModelLike, stimuli: StimuliLike, *, options: EmbedOptions) -> None:
    """Make the refusals that `embed` would make with these options, without loading the model's weights."""
    _extraction(options.open(model), stimuli, options)


def _extraction(model: Model, stimuli: StimuliLike, options: EmbedOptions) -> Extraction:
    from arcuate.models.features import plan_features

    return plan_features(
        model,
        stimuli,
        layers=options.layers,
        pooling=options.pooling,
        context=options.context,
        level=options.level,
        lookahead=options.lookahead,
    )


def unused_without_transformer(device: str | None) -> Unused:
    """What static vectors and bare matrices have no use for. They do honour a request for the CPU."""
    reason = "applies to a transformer, and none is run. Name one with --model, or leave this out."
    unused = dict.fromkeys(
        ["layers", "pooling", "context", "lookahead", "precision", "trust_remote_code"], reason
    )
    return unused | unused_unless(device == "cpu", "device", reason)
