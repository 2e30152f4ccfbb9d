"""The structural probe, and parsing with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from arcuate.analyses.probe.options import ProbeOptions, unused_by_static_probe
from arcuate.analyses.record import Analysis, Later
from arcuate.api.embedding import ModelOptions
from arcuate.errors import listed
from arcuate.options import refuse_unused, takes
from arcuate.progress import tell
from arcuate.results.result import Result, new_provenance

if TYPE_CHECKING:
    import pandas as pd

    from arcuate.aliases import ModelLike
    from arcuate.analyses.probe.file import Probe
    from arcuate.results.page import Page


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

    @classmethod
    def read_other_files(cls, folder: Path, record: Mapping[str, Any]) -> dict[str, Any]:
        from arcuate.analyses.probe.file import read_probes

        return {"probes": read_probes(folder)}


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


@takes(ProbeOptions, positional=["train", "test"])
def probe(model: ModelLike | Sequence[ModelLike], *, options: ProbeOptions) -> ProbeResult:
    """Learn a linear map under which word vectors lie as far apart as their words do in the syntax tree.

    Parameters
    ----------
    model
        A model in any form that `embed` takes, or a list of those. Each of several checkpoints is a model.
    """
    from arcuate.analyses.inputs import Inputs
    from arcuate.models.opening import is_in_memory

    models: Any = model if isinstance(model, list | tuple) and not is_in_memory(model) else [model]
    return PROBE.run(Inputs.of_models(models), options)


PROBE: Analysis[ProbeResult] = Analysis(
    name="probe",
    about="Measure how much syntax a model's word vectors hold.",
    function=probe,
    options=ProbeOptions,
    result=ProbeResult,
    needs=("models",),
    check=Later(f"{__name__}.fit", "check"),
    fit=Later(f"{__name__}.fit", "fit"),
    summarise=Later(f"{__name__}.fit", "summarise"),
)


def parse(
    probe: ProbeResult | str | Path,
    sentence: str,
    *,
    layers: Sequence[int] = (),
    model: Sequence[str] = (),
    tokenizer: str | None = None,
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
    tokenizer
        The tokenizer that the probe was trained with, if that was not the model's own.
    device
        "cpu", "mps" on a Mac, "cuda" or a card such as "cuda:1". "auto" takes CUDA where there is one.
    trust_remote_code
        Let a model run the Python code in its repository. Read that code first.
    """
    from arcuate.analyses.probe.file import read_probes
    from arcuate.analyses.probe.parsing import parse_with
    from arcuate.models.opening import IN_MEMORY, is_in_memory

    probes = probe.probes if isinstance(probe, ProbeResult) else read_probes(Path(probe).expanduser())
    running: dict[str, Any] = {
        "tokenizer": tokenizer,
        "device": device,
        "trust_remote_code": trust_remote_code,
    }
    named = [model] if isinstance(model, str | Path) or is_in_memory(model) else list(model)
    given: list[Any] = named or [trained.source for trained in probes]
    sources = [IN_MEMORY if is_in_memory(entry) else str(entry) for entry in given]
    options = {"layers": layers, "model": sources if named else (), **running}
    origin = "a result" if isinstance(probe, ProbeResult) else probe
    tell(account := [f"Probes: {len(probes)} from {origin}, for {listed(sources)}."])
    opened = [ModelOptions(**running).open(entry) for entry in given]
    if not any(loaded.n_layers for loaded in opened):
        refuse_unused(parse, options, unused_by_static_probe(layers, device))
    tables, unknown = parse_with(probes, opened, sentence, [layers] if isinstance(layers, int) else layers)
    models = {
        trained.name: {"source": source, "unknown_words": words}
        for trained, source, words in zip(probes, sources, unknown, strict=True)
    }
    return ParseResult(
        **tables, provenance=new_provenance("parse", options, inputs={"models": models}, account=account)
    )
