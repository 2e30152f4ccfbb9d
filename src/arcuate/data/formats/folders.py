"""Which files of a folder are participants' responses. A folder that could be read in two ways is refused."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from arcuate.data.formats.files import suffix_of
from arcuate.data.formats.images import IMAGES, without_side
from arcuate.data.formats.mne_objects import MNE_FILES
from arcuate.data.formats.naming import PLACEHOLDER, entities, expand, stem_of
from arcuate.data.formats.tables import TABLES as TABLES_WITH_HEADERS
from arcuate.data.recordings import Recording
from arcuate.errors import InputError, listed

TABLES = (*TABLES_WITH_HEADERS, ".txt", ".dat", ".1d")
NUMPY = (".npy", ".npz")
NETCDF = (".nc", ".nc4", ".netcdf")
FORMATS = (*TABLES, *NUMPY, *NETCDF, ".mat", *IMAGES, *MNE_FILES)
_NOT_RESPONSES = re.compile(r"(?i)^(readme|licen[cs]e|notes|stimuli|participants$)|(^|[_-])(events|trials)$")
_NOBODY = re.compile(
    r"(?i)(?<![a-z])(mean|avg|average|median|group|grand|all|combined|pooled|total)(?![a-z])"
)
_PART_OF_A_SCAN = re.compile(
    r"(?i)(run|ses|session|block|day)[-_ ]?\d+|^[-_. ](hemi-?)?(lh?|rh?|left|right)(?![a-z])"
)

#: The files of each participant.
Found = dict[str, list[Path]]


def data_files(files: list[Path], folder: Path) -> list[Path]:
    """The files of numbers in a folder: at its top, or in its subfolders, but not both."""
    known = [
        file for file in files if suffix_of(file) in FORMATS and not _NOT_RESPONSES.search(stem_of(file))
    ]
    if not known:
        raise no_values_in(folder)
    top, nested = (
        [file for file in known if file.parent == folder],
        [file for file in known if file.parent != folder],
    )
    if top and nested:
        raise two_readings(folder, top, nested)
    return known


def no_values_in(folder: Path) -> InputError:
    return InputError(f"{folder} has no file of values. These endings are read: {listed(FORMATS, 30)}.")


def is_pattern(path: Path) -> bool:
    return not path.exists() and bool(re.search(r"[*?\[]|\{participant\}", str(path)))


def two_readings(folder: Path, first: Collection[Path], other: Collection[Path]) -> InputError:
    def reading(files: Collection[Path]) -> str:
        names = [file.relative_to(folder).as_posix() for file in files]
        # The parts of the names that all share, with * for the rest.
        parts = [re.split(r"(\d+|[/._-])", name) for name in names]
        if len(set(map(len, parts))) == 1:
            pattern = "".join(
                choices[0] if len(set(choices)) == 1 else "*" for choices in zip(*parts, strict=True)
            )
        else:
            pattern = "/".join("*" * len(Path(names[0]).parts))
        return f"{listed(names, 3)} ('{folder.as_posix()}/{pattern}')"

    return InputError(
        f"{folder} could be read in two ways: as {reading(first)}, or as {reading(other)}. Name the files that are "
        "meant, with a pattern as in the brackets, or move the others away."
    )


def name_of(file: Path) -> str:
    return (
        f"sub-{entities(file)['sub']}"
        if "sub" in entities(file)
        else re.sub(r"[-_](epo|raw)$", "", stem_of(without_side(file)))
    )


def by_name(files: list[Path], folder: Path) -> Found:
    """Files are named after their participants, unless they lie in a folder each."""
    tops = {file.relative_to(folder).parts[0] for file in files if file.parent != folder}
    found = defaultdict(list)
    for file in files:
        found[file.relative_to(folder).parts[0] if len(tops) > 1 else name_of(file)].append(file)
    return dict(found)


def by_pattern(pattern: Path) -> tuple[Path, list[Path], Found | None]:
    """The folder and the files that fit a pattern, and their participants if the pattern marks them."""
    files = [file for file in expand(str(pattern).replace(PLACEHOLDER, "*")) if file.is_file()]
    files = list(dict.fromkeys(file.with_suffix(".img") if file.suffix == ".hdr" else file for file in files))
    if not files:
        raise InputError(f"No file fits the pattern {pattern}. Check it and the working folder.")
    folder = Path(os.path.commonpath([file.parent for file in files]))
    if PLACEHOLDER not in str(pattern):
        return folder, files, None
    shape = re.escape(pattern.as_posix()).replace(re.escape(PLACEHOLDER), "(?P<name>[^/]+?)", 1)
    shape = shape.replace(re.escape(PLACEHOLDER), "(?P=name)").replace(r"\*\*/", "(.*/)?")
    shape = shape.replace(r"\*", "[^/]*").replace(r"\?", "[^/]").replace(r"\[", "[").replace(r"\]", "]")
    found = defaultdict(list)
    for file in files:
        if fit := re.fullmatch(shape.replace(r"\.hdr", r"\.img"), file.as_posix()):
            found[("sub-" if f"sub-{PLACEHOLDER}" in str(pattern) else "") + fit["name"]].append(file)
    if not found:
        raise InputError(f"No file fits the pattern {pattern} with the same participant in each place.")
    return folder, files, dict(found)


def check_people(recordings: Mapping[str, Recording], others: list[Path], folder: Path) -> None:
    """Refuse a folder in which some file may be nobody's, or two may be one person's, or one was passed over."""
    files = {name: recording.files[0] for name, recording in recordings.items()}
    _refuse_parts_of_one_person(files, folder)
    if strays := [name for name in recordings if _is_stray(name, recordings)]:
        people = [file for name, file in files.items() if name not in strays]
        if people and {files[name] for name in strays}.isdisjoint(people):
            raise two_readings(folder, people, [*(files[name] for name in strays), *people])
    shapes = {_shape(name) for name in recordings if re.search(r"\d", name)}
    for file in others:
        name = stem_of(file) if file.parent == folder else file.relative_to(folder).parts[0]
        if _shape(name) in shapes and name not in recordings:
            raise InputError(
                f'{file} is named like the participants, but gives no responses of "{name}". Save them as '
                f"the others' are, or pick the files with a pattern such as '{folder}/{PLACEHOLDER}.csv'."
            )


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _refuse_parts_of_one_person(files: Mapping[str, Path], folder: Path) -> None:
    """P1 and "P1 - Copy" are one person, and so are P1_run1 and P1_run2, or P1_lh and P1_rh."""
    words = {name: re.findall(r"\D*\d+|\D+", name) for name in files}
    persons = {
        name: [word for word in name_words if not _PART_OF_A_SCAN.search(word)]
        for name, name_words in words.items()
    }
    for name, person in persons.items():
        for other, longer in persons.items():
            has_suffix = (
                len(longer) > len(person) > 0
                and person[-1][-1].isdigit()
                and not longer[len(person)][0].isalpha()
            )
            is_same = person == longer and name < other
            if (is_same or (has_suffix and longer[: len(person)] == person)) and files[name] != files[other]:
                raise InputError(
                    f"{files[name]} and {files[other]} seem to be of the same participant: a copy, or two parts. "
                    'Keep one file for each, with a "run" column for its runs. If they are two people, name the '
                    f"files with a pattern such as '{folder}/{PLACEHOLDER}{files[name].suffix}'."
                )


def _is_stray(name: str, recordings: Mapping[str, Recording]) -> bool:
    """Whether both its name and its columns are unlike the others', or its name says that it is nobody's."""
    others = {other: recording for other, recording in recordings.items() if other != name}
    if not others or (_NOBODY.search(name) and not all(map(_NOBODY.search, others))):
        return bool(others)
    usual, count = Counter(tuple(recording.columns or ()) for recording in others.values()).most_common(1)[0]
    columns = recordings[name].columns or ()
    if (
        usual
        and count > max(1, len(others) / 2)
        and not set(columns) & set(usual)
        and _shape(name) not in map(_shape, others)
    ):
        return True
    if re.search(r"\d", name) or sum(bool(re.search(r"\d", other)) for other in others) <= len(others) / 2:
        return False
    alike = [recording for recording in others.values() if recording.columns == recordings[name].columns]
    return not any(recording.load().shape[1] == recordings[name].load().shape[1] for recording in alike[:1])
