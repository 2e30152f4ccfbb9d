"""How unexpected each word, region and sentence is to a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
import transformers
from numpy.typing import ArrayLike, NDArray

from arcuate.data.columns import BEFORE, are_words
from arcuate.data.stories.running import PLACE
from arcuate.data.text.regions import find_regions, is_inside_word, part_spans
from arcuate.data.text.words import Span
from arcuate.errors import InputError
from arcuate.models.ablations import Ablations, plan_ablations
from arcuate.models.context import Reading, context_for, read_in_context, with_note
from arcuate.models.inference import untouched_generators
from arcuate.models.opening import Model
from arcuate.models.prompting import start_id, with_chat_template
from arcuate.models.static import StaticVectors
from arcuate.models.stories import Window, read_words_in_context
from arcuate.models.token_scores import Ids, TokenScores, masked_surprisals, token_surprisals, word_boundaries
from arcuate.models.transformer import Transformer
from arcuate.models.weights import language_class
from arcuate.models.word_rows import Words, split_words, table_of

#: A variant's words, sentences and regions.
_SurprisalTables = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]


@dataclass(frozen=True)
class Surprisals:
    """In nats. NaN where a word's first piece has nothing before it, or a word has no piece of its own.

    After a sweep, the tables begin with the column `ablated`. `facts` include those of `read_in_context`.
    """

    words: pd.DataFrame
    sentences: pd.DataFrame
    regions: pd.DataFrame
    start_token: str | None
    facts: dict[str, Any]


class _Stimulus(NamedTuple):
    """What is read for a stimulus. `places` are those of its own tokens, and `offsets` their characters."""

    ids: Ids
    places: NDArray[np.intp]
    offsets: NDArray[np.int64]


def plan_surprisal(
    model: Model,
    stimuli: Any,
    *,
    start_token: bool = True,
    omitted_too: bool = False,
    context: int | str | None = None,
    chat_template: bool = False,
    at: str | None = None,
    ablate: Any = None,
    word_boundary: bool = False,
    untrained_seed: int | None = None,
) -> Callable[[], Surprisals]:
    """Make every refusal, without the weights, and return the function that measures.

    With `omitted_too`, the result has all the words of a table's passages, as `passages_in` lists them. With an
    `untrained_seed`, the weights are random.
    """
    table = table_of(stimuli)
    context = context_for(table, context)
    model = _checked(model, table, start_token=start_token, word_boundary=word_boundary)
    model = with_chat_template(model, table) if chat_template else model
    start = _start(model) if model.causal and start_token and not chat_template else ()
    ablations = plan_ablations(model, ablate, model.n_layers)
    critical = find_regions(table, at, may_be_empty=True) if at else None
    score = partial(
        token_surprisals, ablations=ablations, boundaries=word_boundaries(model) if word_boundary else None
    )
    if are_words(table):
        windows, rows, facts = read_words_in_context(model, table, context, start, omitted_too=omitted_too)
        sequences = [window.ids for window in windows]
        tabulate = partial(_tables_of_words, table, windows, rows, omitted_too)
    else:
        split = split_words(stimuli)
        if word_boundary and any(split.unspaced):
            raise InputError("--word-boundary is for texts with spaces between their words. Leave it out.")
        readings, facts = read_in_context(model, split.stimuli, context, offsets=True)
        texts = [_text_of(reading, model, start) for reading in readings]
        regions = part_spans(table) | ({critical.columns[0]: critical.spans} if critical else {})
        facts = with_note(facts, split.note) | (critical.facts() if critical else {})
        sequences, tabulate = [text.ids for text in texts], partial(_tables, split, texts, regions)
        if not model.causal:
            masked = list(map(_masked_ranges, texts, table.text))
            score = partial(masked_surprisals, masked=masked, ablations=ablations)
    facts |= {"context": context} | ablations.facts() | ({} if model.causal else {"masked": True})
    facts |= {"is_sweep": True} if ablations.is_sweep else {}
    name = model.tokenizer.convert_ids_to_tokens(start[0]) if start else None

    def measure() -> Surprisals:
        variants = tabulate(score(_with_head(model, untrained_seed), sequences))
        words, sentences, parts = (_stacked(tables, ablations) for tables in zip(*variants, strict=True))
        return Surprisals(words, sentences, parts, name, facts)

    return measure


def _checked(model: Model, table: pd.DataFrame, *, start_token: bool, word_boundary: bool) -> Transformer:
    if isinstance(model, StaticVectors) or not (model.causal or _fills_masks(model)):
        raise InputError(
            f"{model.name} predicts neither the next word nor a masked one, so it gives no surprisal. "
            "Choose a causal model, such as openai-community/gpt2, or a masked one."
        )
    if not model.causal and are_words(table):
        raise InputError(
            f"{model.name} does not predict each word from those before it, as the participants had to. For "
            "running text, choose a causal model, such as openai-community/gpt2."
        )
    if not model.causal and (word_boundary or not start_token):
        raise InputError(
            f"{'--word-boundary' if word_boundary else '--no-start-token'} is for causal models, and "
            f"{model.name} is a masked one. Leave it out."
        )
    return model


def _fills_masks(model: Transformer) -> bool:
    has_head = type(model.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    return has_head and not model.is_half_of_a_pair and model.tokenizer.mask_token_id is not None


def _with_head(model: Transformer, untrained_seed: int | None) -> Transformer:
    head = language_class(model.config) if model.causal else transformers.AutoModelForMaskedLM
    if untrained_seed is not None:
        with untouched_generators(model):
            torch.manual_seed(untrained_seed)
            return model.untrained(head)
    if model.network is None or model.network.get_output_embeddings() is None:
        return model.loaded(head)
    return model


def _stacked(tables: Sequence[pd.DataFrame], ablations: Ablations) -> pd.DataFrame:
    if not ablations.is_sweep:
        return tables[0]
    renamed = [table.rename(columns={"ablated": "stimulus_ablated"}) for table in tables]
    stacked = pd.concat(renamed, keys=list(ablations.variants), names=["ablated"])
    return stacked.reset_index("ablated").reset_index(drop=True)


def _sums(values: NDArray[np.float64], ranges: ArrayLike, empty: float) -> NDArray[np.float64]:
    """From (n_variants, n_tokens) to (n_variants, n_ranges), for (start, stop) ranges of tokens."""
    ranges = np.reshape(ranges, (-1, 2))
    sums = np.add.reduceat(np.pad(values, ((0, 0), (0, 1))), ranges.ravel(), axis=1)[:, ::2]
    return np.where(ranges[:, 1] > ranges[:, 0], sums, empty)


def _tables_of_words(
    table: pd.DataFrame,
    windows: list[Window],
    rows: NDArray[np.int64],
    omitted_too: bool,
    scored: TokenScores,
) -> list[_SurprisalTables]:
    """Running text's words, with all their columns; and the sums over its sentences, or else its stories."""
    values, pieces = np.full((len(scored[0]), len(rows)), np.nan), np.zeros(len(rows), dtype=int)
    for window, tokens in zip(windows, scored, strict=True):
        values[:, window.words] = _sums(tokens, window.pieces, np.nan)
        pieces[window.words] = window.pieces[:, 1] - window.pieces[:, 0]
    if omitted_too:
        return [(pd.DataFrame({"surprisal": values[0], "pieces": pieces}), pd.DataFrame(), pd.DataFrame())]
    in_table = np.flatnonzero(rows >= 0)[np.argsort(rows[rows >= 0])]
    table = table.rename(columns={name: f"stimulus_{name}" for name in ("word", "surprisal", "pieces")})

    def of_variant(surprisal: NDArray[np.float64]) -> _SurprisalTables:
        words = table.assign(surprisal=surprisal, pieces=pieces[in_table]).rename(columns={"text": "word"})
        parts = words.assign(
            text=table[BEFORE] + table.text, scored=words.surprisal.where(words.pieces > 0, 0)
        )
        sentences = parts.groupby(list(words.filter(["story", "sentence"])), sort=False).agg(
            text=("text", lambda forms: "".join(forms).strip()),
            surprisal=("surprisal", "sum"),
            mean_surprisal=("scored", "mean"),
            words=("text", "size"),
        )
        return words.drop(columns=[BEFORE, PLACE]).reset_index(), sentences.reset_index(), pd.DataFrame()

    return list(map(of_variant, values[:, in_table]))


