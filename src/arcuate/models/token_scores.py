"""Each token's surprisal in nats: given those before it, or for a masked model given those around it.

Each function gives, for each sequence, an array of shape (n_variants, n_tokens), with a row for each ablation.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from arcuate.errors import InputError
from arcuate.models.ablations import NO_ABLATION, Ablations
from arcuate.models.forward import Batch, Tokens
from arcuate.models.inference import Members, in_batches
from arcuate.models.intervening import for_each_variant
from arcuate.models.logits import states_and_head
from arcuate.models.transformer import Transformer

#: Logits are made for this many tokens at a time, since a vocabulary is wide.
LOGIT_ROWS = 512
#: How byte-level and SentencePiece vocabularies spell a space, a line break and a tab.
SPACES = ("Ġ", "Ċ", "ĉ", "▁", " ", "\n", "\t", "<0x0A>")

Ids = tuple[int, ...]
TokenScores = list[NDArray[np.float64]]


def token_surprisals(
    model: Transformer,
    sequences: Sequence[Ids],
    ablations: Ablations = NO_ABLATION,
    boundaries: NDArray[np.bool_] | None = None,
) -> TokenScores:
    """A first token has none: NaN. With the `word_boundaries`, a space counts towards the word that it ends."""
    results = [np.full((len(ablations.variants), len(ids)), np.nan) for ids in sequences]
    scorable = [index for index, ids in enumerate(sequences) if len(ids) > 1]
    # Nothing is predicted from a last token, other than the end of its word.
    read = [Tokens(sequences[index][: -1 if boundaries is None else None]) for index in scorable]

    def score(batch: Batch, members: Members) -> torch.Tensor:
        rows = np.concatenate([member_rows for _, member_rows in members])
        following = [
            (*sequences[scorable[member]][1:], 0)[: len(member_rows)] for member, member_rows in members
        ]
        return _surprisals_at(model, batch, rows, np.concatenate(following), boundaries)

    work = for_each_variant(model, ablations, list(map(Tokens, sequences)), score)
    for members, values in in_batches(model, read, work):
        ends = np.cumsum([len(member_rows) for _, member_rows in members])
        for (member, _), of_member in zip(members, np.split(values, ends[:-1], axis=2), strict=True):
            ids, result = sequences[scorable[member]], results[scorable[member]]
            result[:, 1:] = of_member[:, 0, : len(ids) - 1]
            if boundaries is not None:
                of_the_space = of_member[:, 1] * np.append(boundaries[list(ids[1:])], True)
                result += of_the_space
                result[:, 1:] -= of_the_space[:, :-1]
    return results


def word_boundaries(model: Transformer) -> NDArray[np.bool_]:
    """The tokens which show that the word before them has ended: those that begin with a space, and the end."""
    tokenizer, marks = model.tokenizer, np.zeros(model.n_tokens, dtype=bool)
    vocabulary = {token: number for token, number in tokenizer.get_vocab().items() if number < len(marks)}
    marks[[number for token, number in vocabulary.items() if token.startswith(SPACES)]] = True
    if marks.mean() < 0.01:
        raise InputError(
            f"The tokens of {model.name} do not begin with the space before their word, so there is nothing for "
            "--word-boundary to correct. Leave it out."
        )
    if tokenizer.eos_token in vocabulary:
        marks[vocabulary[tokenizer.eos_token]] = True
    return marks


def masked_surprisals(
    model: Transformer,
    sequences: Sequence[Ids],
    masked: Sequence[Sequence[tuple[int, int]]],
    ablations: Ablations = NO_ABLATION,
) -> TokenScores:
    """Each (start, stop) range is masked in turn, and its first token is scored. Other tokens have NaN."""
    results = [np.full((len(ablations.variants), len(ids)), np.nan) for ids in sequences]
    mask, places, read = model.tokenizer.mask_token_id, [], []
    for index, (ids, ranges) in enumerate(zip(sequences, masked, strict=True)):
        places += [(index, start) for start, _ in ranges]
        read += [Tokens((*ids[:start], *[mask] * (stop - start), *ids[stop:])) for start, stop in ranges]

    def score(batch: Batch, members: Members) -> torch.Tensor:
        rows = np.array([member_rows[places[member][1]] for member, member_rows in members])
        targets = np.array(
            [sequences[index][start] for index, start in (places[member] for member, _ in members)]
        )
        return _surprisals_at(model, batch, rows, targets)[0]

    work = for_each_variant(model, ablations, list(map(Tokens, sequences)), score)
    for members, values in in_batches(model, read, work):
        for (member, _), surprisal in zip(members, values.T, strict=True):
            index, start = places[member]
            results[index][:, start] = surprisal
    return results


def _surprisals_at(
    model: Transformer,
    batch: Batch,
    rows: NDArray[np.int64],
    targets: NDArray[np.int64],
    boundaries: NDArray[np.bool_] | None = None,
) -> torch.Tensor:
    """Shape (2, n_rows): the surprisal of each target, and that of there being any of the `boundaries`, or 0."""
    distinct, row_of = np.unique(rows, return_inverse=True)
    states, head = states_and_head(model, batch, distinct)
    values = torch.zeros(2, len(rows), device=model.device)
    for first in range(0, len(distinct), LOGIT_ROWS):
        log_probabilities = head(states[first : first + LOGIT_ROWS]).float().log_softmax(1)
        chosen = np.flatnonzero((row_of >= first) & (row_of < first + LOGIT_ROWS))
        values[0, chosen] = -log_probabilities[row_of[chosen] - first, targets[chosen]]
        if boundaries is not None:
            ending = log_probabilities[:, np.flatnonzero(boundaries)].logsumexp(1)
            values[1, chosen] = -ending[row_of[chosen] - first]
    return values
