"""Guo, Sneffjella & Blank's claims, set against the contrasts of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.pairs.items import find_condition

ALPHA = 0.05
ALL_ITEMS = "all"
WITHIN_BOUND = "less similar, but within the bound"
SHOWN = ("estimate", "low", "high", "t", "df", "p", "tukey_p", "p_equivalence")


@dataclass(frozen=True)
class Claim:
    """That `first` is more similar to the base than `second`, or, if `null`, no less similar.

    `names` lists the pairs of conditions that express it: the built-in items' and the paper's own.
    """

    text: str
    names: tuple[tuple[str, str], ...]
    null: bool = False


CLAIMS = (
    Claim(
        "Swapping roles changes a vector less than synonyms do",
        (("role_swap", "synonyms"), ("different_meaning", "different_words")),
    ),
    Claim(
        "Swapping roles changes a vector less than the passive does",
        (("role_swap", "passive"), ("different_meaning", "different_syntax")),
    ),
    Claim(
        "With other syntax, swapped roles are no less similar than kept ones",
        (("alternation_role_swap", "alternation"), ("passive_role_swap", "passive")),
        null=True,
    ),
    Claim("A synonym changes a vector less than a non-synonym does", (("synonym", "non_synonym"),)),
)


def claims_of(conditions: Sequence[str]) -> list[tuple[Claim, int, int]]:
    """The claims that these conditions bear on, each with the positions of its two conditions."""
    found = []
    for claim in CLAIMS:
        for names in claim.names:
            first, second = (find_condition(conditions, name) for name in names)
            # Position 0 is the base, which has no similarity of its own.
            if first and second:
                found.append((claim, first, second))
                break
    return found


def judge_claims(
    pairwise: Sequence[pd.DataFrame], conditions: Sequence[str], identical: NDArray[np.bool_], bound: float
) -> pd.DataFrame:
    """A verdict for each claim and representation.

    `pairwise` holds the contrasts between all pairs of conditions. `identical`, of shape
    (n_conditions, n_representations), says which conditions have the base's vector throughout.
    """
    tested = {
        (row["table"], row["first"], row["second"]): row for t in pairwise for row in t.to_dict("records")
    }
    rows, claims = [], claims_of(conditions)
    for number in range(identical.shape[1]):
        for claim, first, second in claims:
            names = conditions[first], conditions[second]
            test = tested.get((number, *names)) or _reversed(tested.get((number, *names[::-1])))
            if test is not None:
                verdict = _verdict(test, claim.null, bound)
            elif identical[first, number] and not identical[second, number]:
                verdict = "held (identical to the base)"
            else:
                verdict = "not testable"
            row = {
                "table": number,
                "claim": claim.text,
                "verdict": verdict,
                "first": names[0],
                "second": names[1],
            }
            rows.append(row | {name: test[name] if test else np.nan for name in SHOWN} | {"null": claim.null})
    return pd.DataFrame(rows)


def _reversed(test: dict[str, Any] | None) -> dict[str, Any] | None:
    if test is None:
        return None
    return test | {"estimate": -test["estimate"], "t": -test["t"], "low": -test["high"], "high": -test["low"]}


def _verdict(test: dict[str, Any], null: bool, bound: float) -> str:
    if np.isnan(test["p"]):
        return "not testable"
    differs = test["p"] <= ALPHA
    if not null:
        return "not found" if not differs else "held" if test["estimate"] > 0 else "reversed"
    # Finding no difference is not enough: a loss as large as the bound must be ruled out.
    no_loss = test["low"] > -bound
    if differs and test["estimate"] < 0:
        return WITHIN_BOUND if no_loss else "contradicted"
    return "held" if no_loss else "inconclusive"
