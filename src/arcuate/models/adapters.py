"""An adapter from peft, merged into the weights of the model that it was trained on."""

import inspect
import warnings
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import torch
import transformers

from arcuate.errors import InputError
from arcuate.models.architectures import is_causal, is_half_of_a_pair
from arcuate.models.hub import Checkpoint
from arcuate.models.weights import Builder, language_class

_CLASS_OF_TASK = {
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
}
#: peft puts this before the name of every weight.
_PREFIX = "base_model.model."


def check_peft(what: str) -> None:
    if not find_spec("peft"):
        raise InputError(f'{what} needs peft. Run: pip install "arcuate[adapters]"')


def adapted_weights(builder: Builder, adapter: Checkpoint, base: Checkpoint) -> dict[str, torch.Tensor]:
    """The base's weights with the adapter's change added, on the CPU. Those that neither has are left out."""
    import peft

    if "strict_adapter_check" not in inspect.signature(peft.PeftModel.from_pretrained).parameters:
        raise InputError(
            f"peft {peft.__version__} cannot check that {adapter.name} fits its base. "
            'Run: pip install --upgrade "arcuate[adapters]"'
        )
    config = peft.PeftConfig.from_pretrained(adapter.location, **adapter.options)
    if config.is_prompt_learning:
        raise InputError(
            f"{adapter.name} is a learnt prompt, which changes no weights. Give an adapter such as LoRA."
        )
    saved = peft.load_peft_weights(adapter.location, device="cpu", **adapter.options)
    saved = {name.removeprefix(_PREFIX): weight for name, weight in saved.items()}
    kind, settings = _trained_as(builder, config, saved)
    network, random = replace(builder, devices=[torch.device("cpu")]).from_files(kind, base, **settings)
    with warnings.catch_warnings(action="ignore"):
        # An adapter whose names do not fit would otherwise leave the base as it is.
        wrapped = peft.PeftModel.from_pretrained(
            network,
            adapter.location,
            config=config,
            torch_device="cpu",
            strict_adapter_check="error",
            **adapter.options,
        )
        merged = wrapped.merge_and_unload().state_dict()
    return {name: weight for name, weight in merged.items() if name not in random or name in saved}


def _trained_as(builder: Builder, adapter: Any, saved: dict[str, torch.Tensor]) -> tuple[Any, dict[str, int]]:
    """The class whose names the adapter's weights have, and the size of a head that it brings."""
    heads = [
        len(weight)
        for name, weight in saved.items()
        if name.startswith(("classifier.", "score.", "qa_outputs.")) and "lora_" not in name
    ]
    settings = {"num_labels": min(heads)} if heads else {}
    recorded = getattr(transformers, (adapter.auto_mapping or {}).get("base_model_class", ""), None)
    if isinstance(recorded, type) and issubclass(recorded, transformers.PreTrainedModel):
        return recorded, settings
    if adapter.task_type in _CLASS_OF_TASK:
        return getattr(transformers, _CLASS_OF_TASK[adapter.task_type]), settings
    config, bare = builder.config, builder.without_weights(transformers.AutoModel)
    if {name.partition(".")[0] for name in saved} <= dict(bare.named_children()).keys():
        return transformers.AutoModel, settings
    if is_half_of_a_pair(config):
        return transformers.AutoModelForSeq2SeqLM, settings
    return language_class(config) if is_causal(config) else transformers.AutoModelForMaskedLM, settings
