"""What arcuate knows about each architecture. Any other runs as transformers runs it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Architecture:
    #: Where the layers are, in the base model.
    blocks: str
    #: Whether sentences can lie end to end: all attention is global, and positions are an input.
    packs: bool = True
    #: The module of a block from whose inputs onwards no token looks at another.
    tokenwise_from: str | None = None
    #: RoBERTa counts positions from one past the padding token's id.
    positions_follow_padding: bool = False


_ROBERTA = Architecture("encoder.layer", tokenwise_from="attention.output", positions_follow_padding=True)
ARCHITECTURES = {
    "bert": Architecture("encoder.layer", tokenwise_from="attention.output"),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": Architecture("transformer.layer", tokenwise_from="sa_layer_norm"),
    "gpt2": Architecture("h"),
    "gpt_neox": Architecture("layers"),
    "llama": Architecture("layers"),
    "modernbert": Architecture("layers", packs=False),
    "t5": Architecture("block", packs=False),
}


def architecture_of(config: Any) -> Architecture | None:
    """None for an unlisted architecture, and for a checkpoint that alters a listed one."""
    if getattr(config, "auto_map", None) or hasattr(config, "is_causal"):
        return None
    return ARCHITECTURES.get(config.model_type)


def is_causal(config: Any) -> bool:
    """Whether each token sees only those before it."""
    from transformers.models.auto import modeling_auto

    if config.is_encoder_decoder or config.model_type == "xlnet":
        return False
    if getattr(config, "use_bidirectional_attention", False) or not getattr(config, "is_causal", True):
        return False
    if config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        return bool(getattr(config, "is_decoder", False))
    return (
        config.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        or config.model_type in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES
        or "AutoModelForCausalLM" in getattr(config, "auto_map", {})
    )
