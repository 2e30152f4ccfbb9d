"""The tables that a study file may have. Their options are generated from the functions that they call."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model

from arcuate.analyses.brain.decode import decode
from arcuate.analyses.brain.encode import encode
from arcuate.analyses.brain.rsa import rsa
from arcuate.analyses.finetune import finetune
from arcuate.analyses.pairs import compare_pairs
from arcuate.analyses.probe import probe
from arcuate.analyses.surprisal import surprisal
from arcuate.api.embedding import embed
from arcuate.api.reading import read_brain
from arcuate.api.simulating import simulate_brain
from arcuate.study.options import is_word, members, options_of


class Table(BaseModel):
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

    items = [either(words(get_args(one)[0])) for one in members(hint) if get_origin(one) in (Sequence, list)]
    lists = [list[item] if words(hint) else _several(item) for item in items]  # type: ignore[valid-type]
    tables = [dict[str, Any] for one in members(hint) if get_origin(one) is Mapping]
    return either(words(hint) + lists + tables)


def _table(function: Callable[..., Any], required: Sequence[str] = (), **own: Any) -> type[Table]:
    """Only what the file says is passed on, so the defaults stay the function's."""
    options = {name: _in_toml(option.annotation) for name, (option, _) in options_of(function).items()}
    options.pop("level", None)  # Analyses take a row for each stimulus.
    fields: Any = {name: (hint, ... if name in required else None) for name, hint in (own | options).items()}
    return create_model(function.__name__, __base__=Table, **fields)


_Words = _several(str)
_Files = str | Annotated[list[str], Field(min_length=1)]
_Values: Any = _several(int | str)
_Select = dict[Literal["layer", "pooling", "run", "step"], Annotated[_Values, Field(min_length=1)]]
_OF_FEATURES = {"data": str, "models": _Words, "select": _Select}

Simulation = _table(simulate_brain, ["model"], model=str)
INPUTS = {
    "data": _table(read_brain, stimuli=str, brain=str, where=_Words, conditions=_Words, simulate=Simulation),
    "models": _table(embed, model=str, features=str, columns=_Words, match=_Words),
}
ANALYSES = {
    "finetune": _table(finetune, ["model", "train"], model=str, task=str, train=_Files, dev=_Files, data=str),
    "decode": _table(decode, **_OF_FEATURES),
    "encode": _table(encode, **_OF_FEATURES),
    "rsa": _table(rsa, **_OF_FEATURES, against_brain=bool),
    "pairs": _table(compare_pairs, **_OF_FEATURES),
    "probe": _table(probe, ["train"], models=_Words, train=str, test=str),
    "surprisal": _table(surprisal, data=str, models=_Words),
}

# These go into a job's script, so they hold nothing that a shell or SLURM could read as more.
_Setting = Annotated[str, Field(pattern=r"^[\w.,:&|*+\[\]()-]+$")]


class Local(Table):
    workers: int | None = Field(default=None, ge=1, le=1024)
    memory: float = Field(default=6, gt=0)


class Slurm(Table):
    partition: _Setting | None = None
    time: Annotated[int, Field(ge=1)] | Annotated[str, Field(pattern=r"^(\d+-)?\d+(:\d+){0,2}$")] = "4:00:00"
    memory: float | None = Field(default=None, gt=0)
    cpus: int = Field(default=2, ge=1)
    gpus: int = Field(default=0, ge=0, le=1)
    account: _Setting | None = None
    qos: _Setting | None = None
    constraint: _Setting | None = None
    max_jobs: int = Field(default=200, ge=1)


class Settings(Table):
    title: str = ""
    note: str = ""
    local: Local = Field(default_factory=Local)
    slurm: Slurm = Field(default_factory=Slurm)
