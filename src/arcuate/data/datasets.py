"""Public datasets by name: where each lies, and how it is verified and credited."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from arcuate.errors import check_choice

HUB = "https://huggingface.co"


@dataclass(frozen=True)
class Remote:
    """A file that is fixed by its checksum, or else by a revision in its address."""

    url: str
    checksum: str | None = None


@dataclass(frozen=True)
class Dataset:
    about: str
    size: str
    licence: str
    citation: str
    folder: str
    splits: Mapping[str, Remote]
    experiment: str | None = None


def _pereira(sentences: int, participants: int) -> Dataset:
    return Dataset(
        f"fMRI of the language network: {sentences} sentences, {participants} participants",
        "36 MB",
        "none stated",
        "Pereira et al. 2018, as packaged by Brain-Score (Schrimpf et al. 2021)",
        "pereira2018",
        {
            "all": Remote(
                "https://brainscore-storage.s3.amazonaws.com/brainscore-language/assy_Pereira2018_language.nc",
                "sha1:f8434b4022f5b2c862f0ff2854d5b3f5f2a7fb96",
            )
        },
        experiment=f"{sentences}sentences",
    )


def _parquet_splits(base: str, dev: str = "validation") -> dict[str, Remote]:
    names = {"train": "train", "dev": dev}
    return {split: Remote(f"{base}/{name}-00000-of-00001.parquet") for split, name in names.items()}


_GLUE = f"{HUB}/datasets/nyu-mll/glue/resolve/bcdcba79d07bc864c1c254ccfcedcce55bcc9a8c"
_SQUAD = f"{HUB}/datasets/rajpurkar/squad_v2/resolve/3ffb306f725f7d2ce8394bc1873b24868140c412/squad_v2"
_PG19 = f"{HUB}/datasets/emozilla/pg19/resolve/c021754c8e01c5b1cc83a1f549c1f97fbbb756b8/data"
_GLOVE = f"{HUB}/stanfordnlp/glove/resolve/1db2080b2d94def6e5b0386a523102f9d8849e9d"
_PG19_SHA256 = "sha256:9aae5ddf035760257458cff08d2575d78a15f84eff867af7a87eff0681b01bfc"
_EWT = "https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/r2.16"
_EWT_SHA256 = {
    "train": "3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b",
    "dev": "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
    "test": "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
}

DATASETS = {
    "pereira2018-384": _pereira(384, 9),
    "pereira2018-243": _pereira(243, 6),
    "sst2": Dataset(
        "sentiment of film reviews (GLUE)",
        "3 MB",
        "none stated",
        "Socher et al. 2013",
        "sst2",
        _parquet_splits(f"{_GLUE}/sst2"),
    ),
    "mnli": Dataset(
        "entailment between two sentences (GLUE)",
        "55 MB",
        "mostly the OANC's; varies by genre",
        "Williams, Nangia & Bowman 2018",
        "mnli",
        _parquet_splits(f"{_GLUE}/mnli", "validation_matched"),
    ),
    "qqp": Dataset(
        "whether two questions mean the same (GLUE)",
        "40 MB",
        "Quora's terms of service",
        "Iyer, Dandekar & Csernai 2017",
        "qqp",
        _parquet_splits(f"{_GLUE}/qqp"),
    ),
    "squad2": Dataset(
        "questions about paragraphs, some unanswerable",
        "18 MB",
        "CC BY-SA 4.0",
        "Rajpurkar, Jia & Liang 2018",
        "squad2",
        _parquet_splits(_SQUAD),
    ),
    "books": Dataset(
        "100 books of PG-19, standing in for the Toronto Books Corpus",
        "25 MB",
        "Apache 2.0; public-domain texts",
        "Rae et al. 2020",
        "books",
        {"train": Remote(f"{_PG19}/test-00000-of-00001-29a571947c0b5ccc.parquet", _PG19_SHA256)},
    ),
    "ewt": Dataset(
        "dependency trees: UD English EWT 2.16",
        "18 MB",
        "CC BY-SA 4.0",
        "Silveira et al. 2014",
        "ewt",
        {s: Remote(f"{_EWT}/en_ewt-ud-{s}.conllu", f"sha256:{digest}") for s, digest in _EWT_SHA256.items()},
    ),
    "glove": Dataset(
        "GloVe word vectors from Common Crawl (840B, 300 units)",
        "2 GB",
        "PDDL 1.0",
        "Pennington, Socher & Manning 2014",
        "glove",
        {"all": Remote(f"{_GLOVE}/glove.840B.300d.zip")},
    ),
    "glove-6b": Dataset(
        "GloVe word vectors from Wikipedia and Gigaword (6B)",
        "860 MB",
        "PDDL 1.0",
        "Pennington, Socher & Manning 2014",
        "glove",
        {"all": Remote(f"{_GLOVE}/glove.6B.zip")},
    ),
}


def data_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("ARCUATE_DATA") or user_cache_path("arcuate") / "datasets").expanduser()


def place_of(dataset: Dataset, split: str) -> Path:
    return data_folder() / dataset.folder / dataset.splits[split].url.rsplit("/", 1)[1]


def dataset_named(name_or_path: str | Path) -> Dataset | None:
    """The dataset of this name, unless the user has a file or folder that is called the same.

    A folder of results does not count, so that a run on sst2 can be saved as sst2.
    """
    path = Path(name_or_path)
    is_users = path.exists() and not (path / "provenance.json").is_file()
    return None if is_users else DATASETS.get(str(name_or_path).lower())


def has_dev_split(train: object) -> bool:
    """Whether the training data is a dataset that brings its own held-out data."""
    dataset = dataset_named(train) if isinstance(train, str) else None
    return dataset is not None and "dev" in dataset.splits


def fetch_split(name: str, split: str | None = None) -> Path:
    """Download one split, the first by default, unless it is here already."""
    from arcuate.data.downloading import download

    dataset = DATASETS[name]
    split = {None: next(iter(dataset.splits)), "validation": "dev"}.get(split, str(split))
    check_choice(f"The split of {name}", split, dataset.splits)
    remote = dataset.splits[split]
    url = remote.url.replace(HUB, os.environ.get("HF_ENDPOINT", HUB).rstrip("/"), 1)
    return download(url, remote.checksum, place_of(dataset, split))


class DataFile(NamedTuple):
    """Data that an option names: a path, a dataset's name, a list of those, or an object in memory."""

    source: Any
    split: str | None = None

    def origin(self) -> dict[str, Any]:
        """For the provenance."""
        sources = self.source if isinstance(self.source, list | tuple) else [self.source]
        if not sources or not all(isinstance(source, str | Path) for source in sources):
            return {"source": f"the given {type(self.source).__name__}"}
        if dataset := dataset_named(sources[0]):
            return {"source": f"{sources[0]} ({self.split})", "citation": dataset.citation}
        return {"source": ", ".join(map(str, sources))}


def train_and_held_out(train: Any, held_out: Any, split: str) -> tuple[DataFile, DataFile | None]:
    """Training data and the data that scores it, which by default is a dataset's own dev split."""
    if held_out is None:
        return DataFile(train, "train"), DataFile(train, "dev") if has_dev_split(train) else None
    return DataFile(train, "train"), DataFile(held_out, split)


def locate(name_or_path: str | Path, split: str | None = None) -> Path:
    """The file of a dataset's split (train, dev or test), fetched if need be. Anything else is a path."""
    if dataset_named(name_or_path) is None:
        return Path(name_or_path).expanduser()
    return fetch_split(str(name_or_path).lower(), split)
