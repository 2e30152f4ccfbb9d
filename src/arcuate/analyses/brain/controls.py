"""Control features, for any analysis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from arcuate.errors import InputError, check_choice
from arcuate.options import Unused, as_names, refuse_unused, unused_unless, without

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from arcuate.aliases import ModelLike, StimuliLike
    from arcuate.analyses.brain.options import BrainOptions
    from arcuate.analyses.inputs import Inputs

CHEAP = ("length", "position")
OF_A_MODEL = ("static", "untrained", "surprisal")
BUILT_IN = ("word_rate", *CHEAP, "frequency", *OF_A_MODEL)


def usual_controls(*, resampled: bool) -> list[str]:
    return ["word_rate", "length"] if resampled else list(CHEAP)


def control_names(controls: str | Sequence[str] | None, language: str | None = None) -> list[str]:
    """The built-in controls among `controls`, in their usual order, and then the others, which must be columns."""
    names = as_names(controls)
    everything = [name for name in BUILT_IN[1:] if language or name != "frequency"] if "all" in names else []
    built_in = [name for name in BUILT_IN if name in (*names, *everything)]
    return built_in + [name for name in names if name not in (*BUILT_IN, "all", "none")]


def check_controls(inputs: Inputs, options: BrainOptions) -> None:
    """Make the refusals that need no model."""
    from arcuate.analyses.brain.beyond import read_beyond

    for name in read_beyond(options.bases, list(inputs.outlines)).controls:
        _column_named(inputs.stimuli, name, "beyond", ["controls", *inputs.outlines, *BUILT_IN])
    if "word_rate" in options.wanted_controls(inputs) and not options.resamples(inputs):
        raise InputError('The control "word_rate" is for continuous recordings with delays. Leave it out.')
    _from_table(inputs.stimuli, options.wanted_controls(inputs), options.language, 0)
    if not options.followed_models(inputs):
        make_controls(inputs, options)


def _column_named(stimuli: pd.DataFrame, name: str, option: str, others: Sequence[str]) -> str | None:
    """The column of this name. Without one, the name must be among `others`."""
    from arcuate.data.columns import find_column

    numeric = stimuli.select_dtypes(["number", "bool"])
    if (column := find_column(numeric if name in others else stimuli, name)) is None:
        check_choice(option, name, as_names([*others, *numeric]))
    return column


def _from_table(
    stimuli: pd.DataFrame, controls: str | Sequence[str], language: str | None, spillover: int
) -> dict[str, dict[str, Any]]:
    """For each control that needs no model, its blocks of values by where they come from.

    A column with a built-in control's name stands in for it, or joins it where that is made from the table too.
    """
    import numpy as np

    from arcuate.analyses.brain import text_controls as make
    from arcuate.analyses.brain import word_controls
    from arcuate.data.columns import are_words

    names, found = control_names(controls, language), {}
    makers: dict[str, Callable[[], Any]] = {
        "length": lambda: make.length(stimuli),
        "position": lambda: make.position(stimuli),
        "frequency": lambda: make.frequency(stimuli, language or ""),
    }
    if are_words(stimuli):
        makers = {
            "word_rate": lambda: np.ones((len(stimuli), 1)),
            "length": lambda: word_controls.length(stimuli, spillover),
            "position": lambda: word_controls.position(stimuli),
            "frequency": lambda: word_controls.frequency(stimuli, language or "", spillover),
        }
    if language and "frequency" not in names:
        raise InputError(
            "--language is only for the control frequency. Add that to --controls, or leave this out."
        )
    for name in names:
        blocks: dict[str, Any] = {}
        if name in makers and name != "frequency" and (values := makers[name]()) is not None:
            blocks["counts"] = values
        if name == "frequency" and language:
            blocks[f'wordfreq\'s list for "{language}"'] = makers[name]()
        column = _column_named(stimuli, name, "controls", [*BUILT_IN, "all", "none"])
        # The default controls must refuse nothing, so they only take a column that is whole and varies.
        optional = (
            column and name in CHEAP and (stimuli[column].isna().any() or stimuli[column].nunique() < 2)
        )
        # A word's own position is among the counts already.
        optional = optional or (column == "position" and are_words(stimuli))
        if column and not optional and name in as_names(controls):
            blocks[f'the column "{column}"'] = make.column_values(stimuli, column)
        if name == "frequency" and not blocks:
            raise InputError(
                'The control "frequency" needs the texts\' language. Give it, as in --language=en.'
            )
        if blocks:
            found[name] = blocks
    return found


def _unused_by_controls(controls: str | Sequence[str]) -> Unused:
    names = control_names(controls)
    unused: Unused = {}
    for options, users in [
        ("model tokenizer precision trust_remote_code", OF_A_MODEL),
        ("context chat_template device", ("untrained", "surprisal")),
        ("at", ("static", "untrained")),
        ("layer pooling site start_token seed", ("untrained",)),
    ]:
        reason = f"is only for the control {' or '.join(users)}. Add that to controls, or leave this out."
        unused |= unused_unless(set(names) & set(users), options, reason)
    return unused


def control_features(
    stimuli: StimuliLike,
    controls: str | Sequence[str] = CHEAP,
    model: ModelLike | None = None,
    *,
    language: str | None = None,
    layer: int = -1,
    pooling: str = "mean",
    context: int | str | None = None,
    spillover: int = 2,
    chat_template: bool = False,
    start_token: bool = False,
    at: str | Sequence[str] = (),
    site: str = "states",
    seed: int = 0,
    tokenizer: str | None = None,
    precision: str = "float32",
    device: str = "auto",
    trust_remote_code: bool = False,
) -> dict[str, xr.DataArray]:
    """Features that a good model should beat, by name. One that does not vary over these stimuli is left out.

    Parameters
    ----------
    stimuli
        A list of texts, or a table from `read_stimuli`.
    controls
        Any of "length" (in words and characters, and their logarithms), "position" (in the passage),
        "frequency" (of the words, in a `language`) and the numeric columns of the stimuli; and for a `model`,
        "static" (the mean of its input embeddings), "untrained" (its architecture with random weights) and
        "surprisal" (under GPT-2, unless the model is causal itself). Or "all", for all but the columns.
    model
        One transformer, in any form that `embed` takes.
    language
        The texts' language, such as "en", for frequency.
    layer, pooling, site, start_token, seed
        Of the untrained model. A layer's heads lie side by side.
    at
        As for `embed`: the region of the static vectors and of the untrained model.
    context, chat_template
        As for `embed`: what the untrained model, and the one that gives surprisal, read first.
    spillover
        For a table of words, how many words before each add their length, frequency and surprisal.
    tokenizer, precision, device, trust_remote_code
        As for `embed`.
    """
    running: dict[str, Any] = {
        "tokenizer": tokenizer,
        "precision": precision,
        "device": device,
        "trust_remote_code": trust_remote_code,
    }
    reading: dict[str, Any] = running | {"context": context, "chat_template": chat_template}
    untrained: dict[str, Any] = dict(
        reading, layer=layer, pooling=pooling, start_token=start_token, seed=seed, at=at, site=site
    )
    given = untrained | {"model": model}
    refuse_unused(control_features, given, _unused_by_controls(controls))
    import numpy as np
    import pandas as pd

    from arcuate.analyses.brain import text_controls as cheap
    from arcuate.analyses.brain.word_controls import with_spillover
    from arcuate.data.columns import are_words
    from arcuate.data.stimuli import as_stimuli

    stimuli = (
        stimuli
        if isinstance(stimuli, pd.DataFrame) and stimuli.index.name == "stimulus"
        else as_stimuli(stimuli)
    )
    tabled = _from_table(stimuli, controls, language, spillover)
    names = control_names(controls, language)
    found = {name: np.hstack(list(blocks.values())) for name, blocks in tabled.items()}
    if costly := [name for name in names if name in OF_A_MODEL and name not in tabled]:
        if model is None or "text" not in stimuli:
            raise InputError(
                f'The control "{costly[0]}" is made from a transformer and the texts. Give --model and --stimuli.'
            )
        from arcuate.models.controls import surprisal_features, token_table_features, untrained_features

        makers = {
            "static": lambda: token_table_features(model, stimuli, at=at, **running),
            "untrained": lambda: untrained_features(model, stimuli, **untrained),
            "surprisal": lambda: surprisal_features(model, stimuli, **reading),
        }
        found |= {name: _side_by_side(makers[name]().values) for name in costly}
        if "surprisal" in costly and are_words(stimuli):
            found["surprisal"] = with_spillover(found["surprisal"], stimuli, spillover)
    origins = {name: " and ".join(blocks) for name, blocks in tabled.items() if list(blocks) != ["counts"]}
    return {
        name: cheap.as_features(name, found[name], stimuli).assign_attrs(origin=origins.get(name, ""))
        for name in names
        if name in found and (name == "word_rate" or np.ptp(found[name], axis=0).any())
    }


def _side_by_side(vectors: Any) -> Any:
    """From ([n_heads,] n_stimuli, n_units) to a matrix."""
    return vectors.swapaxes(0, -2).reshape(vectors.shape[-2], -1)


def make_controls(inputs: Inputs, options: BrainOptions) -> dict[str, xr.DataArray]:
    """The controls of an analysis, marked as such. They follow its first transformer, at its deepest layer."""
    from arcuate.analyses.representations import control_label
    from arcuate.models.controls import recorded_options

    controls = options.wanted_controls(inputs)
    like: dict[str, Any] = {"seed": options.seed, "device": getattr(options, "device", "auto")}
    for name, first in inputs.load(options.followed_models(inputs)).items():
        pooling = str(first["pooling"].values.flat[0]) if "pooling" in first.coords else "mean"
        like |= {"model": first.attrs["source"], "layer": int(first["layer"].max()), "pooling": pooling}
        like |= recorded_options(first.attrs)
        like["trust_remote_code"] = options.trust_remote_code or name in inputs.trusted
    like = without(like, _unused_by_controls(controls))
    spillover = 0 if options.resamples(inputs) else options.spillover
    found = control_features(inputs.stimuli, controls, language=options.language, spillover=spillover, **like)
    return {control_label(name): array.assign_coords(control=True) for name, array in found.items()}