def _tables(
    split: Words, texts: list[_Stimulus], spans: Mapping[str, list[Span]], scored: TokenScores
) -> list[_SurprisalTables]:
    """A word's or a region's surprisal is the sum over its pieces, and a sentence's over all that are scored."""
    values = np.concatenate(
        [tokens[:, text.places] for text, tokens in zip(texts, scored, strict=True)], axis=1
    )
    firsts, stimuli = np.cumsum([0, *(len(text.places) for text in texts)]), split.stimuli
    of_words = np.concatenate(list(map(np.add, map(_word_ranges, texts, split.spans), firsts)))
    words = split.rows()[["sentence", "position", "word"]].rename(columns={"sentence": "stimulus"})
    words, pieces = words.reset_index(drop=True), np.diff(of_words).ravel()
    by_word, counts = _sums(values, of_words, np.nan), np.array([len(forms) for forms in split.forms])
    # A word that lies within its neighbour's piece was scored there, and still counts as a word.
    means = (
        pd.DataFrame(np.where(pieces > 0, by_word, 0).T).groupby(np.arange(len(texts)).repeat(counts)).mean()
    )
    totals = pd.DataFrame(values.T).groupby(np.arange(len(texts)).repeat(np.diff(firsts))).sum(min_count=1)

    places = [(row, name, of_region[row]) for row in range(len(texts)) for name, of_region in spans.items()]
    ids, written = list(stimuli.index), list(stimuli.text)
    of_regions = [firsts[row] + _region_range(texts[row], written[row], span) for row, _, span in places]
    regions = pd.DataFrame(
        [(ids[row], name, written[row][slice(*span)]) for row, name, span in places],
        columns=["stimulus", "region", "text"],
    )
    by_region = _sums(values, of_regions, 0) if places else values[:, :0]
    return [
        (
            words.assign(surprisal=by_word[variant], pieces=pieces),
            stimuli.assign(
                surprisal=totals[variant].to_numpy(), mean_surprisal=means[variant].to_numpy(), words=counts
            ).reset_index(),
            regions.assign(surprisal=by_region[variant], pieces=[stop - start for start, stop in of_regions]),
        )
        for variant in range(len(values))
    ]


