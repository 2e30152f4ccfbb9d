"""Reaches a checkpoint's files, quietly, and says plainly why when it cannot."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils import httpx

from arcuate.errors import InputError


class Checkpoint(NamedTuple):
    name: str
    source: str  # what to give to from_pretrained
    revision: str | None = None  # its commit, if it comes from the Hub


def find_checkpoint(model: str | os.PathLike[str]) -> Checkpoint:
    return reach_checkpoint(model)[0]


def reach_checkpoint(model: str | os.PathLike[str]) -> tuple[Checkpoint, bool]:
    """The checkpoint, and whether the Hub answers for it. If not, only files already here can be read."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(f"{folder} has no config.json. Give the folder that save_pretrained wrote.")
        if not any(folder.glob("model*.safetensors")) and not any(folder.glob("pytorch_model*.bin")):
            raise InputError(f"{folder} has no weights: neither model.safetensors nor pytorch_model.bin.")
        return Checkpoint(Path(os.path.normpath(folder.absolute())).name, str(folder)), False
    name = os.fspath(model)
    try:
        with _silenced("huggingface_hub"):
            # Asked once. Without a network, a download would retry each file for half a minute.
            huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(name, "config.json"))
            config, online = huggingface_hub.hf_hub_download(name, "config.json"), True
    except errors.HFValidationError as error:
        raise _refusal(name, error) from error
    except (httpx.HTTPError, OSError) as error:
        if not isinstance(cached := huggingface_hub.try_to_load_from_cache(name, "config.json"), str):
            raise _refusal(name, error) from error
        config, online = cached, False
    # The cache keeps each commit's files in a folder of its name.
    return Checkpoint(name, name, Path(config).parent.name), online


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
    level = logger.level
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
    hook = transformers_logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
    )
    try:
        with _silenced("transformers"), _silenced("huggingface_hub"):
            yield
    finally:
        transformers_logging.set_tqdm_hook(hook)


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
