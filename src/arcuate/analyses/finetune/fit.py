"""Fine-tuning, from its options to each run's readings."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from arcuate.analyses.finetune.options import SNAPSHOTS, FinetuneOptions
from arcuate.analyses.finetune.tables import Run, one_run
from arcuate.analyses.probe.corpus import read_corpus
from arcuate.analyses.probe.fit import live_scores
from arcuate.analyses.steps import Cell
from arcuate.api.embedding import ModelOptions
from arcuate.data.datasets import DataFile, locate
from arcuate.data.hashes import table_hash
from arcuate.data.text.corpus import corpus_files
from arcuate.errors import InputError
from arcuate.models.adapters import check_peft
from arcuate.models.opening import resolve_layers
from arcuate.models.transformer import Transformer
from arcuate.options import as_names, picked, refuse_unused, without
from arcuate.results.input_places import check_inputs_spared, paths_in
from arcuate.training import loop
from arcuate.training.low_rank import LowRank
from arcuate.training.optimizer import Schedule
from arcuate.training.record import Gauge, Recorder
from arcuate.training.task import Task
from arcuate.training.tasks import task_named

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs

NOT_IN_A_PREVIEW = "has no use in a preview, which trains and saves nothing. Leave it out until you train."


@dataclass(frozen=True)
class _Setup:
    """All that the runs share. The model has no weights yet."""

    pretrained: Transformer
    task: Task
    data: Any
    readings: dict[Any, Gauge]  # "scores", "probes", and each set of stimuli by its number
    facts: dict[str, Any]
    account: list[str]


def _opened(options: FinetuneOptions) -> tuple[Transformer, Task]:
    task = options.task
    if isinstance(task, str):
        task = task_named(
            task,
            max_length=options.max_length,
            stride=options.stride,
            scramble=options.scramble,
            tagger=str(options.tagger),
        )
    elif hasattr(task, "max_length") and options.max_length != FinetuneOptions.max_length:
        task = copy(task)
        task.max_length = options.max_length
    if options.lora_rank is not None:
        check_peft("--lora-rank")
    running = without(picked(ModelOptions, vars(options)), ["precision"])
    opened = ModelOptions(**running).open(options.model)
    if not isinstance(opened, Transformer):
        raise InputError(
            f"{opened.name} holds static vectors, which cannot be fine-tuned. Name a transformer."
        )
    return replace(opened, network=None, borrowed=False, precision="float32"), task


def _prepared(inputs: Inputs, options: FinetuneOptions) -> _Setup:
    (pretrained, task), files = _opened(options), options.files()
    readings: dict[Any, Gauge] = {
        number: (options.every, options.plan(pretrained, stimuli))
        for number, stimuli in enumerate(inputs.to_read)
    }
    described: dict[str, Any] = {"train": _digest(files["train"]), "dev": None, "probe": None}
    account = []
    if probing := options.probing:
        resolve_layers(pretrained, probing.layers)
        corpus = read_corpus([pretrained], probing)
        readings["probes"] = (options.probe_every, partial(live_scores, corpus, probing))
        described["probe"], account = corpus.facts(), corpus.account(probing)
    dev = files["dev"].source if "dev" in files else None
    data, dev_data = task.read(pretrained, options.train, dev, options.steps * options.batch_size)
    held_out = [] if dev_data is None else task.held_out(pretrained, dev_data, options.max_dev)
    if held_out:
        readings["scores"] = (options.score_every, partial(_score, task, held_out))
        account.insert(0, f"Held-out data: {task.account(dev_data)}")
    elif dev is not None:
        raise InputError(f"The held-out data gives no example for {task.name}. Add more, or leave out --dev.")
    bfloat16 = options.precision == "bfloat16" or (
        options.precision == "auto" and loop.has_fast_bfloat16(pretrained.device)
    )
    facts = {
        "task": task.name,
        "inputs": described | ({"dev": _digest(files["dev"])} if "dev" in files else {}),
        "held_out_examples": len(held_out),
        "max_length": min(getattr(task, "max_length", pretrained.window), pretrained.window),
        "precision": "bfloat16" if bfloat16 else "float32",
        "device": str(pretrained.device),
    }
    return _Setup(pretrained, task, data, readings, facts, [f"Training data: {task.account(data)}", *account])


def _score(task: Task, examples: list[Any], model: Transformer) -> dict[str, float]:
    return {name: float(value) for name, value in task.score(model, examples).items()}


def _digest(file: DataFile) -> dict[str, str]:
    if isinstance(file.source, pd.DataFrame):
        return {"sha256": table_hash(file.source)}
    digest, paths = hashlib.sha256(), [locate(source, file.split) for source in paths_in([file.source])]
    if not paths or not all(path.exists() for path in paths):
        return {}
    for path in paths:
        for name in corpus_files(path) if path.is_dir() else [path]:
            with name.open("rb") as opened:
                hashlib.file_digest(opened, lambda: digest)
    return {"sha256": digest.hexdigest()}


def check(inputs: Inputs, options: FinetuneOptions) -> list[str]:
    if options.save_model is not None:
        folder, read = Path(options.save_model).expanduser(), [options.model, options.train, options.dev]
        check_inputs_spared(folder, [folder / "config.json"], paths_in(read), "--save-model")
    return inputs.once(_prepared, options).account


def fit(inputs: Inputs, options: FinetuneOptions) -> Iterator[tuple[Cell, Run]]:
    prepared = inputs.once(_prepared, options)
    schedule = Schedule(
        options.steps, options.batch_size, options.learning_rate, options.warmup, options.optimizer
    )
    rank, modules = options.lora_rank, tuple(as_names(options.lora_modules))
    low_rank = None if rank is None else LowRank(rank, options.lora_alpha or rank, modules)
    for run in (run for run in range(1, options.runs + 1) if inputs.wants(Cell(run=run))):
        recorder = Recorder(prepared.readings, options.steps, options.model_folder(run))
        label = f"Fine-tuning on {prepared.task.name}"
        losses = loop.train(
            prepared.pretrained,
            prepared.task,
            prepared.data,
            schedule,
            seed=loop.seed_of_run(options.seed, run),
            bfloat16=prepared.facts["precision"] == "bfloat16",
            snapshot=recorder,
            low_rank=low_rank,
            label=f"{label}, run {run} of {options.runs}" if options.runs > 1 else label,
        )
        training = {
            "loss": losses,
            "learning_rate": [schedule.rate(step) for step in range(options.steps + 1)],
        }
        facts = prepared.facts | {"task_method": prepared.task.describe()}
        yield Cell(run=run), one_run(run, training, recorder.readings, facts)


def first_examples(options: FinetuneOptions, count: int) -> pd.DataFrame:
    unused = (
        options.unused_in_training()
        | SNAPSHOTS
        | dict.fromkeys(["save_model", "probe_train"], NOT_IN_A_PREVIEW)
    )
    refuse_unused(FinetuneOptions, vars(options), unused)
    pretrained, task = _opened(options)
    data, _ = task.read(pretrained, options.train, options.dev, 1)
    examples = islice(loop.example_stream(task, pretrained, data, loop.seed_of_run(options.seed, 1)), count)
    tokens_of = pretrained.tokenizer.convert_ids_to_tokens
    rows = [
        (" ".join(tokens_of(list(example.tokens.ids))), task.describe_target(pretrained, example))
        for example in examples
    ]
    return pd.DataFrame(rows, columns=["input", "target"])


def preview(options: FinetuneOptions) -> str:
    examples = first_examples(options, 8).itertuples()
    return "\n\n".join(f"Input:  {row.input}\nTarget: {row.target}" for row in examples)
