import runpy
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import arcuate
from arcuate.models import devices

HERE = Path(__file__).parent
PRETEND = runpy.run_path(str(HERE / "pretend_card.py"))["pretend_card"]
Language = runpy.run_path(str(HERE.parents[1] / "benchmarks" / "gpu_inputs.py"))["Language"]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.2}
FAMILIES = {
    "bert": {"intermediate_size": 48},
    "gpt2": {},
    "llama": {"intermediate_size": 48, "num_key_value_heads": 2},
    "gemma2": {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 8, "sliding_window": 4},
    "phi": {"intermediate_size": 48},  # which is padded, not packed
}


@pytest.fixture(autouse=True)
def forgotten_devices():
    """What a process finds out about its cards once, each test finds out again."""

    def forget():
        for remembered in (devices.trouble_with_cuda, devices.warn_of_idle_card, devices.solver_device):
            remembered.cache_clear()

    forget()
    yield
    forget()


@pytest.fixture
def pretend():
    return PRETEND


@pytest.fixture
def card():
    """Gives the context in which "cuda" works: on the machine's own card, or else on a pretend one."""
    return nullcontext if torch.cuda.is_available() else PRETEND


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """Tiny models and simulated data, which need no network."""
    folder, items = tmp_path_factory.mktemp("gpu"), arcuate.read_stimuli("roles-1-v2")
    language = Language(60, known=" ".join(items.text).replace(".", " ").split())
    sizes = SIZES | {
        "vocab_size": len(language.tokens),
        "pad_token_id": 0,
        "bos_token_id": 2,
        "eos_token_id": 3,
    }
    models = {name: language.save_model(folder / name, name, **sizes | own) for name, own in FAMILIES.items()}
    treebank = language.save_treebank(folder / "trees.conllu", 60, 8)
    return SimpleNamespace(
        models=models,
        items=items,
        texts=language.texts(48, 8),
        treebank=treebank,
        tasks={
            "sst2": language.labelled(40, [8], 2),
            "mnli": language.labelled(40, [8, 6], 3),
            "squad2": language.questions(20, 20),
        }
        | dict.fromkeys(["lm", "lm-pos", "lm-scrambled"], treebank),
    )
