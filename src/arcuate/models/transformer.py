"""A Hugging Face model: described at once, with its weights loaded on first use."""

import os
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import torch
import transformers

from arcuate.errors import InputError, listed
from arcuate.models.architectures import Architecture, architecture_of, is_causal
from arcuate.models.attention import PACKED_ATTENTION
from arcuate.models.hub import reach_checkpoint, reading
from arcuate.models.kernels import use_faster_kernels


@dataclass
class Transformer:
    name: str
    source: str
    revision: str | None
    config: Any = field(repr=False)
    tokenizer: Any = field(repr=False)
    precision: str
    device: torch.device
    trust_remote_code: bool
    #: Whether files that are not here yet can be downloaded.
    online: bool
    #: The transformers model, with its head if it has one. None until the weights are loaded.
    network: Any = field(default=None, repr=False)

    @property
    def n_layers(self) -> int:
        return int(self._text_config.num_hidden_layers)

    @property
    def n_tokens(self) -> int:
        """How many tokens have an embedding, which may be fewer than the tokenizer knows."""
        return int(self._text_config.vocab_size)

    @property
    def causal(self) -> bool:
        return is_causal(self.config)

    @property
    def is_half_of_a_pair(self) -> bool:
        """Whether this is the encoder of an encoder-decoder, which T5's may be saved without."""
        return bool(self.config.is_encoder_decoder) or self.config.model_type in ("t5", "mt5", "umt5")

    @property
    def architecture(self) -> Architecture | None:
        return architecture_of(self.config)

    @property
    def packs(self) -> bool:
        return self.architecture is not None and self.architecture.packs

    @property
    def first_position(self) -> int:
        offset = self.architecture is not None and self.architecture.positions_follow_padding
        return self.config.pad_token_id + 1 if offset else 0

    @property
    def window(self) -> int:
        """The most tokens that the model reads at once."""
        positions = getattr(self._text_config, "max_position_embeddings", None) or 0
        limit = int(self.tokenizer.model_max_length)
        return min(limit, positions - self.first_position) if positions > 0 else limit

    @property
    def encoder(self) -> Any:
        """The module that turns tokens into states."""
        if self.network is None:
            self.network = self.loaded().network
        return self.network.get_encoder() if self.is_half_of_a_pair else self.network.base_model

    @property
    def _text_config(self) -> Any:
        return self.config if self.config.is_encoder_decoder else self.config.get_text_config()

    def loaded(
        self, head: Any = None, *, may_be_new: Callable[[str], bool] = lambda name: False, **settings: Any
    ) -> "Transformer":
        """A copy of this model with fresh weights from its checkpoint.

        Parameters
        ----------
        head : a model class of transformers, such as ``AutoModelForMaskedLM``, or None for the bare model
        may_be_new : tells, by name, the weights that may start at random. Any other that the checkpoint lacks
            is refused.
        **settings : changes to the configuration, such as ``num_labels``
        """
        with reading(self.name, "weights"):
            network, report = (head or self._bare_class).from_pretrained(
                self.source,
                revision=self.revision or "main",
                local_files_only=not self.online,
                weights_only=True,
                ignore_mismatched_sizes=True,  # They are refused below, unless they are the new head's.
                output_loading_info=True,
                **self._build_options,
                **settings,
            )
        random = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
        unread = ("pooler.", "decoder.") if head is None else ()
        if lacking := sorted(name for name in random if not (name.startswith(unread) or may_be_new(name))):
            raise InputError(
                f"The checkpoint {self.name} lacks weights of the right shape that {type(network).__name__} "
                f"needs, and they would be random: {listed(lacking, most=3)}. Use a checkpoint that has them."
            )
        return self._with(network)

    def untrained(self) -> "Transformer":
        """A copy of this model with the random weights that training starts from, drawn on the CPU."""
        with reading(self.name, "configuration"):
            return self._with(self._bare_class.from_config(deepcopy(self.config), **self._build_options))

    @property
    def _bare_class(self) -> Any:
        has_encoder_class = type(self.config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
        return (
            transformers.AutoModelForTextEncoding
            if self.is_half_of_a_pair and has_encoder_class
            else transformers.AutoModel
        )

    @property
    def _build_options(self) -> dict[str, Any]:
        return {
            "dtype": getattr(torch, self.precision),
            "attn_implementation": PACKED_ATTENTION if self.packs else None,
            "trust_remote_code": self.trust_remote_code,
        }

    def _with(self, network: Any) -> "Transformer":
        use_faster_kernels(network, self.device)
        return replace(self, network=network.to(self.device).eval())


def open_transformer(
    model: str | os.PathLike[str], *, precision: str, device: str, trust_remote_code: bool
) -> Transformer:
    """Read a model's configuration and tokenizer, and refuse one that cannot give vectors for text."""
    chosen_device = choose_device(device)
    with reading(os.fspath(model), "files"):
        (name, source, revision), online = reach_checkpoint(model)
    options = {
        "revision": revision or "main",
        "local_files_only": not online,
        "trust_remote_code": trust_remote_code,
    }
    with reading(name, "configuration"):
        config = transformers.AutoConfig.from_pretrained(source, **options)
    opened = Transformer(
        name, source, revision, config, None, precision, chosen_device, trust_remote_code, online
    )
    text_config = opened._text_config
    reads_only_text = text_config is config and not hasattr(config, "num_mel_bins")
    if not (reads_only_text or opened.causal) or not all(
        hasattr(text_config, size) for size in ("vocab_size", "num_hidden_layers")
    ):
        raise InputError(
            f"{name} is a {config.model_type} model, not a model of text. Choose a language model."
        )
    with reading(name, "tokenizer"):
        opened.tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
    # Without its files, transformers makes a tokenizer that reads every word as unknown.
    if len(opened.tokenizer) <= len(opened.tokenizer.all_special_ids) + 1:
        raise InputError(
            f"{name} has no tokenizer files. Save the tokenizer there too, with save_pretrained."
        )
    return opened


def choose_device(device: str) -> torch.device:
    """The device named, with "auto" as CUDA where there is one."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = str(device).partition(":")
    if kind not in ("cpu", "cuda") or (number and not number.isdecimal()):
        raise InputError(
            f'--device cannot be "{device}". Choose "auto", "cpu", "cuda", or a card such as "cuda:1".'
        )
    if kind == "cuda" and int(number or 0) >= (cards := torch.cuda.device_count()):
        raise InputError(
            f'device is "{device}", but torch {torch.__version__} finds {cards or "no"} CUDA '
            f"device{'s' if cards != 1 else ''} here. Pass --device=auto."
        )
    return torch.device(device)
