"""What the names of files say: their order, their participant, and their BIDS entities."""

import glob
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from arcuate.data.formats.files import suffix_of
from arcuate.errors import InputError

PLACEHOLDER = "{participant}"


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sorted so that trial 2 comes before trial 10."""
    return sorted(
        paths, key=lambda path: [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", str(path))]
    )


def stem_of(path: Path) -> str:
    name = re.sub(r"(?i)\.gz$", "", path.name)
    name = re.sub(
        r"(?i)\.([dp](tseries|scalar)|dlabel)(?=\.nii$)|\.(func|shape|label|time)(?=\.gii$)", "", name
    )
    return name[: len(name) - len(suffix_of(path))]


def entities(path: Path) -> dict[str, str]:
    """The sub, ses, task and run in a file's name or its folders'."""
    found = re.findall(r"(?:^|[_/])(sub|ses|task|run)-([a-zA-Z0-9]+)", path.as_posix())
    return {key: str(int(value)) if key == "run" and value.isdigit() else value for key, value in found}


def files_under(folder: Path) -> list[Path]:
    """Every file at any depth, but for hidden ones and those that Office and archives leave behind."""
    found = glob.iglob("**/*", root_dir=folder, recursive=True)  # noqa: PTH207 (it follows links to folders)
    paths = [
        folder / name for name in found if "__MACOSX" not in name and not Path(name).name.startswith("~$")
    ]
    return in_natural_order(path for path in paths if not path.is_dir())


def expand(pattern: str) -> list[Path]:
    """The files that a path stands for, which may have wildcards."""
    path = Path(pattern).expanduser()
    if path.exists():
        return [path]
    return in_natural_order(map(Path, glob.iglob(str(path), recursive=True)))  # noqa: PTH207


def files_for(pattern: str, participant: str, folders: Sequence[Path]) -> list[Path]:
    """A participant's files by a pattern, sought from the working folder and then among the responses."""
    spellings = dict.fromkeys([participant.removeprefix("sub-"), participant])
    names = [pattern.replace(PLACEHOLDER, spelling) for spelling in spellings]
    for base in ["", *(f"{glob.escape(str(folder))}/**/" for folder in folders)]:
        for name in names:
            if (not base or not Path(name).is_absolute()) and (found := expand(base + name)):
                return found
    return []


def one_file_for(option: str, pattern: str, participant: str, folders: Sequence[Path]) -> Path:
    found = files_for(pattern, participant, folders)
    if not found:
        name = pattern.replace(PLACEHOLDER, participant.removeprefix("sub-"))
        raise InputError(f'{option}: there is no file {name} for the participant "{participant}".')
    if len(found) > 1:
        raise InputError(
            f'{option} fits both {found[0]} and {found[1]} for "{participant}". Make it fit one.'
        )
    return found[0]
