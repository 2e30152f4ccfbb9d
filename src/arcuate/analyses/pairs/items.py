"""What the stimuli of a minimal-pair study say about its design. Needs no vectors, so it is checked first."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from arcuate.analyses.designs.conditions import arrange_conditions, cells_of, find_condition
from arcuate.analyses.designs.design import Design, Planned, one_way, plan_contrasts
from arcuate.analyses.designs.interaction import Levels, crossed_levels
from arcuate.analyses.designs.words import SharedWords
from arcuate.analyses.pairs.endings import Endings, compare_endings
from arcuate.analyses.pairs.options import PairsOptions
from arcuate.data.columns import as_strings, find_column
from arcuate.data.text.words import UNSPACED_RUN, word_counts
from arcuate.errors import InputError, listed
from arcuate.numerics.arrays import IntArray
from arcuate.numerics.shared_words import Overlap

USUAL_ROLES = (
    ("role_swap", "passive", "passive_role_swap"),
    ("role_swap", "alternation", "alternation_role_swap"),
)


@dataclass(frozen=True)
class Roles:
    """The conditions A, A′, P and P′ by position, and a mask of the items that get each role index."""

    conditions: list[int]
    by_construction: dict[str, NDArray[np.bool_]]
    unreversed: list[str]


@dataclass(frozen=True)
class Items:
    """Complete items by conditions. The base is condition 0, and `design` spans some of the others.

    `rows` (positions among the stimuli) and `texts` have shape (n_items, n_conditions). `constructions`
    holds a mask of each construction's items.
    """

    names: list[str]
    conditions: list[str]
    rows: IntArray
    texts: NDArray[np.object_]
    constructions: dict[str, NDArray[np.bool_]]
    incomplete: list[str]
    design: Design
    levels: Levels
    base_is_a_cell: bool
    planned: Planned
    roles: Roles | None
    equally_long: list[list[int]]
    endings: Endings
    shared_words: bool

    @cached_property
    def words(self) -> SharedWords:
        return SharedWords(self.texts, list(self.constructions.values()))

    def overlap(self, kept: NDArray[np.bool_]) -> Overlap | None:
        """The words that the kept items share, if tests are to account for those."""
        return self.words.among(kept) if self.shared_words else None

    def facts(self) -> dict[str, Any]:
        """The design in plain values, for the provenance and the report."""
        return {
            "count": len(self.names),
            "base": self.conditions[0],
            "incomplete": self.incomplete,
            "factors": list(self.design.factors),
            "levels": self.levels,
            "base_is_a_cell": self.base_is_a_cell,
            "anova_conditions": self.design.cells,
            "planned": list(self.planned),
            "roles": [self.conditions[at] for at in self.roles.conditions] if self.roles else [],
            "without_role_index": self.roles.unreversed if self.roles else [],
            "equally_long": [[self.conditions[at] for at in group] for group in self.equally_long],
            "stray_endings": self.endings.stray,
            "other_endings": self.endings.by_design,
            "words": self.words.facts(),
        }


def arrange_items(stimuli: pd.DataFrame, options: PairsOptions) -> Items:
    arranged = arrange_conditions(stimuli, options.within, options.missing)
    if (first := arranged.find(options.base)) is None:
        raise InputError(
            f'Item "{arranged.items[0]}" lacks the base condition "{options.base}", as do all the others. '
            f"Name the base with --base: the conditions are {listed(arranged.names, 20)}."
        )
    order = [first, *(at for at in range(len(arranged.names)) if at != first)]
    conditions, rows = [arranged.names[at] for at in order], arranged.rows[:, order]
    texts = cells_of(stimuli, find_column(stimuli, "text"), rows)
    # A space at the end is a token too.
    as_typed = np.array(as_strings(stimuli.text), dtype=object)[rows] if "text" in stimuli else texts
    design = arranged.design(conditions[1:])
    if base_is_a_cell := design is None:
        if (whole := arranged.design(conditions)) is None:
            raise arranged.uncrossed()
        # The base has no similarity to itself, so the other cells are tested as one factor.
        design = one_way("condition", [cell for cell in whole.cells if cell != conditions[0]])
    assert design is not None
    kinds = cells_of(stimuli, find_column(stimuli, "construction"), rows)[:, 0]
    constructions = {kind: kinds == kind for kind in dict.fromkeys(kinds)}
    return Items(
        names=arranged.items,
        conditions=conditions,
        rows=rows,
        texts=texts,
        constructions=constructions,
        incomplete=arranged.incomplete,
        design=design,
        levels=crossed_levels(arranged.levels),
        base_is_a_cell=base_is_a_cell,
        planned=plan_contrasts(design, options.contrasts),
        roles=_roles(options.roles, conditions, arranged.items, texts, constructions),
        equally_long=_equally_long(texts) if options.equal_length else [],
        endings=compare_endings(as_typed, arranged.items, conditions),
        shared_words=options.shared_words,
    )


def _roles(
    asked: Sequence[str],
    conditions: list[str],
    names: list[str],
    texts: NDArray[np.object_],
    constructions: dict[str, NDArray[np.bool_]],
) -> Roles | None:
    candidates = [asked] if asked else [(conditions[0], *usual) for usual in USUAL_ROLES]
    for candidate in candidates:
        found = [at for name in candidate if (at := find_condition(conditions, name)) is not None]
        if len(set(found)) == len(candidate) == 4:
            break
    else:
        if asked:
            raise InputError(
                "--roles must name four different conditions: the active, its role swap, its passive and the "
                f"swap's passive. The conditions are {listed(conditions, 20)}."
            )
        return None
    unreversed = np.array([_keeps_order(*versions) for versions in texts[:, found[:3]]])
    masks = {kind: mask & ~unreversed for kind, mask in constructions.items()}
    usable = {kind: mask for kind, mask in masks.items() if mask.sum() > 1}
    if asked and unreversed.any() and not usable:
        raise InputError(
            f'The role index is for active/passive items, but "{texts[unreversed][0, found[2]]}" keeps the two '
            f'swapped nouns in the order of "{texts[unreversed][0, found[0]]}". There, a model that knows only '
            "position would score as if it knew roles. Leave out --roles, or check the order of its conditions."
        )
    return Roles(found, usable, [name for name, kept in zip(names, unreversed, strict=True) if kept])


def _keeps_order(active: str, swapped: str, alternated: str) -> bool:
    """Whether the texts show that the alternation leaves the two swapped nouns in their order.

    Words that the swap reorders belong to the nouns or lie between them. The first such word is in the first
    noun and the last is in the second.
    """
    versions = [_word_like(text.casefold()) for text in (active, swapped, alternated)]
    counts = [Counter(words) for words in versions]
    first, second, third = (
        [word for word in words if all(n[word] == 1 for n in counts)] for words in versions
    )
    moved = [word for word, other in zip(first, second, strict=True) if word != other]
    return bool(moved) and third.index(moved[0]) < third.index(moved[-1])


def _word_like(text: str) -> list[str]:
    """A text's words in order. In a script without spaces, any one to three letters might be one."""
    found = []
    for spaced, run in zip(UNSPACED_RUN.split(text), [*UNSPACED_RUN.findall(text), ""], strict=True):
        found += re.findall(r"\w+", spaced)
        found += [
            run[at : at + size] for at in range(len(run)) for size in (1, 2, 3) if at + size <= len(run)
        ]
    return found


def _equally_long(texts: NDArray[np.object_]) -> list[list[int]]:
    """Sets of conditions that are meant to be equally long: in most items they have as many words."""
    words = np.array(word_counts(texts.ravel())).reshape(len(texts), -1)
    groups: list[list[int]] = []
    for at in range(words.shape[1]):
        alike = [group for group in groups if np.mean(words[:, group[0]] == words[:, at]) > 0.5]
        if alike:
            alike[0].append(at)
        else:
            groups.append([at])
    if len(groups) == words.shape[1]:
        raise InputError(
            "No two conditions have the same number of words in most items. Leave out --equal-length."
        )
    return [group for group in groups if len(group) > 1]
