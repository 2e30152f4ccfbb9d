"""The options of `finetune`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcuate.analyses.probe.options import ProbeOptions
from arcuate.analyses.steps import AnalysisOptions
from arcuate.api.embedding import (
    Layers,
    ModelOptions,
    VectorOptions,
)
from arcuate.errors import InputError, check_count
from arcuate.options import Unused, unused_unless

if TYPE_CHECKING:
    from pandas import DataFrame

    from arcuate.analyses.inputs import Inputs
    from arcuate.data.datasets import DataFile
    from arcuate.models.transformer import Transformer
    from arcuate.training.task import Task

MOST_RUNS = 1000
MOST_STEPS = 10_000_000
MOST_LORA_RANK = 4096
SCRAMBLED = ("lm-scrambled", "lm-scrambled-para")
# These hold out the end of their corpus where no held-out data is given.
ON_A_CORPUS = ("lm", "lm-pos", *SCRAMBLED)

SNAPSHOTS = dict.fromkeys(
    ("every", "layers", "pooling", "context", "start_token", "chat_template"),
    "concerns the snapshots of the stimuli's vectors, and no stimuli are followed. Give some, or leave it out.",
)


@dataclass(frozen=True, kw_only=True)
class FinetuneOptions(ModelOptions, VectorOptions, AnalysisOptions):
    """The options of `finetune`, beside those of running a model and of the snapshots' vectors.

    Parameters
    ----------
    model
        A Hugging Face name, name@revision, or a model's or an adapter's folder. In Python, also (network,
        tokenizer), of which a copy is trained.
    task
        sst2, mnli, qqp, squad2, lm, lm-scrambled, lm-scrambled-para, lm-pos, or classify for your own table of
        texts (or pairs) and labels. In Python, also a `Task` of your own.
    train
        The training data: a table, SQuAD's JSON, a dataset's name, or for the lm tasks text files or a folder.
    dev
        Held-out data of the same kind. Without it, the lm tasks hold out the end of their corpus.
    steps
        How many batches to learn from.
    every
        The steps between two snapshots of the stimuli's vectors. The first and last steps always have one.
    runs
        How many times to fine-tune, each with its own seed and its own sample of the data.
    seed
        Decides the samples, the new head and dropout.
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
    lora_rank
        Keep the pretrained weights, and learn a change of this rank to each linear layer (LoRA), beside any new
        head. It usually needs a learning rate near 2e-4.
    lora_alpha
        The change is multiplied by this over the rank. By default the rank.
    lora_modules
        Adapt only the linear layers with these names, such as q_proj and v_proj.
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
    """

    model: str | Path | tuple[Any, Any] | Transformer
    task: str | Task
    train: str | Path | Sequence[str | Path] | DataFrame
    dev: str | Path | Sequence[str | Path] | DataFrame | None = None
    steps: int = 250
    every: int = 5
    runs: int = 1
    seed: int = 0
    score_every: int = 50
    max_dev: int = 1000
    batch_size: int = 32
    learning_rate: float = 2e-5
    warmup: float = 0.1
    optimizer: Literal["adamw", "bert-adam"] = "adamw"
    lora_rank: int | None = None
    lora_alpha: float | None = None
    lora_modules: str | Sequence[str] = ()
    max_length: int = 128
    stride: int | None = None
    scramble: Literal["words", "pieces"] = "words"
    tagger: str | Path = "en_core_web_sm"
    probe_train: str | Path | None = None
    probe_test: str | Path | None = None
    probe_every: int = 50
    probe_layers: Layers = -1
    probe_max_train: int | None = None
    save_model: Path | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # type: ignore[assignment]

    SOURCES: ClassVar = ("model", "task", "train", "dev")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("runs", self.runs, 1, MOST_RUNS)
        check_count("steps", self.steps, 1, MOST_STEPS)
        for name in ("every", "score_every", "probe_every", "max_dev", "batch_size"):
            check_count(name, getattr(self, name), 1)
        check_count("seed", self.seed, 0)
        check_count("max_length", self.max_length, 8)
        if self.stride is not None:
            check_count("stride", self.stride, 1)
        if self.lora_rank is not None:
            check_count("lora_rank", self.lora_rank, 1, MOST_LORA_RANK)
        if self.lora_alpha is not None and not 0 < self.lora_alpha < float("inf"):
            raise InputError(f"--lora-alpha cannot be {self.lora_alpha}. Give a positive number, such as 16.")
        if not 0 <= self.warmup < 1:
            raise InputError(f"--warmup cannot be {self.warmup}. Give a share of the steps, such as 0.1.")
        if not self.learning_rate >= 0:
            raise InputError(f"--learning-rate cannot be {self.learning_rate}. Give a rate such as 2e-5.")

    @property
    def probing(self) -> ProbeOptions | None:
        if self.probe_train is None:
            return None
        return ProbeOptions(
            train=self.probe_train,
            test=self.probe_test,
            layers=self.probe_layers,
            max_train=self.probe_max_train,
            seed=self.seed,
        )

    def model_folder(self, run: int) -> Path | None:
        if self.save_model is None:
            return None
        folder = Path(self.save_model).expanduser().absolute()
        return folder / f"run-{run}" if self.runs > 1 else folder

    def files(self) -> dict[str, DataFile]:
        from arcuate.data.datasets import train_and_held_out

        train, dev = train_and_held_out(self.train, self.dev, "dev")
        treebanks = self.probing.files() if self.probing else {}
        return {"train": train, **({"dev": dev} if dev else {})} | {
            f"probe.{role}": treebanks[role] for role in treebanks
        }

    def unused(self, inputs: Inputs) -> Unused:
        return self.unused_in_training() | ({} if inputs.to_read else SNAPSHOTS)

    def unused_in_training(self) -> Unused:
        task, is_own = self.task, not isinstance(self.task, str)
        is_tagged = (
            task == "lm-pos" and _is_treebank(self.train) and (self.dev is None or _is_treebank(self.dev))
        )
        return (
            unused_unless(task == "squad2", "stride", "is only for the task squad2. Leave it out.")
            | unused_unless(
                self.lora_rank, "lora_alpha lora_modules", "needs --lora-rank. Add that, or leave it out."
            )
            | unused_unless(
                task in SCRAMBLED,
                "scramble",
                f"is only for the tasks {' and '.join(SCRAMBLED)}. Leave it out.",
            )
            | unused_unless(
                task == "lm-pos" and not is_tagged,
                "tagger",
                "is only for the task lm-pos, on text that has no tags of its own. Leave it out.",
            )
            | unused_unless(
                not is_own or hasattr(task, "max_length"),
                "max_length",
                "reaches a task of your own only through its attribute max_length. Add that, or leave it out.",
            )
            | unused_unless(
                is_own or task in ON_A_CORPUS or "dev" in self.files(),
                "score_every",
                "concerns held-out scores, and there is no held-out data. Add --dev, or leave it out.",
            )
            | unused_unless(
                self.probing,
                "probe_test probe_every probe_layers probe_max_train",
                "concerns a probe, which needs a treebank to learn from. Add --probe-train, or leave it out.",
            )
        )


def _is_treebank(source: Any) -> bool:
    """Whether a corpus is all CoNLL-U. A dataset is not fetched to find out."""
    from arcuate.data.datasets import dataset_named, place_of
    from arcuate.data.formats.files import suffix_of
    from arcuate.data.text.corpus import corpus_files

    if not isinstance(source, str | Path):
        return isinstance(source, list | tuple) and all(map(_is_treebank, source))
    dataset = dataset_named(source)
    path = place_of(dataset, next(iter(dataset.splits))) if dataset else Path(source).expanduser()
    return all(suffix_of(file) == ".conllu" for file in corpus_files(path))
