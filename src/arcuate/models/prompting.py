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
_TEXT = "arcuate0stimulus"


def start_id(model: Transformer) -> int | None:
    """The first that the model has an embedding for, of the tokenizer's start token, end token and [CLS]."""
    tokenizer = model.tokenizer
    tokens = (tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.cls_token_id)
    return next((int(token) for token in tokens if token is not None and token < model.n_tokens), None)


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
