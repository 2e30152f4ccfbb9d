"""Seconds per training step, beside transformers' Trainer with per-batch padding, on the same real batches.

The first update, which makes the optimiser's state, is not timed. The losses are checked to agree without dropout.
"""

import argparse
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
import transformers
from measuring import REAL_DATA, clock, measure, print_comparison

from arcuate.models.attention import pad
from arcuate.models.opening import open_model
from arcuate.training import loop
from arcuate.training.optimizer import Schedule
from arcuate.training.tasks import task_named

# Each task's data, transformers' class for it, and the steps to time.
TASKS = {
    "sst2": ("sst2/train.tsv", "AutoModelForSequenceClassification", 5),
    "mnli": ("mnli/train.tsv", "AutoModelForSequenceClassification", 2),
    "qqp": ("qqp/train.tsv", "AutoModelForSequenceClassification", 2),
    "lm": ("books", "AutoModelForPreTraining", 1),
    "squad2": ("squad2/train.json", "AutoModelForQuestionAnswering", 1),
}


@dataclass(frozen=True)
class Setting:
    model: Any
    task: str
    train: Any
    steps: int
    batch_size: int = 32
    device: str = "cpu"


def prepare(setting):
    model = open_model(setting.model, device=setting.device)
    task = task_named(setting.task, max_length=128, stride=None, scramble="words", tagger="")
    count = (setting.steps + 2) * setting.batch_size
    data, _ = task.read(model, setting.train, None, 1)
    examples = list(islice(loop.example_stream(task, model, data, seed=0), count))
    # A few of the longest, so that nothing is padded: transformers' span loss depends on its padding.
    checked = sorted(examples, key=lambda example: len(example.tokens.ids))[-2:]
    torch.manual_seed(0)
    return model, task, data, examples, checked, task.head(model)


def arcuate_job(setting):
    model, task, data, _, checked, loaded = prepare(setting)
    with torch.no_grad():
        loss = task.loss(loaded, checked, checked).item()
    # The snapshot of a step comes between its backward pass and its update, so two lie one whole step apart.
    steps, times = setting.steps, []

    class Enough(Exception):
        pass

    def note_time(step, _):
        times.append(clock())
        if step == steps + 1:
            raise Enough

    def job():
        schedule, bfloat16 = (
            Schedule(250, setting.batch_size, 2e-5, 0.1, "adamw"),
            loop.has_fast_bfloat16(model.device),
        )
        with suppress(Enough):
            loop.train(model, task, data, schedule, seed=0, bfloat16=bfloat16, snapshot=note_time)
        return np.diff(times)[1:].mean(), loss

    return job


def collate(name, examples):
    targets = [example.target for example in examples]
    inputs = {
        "input_ids": pad([example.tokens.ids for example in examples], 0),
        "token_type_ids": pad([example.tokens.types for example in examples], 0),
        "attention_mask": pad([[1] * len(example.tokens.ids) for example in examples], 0),
    }
    if name == "squad2":
        inputs["start_positions"], inputs["end_positions"] = np.transpose([target.span for target in targets])
    elif name == "lm":
        inputs["labels"] = np.full_like(inputs["input_ids"], -100)
        for row, target in zip(inputs["labels"], targets, strict=True):
            row[target.positions] = target.labels
        inputs["next_sentence_label"] = [int(not target.is_next) for target in targets]
    else:
        inputs["labels"] = targets
    return {key: torch.as_tensor(value) for key, value in inputs.items()}


def trainer_job(setting, bfloat16):
    (*_, examples, checked, loaded), name = prepare(setting), setting.task
    network = getattr(transformers, TASKS[name][1]).from_pretrained(
        setting.model, num_labels=loaded.network.config.num_labels
    )
    network.load_state_dict(loaded.network.state_dict())
    with torch.no_grad():
        loss = network(**collate(name, checked)).loss.item()
    times = []

    class Clock(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, *_, **__):
            times.append(clock())

    def job():
        with tempfile.TemporaryDirectory() as folder:
            settings = transformers.TrainingArguments(
                folder,
                max_steps=len(examples) // setting.batch_size,
                per_device_train_batch_size=setting.batch_size,
                learning_rate=2e-5,
                weight_decay=0.01,
                bf16=bfloat16,
                use_cpu=setting.device == "cpu",
                train_sampling_strategy="sequential",
                remove_unused_columns=False,
                save_strategy="no",
                disable_tqdm=True,
            )
            trainer = transformers.Trainer(
                network, settings, partial(collate, name), examples, callbacks=[Clock]
            )
            trainer.remove_callback(transformers.PrinterCallback)
            trainer.train()
        return np.diff(times)[1:].mean(), loss

    return job


def per_step(job, *arguments):
    measured = measure(job, *arguments, repeats=1)
    return replace(measured, seconds=measured.answer[0], answer=measured.answer[1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--model", default="google-bert/bert-base-uncased")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--bfloat16", action="store_true", help="time that Trainer even where it is emulated")
    options = parser.parse_args()
    for name in options.tasks:
        train, _, steps = TASKS[name]
        setting = Setting(options.model, name, REAL_DATA / "text" / train, steps, options.batch_size)
        ours = per_step(arcuate_job, setting)
        peers = {"Trainer, float32": per_step(trainer_job, setting, False)}
        if options.bfloat16 or loop.has_fast_bfloat16(torch.device("cpu")):
            peers["Trainer, bfloat16"] = per_step(trainer_job, setting, True)
        assert all(np.isclose(ours.answer, peer.answer, rtol=1e-4) for peer in peers.values())
        print_comparison(f"{name}: one step of {options.batch_size} examples, {options.model}", ours, peers)
