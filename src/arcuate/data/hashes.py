"""Digests of values, for the provenance."""

import hashlib
from typing import Any

import pandas as pd
from numpy.typing import NDArray


def array_hash(values: NDArray[Any]) -> str:
    """SHA-256 of an array's values in the order in which they lie in memory."""
    return hashlib.sha256(values.ravel(order="K").data).hexdigest()


def table_hash(table: pd.DataFrame) -> str:
    return hashlib.sha256(table.to_csv(lineterminator="\n").encode()).hexdigest()
