from arcuate.api import datasets as api
from arcuate.data.datasets import DATASETS, data_folder


def datasets() -> None:
    """List the public datasets that arcuate knows by name."""
    for name, dataset in api.datasets().iterrows():
        here = ", fetched" if dataset["fetched"] else ""
        print(f"{name:<17}{dataset['about']} ({dataset['size']}{here})")
        print(f"{'':<17}Licence: {dataset['licence']}. Cite: {dataset['citation']}.")
    print(f"\nA name works wherever a path does. Sizes are approximate. Files are kept in {data_folder()}")


def fetch(name: str, /) -> None:
    """Download a public dataset.

    Parameters
    ----------
    name
        One of the names that `arcuate datasets` lists.
    """
    print(*api.fetch(name).values(), sep="\n")
    print(f"Cite: {DATASETS[name.lower()].citation}.")
