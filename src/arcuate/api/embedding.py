"""Text to vectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from arcuate.options import Options, Unused, options_of, picked, takes, unused_unless, without

if TYPE_CHECKING:
    import xarray as xr

    from arcuate.aliases import ModelLike, StimuliLike
    from arcuate.models.features import Extraction
    from arcuate.models.opening import Model, NamedModel

Layers = int | Literal["all"] | Sequence[int]
Pooling = Literal["mean", "cls", "last"]


@dataclass(frozen=True, kw_only=True)
class ModelOptions(Options):
    """How a model is run.

    Parameters
    ----------
    tokenizer
        A Hugging Face name or folder whose tokenizer to use, for a checkpoint that lacks its own.
    precision
        What the model computes in, whatever its checkpoint stores.
    device
        "cpu", "mps" on a Mac, "cuda", a card such as "cuda:1", or several for one large model: "cuda:0,1" or
        "cuda:all". "auto" takes CUDA where there is one.
    trust_remote_code
        Let a model run the Python code in its repository. Read that code first.
    """

    tokenizer: str | Path | None = None
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    device: str = "auto"
    trust_remote_code: bool = False

    def open(self, model: ModelLike | NamedModel) -> Model:
        from arcuate.models.opening import NamedModel, open_model

        running = picked(ModelOptions, vars(self))
        if isinstance(model, NamedModel):
            running["tokenizer"], model = self.tokenizer or model.tokenizer, model.given
        return open_model(model, **running)


@dataclass(frozen=True, kw_only=True)
class ContextOptions(Options):
    """What a model reads before each stimulus.

    Parameters
    ----------
    context
        How many preceding sentences of the passage the model reads first, or for words how many words; or "all".
        By default a sentence is read alone, and a word after all of its story so far.
    chat_template
        Give each text to a chat model as a user's message, in its tokenizer's template.
    """

    context: int | Literal["all"] | None = None
    chat_template: bool = False


@dataclass(frozen=True, kw_only=True)
class VectorOptions(ContextOptions):
    """Which vectors are taken from a model.

    Parameters
    ----------
    layers
        One layer, several, or "all". 0 is the embeddings and -1 is the last layer.
    pooling
        How tokens become one vector: their mean, the first (cls) or the last. Several take one pass. With a
        context, a chat template or a start token, the mean covers the stimulus's own tokens alone.
    start_token
        Have a causal model read its start token first, and keep all special tokens out of the mean. A causal
        model's first position is unlike any other, and otherwise dominates the mean.
    """

    layers: Layers = -1
    pooling: Pooling | Sequence[Pooling] = "mean"
    start_token: bool = False

    def plan(self, model: Model, stimuli: StimuliLike) -> Extraction:
        """Make every refusal, and give the function that takes these vectors from a model's weights."""
        from arcuate.models.features import plan_features

        options = without(picked(EmbedOptions, vars(self)), options_of(ModelOptions))
        return plan_features(model, stimuli, **options)


@dataclass(frozen=True, kw_only=True)
class AblationOptions(Options):
    """What is taken out of a model.

    Parameters
    ----------
    ablate
        Parts to replace by their mean over the stimuli's tokens: a head (L8.H3), a unit of an MLP (L8.U120),
        L8.attention or L8.mlp, with + between parts that go together. Layers count from 1, and heads and units
        from 0. A list, a * as in L8.H*, or "heads" tries each in turn beside the intact model, along `ablated`.
        A mapping of layer to vector replaces that direction of the layer's states.
    """

    ablate: str | Sequence[str] | Mapping[Any, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.ablate, Mapping):  # Plain lists can be recorded and hashed.
            plain = {
                str(key): parts.tolist() if hasattr(parts, "tolist") else parts
                for key, parts in self.ablate.items()
            }
            object.__setattr__(self, "ablate", plain)


@dataclass(frozen=True, kw_only=True)
class EmbedOptions(ModelOptions, AblationOptions, VectorOptions):
    """The options of `embed`.

    Parameters
    ----------
    level
        With "word", a row for each word: the mean of its pieces, without attached punctuation. Words are
        what lies between spaces, the characters of a sentence that has none, or a treebank's own.
    lookahead
        Let a masked model see the words that follow each word of running text, as the participants could not.
    punctuation
        Count the punctuation attached to a word of running text among its pieces. The vectors then mark the ends of
        sentences, which can raise a score for that reason alone.
    at
        The column that names each stimulus's critical word or region, by its text or by its position from 1. The
        vector is then that of its pieces. With several columns, a stimulus has a row for each, and the column
        `at` says which.
    site
        Where vectors are read: a layer's states; its attention's output; each head's, before the projection
        ("heads") or after it ("projected-heads", which add up to the attention's); or its MLP's activations.
    """

    level: Literal["sentence", "word"] = "sentence"
    lookahead: bool = False
    punctuation: bool = False
    at: str | Sequence[str] = ()
    site: Literal["states", "attention", "heads", "projected-heads", "mlp"] = "states"


@takes(EmbedOptions)
def embed(model: ModelLike, stimuli: StimuliLike, *, options: EmbedOptions) -> xr.DataArray:
    """A model's vector for each stimulus.

    Parameters
    ----------
    model
        A Hugging Face name, "name@revision", a model's or an adapter's folder, or (network, tokenizer) in memory.
        A folder of checkpoints, or "name@step0,step1000", gives the dimension `step`. Or a file of static word
        vectors (GloVe's or word2vec's text form, zipped or not), which are averaged over the words found,
        whatever the options below.
    stimuli
        A list of texts, a table from `read_stimuli` or `read_words`, or a treebank's sentences.

    Returns
    -------
    DataArray of float32, with dimensions ([step,] [ablated,] [layer,] [head,] [pooling,] stimulus, unit)
        A list of layers or poolings, or "all", adds its dimension. The stimuli's columns and `tokens` are
        coordinates on `stimulus`. Static vectors have no layer.
    """
    from arcuate.models.series import along_steps, steps_of

    if steps := steps_of(model):
        check_model(model, stimuli, **vars(options))
        return along_steps(
            str(model), {step: _embed(checkpoint, stimuli, options) for step, checkpoint in steps.items()}
        )
    return _embed(model, stimuli, options)


def _embed(model: ModelLike, stimuli: StimuliLike, options: EmbedOptions) -> xr.DataArray:
    opened = options.open(model)
    return options.plan(opened, stimuli)(opened)


@takes(EmbedOptions)
def check_model(model: ModelLike, stimuli: StimuliLike, *, options: EmbedOptions) -> None:
    """Make the refusals that `embed` would make with these options, without loading the model's weights."""
    from arcuate.models.series import steps_of

    for checkpoint in steps_of(model).values() or [model]:
        options.plan(options.open(checkpoint), stimuli)


def unused_without_transformer(device: str | None) -> Unused:
    """What static vectors and bare matrices have no use for. They do honour a request for the CPU."""
    reason = "applies to a transformer, and none is run. Name one with --model, or leave this out."
    reading = "context lookahead punctuation chat_template start_token tokenizer"
    running = "layers pooling site ablate precision trust_remote_code"
    unused = dict.fromkeys([*running.split(), *reading.split()], reason)
    return unused | unused_unless(device == "cpu", "device", reason)
