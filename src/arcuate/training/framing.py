"""Puts one text or a pair between the model's special tokens, within a length."""

from collections.abc import Sequence
from dataclasses import dataclass

from arcuate.errors import InputError
from arcuate.models.forward import Tokens
from arcuate.models.transformer import Transformer


@dataclass(frozen=True)
class Frame:
    """The special tokens around the texts: for BERT's pairs, [CLS] A [SEP] B [SEP]."""

    gaps: list[list[tuple[int, int]]]  # the id and type of each token before, between and after the texts
    text_types: list[int]
    room: int  # for the texts' own tokens

    def around(self, *texts: Sequence[int]) -> tuple[Tokens, list[int]]:
        """The model's input, and where each text starts in it."""
        tokens, starts = list(self.gaps[0]), []
        for text, kind, gap in zip(texts, self.text_types, self.gaps[1:], strict=True):
            starts.append(len(tokens))
            tokens += [(int(piece), kind) for piece in text] + gap
        return Tokens(*zip(*tokens, strict=True)), starts

    def fit(self, *lengths: int) -> list[int]:
        """How many tokens of each text to keep, taking from the longer first."""
        if len(lengths) == 1:
            return [min(lengths[0], self.room)]
        first = min(lengths[0], max(self.room // 2, self.room - lengths[1]))
        return [first, min(lengths[1], self.room - first)]


def frame_of(model: Transformer, n_texts: int, max_length: int) -> Frame:
    """Learn the frame from what the tokenizer does with a sample."""
    if not model.tokenizer.is_fast:
        raise InputError(f"Fine-tuning needs a tokenizer with character offsets, which {model.name} lacks.")
    sample = model.tokenizer(*["a"] * n_texts)
    has_types = getattr(model.config, "type_vocab_size", 0) > 1 and "token_type_ids" in sample
    types = sample["token_type_ids"] if has_types else [0] * len(sample["input_ids"])
    gaps: list[list[tuple[int, int]]] = [[]]
    text_types: list[int] = []
    for piece, kind, text in zip(sample["input_ids"], types, sample.sequence_ids(), strict=True):
        if text is None:
            gaps[-1].append((piece, kind))
        elif text == len(text_types):
            text_types.append(kind)
            gaps.append([])
    if n_texts == 2 and not gaps[1] and model.tokenizer.eos_token_id is not None:
        gaps[1].append((model.tokenizer.eos_token_id, 0))  # GPT-2 would run the two texts together.
    return Frame(gaps, text_types, min(max_length, model.window) - sum(map(len, gaps)))


def pieces_of(model: Transformer, texts: Sequence[str]) -> list[tuple[list[int], list[tuple[int, int]]]]:
    """Each text's token ids and their characters, with no special tokens, even where the text spells one."""
    encoded = model.tokenizer(
        list(texts),
        add_special_tokens=False,
        split_special_tokens=True,
        return_offsets_mapping=True,
        verbose=False,
    )
    return list(zip(encoded["input_ids"], encoded["offset_mapping"], strict=True))
