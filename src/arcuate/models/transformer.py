"""A Hugging Face model: described at once, with its weights loaded on first use."""

import os
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
import transformers
from transformers.models.auto.tokenization_auto import get_tokenizer_config

from arcuate.errors import InputError, listed
from arcuate.models import architectures
from arcuate.models.adapters import adapted_weights, check_peft
from arcuate.models.architectures import Architecture
from arcuate.models.borrowed import as_asked, checked_pair, copied_weights
from arcuate.models.devices import choose_devices
from arcuate.models.hub import Checkpoint, find_checkpoint, find_tokenizer, reading
from arcuate.models.kernels import use_faster_kernels
from arcuate.models.opening import IN_MEMORY, name_in_memory
from arcuate.models.weights import Builder, Built, bare_class


@dataclass
class Transformer:
    name: str
    source: str
    revision: str | None
    config: Any = field(repr=False)
    tokenizer: Any = field(repr=False)
    precision: str
    #: Its weights are spread over these.
    devices: list[torch.device]
    trust_remote_code: bool
    #: Where fresh weights come from: a `Checkpoint`, or the caller's network.
    origin: Any = field(repr=False)
    #: What features record of the model, beside its source and precision.
    facts: dict[str, str] = field(default_factory=dict)
    #: The transformers model, with its head if it has one. None until the weights are loaded.
    network: Any = field(default=None, repr=False)
    #: Whether `network` is the caller's, which must run as transformers runs it.
    borrowed: bool = False
    #: The names of the weights that came from the checkpoint, other than those of a task's head.
    pretrained_weights: frozenset[str] = field(default=frozenset(), repr=False)
    #: A bound on the tokens of a batch, once memory has run out.
    most_tokens: int | None = None
    #: What `tokenize` puts before and after every text, in place of the tokenizer's own special tokens.
    template: tuple[str, str] | None = None
    #: The token that `tokenize` puts first, where it is not there already.
    start: int | None = None

    @property
    def device(self) -> torch.device:
        """Where inputs go and outputs come."""
        return self.devices[0]

    @property
    def text_config(self) -> Any:
        return architectures.text_config_of(self.config)

    @property
    def n_layers(self) -> int:
        return int(self.text_config.num_hidden_layers)

    @property
    def n_tokens(self) -> int:
        """How many tokens have an embedding, which may be fewer than the tokenizer knows."""
        return int(self.text_config.vocab_size)

    @property
    def causal(self) -> bool:
        return architectures.is_causal(self.config)

    @property
    def is_half_of_a_pair(self) -> bool:
        return architectures.is_half_of_a_pair(self.config)

    @property
    def architecture(self) -> Architecture | None:
        return architectures.architecture_of(self.config)

    @property
    def packs(self) -> bool:
        return self._can_pack and not self.borrowed

    @property
    def first_position(self) -> int:
        offset = self.architecture is not None and self.architecture.positions_follow_padding
        return self.config.pad_token_id + 1 if offset else 0

    @property
    def window(self) -> int:
        """The most tokens that the model reads at once."""
        positions = getattr(self.text_config, "max_position_embeddings", None) or 0
        limit = int(self.tokenizer.model_max_length)
        return min(limit, positions - self.first_position) if positions > 0 else limit

    def load(self) -> None:
        """Read the weights, unless they are there."""
        if self.network is None:
            self.network = self.loaded().network

    @property
    def encoder(self) -> Any:
        """The module that turns tokens into states."""
        self.load()
        if self.is_half_of_a_pair:
            return self.network.get_encoder()
        body = self.network if self.text_config is self.config else self.network.get_decoder()
        body = getattr(body, "base_model", body)
        return body.model if hasattr(body, "lm_head") else body  # Llama 4 takes itself for its base.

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
            network, random = self._built(head or bare_class(self.config), settings)
        unread = ("pooler.", "decoder.") if head is None else ()
        if lacking := sorted(name for name in random if not (name.startswith(unread) or may_be_new(name))):
            raise InputError(
                f"The checkpoint {self.name} lacks weights of the right shape that {type(network).__name__} "
                f"needs, and they would be random: {listed(lacking, most=3)}. Use a checkpoint that has them."
            )
        kept = frozenset(name for name, _ in network.named_parameters() if not may_be_new(name))
        return replace(self._with(network), pretrained_weights=kept)

    def untrained(self, head: Any = None) -> "Transformer":
        """A copy of this model with the random weights that training starts from, drawn on the CPU."""
        with reading(self.name, "configuration"):
            return self._with(self._builder.at_random(head or bare_class(self.config)))

    @property
    def _can_pack(self) -> bool:
        return self.architecture is not None and self.architecture.packs

    @property
    def _builder(self) -> Builder:
        return Builder(
            self.name, self.config, self.precision, self.devices, self._can_pack, self.trust_remote_code
        )

    def _built(self, kind: Any, settings: dict[str, Any]) -> Built:
        origin, builder = self.origin, self._builder
        if not isinstance(origin, Checkpoint):
            return builder.from_weights(kind, copied_weights(origin, self.name), **settings)
        if origin.base is not None:
            return builder.from_weights(kind, adapted_weights(builder, origin, origin.base), **settings)
        return builder.from_files(kind, origin, **settings)

    def _with(self, network: Any) -> "Transformer":
        use_faster_kernels(network, self.device)
        return replace(self, network=network.eval(), borrowed=False)


