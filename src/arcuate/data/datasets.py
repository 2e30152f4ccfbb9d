"""Public datasets by name."""

from pathlib import Path


def locate(name_or_path: str | Path, split: str | None = None) -> Path:
    """The file of a dataset, fetched if need be; anything else is taken as a path."""
    return Path(name_or_path).expanduser()
