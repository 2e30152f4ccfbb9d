"""Predictions about surprisal, such as "good < bad" or SyntaxGym's formulas. They are parsed, never run as code."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.data.columns import as_labels
from arcuate.errors import InputError

FORMULA = re.compile(r"formula_\d+")
WHOLE = "*"
#: SyntaxGym's tolerances for "=".
EQUAL = {"atol": 1e-3, "rtol": 1e-5}
#: Closer surprisals differ by rounding alone.
TIE = 1e-4
LONGEST = 400

_SIGNS = "<>=&|+()\\[\\]"
_TOKEN = re.compile(
    rf"""\s*(?:
        \(\s*(?P<region>\d+|\*)\s*;\s*%(?P<condition>[^%]+)%\s*\)
        |%(?P<quoted>[^%]+)%
        |(?P<sign>[-{_SIGNS}])
        |(?P<name>(?:[^\s%;{_SIGNS}]|\s+(?=[^-\s%;{_SIGNS}]))+)
    )\s*""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"\d+\.?\d*|\.\d+")
_CLOSING = {"(": ")", "[": "]"}
#: From the loosest to the tightest.
_LEVELS = ("|", "&", "<>=", "+-")

Numbers = NDArray[np.floating[Any]]


class Term(NamedTuple):
    """A condition's surprisal: in a numbered region, in the `WHOLE` sentence, or with None wherever --at says."""

    condition: str
    region: str | None = None


@dataclass(frozen=True)
class Operation:
    sign: str
    left: "Node"
    right: "Node"


Node = Operation | Term | float


@dataclass(frozen=True)
class Prediction:
    text: str
    root: Operation

    @property
    def is_one_comparison(self) -> bool:
        """Whether it sets as many surprisals on each side of < or >, so that a guess is right half the time."""
        return self.root.sign in "<>" and _balance(self.root.left) == _balance(self.root.right)

    def terms(self) -> list[Term]:
        return list(dict.fromkeys(_terms(self.root)))

    def margins(self, values_of: Callable[[Term], Numbers]) -> Numbers:
        """By how much it holds, or if negative fails. That of several comparisons is the one that decides."""
        return np.asarray(_value(self.root, values_of))


def _terms(node: Node) -> Iterator[Term]:
    if isinstance(node, Operation):
        yield from (*_terms(node.left), *_terms(node.right))
    elif isinstance(node, Term):
        yield node


def _balance(node: Node) -> complex:
    """The surprisals of a sum, counted with their signs, and as the imaginary part its constant."""
    if isinstance(node, Operation):
        return _balance(node.left) + (1 if node.sign == "+" else -1) * _balance(node.right)
    return 1 if isinstance(node, Term) else 1j * node


def _value(node: Node, values_of: Callable[[Term], Numbers]) -> Any:
    if not isinstance(node, Operation):
        return values_of(node) if isinstance(node, Term) else node
    left, right = _value(node.left, values_of), _value(node.right, values_of)
    if node.sign in "&|":
        return (np.minimum if node.sign == "&" else np.maximum)(left, right)
    if node.sign in "+-":
        return left + right if node.sign == "+" else left - right
    if node.sign == "=":
        return EQUAL["atol"] + EQUAL["rtol"] * np.abs(right) - np.abs(left - right)
    margin = right - left if node.sign == "<" else left - right
    return np.where(np.abs(margin) < TIE, 0.0, margin)


def parse_prediction(text: str, place: str = "The prediction") -> Prediction:
    """Comparisons (<, >, =) of sums and differences, joined by & and |."""
    try:
        tokens = _tokens(text)
        root = _parsed(tokens, 0)
        if tokens or not isinstance(root, Operation) or not _is_claim(root):
            raise ValueError("it is not one whole comparison")
        if not any(_terms(root)):
            raise ValueError("it names no condition")
    except ValueError as error:
        raise InputError(
            f'{place} "{text[:120]}" cannot be read: {error}. Write it as in "good < bad", or with regions as in '
            '"(6;%good%) < (6;%bad%)". A name with signs in it, or a number as a name, goes between two %.'
        ) from None
    return Prediction(" ".join(text.split()), root)


def _tokens(text: str) -> list[str | Term | float]:
    """Reversed, so that the next one is popped."""
    tokens: list[str | Term | float] = []
    place = 0
    while place < len(text):
        if len(tokens) > LONGEST or tokens.count("(") + tokens.count("[") > LONGEST // 4:
            raise ValueError("it is too long")
        if not (found := _TOKEN.match(text, place)):
            raise ValueError(f'"{text[place:][:12]}" has no meaning there')
        if found["sign"]:
            tokens.append(found["sign"])
        elif found["name"] and _NUMBER.fullmatch(found["name"]):
            tokens.append(float(found["name"]))
        else:
            tokens.append(
                Term((found["condition"] or found["quoted"] or found["name"]).strip(), found["region"])
            )
        place = found.end()
    return tokens[::-1]


def _is_claim(node: Node) -> bool:
    return isinstance(node, Operation) and node.sign not in "+-"


def _parsed(tokens: list[str | Term | float], level: int) -> Node:
    if level == len(_LEVELS):
        return _operand(tokens)
    node = _parsed(tokens, level + 1)
    while tokens and isinstance(sign := tokens[-1], str) and sign in _LEVELS[level]:
        tokens.pop()
        node = Operation(sign, node, _parsed(tokens, level + 1))
        if any(_is_claim(side) != (sign in "&|") for side in (node.left, node.right)):
            raise ValueError(f'"{sign}" needs a {"comparison" if sign in "&|" else "surprisal"} on each side')
    return node


def _operand(tokens: list[str | Term | float]) -> Node:
    token = tokens.pop() if tokens else ""
    if not isinstance(token, str):
        return token
    if token == "-" and tokens and isinstance(tokens[-1], float):
        return Operation("-", 0.0, _operand(tokens))
    if token not in _CLOSING:
        raise ValueError(f'something is missing before "{token}"' if token else "it ends too early")
    node = _parsed(tokens, 0)
    if not tokens or tokens.pop() != _CLOSING[token]:
        raise ValueError(f'a "{token}" is not closed')
    return node


def carried_predictions(stimuli: pd.DataFrame) -> list[Prediction]:
    """Those in the columns formula_1, formula_2 ..., which must be the same in every row."""
    found = []
    for name in filter(FORMULA.fullmatch, map(str, stimuli)):
        formulas = [cell for cell in as_labels(stimuli[name]).unique() if "%" in cell]
        if len(formulas) > 1:
            raise InputError(f'The items differ in "{name}". Name the column that parts them with --by.')
        found += [parse_prediction(formula, f'In "{name}",') for formula in formulas]
    return found
