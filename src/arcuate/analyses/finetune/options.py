"""The options of `finetune` that a task, or a run without some of its readings, has no use for."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arcuate.api.unused import Unused, unused_unless

if TYPE_CHECKING:
    from arcuate.training.task import Task

SCRAMBLED = ("lm-scrambled", "lm-scrambled-para")
# These hold out the end of their corpus where no held-out data is given.
ON_A_CORPUS = ("lm", "lm-pos", *SCRAMBLED)

SNAPSHOTS = dict.fromkeys(
    ("every", "layers", "pooling", "context"),
    "concerns the snapshots of the stimuli's vectors, and no stimuli are followed. Give some, or leave it out.",
)
PREVIEW = dict.fromkeys(
    ("out", "stimuli", "save_model", "probe_train"),
    "has no use in a preview, which trains and saves nothing. Leave it out until you train.",
)


def unused_in_training(task: str | Task, train: Any, dev: Any, options: Mapping[str, Any]) -> Unused:
    from arcuate.data.datasets import has_dev_split

    is_own = not isinstance(task, str)
    return (
        unused_unless(task == "squad2", "stride", "is only for the task squad2. Leave it out.")
        | unused_unless(
            task in SCRAMBLED, "scramble", f"is only for the tasks {' and '.join(SCRAMBLED)}. Leave it out."
        )
        | unused_unless(
            task == "lm-pos" and not (_is_treebank(train) and (dev is None or _is_treebank(dev))),
            "tagger",
            "is only for the task lm-pos, on text that has no tags of its own. Leave it out.",
        )
        | unused_unless(
            not is_own or hasattr(task, "max_length"),
            "max_length",
            "reaches a task of your own only through its attribute max_length. Add that, or leave it out.",
        )
        | unused_unless(
            is_own or task in ON_A_CORPUS or dev is not None or has_dev_split(train),
            "score_every",
            "concerns held-out scores, and there is no held-out data. Add --dev, or leave it out.",
        )
        | unused_unless(
            options.get("probe_train") is not None,
            "probe_test probe_every probe_layers probe_max_train",
            "concerns a probe, which needs a treebank to learn from. Add --probe-train, or leave it out.",
        )
    )


def _is_treebank(source: Any) -> bool:
    """Whether a corpus is all CoNLL-U. A dataset is not fetched to find out."""
    from arcuate.data.datasets import dataset_named, place_of
    from arcuate.data.formats.cells import suffix_of
    from arcuate.data.text.corpus import corpus_files

    if not isinstance(source, str | Path):
        return isinstance(source, list | tuple) and all(map(_is_treebank, source))
    dataset = dataset_named(source)
    path = place_of(dataset, next(iter(dataset.splits))) if dataset else Path(source).expanduser()
    return all(suffix_of(file) == ".conllu" for file in corpus_files(path))