def _word_ranges(text: _Stimulus, spans: Sequence[Span]) -> NDArray[np.intp]:
    """A piece belongs to the word that it begins in, or that follows its space, so none counts twice."""
    cuts = [0, *np.searchsorted(text.offsets[:, 0], [stop for _, stop in spans[:-1]]), len(text.places)]
    return np.column_stack([cuts[:-1], cuts[1:]])


def _region_range(text: _Stimulus, written: str, span: Span) -> NDArray[np.intp]:
    """The pieces that overlap a region, with any that is only the space before it."""
    start, stop = span
    if start == stop:
        return np.zeros(2, dtype=np.intp)
    after_space = np.searchsorted(text.offsets[:, 0], len(written[:start].rstrip()))
    overlapping = np.searchsorted(text.offsets[:, 1], start, side="right")
    return np.array([min(after_space, overlapping), np.searchsorted(text.offsets[:, 0], stop)])


def _masked_ranges(text: _Stimulus, written: str) -> list[tuple[int, int]]:
    """Each piece with the later pieces of its word, which would give it away (Kauf and Ivanova 2023)."""
    starts, stops = text.offsets.T.tolist()
    ends = [int(text.places[-1]) + 1]
    for piece in range(len(starts) - 1, 0, -1):
        adjoins = starts[piece] == stops[piece - 1] and is_inside_word(written, starts[piece])
        ends.append(
            ends[-1] if adjoins or starts[piece] < stops[piece - 1] else int(text.places[piece - 1]) + 1
        )
    return list(zip(text.places.tolist(), ends[::-1], strict=True))


def _start(model: Transformer) -> Ids:
    if (token := start_id(model)) is None:
        named = model.tokenizer.bos_token or model.tokenizer.eos_token
        cause = (
            f"has no embedding for its tokenizer's start token, {named}" if named else "has no start token"
        )
        raise InputError(f"{model.name} {cause}. Pass --no-start-token, which leaves first words out.")
    return (token,)


def _text_of(reading: Reading, model: Transformer, start: Ids) -> _Stimulus:
    """A causal model reads `start` in place of the tokens that the tokenizer adds."""
    offsets = reading.tokenized.offsets
    # Added tokens are at (0, 0). A lone space's offsets may be empty too, but they lie further on.
    is_read = (offsets[:, 1] > 0) | (not model.causal)
    if model.template is not None:  # Its beginning is context.
        is_read[: is_read.argmax()] = True
    offsets = offsets[is_read] - reading.start
    places = np.flatnonzero(offsets[:, 1] > 0)
    return _Stimulus(
        (*start, *np.array(reading.tokenized.tokens.ids)[is_read].tolist()),
        places + len(start),
        offsets[places],
    )
