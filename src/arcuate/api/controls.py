"""Control features, for any analysis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from arcuate.api.unused import Unused, refuse_unused, unused_unless, without_unused
from arcuate.errors import InputError, check_choice

if TYPE_CHECKING:
    import xarray as xr

    from arcuate.analyses.representations import Representations

CHEAP = ("length", "position")
OF_A_MODEL = ("static", "untrained", "surprisal")


def control_names(controls: str | Sequence[str] | None) -> list[str]:
    names = [controls] if isinstance(controls, str) else list(controls or ())
    for name in names:
        check_choice("controls", name, [*CHEAP, *OF_A_MODEL, "all", "none"])
    return [name for name in (*CHEAP, *OF_A_MODEL) if name in names or "all" in names]


def _unused_by_controls(controls: str | Sequence[str]) -> Unused:
    names = control_names(controls)
    unused: Unused = {}
    for options, users in [
        ("model", OF_A_MODEL),
        ("context device", ("untrained", "surprisal")),
        ("layer pooling seed", ("untrained",)),
    ]:
        reason = f"is only for the control {' or '.join(users)}. Add that to controls, or leave this out."
        unused |= unused_unless(set(names) & set(users), options, reason)
    return unused


def control_features(
    stimuli: Any,
    controls: str | Sequence[str] = CHEAP,
    model: str | None = None,
    *,
    layer: int = -1,
    pooling: str = "mean",
    context: int | str = 0,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, xr.DataArray]:
    """Features that a good model should beat, by name. One that does not vary over these stimuli is left out.

    Parameters
    ----------
    stimuli
        A list of texts, or a table from `read_stimuli`.
    controls
        Any of "length" (in words and characters) and "position" (in the passage); and for a `model`, "static"
        (the mean of its input embeddings), "untrained" (its architecture with random weights) and "surprisal"
        (under GPT-2, unless the model is causal itself). Or "all".
    model
        A Hugging Face name or folder.
    layer, pooling, seed
        Of the untrained model.
    context
        As for `embed`: what the untrained model, and the one that gives surprisal, read first.
    device
        As for `embed`.
    """
    refuse_unused(control_features, locals(), _unused_by_controls(controls))
    import numpy as np
    import pandas as pd

    from arcuate.analyses import controls as cheap
    from arcuate.data.stimuli import as_stimuli

    names, found = control_names(controls), {}
    stimuli = (
        stimuli
        if isinstance(stimuli, pd.DataFrame) and stimuli.index.name == "stimulus"
        else as_stimuli(stimuli)
    )
    for name, compute in [("length", cheap.length), ("position", cheap.position)]:
        if name in names and (values := compute(stimuli)) is not None:
            found[name] = values
    if costly := [name for name in names if name in OF_A_MODEL]:
        if model is None or "text" not in stimuli:
            raise InputError(
                f'The control "{costly[0]}" is made from a transformer and the texts. Give --model and --stimuli.'
            )
        from arcuate.models.controls import surprisal_features, token_table_features, untrained_features

        makers = {
            "static": lambda: token_table_features(model, stimuli),
            "untrained": lambda: untrained_features(
                model, stimuli, layer=layer, pooling=pooling, context=context, seed=seed, device=device
            ),
            "surprisal": lambda: surprisal_features(model, stimuli, context=context, device=device),
        }
        found |= {name: makers[name]().values for name in costly}
    return {
        name: cheap.as_features(name, values, stimuli)
        for name, values in found.items()
        if np.ptp(values, axis=0).any()
    }


def controls_for(
    representations: Representations, controls: str | Sequence[str], *, seed: int, device: str
) -> dict[str, xr.DataArray]:
    """The controls of an analysis, marked as such. They follow its first transformer, at its deepest layer."""
    transformers = [
        array
        for array in representations.arrays.values()
        if "layer" in array.coords and "source" in array.attrs
    ]
    like: dict[str, Any] = {"seed": seed, "device": device}
    if transformers:
        first = transformers[0]
        pooling = str(first["pooling"].values.flat[0]) if "pooling" in first.coords else "mean"
        like |= {"model": first.attrs["source"], "layer": int(first["layer"].max()), "pooling": pooling}
        like["context"] = first.attrs.get("context", 0)
    like = without_unused(like, _unused_by_controls(controls))
    found = control_features(representations.stimuli, controls, **like)
    return {f"{name} (control)": array.assign_coords(control=True) for name, array in found.items()}
