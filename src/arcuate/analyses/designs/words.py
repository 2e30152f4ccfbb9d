"""The words that the items of a minimal-pair study share, which make their scores depend on each other."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd
import regex
from numpy.typing import NDArray
from scipy import sparse

from arcuate.data.text.words import are_unspaced, character_spans
from arcuate.numerics.shared_words import Overlap, word_overlap

WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
#: A word in a larger share of the items, such as "the", was not drawn from a pool: it is part of their frame.
FRAME_SHARE = 1 / 3
#: A smaller construction does not show which words are its frame.
FEWEST_ITEMS = 12

Mask = NDArray[np.bool_]


class SharedWords:
    """Which items have which words, in any of their versions. `texts` has shape (n_items, n_conditions)."""

    def __init__(self, texts: NDArray[np.object_], constructions: Sequence[Mask]) -> None:
        versions = [
            " ".join(text[start:stop] for start, stop in character_spans(text)) if unspaced else text
            for text, unspaced in zip(texts.ravel(), are_unspaced(texts.ravel()), strict=True)
        ]
        words = [
            sorted(set(WORD.findall(" ".join(version).casefold())))
            for version in np.array(versions, dtype=object).reshape(texts.shape)
        ]
        columns, self._words = pd.factorize(
            np.array([word for of_version in words for word in of_version], dtype=object)
        )
        rows = np.repeat(np.arange(len(words)), [len(of_version) for of_version in words])
        self._has = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(words), len(self._words)))
        self._constructions = [mask for mask in constructions if mask.sum() >= FEWEST_ITEMS]
        self._overlaps: dict[bytes, Overlap | None] = {}

    def among(self, items: Mask) -> Overlap | None:
        """The overlap of these items, or None if they share no word that can be accounted for."""
        if (key := items.tobytes()) not in self._overlaps:
            frame, shared = self._kinds(items)
            has = self._has[items]
            fixed = np.column_stack([has[:, frame].toarray(), *(mask[items] for mask in self._constructions)])
            self._overlaps[key] = word_overlap(has[:, shared], fixed)
        return self._overlaps[key]

    def facts(self) -> dict[str, object]:
        everything = np.ones(self._has.shape[0], dtype=bool)
        frame, shared = self._kinds(everything)
        return {
            "shared": int(shared.sum()) if self.among(everything) else 0,
            "frame": list(compress(self._words, frame)),
        }

    def _kinds(self, items: Mask) -> tuple[Mask, Mask]:
        """The words of the frame, and the others that at least two of these items have."""
        recurs = self._has[items].sum(axis=0) > 1
        parts = [
            items,
            *(members for mask in self._constructions if (members := mask & items).sum() >= FEWEST_ITEMS),
        ]
        common = np.any([self._has[part].sum(axis=0) > FRAME_SHARE * part.sum() for part in parts], axis=0)
        return recurs & common, recurs & ~common
