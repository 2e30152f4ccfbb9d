"""What is kept of a run as it goes: the stimuli's vectors, held-out scores, and the final model."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from arcuate.data.drafts import clear_drafts, draft_in, try_writing
from arcuate.errors import InputError
from arcuate.models.hub import quietly
from arcuate.models.transformer import Transformer

#: How many steps lie between two readings, and what takes one from the live model.
Gauge = tuple[int, Callable[[Transformer], Any]]


@dataclass
class Recorder:
    """A snapshot callback that takes each reading at step 0, at its interval, and at the last step."""

    readers: Mapping[Any, Gauge]
    last_step: int
    model_folder: Path | None = None
    readings: dict[Any, dict[int, Any]] = field(default_factory=dict)

    def __call__(self, step: int, model: Transformer) -> None:
        for name, (every, read) in self.readers.items():
            if step % every == 0 or step == self.last_step:
                self.readings.setdefault(name, {})[step] = read(model)
        if step == self.last_step and self.model_folder is not None:
            with quietly(), draft_in(self.model_folder.parent) as drafts:
                draft = drafts / "model"
                model.network.save_pretrained(draft)
                model.tokenizer.save_pretrained(draft)
                for weights in draft.glob("*.safetensors"):  # safetensors lets only their owner read them.
                    weights.chmod(draft.stat().st_mode & 0o666)
                shutil.copytree(draft, self.model_folder, copy_function=shutil.move, dirs_exist_ok=True)


def check_model_folder(folder: Path) -> None:
    """Refuse a folder that cannot be written, or in which saving could replace something."""
    clear_drafts(folder)  # where several runs keep theirs
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(
                f"{folder} is not empty. Choose a new folder for --save-model, or remove that one."
            )
        try_writing(folder)
    except OSError as error:
        raise InputError(
            f"The model cannot be saved to {folder}: {error.strerror}. Choose another folder for --save-model."
        ) from error