def open_transformer(
    model: str | os.PathLike[str],
    *,
    tokenizer: str | os.PathLike[str] | None,
    precision: str,
    device: str,
    trust_remote_code: bool,
) -> Transformer:
    """Read a model's configuration and tokenizer, and refuse one that cannot give vectors for text."""
    devices = choose_devices(device)
    with reading(os.fspath(model), "files"):
        checkpoint = find_checkpoint(model)
        vocabulary = checkpoint.tokenizer or checkpoint if tokenizer is None else find_tokenizer(tokenizer)
    name, whole = checkpoint.name, checkpoint.base or checkpoint
    if checkpoint.base is not None:
        check_peft(f"The adapter {name}")
    with reading(name, "configuration"):
        config = transformers.AutoConfig.from_pretrained(
            whole.location, trust_remote_code=trust_remote_code, **whole.options
        )
    _check_reads_text(config, name)
    if config.model_type == "gemma3n":  # The rest of it cannot be built without timm.
        config = config.text_config
    if config.model_type == "rwkv":
        # It would halve its states now and then, and to that end rescale its weights whenever training pauses.
        config.rescale_every = 0
    with reading(vocabulary.name, "tokenizer"):
        splitter = _read_tokenizer(vocabulary, trust_remote_code)
    # Without its files, transformers makes a tokenizer that reads every word as unknown.
    if len(splitter) <= len(splitter.all_special_ids) + 1:
        raise InputError(f"{vocabulary.name} has no tokenizer files. Name a tokenizer with --tokenizer.")
    facts = checkpoint.facts() | ({} if tokenizer is None else {"tokenizer": vocabulary.source})
    described = name, checkpoint.source, checkpoint.revision, config, splitter
    return Transformer(*described, precision, devices, trust_remote_code, checkpoint, facts)


def _read_tokenizer(files: Checkpoint, trust_remote_code: bool) -> Any:
    read = partial(
        transformers.AutoTokenizer.from_pretrained,
        files.location,
        trust_remote_code=trust_remote_code,
        **files.options,
    )
    tokenizer = read()
    # BERT's lowercases unless its files say otherwise. transformers 5.0 forgot that, and loses every capitalised word.
    if (
        isinstance(tokenizer, transformers.BertTokenizer)
        and not tokenizer.do_lower_case
        and "do_lower_case" not in get_tokenizer_config(files.location, **files.options)
    ):
        return read(do_lower_case=True)
    return tokenizer


def borrow_transformer(
    network: Any, tokenizer: Any, *, precision: str, device: str, trust_remote_code: bool
) -> Transformer:
    """The caller's network. With the device "auto", it runs where it is."""
    name = name_in_memory(network)
    network, tokenizer = checked_pair(network, tokenizer)
    devices = [network.device] if device == "auto" else choose_devices(device)
    _check_reads_text(network.config, name)
    # Tokenizing changes a tokenizer's settings of padding and truncation.
    described = name, IN_MEMORY, None, deepcopy(network.config), deepcopy(tokenizer)
    running = as_asked(network, precision, devices[0])
    return Transformer(*described, precision, devices, trust_remote_code, network, {}, running, borrowed=True)


def _check_reads_text(config: Any, name: str) -> None:
    if not architectures.reads_text(config):
        raise InputError(
            f"{name} is a {config.model_type} model, not a model of text. Choose a language model."
        )
