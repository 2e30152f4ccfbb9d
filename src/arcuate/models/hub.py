"""Reaches a checkpoint's files, quietly, and says plainly why when it cannot."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from arcuate.errors import InputError
from arcuate.models.series import ADAPTER_CONFIG, CONFIG, name_and_revision, step_in

_TOKENIZER_CONFIG = "tokenizer_config.json"
_TOKENIZER_FILES = ("tokenizer*", "vocab.*", "*.model")


@dataclass(frozen=True)
class Checkpoint:
    """A folder, or one commit of a repository on the Hub."""

    name: str
    source: str  # what finds it again: the folder, or the name with any "@revision"
    location: str  # what to give to from_pretrained
    revision: str | None = None  # its commit, if it comes from the Hub
    online: bool = False  # whether files that are not here yet can be downloaded
    base: "Checkpoint | None" = None  # for an adapter, the model that it changes
    tokenizer: "Checkpoint | None" = None  # where its tokenizer is, if not among its own files

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of from_pretrained."""
        return {"revision": self.revision or "main", "local_files_only": not self.online}

    def facts(self) -> dict[str, str]:
        """What features record of it, beside its source."""
        facts = {"revision": self.revision} if self.revision else {}
        if base := self.base:
            facts["base"] = f"{base.location}@{base.revision}" if base.revision else base.source
        return facts


def find_checkpoint(model: str | os.PathLike[str]) -> Checkpoint:
    """A model or an adapter. Where the Hub does not answer, only files already here can be read."""
    folder = Path(model).expanduser()
    return _in_folder(folder) if folder.is_dir() else _on_the_hub(os.fspath(model))


def find_tokenizer(tokenizer: str | os.PathLike[str]) -> Checkpoint:
    """A folder or a repository, which need hold no model."""
    folder = Path(tokenizer).expanduser()
    if not folder.is_dir():
        return _first_on_the_hub(os.fspath(tokenizer), _TOKENIZER_CONFIG, CONFIG, "tokenizer.json")[0]
    if not _holds(folder, *_TOKENIZER_FILES):
        raise InputError(f"{folder} has no tokenizer files. Give the folder that save_pretrained wrote.")
    return _named_folder(folder)


def commit_of(name: str) -> str | None:
    """The commit of a model, an adapter or a tokenizer on the Hub."""
    return _first_on_the_hub(name, CONFIG, ADAPTER_CONFIG, _TOKENIZER_CONFIG, "tokenizer.json")[0].revision


def _holds(folder: Path, *patterns: str) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def _named_folder(folder: Path) -> Checkpoint:
    return Checkpoint(Path(os.path.normpath(folder.absolute())).name, str(folder), str(folder))


def _in_folder(folder: Path) -> Checkpoint:
    found, has_weights = _named_folder(folder), _holds(folder, "model*.safetensors", "pytorch_model*.bin")
    # Trainer may keep the tokenizer only once, above its checkpoints.
    has_tokenizer, is_step = _holds(folder, *_TOKENIZER_FILES), step_in(folder.name) is not None
    if is_step and not has_tokenizer and _holds(folder.parent, *_TOKENIZER_FILES):
        found, has_tokenizer = replace(found, tokenizer=_named_folder(folder.parent)), True
    if (folder / ADAPTER_CONFIG).is_file():
        if has_weights:
            raise InputError(
                f"{folder} holds both a model and an adapter, which may or may not be merged into it already. "
                "Give each a folder of its own."
            )
        if not _holds(folder, "adapter_model.*"):
            raise InputError(
                f"{folder} has no weights: neither adapter_model.safetensors nor adapter_model.bin."
            )
        return _with_base(found, folder / ADAPTER_CONFIG, has_tokenizer=has_tokenizer)
    if not (folder / CONFIG).is_file():
        raise InputError(
            f"{folder} has no config.json. Give the folder that save_pretrained wrote, or one that holds several "
            "with names such as checkpoint-500."
        )
    if not has_weights:
        raise InputError(f"{folder} has no weights: neither model.safetensors nor pytorch_model.bin.")
    return found


def _on_the_hub(name: str) -> Checkpoint:
    found, config = _first_on_the_hub(name, CONFIG, ADAPTER_CONFIG)
    if config.name == CONFIG:
        return found
    has_tokenizer = _first_on_the_hub(name, _TOKENIZER_CONFIG, ADAPTER_CONFIG)[1].name == _TOKENIZER_CONFIG
    return _with_base(found, config, has_tokenizer=has_tokenizer)


