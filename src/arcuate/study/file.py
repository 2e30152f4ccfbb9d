"""Reads a study file, and says all that is wrong with it at once."""

import glob
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from arcuate.data.datasets import dataset_named
from arcuate.data.formats.files import read_chunks
from arcuate.data.formats.naming import PLACEHOLDER
from arcuate.data.text.items import BUILT_IN
from arcuate.errors import InputError, listed
from arcuate.results.saving import paths_in
from arcuate.study.inputs import FILE_OPTIONS, files_in
from arcuate.study.tables import ANALYSES, INPUTS, Local, Settings, Simulation, Slurm, Table

MOST_CHARACTERS = 1_000_000
KINDS = INPUTS | ANALYSES
_NESTED: dict[Any, type[Table]] = {"local": Local, "slurm": Slurm, "simulate": Simulation}


@dataclass(frozen=True)
class StudyFile:
    """`tables` holds what the file says, by kind and name. A kind's only table may have the name ""."""

    text: str
    settings: Settings
    tables: dict[str, dict[str, dict[str, Any]]]
    own_keys: dict[tuple[str, str], set[str]]

    def header_over(self, kind: str, name: str, key: str) -> str:
        """Where a table's key is written: in the table itself, or in the bare one above it."""
        return header(kind, name if key in self.own_keys[kind, name] else "")


def header(kind: str, name: str) -> str:
    return f"[{kind}.{name}]" if name else f"[{kind}]"


def refusal(path: Path, problems: Collection[str]) -> InputError:
    first, *others = dict.fromkeys(problems)
    lines = [f"{path} has {1 + len(others)} problems:", first, *others] if others else [f"{path}: {first}"]
    return InputError("\n  ".join(lines))


def read_study(path: Path) -> StudyFile:
    """Check the keys and their values. The files that it names are for `missing_files`."""
    text = ""
    for chunk in read_chunks(path):
        if len(text := text + chunk) > MOST_CHARACTERS:
            raise InputError(
                f"{path} is beyond the limit of {MOST_CHARACTERS:,} characters for a study file."
            )
    try:
        given = tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path} nests its values too deeply for a study file.") from None
    except ValueError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Text goes between straight quotes, a path's backslashes "
            "become /, spaces are plain ones, and true and false are in lower case."
        ) from None
    problems: list[str] = []
    settings = _checked(Settings, {k: v for k, v in given.items() if k not in KINDS}, "", problems, KINDS)
    tables: dict[str, dict[str, dict[str, Any]]] = {kind: {} for kind in KINDS}
    own_keys = {}
    for kind in filter(given.__contains__, KINDS):
        for name, own, shared in _tables_of(kind, given[kind], problems):
            _checked(KINDS[kind], shared, f"[{kind}] ", problems, partial=True)
            if table := _checked(KINDS[kind], shared | own, f"{header(kind, name)} ", problems, only=own):
                tables[kind][name] = table.model_dump(exclude_unset=True)
                own_keys[kind, name] = set(own)
    if settings and settings.local.workers and settings.local.memory != Local().memory:
        problems.append(
            '[local] "memory" only bounds the default number of workers. Leave out it or "workers".'
        )
    if not problems and not any(tables[kind] for kind in ANALYSES):
        problems.append(f"It asks for no analysis. Add one of {', '.join(map('[{}]'.format, ANALYSES))}.")
    if problems:
        raise refusal(path, problems)
    return StudyFile(text, settings, tables, own_keys)


def _tables_of(
    kind: str, section: Any, problems: list[str]
) -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Each named table with the options that stand above it, which it shares with the others."""
    if not isinstance(section, dict):
        problems.append(f"{kind} must be a table. Write [{kind}], or [{kind}.NAME] for each of several.")
        return []
    fields = KINDS[kind].model_fields
    takes_table = [name for name in fields if name in _NESTED or "dict[" in str(fields[name].annotation)]
    named = {name: own for name, own in section.items() if isinstance(own, dict) and name not in takes_table}
    shared = {name: value for name, value in section.items() if name not in named}
    for name in named:
        if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
            problems.append(f'[{kind}] cannot have a table named "{name}". Use letters, digits, - and _.')
    return [(name, own, shared) for name, own in named.items()] or [("", shared, {})]


def _checked(
    model: type[Table],
    given: Mapping[str, Any],
    place: str,
    problems: list[str],
    further_keys: Collection[str] = (),
    *,
    partial: bool = False,
    only: Collection[str] | None = None,
) -> Any:
    """The table, or None. A `partial` one may lack keys, and values are criticised `only` for some keys."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        faults = error.errors()
    by_key: dict[tuple[Any, ...], list[Any]] = {}
    for fault in faults:
        if (not partial) if fault["type"] == "missing" else (only is None or fault["loc"][0] in only):
            by_key.setdefault(fault["loc"][: 1 + (fault["loc"][0] in _NESTED)], []).append(fault)
    for (*outer, key), (first, *others) in by_key.items():
        name, table = ".".join([*outer, key]), given[outer[0]] if outer else given
        if first["type"] == "missing":
            problems.append(f'{place}needs "{name}".')
        elif first["type"] == "extra_forbidden":
            known = [*_NESTED[outer[0]].model_fields] if outer else [*model.model_fields, *further_keys]
            problems.append(f'{place}"{name}" is not a key here. {suggestion(key, known)}')
        else:
            wants = dict.fromkeys(
                "a table"
                if one["type"] == "model_type"
                else one["msg"].partition("should ")[2].removeprefix("be ")
                for one in (first, *others)
            )
            problems.append(f"{place}{name} cannot be {table[key]!r:.80}. Expected: {', or '.join(wants)}.")
    return None


def suggestion(name: str, known: Collection[str]) -> str:
    nearest = get_close_matches(name.lower(), known, n=1)
    return f'Did you mean "{nearest[0]}"?' if nearest else f"Choose from {listed(known, 40)}."


def missing_files(study: StudyFile) -> Iterator[str]:
    """From the study's folder as the working one."""
    for kind, tables in study.tables.items():
        for name, table in tables.items():
            for option, value in (table | table.get("simulate", {})).items():
                for path in (value if isinstance(value, list) else [value]) if option in FILE_OPTIONS else []:
                    if not _is_there(option, path):
                        yield f"There is no {path} ({option} in {header(kind, name)}), seen from the study's folder."


def input_paths(study: StudyFile) -> list[str | Path]:
    """All that the study reads, as absolute paths, from the study's folder as the working one."""
    tables = [table for named in study.tables.values() for table in named.values()]
    given = paths_in(files_in(*tables, *(table.get("simulate", {}) for table in tables)))
    return [Path(path).expanduser().absolute() for path in given if dataset_named(path) is None]


def _is_there(option: str, given: str) -> bool:
    from arcuate.models.static import SUFFIXES

    if not given or "\0" in given or len(given) > 1000 or max(map(len, given.split("/"))) > 250:
        return False
    path = Path(given).expanduser()
    if path.exists() or dataset_named(given) or (option == "stimuli" and given in BUILT_IN):
        return True
    if option != "model":
        return option == "brain" and any(glob.iglob(str(path).replace(PLACEHOLDER, "*"), recursive=True))  # noqa: PTH207
    in_archive = any(map(Path.is_file, path.parents)) or dataset_named(path.parts[0]) is not None
    could_be_on_the_hub = re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", given) and path.suffix.lower() not in SUFFIXES
    return in_archive or bool(could_be_on_the_hub)
