"""Builds a transformers network, with its weights from files or from another network."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import torch
import transformers

from arcuate.errors import InputError
from arcuate.models.architectures import is_half_of_a_pair, text_config_of
from arcuate.models.attention import PACKED_ATTENTION
from arcuate.models.devices import placement, too_large
from arcuate.models.hub import Checkpoint


class Built(NamedTuple):
    network: Any
    #: The names of the weights that were not found, or had another shape.
    random: set[str]


def bare_class(config: Any) -> Any:
    """The class of the model without a head."""
    # T5Gemma's class for the encoder refuses the configuration of a whole pair.
    is_whole_pair = config.is_encoder_decoder and config.sub_configs
    if is_half_of_a_pair(config) and type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING:
        return transformers.AutoModel if is_whole_pair else transformers.AutoModelForTextEncoding
    return transformers.AutoModel


def language_class(config: Any) -> Any:
    """The class of a causal model with the head that predicts the next token."""
    is_multimodal = type(config) in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING
    if is_multimodal and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForMultimodalLM
    return transformers.AutoModelForCausalLM


def _without_tied_copies(
    weights: Mapping[str, torch.Tensor], sources: Mapping[str, str]
) -> dict[str, torch.Tensor]:
    """As a checkpoint's files hold them. Given both of two tied weights, older transformers trains them apart."""
    return {
        name: weight
        for name, weight in weights.items()
        if not (sources.get(name) in weights and torch.equal(weight, weights[sources[name]]))
    }


@dataclass(frozen=True)
class Builder:
    """In each method, `kind` is a class of transformers, and `settings` are changes to the configuration."""

    name: str
    config: Any
    precision: str
    devices: list[torch.device]
    packed: bool
    trust_remote_code: bool

    def from_files(self, kind: Any, checkpoint: Checkpoint, **settings: Any) -> Built:
        files = checkpoint.options | {"weights_only": True}
        if self.config.model_type == "gemma3n_text":  # Its files may be those of the whole model.
            files["key_mapping"] = {r"^model\.language_model\.": "model."}
        return self._filled(kind, checkpoint.location, files, settings)

    def from_weights(self, kind: Any, weights: Mapping[str, torch.Tensor], **settings: Any) -> Built:
        """The network may share the tensors' memory."""
        builder = self
        if not issubclass(kind, transformers.PreTrainedModel):  # An Auto class would look for files.
            outline = self.without_weights(kind)
            kind, builder = type(outline), replace(self, config=outline.config)
        if getattr(builder.config, "tie_word_embeddings", False):
            weights = _without_tied_copies(weights, kind._tied_weights_keys or {})
        return builder._filled(kind, None, {"state_dict": dict(weights)}, settings)

    def without_weights(self, kind: Any) -> Any:
        with torch.device("meta"):
            return kind.from_config(deepcopy(self.config), trust_remote_code=self.trust_remote_code)

    def at_random(self, kind: Any) -> Any:
        """Drawn on the CPU, so that a seed means the same everywhere."""
        network = kind.from_config(deepcopy(self.config), **self._options)
        if len(self.devices) > 1:
            return self.from_weights(kind, network.state_dict()).network
        return network.to(self.devices[0])

    def _filled(
        self, kind: Any, location: str | None, source: dict[str, Any], settings: dict[str, Any]
    ) -> Built:
        config, places = deepcopy(self.config), placement(self.devices)
        config.update(settings)
        try:
            network, report = kind.from_pretrained(
                location,
                config=config,
                ignore_mismatched_sizes=True,  # They are reported as random.
                output_loading_info=True,
                use_kernels=False,  # Otherwise transformers fetches code from the Hub, and runs it.
                adapter_kwargs={"local_files_only": True},  # It would look for one even without a network.
                **self._options,
                **source,
                **places,
            )
            network = network if places else network.to(self.devices[0])
        except torch.OutOfMemoryError as error:
            raise too_large(f"the weights of {self.name}", self.devices[0]) from error
        if "disk" in getattr(network, "hf_device_map", {}).values():
            raise InputError(
                f"The weights of {self.name} do not fit on these {len(self.devices)} cards. Name more cards, or "
                "pass --precision=bfloat16."
            )
        return Built(network, {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])})

    @property
    def _options(self) -> dict[str, Any]:
        is_wrapper = text_config_of(self.config) is not self.config
        packed = {"text_config": PACKED_ATTENTION} if is_wrapper else PACKED_ATTENTION
        return {
            "dtype": getattr(torch, self.precision),
            "attn_implementation": packed if self.packed else None,
            "trust_remote_code": self.trust_remote_code,
        }
