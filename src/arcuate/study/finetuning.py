"""A fine-tuning study from files, saved run by run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from arcuate.api.finetuning import FinetuneResult, finetune
from arcuate.api.reading import read_stimuli
from arcuate.api.saving import save


def one_or_several(sources: Sequence[str]) -> str | list[str] | None:
    return None if not sources else sources[0] if len(sources) == 1 else list(sources)


def run_finetuning(
    model: str,
    task: str,
    train: Sequence[str],
    dev: Sequence[str],
    stimuli: str | None,
    out: Path | None,
    training: Mapping[str, Any],
) -> FinetuneResult:
    """Fine-tune. `out` is written after each run but the last, so that a failure costs only one run."""

    def keep(so_far: FinetuneResult) -> None:
        if out is not None and so_far.curves.run.max() < so_far.provenance["options"]["runs"]:
            save(so_far, out)

    return finetune(
        model,
        task,
        one_or_several(train),
        dev=one_or_several(dev),
        stimuli=None if stimuli is None else read_stimuli(stimuli),
        after_run=keep,
        **training,
    )