def _first_on_the_hub(name: str, *files: str) -> tuple[Checkpoint, Path]:
    """The repository, and the first of these files that it has."""
    repository, revision = name_and_revision(name)
    try:
        with _silenced("huggingface_hub"):
            # Asked once. Without a network, a download would retry each file for half a minute.
            huggingface_hub.get_hf_file_metadata(
                huggingface_hub.hf_hub_url(repository, files[0], revision=revision)
            )
            path, online = huggingface_hub.hf_hub_download(repository, files[0], revision=revision), True
    except errors.HFValidationError as error:
        raise _refusal(name, error) from error
    except (errors.HTTPError, OSError) as error:
        if isinstance(error, errors.EntryNotFoundError) and files[1:]:
            return _first_on_the_hub(name, *files[1:])
        cached = (
            huggingface_hub.try_to_load_from_cache(repository, file, revision=revision) for file in files
        )
        path, online = next((file for file in cached if isinstance(file, str)), ""), False
        if not path:
            raise _refusal(name, error) from error
    # The cache keeps each commit's files in a folder of its name.
    return Checkpoint(name, name, repository, Path(path).parent.name, online), Path(path)


def _with_base(adapter: Checkpoint, config: Path, *, has_tokenizer: bool) -> Checkpoint:
    try:
        settings = dict(json.loads(config.read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{config} cannot be read: {error}. Save the adapter again.") from error
    name, revision = settings.get("base_model_name_or_path"), settings.get("revision")
    way_out = f'Set "base_model_name_or_path" in its {ADAPTER_CONFIG} to the model that it was trained on.'
    if not (name and isinstance(name, str)) or (Path(name).expanduser() / ADAPTER_CONFIG).exists():
        raise InputError(f"The adapter {adapter.name} does not name a whole model as its base. {way_out}")
    try:
        if Path(name).expanduser().is_dir():
            base = find_checkpoint(name)
        else:
            base = _first_on_the_hub(f"{name}@{revision}" if revision else name, CONFIG)[0]
    except InputError as error:
        raise InputError(
            f"The base of the adapter {adapter.name} is missing. {error.written} {way_out}"
        ) from error
    return replace(
        adapter, base=base, tokenizer=adapter.tokenizer if has_tokenizer else base.tokenizer or base
    )


def _refusal(name: str, error: Exception) -> InputError:
    if isinstance(error, errors.GatedRepoError):
        return InputError(
            f'The model "{name}" is gated. Accept its terms on Hugging Face, then run "hf auth login".'
        )
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if status == 429:
        return InputError(
            f'Hugging Face is limiting requests from here, and the model "{name}" has not been downloaded '
            'before. Wait a few minutes, or run "hf auth login", which raises the limit.'
        )
    repository, revision = name_and_revision(name)
    if status in (403, 404) and revision:
        return InputError(
            f'Hugging Face gives no revision "{revision}" of a model "{repository}". Check the spelling of both. '
            "A revision is a branch, a tag or a commit, which the model's page lists under its files."
        )
    if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
        return InputError(
            f'There is no folder "{name}" here, and Hugging Face gives no model of that name. '
            'Check the spelling (a full name is like "google-bert/bert-base-uncased"); for a private '
            'model, run "hf auth login".'
        )
    return InputError(
        f'Hugging Face cannot be reached, and the model "{name}" has not been downloaded before. '
        "Connect to the network, or give a folder that holds the model."
    )


@contextmanager
def _silenced(library: str) -> Iterator[None]:
    logger = logging.getLogger(library)
    if (level := logger.level) == logging.CRITICAL:  # Setting a level visits every logger.
        yield
        return
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back transformers' notices, load reports and bars. Download bars stay."""
    from transformers.utils import logging as transformers_logging

    # Otherwise a pickled checkpoint makes transformers ask a public service to convert it.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    transformers_logging.get_logger()  # The first call sets its level, which would undo ours.
    # Its own disable_progress_bar would hide the downloads too.
    had_bars, transformers_logging._tqdm_active = transformers_logging._tqdm_active, False
    try:
        with _silenced("transformers"), _silenced("huggingface_hub"):
            yield
    finally:
        transformers_logging._tqdm_active = had_bars


@contextmanager
def reading(name: str, part: str) -> Iterator[None]:
    """Read a part of a checkpoint quietly. Whatever is wrong with its files becomes one message."""
    try:
        with quietly():
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The parsers behind from_pretrained share no narrower class.
        reason = " ".join(str(error).split())
        if "trust_remote_code" in reason:
            raise InputError(
                f"{name} needs Python code from its own repository. If you have read that code and trust it, "
                "pass --trust-remote-code=True."
            ) from error
        if "weights_only" in reason or "Weights only" in reason:
            reason = "the file is damaged, or is a pickle of more than weights, which could run code"
        raise InputError(f"The {part} of {name} cannot be read: {reason[:300]}") from error
