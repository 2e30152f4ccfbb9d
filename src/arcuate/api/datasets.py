"""Public datasets by name."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from arcuate.data.datasets import DATASETS, fetch_split, place_of
from arcuate.errors import check_choice

if TYPE_CHECKING:
    import pandas as pd


def datasets() -> pd.DataFrame:
    """The datasets whose names work wherever a path does, with size, licence and citation."""
    import pandas as pd

    rows = [
        {
            "name": name,
            **{field: getattr(dataset, field) for field in ("about", "size", "licence", "citation")},
            "fetched": all(place_of(dataset, split).is_file() for split in dataset.splits),
        }
        for name, dataset in DATASETS.items()
    ]
    return pd.DataFrame(rows).set_index("name")


def fetch(name: str) -> dict[str, Path]:
    """Download the dataset of this `name`, unless it is here already, and return the file of each split.

    Files go to the folder `ARCUATE_DATA` if that is set, else to the user's cache.
    """
    check_choice("The dataset", name.lower(), DATASETS)
    return {split: fetch_split(name.lower(), split) for split in DATASETS[name.lower()].splits}
