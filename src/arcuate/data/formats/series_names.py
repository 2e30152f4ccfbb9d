"""Whose continuous recording a file is, and of which story, as its path says."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from arcuate.data.formats.images import without_side
from arcuate.data.formats.naming import entities, stem_of
from arcuate.errors import InputError, listed

_REPEAT = re.compile(r"(?i)(?<![a-z])(run|rep|repeat|repetition|take|ses|session)[-_ ]?\d+")
_KIND_OF_FILE = re.compile(
    r"(?i)(?<![a-z])(story|task|bold|raw|eeg|meg|ieeg|ecog|func|data|responses?)(?![a-z0-9])"
)


def _pattern(story: str) -> list[re.Pattern[str]]:
    """Each part of a name, with any separators, and numbers with any zeros before them."""
    patterns = []
    for part in filter(None, story.split("_")):
        tokens = re.findall(r"\d+|[^\W\d_]+", part) or [part]
        spelt = [f"0*{int(token)}" if token.isdecimal() else re.escape(token) for token in tokens]
        before, after = (r"\d" if token.isdecimal() else r"[^\W\d_]" for token in (tokens[0], tokens[-1]))
        patterns.append(re.compile(rf"(?i)(?<!{before}){'[-_. ]?'.join(spelt)}(?!{after})"))
    return patterns


def story_in(name: str, stories: Sequence[str]) -> tuple[str | None, str]:
    """The story that a name mentions, and the rest of the name. Of "tunnel" and "tunnel 2", the longer counts."""
    found = []
    # A story that is only a number is not that of a participant.
    searched = re.sub(
        r"(?i)(?<![a-z])(sub|subj|subject|participant|ses|[psm])[-_ ]?\d+",
        lambda match: "\0" * len(match[0]),
        name,
    )
    for story in stories:
        matches = [list(pattern.finditer(searched)) for pattern in _pattern(story)]
        if matches and all(matches):
            # "run-2" is a story's number only if nothing else is.
            spans = [
                min(
                    occurrences,
                    key=lambda match: bool(re.search(r"(?i)(run|rep)[-_ ]?$", name[: match.start()])),
                ).span()
                for occurrences in matches
            ]
            found.append(
                (len(story), -name[: spans[0][0]].lower().endswith(("run-", "run", "rep")), story, spans)
            )
    if not found:
        return None, name
    *rank, story, spans = max(found)
    if rivals := [other for *other_rank, other, _ in found if other_rank == rank and other != story]:
        raise InputError(
            f'The name "{name}" fits both of the stories {listed([story, *rivals], 2)}. Rename the file.'
        )
    for start, stop in sorted(spans, reverse=True):
        name = f"{name[:start]} {name[stop:]}"
    return story, name


def names_a_take(name: str, stories: Sequence[str]) -> bool:
    """Whether the name has a run, or one of several stories."""
    return bool(_REPEAT.search(name) or (len(stories) > 1 and story_in(name, stories)[0]))


def sort_series(
    files: Sequence[Path], folder: Path, stories: Sequence[str], owners: dict[Path, str]
) -> dict[str, list[tuple[Path, str | None]]]:
    """Each participant's files, with their stories. `owners` are the participants that a pattern has named.

    Where some files name a story, the others are of none, and are left out.
    """
    named = {}
    for file in files:
        name = file.relative_to(folder).with_name(stem_of(without_side(file))).as_posix()
        named[file] = story_in(name.replace(owners[file], " ") if file in owners else name, stories)
    is_named = any(story for story, _ in named.values())
    if len(stories) == 1 and stories[0].isdecimal():
        named, is_named = (
            {
                file: (None, file.relative_to(folder).with_name(stem_of(without_side(file))).as_posix())
                for file in files
            },
            False,
        )
    found = defaultdict(list)
    for file, (story, rest) in named.items():
        if story or not is_named:
            found[owners.get(file) or _participant(file, rest, folder)].append((file, story))
    for story_files in found.values():
        _check_repeats(story_files)
    return dict(found)


def _participant(file: Path, rest: str, folder: Path) -> str:
    if "sub" in entities(file):
        return f"sub-{entities(file)['sub']}"
    parts = (part.strip("-_. ") for part in _KIND_OF_FILE.sub("", _REPEAT.sub("", rest)).split("/"))
    return next(filter(None, parts), folder.resolve().name)


def _check_repeats(files: Sequence[tuple[Path, str | None]]) -> None:
    """Files of one story are repetitions only if nothing but their run tells them apart."""
    firsts: dict[str | None, Path] = {}
    for file, story in files:
        first = firsts.setdefault(story, file)
        kinds = {
            re.sub(r"ses-[a-zA-Z]+|[-_. ]", "", _REPEAT.sub("", str(without_side(path))))
            for path in (first, file)
        }
        if len(kinds) > 1:
            raise InputError(
                f"{first} and {file} are of one participant, and seem to be two versions of a recording, or of stories "
                "that the words do not name. Pick the files with a pattern, and put each story's name in them. For "
                'repetitions, number them as in "run-1".'
            )
