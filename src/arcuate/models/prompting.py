"""What a model reads around each text: its start token, or its chat template."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

import pandas as pd

from arcuate.data.columns import are_words
from arcuate.errors import InputError

if TYPE_CHECKING:
    from arcuate.models.transformer import Transformer

#: Some templates tell the model today's date, with which its vectors would change from day to day.
TEMPLATE_DATE = date(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_TURN_MARKS = ("<|im_start|>", "<|im_end|>", "<|eot_id|>", "<|end|>", "<end_of_turn>")
_DOCUMENT_SEPARATORS = ("<|endoftext|>", "<|end_of_text|>")
_TEXT = "arcuate0stimulus"


def start_id(model: Transformer) -> int | None:
    """What came before a text in training, if the model has an embedding for it.

    That is whatever the tokenizer itself puts first, and otherwise its start token, end token or [CLS]. Where
    chat has taken those to mark its turns, it is the token that parted the documents.
    """
    tokenizer = model.tokenizer
    named = [tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.cls_token_id]
    tokens = [token for token in tokenizer("a")["input_ids"][:1] if token in named]
    if tokenizer.chat_template and (tokenizer.bos_token or tokenizer.eos_token) in _TURN_MARKS:
        tokens += map(tokenizer.get_added_vocab().get, _DOCUMENT_SEPARATORS)
    known = (token for token in (*tokens, *named) if token is not None and token < model.n_tokens)
    return next(map(int, known), None)


def with_start_token(model: Transformer) -> Transformer:
    """The model, reading its start token first. An encoder has its tokenizer's, and a template its own."""
    if not model.causal or model.template is not None:
        return model
    if (token := start_id(model)) is None:
        raise InputError(f"{model.name} has no start token with an embedding. Leave out --start-token.")
    return replace(model, start=token)


def with_chat_template(model: Transformer, stimuli: pd.DataFrame) -> Transformer:
    """The model, reading each text as a user's message that it is about to answer."""
    from arcuate.models.hub import reading

    if are_words(stimuli):
        raise InputError(
            "--chat-template makes a message of each stimulus, and a table of words is read as running text. "
            "Leave it out."
        )
    if not model.tokenizer.chat_template:
        raise InputError(
            f"The tokenizer of {model.name} has no chat template. Leave out --chat-template, or choose a model "
            "that was tuned for chat."
        )
    with reading(model.name, "chat template"):
        prompt = model.tokenizer.apply_chat_template(
            [{"role": "user", "content": _TEXT}],
            tokenize=False,
            add_generation_prompt=True,
            chat_template=_TODAY.sub(_fixed_date, model.tokenizer.get_chat_template()),
        )
    if prompt.count(_TEXT) != 1:
        raise InputError(
            f"The chat template of {model.name} does not hold the message once, as it was written. Leave out "
            "--chat-template."
        )
    before, _, after = prompt.partition(_TEXT)
    return replace(model, template=(before, after))


def _fixed_date(call: re.Match[str]) -> str:
    return repr(TEMPLATE_DATE.strftime(call[2]))
