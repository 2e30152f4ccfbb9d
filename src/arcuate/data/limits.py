"""The largest input that is read, set well above real data and checked before memory is taken."""

import math
from collections.abc import Iterable

from arcuate.errors import InputError

MAX_VALUES = 4_000_000_000
MAX_ROWS = 1_000_000
MAX_TABLE_BYTES = 2_000_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_LINE_CHARACTERS = 100_000_000


def check_rows(count: int, name: object) -> None:
    if count > MAX_ROWS:
        raise InputError(
            f"{name} has {count:,} rows, and the limit is {MAX_ROWS:,} stimuli or trials. "
            "Check that the file is whole and that its rows are stimuli, not voxels."
        )


def check_table_bytes(size: int, name: object) -> None:
    if size > MAX_TABLE_BYTES:
        raise InputError(
            f"{name} is beyond the limit of {MAX_TABLE_BYTES / 1e9:g} GB for a table, once unpacked. "
            "Split it or, if it holds numbers, save it as .npy or NetCDF."
        )


def check_shape(shape: Iterable[int], name: object) -> None:
    """Refuse an array by the shape that its header states."""
    sizes = [int(size) for size in shape]
    if math.prod(sizes) > MAX_VALUES:
        raise InputError(
            f"{name} holds an array of {' by '.join(f'{size:,}' for size in sizes)}, and the limit is "
            f"{MAX_VALUES:,} values. Save one participant per file, and only the voxels inside the brain."
        )
