"""Surprisal of words and sentences."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcuate.errors import check_choice
from arcuate.results.result import Result, new_provenance

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.models.opening import ModelLike
    from arcuate.results.page import Page

NATS_PER_UNIT = {"nats": 1.0, "bits": math.log(2)}


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SurprisalResult(Result):
    """What `surprisal` measured.

    Attributes
    ----------
    words
        A row for each word: its `stimulus`, its `position` from 1, its `surprisal` and its `pieces`.
    sentences
        A row for each stimulus, in order and with its columns: its `surprisal`, and the `mean_surprisal` of
        its words.
    """

    words: pd.DataFrame
    sentences: pd.DataFrame

    other_files: ClassVar = ("figures/positions.*",)

    def page(self) -> Page:
        from arcuate.analyses.surprisal.page import surprisal_page

        return surprisal_page(self.words, self.sentences, self.provenance)


def surprisal(
    model: ModelLike,
    stimuli: Any,
    *,
    unit: Literal["nats", "bits"] = "nats",
    start_token: bool = True,
    context: int | Literal["all"] = 0,
    precision: Literal["float32", "bfloat16"] = "float32",
    device: str = "auto",
    trust_remote_code: bool = False,
) -> SurprisalResult:
    """Minus the log probability of each word, given those before it, under a causal model.

    A word is what lies between spaces, or a character of a sentence that has none. Its surprisal is the sum of
    its pieces'. `model` and `stimuli` are as for `embed`.

    Parameters
    ----------
    unit
        Natural logarithms (nats) or those of base 2 (bits).
    start_token
        Condition the first word on the model's start token. Without it, that word's surprisal is missing.
    context
        How many of the passage's preceding sentences the model reads first, or "all".
    precision
        What the model computes in, whatever its checkpoint stores.
    device
        "cpu", "cuda" or a card such as "cuda:1". "auto" takes CUDA where there is one.
    trust_remote_code
        Let a model run the Python code in its repository. Read that code first.
    """
    options = {name: value for name, value in locals().items() if name not in ("model", "stimuli")}
    check_choice("unit", unit, NATS_PER_UNIT)
    from arcuate.analyses.representations import table_hash
    from arcuate.data.account import stimuli_account
    from arcuate.data.passages import SKIPPED
    from arcuate.models.opening import open_model
    from arcuate.models.surprisal import measure_surprisal
    from arcuate.models.word_rows import table_of

    opened = open_model(model, precision=precision, device=device, trust_remote_code=trust_remote_code)
    found = measure_surprisal(opened, stimuli, start_token=start_token, context=context)
    found.words["surprisal"] /= NATS_PER_UNIT[unit]
    found.sentences[["surprisal", "mean_surprisal"]] /= NATS_PER_UNIT[unit]
    provenance = new_provenance(
        "surprisal",
        options,
        model={name: getattr(opened, name) for name in ("name", "source", "revision")},
        inputs={"stimuli": {"sha256": table_hash(found.sentences.filter(["stimulus", "text", SKIPPED]))}},
        account=stimuli_account(table_of(stimuli)),
        start_token=found.start_token,
        **{"context_cut": 0} | found.facts,
    )
    return SurprisalResult(words=found.words, sentences=found.sentences, provenance=provenance)
