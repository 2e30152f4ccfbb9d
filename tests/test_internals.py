"""What arcuate uses of other libraries without their promise. docs/architecture.md lists the same."""

import inspect
import platform
import runpy
from pathlib import Path

import pytest
import submitit
import torch
import transformers
from huggingface_hub import errors
from transformers.activations import NewGELUActivation
from transformers.models.auto import modeling_auto
from transformers.pytorch_utils import Conv1D

from arcuate.models.architectures import ARCHITECTURES
from arcuate.models.kernels import _FusedGelu, _OneDnnConv1D
from arcuate.models.processor import Processor, processor

FAMILIES = runpy.run_path(str(Path(__file__).parent / "models" / "families.py"))


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
def test_swapped_modules_compute_what_transformers_own_do():
    torch.manual_seed(0)
    inputs = torch.randn(1, 5, 4)
    for module, faster in [(Conv1D(3, 4), _OneDnnConv1D), (NewGELUActivation(), _FusedGelu)]:
        expected, module.__class__ = module(inputs), faster
        with torch.no_grad():
            torch.testing.assert_close(module(inputs), expected)


@pytest.mark.skipif(platform.system() != "Linux", reason="it compares with what Linux says")
def test_torch_names_the_processors_features():
    words = set(Path("/proc/cpuinfo").read_text().split())
    expected = Processor(
        "AuthenticAMD" in words, "avx512f" in words, bool({"avx512_bf16", "amx_bf16"} & words)
    )
    assert processor() == expected


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_modules_lie_where_they_are_sought(name):
    network, architecture = FAMILIES["tiny_network"](name), ARCHITECTURES[name]
    blocks = (network.get_encoder() if network.config.is_encoder_decoder else network).get_submodule(
        architecture.blocks
    )
    assert len(blocks) == FAMILIES["N_LAYERS"]
    assert isinstance(blocks[0].get_submodule(architecture.tokenwise_from or ""), torch.nn.Module)
    assert not architecture.packs or any(hasattr(module, "is_causal") for module in blocks[0].modules())


def test_transformers_lists_the_kinds_of_models():
    assert "bert" in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    assert "gpt2" in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    assert "gemma3" in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES


def test_a_class_names_its_tied_weights():
    assert transformers.GPT2LMHeadModel._tied_weights_keys == {"lm_head.weight": "transformer.wte.weight"}


def test_a_head_reads_what_its_bodys_forward_gives():
    config = transformers.BertConfig(hidden_size=12, num_hidden_layers=1, intermediate_size=4, vocab_size=4)
    network, pooled = transformers.BertForSequenceClassification(config).eval(), torch.ones(1, 12)
    output = transformers.modeling_outputs.BaseModelOutputWithPoolingAndCrossAttentions(pooled[None], pooled)
    network.base_model.forward = lambda *_, **__: output
    torch.testing.assert_close(
        network(torch.zeros(1, 1, dtype=torch.long)).logits, network.classifier(pooled)
    )


def test_the_hubs_errors_are_its_clients_and_conversion_can_be_switched_off():
    assert issubclass(errors.HfHubHTTPError, errors.HTTPError)
    assert errors.HTTPError.__module__.startswith("httpx")
    assert "DISABLE_SAFETENSORS_CONVERSION" in inspect.getsource(transformers.modeling_utils)
    assert "_tqdm_active" in inspect.getsource(type(transformers.utils.logging.tqdm))


def test_submitit_names_a_jobs_files_and_its_refusal(tmp_path):
    paths = submitit.SlurmJob(tmp_path, "7_1").paths
    assert paths.result_pickle.parent == paths.stdout.parent == tmp_path
    assert issubclass(submitit.core.utils.FailedJobError, RuntimeError)
