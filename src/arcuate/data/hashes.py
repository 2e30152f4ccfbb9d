"""Digests of values, for the provenance."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def array_hash(values: NDArray[Any]) -> str:
    """SHA-256 of an array's values in the order in which they lie in memory."""
    return hashlib.sha256(values.ravel(order="K").data).hexdigest()


def text_hashes(texts: Iterable[object]) -> NDArray[np.int64]:
    """A number for each text, by which stored files know it again."""
    digests = (hashlib.blake2b(str(text).encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<i8").copy()


def table_hash(table: pd.DataFrame) -> str:
    return hashlib.sha256(table.to_csv(lineterminator="\n").encode()).hexdigest()
