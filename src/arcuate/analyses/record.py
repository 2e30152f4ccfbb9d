"""What an analysis is: one record, from which its function, command and study table all follow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from arcuate.analyses.steps import AnalysisOptions, Cell, Summary
from arcuate.options import refuse_unused, without
from arcuate.results.result import Result, new_provenance

if TYPE_CHECKING:
    from arcuate.analyses.inputs import Inputs

SomeResult = TypeVar("SomeResult", bound=Result)
#: "model" is one that is run, "models" are several, and "features" are the vectors of any number.
Input = Literal["stimuli", "brain", "features", "model", "models"]


@dataclass(frozen=True)
class Grid:
    """The fit has a cell for each participant and model, and these bound how many one task takes.

    Attributes
    ----------
    vectors
        A task takes models until it has this many vectors to fit, permuted ones included.
    response_bytes
        And it takes participants until their files are this large.
    """

    vectors: float = 300_000  # 0.9 GB of BERT's
    response_bytes: float = 5e9


@dataclass(frozen=True)
class Later:
    """A function that is imported when it is first called, which keeps `import arcuate` and --help quick."""

    module: str
    name: str

    def __call__(self, *arguments: Any) -> Any:
        return getattr(import_module(self.module), self.name)(*arguments)


def module_of(function: Callable[..., Any]) -> str:
    return function.module if isinstance(function, Later) else function.__module__


@dataclass(frozen=True, kw_only=True)
class Analysis(Generic[SomeResult]):
    """All that the command line and the planner know of an analysis.

    Attributes
    ----------
    about
        The command's help.
    needs, may_take
        Its inputs.
    check
        Makes every refusal that needs neither vectors nor weights, and gives its own lines of the account.
    check_room
        Refuses a fit that cannot find room in this machine, where that is known before any model runs.
    fit
        Gives the numbers of `inputs.cells`, each as soon as it is done. Without a `grid`, there is only ``Cell()``.
        The numbers of a grid hold no name, so that they stay true when a file is renamed.
    summarise
        Turns all cells into the result's tables.
    controls
        Makes the features that the fit finds as `inputs.controls`.
    preview
        Gives what the command's --preview prints.
    embedding
        How commands and studies run a model for it, unless they are told otherwise.
    positional
        The options that its command takes without their flags.
    takes_words
        Whether its stimuli may be the words of running text.
    is_cached
        Whether a command keeps its fit. Weights are large, and cheap beside their features.
    """

    name: str
    about: str
    function: Callable[..., SomeResult]
    options: type[AnalysisOptions]
    result: type[SomeResult]
    needs: tuple[Input, ...] = ()
    may_take: tuple[Input, ...] = ()
    check: Callable[[Inputs, Any], list[str]]
    check_room: Callable[[Inputs, Any], None] | None = None
    fit: Callable[[Inputs, Any], Iterable[tuple[Cell, Any]]]
    summarise: Callable[[Mapping[Cell, Any], Inputs, Any], Summary]
    grid: Grid | None = None
    controls: Callable[[Inputs, Any], dict[str, Any]] | None = None
    preview: Callable[[Any], str] | None = None
    embedding: Mapping[str, Any] = field(default_factory=dict)
    positional: tuple[str, ...] = ()
    takes_words: bool = False
    is_cached: bool = True

    def takes(self, kind: Input) -> bool:
        return kind in (*self.needs, *self.may_take)

    def prepare(self, inputs: Inputs, options: AnalysisOptions) -> tuple[Inputs, list[str]]:
        """The inputs with their controls, and the account, once every refusal has been made."""
        refuse_unused(self.options, vars(options), options.unused(inputs))
        account = [*inputs.account(), *self.check(inputs, options)]
        return inputs.with_controls(self.controls(inputs, options) if self.controls else {}), account

    def run(self, inputs: Inputs, options: AnalysisOptions) -> SomeResult:
        """What the public function does."""
        inputs, account = self.prepare(inputs, options)
        summary = self.summarise(dict(self.fit(inputs, options)), inputs, options)
        return self.result_of(summary, inputs, options, account)

    def result_of(
        self, summary: Summary, inputs: Inputs, options: AnalysisOptions, account: list[str]
    ) -> SomeResult:
        """The summary may come from the cache. The names, paths and options are always those of this call."""
        origins = inputs.origins(one_model=not self.takes("models"))
        for place, file in options.files().items():
            origin: dict[str, Any] = file.origin()
            for name in reversed(["inputs", *place.split(".")]):
                origin = {name: origin}
            origins = _merged(origins, origin)
        recorded, facts = without(vars(options), options.SOURCES), _merged(summary.facts, origins)
        return self.result(
            **summary.fields, provenance=new_provenance(self.name, recorded, account=account, **facts)
        )


def _merged(facts: Mapping[str, Any], newer: Mapping[str, Any]) -> dict[str, Any]:
    nested = [
        name for name in newer if isinstance(newer[name], Mapping) and isinstance(facts.get(name), Mapping)
    ]
    return {**facts, **newer, **{name: _merged(facts[name], newer[name]) for name in nested}}


def only_cell(cells: Mapping[Cell, Any], inputs: Inputs, options: Any) -> Summary:
    """The `summarise` of an analysis whose fit gives its summary."""
    return Summary(*cells[Cell()])
