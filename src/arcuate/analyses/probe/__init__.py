"""The structural probe, and parsing with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from arcuate.api.embedding import unused_without_transformer
from arcuate.api.unused import Unused, refuse_unused
from arcuate.errors import InputError, listed
from arcuate.progress import tell
from arcuate.results.result import Result, new_provenance

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.analyses.probe.corpus import Corpus
    from arcuate.analyses.probe.file import Probe
    from arcuate.data.treebank import Sentence
    from arcuate.models.opening import Model, ModelLike
    from arcuate.results.page import Page

    Treebank = str | Path | Sequence[Sentence]


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ProbeResult(Result):
    """What `probe` found on the test sentences.

    Attributes
    ----------
    scores
        A row for each model and layer asked for: `uuas` and `spearman` with 95% intervals, and beside them
        `chain_uuas` and `embedding_uuas`. `chosen` marks the layer with the lowest training loss.
    baselines
        The same scores for the next-word chain and for each model's embedding layer.
    relations, arc_lengths
        The share of the treebank's edges that was found, by relation and by length. 10 stands for 10 or more.
    parses
        A row for each predicted edge: its sentence, its words with their positions, and whether it is `correct`.
    words
        The test sentences' words, with their heads in the treebank.
    probes
        The trained probes, which `parse` uses and `save` writes as probe.safetensors.
    """

    scores: pd.DataFrame
    baselines: pd.DataFrame
    relations: pd.DataFrame
    arc_lengths: pd.DataFrame
    parses: pd.DataFrame
    words: pd.DataFrame
    probes: list[Probe]

    other_files: ClassVar = (
        "probe.safetensors",
        *(f"figures/{name}.*" for name in ("layers", "recall", "parse")),
    )

    def page(self) -> Page:
        from arcuate.analyses.probe.page import probe_page

        return probe_page(self.tables(), self.provenance)

    def write_other_files(self, folder: Path) -> None:
        from arcuate.analyses.probe.file import FILE_NAME, write_probes

        write_probes(self.probes, folder / FILE_NAME)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class ParseResult(Result):
    """What `parse` found.

    Attributes
    ----------
    parses
        A row for each edge of each model's and layer's tree: its words, with their positions.
    words
        The words that the sentence was cut into.
    """

    parses: pd.DataFrame
    words: pd.DataFrame

    other_files: ClassVar = ("figures/parse.*",)

    def page(self) -> Page:
        from arcuate.analyses.probe.page_parses import parse_page

        return parse_page(self.parses, self.words, self.provenance)


def probe(
    model: ModelLike | Sequence[ModelLike],
    train: Treebank,
    test: Treebank | None = None,
    *,
    layers: int | Literal["all"] | Sequence[int] = "all",
    rank: int = 30,
    epochs: int = 10,
    max_train: int | None = None,
    example: str | None = None,
    seed: int = 0,
    precision: Literal["float32", "bfloat16"] = "float32",
    device: str = "auto",
    trust_remote_code: bool = False,
) -> ProbeResult:
    """Learn a linear map under which word vectors lie as far apart as their words do in the syntax tree.

    `model` is a Hugging Face name or folder, a file of static word vectors, or a list of those. `train` and
    `test` are CoNLL-U files or datasets' names. Without `test`, a dataset's dev split is scored, or else a
    fifth of the sentences is held out.

    Parameters
    ----------
    layers
        One layer, several, or "all". 0 is the embeddings, which are always probed as a baseline.
    rank
        The number of dimensions that the probe projects into.
    epochs
        The passes over the training sentences.
    max_train
        Learn from a random sample of this many sentences, not from all.
    example
        The id of the test sentence whose parses are drawn. By default one that is parsed typically well.
    seed
        Decides the sample, the probe's start, the batches and the intervals.
    precision
        What the model computes in, whatever its checkpoint stores.
    device
        "cpu", "cuda" or a card such as "cuda:1". "auto" takes CUDA where there is one.
    trust_remote_code
        Let a model run the Python code in its repository. Read that code first.
    """
    options = {name: value for name, value in locals().items() if name not in ("model", "train", "test")}
    from arcuate.analyses.probe.fit import fit_probe, probe_tables
    from arcuate.analyses.probe.training import Training
    from arcuate.models.opening import open_model, resolve_layers

    training = Training(rank, epochs, seed)
    several: Sequence[Any] = model if isinstance(model, list | tuple) else [model]
    given = list({str(one): one for one in several}.values())
    if not given:
        raise InputError("Name a model to probe.")
    models = [
        open_model(one, precision=precision, device=device, trust_remote_code=trust_remote_code)
        for one in given
    ]
    if not any(one.n_layers for one in models):
        refuse_unused(probe, options, unused_by_static_probe(options))
    names = [one.name for one in models]
    if len(set(names)) < len(names):
        names = [str(one) for one in given]
    asked = [resolve_layers(one, layers) for one in models]
    corpus, inputs = _corpus(train, test, models, max_train, seed)
    if example is not None and example not in (ids := corpus.test.ids_with_edges()):
        raise InputError(f'No scored test sentence has the id "{example}". One has "{ids[0]}".')
    facts = {
        name: {"revision": getattr(one, "revision", None)} for name, one in zip(names, models, strict=True)
    }
    # Each model leaves the list as it is probed, and its weights with it.
    fits = [
        fit_probe(name, models.pop(0), own, corpus, training) for name, own in zip(names, asked, strict=True)
    ]
    for fit in fits:
        facts[fit.probe.name] |= {"source": fit.probe.source, "coverage": fit.coverage}
    provenance = new_provenance(
        "probe", options, inputs=inputs | {"models": facts}, account=treebanks_account(inputs)
    )
    tables = probe_tables(fits, corpus.test, seed)
    return ProbeResult(**tables, probes=[fit.probe for fit in fits], provenance=provenance)


def unused_by_static_probe(options: Mapping[str, Any]) -> Unused:
    """Static vectors are one layer, which is both the first and the last."""
    import numpy as np

    unused = unused_without_transformer(options)
    if np.ravel(options.get("layers", ())).tolist() in ([0], [-1]):
        del unused["layers"]
    return unused


def live_probe(
    model: Model,
    train: Treebank,
    test: Treebank | None = None,
    *,
    layers: int | Literal["all"] | Sequence[int] = -1,
    max_train: int | None = None,
    rank: int = 30,
    epochs: int = 10,
    seed: int = 0,
) -> tuple[Callable[[Model], pd.DataFrame], dict[str, Any]]:
    """Prepare to probe a model again and again as it learns, with the same sentences, start and batches.

    Returns the function that gives `probe`'s scores for the model's weights of the moment, and the facts
    about the treebanks for the provenance. Every refusal comes now, and needs no weights.
    """
    from arcuate.analyses.probe.fit import fit_probe, probe_tables
    from arcuate.analyses.probe.training import Training
    from arcuate.models.opening import resolve_layers

    training, asked = Training(rank, epochs, seed), resolve_layers(model, layers)
    corpus, inputs = _corpus(train, test, [model], max_train, seed)

    def scores(live: Model) -> pd.DataFrame:
        fit = fit_probe(live.name, live, asked, corpus, training)
        return probe_tables([fit], corpus.test, seed)["scores"].drop(columns=["model", "chosen"])

    return scores, inputs


def _corpus(
    train: Treebank, test: Treebank | None, models: Sequence[Model], max_train: int | None, seed: int
) -> tuple[Corpus, dict[str, Any]]:
    """The sentences to use, and what the provenance says of them."""
    import hashlib

    from arcuate.analyses.probe.corpus import choose_sentences
    from arcuate.data.datasets import dataset_named, has_dev_split, locate
    from arcuate.data.treebank import Sentence, read_treebank

    origins: dict[str, dict[str, Any]] = {}

    def read(source: Treebank, role: str, split: str) -> Sequence[Sentence]:
        if not isinstance(source, str | Path):
            if not all(isinstance(sentence, Sentence) for sentence in source):
                raise InputError(
                    f"{role} must be a CoNLL-U file or a dataset's name. Join several files into one."
                )
            origins[role] = {"source": "the given sentences"}
            return source
        dataset = dataset_named(source)
        origins[role] = (
            {"source": f"{source} ({split})", "citation": dataset.citation}
            if dataset
            else {"source": str(source)}
        )
        return read_treebank(locate(source, split))

    learning = read(train, "train", "train")
    scoring = None if test is None else read(test, "test", "test")
    if test is None and has_dev_split(train):
        scoring = read(train, "test", "dev")
    corpus = choose_sentences(learning, scoring, models, max_train, seed)
    inputs: dict[str, Any] = {"held_out": corpus.held_out, "unknown_shares": corpus.unknown}
    for role, split in [("train", corpus.train), ("test", corpus.test)]:
        digest = hashlib.sha256(repr(split.sentences).encode()).hexdigest()
        inputs[role] = origins.get(role, origins["train"]) | split.facts() | {"sha256": digest}
    return corpus, inputs


def treebanks_account(inputs: Mapping[str, Any]) -> list[str]:
    """From what the provenance says of the treebanks."""
    reasons = {"one_word": "of one word", "too_long": "too long", "in_test": "that are tested"}
    lines = []
    for role, use in [("train", "Training sentences"), ("test", "Test sentences")]:
        own = inputs[role]
        left_out = [f"{count:,} {reasons[reason]}" for reason, count in own["left_out"].items() if count]
        lines.append(
            f"{use}: {own['sentences']:,} from {own['source']}, with {own['words']:,} words."
            + (f" Left out: {', '.join(left_out)}." if left_out else "")
        )
    return lines


def parse(
    probe: ProbeResult | str | Path,
    sentence: str,
    *,
    layers: Sequence[int] = (),
    model: Sequence[str] = (),
    device: str = "auto",
    trust_remote_code: bool = False,
) -> ParseResult:
    """Parse a `sentence` with a trained `probe`: a result of `probe`, its folder, or its probe.safetensors.

    Parameters
    ----------
    layers
        The layers to parse with. By default the one with the lowest training loss.
    model
        Where the probe's models are now, in its order, if they have moved.
    device
        "cpu", "cuda" or a card such as "cuda:1". "auto" takes CUDA where there is one.
    trust_remote_code
        Let a model run the Python code in its repository. Read that code first.
    """
    options = {name: value for name, value in locals().items() if name not in ("probe", "sentence")}
    import pandas as pd

    from arcuate.analyses.probe.file import read_probes
    from arcuate.analyses.probe.parsing import parse_words, typed_words
    from arcuate.models.opening import open_model

    words = typed_words(sentence)
    probes = probe.probes if isinstance(probe, ProbeResult) else read_probes(Path(probe).expanduser())
    sources = [model] if isinstance(model, str | Path) else model or [one.source for one in probes]
    if len(sources) != len(probes):
        raise InputError(
            f"This probe is for {len(probes)} model(s), and --model names {len(sources)}. Name each."
        )
    asked = [layers] if isinstance(layers, int) else list(layers)
    origin = "a result" if isinstance(probe, ProbeResult) else probe
    account = [f"Probes: {len(probes)} from {origin}, for {listed(sources)}. Words: {len(words)}."]
    tell(account)
    tables, facts, all_static = [], {}, True
    for one, source in zip(probes, sources, strict=True):
        opened = open_model(source, device=device, trust_remote_code=trust_remote_code)
        all_static &= not opened.n_layers
        arcs, unknown = parse_words(one, opened, words, asked)
        tables.append(arcs)
        facts[one.name] = {"source": str(source), "unknown_words": unknown}
    if all_static:
        refuse_unused(parse, options, unused_by_static_probe(options))
    provenance = new_provenance("parse", options, inputs={"models": facts}, account=account)
    return ParseResult(parses=pd.concat(tables, ignore_index=True), words=words, provenance=provenance)
