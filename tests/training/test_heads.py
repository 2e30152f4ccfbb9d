"""Loss and gradients against transformers' own padded models."""

import pytest
import torch
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from arcuate.models import kernels
from arcuate.models.opening import open_model
from arcuate.training import task as task_module
from arcuate.training.loop import backpropagate
from arcuate.training.optimizer import Optimizer, Schedule

BOTH, MASKED, CAUSAL = "AutoModelForPreTraining", "AutoModelForMaskedLM", "AutoModelForCausalLM"


def padded(rows, filler):
    return pad_sequence([torch.as_tensor(row) for row in rows], batch_first=True, padding_value=filler)


def plain_loss(network, name, batch, causal):
    ids = padded([one.tokens.ids for one in batch], getattr(network.config, "pad_token_id", None) or 0)
    inputs = {"input_ids": ids, "attention_mask": padded([[1] * len(one.tokens.ids) for one in batch], 0)}
    if any(batch[0].tokens.types):
        inputs["token_type_ids"] = padded([one.tokens.types for one in batch], 0)
    real, targets = inputs["attention_mask"].bool(), [one.target for one in batch]
    if name in ("sst2", "mnli") and hasattr(network, "linear_head"):
        means = (network(**inputs)[0] * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        return functional.cross_entropy(network.linear_head(means), torch.tensor(targets))
    if name in ("sst2", "mnli"):
        return network(**inputs, labels=torch.tensor(targets)).loss
    if name == "squad2":
        # transformers counts the padding among the candidates, so its own loss serves only without any.
        starts, ends = torch.tensor([target.span for target in targets]).T
        output = network(**inputs, start_positions=starts, end_positions=ends)
        halves = [(output.start_logits, starts), (output.end_logits, ends)]
        unpadded = sum(functional.cross_entropy(x.masked_fill(~real, -torch.inf), y) for x, y in halves) / 2
        return output.loss if real.all() else unpadded
    if causal:
        return network(**inputs, labels=ids.masked_fill(~real, -100)).loss
    labels = torch.full_like(ids, -100)
    for row, target in zip(labels, targets, strict=True):
        row[target.positions] = torch.as_tensor(target.labels)
    is_random = torch.tensor([int(not target.is_next) for target in targets])
    if name == "lm-pos":
        output = network(**inputs, labels=is_random, output_hidden_states=True)
        return output.loss + functional.cross_entropy(
            network.linear_head(output.hidden_states[-1]).mT, labels
        )
    pair = {"next_sentence_label": is_random} if network.config.model_type == "bert" else {}
    return network(**inputs, labels=labels, **pair).loss


def assert_equals_plain(pretrained, task, batch):
    model = task.head(pretrained)
    config = type(model.network.config).from_dict(model.network.config.to_dict())
    plain = type(model.network)(config).eval()
    assert plain.config._attn_implementation in ("sdpa", "eager")
    if hasattr(model.network, "linear_head"):
        plain.linear_head = torch.nn.Linear(*model.network.linear_head.weight.shape[::-1])
    plain.load_state_dict(model.network.state_dict())
    expected = plain_loss(plain, task.name, batch, model.causal)
    expected.backward()

    # The training path, with a dropout too rare ever to happen.
    for module in model.network.train().modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 1e-12
    Optimizer(model.network, Schedule(1, len(batch), 0, 0, "adamw"))
    assert backpropagate(model, task, batch, bfloat16=False).item() == pytest.approx(
        expected.item(), rel=1e-5
    )
    gradients = [{name: one.grad for name, one in net.named_parameters()} for net in (model.network, plain)]
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=2e-5)


@pytest.fixture(autouse=True)
def several_parts(monkeypatch):
    monkeypatch.setitem(task_module.PART_TOKENS, "cpu", 80)


@pytest.mark.parametrize(
    ("architecture", "checkpoint", "name"),
    [
        ("bert", BOTH, "sst2"),
        ("bert", BOTH, "mnli"),
        ("bert", BOTH, "squad2"),
        ("bert", BOTH, "lm"),
        ("bert", BOTH, "lm-pos"),
        ("roberta", MASKED, "mnli"),
        ("roberta", MASKED, "lm"),
        ("distilbert", MASKED, "mnli"),
        ("distilbert", MASKED, "lm"),
        ("modernbert", MASKED, "mnli"),
        ("modernbert", MASKED, "squad2"),
        ("modernbert", MASKED, "lm"),
        ("gpt2", CAUSAL, "mnli"),
        ("gpt2", CAUSAL, "lm-scrambled"),
        ("llama", CAUSAL, "sst2"),
        ("llama", CAUSAL, "lm"),
        ("mistral", CAUSAL, "lm"),
    ],
)
def test_loss_and_gradients_equal_transformers(architecture, checkpoint, name, tiny, examples_of):
    model = open_model(tiny(architecture, checkpoint))
    task, examples = examples_of(model, name)
    by_length = sorted(examples, key=lambda example: len(example.tokens.ids))
    assert_equals_plain(model, task, [by_length[0], *examples[:5]])


def test_the_span_loss_is_transformers_own_where_nothing_is_padded(tiny, examples_of):
    model = open_model(tiny("bert", BOTH))
    task, examples = examples_of(model, "squad2")
    assert_equals_plain(model, task, [example for example in examples if len(example.tokens.ids) == 40][:6])


def test_an_encoder_without_a_head_of_its_own_gets_a_linear_one(tiny, examples_of):
    model = open_model(tiny("t5", dropout_rate=0.0))
    task, examples = examples_of(model, "mnli")
    assert_equals_plain(model, task, examples[:6])


def test_the_onednn_product_gives_the_same_gradients(tiny, examples_of, monkeypatch):
    monkeypatch.setattr(kernels, "onednn_is_faster", torch.backends.mkldnn.is_available)
    model = open_model(tiny("gpt2", CAUSAL))
    task, examples = examples_of(model, "sst2")
    assert_equals_plain(model, task, examples[:6])
