"""Fine-tuning a model, and following its representations step by step."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from arcuate.analyses.finetune.options import PREVIEW, SNAPSHOTS, unused_in_training
from arcuate.analyses.finetune.result import FinetuneResult, data_origin, join_runs, one_run, with_snapshots
from arcuate.analyses.probe import live_probe, treebanks_account
from arcuate.api.defaults import with_defaults
from arcuate.api.unused import refuse_unused
from arcuate.errors import InputError, check_choice, check_count
from arcuate.results.result import new_provenance
from arcuate.results.saving import paths_in

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.models.opening import ModelLike
    from arcuate.models.transformer import Transformer
    from arcuate.training.task import Task


def finetune(
    model: ModelLike,
    task: str | Task,
    train: Any,
    *,
    dev: Any = None,
    stimuli: Any = None,
    steps: int = 250,
    every: int = 5,
    runs: int = 1,
    seed: int = 0,
    layers: int | Literal["all"] | Sequence[int] = -1,
    pooling: Literal["mean", "cls", "last"] | Sequence[Literal["mean", "cls", "last"]] = "mean",
    context: int | Literal["all"] = 0,
    score_every: int = 50,
    max_dev: int = 1000,
    batch_size: int = 32,
    learning_rate: float = 2e-5,
    warmup: float = 0.1,
    optimizer: Literal["adamw", "bert-adam"] = "adamw",
    max_length: int = 128,
    stride: int | None = None,
    scramble: Literal["words", "pieces"] = "words",
    tagger: str = "en_core_web_sm",
    probe_train: str | Path | None = None,
    probe_test: str | Path | None = None,
    probe_every: int = 50,
    probe_layers: int | Literal["all"] | Sequence[int] = -1,
    probe_max_train: int | None = None,
    save_model: Path | None = None,
    precision: Literal["auto", "float32", "bfloat16"] = "auto",
    device: str = "auto",
    trust_remote_code: bool = False,
    after_run: Callable[[FinetuneResult], object] | None = None,
) -> FinetuneResult:
    """Fine-tune a model on a task, and take the stimuli's vectors from it as it learns.

    `model` is a Hugging Face name or folder. `task` is sst2, mnli, qqp, squad2, lm, lm-scrambled,
    lm-scrambled-para, lm-pos, classify, or a `Task` of your own. `train` and `dev` are files, folders of a
    corpus, DataFrames, or datasets' names. `stimuli` are as for `embed`.

    `after_run` is given the result so far as each run ends. If a later run fails or is interrupted, the
    exception carries that result too, as its attribute `finished`.

    Parameters
    ----------
    steps
        How many batches to learn from.
    every
        The steps between two snapshots of the stimuli's vectors. The first and last steps always have one.
    runs
        How many times to fine-tune, each with its own seed and its own sample of the data.
    seed
        Decides the samples, the new head and dropout.
    layers
        The layers of the snapshots: one, several, or "all". 0 is the embeddings and -1 is the last.
    pooling
        How a stimulus's tokens become one vector: their mean, the first (cls) or the last. Several may be given.
    context
        How many of its passage's preceding sentences the model reads before a stimulus, or "all".
    score_every
        The steps between two held-out scores.
    max_dev
        The most held-out examples (for squad2, questions) to score. They are the same in every run.
    batch_size
        The examples in a step.
    learning_rate
        The rate that falls linearly to 0 over the steps.
    warmup
        The share of the steps over which the rate first rises from 0.
    optimizer
        "bert-adam" is AdamW without bias correction, as in BERT and the paper. Its early steps are larger.
    max_length
        The most tokens in a training example. Longer texts are cut, and squad2's passages become windows.
    stride
        For squad2, the tokens between the starts of two windows. By default a third of max-length.
    scramble
        What the scrambled tasks shuffle. The paper says words, and its code shuffled word pieces.
    tagger
        For lm-pos on plain text, the spaCy pipeline that gives the tags.
    probe_train
        A treebank (a CoNLL-U file or a dataset's name) on which to train a structural probe as the model learns.
    probe_test
        The treebank that scores the probe. By default a dataset's dev split, or else a fifth of probe-train.
    probe_every
        The steps between two probes. The first and last steps always have one.
    probe_layers
        The layers to probe: one, several, or "all".
    probe_max_train
        Train each probe on a random sample of this many sentences, not on all.
    save_model
        A new folder for the fine-tuned model, in Hugging Face's form. Several runs go into run-1, run-2 and so on.
    precision
        What training computes in. "auto" is bfloat16 where the hardware has it. Weights, snapshots and scores
        are always float32.
    device
        "cpu", "cuda" or a card such as "cuda:1". "auto" takes CUDA where there is one.
    trust_remote_code
        Let a model run the Python code in its repository. Read that code first.
    """
    data_and_hooks = ("model", "task", "train", "dev", "stimuli", "after_run")
    options = {name: value for name, value in locals().items() if name not in data_and_hooks}
    from arcuate.training.record import check_model_folder

    check_finetune(task, train, dev, stimuli, options)
    if save_model is not None:
        save_model = Path(save_model).expanduser().absolute()
        check_model_folder(save_model)
    check_model_place(model, train, dev, options)
    train_run, _ = prepare_runs(model, task, train, dev, [] if stimuli is None else [stimuli], options)
    finished: list[FinetuneResult] = []
    for run in range(1, runs + 1):
        try:
            finished.append(train_run(run, model_folder(save_model, run, runs))[-1])
        except BaseException as error:
            if finished:
                error.finished = join_runs(finished)  # type: ignore[attr-defined]
                error.add_note("The runs that finished are in this exception's attribute `finished`.")
            raise
        if after_run is not None:
            after_run(join_runs(finished))
    return join_runs(finished)


def check_finetune(task: str | Task, train: Any, dev: Any, stimuli: Any, options: Mapping[str, Any]) -> None:
    """Refuse the options that this fine-tuning has no use for."""
    unused = unused_in_training(task, train, dev, options)
    refuse_unused(finetune, options, unused | (SNAPSHOTS if stimuli is None else {}))


def check_model_place(model: ModelLike, train: Any, dev: Any, options: Mapping[str, Any]) -> None:
    """Refuse to save the model where it would be read as training data."""
    from arcuate.results.input_places import check_inputs_spared

    if options["save_model"] is not None:
        folder = Path(options["save_model"]).expanduser()
        check_inputs_spared(folder, [folder / "config.json"], paths_in([model, train, dev]), "--save-model")


def model_folder(save_model: Path | None, run: int, runs: int) -> Path | None:
    return save_model / f"run-{run}" if save_model and runs > 1 else save_model


def prepare_runs(
    model: ModelLike, task: str | Task, train: Any, dev: Any, stimuli: Sequence[Any], options: dict[str, Any]
) -> tuple[Callable[[int, Path | None], list[FinetuneResult]], list[str]]:
    """Make every refusal, without weights. `options` are all of `finetune`'s, and `stimuli` are several sets.

    Returns the function that trains one run, by its number, and saves its model in a folder if given one. That
    gives the run's result without features, and then with those of each set. Beside it is the account of the data.
    """
    from arcuate.data.datasets import has_dev_split
    from arcuate.models.features import plan_features
    from arcuate.training import loop
    from arcuate.training.optimizer import Schedule
    from arcuate.training.record import Reader, Recorder

    pretrained, chosen = _open(model, task, options)
    steps, runs, seed, precision = (options[name] for name in ("steps", "runs", "seed", "precision"))
    embedding = {name: options[name] for name in ("layers", "pooling", "context")}
    followed = {f"features {number}": own for number, own in enumerate(stimuli)}
    readers: dict[str, Reader] = {
        name: (options["every"], plan_features(pretrained, own, **embedding))
        for name, own in followed.items()
    }
    treebanks = None
    if options["probe_train"] is not None:
        probing = {name: options[f"probe_{name}"] for name in ("train", "test", "layers", "max_train")}
        probe, treebanks = live_probe(pretrained, **probing, seed=seed)
        readers["probes"] = (options["probe_every"], probe)
    if dev is None and has_dev_split(train):
        dev = train
    train_data, dev_data = chosen.read(pretrained, train, dev, steps * options["batch_size"])
    held_out = [] if dev_data is None else chosen.held_out(pretrained, dev_data, options["max_dev"])
    if held_out:
        readers["scores"] = (options["score_every"], partial(_score, chosen, held_out))
    elif dev is not None:
        raise InputError(
            f"The held-out data gives no example for {chosen.name}. Add more, or leave out --dev."
        )

    schedule = Schedule(
        steps, *(options[name] for name in ("batch_size", "learning_rate", "warmup", "optimizer"))
    )
    bfloat16 = loop.has_fast_bfloat16(pretrained.device) if precision == "auto" else precision == "bfloat16"
    account = [f"Training data: {chosen.account(train_data)}"]
    account += [] if dev_data is None else [f"Held-out data: {chosen.account(dev_data)}"]
    account += [] if treebanks is None else treebanks_account(treebanks)
    facts = {
        "task": chosen.name,
        "account": account,
        "model": {"name": pretrained.name, "source": pretrained.source, "revision": pretrained.revision},
        "inputs": {"train": data_origin(train, "train"), "dev": data_origin(dev, "dev"), "probe": treebanks},
        "held_out_examples": len(held_out),
        "max_length": min(getattr(chosen, "max_length", pretrained.window), pretrained.window),
        "precision": "bfloat16" if bfloat16 else "float32",
        "device": str(pretrained.device),
    }

    def train_run(run: int, folder: Path | None) -> list[FinetuneResult]:
        recorder = Recorder(readers, steps, folder)
        losses = loop.train(
            pretrained,
            chosen,
            train_data,
            schedule,
            seed=loop.seed_of_run(seed, run),
            bfloat16=bfloat16,
            snapshot=recorder,
            label=f"Fine-tuning on {chosen.name}" + (f", run {run} of {runs}" if runs > 1 else ""),
        )
        rates = [schedule.rate(step) for step in range(steps + 1)]
        provenance = new_provenance("finetune", options, **facts, task_method=chosen.describe())
        result = one_run(run, {"loss": losses, "learning_rate": rates}, recorder.readings, provenance)
        return [result, *(with_snapshots(result, recorder.readings.pop(name)) for name in followed)]

    return train_run, account


def preview_task(
    model: ModelLike, task: str | Task, train: Any, count: int = 8, **options: Any
) -> pd.DataFrame:
    """The first `count` examples that `finetune` would train on, as the model sees them.

    `model`, `task`, `train` and the other `options` are those of `finetune`, but for those that ask for
    snapshots, a probe or a saved model.

    Returns
    -------
    DataFrame with the columns `input` (the tokens) and `target`
    """
    from itertools import islice

    import pandas as pd

    from arcuate.training.loop import example_stream, seed_of_run

    call = inspect.signature(finetune).bind(model, task, train, **options)
    call.apply_defaults()
    refuse_unused(finetune, options, PREVIEW)
    check_finetune(task, train, call.arguments["dev"], None, options)
    pretrained, chosen = _open(model, task, call.arguments)
    data, _ = chosen.read(pretrained, train, call.arguments["dev"], 1)
    examples = islice(example_stream(chosen, pretrained, data, seed_of_run(call.arguments["seed"], 1)), count)
    tokens_of = pretrained.tokenizer.convert_ids_to_tokens
    rows = [
        (" ".join(tokens_of(list(one.tokens.ids))), chosen.describe_target(pretrained, one))
        for one in examples
    ]
    return pd.DataFrame(rows, columns=["input", "target"])


def _open(model: ModelLike, task: str | Task, options: dict[str, Any]) -> tuple[Transformer, Task]:
    """Check the options; then open the model, without weights, and the task."""
    for name in ("steps", "every", "runs", "score_every", "probe_every", "max_dev", "batch_size"):
        check_count(name, options[name], 1)
    check_count("seed", options["seed"], 0)
    check_count("max_length", options["max_length"], 8)
    if options["stride"] is not None:
        check_count("stride", options["stride"], 1)
    check_choice("optimizer", options["optimizer"], ("adamw", "bert-adam"))
    check_choice("precision", options["precision"], ("auto", "float32", "bfloat16"))
    if not 0 <= options["warmup"] < 1:
        raise InputError(f"--warmup cannot be {options['warmup']}. Give a share of the steps, such as 0.1.")
    if not options["learning_rate"] >= 0:
        raise InputError(f"--learning-rate cannot be {options['learning_rate']}. Give a rate such as 2e-5.")

    from dataclasses import replace

    from arcuate.models.opening import open_model
    from arcuate.models.static import StaticVectors
    from arcuate.training.tasks import task_named

    of_the_task = {name: options[name] for name in ("max_length", "stride", "scramble", "tagger")}
    if isinstance(task, str):
        task = task_named(task, **of_the_task)
    elif hasattr(task, "max_length") and options["max_length"] != with_defaults(finetune, {})["max_length"]:
        task = copy(task)
        task.max_length = options["max_length"]
    opened = open_model(model, device=options["device"], trust_remote_code=options["trust_remote_code"])
    if isinstance(opened, StaticVectors):
        raise InputError(
            f"{opened.name} holds static vectors, which cannot be fine-tuned. Name a transformer."
        )
    return replace(opened, network=None, precision="float32"), task


def _score(task: Task, examples: list[Any], model: Transformer) -> dict[str, float]:
    return {name: float(value) for name, value in task.score(model, examples).items()}
