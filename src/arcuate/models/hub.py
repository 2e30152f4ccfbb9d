"""Reaches a checkpoint's files, quietly, and says plainly why when it cannot."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors

from arcuate.errors import InputError


def find_checkpoint(model: str | os.PathLike[str]) -> tuple[str, str, str | None]:
    """The model's name, what to give to `from_pretrained`, and its commit if it comes from the Hub."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise InputError(f"{folder} has no config.json. Give the folder that save_pretrained wrote.")
        if not any(folder.glob("model*.safetensors")) and not any(folder.glob("pytorch_model*.bin")):
            raise InputError(f"{folder} has no weights: neither model.safetensors nor pytorch_model.bin.")
        return Path(os.path.normpath(folder.absolute())).name, str(folder), None
    name = os.fspath(model)
    try:
        config = huggingface_hub.hf_hub_download(name, "config.json")
    except errors.GatedRepoError as error:
        raise InputError(
            f'The model "{name}" is gated. Accept its terms on Hugging Face, then run "hf auth login".'
        ) from error
    except (errors.HFValidationError, errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if isinstance(error, errors.HFValidationError) or status in (401, 403, 404):
            raise InputError(
                f'There is no folder "{name}" here, and Hugging Face gives no model of that name. '
                'Check the spelling (a full name is like "google-bert/bert-base-uncased"); for a private '
                'model, run "hf auth login".'
            ) from error
        raise InputError(
            f'Hugging Face cannot be reached, and the model "{name}" has not been downloaded before. '
            "Connect to the network, or give a folder that holds the model."
        ) from error
    return name, name, Path(config).parent.name


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back transformers' notices, load reports and bars. Download bars stay."""
    from transformers.utils import logging as transformers_logging

    # Otherwise a pickled checkpoint makes transformers ask a public service to convert it.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    loggers = [transformers_logging.get_logger("transformers"), logging.getLogger("huggingface_hub")]
    levels = [logger.level for logger in loggers]
    hook = transformers_logging.set_tqdm_hook(
        lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True})
    )
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        transformers_logging.set_tqdm_hook(hook)
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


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
                "pass --trust-remote-code."
            ) from error
        if "weights_only" in reason or "Weights only" in reason:
            reason = "the file is damaged, or is a pickle of more than weights, which could run code"
        raise InputError(f"The {part} of {name} cannot be read: {reason[:300]}") from error
