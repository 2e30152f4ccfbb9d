"""The tables that a study file may have. Their options are generated from the functions that they call."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from arcuate.analyses import ANALYSES
from arcuate.analyses.record import Analysis
from arcuate.api.embedding import embed
from arcuate.api.reading import read_brain, read_features, read_stimuli, read_words
from arcuate.api.simulating import simulate_brain
from arcuate.options import is_word, members, options_of


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)


def _several(hint: Any) -> Any:
    """A list, for which its single item may stand."""
    return Annotated[list[hint], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


def _in_toml(hint: Any) -> Any:
    """As much of a type as TOML can spell."""

    def words(hint: Any) -> list[Any]:
        return [str if member is Path else member for member in members(hint) if is_word(member)]

    def either(hints: list[Any]) -> Any:
        return Union[tuple(hints)]  # noqa: UP007

    elements = [
        words(get_args(member)[0]) for member in members(hint) if get_origin(member) in (Sequence, list)
    ]
    items = [either(spellable) for spellable in elements if spellable]
    lists = [list[item] if words(hint) else _several(item) for item in items]  # type: ignore[valid-type]
    tables = [dict[str, Any] for member in members(hint) if get_origin(member) is Mapping]
    return either(words(hint) + lists + tables)


def _schema(*sources: Callable[..., Any], required: Sequence[str] = (), **further: Any) -> type[Schema]:
    """Only what the file says is passed on, so the defaults stay the functions'."""
    options = {name: option for source in sources for name, option in options_of(source).items()}
    options.pop("level", None)  # Analyses take a row for each stimulus.
    hints = further | {name: _in_toml(option.hint) for name, option in options.items()}
    # A fine-tuning's task may be its table's name.
    needed = {*required, *(name for name, option in options.items() if option.is_required)} - {"task"}
    fields: Any = {name: (hint, ... if name in needed else None) for name, hint in hints.items()}
    return create_model(sources[0].__name__, __base__=Schema, **fields)


_Strings = _several(str)
_Values: Any = _several(int | str)
_Select = dict[Literal["layer", "pooling", "run", "step"], Annotated[_Values, Field(min_length=1)]]

Simulation = _schema(simulate_brain, required=["model"], model=str)
_INPUTS = {
    "data": _schema(
        read_brain, read_stimuli, read_words, stimuli=str, words=str, brain=str, simulate=Simulation
    ),
    "models": _schema(embed, read_features, model=str, features=str),
}


def _schema_of(analysis: Analysis[Any]) -> type[Schema]:
    inputs = {*analysis.needs, *analysis.may_take}
    further: dict[str, Any] = {"data": str} if inputs & {"stimuli", "features"} else {}
    further |= {"models": _Strings} if inputs & {"features", "model", "models"} else {}
    further |= {"select": _Select} if "features" in inputs else {}
    further |= {"against_brain": bool} if "brain" in analysis.may_take else {}
    return _schema(analysis.options, **further)


def schemas() -> dict[str, type[Schema]]:
    """By the kind of table."""
    return _INPUTS | {analysis.name: _schema_of(analysis) for analysis in ANALYSES}


# These go into a job's script, so they hold nothing that a shell or SLURM could read as more.
_Setting = Annotated[str, Field(pattern=r"^[\w.,:&|*+\[\]()-]+$")]


class Local(Schema):
    workers: int | None = Field(default=None, ge=1, le=1024)
    memory: float = Field(default=6, gt=0)


class Job(Schema):
    """What one job asks of SLURM."""

    partition: _Setting | None = None
    time: Annotated[int, Field(ge=1)] | Annotated[str, Field(pattern=r"^(\d+-)?\d+(:\d+){0,2}$")] = "4:00:00"
    memory: float | None = Field(default=None, gt=0)
    cpus: int = Field(default=2, ge=1)
    account: _Setting | None = None
    qos: _Setting | None = None
    constraint: _Setting | None = None
    sbatch: _several(str) = Field(default_factory=list)  # type: ignore[valid-type]


class GpuJob(Job):
    type: Annotated[str, Field(pattern=r"^[\w.+-]+$")] | None = None


class Slurm(Job):
    """The keys of a `Job` hold for all jobs, unless `cpu` or `gpu` says otherwise for its kind."""

    gpus: int = Field(default=0, ge=0, le=1)
    max_jobs: int = Field(default=200, ge=1)
    cpu: Job = Field(default_factory=Job)
    gpu: GpuJob = Field(default_factory=GpuJob)

    @property
    def cards(self) -> int:
        """How many a job that runs a model asks for."""
        return self.gpus or int("gpu" in self.model_fields_set)

    def job(self, *, on_gpu: bool) -> Job:
        table = self.gpu if on_gpu else self.cpu
        shared = self.model_dump(include=set(Job.model_fields))
        return type(table)(
            **shared | table.model_dump(exclude_unset=True) | {"sbatch": self.sbatch + table.sbatch}
        )


class Settings(Schema):
    title: str = ""
    note: str = ""
    local: Local = Field(default_factory=Local)
    slurm: Slurm = Field(default_factory=Slurm)
