"""Faster ways to compute what transformers' own modules compute."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from arcuate.models.dropout import drop
from arcuate.models.processor import processor


def onednn_is_faster() -> bool:
    """On AMD processors, torch's default float32 product (MKL's) leaves AVX-512 unused; oneDNN's does not."""
    return processor().is_amd and processor().has_avx512 and torch.backends.mkldnn.is_available()


def _onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if inputs.dtype != torch.float32 or torch.is_autocast_enabled("cpu") or not inputs.numel():
        return functional.linear(inputs, weight, bias)
    if torch.is_grad_enabled():
        return functional.linear(inputs.contiguous().to_mkldnn(), weight.contiguous(), bias).to_dense()
    # The same product without the copies in and out, and without a gradient.
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return _onednn_linear(input, self.weight, self.bias)


class _OneDnnConv1D(Conv1D):
    def forward(self, x: Tensor) -> Tensor:
        return _onednn_linear(x, self.weight.T, self.bias)


class _FusedGelu(NewGELUActivation):
    def forward(self, input: Tensor) -> Tensor:
        return functional.gelu(input, approximate="tanh")


class _Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return drop(input, self.p) if self.training else input


def use_faster_kernels(network: nn.Module, device: torch.device) -> None:
    """Change how modules compute, in place. Their weights and names stay, so the model saves as usual."""
    faster: dict[type, type] = {NewGELUActivation: _FusedGelu, nn.Dropout: _Dropout}
    if device.type == "cpu" and onednn_is_faster():
        faster |= {nn.Linear: _OneDnnLinear, Conv1D: _OneDnnConv1D}
    for module in network.modules():
        module.__class__ = faster.get(type(module), type(module))
        if isinstance(module, _OneDnnConv1D):
            # GPT-2 stores its weights transposed. Lay them out as oneDNN reads them, once.
            module.weight.data = module.weight.data.T.contiguous().T
