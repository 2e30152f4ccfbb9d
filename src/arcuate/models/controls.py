"""Features that a trained model should have to beat, each made from that model.

In each, `running` has the options of `open_model`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from arcuate.data.columns import are_words
from arcuate.data.labelled import stimulus_coords
from arcuate.data.stimuli import as_stimuli
from arcuate.data.text.regions import find_regions, recorded_columns
from arcuate.errors import InputError
from arcuate.models.features import plan_features
from arcuate.models.opening import ModelLike, is_in_memory, open_model
from arcuate.models.prompting import start_id
from arcuate.models.static import StaticVectors
from arcuate.models.unknown import check_known

if TYPE_CHECKING:
    from arcuate.models.transformer import Transformer

SURPRISAL_MODEL = "openai-community/gpt2"


def untrained_features(
    model: ModelLike,
    stimuli: Any,
    *,
    layer: int | Sequence[int] = -1,
    pooling: str | Sequence[str] = "mean",
    context: int | str | None = None,
    start_token: bool = False,
    chat_template: bool = False,
    at: Sequence[str] = (),
    site: str = "states",
    lookahead: bool = False,
    punctuation: bool = False,
    seed: int = 0,
    **running: Any,
) -> xr.DataArray:
    """What `embed` gives for the same architecture and tokenizer with seeded random weights."""
    import torch

    from arcuate.models.inference import untouched_generators

    opened = _open_transformer(model, **running)
    plan = plan_features(
        opened,
        stimuli,
        layers=layer,
        pooling=pooling,
        context=context,
        start_token=start_token,
        chat_template=chat_template,
        at=at,
        site=site,
        lookahead=lookahead,
        punctuation=punctuation,
    )
    with untouched_generators(opened):
        torch.manual_seed(seed)
        untrained = opened.untrained()
    return plan(untrained).assign_coords(model=f"{opened.name}, untrained").assign_attrs(seed=seed)


def token_table_features(
    model: ModelLike, stimuli: Any, *, at: Sequence[str] = (), **running: Any
) -> xr.DataArray:
    """Static vectors from the model itself: the mean of its input embeddings, without special tokens."""
    running["device"] = "auto" if is_in_memory(model) else "cpu"
    opened, table = _open_transformer(model, **running), as_stimuli(stimuli)
    # A region is read as in mid-sentence, so that its pieces do not tell whether it came first.
    texts = [f" {words}" for words in find_regions(table, at).texts()] if at else list(table.text)
    pieces = opened.tokenizer(texts, add_special_tokens=False, verbose=False)["input_ids"]
    for name, ids in zip(table.index, pieces, strict=True):
        if not ids:
            raise InputError(f'The tokenizer of {opened.name} finds nothing to read in "{name}".')
    facts = check_known(opened, table, pieces, added=0)
    embeddings = opened.encoder.get_input_embeddings().weight.detach().float().cpu().numpy()
    vectors = np.stack([embeddings[ids].mean(0) for ids in pieces])
    return _labelled(vectors, table, f"{opened.name}, token table", opened).assign_attrs(facts)


def surprisal_features(
    model: ModelLike,
    stimuli: Any,
    *,
    context: int | str | None = None,
    chat_template: bool = False,
    **running: Any,
) -> xr.DataArray:
    """Each stimulus's surprisal and its mean per word, in nats: the model's own if it is causal, else GPT-2's.

    For a table of words, the surprisal of each word that was read, as `passages_in` lists them.
    """
    from arcuate.models.surprisal import plan_surprisal

    opened, table = open_model(model, **running), as_stimuli(stimuli)
    if isinstance(opened, StaticVectors) or not opened.causal:
        opened = _open_transformer(SURPRISAL_MODEL, device=running.get("device", "auto"))
        chat_template = False
    found = plan_surprisal(
        opened,
        table,
        start_token=start_id(opened) is not None,
        omitted_too=True,
        context=context,
        chat_template=chat_template,
    )()
    if are_words(table):
        return xr.DataArray(found.words[["surprisal"]].to_numpy(), dims=("word", "unit"))
    values = found.sentences[["surprisal", "mean_surprisal"]].to_numpy(np.float32)
    if np.isnan(values).any():
        raise InputError(
            f"{opened.name} has no start token, so a stimulus of one word has no surprisal. "
            'Leave out the control "surprisal".'
        )
    return _labelled(values, table, f"{opened.name}, surprisal", opened).assign_coords(unit=["sum", "mean"])


def recorded_options(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """How features say that their model was run. Trust in its code is never among that: a file could claim it."""
    options = {name: attrs[name] for name in ("context", "tokenizer", "precision", "site") if name in attrs}
    options |= {"at": tuple(columns)} if (columns := recorded_columns(attrs)) else {}
    return options | {name: True for name in ("start_token", "chat_template") if attrs.get(name)}


def _open_transformer(model: ModelLike, **running: Any) -> Transformer:
    opened = open_model(model, **running)
    if isinstance(opened, StaticVectors):
        raise InputError(f"{opened.name} holds static vectors, and this control needs a transformer.")
    return opened


def _labelled(values: np.ndarray, stimuli: pd.DataFrame, name: str, model: Transformer) -> xr.DataArray:
    coords = {"model": name, **stimulus_coords(stimuli)}
    return xr.DataArray(values, coords, ("stimulus", "unit"), attrs={"source": model.source})
