"""Reads a study file, and says all that is wrong with it at once."""

import glob
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import reduce
from itertools import takewhile
from operator import getitem
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from arcuate.analyses import ANALYSES
from arcuate.data.datasets import DATASETS, dataset_named
from arcuate.data.formats.files import read_chunks
from arcuate.data.formats.naming import PLACEHOLDER
from arcuate.data.text.items import BUILT_IN
from arcuate.errors import InputError, suggestion
from arcuate.models.static import SUFFIXES
from arcuate.study.engines.sbatch import problems_of
from arcuate.study.schemas import GpuJob, Job, Local, Schema, Settings, Simulation, Slurm, schemas
from arcuate.study.sections import Study, StudySection

MOST_CHARACTERS = 1_000_000
_NESTED: dict[Any, type[Schema]] = {
    "local": Local,
    "slurm": Slurm,
    "cpu": Job,
    "gpu": GpuJob,
    "simulate": Simulation,
}
# These may be sought among the responses, or name something that is no file.
_NEED_NOT_EXIST = ("trials", "mask", "atlas", "atlas_labels", "tagger")


def refusal(path: Path, problems: Collection[str]) -> InputError:
    first, *others = dict.fromkeys(problems)
    lines = [f"{path} has {1 + len(others)} problems:", first, *others] if others else [f"{path}: {first}"]
    return InputError("\n  ".join(lines))


def read_study(path: Path) -> Study:
    """Check the keys and their values. The files that it names are for `with_files_found`."""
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
    kinds, sections = schemas(), []
    settings = _checked(Settings, {key: given[key] for key in given if key not in kinds}, "", problems, kinds)
    for kind in filter(given.__contains__, kinds):
        for name, keys, shared in _tables_of(kind, kinds[kind], given[kind], problems):
            _checked(kinds[kind], shared, f"[{kind}] ", problems, partial=True)
            section = StudySection(kind, name, {}, shared.keys() - keys.keys())
            if table := _checked(kinds[kind], shared | keys, f"{section.header()} ", problems, only=keys):
                sections.append(replace(section, values=table.model_dump(exclude_unset=True)))
    if settings and settings.local.workers and settings.local.memory != Local().memory:
        problems.append(
            '[local] "memory" only bounds the default number of workers. Leave out it or "workers".'
        )
    problems += problems_of(settings.slurm) if settings else []
    if not problems and not any(Study(sections).analyses()):
        problems.append(
            f"It asks for no analysis. Add one of {', '.join(f'[{analysis.name}]' for analysis in ANALYSES)}."
        )
    if problems:
        raise refusal(path, problems)
    return Study(sections, path, text, settings)


def _tables_of(
    kind: str, schema: type[Schema], section: Any, problems: list[str]
) -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Each named table with the options that stand above it, which it shares with the others."""
    if not isinstance(section, dict):
        problems.append(f"{kind} must be a table. Write [{kind}], or [{kind}.NAME] for each of several.")
        return []
    fields = schema.model_fields
    takes_table = [name for name in fields if name in _NESTED or "dict[" in str(fields[name].annotation)]
    named = {
        name: table for name, table in section.items() if isinstance(table, dict) and name not in takes_table
    }
    shared = {name: value for name, value in section.items() if name not in named}
    for name in named:
        if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
            problems.append(f'[{kind}] cannot have a table named "{name}". Use letters, digits, - and _.')
    return [(name, table, shared) for name, table in named.items()] or [("", shared, {})]


def _checked(
    model: type[Schema],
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
            depth = len(list(takewhile(_NESTED.__contains__, fault["loc"])))
            by_key.setdefault(fault["loc"][: depth + 1], []).append(fault)
    for (*outer, key), (first, *others) in by_key.items():
        name, table = ".".join([*outer, key]), reduce(getitem, outer, given)
        if first["type"] == "missing":
            problems.append(f'{place}needs "{name}".')
        elif first["type"] == "extra_forbidden":
            known = [*_NESTED[outer[-1]].model_fields] if outer else [*model.model_fields, *further_keys]
            problems.append(f'{place}"{name}" is not a key here. {suggestion(key, known)}')
        else:
            wants = dict.fromkeys(
                "a table"
                if complaint["type"] == "model_type"
                else complaint["msg"].partition("should ")[2].removeprefix("be ")
                for complaint in (first, *others)
            )
            problems.append(f"{place}{name} cannot be {table[key]!r:.80}. Expected: {', or '.join(wants)}.")
    return None


def with_files_found(study: Study, path: Path) -> Study:
    """The study, with paths that lead from the working folder to what they name from the folder of its `path`."""
    folder, problems = path.parent.absolute(), list[str]()
    folder = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    sections = [_from_folder(section, folder, problems) for section in study.sections]
    if problems:
        raise refusal(path, problems)
    return replace(study, sections=sections)


def _from_folder(section: StudySection, folder: Path, problems: list[str]) -> StudySection:
    """Names of datasets and models stay as they are."""
    found = {}
    for key, given in section.paths():
        is_a_path = 0 < len(given) <= 1000 and "\0" not in given and max(map(len, given.split("/"))) <= 250
        place = f"({key} in {section.header()})"
        if is_a_path and (key == "save_model" or _is_there(folder / Path(given).expanduser(), key)):
            found[key, given] = given if folder == Path() else str(folder / Path(given).expanduser())
        elif not (is_a_path and _is_a_name(given, key)):
            problems.append(f"There is no {given} {place}, seen from the study's folder.")
        elif Path(given).exists() and dataset_named(given) is None:
            problems.append(
                f"{given} {place} is in the working folder, and not in the study's. Give its whole path."
            )

    def moved(key: str, value: Any) -> Any:
        if key == "simulate":
            return {name: moved(name, inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [moved(key, item) for item in value]
        return found.get((key, value), value) if isinstance(value, str) else value

    return replace(section, values={key: moved(key, value) for key, value in section.values.items()})


def _is_there(path: Path, key: str) -> bool:
    if path.exists():
        return not (path.name.lower() in DATASETS and (path / "provenance.json").is_file())
    if key == "model":
        is_in_archive = any(map(Path.is_file, path.parents))
        return is_in_archive or ("*" in str(path) and any(glob.iglob(str(path))))  # noqa: PTH207
    pattern = str(path).replace(PLACEHOLDER, "*")
    return key in ("brain", *_NEED_NOT_EXIST) and any(glob.iglob(pattern, recursive=True))  # noqa: PTH207


def _is_a_name(given: str, key: str) -> bool:
    if key in _NEED_NOT_EXIST or given.lower() in DATASETS or (key == "stimuli" and given in BUILT_IN):
        return True
    on_the_hub = re.fullmatch(r"(\w[\w.-]*(/[\w.-]+)?)(@[\w./, -]+)?", given)
    if on_the_hub and Path(on_the_hub[1]).suffix.lower() not in SUFFIXES:
        return key in ("model", "tokenizer")
    return key == "model" and Path(given).parts[0].lower() in DATASETS
