"""Stimuli to labelled features. Planning makes every refusal; only running the plan needs weights."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import mul
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from arcuate.data.columns import are_words
from arcuate.data.labelled import stimulus_coords
from arcuate.data.text.regions import Regions, find_regions
from arcuate.data.text.words import UNSPACED_RUN
from arcuate.errors import InputError, UnreadableError, check_choice, listed
from arcuate.memory import check_memory
from arcuate.models.ablations import Ablations, check_site, n_heads, plan_ablations
from arcuate.models.architectures import narrows_at_the_end
from arcuate.models.context import Reading, context_for, read_in_context, with_note
from arcuate.models.opening import Model, resolve_layers
from arcuate.models.prompting import start_id, with_chat_template, with_start_token
from arcuate.models.series import checkpoints_beside
from arcuate.models.static import StaticVectors, look_up
from arcuate.models.stories import read_words_in_context
from arcuate.models.word_rows import Words, split_words, table_of

if TYPE_CHECKING:
    from arcuate.models.forward import Tokens
    from arcuate.models.transformer import Transformer

POOLINGS = ("mean", "cls", "last")

#: Computes the features from the weights that the given model has now.
Extraction = Callable[[Any], xr.DataArray]


def plan_features(
    model: Model,
    stimuli: Any,
    *,
    layers: int | str | Sequence[int] = -1,
    pooling: str | Sequence[str] = "mean",
    context: int | str | None = None,
    level: str = "sentence",
    lookahead: bool = False,
    punctuation: bool = False,
    start_token: bool = False,
    chat_template: bool = False,
    at: str | Sequence[str] = (),
    site: str = "states",
    ablate: Any = None,
) -> Extraction:
    """Check and tokenize the stimuli once, for any number of passes. The options are those of `embed`."""
    table = table_of(stimuli)
    context = context_for(table, context)
    poolings = [pooling] if isinstance(pooling, str) else list(dict.fromkeys(pooling))
    for name in poolings or [""]:
        check_choice("pooling", name, POOLINGS)
    by_word = level == "word"
    if lookahead and not (are_words(table) and context == "all" and not getattr(model, "causal", True)):
        raise InputError(
            "--lookahead is for a masked model that reads a table of words with all their context. Leave it out."
        )
    if punctuation and not (are_words(table) and not isinstance(model, StaticVectors)):
        raise InputError("--punctuation is for a transformer that reads a table of words. Leave it out.")
    regions = find_regions(table, at) if at else None
    if regions and by_word:
        raise InputError(
            "--at takes one word or region of each stimulus, and --level=word all. Leave one out."
        )
    if regions and "cls" in poolings:
        raise InputError('A region is the mean of its pieces, or the last of them. It has no "cls" pooling.')
    if isinstance(model, StaticVectors):
        if site != "states" or ablate:
            raise InputError(f"{model.name} holds static vectors, with no parts for --site or --ablate.")
        if regions:
            features = _static_regions(model, regions)
        elif are_words(table):
            features = _static_words(model, table)
        else:
            features = _static_features(model, split_words(stimuli, cut_unspaced=False), by_word)
        return lambda _: features

    if by_word and poolings != ["mean"]:
        raise InputError('A word is the mean of its pieces, so level="word" takes no other pooling.')
    if "cls" in poolings and model.causal:
        raise InputError(
            f'{model.name} reads from left to right, so its first token has seen nothing and "cls" pooling '
            'says nothing about a sentence. Use "last" or "mean".'
        )
    numbers = layers_at(model, layers, site)
    ablations = plan_ablations(model, ablate, max(numbers))
    model = with_chat_template(model, table) if chat_template else model
    model = with_start_token(model) if start_token else model
    if regions:
        pooled = _pooled_regions(model, table, regions, poolings, context)
    elif are_words(table):
        pooled = _pooled_words(model, table, poolings, context, lookahead, punctuation)
    else:
        pooled = _pooled_sentences(model, stimuli, poolings, context, by_word, start_token)

    coords = {
        "model": model.name,
        "ablated": list(ablations.variants),
        "layer": numbers,
        "depth": ("layer", np.divide(numbers, model.n_layers)),
        "head": list(range(n_heads(model) if site.endswith("heads") else 1)),
        "pooling": poolings,
        **stimulus_coords(pooled.rows),
    }
    attrs = {"source": model.source, "precision": model.precision, "context": context, "level": level}
    attrs |= model.facts | with_note(pooled.facts, _model_notes(model, numbers))
    attrs |= ablations.facts() | ({} if site == "states" else {"site": site})
    if start_token:
        attrs["start_token"] = 1
    if model.template is not None:
        attrs |= {"chat_template": 1, "template": "{}".join(model.template)}
    single = {
        "layer": np.ndim(layers) == 0 and not isinstance(layers, str),
        "pooling": isinstance(pooling, str),
    }
    return partial(
        _run, pooled=pooled, site=site, ablations=ablations, coords=coords, attrs=attrs, single=single
    )


def layers_at(model: Model, layers: int | str | Sequence[int], site: str) -> list[int]:
    """As `resolve_layers`. What lies inside a block counts as the layer that the block gives."""
    numbers = resolve_layers(model, layers)
    if site == "states" or isinstance(model, StaticVectors):
        return numbers
    check_site(model, site, "--site")
    if isinstance(layers, str):
        return numbers[1:]
    if 0 in numbers:
        raise InputError(f'Layer 0 is the embeddings, which have no site "{site}". Choose --layers from 1.')
    return numbers


@dataclass(frozen=True)
class _Pooled:
    """What the model reads, and the ranges of tokens that become vectors: for each row, one for each pooling."""

    rows: pd.DataFrame
    sequences: list[Tokens]
    ranges: list[list[tuple[int, int]]]
    places: NDArray[np.int64]  # the rows that the ranges are of, in turn
    facts: dict[str, Any]


def _pooled_sentences(
    model: Transformer,
    stimuli: Any,
    poolings: list[str],
    context: int | str,
    by_word: bool,
    start_token: bool,
) -> _Pooled:
    words = split_words(stimuli) if by_word else None
    table = words.stimuli if words else table_of(stimuli)
    own_only = context != 0 or start_token or model.template is not None
    readings, facts = read_in_context(model, table, context, offsets=by_word or own_only)
    if words:
        facts = with_note(facts, words.note)
        shifted = zip(readings, words.bare_spans(), strict=True)
        ranges = [reading.tokenized.token_ranges(np.add(spans, reading.start)) for reading, spans in shifted]
        rows = words.rows().assign(tokens=[stop - start for of_text in ranges for start, stop in of_text])
    else:
        paired = zip(readings, table.text, strict=True)
        ranges = [
            [_pooled_range(model, reading, text, name, own_only) for name in poolings]
            for reading, text in paired
        ]
        rows = table.assign(tokens=[reading.own_tokens for reading in readings])
    return _Pooled(
        rows, [reading.tokenized.tokens for reading in readings], ranges, np.arange(len(rows)), facts
    )


def _pooled_regions(
    model: Transformer, stimuli: pd.DataFrame, regions: Regions, poolings: list[str], context: int | str
) -> _Pooled:
    # Where a stimulus has a row for each of several regions, it is still read once.
    is_first = regions.are_first()
    readings, facts = read_in_context(model, stimuli.iloc[regions.owners[is_first]], context, offsets=True)
    readings = [readings[number] for number in is_first.cumsum() - 1]
    paired = zip(readings, regions.bare_spans(), strict=True)
    spans = [reading.tokenized.token_ranges(np.add(span, reading.start))[0] for reading, span in paired]
    return _Pooled(
        regions.rows.assign(tokens=[reading.own_tokens for reading in readings]),
        [reading.tokenized.tokens for reading in readings],
        [[(first if name == "mean" else stop - 1, stop) for name in poolings] for first, stop in spans],
        np.arange(len(spans)),
        facts | regions.facts(),
    )


def _pooled_words(
    model: Transformer,
    words: pd.DataFrame,
    poolings: list[str],
    context: int | str,
    lookahead: bool,
    punctuation: bool,
) -> _Pooled:
    from arcuate.models.forward import Tokens

    if "cls" in poolings:
        raise InputError('A word is the mean of its pieces, or the last of them. It has no "cls" pooling.')
    start = tuple(token for token in [start_id(model)] if token is not None) if model.causal else None
    windows, rows, facts = read_words_in_context(model, words, context, start, lookahead=lookahead)
    spans = [
        (window.whole if punctuation else window.bare)[rows[window.words] >= 0].tolist() for window in windows
    ]
    places = rows[np.concatenate([window.words for window in windows])]
    places, counts = (
        places[places >= 0],
        np.array([stop - first for in_window in spans for first, stop in in_window]),
    )
    return _Pooled(
        words.assign(tokens=counts[np.argsort(places)]),
        [Tokens(window.ids) for window, in_window in zip(windows, spans, strict=True) if in_window],
        [
            [(first if name == "mean" else stop - 1, stop) for first, stop in in_window for name in poolings]
            for in_window in filter(None, spans)
        ],
        places,
        facts
        | {"level": "word"}
        | {name: 1 for name, is_on in [("lookahead", lookahead), ("punctuation", punctuation)] if is_on},
    )


def _run(
    model: Transformer,
    *,
    pooled: _Pooled,
    site: str,
    ablations: Ablations,
    coords: dict[str, Any],
    attrs: dict[str, Any],
    single: dict[str, bool],
) -> xr.DataArray:
    from arcuate.models.pooling import pool_ranges

    n_poolings, bounds = len(coords["pooling"]), np.cumsum([0, *map(len, pooled.ranges)])
    values: NDArray[np.float32] | None = None
    for indices, vectors in pool_ranges(
        model, pooled.sequences, pooled.ranges, coords["layer"], site, ablations
    ):
        if values is None:
            n_variants, n_layers, heads, _, n_units = vectors.shape
            layer_bytes = 4 * int(bounds[-1]) * n_variants * heads * n_units
            way_out = "Ask for fewer --layers, select fewer stimuli with --where"
            check_memory("Keeping the vectors", partial(mul, layer_bytes), n_layers, "layers", way_out)
            values = np.empty(
                (*vectors.shape[:3], n_poolings, len(pooled.rows), vectors.shape[-1]), np.float32
            )
        row, pooling = np.divmod(np.concatenate([np.arange(*bounds[i : i + 2]) for i in indices]), n_poolings)
        values[:, :, :, pooling, pooled.places[row]] = vectors
    dims = ("ablated", "layer", "head", "pooling", "stimulus", "unit")
    features = xr.DataArray(values, coords, dims, attrs=attrs)
    if not site.endswith("heads"):
        features = features.isel(head=0, drop=True)
    if not ablations.is_sweep:
        features = features.isel(ablated=0, drop=not ablations.parts)
    return features.isel({dimension: 0 for dimension, is_single in single.items() if is_single})


def _pooled_range(
    model: Transformer, reading: Reading, text: str, pooling: str, own_only: bool
) -> tuple[int, int]:
    ids = reading.tokenized.tokens.ids
    if pooling == "mean" and own_only:
        return reading.tokenized.token_ranges([(reading.start, reading.start + len(text))])[0]
    # XLNet's comes last.
    if pooling == "last" or (pooling == "cls" and ids[0] != model.tokenizer.cls_token_id == ids[-1]):
        return len(ids) - 1, len(ids)
    return 0, 1 if pooling == "cls" else len(ids)


def _model_notes(model: Transformer, layers: list[int]) -> str:
    notes = [checkpoints_beside(model.source)]
    if narrows_at_the_end(model.config) and model.n_layers in layers and len(layers) > 1:
        notes.append(
            "Its last layer has fewer units than the others, which are repeated to make up the number."
        )
    return " ".join(filter(None, notes))


def _static_words(model: StaticVectors, words: pd.DataFrame) -> xr.DataArray:
    """A word without a vector takes the mean of the others, which says nothing once units are centred."""
    vectors = look_up(model, list(words.text))
    if not (known := ~np.isnan(vectors[:, 0])).any():
        raise InputError(f"{model.name} has no vector for any of the words. Use vectors of their language.")
    vectors[~known] = vectors[known].mean(axis=0)
    return _static_array(
        model, vectors, words.assign(tokens=1), list(words.text), known, "take the mean vector", "word"
    )


def _static_regions(model: StaticVectors, regions: Regions) -> xr.DataArray:
    alone = split_words(regions.rows.assign(text=regions.texts()), cut_unspaced=False)
    features = _static_features(model, alone, by_word=False)
    return features.assign_coords(stimulus_coords(regions.rows)).assign_attrs(regions.facts())


def _static_features(model: StaticVectors, split: Words, by_word: bool) -> xr.DataArray:
    stimuli, forms = split.stimuli, split.forms
    if not by_word:
        forms = [[form for form in of_text if any(map(str.isalnum, form))] for of_text in forms]
    words = [form for of_text in forms for form in of_text]
    owners = np.repeat(np.arange(len(forms)), [len(of_text) for of_text in forms])
    vectors = look_up(model, words)
    known = ~np.isnan(vectors[:, 0])
    for at in np.flatnonzero(~known & np.take(split.unspaced, owners)):
        if UNSPACED_RUN.search(words[at]):
            raise InputError(
                f'The stimulus "{stimuli.index[owners[at]]}" seems to be written without spaces, and {model.name} '
                f'has no vector for "{words[at][:60]}". Put spaces between its words, as the vectors divide them.'
            )
    if by_word:
        rows, fate = split.rows().assign(tokens=1), "have no vector (NaN)"
    else:
        rows, fate = stimuli.assign(tokens=[len(of_text) for of_text in forms]), "were left out of the means"
        counts = np.bincount(owners[known], minlength=len(rows))
        if len(unknown := rows[counts == 0]):
            raise UnreadableError(
                f"{model.name} has no vector for any word of {listed(unknown.index)} (the first is "
                f'"{unknown.text.iloc[0][:60]}"). Use vectors with more words, or leave out those stimuli.',
                unknown.index,
            )
        sums = np.add.reduceat(vectors[known], np.cumsum(counts) - counts, dtype=np.float64)
        vectors = (sums / counts[:, None]).astype(np.float32)
    return _static_array(model, vectors, rows, words, known, fate, "word" if by_word else "sentence")


def _static_array(
    model: StaticVectors,
    vectors: NDArray[Any],
    rows: pd.DataFrame,
    words: list[str],
    known: NDArray[np.bool_],
    fate: str,
    level: str,
) -> xr.DataArray:
    note = f"The vectors cover {known.sum():,} of the {len(words):,} words ({known.mean():.1%})."
    if not known.all():
        missed = pd.Series(words)[~known].value_counts().index
        note += f" The others {fate}: {listed(missed, most=5)}."
    attrs = {
        "source": str(model.path / (model.member or "")),
        "precision": "float32",
        "level": level,
        "coverage": float(known.mean()),
        "note": note,
    }
    coords = {"model": model.name, "pooling": "mean", **stimulus_coords(rows)}
    return xr.DataArray(vectors, coords, ("stimulus", "unit"), attrs=attrs)
