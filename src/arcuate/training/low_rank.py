"""Low-rank tuning (LoRA), through peft: the pretrained weights stay, and each linear layer learns a small change."""

import warnings
from dataclasses import dataclass
from typing import Any

from torch import nn
from transformers.pytorch_utils import Conv1D

from arcuate.errors import InputError, check_choice
from arcuate.models.transformer import Transformer


@dataclass(frozen=True)
class LowRank:
    rank: int
    alpha: float
    #: The last parts of the names of the layers to adapt. Empty for all.
    modules: tuple[str, ...] = ()

    def apply(self, model: Transformer) -> Any:
        """Change the network in place. Gives peft's handle, whose `merge_and_unload` makes it an ordinary one again."""
        import peft

        network, names = model.network, self._layers(model)
        head = [weight for name, weight in network.named_parameters() if name not in model.pretrained_weights]
        config = peft.LoraConfig(r=self.rank, lora_alpha=self.alpha, target_modules=names)
        try:
            with warnings.catch_warnings(
                action="ignore"
            ):  # It says that it has noticed GPT-2's transposed weights.
                tuner = peft.LoraModel(network, config, "default")
        except ValueError as error:
            raise InputError(
                f"peft cannot adapt {model.name}: {str(error)[:300]} Name other layers with --lora-modules."
            ) from error
        for weight in head:
            weight.requires_grad_()
        return tuner

    def _layers(self, model: Transformer) -> list[str]:
        body = set(model.encoder.modules())
        linear = [
            name
            for name, module in model.network.named_modules()
            if isinstance(module, nn.Linear | Conv1D)
            and module in body
            and f"{name}.weight" in model.pretrained_weights
        ]
        kinds = list(dict.fromkeys(name.rpartition(".")[2] for name in linear))
        for kind in self.modules:
            check_choice("lora_modules", kind, kinds)
        return [name for name in linear if name.rpartition(".")[2] in (self.modules or kinds)]
