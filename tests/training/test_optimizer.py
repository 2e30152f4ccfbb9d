import copy

import numpy as np
import pytest
import torch

from arcuate.models.dropout import drop
from arcuate.training.optimizer import Optimizer, Schedule


class Network(torch.nn.Sequential):
    def get_input_embeddings(self):
        return self[0]


def test_the_rate_is_the_papers():
    rates = [Schedule(250, 32, 1.0, 0.1, "adamw").rate(step) for step in (0, 24, 25, 249)]
    assert rates == pytest.approx([0, 24 / 25, 0.9, 1 / 250])


@pytest.mark.parametrize("kind", ["adamw", "bert-adam"])
def test_updates_equal_adam_written_out(kind):
    torch.manual_seed(0)
    ours = Network(torch.nn.Embedding(9, 4), torch.nn.LayerNorm(4), torch.nn.Linear(4, 3)).double()
    ours[2].weight.data = ours[2].weight.data.T.contiguous().T  # as the oneDNN product lays out GPT-2's
    plain, schedule = copy.deepcopy(ours), Schedule(10, 1, 0.1, 0.2, kind)
    optimizer = Optimizer(ours, schedule)
    moments = {name: [0, 0] for name, _ in plain.named_parameters()}
    for step in range(10):
        ids, scale = torch.randint(9, (5,)), [1e-5, 10][step % 2]  # so that both epsilon and clipping matter
        for network in (ours, plain):
            (scale * network(ids).square().mean()).backward()
        optimizer.update(step)
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        for name, weight in plain.named_parameters():
            first, second = moments[name]
            first, second = moments[name] = (
                0.9 * first + 0.1 * weight.grad,
                0.999 * second + 0.001 * weight.grad**2,
            )
            if kind == "adamw":
                first, second = first / (1 - 0.9 ** (step + 1)), second / (1 - 0.999 ** (step + 1))
            decay = 0.01 * weight.data if name in ("0.weight", "2.weight") else 0
            weight.data -= schedule.rate(step) * (first / (second.sqrt() + 1e-6) + decay)
        plain.zero_grad()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict(), rtol=1e-8, atol=1e-10)


def test_dropout_has_its_rate_keeps_the_mean_and_follows_the_seed():
    values = torch.ones(999, 1001, requires_grad=True)
    torch.manual_seed(1)
    first, second = drop(values, 0.1), drop(values, 0.1)
    assert (first == 0).double().mean().item() == pytest.approx(0.1, abs=1e-3)
    assert first.mean().item() == pytest.approx(1, abs=2e-3)
    assert np.corrcoef(first.detach().ravel(), second.detach().ravel())[0, 1] == pytest.approx(0, abs=5e-3)
    assert torch.equal(torch.autograd.grad(first.sum(), values)[0], first)
    torch.manual_seed(1)
    assert torch.equal(drop(values, 0.1), first)
